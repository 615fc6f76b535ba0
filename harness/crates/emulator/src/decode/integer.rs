//! Integer arithmetic.

use super::emit::{with_integer, with_raw};
use super::{Decoder, Op};
use crate::fault::Result;
use crate::machine::{Bank, Reg};
use crate::ptx::Type;

/// Added to a whole `f64` below 2^51, this leaves the number in the low bits, in two's complement.
const INTEGER_BITS: f64 = (3_u64 << 51) as f64;

impl Decoder<'_> {
    pub(super) fn integer(&mut self, op: &mut Op<'_>) -> Result<()> {
        let ty = op.ty(|ty| matches!(ty, Type::Signed(16..) | Type::Unsigned(16..)))?;
        let opcode = op.opcode();
        let carries_out = matches!(opcode, "add" | "sub" | "mad" | "addc" | "subc" | "madc") && op.flag("cc");
        if carries_out || matches!(opcode, "addc" | "subc" | "madc") {
            return self.with_carry(op, ty, carries_out);
        }
        match opcode {
            "add" | "sub" if ty == Type::Signed(32) && op.flag("sat") => {
                let f = if opcode == "add" { i32::saturating_add } else { i32::saturating_sub };
                let [d, a, b] = self.operands(op, [ty; 3])?;
                self.scalar(d, [a, b], move |[a, b]| f(a as i32, b as i32) as u64);
            }
            "mul" | "mad" => self.multiply(op, ty)?,
            "mul24" | "mad24" | "sad" | "dp2a" | "dp4a" => self.accumulate(op, ty)?,
            "abs" | "neg" if ty.is_signed() => {
                let regs = self.operands(op, [ty; 2])?;
                match (opcode, ty.bits()) {
                    ("neg", _) => with_raw!(ty, T => self.map1(regs, T::wrapping_neg)),
                    (_, 16) => self.map1(regs, i16::wrapping_abs),
                    (_, 32) => self.map1(regs, i32::wrapping_abs),
                    _ => self.map1(regs, i64::wrapping_abs),
                }
            }
            "abs" | "neg" => return Err(op.invalid("needs a signed type")),
            _ => {
                let regs = self.operands(op, [ty; 3])?;
                match opcode {
                    "add" => with_raw!(ty, T => self.map2(regs, T::wrapping_add)),
                    "sub" => with_raw!(ty, T => self.map2(regs, T::wrapping_sub)),
                    "min" => with_integer!(ty, T => self.map2(regs, T::min)),
                    "max" => with_integer!(ty, T => self.map2(regs, T::max)),
                    _ => self.divide(regs, ty, opcode == "rem"),
                }
            }
        }
        Ok(())
    }

    fn multiply(&mut self, op: &mut Op<'_>, ty: Type) -> Result<()> {
        let part = op.one_of(&["lo", "hi", "wide"]).ok_or_else(|| op.invalid("needs .lo, .hi or .wide"))?;
        let result_type = if part == "wide" { Type::Bits(2 * ty.bits()) } else { ty };
        if result_type.bits() > 64 {
            return Err(op.invalid("has no 64-bit form"));
        }
        if op.opcode() == "mul" {
            let regs = self.operands(op, [result_type, ty, ty])?;
            self.product(regs, ty, part);
            return Ok(());
        }
        let [d, a, b, c] = self.operands(op, [result_type, ty, ty, result_type])?;
        if part == "lo" {
            with_raw!(ty, T => self.map3([d, a, b, c], |a: T, b: T, c: T| a.wrapping_mul(b).wrapping_add(c)));
        } else {
            let product = self.scratch(d.bank);
            self.product([product, a, b], ty, part);
            with_raw!(result_type, T => self.map2([d, product, c], T::wrapping_add));
        }
        Ok(())
    }

    fn product(&mut self, regs: [Reg; 3], ty: Type, part: &str) {
        match (part, ty) {
            ("lo", _) => with_raw!(ty, T => self.map2(regs, T::wrapping_mul)),
            ("wide", Type::Unsigned(32)) => self.map2(regs, |a: u32, b: u32| u64::from(a) * u64::from(b)),
            ("wide", Type::Signed(32)) => self.map2(regs, |a: i32, b: i32| i64::from(a) * i64::from(b)),
            ("hi", Type::Unsigned(32)) => {
                self.map2(regs, |a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32)
            }
            ("hi", Type::Signed(32)) => self.map2(regs, |a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
            _ => {
                let ([d, a, b], shift) = (regs, if part == "hi" { ty.bits() } else { 0 });
                self.scalar(d, [a, b], move |[a, b]| (ty.integer(a).wrapping_mul(ty.integer(b)) >> shift) as u64);
            }
        }
    }

    /// The ISA leaves division by zero unspecified. Here both quotient and remainder are all ones.
    fn divide(&mut self, regs: [Reg; 3], ty: Type, remainder: bool) {
        // No vector unit divides integers, but an `f64` quotient of 32-bit ones truncates to the right answer.
        macro_rules! through_f64 {
            ($integer:ty, $finish:expr) => {
                self.map2(regs, |a: $integer, b: $integer| {
                    let quotient = ((f64::from(a) / f64::from(b)).trunc() + INTEGER_BITS).to_bits() as $integer;
                    if b == 0 { !0 } else { $finish(a, b, quotient) }
                })
            };
        }
        let [d, a, b] = regs;
        match (ty, remainder) {
            (Type::Unsigned(32), false) => through_f64!(u32, |_, _, q| q),
            (Type::Signed(32), false) => through_f64!(i32, |_, _, q| q),
            (Type::Unsigned(32), true) => through_f64!(u32, |a: u32, b, q: u32| a.wrapping_sub(q.wrapping_mul(b))),
            (Type::Signed(32), true) => through_f64!(i32, |a: i32, b, q: i32| a.wrapping_sub(q.wrapping_mul(b))),
            _ => with_integer!(ty, T => self.scalar(d, [a, b], move |[a, b]| match (a as T, b as T) {
                (_, 0) => u64::MAX,
                (a, b) if remainder => a.wrapping_rem(b) as _,
                (a, b) => a.wrapping_div(b) as _,
            })),
        }
    }

    /// `add.cc`, `addc` and their kin, which chain into wider arithmetic.
    fn with_carry(&mut self, op: &mut Op<'_>, ty: Type, carries_out: bool) -> Result<()> {
        let carry = *self.frame.carry.get_or_insert_with(|| self.program.registers.push(Bank::Pred, 0));
        // A GPU subtracts by adding the complement and a carry, so its flag is set where nothing was borrowed.
        let subtracts = op.opcode().starts_with("sub");
        let carry_in = if op.opcode().ends_with('c') { carry } else { self.constant(Bank::Pred, subtracts.into()) };
        let [d, a, b] = if op.opcode().starts_with("mad") {
            let part = op.required(&["lo", "hi"])?;
            let [d, a, b, c] = self.operands(op, [ty; 4])?;
            let product = self.scratch(d.bank);
            self.product([product, a, b], ty, part);
            [d, product, c]
        } else {
            self.operands(op, [ty; 3])?
        };
        let (unsigned, flip) = (Type::Unsigned(ty.bits()), if subtracts { u64::MAX } else { 0 });
        let exact = move |[a, b, carry]: [u64; 3]| unsigned.integer(a) + unsigned.integer(b ^ flip) + i128::from(carry);
        // The result may overwrite a source, and the new carry the old one, so the carry waits in between.
        let carry_out = self.scratch(Bank::Pred);
        self.scalar(carry_out, [a, b, carry_in], move |sources| (exact(sources) >> ty.bits() != 0).into());
        self.scalar(d, [a, b, carry_in], move |sources| exact(sources) as u64);
        if carries_out {
            self.combine_predicates([carry, carry_out, carry_out], |a, _| a);
        }
        Ok(())
    }

    /// The instructions that add some function of two operands to a third.
    fn accumulate(&mut self, op: &mut Op<'_>, ty: Type) -> Result<()> {
        let opcode = op.opcode();
        let term: Box<dyn Fn(u64, u64) -> i128 + Send + Sync> = match opcode {
            "sad" => Box::new(move |a, b| (ty.integer(a) - ty.integer(b)).abs()),
            _ if ty.bits() != 32 => return Err(op.invalid("needs a 32-bit type")),
            "dp4a" => {
                let byte = |ty: Type| if ty.is_signed() { Type::Signed(8) } else { Type::Unsigned(8) };
                let (left, right) = (byte(ty), byte(op.ty(|ty| matches!(ty, Type::Signed(32) | Type::U32))?));
                self.require_target(op, 61)?;
                Box::new(move |a, b| {
                    [0, 8, 16, 24].iter().map(|at| left.integer(a >> at) * right.integer(b >> at)).sum()
                })
            }
            "dp2a" => {
                let part = |ty: Type, bits| if ty.is_signed() { Type::Signed(bits) } else { Type::Unsigned(bits) };
                let (left, right) = (part(ty, 16), part(op.ty(|ty| matches!(ty, Type::Signed(32) | Type::U32))?, 8));
                let start = if op.required(&["lo", "hi"])? == "hi" { 16 } else { 0 };
                self.require_target(op, 61)?;
                Box::new(move |a, b| {
                    (0..2).map(|i| left.integer(a >> (16 * i)) * right.integer(b >> (start + 8 * i))).sum()
                })
            }
            _ => {
                let shift = if op.required(&["lo", "hi"])? == "hi" { 16 } else { 0 };
                let narrow = if ty.is_signed() { Type::Signed(24) } else { Type::Unsigned(24) };
                Box::new(move |a, b| (narrow.integer(a) * narrow.integer(b)) >> shift)
            }
        };
        let [d, a, b, c] = if opcode == "mul24" {
            let [d, a, b] = self.operands(op, [ty; 3])?;
            [d, a, b, self.constant(Bank::Word, 0)]
        } else {
            self.operands(op, [ty; 4])?
        };
        self.scalar(d, [a, b, c], move |[a, b, c]| c.wrapping_add(term(a, b) as u64));
        Ok(())
    }
}

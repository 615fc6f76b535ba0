//! Logic, shifts and bit fields.

use super::emit::{with_integer, with_raw};
use super::{Decoder, Op};
use crate::fault::Result;
use crate::machine::Mask;
use crate::ptx::Type;

/// The function behind `and`, `or` or `xor`, as an opcode or as a modifier.
pub(super) fn boolean(name: &str) -> Option<fn(Mask, Mask) -> Mask> {
    match name {
        "and" => Some(|a, b| a & b),
        "or" => Some(|a, b| a | b),
        "xor" => Some(|a, b| a ^ b),
        _ => None,
    }
}

impl Decoder<'_> {
    pub(super) fn logic(&mut self, op: &mut Op<'_>) -> Result<()> {
        let ty = op.ty(|ty| matches!(ty, Type::Pred | Type::Bits(16..)))?;
        let Some(combine) = boolean(op.opcode()) else {
            let [d, a] = self.operands(op, [ty; 2])?;
            match ty {
                Type::Pred => self.combine_predicates([d, a, a], |a, _| !a),
                _ => with_raw!(ty, T => self.map1([d, a], |a: T| !a)),
            }
            return Ok(());
        };
        let regs = self.operands(op, [ty; 3])?;
        match op.opcode() {
            _ if ty == Type::Pred => self.combine_predicates(regs, combine),
            "and" => with_raw!(ty, T => self.map2(regs, |a: T, b: T| a & b)),
            "or" => with_raw!(ty, T => self.map2(regs, |a: T, b: T| a | b)),
            _ => with_raw!(ty, T => self.map2(regs, |a: T, b: T| a ^ b)),
        }
        Ok(())
    }

    /// An amount beyond the width shifts everything out.
    pub(super) fn shift(&mut self, op: &mut Op<'_>) -> Result<()> {
        let ty = op.ty(|ty| matches!(ty, Type::Bits(16..) | Type::Unsigned(16..) | Type::Signed(16..)))?;
        let regs = self.operands(op, [ty, ty, Type::U32])?;
        match op.opcode() {
            "shl" => with_raw!(ty, T => self.map2(regs, T::unbounded_shl)),
            _ => with_integer!(ty, T => self.map2(regs, T::unbounded_shr)),
        }
        Ok(())
    }

    pub(super) fn bit_field(&mut self, op: &mut Op<'_>) -> Result<()> {
        let opcode = op.opcode();
        let ty = op.ty(|ty| match opcode {
            "cnot" => matches!(ty, Type::Bits(16..)),
            "bfe" | "bfind" => matches!(ty, Type::Signed(32..) | Type::Unsigned(32..)),
            "bmsk" | "lop3" | "shf" | "prmt" => ty == Type::B32,
            _ => matches!(ty, Type::Bits(32..)),
        })?;
        let (width, word) = (ty.bits(), Type::U32);
        match opcode {
            "cnot" | "brev" | "popc" | "clz" | "bfind" => {
                let from_top = opcode == "bfind" && op.flag("shiftamt");
                let f: fn(i128, u32) -> u64 = match opcode {
                    "cnot" => |a, _| (a == 0).into(),
                    "brev" => |a, width| (a as u64).reverse_bits() >> (64 - width),
                    "popc" => |a, _| a.count_ones().into(),
                    "clz" => |a, width| (a.leading_zeros() + width - 128).into(),
                    _ if from_top => |a, width| a.max(!a).checked_ilog2().map_or(u32::MAX, |at| width - 1 - at).into(),
                    _ => |a, _| a.max(!a).checked_ilog2().unwrap_or(u32::MAX).into(),
                };
                let [d, a] = self.operands(op, [if matches!(opcode, "cnot" | "brev") { ty } else { word }, ty])?;
                self.scalar(d, [a], move |[a]| f(ty.integer(a), width));
            }
            "bfe" => {
                let [d, a, start, length] = self.operands(op, [ty, ty, word, word])?;
                self.scalar(d, [a, start, length], move |[a, start, length]| {
                    // The widened value repeats its sign above the top, which is what the field is to hold there.
                    let field = (ty.integer(a) >> (start & 0xff).min(127)) as u64;
                    match (length as u32 & 0xff).min(64) {
                        0 => 0,
                        length if ty.is_signed() => Type::Signed(length).integer(field) as u64,
                        length => Type::Unsigned(length).integer(field) as u64,
                    }
                });
            }
            "bfi" => {
                let [d, a, b, start, length] = self.operands(op, [ty, ty, ty, word, word])?;
                self.scalar(d, [a, b, start, length], |[a, b, start, length]| {
                    let (start, length) = (start as u32 & 0xff, length as u32 & 0xff);
                    let field = (!u64::MAX.unbounded_shl(length)).unbounded_shl(start);
                    b & !field | a.unbounded_shl(start) & field
                });
            }
            "bmsk" => {
                self.require_target(op, 70)?;
                let clamp = op.required(&["clamp", "wrap"])? == "clamp";
                let [d, start, length] = self.operands(op, [ty; 3])?;
                self.scalar(d, [start, length], move |operands| {
                    let [start, length] = operands.map(|amount| if clamp { amount.min(32) } else { amount % 32 });
                    ((1 << length) - 1) << start
                });
            }
            "lop3" => {
                let [d, a, b, c, table] = self.operands(op, [ty; 5])?;
                self.scalar(d, [a, b, c, table], |[a, b, c, table]| {
                    let term = |value: u64, row: u64, bit: u64| if row & bit != 0 { value } else { !value };
                    let rows = (0..8).filter(|row| table >> row & 1 == 1);
                    rows.fold(0, |sum, row| sum | term(a, row, 4) & term(b, row, 2) & term(c, row, 1))
                });
            }
            "shf" => {
                let (left, clamp) = (op.required(&["l", "r"])? == "l", op.required(&["clamp", "wrap"])? == "clamp");
                let [d, low, high, amount] = self.operands(op, [ty; 4])?;
                self.scalar(d, [low, high, amount], move |[low, high, amount]| {
                    let amount = if clamp { amount.min(32) } else { amount % 32 };
                    (high << 32 | low) >> if left { 32 - amount } else { amount }
                });
            }
            _ => {
                let regs = self.operands(op, [ty; 4])?;
                self.map3(regs, permute);
            }
        }
        Ok(())
    }
}

/// The generic form of `prmt`: each nibble of `selectors` picks a byte, or with its top bit that byte's sign.
fn permute(low: u32, high: u32, selectors: u32) -> u32 {
    let bytes = u64::from(high) << 32 | u64::from(low);
    (0..4).fold(0, |result, index| {
        let selector = selectors >> (4 * index);
        let byte = (bytes >> (8 * (selector & 7))) as i8;
        result | u32::from((byte >> if selector & 8 != 0 { 7 } else { 0 }) as u8) << (8 * index)
    })
}

//! `cvt`.

use super::operands::Fit;
use super::{Decoder, Op};
use crate::fault::Result;
use crate::float::{Format, Rounding, canonical, f16_to_f32};
use crate::fp8::Fp8;
use crate::machine::{Bank, Reg};
use crate::ptx::Type;

/// A tf32 value sits in the upper bits of its register.
const TF32_SHIFT: u32 = 13;

#[derive(Clone, Copy)]
struct Conversion {
    to: Type,
    from: Type,
    rounding: Option<Rounding>,
    integer_rounding: Option<Rounding>,
    flush: bool,
    saturate: bool,
    finite: bool,
    relu: bool,
}

impl Conversion {
    fn claim(op: &mut Op<'_>) -> Result<Self> {
        let to = op.ty(|ty| !matches!(ty, Type::Pred | Type::Bits(_)))?;
        let from = op.ty(|ty| !matches!(ty, Type::Pred | Type::Bits(_) | Type::Tf32) && !ty.is_packed())?;
        let is_narrow_float = to.format().is_some() && !matches!(to, Type::F32 | Type::F64);
        let away = to == Type::Tf32 && op.flag("rna");
        Ok(Self {
            to,
            from,
            rounding: if away { Some(Rounding::NearestAway) } else { op.rounding("") },
            integer_rounding: op.rounding("i"),
            flush: op.flag("ftz"),
            saturate: op.flag("sat"),
            finite: is_narrow_float && op.flag("satfinite"),
            relu: is_narrow_float && op.flag("relu"),
        })
    }

    fn has_the_right_rounding(self) -> bool {
        let (rounds, rounds_to_integer) = (self.rounding.is_some(), self.integer_rounding.is_some());
        match (self.to.format(), self.from.format()) {
            (None, None) => !rounds && !rounds_to_integer,
            (None, Some(_)) => !rounds && rounds_to_integer,
            (Some(_), None) => rounds && !rounds_to_integer,
            (Some(to), Some(from)) if to == from => !rounds,
            _ => !rounds_to_integer && (rounds || (self.from.bits() == 16 || self.to == Type::F64)),
        }
    }

    fn oldest_target(self) -> u32 {
        match (self.to, self.from) {
            (Type::Bf16 | Type::Bf16x2 | Type::F16x2, Type::F32) | (Type::F32, Type::Bf16) => 80,
            (Type::Tf32, _) if self.rounding == Some(Rounding::NearestAway) => 80,
            (Type::Tf32 | Type::Bf16, _) | (_, Type::Bf16) => 90,
            _ => 0,
        }
    }

    fn apply(self, bits: u64) -> u64 {
        let rounding = self.rounding.unwrap_or(Rounding::NearestEven);
        let Some(from) = self.from.format() else {
            let value = self.from.integer(bits);
            return match self.to.format() {
                Some(to) => self.finish(to, to.encode_integer(value, rounding)),
                None if self.saturate => self.to.clamp(value) as u64,
                None => self.to.integer(value as u64) as u64,
            };
        };
        let value = from.decode(if self.flush && from == Format::F32 { from.flush(bits) } else { bits });
        let value = self.integer_rounding.map_or(value, |rounding| rounding.to_integer(value));
        match self.to.format() {
            Some(to) => self.finish(to, to.encode(value, rounding)),
            None if !value.is_nan() => self.to.clamp(value as i128) as u64,
            None if from == Format::F64 || self.to.bits() == 64 => self.to.integer(1 << (self.to.bits() - 1)) as u64,
            None => 0,
        }
    }

    fn finish(self, to: Format, bits: u64) -> u64 {
        let bits = if self.flush && to == Format::F32 { to.flush(bits) } else { bits };
        let bits = if self.saturate { to.saturate(bits) } else { bits };
        let bits = if self.relu { to.relu(bits) } else { bits };
        let bits = bits - u64::from(self.finite && bits & !to.sign() == to.infinity());
        if to == Format::TF32 { bits << TF32_SHIFT } else { bits }
    }
}

impl Decoder<'_> {
    pub(super) fn convert(&mut self, op: &mut Op<'_>) -> Result<()> {
        if op.flag("pack") {
            return self.pack(op);
        }
        let pair = |word: &str| Fp8::parse(word.strip_suffix("x2")?);
        if let Some(format) = op.claim(pair) {
            return self.convert_fp8(op, format);
        }
        let conversion @ Conversion { to, from, .. } = Conversion::claim(op)?;
        if !conversion.has_the_right_rounding() {
            return Err(op.invalid("lacks the rounding modifier that these types need, or has one they do not allow"));
        }
        self.require_target(op, conversion.oldest_target())?;
        if to.is_packed() {
            let [result, high, low] = self.operands(op, [to, from, from])?;
            self.scalar(result, [high, low], move |[high, low]| conversion.apply(high) << 16 | conversion.apply(low));
            return Ok(());
        }
        let [result, source] = op.operands()?;
        let (result, source) = (self.result(result, to, Fit::OrWider)?, self.source(source, from, Fit::OrWider)?);
        if !self.convert_quickly([result, source], conversion) {
            self.scalar(result, [source], move |[bits]| conversion.apply(bits));
        }
        Ok(())
    }

    /// Two saturated integers. Bytes are shifted into a third operand from below.
    fn pack(&mut self, op: &mut Op<'_>) -> Result<()> {
        op.required(&["sat"])?;
        let to = op.ty(|ty| matches!(ty, Type::Signed(8 | 16) | Type::Unsigned(8 | 16)))?;
        let from = op.ty(|ty| ty == Type::Signed(32))?;
        self.require_target(op, 72)?;
        let [d, a, b, c] = if to.bits() == 8 {
            let rest = op.ty(|ty| ty == Type::B32)?;
            self.operands(op, [rest, from, from, rest])?
        } else {
            let [d, a, b] = self.operands(op, [Type::B32, from, from])?;
            [d, a, b, a]
        };
        let narrow = move |bits| to.clamp(from.integer(bits)) as u64 & ((1 << to.bits()) - 1);
        self.scalar(d, [a, b, c], move |[a, b, c]| (c << to.bits() | narrow(a)) << to.bits() | narrow(b));
        Ok(())
    }

    /// To or from a pair of 8-bit floats. Only the way to them has `.satfinite`, and it must.
    fn convert_fp8(&mut self, op: &mut Op<'_>, format: Fp8) -> Result<()> {
        op.required(&["rn"])?;
        let (narrows, relu) = (op.flag("satfinite"), op.flag("relu"));
        let other = op.ty(|ty| ty == Type::F16x2 || (ty == Type::F32 && narrows))?;
        self.require_target(op, 89)?;
        let rectify = move |value: f64| if relu && value <= 0.0 { 0.0 } else { value };
        let narrow = move |from: Format, bits| format.encode(rectify(from.decode(bits)));
        let widen = move |bits| Format::F16.encode(rectify(format.decode(bits as u32).into()), Rounding::Zero);
        if other == Type::F32 {
            let [d, a, b] = self.operands(op, [Type::Bits(16), other, other])?;
            self.scalar(d, [a, b], move |[a, b]| narrow(Format::F32, a) << 8 | narrow(Format::F32, b));
        } else if narrows {
            let [d, a] = self.operands(op, [Type::Bits(16), other])?;
            self.scalar(d, [a], move |[a]| narrow(Format::F16, a >> 16) << 8 | narrow(Format::F16, a));
        } else {
            let [d, a] = self.operands(op, [other, Type::Bits(16)])?;
            self.scalar(d, [a], move |[a]| widen(a >> 8) << 16 | widen(a));
        }
        Ok(())
    }

    /// Emits a vector loop for the conversions that sit in inner loops, and tells whether this is one.
    fn convert_quickly(&mut self, regs: [Reg; 2], conversion: Conversion) -> bool {
        let Conversion { to, from, rounding, .. } = conversion;
        let Conversion { integer_rounding: None, flush: false, saturate: false, finite: false, relu: false, .. } =
            conversion
        else {
            return false;
        };
        if regs[0].bank != Bank::holding(to.bits()) {
            return false;
        }
        let nearest = rounding == Some(Rounding::NearestEven);
        match (to, from) {
            (Type::Unsigned(64) | Type::Signed(64), Type::U32) => self.map1(regs, |a: u32| u64::from(a)),
            (Type::Unsigned(64) | Type::Signed(64), Type::Signed(32)) => self.map1(regs, |a: i32| i64::from(a)),
            (Type::U32 | Type::Signed(32), Type::U64 | Type::Signed(64)) => self.map1(regs, |a: u64| a as u32),
            (Type::U32 | Type::Signed(32), Type::Unsigned(16)) | (Type::Unsigned(16), Type::U32) => {
                self.map1(regs, |a: u32| a & 0xffff);
            }
            (Type::F32, Type::F16) => self.map1(regs, |a: u32| canonical(f16_to_f32(a))),
            (Type::F32, Type::Bf16) => self.map1(regs, |a: u32| canonical(f32::from_bits(a << 16))),
            (Type::F64, Type::F32) => self.map1(regs, |a: f32| f64::from(a)),
            (Type::F32, Type::F64) if nearest => self.map1(regs, |a: f64| canonical(a as f32)),
            (Type::F32, Type::Signed(32)) if nearest => self.map1(regs, |a: i32| a as f32),
            (Type::F32, Type::U32) if nearest => self.map1(regs, |a: u32| a as f32),
            (Type::Tf32, Type::F32) if rounding == Some(Rounding::NearestAway) => self.map1(regs, |a: f32| {
                let rounded = if a.is_nan() { u32::MAX >> 1 } else { a.to_bits() + (1 << (TF32_SHIFT - 1)) };
                rounded >> TF32_SHIFT << TF32_SHIFT
            }),
            _ => return false,
        }
        true
    }
}

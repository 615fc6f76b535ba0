//! The precision class of a user's kernel, from its `method`, the case's `math` and its own instructions.

use oracle::{DType, Fp8Sums, Precision, Transform};

use super::CustomKernel;
use crate::provider::Math;

/// How a kernel says that it computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    Direct,
    /// It rounds an intermediate value to the dtype of its tensors.
    Staged,
    /// Its variance is E[x²] − E[x]².
    OnePass,
    Winograd,
    Fft,
}

impl Method {
    pub(super) const ALL: [Self; 5] = [Self::Direct, Self::Staged, Self::OnePass, Self::Winograd, Self::Fft];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Staged => "staged",
            Self::OnePass => "one_pass",
            Self::Winograd => "winograd",
            Self::Fft => "fft",
        }
    }
}

/// What the kernel's instructions run on.
#[derive(Clone, Copy)]
pub(super) struct Units {
    pub(super) tensor_cores: bool,
    pub(super) fp8_sums: Fp8Sums,
}

impl CustomKernel {
    /// It may do all that the case's `math` permits.
    pub(super) fn class(&self, method: Method, math: Math, units: Units) -> Precision {
        let mut precision = Precision::strict(self.operands);
        precision.tensor_cores = units.tensor_cores;
        precision.narrow_weights = self.operation == "attention" && self.operands.bytes() == 2;
        precision.tf32_inputs = self.operands == DType::F32 && math.permits_tf32();
        match method {
            Method::Direct => {}
            Method::Staged => precision.rounds_before_bias = true,
            Method::OnePass => precision.one_pass = true,
            Method::Winograd => precision.transform = Transform::Winograd,
            Method::Fft => precision.transform = Transform::Fft,
        }
        if math == Math::Reduced {
            let half = if matches!(self.operands, DType::F32 | DType::BF16) { DType::BF16 } else { DType::F16 };
            (precision.accumulator, precision.partial_sums, precision.rounds_before_bias) = (half, Some(half), true);
            precision.narrowed_inputs = (self.operands == DType::F32).then_some(half);
        } else {
            precision.fp8_sums = units.fp8_sums;
        }
        precision
    }

    /// What else the case could say, from the least lenient on, with the class that each would give.
    pub(super) fn other_classes(&self, units: Units) -> Vec<(String, Precision)> {
        let applies = |method: &Method| match method {
            Method::Direct => false,
            Method::Winograd | Method::Fft => self.operation == "conv",
            Method::OnePass => self.operation.ends_with("_norm"),
            Method::Staged => true,
        };
        let by_method = |method: Method| (format!("method: {}", method.name()), self.class(method, self.math, units));
        let by_math = |math: Math| (format!("math: {}", math.name()), self.class(self.method, math, units));
        let [staged, one_pass, fft, winograd] = [Method::Staged, Method::OnePass, Method::Fft, Method::Winograd]
            .map(|method| Some(method).filter(|it| applies(it) && *it != self.method).map(by_method));
        let [tf32, reduced] = [Math::Tf32, Math::Reduced]
            .map(|math| (math != self.math && math.for_inputs(self.operands) == math).then(|| by_math(math)));
        [one_pass, staged, fft, tf32, winograd, reduced].into_iter().flatten().collect()
    }
}

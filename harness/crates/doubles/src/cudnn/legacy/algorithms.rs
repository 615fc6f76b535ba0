//! The legacy algorithms: what each supports, after the tables in NVIDIA's manual, and how it computes.

use self::Algorithm::*;
use super::descriptors::Math;
use super::problem::Problem;
use crate::cudnn::convolution::{Convolution, Direction};
use crate::cudnn::status::{Result, planted_refusal, refuse, require};
use crate::cudnn::sums::{Conversion, Method};
use crate::cudnn::tensor::Format;
use crate::number::Dtype;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Algorithm {
    /// `IMPLICIT_GEMM`.
    Implicit,
    /// `IMPLICIT_PRECOMP_GEMM`, and `ALGO_1` of the gradients.
    Precomputed,
    Gemm,
    /// `ALGO_0` of the gradients.
    Atomic,
    /// `ALGO_3` of the filter gradient.
    AtomicPrecomputed,
    Fft,
    FftTiling,
    Winograd,
    WinogradNonfused,
    /// Has a number, but no code in the real library either.
    Unimplemented,
}

/// In the order of their numbers.
pub(super) fn algorithms(direction: Direction) -> &'static [Algorithm] {
    match direction {
        Direction::Forward => &[Implicit, Precomputed, Gemm, Unimplemented, Fft, FftTiling, Winograd, WinogradNonfused],
        Direction::Data => &[Atomic, Precomputed, Fft, FftTiling, Winograd, WinogradNonfused],
        Direction::Filter => &[Atomic, Precomputed, Fft, AtomicPrecomputed, Unimplemented, WinogradNonfused, FftTiling],
    }
}

/// How algorithm `number` computes `problem` under `math`, if it can.
pub(super) fn method(problem: &Problem, number: i32, math: Math) -> Result<Method> {
    let convolution = &problem.convolution;
    let Some(&algorithm) = algorithms(convolution.direction).get(number as usize) else {
        refuse!(BAD_PARAM, "{number} is no algorithm")
    };
    let site = problem.site().engine(number as usize);
    planted_refusal(site)?;
    let (dtype, compute) = (convolution.x.dtype, convolution.window.compute);
    let architecture = problem.handle.architecture;
    convolution.require_supported_types(dtype, architecture)?;
    require!(algorithm != Unimplemented, NOT_SUPPORTED, "algorithm {number} is not implemented");
    require!(algorithm.takes_shape(convolution), NOT_SUPPORTED, "algorithm {number} does not take this shape");
    let format = problem.filter_format;
    require!(
        algorithm.takes_layout(convolution, format),
        NOT_SUPPORTED,
        "algorithm {number} does not take this layout"
    );
    require!(algorithm.takes_types(convolution, format), NOT_SUPPORTED, "algorithm {number} does not take these types");

    let conversion = match math {
        _ if dtype != Dtype::Float || !algorithm.has_tensor_cores() => Conversion::None,
        Math::AllowConversion if architecture >= 70 => Conversion::Half,
        Math::Default | Math::TensorOp if architecture >= 80 => Conversion::Tf32,
        _ => Conversion::None,
    };
    let method = match algorithm {
        Implicit | Atomic => Method::plain(compute),
        // Its atomics work on the output's type.
        AtomicPrecomputed => Method { splits: 4, staging: Some(dtype), ..Method::plain(compute) },
        _ => Method::staged(compute),
    };
    let transformed = matches!(algorithm, Fft | FftTiling | Winograd | WinogradNonfused);
    let method = Method { conversion, transformed, unordered: !algorithm.is_deterministic(), ..method };
    Ok(method.at(site))
}

impl Algorithm {
    pub(super) fn has_tensor_cores(self) -> bool {
        matches!(self, Precomputed | WinogradNonfused)
    }

    pub(super) fn is_deterministic(self) -> bool {
        !matches!(self, Atomic | AtomicPrecomputed)
    }

    fn takes_shape(self, Convolution { direction, window, x, w, .. }: &Convolution) -> bool {
        let taps = w.spatial();
        let undilated = window.dilations.iter().all(|&dilation| dilation == 1);
        let dense = undilated && window.strides.iter().all(|&stride| stride == 1);
        let fourier = dense && taps.iter().zip(&window.before).all(|(taps, padding)| taps > padding);
        let at_most = |most| taps.iter().all(|&taps| taps <= most);
        match (self, taps) {
            (Implicit | Atomic | Precomputed, _) => true,
            (Gemm, [_, _]) | (AtomicPrecomputed, _) => undilated,
            (Fft, [_, _]) => fourier && x.spatial().iter().zip(&window.before).all(|(size, pad)| size + 2 * pad <= 256),
            (FftTiling, _) if *direction == Direction::Filter => fourier && taps.len() == 2 && x.spatial().contains(&1),
            (FftTiling, [1, _] | [_, 1]) => fourier && at_most(256),
            (FftTiling, [_, _]) => fourier && at_most(32),
            (FftTiling, _) => fourier && at_most(16),
            (Winograd, [3, 3]) | (WinogradNonfused, [3, 3] | [5, 5]) => dense,
            _ => false,
        }
    }

    fn takes_layout(self, Convolution { direction, x, y, .. }: &Convolution, filter: Format) -> bool {
        let both = |loose| x.is_packed(filter, loose) && y.is_packed(filter, loose);
        let flat = x.spatial().len() == 2;
        match (filter, self, direction) {
            (Format::Nhwc, Implicit | Atomic, _) => flat && both(1),
            (Format::Nhwc, Precomputed, _) => both(usize::from(flat)),
            (Format::Nhwc, ..) => false,
            (Format::Nchw, Fft | FftTiling, Direction::Forward) => both(2),
            (Format::Nchw, _, Direction::Forward) => true,
            (Format::Nchw, Fft | FftTiling, _) => both(2) && y.is_packed(filter, 1),
            (Format::Nchw, Precomputed | AtomicPrecomputed, _) if !flat => both(0),
            (Format::Nchw, ..) => y.is_packed(filter, 1),
        }
    }

    fn takes_types(self, Convolution { direction, window, x, w, .. }: &Convolution, filter: Format) -> bool {
        let flat = x.spatial().len() == 2;
        match (x.dtype, window.compute) {
            (Dtype::Half, Dtype::Half) => match self {
                Precomputed => flat || *direction != Direction::Forward,
                Atomic => flat && *direction == Direction::Data,
                WinogradNonfused => w.spatial() == [3, 3],
                _ => false,
            },
            (Dtype::Bfloat16, _) => !matches!(self, Gemm | Fft | FftTiling | Winograd),
            (Dtype::Double, _) if filter == Format::Nhwc => {
                self == Precomputed && flat && *direction == Direction::Forward
            }
            (Dtype::Double, _) => match self {
                FftTiling => !flat || w.spatial().contains(&1),
                _ => !matches!(self, Fft | Winograd | WinogradNonfused),
            },
            _ => true,
        }
    }
}

//! A convolution's shape, checked the same way for both APIs.

use super::status::{Result, refuse, require};
use super::tensor::Layout;
use crate::fault::Site;
use crate::number::Dtype;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    Forward,
    Data,
    Filter,
}

impl Direction {
    /// Sorts things that belong to x, w and y into the two operands and the output.
    pub(super) fn roles<T>(self, [x, w, y]: [T; 3]) -> ([T; 2], T) {
        match self {
            Self::Forward => ([x, w], y),
            Self::Data => ([y, w], x),
            Self::Filter => ([y, x], w),
        }
    }
}

/// What a convolution descriptor holds. The lists have one entry for each spatial dimension.
#[derive(Clone, Debug)]
pub(super) struct Window {
    pub(super) before: Vec<usize>,
    pub(super) after: Vec<usize>,
    pub(super) strides: Vec<usize>,
    pub(super) dilations: Vec<usize>,
    /// `CUDNN_CONVOLUTION` mirrors the filter; `CUDNN_CROSS_CORRELATION` does not.
    pub(super) mirrored: bool,
    pub(super) compute: Dtype,
}

/// Reads a `cudnnConvolutionMode_t`.
pub(super) fn is_mirrored(mode: i64) -> Result<bool> {
    match mode {
        0 | 1 => Ok(mode == 0),
        _ => refuse!(BAD_PARAM, "{mode} is no convolution mode"),
    }
}

impl Window {
    pub(super) fn output_dims(&self, x: &Layout, w: &Layout) -> Result<Vec<usize>> {
        let rank = self.strides.len() + 2;
        require!(
            x.dims.len() == rank && w.dims.len() == rank,
            BAD_PARAM,
            "x {:?} and w {:?} must have {rank} dimensions",
            x.dims,
            w.dims
        );
        require!(x.count() > 0 && w.count() > 0, BAD_PARAM, "x {:?} or w {:?} is empty", x.dims, w.dims);
        let mut dims = vec![x.dims[0], w.dims[0]];
        for (axis, (size, taps)) in x.spatial().iter().zip(w.spatial()).enumerate() {
            let padded = size + self.before[axis] + self.after[axis];
            let reach = (taps - 1) * self.dilations[axis] + 1;
            require!(reach <= padded, BAD_PARAM, "the filter spans {reach}, but the padded input only {padded}");
            dims.push((padded - reach) / self.strides[axis] + 1);
        }
        Ok(dims)
    }
}

/// x, w and y name the tensors of the forward pass in every direction.
#[derive(Clone, Debug)]
pub(super) struct Convolution {
    pub(super) direction: Direction,
    pub(super) window: Window,
    pub(super) groups: usize,
    pub(super) x: Layout,
    pub(super) w: Layout,
    pub(super) y: Layout,
}

impl Convolution {
    pub(super) fn new(direction: Direction, window: Window, [x, w, y]: [Layout; 3]) -> Result<Self> {
        let expected = window.output_dims(&x, &w)?;
        require!(y.dims == expected, BAD_PARAM, "y is {:?}, but the convolution gives {expected:?}", y.dims);
        let groups = x.dims[1] / w.dims[1];
        require!(
            x.dims[1].is_multiple_of(w.dims[1]) && w.dims[0].is_multiple_of(groups),
            BAD_PARAM,
            "x {:?} and w {:?} do not divide into groups",
            x.dims,
            w.dims
        );
        require!(w.span() == w.count() && w.is_disjoint(), BAD_PARAM, "the filter must be fully packed");
        require!(y.is_disjoint(), BAD_PARAM, "y has overlapping strides");
        require!(direction != Direction::Data || x.is_disjoint(), BAD_PARAM, "dx has overlapping strides");
        Ok(Self { direction, window, groups, x, w, y })
    }

    pub(super) fn output(&self) -> &Layout {
        self.direction.roles([&self.x, &self.w, &self.y]).1
    }

    pub(super) fn filters(&self) -> usize {
        self.w.dims[0]
    }

    /// The main input is x, or dy in a gradient.
    pub(super) fn site(&self, architecture: i32) -> Site {
        let ([input, _], _) = self.direction.roles([&self.x, &self.w, &self.y]);
        Site::convolution(architecture, self.filters()).dtype(input.dtype)
    }

    /// `stored` is the type of the output that reaches memory, which in a fused graph is not the convolution's own.
    pub(super) fn require_supported_types(&self, stored: Dtype, architecture: i32) -> Result {
        let ([first, second], _) = self.direction.roles([self.x.dtype, self.w.dtype, self.y.dtype]);
        let compute = self.window.compute;
        require!(!stored.is_integer(), NOT_SUPPORTED, "the double convolves no integers");
        require!(first == stored && second == stored, NOT_SUPPORTED, "the tensors differ in data type");
        require!(
            compute == stored.scaling() || (compute, stored) == (Dtype::Half, Dtype::Half),
            NOT_SUPPORTED,
            "{stored:?} tensors cannot be computed in {compute:?}"
        );
        require!(stored != Dtype::Bfloat16 || architecture >= 80, NOT_SUPPORTED_ARCH_MISMATCH, "bfloat16 needs sm_80");
        Ok(())
    }
}

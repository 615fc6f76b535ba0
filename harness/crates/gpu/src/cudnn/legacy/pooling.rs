//! Pooling through the legacy API.

use std::ptr;

use cudarc::cudnn::sys::{self, cudnnNanPropagation_t, cudnnPoolingMode_t};

use super::descriptors::{TensorDescriptor, descriptor, ints};
use super::one_and_zero;
use crate::cudnn::graph::resample::{Mode, Window};
use crate::cudnn::{Cudnn, DataType, Handle, Tensor};
use crate::symbol::call;
use crate::{DevicePointer, Result};

descriptor!(PoolingDescriptor, cudnnPoolingDescriptor_t, cudnnCreatePoolingDescriptor, cudnnDestroyPoolingDescriptor);

/// The descriptors of one pooling. Its padding is `pad_before` on both sides, and a gradient lies as its tensor does.
pub struct PoolingDescriptors {
    cudnn: Cudnn,
    data_type: DataType,
    rank: usize,
    pooling: PoolingDescriptor,
    x: TensorDescriptor,
    y: TensorDescriptor,
}

/// Of the two tensors, or of their gradients.
#[derive(Clone, Copy)]
pub struct Pointers {
    pub x: DevicePointer,
    pub y: DevicePointer,
}

impl PoolingDescriptors {
    pub fn new(cudnn: Cudnn, window: &Window, x: &Tensor, y: &Tensor) -> Result<Self> {
        let mode = match window.mode {
            // The gradient of plain CUDNN_POOLING_MAX may differ from run to run.
            Mode::Max => cudnnPoolingMode_t::CUDNN_POOLING_MAX_DETERMINISTIC,
            Mode::Average => cudnnPoolingMode_t::CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING,
        };
        let (sizes, padding, strides) = (ints(&window.sizes)?, ints(&window.pad_before)?, ints(&window.strides)?);
        let axes = sizes.len().min(padding.len()).min(strides.len()) as i32;
        let (pooling, nan) = (PoolingDescriptor::create(cudnn)?, cudnnNanPropagation_t::CUDNN_PROPAGATE_NAN);
        // SAFETY: all three arrays have `axes` elements.
        unsafe {
            let (sizes, padding, strides) = (sizes.as_ptr(), padding.as_ptr(), strides.as_ptr());
            call!(cudnn, cudnnSetPoolingNdDescriptor(pooling.raw, mode, nan, axes, sizes, padding, strides))
        }?;
        Ok(Self {
            cudnn,
            data_type: x.data_type,
            rank: x.dimensions.len(),
            pooling,
            x: TensorDescriptor::new(cudnn, x)?,
            y: TensorDescriptor::new(cudnn, y)?,
        })
    }

    /// The dimensions of `y` by cuDNN's reckoning.
    pub fn output_dimensions(&self) -> Result<Vec<i64>> {
        let mut dimensions = vec![0; self.rank];
        let (rank, out) = (self.rank as i32, dimensions.as_mut_ptr());
        // SAFETY: the descriptors are live, and the array has `rank` elements.
        unsafe { call!(self.cudnn, cudnnGetPoolingNdForwardOutputDim(self.pooling.raw, self.x.raw, rank, out)) }?;
        Ok(dimensions.into_iter().map(i64::from).collect())
    }

    /// Queues the pooling on the handle's stream.
    pub fn forward(&self, handle: &Handle, at: Pointers) -> Result<()> {
        let ((one, zero), pooling, x, y) = (one_and_zero(self.data_type), self.pooling.raw, self.x.raw, self.y.raw);
        // SAFETY: the handle, descriptors and scalars are live. The data pointers are used only on the device.
        unsafe {
            call!(self.cudnn, cudnnPoolingForward(handle.raw, pooling, one, x, at.x.raw(), zero, y, at.y.raw()))
        }?;
        handle.stream.queued("cudnnPoolingForward")
    }

    /// Queues the gradient on the handle's stream.
    pub fn backward(&self, handle: &Handle, values: Pointers, gradients: Pointers) -> Result<()> {
        let ((one, zero), pooling, x, y) = (one_and_zero(self.data_type), self.pooling.raw, self.x.raw, self.y.raw);
        let (px, py, pdx, pdy) = (values.x.raw(), values.y.raw(), gradients.x.raw(), gradients.y.raw());
        // SAFETY: as in `forward`.
        unsafe {
            call!(self.cudnn, cudnnPoolingBackward(handle.raw, pooling, one, y, py, y, pdy, x, px, zero, x, pdx))
        }?;
        handle.stream.queued("cudnnPoolingBackward")
    }
}

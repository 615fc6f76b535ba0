//! What the legacy calls other than convolution share.

use super::execute::scalar;
use super::problem::bind;
use crate::abi::In;
use crate::cudnn::handle::Handle;
use crate::cudnn::status::{Result, planted_refusal, require};
use crate::cudnn::task::{Output, Task};
use crate::cudnn::tensor::Layout;
use crate::fault::{Operation, Site};
use crate::registry::Key;
use crate::settings;

pub(super) fn blended(what: &str, layout: &Layout, address: usize, alpha: In, beta: In) -> Result<Output> {
    let buffer = bind(what, layout, address)?;
    Ok(Output { alpha: scalar(alpha, &buffer)?, beta: scalar(beta, &buffer)?, ..Output::plain(buffer) })
}

pub(super) fn require_alike(what: &str, a: &Layout, b: &Layout) -> Result {
    require!(a.dims == b.dims, BAD_PARAM, "{what} differ in dimensions: {:?} and {:?}", a.dims, b.dims);
    require!(a.dtype == b.dtype, BAD_PARAM, "{what} differ in data type");
    Ok(())
}

pub(super) fn require_equal(what: &str, a: &Layout, b: &Layout) -> Result {
    require!(a.strides == b.strides, BAD_PARAM, "{what} differ in strides: {:?} and {:?}", a.strides, b.strides);
    require_alike(what, a, b)
}

/// Reads a `cudnnNanPropagation_t`.
pub(super) fn propagates_nan(code: i32) -> Result<bool> {
    require!(matches!(code, 0 | 1), BAD_PARAM, "{code} is no NaN propagation");
    Ok(code == 1)
}

pub(super) fn run(handle: Key, operation: Operation, task: Task) -> Result {
    let handle = Handle::get(handle)?;
    let site = Site::of(handle.architecture, operation).dtype(task.inputs[0].layout.dtype);
    planted_refusal(site)?;
    task.enqueue(&handle, settings::get().firing(site))
}

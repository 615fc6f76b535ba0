//! The convolution that a legacy call's descriptors describe.

use super::descriptors::{self, Math};
use crate::cudnn::convolution::{Convolution, Direction};
use crate::cudnn::handle::Handle;
use crate::cudnn::job::{Job, Step};
use crate::cudnn::launch;
use crate::cudnn::status::{Result, require};
use crate::cudnn::sums::Method;
use crate::cudnn::tensor::{self, Buffer, Format, Layout};
use crate::fault::Site;
use crate::registry::Key;

pub(super) struct Problem {
    pub(super) handle: Handle,
    pub(super) convolution: Convolution,
    pub(super) filter_format: Format,
    pub(super) math: Math,
}

/// The device pointers of a call.
pub(super) struct Pointers {
    /// x, w and y, or their gradients.
    pub(super) tensors: [usize; 3],
    pub(super) workspace: usize,
    pub(super) workspace_bytes: usize,
}

/// Legacy calls declare no alignment, so an element's own is all that can be asked for.
pub(super) fn bind(what: &str, layout: &Layout, address: usize) -> Result<Buffer> {
    Buffer::bind(what, layout, address, layout.dtype.size())
}

impl Problem {
    pub(super) fn new(handle: Key, direction: Direction, convolution: Key, [x, w, y]: [Key; 3]) -> Result<Self> {
        let handle = Handle::get(handle)?;
        let (x, (w, filter_format), y) = (descriptors::tensor(x)?, descriptors::filter(w)?, descriptors::tensor(y)?);
        let (window, math) = descriptors::convolution(convolution, &x, &w)?;
        require!(x.dtype == w.dtype && x.dtype == y.dtype, BAD_PARAM, "the tensors differ in data type");
        let convolution = Convolution::new(direction, window, [x, w, y])?;
        let rank = convolution.x.dims.len();
        require!(matches!(rank, 4 | 5), NOT_SUPPORTED, "the tensors must have 4 or 5 dimensions, not {rank}");
        Ok(Self { handle, convolution, filter_format, math })
    }

    pub(super) fn site(&self) -> Site {
        self.convolution.site(self.handle.architecture)
    }

    /// `steps` is given the output, which beta scales.
    pub(super) fn job(
        &self,
        method: Method,
        pointers: &Pointers,
        steps: impl FnOnce(&Buffer) -> Result<Vec<Step>>,
    ) -> Result<Job> {
        self.handle.require_current()?;
        let Convolution { direction, x, w, y, .. } = &self.convolution;
        let [x_at, w_at, y_at] = pointers.tensors;
        let (operands, output) = direction.roles([bind("x", x, x_at)?, bind("w", w, w_at)?, bind("y", y, y_at)?]);
        let (needed, given) = (method.workspace_bytes(&self.convolution), pointers.workspace_bytes);
        require!(given >= needed, BAD_PARAM_SIZE_INSUFFICIENT, "the workspace has {given} bytes and needs {needed}");
        if given > 0 {
            tensor::region("the workspace", pointers.workspace, given, 1)?;
        }
        launch::convolution_job(&self.convolution, method, operands, steps(&output)?, output, pointers.workspace)
    }
}

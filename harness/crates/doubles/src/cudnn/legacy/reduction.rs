//! `cudnnReduceTensor`.

use super::call::{blended, propagates_nan, run};
use super::descriptors::{filled, lifecycle, tensor};
use super::problem::bind;
use crate::abi::{In, Out};
use crate::cudnn::Registry;
use crate::cudnn::handle::Handle;
use crate::cudnn::math::Math;
use crate::cudnn::math::reduce::Reduce;
use crate::cudnn::status::{Result, boundary, planted_refusal, require};
use crate::cudnn::task::{Output, Task};
use crate::cudnn::tensor::{Format, Layout, dtype};
use crate::fault::{Operation, Site};
use crate::number::Dtype;
use crate::registry::Key;

#[derive(Clone, Copy)]
struct Reduction {
    operator: Reduce,
    precision: Dtype,
    propagates_nan: bool,
    /// The `cudnnIndicesType_t`, if indices are written.
    indices: Option<i32>,
}

static REDUCTIONS: Registry<Option<Reduction>> = Registry::new("reduce tensor descriptor");

lifecycle! {
    cudnnCreateReduceTensorDescriptor, cudnnDestroyReduceTensorDescriptor, REDUCTIONS, None;
}

struct Problem {
    reduction: Reduction,
    a: Layout,
    c: Layout,
}

impl Problem {
    fn new(handle: Key, key: Key, a: Key, c: Key) -> Result<Self> {
        let architecture = Handle::get(handle)?.architecture;
        let (reduction, a, c) = (filled("reduce tensor", REDUCTIONS.get(key)?)?, tensor(a)?, tensor(c)?);
        require!(c.broadcasts_to(&a.dims), BAD_PARAM, "{:?} does not reduce to {:?}", a.dims, c.dims);
        let precision = a.dtype.scaling();
        require!(c.dtype.scaling() == precision, BAD_PARAM, "only one of A and C is double");
        require!(reduction.precision == precision, NOT_SUPPORTED, "{:?} needs the compute type {precision:?}", a.dtype);
        require!(reduction.indices.is_none_or(|code| code == 0), NOT_SUPPORTED, "indices must have 32 bits");
        planted_refusal(Site::of(architecture, Operation::Reduction).dtype(a.dtype))?;
        Ok(Self { reduction, a, c })
    }

    fn workspace_bytes(&self) -> usize {
        self.c.count() * self.reduction.precision.size()
    }

    fn indices_bytes(&self) -> usize {
        self.reduction.indices.map_or(0, |_| self.c.count() * Dtype::Int32.size())
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudnnSetReduceTensorDescriptor(
    key: Key,
    operator: i32,
    precision: i32,
    nan: i32,
    indices: i32,
    index_type: i32,
) -> i32 {
    boundary(|| {
        require!(matches!(indices, 0 | 1), BAD_PARAM, "{indices} is no choice of indices");
        require!(matches!(index_type, 0..=3), BAD_PARAM, "{index_type} is no type of indices");
        let operator = Reduce::from_code(operator.into())?;
        let reduction = Reduction {
            operator,
            precision: dtype(precision.into())?,
            propagates_nan: propagates_nan(nan)?,
            indices: (indices == 1 && operator.selects()).then_some(index_type),
        };
        REDUCTIONS.update(key, |slot| *slot = Some(reduction))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetReductionWorkspaceSize(handle: Key, key: Key, a: Key, c: Key, bytes: Out<usize>) -> i32 {
    boundary(|| Ok(bytes.set(Problem::new(handle, key, a, c)?.workspace_bytes())?))
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetReductionIndicesSize(handle: Key, key: Key, a: Key, c: Key, bytes: Out<usize>) -> i32 {
    boundary(|| Ok(bytes.set(Problem::new(handle, key, a, c)?.indices_bytes())?))
}

/// C = alpha · reduce(A) + beta · C
#[unsafe(no_mangle)]
extern "C" fn cudnnReduceTensor(
    handle: Key,
    key: Key,
    indices: usize,
    indices_bytes: usize,
    workspace: usize,
    workspace_bytes: usize,
    alpha: In,
    a_desc: Key,
    a: usize,
    beta: In,
    c_desc: Key,
    c: usize,
) -> i32 {
    boundary(|| {
        let problem = Problem::new(handle, key, a_desc, c_desc)?;
        let (needed, index_room) = (problem.workspace_bytes(), problem.indices_bytes());
        require!(workspace_bytes >= needed, BAD_PARAM_SIZE_INSUFFICIENT, "the workspace needs {needed} bytes");
        require!(indices_bytes >= index_room, BAD_PARAM_SIZE_INSUFFICIENT, "the indices need {index_room} bytes");
        let (Reduction { operator, precision, propagates_nan, .. }, dims) = (problem.reduction, problem.c.dims.clone());
        let mut outputs = vec![blended("C", &problem.c, c, alpha, beta)?];
        if index_room > 0 {
            let layout = Layout::packed(Dtype::Int32, dims.clone(), Format::Nchw);
            outputs.push(Output::plain(bind("the indices", &layout, indices)?));
        }
        let task = Task::new(vec![bind("A", &problem.a, a)?], outputs, move |inputs, faults| {
            let values =
                inputs[0].fold(&dims, |terms| operator.apply(Math { precision, faults }, terms, propagates_nan));
            let places =
                (index_room > 0).then(|| inputs[0].fold(&dims, |terms| operator.winner(terms, propagates_nan) as f64));
            [values].into_iter().chain(places).collect()
        });
        run(handle, Operation::Reduction, task.with_workspace(workspace, needed)?)
    })
}

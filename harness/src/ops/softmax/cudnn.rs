//! Softmax in cuDNN, which has it only in the legacy API.

use std::collections::BTreeMap;

use gpu::DevicePointer;
use gpu::cudnn::legacy::softmax::Softmax as Descriptors;
use gpu::cudnn::{Cudnn, Handle};
use oracle::{Layout, Precision};

use super::Softmax;
use crate::ops::shared::axes::{self, Axis};
use crate::provider::cudnn::{LegacyCall, SingleCall, declined, not_executed};
use crate::provider::staged::{Stage, Staged};
use crate::provider::{
    Candidate, Choice, Error, Plan, Platform, Pointers, Provider, Queue, Request, Result, Selector, Session, Tensor,
};

pub(super) struct NoGraph;

fn no_graph<T>() -> Result<T> {
    Err(Error::unsupported(
        "cuDNN's graph API has no engine for a softmax outside attention; use cudnn-legacy/heuristic",
    ))
}

impl Provider for NoGraph {
    fn check(&self, _: &Selector, _: u32) -> Result<()> {
        no_graph()
    }

    fn candidates(&self, _: &Session) -> Result<Vec<Candidate>> {
        no_graph()
    }

    fn prepare(&self, _: &Session, _: &Request, _: &Pointers) -> Result<Box<dyn Plan>> {
        no_graph()
    }

    fn dry_run(&self, _: &str, _: &Request) -> Result<Vec<Choice>> {
        no_graph()
    }
}

pub(super) fn legacy(softmax: &Softmax) -> Box<dyn Provider + '_> {
    let call = |from: &Tensor, to: &Tensor| Box::new(SingleCall(Call { softmax, from: from.clone(), to: to.clone() }));
    let (x, output) = (&softmax.inputs[0], &softmax.output);
    let Some(dy) = softmax.dy() else { return call(x, output) };
    let y = Tensor { name: "y", layout: Layout { offset: 0, ..dy.layout.clone() } };
    Box::new(Staged {
        before: vec![Stage { provider: call(x, &y), selector: Selector::Heuristic }],
        main: call(dy, output),
        after: Vec::new(),
        scratch: vec![y],
    })
}

/// From `x` to `y`, or from `dy` to `dx`.
struct Call<'a> {
    softmax: &'a Softmax,
    from: Tensor,
    to: Tensor,
}

impl Call<'_> {
    /// N, C, H and W, with the rows along C.
    fn axes(&self) -> Result<Vec<Axis>> {
        let (before, along, after) = self.softmax.axes([Some(&self.from), Some(&self.to), None]);
        let mut all = axes::merge(&before);
        if all.is_empty() {
            all.push(Axis::UNIT);
        }
        all.insert(1, along);
        all.extend(axes::merge(&after));
        if all.len() > 4 {
            return Err(Error::unsupported("the legacy API's softmax has too few axes for these strides"));
        }
        all.resize(4, Axis::UNIT);
        Ok(all)
    }

    /// Most of cuDNN's kernels store the exponentials in `y` and divide them there, so `y` is rounded twice.
    fn precision(&self) -> Precision {
        let dtype = self.from.layout.dtype;
        let partial_sums = (dtype.bytes() == 2 && !self.softmax.is_log).then_some(dtype);
        Precision { partial_sums, ..Precision::strict(dtype) }
    }
}

impl LegacyCall for Call<'_> {
    fn check(&self) -> Result<()> {
        if self.from.layout.dtype != self.to.layout.dtype {
            return Err(Error::unsupported("the legacy API's softmax takes only tensors of one dtype"));
        }
        self.axes().map(drop)
    }

    fn is_promised(&self, platform: Platform) -> bool {
        platform.has(self.from.layout.dtype) && self.from.is_ordinary_by_rows() && self.to.is_ordinary_by_rows()
    }

    fn plan(&self, cudnn: Cudnn, _: Option<&Handle>) -> Result<Box<dyn Plan>> {
        let axes = self.axes()?;
        let describe = |which, tensor| axes::describe(&axes, &[0, 1, 2, 3], which, tensor);
        let (from, to) = (describe(0, &self.from), describe(1, &self.to));
        Ok(Box::new(CallPlan {
            descriptors: Descriptors::new(cudnn, self.softmax.is_log, &from, &to).map_err(declined)?,
            is_backward: self.to.name == "dx",
            choice: Choice {
                engine: "default".to_owned(),
                knobs: BTreeMap::new(),
                workspace: 0,
                precision: self.precision(),
                deterministic: true,
            },
        }))
    }
}

struct CallPlan {
    descriptors: Descriptors,
    is_backward: bool,
    choice: Choice,
}

impl Plan for CallPlan {
    fn choice(&self) -> &Choice {
        &self.choice
    }

    fn enqueue(&self, queue: &Queue, tensors: &Pointers, _: DevicePointer) -> Result<()> {
        let (handle, y) = (queue.cudnn()?, tensors.get("y")?);
        let called = if self.is_backward {
            self.descriptors.backward(&handle, y, tensors.get("dy")?, tensors.get("dx")?)
        } else {
            self.descriptors.forward(&handle, tensors.get("x")?, y)
        };
        called.map_err(|error| not_executed(error, false))
    }
}

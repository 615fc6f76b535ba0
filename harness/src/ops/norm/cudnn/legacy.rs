//! Batch normalization through the legacy API.

use std::collections::BTreeMap;

use gpu::DevicePointer;
use gpu::cudnn::legacy::batch_norm::{BatchNorm, Gradients, Shared};
use gpu::cudnn::{Cudnn, Handle};
use oracle::DType;

use super::Call;
use crate::ops::norm::Role;
use crate::ops::norm::geometry::Extent;
use crate::provider::cudnn::{LegacyCall, declined, not_executed};
use crate::provider::{Choice, Error, Plan, Platform, Pointers, Queue, Result};

#[derive(Clone, Copy)]
enum Function {
    Training,
    Inference,
    Backward,
}

impl LegacyCall for Call<'_> {
    fn check(&self) -> Result<()> {
        self.check_direction()?;
        let x = &self.norm.x().layout;
        let mut data = self.used().filter(|(role, _)| role.extent() == Extent::Data).map(|(_, it)| &it.layout);
        if data.any(|layout| layout.dtype != x.dtype || layout.strides != x.strides) {
            return Err(Error::unsupported("the legacy API takes data of one dtype and with the same strides"));
        }
        if self.used().any(|(_, tensor)| tensor.alignment() < 4) {
            return Err(Error::unsupported("the legacy API needs pointers aligned to 4 bytes"));
        }
        Ok(())
    }

    fn is_promised(&self, platform: Platform) -> bool {
        let dtype = self.norm.formula.dtype;
        dtype != DType::BF16 && platform.has(dtype) && self.is_ordinary()
    }

    fn plan(&self, cudnn: Cudnn, _: Option<&Handle>) -> Result<Box<dyn Plan>> {
        let formula = &self.norm.formula;
        let function = match (self.backward, formula.training) {
            (true, _) => Function::Backward,
            (false, true) => Function::Training,
            (false, false) => Function::Inference,
        };
        let descriptors =
            BatchNorm::new(cudnn, &self.required(Role::X)?, &self.required(Role::Scale)?, formula.epsilon);
        Ok(Box::new(LegacyPlan {
            descriptors: descriptors.map_err(declined)?,
            function,
            names: self.used().map(|(role, tensor)| (*role, tensor.name)).collect(),
            dtype: formula.dtype,
            choice: Choice {
                engine: "default".to_owned(),
                knobs: BTreeMap::new(),
                workspace: 0,
                precision: self.class(),
                deterministic: true,
            },
        }))
    }
}

struct LegacyPlan {
    descriptors: BatchNorm,
    function: Function,
    names: Vec<(Role, &'static str)>,
    dtype: DType,
    choice: Choice,
}

impl Plan for LegacyPlan {
    fn choice(&self) -> &Choice {
        &self.choice
    }

    fn enqueue(&self, queue: &Queue, tensors: &Pointers, _: DevicePointer) -> Result<()> {
        let at = |role: Role| {
            tensors.get(self.names.iter().find(|(own, _)| *own == role).map_or(role.name(), |&(_, name)| name))
        };
        let handle = &*queue.cudnn()?;
        let shared =
            Shared { x: at(Role::X)?, scale: at(Role::Scale)?, mean: at(Role::Mean)?, spread: at(Role::Variance)? };
        let queued = match self.function {
            Function::Training => self.descriptors.train(handle, shared, at(Role::Bias)?, at(Role::Y)?),
            Function::Inference => self.descriptors.infer(handle, shared, at(Role::Bias)?, at(Role::Y)?),
            Function::Backward => {
                let (dy, dx, dscale, dbias) = (at(Role::Dy)?, at(Role::Dx)?, at(Role::Dscale)?, at(Role::Dbias)?);
                self.descriptors.backward(handle, shared, Gradients { dy, dx, dscale, dbias })
            }
        };
        // No query comes before these calls. Their manual does not promise bf16, so any refusal of it is a skip.
        queued.map_err(|error| if self.dtype == DType::BF16 { declined(error) } else { not_executed(error, false) })
    }
}

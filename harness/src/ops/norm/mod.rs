//! Batch, layer and RMS normalization, `y = scale·(x − mean)/√(variance + epsilon) + bias`, and their gradients.

mod bound;
mod cudnn;
mod data;
mod geometry;
mod kernel;
mod parameters;
mod reference;
mod role;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use oracle::{Input, Oracle, Source};

use self::geometry::{Geometry, Kind};
use self::reference::Normalization;
use self::role::Role;
use super::{OpKind, Operation, Switch, direct};
use crate::provider::{Algorithm, Family, Math, Provider, Selector, Tensor};
use crate::yaml::Plain;

const DIRECTION: Switch = Switch { name: "direction", words: &["forward", "backward"], in_every_id: true };
const LAYOUT: Switch = Switch { name: "layout", words: &["nchw", "nhwc"], in_every_id: false };
const TRAINING: Switch = Switch { name: "training", words: Switch::BOOLEAN, in_every_id: false };

const LAYER_NORM: OpKind = OpKind {
    name: "layer_norm",
    dtypes: direct::FLOATS,
    tensor_dtypes: direct::FLOATS,
    parameters: &[("input", None), ("axis", Some(-1)), ("epsilon", None), ("outputs", None)],
    switches: &[DIRECTION],
    tensors: &["x", "scale", "bias", "mean", "variance", "y", "dy", "dx", "dscale", "dbias"],
    algorithms: direct::algorithms_with_cudnn,
    default_algorithms: &["kernel/direct", "cudnn/heuristic"],
    build: |fields| Some(Box::new(parameters::read(Kind::Layer, fields)?)),
};

pub(super) static LAYER: OpKind = LAYER_NORM;

pub(super) static RMS: OpKind = OpKind {
    name: "rms_norm",
    tensors: &["x", "scale", "variance", "y", "dy", "dx", "dscale"],
    build: |fields| Some(Box::new(parameters::read(Kind::Rms, fields)?)),
    ..LAYER_NORM
};

pub(super) static BATCH: OpKind = OpKind {
    name: "batch_norm",
    parameters: &[("input", None), ("epsilon", None), ("outputs", None)],
    switches: &[DIRECTION, LAYOUT, TRAINING],
    algorithms: || {
        let legacy = Algorithm { family: Family::CudnnLegacy, selector: Selector::Heuristic };
        [direct::algorithms_with_cudnn(), vec![legacy]].concat()
    },
    build: |fields| Some(Box::new(parameters::read(Kind::Batch, fields)?)),
    ..LAYER_NORM
};

#[derive(Clone)]
struct Norm {
    formula: Normalization,
    channels_last: bool,
    math: Math,
    /// These two are in the order of the formula's roles.
    inputs: Vec<Tensor>,
    outputs: Vec<Tensor>,
}

impl Norm {
    fn geometry(&self) -> &Geometry {
        &self.formula.geometry
    }

    fn x(&self) -> &Tensor {
        &self.inputs[0]
    }

    fn tensor(&self, role: Role) -> Option<&Tensor> {
        self.inputs.iter().chain(&self.outputs).find(|tensor| tensor.name == role.name())
    }
}

impl Operation for Norm {
    fn inputs(&self) -> &[Tensor] {
        &self.inputs
    }

    fn outputs(&self) -> &[Tensor] {
        &self.outputs
    }

    fn with_only(&self, outputs: &[&str]) -> Option<Box<dyn Operation>> {
        let mut norm = self.clone();
        norm.formula.outputs.retain(|role| outputs.contains(&role.name()));
        norm.outputs.retain(|tensor| outputs.contains(&tensor.name));
        Some(Box::new(norm))
    }

    fn switches(&self) -> Vec<&'static str> {
        let word = |switch: Switch, is_second: bool| switch.words[usize::from(is_second)];
        let mut words = vec![word(DIRECTION, self.formula.backward)];
        if self.geometry().kind == Kind::Batch {
            words.extend([word(LAYOUT, self.channels_last), word(TRAINING, self.formula.training)]);
        }
        words
    }

    fn math(&self) -> Math {
        self.math
    }

    fn parameters(&self) -> Vec<(&'static str, Plain)> {
        parameters::write(&self.formula)
    }

    fn multiply_adds(&self) -> u128 {
        kernel::cost(&self.formula)
    }

    fn oracle(&self, inputs: Vec<Input>, seed: u64) -> Arc<dyn Oracle> {
        let has_listed_values = inputs.iter().any(|input| matches!(input.source, Source::Values(_)));
        direct::oracle(Normalization { has_listed_values, ..self.formula.clone() }, inputs, &self.outputs, seed)
    }

    fn provider(&self, family: Family) -> Option<Box<dyn Provider + '_>> {
        match family {
            Family::Kernel => Some(kernel::provider(self)),
            Family::Cudnn => Some(cudnn::graph(self)),
            Family::CudnnLegacy if self.geometry().kind == Kind::Batch => Some(cudnn::legacy(self)),
            _ => None,
        }
    }
}

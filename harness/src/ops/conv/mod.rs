//! Convolution: forward and both gradients, over one to three spatial axes.

mod cudnn;
mod geometry;
mod kernel;
mod params;
mod reference;
mod unfolding;

use std::sync::Arc;

use oracle::{Activation, DType, Input, Oracle};

use self::geometry::{Direction, Geometry};
use super::shared::activation;
use super::shared::windows::{self, axis_order};
use super::{Fields, OpKind, Operation, product_kernels};
use crate::provider::cudnn::GraphProvider;
use crate::provider::kernel::Kernels;
use crate::provider::{Algorithm, Family, Math, Provider, Selector, Tensor};

const DTYPES: &[DType] = &[DType::F64, DType::F32, DType::F16, DType::BF16];
const DIRECTIONS: [Direction; 3] = [Direction::Forward, Direction::BackwardData, Direction::BackwardFilter];

pub(super) static KIND: OpKind = OpKind {
    name: "conv",
    about: "A cross-correlation over one to three spatial axes, as in PyTorch, and its gradients.",
    dtypes: DTYPES,
    tensor_dtypes: DTYPES,
    keys: params::KEYS,
    tensors: &["x", "w", "bias", "y", "dy", "dx", "dw"],
    algorithms,
    default_algorithms: &["kernel/direct", "cudnn/heuristic"],
    build,
};

struct Conv {
    geometry: Geometry,
    direction: Direction,
    channels_last: bool,
    activation: Activation,
    math: Math,
    /// The two operands, then the bias if there is one.
    inputs: Vec<Tensor>,
    output: Tensor,
}

fn algorithms() -> Vec<Algorithm> {
    let named = |name: &&str| Selector::Named((*name).to_owned());
    let searches = || [Selector::Heuristic, Selector::Benchmark, Selector::All].into_iter();
    let mut legacy: Vec<&str> = DIRECTIONS.into_iter().flat_map(cudnn::legacy_names).copied().collect();
    legacy.sort_unstable();
    legacy.dedup();
    let kernels = product_kernels::NAMES.iter().map(named).chain([Selector::All]).map(|it| (Family::Kernel, it));
    let graph = searches().map(|it| (Family::Cudnn, it));
    let legacy = searches().chain(legacy.iter().map(named)).map(|it| (Family::CudnnLegacy, it));
    kernels.chain(graph).chain(legacy).map(|(family, selector)| Algorithm { family, selector }).collect()
}

fn build(fields: &Fields) -> Option<Box<dyn Operation>> {
    let direction = fields.choice(&params::DIRECTION, DIRECTIONS);
    if direction != Direction::Forward {
        fields.ignore(&params::BIAS);
        fields.ignore(&params::ACTIVATION);
    }
    let channels_last = windows::is_channels_last(fields);
    let geometry = params::geometry(fields)?;
    let order = axis_order(geometry.axes.len() + 2, channels_last);
    let x = |name| fields.tensor(name, geometry.x_shape(), &order);
    let w = |name| fields.tensor(name, geometry.w_shape(), &order);
    let y = |name| fields.tensor(name, geometry.y_shape(), &order);
    let (mut inputs, output) = match direction {
        Direction::Forward => (vec![x("x"), w("w")], y("y")),
        Direction::BackwardData => (vec![y("dy"), w("w")], x("dx")),
        Direction::BackwardFilter => (vec![x("x"), y("dy")], w("dw")),
    };
    if fields.is_on(&params::BIAS) {
        inputs.push(fields.tensor("bias", vec![geometry.filters], &[0]));
    }
    let inputs: Vec<Tensor> = inputs.into_iter().collect::<Option<_>>()?;
    let math = fields.math.for_inputs(inputs[0].layout.dtype);
    let activation = activation::read(fields, &params::ACTIVATION);
    Some(Box::new(Conv { geometry, direction, channels_last, activation, math, inputs, output: output? }))
}

impl Operation for Conv {
    fn inputs(&self) -> &[Tensor] {
        &self.inputs
    }

    fn outputs(&self) -> &[Tensor] {
        std::slice::from_ref(&self.output)
    }

    fn math(&self) -> Math {
        self.math
    }

    fn multiply_adds(&self) -> u128 {
        let product = |sizes: &[usize]| sizes.iter().map(|&size| size as u128).product::<u128>();
        product(&self.geometry.y_shape()) * product(&self.geometry.w_shape()[1..])
    }

    fn oracle(&self, inputs: Vec<Input>, seed: u64) -> Arc<dyn Oracle> {
        reference::oracle(
            &self.geometry,
            self.direction,
            self.activation,
            inputs,
            (self.output.name, self.output.layout.dtype),
            seed,
        )
    }

    fn provider(&self, family: Family) -> Option<Box<dyn Provider + '_>> {
        match family {
            Family::Kernel => Some(Box::new(Kernels {
                names: &product_kernels::NAMES,
                describe: |name: &str| kernel::call(name, self),
            })),
            Family::Cudnn => Some(Box::new(GraphProvider(self))),
            Family::CudnnLegacy => Some(Box::new(cudnn::Legacy(self))),
            _ => None,
        }
    }
}

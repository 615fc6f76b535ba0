//! Pooling: the maximum or the average of each window, and its gradient, over one to three spatial axes.

mod bound;
mod cudnn;
mod data;
mod geometry;
mod params;
mod reference;
#[cfg(test)]
mod tests;
mod windows;

use std::sync::Arc;

use oracle::{DType, Formula, Input, Oracle, Source};

use self::geometry::Geometry;
use self::reference::Pooling;
use super::direct::{self, Kernel, image};
use super::shared::windows::{Axis, axis_order, is_channels_last};
use super::{Fields, OpKind, Operation, shared};
use crate::provider::kernel::Image;
use crate::provider::{Algorithm, Family, Math, Provider, Selector, Tensor};

static IMAGE: Image = image!("pool_direct");
/// Finding an element's windows takes about as long as reading this many of their elements.
const THREAD_COST: u128 = 8;
/// What the limit on an emulated problem allows for.
const USUAL_DATA_SETS: usize = 4;

pub(super) static KIND: OpKind = OpKind {
    name: "pool",
    about: "The maximum or the average of each window, and its gradient.",
    dtypes: direct::FLOATS,
    tensor_dtypes: direct::FLOATS,
    keys: params::KEYS,
    tensors: &["x", "y", "dy", "dx"],
    algorithms,
    default_algorithms: &["kernel/direct", "cudnn/heuristic"],
    build,
};

/// As `kernels/pool_direct.cu` numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    Max,
    Average,
}

struct Pool {
    pooling: Pooling,
    channels_last: bool,
    math: Math,
    /// `x`, and `dy` in a gradient.
    inputs: Vec<Tensor>,
    outputs: [Tensor; 1],
}

fn algorithms() -> Vec<Algorithm> {
    let legacy = Algorithm { family: Family::CudnnLegacy, selector: Selector::Heuristic };
    direct::algorithms_with_cudnn().into_iter().chain([legacy]).collect()
}

fn build(fields: &Fields) -> Option<Box<dyn Operation>> {
    let (channels_last, backward) = (is_channels_last(fields), shared::is_backward(fields, &params::DIRECTION));
    let mode = fields.choice(&params::MODE, [Mode::Max, Mode::Average]);
    let geometry = Geometry::read(fields)?;
    let order = axis_order(geometry.axes.len() + 2, channels_last);
    let x = |name| fields.tensor(name, geometry.x_shape(), &order);
    let y = |name| fields.tensor(name, geometry.y_shape(), &order);
    let (inputs, output) = if backward { (vec![x("x"), y("dy")], x("dx")) } else { (vec![x("x")], y("y")) };
    let (inputs, output) = (inputs.into_iter().collect::<Option<Vec<_>>>()?, output?);
    let dtypes = [&inputs[0], inputs.last()?, &output].map(|tensor| tensor.layout.dtype);
    // A maximum has no sum to keep in 16 bits.
    let math = if mode == Mode::Max && !backward { Math::Strict } else { fields.math_without_products(dtypes[0]) };
    let pooling = Pooling { geometry, mode, backward, dtypes, has_given_terms: false };
    Some(Box::new(Pool { pooling, channels_last, math, inputs, outputs: [output] }))
}

impl Pool {
    /// A thread for each element of the output.
    fn kernel(&self) -> Kernel<'_> {
        let (Pooling { geometry, mode, backward, .. }, inputs, outputs) = (&self.pooling, &self.inputs, &self.outputs);
        // `Pool` in `kernels/pool_direct.cu`.
        let threads = outputs[0].layout.elements();
        let mut words = vec![threads, geometry.channels, *mode as usize, geometry.divisor().to_bits() as usize];
        for axis in geometry.three_axes() {
            words.extend([axis.input, axis.output(), axis.filter, axis.stride, axis.pad_before]);
        }
        for Tensor { layout, .. } in inputs.iter().chain(outputs).cycle().take(3) {
            let (planes, spatial) = layout.strides.split_at(2);
            words.extend([&[layout.dtype as usize], planes, &[0; 3][spatial.len()..], spatial].concat());
        }
        let sums = if inputs[0].layout.dtype == DType::F64 { DType::F64 } else { DType::F32 };
        let entry = format!("{}_{}_{sums}", IMAGE.name, if *backward { "backward" } else { "forward" });
        Kernel { image: &IMAGE, entry, threads, inputs, outputs, words }
    }
}

impl Operation for Pool {
    fn inputs(&self) -> &[Tensor] {
        &self.inputs
    }

    fn outputs(&self) -> &[Tensor] {
        &self.outputs
    }

    fn math(&self) -> Math {
        self.math
    }

    fn multiply_adds(&self) -> u128 {
        let Pooling { geometry, mode, backward, .. } = &self.pooling;
        let overlap = |axis: &Axis| axis.filter.div_ceil(axis.stride).min(axis.output()) as u128;
        let windows = if *backward { geometry.axes.iter().map(overlap).product() } else { 1 };
        let reads = if *backward && *mode == Mode::Average { 1 } else { geometry.most_in_a_window() as u128 };
        let launches = (self.pooling.designs().len() + 1).div_ceil(USUAL_DATA_SETS) as u128;
        self.outputs[0].layout.elements() as u128 * (THREAD_COST + windows * reads) * launches
    }

    fn oracle(&self, inputs: Vec<Input>, seed: u64) -> Arc<dyn Oracle> {
        let has_given_terms = inputs.last().is_some_and(|terms| !matches!(terms.source, Source::Generated));
        direct::oracle(Pooling { has_given_terms, ..self.pooling.clone() }, inputs, &self.outputs, seed)
    }

    fn provider(&self, family: Family) -> Option<Box<dyn Provider + '_>> {
        match family {
            Family::Cudnn => Some(cudnn::graph(self)),
            Family::CudnnLegacy => Some(cudnn::legacy(self)),
            _ => self.kernel().provider(family),
        }
    }
}

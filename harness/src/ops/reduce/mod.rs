//! The sum or the maximum along one axis or of a whole tensor, and their gradients.

mod cudnn;
mod data;
mod kernels;
mod params;
mod reference;
#[cfg(test)]
mod tests;
mod unordered;

use std::sync::Arc;

use gpu::cudnn::Reduction;
use oracle::{DType, Input, Oracle};

use self::reference::Function;
use self::unordered::Unordered;
use super::shared::axes::{self, Axis};
use super::shared::rows::Shape;
use super::shared::sums::Signs;
use super::{Fields, OpKind, Operation, direct, shared};
use crate::provider::cudnn::{GraphProvider, SingleCall};
use crate::provider::{Algorithm, Family, Math, Provider, Selector, Tensor};

const DTYPES: &[DType] = &[DType::F64, DType::F32, DType::F16, DType::BF16, DType::I32];
/// Finding and reading a term takes about as long as this many multiply-adds.
const TERM_COST: u128 = 4;
/// And so does joining the parts of a block.
const ROW_COST: u128 = 512;

pub(super) static KIND: OpKind = OpKind {
    name: "reduce",
    about: "The sum or the maximum along one axis or of a whole tensor, and their gradients.",
    dtypes: DTYPES,
    tensor_dtypes: DTYPES,
    keys: params::KEYS,
    tensors: &["x", "y", "dy", "dx"],
    algorithms,
    default_algorithms: &["kernel/direct", "cudnn/heuristic"],
    build,
};

struct Reduce {
    shape: Shape,
    mode: Reduction,
    is_backward: bool,
    math: Math,
    has_nan: bool,
    /// `x`; or in the backward direction `dy`, after `x` for a maximum.
    inputs: Vec<Tensor>,
    output: Tensor,
}

fn algorithms() -> Vec<Algorithm> {
    let kernel = |name: &str| Algorithm { family: Family::Kernel, selector: Selector::Named(name.to_owned()) };
    [[kernels::TREE, kernels::ATOMIC].map(kernel).into(), shared::algorithms_with_both_cudnn_apis()].concat()
}

fn build(fields: &Fields) -> Option<Box<dyn Operation>> {
    let is_backward = shared::is_backward(fields, &params::DIRECTION);
    let mode = fields.choice(&params::MODE, [Reduction::Sum, Reduction::Max]);
    let shape = Shape::read(fields, &params::INPUT, &params::AXIS)?;
    let kept = [&shape.sizes[..shape.along().start], &shape.sizes[shape.along().end..]].concat();
    let tensor = |&name: &&'static str| {
        let sizes = if name.ends_with('x') { &shape.sizes } else { &kept };
        fields.tensor(name, sizes.clone(), &Vec::from_iter(0..sizes.len()))
    };
    let names: &[&str] = match (is_backward, mode) {
        (false, _) => &["x", "y"],
        (true, Reduction::Sum) => &["dy", "dx"],
        (true, Reduction::Max) => &["x", "dy", "dx"],
    };
    let mut inputs: Vec<Tensor> = names.iter().map(tensor).collect::<Vec<_>>().into_iter().collect::<Option<_>>()?;

    let integers = inputs.iter().filter(|tensor| tensor.layout.dtype.is_integer()).count();
    if integers > 0 && is_backward {
        return fields
            .errors
            .fail(fields.at(params::DIRECTION.name), "i32 has no gradient; give it a case with `direction: forward`");
    }
    if integers == 1 {
        return fields.errors.fail(fields.at("tensors"), "`x` and `y` must both be i32, or both be floating-point");
    }
    let (output, math) = (inputs.pop()?, fields.math_without_products(inputs[0].layout.dtype));
    Some(Box::new(Reduce { shape, mode, is_backward, math, has_nan: cudnn::lists_a_nan(fields), inputs, output }))
}

impl Reduce {
    fn dtype(&self) -> DType {
        self.inputs[0].layout.dtype
    }

    /// `x`, `y` or `dy`, and `dx`, as far as the problem has them.
    fn by_role(&self) -> [Option<&Tensor>; 3] {
        let find = |name| self.inputs.iter().chain([&self.output]).find(|tensor| tensor.name == name);
        [find("x"), find("y").or(find("dy")), find("dx")]
    }

    /// Those of `input`, with the strides of `by_role`. `y` has none along a row.
    fn axes(&self) -> Vec<Axis> {
        let [x, mut y, dx] = self.by_role().map(|tensor| tensor.map_or(Vec::new(), |it| it.layout.strides.clone()));
        let along = self.shape.along();
        y.splice(along.start..along.start, along.map(|_| 0));
        axes::list(&self.shape.sizes, [&x, &y, &dx])
    }

    /// Whether the result changes with the order in which atomics arrive.
    fn depends_on_order(&self) -> bool {
        self.mode == Reduction::Sum && !self.dtype().is_integer()
    }
}

impl Operation for Reduce {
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
        let rows = self.shape.rows();
        rows.elements() as u128 * TERM_COST + rows.count() as u128 * ROW_COST
    }

    fn oracle(&self, inputs: Vec<Input>, seed: u64) -> Arc<dyn Oracle> {
        let (rows, dtype, signs) = (self.shape.rows(), self.dtype(), Signs::of(&inputs[0].source));
        let (is_backward, is_reduced) = (self.is_backward, self.math == Math::Reduced);
        let function = Function { rows, mode: self.mode, is_backward, dtype, signs, is_reduced };
        direct::oracle(function, inputs, self.outputs(), seed)
    }

    fn provider(&self, family: Family) -> Option<Box<dyn Provider + '_>> {
        match family {
            Family::Kernel => Some(kernels::provider(self)),
            // Its engines use atomics, and do not all declare it.
            Family::Cudnn if self.depends_on_order() => Some(Box::new(Unordered(GraphProvider(self)))),
            Family::Cudnn => Some(Box::new(GraphProvider(self))),
            Family::CudnnLegacy => Some(Box::new(SingleCall(self))),
            _ => None,
        }
    }
}

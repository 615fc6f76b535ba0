//! The loss of each row of logits against its class: `loss[i] = log Σ exp(logits[i]) − logits[i, labels[i]]`.

mod params;
mod reference;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use oracle::{DType, DataSet, Input, Oracle};

use self::reference::Loss;
use super::direct::{self, Kernel, image};
use super::{Fields, OpKind, Operation};
use crate::provider::kernel::Image;
use crate::provider::{Family, Math, Provider, Tensor};

static IMAGE: Image = image!("cross_entropy_direct");
/// The threads that share a row.
const WARP: usize = 32;
/// Reading a logit twice and taking its exponential takes about as long as this many multiply-adds.
const LOGIT_COST: u128 = 8;

pub(super) static KIND: OpKind = OpKind {
    name: "cross_entropy",
    about: "`loss[i] = log Σ exp(logits[i]) − logits[i, labels[i]]`.",
    dtypes: direct::FLOATS,
    tensor_dtypes: direct::FLOATS,
    keys: params::KEYS,
    tensors: &["logits", "labels", "loss"],
    algorithms: direct::algorithms,
    default_algorithms: direct::DEFAULT,
    build,
};

struct CrossEntropy {
    loss: Loss,
    math: Math,
    /// `logits` and `labels`.
    inputs: [Tensor; 2],
    outputs: [Tensor; 1],
}

fn build(fields: &Fields) -> Option<Box<dyn Operation>> {
    let [batch, classes] = [params::BATCH, params::CLASSES].map(|key| fields.size(&key));
    let (batch, classes) = (batch?, classes?);
    let logits = fields.tensor("logits", vec![batch, classes], &[0, 1]);
    let labels = fields.indices("labels", batch);
    let (loss, logits, labels) = (fields.tensor("loss", vec![batch], &[0])?, logits?, labels?);
    let dtype = logits.layout.dtype;
    let math = fields.math_without_products(dtype);
    Some(Box::new(CrossEntropy {
        loss: Loss { batch, classes, dtype, output: loss.layout.dtype },
        math,
        inputs: [logits, labels],
        outputs: [loss],
    }))
}

impl Operation for CrossEntropy {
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
        self.loss.batch as u128 * self.loss.classes.next_multiple_of(WARP) as u128 * LOGIT_COST
    }

    fn oracle(&self, inputs: Vec<Input>, seed: u64) -> Arc<dyn Oracle> {
        direct::oracle(self.loss, inputs, &self.outputs, seed)
    }

    fn invalid_input(&self, oracle: &dyn Oracle, set: &DataSet) -> Option<String> {
        self.loss.first_invalid(&DType::I32.decode(&oracle.input(set, reference::LABELS)))
    }

    fn provider(&self, family: Family) -> Option<Box<dyn Provider + '_>> {
        let Self { loss: Loss { batch, classes, dtype, .. }, inputs, outputs, .. } = self;
        let (logits, labels, loss) = (&inputs[0].layout, &inputs[1].layout, &outputs[0].layout);
        // `CrossEntropy` in `kernels/cross_entropy_direct.cu`.
        let words = [&[*batch, *classes][..], &logits.strides, &labels.strides, &loss.strides, &[loss.dtype as usize]];
        let (entry, threads, words) = (format!("{}_{dtype}", IMAGE.name), batch * WARP, words.concat());
        Kernel { image: &IMAGE, entry, threads, inputs, outputs, words }.provider(family)
    }
}

//! Rows of a table, looked up by index: `y[i] = table[indices[i]]`.

mod params;
mod reference;

use std::sync::Arc;

use oracle::{DType, DataSet, Input, Oracle};

use self::reference::Lookup;
use super::direct::{self, Kernel, image};
use super::{Fields, OpKind, Operation};
use crate::provider::kernel::Image;
use crate::provider::{Family, Math, Provider, Tensor};

static IMAGE: Image = image!("embedding_direct");
/// Finding and moving an element takes about as long as this many multiply-adds.
const ELEMENT_COST: u128 = 8;

pub(super) static KIND: OpKind = OpKind {
    name: "embedding",
    about: "`y[i] = table[indices[i]]`.",
    dtypes: direct::FLOATS,
    tensor_dtypes: direct::FLOATS,
    keys: params::KEYS,
    tensors: &["table", "indices", "y"],
    algorithms: direct::algorithms,
    default_algorithms: direct::DEFAULT,
    build,
};

struct Embedding {
    lookup: Lookup,
    /// `table` and `indices`.
    inputs: [Tensor; 2],
    outputs: [Tensor; 1],
}

fn build(fields: &Fields) -> Option<Box<dyn Operation>> {
    let [rows, width, count] = [params::ROWS, params::WIDTH, params::COUNT].map(|key| fields.size(&key));
    let (rows, width, count) = (rows?, width?, count?);
    let table = fields.tensor("table", vec![rows, width], &[0, 1]);
    let indices = fields.indices("indices", count);
    let (y, table, indices) = (fields.tensor("y", vec![count, width], &[0, 1])?, table?, indices?);
    let lookup = Lookup { rows, width, count, dtypes: [table.layout.dtype, y.layout.dtype] };
    Some(Box::new(Embedding { lookup, inputs: [table, indices], outputs: [y] }))
}

impl Operation for Embedding {
    fn inputs(&self) -> &[Tensor] {
        &self.inputs
    }

    fn outputs(&self) -> &[Tensor] {
        &self.outputs
    }

    fn math(&self) -> Math {
        Math::Strict
    }

    fn multiply_adds(&self) -> u128 {
        self.outputs[0].layout.elements() as u128 * ELEMENT_COST
    }

    fn oracle(&self, inputs: Vec<Input>, seed: u64) -> Arc<dyn Oracle> {
        direct::oracle(self.lookup, inputs, &self.outputs, seed)
    }

    fn invalid_input(&self, oracle: &dyn Oracle, set: &DataSet) -> Option<String> {
        self.lookup.first_invalid(&DType::I32.decode(&oracle.input(set, reference::INDICES)))
    }

    fn provider(&self, family: Family) -> Option<Box<dyn Provider + '_>> {
        let Self { lookup: Lookup { rows, width, count, .. }, inputs, outputs } = self;
        let (table, indices, y) = (&inputs[0].layout, &inputs[1].layout, &outputs[0].layout);
        // `Embedding` in `kernels/embedding_direct.cu`.
        let words = [
            &[*rows, *width, *count][..],
            &table.strides,
            &[table.dtype as usize],
            &indices.strides,
            &y.strides,
            &[y.dtype as usize],
        ];
        let (entry, threads, words) = (IMAGE.name.to_owned(), y.elements(), words.concat());
        Kernel { image: &IMAGE, entry, threads, inputs, outputs, words }.provider(family)
    }
}

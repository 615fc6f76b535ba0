//! What operations share that have the one kernel `direct` and a formula for their reference.

use std::sync::Arc;

use oracle::{DType, Formula, FormulaOracle, Input, Oracle, Output, Precision};

use crate::provider::kernel::{Image, KernelCall, Kernels};
use crate::provider::program::Arg;
use crate::provider::{Algorithm, Family, Provider, Selector, Tensor};

pub(super) const NAME: &str = "direct";
pub(super) const DEFAULT: &[&str] = &["kernel/direct"];
pub(super) const FLOATS: &[DType] = &[DType::F64, DType::F32, DType::F16, DType::BF16];
const BLOCK: u32 = 128;

/// The `Image` of this file of `kernels/ptx`.
macro_rules! image {
    ($name:literal) => {
        $crate::provider::kernel::Image {
            name: $name,
            ptx: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../kernels/ptx/", $name, ".ptx")),
        }
    };
}
pub(super) use image;

pub(super) fn algorithms() -> Vec<Algorithm> {
    [Selector::Named(NAME.to_owned()), Selector::All]
        .map(|selector| Algorithm { family: Family::Kernel, selector })
        .into()
}

/// `algorithms`, and every choice of the graph API.
pub(super) fn algorithms_with_cudnn() -> Vec<Algorithm> {
    let searches = [Selector::Heuristic, Selector::Benchmark, Selector::All];
    algorithms().into_iter().chain(searches.map(|selector| Algorithm { family: Family::Cudnn, selector })).collect()
}

pub(super) fn oracle(formula: impl Formula, inputs: Vec<Input>, outputs: &[Tensor], seed: u64) -> Arc<dyn Oracle> {
    let output = |Tensor { name, layout }: &Tensor| Output { name, dtype: layout.dtype, shape: layout.shape.clone() };
    Arc::new(FormulaOracle::new(formula, inputs, outputs.iter().map(output).collect(), seed))
}

/// A kernel that takes each tensor and then one structure of 64-bit words.
pub(super) struct Kernel<'a> {
    pub image: &'static Image,
    pub entry: String,
    pub threads: usize,
    pub inputs: &'a [Tensor],
    pub outputs: &'a [Tensor],
    pub words: Vec<usize>,
}

impl<'a> Kernel<'a> {
    pub(super) fn provider(self, family: Family) -> Option<Box<dyn Provider + 'a>> {
        (family == Family::Kernel).then(|| provider(move || self.call()))
    }

    fn call(&self) -> Result<KernelCall, String> {
        let tensors = self.inputs.iter().chain(self.outputs).map(|tensor| Arg::named(tensor.name)).collect();
        call(self.image, self.entry.clone(), self.threads, tensors, &self.words, self.inputs[0].layout.dtype)
    }
}

/// The launch of such a kernel, in blocks of 128 threads along x. `operands` sets its precision class.
pub(super) fn call(
    image: &'static Image,
    entry: String,
    threads: usize,
    tensors: Vec<Arg>,
    words: &[usize],
    operands: DType,
) -> Result<KernelCall, String> {
    let blocks = threads.div_ceil(BLOCK as usize);
    let too_many = |_| format!("the kernel would need more blocks than a grid can have: {blocks}");
    let words = words.iter().flat_map(|&word| (word as u64).to_le_bytes()).collect();
    let blocks = i32::try_from(blocks).map_err(too_many)?.cast_unsigned();
    let args = tensors.into_iter().chain([Arg::Bytes(words)]).collect();
    Ok(KernelCall::new(image, entry, [blocks, BLOCK], args, Precision::strict(operands)))
}

/// The provider of an operation's only kernel, or of one that is a stage of another provider.
pub(super) fn provider<'a>(call: impl Fn() -> Result<KernelCall, String> + 'a) -> Box<dyn Provider + 'a> {
    Box::new(Kernels { names: &[NAME], describe: move |_: &str| call() })
}

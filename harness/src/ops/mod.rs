//! The operations. Each is one folder and one line of `ALL`.

mod allocate;
mod attention;
mod conv;
mod copy;
mod cross_entropy;
mod direct;
mod embedding;
mod fields;
mod matmul;
mod norm;
mod pool;
mod product_kernels;
mod reduce;
mod shared;
mod softmax;
mod values;

use std::sync::Arc;

use oracle::{DType, DataSet, Input, Oracle};

pub(crate) use self::fields::{Fields, Layers, SOURCE_KEYS, read_dtype};
pub(crate) use self::values::Values;
use crate::provider::{Algorithm, Family, Math, Provider, Tensor};
pub(crate) use crate::yaml::key::{Absent, Form, Key, Multiple, Role, Sliding, Table, keys};

pub(crate) static ALL: [&OpKind; 13] = [
    &conv::KIND,
    &matmul::KIND,
    &attention::KIND,
    &softmax::KIND,
    &pool::KIND,
    &norm::BATCH,
    &norm::LAYER,
    &norm::RMS,
    &embedding::KIND,
    &cross_entropy::KIND,
    &reduce::KIND,
    &copy::KIND,
    &allocate::KIND,
];

/// What case files may say about an operation.
pub(crate) struct OpKind {
    pub name: &'static str,
    /// What it computes, for the schema and the reference page.
    pub about: &'static str,
    pub dtypes: &'static [DType],
    /// What single tensors may have.
    pub tensor_dtypes: &'static [DType],
    /// Its own keys, from the `params.rs` in its folder.
    pub keys: &'static [Key],
    pub tensors: &'static [&'static str],
    /// Every algorithm but `custom` and the numbered ones, such as `cudnn/engine:N`, which come with their family.
    pub algorithms: fn() -> Vec<Algorithm>,
    pub default_algorithms: &'static [&'static str],
    /// Gives `None` only after reporting an error.
    pub build: fn(&Fields) -> Option<Box<dyn Operation>>,
}

impl OpKind {
    /// The keys that hold one value, such as a shape.
    pub(crate) fn parameters(&self) -> impl Iterator<Item = &'static Key> + use<> {
        self.keys.iter().filter(|key| !key.is_switch())
    }

    pub(crate) fn switches(&self) -> impl Iterator<Item = &'static Key> + use<> {
        self.keys.iter().filter(|key| key.is_switch())
    }

    pub(crate) fn key(&self, name: &str) -> Option<&'static Key> {
        self.keys.iter().find(|key| key.name == name)
    }

    pub(crate) fn key_for(&self, role: Role) -> Option<&'static Key> {
        self.keys.iter().find(|key| key.role == role)
    }
}

impl PartialEq for OpKind {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

pub(crate) fn named(name: &str) -> Option<&'static OpKind> {
    ALL.into_iter().find(|kind| kind.name.eq_ignore_ascii_case(name))
}

/// One problem of an operation.
pub(crate) trait Operation: Send + Sync {
    fn inputs(&self) -> &[Tensor];

    fn outputs(&self) -> &[Tensor];

    /// The same problem with only these of its outputs, if the operation has an `outputs` key to say so.
    fn with_only(&self, _outputs: &[&str]) -> Option<Box<dyn Operation>> {
        None
    }

    /// The case's `math`, less any permission that means nothing for this problem.
    fn math(&self) -> Math;

    /// A measure of the work, to keep large problems off the emulated device.
    fn multiply_adds(&self) -> u128;

    /// `inputs` are in the order of `Self::inputs`.
    fn oracle(&self, inputs: Vec<Input>, seed: u64) -> Arc<dyn Oracle>;

    /// What in these inputs makes a kernel assert, such as "index 12 is outside 10 rows".
    fn invalid_input(&self, _oracle: &dyn Oracle, _set: &DataSet) -> Option<String> {
        None
    }

    /// The bytes that it allocates beside its tensors and workspace, on a device with this much memory.
    fn held_bytes(&self, _device_memory: u64) -> u64 {
        0
    }

    /// Whether there is a kernel to compile, or to replace with the user's.
    fn runs_a_kernel(&self) -> bool {
        true
    }

    /// Whether it takes a second GPU, which `Session::peer` gives. Its tests then run for each ordered pair.
    fn needs_peer(&self) -> bool {
        false
    }

    /// The part of it that no stream capture can record, such as "a copy between two GPUs' contexts".
    fn uncapturable(&self) -> Option<&'static str> {
        None
    }

    /// `None` unless `family` is that of one of the kind's algorithms.
    fn provider(&self, family: Family) -> Option<Box<dyn Provider + '_>>;
}

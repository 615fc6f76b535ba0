//! The tables of the maps that stand inside a case.

use gpu::cublas::lt::Knob;
use gpu::cudnn::knob;

use super::TEXTS;
use crate::case::settings::TUNABLES;
use crate::ops::{Form, Key, Role, Table};
use crate::provider::Library;

const INTEGER: Form = Form::Integer(None);

const fn required(name: &'static str, form: Form, about: &'static str) -> Key {
    Key::new(name, Role::Fixed, form, about)
}

#[rustfmt::skip]
pub(in crate::case) const TENSOR: Table = Table::new("tensor", || vec![
    Key::optional("dtype", Form::TensorDtype, "The type of this tensor.").or_else("the case's"),
    Key::optional("strides", Form::List(&Form::COUNT), "In elements, one for each axis in logical order.").or_else("packed"),
    Key::optional("offset", Form::COUNT, "In elements, from an address that is aligned to 256 bytes.").or(0),
    Key::optional("expected", Form::Text, "On an output: a .npy file that the reference must match, or the test fails."),
    Key::optional("fill", Form::Either(&[Form::Number, Form::Map(&FILL)]), "One value for every element, or a distribution."),
    Key::optional("values", Form::List(&Form::Number), "Every element, as a flat list in logical order."),
    Key::optional("file", Form::Text,
        "A .npy file of any float or integer type, of the tensor's shape or flat. It is rounded to the dtype."),
]);

#[rustfmt::skip]
pub(in crate::case) const FILL: Table = Table { takes_one: true, ..Table::new("fill", || vec![
    Key::optional("uniform", Form::Pair(&Form::Number), "[lowest, highest]."),
    Key::optional("normal", Form::Map(&NORMAL), "A normal distribution."),
    Key::optional("integers", Form::Pair(&INTEGER), "[lowest, highest], both included."),
]) };

#[rustfmt::skip]
pub(in crate::case) const NORMAL: Table = Table::new("normal", || vec![
    Key::optional("mean", Form::Number, "The mean.").or(0),
    Key::optional("std", Form::Number, "The standard deviation.").or(1),
]);

#[rustfmt::skip]
pub(in crate::case) const RANGE: Table = Table::new("range", || vec![
    required("from", Form::Number, "The first value."),
    required("to", Form::Number, "The last value, which is included."),
    Key::optional("step", Form::Number, "From one value to the next.").or(1),
]);

pub(super) const PIN: Table = Table::new("pin", || {
    let choice = [
        Key::optional("engine", Form::Text, "cuDNN: an engine's index, or the name of a legacy algorithm."),
        Key::optional("knobs", Form::Map(&KNOBS), "cuDNN: the engine's knobs, or the legacy API's `math_type`."),
        Key::optional("algo", Form::COUNT, "cuBLASLt: the algorithm's id."),
    ];
    let part = |knob: Knob| Key::optional(knob.name(), Form::COUNT, "cuBLASLt: part of the configuration.");
    choice.into_iter().chain(Knob::ALL.map(part)).collect()
});

const KNOBS: Table = Table {
    // As cuDNN's log and its frontend spell them.
    spellings: Some(|| format!("(cudnn_knob_type_)?({}|k?[0-9]+)", knob::NAMES.join("|"))),
    ..Table::new("knobs", || {
        let knobs = knob::NAMES.map(|name| Key::optional(name, INTEGER, "A knob of the graph API."));
        knobs.into_iter().chain([Key::optional("math_type", INTEGER, "The legacy API's `cudnnMathType_t`.")]).collect()
    })
};

#[rustfmt::skip]
pub(in crate::case) const KERNEL: Table = Table::new("kernel", || vec![
    required("source", Form::Text, "A .cu, .ptx, .cubin or .fatbin file."),
    required("entry", Form::Text, "The kernel's name."),
    Key::optional("options", TEXTS, "For NVRTC, such as `-DTILE=$tile` or `-Iinclude`."),
    Key::optional("headers", Form::MapOf(&Form::Text), "The text of included files, by name."),
    Key::optional("header_files", Form::List(&Form::Text), "In a replay, the headers that were copied with the source."),
    required("grid", Form::Dimensions, "In blocks."),
    required("block", Form::Dimensions, "In threads."),
    Key::optional("shared", Form::Bytes, "Dynamic shared memory.").or(0),
    Key::optional("zero", TEXTS, "Outputs that start at zero, for kernels that add into them."),
    Key::optional("method", Form::Words(&["direct", "staged", "winograd", "fft"]), "It chooses the error bound.")
        .or_else("direct"),
    required("args", Form::List(&Form::Either(&[Form::Pattern("[^0-9$.+-].*"), Form::Null, Form::Map(&ARGUMENT)])),
        "Names of tensors, `null`, or typed values such as `{i32: $m}`."),
]);

#[rustfmt::skip]
pub(in crate::case) const ARGUMENT: Table = Table { takes_one: true, ..Table::new("argument", || {
    let integers = ["i32", "u32", "i64", "u64"].map(|name| Key::optional(name, INTEGER, "An integer of this type."));
    let floats = ["f32", "f64"].map(|name| Key::optional(name, Form::Number, "A number of this type."));
    integers.into_iter().chain(floats).collect()
}) };

#[rustfmt::skip]
pub(in crate::case) const EXPECT: Table = Table::new("expect", || vec![
    Key::optional("error", Form::Pattern("((cuda|nvrtc)_error|(cudnn|cublas)_status)_.*"),
        "The test passes only if this status, such as `CUDA_ERROR_ASSERT`, is the root cause."),
    Key::optional("supported", Form::Boolean, "Makes \"not supported\" a failure, and not a skip.").or_else("false"),
]);

pub(in crate::case) const REQUIRES: Table = Table::new("requires", || {
    let machine = [
        Key::optional("arch", Form::Versions, "The GPU's architecture, such as `\">=sm_80\"`."),
        Key::optional("gpus", Form::SIZE, "The fewest visible GPUs."),
        Key::optional("memory", Form::Bytes, "The least memory of the GPU, such as `40GiB`."),
        Key::optional("driver", Form::Versions, "The driver's version, such as `\">=575\"`."),
    ];
    let about = "The library's version, such as `\">=9.8,<9.13\"`. `9.10` takes every 9.10.x.";
    machine.into_iter().chain(Library::ALL.map(|it| Key::optional(it.name(), Form::Versions, about))).collect()
});

pub(super) const ENV: Table =
    Table::new("env", || TUNABLES.map(|name| Key::optional(name, Form::Text, "As NVIDIA documents it.")).into());

//! The tables of the maps that stand inside a case.

use crate::case::settings::TUNABLES;
use crate::provider::Library;
use crate::yaml::key::{Form, Key, Table};

#[rustfmt::skip]
pub(in crate::case) const TENSOR: Table = Table::new("tensor", || vec![
    Key::optional("dtype", Form::TensorDtype, "The type of this tensor.").or_else("the case's"),
    Key::optional("strides", Form::List(&Form::COUNT), "In elements, one for each axis in logical order.").or_else("packed"),
    Key::optional("offset", Form::COUNT, "In elements, from an address that is aligned to 256 bytes.").or(0),
    Key::optional("constant", Form::Boolean, "The given values hold on designed data too, as a kernel that lacks this input needs.")
        .or_else("true for a given scale, else false"),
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
    Key::optional("integers", Form::Pair(&Form::INTEGER), "[lowest, highest], both included."),
]) };

#[rustfmt::skip]
pub(in crate::case) const NORMAL: Table = Table::new("normal", || vec![
    Key::optional("mean", Form::Number, "The mean.").or(0),
    Key::optional("std", Form::Number, "The standard deviation.").or(1),
]);

#[rustfmt::skip]
pub(in crate::case) const RANGE: Table = Table::new("range", || vec![
    Key::required("from", Form::Number, "The first value."),
    Key::required("to", Form::Number, "The last value, which is included."),
    Key::optional("step", Form::Number, "From one value to the next.").or(1),
]);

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

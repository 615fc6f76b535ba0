//! The maps that stand inside a case.

use gpu::cublas::lt::Knob;
use gpu::cudnn::knob;
use serde_json::{Value, json};

use super::forms::{about, any_case, at_least, list, object, one_or_many, pair, reference, word};
use super::operation::dtype;
use crate::case::settings::TUNABLES;
use crate::provider::Library;

pub(super) fn definitions() -> [(&'static str, Value); 8] {
    [
        ("tensor", tensor()),
        ("fill", fill()),
        ("sweep", sweep()),
        ("pin", pin()),
        ("kernel", kernel()),
        ("expect", expect()),
        ("requires", requires()),
        ("env", object(TUNABLES.map(|name| (name, reference("text"))))),
    ]
}

fn described<'a>(keys: impl IntoIterator<Item = (&'a str, &'a str, Value)>) -> Value {
    object(keys.into_iter().map(|(key, description, schema)| (key, about(description, schema))))
}

fn with_one_key(mut object: Value) -> Value {
    (object["minProperties"], object["maxProperties"]) = (1.into(), 1.into());
    object
}

fn tensor() -> Value {
    described([
        ("dtype", "In place of the case's.", dtype(|_| true)),
        ("strides", "In elements, one for each axis in logical order.", list(at_least(0))),
        ("offset", "In elements, from an address that is aligned to 256 bytes.", at_least(0)),
        ("fill", "A number, or a distribution.", json!({"anyOf": [reference("number"), reference("fill")]})),
        ("values", "Every element, as a flat list in logical order.", list(reference("number"))),
        ("file", "A .npy file of the tensor's shape, or flat.", reference("text")),
        ("expected", "On an output: a .npy file that the reference must match.", reference("text")),
    ])
}

fn fill() -> Value {
    with_one_key(described([
        ("uniform", "[lowest, highest]", pair(reference("number"))),
        ("integers", "[lowest, highest], both included", pair(reference("integer"))),
        ("normal", "Default: mean 0, std 1.", object(["mean", "std"].map(|key| (key, reference("number"))))),
    ]))
}

fn sweep() -> Value {
    let mut range = described([
        ("from", "The first value.", reference("number")),
        ("to", "The last value, which is included.", reference("number")),
        ("step", "Default: 1.", reference("number")),
    ]);
    range["required"] = json!(["from", "to"]);
    json!({"type": "object", "additionalProperties": {"anyOf": [one_or_many(reference("number")), range]}})
}

fn pin() -> Value {
    let mut knobs = object(knob::NAMES.into_iter().chain(["math_type"]).map(|name| (name, reference("integer"))));
    // As cuDNN's log and its frontend spell them.
    let spellings = any_case(&[&format!("(cudnn_knob_type_)?({}|k?[0-9]+)", knob::NAMES.join("|"))]);
    knobs["patternProperties"] = json!({spellings: reference("integer")});
    let choice = [
        ("engine", "cuDNN: an engine's index, or the name of a legacy algorithm.", reference("text")),
        ("knobs", "cuDNN: the engine's knobs, or the legacy API's math_type.", knobs),
        ("algo", "cuBLASLt: the algorithm's id.", at_least(0)),
    ];
    let configuration = Knob::ALL.map(|knob| (knob.name(), "cuBLASLt: part of the configuration.", at_least(0)));
    described(choice.into_iter().chain(configuration))
}

fn kernel() -> Value {
    let texts = || json!({"anyOf": [reference("text"), list(reference("text"))]});
    let mut sizes = one_or_many(at_least(1));
    sizes["maxItems"] = 3.into();
    let integers = ["i32", "u32", "i64", "u64"].map(|name| (name, reference("integer")));
    let scalar = with_one_key(object(integers.into_iter().chain(["f32", "f64"].map(|it| (it, reference("number"))))));
    let argument = json!({"anyOf": [{"type": ["string", "null"]}, scalar]});
    let header_files = json!({"type": "array", "items": reference("text")});
    let headers = json!({"type": "object", "additionalProperties": reference("text")});
    let mut kernel = described([
        ("source", "A .cu, .ptx, .cubin or .fatbin file.", reference("text")),
        ("entry", "The kernel's name.", reference("text")),
        ("options", "For NVRTC, such as -DTILE=$tile.", texts()),
        ("headers", "The text of included files, by name.", headers),
        ("header_files", "In a replay, the headers that were copied with the source.", header_files),
        ("grid", "One to three sizes, in blocks.", sizes.clone()),
        ("block", "One to three sizes, in threads.", sizes),
        ("shared", "Dynamic shared memory, in bytes. Default: 0.", reference("size")),
        ("zero", "Outputs that start at zero, for kernels that add into them.", texts()),
        ("method", "Chooses the error bound. Default: direct.", word(&["direct", "staged", "winograd", "fft"])),
        ("args", "Names of tensors, null, or typed values such as {i32: $m}.", list(argument)),
    ]);
    kernel["required"] = json!(["source", "entry", "grid", "block", "args"]);
    kernel
}

fn expect() -> Value {
    let status = json!({"type": "string", "pattern": any_case(&["((cuda|nvrtc)_error|(cudnn|cublas)_status)_.*"])});
    described([
        ("error", "Passes only if this status, such as CUDA_ERROR_ASSERT, is the root cause.", status),
        ("supported", "Makes \"not supported\" a failure, and not a skip.", reference("boolean")),
    ])
}

fn requires() -> Value {
    let bound = r"\s*([<>!=]=|[<>=])?\s*([sS][mM]_)?\d+(\.\d+)*\s*";
    let range = || json!({"type": ["string", "number"], "pattern": format!("^{bound}(,{bound})*$")});
    let machine = [
        ("arch", "Such as \">=sm_80\".", range()),
        ("gpus", "The fewest visible GPUs.", at_least(1)),
        ("memory", "The least memory of the GPU, such as 40GiB.", reference("size")),
        ("driver", "Such as \">=575\".", range()),
    ];
    let libraries = Library::ALL.map(|library| (library.name(), "Versions, such as \">=9.8,<9.13\".", range()));
    described(machine.into_iter().chain(libraries))
}

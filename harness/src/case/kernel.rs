//! A case's `kernel`, from and to a case file.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use gpu::Launch;
use oracle::Transform;

use super::keys::nested::{ARGUMENT, KERNEL};
use super::sketch::pieces;
use super::write::Naming;
use super::{Problem, Reader, program};
use crate::ops::Layers;
use crate::provider::Target;
use crate::provider::custom::CustomKernel;
use crate::provider::kernel::{Arg, Scalar};
use crate::yaml::{Errors, Location, Node, Number, Plain, Scope, Value, mapping};

/// Each with its transform, and whether it rounds an intermediate value.
const METHODS: [(&str, (Transform, bool)); 4] = [
    ("direct", (Transform::None, false)),
    ("staged", (Transform::None, true)),
    ("winograd", (Transform::Winograd, false)),
    ("fft", (Transform::Fft, false)),
];

/// Adds what only the problem knows: the parameters that the case leaves open, and its booleans as 0 or 1.
pub(super) fn scope<'a>(mut scope: Scope<'a>, layers: &Layers, problem: &Problem) -> Scope<'a> {
    for (name, value) in problem.values.parameters().filter(|(name, _)| layers.get(name).is_none()) {
        let items = value.as_sequence().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let common = items.first().filter(|first| items.iter().all(|item| item == *first));
        common.and_then(|value| number(value, layers.at())).into_iter().for_each(|value| scope.bind(name, value));
    }
    for (switch, word) in problem.values.switches().filter(|(switch, _)| switch.is_flag()) {
        scope.bind(switch.name, i128::from(word == "true").into());
    }
    scope
}

/// As a case file would read it.
fn number(value: &Plain, at: &Location) -> Option<Number> {
    let text = value.as_i64().map(|whole| whole.to_string()).or_else(|| Some(format!("{:?}", value.as_f64()?)))?;
    Node { value: Value::Scalar(text), at: at.clone() }.number(&Scope::default(), &Errors::default())
}

pub(super) fn read(reader: &Reader, node: &Node, problem: &Problem, scope: &Scope) -> Option<CustomKernel> {
    let errors = &reader.errors;
    node.only_keys(&KERNEL.names(), errors)?;
    let items = |key| node.get(key).map_or(&[][..], |node| node.as_list().unwrap_or(std::slice::from_ref(node)));
    let (include_folders, options) = program::split_include_folders(items("options"), Node::as_scalar);
    let options: Vec<String> = options.into_iter().filter_map(|item| option(item, scope, errors)).collect();
    let program = program::read(reader, node, &include_folders);
    let entry = node.require("entry", errors).and_then(|node| node.text(errors));
    let [grid, block] = ["grid", "block"].map(|key| dimensions(node.require(key, errors)?, scope, errors));
    let shared = node.get("shared").map_or(Some(0), |node| {
        let bytes =
            i32::try_from(node.size(scope, errors)?).ok().or_else(|| errors.fail(&node.at, "`shared` is too large"))?;
        Some(bytes.cast_unsigned())
    });
    let method = node.get("method").and_then(|node| node.word("method", &METHODS.map(|(name, _)| name), errors));
    let (_, (method, rounds_early)) = METHODS[method.unwrap_or(0)];

    let outputs: Vec<&'static str> = problem.operation.outputs().iter().map(|tensor| tensor.name).collect();
    let zero =
        items("zero").iter().filter_map(|node| node.word("output", &outputs, errors)).map(|at| outputs[at]).collect();
    let args = node.require("args", errors)?.list(errors)?.iter().map(|arg| argument(arg, problem, scope, errors));
    let args = args.collect::<Vec<_>>().into_iter().collect::<Option<Vec<Arg>>>()?;
    Some(CustomKernel {
        program: program?,
        entry: entry?.to_owned(),
        options,
        launch: Launch { grid: grid?, block: block?, shared: shared? },
        args,
        zero,
        method,
        rounds_early,
        case_file: node.at.file.path.clone(),
        expressions: expressions(node, problem, scope),
        learned: OnceLock::new(),
    })
}

fn expressions(kernel: &Node, problem: &Problem, scope: &Scope) -> BTreeMap<(&'static str, usize), String> {
    let mut kept = BTreeMap::new();
    for key in ["grid", "block", "shared", "options", "args"] {
        let items = kernel.get(key).map_or(&[][..], |node| node.as_list().unwrap_or(std::slice::from_ref(node)));
        let items = if key == "options" {
            program::split_include_folders(items, Node::as_scalar).1
        } else {
            items.iter().collect()
        };
        for (position, item) in items.into_iter().enumerate() {
            let item = match &item.value {
                Value::Map(entries) => entries.first().map_or(item, |entry| &entry.value),
                _ => item,
            };
            kept.extend(for_a_replay(item, problem, scope).map(|text| ((key, position), text)));
        }
    }
    kept
}

/// A replay has no sweep, so a name stays only if a parameter of that name has the very same value there. The others
/// become numbers. `None` if no name stays.
fn for_a_replay(node: &Node, problem: &Problem, scope: &Scope) -> Option<String> {
    let text = node.as_scalar().filter(|text| text.contains('$'))?;
    let parameters = Vec::from_iter(problem.values.parameters());
    let evaluate = |text: String, scope: &Scope| {
        Node { value: Value::Scalar(text), at: node.at.clone() }.number(scope, &Errors::default())
    };
    let in_replay = |name: &str| match parameters.iter().find(|(key, _)| *key == name) {
        Some((_, value)) => number(value, &node.at),
        None => problem.kind.key(name)?.default.number().map(|it| i128::from(it).into()),
    };
    let mut written = String::new();
    for (name, rest) in pieces(text) {
        if let Some(name) = name {
            written += &match evaluate(format!("${name}"), scope)? {
                value if in_replay(name) == Some(value) => format!("${name}"),
                value if value.is_integer() && *value.numer() >= 0 => value.to_string(),
                value => format!("({value})"),
            };
        }
        written += rest;
    }
    written.contains('$').then_some(written)
}

/// What follows the `=` may be an expression, as in `-DTILE=$tile`.
fn option(node: &Node, scope: &Scope, errors: &Errors) -> Option<String> {
    match node.text(errors)?.split_once('=') {
        Some((name, value)) if value.contains('$') => {
            let value = Node { value: Value::Scalar(value.to_owned()), at: node.at.clone() };
            Some(format!("{name}={}", value.integer(i64::MIN..=i64::MAX, scope, errors)?))
        }
        _ => node.text(errors).map(str::to_owned),
    }
}

fn dimensions(node: &Node, scope: &Scope, errors: &Errors) -> Option<[u32; 3]> {
    let sizes: Vec<_> = node.one_or_many(errors).iter().map(|size| size.integer(1..=u32::MAX, scope, errors)).collect();
    if sizes.len() > 3 {
        return errors.fail(&node.at, "expected one to three sizes");
    }
    let size = |axis: usize| sizes.get(axis).copied().unwrap_or(Some(1));
    Some([size(0)?, size(1)?, size(2)?])
}

fn argument(node: &Node, problem: &Problem, scope: &Scope, errors: &Errors) -> Option<Arg> {
    let entry = match &node.value {
        Value::Null => return Some(Arg::Null),
        Value::Map(entries) if entries.len() == 1 => &entries[0],
        Value::Scalar(text) if text.starts_with(char::is_alphabetic) => {
            let names: Vec<&'static str> = problem.tensors().map(|tensor| tensor.name).collect();
            return node.word("tensor of this problem", &names, errors).map(|at| Arg::Tensor(names[at]));
        }
        _ => {
            return errors.fail(&node.at, "an argument is a tensor's name, `null`, or a typed value such as {i32: $m}");
        }
    };
    node.only_keys(&ARGUMENT.names(), errors)?;
    let value = &entry.value;
    Some(Arg::Scalar(match entry.name.to_ascii_lowercase().as_str() {
        "i32" => Scalar::I32(value.integer(i32::MIN..=i32::MAX, scope, errors)?),
        "u32" => Scalar::U32(value.integer(0..=u32::MAX, scope, errors)?),
        "i64" => Scalar::I64(value.integer(i64::MIN..=i64::MAX, scope, errors)?),
        "u64" => Scalar::U64(value.integer(0..=u64::MAX, scope, errors)?),
        "f32" => Scalar::F32(value.float(scope, errors)? as f32),
        "f64" => Scalar::F64(value.float(scope, errors)?),
        _ => return None,
    }))
}

pub(super) fn target(node: &Node, errors: &Errors) -> Option<Target> {
    let text = node.text(errors)?.trim().to_ascii_lowercase();
    let name = text.strip_prefix("sm_").or(text.strip_prefix("compute_")).unwrap_or_default();
    let number = name.strip_suffix(['a', 'f']).unwrap_or(name);
    let target = number.parse().ok().map(|arch| Target { arch, suffix: name[number.len()..].to_owned() });
    target.or_else(|| errors.fail(&node.at, format!("`{text}` is not a target such as sm_70 or sm_90a")))
}

pub(super) fn write(kernel: &CustomKernel, naming: &mut dyn Naming) -> Plain {
    let kept =
        |key, position, value: Plain| kernel.expressions.get(&(key, position)).map_or(value, |it| it.as_str().into());
    let each =
        |key, values: Vec<Plain>| values.into_iter().enumerate().map(|(at, value)| kept(key, at, value)).collect();
    let argument = |(position, arg): (usize, &Arg)| {
        let (name, value): (_, Plain) = match *arg {
            Arg::Tensor(name) => return name.into(),
            Arg::Null => return Plain::Null,
            Arg::Scalar(Scalar::I32(value)) => ("i32", value.into()),
            Arg::Scalar(Scalar::U32(value)) => ("u32", value.into()),
            Arg::Scalar(Scalar::I64(value)) => ("i64", value.into()),
            Arg::Scalar(Scalar::U64(value)) => ("u64", value.into()),
            Arg::Scalar(Scalar::F32(value)) => ("f32", f64::from(value).into()),
            Arg::Scalar(Scalar::F64(value)) => ("f64", value.into()),
            Arg::Bytes(_) => unreachable!("a case file cannot give a structure"),
        };
        mapping([(name, kept("args", position, value))])
    };
    let method = METHODS.iter().find(|(_, how)| *how == (kernel.method, kernel.rounds_early)).unwrap_or(&METHODS[0]).0;
    let files = naming.kernel(kernel);
    let folders = files.include_folders.iter().map(|folder| format!("-I{folder}"));
    let options = kernel.options.iter().cloned().chain(folders).map(Plain::from);
    let headers = kernel.program.headers.iter().chain(files.headers.iter().map(|(name, text)| (name, text)));
    let entries = [
        ("source", files.source.into()),
        ("entry", kernel.entry.as_str().into()),
        ("options", each("options", options.collect())),
        ("grid", each("grid", kernel.launch.grid.map(Plain::from).into())),
        ("block", each("block", kernel.launch.block.map(Plain::from).into())),
        ("shared", kept("shared", 0, kernel.launch.shared.into())),
        ("zero", kernel.zero.clone().into()),
        ("method", method.into()),
        ("args", kernel.args.iter().enumerate().map(argument).collect()),
        ("headers", mapping(headers.map(|(name, text)| (name.as_str(), text.as_str().into())))),
    ];
    let header_files = (!files.header_files.is_empty()).then(|| ("header_files", files.header_files.into()));
    mapping(entries.into_iter().chain(header_files))
}

//! The keys and words that depend on the operation.

use std::collections::BTreeSet;

use oracle::DType;
use serde_json::{Value, json};

use super::forms::{about, at_least, list, object, one_or_many, pair, reference, word, word_or};
use crate::case::keys;
use crate::ops::{OpKind, Switch};
use crate::provider::{Algorithm, Selector};

/// The parser says which dtype each stands for.
#[rustfmt::skip]
pub(super) const DTYPE_ALIASES: [&str; 25] = [
    "fp64", "float64", "double", "fp32", "float32", "float", "single", "fp16", "float16", "half", "bfloat16", "s8",
    "int8", "s32", "int32", "int", "e4m3fn", "f8e4m3", "fp8_e4m3", "fp8_e4m3fn", "float8_e4m3", "float8_e4m3fn",
    "f8e5m2", "fp8_e5m2", "float8_e5m2",
];

/// A case or step that may be of any of these kinds. The shared keys are described elsewhere.
pub(super) fn of(kinds: &[&OpKind]) -> Value {
    let shared = keys::of_case(&[]);
    let tensors = distinct(kinds.iter().flat_map(|kind| kind.tensors).copied());
    let value = |key: &str| match key {
        "dtype" => one_or_many(dtype(|dtype| kinds.iter().any(|kind| kind.dtypes.contains(dtype)))),
        "algorithm" => one_or_many(algorithm(kinds)),
        "tensors" => object(tensors.iter().map(|&name| (name, reference("tensor")))),
        _ if shared.contains(&key) => json!(true),
        _ => switch(kinds, key).unwrap_or_else(|| parameter(key, &tensors)),
    };
    object(keys::of_case(kinds).into_iter().map(|key| (key, value(key))))
}

pub(super) fn dtype(is_valid: impl Fn(&DType) -> bool) -> Value {
    let names: Vec<String> = DType::ALL.iter().filter(|it| is_valid(it)).map(ToString::to_string).collect();
    let aliases = DTYPE_ALIASES.into_iter().filter(|alias| DType::parse(alias).is_some_and(|it| is_valid(&it)));
    word_or(&names, &aliases.map(str::to_owned).collect::<Vec<_>>())
}

fn algorithm(kinds: &[&OpKind]) -> Value {
    let all: Vec<Algorithm> =
        kinds.iter().flat_map(|kind| (kind.algorithms)()).chain(Algorithm::of_every_operation()).collect();
    let numbered = |Algorithm { family, selector }: &Algorithm| {
        let word = family.engine_word().filter(|_| *selector == Selector::All)?;
        Some(format!("{}/{word}: *[0-9]+", family.name()))
    };
    word_or(&distinct(all.iter().map(ToString::to_string)), &distinct(all.iter().filter_map(numbered)))
}

fn distinct<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    BTreeSet::from_iter(items).into_iter().collect()
}

fn switch(kinds: &[&OpKind], key: &str) -> Option<Value> {
    let switches = || kinds.iter().flat_map(|kind| kind.switches).filter(|switch| switch.name == key);
    let value = match switches().next()?.words == Switch::BOOLEAN {
        true => reference("boolean"),
        false => word(&distinct(switches().flat_map(|switch| switch.words))),
    };
    let meaning = match key {
        "direction" => "The operation itself, or a gradient.",
        "layout" => "The order of the axes in memory. Shapes stay in logical order.",
        "bias" => "Adds the tensor `bias`.",
        "activation" => "Applied last.",
        "transpose_a" => "`a` is stored as [k, m].",
        "transpose_b" => "`b` is stored as [n, k].",
        "causal" => "Keeps only keys up to the query's own position.",
        "mask" => "Adds the tensor `mask` to the scaled scores.",
        "log" => "Gives the logarithm of the softmax.",
        "mode" => "How values are combined.",
        "training" => "Computes the statistics, which are otherwise inputs.",
        "from" => "Where the source lies.",
        "to" => "Where the destination lies.",
        "peer_access" => "Enables direct access between the two GPUs.",
        _ => return Some(one_or_many(value)),
    };
    let defaults = distinct(switches().map(|switch| switch.words[0])).join(" or ");
    Some(about(&format!("{meaning} One value or a list. Default: {defaults}."), one_or_many(value)))
}

/// One name has one form in every operation.
fn parameter(key: &str, tensors: &[&str]) -> Value {
    let size = || at_least(1);
    let (description, schema) = match key {
        "input" => ("The input's shape, in logical order.", list(size())),
        "filter" => ("[K, C/groups, spatial sizes]", list(size())),
        "padding" => (
            "One number, or one for each spatial axis. Uneven padding is nested: [[1, 2], 0]. Default: 0.",
            one_or_many(json!({"anyOf": [at_least(0), pair(at_least(0))]})),
        ),
        "stride" => ("One number, or one for each spatial axis. Default: 1, or a pool's window.", one_or_many(size())),
        "dilation" => ("One number, or one for each spatial axis. Default: 1.", one_or_many(size())),
        "window" => ("One number, or one for each spatial axis.", one_or_many(size())),
        "groups" => ("Splits channels and filters into so many convolutions. Default: 1.", size()),
        "m" => ("Rows of `a` and `d`.", size()),
        "n" => ("Columns of `b` and `d`.", size()),
        "k" => ("Terms in each sum.", size()),
        "batch" => ("The size of the leading axis.", size()),
        "alpha" => ("Multiplies the product. Default: 1.", reference("number")),
        "beta" => ("Multiplies `c`, which exists only where this is not 0. Default: 0.", reference("number")),
        "heads" => ("Heads of the queries.", size()),
        "kv_heads" => ("Heads of the keys and values. Default: `heads`.", size()),
        "query_length" => ("Queries in each head.", size()),
        "key_length" => ("Keys and values in each head.", size()),
        "head_size" => ("Elements of each query, key and value.", size()),
        "scale" => ("Multiplies the scores. Default: 1 / sqrt(head_size).", reference("number")),
        "axis" => ("The axis to work along, or the first to normalize. -1 is the last.", reference("integer")),
        "epsilon" => ("Added to the variance.", reference("number")),
        "outputs" => ("The outputs to compute and check.", one_or_many(word(tensors))),
        "rows" => ("Rows of the table.", size()),
        "width" => ("Elements of each row.", size()),
        "count" => ("Indices to look up.", size()),
        "classes" => ("Logits of each sample.", size()),
        "bytes" => (
            "A size such as 4GiB, or a share of the device such as 150%.",
            json!({"anyOf": [reference("size"), reference("share")]}),
        ),
        _ => return json!({}),
    };
    about(description, schema)
}

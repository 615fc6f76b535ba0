//! What an edit must leave as it is, or the case would fail for a reason of our own making.

use std::collections::{BTreeMap, BTreeSet};

use super::{Sketch, Tree};
use crate::case::Step;
use crate::provider::custom::CustomKernel;
use crate::provider::program::{Arg, Scalar};
use crate::yaml::Plain;

#[derive(Clone, Default)]
pub(super) struct Holds {
    /// Measures of the problem that the kernel may have been given as plain numbers, with the reason to think so.
    facts: BTreeMap<String, (f64, String)>,
    /// Where a launch has a fixed number of threads, no output may grow past this shape.
    largest_outputs: Vec<Vec<usize>>,
    /// Whether the given data makes a kernel assert, as an index outside its table does.
    asserts: bool,
}

impl Holds {
    pub(super) fn of(sketch: &Sketch, index: usize, step: &Step) -> Self {
        let mut holds = Self { asserts: asserts(step), ..Self::default() };
        let Some(kernel) = step.config.get::<CustomKernel>() else { return holds };
        let (tree, variables) = (sketch.step(index), variables(sketch, index));
        let names = |path: &str| sketch.names(index, tree.leaves(path).into_iter().map(|(_, text)| text));
        let is_fixed = |path: &str| names(path).iter().all(|name| !variables.contains(*name));
        // `$alpha` is no size, but it is plainly alpha and stands for nothing else.
        let is_parameter = |name: &&str| sketch.kind(index).parameters.iter().any(|it| it.0 == *name);
        let is_plain = |path: &str| is_fixed(path) && !names(path).iter().any(is_parameter);
        let fixed = |key: &str, values: Vec<Option<f64>>| -> Vec<f64> {
            let is_list = matches!(tree.at(key), Tree::List(_));
            let path = |at| if is_list { format!("{key}.{at}") } else { key.to_owned() };
            values.into_iter().enumerate().filter_map(|(at, value)| value.filter(|_| is_plain(&path(at)))).collect()
        };
        let args = fixed("kernel.args", kernel.launch().args.iter().map(number).collect());
        let grid = fixed("kernel.grid", kernel.launch().size.grid.map(|size| Some(size.into())).into());
        let defined = kernel.sources.options.iter().map(|option| option.split_once('=')?.1.parse().ok());
        let mut options = fixed("kernel.options", defined.collect());
        // One that is also a size of the block is a tile's.
        options.retain(|&value| !kernel.launch().size.block.map(f64::from).contains(&value));
        let literals = Vec::from_iter(args.iter().chain(&grid).chain(&options).filter(|it| ![0.0, 1.0].contains(it)));

        // Strides that are plain numbers stay. That is right only if the kernel's numbers for them stay too.
        let is_unexplained = |name: &str| {
            let path = format!("tensors.{name}.strides");
            let is_known = |stride: f64| stride <= 1.0 || args.contains(&stride) || options.contains(&stride);
            tree.has(&path)
                && is_fixed(&path)
                && !tree.at(&path).items().iter().filter_map(Tree::as_size).all(|stride| is_known(stride as f64))
        };
        for (name, value) in facts(step) {
            let is_near = |it: f64| (it - value).abs() <= value.abs() * 1e-6;
            let tensor = name.split_once("'s").map(|(tensor, _)| tensor).filter(|tensor| is_unexplained(tensor));
            let reason = match (literals.iter().find(|it| is_near(***it) || is_near(it.recip())), tensor) {
                (Some(literal), _) => {
                    format!("the kernel is given the plain number {literal}, which may stand for a size")
                }
                (_, Some(tensor)) => {
                    format!("the strides of `{tensor}` are plain numbers that the kernel is not given as such")
                }
                _ => continue,
            };
            holds.facts.insert(name, (value, reason));
        }
        if is_fixed("kernel.grid") && is_fixed("kernel.block") {
            holds.largest_outputs = step.problem.operation.outputs().iter().map(|it| it.layout.shape.clone()).collect();
        }
        holds
    }

    pub(super) fn admit(&self, step: &Step) -> Result<(), String> {
        let facts = if self.facts.is_empty() { BTreeMap::new() } else { facts(step) };
        if let Some((_, (_, reason))) = self.facts.iter().find(|(name, (value, _))| facts.get(*name) != Some(value)) {
            return Err(reason.clone());
        }
        let outputs = step.problem.operation.outputs().iter().zip(&self.largest_outputs);
        if outputs.flat_map(|(tensor, largest)| tensor.layout.shape.iter().zip(largest)).any(|(size, most)| size > most)
        {
            return Err("the kernel's `grid` and `block` follow no size, so its outputs cannot grow".to_owned());
        }
        if asserts(step) == self.asserts {
            Ok(())
        } else {
            Err("its given indices would mean something else".to_owned())
        }
    }
}

impl Sketch {
    /// Why some sizes of a custom kernel's problem stay as they are.
    pub(crate) fn limits(&self) -> Vec<String> {
        let mut limits = BTreeSet::new();
        for step in self.steps().filter(|&step| self.is_custom(step)) {
            let variables = variables(self, step);
            let stays = |(path, text): &(String, &str)| {
                !["0", "1"].contains(text)
                    && !variables.contains(path)
                    && self.names(step, [*text]).iter().all(|name| !variables.contains(*name))
            };
            let leaves = self.size_leaves(step).into_iter().filter(stays);
            let keys = BTreeSet::from_iter(
                leaves.map(|(path, _)| format!("`{}`", path.split('.').next().unwrap_or_default())),
            );
            if !keys.is_empty() {
                limits.insert(format!(
                    "sizes in {} stay, since the kernel is not told them: write them as $names in its `args`, and in a \
                     shape as names of the `sweep`. A replay has no sweep, so start from the case file",
                    Vec::from_iter(keys).join(", ")
                ));
            }
            let reasons = self.holds[step].facts.values().map(|(_, reason)| reason);
            limits.extend(reasons.map(|reason| format!("some sizes stay, since {reason}")));
        }
        limits.into_iter().collect()
    }
}

/// The names that can change.
fn variables(sketch: &Sketch, step: usize) -> BTreeSet<String> {
    let own = format!("steps.{step}.");
    let name = |path: String| Some(path.strip_prefix("sweep.").or(path.strip_prefix(&own))?.to_owned());
    sketch.sizes().into_iter().flat_map(|size| size.places).filter_map(|(path, _)| name(path)).collect()
}

fn asserts(step: &Step) -> bool {
    step.problem.data.iter().any(|data| data.is_given()) && step.problem.invalid_input().is_some()
}

pub(super) fn number(arg: &Arg) -> Option<f64> {
    let Arg::Scalar(scalar) = arg else { return None };
    Some(match *scalar {
        Scalar::I32(value) => value.into(),
        Scalar::U32(value) => value.into(),
        Scalar::I64(value) => value as f64,
        Scalar::U64(value) => value as f64,
        Scalar::F32(value) => value.into(),
        Scalar::F64(value) => value,
    })
}

/// What a kernel might want to know: the parameters, and each tensor's strides and products of neighbouring sizes.
fn facts(step: &Step) -> BTreeMap<String, f64> {
    let mut facts = BTreeMap::new();
    let mut left =
        Vec::from_iter(step.problem.operation.parameters().into_iter().map(|(key, it)| (key.to_owned(), it)));
    while let Some((name, value)) = left.pop() {
        match value {
            Plain::Sequence(items) => {
                left.extend(items.into_iter().enumerate().map(|(at, it)| (format!("{name}.{at}"), it)))
            }
            other => facts.extend(other.as_f64().map(|value| (name, value))),
        }
    }
    for tensor in step.problem.tensors() {
        let (name, layout) = (tensor.name, &tensor.layout);
        for (first, &stride) in layout.strides.iter().enumerate() {
            facts.insert(format!("{name}'s stride {first}"), stride as f64);
            for last in first..layout.shape.len() {
                let elements: usize = layout.shape[first..=last].iter().product();
                facts.insert(format!("{name}'s sizes {first} to {last}"), elements as f64);
            }
        }
    }
    facts
}

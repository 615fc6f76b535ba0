//! A custom kernel follows the sizes only through the expressions that its case was written with. This finds them again.

use super::{Sketch, Tree, holds};
use crate::case::{Step, Test, sweep};
use crate::ops::Layers;
use crate::provider::custom::{CustomKernel, split_include_folders};
use crate::yaml::{self, Errors, Node, pieces};

/// `pinned` as each case in its file that may have given the test has it, and whether that case is a replay.
pub(super) fn forms(pinned: &Sketch, test: &Test) -> Vec<(Sketch, bool)> {
    let errors = Errors::default();
    let kernel = test.steps.iter().find_map(|step| step.config.get::<CustomKernel>());
    // A pipe cannot be read again.
    let file = kernel.filter(|it| it.case_file.is_file()).and_then(|it| yaml::read_file(&it.case_file, &errors));
    let mut forms = Vec::new();
    for document in file.map(|file| yaml::documents(file, &errors)).unwrap_or_default() {
        for case in document.get("cases").and_then(Node::as_list).unwrap_or_default() {
            if case.get("name").and_then(Node::as_scalar) != Some(&test.case.name) {
                continue;
            }
            let layers = Layers([case].into_iter().chain(document.get("defaults")).collect());
            let is_replay =
                case.get("description").and_then(Node::as_scalar).is_some_and(|it| it.starts_with("Replays "));
            forms
                .extend(sweeps(layers.get("sweep"), test).into_iter().map(|it| (form(pinned, &layers, it), is_replay)));
        }
    }
    forms
}

/// The points that the test's id names. A name that is computed from others keeps its expression.
fn sweeps(sweep: Option<&Node>, test: &Test) -> Vec<Tree> {
    let errors = &Errors::default();
    let Some(sweep) = sweep else { return vec![Tree::Null] };
    let mut found = Vec::new();
    for group in sweep.one_or_many(errors) {
        for point in sweep::points(Some(group), None, errors) {
            let labels: String = sweep::labels(&point).map(|label| label + ",").collect();
            if !test.problem_id.contains(&format!("/{}[{labels}", test.case.name)) {
                continue;
            }
            let scope = sweep::scope(&point);
            let entries = point.iter().zip(group.map(errors).unwrap_or_default()).map(|(&(name, value), entry)| {
                let mut items = entry.value.one_or_many(errors).iter();
                let gives = |item: &&Node| {
                    item.as_scalar().is_some_and(|it| it.contains('$')) && item.number(&scope, errors) == Some(value)
                };
                (name.to_owned(), items.find(gives).map_or_else(|| Tree::text(value), Tree::of))
            });
            found.push(Tree::Map(entries.collect()));
        }
    }
    found
}

fn form(pinned: &Sketch, case: &Layers, sweep: Tree) -> Sketch {
    let mut sketch = pinned.clone();
    let own = case.get("steps").and_then(Node::as_list).unwrap_or_default();
    for step in pinned.steps().filter(|&step| pinned.is_custom(step)) {
        let layers = Layers(own.get(step).into_iter().chain(case.0.iter().copied()).collect());
        let mut put = |path: &str, value: Option<Tree>| match value {
            Some(value) => sketch.tree.set(&format!("steps.{step}.{path}"), value),
            None => sketch.tree.remove(&format!("steps.{step}.{path}")),
        };
        for &(key, _) in pinned.kind(step).parameters {
            put(key, layers.get(key).map(Tree::of));
        }
        for (name, _) in pinned.step(step).at("tensors").entries() {
            let strides = || layers.get("tensors")?.get(name)?.get("strides");
            put(&format!("tensors.{name}.strides"), strides().map(Tree::of));
        }
        let of_kernel = |key| layers.get("kernel")?.get(key).map(Tree::of);
        for key in ["grid", "block", "shared", "args"] {
            put(&format!("kernel.{key}"), of_kernel(key));
        }
        // The folders were relative to the case's file, and the pinned ones are absolute.
        let written = of_kernel("options").unwrap_or_default();
        let (_, others) = split_include_folders(written.items(), Tree::as_text);
        let (folders, _) = split_include_folders(pinned.step(step).at("kernel.options").items(), Tree::as_text);
        let folders = folders.into_iter().map(|folder| Tree::text(format!("-I{folder}")));
        put("kernel.options", Some(Tree::List(others.into_iter().cloned().chain(folders).collect())));
    }
    if !sweep.entries().is_empty() {
        sketch.tree.set("sweep", sweep.clone());
    }
    // `k: $k` with `sweep: {k: 3}` is plainer as `k: 3`.
    for (name, value) in sweep.entries().iter().filter(|_| !sketch.is_sequence) {
        let uses_it = |(_, it): &(String, Tree)| pieces(it.as_text().unwrap_or_default()).any(|it| it.0 == Some(name));
        if sketch.step(0).at(name).as_text() == Some(&format!("${name}")) && !sweep.entries().iter().any(uses_it) {
            sketch.tree.set(&format!("steps.0.{name}"), value.clone());
            sketch.tree.remove(&format!("sweep.{name}"));
        }
    }
    sketch
}

/// Whether two tests run alike, however their cases were written.
pub(super) fn is_same(one: &Test, other: &Test) -> bool {
    let of_step = |step: &Step| {
        let (problem, operation) = (&step.problem, &step.problem.operation);
        let layouts = Vec::from_iter(problem.tensors().map(|it| (it.name, it.layout.clone())));
        let expected = Vec::from_iter(problem.data.iter().map(|it| it.expected.is_some()));
        let kernel = step.config.get::<CustomKernel>().map(|it| {
            let call = it.launch();
            let args = Vec::from_iter(call.args.iter().map(|arg| holds::number(arg).map(f64::to_bits)));
            let launch = (call.size.grid, call.size.block, call.size.shared);
            (
                launch,
                args,
                it.sources.options.clone(),
                it.sources.file.include_folders.clone(),
                it.program.zeroed.clone(),
                it.method,
            )
        });
        let request = step.request();
        let method = (step.algorithm.to_string(), request.pin.is_some(), request.workspace_limit, request.build.form);
        let data = (problem.identity, problem.data_kinds.clone(), problem.check(), expected);
        let target = request.build.target.is_some();
        (operation.parameters(), operation.switches(), operation.math(), layouts, data, method, target, kernel)
    };
    let of_case = |test: &Test| (test.case.seed, test.case.timeout, test.case.expect.step_errors.clone());
    of_case(one) == of_case(other) && one.steps.iter().map(of_step).eq(other.steps.iter().map(of_step))
}

//! Imports run one way, as `docs/internals/design.md` says.

use std::fs;

use crate::support::repository;

/// From the top down. A module may import those of later layers.
const LAYERS: &[&[&str]] = &[
    &["lib", "main", "cli", "fuzzing"],
    &["commands"],
    &["inspect", "toolkit"],
    &["wheels"],
    &["run"],
    &["case"],
    &["ops"],
    &["provider"],
    &["yaml", "report"],
    &["results"],
    &["notation"],
];

fn may_import(module: &str, other: &str) -> bool {
    let layer =
        |name| LAYERS.iter().position(|layer| layer.contains(&name)).unwrap_or_else(|| panic!("{name} has no layer"));
    module == other || layer(module) < layer(other)
}

/// The first name after each `crate::`, and after each comma where a brace follows that.
fn imports(source: &str) -> Vec<&str> {
    let paths = source.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.filter_map(|path| path.trim_start().split(|it: char| !it.is_ascii_lowercase() && it != '_').next()).collect()
}

/// The other operations that a file of the folder `own` names in a path.
fn operations_named<'a>(source: &str, own: &str, operations: &'a [String]) -> Vec<&'a str> {
    let paths = source.split("ops::").skip(1).chain(source.split("super::").skip(1));
    let first_names = paths.flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    let names = Vec::from_iter(first_names.filter_map(|path| path.trim().split([':', ';', '}', ' ', '(']).next()));
    operations.iter().map(String::as_str).filter(|name| *name != own && names.contains(name)).collect()
}

#[test]
fn no_operation_imports_another_and_neither_does_what_they_share() {
    let root = repository().join("harness/src/ops");
    let folders = fs::read_dir(&root).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_dir());
    let folders = Vec::from_iter(folders.map(|entry| entry.file_name().into_string().unwrap()));
    let operations = Vec::from_iter(folders.iter().filter(|name| *name != "shared").cloned());
    for planted in ["use crate::ops::conv::Axis;", "use super::{Fields, conv};", "super::super::conv::KIND"] {
        assert_eq!(operations_named(planted, "pool", &operations), ["conv"]);
        assert!(operations_named(planted, "conv", &operations).is_empty());
    }
    for folder in &folders {
        let files = walkdir::WalkDir::new(root.join(folder)).into_iter().map(Result::unwrap);
        for file in files.filter(|file| file.path().is_file()) {
            let others = operations_named(&fs::read_to_string(file.path()).unwrap(), folder, &operations);
            assert!(others.is_empty(), "{} imports {others:?}", file.path().display());
        }
    }
}

#[test]
fn no_module_imports_one_above_or_beside_it() {
    assert_eq!(imports("use crate::{run, case};\nuse crate::ops::ALL;"), ["run", "case", "ops"]);
    assert!(may_import("run", "results") && !may_import("results", "run") && !may_import("report", "yaml"));

    let (root, mut breaches) = (repository().join("harness/src"), Vec::new());
    for file in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap) {
        let path = file.path().strip_prefix(&root).unwrap().to_str().unwrap();
        let (module, is_test) = (path.split(['/', '.']).next().unwrap(), path.contains("tests"));
        if path.ends_with(".rs") && !is_test {
            let source = fs::read_to_string(file.path()).unwrap();
            let product = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let wrong = imports(product).into_iter().filter(|other| !may_import(module, other));
            for after in product.split("crate::commands::").skip(1).filter(|_| module == "commands") {
                let own = path.split(['/', '.']).nth(1).unwrap();
                breaches.extend((!after.starts_with(own)).then(|| format!("{path} imports another command")));
            }
            breaches.extend(wrong.map(|other| format!("{path} imports {other}")));
        }
    }
    assert!(breaches.is_empty(), "{breaches:#?}");
}

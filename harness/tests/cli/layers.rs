//! Imports run one way, as `docs/design.md` says.

use std::fs;

use crate::support::repository;

/// From the top down. A module may import those of later layers.
const LAYERS: [&[&str]; 11] = [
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

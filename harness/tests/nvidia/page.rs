//! Tables in the manual that tests make.

use std::{env, fs};

use crate::support::repository;

/// Fails if a table of `docs/internals/<name>.md` is out of date, or under `UPDATE_DOCS` brings it up to date.
pub(crate) fn check(name: &str, tables: &[(&str, String)]) {
    let path = repository().join(format!("docs/internals/{name}.md"));
    let old = fs::read_to_string(&path).unwrap();
    let new = tables.iter().fold(old.clone(), |page, (name, table)| with_table(&page, name, table));
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, new).unwrap();
    } else {
        let changed = new.lines().filter(|line| !old.contains(line)).collect::<Vec<_>>().join("\n");
        let update = format!("UPDATE_DOCS=1 cargo test -p harness --test nvidia {name}");
        assert!(new == old, "docs/internals/{name}.md is out of date; run `{update}`. New lines:\n{changed}");
    }
}

fn with_table(page: &str, name: &str, table: &str) -> String {
    let (open, close) = (format!("<!-- {name} -->\n"), format!("<!-- /{name} -->"));
    let (before, rest) = page.split_once(&open).unwrap_or_else(|| panic!("the page lacks {open}"));
    let (_, after) = rest.split_once(&close).unwrap_or_else(|| panic!("the page lacks {close}"));
    format!("{before}{open}{table}{close}{after}")
}

pub(crate) fn table(head: &[&str], rows: impl Iterator<Item = impl AsRef<[String]>>) -> String {
    let line = |cells: String| format!("| {cells} |\n");
    let rows = rows.map(|cells| cells.as_ref().join(" | "));
    [head.join(" | "), vec!["---"; head.len()].join(" | ")].into_iter().chain(rows).map(line).collect()
}

//! The files that a run leaves, and what later runs make of them.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;

use super::npy;
use crate::support::Sandbox;

/// Two tests that fail unless `x.npy` and `y.npy` hold the same.
fn suite(y: u8) -> Sandbox {
    let sandbox = Sandbox::with_cases(
        "cases: [{name: a, op: copy, input: [2], data: given, tensors: {x: {file: x.npy}, y: {expected: y.npy}}}]",
    );
    write(&sandbox, "x", 2);
    write(&sandbox, "y", y);
    sandbox
}

fn write(sandbox: &Sandbox, name: &str, last: u8) {
    sandbox.write(&format!("suite/{name}.npy"), npy(1, "'|u1'", false, "(2,)", &[1, last]));
}

#[test]
fn replays_share_one_copy_of_an_array_which_outlives_the_original() {
    let sandbox = suite(3);
    sandbox.run("--report-dir night").exits(1);
    sandbox.harness("merge night --report-dir merged").exits(1);
    for folder in ["night", "merged"] {
        let files = walkdir::WalkDir::new(sandbox.path(folder)).into_iter().map(Result::unwrap);
        let copies =
            Vec::from_iter(files.filter(|it| it.file_name() == "y.npy").map(|it| it.metadata().unwrap().ino()));
        assert_eq!((copies.len(), HashSet::<_>::from_iter(copies).len()), (2, 1));
    }
    write(&sandbox, "y", 2);
    sandbox.run("").exits(0);
    fs::rename(sandbox.path("night"), sandbox.path("moved")).unwrap();
    assert_eq!(sandbox.harness("moved/failures --emulate sm_90").exits(1).results().len(), 2);
}

#[test]
fn a_resume_notices_another_given_or_expected_value() {
    let sandbox = suite(2);
    let resume = || sandbox.run("--resume --report-dir night");
    resume().exits(0);
    for name in ["x", "y"] {
        write(&sandbox, name, 3);
        resume().exits(2);
        write(&sandbox, name, 2);
        resume().exits(0);
    }
}

#[test]
fn a_shard_lists_the_tests_that_it_runs() {
    let case =
        |name, file| format!("{{name: {name}, op: copy, input: [2], launch: sync, tensors: {{x: {{file: {file}}}}}}}");
    let sandbox = suite(3);
    sandbox.write("suite/file.yaml", format!("cases: [{}, {}]", case("a", "x.npy"), case("b", "y.npy")));
    let listed = sandbox.run("--shard 1/2 --list").exits(0).stdout.lines().count();
    assert_eq!(sandbox.run("--shard 1/2").exits(0).results().len(), listed);
}

#[test]
fn a_folder_stands_for_the_users_cases_and_not_for_the_reports_in_it() {
    let sandbox = suite(3);
    let list = |path: &str| sandbox.harness(&format!("'{path}' --list")).exits(0).stdout;
    sandbox.write("suite/failures/mine.yaml", "cases: [{name: a, op: copy, input: [2]}]");
    let before = list(".");
    let run = sandbox.harness(". --emulate sm_90").exits(1);
    sandbox.run("--report-dir suite/night").exits(1);
    sandbox.write("copied/suggested-known-failures.yaml", "- {test: a}");
    sandbox.write("suite/results.json", "the user's own");
    assert_eq!(list("."), before);

    let replay = run.results().iter().find_map(|it| Some(it["repro"].as_str()?.to_owned())).unwrap();
    let named = ["", "failures", replay.trim_end_matches("case.yaml"), &replay];
    assert_eq!(named.map(|path| list(&format!("reports/latest/{path}")).lines().count()), [2, 2, 1, 1]);
}

//! `harness merge`.

mod setups;

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, text};

const SWEEP: &str =
    "cases: [{name: a, op: matmul, m: $m, n: 2, k: 2, algorithm: kernel/direct, sweep: {m: [1, 2, 9, 10]}}]";
const FAILING: &str = "cases: [{name: a, op: embedding, rows: 2, width: 2, count: 1, data: given, launch: sync, \
                       tensors: {indices: {values: [7]}}}]";

fn merge(sandbox: &Sandbox, arguments: &str, into: &str) -> Finished {
    let mut merged = sandbox.harness(&format!("merge {arguments} --report-dir '{into}'"));
    merged.folder = sandbox.path(into);
    merged
}

fn essence(run: &Finished) -> Vec<[Value; 4]> {
    run.results().iter().map(|it| ["id", "device", "status", "digest"].map(|key| it[key].clone())).collect()
}

#[test]
fn shards_merge_into_the_unsharded_run_and_a_missing_one_fails_until_it_is_added() {
    let sandbox = Sandbox::with_cases(SWEEP);
    let run = |flags: &str| sandbox.harness(&format!("suite --emulate sm_75,sm_90 {flags}"));
    let whole = run("").exits(0);
    // The fifth is empty.
    for index in 1..=5 {
        run(&format!("--shard {index}/5 --report-dir night/{index}"));
    }
    let merged = merge(&sandbox, "night night/2/results.json --json --require emulated-sm_90=1", "all").exits(0);
    assert_eq!((essence(&merged), &merged.record()["complete"]), (essence(&whole), &json!(true)));
    assert_eq!(merged.json_lines(), [merged.record()]);
    assert!(!merged.read("junit.xml").contains("<error"));
    sandbox.harness("suite --emulate sm_75,sm_90 --resume --report-dir all").exits(3).says("no journal");
    merge(&sandbox, "night", "all").exits(2).says("already holds a run");

    let some = merge(&sandbox, "night/5 night/1 night/3 night/4", "some").exits(3).says("is missing shard 2/5");
    assert!(some.record()["complete"] == false && some.read("junit.xml").contains("is missing shard 2/5"));
    let mended = merge(&sandbox, "some night/2", "mended").exits(0);
    assert_eq!(essence(&mended).len(), essence(&whole).len());
    merge(&sandbox, "night --require sm_90=1", "physical").exits(3).says("emulated devices count only if named so");
}

#[test]
fn a_killed_run_or_a_path_with_no_run_fails_the_merge_and_the_reports_are_written() {
    let sandbox = Sandbox::with_cases(SWEEP);
    sandbox.run("--report-dir good").exits(0);
    let journal = fs::read_to_string(sandbox.path("good/journal.jsonl")).unwrap();
    sandbox.write("killed/journal.jsonl", &journal[..journal.rfind("{\"result\"").unwrap()]);
    sandbox.write("torn/results.json", "{\"schema\": 1, ");
    for (bad, complaint) in [
        ("killed", "the run in killed: it did not finish"),
        ("torn", "cannot read the run in torn/results.json"),
        ("suite", "suite holds no run"),
        ("absent", "cannot read the run in absent"),
    ] {
        let merged = merge(&sandbox, &format!("good {bad}"), &format!("with-{bad}")).exits(3).says(complaint);
        assert!(merged.read("junit.xml").contains(complaint) && merged.record()["complete"] == false);
        assert_eq!(merged.results().len(), 8);
        merge(&sandbox, &format!("with-{bad} good"), &format!("again-{bad}")).exits(3).says(complaint);
    }
    assert!(merge(&sandbox, "absent", "nothing").exits(3).read("junit.xml").contains("<error"));
}

#[test]
fn a_failure_replays_from_the_merged_folder_alone() {
    let sandbox = Sandbox::with_cases(FAILING);
    sandbox.run("--report-dir first").exits(1);
    sandbox.write("first/gpu0.log", "said the worker\n");
    let merged = merge(&sandbox, "first", "all of it").exits(1);
    fs::remove_dir_all(sandbox.path("first")).unwrap();
    let [failure] = &merged.results()[..] else { panic!() };
    assert!(merged.read(text(failure, "repro")).contains("embedding"));
    assert_eq!(merged.read("gpu0.log"), "said the worker\n");
    let words = shlex::split(text(failure, "replay")).unwrap();
    sandbox.finish(&mut sandbox.command(&words[1..])).exits(1).says(text(failure, "kind"));
}

#[test]
fn paths_in_a_run_never_lead_out_of_the_folders() {
    let sandbox = Sandbox::with_cases(FAILING);
    let mut record = sandbox.run("").exits(1).record();
    sandbox.write("outside/case.yaml", "private");
    sandbox.write("outside.log", "private");
    sandbox.write("in/failures/linked/case.yaml", "public");
    sandbox.write("in/case.yaml", "private");
    symlink("../../outside", sandbox.path("in/failures/link")).unwrap();
    symlink("../../../outside/case.yaml", sandbox.path("in/failures/linked/more")).unwrap();
    let absolute = sandbox.path("outside/case.yaml").display().to_string();
    let paths = [
        "../outside/case.yaml",
        &absolute,
        "failures/link/case.yaml",
        "failures/../case.yaml",
        "failures/linked/case.yaml",
    ];
    let results = paths.map(|path| {
        let mut result = record["results"][0].clone();
        (result["id"], result["repro"], result["device"]) = (json!(path), json!(path), json!("../outside"));
        result
    });
    (record["results"], record["devices"][0]["id"]) = (json!(results), json!("../outside"));
    sandbox.write("in/results.json", record.to_string());

    let merged = merge(&sandbox, "in", "deep/out").exits(1);
    let copied: Vec<bool> = merged.results().iter().map(|it| it["repro"].is_string()).collect();
    assert_eq!(copied, [false, false, false, false, true]);
    for entry in walkdir::WalkDir::new(sandbox.path("deep")).min_depth(1).into_iter().map(Result::unwrap) {
        assert!(entry.path().starts_with(&merged.folder), "{entry:?}");
        assert_ne!(fs::read_to_string(entry.path()).unwrap_or_default(), "private", "{entry:?}");
    }
}

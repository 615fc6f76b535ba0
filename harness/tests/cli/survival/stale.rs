//! The reports of a run that was interrupted say nothing of what it did once it was resumed.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{RUN, hanging, kill, resume, three_tests};
use crate::support::{Finished, Sandbox};

const REPORTS: [&str; 6] =
    ["results.json", "junit.xml", "index.html", "changes.md", "changes.json", "suggested-known-failures.yaml"];

/// After an error of the library, the result is in the journal before the next test starts.
fn fail_and_then_hang(sandbox: &Sandbox, filters: u32) {
    sandbox.plant(json!([
        {"fault": "execution_failed", "filters": filters},
        {"fault": "hang", "filters": filters + 1, "touch": sandbox.path("hit")},
    ]));
}

/// A run whose first test has failed, and that got SIGTERM in its second.
fn interrupted() -> Sandbox {
    let sandbox = three_tests("none");
    sandbox.run("--toolkit doubles --report-dir good").exits(0);
    fs::remove_file(sandbox.path("hit")).unwrap();
    fail_and_then_hang(&sandbox, 6);
    let mut running = hanging(&sandbox, "sm_90 --baseline good");
    kill_process(Pid::from_child(&running), Signal::TERM).unwrap();
    assert_eq!(running.wait().unwrap().code(), Some(143));
    sandbox
}

#[test]
fn after_a_resume_and_a_kill_every_reader_has_all_results_and_no_old_report_is_left() {
    let sandbox = interrupted();
    let out = Finished::in_folder(sandbox.path("out"));
    let [stale, ..] = REPORTS.map(|report| out.read(report));
    let before = out.results().len();
    fail_and_then_hang(&sandbox, 7);
    kill(hanging(&sandbox, "sm_90"));
    assert!(REPORTS.iter().all(|report| !out.folder.join(report).exists()));
    let journalled = out.read("journal.jsonl").matches("{\"result\"").count();

    let read_by_all = |round: &str, expected: usize| {
        for (index, path) in ["out", "out/results.json"].into_iter().enumerate() {
            sandbox.harness(&format!("merge {path} --report-dir {round}{index}")).exits(3).says("did not finish");
            let results = Finished::in_folder(sandbox.path(format!("{round}{index}"))).results();
            assert_eq!(results.len(), expected);
            assert!(results.iter().all(|result| result["repro"].is_string()), "{results:?}");
            sandbox.harness(&format!("compare good {path} --json")).exits(1).says("k=7");
            sandbox.harness(&format!("bundle {path} --filter k=7 --out {round}{index}.tar.gz")).exits(0);
        }
    };
    assert!(journalled > before);
    read_by_all("removed", journalled);
    // As an older harness left it.
    sandbox.write("out/results.json", stale);
    read_by_all("stale", journalled);
}

#[test]
fn suggestions_that_the_user_has_edited_outlast_a_resume() {
    let sandbox = interrupted();
    let file = "out/suggested-known-failures.yaml";
    let suggested = fs::read_to_string(sandbox.path(file)).unwrap();
    let edited = suggested.replace("not yet explained", "our bug 17");
    sandbox.write(file, &edited);
    sandbox.plant(json!([]));
    sandbox.harness(&format!("{RUN} sm_90")).exits(2).says("suggested-known-failures.yaml is in the way");
    assert_eq!(fs::read_to_string(sandbox.path(file)).unwrap(), edited);
    sandbox.write(file, suggested);
    assert_eq!(resume(&sandbox, "sm_90", 1).ends(), ["device_error", "pass", "pass"]);
}

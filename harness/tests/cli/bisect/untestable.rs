//! A version is good only if it was tested, and a crash is always bad.

use serde_json::json;

use super::{CONV, answer, bisect, ends, folders, history, suite};
use crate::support::Sandbox;

#[test]
fn ends_at_which_no_test_of_the_component_ran_are_exit_3() {
    let (sandbox, flags) = history(".x");
    let cases =
        format!("cases: [{{name: a, {CONV}, filter: [3, 2, 3, 3], algorithm: [kernel/direct, cudnn/heuristic]}}]");
    sandbox.write("suite/file.yaml", cases);
    for more in ["--component cudnn", "--component cudnn --scan", ""] {
        bisect(&sandbox, &format!("{flags} {more} --skip cudnn")).exits(3).says("no test of cuDNN");
        assert_eq!(ends(&answer(&sandbox, &format!("{flags} {more}"))), ["v0", "v1"]);
    }
}

#[test]
fn ends_at_which_every_test_of_the_component_was_skipped_are_exit_3() {
    let sandbox = Sandbox::with_cases(&format!(
        "defaults: {{{CONV}, filter: [3, 2, 3, 3]}}
cases: [{{name: a, algorithm: kernel/direct}}, {{name: b, algorithm: cudnn/heuristic, requires: {{arch: '>=sm_90'}}}}]"
    ));
    let versions = folders(&sandbox, &[json!([]), json!([])]);
    let on = |arch: &str| bisect(&sandbox, &format!("--component cudnn --versions {versions} --emulate {arch}"));
    on("sm_80").exits(3).says("cannot be the good end: no test of cuDNN passed");
    on("sm_90").exits(1).says("do not differ");
}

#[test]
fn a_scan_or_two_runs_with_an_end_that_was_not_tested_do_not_agree() {
    let (sandbox, flags) = history("..?");
    bisect(&sandbox, &format!("{flags} --scan")).exits(3).says("v2 cannot be the bad end");
    sandbox.run("--toolkit v0 --report-dir tested").exits(0);
    sandbox.run("--report-dir skipped").exits(3);
    bisect(&sandbox, "--good tested --bad skipped").exits(3).says("cannot be the bad end");
    bisect(&sandbox, "--good tested --bad tested").exits(1);
}

#[test]
fn a_crash_is_bad_where_only_other_engines_are_looked_for() {
    let sandbox = suite("cudnn/heuristic");
    let versions = folders(&sandbox, &[json!([]), json!([{"fault": "crash", "filters": 3}])]);
    assert_eq!(ends(&answer(&sandbox, &format!("--emulate sm_90 --versions {versions} --until engine"))), ["v0", "v1"]);
}

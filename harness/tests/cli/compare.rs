//! `harness compare` and `--baseline`.

mod grouping;

use serde_json::{Value, json};

use self::grouping::{RIGHT, UNLOADABLE, WRONG, suite, write_kernel};
use crate::support::{Finished, Sandbox};

const CASES: &str = "defaults: {op: matmul, m: 2, n: 2, launch: sync, algorithm: kernel/direct}
cases: [{name: a, k: 2}, {name: b, k: 3}]";

/// With a run in `old`.
fn after_a_run() -> (Sandbox, Value) {
    let sandbox = Sandbox::with_cases(CASES);
    let record = sandbox.run("").exits(0).record();
    sandbox.write("old/results.json", record.to_string());
    (sandbox, record)
}

fn compare(sandbox: &Sandbox, new: &Value, flags: &str) -> Finished {
    sandbox.write("new.json", new.to_string());
    sandbox.harness(&format!("compare old new.json {flags}"))
}

#[test]
fn only_the_changes_that_fail_on_names_fail_a_comparison() {
    let (sandbox, mut old) = after_a_run();
    let timing = |median: f64| json!({"median_ms": median, "noise_ms": 0.01, "samples": 21});
    old["results"][0]["timing"] = timing(1.0);
    sandbox.write("old/results.json", old.to_string());
    compare(&sandbox, &old, "--fail-on failing,bits,engine,slower").exits(0).says("0 changes, with 2 results");
    for (edit, change, word, by_default) in [
        (json!({"status": "fail", "kind": "crash"}), "failing", Some("failing"), 1),
        (json!({"status": "skip", "kind": "unsupported"}), "unsupported", Some("unsupported"), 1),
        (json!({"status": "skip", "kind": "unavailable"}), "untestable", Some("missing"), 1),
        (json!({"digest": "0"}), "bits", Some("bits"), 0),
        (json!({"engine": "other"}), "engine", Some("engine"), 0),
        (json!({"timing": timing(1.3)}), "slower", Some("slower"), 0),
        (json!({"limit_used": 0.9}), "grown_error", None, 0),
        (json!({"status": "known_failure", "kind": "crash"}), "known", None, 0),
    ] {
        let mut new = old.clone();
        new["results"][0].as_object_mut().unwrap().extend(edit.as_object().unwrap().clone());
        assert_eq!(compare(&sandbox, &new, "--json").exits(by_default).json_lines()[0]["counts"], json!({change: 1}));
        word.map(|word| compare(&sandbox, &new, &format!("--fail-on {word}")).exits(1));
    }
    let mut physical = old.clone();
    physical["devices"][0]["emulated"] = json!(false);
    compare(&sandbox, &physical, "").exits(1).says("nothing could be compared");
    compare(&sandbox, &physical, "--fail-on no-missing").exits(3);
    sandbox.harness("compare old absent").exits(2);
}

#[test]
fn a_word_adds_to_the_defaults_until_one_is_dropped() {
    let (sandbox, _) = after_a_run();
    sandbox.run("--filter a[ --report-dir fewer").exits(0);
    let commands =
        ["compare old fewer", "suite --emulate sm_90 --filter a[ --baseline old", "merge fewer --baseline old"];
    let flags = [
        ("--fail-on engine", 1),
        ("--fail-on engine,no-missing", 0),
        ("--fail-on -missing", 0),
        ("--fail-on no-missing --fail-on missing", 1),
        ("--fail-on no-mising", 2),
    ];
    for command in commands {
        for (index, (flags, code)) in flags.into_iter().enumerate() {
            let folder =
                if command.starts_with("merge") { format!("--report-dir merged{index}") } else { String::new() };
            sandbox.harness(&format!("{command} {flags} {folder}")).exits(code);
        }
    }
}

#[test]
fn a_word_that_nothing_could_be_compared_for_proves_nothing() {
    let (sandbox, mut new) = after_a_run();
    let why = |word| format!("error: nothing could be compared for --fail-on {word}: ");
    compare(&sandbox, &new, "--fail-on bits,engine,knobs,unsupported").exits(0);
    compare(&sandbox, &new, "--fail-on bits,slower").exits(3).says(&why("slower"));
    sandbox.run("--report-dir new").exits(0);
    sandbox.harness("merge new --baseline old --fail-on slower --report-dir merged").exits(3).says(&why("slower"));
    sandbox.run("--baseline old --fail-on bits").exits(0);
    let run = sandbox.run("--baseline old --fail-on bits --seed 5 --json").exits(3).says(&why("bits"));
    assert!(run.read("junit.xml").contains("--fail-on bits") && run.read("index.html").contains("✗ Not proven"));
    // A regression is the more urgent news.
    new["results"].as_array_mut().unwrap().pop();
    compare(&sandbox, &new, "--fail-on slower").exits(1).says("nothing could be compared for --fail-on slower");
}

#[test]
fn runs_that_share_only_skips_or_only_failures_prove_nothing() {
    let (sandbox, healthy) = after_a_run();
    for (status, kind, why) in [("skip", "requires", "ran in neither"), ("fail", "crash", "no test passed on gpu0")] {
        let mut old = healthy.clone();
        old["results"].as_array_mut().unwrap().truncate(1);
        (old["results"][0]["status"], old["results"][0]["kind"]) = (json!(status), json!(kind));
        sandbox.write("old/results.json", old.to_string());
        let mut new = old.clone();
        if status == "skip" {
            new["results"].as_array_mut().unwrap().push(healthy["results"][1].clone());
        }
        compare(&sandbox, &new, "").exits(3).says(why);
    }
}

#[test]
fn a_failure_that_changes_its_kind_is_listed_and_what_still_fails_is_counted() {
    let sandbox = suite(UNLOADABLE, UNLOADABLE);
    sandbox.run("--report-dir old");
    write_kernel(&sandbox, "first", WRONG);
    write_kernel(&sandbox, "second", RIGHT);
    let run = sandbox.run("--baseline old").exits(1);
    let compared = sandbox.harness("compare old reports/latest").exits(0).stdout;
    for text in [&run.stdout, &run.read("changes.md"), &compared] {
        assert!(["6 changed kind", "6 fixed", "6 still failing"].iter().all(|part| text.contains(part)), "{text}");
        assert_eq!(text.matches("device_error became mismatch").count(), 1, "{text}");
    }
    let changes: Value = serde_json::from_str(&run.read("changes.json")).unwrap();
    assert_eq!((&changes["counts"], &changes["still_failing"]), (&json!({"changed_kind": 6, "fixed": 6}), &json!(6)));
    assert!(run.read("index.html").contains("still failing: 6"));
    sandbox.harness("compare reports/latest reports/latest").exits(0).says("0 changes").says("6 still failing");
}

#[test]
fn bits_and_errors_that_other_data_changed_are_not_blamed_on_the_gpu() {
    let (sandbox, mut old) = after_a_run();
    let mut new = old.clone();
    (new["results"][0]["digest"], new["results"][0]["limit_used"]) = (json!("0"), json!(0.9));
    (new["results"][1]["status"], new["results"][1]["kind"]) = (json!("skip"), json!("inconclusive"));
    let same = compare(&sandbox, &new, "--fail-on bits").exits(1).says("1 changed bits").says("1 grown error");
    assert!(!same.stdout.contains("data changed"));
    for versions in [[1, 2], [0, 1], [1, 0], [0, 0]] {
        [old["data_version"], new["data_version"]] = versions.map(Value::from);
        sandbox.write("old/results.json", old.to_string());
        let changes = &compare(&sandbox, &new, "--json").exits(0).json_lines()[0];
        assert_eq!((&changes["counts"], &changes["data_changed"]), (&json!({"untestable": 1}), &json!(true)));
        compare(&sandbox, &new, "--markdown").exits(0).says("the generated data changed");
        compare(&sandbox, &new, "--fail-on bits").exits(3).says("--fail-on bits: the generated data changed");
    }
}

#[test]
fn thousands_of_hostile_changes_make_a_short_page_of_plain_text() {
    let (sandbox, mut new) = after_a_run();
    let hostile = "|`<img src=x>\n# \u{1b}[31m\\";
    let mut failure = new["results"][0].clone();
    (failure["status"], failure["kind"], failure["message"]) =
        (json!("fail"), json!("crash"), json!(hostile.repeat(9)));
    for index in 0..2000 {
        failure["id"] = json!(format!("{hostile}{index}"));
        new["results"].as_array_mut().unwrap().push(failure.clone());
    }
    new["devices"][0]["driver"] = json!("999");
    let text = compare(&sandbox, &new, "").exits(1).stdout;
    let top = text.lines().take(6).collect::<String>();
    assert!(top.contains("2000 crash") && top.contains("became 999") && !text.contains('\u{1b}'), "{top}");
    let page = compare(&sandbox, &new, "--markdown").exits(1).stdout;
    assert!(page.len() < 100_000 && !page.contains(['<', '\u{1b}']) && !page.contains("\n# "));
    let rows: Vec<&str> = page.lines().filter(|line| line.contains('|')).collect();
    assert!(rows.len() > 10 && rows.iter().all(|row| row.matches('|').count() == 4));
    assert!(rows.iter().flat_map(|row| row.split('|')).all(|cell| cell.matches('`').count() % 2 == 0));
}

#[test]
fn a_test_that_the_baseline_has_is_missed_unless_the_run_is_a_shard() {
    let (sandbox, _) = after_a_run();
    let run = sandbox.run("--baseline reports/latest --filter a[").exits(1).says("1 missing (regression)");
    assert!(run.read("junit.xml").contains("missing since the baseline: suite/file/b["));
    assert!(run.read("changes.md").contains("suite/file/b[") && run.read("changes.json").contains("\"missing\":1"));
    assert!(run.read("index.html").contains("regressions since the baseline: 1"));
    sandbox.run("--baseline old --shard 1/2").exits(0).says("shard 1/2").says("did not count as missing");
    sandbox
        .harness("suite --emulate sm_80 --baseline old --fail-on no-missing")
        .exits(3)
        .says("nothing could be compared");
    sandbox.run("--baseline absent").exits(2);
    sandbox.run("--fail-on bits").exits(2);
}

#[test]
fn a_pass_that_became_unsupported_fails_unless_it_is_known() {
    let sandbox = Sandbox::with_cases(&CASES.replace("k: 3", "k: 3, algorithm: kernel/mma"));
    let run = sandbox.run("").exits(0);
    assert_eq!(run.ends(), ["pass", "skip:unsupported"]);
    let mut old = run.record();
    (old["results"][1]["status"], old["results"][1]["kind"]) = (json!("pass"), Value::Null);
    sandbox.write("old/results.json", old.to_string());
    let run = sandbox.run("--baseline old").exits(1).says("1 no longer supported (regression)");
    assert_eq!(run.ends(), ["pass", "unsupported"]);
    assert!(run.read("junit.xml").contains("<failure"));
    sandbox.write("known.yaml", run.read("suggested-known-failures.yaml"));
    sandbox.run("--baseline old --known-failures known.yaml").exits(0).says("0 regressions");
}

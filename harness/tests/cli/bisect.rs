//! `harness bisect` over folders and wheels of the doubles, and over emulated drivers.

mod drivers;
mod resuming;
mod runs;
mod untestable;

use std::fs;

use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, text};

const CONV: &str = "op: conv, input: [1, 2, 4, 4], launch: sync, data: exact";

/// Only the case `a` meets the fault of `wrong`.
fn suite(algorithm: &str) -> Sandbox {
    let case =
        |name, filters| format!("{{name: {name}, {CONV}, filter: [{filters}, 2, 3, 3], algorithm: {algorithm}}}");
    Sandbox::with_cases(&format!("cases: [{}, {}]", case("a", 3), case("b", 2)))
}

fn wrong() -> Value {
    json!([{"fault": "wrong_element", "filters": 3}])
}

/// Makes the folders v0, v1 and so on of cuDNN 9.0.0, 9.1.0 and so on, and lists them. A null has no library.
fn folders(sandbox: &Sandbox, faults: &[Value]) -> String {
    let built = std::env::current_exe().unwrap().with_file_name("libdoubles.so");
    let folder = |(faults, minor): (&Value, u32)| {
        let settings = json!({"version": 90000 + 100 * minor, "faults": faults});
        sandbox.write(&format!("v{minor}/double.json"), settings.to_string());
        if !faults.is_null() {
            fs::hard_link(&built, sandbox.path(format!("v{minor}/libcudnn.so.9"))).unwrap();
        }
        format!("v{minor}")
    };
    faults.iter().zip(0..).map(folder).collect::<Vec<_>>().join(",")
}

/// A letter for each version: `.` is healthy, `x` is wrong and `?` has no library.
fn history(letters: &str) -> (Sandbox, String) {
    let faults = letters.chars().map(|letter| match letter {
        'x' => wrong(),
        '?' => Value::Null,
        _ => json!([]),
    });
    let sandbox = suite("cudnn/heuristic");
    let flags = format!("--emulate sm_90 --versions {}", folders(&sandbox, &faults.collect::<Vec<_>>()));
    (sandbox, flags)
}

fn bisect(sandbox: &Sandbox, flags: &str) -> Finished {
    sandbox.harness(&format!("bisect suite {flags}"))
}

#[track_caller]
fn answer(sandbox: &Sandbox, flags: &str) -> Value {
    bisect(sandbox, &format!("--json {flags}")).exits(0).json_lines().remove(0)
}

fn ends(answer: &Value) -> [&str; 2] {
    [text(answer, "last_good"), text(answer, "first_bad")]
}

fn probed(answer: &Value) -> Vec<&str> {
    answer["probes"].as_array().unwrap().iter().map(|probe| text(probe, "version")).collect()
}

#[test]
fn a_planted_wrong_result_is_found_in_few_narrow_probes_and_replays() {
    let (sandbox, flags) = history(".....xxx");
    let found = answer(&sandbox, &format!("{flags} --component cudnn --report-dir out"));
    assert_eq!((ends(&found), probed(&found)), (["v4", "v5"], vec!["v0", "v7", "v3", "v5", "v4"]));
    let ran = |probe| fs::read_to_string(sandbox.path(format!("out/probes/{probe}/results.json"))).unwrap();
    assert!(ran(2).contains("file/b[") && !ran(3).contains("file/b["));
    let report = fs::read_to_string(sandbox.path("out/bisect.txt")).unwrap();
    for words in ["first bad:  v5", "cudnn is 9.4.0 when good, 9.5.0 when bad", "mismatch", "newly broken", "emulated"]
    {
        assert!(report.contains(words), "no {words:?} in {report}");
    }
    let replay = shlex::split(text(&found["transitions"][0], "replay")).unwrap();
    sandbox.finish(&mut sandbox.command(&replay[1..])).exits(1).says("mismatch");
}

#[test]
fn an_untestable_version_is_stepped_around_or_named_in_a_range() {
    for (letters, expected, untested) in
        [("..?.x", ["v3", "v4"], json!([])), (".??xx", ["v0", "v3"], json!(["v1", "v2"]))]
    {
        let (sandbox, flags) = history(letters);
        let found = answer(&sandbox, &flags);
        assert_eq!((ends(&found), &found["untested"]), (expected, &untested));
    }
}

#[test]
fn a_scan_finds_a_fault_that_comes_and_goes_between_ends_that_do_not_differ() {
    let (sandbox, flags) = history(".x?..");
    bisect(&sandbox, &flags).exits(1).says("The ends do not differ").says("--scan");
    let found = answer(&sandbox, &format!("{flags} --scan"));
    let transitions: Vec<_> = found["transitions"].as_array().unwrap().iter().map(ends).collect();
    assert_eq!((ends(&found), transitions), (["v0", "v1"], vec![["v0", "v1"], ["v3", "v1"]]));
}

#[test]
fn a_fix_is_found_when_the_good_version_is_the_newer() {
    let (sandbox, flags) = history("xx..");
    for named in ["--good v3 --bad v0", ""] {
        let found = answer(&sandbox, &format!("{flags} {named}"));
        assert_eq!((ends(&found), text(&found, "fixed_in")), (["v2", "v1"], "v2"));
        assert_eq!(found["transitions"][0]["pinned"][0]["conclusion"], "fixed");
    }
    bisect(&sandbox, &format!("{flags} --good v0 --bad v3")).exits(1).says("swap --good and --bad");
}

#[test]
fn the_pinned_engine_shows_a_change_of_choice() {
    let sandbox = suite("cudnn-legacy/benchmark");
    let choosing =
        |engine| json!([{"fault": "wrong_element", "filters": 3, "engine": 0}, {"fault": "fastest", "engine": engine}]);
    let flags = format!("--emulate sm_90 --versions {}", folders(&sandbox, &[choosing(1), choosing(0), choosing(1)]));
    bisect(&sandbox, &format!("{flags} --scan")).exits(0).says("newly chosen: engine").says("no longer chosen: engine");
}

#[test]
fn until_names_other_changes_than_failures() {
    let sandbox = Sandbox::with_cases(
        "cases: [{name: a, op: conv, input: [1, 8, 6, 6], filter: [2, 8, 3, 3], launch: sync, data: random,
                  algorithm: cudnn-legacy/benchmark}]",
    );
    let faults = [json!([]), json!([]), json!([{"fault": "fastest", "engine": 2}])];
    let flags = format!("--emulate sm_90 --versions {}", folders(&sandbox, &faults));
    for word in ["engine", "bits"] {
        let found = answer(&sandbox, &format!("{flags} --until {word}"));
        assert_eq!((ends(&found), text(&found["transitions"][0]["changes"][0], "change")), (["v1", "v2"], word));
    }
    bisect(&sandbox, &flags).exits(1).says("do not differ");
}

#[test]
fn ids_that_fit_no_command_line_still_narrow_the_probes() {
    let (sandbox, flags) = history(".xx");
    let cases = fs::read_to_string(sandbox.path("suite/file.yaml")).unwrap();
    sandbox.write("suite/file.yaml", cases.replace("name: a", &format!("name: {}", "a".repeat(140_000))));
    assert_eq!(ends(&answer(&sandbox, &flags)), ["v0", "v1"]);
}

#[test]
fn only_the_named_library_is_taken_from_each_folder() {
    let sandbox = Sandbox::with_cases(&format!(
        "cases: [{{name: a, {CONV}, filter: [3, 2, 3, 3], algorithm: cudnn/heuristic}},
                 {{name: b, op: matmul, m: 2, n: 2, k: 5, launch: sync, algorithm: cublas/default}}]"
    ));
    let flags = format!("--emulate sm_90 --versions {}", folders(&sandbox, &[json!([]), json!([]), wrong()]));
    let wrong_product = json!([{"fault": "wrong_element", "k": 5}]);
    for (folder, faults) in [("v0", json!([])), ("v1", wrong_product.clone()), ("v2", wrong_product)] {
        sandbox.plant(faults);
        fs::remove_file(sandbox.path("doubles/libcudnn.so.9")).unwrap();
        fs::rename(sandbox.path("doubles"), sandbox.path(folder).join("cublas")).unwrap();
    }
    assert_eq!(ends(&answer(&sandbox, &flags)), ["v0", "v1"]);
    assert_eq!(ends(&answer(&sandbox, &format!("{flags} --component cudnn"))), ["v1", "v2"]);
}

#[test]
fn a_flaky_fault_makes_good_versions_prove_themselves() {
    let sandbox = suite("cudnn/heuristic");
    let once = json!([{"fault": "wrong_element", "filters": 3, "once": true}]);
    let found = answer(
        &sandbox,
        &format!("--emulate sm_90 --versions {}", folders(&sandbox, &[json!([]), once.clone(), once])),
    );
    assert_eq!((ends(&found), &found["flaky"]), (["v0", "v1"], &json!(true)));
    assert_eq!(probed(&found).iter().filter(|&&version| version == "v0").count(), 8);
}

#[test]
fn a_wrong_request_is_refused_with_what_to_do() {
    let (sandbox, flags) = history("?.x");
    bisect(&sandbox, &flags).exits(3).says("v0 cannot be the good end");
    for (flags, advice) in [
        ("", "--good and --bad"),
        ("--good 1.0 --bad 2.0", "--component"),
        ("--versions v1,v9", "`v9` is no folder"),
        ("--versions v1", "takes two versions"),
        ("--component driver --good 535 --bad 550", "changes no driver"),
        ("--versions v1,v2 --switch true", "--component driver"),
        ("--versions v1,v2 --timeout soon", "number of seconds"),
        ("--versions v1,v2 --emulate sm_91", "sm_90"),
    ] {
        bisect(&sandbox, flags).exits(2).says(advice);
    }
}

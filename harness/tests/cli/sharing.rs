//! Work that is done once.

use serde_json::{Value, json};

use crate::support::{Finished, Sandbox};

fn effort(run: &Finished, keys: [&str; 2]) -> [Value; 2] {
    keys.map(|key| run.record()["effort"][key].clone())
}

#[test]
fn each_set_of_inputs_has_one_reference_and_equal_bits_are_compared_once() {
    let sandbox = Sandbox::with_cases(
        "defaults: {op: conv, input: [1, 4, 6, 6], filter: [4, 4, 3, 3], data: [exact, random]}
cases: [{name: a, layout: [nchw, nhwc], algorithm: kernel/direct}, {name: b, algorithm: kernel/direct}]",
    );
    let run = sandbox.harness("suite --emulate sm_75,sm_80,sm_90").exits(0).says("2 computed").says("gpu2 worked");
    assert_eq!(effort(&run, ["references_computed", "references_from_cache"]), [2, 0]);
    let [compared, recognised] =
        effort(&run, ["outputs_compared", "outputs_recognised"]).map(|it| it.as_u64().unwrap());
    assert_eq!(compared + recognised, 3 * 2 * 3 * 2);
    assert!((2..=3).contains(&compared), "{compared}");
}

#[test]
fn a_wrong_output_is_not_taken_for_the_right_one_that_another_gpu_gave() {
    let sandbox = Sandbox::with_cases("cases: [{name: a, op: matmul, m: 4, n: 4, k: 4, algorithm: cublas/default}]");
    sandbox.plant(json!([{"fault": "wrong_element", "arch": 80}]));
    let run = sandbox.harness("suite --toolkit doubles --emulate sm_90,sm_80");
    assert_eq!(run.ends(), ["pass", "mismatch", "pass", "mismatch"]);
}

#[test]
fn a_second_run_takes_a_costly_reference_from_disk_and_still_finds_a_fault() {
    let sandbox = Sandbox::with_cases(
        "cases: [{name: a, op: matmul, m: 128, n: 128, k: 1024, data: exact, launch: sync, algorithm: cublas/default}]",
    );
    let run = |faults: Value, flags: &str| {
        sandbox.plant(faults);
        let mut command =
            sandbox.command(format!("suite --emulate sm_90 --toolkit doubles {flags}").split_whitespace());
        let run = sandbox.finish(command.env("XDG_CACHE_HOME", sandbox.path("cache")));
        (run.code, effort(&run, ["references_computed", "references_from_cache"]))
    };
    assert_eq!(run(json!([]), "--reference-cache 0"), (0, [json!(1), json!(0)]));
    assert!(!sandbox.path("cache").exists());
    assert_eq!(run(json!([]), ""), (0, [json!(1), json!(0)]));
    assert_eq!(run(json!([{"fault": "wrong_element"}]), ""), (1, [json!(0), json!(1)]));
}

#[test]
fn hosts_that_check_a_problem_in_different_ways_have_the_same_selection_and_no_changed_bits() {
    let sandbox = Sandbox::with_cases(
        "cases: [{name: a, op: matmul, m: 900, n: 900, k: 2, algorithm: kernel/direct, launch: sync, data: exact}]",
    );
    let [full, streamed] = [
        sandbox.run("").exits(0),
        sandbox.run("--host-memory 20MiB --baseline reports/latest").exits(0).says("0 changes"),
    ]
    .map(|run| run.record());
    assert_eq!([&full["results"][0]["check"], &streamed["results"][0]["check"]], ["full", "checksum"]);
    assert_eq!(full["selection"], streamed["selection"]);
}

#[test]
fn gpus_take_turns_when_host_memory_holds_only_one_test() {
    let sandbox = Sandbox::with_cases(
        "cases: [{name: a, op: matmul, m: $m, n: 40, k: 40, algorithm: kernel/direct, sweep: {m: [40, 41]}}]",
    );
    assert_eq!(sandbox.harness("suite --emulate sm_90,sm_90,sm_90 --host-memory 160KiB").exits(0).ends(), ["pass"; 12]);
}

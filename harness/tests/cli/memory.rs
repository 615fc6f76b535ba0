//! Running out of memory, leaks, and `harness fit`.

use serde_json::{Value, json};

use crate::support::{Sandbox, text};

/// `x` takes 400,000 bytes for each of the batch.
fn batch(n: u64, keys: &str) -> Sandbox {
    Sandbox::with_cases(&format!(
        "cases: [{{name: a, op: conv, input: [$n, 1, 100000], filter: [1, 1, 1], stride: 1000, sweep: {{n: {n}}}, data: exact, {keys}}}]"
    ))
}

const DIRECT: &str = "algorithm: kernel/direct, launch: sync";

#[track_caller]
fn assert_mentions(result: &Value, parts: &[&str]) {
    let message = text(result, "message");
    parts.iter().for_each(|part| assert!(message.contains(part), "no {part:?} in {message}"));
}

#[test]
fn room_that_another_process_holds_is_out_of_memory_and_a_small_card_is_a_skip() {
    let run = batch(6, DIRECT).harness("suite --emulate sm_90:memory=8MiB:free=1MiB,sm_90:memory=2MiB,sm_90").exits(3);
    assert_eq!(run.ends(), ["out_of_memory", "skip:too_big", "pass"]);
    let (results, need) = (run.results(), "x 2400000, w 4, y 2400, workspace 0");
    assert_mentions(&results[0], &[need, "1048576 bytes (1.00 MiB) are free of 8388608", "7340032", "another process"]);
    assert_mentions(&results[1], &[need, "are free of 2097152", "no other process"]);
}

#[test]
fn tensors_that_fit_only_without_their_workspace_are_too_big_and_no_failure() {
    let sandbox = Sandbox::with_cases(
        "cases: [{name: a, op: matmul, m: 4, n: 4, k: 4, algorithm: cublas/default, launch: sync}]",
    );
    sandbox.plant(json!([]));
    let run = sandbox.harness(
        "suite --toolkit doubles --emulate sm_90:memory=16MiB,sm_90:memory=64MiB:free=16MiB,sm_90:memory=64MiB",
    );
    assert_eq!(run.ends(), ["skip:too_big", "out_of_memory", "pass"]);
    run.results()[..2].iter().for_each(|result| assert_mentions(result, &["a 64, b 64, d 64, workspace 33554432"]));
}

#[test]
fn the_steps_after_a_refused_allocation_run_and_are_judged() {
    let (refused, expect) = ("op: allocate, bytes: 150%", "expect: {error: CUDA_ERROR_OUT_OF_MEMORY}");
    let matmul = |k| format!("{{op: matmul, m: 4, n: 4, k: {k}, algorithm: cublas/default}}");
    let sandbox = Sandbox::with_cases(&format!(
        "defaults: {{launch: [sync, concurrent]}}
cases:
  - {{name: on_the_case, {expect}, steps: [{{{refused}}}, {healthy}]}}
  - {{name: on_the_step, steps: [{healthy}, {{{refused}, {expect}}}, {healthy}]}}
  - {{name: then_wrong, {expect}, steps: [{{{refused}}}, {faulty}]}}
  - {{name: refused_again, {expect}, steps: [{{{refused}}}, {{{refused}}}, {healthy}]}}
  - {{name: granted, steps: [{{op: allocate, bytes: 1MiB, {expect}}}, {healthy}]}}",
        healthy = matmul(6),
        faulty = matmul(7),
    ));
    sandbox.plant(json!([{"fault": "wrong_element", "k": 7}]));
    let run = sandbox.run("--toolkit doubles").says("after step 1 was refused as expected");
    assert_eq!(
        run.ends(),
        ["pass", "pass", "mismatch", "out_of_memory", "unexpected_pass"].map(|end| [end; 2]).concat()
    );
    assert!(run.results()[..4].iter().all(|result| result["digest"].is_string()));
}

#[test]
fn steady_growth_is_a_leak_only_where_nobody_else_uses_the_gpu() {
    let ends = |fault: &str| {
        let sandbox = Sandbox::with_cases(
            "cases: [{name: a, op: matmul, m: 4, n: 4, k: 4, algorithm: cublas/default, launch: sync, repeat: 8, workspace: 0}]",
        );
        sandbox.plant(json!([{"fault": fault}]));
        sandbox.harness("suite --toolkit doubles --emulate sm_90,sm_90:free=8GiB").ends()
    };
    assert_eq!(ends("leak"), ["leak", "skip:inconclusive"]);
    assert_eq!(ends("grows_once"), ["pass", "pass"]);
}

#[test]
fn fit_gives_the_batch_that_runs_where_the_next_does_not() {
    let (keys, devices) = ("algorithm: kernel/direct", ["sm_90:memory=4MiB", "sm_90:free=2MiB"]);
    let fitted = batch(7, keys).harness(&format!("fit suite --vary n --json --emulate {}", devices.join(","))).exits(0);
    let fits = fitted.json_lines()[0]["fits"].as_array().unwrap().clone();
    assert_eq!(fits.len(), 2);
    for (fit, (device, beyond)) in fits.iter().zip(devices.into_iter().zip(["skip:too_big", "out_of_memory"])) {
        assert_eq!(fit["confirmed"], "checked");
        let ends = |n| batch(n, keys).harness(&format!("suite --emulate {device}")).ends();
        let largest = fit["largest"].as_u64().unwrap();
        assert_eq!([ends(largest), ends(largest + 1)], [["pass"; 2], [beyond; 2]]);
    }
}

#[test]
fn fit_does_not_confirm_a_size_at_which_the_output_is_wrong() {
    let sandbox = batch(1, "algorithm: cudnn/heuristic, launch: sync");
    sandbox.plant(json!([{"fault": "wrong_element"}]));
    sandbox
        .harness("fit suite --vary n --toolkit doubles --emulate sm_90:memory=8MiB")
        .exits(1)
        .says("fails with mismatch");
}

#[test]
fn fit_says_when_nothing_fits_or_the_name_is_not_swept() {
    batch(1, DIRECT).harness("fit suite --vary m --emulate sm_90").exits(2).says("`m`");
    batch(1, DIRECT).harness("fit suite --vary n --emulate sm_90:free=0").exits(3).says("1 does not fit");
}

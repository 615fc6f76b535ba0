//! Shrinking, on a kernel that is wrong only when k mod 16 = 3, and on the doubles' planted faults.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{Sandbox, text};

pub(crate) fn cases(file: &str) -> Vec<Value> {
    serde_yaml::from_str::<Value>(file).unwrap()["cases"].as_array().unwrap().clone()
}

/// `sizes` are its three last arguments.
pub(crate) fn kernel(entry: &str, sizes: &str) -> String {
    let sizes = Vec::from_iter(sizes.split(' ').map(|size| format!("{{u32: {size}}}"))).join(", ");
    format!(
        "algorithm: custom, kernel: {{source: remainder.ptx, entry: {entry}, grid: 'ceil($m * $n / 32)', block: 32, \
         args: [a, b, d, {sizes}]}}"
    )
}

pub(crate) fn with_kernels(cases: &str) -> Sandbox {
    let sandbox = Sandbox::with_cases(cases);
    sandbox.write("suite/remainder.ptx", include_str!("../fixtures/remainder.ptx"));
    sandbox
}

fn product(keys: &str, entry: &str, sizes: &str) -> Sandbox {
    with_kernels(&format!("cases: [{{name: a, op: matmul, {keys}, {}}}]", kernel(entry, sizes)))
}

fn planted(keys: &str, fault: Value) -> Sandbox {
    let sandbox = Sandbox::with_cases(&format!("cases: [{{name: a, {keys}}}]"));
    sandbox.plant(json!([fault]));
    sandbox
}

/// The smallest case and the whole answer, once the case has failed and its neighbour has passed in another folder.
fn shrink(sandbox: &Sandbox, path: &str, flags: &str) -> (Value, Value) {
    let answer =
        sandbox.harness(&format!("shrink {path} --emulate sm_90 --json {flags}")).exits(0).json_lines().remove(0);
    let run = |file: &str| {
        sandbox.write("elsewhere/case.yaml", file);
        sandbox.harness(&format!("elsewhere --emulate sm_90 {flags}")).ends().pop().unwrap()
    };
    assert_eq!(run(text(&answer, "smallest")), text(&answer, "kind"));
    answer["nearest_passing"]["case"].as_str().into_iter().for_each(|file| assert_eq!(run(file), "pass"));
    (cases(text(&answer, "smallest")).remove(0), answer)
}

fn sizes(case: &Value) -> Value {
    json!([case["m"], case["n"], case["k"]])
}

#[test]
fn the_first_failure_of_a_sweep_shrinks_to_its_remainder_and_so_does_its_replay() {
    let sandbox =
        product("m: 9, n: 5, k: $k, sweep: {k: [64, 1027, 19]}, repeat: 2, launch: graph", "faulty", "$m $n $k");
    let (case, answer) = shrink(&sandbox, "suite", "");
    assert_eq!((sizes(&case), &case["launch"], &case["repeat"]), (json!([1, 1, 3]), &json!("sync"), &Value::Null));
    assert_eq!(answer["test"], "suite/file/a[k=1027,f32]::custom::graph");
    assert_eq!(answer["nearest_passing"]["differences"], json!(["k: 2 in place of 3"]));

    let run = sandbox.run("--filter k=1027").exits(1);
    let replay = run.folder.join(text(&run.results()[0], "repro"));
    std::fs::remove_dir_all(sandbox.path("suite")).unwrap();
    let shrunk =
        sandbox.finish(sandbox.command(["shrink", "--emulate", "sm_90"]).arg(replay.parent().unwrap())).exits(0);
    assert_eq!(Vec::from_iter(cases(&shrunk.stdout).iter().map(sizes)), [json!([1, 1, 3])]);
    assert!(shrunk.stdout.contains("#     k: 2\n") && shrunk.stderr.contains("passes has k: 2 in place of 3"));
}

#[test]
fn names_of_a_sweep_shrink_together_with_those_computed_from_them() {
    let keys = "m: $rows, n: 1, k: '$depth + 1', sweep: {rows: 7, depth: 34, terms: '$depth + 1'}";
    let (case, _) = shrink(&product(keys, "faulty", "$rows $n $terms"), "suite", "");
    assert_eq!(case["sweep"], json!({"rows": 1, "depth": 2, "terms": "$depth + 1"}));
}

#[test]
fn a_replay_keeps_its_sweep_and_shrinks_as_its_case_does_on_its_runs_device() {
    let keys = "m: $rows, n: 1, k: '$depth + 1', launch: sync, sweep: {rows: 7, depth: [31, 34], terms: '$depth + 1'}";
    let sandbox = product(keys, "faulty", "$rows $n $terms");
    let run = sandbox.run("").exits(1);
    assert_eq!(run.ends(), ["pass", "mismatch"]);
    let replay = run.folder.join(text(&run.results()[1], "repro"));
    let written = cases(&std::fs::read_to_string(&replay).unwrap()).remove(0);
    assert_eq!(written["sweep"], json!({"rows": 7, "depth": 34, "terms": "$depth + 1"}));

    let from_case = shrink(&sandbox, "suite", "").0;
    let shrunk = sandbox.finish(sandbox.command(["shrink"]).arg(replay.parent().unwrap())).exits(0);
    let from_replay = cases(&shrunk.stdout).remove(0);
    assert_eq!((sizes(&from_replay), &from_replay["sweep"]), (sizes(&from_case), &from_case["sweep"]));
}

#[test]
fn a_failure_is_shrunk_with_its_runs_toolkit_unless_a_flag_names_a_device() {
    let keys = "op: matmul, m: 4, n: 4, k: 9, algorithm: cublas/default, launch: sync";
    let sandbox = planted(keys, json!({"fault": "wrong_element", "k": 9}));
    let run = sandbox.run("--toolkit doubles").exits(1);
    let replay = run.folder.join(text(&run.results()[0], "repro"));
    let shrunk = |flags: &[&str]| {
        let mut command = sandbox.command(["shrink", "--json"]);
        sandbox.finish(command.arg(replay.parent().unwrap()).args(flags)).exits(0).json_lines().remove(0)
    };
    let (recorded, chosen) = (shrunk(&[]), shrunk(&["--emulate", "sm_80,sm_80", "--device", "1"]));
    assert_eq!(sizes(&cases(text(&recorded, "smallest"))[0]), json!([1, 1, 9]));
    assert_ne!(recorded["device"], chosen["device"]);
}

#[test]
fn a_size_that_the_kernel_has_as_a_plain_number_stays() {
    // With k = 35 in `args`, every smaller k would fail too.
    let (case, answer) = shrink(&product("m: 9, n: 5, k: 35", "faulty", "$m $n 35"), "suite", "");
    assert_eq!(sizes(&case), json!([1, 1, 35]));
    assert!(answer["notes"].to_string().contains("`k` stay"), "{answer}");

    // A grid that names the size does not make the number follow it.
    let case = "cases: [{name: a, op: matmul, m: 1, n: 6, k: 19, algorithm: custom, kernel: {source: remainder.ptx,
                entry: faulty, grid: $n, block: 1, args: [a, b, d, {u32: $m}, {u32: 6}, {u32: $k}]}}]";
    assert_eq!(sizes(&shrink(&with_kernels(case), "suite", "").0), json!([1, 6, 3]));
}

#[test]
fn strides_follow_their_expression_and_plain_ones_keep_their_tensors_shape() {
    let with = |strides| {
        let keys = format!("m: 4, n: 2, k: 19, launch: sync, tensors: {{a: {{strides: {strides}}}}}");
        shrink(&product(&keys, "faulty", "$m $n $k"), "suite", "").0
    };
    let follows = with("[$k, 1]");
    assert_eq!((sizes(&follows), &follows["tensors"]["a"]["strides"]), (json!([1, 1, 3]), &json!(["$k", 1])));
    assert_eq!(sizes(&with("[19, 1]")), json!([4, 1, 19]));
}

#[test]
fn given_values_go_unless_the_fault_needs_them_and_are_then_cut_with_their_tensor() {
    let last = format!("m: 3, n: 1, k: 19, tensors: {{a: {{values: [{}7]}}}}", "0, ".repeat(56));
    assert_eq!(shrink(&product(&last, "faulty", "$m $n $k"), "suite", "").0["tensors"], Value::Null);

    let sandbox = Sandbox::with_cases(
        "cases: [{name: a, op: embedding, rows: 10, width: 4, count: 5, algorithm: kernel/direct, launch: sync,
                  tensors: {indices: {values: [0, 0, 12, 0, 0]}}}]",
    );
    let (case, _) = shrink(&sandbox, "suite", "");
    assert_eq!(
        (&case["count"], &case["width"], &case["tensors"]["indices"]["values"]),
        (&json!(1), &json!(1), &json!([12.0]))
    );
}

#[test]
fn a_convolution_loses_all_but_the_filters_that_its_fault_needs() {
    let keys = "op: conv, input: [2, 6, 7, 7], filter: [6, 2, 3, 3], groups: 3, padding: 1, stride: 2, dilation: 2,
                layout: nhwc, algorithm: cudnn-legacy/heuristic, launch: async, tensors: {x: {offset: 4}}";
    let sandbox = planted(keys, json!({"fault": "wrong_element", "filters": 6}));
    let (case, _) = shrink(&sandbox, "suite", "--toolkit doubles");
    assert_eq!((&case["input"][0], &case["input"][2], &case["filter"][0]), (&json!(1), &json!(1), &json!(6)), "{case}");
    for key in ["padding", "stride", "dilation", "layout", "tensors"] {
        assert_eq!(case[key], Value::Null, "{case}");
    }
}

#[test]
fn a_sequence_keeps_only_the_step_at_fault() {
    let healthy = "{op: softmax, input: [2, 3], algorithm: kernel/direct}";
    let faulty = format!("{{op: matmul, m: 2, n: 2, k: 19, {}}}", kernel("faulty", "$m $n $k"));
    let sandbox = with_kernels(&format!("cases: [{{name: a, launch: sync, steps: [{healthy}, {faulty}, {healthy}]}}]"));
    assert_eq!(sizes(&shrink(&sandbox, "suite", "").0), json!([1, 1, 3]));
}

#[test]
fn a_fault_of_one_launch_mode_keeps_it_and_passes_in_sync() {
    let keys = "op: matmul, m: 4, n: 4, k: 4, algorithm: cublas/default, launch: async";
    let (case, answer) = shrink(&planted(keys, json!({"fault": "wrong_stream"})), "suite", "--toolkit doubles");
    assert_eq!((sizes(&case), text(&answer, "kind")), (json!([1, 1, 1]), "launch_mismatch"));
    assert_eq!(answer["nearest_passing"]["differences"], json!(["launch: sync in place of async"]));
}

#[test]
fn a_case_that_does_not_fail_is_refused() {
    let sandbox = product("m: 2, n: 2, k: 19", "healthy", "$m $n $k");
    assert_eq!(sandbox.harness("shrink suite --emulate sm_90").exits(2).says("nothing to shrink: 2 passed").stdout, "");
    let skipped = product("m: 2, n: 2, k: 19, requires: {gpus: 2}", "faulty", "$m $n $k");
    skipped.harness("shrink suite --emulate sm_90").exits(3).says("2 did not run");
}

#[test]
fn a_search_that_is_cut_short_prints_its_best_so_far() {
    let sandbox = product("m: 9, n: 5, k: 35", "faulty", "$m $n $k");
    let short = sandbox.harness("shrink suite --emulate sm_90 --max-probes 1").exits(0).says("reached --max-probes");
    assert_eq!(sizes(&cases(&short.stdout)[0]), json!([1, 5, 35]));

    // It gets as far as k, whose first candidate hangs.
    let sandbox = Sandbox::with_cases("cases: [{name: a, op: matmul, m: 4, n: 1, k: 9, algorithm: cublas/default}]");
    sandbox.plant(json!([{"fault": "wrong_element", "k": 9}, {"fault": "hang", "k": 1}]));
    let mut command = sandbox.command("shrink suite --emulate sm_90 --toolkit doubles".split(' '));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert!(
        BufReader::new(child.stderr.take().unwrap()).lines().any(|line| line.unwrap().contains("m: 1 in place of 4"))
    );
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert_eq!(sizes(&cases(&String::from_utf8(output.stdout).unwrap())[0]), json!([1, 1, 9]));
}

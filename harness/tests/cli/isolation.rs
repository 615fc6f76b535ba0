//! One GPU never disturbs another.

use serde_json::json;

use crate::support::{Sandbox, text};

fn suite(keys: &str) -> Sandbox {
    Sandbox::with_cases(&format!(
        "cases: [{{name: a, op: matmul, m: 4, n: 4, k: 4, algorithm: cublas/default, launch: sync, {keys}}}]"
    ))
}

#[test]
fn a_context_on_another_gpu_is_a_stray_context() {
    let sandbox = suite("visible_gpus: all");
    sandbox.plant(json!([]));
    sandbox.harness("suite --toolkit doubles --emulate sm_90,sm_90").exits(0);
    sandbox.plant(json!([{"fault": "stray_context"}]));
    let run = sandbox.harness("suite --toolkit doubles --emulate sm_90,sm_90").says("made a context on gpu1");
    assert_eq!(run.ends(), ["stray_context"; 2]);
    assert_eq!(sandbox.harness("suite --toolkit doubles --emulate sm_90,sm_90 --device 1").ends(), ["stray_context"]);
}

#[test]
fn any_other_test_cannot_reach_another_gpu() {
    let sandbox = suite("");
    sandbox.plant(json!([{"fault": "stray_context"}]));
    sandbox.harness("suite --toolkit doubles --emulate sm_90:free=0,sm_90 --device 1").exits(0);
}

#[test]
fn with_one_gpu_the_result_says_that_isolation_was_not_tested() {
    let sandbox = suite("visible_gpus: all");
    sandbox.plant(json!([]));
    assert!(sandbox.run("--toolkit doubles").results()[0]["notes"].to_string().contains("isolation was not tested"));
}

#[test]
fn a_full_or_broken_gpu_fails_its_own_tests_and_no_others() {
    let sandbox = Sandbox::with_cases(
        "defaults: {op: matmul, n: 4, k: 4, algorithm: kernel/direct, launch: sync}
cases: [{name: own, m: $m, sweep: {m: {from: 1, to: 5}}}, {name: all, m: 4, visible_gpus: all},
  {name: refused, steps: [{op: allocate, bytes: 150%}], expect: {error: CUDA_ERROR_OUT_OF_MEMORY}}]",
    );
    for gpu0 in ["free=0", "broken=context", "broken=lost"] {
        let run = sandbox.harness(&format!("suite --emulate sm_90:{gpu0},sm_90")).exits(1);
        assert_eq!(run.results().len(), 14);
        for result in run.results() {
            assert_eq!(result["status"] == "pass", text(&result, "device") == "gpu1", "{gpu0}: {result}");
            let is_full = gpu0 == "free=0" && result["device"] == "gpu0";
            assert_eq!(result["kind"] == "out_of_memory", is_full, "{gpu0}: {result}");
        }
    }
}

//! Devices, requirements, and the ways in which a run is kept from going green.

mod host;
mod untested;

use std::path::Path;

use crate::support::{Sandbox, text};

fn small(keys: &str) -> Sandbox {
    Sandbox::with_cases(&format!("cases: [{{name: a, op: conv, input: [1, 2, 6, 6], filter: [3, 2, 3, 3], {keys}}}]"))
}

#[test]
fn without_a_driver_the_run_is_emulated_and_every_report_says_so() {
    let sandbox = small("");
    let run = sandbox.harness("suite");
    let has_driver = Path::new("/proc/driver/nvidia").exists();
    assert_eq!(run.record()["devices"][0]["emulated"], !has_driver);
    assert_eq!(run.stdout.contains("emulated") && run.read("junit.xml").contains("emulated"), !has_driver);
}

#[test]
fn cudnn_on_an_emulated_device_is_a_skip_with_its_reason_and_cure() {
    let sandbox = small("");
    let run = sandbox.run("").exits(0).says("cuDNN runs only on a physical GPU").says("cure:");
    assert_eq!(run.ends(), ["pass", "pass", "skip:emulated", "skip:emulated"]);
}

#[test]
fn a_run_in_which_nothing_passed_is_exit_3() {
    small("algorithm: cudnn/heuristic").run("").exits(3).says("no test passed");
    small("").run("--skip suite").exits(3).says("leave no test");
}

#[test]
fn require_is_not_met_by_emulated_devices() {
    small("").run("--require gpus").exits(3).says("physical GPUs is 0");
    small("").run("--require driver=580").exits(3).says("is emulated");
    small("").run("--require cudnn").exits(3).says("only on a physical GPU");
    small("").run("--require gpu").exits(2).says("did you mean `gpus`");
}

#[test]
fn a_driver_that_does_not_load_is_exit_3_and_not_an_emulated_run() {
    let sandbox = small("");
    sandbox.write("driver/libcuda.so.1", "not a library");
    sandbox
        .finish(sandbox.command(["suite"]).env("LD_LIBRARY_PATH", sandbox.path("driver")))
        .exits(3)
        .says("does not load");
}

#[test]
fn a_toolkit_that_is_missing_or_empty_is_refused() {
    small("").run("--toolkit nowhere").exits(2);
    small("").run("--toolkit suite").exits(3).says("holds no cuDNN");
}

#[test]
fn every_device_gets_every_test_by_its_own_architecture() {
    let sandbox = small("dtype: bf16, algorithm: kernel/mma, launch: async");
    let run = sandbox.harness("suite --emulate sm_75,sm_90").exits(3);
    assert_eq!(run.ends(), ["skip:unsupported", "pass"]);
    assert_eq!(run.results().iter().map(|result| text(result, "device")).collect::<Vec<_>>(), ["gpu0", "gpu1"]);
}

#[test]
fn a_device_keeps_its_index_when_others_are_hidden_or_left_out() {
    let sandbox = small("algorithm: kernel/direct, launch: sync");
    let second = [("CUDA_VISIBLE_DEVICES", "1"), ("CUDA_DEVICE_ORDER", "PCI_BUS_ID")];
    let hidden = sandbox.finish(sandbox.command(["suite", "--emulate", "sm_75,sm_80,sm_90"]).envs(second));
    let uuid = text(&hidden.record()["devices"][0], "uuid").to_owned();
    for run in [hidden, sandbox.harness(&format!("suite --emulate sm_75,sm_80,sm_90 --device {uuid}"))] {
        let devices = run.exits(0).record()["devices"].as_array().unwrap().clone();
        assert_eq!(
            devices.iter().map(|it| (text(it, "id"), text(it, "arch"))).collect::<Vec<_>>(),
            [("gpu1", "sm_80")]
        );
    }
    sandbox.run("--device 4").exits(3).says("not among the visible GPUs");
}

#[test]
fn a_full_gpu_fails_alone_and_a_small_one_is_skipped() {
    let sandbox = Sandbox::with_cases(
        "cases: [{name: a, op: conv, input: [1, 1, 600000], filter: [1, 1, 1], stride: 1000, algorithm: kernel/direct, launch: sync}]",
    );
    let run = sandbox.harness("suite --emulate sm_90:free=1MiB,sm_90:memory=2MiB,sm_90").exits(3);
    assert_eq!(run.ends(), ["out_of_memory", "skip:too_big", "pass"]);
    assert_eq!(sandbox.run("--host-memory 64KiB").ends(), ["skip:too_big"]);
}

#[test]
fn an_unmet_requirement_of_a_case_is_a_skip() {
    let ends = |requires: &str| {
        let sandbox = small(&format!("algorithm: kernel/direct, launch: sync, requires: {requires}"));
        sandbox.harness("suite --emulate sm_75:memory=8GiB,sm_90").ends()
    };
    assert_eq!(ends("{arch: '>=sm_80'}"), ["skip:requires", "pass"]);
    assert_eq!(ends("{memory: 10GiB, gpus: 2}"), ["skip:requires", "pass"]);
    assert_eq!(ends("{gpus: 3}"), ["skip:requires", "skip:requires"]);
}

#[test]
fn workers_do_not_inherit_launch_blocking_and_the_rest_is_recorded() {
    let sandbox = small("algorithm: kernel/direct");
    let mut command = sandbox.command(["suite", "--emulate", "sm_90"]);
    let record =
        sandbox.finish(command.env("CUDA_LAUNCH_BLOCKING", "1").env("NVIDIA_TF32_OVERRIDE", "0")).exits(0).record();
    let environment = &record["devices"][0]["environment"];
    assert!(
        environment["NVIDIA_TF32_OVERRIDE"] == "0" && environment["CUDA_LAUNCH_BLOCKING"].is_null(),
        "{environment}"
    );
}

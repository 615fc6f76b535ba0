//! A host that is short of something stops the run, and no test is blamed.

use std::process::Command;

use super::small;
use crate::support::{Finished, HARNESS, Sandbox};

fn under(limit: &str, sandbox: &Sandbox, words: &str) -> Finished {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("ulimit {limit}; exec \"$0\" {words}"), HARNESS]).current_dir(sandbox.path(""));
    sandbox.finish(command.env("XDG_CACHE_HOME", sandbox.path("cache")).env_remove("CUDA_VISIBLE_DEVICES"))
}

#[test]
fn too_few_file_handles_fail_no_test_and_the_run_can_be_resumed() {
    let sandbox = small("algorithm: kernel/direct");
    let mut resumed = 0;
    for handles in (6..40).step_by(2) {
        let words = format!("suite --emulate sm_90,sm_80 --report-dir {handles}");
        let run = under(&format!("-n {handles}"), &sandbox, &words);
        if run.code == 0 {
            continue;
        }
        assert!(!run.exits(3).says("ulimit -n").stdout.contains("FAIL"));
        if sandbox.path(format!("{handles}/results.json")).exists() {
            sandbox.harness(&format!("{words} --resume")).exits(0).says("4 passed");
            resumed += 1;
        }
    }
    assert!(resumed > 0);
    under("-n 64", &sandbox, "suite --emulate sm_90,sm_80").exits(0);
}

#[test]
fn every_command_that_starts_workers_blames_the_host() {
    let sandbox = small("algorithm: kernel/direct, sweep: {n: 1}");
    for command in
        ["shrink suite", "fit suite --vary n", "doctor", "bisect suite --component driver --good 580 --bad 570"]
    {
        under("-n 10", &sandbox, &format!("{command} --emulate sm_90")).exits(3).says("ulimit -n");
    }
}

#[test]
fn a_limit_on_files_or_address_space_that_kills_a_worker_is_no_crash() {
    let copy = Sandbox::with_cases("cases: [{name: a, op: matmul, m: 512, n: 512, k: 1, algorithm: kernel/direct}]");
    let allocation = Sandbox::with_cases("cases: [{name: a, op: allocate, bytes: 4GiB}]");
    for (sandbox, limit, cure) in [(copy, "-f 512", "ulimit -f"), (allocation, "-v 1000000", "ulimit -v")] {
        under(limit, &sandbox, "suite --emulate sm_90").exits(3).says(cure).says(" 0 failed");
        sandbox.run("").exits(0);
    }
}

#[test]
fn a_failure_on_a_host_with_enough_of_everything_stays_a_failure() {
    let sandbox = small("algorithm: kernel/direct");
    under("-n 64", &sandbox, "suite --emulate sm_90,sm_90:broken=context").exits(1);
}

//! `--resume` and `merge` hold a run to all that decides its tests.

use std::fs;

use serde_json::Value;

use super::{ARGS, SCALE, STORE, suite};
use crate::support::Sandbox;

fn selection(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.run(flags).record()["selection"].clone()
}

#[test]
fn a_resume_is_refused_after_any_change_that_decides_a_test() {
    let sandbox = suite(STORE, ARGS, "");
    let resume = |flags: &str| sandbox.run(&format!("--resume --report-dir night {flags}"));
    resume("").exits(0);
    let changes = [
        suite("st.global.u32 [%d], %y;", ARGS, ""),
        suite(STORE, "args: [a, b, d, {u32: 19}]", ""),
        suite(STORE, &format!("{ARGS}, zero: [d]"), ""),
        suite(STORE, ARGS, "repeat: 2,"),
        suite(STORE, ARGS, "expect: {error: CUDA_ERROR_ASSERT},"),
        suite(STORE, ARGS, "env: {CUDA_MODULE_LOADING: EAGER},"),
        suite(STORE, ARGS, "requires: {gpus: 2},"),
        suite(STORE, ARGS, "check: checksum,"),
        suite(STORE, ARGS, "data: random,"),
        suite(STORE, ARGS, "tensors: {a: {offset: 1}},"),
    ];
    let become_like = |other: &Sandbox| {
        for file in ["suite/file.yaml", "suite/scale.ptx"] {
            fs::copy(other.path(file), sandbox.path(file)).unwrap();
        }
    };
    for changed in &changes {
        become_like(changed);
        resume("").exits(2).says("cannot resume");
    }
    become_like(&suite(STORE, ARGS, "description: new, link: 'https://example.com', tags: [new],"));
    resume("--timeout 9").exits(2);
    resume("").exits(0).says("Resuming");
}

#[test]
fn shards_merge_only_if_they_had_the_same_kernel() {
    let sandbox = suite(STORE, ARGS, "sweep: {i: [1, 2]}, seed: $i,");
    sandbox.run("--shard 1/2 --report-dir one").exits(0);
    sandbox.run("--shard 2/2 --report-dir two").exits(0);
    sandbox.write("suite/scale.ptx", SCALE.replace("STORE", &STORE.repeat(2)));
    sandbox.run("--shard 2/2 --report-dir changed").exits(0);
    sandbox.harness("merge one two --report-dir same").exits(0);
    sandbox.harness("merge one changed --report-dir mixed").exits(3);
}

#[test]
fn the_fingerprint_is_the_same_in_another_checkout_and_with_other_memory() {
    assert_eq!(selection(&suite(STORE, ARGS, ""), ""), selection(&suite(STORE, ARGS, ""), ""));
    let sandbox = Sandbox::with_cases(
        "cases: [{name: a, op: matmul, m: 512, n: 512, k: 1, algorithm: kernel/direct, launch: sync, requires: {gpus: 2}}]",
    );
    assert_eq!(selection(&sandbox, "--host-memory 1GiB"), selection(&sandbox, "--host-memory 4MiB"));
    assert_ne!(selection(&sandbox, ""), selection(&sandbox, "--seed 1"));
}

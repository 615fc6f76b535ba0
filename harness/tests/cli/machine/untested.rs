//! What could not be tested is not green. Physical GPUs come from a run's record, made over and merged.

use serde_json::{Value, json};

use super::small;
use crate::support::{Finished, Sandbox, text};

const MATMUL: &str = "op: matmul, m: 4, n: 4, k: 4";
const CONV: &str = "op: conv, input: [1, 2, 6, 6], filter: [3, 2, 3, 3]";

/// Merges the record of `run` as if a physical GPU with this driver had lacked what the run skipped.
fn as_physical(sandbox: &Sandbox, run: &Finished, driver: &str) -> Finished {
    let mut record = run.record();
    (record["devices"][0]["emulated"], record["devices"][0]["driver"]) = (false.into(), driver.into());
    for result in record["results"].as_array_mut().unwrap().iter_mut().filter(|it| it["status"] == "skip") {
        (result["kind"], result["message"]) = ("unavailable".into(), "it was not found".into());
    }
    merge(sandbox, &record)
}

fn merge(sandbox: &Sandbox, record: &Value) -> Finished {
    let _ = std::fs::remove_dir_all(sandbox.path("merged"));
    sandbox.write("made/results.json", record.to_string());
    sandbox.harness("merge made --report-dir merged")
}

/// The flags that the first error gives for leaving tests out.
fn advised_skips(run: &Finished) -> String {
    run.stdout.split_once("leave its tests out with `").unwrap().1.split_once('`').unwrap().0.to_owned()
}

#[test]
fn a_library_that_a_physical_gpu_lacks_is_exit_3_with_the_package_for_its_cuda() {
    let sandbox = small("");
    let run = sandbox.run("").exits(0);
    merge(&sandbox, &run.record()).exits(0);
    for (driver, package) in [("580.65.06", "nvidia-cudnn-cu13"), ("550.54.14", "nvidia-cudnn-cu12")] {
        as_physical(&sandbox, &run, driver).exits(3).says(&format!("`pip install {package}`")).says("`--skip cudnn`");
        let merged = Finished::in_folder(sandbox.path("merged"));
        assert!(merged.read("junit.xml").contains(package) && merged.read("index.html").contains(package));
    }
    as_physical(&sandbox, &sandbox.run("--skip cudnn"), "580.65.06").exits(0);
}

#[test]
fn the_advised_skip_leaves_out_the_library_and_nothing_else() {
    let sandbox = Sandbox::with_cases(&format!(
        "defaults: {{launch: sync}}
cases:
  - {{name: like_cudnn, {CONV}, algorithm: [kernel/direct, cudnn/all, cudnn-legacy/heuristic]}}
  - {{name: mixed, steps: [{{{MATMUL}, algorithm: kernel/direct}}, {{{CONV}, algorithm: cudnn/heuristic}}]}}"
    ));
    let skips = advised_skips(&as_physical(&sandbox, &sandbox.run(""), "580").exits(3));
    assert_eq!(sandbox.run(&skips).exits(0).ends(), ["pass"]);
}

#[test]
fn a_missing_nvrtc_is_named_in_the_result_and_counts_only_against_a_physical_gpu() {
    let sandbox = small("algorithm: kernel/direct, image: [builtin, ptx], launch: sync");
    sandbox.plant(json!([]));
    let run = sandbox.harness("suite --emulate sm_90:driver=550 --toolkit doubles").exits(0);
    assert_eq!(run.results()[1]["lacks"], json!({"library": "nvrtc", "package": "nvidia-cuda-nvrtc-cu12"}));
    let skips = advised_skips(&as_physical(&sandbox, &run, "580").exits(3).says("nvidia-cuda-nvrtc-cu12"));
    assert_eq!(sandbox.run(&skips).exits(0).ends(), ["pass"]);
}

#[test]
fn a_device_that_only_skips_is_exit_3_unless_the_cases_rule_it_out() {
    let run = |keys: &str| {
        small(&format!("dtype: bf16, algorithm: kernel/mma, {keys}")).harness("suite --emulate sm_75,sm_90")
    };
    run("").exits(3).says("on gpu0, no test passed: all were skipped as unsupported");
    run("requires: {arch: '>=sm_80'}").exits(0);
}

#[test]
fn a_dead_card_fails_and_listing_its_failures_as_known_does_not_make_the_run_green() {
    let sandbox = small("algorithm: kernel/direct");
    let run = |flags: &str| sandbox.harness(&format!("suite --emulate sm_90,sm_80:broken=context {flags}"));
    run("").exits(1);
    sandbox.write("known.yaml", "known_failures: [{test: '*', gpu: sm_80, reason: it is dead}]");
    run("--known-failures known.yaml").exits(3).says("on gpu1, no test passed, and every failure is a known one");
    run("--known-failures known.yaml --device 0").exits(0);
}

#[test]
fn a_device_that_skips_all_of_one_shard_is_judged_by_the_merge() {
    let mma = format!("{MATMUL}, dtype: bf16, algorithm: kernel/mma");
    for (second, code) in [(format!("{MATMUL}, algorithm: kernel/direct"), 0), (mma.replace("k: 4", "k: 8"), 3)] {
        let sandbox = Sandbox::with_cases(&format!("cases: [{{name: a, {mma}}}, {{name: b, {second}}}]"));
        for shard in 1..=2 {
            sandbox.harness(&format!("suite --emulate sm_75,sm_90 --shard {shard}/2 --report-dir s/{shard}")).exits(0);
        }
        sandbox.harness("merge s --report-dir merged").exits(code);
    }
}

#[test]
fn a_device_on_which_no_gate_held_is_exit_3_and_a_cold_test_needs_none() {
    let blocked = small("algorithm: kernel/direct, env: {CUDA_LAUNCH_BLOCKING: 1}");
    let run =
        blocked.run("").exits(3).says("ordering could never be tested").says("`--skip ::async --skip ::concurrent`");
    assert_eq!(run.results()[1]["ordering_tested"], false);
    assert!(run.results()[1]["notes"].to_string().contains("went unnoticed"));
    blocked.run("--skip ::async --skip ::concurrent").exits(0);
    assert_eq!(small("algorithm: kernel/direct").run("").exits(0).results()[1]["ordering_tested"], true);
    small("algorithm: kernel/direct, launch: async, cold: true").run("").exits(0);
}

#[test]
fn a_filter_or_tag_that_matches_nothing_is_exit_3_although_another_matches() {
    let sandbox = small("tags: [smoke], sweep: {n: 1}");
    for command in ["run", "run --list", "reference", "shrink", "fit --vary n", "plan --arch sm_90", "bisect --good a"]
    {
        let refuses = |flags: &str| sandbox.harness(&format!("{command} suite {flags}")).exits(3);
        refuses("--filter direct --filter cudnn/heurstic").says("did you mean `cudnn/heuristic`?");
        refuses("--tag smoke,smoek").says("--tag `smoek` matches no case; did you mean `smoke`?");
    }
    assert!(!sandbox.path("reports").exists());
    sandbox.run("--filter direct --filter cudnn/heuristic --tag smoke --skip absent").exits(0);
    sandbox.write("empty/notes.txt", "");
    sandbox.run("empty").exits(2).says("holds no .yaml");
}

#[test]
fn no_driver_is_exit_3_where_a_gpu_was_plainly_wanted() {
    let sandbox = small("algorithm: kernel/direct, launch: sync, sweep: {n: 1}");
    let run = |words: &str, variable: Option<(&str, &str)>| {
        sandbox.finish(sandbox.command(words.split(' ')).env_remove("NVIDIA_VISIBLE_DEVICES").envs(variable))
    };
    if !text(&run("suite", None).record()["devices"][0], "name").starts_with("Emulated") {
        return eprintln!("this machine has a GPU");
    }
    // The folder has no wheel, so an install would give another error.
    let flags = ["--device 0", "--toolkit cudnn=9.10 --wheels suite", "--toolkit cublas=12.9 --wheels suite"];
    for (command, flags) in ["run", "shrink", "fit --vary n"].iter().flat_map(|it| flags.map(|flags| (it, flags))) {
        run(&format!("{command} suite {flags}"), None).exits(3).says("asks for a physical GPU");
    }
    run("suite --device 0 --emulate sm_90", None).exits(0);
    for variable in [("CUDA_VISIBLE_DEVICES", "0"), ("NVIDIA_VISIBLE_DEVICES", "all")] {
        run("suite", Some(variable)).exits(3).says(variable.0).says("--emulate");
        run("suite --emulate sm_90", Some(variable)).exits(0);
    }
    for value in ["", "-1"] {
        run("suite", Some(("CUDA_VISIBLE_DEVICES", value))).exits(3).says("may hide them all");
    }
    for value in ["", "void", "none"] {
        run("suite", Some(("NVIDIA_VISIBLE_DEVICES", value))).exits(0);
    }
}

#[test]
fn a_kernel_of_the_users_that_nothing_could_compile_is_exit_3_on_an_emulated_device_too() {
    let sandbox = Sandbox::with_cases(&format!(
        "cases: [{{name: own, {MATMUL}, algorithm: [kernel/direct, custom],
                   kernel: {{source: own.cu, entry: own, grid: 1, block: 1, args: [a, b, d]}}}},
                 {{name: ours, {MATMUL}, algorithm: kernel/direct, image: cubin}}]"
    ));
    sandbox.write("suite/own.cu", "syntax error");
    // This toolkit has no NVRTC.
    sandbox.plant(json!([]));
    let run = sandbox.run("--toolkit doubles").exits(3).says("`pip install nvidia-cuda-nvrtc");
    let rest = sandbox.run(&format!("--toolkit doubles {}", advised_skips(&run))).exits(0);
    assert!(rest.ends().contains(&"skip:unavailable".to_owned()));
}

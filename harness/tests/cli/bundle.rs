//! `bundle`, on the stand-in libraries and on a kernel with a planted fault.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, text};

const CONV: &str = "op: conv, input: [1, 2, 5, 5], filter: [3, 2, 3, 3], algorithm: cudnn/heuristic";
const MATMUL: &str = "op: matmul, m: 3, n: 5, k: 16, algorithm: cublaslt/heuristic";
/// `d[i] = a[i] * b[0]`, but thread 7 adds 1.
const FAULTY: &str = ".version 7.0
.target sm_70
.address_size 64
.visible .entry scale(.param .u64 a, .param .u64 b, .param .u64 d)
{
  .reg .pred %p; .reg .b32 %i; .reg .f32 %x, %y; .reg .b64 %a, %b, %d;
  ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; ld.param.u64 %d, [d]; mov.u32 %i, %tid.x;
  mad.wide.u32 %a, %i, 4, %a; mad.wide.u32 %d, %i, 4, %d;
  ld.global.f32 %x, [%a]; ld.global.f32 %y, [%b]; mul.rn.f32 %x, %x, %y;
  setp.eq.u32 %p, %i, 7; @%p add.rn.f32 %x, %x, 0f3F800000;
  st.global.f32 [%d], %x;
  ret;
}";

/// An archive, unpacked by the system's `tar` far from the run.
struct Unpacked {
    far: Sandbox,
    said: Value,
}

impl Unpacked {
    fn of(sandbox: &Sandbox, arguments: &str) -> Self {
        let (far, said) = (Sandbox::new(), sandbox.harness(&format!("bundle --json {arguments}")).exits(0));
        let said = said.json_lines().remove(0);
        let archive = far.path("archive");
        fs::rename(sandbox.path(text(&said, "archive")), &archive).unwrap();
        far.finish(Command::new("tar").args(["--strip-components=1", "-xzf"]).arg(archive).current_dir(far.path("")))
            .exits(0);
        Self { far, said }
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.far.path(name)).unwrap()
    }

    fn tensors(&self) -> Vec<&str> {
        let files = self.said["files"].as_array().unwrap().iter().map(|file| file.as_str().unwrap());
        files.filter_map(|file| file.strip_suffix(".npy")).collect()
    }

    fn floats(&self, name: &str) -> Vec<f32> {
        npyz::NpyFile::new(File::open(self.far.path(format!("{name}.npy"))).unwrap()).unwrap().into_vec().unwrap()
    }

    fn differences(&self, one: &str, other: &str) -> Vec<usize> {
        let (one, other) = (self.floats(one), self.floats(other));
        assert_eq!(one.len(), other.len());
        (0..one.len()).filter(|&at| one[at] != other[at]).collect()
    }

    #[track_caller]
    fn says(self, words: &str) -> Self {
        assert!(self.said["notes"].to_string().contains(words), "no {words:?} in {}", self.said);
        assert!(self.read("README.md").contains(words));
        self
    }

    fn follow_the_readme(&self) -> Finished {
        let readme = self.read("README.md");
        self.far.harness(readme.lines().find_map(|line| line.strip_prefix("    harness run ")).unwrap())
    }
}

/// Leaves the run in `run`.
fn failed(keys: &str, fault: Value) -> Sandbox {
    let sandbox = Sandbox::with_cases(&format!("defaults: {{launch: sync}}\ncases: [{{name: a, {keys}}}]"));
    sandbox.plant(json!([fault]));
    sandbox.run("--toolkit doubles --report-dir run").exits(1);
    sandbox
}

fn faulty_kernel(flags: &str) -> Sandbox {
    let sandbox = Sandbox::with_cases(
        "cases: [{name: ../../a, op: matmul, m: 20, n: 1, k: 1, algorithm: custom,
                  kernel: {source: ../scale.ptx, entry: scale, grid: 1, block: 20, args: [a, b, d]}}]",
    );
    sandbox.write("scale.ptx", FAULTY);
    sandbox.harness(&format!("suite --report-dir run {flags}")).exits(1);
    sandbox
}

fn failure_folder(sandbox: &Sandbox) -> PathBuf {
    fs::read_dir(sandbox.path("run/failures")).unwrap().next().unwrap().unwrap().path()
}

#[test]
fn a_kernels_output_differs_exactly_at_its_fault_and_its_case_runs_anywhere() {
    let sandbox = faulty_kernel("--emulate sm_75 --filter ::sync");
    fs::remove_file(sandbox.path("scale.ptx")).unwrap();
    let folder = failure_folder(&sandbox);
    let bundle = Unpacked::of(&sandbox, &format!("'{}'", folder.display())).says("with the same output bits");
    assert_eq!(bundle.tensors(), ["inputs/a", "inputs/b", "expected/d", "actual/d"]);
    assert_eq!(bundle.differences("actual/d", "expected/d"), [7]);
    let b = bundle.floats("inputs/b")[0];
    assert_eq!(bundle.floats("expected/d"), Vec::from_iter(bundle.floats("inputs/a").iter().map(|a| a * b)));
    assert_eq!(bundle.read("case.yaml"), fs::read_to_string(folder.join("case.yaml")).unwrap());

    drop(sandbox);
    let again = bundle.follow_the_readme().exits(1);
    assert_eq!((again.ends(), &again.record()["devices"][0]["arch"]), (vec!["mismatch".to_owned()], &json!("sm_75")));
    Unpacked::of(&bundle.far, "case.yaml --emulate sm_75").says("No run's record").says("failed with `mismatch`");
}

#[test]
fn a_librarys_output_differs_exactly_at_its_fault_with_the_runs_toolkit_from_any_folder() {
    for (keys, output, middle) in [(format!("{CONV}, dtype: bf16, layout: nhwc"), "y", 13), (MATMUL.to_owned(), "d", 7)]
    {
        let sandbox = failed(&keys, json!({"fault": "wrong_element"}));
        let bundle = Unpacked::of(&Sandbox::new(), &format!("'{}'", sandbox.path("run").display()));
        assert_eq!(bundle.differences(&format!("actual/{output}"), &format!("expected/{output}")), [middle]);
        assert!(bundle.read("case.yaml").contains("pin:") && bundle.read("versions.json").contains("build_id"));
        assert_eq!(bundle.follow_the_readme().ends(), ["mismatch"]);
    }
}

#[test]
fn the_tensors_are_those_of_the_data_set_and_the_step_that_failed() {
    let steps = format!("steps: [{{{MATMUL}}}, {{{CONV}}}, {{{MATMUL}}}]");
    let bundle = Unpacked::of(&failed(&steps, json!({"fault": "silent_tf32", "operation": "convolution"})), "run");
    assert_eq!(bundle.tensors(), ["inputs/x", "inputs/w", "expected/y", "actual/y"]);
    let result: Value = bundle.read("result.json").parse().unwrap();
    let mismatch = &result["recorded"]["mismatch"];
    assert!(mismatch["data"] == result["tensors"][0]["data"] && mismatch["data"] != "exact");
    let index = |axis: usize| mismatch["worst_index"][axis].as_u64().unwrap() as usize;
    for name in ["actual", "expected"] {
        let value = bundle.floats(&format!("{name}/y"))[index(1) * 9 + index(2) * 3 + index(3)];
        assert_eq!(value, text(mismatch, name).parse::<f32>().unwrap());
    }
}

#[test]
fn the_log_is_narrowed_to_the_call_at_fault_and_a_right_output_is_left_out() {
    for (keys, entry) in [(CONV, "function cudnnBackendExecute() called"), (MATMUL, "[Error][cublasLtMatmul]")] {
        let bundle = Unpacked::of(&failed(keys, json!({"fault": "logged_error"})), "run").says("no actual output");
        let count = |file| bundle.read(file).matches(entry).count();
        assert!(count("api.log") == 1 && count("api-whole.log") > 2, "{}", bundle.read("api.log"));
        assert!(bundle.tensors().iter().all(|name| !name.starts_with("actual")));
    }
}

#[test]
fn a_crash_has_inputs_and_no_output() {
    let bundle = Unpacked::of(&failed(CONV, json!({"fault": "crash"})), "run").says("no actual output");
    assert_eq!(bundle.tensors(), ["inputs/x", "inputs/w", "expected/y"]);
    assert_eq!(bundle.said["reproduced"], true);
}

#[test]
fn bits_that_vary_come_as_two_outputs() {
    let sandbox = failed(&format!("{CONV}, repeat: 4, data: random"), json!({"fault": "bits_vary"}));
    let bundle = Unpacked::of(&sandbox, "run").says("`nondeterministic`");
    assert!(!bundle.differences("actual/y.first", "actual/y.second").is_empty());
}

#[test]
fn a_failure_that_does_not_come_back_has_no_tensors() {
    let sandbox = failed(CONV, json!({"fault": "wrong_element", "once": true}));
    let bundle = Unpacked::of(&sandbox, "run").says("did NOT come back");
    assert_eq!((&bundle.said["reproduced"], bundle.tensors().len()), (&json!(false), 0));
    assert!(bundle.read("README.md").contains("y is wrong in 1 of 27 elements"));

    sandbox.plant(json!([{"fault": "execution_failed"}]));
    let other =
        Unpacked::of(&sandbox, "run").says("the run failed with `mismatch`, but the replay failed with `device_error`");
    assert_eq!(other.said["reproduced"], false);
}

#[test]
fn flags_choose_another_machine_and_a_machine_that_has_gone_still_gives_an_archive() {
    let sandbox = failed(CONV, json!({"fault": "wrong_element", "arch": 90}));
    Unpacked::of(&sandbox, "run --emulate sm_80").says("did NOT come back").says("in the replay Emulated sm_80");
    sandbox.harness("bundle run --emulate sm_90 --device 5").exits(3).says("not among the visible GPUs");
    let mut run = Finished::in_folder(sandbox.path("run")).record();
    (run["devices"][0]["emulated"], run["devices"][0]["uuid"]) = (false.into(), "GPU-gone".into());
    run["results"][0]["replay"] = "harness run case.yaml --device GPU-gone".into();
    sandbox.write("run/results.json", run.to_string());
    let bundle = Unpacked::of(&sandbox, "run").says("NOT replayed");
    assert!(bundle.said["reproduced"].is_null() && bundle.tensors().is_empty());
}

#[test]
fn tensors_past_the_limit_are_left_out() {
    let sandbox = faulty_kernel("--emulate sm_90 --filter ::sync");
    assert_eq!(Unpacked::of(&sandbox, "run --tensor-limit 244").tensors().len(), 4);
    assert!(Unpacked::of(&sandbox, "run --tensor-limit 243").says("--tensor-limit is").tensors().is_empty());
}

#[test]
fn one_of_several_failures_has_to_be_chosen() {
    let sandbox = faulty_kernel("--emulate sm_75,sm_90");
    sandbox.harness("bundle run").exits(2).says("4 in run could be meant. Choose with --filter").says("::async::gpu1");
    sandbox.harness("bundle run --filter nothing").exits(2).says("matches no failure");
    let bundle = Unpacked::of(&sandbox, "run --filter async::gpu1");
    assert_eq!(bundle.differences("actual/d", "expected/d"), [7]);
    let versions: Value = bundle.read("versions.json").parse().unwrap();
    assert_eq!(["recorded", "replay"].map(|it| text(&versions[it]["devices"][0], "arch")), ["sm_90"; 2]);
}

#[test]
fn a_refusal_changes_no_file_and_leaves_none() {
    let sandbox = faulty_kernel("--emulate sm_90 --filter ::sync");
    sandbox.write("out/taken.tar.gz", "mine");
    sandbox.harness("bundle run --out out/taken.tar.gz").exits(2).says("exists already");
    sandbox.harness("bundle run --out out/none/new.tar.gz").exits(3).says("folder does not exist");
    sandbox.harness("bundle suite --out out/new.tar.gz").exits(2).says("holds no run and no case.yaml");
    sandbox.write("scale.ptx", FAULTY.replace("0f3F800000", "0f00000000"));
    sandbox.harness("bundle suite/file.yaml --emulate sm_90 --out out/new.tar.gz").exits(3).says("no failure to pack");
    assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(sandbox.path("out/taken.tar.gz")).unwrap(), "mine");
}

#[test]
fn bits_are_not_compared_with_a_run_of_other_generated_data() {
    let sandbox = Sandbox::with_cases(&format!("cases: [{{name: a, {CONV}, launch: sync}}]"));
    sandbox.plant(json!([{"fault": "wrong_element"}]));
    let run = sandbox.run("--toolkit doubles").exits(1);
    Unpacked::of(&sandbox, "reports/latest").says("same output bits");
    let mut record = run.record();
    (record["data_version"], record["results"][0]["digest"]) = (json!(999), json!("0"));
    sandbox.write("reports/latest/results.json", record.to_string());
    assert!(!Unpacked::of(&sandbox, "reports/latest").says("other data").read("README.md").contains("output bits"));
}

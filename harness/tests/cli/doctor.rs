//! `harness doctor`, and NVML. Each finding is planted beside a healthy twin.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::time::Duration;

use gpu::nvml::{Events, Nvml};
use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, text};

const NVML: &str = "libnvidia-ml.so.1";
const CUBLAS: [&str; 2] = ["libcublas.so.12", "libcublasLt.so.12"];

/// Puts doubles under these names in a folder, with their settings.
fn install(sandbox: &Sandbox, folder: &str, names: &[&str], settings: Value) {
    sandbox.write(&format!("{folder}/double.json"), settings.to_string());
    let built = std::env::current_exe().unwrap().with_file_name("libdoubles.so");
    for name in names {
        fs::copy(&built, sandbox.path(folder).join(name)).unwrap();
    }
}

/// With a toolkit that holds an NVML double of these GPUs, and nothing else.
fn machine(gpus: Value) -> Sandbox {
    let sandbox = Sandbox::new();
    install(&sandbox, "toolkit", &[NVML], json!({"nvml": {"gpus": gpus}}));
    sandbox
}

fn doctor(sandbox: &Sandbox, flags: &str, variables: &[(&str, &str)]) -> Finished {
    let mut command = sandbox.command(["doctor", "--json"]);
    command.args(flags.split(' ')).env_clear().env("XDG_CACHE_HOME", sandbox.path("cache"));
    sandbox.finish(command.envs(variables.iter().copied()))
}

/// Each as `level kind: message`, apart from the libraries that are not there.
fn findings(run: &Finished) -> Vec<String> {
    let report = run.json_lines().remove(0);
    let all = report["findings"].as_array().unwrap().iter().filter(|it| it["kind"] != "library_absent");
    let describe = |finding: &Value| {
        assert!(!text(finding, "cure").is_empty());
        format!("{} {}: {}", text(finding, "level"), text(finding, "kind"), text(finding, "message"))
    };
    all.map(describe).collect()
}

/// There is one finding for each of the texts, and no other.
#[track_caller]
fn finds(run: &Finished, expected: &[&str]) {
    let found = findings(run);
    let has = |text: &&str| found.iter().any(|finding| finding.contains(text));
    assert!(found.len() == expected.len() && expected.iter().all(has), "{found:#?}");
}

#[test]
fn a_healthy_emulated_machine_is_exit_0_says_so_and_leaves_no_folder() {
    let sandbox = machine(json!([{}, {}]));
    let flags = "--emulate sm_75,sm_90 --toolkit toolkit";
    let run = doctor(&sandbox, flags, &[]).exits(0);
    finds(&run, &[]);
    let gpu = &run.json_lines()[0]["devices"][1];
    assert_eq!([&gpu["kernel"], &gpu["emulated"], &gpu["health"]["ecc"]], [&json!("pass"), &json!(true), &json!(true)]);
    sandbox.harness(&format!("doctor {flags}")).exits(0).says("can run on gpu0, gpu1. The devices are emulated");
    assert!(!sandbox.path("reports").exists());
}

#[test]
fn without_a_usable_driver_it_is_exit_3_and_still_examines_libraries_and_hardware() {
    let sandbox = machine(json!([{"name": "Tesla T4", "arch": 75}]));
    install(&sandbox, "toolkit", &CUBLAS, json!({"nvml": {"gpus": [{"name": "Tesla T4", "arch": 75}]}}));
    sandbox.write("toolkit/libcuda.so.1", "not a library");
    let run = sandbox.harness("doctor --toolkit toolkit").exits(3);
    run.says("driver is not usable").says("cuBLAS 12.9.1").says("Tesla T4").says("cannot run on a GPU");
    if !std::path::Path::new("/proc/driver/nvidia").exists() {
        fs::remove_file(sandbox.path("toolkit/libcuda.so.1")).unwrap();
        sandbox.harness("doctor --toolkit toolkit").exits(3).says("driver").says("cuBLAS 12.9.1");
    }
}

#[test]
fn a_gpu_that_runs_no_kernel_is_exit_3_unless_it_is_left_out() {
    let sandbox = machine(json!([{"lost": true}, {}, {}, {}]));
    let flags = "--toolkit toolkit --emulate sm_90:broken=lost,sm_90:broken=context,sm_90:free=0,sm_90";
    let expected = [
        "error gpu_broken: gpu0 cannot be initialised",
        "error nvml: NVML cannot tell gpu0's health",
        "error kernel: the small kernel test did not pass on gpu1",
        "error kernel: the small kernel test did not pass on gpu2",
    ];
    finds(&doctor(&sandbox, flags, &[]).exits(3), &expected);
    finds(&doctor(&sandbox, &format!("{flags} --device 3"), &[]).exits(0), &[]);
    finds(&doctor(&sandbox, &format!("{flags} --device 4"), &[]).exits(3), &["not among the visible GPUs"]);
}

#[test]
fn memory_in_use_is_named_with_its_holders_largest_first() {
    let processes = json!([{"pid": 7, "name": "/usr/bin/Xorg", "bytes": 1 << 27, "kind": "graphics"},
                           {"pid": 4121, "name": "/venv/bin/python", "bytes": 10_u64 << 30}]);
    let sandbox = machine(json!([{"processes": processes}, {"processes": [processes[0]], "reserved": 1 << 30}]));
    let holders = "gpu0 has only 5.88 GiB free of 16.00 GiB; 10.12 GiB is in use by python (pid 4121, 10.00 GiB), Xorg";
    finds(&doctor(&sandbox, "--emulate sm_90,sm_90 --toolkit toolkit", &[]).exits(0), &[holders]);
}

#[test]
fn nvml_is_matched_by_uuid_before_index() {
    let second = "GPU-e0010000-0000-4000-8000-656d75475055";
    let sandbox = machine(json!([{"uuid": second, "ecc_uncorrected": 2}, {"uuid": "GPU-other"}]));
    finds(&doctor(&sandbox, "--emulate sm_90,sm_90 --device 1 --toolkit toolkit", &[]), &["gpu1 has had 2"]);
}

#[test]
fn ecc_throttling_and_compute_mode_are_found_on_the_gpu_that_has_them() {
    let sandbox = machine(json!([
        {"ecc_uncorrected": 2, "ecc_corrected": 5, "remap_failure": true, "throttle": 0x48, "temperature": 93},
        {"ecc": false, "retired_pending": true, "throttle": 0x84, "compute_mode": 3},
        {"remap_pending": true, "throttle": 0x8, "compute_mode": 2},
        {"throttle": 0x3},
        {"ecc": null, "throttle": null, "temperature": null, "compute_mode": null, "total": null, "processes": null},
    ]));
    let expected = [
        "error ecc: gpu0 has had 2 uncorrected",
        "note ecc: gpu0 has had 5 corrected",
        "error ecc: gpu0 has a bad row",
        "warning throttling: gpu0 is throttled by thermal slowdown, at 93 °C",
        "note ecc: gpu1 has ECC turned off",
        "warning ecc: gpu1 has bad memory",
        "note throttling: gpu1 is throttled by its power cap",
        "warning throttling: gpu1 is throttled by the power brake",
        "note compute_mode: gpu1 is in exclusive mode",
        "warning ecc: gpu2 has bad memory",
        "warning throttling: gpu2 is throttled by hardware slowdown",
        "error compute_mode: gpu2 is in prohibited mode",
    ];
    finds(&doctor(&sandbox, "--emulate sm_90,sm_90,sm_90,sm_90,sm_90 --toolkit toolkit", &[]), &expected);
}

#[test]
fn an_nvml_that_does_not_start_is_a_finding_and_no_obstacle() {
    let sandbox = Sandbox::new();
    install(&sandbox, "toolkit", &[NVML], json!({"nvml": {"init_error": 18}}));
    let run = doctor(&sandbox, "--emulate sm_90:free=1GiB --toolkit toolkit", &[]).exits(0);
    finds(&run, &["Driver/library version mismatch", "15.00 GiB is in use by another process (emulated)"]);
}

#[test]
fn a_library_for_a_newer_cuda_than_the_drivers_is_found() {
    let sandbox = Sandbox::new();
    install(&sandbox, "toolkit", &["libcublas.so.13", "libcublasLt.so.13"], json!({"cublas_version": 130100}));
    let run = doctor(&sandbox, "--emulate sm_90:driver=575 --toolkit toolkit", &[]).says("to 580 or later");
    finds(&run, &["cuBLAS 13.1.0 is for CUDA 13, which is newer than driver 575 (CUDA 12.9)", "cuBLASLt 13.1.0"]);
    finds(&doctor(&sandbox, "--emulate sm_90:driver=580 --toolkit toolkit", &[]), &[]);
}

#[test]
fn halves_of_two_cublas_installs_and_hidden_copies_are_found() {
    let sandbox = Sandbox::new();
    install(&sandbox, "new", &CUBLAS, json!({}));
    install(&sandbox, "old", &CUBLAS, json!({"cublas_version": 120405}));
    fs::create_dir(sandbox.path("half")).unwrap();
    symlink("../old/libcublasLt.so.12", sandbox.path("half").join(CUBLAS[1])).unwrap();
    let run = |flags: &str, path| doctor(&sandbox, &format!("--emulate sm_90{flags}"), &[("LD_LIBRARY_PATH", path)]);

    finds(&run(" --toolkit new", "old"), &[]);
    finds(&run(" --toolkit new", "half"), &["warning mixed_versions: mixed versions: through LD_LIBRARY_PATH"]);
    let hidden = format!("hides {}", sandbox.path("old").join(CUBLAS[0]).canonicalize().unwrap().display());
    assert!(findings(&run("", "new:old")).iter().any(|it| it.starts_with("note shadowed") && it.contains(&hidden)));
    symlink("../new/libcublas.so.12", sandbox.path("half").join(CUBLAS[0])).unwrap();
    finds(&run(" --toolkit half", "").says("(12.9.1)").says("(12.4.5)"), &["error mixed_versions"]);
}

#[test]
fn a_sub_library_of_another_cudnn_on_the_path_is_found() {
    let sandbox = Sandbox::new();
    install(&sandbox, "toolkit", &["libcudnn.so.9"], json!({}));
    for release in ["9.29.0", "9.10.2"] {
        sandbox.write(&format!("{release}/libcudnn_cnn.so.{release}"), "");
        symlink(format!("libcudnn_cnn.so.{release}"), sandbox.path(release).join("libcudnn_cnn.so.9")).unwrap();
    }
    let run = |path| doctor(&sandbox, "--emulate sm_90 --toolkit toolkit", &[("LD_LIBRARY_PATH", path)]);
    finds(&run("9.10.2"), &["parts of different cuDNNs, 9.10.2"]);
    finds(&run("9.29.0"), &[]);
}

#[test]
fn a_library_that_crashes_or_hangs_on_loading_is_a_finding() {
    let sandbox = Sandbox::new();
    for (name, body) in [("libcudnn.so.9", "abort();"), ("libnvrtc.so.12", "for (;;) pause();")] {
        let includes = "#include <stdlib.h>\n#include <unistd.h>\n";
        sandbox.write("toolkit/a.c", format!("{includes}__attribute__((constructor)) void start(void) {{ {body} }}"));
        let mut cc = Command::new("cc");
        assert!(
            cc.args(["-shared", "-fPIC", "a.c", "-o", name])
                .current_dir(sandbox.path("toolkit"))
                .status()
                .unwrap()
                .success()
        );
    }
    let run = doctor(&sandbox, "--emulate sm_90 --toolkit toolkit --timeout 3", &[]).exits(3);
    run.says("libcudnn.so.9: the worker died of SIGABRT").says("libnvrtc.so.12: no result within 3 s");
}

#[test]
fn surprising_variables_and_stubs_on_the_path_are_found() {
    let sandbox = machine(json!([{}]));
    sandbox.write("lib/stubs/libcuda.so", "");
    let run = |value, path| {
        let variables = [("CUDA_LAUNCH_BLOCKING", value), ("LD_LIBRARY_PATH", path)];
        doctor(&sandbox, "--emulate sm_90 --toolkit toolkit", &variables).exits(0)
    };
    finds(&run("1", "lib/stubs"), &["warning environment: CUDA_LAUNCH_BLOCKING", "warning stubs"]);
    finds(&run("0", "lib"), &[]);
}

#[test]
fn a_requirement_is_held_against_a_real_call_of_the_library() {
    let sandbox = Sandbox::new();
    let run = |require: &str| doctor(&sandbox, &format!("--emulate sm_90 --toolkit toolkit --require {require}"), &[]);
    install(&sandbox, "toolkit", &CUBLAS, json!({}));
    finds(&run("gpus").exits(3), &["emulated devices do not count"]);
    finds(&run("cublas").exits(3), &["ran a test double"]);
    install(&sandbox, "toolkit", &[], json!({"faults": [{"fault": "wrong_element"}]}));
    finds(&run("cublas").exits(3), &["ran a test double", "the small cublas test did not pass on gpu0"]);
}

#[test]
fn events_arrive_with_their_gpu_and_meaning_and_not_before() {
    let sandbox = Sandbox::new();
    let [fell, flipped] = ["fell", "flipped"].map(|name| sandbox.path(name));
    let gpus = json!([
        {"uuid": "GPU-a", "events": null},
        {"uuid": "GPU-b", "ecc": false, "events": [{"xid": 79, "when_file_exists": fell}]},
        {"uuid": "GPU-c", "events": [{"ecc": "double", "when_file_exists": flipped}]},
    ]);
    install(&sandbox, "toolkit", &[NVML], json!({"nvml": {"gpus": gpus}}));
    let events = Events::watch(&Nvml::load(&sandbox.path("toolkit").join(NVML)).unwrap());
    assert_eq!(events.watched, ["GPU-b", "GPU-c"]);
    assert_eq!(events.next(Duration::from_millis(50)), None);
    for (file, uuid, text) in
        [(fell, "GPU-b", "Xid 79: the GPU has fallen off the bus"), (flipped, "GPU-c", "an uncorrected ECC error")]
    {
        fs::write(file, "").unwrap();
        let event = events.next(Duration::from_secs(60)).unwrap();
        assert_eq!((event.uuid.as_str(), event.text.as_str()), (uuid, text));
    }
}

#[test]
fn any_error_is_exit_3_although_the_small_kernel_passed() {
    let sandbox = Sandbox::new();
    install(&sandbox, "toolkit", &CUBLAS, json!({}));
    doctor(&sandbox, "--emulate sm_90:driver=535 --toolkit toolkit", &[]).exits(0);
    let report = doctor(&sandbox, "--emulate sm_90:driver=520 --toolkit toolkit", &[]).exits(3).json_lines().remove(0);
    assert_eq!((&report["devices"][0]["kernel"], &report["tests_can_run"]), (&json!("pass"), &json!(false)));
}

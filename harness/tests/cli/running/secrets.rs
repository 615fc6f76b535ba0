//! No value of a variable that does not steer CUDA, and no credential of an index, is ever written or printed.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::{Finished, Sandbox};

const SECRET: &str = "hunter2-secret";
const SECRET_NAMES: [&str; 5] =
    ["NVIDIA_API_KEY", "CUDA_REPO_PASSWORD", "CUDNN_TOKEN", "CUDA_VISIBLE_DEVICES_KEY", "LD_LICENSE"];
const STEERING: &str = "\"NVIDIA_TF32_OVERRIDE\":\"0\"";
const RUN: &str = "suite --emulate sm_90 --toolkit doubles";

fn failing() -> Sandbox {
    let sandbox = Sandbox::with_cases(
        "cases: [{name: a, op: conv, input: [1, 2, 5], filter: [7, 2, 3], algorithm: cudnn/heuristic, launch: sync}]",
    );
    sandbox.plant(json!([{"fault": "wrong_element", "filters": 7}]));
    sandbox
}

/// With the secrets set, none of which it may print.
fn harness(sandbox: &Sandbox, arguments: &str) -> Finished {
    let mut command = sandbox.command(arguments.split(' '));
    let finished = sandbox.finish(command.envs(SECRET_NAMES.map(|it| (it, SECRET))).env("NVIDIA_TF32_OVERRIDE", "0"));
    assert!(!finished.stdout.contains(SECRET) && !finished.stderr.contains(SECRET), "{arguments}");
    finished
}

/// Of a file, an archive, or all in a folder.
fn all_text(path: &Path) -> String {
    let mut bytes = Vec::new();
    for file in walkdir::WalkDir::new(path).into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file()) {
        let mut content = fs::File::open(file.path()).unwrap();
        if file.path().extension().is_some_and(|it| it == "gz") {
            flate2::read::GzDecoder::new(content).read_to_end(&mut bytes).unwrap();
        } else {
            content.read_to_end(&mut bytes).unwrap();
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[track_caller]
fn has_only_the_steering_variable(sandbox: &Sandbox, path: &str) {
    let text = all_text(&sandbox.path(path));
    assert!(text.contains("NVIDIA_TF32_OVERRIDE") && !text.contains(SECRET), "{path}");
}

#[test]
fn only_variables_that_steer_cuda_are_recorded() {
    let sandbox = failing();
    sandbox.harness(&format!("{RUN} --report-dir before")).exits(1);
    harness(&sandbox, &format!("{RUN} --report-dir run --baseline before --json")).exits(1).says(STEERING);
    harness(&sandbox, "bundle run --out report.tar.gz").exits(0);
    for path in ["run", "run/changes.md", "run/journal.jsonl", "report.tar.gz"] {
        has_only_the_steering_variable(&sandbox, path);
    }
    for doctor in ["doctor", "doctor --json"] {
        harness(&sandbox, &format!("{doctor} --emulate sm_90 --toolkit doubles")).says("NVIDIA_TF32_OVERRIDE");
    }
}

#[test]
fn what_an_older_run_recorded_is_never_repeated() {
    let sandbox = failing();
    harness(&sandbox, &format!("{RUN} --report-dir old")).exits(1);
    for file in ["old/results.json", "old/journal.jsonl"] {
        let text = fs::read_to_string(sandbox.path(file)).unwrap();
        assert!(text.contains(STEERING));
        sandbox.write(file, text.replace(STEERING, &format!("\"NVIDIA_API_KEY\":\"{SECRET}\",{STEERING}")));
    }
    harness(&sandbox, "merge old --report-dir merged").exits(1);
    harness(&sandbox, "merge old/journal.jsonl --report-dir from-journal --json").exits(1);
    harness(&sandbox, "suite --emulate sm_90 --toolkit old --baseline old --report-dir new").exits(1);
    harness(&sandbox, "compare old new --json").says("setups");
    harness(&sandbox, "bundle old --out report.tar.gz").exits(0);
    harness(&sandbox, &format!("{RUN} --report-dir old --resume")).exits(1);
    for path in ["merged", "from-journal", "new", "report.tar.gz", "old"] {
        has_only_the_steering_variable(&sandbox, path);
    }
}

#[test]
fn the_credentials_of_an_index_are_not_repeated_from_pip_or_from_a_flag() {
    let sandbox = Sandbox::new();
    let url = format!("https://me:{SECRET}@index.example/{SECRET}/simple?token={SECRET}");
    let pip = format!(
        "#!/bin/sh\ncase \"$*\" in --version) exit;; *0.0.0.0.1) echo '(from versions: 13.1.0.3)' >&2; exit 1;; esac\n\
         echo 'Looking in indexes: {url}'; echo 'ERROR: 401 for {url}' >&2; exit 1\n"
    );
    // A child writes it, since a file that another thread's fork holds open for writing cannot be run.
    sandbox.write("script", pip);
    sandbox.finish(Command::new("install").args(["-D", "script", "bin/pip"]).current_dir(sandbox.path(""))).exits(0);
    let install = |spec: &str, code| {
        let mut command = sandbox.command(format!("toolkit install {spec}").split(' '));
        command.env("PATH", sandbox.path("bin")).env("HARNESS_TOOLKITS", "cache").env_remove("HARNESS_WHEELS");
        let finished = sandbox.finish(&mut command).exits(code).says("https://index.example/");
        assert!(!finished.stderr.contains(SECRET), "{}", finished.stderr);
        finished
    };
    install("cublas=13.1", 3).says("Looking in indexes").says("401");
    install(&format!("cublas=13.1 --wheels {url}"), 3);
    install(&url, 2);
}

//! Files that are the user's stay as they are, and wrong ones are refused unread.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use crate::support::{HARNESS, Sandbox, text};

const CASE: &str = "cases: [{name: a, op: matmul, m: 2, n: 2, k: 2, algorithm: kernel/direct, launch: sync}]";
const OWN: &str = "my own work\n";

#[track_caller]
fn is_untouched(sandbox: &Sandbox, file: &str) {
    assert_eq!(fs::read_to_string(sandbox.path(file)).unwrap(), OWN, "{file}");
}

#[test]
fn a_report_folder_may_hold_the_users_files_but_none_that_would_be_overwritten() {
    let sandbox = Sandbox::with_cases(CASE);
    sandbox.write("run/notes.html", OWN);
    sandbox.write("merged/junit-notes.xml", OWN);
    sandbox.run("--report-dir run").exits(0);
    sandbox.harness("merge run --report-dir merged").exits(0);
    is_untouched(&sandbox, "run/notes.html");
    is_untouched(&sandbox, "merged/junit-notes.xml");

    let names = "index.html changes.md changes.json junit-2.xml suggested-known-failures.yaml gpu0.log failures/a \
                 journal.jsonl";
    for (index, name) in names.split(' ').enumerate() {
        let file = format!("site{index}/{name}");
        sandbox.write(&file, OWN);
        for command in ["suite --emulate sm_90", "suite --emulate sm_90 --resume", "merge run"] {
            sandbox.harness(&format!("{command} --report-dir site{index}")).exits(2);
        }
        is_untouched(&sandbox, &file);
        assert_eq!(fs::read_dir(sandbox.path(format!("site{index}"))).unwrap().count(), 1);
    }
    sandbox.write("run/index.html", OWN);
    sandbox.run("--report-dir run --resume").exits(2).says("run/index.html is in the way");
    is_untouched(&sandbox, "run/index.html");
    sandbox.write("reports/latest", OWN);
    sandbox.run("").exits(0);
    is_untouched(&sandbox, "reports/latest");
}

#[test]
fn reference_writes_the_same_tensors_again_and_replaces_no_others() {
    let sandbox = Sandbox::with_cases(CASE);
    let first = sandbox.harness("reference suite --out out").exits(0).json_lines();
    sandbox.harness("reference suite --out out").exits(0);
    let file = format!("{}/a.npy", text(&first[0], "dir"));
    sandbox.write(&file, OWN);
    sandbox.harness("reference suite --out out").exits(2).says("a.npy is in the way");
    is_untouched(&sandbox, &file);
}

#[test]
fn bisect_replaces_no_file_of_the_users() {
    let sandbox = Sandbox::with_cases(CASE);
    sandbox.write("out/bisect.txt", OWN);
    let bisect = "bisect suite --emulate sm_90 --component cudnn --good 9.1 --bad 9.2 --wheels suite --report-dir out";
    sandbox.harness(bisect).exits(2).says("bisect.txt");
    is_untouched(&sandbox, "out/bisect.txt");
}

/// The limit on memory is a third of the file's size.
#[test]
fn a_huge_file_that_is_no_run_is_refused_unread_and_a_large_run_is_read() {
    let sandbox = Sandbox::with_cases(CASE);
    let mut record = sandbox.run("").exits(0).record();
    let limited = |arguments: &str| {
        let script = format!("ulimit -d 300000; exec \"$0\" {arguments}");
        let mut shell = Command::new("/bin/sh");
        sandbox.finish(shell.args(["-c", &script, HARNESS]).env("RAYON_NUM_THREADS", "2").current_dir(sandbox.path("")))
    };
    record["results"][0]["notes"] = vec!["x".repeat(20 << 20)].into();
    sandbox.write("large.json", record.to_string());
    limited("compare large.json reports/latest").exits(0);

    let json = format!("{{\"schema\": 1, \"seed\": 0, \"losses\": [{}", "1,".repeat(9 << 20));
    let wrong = [
        ("model.bin", "\x7fELF", "does not begin as a run does"),
        ("other.json", &json, "does not begin as a run does"),
        ("zeros/journal.jsonl", "", "does not begin as a run's journal does"),
        ("endless/journal.jsonl", "{\"begin\":", "a line has over 32 MiB"),
    ];
    for (index, (name, start, complaint)) in wrong.into_iter().enumerate() {
        sandbox.write(name, "");
        let mut file = File::create(sandbox.path(name)).unwrap();
        file.write_all(start.as_bytes()).and_then(|()| file.set_len(900_000_000)).unwrap();
        limited(&format!("compare {name} reports/latest")).exits(2).says(complaint);
        limited(&format!("suite --emulate sm_90 --baseline {name}")).exits(2).says(complaint);
        limited(&format!("merge {name} --report-dir merged{index}")).exits(3).says(complaint);
    }
}

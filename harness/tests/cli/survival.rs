//! Runs that are killed, and GPUs that go away.

mod stale;

use std::process::{Child, Stdio};
use std::time::Duration;
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{Finished, Sandbox, text};

const RUN: &str = "suite --toolkit doubles --report-dir out --resume --emulate";

fn three_tests(fault: &str) -> Sandbox {
    let sandbox = Sandbox::with_cases(
        "cases: [{name: a, op: conv, input: [1, 2, 5], filter: [$k, 2, 3], sweep: {k: [6, 7, 8]}, algorithm: cudnn/heuristic, launch: sync}]",
    );
    sandbox.plant(json!([{"fault": fault, "filters": 7, "touch": sandbox.path("hit")}]));
    sandbox
}

fn wait_until(condition: impl Fn() -> bool) {
    let waited = (0..6000).find(|_| {
        condition() || {
            thread::sleep(Duration::from_millis(10));
            false
        }
    });
    assert!(waited.is_some(), "it never happened");
}

/// A run that has reached its hanging test.
fn hanging(sandbox: &Sandbox, flags: &str) -> Child {
    let mut command = sandbox.command(format!("{RUN} {flags}").split(' '));
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| fs::remove_file(sandbox.path("hit")).is_ok());
    child
}

fn workers(supervisor: &Child) -> Vec<i32> {
    let threads = fs::read_dir(format!("/proc/{}/task", supervisor.id())).unwrap().flatten();
    let children: String = threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok()).collect();
    children.split_whitespace().map(|pid| pid.parse().unwrap()).collect()
}

fn kill(mut supervisor: Child) {
    let workers = workers(&supervisor);
    assert!(!workers.is_empty());
    supervisor.kill().unwrap();
    supervisor.wait().unwrap();
    let is_gone =
        |pid: &i32| fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "));
    wait_until(|| workers.iter().all(is_gone));
}

fn resume(sandbox: &Sandbox, flags: &str, code: i32) -> Finished {
    sandbox.harness(&format!("{RUN} {flags}")).exits(code);
    Finished::in_folder(sandbox.path("out"))
}

#[test]
fn a_killed_run_leaves_no_worker_and_is_finished_by_resume() {
    let sandbox = three_tests("hang");
    let running = hanging(&sandbox, "sm_90");
    sandbox.harness(&format!("{RUN} sm_90")).exits(3).says("still going on");
    wait_until(|| fs::read_to_string(sandbox.path("out/journal.jsonl")).unwrap().contains("k=7"));
    kill(running);
    let torn = fs::read_to_string(sandbox.path("out/journal.jsonl")).unwrap() + "{\"resu";
    sandbox.write("out/journal.jsonl", torn);
    sandbox.plant(json!([]));
    sandbox.harness(&format!("{RUN} sm_90 --seed 1")).exits(2).says("other tests, data or seeds");
    sandbox.harness(&format!("{RUN} sm_90:driver=535")).exits(3).says("with 535");

    let run = resume(&sandbox, "sm_90", 0);
    assert_eq!((run.ends(), &run.record()["complete"]), (vec!["pass".to_owned(); 3], &json!(true)));
    let started = run.read("journal.jsonl").matches("started\":{").count();
    assert_eq!(resume(&sandbox, "sm_90", 0).read("journal.jsonl").matches("started\":{").count(), started);
}

#[test]
fn a_signal_to_every_process_of_a_job_blames_no_test() {
    let sandbox = three_tests("hang");
    let mut running = hanging(&sandbox, "sm_90");
    for pid in workers(&running).into_iter().chain([running.id().cast_signed()]) {
        kill_process(Pid::from_raw(pid).unwrap(), Signal::TERM).unwrap();
        thread::sleep(Duration::from_millis(20));
    }
    assert_eq!(running.wait().unwrap().code(), Some(143));
    assert_eq!(Finished::in_folder(sandbox.path("out")).ends(), ["pass"]);
}

#[test]
fn an_unexpected_pass_has_a_replay_like_any_failure() {
    let sandbox = three_tests("none");
    sandbox.write("known.yaml", "known_failures: [{test: '*k=7*', reason: stale}]");
    let run = resume(&sandbox, "sm_90 --known-failures known.yaml", 1);
    assert!(run.read(text(&run.results()[1], "repro")).contains("k=7"));
}

#[test]
fn a_test_that_was_running_at_two_deaths_is_blamed() {
    let sandbox = three_tests("hang");
    (0..2).for_each(|_| kill(hanging(&sandbox, "sm_90")));
    let run = resume(&sandbox, "sm_90", 1);
    assert_eq!(run.ends(), ["pass", "crash", "pass"]);
    assert!(text(&run.results()[1], "message").contains("died twice"));
}

#[test]
fn a_gpu_that_has_vanished_fails_the_resumed_run_until_it_is_back() {
    let sandbox = three_tests("hang");
    kill(hanging(&sandbox, "sm_90,sm_80"));
    sandbox.plant(json!([]));
    assert_eq!(resume(&sandbox, "sm_90", 1).ends()[2..], ["pass", "not_run", "pass", "not_run"]);
    assert_eq!(resume(&sandbox, "sm_90,sm_80", 0).ends(), ["pass"; 6]);
}

/// A process that is traced cannot be reaped by its parent until the tracer lets go, much as one that is stuck in a driver.
#[test]
#[ignore = "waits 20 s for the worker; .ci/run runs it"]
fn a_worker_that_cannot_be_killed_costs_its_gpu_only() {
    let sandbox = three_tests("none");
    sandbox.plant(json!([{"fault": "hang", "filters": 7, "arch": 80, "touch": sandbox.path("hit")}]));
    let mut running = hanging(&sandbox, "sm_80,sm_90 --timeout 3");
    let on_gpu0 = |pid: &i32| {
        fs::read(format!("/proc/{pid}/environ")).is_ok_and(|all| {
            let journal = fs::read_to_string(sandbox.path("out/journal.jsonl")).unwrap();
            let begin: serde_json::Value = journal.lines().next().unwrap().parse().unwrap();
            String::from_utf8_lossy(&all).contains(text(&begin["begin"]["devices"][0], "uuid"))
        })
    };
    let worker = workers(&running).into_iter().find(on_gpu0).unwrap();
    // SAFETY: the request takes no pointers, and the process is this test's own grandchild.
    assert_eq!(unsafe { libc::ptrace(libc::PTRACE_SEIZE, worker, 0usize, 0usize) }, 0);
    assert_eq!(running.wait().unwrap().code(), Some(1));
    assert_eq!(Finished::in_folder(sandbox.path("out")).ends(), ["pass", "pass", "timeout", "pass", "not_run", "pass"]);
}

#[test]
fn an_xid_is_attached_to_the_test_that_was_running() {
    let sandbox = three_tests("none");
    let hit = sandbox.path("hit");
    let gpus = json!([{"events": [{"xid": 79, "when_file_exists": hit}]}, {}]);
    let faults = json!([{"fault": "execution_failed", "filters": 7, "touch": hit, "arch": 80}]);
    sandbox.write("doubles/double.json", json!({"faults": faults, "nvml": {"gpus": gpus}}).to_string());
    fs::copy(sandbox.path("doubles/libcudnn.so.9"), sandbox.path("doubles/libnvidia-ml.so.1")).unwrap();
    let results = resume(&sandbox, "sm_80,sm_90", 1).results();
    let has_xid: Vec<bool> = results.iter().map(|result| result["events"].to_string().contains("Xid 79")).collect();
    assert_eq!(has_xid, [false, false, true, false, false, false]);
}

#[test]
fn a_grave_event_fails_a_test_whose_output_was_right_and_a_harmless_one_does_not() {
    for (event, end) in [(json!({"ecc": "double"}), "device_error"), (json!({"ecc": "single"}), "pass")] {
        // A call that synchronizes waits for the gate, which gives the event time to arrive.
        let sandbox = Sandbox::with_cases(
            "cases: [{name: a, op: matmul, m: 2, n: 2, k: 2, algorithm: cublas/default, launch: async, workspace: 0}]",
        );
        sandbox.plant(json!([]));
        let mut event = event;
        event["when_file_exists"] = json!(sandbox.path("hit"));
        let faults = json!([{"fault": "synchronizes", "touch": sandbox.path("hit")}]);
        sandbox.write(
            "doubles/double.json",
            json!({"faults": faults, "nvml": {"gpus": [{"events": [event]}]}}).to_string(),
        );
        fs::copy(sandbox.path("doubles/libcudnn.so.9"), sandbox.path("doubles/libnvidia-ml.so.1")).unwrap();
        let run = sandbox.run("--toolkit doubles");
        assert_eq!(run.ends(), [end]);
        assert!(run.results()[0]["events"].to_string().contains("ECC"));
    }
}

#[test]
fn a_failure_outlasts_a_kill_while_it_is_tried_again() {
    for launch in ["sync", "async"] {
        let sandbox = Sandbox::with_cases(&format!(
            "cases: [{{name: a, op: matmul, m: 8, n: 8, k: 8, algorithm: cublas/default, launch: {launch}}}]"
        ));
        sandbox.plant(json!([{"fault": "wrong_element", "once": true}]));
        let whole = resume(&sandbox, "sm_90", 1);
        let result = &whole.results()[0];
        assert_eq!((&result["reproduced"], result.get("rounds")), (&json!(false), None));

        // The fault does not come back, so only the journal can tell of it.
        let journal = whole.read("journal.jsonl");
        let seen = journal.find("{\"seen\"").unwrap();
        let end_of_seen = seen + journal[seen..].find('\n').unwrap();
        assert!(journal[end_of_seen..].contains("{\"started\""), "{journal}");
        for (kept, code) in [(&journal[..=end_of_seen], 1), (&journal[..seen], 0)] {
            sandbox.write("out/journal.jsonl", kept);
            resume(&sandbox, "sm_90", code);
        }
    }
}

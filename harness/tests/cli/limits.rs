//! Input that is too large or hostile is refused, or does no harm.

use std::fs::{self, File};
use std::process::Command;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::json;

use crate::support::{Finished, HARNESS, Sandbox, repository, text};

const COPY: &str = "op: copy, input: [2], launch: sync";

/// With so little memory that a refusal which comes only after a large allocation is a crash.
fn shell(sandbox: &Sandbox, line: &str) -> Finished {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("ulimit -d 131072; {line}"), HARNESS]).current_dir(sandbox.path(""));
    sandbox.finish(&mut command)
}

fn list(sandbox: &Sandbox) -> Finished {
    shell(sandbox, "\"$0\" suite --list")
}

fn case(keys: &str) -> String {
    format!("cases: [{{name: a, {keys}}}]")
}

fn items(count: usize, item: impl Fn(usize) -> String) -> String {
    (1..=count).map(item).collect::<Vec<_>>().join(", ")
}

fn kernel(source: &str) -> String {
    case(&format!("{COPY}, algorithm: custom, kernel: {{source: {source}, entry: k, grid: 1, block: 1, args: []}}"))
}

fn sparse(sandbox: &Sandbox, name: &str, start: &[u8], length: u64) {
    sandbox.write(name, start);
    File::options().write(true).open(sandbox.path(name)).unwrap().set_len(length).unwrap();
}

#[test]
fn a_file_that_expands_or_nests_too_far_is_refused() {
    let doubling = |levels| (1..levels).map(|it| format!("l{it}: &l{it} [*l{0}, *l{0}]\n", it - 1)).collect::<String>();
    let files = [
        (format!("l0: &l0 x\n{}", doubling(40)), "more than 4000000 values"),
        (format!("l0: &l0 {}\n{}", "x".repeat(10_000), doubling(15)), "more than 64 MiB of text"),
        ("a: &a [*a]".to_owned(), "contains itself"),
        ("- ".repeat(10_000), "nested more than 64 deep"),
        ("[".repeat(10_000), "nested more than 64 deep"),
        (format!("[[{}]]", "1,".repeat(4_000_000)), "more than 4000000 values"),
        (case(&format!("{COPY}, sweep: {{n: {{from: 1, to: 1000000}}, m: [$x, $y]}}")), "`$x` is not in the sweep"),
        (case(&format!("{COPY}, seed: {}1{}", "(".repeat(40), ")".repeat(40))), "nested more than 32 deep"),
        (case(&format!("{COPY}, seed: {}1", "1+".repeat(10_000))), "longer than 1000 characters"),
        (case(&format!("{COPY}, timeout: 1e18")), "at most a year"),
        (items(3000, |it| format!("k{it}: 1")).replace(", ", "\n"), "1000 or more errors"),
    ];
    for (file, cause) in files {
        let refused = list(&Sandbox::with_cases(&file)).exits(2).says("suite/file.yaml:").says(cause);
        assert!(refused.stderr.lines().all(|line| line.len() < 2100));
    }
}

#[test]
fn too_many_tests_are_refused_before_any_is_made() {
    let (many, range) = ("more than 2000000 tests", |to: &str| format!("{{from: 1, to: {to}}}"));
    let swept = |keys: &str, to| case(&format!("{COPY}, {keys} sweep: {{n: {}}}", range(to)));
    let lists = format!(
        "op: conv, input: [1, 1, 3], filter: [1, 1, 1], dtype: [f32, f16], workspace: [{}], algorithm: [{}]",
        items(1000, |it| it.to_string()),
        items(1000, |it| format!("'cudnn/engine:{it}'"))
    );
    let files = [
        (swept("", "2000001"), many),
        (swept("", "1e29"), many),
        (case(&format!("{COPY}, sweep: {{{}}}", items(30, |it| format!("n{it}: {}", range("1000"))))), many),
        (case(&format!("{COPY}, sweep: {{n: {}, m: {}}}", range("1000000"), range("$n"))), many),
        (swept("steps: [{}, {}, {}],", "1000000"), many),
        (format!("{0}\n---\n{0}", swept("", "1500000")), many),
        (case(&lists), many),
        (swept(&format!("tags: [{}],", items(1000, |it| it.to_string())), "1000000"), "more than 100000000 values"),
        (swept(&format!("link: {},", "a".repeat(10_000)), "1000000"), "more than 100000000 values"),
        (case(&format!("{COPY}, steps: [{}]", items(1001, |_| "{}".to_owned()))), "at most 1000 steps"),
        (case(&format!("{COPY}, workspace: [{}]", items(1001, |it| it.to_string()))), "more than 1000 items"),
        (case(&format!("{COPY}, sweep: {{{}}}", items(33, |it| format!("n{it}: 1")))), "at most 32 names"),
    ];
    for (file, cause) in files {
        list(&Sandbox::with_cases(&file)).exits(2).says("1 error").says(cause);
    }
}

#[test]
fn every_operation_refuses_a_tensor_past_the_limits_and_takes_one_within_them() {
    let shapes = [
        "op: conv, input: [$n, 1, $n], filter: [1, 1, 1]",
        "op: matmul, m: $n, n: $n, k: 1",
        "op: attention, batch: $n, heads: $n, query_length: 1, key_length: 1, head_size: 1",
        "op: softmax, input: [$n, $n]",
        "op: pool, input: [$n, 1, $n], window: 1",
        "op: batch_norm, input: [$n, $n]",
        "op: layer_norm, input: [$n, $n]",
        "op: rms_norm, input: [$n, $n]",
        "op: embedding, rows: $n, width: $n, count: 1",
        "op: cross_entropy, batch: $n, classes: $n",
        "op: reduce, input: [$n, $n]",
        "op: copy, input: [$n, $n]",
    ];
    for shape in shapes {
        let sized = |size: usize| list(&Sandbox::with_cases(&case(&format!("{shape}, sweep: {{n: {size}}}"))));
        sized(1 << 20).exits(0);
        sized((1 << 31) - 1).exits(2).says("more than 2^40 elements");
        sized(1 << 31).exits(2).says("out of range");
    }
    let others = [
        (format!("op: softmax, input: [{}]", items(33, |_| "1".to_owned())), "no tensor has more than 32"),
        (format!("{COPY}, tensors: {{x: {{offset: 1099511627775}}}}"), "more than 2^40 elements"),
        (format!("{COPY}, tensors: {{x: {{strides: [1099511627776]}}}}"), "more than 2^40 elements"),
        ("op: allocate, bytes: 99999999999999999999".to_owned(), "99999999999999999999"),
    ];
    for (keys, cause) in others {
        list(&Sandbox::with_cases(&case(&keys))).exits(2).says(cause);
    }
}

#[test]
fn a_large_file_is_refused_unread() {
    let header = "{'descr': '|u1', 'fortran_order': False, 'shape': (2147483647,), }\n";
    let array = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    let with_array = |size| case(&format!("op: copy, input: [{size}], tensors: {{x: {{file: big.npy}}}}"));
    let files = [
        (String::new(), "file.yaml", &[][..], "larger than 64 MiB"),
        (kernel("big.cu"), "big.cu", &[], "larger than 32 MiB"),
        (kernel("big.cubin"), "big.cubin", &[], "larger than 256 MiB"),
        (with_array(2), "big.npy", &array, "it has the shape [2147483647]"),
        (with_array(i32::MAX), "big.npy", &array, "more than 2^30 elements"),
    ];
    for (cases, name, start, cause) in files {
        let sandbox = Sandbox::with_cases(&cases);
        sparse(&sandbox, &format!("suite/{name}"), start, 3 << 30);
        list(&sandbox).exits(2).says(cause);
    }
}

#[test]
fn a_large_array_is_listed_unread_and_refused_by_a_run_that_has_no_room_for_it() {
    let with_array = |size: u64| {
        let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({size},), }}\n");
        let start = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat();
        let keys = format!("op: copy, input: [{size}], launch: sync, tensors: {{x: {{file: x.npy}}}}");
        let sandbox = Sandbox::with_cases(&case(&keys));
        let ones = 1f32.to_le_bytes().repeat(100);
        sparse(&sandbox, "suite/x.npy", &[&start[..], &ones].concat(), start.len() as u64 + 4 * size);
        sandbox
    };
    let large = with_array(1 << 28);
    list(&large).exits(0).says("suite/file/a[f32");
    large.run("--host-memory 1GiB").exits(2).says("x.npy: its values take 2048 MiB");
    shell(&large, "\"$0\" suite --emulate sm_90 --host-memory 64GiB").exits(2).says("this process cannot have");
    with_array(100).run("--host-memory 1GiB").exits(0);
}

#[test]
fn a_pipe_or_a_device_is_refused_but_cases_may_be_piped_in() {
    for make in ["mkfifo", "ln -s /dev/zero"] {
        let files = [
            (case(&format!("{COPY}, tensors: {{x: {{file: odd.npy}}}}")), "odd.npy"),
            (kernel("odd.ptx"), "odd.ptx"),
            (case(COPY), "odd.yaml"),
        ];
        for (cases, name) in files {
            let sandbox = Sandbox::with_cases(&cases);
            shell(&sandbox, &format!("{make} suite/{name}")).exits(0);
            list(&sandbox).exits(2).says(name).says("is a pipe");
        }
    }
    shell(&Sandbox::with_cases(&case(COPY)), "cat suite/file.yaml | \"$0\" /dev/stdin --list").exits(0).says("/a[f32");
}

#[test]
fn no_name_leaves_the_report_folder_or_breaks_the_printed_command() {
    let long = "a".repeat(10_000);
    let names =
        ["../../../out", "/a/b", "..", "it's \"so\"", "$(touch out)`touch out`;", "\x1b[2J\x07\t", &long, "--help"];
    let expect = json!({"error": "CUDA_ERROR_ASSERT"});
    let cases = names.map(|name| json!({"name": name, "op": "copy", "input": [2], "launch": "sync", "expect": expect}));
    let sandbox = Sandbox::with_cases(&json!({ "cases": cases }).to_string());
    assert!(!list(&sandbox).exits(0).stdout.contains(['\x1b', '\x07']));
    let run = sandbox.run("").exits(1);
    assert_eq!(fs::read_dir(run.folder.join("failures")).unwrap().count(), names.len());
    for result in run.results() {
        assert!(
            run.folder.join(text(&result, "repro")).canonicalize().unwrap().starts_with(run.folder.join("failures"))
        );
        let name = text(&result, "id").strip_prefix("suite/file").unwrap();
        shell(&sandbox, &format!("{} --list", text(&result, "replay"))).exits(0).says(name);
    }
    let mut made: Vec<_> = fs::read_dir(sandbox.path("")).unwrap().map(|it| it.unwrap().file_name()).collect();
    made.sort();
    assert_eq!(made, ["reports", "suite"]);
}

#[test]
fn env_cannot_choose_what_is_loaded() {
    let names = [
        "LD_PRELOAD",
        "ld_library_path",
        "LD_AUDIT",
        "PATH",
        "CUDA_INJECTION64_PATH",
        "CUDA_CACHE_PATH",
        "CUDNN_LIB_CONFIG",
        "CUDNN_LOGDEST_DBG",
        "XDG_CACHE_HOME",
        "HARNESS_INCLUDE_PATH",
        "CUDA_LAUNCH_BLOCKING=1 LD_PRELOAD",
    ];
    let variables = items(names.len(), |it| format!("{}: x", names[it - 1]));
    let refused = list(&Sandbox::with_cases(&case(&format!("{COPY}, env: {{{variables}}}")))).exits(2);
    names.iter().fold(refused, |refused, name| refused.says(&format!("unknown key `{name}`")));
    let smuggled = format!("{COPY}, env: {{CUDA_LAUNCH_BLOCKING: \"1\\0LD_PRELOAD=x\"}}");
    list(&Sandbox::with_cases(&case(&smuggled))).exits(2).says("NUL");
}

#[test]
fn whatever_is_imported_from_damaged_logs_loads() {
    let patches = select(&["0", "-1", "3", "2147483648", "18446744073709551615", "1e999", "", "]", ",", "\n", "é"][..]);
    let edits = prop::collection::vec((any::<Index>(), patches), 1..6);
    let (sandbox, mut runner) = (Sandbox::new(), TestRunner::deterministic());
    for name in ["cublaslt", "cudnn-8.9-graph", "cudnn-8.9-legacy", "cudnn-9.29-graph", "pytorch"] {
        let log = fs::read_to_string(repository().join(format!("harness/tests/logs/{name}.log"))).unwrap();
        let digits: Vec<usize> = log.match_indices(|letter: char| letter.is_ascii_digit()).map(|it| it.0).collect();
        for round in 0..60 {
            let mut damaged = log.clone().into_bytes();
            for (place, patch) in edits.new_tree(&mut runner).unwrap().current() {
                let at = (*place.get(&digits)).min(damaged.len() - 1);
                damaged.splice(at..=at, patch.bytes());
            }
            sandbox.write(&format!("logs/{name}-{round}"), damaged);
        }
    }
    shell(&sandbox, "mkdir suite; \"$0\" import logs/* > suite/file.yaml").exits(0).says("(first at logs/");
    list(&sandbox).exits(0);
}

//! cuBLAS and cuBLASLt, end to end on their doubles.

use serde_json::{Value, json};

use crate::support::{Sandbox, repository, text};

#[test]
fn the_shipped_cases_pass_through_every_algorithm() {
    let sandbox = Sandbox::new();
    sandbox.plant(json!([]));
    let mut command = sandbox.command(["--filter", "::cublas", "--emulate", "sm_90", "--toolkit", "doubles"]);
    let results = sandbox.finish(command.arg(repository().join("cases/matmul"))).exits(0).results();
    for algorithm in ["cublas/default", "cublaslt/default", "cublaslt/heuristic", "cublaslt/benchmark", "cublaslt/all"]
    {
        let passed = |it: &&Value| {
            it["status"] == "pass" && it["listed_as"].as_str().unwrap_or(text(it, "id")).contains(algorithm)
        };
        assert!(results.iter().filter(passed).count() >= 6, "{algorithm}");
    }
}

#[test]
fn a_replay_pins_the_algorithm_with_its_tile_split_and_reduction() {
    let sandbox = Sandbox::with_cases(
        "cases: [{name: a, op: matmul, m: 16, n: 16, k: 512, dtype: f16, algorithm: cublaslt/heuristic, launch: sync}]",
    );
    sandbox.plant(json!([{"fault": "wrong_element"}]));
    let run = sandbox.run("--toolkit doubles").exits(1);
    let failure = &run.results()[0];
    let case = run.read(text(failure, "repro"));
    assert!(
        failure["knobs"]["split_k"].as_u64() > Some(1) && case.contains(&format!("algo: {}", text(failure, "engine"))),
        "{case}"
    );
    for knob in ["tile", "split_k", "reduction"] {
        assert!(case.contains(&format!("{knob}: {}", failure["knobs"][knob])), "{case}");
    }
    let replay = shlex::split(text(failure, "replay")).unwrap();
    let again = &sandbox.finish(&mut sandbox.command(&replay[1..])).exits(1).results()[0];
    assert_eq!((&again["knobs"], &again["digest"]), (&failure["knobs"], &failure["digest"]));
}

#[test]
fn a_split_with_no_reduction_scheme_has_16_bit_parts_and_strict_passes_it_over() {
    let sandbox = Sandbox::with_cases(
        "cases: [{name: a, op: matmul, m: 1, n: 2, k: 1032, dtype: f16, math: [strict, reduced], algorithm: cublaslt/heuristic, launch: sync}]",
    );
    sandbox.plant(json!([]));
    let results = sandbox.run("--toolkit doubles").exits(0).results();
    let summary = |it: &Value| (it["knobs"]["reduction"].clone(), text(it, "precision").contains("f16 partial sums"));
    assert_eq!(results.iter().map(summary).collect::<Vec<_>>(), [(json!(2), false), (json!(0), true)]);
}

#[test]
fn a_search_keeps_partial_sums_in_16_bits_only_where_math_permits_it() {
    let sandbox = Sandbox::with_cases(
        "cases: [{name: a, op: matmul, m: 16, n: 16, k: 512, dtype: f16, math: [strict, reduced], algorithm: cublaslt/heuristic, launch: sync}]",
    );
    sandbox.plant(json!([]));
    let results = sandbox.run("--toolkit doubles").exits(0).results();
    assert_eq!(
        results.iter().map(|it| text(it, "precision").contains("f16 partial sums")).collect::<Vec<_>>(),
        [false, true]
    );
}

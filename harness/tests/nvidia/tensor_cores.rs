//! What tensor cores may lose on each emulated architecture, and what they may not.

use std::fs;

use libtest_mimic::Trial;

use crate::support::{Sandbox, end, repository, text};
use crate::{installed, trial};

pub(crate) fn trials() -> Vec<Trial> {
    vec![
        trial("fp8_mma_needs_promoting_only_where_its_sums_are_short", &["nvrtc-12"], fp8_mma_needs_promoting),
        trial("our_mma_kernel_passes_on_fp8_and_subnormal_f16", &[], our_mma_kernel_passes),
    ]
}

fn fp8_mma_needs_promoting() {
    let kernel = "source: fp8.cu, entry: matmul, grid: [1], block: [32], args: [a, b, scale_a, scale_b, d, {i32: $n}, {i32: $k}]";
    let sandbox = Sandbox::with_cases(&format!(
        "{{defaults: {{op: matmul, algorithm: custom, launch: sync, dtype: e4m3, transpose_b: true, m: 16, n: 8, k: 16384,
                      tensors: {{d: {{dtype: f32}}}}}},
           cases: [{{name: promoted, kernel: {{{kernel}}}}},
                   {{name: asked, math: reduced, kernel: {{{kernel}, options: [-DFAULT=never_promoted]}}}},
                   {{name: unasked, kernel: {{{kernel}, options: [-DFAULT=never_promoted]}}}}]}}"
    ));
    for file in ["fp8.cu", "element.cuh"] {
        let source = fs::read(repository().join("harness/tests/mutations/kernels").join(file)).unwrap();
        sandbox.write(&format!("suite/{file}"), source);
    }
    for (arch, unasked) in [("sm_89", "precision"), ("sm_90", "pass"), ("sm_100", "pass"), ("sm_120", "pass")] {
        let mut command = sandbox.command(["suite", "--emulate", arch, "--toolkit"]);
        let results = sandbox.finish(command.arg(installed("nvrtc-12"))).results();
        let result = |name| results.iter().find(|it| text(it, "id").contains(&format!("/{name}["))).unwrap();
        assert_eq!(["promoted", "asked", "unasked"].map(|name| end(result(name))), ["pass", "pass", unasked], "{arch}");
        assert!(!result("promoted").to_string().contains("proved nothing"), "{}", result("promoted"));
        assert_eq!(result("unasked").to_string().contains("fast accumulation"), unasked == "precision");
        assert_eq!(result("unasked").to_string().contains("fit `math: reduced`"), unasked == "precision");
    }
}

fn our_mma_kernel_passes() {
    let sandbox = Sandbox::with_cases(
        "{defaults: {op: matmul, algorithm: kernel/mma, launch: sync, m: 32, n: 32, k: 32, dtype: f16},
          cases: [{name: fp8, m: 8, n: 8, k: 9000, dtype: [e4m3, e5m2], tensors: {d: {dtype: f32}}},
                  {name: tiny, data: given, tensors: {a: {fill: {normal: {mean: 0, std: 1.0e-7}}}, d: {dtype: f32}}},
                  {name: two_terms, m: 1, n: 1, k: 2, data: given,
                   tensors: {a: {fill: 5.9604644775390625e-8}, b: {values: [1024, 0.0009765625]}, d: {dtype: f32}}}]}",
    );
    for arch in ["sm_75", "sm_89", "sm_90", "sm_100", "sm_120"] {
        let results = sandbox.finish(&mut sandbox.command(["suite", "--emulate", arch])).exits(0).results();
        assert_eq!(results.iter().map(end).collect::<Vec<_>>(), ["pass"; 4], "{arch}");
        assert!(results.iter().all(|it| !it.to_string().contains("proved nothing")), "{results:?}");
    }
}

//! What a kernel is held to: its precision class, the inputs that stay constant, and the case's own data.

use crate::support::{Finished, Sandbox, text};

/// A thread for each element of `d = a·b` with k = 1 and n = 1, after `LOAD` has put the factors in %x and %y.
const PRODUCT: &str = ".version 8.1
.target sm_89
.address_size 64
.visible .entry k(.param .u64 a, .param .u64 b, .param .u64 d)
{
  .reg .b16 %h, %g; .reg .b32 %i, %p; .reg .f32 %x, %y; .reg .b64 %a, %b, %d;
  ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; ld.param.u64 %d, [d];
  mov.u32 %i, %tid.x;
  LOAD
  mul.rn.f32 %x, %x, %y;
  mad.wide.u32 %d, %i, 4, %d; st.global.f32 [%d], %x;
  ret;
}";
const F32: &str = "mad.wide.u32 %a, %i, 4, %a; ld.global.f32 %x, [%a]; ld.global.f32 %y, [%b];";
const E4M3: &str = "mad.wide.u32 %a, %i, 1, %a;
  ld.global.u8 %h, [%a]; cvt.rn.f16x2.e4m3x2 %p, %h; mov.b32 {%h, %g}, %p; cvt.f32.f16 %x, %h;
  ld.global.u8 %h, [%b]; cvt.rn.f16x2.e4m3x2 %p, %h; mov.b32 {%h, %g}, %p; cvt.f32.f16 %y, %h;";

fn run(load: &str, keys: &str) -> Finished {
    let kernel = "{source: k.ptx, entry: k, grid: 1, block: 200, args: [a, b, d]}";
    let sandbox = Sandbox::with_cases(&format!(
        "cases: [{{name: a, op: matmul, m: 200, n: 1, k: 1, algorithm: custom, launch: sync, kernel: {kernel}, {keys}}}]"
    ));
    sandbox.write("suite/k.ptx", PRODUCT.replace("LOAD", load));
    sandbox.run("")
}

#[test]
fn a_scalar_kernel_is_not_said_to_use_tensor_cores() {
    assert_eq!(run(F32, "").exits(0).results()[0]["precision"], "f32 accumulation");
}

#[test]
fn a_failure_names_the_math_that_it_fits_and_a_plain_bug_names_none() {
    let tf32 = format!("{F32} cvt.rna.tf32.f32 %p, %x; mov.b32 %x, %p;");
    run(&tf32, "").exits(1).says("fit `math: tf32`");
    run(&tf32, "math: tf32").exits(0);
    let wrong = run(&format!("{F32} neg.f32 %x, %x;"), "").exits(1).results();
    assert!(!text(&wrong[0], "message").contains("These errors fit"));
}

#[test]
fn a_kernel_with_no_scales_passes_only_where_they_are_given_as_1() {
    let with = |scales: &str| run(E4M3, &format!("dtype: e4m3, tensors: {{d: {{dtype: f32}}, {scales}}}"));
    with("scale_a: {fill: 1}, scale_b: {values: [1]}").exits(0);
    with("scale_a: {fill: 1}, scale_b: {fill: 1, constant: false}").exits(1);
    with("scale_a: {fill: 1}").exits(1);
    with("scale_a: {fill: 1}, scale_b: {fill: 0.75}").exits(1);
}

#[test]
fn a_kernel_with_no_bias_passes_only_where_that_is_constant() {
    run(F32, "bias: true, tensors: {bias: {fill: 0, constant: true}}").exits(0);
    run(F32, "bias: true, tensors: {bias: {fill: 0}}").exits(1);
    run(&format!("{F32} abs.f32 %x, %x;"), "bias: true, tensors: {bias: {fill: 0, constant: true}}, data: exact")
        .exits(1);
    run(F32, "bias: true, tensors: {bias: {constant: true}}").exits(2).says("give `bias` a `fill`");
}

#[test]
fn our_kernels_pass_with_any_input_constant() {
    let sandbox = Sandbox::with_cases(
        "defaults: {algorithm: kernel/all, launch: sync, dtype: [f32, bf16]}
cases:
  - {name: a, op: matmul, m: 9, n: 7, k: 700, bias: true, activation: relu, check: full,
     tensors: {a: {fill: 0.3, constant: true}, bias: {fill: {uniform: [0, 3]}, constant: true}}}
  - {name: b, op: matmul, m: 16, n: 16, k: 64, transpose_b: true, dtype: e4m3,
     tensors: {scale_a: {fill: $scale}, scale_b: {fill: 1}, scale_d: {fill: 1}}, sweep: {scale: [1, 0.25, 0.3]}}
  - {name: c, op: conv, input: [1, 4, 6, 6], filter: [3, 4, 3, 3], tensors: {w: {fill: {normal: {}}, constant: true}}}
  - {name: d, op: layer_norm, input: [5, 300], direction: [forward, backward], tensors: {scale: {fill: 1}}}
  - {name: e, op: softmax, input: [5, 70], direction: backward, tensors: {dy: {fill: {uniform: [0, 1]}, constant: true}}}
  - {name: f, op: reduce, input: [5, 70], axis: 1, tensors: {x: {fill: 0.1, constant: true}}}",
    );
    let ends = sandbox.run("").exits(0).ends();
    assert!(ends.iter().all(|end| end == "pass" || end == "skip:unsupported"), "{ends:?}");
}

#[test]
fn given_data_that_proves_nothing_is_no_pass() {
    assert_eq!(run(F32, "tensors: {b: {fill: 0}}").exits(3).ends(), ["skip:inconclusive"]);
    run(F32, "tensors: {b: {fill: 2}}").exits(0);
    run(F32, "tensors: {b: {fill: 0}}, data: [given, exact]").exits(0);
}

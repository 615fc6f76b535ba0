//! The bounds against the rules of tensor cores, where those lose the most.

use oracle::DType::{BF16, E4M3, E5M2, F16, F32};
use oracle::{DType, DataKind, Fp8Sums, Outcome, Source};
use tensor_cores::{ADA_FP8, BLACKWELL_FP8, FULL_RULES, HOPPER_FP8, Rule};

use crate::kernels::*;

fn on(arch: u32, case: Case, output: DType) -> Case {
    let fp8_sums = Fp8Sums::on(arch, case.dtype);
    Case { output, ..case }.allowing(|class| (class.tensor_cores, class.fp8_sums) = (true, fp8_sums))
}

/// Runs of so many terms on tensor cores, added up in f32.
fn promoted(rule: Rule, dtype: DType, run: usize, a: &[f64], b: &[f64]) -> f64 {
    a.chunks(run).zip(b.chunks(run)).fold(0.0, |sum, (a, b)| F32.round(sum + tensor_core(rule, dtype, a, b)))
}

#[test]
fn fp8_sums_that_never_move_to_f32_fail_at_every_seed_and_in_every_output() {
    let lengths = [(F32, 160), (BF16, 256), (F16, 272), (E4M3, 512), (E5M2, 288), (BF16, 4096), (F32, 16_384)];
    for (seed, (output, k)) in (0..).zip(lengths.repeat(3)) {
        for (arch, rule, dtype) in [(89, ADA_FP8, E4M3), (90, HOPPER_FP8, E5M2)] {
            let case = on(arch, Case { seed, ..Case::new([2, 1, k], dtype) }, output);
            let fast = case.run(|a, b| tensor_core(rule, dtype, a, b));
            assert_outcome(&fast, Outcome::Precision, "fast accumulation");
            let asked = case.allowing(|class| class.fp8_sums = Fp8Sums::Fast);
            assert_passes(&asked.run(|a, b| tensor_core(rule, dtype, a, b)));
        }
    }
}

#[test]
fn promoted_fp8_sums_pass_in_any_order_and_all_of_their_data_proves_something() {
    let mut most = 0f64;
    for (rule, dtype) in [(ADA_FP8, E5M2), (HOPPER_FP8, E4M3)] {
        for shape @ [_, _, k] in [[24, 24, 2], [12, 12, 128], [3, 3, 129], [4, 4, 272], [6, 6, 1000], [1, 1, 20_000]] {
            let mut interleaved: Vec<_> = (0..k).collect();
            interleaved.sort_by_key(|term| term / 32 % 4);
            let orders =
                [(32, (0..k).collect()), (128, (0..k).collect()), (128, (0..k).rev().collect()), (128, interleaved)];
            let case = on(90, Case::new(shape, dtype), F32);
            let sources = [Source::Uniform { lo: 0.0, hi: 1.0 }, Source::Normal { mean: 0.0, std: 1.0 }];
            let given = sources.map(|source| case.clone().given(source.clone(), source).only(DataKind::Given));
            for case in given.into_iter().chain([case.with_bias()]) {
                for (run, order) in &orders {
                    let ordered = |values: &[f64]| order.iter().map(|&term| values[term]).collect::<Vec<_>>();
                    let verdict = case.run(|a, b| promoted(rule, dtype, *run, &ordered(a), &ordered(b)));
                    assert!(verdict.outcome == Outcome::Pass && verdict.notes.is_empty(), "{case:?}: {verdict:?}");
                    most = most.max(verdict.limit_used.unwrap_or(0.0));
                }
            }
        }
    }
    println!("promoted fp8: at most {most:.2} of the limit");
}

#[test]
fn random_fp8_data_shows_an_error_of_two_percent_in_a_long_sum() {
    for arch in [89, 90, 100] {
        let case = on(arch, Case::new([4, 4, 32_768], E4M3), F32).only(DataKind::Random);
        assert_passes(&case.run(plain));
        assert!(matches!(case.run(|a, b| 1.02 * plain(a, b)).outcome, Outcome::Mismatch | Outcome::Precision));
    }
}

#[test]
fn short_fp8_sums_fail_where_the_tensor_cores_have_none() {
    let case = on(100, Case::new([16, 16, 512], E5M2), F32);
    assert_passes(&case.run(|a, b| tensor_core(BLACKWELL_FP8, E5M2, a, b)));
    assert_outcome(&case.run(|a, b| promoted(HOPPER_FP8, E5M2, 128, a, b)), Outcome::Precision, "sm_89 and sm_90");
}

#[test]
fn subnormal_factors_cost_bits_on_tensor_cores_alone() {
    let (least, normal) = (Source::Constant(0.5_f64.powi(24)), |std| Source::Normal { mean: 0.0, std });
    let two_terms = Case::new([1, 1, 2], F16).given(least, Source::Values([1024.0, 1.0 / 1024.0].into()));
    for case in [two_terms, Case::new([32, 32, 32], F16).given(normal(1e-7), normal(1.0))] {
        let case = Case { output: F32, ..case }.only(DataKind::Given);
        let cores = on(90, case.clone(), F32);
        for rule in FULL_RULES {
            assert_passes(&cores.run(|a, b| tensor_core(rule, F16, a, b)));
            assert_outcome(&case.run(|a, b| tensor_core(rule, F16, a, b)), Outcome::Precision, "tensor cores");
        }
        assert_ne!(cores.run(|a, b| 1.01 * plain(a, b)).outcome, Outcome::Pass);
    }
}

#[test]
fn terms_just_below_the_last_aligned_bit_may_all_be_lost() {
    for rule in FULL_RULES {
        let small = 0.99 * 0.5_f64.powi(rule.aligned_bits as i32);
        let a = (0..16 * 1024).map(|index| if index % 1024 == 0 { 1.0 } else { small }).collect();
        let b = (0..16 * 1024).map(|_| 1.0).collect();
        let case = Case::new([16, 16, 1024], BF16).given(Source::Values(a), Source::Values(b));
        assert_passes(&on(90, case, F32).only(DataKind::Given).run(|a, b| tensor_core(rule, BF16, a, b)));
    }
}

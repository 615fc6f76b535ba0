//! Correct kernels raise no false alarm.

use oracle::DType::{BF16, F16, F32, F64};
use oracle::{DataKind, Outcome, Source, Transform};
use tensor_cores::{AMPERE, HOPPER, VOLTA};

use crate::kernels::*;

const SHAPES: [[usize; 3]; 8] =
    [[1, 1, 1], [1, 1, 2], [40, 40, 1], [24, 20, 9], [300, 1, 27], [12, 12, 576], [5, 4, 4608], [2, 2, 20_011]];

/// Generated data, with and without a bias, and given data whose errors line up or repeat.
fn cases(dtype: oracle::DType) -> impl Iterator<Item = Case> {
    SHAPES.into_iter().flat_map(move |shape| {
        let case = || Case::new(shape, dtype);
        let positive = || Source::Uniform { lo: 0.0, hi: 1.0 };
        [
            case(),
            case().with_bias(),
            case().given(positive(), positive()).with_bias(),
            case().given(Source::Constant(0.1), Source::Constant(0.7)),
            case().given(Source::Constant(0.9), Source::Normal { mean: 0.0, std: 1.0 }),
            case().given(Source::Integers { lo: -3, hi: 9 }, Source::Integers { lo: 0, hi: 1 }),
        ]
    })
}

/// Prints the largest share of the limit used, which `docs/internals/bounds.md` quotes.
#[track_caller]
fn assert_all_pass(name: &str, cases: impl Iterator<Item = Case>, dot: impl Fn(&[f64], &[f64]) -> f64) {
    let (mut most, mut count) = (0f64, 0);
    for case in cases {
        let verdict = case.run(&dot);
        assert!(verdict.outcome == Outcome::Pass, "{name}: {case:?}: {verdict:?}");
        (most, count) = (most.max(verdict.limit_used.unwrap_or(0.0)), count + 1);
    }
    println!("{name}: {count} tests, at most {most:.2} of the limit");
}

#[test]
fn any_order_of_summation_passes() {
    for (dtypes, sum) in [(&[F32, F16, BF16][..], F32), (&[F64], F64)] {
        let all = || dtypes.iter().copied().flat_map(cases);
        assert_all_pass(&format!("{sum} fma"), all(), |a, b| fma(sum, a, b));
        assert_all_pass(&format!("{sum} unfused"), all(), |a, b| unfused(sum, a, b));
        assert_all_pass(&format!("{sum} pairwise"), all(), |a, b| pairwise(sum, a, b));
    }
    assert_all_pass("f32 split", [F32, F16, BF16].into_iter().flat_map(cases), |a, b| split(7, F32, a, b));
}

#[test]
fn tensor_cores_pass_where_they_are_declared() {
    for rule in [VOLTA, AMPERE, HOPPER] {
        let declared = |case: Case| case.allowing(|class| class.tensor_cores = true);
        for half in [F16, BF16] {
            let both_outputs = cases(half).chain(cases(half).map(|case| Case { output: F32, ..case })).map(declared);
            assert_all_pass(&format!("{half} {rule:?}"), both_outputs, |a, b| tensor_core(rule, half, a, b));
        }
    }
    for rule in [AMPERE.for_tf32(), HOPPER.for_tf32()] {
        let tf32 = cases(F32).map(|case| case.allowing(|class| (class.tensor_cores, class.tf32_inputs) = (true, true)));
        let cut = |values: &[f64]| map(values, |value| truncate(value, 11));
        assert_all_pass(&format!("TF32 {rule:?}"), tf32, |a, b| tensor_core(rule, F32, &cut(a), &cut(b)));
    }
}

#[test]
fn sixteen_bit_arithmetic_passes_where_it_is_declared() {
    assert_all_pass(
        "f16 accumulator",
        cases(F16).map(|case| case.allowing(|class| class.accumulator = F16)),
        |a, b| fma(F16, a, b),
    );
    for half in [F16, BF16] {
        for parts in [2, 64] {
            let declared = cases(half).map(|case| case.allowing(|class| class.partial_sums = Some(half)));
            assert_all_pass(&format!("{parts} {half} partial sums"), declared, |a, b| split(parts, half, a, b));
        }
        let declared = cases(F32).map(|case| case.allowing(|class| class.narrowed_inputs = Some(half)));
        let narrow = |values: &[f64]| map(values, |value| half.round(value));
        assert_all_pass(&format!("inputs narrowed to {half}"), declared, |a, b| plain(&narrow(a), &narrow(b)));

        let biased = cases(half).filter(|case| case.sources.len() == 3);
        let declared = biased.map(|case| case.allowing(|class| class.rounds_before_bias = true));
        assert_all_pass(&format!("{half} before the bias"), declared, |a, b| half.round(plain(a, b)));
    }
}

#[test]
fn a_known_split_count_widens_the_bound() {
    let constants = Case::new([2, 2, 4096], F16).given(Source::Constant(0.7), Source::Constant(1.0));
    let case = constants.allowing(|class| class.partial_sums = Some(F16)).only(DataKind::Given);
    let atomics = |a: &[f64], b: &[f64]| split(4096, F16, a, b);
    assert_ne!(case.run(atomics).outcome, Outcome::Pass);
    assert!(case.allowing(|class| class.splits = 4096).run(atomics).limit_used.unwrap() < 1.0);
}

#[test]
fn a_transform_is_never_held_to_equality() {
    for transform in [Transform::Winograd, Transform::Uncalibrated] {
        let large = [F32, F16].into_iter().flat_map(cases).filter(|case| case.shape.m * case.shape.n >= 20);
        assert_all_pass(
            &format!("{transform:?}"),
            large.map(|case| case.allowing(|class| class.transform = transform)),
            winograd,
        );
    }
    assert_outcome(&Case::new([12, 12, 576], F32).run(winograd), Outcome::Mismatch, "exact");
}

#[test]
fn tiny_outputs_get_proper_verdicts_with_every_seed() {
    for (seed, k, dtype) in (0..40).flat_map(|seed| [(seed, 1, F32), (seed, 2, BF16), (seed, 4, F16)]) {
        let case = Case { seed, ..Case::new([1, 1, k], dtype) };
        for case in [case.only(DataKind::Exact), case.only(DataKind::Random), case] {
            assert_passes(&case.run(plain));
            assert_outcome(&case.run(|_, _| 0.0), Outcome::Mismatch, "1 of 1 elements");
        }
    }
}

#[test]
fn an_error_that_every_output_shares_counts_once() {
    let off_by_a_few_sigma = |first: Source| {
        let case = Case::new([400, 1, 64], F32).given(first, Source::Generated).only(DataKind::Given);
        case.run(|a, b| fma(F64, a, b) + 4e-6)
    };
    assert_passes(&off_by_a_few_sigma(Source::Constant(0.6)));
    assert_ne!(off_by_a_few_sigma(Source::Uniform { lo: -1.0, hi: 1.0 }).outcome, Outcome::Pass);
}

//! Planted faults get the right outcome, and their healthy twins pass.

use oracle::DType::{BF16, F16, F32, F64};
use oracle::{DType, DataKind, Mismatch, Outcome, Source, Transform};

use crate::kernels::*;

fn without(term: usize, a: &[f64], b: &[f64]) -> f64 {
    plain(&a[..term], &b[..term]) + plain(&a[term + 1..], &b[term + 1..])
}

/// Spoils one element on random data only, as a fault that depends on the values would.
fn spoil_random(case: &Case, spoil: impl Fn(&mut [f64])) -> oracle::Verdict {
    case.run_packed(|set| {
        let mut sums = case.sums(set, plain);
        if set.kind() == DataKind::Random {
            spoil(&mut sums);
        }
        case.output.encode(&sums)
    })
}

#[test]
fn one_dropped_product_is_a_mismatch_at_any_length() {
    for (dtype, k) in [F32, F16, BF16].into_iter().flat_map(|dtype| [9, 577, 20_011].map(|k| (dtype, k))) {
        let strict = Case::new([2, 2, k], dtype);
        for case in [strict.allowing(|class| class.partial_sums = Some(dtype)), strict] {
            let healthy = case.run(plain);
            assert_passes(&healthy);
            assert_eq!(healthy.products_covered, Some(1.0));
            for term in [0, k / 2, k - 1] {
                assert_outcome(&case.run(|a, b| without(term, a, b)), Outcome::Mismatch, "exact");
            }
        }
    }
}

#[test]
fn a_dense_pass_finds_what_the_few_passes_of_a_long_sum_leave_out() {
    let case = Case::new([4, 4, 70_000], BF16).only(DataKind::Exact);
    let healthy = case.run(plain);
    assert_passes(&healthy);
    assert!((0.02..0.025).contains(&healthy.products_covered.unwrap()), "{healthy:?}");
    assert_outcome(&case.run(|a, b| without(50, a, b)), Outcome::Mismatch, "(data: exact)");
}

#[test]
fn a_transform_that_drops_a_product_is_a_mismatch() {
    for (dtype, k) in [(F32, 576), (F16, 27), (F16, 1152)] {
        for transform in [Transform::Fft, Transform::Winograd] {
            let case = Case::new([12, 12, k], dtype).allowing(|class| class.transform = transform);
            assert_passes(&case.run(plain));
            assert_outcome(&case.run(|a, b| without(5, a, b)), Outcome::Mismatch, "exact");
        }
    }
}

#[test]
fn an_uncalibrated_transform_reports_its_error_and_fails_only_when_that_is_gross() {
    let case = Case::new([20, 20, 100], F32).allowing(|class| class.transform = Transform::Uncalibrated);
    let sloppy = case.run(|a, b| plain(a, b) * 1.01);
    assert_passes(&sloppy);
    assert!(sloppy.notes.iter().any(|note| note.contains("uncalibrated") && note.contains("1.0e-2")), "{sloppy:?}");
    assert_outcome(&case.run(|_, _| 0.0), Outcome::Mismatch, "");
}

#[test]
fn a_mismatch_says_where_and_by_how_much() {
    let case = Case::new([300, 400, 3], F32).given(Source::Constant(1.0), Source::Constant(2.0));
    let verdict = case.run_spoiled(plain, |sums| {
        for (row, column, value) in [(7, 30, 5.0), (170, 12, f64::NAN), (299, 19, 0.0)] {
            sums[row * 400 + column] = value;
        }
    });
    assert_eq!(
        verdict.message,
        "d is wrong in 3 of 120000 elements (data: given), first at [7, 30], all within [7..=299, 12..=30]; \
         the worst, d[170, 12], is NaN where 6.0 is expected"
    );
    assert_eq!(verdict.outcome, Outcome::Mismatch);
    assert!(verdict.limit_used.is_none_or(f64::is_finite));
    let mismatch = verdict.mismatch.unwrap();
    assert_eq!(serde_json::from_str::<Mismatch>(&serde_json::to_string(&mismatch).unwrap()).unwrap(), mismatch);
}

#[test]
fn poison_is_unwritten_but_a_computed_nan_is_a_mismatch() {
    for dtype in [F64, F32, F16, BF16] {
        let case = Case::new([4, 5, 8], dtype);
        let leaving = |last: &[u8]| {
            case.run_packed(|set| [&dtype.encode(&case.sums(set, |a, b| fma(F64, a, b))[..19]), last].concat())
        };
        assert_outcome(
            &leaving(dtype.poison()),
            Outcome::Unwritten,
            "never written in 1 of 20 elements (data: exact), at [3, 4]",
        );
        let computed = leaving(&dtype.encode(&dtype.decode(dtype.poison())));
        assert_outcome(&computed, Outcome::Mismatch, "is NaN");
        assert!(computed.limit_used.unwrap().is_finite());
    }
}

#[test]
fn too_few_or_too_many_elements_never_pass() {
    let case = Case::new([4, 5, 8], F32);
    for (length, outcome) in
        [(0, Outcome::Mismatch), (76, Outcome::Mismatch), (80, Outcome::Pass), (84, Outcome::Mismatch)]
    {
        let verdict = case.run_packed(|set| {
            let mut bytes = F32.encode(&case.sums(set, plain));
            bytes.resize(length, 0);
            bytes
        });
        assert_eq!(verdict.outcome, outcome, "{length} bytes");
    }
}

#[test]
fn silent_tf32_is_named_whichever_data_shows_it() {
    let cut = |values: &[f64]| map(values, |value| truncate(value, 11));
    let tf32 = |a: &[f64], b: &[f64]| tensor_core(tensor_cores::AMPERE.for_tf32(), F32, &cut(a), &cut(b));
    for shape in [[1, 1, 1], [16, 16, 9], [16, 16, 576], [4, 4, 50_000]] {
        let case = Case::new(shape, F32).allowing(|class| class.tensor_cores = true);
        assert_passes(&case.allowing(|class| class.tf32_inputs = true).run(tf32));
        assert_outcome(&case.run(tf32), Outcome::Precision, "fit TF32 inputs");
        assert_outcome(&case.only(DataKind::Wide).run(tf32), Outcome::Precision, "fit TF32 inputs");
        assert_outcome(&case.run(|a, b| plain(a, &cut(b))), Outcome::Precision, "fit TF32 inputs");
    }
    assert_outcome(
        &Case::new([16, 16, 64], F32).only(DataKind::Random).run(tf32),
        Outcome::Precision,
        "fit TF32 inputs",
    );
}

#[test]
fn undeclared_sixteen_bit_sums_are_named() {
    for (dtype, sums) in [(F16, F16), (BF16, BF16), (F32, F16), (F32, BF16)] {
        for k in [9, 64, 576, 4608].into_iter().filter(|&k| k < 1000 || sums == F16) {
            let (case, name) = (Case::new([16, 16, k], dtype), format!("fit 16-bit ({sums}) accumulation"));
            assert_outcome(&case.run(|a, b| fma(sums, a, b)), Outcome::Precision, &name);
            assert_outcome(&case.run(|a, b| split(4, sums, a, b)), Outcome::Precision, "fit 16-bit");
        }
    }
}

#[test]
fn an_output_rounded_toward_zero_is_named() {
    for (dtype, bits) in [(F16, 11), (BF16, 8)] {
        for shape in [[16, 16, 1], [16, 16, 9], [16, 16, 576], [3, 3, 70_000]] {
            let verdict = Case::new(shape, dtype).run(|a, b| truncate(plain(a, b), bits));
            assert_outcome(&verdict, Outcome::Precision, "fit an output rounded toward zero");
        }
    }
}

#[test]
fn other_lost_precision_is_named() {
    let narrow = |dtype: DType, values: &[f64]| map(values, |value| dtype.round(value));
    let single = Case::new([16, 16, 64], F64).run(|a, b| plain(&narrow(F32, a), &narrow(F32, b)));
    assert_outcome(&single, Outcome::Precision, "fit f32 arithmetic");
    let never_tf32 = Case::new([16, 16, 64], F64).allowing(|class| class.tf32_inputs = true);
    assert_outcome(&never_tf32.run(plain), Outcome::Precision, "fit f32 arithmetic");
    let brain = Case::new([16, 16, 64], F32).run(|a, b| plain(&narrow(BF16, a), &narrow(BF16, b)));
    assert_outcome(&brain, Outcome::Precision, "fit bf16 inputs");
    let early = Case::new([16, 16, 64], F16).with_bias().run(|a, b| F16.round(plain(a, b)));
    assert_outcome(&early, Outcome::Precision, "before the bias");
}

#[test]
fn one_wrong_element_is_never_taken_for_lost_precision() {
    for (dtype, error) in [(F32, 1e-3), (F32, 0.5), (F16, 0.1), (BF16, 1.0), (BF16, 1e3)] {
        for shape in [[16, 16, 576], [2, 4, 576]] {
            let case = Case::new(shape, dtype);
            assert_passes(&spoil_random(&case, |_| ()));
            assert_outcome(&spoil_random(&case, |sums| sums[5] += error), Outcome::Mismatch, "wrong in 1 of");
        }
    }
}

#[test]
fn a_gross_error_among_lost_precision_is_a_mismatch() {
    let case = Case::new([16, 16, 64], F16);
    let verdict = spoil_random(&case, |sums| {
        sums.iter_mut().for_each(|sum| *sum = truncate(*sum, 11));
        sums[200] += 5.0;
    });
    assert_outcome(&verdict, Outcome::Mismatch, "d[12, 8]");
}

#[test]
fn small_errors_everywhere_fail_by_their_rms() {
    let case = Case::new([64, 64, 64], F32).only(DataKind::Random);
    let off_by = |error: f64| case.run(|a, b| fma(F64, a, b) + error);
    assert_passes(&off_by(5e-7));
    let verdict = off_by(4e-6);
    assert!(verdict.outcome != Outcome::Pass && verdict.message.contains("their rms is"), "{verdict:?}");
}

#[test]
fn a_sum_of_ones_that_comes_out_short_is_a_mismatch() {
    for dtype in [F32, F16] {
        let ones = Case::new([4, 4, 11_528], dtype).given(Source::Constant(1.0), Source::Constant(1.0));
        let case = ones.allowing(|class| class.tensor_cores = true).only(DataKind::Given);
        assert_passes(&case.run(plain));
        assert_outcome(
            &case.run(|a, b| plain(&a[8..], &b[8..])),
            Outcome::Mismatch,
            "is 11520.0 where 11528.0 is expected",
        );
    }
}

#[test]
fn given_data_is_exact_by_its_real_sums_and_not_by_its_largest_values() {
    let spike = || Source::Values((0..4096).map(|i| if i == 0 { 2048.0 } else { 1.0 }).collect());
    let case = Case::new([1, 1, 4096], F32).given(spike(), spike()).only(DataKind::Given);
    assert_passes(&case.run(plain));
    assert_outcome(&case.run(|a, b| without(9, a, b)), Outcome::Mismatch, "");
}

//! Each generation's rule for tensor cores. A model wrote these vectors from the rules, and none is from a GPU.

use half::f16;
use tensor_cores::{ADA_FP8, AMPERE, BLACKWELL_FP8, HOPPER, Term, VOLTA};

use crate::matrices::{Matrix, multiply, multiply_by_wmma};
use crate::support::on_machine;

const MACHINE: &str = "sm_120,sm_100,sm_90,sm_89,sm_80,sm_70";
const SM_120: i32 = 0;
const SM_100: i32 = 1;
const SM_90: i32 = 2;
const SM_89: i32 = 3;
const SM_80: i32 = 4;
const SM_70: i32 = 5;

fn two(exponent: i32) -> f64 {
    2_f64.powi(exponent)
}

/// By `mma.sync` for fp8, and otherwise by `wmma`, which every generation has.
fn product(device: i32, input: &str, sum: &str, matrices: [Matrix<'_>; 3]) -> Vec<[f64; 8]> {
    match input {
        "e4m3" | "e5m2" => multiply(device, &format!("m16n8k32.{sum}.{input}.{input}"), matrices),
        _ => multiply_by_wmma(device, input, sum, matrices),
    }
}

/// `c` plus the products of these pairs, each after its place in the sum.
fn dot(device: i32, input: &str, sum: &str, c: f64, terms: &[(usize, f64, f64)]) -> f64 {
    let term = |k| terms.iter().find(|term| term.0 == k).copied().unwrap_or_default();
    product(device, input, sum, [&|_, k| term(k).1, &|k, _| term(k).2, &|_, _| c])[0][0]
}

#[test]
fn a_step_ends_after_so_many_products_and_keeps_so_many_bits() {
    on_machine(MACHINE, &[], || {
        for (device, input, products, bits) in [
            (SM_70, "f16", 4, 23),
            (SM_80, "f16", 8, 24),
            (SM_89, "bf16", 8, 24),
            (SM_80, "tf32", 4, 24),
            (SM_90, "f16", 16, 25),
            (SM_100, "tf32", 8, 25),
            (SM_89, "e5m2", 16, 13),
            (SM_120, "e5m2", 32, 25),
        ] {
            // The large terms cancel, and leave what survived beside them.
            let small = |k, bits: i32| {
                dot(device, input, "f32", two(10), &[(0, -32.0, 32.0), (k, two(-8), two(18 - bits))]) * two(bits - 10)
            };
            assert_eq!([small(1, bits), small(products - 1, bits + 1)], [1.0, 0.0], "{device} {input}");
            if bits < 25 {
                assert_eq!(small(products, bits + 1), 1.0, "{device} {input}");
            }
        }
    });
}

#[test]
fn fp8_results_on_sm_89_have_fourteen_bits() {
    on_machine(MACHINE, &[], || {
        let terms = [(0, 128.0, 64.0), (1, 1.0, 3.0)];
        assert_eq!([SM_89, SM_120].map(|device| dot(device, "e4m3", "f32", 8192.0, &terms)), [16386.0, 16387.0]);
    });
}

#[test]
fn fp8_from_sm_90_to_sm_110_takes_two_steps_as_f16_and_then_adds_c_to_nearest() {
    on_machine(MACHINE, &[], || {
        for device in [SM_90, SM_100] {
            let small =
                |k| dot(device, "e5m2", "f32", 0.0, &[(0, 32.0, 32.0), (29, -32.0, 32.0), (k, two(-8), two(-8))]);
            assert_eq!([1, 2, 3, 4, 20, 31].map(small), [0.0, two(-16), two(-16), 0.0, 0.0, two(-16)]);
            assert_eq!(dot(device, "e4m3", "f32", two(24), &[(0, 1.0, 1.5)]), two(24) + 2.0);
            // Each step rounds to f16: 2049 is a tie that falls to 2048, and so is what C makes of that.
            assert_eq!(dot(device, "e4m3", "f16", 1.0, &[(0, 64.0, 32.0), (1, 1.0, 1.0), (2, 1.0, 1.0)]), 2048.0);
        }
        assert_eq!(dot(SM_120, "e4m3", "f32", two(24), &[(0, 1.0, 1.5)]), two(24));
    });
}

#[test]
fn factors_are_aligned_by_their_own_exponents_and_zeros_by_none() {
    on_machine(MACHINE, &[], || {
        let sum = |terms: &[_]| dot(SM_90, "f16", "f32", 0.0, terms);
        // 2.25 has the exponent of 1.5 times 1.5, which is 0.
        assert_eq!(sum(&[(0, 1.5, 1.5), (1, -1.5, 1.5), (2, two(-12), two(-13))]), two(-25));
        assert_eq!(sum(&[(0, two(-24), two(10)), (1, two(-24), two(-6))]), two(-14));
        assert_eq!(sum(&[(0, 0.0, two(15)), (1, two(-24), two(-14))]), two(-38));
        let zero = product(SM_90, "f16", "f32", [&|_, _| -0.0, &|_, _| 1.0, &|_, _| -0.0])[0][0];
        assert_eq!(zero.to_bits(), 0);
        assert_eq!(dot(SM_80, "f16", "f16", 2048.0, &[(0, 1.0, 1.5)]), 2050.0);
    });
}

#[test]
fn whole_tiles_agree_with_the_rules_that_the_oracle_is_tested_on() {
    on_machine(MACHINE, &[], || {
        for (device, input, depth, rule) in [
            (SM_70, "f16", 16, VOLTA),
            (SM_89, "f16", 16, AMPERE),
            (SM_90, "f16", 16, HOPPER),
            (SM_80, "tf32", 8, AMPERE.for_tf32()),
            (SM_89, "e5m2", 32, ADA_FP8),
            (SM_120, "e5m2", 32, BLACKWELL_FP8),
        ] {
            // Magnitudes below 2, zeros and subnormal numbers among them.
            let (kept, least) =
                (if input == "e5m2" { 0xbf00 } else { 0xbfff }, if input == "tf32" { -126 } else { -14 });
            let value = |row: usize, column: usize| {
                let mixed = (row as u32 * 64 + column as u32).wrapping_mul(0x9e37_79b9).rotate_left(13);
                f64::from(f16::from_bits((mixed.wrapping_mul(0x85eb_ca6b) >> 16) as u16 & kept))
            };
            let (b, c) = (|k, column| value(k + 16, column), |row, column| value(row + 48, column) / 8.0);
            for (row, sums) in product(device, input, "f32", [&value, &b, &c]).into_iter().enumerate() {
                let term = |k, column| Term::new(value(row, k), least).times(Term::new(b(k, column), least));
                let expected = std::array::from_fn(|column| {
                    rule.add(c(row, column), &(0..depth).map(|k| term(k, column)).collect::<Vec<_>>())
                });
                assert_eq!(sums, expected, "{device} {input}, row {row}");
            }
        }
    });
}

//! `mma.sync`: where the ISA puts each element, and how tensor cores round.

use emulator::FaultKind::{Hazard, Other};

use crate::kernel::{assert_fails, module, run, run_module};
use crate::matrices::multiply;
use crate::status::{ILLEGAL_INSTRUCTION, INVALID_PTX};
use crate::support::{SM_75, SM_80, SM_90, line};

#[test]
fn every_shape_multiplies_small_integers_exactly() {
    let a = |row: usize, k: usize| ((row * 7 + k * k + row * k / 5) % 17) as f64 - 8.0;
    let b = |k: usize, column: usize| ((k * 5 + column * 3 + k / 7) % 13) as f64 - 6.0;
    let c = |row: usize, column: usize| (row * 8 + column) as f64;
    for form in [
        "m16n8k8.f32.f16.f16",
        "m16n8k16.f32.f16.f16",
        "m16n8k8.f16.f16.f16",
        "m16n8k16.f16.f16.f16",
        "m16n8k8.f32.bf16.bf16",
        "m16n8k16.f32.bf16.bf16",
        "m16n8k4.f32.tf32.tf32",
        "m16n8k8.f32.tf32.tf32",
        "m8n8k16.s32.s8.s8",
        "m16n8k16.s32.s8.s8",
        "m16n8k32.s32.s8.s8",
        "m8n8k4.f64.f64.f64",
        "m16n8k16.f16.e4m3.e4m3",
        "m16n8k32.f32.e4m3.e5m2",
        "m16n8k32.f32.e5m2.e4m3",
    ] {
        let depth = form.split(['k', '.']).nth(1).unwrap().parse().unwrap();
        let d = multiply(SM_90, form, [&a, &b, &c]);
        for (row, column) in (0..d.len()).flat_map(|row| (0..8).map(move |column| (row, column))) {
            let expected = c(row, column) + (0..depth).map(|k| a(row, k) * b(k, column)).sum::<f64>();
            assert_eq!(d[row][column], expected, "{form} at {row}, {column}");
        }
    }
}

fn corner(form: &str, [a, b, c]: [f64; 3]) -> f64 {
    multiply(SM_90, form, [&|_, _| a, &|_, _| b, &|_, _| c])[0][0]
}

#[test]
fn integer_sums_wrap_unless_they_saturate_and_each_input_has_its_own_sign() {
    let largest = f64::from(i32::MAX);
    assert_eq!(corner("m8n8k16.s32.u8.s8", [255.0, -1.0, 0.0]), -255.0 * 16.0);
    assert_eq!(corner("m8n8k16.s32.s8.s8", [1.0, 1.0, largest]), f64::from(i32::MIN + 15));
    assert_eq!(corner("m8n8k16.satfinite.s32.s8.s8", [1.0, 1.0, largest]), largest);
}

#[test]
fn f64_sums_round_after_each_product_in_the_chosen_direction() {
    assert_eq!(corner("m8n8k4.f64.f64.f64", [1e-20, 1.0, 1.0]), 1.0);
    assert_eq!(corner("m8n8k4.rp.f64.f64.f64", [1e-20, 1.0, 1.0]), 1.0 + 4.0 * f64::EPSILON);
}

#[test]
fn pairs_convert_to_and_from_fp8() {
    let narrow = |instruction: &str| run(1, &format!("mov.b32 %r2, 0xc000fc00; {instruction}; cvt.u32.u16 %out, %h0;"));
    assert_eq!(narrow("cvt.rn.satfinite.e4m3x2.f32 %h0, 1000.0, -1.0"), Ok(vec![0x7eb8]));
    assert_eq!(narrow("cvt.rn.satfinite.relu.e5m2x2.f32 %h0, 1.0, -1.0"), Ok(vec![0x3c00]));
    assert_eq!(narrow("cvt.rn.satfinite.e5m2x2.f16x2 %h0, %r2"), Ok(vec![0xc0fb]));
    assert_eq!(run(1, "mov.b16 %h0, 0x7eb8; cvt.rn.f16x2.e4m3x2 %out, %h0;"), Ok(vec![0x5f00_bc00]));
}

/// `start` plus `count` products, each of which is `product`.
fn sum(device: i32, input: &str, start: f32, count: usize, product: f32) -> f32 {
    let a = |_, k| if k < count { product.into() } else { 0.0 };
    multiply(device, &format!("m16n8k8.f32.{input}.{input}"), [&a, &|_, _| 1.0, &|_, _| start.into()])[0][0] as f32
}

#[test]
fn products_below_the_bits_that_a_generation_keeps_are_lost() {
    let unit = f32::EPSILON;
    assert_eq!(sum(SM_80, "bf16", 1.0, 8, unit / 2.0), 1.0 + 4.0 * unit);
    assert_eq!(sum(SM_80, "bf16", 1.0, 8, unit / 4.0), 1.0);
    assert_eq!(sum(SM_90, "bf16", 1.0, 8, unit / 4.0), 1.0 + 2.0 * unit);
    assert_eq!(sum(SM_90, "bf16", 1.0, 8, unit / 8.0), 1.0);
}

#[test]
fn a_sum_is_rounded_toward_zero() {
    let unit = f32::EPSILON;
    assert_eq!(sum(SM_90, "bf16", 1.0, 7, unit / 4.0), 1.0 + unit);
    assert_eq!(sum(SM_90, "bf16", -1.0, 7, -unit / 4.0), -1.0 - unit);
}

#[test]
fn tf32_ignores_the_low_bits_of_its_inputs() {
    assert_eq!(sum(SM_90, "tf32", 0.0, 1, f32::from_bits(0x3f80_3fff)), f32::from_bits(0x3f80_2000));
}

#[test]
fn infinity_and_nan_reach_the_result() {
    assert_eq!(sum(SM_90, "f16", 1.0, 1, f32::INFINITY), f32::INFINITY);
    assert_eq!(sum(SM_90, "f16", f32::NEG_INFINITY, 1, f32::INFINITY).to_bits(), 0x7fff_ffff);
}

const MMA: &str = "mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32 {%r2,%r3,%r4,%r5}, {%t,%t}, {%t}, {%t,%t,%t,%t};";

#[test]
fn mma_with_part_of_a_warp_is_a_race() {
    assert!(run(64, MMA).is_ok());
    assert_fails(run(48, MMA), ILLEGAL_INSTRUCTION, Hazard, &["whole warp", "thread (32, 0, 0)"]);
}

#[test]
fn bf16_needs_a_target_that_has_it() {
    let on_sm_75 = |body: &str| run_module(SM_75, &module("sm_75", "", body), line(1, 32), &[0; 32]);
    assert!(on_sm_75(&MMA.replace("bf16", "f16")).is_ok());
    assert_fails(on_sm_75(MMA), INVALID_PTX, Other, &["sm_80"]);
}

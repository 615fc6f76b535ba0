//! `wmma`, from matrices in memory to a matrix in memory.

use emulator::FaultKind::{Hazard, Other, OutOfBounds};

use crate::kernel::{assert_fails, module, run_module};
use crate::matrices::{Matrix, decode, encode};
use crate::status::{ILLEGAL_ADDRESS, ILLEGAL_INSTRUCTION, MISALIGNED_ADDRESS};
use crate::support::{SM_90, line};

const STRIDE: usize = 48;
const MATRIX_BYTES: usize = 32 * STRIDE * 8;

/// Multiplies with the given layouts of A, B and C. D replaces C. `registers` are the sizes of their fragments.
fn check_product([m, n, k]: [usize; 3], input: &str, sum: &str, registers: [usize; 3], layouts: [&str; 3]) {
    let a = |row: usize, k: usize| ((row * 7 + k * k + row * k / 5) % 17) as f64 - 8.0;
    let b = |k: usize, column: usize| ((k * 5 + column * 3 + column / 7) % 13) as f64 - 6.0;
    let c = |row: usize, column: usize| (row * 32 + column) as f64;
    let index =
        |at: usize, row, column| if layouts[at] == "row" { row * STRIDE + column } else { column * STRIDE + row };
    let mut bytes = vec![0; 3 * MATRIX_BYTES];
    for (at, (matrix, ty)) in [(&a as Matrix<'_>, input), (&b, input), (&c, sum)].into_iter().enumerate() {
        for (row, column) in (0..32).flat_map(|row| (0..32).map(move |column| (row, column))) {
            let element = encode(ty, matrix(row, column));
            bytes[at * MATRIX_BYTES + index(at, row, column) * element.len()..][..element.len()]
                .copy_from_slice(&element);
        }
    }
    let buffer: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();

    let list = |at: usize| (0..registers[at]).map(|i| format!("%m{}", 8 * at + i)).collect::<Vec<_>>().join(",");
    let ([left, right, sums], [a_layout, b_layout, layout]) = ([0, 1, 2].map(list), layouts);
    let form = format!("sync.aligned.m{m}n{n}k{k}");
    let types = if input == "f16" { format!("{sum}.{sum}") } else { format!("{sum}.{input}.{input}.{sum}") };
    let (bits, sums_at) = (if sum == "f64" { 64 } else { 32 }, 2 * MATRIX_BYTES);
    let body = format!(
        ".reg .b{bits} %m<24>; wmma.load.a.{form}.{a_layout}.{input} {{{left}}}, [%base], {STRIDE};
        wmma.load.b.{form}.{b_layout}.global.{input} {{{right}}}, [%base+{MATRIX_BYTES}], {STRIDE};
        wmma.load.c.{form}.{layout}.{sum} {{{sums}}}, [%base+{sums_at}], {STRIDE};
        wmma.mma.{form}.{a_layout}.{b_layout}.{types} {{{sums}}}, {{{left}}}, {{{right}}}, {{{sums}}};
        wmma.store.d.{form}.{layout}.{sum} [%base+{sums_at}], {{{sums}}}, {STRIDE}; ret;"
    );
    let words = run_module(SM_90, &module("sm_90", "", &body), line(1, 32), &buffer).unwrap();
    for (row, column) in (0..32).flat_map(|row| (0..32).map(move |column| (row, column))) {
        let depth = if row < m && column < n { k } else { 0 };
        let expected = c(row, column) + (0..depth).map(|k| a(row, k) * b(k, column)).sum::<f64>();
        assert_eq!(decode(sum, &words[sums_at / 4..], index(2, row, column)), expected, "{form} {types} {layouts:?}");
    }
}

#[test]
fn every_shape_and_layout_multiplies_small_integers_exactly() {
    for layouts in [["row", "col", "row"], ["col", "row", "col"]] {
        for shape @ [m, n, _] in [[16, 16, 16], [32, 8, 16], [8, 32, 16]] {
            check_product(shape, "f16", "f32", [8, 8, 8], layouts);
            check_product(shape, "f16", "f16", [8, 8, 4], layouts);
            check_product(shape, "bf16", "f32", [m / 4, n / 4, 8], layouts);
            check_product(shape, "s8", "s32", [m / 8, n / 8, 8], layouts);
        }
        check_product([16, 16, 8], "tf32", "f32", [4, 4, 8], layouts);
        check_product([8, 8, 4], "f64", "f64", [1, 1, 2], layouts);
    }
}

#[test]
fn a_matrix_must_be_aligned_in_bounds_and_the_same_for_all_lanes() {
    let load = |place: &str| {
        let body = format!("wmma.load.a.sync.aligned.row.m16n16k16.bf16 {{%r2, %r3, %r4, %out}}, {place};");
        run_module(SM_90, &module("sm_90", "", &body), line(1, 32), &[9; 128])
    };
    assert_eq!(load("[%base]"), Ok(vec![9; 128]));
    assert_fails(load("[%base], 18"), MISALIGNED_ADDRESS, Other, &["stride of 36 bytes"]);
    assert_fails(load("[%base], 24"), ILLEGAL_ADDRESS, OutOfBounds, &["global read"]);
    assert_fails(load("[%own]"), ILLEGAL_INSTRUCTION, Hazard, &["thread (1, 0, 0)", "same address"]);
}

//! Runs one `mma.sync` on whole matrices, dealt out to the lanes by the ISA's formulas, or one `wmma`.

use half::{bf16, f16};

use crate::kernel::{module, run_module};
use crate::support::{Gpu, line};

pub(crate) type Matrix<'a> = &'a dyn Fn(usize, usize) -> f64;

/// Room for one lane's fragment of one matrix.
const FRAGMENT_BYTES: usize = 16;

/// An fp8 value must be exact.
pub(crate) fn encode(ty: &str, value: f64) -> Vec<u8> {
    let half = f16::from_f64(value).to_bits();
    match ty {
        "s8" | "u8" => vec![value as i32 as u8],
        "e5m2" => vec![(half >> 8) as u8],
        "e4m3" => vec![(half >> 8 & 0x80 | f16::from_f64(value.abs() / 256.0).to_bits() >> 7) as u8],
        "f16" => half.to_le_bytes().into(),
        "bf16" => bf16::from_f64(value).to_le_bytes().into(),
        "s32" => (value as i32).to_le_bytes().into(),
        "f64" => value.to_le_bytes().into(),
        _ => (value as f32).to_le_bytes().into(),
    }
}

pub(crate) fn decode(ty: &str, words: &[u32], i: usize) -> f64 {
    match ty {
        "f16" => f16::from_bits((words[i / 2] >> (i % 2 * 16)) as u16).into(),
        "s32" => (words[i] as i32).into(),
        "f64" => f64::from_bits(u64::from(words[2 * i + 1]) << 32 | u64::from(words[2 * i])),
        _ => f32::from_bits(words[i]).into(),
    }
}

fn run_warp(device: i32, body: &str, bytes: &[u8]) -> Vec<u32> {
    let target = format!("sm_{}", Gpu::open(device).arch().min(90));
    let buffer: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    run_module(device, &module(&target, "", body), line(1, 32), &buffer).unwrap()
}

/// The first eight columns of a product of 16 by 16 floats, with 16 terms, or 8 in tf32.
pub(crate) fn multiply_by_wmma(device: i32, input: &str, sum: &str, [a, b, c]: [Matrix<'_>; 3]) -> Vec<[f64; 8]> {
    let depth = if input == "tf32" { 8 } else { 16 };
    let stored = |matrix: Matrix<'_>, ty, rows: usize, columns: usize| -> Vec<u8> {
        (0..rows * columns).flat_map(|index| encode(ty, matrix(index / columns, index % columns))).collect()
    };
    let bytes = [stored(a, input, 16, depth), stored(b, input, depth, 16), stored(c, sum, 16, 16)].concat();
    let list = |at: usize, ty, full| {
        let count = if ty == full { 8 } else { 4 };
        (0..count).map(|i| format!("%m{}", 8 * at + i)).collect::<Vec<_>>().join(",")
    };
    let (a, b, c) = (list(0, input, "f16"), list(1, input, "f16"), list(2, sum, "f32"));
    let types = if input == "f16" { format!("{sum}.{sum}") } else { format!("{sum}.{input}.{input}.{sum}") };
    let form = format!("sync.aligned.m16n16k{depth}.row");
    let body = format!(
        ".reg .b32 %m<24>; wmma.load.a.{form}.{input} {{{a}}}, [%base]; wmma.load.b.{form}.{input} {{{b}}}, [%base+512];
        wmma.load.c.{form}.{sum} {{{c}}}, [%base+1024]; wmma.mma.{form}.row.{types} {{{c}}}, {{{a}}}, {{{b}}}, {{{c}}};
        wmma.store.d.{form}.{sum} [%base], {{{c}}}; ret;"
    );
    let words = run_warp(device, &body, &bytes);
    (0..16).map(|row| std::array::from_fn(|column| decode(sum, &words, 16 * row + column))).collect()
}

/// `form` is the shape, any modifiers, and the types of D, A and B, as in `m16n8k8.f32.f16.f16`.
pub(crate) fn multiply(device: i32, form: &str, [a, b, c]: [Matrix<'_>; 3]) -> Vec<[f64; 8]> {
    let [shape, .., sum, left, right] = form.split('.').collect::<Vec<_>>()[..] else { panic!("{form}") };
    let extents: Vec<usize> = shape[1..].split(['n', 'k']).map(|extent| extent.parse().unwrap()).collect();
    let (rows, depth) = (extents[0], extents[2]);
    let place_of_sum = |lane: usize, i: usize| (lane / 4 + if i < 2 { 0 } else { 8 }, lane % 4 * 2 + (i & 1));
    let fragments = |lane: usize| -> [Vec<u8>; 3] {
        let (group, member, size) = (lane / 4, lane % 4, encode(left, 0.0).len());
        let a = (0..rows * depth / 32).map(|i| match size {
            1 => a(group + if i % 8 < 4 { 0 } else { 8 }, member * 4 + (i & 3) + if i < 8 { 0 } else { 16 }),
            2 => a(group + if i % 4 < 2 { 0 } else { 8 }, member * 2 + (i & 1) + if i < 4 { 0 } else { 8 }),
            _ => a(group + if i % 2 == 0 { 0 } else { 8 }, member + if i < 2 { 0 } else { 4 }),
        });
        let b = (0..depth / 4).map(|i| match size {
            1 => b(member * 4 + (i & 3) + if i < 4 { 0 } else { 16 }, group),
            2 => b(member * 2 + (i & 1) + if i < 2 { 0 } else { 8 }, group),
            _ => b(member + 4 * i, group),
        });
        let c = (0..rows / 4).map(|i| place_of_sum(lane, i)).map(|(row, column)| c(row, column));
        [
            a.flat_map(|value| encode(left, value)).collect(),
            b.flat_map(|value| encode(right, value)).collect(),
            c.flat_map(|value| encode(sum, value)).collect(),
        ]
    };
    let padded = |bytes: Vec<u8>| bytes.into_iter().chain([0; FRAGMENT_BYTES]).take(FRAGMENT_BYTES);
    let bytes: Vec<u8> = (0..32).flat_map(fragments).flat_map(padded).collect();

    let (bits, count) = if sum == "f64" { (64, 2) } else { (32, 4) };
    let list = |at: usize, used| (0..used).map(|i| format!("%m{}", 4 * at + i)).collect::<Vec<_>>().join(",");
    let [a, b, c] = [0, 1, 2].map(|at| list(at, fragments(0)[at].len() * 8 / bits));
    let [all_a, all_b, all_c] = [0, 1, 2].map(|at| list(at, count));
    let body = format!(
        ".reg .b{bits} %m<12>; mad.wide.u32 %own, %t, 48, %base; ld.global.v{count}.b{bits} {{{all_a}}}, [%own];
        ld.global.v{count}.b{bits} {{{all_b}}}, [%own+16]; ld.global.v{count}.b{bits} {{{all_c}}}, [%own+32];
        mma.sync.aligned.row.col.{form}.{sum} {{{c}}}, {{{a}}}, {{{b}}}, {{{c}}};
        st.global.v{count}.b{bits} [%own], {{{all_c}}}; ret;"
    );
    let words = run_warp(device, &body, &bytes);
    let mut d = vec![[0.0; 8]; rows];
    for (lane, i) in (0..32).flat_map(|lane| (0..rows / 4).map(move |i| (lane, i))) {
        let (row, column) = place_of_sum(lane, i);
        d[row][column] = decode(sum, &words[lane * 12..], i);
    }
    d
}

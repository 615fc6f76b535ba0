//! Holds the emulator's `mma.sync` and `wmma` to dot products that were recorded on GPUs, bit for bit.
//!
//! `cargo run -p emulator --example recorded -- recorded.npz` exits with 1 if any differs.
//! `docs/internals/tensor-cores.md` describes the file.

#[macro_use]
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/driver/support.rs"]
mod support;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/driver/kernel.rs"]
mod kernel;
#[path = "../tests/driver/matrices.rs"]
mod matrices;

use std::collections::BTreeMap;
use std::error::Error;
use std::io::Read;
use std::process::ExitCode;

use half::f16;
use matrices::{Matrix, multiply, multiply_by_wmma};
use tensor_cores::HOPPER_FP8;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Arrays = BTreeMap<String, Vec<f32>>;

/// The newest comes first, so that the driver keeps this order.
const GPUS: [(&str, &str); 5] =
    [("B200", "sm_100"), ("H100", "sm_90"), ("Ada", "sm_89"), ("A100", "sm_80"), ("V100", "sm_70")];
/// One instruction computes this many dot products, on the diagonal of its result.
const AT_ONCE: usize = 8;

fn main() -> ExitCode {
    let [_, path] = &std::env::args().collect::<Vec<_>>()[..] else {
        eprintln!("usage: recorded <the recordings, as an .npz file>");
        return ExitCode::from(2);
    };
    // SAFETY: no other thread runs yet.
    unsafe { std::env::set_var("TEST_DEVICES", GPUS.map(|(_, arch)| arch).join(",")) };
    match read(path).and_then(|arrays| compare(&arrays)) {
        Ok(all_agree) => ExitCode::from(u8::from(!all_agree)),
        Err(error) => {
            eprintln!("{path}: {error}");
            ExitCode::from(2)
        }
    }
}

fn read(path: &str) -> Result<Arrays> {
    let (mut archive, mut arrays) = (zip::ZipArchive::new(std::fs::File::open(path)?)?, Arrays::new());
    for index in 0..archive.len() {
        let (mut file, mut bytes) = (archive.by_index(index)?, Vec::new());
        file.read_to_end(&mut bytes)?;
        let name = String::from_utf8_lossy(file.name_raw()).trim_end_matches(".npy").to_owned();
        // The header of an .npy file is one line, after ten bytes of which any may be a newline.
        let end = bytes.iter().skip(10).position(|&byte| byte == b'\n').map_or(0, |length| length + 11);
        let header = String::from_utf8_lossy(&bytes[..end]);
        if !header.contains("'<f4'") || !header.contains("'fortran_order': False") {
            return Err(format!("{name} is not an array of float32 in row-major order").into());
        }
        arrays.insert(name, bytes[end..].as_chunks().0.iter().map(|&word| f32::from_le_bytes(word)).collect());
    }
    Ok(arrays)
}

/// Prints a line for each set of results, and tells whether all agree.
fn compare(arrays: &Arrays) -> Result<bool> {
    let (mut total, mut agreeing, mut rule_agrees) = (0, 0, true);
    for (key, recorded) in arrays {
        let [gpu, input, result @ ("d32" | "d16")] = key.split('.').collect::<Vec<_>>()[..] else { continue };
        let device = GPUS.iter().position(|known| known.0 == gpu).ok_or_else(|| format!("{key}: unknown GPU"))? as i32;
        let (depth, sum) = match (input, result) {
            ("e4m3" | "e5m2", "d16") => (32, "f16"),
            ("e4m3" | "e5m2", _) => (32, "f32"),
            ("f16", "d16") => (16, "f16"),
            ("f16" | "bf16", "d32") => (16, "f32"),
            ("tf32", "d32") => (8, "f32"),
            _ => return Err(format!("{key}: no instruction has these types").into()),
        };
        let operand = |name| arrays.get(&format!("{gpu}.{input}.{name}")).ok_or_else(|| format!("{key} has no {name}"));
        let (a, b, c, count) = (operand("a")?, operand("b")?, operand("c")?, recorded.len());
        let terms = a.len() / count.max(1);
        if !(1..=depth).contains(&terms) || [a.len(), b.len(), c.len()] != [count * terms, count * terms, count] {
            return Err(format!("{key}: the sizes of a, b and c do not fit it").into());
        }

        if (gpu, depth, result) == ("H100", 32, "d32") {
            // These came from `wgmma` with c = 0. The emulator lacks that instruction, but the bounds rest on its rule.
            let widened = |values: &[f32]| values.iter().copied().map(f64::from).collect::<Vec<_>>();
            let dot = |(a, b)| HOPPER_FP8.dot(&widened(a), &widened(b), if input == "e4m3" { -6 } else { -14 });
            let sums = a.chunks(terms).zip(b.chunks(terms)).map(dot);
            let same = sums.zip(recorded).filter(|&(sum, value)| (sum as f32).to_bits() == value.to_bits()).count();
            println!("{key}: {same} of {count} by the rule of wgmma, outside the emulator");
            rule_agrees &= same == count;
            continue;
        }

        let mut same = 0;
        for (first, recorded) in (0..).step_by(AT_ONCE).zip(recorded.chunks(AT_ONCE)) {
            let factor = |values: &[f32], row: usize, k: usize| {
                if row < recorded.len() && k < terms { values[(first + row) * terms + k].into() } else { 0.0 }
            };
            let addend = |row: usize, _| {
                let value = c.get(first + row).copied().unwrap_or(0.0);
                if sum == "f16" { f16::from_f32(value).into() } else { value.into() }
            };
            let matrices: [Matrix<'_>; 3] = [&|row, k| factor(a, row, k), &|k, column| factor(b, column, k), &addend];
            // Each result must come from every instruction that the GPU has for it.
            let by_mma =
                (gpu != "V100").then(|| multiply(device, &format!("m16n8k{depth}.{sum}.{input}.{input}"), matrices));
            let by_wmma = (depth < 32).then(|| multiply_by_wmma(device, input, sum, matrices));
            let agrees = |&(row, value): &(usize, &f32)| {
                by_mma.iter().chain(&by_wmma).all(|d| (d[row][row] as f32).to_bits() == value.to_bits())
            };
            same += recorded.iter().enumerate().filter(agrees).count();
        }
        println!("{key}: {same} of {count}");
        (total, agreeing) = (total + count, agreeing + same);
    }
    if total == 0 {
        return Err("it holds no results".into());
    }
    println!("{agreeing} of {total} results of mma.sync and wmma agree");
    Ok(rule_agrees && agreeing == total)
}

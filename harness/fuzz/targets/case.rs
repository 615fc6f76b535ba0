//! Case files and .npy files, to tests and back.
#![no_main]

mod numbers;

use std::fs;

const WITH_ARRAY: &[u8] = b"cases: [{name: a, op: copy, input: [2, 3], tensors: {x: {file: array.npy}}}]";

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    numbers::mutate(data, size, most, seed)
});

libfuzzer_sys::fuzz_target!(
    init: {
        fs::write("kernel.cu", "#include \"kernel.cu\"\n").unwrap();
    },
    |bytes: &[u8]| {
        let is_array = bytes.starts_with(b"\x93N");
        if is_array {
            fs::write("array.npy", bytes).unwrap();
        }
        fs::write("case.yaml", if is_array { WITH_ARRAY } else { bytes }).unwrap();
        harness::fuzzing::case("case.yaml");
    }
);

//! Logs, through `harness import` to tests and back.
#![no_main]

mod numbers;

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    numbers::mutate(data, size, most, seed)
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| harness::fuzzing::log(bytes));

//! Fatbins, ELF files and archives, through `harness inspect` and the emulator's loader.
#![no_main]

#[path = "../../crates/emulator/src/fault.rs"]
mod fault;
#[path = "../../crates/emulator/src/float.rs"]
mod float;
#[path = "../../src/provider/kernel/holds.rs"]
mod holds;
#[path = "../../src/wheels/bounds.rs"]
pub(crate) mod bounds;
#[path = "../../src/inspect/mod.rs"]
mod inspect;
#[path = "../../crates/emulator/src/driver/binary.rs"]
mod loader;
#[path = "../../crates/emulator/src/ptx/mod.rs"]
mod ptx;
#[path = "../../crates/emulator/src/spec/mod.rs"]
mod spec;
#[path = "../../crates/emulator/src/status.rs"]
mod status;

/// All that `inspect` needs of the real one, which takes minutes to build.
mod provider {
    pub(crate) mod kernel {
        pub(crate) use crate::holds;
    }

    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
    pub(crate) struct Target {
        pub arch: u32,
        pub suffix: String,
    }
}

mod wheels {
    pub(crate) use crate::bounds;
}

use std::hint::black_box;

use inspect::{Survey, report};
use spec::DeviceSpec;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The name decides the format of a file that has no magic number.
    let name = if bytes.starts_with(b"MZ") { "exe" } else { ["ptx", "fatbin", "cubin"][bytes.len() % 3] };
    let file = tempfile::Builder::new().suffix(&format!(".{name}")).tempfile().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let survey = Survey::of(&[file.path().to_owned()]);
    assert!(survey.host_only + survey.files.len() + survey.errors.len() > 0 || bytes.starts_with(b"PK"));
    let gpus = [report::Gpu { target: holds::target("90").unwrap(), devices: Vec::new() }];
    black_box((report::text(&survey, &gpus, None), report::json(&survey, &gpus, None)));

    black_box(loader::refusal(bytes, &"sm_90".parse().unwrap()));
});

//! Wraps a few lines of PTX in a kernel, and runs it.

use emulator::{FaultKind, HazardKind};

use crate::support::{Gpu, SM_90, Shape, check, line};

/// A module whose kernel takes one buffer of words. `body` starts with the thread's index in `%t`, its index in the
/// grid in `%i`, the buffer in `%base` and its own word in `%own`. Whatever it leaves in `%out` is stored there.
pub(crate) fn module(target: &str, declarations: &str, body: &str) -> String {
    format!(
        ".version 7.8
        .target {target}
        .address_size 64
        {declarations}
        .visible .entry test(.param .u64 buffer)
        {{
            .reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 %r<16>, %t, %i, %out; .reg .b64 %d<8>, %base, %own;
            ld.param.u64 %base, [buffer];
            mov.u32 %t, %tid.x; mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x;
            mad.lo.u32 %i, %r0, %r1, %t;
            mad.wide.u32 %own, %i, 4, %base;
            mov.u32 %out, 0;
            {body}
            st.global.u32 [%own], %out;
        }}"
    )
}

#[derive(Debug, PartialEq)]
pub(crate) struct Failed {
    pub(crate) status: u32,
    pub(crate) kind: FaultKind,
    pub(crate) message: String,
    /// For a kernel that ran to its end: its first hazard, and the buffer as it left it.
    pub(crate) survived: Option<(HazardKind, Vec<u32>)>,
}

impl Failed {
    pub(crate) fn explain(status: u32) -> Self {
        let emulator::Fault { kind, message, .. } = emulator::last_fault().unwrap();
        Self { status, kind, message, survived: None }
    }
}

/// Gives the buffer as the kernel left it, unless it had a fault or a hazard that correct kernels never have.
pub(crate) fn run_module(device: i32, ptx: &str, shape: Shape, buffer: &[u32]) -> Result<Vec<u32>, Failed> {
    let gpu = Gpu::open(device);
    emulator::take_hazards();
    let address = gpu.upload(buffer);
    let kernel = gpu.load(ptx).map_err(Failed::explain)?;
    check(gpu.launch(kernel, shape, 0, &[address])).map_err(Failed::explain)?;
    check(cu!(cuCtxSynchronize())).map_err(Failed::explain)?;
    let values = gpu.download(address, buffer.len());
    match emulator::take_hazards().into_iter().find(|hazard| hazard.kind != HazardKind::AbsentLane) {
        Some(it) => {
            Err(Failed { status: 0, kind: FaultKind::Hazard, message: it.message, survived: Some((it.kind, values)) })
        }
        None => Ok(values),
    }
}

/// Runs one block, and gives each thread's `%out`.
pub(crate) fn run_with(declarations: &str, threads: u32, body: &str) -> Result<Vec<u32>, Failed> {
    run_module(SM_90, &module("sm_90", declarations, body), line(1, threads), &vec![0; threads as usize])
}

pub(crate) fn run(threads: u32, body: &str) -> Result<Vec<u32>, Failed> {
    run_with("", threads, body)
}

pub(crate) fn each(threads: u32, expected: impl Fn(u32) -> u32) -> Result<Vec<u32>, Failed> {
    Ok((0..threads).map(expected).collect())
}

#[track_caller]
pub(crate) fn assert_fails(outcome: Result<Vec<u32>, Failed>, status: u32, kind: FaultKind, mentions: &[&str]) {
    let failed = outcome.unwrap_err();
    assert_eq!((failed.status, failed.kind), (status, kind), "{}", failed.message);
    for text in mentions {
        assert!(failed.message.contains(text), "`{text}` is not in: {}", failed.message);
    }
}

/// Gives the buffer as the kernel left it.
#[track_caller]
pub(crate) fn assert_hazard(outcome: Result<Vec<u32>, Failed>, kind: HazardKind, mentions: &[&str]) -> Vec<u32> {
    let survived = outcome.as_ref().unwrap_err().survived.clone();
    assert_fails(outcome, 0, FaultKind::Hazard, mentions);
    let (found, values) = survived.unwrap();
    assert_eq!(found, kind);
    values
}

//! The small tests that each GPU really runs.

use std::io;
use std::path::Path;

use super::Examination;
use crate::case::{Overrides, Reader, Test};
use crate::provider::Library;
use crate::results::Run;
use crate::results::folder::RunFolder;
use crate::run::{Machine, Replay, Requirement, Schedule, Supervisor};

pub(super) const KERNEL: &str = "kernel";
const MATMUL: &str = "op: matmul, m: 24, n: 16, k: 40";

/// A kernel of ours, and a call of each library that `--require` names. Each case is named after what it tries.
pub(super) fn tests(examination: &Examination) -> Vec<Test> {
    let required = |library: &Library| {
        examination.requirements.iter().any(|it| matches!(it, Requirement::Library(named, _) if named == library))
    };
    let case = |library| match library {
        Library::Cudnn => "op: conv, input: [1, 4, 8, 8], filter: [4, 4, 3, 3], algorithm: cudnn/heuristic".to_owned(),
        Library::Cublas => format!("{MATMUL}, algorithm: cublas/default"),
        Library::Nvrtc => format!("{MATMUL}, algorithm: kernel/direct, image: cubin"),
    };
    let libraries = Library::ALL.into_iter().filter(required).map(|library| (library.name(), case(library)));
    let cases = [(KERNEL, format!("{MATMUL}, algorithm: kernel/direct"))].into_iter().chain(libraries);
    let mut text: String = cases.map(|(name, keys)| format!("- {{name: {name}, launch: sync, {keys}}}\n")).collect();
    // A cubin loads on any driver of NVRTC's major version, but on no emulated device.
    if !examination.launcher.emulate.is_empty() {
        text = text.replace("image: cubin", "image: ptx");
    }
    Reader::new(Overrides { timeout: Some(examination.timeout), ..Overrides::default() })
        .read_text(Path::new("doctor.yaml"), format!("cases:\n{text}"))
        .unwrap_or_else(|error| unreachable!("the cases above are valid: {error}"))
}

pub(super) fn run(examination: &Examination, machine: &Machine, tests: &[Test]) -> io::Result<Run> {
    let folder = tempfile::Builder::new().prefix("harness-doctor-").tempdir()?;
    Supervisor {
        tests,
        machine,
        folder: &RunFolder::create(folder.path())?,
        limits: examination.limits,
        requirements: examination.requirements,
        replay: Replay { program: "harness".to_owned(), flags: Vec::new() },
        schedule: Schedule::default(),
        save_outputs: None,
        on_result: &|_| {},
        on_test_done: &|| {},
    }
    .run()
}

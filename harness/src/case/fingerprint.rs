//! One hash of all that decides a selection of tests.
//!
//! It is taken from all that a worker is sent, so whatever changes what a worker does changes the hash. Files stand
//! in it by their content, so it is the same in every checkout and on every host.

use std::path::Path;
use std::sync::Arc;

use oracle::Check;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_128;

use super::npy::Array;
use super::spec::Naming;
use super::{Problem, Settings, Test};
use crate::provider::{FileNames, Sources};

/// A kernel's headers count once the compiler has been asked for them.
pub(crate) fn fingerprint(tests: &[Test]) -> String {
    let of_test = |test: &Test| {
        // A link is for the reader of a report. `requires` decides skips, which is the supervisor's business.
        let case = Arc::new(Settings { link: None, ..Settings::clone(&test.case) });
        let text = Test { case, ..test.clone() }.to_hashed_text(&mut ByContent);
        xxh3_128(format!("{} {:?} {text}", oracle::DATA_VERSION, test.case.requires).as_bytes()).to_le_bytes()
    };
    let each: Vec<[u8; 16]> = tests.par_iter().map(of_test).collect();
    format!("{:032x}", xxh3_128(each.as_flattened()))
}

struct ByContent;

impl Naming for ByContent {
    fn array(&mut self, array: &Array) -> String {
        format!("{:032x}", array.digest())
    }

    fn sources(&mut self, sources: &Sources) -> FileNames {
        let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let headers =
            sources.headers_read().iter().map(|header| format!("{} {:016x}", name(&header.path), header.digest));
        FileNames {
            source: format!("{} {:032x}", name(&sources.file.path), sources.file.digest),
            header_files: headers.collect(),
            ..FileNames::default()
        }
    }

    /// What `auto` comes to depends on the host's memory.
    fn check(&self, problem: &Problem) -> Option<Check> {
        problem.asked_check
    }
}

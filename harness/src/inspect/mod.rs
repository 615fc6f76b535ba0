//! Which GPUs a library has code for.

mod binary;
mod code;
mod files;
pub(crate) mod report;

use std::fmt::Display;
use std::path::{Path, PathBuf};

pub(crate) use self::code::Code;
pub(crate) use self::files::Survey;
pub(crate) use crate::provider::kernel::contents::Support;

/// A file that could not be read.
#[derive(Debug, thiserror::Error)]
#[error("{}: {message}", path.display())]
pub(crate) struct Error {
    pub path: PathBuf,
    pub message: String,
}

impl Error {
    fn new(path: &Path, message: impl Display) -> Self {
        Self { path: path.to_owned(), message: message.to_string() }
    }
}

/// The files at or under `path` that have GPU code, or the first that cannot be read. A `Survey` goes on past those.
pub(crate) fn scan(path: &Path) -> Result<Vec<Code>, Error> {
    let Survey { mut files, errors, .. } = Survey::of(&[path.to_owned()]);
    files.retain(|code| !code.is_empty());
    errors.into_iter().next().map_or(Ok(files), Err)
}

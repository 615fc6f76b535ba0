//! The shipped suites, as they were when the harness was built.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

/// Each file of `cases/`, with its path below that folder.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/cases.rs"));

#[derive(Default, Serialize)]
pub(crate) struct Written {
    pub new: Vec<PathBuf>,
    /// Those that were there already.
    pub same: Vec<PathBuf>,
    /// Those in whose place something else stands, which was left alone.
    pub different: Vec<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot write {0}: {1}")]
pub(crate) struct Error(PathBuf, io::Error);

pub(crate) fn write(folder: &Path) -> Result<Written, Error> {
    let mut written = Written::default();
    for &(name, content) in FILES {
        let path = folder.join(name);
        let is_same =
            |it: fs::Metadata| it.len() == content.len() as u64 && fs::read(&path).is_ok_and(|it| it == content);
        match path.symlink_metadata() {
            Ok(_) if path.metadata().is_ok_and(is_same) => written.same.push(path),
            Ok(_) => written.different.push(path),
            Err(_) => {
                create(&path, content).map_err(|error| Error(path.clone(), error))?;
                written.new.push(path);
            }
        }
    }
    Ok(written)
}

/// Whole or not at all, since a later `init` would take half a file for the user's own.
fn create(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let mut partial = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    partial.write_all(content)?;
    Ok(partial.persist_noclobber(path).map(drop)?)
}

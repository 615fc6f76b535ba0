//! Going through folders and wheels.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::binary::{self, Format, HEAD};
use super::{Code, Error};
use crate::wheels::bounds::{self, Refusal};

const UNKNOWN: &str = "not a library, executable, object, archive, fatbin, cubin, .ptx file, wheel or folder";

#[derive(Default)]
pub(crate) struct Survey {
    /// Those with GPU code, and those without that were asked for by name.
    pub files: Vec<Code>,
    pub errors: Vec<Error>,
    /// How many other binaries had no GPU code.
    pub host_only: usize,
    seen: HashSet<(u64, u64)>,
}

impl Survey {
    pub(crate) fn of(paths: &[PathBuf]) -> Self {
        let mut survey = Self::default();
        for path in paths {
            match fs::metadata(path) {
                Ok(found) if found.is_dir() => survey.folder(path),
                Ok(found) if found.is_file() => survey.file(path, true),
                // Opening a pipe could wait for ever.
                Ok(_) => survey.errors.push(Error::new(path, UNKNOWN)),
                Err(error) => survey.errors.push(Error::new(path, error)),
            }
        }
        survey
    }

    fn is_new(&mut self, path: &Path) -> bool {
        fs::metadata(path).map_or(true, |found| self.seen.insert((found.dev(), found.ino())))
    }

    fn folder(&mut self, root: &Path) {
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        let entries: Vec<_> = walk.filter_entry(|it| !it.file_type().is_dir() || self.is_new(it.path())).collect();
        let mut files = Vec::new();
        for entry in entries {
            match entry {
                Ok(entry) => files.extend(entry.file_type().is_file().then_some(entry)),
                // A link that dangles or loops hides no file.
                Err(error) if error.path().is_some_and(Path::is_symlink) && error.depth() > 0 => {}
                Err(error) => self.errors.push(Error::new(error.path().unwrap_or(root), &error)),
            }
        }
        // A file goes by its own name if it has that and a link.
        files.sort_by_key(|file| file.path_is_symlink());
        for file in files {
            self.file(file.path(), false);
        }
    }

    fn file(&mut self, path: &Path, is_named: bool) {
        if self.is_new(path) {
            let read = self.try_file(path, is_named);
            self.errors.extend(read.err().map(|message| Error::new(path, message)));
        }
    }

    fn try_file(&mut self, path: &Path, is_named: bool) -> Result<(), String> {
        let mut file = File::open(path).map_err(|error| error.to_string())?;
        let head = head(&mut file).map_err(|error| error.to_string())?;
        // Checkpoints are zip files too, so a folder's are opened only if they are wheels.
        let is_wheel = path.extension().is_some_and(|it| it == "whl") || (is_named && head.starts_with(b"PK"));
        match Format::of(path, &head) {
            Some(format) => self.keep(binary::read(&file, format, path)?, is_named),
            None if is_wheel => self.wheel(file, path)?,
            None if is_named => return Err(UNKNOWN.to_owned()),
            None => {}
        }
        Ok(())
    }

    fn keep(&mut self, code: Code, is_named: bool) {
        if code.is_empty() && !is_named {
            self.host_only += 1;
        } else {
            self.files.push(code);
        }
    }

    fn wheel(&mut self, file: File, path: &Path) -> Result<(), String> {
        let (mut wheel, _) = bounds::open(file).map_err(|refusal| match refusal {
            Refusal::Damaged(error) => format!("damaged or truncated: {error}. Download or build it again"),
            too_large => format!("{too_large}. If you trust it, unpack it and inspect the folder"),
        })?;
        for index in 0..wheel.len() {
            let mut inside = path.join(format!("member {index}"));
            let read = wheel.by_index(index).map_err(|error| format!("cannot be unpacked: {error}")).and_then(|it| {
                inside = it.enclosed_name().map_or(inside.clone(), |name| path.join(name));
                member(it, &inside)
            });
            match read {
                Ok(Some(code)) => self.keep(code, false),
                Ok(None) => {}
                Err(message) => self.errors.push(Error::new(&inside, message)),
            }
        }
        Ok(())
    }
}

fn head(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    reader.take(HEAD).read_to_end(&mut head).map(|_| head)
}

/// An ELF file ends with the table of its sections, and a compressed stream cannot go back, so a binary passes through
/// a temporary file.
fn member(mut stream: impl Read, path: &Path) -> Result<Option<Code>, String> {
    let head = head(&mut stream).map_err(|error| format!("cannot be unpacked: {error}"))?;
    let Some(format) = Format::of(path, &head) else { return Ok(None) };
    let unpacked = tempfile::tempfile().and_then(|mut file| {
        let mut whole = BufReader::with_capacity(1 << 20, head.as_slice().chain(stream));
        io::copy(&mut whole, &mut file).map(|_| file)
    });
    let file =
        unpacked.map_err(|error| format!("cannot be unpacked into {}: {error}", std::env::temp_dir().display()))?;
    binary::read(&file, format, path).map(Some)
}

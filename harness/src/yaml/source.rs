//! From a file on disk to text, in whichever encoding it was saved.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};

use super::outline::MOST_VALUES;
use super::{Errors, SourceFile, typography};
use crate::notation::text;

pub(super) const LARGEST_FILE: usize = 64 << 20;

/// A pipe will do too, as in `harness <(harness generate conv)`.
pub(crate) fn read_file(path: &Path, errors: &Errors) -> Option<SourceFile> {
    let is_pipe = fs::metadata(path).is_ok_and(|it| it.file_type().is_fifo());
    let bytes = if is_pipe { open_pipe(path) } else { open(path) }.and_then(|file| read_up_to(file, LARGEST_FILE));
    let text = match bytes {
        Ok(bytes) if is_pipe && bytes.is_empty() => Err("is a pipe that nothing has written to".to_owned()),
        // The parser holds all that is in brackets before it gives the first value, too late for counting.
        Ok(bytes) if bytes.iter().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count() > MOST_VALUES => {
            Err(format!("has more than {MOST_VALUES} values; put tensor data in .npy files"))
        }
        Ok(bytes) => decode(&bytes).map_err(str::to_owned),
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
            Err(format!("{error}; put tensor data in .npy files"))
        }
        Err(error) => Err(format!("cannot be read: {error}")),
    };
    let text = text.map_err(|why| errors.add_path(path, why)).ok()?;
    Some(SourceFile { path: path.to_owned(), text: typography::plain(&text) })
}

/// Opens nothing but a regular file, since a pipe or a device may never end.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    match fs::metadata(path)? {
        found if found.is_file() => File::open(path),
        found if found.is_dir() => Err(io::Error::other("it is a folder, not a file")),
        _ => Err(io::Error::other("it is a pipe, a socket or a device, not a regular file")),
    }
}

/// Does not wait for a writer to come, but does wait for the output of one that is there.
fn open_pipe(path: &Path) -> io::Result<File> {
    let pipe = rustix::fs::open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
    rustix::fs::fcntl_setfl(&pipe, OFlags::empty())?;
    Ok(pipe.into())
}

pub(crate) fn read_up_to(file: File, most: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if file.metadata()?.len() > most as u64 || file.take(most as u64 + 1).read_to_end(&mut bytes)? > most {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than {} MiB", most >> 20)));
    }
    Ok(bytes)
}

/// The text of a file, with `\n` between its lines.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, &'static str> {
    if matches!(bytes, [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..]) {
        return Err("it is in UTF-32; save it as UTF-8");
    }
    let text = text::decode(bytes).ok_or("it starts as UTF-16 and does not go on so; save it as UTF-8")?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

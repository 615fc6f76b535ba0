//! The names that a run uses in its folder, and whether a file of such a name is the run's or the user's.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::folder::{JOURNAL, RESULTS};
use super::journal;

/// The reason of every known failure that a run suggests.
const NO_REASON: &[u8] = b"not yet explained";
/// The mark of a report stands within this many bytes of its start.
const HEAD: u64 = 1024;

/// What a run would make of a name in its folder.
enum Use {
    /// A report, which is written when the run ends, and has one of these texts near its start.
    Report(&'static [&'static str]),
    /// The suggested known failures, which users edit.
    Suggestions,
    /// The journal, a log or the replays, which a resumed run goes on with.
    Record,
}

impl Use {
    fn of(name: &str) -> Option<Self> {
        let between = |start: &str, end: &str| name.strip_prefix(start)?.strip_suffix(end);
        let is_more_junit = between("junit-", ".xml").is_some_and(|number| number.parse::<u32>().is_ok());
        let is_log = between("gpu", ".log").is_some_and(|id| id.starts_with(|letter: char| letter.is_ascii_digit()));
        match name {
            RESULTS => Some(Self::Report(&["\"schema\"", "\"complete\""])),
            "index.html" => Some(Self::Report(&["script-src 'nonce-page'"])),
            "changes.md" => Some(Self::Report(&["## What changed\n\n**"])),
            "changes.json" => Some(Self::Report(&["\"fail_on\""])),
            _ if name == "junit.xml" || is_more_junit => Some(Self::Report(&["\"utf-8\"?>\n<testsuites>\n"])),
            "suggested-known-failures.yaml" => Some(Self::Suggestions),
            JOURNAL | "failures" => Some(Self::Record),
            _ => is_log.then_some(Self::Record),
        }
    }
}

/// What stands in a folder under the names that a run uses.
#[derive(Default)]
pub(super) struct Contents {
    /// The reports that the run there has written.
    pub reports: Vec<PathBuf>,
    /// Files that are the user's, or that the user has edited.
    pub foreign: Vec<PathBuf>,
}

impl Contents {
    /// Unless a run has begun there and `is_resumed`, nothing is a run's own.
    pub(super) fn of(folder: &Path, is_resumed: bool) -> io::Result<Self> {
        let entries = match fs::read_dir(folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            entries => entries?,
        };
        let (mut contents, has_begun) = (Self::default(), is_resumed && journal::has_begun(&folder.join(JOURNAL)));
        for entry in entries {
            let entry = entry?;
            let (path, may_be_ours) = (entry.path(), has_begun && entry.file_type()?.is_file());
            match entry.file_name().to_str().and_then(Use::of) {
                None => {}
                Some(Use::Record) if has_begun => {}
                // A run that was killed before its first line.
                Some(Use::Record) if is_resumed && path.ends_with(JOURNAL) && journal::is_blank(&path) => {}
                Some(Use::Report(marks)) if may_be_ours && has_mark(&path, marks)? => contents.reports.push(path),
                Some(Use::Suggestions) if may_be_ours && is_as_suggested(&path)? => contents.reports.push(path),
                Some(_) => contents.foreign.push(path),
            }
        }
        contents.foreign.sort();
        Ok(contents)
    }
}

/// A power cut may leave a report empty, or full of zeros.
fn has_mark(path: &Path, marks: &[&str]) -> io::Result<bool> {
    let mut head = Vec::new();
    File::open(path)?.take(HEAD).read_to_end(&mut head)?;
    let is_blank = head.iter().all(|&byte| byte == 0);
    Ok(is_blank || marks.iter().any(|mark| memmem::find(&head, mark.as_bytes()).is_some()))
}

/// Whether no entry has been given a reason yet.
fn is_as_suggested(path: &Path) -> io::Result<bool> {
    let mut lines = BufReader::new(File::open(path)?).split(b'\n');
    let has_heading = lines.next().transpose()?.is_none_or(|line| line == b"known_failures:");
    Ok(has_heading && lines.all(|line| line.is_ok_and(|line| memmem::find(&line, NO_REASON).is_some())))
}

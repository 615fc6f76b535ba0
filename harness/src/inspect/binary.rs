//! Finding the GPU code in one file, by reading little more than its headers.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, ReadCache};

use super::Code;
use crate::provider::kernel::contents::{self, FATBIN_MAGIC};

/// Enough of a file's start to tell its format.
pub(super) const HEAD: u64 = 64;
const ARCHIVE_MAGIC: &[u8] = b"!<arch>\n";
const CHUNK: u64 = 64 << 10;
const FATBIN_ALIGNMENT: usize = 8;
const LINKED: &str = ".nv_fatbin";
/// The code of separate compilation, before the device linker has made `LINKED` of it.
const RELOCATABLE: &str = "__nv_relfatbin";
/// cuBLASLt and cuDNN keep further fatbins here, among other data.
const RESOURCES: &str = ".cask_resource";

type Result<T> = std::result::Result<T, String>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Elf,
    Archive,
    Fatbin,
    Ptx,
    Windows,
}

impl Format {
    /// A name counts too, so that a file whose start is damaged is not passed over.
    pub(super) fn of(path: &Path, head: &[u8]) -> Option<Self> {
        let magic: [(&[u8], _); 3] =
            [(b"\x7fELF", Self::Elf), (ARCHIVE_MAGIC, Self::Archive), (&FATBIN_MAGIC[..4], Self::Fatbin)];
        let by_name = || match path.extension()?.to_str()? {
            "ptx" => Some(Self::Ptx),
            "fatbin" => Some(Self::Fatbin),
            "cubin" => Some(Self::Elf),
            "dll" | "exe" | "pyd" if head.starts_with(b"MZ") => Some(Self::Windows),
            _ => None,
        };
        magic.into_iter().find(|(magic, _)| head.starts_with(magic)).map(|(_, format)| format).or_else(by_name)
    }
}

pub(super) fn read(file: &File, format: Format, path: &Path) -> Result<Code> {
    let mut code = Code::new(path.to_owned());
    let whole = Span { file, start: 0, length: file.metadata().map_err(|error| error.to_string())?.len() };
    let read = match format {
        Format::Elf => elf(whole, &mut code),
        Format::Archive => archive(whole, &mut code),
        Format::Fatbin if whole.length == 0 => Err("it is empty".to_owned()),
        Format::Fatbin => fatbins(whole, "", &mut code),
        Format::Windows => search(whole, "", &mut code),
        Format::Ptx => whole.some(0, 16 * CHUNK).and_then(|head| {
            let entry =
                contents::ptx(&String::from_utf8_lossy(&head)).ok_or("it has no .version and .target of PTX")?;
            code.add("", vec![entry]);
            Ok(())
        }),
    };
    read.map(|()| code).map_err(|why| format!("damaged or truncated: {why}. Download or build it again"))
}

/// A part of a file that is known to lie inside it.
#[derive(Clone, Copy)]
struct Span<'a> {
    file: &'a File,
    start: u64,
    length: u64,
}

impl Span<'_> {
    fn part(self, at: u64, length: u64) -> Option<Self> {
        (at.checked_add(length)? <= self.length).then(|| Self { start: self.start + at, length, ..self })
    }

    fn fill(self, at: u64, buffer: &mut [u8]) -> Result<()> {
        let part = self.part(at, buffer.len() as u64).ok_or("it ends inside a header")?;
        self.file.read_exact_at(buffer, part.start).map_err(|error| error.to_string())
    }

    /// Fewer than `most` bytes only at the end.
    fn some(self, at: u64, most: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; most.min(self.length.saturating_sub(at)) as usize];
        self.fill(at, &mut bytes).map(|()| bytes)
    }

    /// Adds the fatbin that starts here, and gives its length.
    fn fatbin(self, at: u64, section: &'static str, code: &mut Code) -> Result<u64> {
        let (entries, length) = contents::fatbin(self.length - at, |offset, buffer| self.fill(at + offset, buffer))
            .map_err(|why| format!("the fatbin at byte {}: {why}", self.start + at))?;
        code.add(section, entries);
        Ok(length)
    }
}

fn elf(span: Span, code: &mut Code) -> Result<()> {
    let head = span.some(0, HEAD)?;
    let sections = if head.starts_with(b"\x7fELF\x01") { Vec::new() } else { sections(span)? };
    if let Some(entry) = contents::cubin(ReadCache::new(span.file).range(span.start, span.length)) {
        code.add("", vec![entry]);
        return Ok(());
    }
    if sections.is_empty() {
        return search(span, "", code);
    }
    let is_linked = sections.iter().any(|(name, _)| *name == Some(LINKED));
    sections.into_iter().try_for_each(|(name, section)| match name {
        Some(RELOCATABLE) if is_linked => Ok(()),
        Some(RESOURCES) => search(section, RESOURCES, code),
        Some(name) => fatbins(section, name, code),
        None => Ok(()),
    })
}

/// The sections that take room in the file, with their names if they are for GPU code.
fn sections(span: Span<'_>) -> Result<Vec<(Option<&'static str>, Span<'_>)>> {
    let cache = ReadCache::new(span.file);
    let data = cache.range(span.start, span.length);
    let explain = |error| format!("its ELF headers cannot be read ({error})");
    let header = FileHeader64::<Endianness>::parse(data).map_err(explain)?;
    let endian = header.endian().map_err(explain)?;
    let table = header.sections(endian, data).map_err(explain)?;
    let mut sections = Vec::new();
    for section in table.iter() {
        let Some((at, length)) = section.file_range(endian) else { continue };
        // The reader gives up on very long names, which C++ templates do produce.
        let name = table.section_name(endian, section).unwrap_or_default();
        let name = [LINKED, RELOCATABLE, RESOURCES].into_iter().find(|known| known.as_bytes() == name);
        match (name, span.part(at, length)) {
            (Some(name), None) => return Err(format!("its section {name} goes past the end of the file")),
            (name, part) => sections.extend(part.map(|part| (name, part))),
        }
    }
    if table.iter().next().is_some_and(|first| table.section_name(endian, first).is_err()) {
        return Err("the names of its sections cannot be read".to_owned());
    }
    Ok(sections)
}

/// Fatbins, with nothing but zeros between them.
fn fatbins(span: Span, section: &'static str, code: &mut Code) -> Result<()> {
    let mut at = 0;
    while at < span.length {
        let next = span.some(at, 256)?;
        at += match next.iter().take_while(|&&byte| byte == 0).count() {
            0 => span.fatbin(at, section, code)?,
            zeros => zeros as u64,
        };
    }
    Ok(())
}

/// Fatbins among other data, where what only starts like one is no damage.
fn search(span: Span, section: &'static str, code: &mut Code) -> Result<()> {
    let mut at = 0;
    while at < span.length {
        let (start, chunk) = (at, span.some(at, CHUNK)?);
        for (index, word) in chunk.as_chunks::<FATBIN_ALIGNMENT>().0.iter().enumerate() {
            let here = start + (index * FATBIN_ALIGNMENT) as u64;
            if word[0] == FATBIN_MAGIC[0] && here >= at && word.starts_with(FATBIN_MAGIC) {
                at = here + span.fatbin(here, section, code).unwrap_or(0).next_multiple_of(FATBIN_ALIGNMENT as u64);
            }
        }
        at = at.max(start + CHUNK);
    }
    Ok(())
}

/// The objects of a static library count as one file.
fn archive(span: Span, code: &mut Code) -> Result<()> {
    let (mut at, mut header) = (ARCHIVE_MAGIC.len() as u64, [0; 60]);
    while at < span.length {
        span.fill(at, &mut header)?;
        let length = str::from_utf8(&header[48..58]).ok().and_then(|digits| digits.trim().parse().ok());
        let member = length.and_then(|length| span.part(at + header.len() as u64, length));
        let member = member.ok_or_else(|| format!("the member at byte {at} has an impossible size"))?;
        if member.some(0, 4)? == b"\x7fELF" {
            elf(member, code).map_err(|why| format!("the member at byte {at}: {why}"))?;
        }
        at += header.len() as u64 + member.length.next_multiple_of(2);
    }
    Ok(())
}

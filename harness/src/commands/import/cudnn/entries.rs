//! The `name: type=…; val=…;` lines of a record. Pasting often loses the indentation, so only their order is used.

use crate::commands::import::draft::{INCOMPLETE, Result, require};
use crate::commands::import::text::{address, between, float, numbers, word};

pub(super) struct Entry<'a> {
    pub name: &'a str,
    pub kind: &'a str,
    /// A descriptor has none, and its fields follow.
    pub value: Option<&'a str>,
}

/// Leaves out any line that is cut short.
pub(super) fn parse(record: &str) -> Vec<Entry<'_>> {
    let entries = record.lines().filter_map(|line| {
        let (name, rest) = line.split_once(": ")?;
        let kind = word(rest.strip_prefix("type=").or(rest.strip_prefix("location="))?);
        let tail = rest.split_once('=')?.1.strip_prefix(kind)?;
        if tail.starts_with(':') {
            return Some(Entry { name, kind, value: None });
        }
        Some(Entry { name, kind, value: Some(between(tail, "=", ';')?) })
    });
    entries.collect()
}

#[derive(Clone, Copy)]
pub(super) struct Entries<'a>(pub &'a [Entry<'a>]);

impl<'a> Entries<'a> {
    pub(super) fn find(self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|entry| entry.name == name)?.value
    }

    pub(super) fn word(self, name: &str) -> Result<&'a str> {
        Ok(word(self.find(name).ok_or(INCOMPLETE)?))
    }

    pub(super) fn list(self, name: &str) -> Result<Vec<usize>> {
        Ok(self.find(name).and_then(numbers).ok_or(INCOMPLETE)?)
    }

    pub(super) fn float(self, name: &str) -> Option<f64> {
        self.find(name).and_then(float)
    }

    pub(super) fn address(self, name: &str) -> Option<u64> {
        self.find(name).and_then(address)
    }

    /// What follows a descriptor, up to the next one.
    pub(super) fn descriptor(self, name: &str) -> Result<Option<Self>> {
        const MIXED: &str = "the lines of several records are mixed, with no prefix to tell them apart";
        let is_it = |entry: &Entry| entry.name == name && entry.value.is_none();
        let Some(start) = self.0.iter().position(is_it) else { return Ok(None) };
        let rest = &self.0[start + 1..];
        let fields = &rest[..rest.iter().position(|entry| entry.value.is_none()).unwrap_or(rest.len())];
        let is_single = |name| fields.iter().filter(|entry| entry.name == name).count() <= 1;
        require(!rest.iter().any(is_it) && ["dataType", "dimA", "strideA", "padA"].into_iter().all(is_single), MIXED)?;
        Ok(Some(Self(fields)))
    }
}

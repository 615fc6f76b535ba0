//! What a case needs of the machine.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use super::keys::nested::REQUIRES;
use crate::provider::Library;
use crate::yaml::{Errors, Node, Scope, format_size};

#[derive(Clone, Debug, Default)]
pub(crate) struct Requires {
    arch: Option<VersionRange>,
    gpus: usize,
    memory: u64,
    driver: Option<VersionRange>,
    libraries: Vec<(Library, VersionRange)>,
}

/// One device, as `requires` sees it.
pub(crate) struct Machine<'a> {
    pub arch: u32,
    pub gpus: usize,
    pub memory: u64,
    pub driver: &'a str,
    pub library_version: &'a dyn Fn(Library) -> Option<&'a str>,
}

impl Requires {
    pub(super) fn read(node: &Node, scope: &Scope, errors: &Errors) -> Option<Self> {
        node.only_keys(&REQUIRES.names(), errors)?;
        let range = |key: &str| {
            let node = node.get(key)?;
            node.text(errors)?.parse().map_err(|why| errors.add(&node.at, why)).ok()
        };
        let arch: Option<VersionRange> = range("arch");
        if arch.as_ref().is_some_and(VersionRange::names_a_compute_capability) {
            errors.add(&node.get("arch")?.at, "write an architecture as sm_80, not as 8 or 8.0");
        }
        Some(Self {
            arch,
            gpus: node.get("gpus").and_then(|node| node.integer(1..=usize::MAX, scope, errors)).unwrap_or(0),
            memory: node.get("memory").and_then(|node| node.size(scope, errors)).unwrap_or(0),
            driver: range("driver"),
            libraries: Library::ALL.into_iter().filter_map(|library| Some((library, range(library.name())?))).collect(),
        })
    }

    pub(crate) fn libraries(&self) -> impl Iterator<Item = Library> {
        self.libraries.iter().map(|(library, _)| *library)
    }

    /// The first requirement that the machine does not meet.
    pub(crate) fn unmet(&self, machine: &Machine) -> Option<String> {
        let outside = |what: &str, range: &VersionRange, found: Option<&str>| {
            let met = found.is_some_and(|found| range.contains(found));
            (!met).then(|| format!("the case requires {what} {range}: found {}", found.unwrap_or("none")))
        };
        let (gpus, memory) = (self.gpus, format_size(self.memory));
        let unmet = [
            self.arch.as_ref().and_then(|range| outside("arch", range, Some(&format!("sm_{}", machine.arch)))),
            (machine.gpus < gpus).then(|| format!("the case requires {gpus} GPUs: found {}", machine.gpus)),
            (machine.memory < self.memory)
                .then(|| format!("the case requires {memory} of GPU memory: found {}MiB", machine.memory >> 20)),
            self.driver.as_ref().and_then(|range| outside("driver", range, Some(machine.driver))),
        ];
        let library =
            |(library, range): &(Library, _)| outside(library.name(), range, (machine.library_version)(*library));
        unmet.into_iter().flatten().chain(self.libraries.iter().filter_map(library)).next()
    }
}

/// Comparisons joined by commas, such as `>=9.8,<9.13` or `>=sm_80`. Each looks at only as many parts of a version as
/// it has itself, so `9.10` and `<=9.10` both take 9.10.2.
#[derive(Clone, Debug)]
pub(crate) struct VersionRange {
    text: String,
    bounds: Vec<(&'static [Ordering], Vec<u64>)>,
}

impl VersionRange {
    fn names_a_compute_capability(&self) -> bool {
        let is_bare = !self.text.contains('_');
        self.bounds.iter().any(|(_, bound)| bound.len() > 1 || (is_bare && bound[0] < 20))
    }

    pub(crate) fn contains(&self, version: &str) -> bool {
        parts(version).is_some_and(|mut version| {
            version.resize(self.bounds.iter().map(|(_, bound)| bound.len()).max().unwrap_or(0), 0);
            self.bounds.iter().all(|(accepted, bound)| accepted.contains(&version[..bound.len()].cmp(bound)))
        })
    }
}

fn parts(version: &str) -> Option<Vec<u64>> {
    let version = version.trim().to_ascii_lowercase();
    version.strip_prefix("sm_").unwrap_or(&version).split('.').map(|part| part.parse().ok()).collect()
}

impl FromStr for VersionRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        use Ordering::{Equal, Greater, Less};
        const OPERATORS: [(&str, &[Ordering]); 8] = [
            (">=", &[Greater, Equal]),
            ("<=", &[Less, Equal]),
            ("!=", &[Less, Greater]),
            ("==", &[Equal]),
            (">", &[Greater]),
            ("<", &[Less]),
            ("=", &[Equal]),
            ("", &[Equal]),
        ];
        let bound = |text: &str| {
            OPERATORS.iter().find_map(|&(sign, accepted)| Some((accepted, parts(text.trim().strip_prefix(sign)?)?)))
        };
        if text.split(',').skip(1).any(|part| part.starts_with(|first: char| first.is_ascii_digit())) {
            return Err(format!("in `{text}`, a comma joins comparisons that must all hold; write 9.8 for 9,8"));
        }
        let bounds = text.split(',').map(bound).collect::<Option<_>>();
        let wrong = || format!("`{text}` is not a range such as \">=9.8,<9.13\" or \">=sm_80\"");
        Ok(Self { text: text.trim().to_owned(), bounds: bounds.ok_or_else(wrong)? })
    }
}

impl fmt::Display for VersionRange {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_compare_numbers_part_by_part() {
        let examples = [
            (">=9.8,<9.13", "9.10.2", true),
            (">=9.8,<9.13", "9.13.0", false),
            (">=9.8,<9.13", "9.1.0", false),
            ("580", "580.65.06", true),
            ("580", "58", false),
            ("<=9.10", "9.10.2", true),
            (">9.10", "9.10.2", false),
            (">=sm_80", "sm_120", true),
            (">=sm_80", "sm_75", false),
            (">=1", "unknown", false),
        ];
        for (range, version, inside) in examples {
            assert_eq!(range.parse::<VersionRange>().unwrap().contains(version), inside, "{version} in {range}");
        }
        assert!("~9".parse::<VersionRange>().is_err());
    }
}

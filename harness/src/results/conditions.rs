//! What decides, beside the cases and the GPUs, which tests run and what they compute.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The parts of a run, whether resumed or sharded, make a whole only if these agree.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Conditions {
    /// The variables that were set, of those that change results or code.
    #[serde(deserialize_with = "super::variables::only_steering")]
    pub variables: BTreeMap<String, String>,
    /// Whether each library that its tests need could be used.
    pub usable: BTreeMap<String, bool>,
    /// `--host-memory` or its default, in bytes.
    pub host_memory: u64,
    /// The least host memory with which one more of its tests would have run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_memory_wanted: Option<u64>,
}

impl Conditions {
    /// The first thing that differs, as this one has it and as the other does. Host memory counts only where one of
    /// the two skips a test that the other has room for.
    pub(crate) fn difference(&self, other: &Self) -> Option<[String; 2]> {
        let both = [self, other];
        let mut names = self.variables.keys().chain(other.variables.keys());
        if let Some(name) = names.find(|&name| self.variables.get(name) != other.variables.get(name)) {
            return Some(both.map(|it| match it.variables.get(name) {
                Some(value) => format!("a setup with {name}={value}"),
                None => format!("a setup without {name}"),
            }));
        }
        let differs = |&name: &&String| other.usable.get(name).is_some_and(|theirs| *theirs != self.usable[name]);
        if let Some(name) = self.usable.keys().find(differs) {
            let word = |it: &Self| if it.usable[name] { "with" } else { "without" };
            return Some(both.map(|it| format!("a setup {} a usable {name} (see --toolkit)", word(it))));
        }
        let skips_more = |it: &Self, than: &Self| it.host_memory_wanted.is_some_and(|bytes| bytes <= than.host_memory);
        (skips_more(self, other) || skips_more(other, self))
            .then(|| both.map(|it| format!("a setup with --host-memory {}", it.host_memory)))
    }
}

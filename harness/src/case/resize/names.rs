//! Which `$names` the expressions of a step use, and so which sizes its kernel can know.

use std::collections::BTreeSet;

use crate::case::spec::CaseSpec;
use crate::yaml::{Plain, leaves, pieces};

/// Names without their `$`.
pub(crate) type Names = BTreeSet<String>;

impl CaseSpec {
    /// The names whose values a step's kernel can know. A grid that rounds up tells it no size.
    pub(crate) fn told(&self, step: usize) -> Names {
        let exact = self.kernel_texts(step, &["grid", "block"]).into_iter().filter(|text| !self.rounds(step, text));
        self.names(step, self.kernel_texts(step, &["args", "options"]).into_iter().chain(exact))
    }

    fn rounds(&self, step: usize, text: &str) -> bool {
        let names = self.names(step, [text.to_owned()]);
        names.iter().filter_map(|name| self.definition(step, name)).chain([text]).any(|text| text.contains("ceil"))
    }

    /// Every single value under these keys of a step's kernel.
    pub(super) fn kernel_texts(&self, step: usize, keys: &[&str]) -> Vec<String> {
        let values = keys.iter().filter_map(|key| self.steps[step].kernel.as_ref()?.get(key));
        values.flat_map(leaves).map(|(_, text)| text).collect()
    }

    /// The names in these expressions, and those that they stand for in turn.
    pub(super) fn names(&self, step: usize, texts: impl IntoIterator<Item = String>) -> Names {
        let (mut names, mut left) = (Names::new(), Vec::from_iter(texts));
        while let Some(text) = left.pop() {
            let new = pieces(&text).filter_map(|(name, _)| name).filter(|name| names.insert((*name).to_owned()));
            left.extend(new.filter_map(|name| self.definition(step, name)).map(str::to_owned));
        }
        names
    }

    pub(super) fn names_in(&self, step: usize, value: Option<&Plain>) -> Names {
        self.names(step, value.into_iter().flat_map(leaves).map(|(_, text)| text))
    }

    fn definition(&self, step: usize, name: &str) -> Option<&str> {
        self.sweep.get(name).or(self.steps[step].keys.get(name))?.as_str()
    }
}

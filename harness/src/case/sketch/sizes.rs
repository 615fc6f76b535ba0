//! The numbers of a case that can change one at a time.

use std::collections::BTreeSet;

use super::{Sketch, Tree};
use crate::yaml::parse_size;
use crate::yaml::pieces;

/// Parameters that are no measure of how large a problem is.
const NO_SIZES: [&str; 6] = ["axis", "alpha", "beta", "scale", "epsilon", "outputs"];
/// These, and a filter's spatial sizes, say how an operation walks over its input, and not how much there is of it.
const GEOMETRY: [&str; 10] =
    ["padding", "stride", "dilation", "window", "groups", "kv_heads", "filter.2", "filter.3", "filter.4", "repeat"];

/// A parameter that must divide others, each of which may have its quotient in a further place.
type Tie = (&'static str, &'static [(&'static str, Option<&'static str>)]);
const TIES: [Tie; 2] =
    [("groups", &[("input.1", Some("filter.1")), ("filter.0", None)]), ("kv_heads", &[("heads", None)])];

#[derive(Clone)]
pub(crate) struct Size {
    /// Paths in the sketch, each with the factor by which its number exceeds `value`.
    pub places: Vec<(String, u64)>,
    pub value: u64,
    pub least: u64,
    /// Whether it says how much data there is, as `k` does and `padding` does not.
    pub is_extent: bool,
}

impl Size {
    pub(crate) fn at(path: &str, value: u64, least: u64) -> Self {
        Self { places: vec![(path.to_owned(), 1)], value, least, is_extent: false }
    }

    pub(crate) fn set(&self, sketch: &mut Sketch, value: u64) {
        for (path, factor) in &self.places {
            sketch.tree.set(path, Tree::text(value.saturating_mul(*factor)));
        }
    }
}

fn is_extent(path: &str) -> bool {
    !GEOMETRY.iter().any(|key| path.starts_with(key))
}

impl Sketch {
    /// The sizes of the problems. With a custom kernel, only those of which the kernel is told.
    pub(crate) fn sizes(&self) -> Vec<Size> {
        let swept = self.tree.at("sweep").entries().iter().filter_map(|(name, it)| self.swept(name, it.as_size()?));
        swept.chain(self.steps().flat_map(|step| self.of_step(step))).collect()
    }

    fn of_step(&self, step: usize) -> Vec<Size> {
        let (tree, told) = (self.step(step), self.told(step));
        let is_free =
            |path: &str| !self.is_custom(step) || (told.contains(path) && !self.tree.has(&format!("sweep.{path}")));
        let size = |path: &str, value, places: Vec<(&str, u64)>| {
            places.iter().all(|(path, _)| is_free(path)).then(|| Size {
                places: places.iter().map(|(path, factor)| (format!("steps.{step}.{path}"), *factor)).collect(),
                value,
                least: u64::from(!path.starts_with("padding")),
                is_extent: is_extent(path),
            })
        };
        let (mut sizes, mut tied) = (Vec::new(), Vec::new());
        for (key, multiples) in TIES.into_iter().filter(|tie| self.kind(step).parameters.iter().any(|it| it.0 == tie.0))
        {
            let divisor = tree.at(key).as_size();
            let mut together = vec![(key, 1)];
            for &(path, companion) in multiples {
                let Some(value) = tree.at(path).as_size() else { continue };
                let factor = divisor.unwrap_or(1);
                let places = [(path, factor)].into_iter().chain(companion.map(|it| (it, 1))).collect();
                sizes.extend(size(path, value / factor, places));
                together.push((path, value / factor));
                tied.extend([path].into_iter().chain(companion));
            }
            sizes.extend(divisor.and_then(|value| size(key, value, together)));
        }
        let others = self.size_leaves(step).into_iter().filter(|(path, _)| !tied.contains(&path.as_str()));
        sizes.extend(others.filter_map(|(path, text)| size(&path, parse_size(text).ok()?, vec![(&path, 1)])));
        sizes
    }

    fn swept(&self, name: &str, value: u64) -> Option<Size> {
        let mut uses = Vec::new();
        for step in self.steps() {
            let mut leaves = self.size_leaves(step);
            leaves.retain(|(_, text)| self.names(step, [*text]).contains(name));
            // In `k: 4 * $tile` the name is a setting of the kernel, and another value would make another kernel.
            let is_setting = self.named_by(step, &["options", "block"]).contains(name)
                && !leaves.iter().any(|(_, text)| text.trim().strip_prefix('$') == Some(name));
            if !leaves.is_empty() && (is_setting || !self.told(step).contains(name)) {
                return None;
            }
            uses.extend(leaves.into_iter().map(|(path, _)| path));
        }
        let least = u64::from(!uses.iter().all(|path| path.starts_with("padding")));
        let size = Size::at(&format!("sweep.{name}"), value, least);
        (!uses.is_empty()).then(|| Size { is_extent: uses.iter().all(|path| is_extent(path)), ..size })
    }

    pub(super) fn size_leaves(&self, step: usize) -> Vec<(String, &str)> {
        let keys = self.kind(step).parameters.iter().map(|it| it.0).filter(|key| !NO_SIZES.contains(key));
        keys.flat_map(|key| self.step(step).leaves(key)).collect()
    }

    /// The names whose values a step's kernel can know. A grid that rounds up tells it no size.
    pub(crate) fn told(&self, step: usize) -> BTreeSet<&str> {
        let leaves = |key| self.step(step).leaves(key).into_iter().map(|(_, text)| text);
        let launch = leaves("kernel.grid").chain(leaves("kernel.block"));
        let exact = launch.filter(|text| !self.rounds(step, text));
        self.names(step, leaves("kernel.args").chain(leaves("kernel.options")).chain(exact))
    }

    fn rounds(&self, step: usize, text: &str) -> bool {
        let definitions = self.names(step, [text]).into_iter().filter_map(|name| self.definition(step, name));
        definitions.chain([text]).any(|text| text.contains("ceil"))
    }

    pub(super) fn named_by(&self, step: usize, keys: &[&str]) -> BTreeSet<&str> {
        let leaves = keys.iter().flat_map(|key| self.step(step).leaves(&format!("kernel.{key}")));
        self.names(step, leaves.map(|(_, text)| text))
    }

    /// The names in these expressions, and those that they stand for in turn.
    pub(super) fn names<'a>(&'a self, step: usize, texts: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'a str> {
        let (mut names, mut left) = (BTreeSet::new(), Vec::from_iter(texts));
        while let Some(text) = left.pop() {
            let new = pieces(text).filter_map(|(name, _)| name).filter(|name| names.insert(*name));
            left.extend(new.filter_map(|name| self.definition(step, name)));
        }
        names
    }

    fn definition(&self, step: usize, name: &str) -> Option<&str> {
        self.tree.at("sweep").at(name).as_text().or(self.step(step).at(name).as_text())
    }
}

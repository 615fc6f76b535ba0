//! Cases that differ from a given one only in their sizes.

use super::draw::Draw;
use super::strides::Gaps;
use crate::case::sketch::{Sketch, Tree};
use crate::case::{Reader, Test};

/// A case that was refused this often has a rule, such as a size that its grid must divide.
const MOST_REFUSALS: u32 = 6;

pub(super) struct Model {
    sketch: Sketch,
    launches: Vec<&'static str>,
    /// By step and tensor.
    gaps: Vec<(usize, &'static str, Gaps)>,
}

impl Model {
    /// `tests` differ only in their launch modes.
    pub(super) fn of(tests: &[Test], reader: &mut Reader) -> Result<Self, String> {
        let mut test = tests[0].clone();
        // An engine that was chosen for one size may not exist for another.
        test.steps.iter_mut().for_each(|step| step.set_pin(None));
        let (mut sketch, mut gaps) = (Sketch::of(&test, reader)?, Vec::new());
        for (index, step) in test.steps.iter().enumerate() {
            for tensor in step.problem.tensors() {
                let path = |key: &str| format!("steps.{index}.tensors.{}.{key}", tensor.name);
                if ["values", "file"].iter().any(|key| sketch.tree.has(&path(key))) {
                    sketch.tree.remove(&format!("steps.{index}.data"));
                }
                ["values", "file", "expected"].into_iter().for_each(|key| sketch.tree.remove(&path(key)));
                if sketch.tree.has(&path("strides")) && !sketch.is_custom(index) {
                    gaps.push((index, tensor.name, Gaps::of(&tensor.layout)));
                }
            }
        }
        if !sketch.sizes().iter().any(|size| size.is_extent) {
            return Err([vec![format!("no size of {} can vary", test.id())], sketch.limits()].concat().join(": "));
        }
        Ok(Self { sketch, launches: tests.iter().map(|test| test.launch.name()).collect(), gaps })
    }

    pub(super) fn limits(&self) -> Vec<String> {
        self.sketch.limits()
    }

    pub(super) fn draw(&self, draw: &mut Draw, refusals: u32, reader: &mut Reader) -> Result<Tree, String> {
        let mut sketch = self.sketch.clone();
        for size in self.sketch.sizes().into_iter().filter(|size| size.is_extent) {
            let value = draw.size();
            let value = match if refusals < MOST_REFUSALS { 3 } else { draw.below(4) } {
                0 => size.value,
                1 => value.next_multiple_of(1 << size.value.trailing_zeros().min(8)),
                2 => (value - 1) % size.value.max(1) + 1,
                _ => value,
            };
            size.set(&mut sketch, value);
        }
        for (step, name, gaps) in &self.gaps {
            let bare = sketch.bare(*step, reader)?;
            for tensor in bare.steps[0].problem.tensors().filter(|tensor| tensor.name == *name) {
                sketch.tree.set(
                    &format!("steps.{step}.tensors.{name}.strides"),
                    Tree::list(gaps.strides(&tensor.layout.shape)),
                );
            }
        }
        sketch.settle(reader)?;
        sketch.tree.set("launch", Tree::list(&self.launches));
        Ok(sketch.to_case())
    }
}

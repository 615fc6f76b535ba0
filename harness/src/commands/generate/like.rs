//! Cases that differ from a given one only in their sizes.

use super::draw::Draw;
use super::strides::Gaps;
use crate::case::resize::Resizable;
use crate::case::spec::CaseSpec;
use crate::case::{Reader, Test};

/// A case that was refused this often has a rule, such as a size that its grid must divide.
const MOST_REFUSALS: u32 = 6;

pub(super) struct Template {
    case: Resizable,
    launches: Vec<&'static str>,
    /// By step and tensor.
    gaps: Vec<(usize, &'static str, Gaps)>,
}

impl Template {
    /// `tests` differ only in their launch modes.
    pub(super) fn of(tests: &[Test], reader: &mut Reader) -> Result<Self, String> {
        let mut test = tests[0].clone();
        // An engine that was chosen for one size may not exist for another.
        test.steps.iter_mut().for_each(|step| step.set_pin(None));
        let (mut case, mut gaps) = (Resizable::of(&test, reader)?, Vec::new());
        for (index, (spec, step)) in case.spec.steps.iter_mut().zip(&test.steps).enumerate() {
            for tensor in &mut spec.tensors {
                tensor.expected = None;
                if tensor.given.take().is_some() {
                    spec.method.shift_remove("data");
                }
                if tensor.strides.is_some() && spec.kernel.is_none() {
                    let laid_out = step.problem.tensors().find(|it| it.name == tensor.name);
                    gaps.extend(laid_out.map(|it| (index, it.name, Gaps::of(&it.layout))));
                }
            }
        }
        if !case.spec.sizes().iter().any(|size| size.is_extent) {
            return Err([vec![format!("no size of {} can vary", test.id())], case.limits()].concat().join(": "));
        }
        Ok(Self { case, launches: tests.iter().map(|test| test.launch.name()).collect(), gaps })
    }

    pub(super) fn limits(&self) -> Vec<String> {
        self.case.limits()
    }

    pub(super) fn draw(&self, draw: &mut Draw, refusals: u32, reader: &mut Reader) -> Result<CaseSpec, String> {
        let mut case = self.case.clone();
        for size in self.case.spec.sizes().into_iter().filter(|size| size.is_extent) {
            let value = draw.size();
            let value = match if refusals < MOST_REFUSALS { 3 } else { draw.below(4) } {
                0 => size.value,
                1 => value.next_multiple_of(1 << size.value.trailing_zeros().min(8)),
                2 => (value - 1) % size.value.max(1) + 1,
                _ => value,
            };
            size.set(&mut case.spec, value);
        }
        for (step, name, gaps) in &self.gaps {
            let bare = case.spec.load_bare(*step, reader)?;
            let laid_out = bare.steps[0].problem.tensors().find(|tensor| tensor.name == *name);
            let spec = case.spec.steps[*step].tensors.iter_mut().find(|tensor| tensor.name == *name);
            if let Some((tensor, spec)) = laid_out.zip(spec) {
                spec.strides = Some(gaps.strides(&tensor.layout.shape).into());
            }
        }
        case.settle(reader)?;
        Ok(CaseSpec { launch: Some(self.launches.clone().into()), ..case.spec })
    }
}

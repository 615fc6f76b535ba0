//! In a dtype with no NaN to spare, an element that still holds the poison may have been computed so. It was never
//! written only if it keeps another poison through another launch.

use std::ops::Range;

use super::buffer::TensorBuffer;
use crate::results::Kind;
use crate::run::protocol::NotPassed;

/// Bounds the memory. Any further element that holds the poison is still compared with the reference.
const MOST_RUNS: usize = 1 << 20;

/// The runs of logical indices that hold the first poison.
#[derive(Default)]
pub(super) struct Suspects(Vec<Range<usize>>);

impl Suspects {
    /// If there are any, the output starts the next launch from the second poison.
    pub(super) fn of(output: &mut dyn TensorBuffer) -> Result<Self, NotPassed> {
        let &[first, second] = output.tensor().layout.dtype.poisons() else { return Ok(Self::default()) };
        let mut runs: Vec<Range<usize>> = Vec::new();
        find(output, first, |index| {
            if let Some(run) = runs.last_mut().filter(|run| run.end == index) {
                run.end += 1;
            } else if runs.len() < MOST_RUNS {
                runs.push(index..index + 1);
            }
        })?;
        if !runs.is_empty() {
            output.start_from(Some(second))?;
        }
        Ok(Self(runs))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn confirm(&self, output: &mut dyn TensorBuffer) -> Result<(), NotPassed> {
        if self.is_empty() {
            return Ok(());
        }
        let (name, layout) = (output.tensor().name, output.tensor().layout.clone());
        let (mut runs, mut first, mut count) = (self.0.iter().peekable(), None, 0_usize);
        find(output, layout.dtype.poisons()[1], |index| {
            while runs.next_if(|run| run.end <= index).is_some() {}
            if runs.peek().is_some_and(|run| run.contains(&index)) {
                (first, count) = (first.or(Some(index)), count + 1);
            }
        })?;
        let Some(mut rest) = first else { return output.start_from(None) };
        let mut first = vec![0; layout.shape.len()];
        for (coordinate, size) in first.iter_mut().zip(&layout.shape).rev() {
            (*coordinate, rest) = (rest % size, rest / size);
        }
        let (least, all) = (if self.0.len() == MOST_RUNS { "at least " } else { "" }, layout.elements());
        let message = format!("{name} was never written in {least}{count} of {all} elements, first at {first:?}");
        Err(NotPassed::fail(Kind::Unwritten, message).of_tensor(name))
    }
}

/// Visits the logical indices at which the output has this element.
fn find(output: &mut dyn TensorBuffer, element: &[u8], mut visit: impl FnMut(usize)) -> Result<(), NotPassed> {
    let mut start = 0;
    output.each_chunk(&mut |chunk| {
        oracle::find_elements(chunk, element, &mut |index| visit(start + index));
        start += chunk.len() / element.len();
        Ok(())
    })
}

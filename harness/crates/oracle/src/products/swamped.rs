//! Data that shows whether short fp8 sums ever move to f32.
//!
//! Every product is small, except the first of each dot product, beside which a short sum loses all the others. A kernel
//! that moves its sums to f32 loses only those that share a run with it, in whatever order it takes the terms. In a
//! longer dot product the last product cancels the first, so that the loss shows in the narrowest output too.

use super::{Dim, Operand, Problem};
use crate::Fp8Sums;

const SMALL: f64 = 1.0 / 16.0;
/// Its square is the least power of two beside which a short sum keeps nothing of a small product.
const LARGE: f64 = SMALL * (1 << Fp8Sums::BITS.div_ceil(2)) as f64;

/// Makes one operand.
pub(super) struct Swamped {
    dims: Vec<Dim>,
    /// The terms that are large, each with its value.
    large: Vec<(usize, f64)>,
}

impl Problem {
    fn large_products(&self) -> usize {
        if self.terms > 2 * Fp8Sums::RUN { 2 } else { 1 }
    }

    pub(super) fn swamped(&self, operand: Operand) -> Swamped {
        let last = if operand == Operand::First { LARGE } else { -LARGE };
        let large = [(0, LARGE), (self.terms - 1, last)][..self.large_products()].to_vec();
        Swamped { dims: self.varying_dims(operand), large }
    }

    /// The size of every dot product.
    pub(super) fn swamped_sum(&self) -> f64 {
        self.terms as f64 * SMALL * SMALL + if self.large_products() == 1 { LARGE * LARGE } else { 0.0 }
    }

    /// The most that a dot product loses if it is summed in short runs of this many terms.
    pub(super) fn swamped_loss(&self, run: usize) -> f64 {
        (self.large_products() * (run - 1)).min(self.terms) as f64 * SMALL * SMALL
    }
}

impl Swamped {
    pub(super) fn fill(&self, start: usize, values: &mut [f64]) {
        values.fill(SMALL);
        super::generate::for_each_line(&self.dims, start, values, |line, place| {
            for &(term, large) in &self.large {
                let Some(label) = term.checked_sub(place.term).filter(|&label| label < place.inner.labels()) else {
                    continue;
                };
                match place.inner {
                    Dim::Row(_) => line.fill(large),
                    Dim::Term { length, every, labels } => {
                        let columns = (label * every..length).step_by(every * labels).flat_map(|at| at..at + every);
                        for index in columns.filter_map(|column| column.checked_sub(place.column)) {
                            if let Some(value) = line.get_mut(index) {
                                *value = large;
                            }
                        }
                    }
                }
            }
        });
    }
}

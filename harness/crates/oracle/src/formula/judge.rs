//! Holds a streamed output to a formula's reference.

use std::sync::Arc;

use rayon::prelude::*;

use super::reference::Values;
use super::{Bound, Tolerance};
use crate::data::Recipe;
use crate::finding::Fault;
use crate::simd::{BLOCK, Block, PIECE, largest_finite, prefetch_quarter, sum_squares, vectorized};
use crate::tally::{Tally, all_or_nothing, z};
use crate::{DType, Finding, Judge, Output};

/// An output proves nothing if fewer than one in this many of the elements that could be finite and not zero are.
const SPARSEST: usize = 100;

pub(super) struct Rule {
    index: usize,
    output: Output,
    tolerances: Arc<[Tolerance]>,
    /// The elements of the reference that are finite and not zero once they are rounded.
    signal: usize,
    /// The rms of those.
    rms: f64,
}

impl Rule {
    pub(super) fn new(reference: &Values, index: usize, dtype: DType, tolerances: Arc<[Tolerance]>) -> Self {
        let values = &reference.outputs[index];
        if let Tolerance::Within(bounds) = &tolerances[index] {
            assert_eq!(bounds.len(), values.len(), "each element needs a bound");
        }
        let (signal, rms) = signal(values, dtype);
        Self { index, output: Output { dtype, ..reference.problem.outputs[index].clone() }, tolerances, signal, rms }
    }

    fn bounds(&self) -> Option<&[Bound]> {
        match &self.tolerances[self.index] {
            Tolerance::Equal => None,
            Tolerance::Within(bounds) => Some(bounds),
        }
    }

    /// Compares the elements from `start` on. What overruns the output is left to `fault`.
    pub(super) fn scan(&self, reference: &Values, start: usize, packed: &[u8]) -> Tally {
        let values = reference.outputs[self.index].get(start..).unwrap_or_default();
        let pieces = packed.par_chunks(PIECE * self.output.dtype.bytes()).zip(values.par_chunks(PIECE)).enumerate();
        let tallies: Vec<_> =
            pieces.map(|(piece, (packed, values))| self.scan_piece(start + piece * PIECE, packed, values)).collect();
        let mut tally = Tally::default();
        tallies.into_iter().for_each(|piece| tally.append(piece));
        tally
    }

    fn scan_piece(&self, start: usize, packed: &[u8], values: &[f64]) -> Tally {
        let (Output { dtype, shape, .. }, mut tally) = (&self.output, Tally::default());
        let mut scratch = [Block::ZEROS; 2];
        for (block, (packed, values)) in packed.chunks(BLOCK * dtype.bytes()).zip(values.chunks(BLOCK)).enumerate() {
            let (start, count) = (start + block * BLOCK, values.len().min(packed.len() / dtype.bytes()));
            let [actuals, zs] = scratch.each_mut().map(|row| &mut row.0[..count]);
            let bounds = self.bounds().map(|bounds| &bounds[start..][..count]);
            for quarter in 0..4 {
                prefetch_quarter(packed, quarter);
                prefetch_quarter(values, quarter);
            }
            dtype.decode_into(packed, actuals);
            let mut max_z = self.quick_test([actuals, values], bounds, zs, &mut tally);
            if max_z > 1.0 {
                for (i, z) in zs.iter_mut().enumerate().filter(|(_, z)| **z > 1.0) {
                    let (index, actual, value) = (start + i, actuals[i], values[i]);
                    let rounded = dtype.round(value);
                    if actual == rounded {
                        *z = 0.0;
                        continue;
                    }
                    let found = measure(*dtype, actual, value, bounds.map(|bounds| bounds[i])).min(Tally::Z_CEILING);
                    *z = 0.0;
                    // Where there are several patterns, each is a number that a kernel might compute.
                    if dtype.poisons() == [&packed[i * dtype.bytes()..][..dtype.bytes()]] {
                        tally.unwritten.add(index, shape);
                    } else if found > 1.0 && actual == 0.0 && !dtype.is_integer() && value.abs() < dtype.min_normal() {
                        tally.flushed += 1;
                    } else {
                        *z = found;
                    }
                    if *z > 1.0 {
                        tally.record(index, shape, actual, rounded, *z);
                    }
                }
                max_z = largest_finite(zs);
            }
            if max_z > 0.0 {
                tally.max_z = tally.max_z.max(max_z);
                tally.z_squares += vectorized(
                    #[inline(always)]
                    || sum_squares(zs),
                );
            }
        }
        tally
    }

    /// Counts the live and the loose elements, fills in z as far as it can be told without special cases, and returns
    /// the largest. That of every special case is above 1.
    fn quick_test(&self, rows: [&[f64]; 2], bounds: Option<&[Bound]>, zs: &mut [f64], tally: &mut Tally) -> f64 {
        let (excess, loose_limit) = (excess(self.output.dtype), self.rms / 2.0);
        let (count, [actuals, values]) = (zs.len(), rows);
        if bounds.is_none() {
            zs.copy_from_slice(&values[..count]);
            self.output.dtype.round_all(zs);
        }
        vectorized(
            #[inline(always)]
            move || {
                let (actuals, values, zs) = (&actuals[..count], &values[..count], &mut zs[..count]);
                let (mut live, mut loose, mut largest) = (0, 0, 0);
                if let Some(bounds) = bounds {
                    for (i, &Bound { sigma, beta }) in bounds[..count].iter().enumerate() {
                        let limit = Tally::MAX_Z * sigma + beta;
                        let counts = (limit > 0.0) & (values[i].abs() < f64::INFINITY);
                        live += usize::from(counts);
                        loose += usize::from(counts & (limit > loose_limit));
                        zs[i] = z(excess(actuals[i], values[i]) - beta, sigma);
                        largest = zs[i].to_bits().max(largest);
                    }
                } else {
                    for i in 0..count {
                        zs[i] = all_or_nothing(actuals[i] == zs[i]);
                        largest = zs[i].to_bits().max(largest);
                    }
                }
                (tally.live, tally.loose) = (tally.live + live, tally.loose + loose);
                f64::from_bits(largest)
            },
        )
    }

    fn limit_used(&self, reference: &Values, tally: &Tally) -> f64 {
        // Rows that a case fills in itself may all be alike, and then they share one error.
        let mut own = reference.problem.inputs.iter().filter(|it| it.constant || reference.set.recipe == Recipe::Given);
        let alike = own.any(|input| !input.dtype.is_integer() && !input.source.is_continuous());
        tally.limit_used(if alike { 1 } else { tally.live })
    }

    pub(super) fn fault(&self, reference: &Values, bytes_fed: usize, tally: &Tally) -> Option<Fault> {
        let set = &reference.set;
        if let Some(invalid) = &reference.invalid {
            return Some(Fault::plain(format!("{invalid}, and the kernel did not assert (data: {set})")));
        }
        let incomplete = self.output.incomplete(set, bytes_fed, tally, &reference.outputs[self.index]);
        incomplete.or_else(|| self.output.wrong(set, tally, self.limit_used(reference, tally)))
    }

    fn blindness(&self, reference: &Values, tally: &Tally) -> Option<&'static str> {
        let formula = &reference.problem.formula;
        if formula.is_always_zero(self.index) {
            None
        } else if ((self.signal * SPARSEST) as f64) < formula.density(self.index) * self.output.elements() as f64 {
            Some("nearly all of the output is zero or not finite")
        } else if tally.loose * 2 > tally.live {
            Some("the error bound is as large as the values")
        } else if tally.flushed * 2 > self.signal {
            Some("most of the output was flushed to zero")
        } else {
            None
        }
    }
}

/// How many values are finite and not zero once they are rounded, and their rms.
fn signal(values: &[f64], dtype: DType) -> (usize, f64) {
    // The count, the largest magnitude, and the sum of squares in units of that.
    let of_block = |values: &[f64]| {
        let mut block = Block::ZEROS;
        let kept = &mut block.0[..values.len()];
        kept.copy_from_slice(values);
        dtype.round_all(kept);
        vectorized(
            #[inline(always)]
            || {
                kept.iter_mut().for_each(|value| *value = if value.is_finite() { *value } else { 0.0 });
                let count = kept.iter().filter(|value| **value != 0.0).count();
                let largest = largest_finite(kept).max(f64::MIN_POSITIVE);
                let per_largest = largest.recip();
                kept.iter_mut().for_each(|value| *value *= per_largest);
                (count, largest, sum_squares(kept))
            },
        )
    };
    let blocks: Vec<_> = values.par_chunks(BLOCK).with_min_len(PIECE / BLOCK).map(of_block).collect();
    let count = blocks.iter().map(|block| block.0).sum::<usize>();
    let scale = blocks.iter().map(|block| block.1).fold(f64::MIN_POSITIVE, f64::max);
    let squares: f64 = blocks.iter().map(|(_, largest, squares)| squares * (largest / scale).powi(2)).sum();
    (count, scale * (squares / count.max(1) as f64).sqrt())
}

/// z of an element that is not the rounded reference.
fn measure(dtype: DType, actual: f64, value: f64, bound: Option<Bound>) -> f64 {
    let Some(Bound { sigma, beta }) = bound.filter(|_| value.is_finite() && !actual.is_nan()) else {
        return all_or_nothing(actual.is_nan() && value.is_nan());
    };
    let excess = if actual.is_infinite() {
        (dtype.max_finite() - value * actual.signum()) + dtype.ulp(dtype.max_finite()) / 2.0
    } else {
        excess(dtype)(actual, value)
    };
    z(excess - beta, sigma)
}

/// How far a value lies outside the numbers that round to an actual one.
#[inline(always)]
fn excess(dtype: DType) -> impl Fn(f64, f64) -> f64 + Copy {
    let (ulp, is_integer) = (dtype.ulps(), dtype.is_integer());
    #[inline(always)]
    move |actual, value| (actual - value).abs() - if is_integer { 0.5 } else { ulp(actual) / 2.0 }
}

pub(super) struct Comparison {
    reference: Arc<Values>,
    rule: Rule,
    tally: Tally,
    bytes_fed: usize,
}

impl Comparison {
    pub(super) fn new(reference: Arc<Values>, rule: Rule) -> Self {
        Self { reference, rule, tally: Tally::default(), bytes_fed: 0 }
    }
}

impl Judge for Comparison {
    fn feed(&mut self, packed: &[u8]) {
        let size = self.rule.output.dtype.bytes();
        assert!(self.bytes_fed.is_multiple_of(size), "the chunk before this one ended within an element");
        self.tally.append(self.rule.scan(&self.reference, self.bytes_fed / size, packed));
        self.bytes_fed += packed.len();
    }

    fn finish(self: Box<Self>) -> Finding {
        let Self { reference, rule, tally, bytes_fed } = &*self;
        Finding {
            set: reference.set.clone(),
            output: rule.index,
            fault: rule.fault(reference, *bytes_fed, tally),
            exact: rule.bounds().is_none(),
            resolved: 1.0,
            blind: rule.blindness(reference, tally),
            suspicious: false,
            limit_used: rule.bounds().map(|_| rule.limit_used(reference, tally)),
            notes: Vec::from_iter(tally.flush_note(rule.output.name, reference.set.kind())),
        }
    }
}

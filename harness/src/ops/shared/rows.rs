//! A tensor as rows along one axis, which is how softmax and reduce see it.

use std::borrow::Cow;
use std::ops::Range;

use oracle::{Pattern, Source};
use rayon::prelude::*;

use super::masked::Masked;
use super::runs::Runs;
use super::spikes::{SCATTER, Spikes};
use crate::ops::{Fields, Key};

/// Rows that are gathered together, so that each cache line is read once.
const TILE: usize = 16;
/// Elements that are worth a job of their own.
pub(in crate::ops) const PIECE: usize = 1 << 14;

/// A case's `input` and `axis`.
pub(in crate::ops) struct Shape {
    pub sizes: Vec<usize>,
    /// From 0. With none, the whole tensor is one row.
    pub axis: Option<usize>,
}

impl Shape {
    pub(in crate::ops) fn read(fields: &Fields, input: &Key, axis: &Key) -> Option<Self> {
        let (sizes, at) = fields.shape(input)?;
        if sizes.is_empty() {
            return fields.errors.fail(at, format!("`{}` needs at least one axis", input.name));
        }
        let has_axis = fields.node(axis).is_some() || axis.default.number().is_some();
        Some(Self { axis: if has_axis { Some(fields.axis(axis, sizes.len())?) } else { None }, sizes })
    }

    /// The axes that a row runs along.
    pub(in crate::ops) fn along(&self) -> Range<usize> {
        self.axis.map_or(0..self.sizes.len(), |axis| axis..axis + 1)
    }

    /// Only for a shape that some tensor has been found to hold.
    pub(in crate::ops) fn rows(&self) -> Rows {
        let (along, product) = (self.along(), |sizes: &[usize]| sizes.iter().product());
        let (outer, inner) = (product(&self.sizes[..along.start]), product(&self.sizes[along.end..]));
        Rows { outer, length: product(&self.sizes[along]), inner }
    }
}

/// The tensor as [outer, length, inner]. Rows are numbered as [outer, inner].
#[derive(Clone, Copy, Debug)]
pub(in crate::ops) struct Rows {
    pub outer: usize,
    pub length: usize,
    pub inner: usize,
}

/// Where designed data has the element that matters most in each row.
#[derive(Clone, Copy)]
pub(in crate::ops) enum Spike {
    First,
    Last,
    Scattered,
}

impl Rows {
    pub(in crate::ops) fn count(self) -> usize {
        self.outer * self.inner
    }

    pub(in crate::ops) fn elements(self) -> usize {
        self.count() * self.length
    }

    /// From logical order to one row after another.
    pub(in crate::ops) fn gather(self, values: &[f64]) -> Cow<'_, [f64]> {
        if self.inner == 1 { values.into() } else { transpose(values, self.length, self.inner).into() }
    }

    /// A tensor in logical order, each row of which is written by `fill` of its number.
    pub(in crate::ops) fn build<T: Copy + Default + Send + Sync>(
        self,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Vec<T> {
        let mut values = vec![T::default(); self.elements()];
        let rows = values.par_chunks_mut(self.length).with_min_len(PIECE.div_ceil(self.length));
        rows.enumerate().for_each(|(row, values)| fill(row, values));
        if self.inner == 1 { values } else { transpose(&values, self.inner, self.length) }
    }

    pub(in crate::ops) fn row(self, gathered: &[f64], row: usize) -> &[f64] {
        &gathered[row * self.length..][..self.length]
    }

    /// `source`, with each value changed by `edit` of its row, its place in that row, and itself.
    pub(in crate::ops) fn edited(
        self,
        source: Source,
        edit: impl Fn(usize, usize, f64) -> f64 + Sync + 'static,
    ) -> Pattern<'static> {
        let edit = move |start: usize, values: &mut [f64]| {
            let (line, mut inner) = (start / self.inner, start % self.inner);
            let (mut outer, mut place) = (line / self.length, line % self.length);
            for value in values {
                *value = edit(outer * self.inner + inner, place, *value);
                inner += 1;
                if inner == self.inner {
                    (inner, place) = (0, place + 1);
                    if place == self.length {
                        (place, outer) = (0, outer + 1);
                    }
                }
            }
        };
        Pattern::Edited(source, Box::new(edit))
    }

    pub(in crate::ops) fn spikes(self) -> Spikes {
        Spikes::new(self.length, self.count(), self.elements())
    }

    /// `source`, with `height` added where this pass of `spikes` says.
    pub(in crate::ops) fn spiked_in_pass(self, source: Source, pass: usize, height: f64) -> Pattern<'static> {
        let spikes = self.spikes();
        self.edited(source, move |row, at, value| if at == spikes.place(row, pass) { value + height } else { value })
    }

    /// Logits that are 0 within this pass of `runs`, and `low` elsewhere.
    pub(in crate::ops) fn level_in_pass(self, runs: Runs, pass: usize, low: f64) -> Pattern<'static> {
        self.edited(Source::Constant(low), move |row, at, low| if runs.holds(row, pass, at) { 0.0 } else { low })
    }

    pub(in crate::ops) fn masked(self) -> Masked {
        Masked::new(self.length, self.count())
    }

    /// Random logits, with −∞ where this pass of `masked` says.
    pub(in crate::ops) fn masked_in_pass(self, pass: usize) -> Pattern<'static> {
        let masked = self.masked();
        self.edited(
            Source::Generated,
            move |row, at, value| {
                if masked.hides(row, pass, at, self.length) { f64::NEG_INFINITY } else { value }
            },
        )
    }

    /// `source`, with `height` of the row's number added to one element of each row.
    pub(in crate::ops) fn spiked(
        self,
        source: Source,
        spike: Spike,
        height: impl Fn(usize) -> f64 + Sync + 'static,
    ) -> Pattern<'static> {
        let place = move |row: usize| match spike {
            Spike::First => 0,
            Spike::Last => self.length - 1,
            Spike::Scattered => ((row as u128 * SCATTER + self.length as u128 / 2) % self.length as u128) as usize,
        };
        self.edited(source, move |row, at, value| if at == place(row) { value + height(row) } else { value })
    }
}

/// From [any, height, width] to [any, width, height].
fn transpose<T: Copy + Default + Send + Sync>(values: &[T], height: usize, width: usize) -> Vec<T> {
    let mut turned = vec![T::default(); values.len()];
    let tiles = turned.par_chunks_mut(TILE * height).with_min_len(PIECE.div_ceil(TILE * height));
    tiles.enumerate().for_each(|(tile, columns)| {
        let tops: [usize; TILE] =
            std::array::from_fn(|at| (tile * TILE + at) / width * height * width + (tile * TILE + at) % width);
        let tops = &tops[..columns.len() / height];
        for down in 0..height {
            for (column, top) in tops.iter().enumerate() {
                columns[column * height + down] = values[top + down * width];
            }
        }
    });
    turned
}

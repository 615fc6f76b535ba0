//! Attention in f32 on the CPU, as kernels compute it, and with the faults that they have.

use std::f32::consts::{LN_2, LOG2_E};

use oracle::DType;

use crate::ops::attention::shape::{Role, Shape};
use crate::ops::attention::strips::Inputs;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Style {
    /// Two passes, and D from P and dP.
    Plain,
    /// A running maximum over tiles, powers of two, a rounded P, dS and O, and rounded gradients for each head.
    Flash { tile: usize },
    /// As `Flash`, but P is divided by its sum before it is rounded.
    Normalized,
    /// As `Flash`, with every operand cut to TF32.
    Tf32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    None,
    DropsLastKey,
    DropsKeyInDq(usize),
    DropsQueryInDk(usize),
    DropsLastColumn,
    CountsPaddingKey,
    MaxStartsAtZero,
    OneQuerySeesNextKey,
    OneQueryMissesItself,
    RoundsScores,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Model {
    pub shape: Shape,
    pub dtype: DType,
    pub style: Style,
    pub fault: Fault,
}

fn add_scaled(sums: &mut [f32], weight: f32, row: &[f32]) {
    sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
}

fn dot(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).fold(0.0, |sum, (left, right)| sum + left * right)
}

impl Model {
    fn narrow(&self, value: f32) -> f32 {
        match self.style {
            Style::Plain => value,
            Style::Tf32 => f32::from_bits(value.to_bits() & !0x1fff),
            _ => self.dtype.round(value.into()) as f32,
        }
    }

    /// The scores of the keys that a query sees, in base 2.
    fn scores(&self, query: usize, q: &[f32], k: &[f32], mask: &[f64]) -> Vec<f32> {
        let (shape, is_odd_one) = (&self.shape, query == self.shape.query_length / 2);
        let keys = match self.fault {
            Fault::DropsLastKey => shape.visible(query).min(shape.key_length - 1),
            Fault::OneQuerySeesNextKey if is_odd_one => shape.visible(query + 1),
            Fault::OneQueryMissesItself if is_odd_one => query,
            _ => shape.visible(query),
        };
        let q = &q[..shape.head_size - usize::from(self.fault == Fault::DropsLastColumn)];
        let score = |(key, k)| {
            let score = dot(q, k) * shape.scale as f32 + mask.get(key).map_or(0.0, |&mask: &f64| mask as f32);
            LOG2_E * if self.fault == Fault::RoundsScores { self.narrow(score) } else { score }
        };
        k.chunks(shape.head_size).take(keys).enumerate().map(score).collect()
    }

    /// One row of `o`, and the maximum and the sum of its softmax.
    fn forward(&self, scores: &[f32], v: &[f32]) -> (Vec<f32>, f32, f32) {
        let width = self.shape.head_size;
        let tile = if let Style::Flash { tile } = self.style { tile } else { self.shape.key_length };
        let first_max = if self.fault == Fault::MaxStartsAtZero { 0.0 } else { f32::MIN };
        let (mut o, mut max, mut sum) = (vec![0.0; width], first_max, 0.0);
        for (scores, v) in scores.chunks(tile).zip(v.chunks(tile * width)) {
            let before = max;
            max = scores.iter().copied().fold(before, f32::max);
            let kept = (before - max).exp2();
            o.iter_mut().for_each(|o| *o *= kept);
            sum = scores.iter().fold(sum * kept, |sum, score| sum + (score - max).exp2());
            let divisor = if self.style == Style::Normalized && sum > 0.0 { sum } else { 1.0 };
            for (score, v) in scores.iter().zip(v.chunks(width)) {
                add_scaled(&mut o, self.narrow((score - max).exp2() / divisor), v);
            }
        }
        if self.fault == Fault::CountsPaddingKey {
            sum += (-max).exp2();
        }
        if self.style != Style::Normalized && sum > 0.0 {
            o.iter_mut().for_each(|o| *o /= sum);
        }
        (o, max, sum)
    }

    pub(super) fn run(&self, inputs: &Inputs) -> Vec<Vec<f32>> {
        let Shape { query_length, key_length, head_size: width, .. } = self.shape;
        let read = |values: &[f64]| values.iter().map(|&value| self.narrow(value as f32)).collect::<Vec<_>>();
        let [q, k, v, upstream] = [inputs.q, inputs.k, inputs.v, inputs.upstream].map(read);
        let (mut first, mut of_keys) = (Vec::new(), [(); 2].map(|()| vec![0.0; self.shape.elements(Role::Key)]));
        for head in 0..self.shape.batch * self.shape.heads {
            let start = head / self.shape.group() * key_length * width;
            let (k, v) = (&k[start..][..key_length * width], &v[start..][..key_length * width]);
            let (mut dk, mut dv) = (vec![0.0; k.len()], vec![0.0; k.len()]);
            for query in 0..query_length {
                let row = head * query_length + query;
                let q = &q[row * width..][..width];
                let scores = self.scores(query, q, k, inputs.mask.get(row * key_length..).unwrap_or_default());
                let (o, max, sum) = self.forward(&scores, v);
                if !self.shape.backward {
                    first.extend(o);
                    continue;
                }
                let (upstream, mut dq) = (&upstream[row * width..][..width], vec![0.0; width]);
                let log_sum = if sum > 0.0 { max * LN_2 + sum.ln() } else { f32::INFINITY };
                let p: Vec<f32> = scores.iter().map(|score| (score - log_sum * LOG2_E).exp2()).collect();
                let dp: Vec<f32> = v.chunks(width).map(|v| dot(upstream, v)).collect();
                let o: Vec<f32> = o.into_iter().map(|o| self.narrow(o)).collect();
                let mean = if self.style == Style::Plain { dot(&p, &dp) } else { dot(upstream, &o) };
                for (key, p) in p.into_iter().map(|p| self.narrow(p)).enumerate() {
                    let (ds, at) = (self.narrow(p * (dp[key] - mean) * self.shape.scale as f32), key * width);
                    if self.fault != Fault::DropsKeyInDq(key) {
                        add_scaled(&mut dq, ds, &k[at..]);
                    }
                    if self.fault != Fault::DropsQueryInDk(query) {
                        add_scaled(&mut dk[at..], ds, q);
                    }
                    add_scaled(&mut dv[at..], p, upstream);
                }
                first.extend(dq);
            }
            for (whole, part) in of_keys.iter_mut().zip([dk, dv]) {
                let round = |part| if self.shape.group() > 1 { self.narrow(part) } else { part };
                whole[start..].iter_mut().zip(part).for_each(|(sum, part)| *sum += round(part));
            }
        }
        [first].into_iter().chain(of_keys).take(self.shape.outputs().len()).collect()
    }
}

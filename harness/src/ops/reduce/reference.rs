//! The CPU reference of a reduction, and how close an output must be.

use gpu::cudnn::Reduction;
use oracle::compute::map_rows;
use oracle::{Bound, DType, Design, Evaluated, Formula, Pattern, Precision, Tolerance};

use crate::ops::shared::rows::Rows;
use crate::ops::shared::sums::{self, Signs};

#[derive(Clone, Copy)]
pub(super) struct Function {
    pub rows: Rows,
    pub mode: Reduction,
    pub is_backward: bool,
    /// Of the first input, as are `signs`.
    pub dtype: DType,
    pub signs: Signs,
    /// Whether the case permits 16-bit sums.
    pub is_reduced: bool,
}

/// NaN if any is.
fn max(row: &[f64]) -> f64 {
    let larger = |a: f64, b: f64| if a > b || a.is_nan() { a } else { b };
    let of_piece = |piece: &[f64]| piece.iter().copied().fold(f64::NEG_INFINITY, larger);
    sums::pieces(row, of_piece).fold(f64::NEG_INFINITY, larger)
}

fn wrapping_sum(row: &[f64]) -> f64 {
    let of_piece = |piece: &[f64]| piece.iter().map(|&value| value as i32).fold(0, i32::wrapping_add);
    sums::pieces(row, of_piece).fold(0, i32::wrapping_add).into()
}

/// As `torch.amax`: equal maxima share the gradient, and a row with NaN has NaN throughout.
fn max_gradient(x: &[f64], dy: f64, dx: &mut [f64]) {
    let highest = max(x);
    let share = dy / x.iter().filter(|&&value| value == highest).count() as f64;
    dx.iter_mut().zip(x).for_each(|(dx, &value)| *dx = share * f64::from(value == highest));
}

impl Function {
    fn is_dy(&self, tensor: usize) -> bool {
        self.is_backward && (self.mode == Reduction::Sum || tensor == 1)
    }

    fn sum_tolerance(&self, evaluated: &Evaluated, accumulator: DType) -> Tolerance {
        if evaluated.design.is_some() && accumulator == Precision::strict(self.dtype).accumulator {
            return Tolerance::Equal;
        }
        let (x, totals, u) = ((evaluated.input)(0), &evaluated.outputs[0], sums::unit_roundoff(accumulator));
        // Atomic additions flush subnormal numbers.
        let flushed = self.rows.length as f64 * sums::smallest_normal(accumulator);
        let signs = self.signs.on(evaluated.design);
        let bound = |index: usize, row: &[f64]| {
            (!sums::is_exact(row, totals[index], accumulator)).then(|| {
                let Bound { sigma, beta } = sums::bound(row, totals[index], signs, u);
                Bound { sigma, beta: beta + flushed }
            })
        };
        let bounds = map_rows(&self.rows.gather(&x), self.rows.length, bound);
        if bounds.iter().all(Option::is_none) {
            Tolerance::Equal
        } else {
            Tolerance::Within(bounds.into_iter().map(Option::unwrap_or_default).collect())
        }
    }

    /// Only a gradient that is shared has been divided, and may be rounded twice.
    fn max_gradient_tolerance(&self, evaluated: &Evaluated, accumulator: DType) -> Tolerance {
        let (dy, u) = ((evaluated.input)(1), sums::unit_roundoff(accumulator));
        let dx = self.rows.gather(&evaluated.outputs[0]);
        Tolerance::Within(self.rows.build(|row, bounds: &mut [Bound]| {
            for (bound, &dx) in bounds.iter_mut().zip(self.rows.row(&dx, row)) {
                bound.sigma = if dx == dy[row] { 0.0 } else { 4.0 * u * dx.abs() };
            }
        }))
    }
}

impl Formula for Function {
    fn key(&self) -> String {
        format!("reduce {:?} {:?} {} {}", self.rows, self.mode, self.is_backward, self.is_reduced)
    }

    fn input_elements(&self, tensor: usize) -> usize {
        if self.is_dy(tensor) { self.rows.count() } else { self.rows.elements() }
    }

    fn designs(&self) -> Vec<Design> {
        self.all_designs()
    }

    fn pattern(&self, design: Option<&Design>, tensor: usize) -> Pattern<'_> {
        if self.is_dy(tensor) { Self::dy_pattern(design) } else { self.x_pattern(design) }
    }

    fn evaluate(&self, inputs: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let rows = self.rows;
        let each_row =
            |reduce: fn(&[f64]) -> f64| map_rows(&rows.gather(&inputs[0]), rows.length, |_, row| reduce(row));
        vec![match (self.mode, self.is_backward) {
            (Reduction::Sum, false) => each_row(if self.dtype.is_integer() { wrapping_sum } else { sums::sum }),
            (Reduction::Max, false) => each_row(max),
            (Reduction::Sum, true) => rows.build(|row, dx| dx.fill(inputs[0][row])),
            (Reduction::Max, true) => {
                let x = rows.gather(&inputs[0]);
                rows.build(|row, dx| max_gradient(rows.row(&x, row), inputs[1][row], dx))
            }
        }]
    }

    fn tolerances(&self, evaluated: &Evaluated, precision: &Precision) -> Vec<Tolerance> {
        vec![match (self.mode, self.is_backward) {
            (Reduction::Sum, false) if !self.dtype.is_integer() => self.sum_tolerance(evaluated, precision.accumulator),
            (Reduction::Max, true) => self.max_gradient_tolerance(evaluated, precision.accumulator),
            _ => Tolerance::Equal,
        }]
    }

    fn maxima_covered(&self) -> Option<f64> {
        (self.mode == Reduction::Max).then(|| self.rows.spikes().covered())
    }

    fn density(&self, _: usize) -> f64 {
        if self.mode == Reduction::Max && self.is_backward { (self.rows.length as f64).recip() } else { 1.0 }
    }
}

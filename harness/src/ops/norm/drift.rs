//! How far a mean in f32 can drift on one group's own values.
//!
//! Where the mean is large, the worst case for any values would hide a variance that lost all its digits. But a partial
//! sum is a multiple of its ulp, so what an addition loses depends on the term alone, whatever the order.

use oracle::DType;

use super::reference::Group;

/// The binades of the sum that are measured, from its last one down. Those below are taken at their worst.
const BINADES: i32 = 10;
/// What is measured is doubled, for orders and roundings that differ from these.
const MARGIN: f64 = 2.0;

pub(super) struct Drift {
    /// The share of a rounding by which each addition errs to the same side.
    pub(super) share: f64,
    /// Up to 1, for members that are sorted: how far deviations of one sign come together.
    pub(super) lined_up: f64,
}

impl Drift {
    pub(super) fn of(values: &[f64], group: &Group) -> Self {
        let (count, u) = (values.len() as f64, DType::F32.unit_roundoff());
        // A mean is the sum divided, the sum of divided terms, or a running one.
        let of_sums = [1.0, count].map(|divisor| bias(values, divisor, group.mean * count / divisor));
        let running = [running_mean(values.iter()), running_mean(values.iter().rev())];
        let of_running = running.map(|mean| (mean / group.mean - 1.0).abs() / count);
        let worst = of_sums.into_iter().chain(of_running).fold(0.0, f64::max);

        let leads = values.iter().scan(0.0, |lead: &mut f64, value| {
            *lead += value - group.mean;
            Some(lead.abs())
        });
        let lead = leads.fold(0.0, f64::max) / (count * group.variance.sqrt());
        Self { share: MARGIN * worst / u + f64::from(-BINADES).exp2(), lined_up: (4.0 * lead).min(1.0) }
    }
}

/// The mean loss of an addition in the binade where that is largest, as a share of the whole sum.
fn bias(values: &[f64], divisor: f64, sum: f64) -> f64 {
    let last_ulp = sum.abs().log2().floor().exp2() * f64::from(f32::EPSILON);
    let in_binade = |below: i32| {
        let ulp = last_ulp * f64::from(-below).exp2();
        let terms = values.iter().map(|value| DType::F32.round(value / divisor) / ulp);
        terms.map(|term| term - term.round_ties_even()).sum::<f64>().abs() * ulp / values.len() as f64
    };
    (0..BINADES).map(in_binade).fold(0.0, f64::max) / sum.abs()
}

/// As Welford's method has it. It stalls on equal values that follow an outlier.
fn running_mean<'a>(values: impl Iterator<Item = &'a f64>) -> f64 {
    values.enumerate().fold(0.0f32, |mean, (before, &value)| mean + (value as f32 - mean) / (before + 1) as f32).into()
}

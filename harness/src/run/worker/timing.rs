//! How long a launch takes on the device.

use std::time::Duration;

use crate::results::Timing;
use crate::run::protocol::NotPassed;

const MOST_SAMPLES: usize = 21;
/// Sampling ends early at one of these counts, if it has taken so many milliseconds by then.
const ENOUGH: [(usize, f64); 2] = [(7, 50.0), (3, 1000.0)];

/// `launch` gives the device's time for one launch.
pub(super) fn measure(
    first: Option<Duration>,
    mut launch: impl FnMut() -> Result<Duration, NotPassed>,
) -> Result<Timing, NotPassed> {
    let milliseconds = |time: Duration| time.as_secs_f64() * 1e3;
    // The GPU has been idle while outputs were checked, and its clocks and caches with it.
    launch()?;
    let mut samples: Vec<f64> = Vec::new();
    let is_enough = |samples: &[f64]| {
        ENOUGH.iter().any(|&(count, time)| samples.len() >= count && samples.iter().sum::<f64>() >= time)
    };
    while samples.len() < MOST_SAMPLES && !is_enough(&samples) {
        samples.push(milliseconds(launch()?));
    }
    let median_ms = median(samples.clone());
    let noise_ms = median(samples.iter().map(|sample| (sample - median_ms).abs()).collect());
    Ok(Timing { first_ms: first.map(milliseconds), median_ms, noise_ms, samples: samples.len() })
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2].midpoint(values[(values.len() - 1) / 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timing(milliseconds: impl IntoIterator<Item = u64>) -> Timing {
        let mut times = milliseconds.into_iter().map(Duration::from_millis);
        measure(Some(Duration::from_secs(2)), || Ok(times.next().unwrap())).unwrap()
    }

    #[test]
    fn the_first_call_the_warm_up_and_an_outlier_leave_the_median_alone() {
        let expected = Timing { first_ms: Some(2000.0), median_ms: 10.0, noise_ms: 1.0, samples: 7 };
        assert_eq!(timing([500, 10, 8, 11, 300, 10, 9, 11]), expected);
    }

    #[test]
    fn a_slow_launch_is_sampled_less_often() {
        assert_eq!([1, 10, 400].map(|time| timing(std::iter::repeat(time)).samples), [21, 7, 3]);
    }
}

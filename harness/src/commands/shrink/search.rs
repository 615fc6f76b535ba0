//! The search for a smaller failure, which knows nothing of cases. Faults are not monotonic, so it cannot bisect.

use std::collections::BTreeSet;

/// Up to this size, every smaller one is tried.
const EXHAUSTIVE: u64 = 64;
const SMALL: u64 = 16;

/// The values to try in place of `value`, smallest first.
pub(super) fn smaller(value: u64, least: u64) -> Vec<u64> {
    let mut values = BTreeSet::from_iter(0..=if value <= EXHAUSTIVE { value } else { SMALL });
    for power in (0..62).map(|bits| 1 << bits).take_while(|&power| power < value) {
        // The same remainder, alone and after one whole tile; a boundary; and a step down, which closes in on a threshold.
        values.extend([value % power, value % power + power, value % (3 * power), value - power]);
        values.extend([power, power + 1, 3 * power]);
    }
    values.into_iter().filter(|it| (least..value).contains(it)).collect()
}

/// `ways(point, n)` lists the smaller points in the nth direction, best first, and is `None` past the last direction.
/// The search ends at a point from which no way leads to a failure.
pub(super) fn descend<P>(
    mut best: P,
    ways: impl Fn(&P, usize) -> Option<Vec<P>>,
    mut first_failing: impl FnMut(Vec<P>) -> Option<P>,
) -> P {
    loop {
        let (mut direction, mut has_moved) = (0, false);
        while let Some(points) = ways(&best, direction) {
            match first_failing(points) {
                Some(point) => (best, has_moved) = (point, true),
                None => direction += 1,
            }
        }
        if !has_moved {
            return best;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;

    use super::*;

    /// With the number of different points that were tried.
    fn shrink(start: &[u64], fails: impl Fn(&[u64]) -> bool) -> (Vec<u64>, usize) {
        let ways = |point: &Vec<u64>, axis: usize| {
            let with = |value| [&point[..axis], &[value], &point[axis + 1..]].concat();
            Some(smaller(*point.get(axis)?, 1).into_iter().map(with).collect())
        };
        let mut tried = HashSet::new();
        let end = descend(start.to_vec(), ways, |points| {
            points.into_iter().inspect(|point| tried.extend([point.clone()])).find(|point| fails(point))
        });
        (end, tried.len())
    }

    proptest! {
        #[test]
        fn a_fault_at_one_remainder_shrinks_to_that_remainder(
            m in 1..5000u64, k in 1..1u64 << 31, tile in prop::sample::select(vec![2u64, 7, 16, 24, 32, 48, 128, 1024]),
        ) {
            let (end, _) = shrink(&[m, k], |point| point[1] % tile == k % tile);
            prop_assert_eq!(end, [1, (k - 1) % tile + 1]);
        }

        #[test]
        fn a_fault_in_the_tail_after_a_whole_tile_keeps_one_tile(tiles in 1..9000u64, bits in 2..9u32, tail in 1..4u64) {
            let tile = 1 << bits;
            let (end, _) = shrink(&[tiles * tile + tail], |point| point[0] > tile && point[0] % tile == tail);
            prop_assert_eq!(end, [tile + tail]);
        }

        #[test]
        fn a_threshold_is_found_exactly_within_the_default_probes(first in 1..1u64 << 20, more in 0..1u64 << 20) {
            let (end, tried) = shrink(&[first + more], |point| point[0] >= first);
            prop_assert_eq!(end, [first]);
            prop_assert!(tried < 500, "{tried}");
        }

        #[test]
        fn whatever_the_fault_the_end_fails_and_no_size_of_it_can_be_one_less(
            start in prop::collection::vec(1..3000u64, 1..4), seed: u64, rarity in 1..40u64,
        ) {
            let hash = |point: &[u64]| xxhash_rust::xxh3::xxh3_64_with_seed(format!("{point:?}").as_bytes(), seed);
            let fails = |point: &[u64]| point == start || hash(point) % rarity == 0;
            let (end, _) = shrink(&start, fails);
            prop_assert!(fails(&end) && end.iter().zip(&start).all(|(end, start)| end <= start));
            for axis in (0..end.len()).filter(|&axis| end[axis] > 1) {
                prop_assert!(!fails(&[&end[..axis], &[end[axis] - 1], &end[axis + 1..]].concat()));
            }
        }
    }
}

//! Which keys may stand where.

use crate::ops::{self, OpKind};
use crate::provider::Family;

/// These describe the test as a whole, so a step cannot have them.
pub(super) const OF_A_TEST: [&str; 12] = [
    "sweep",
    "steps",
    "launch",
    "repeat",
    "cold",
    "visible_gpus",
    "requires",
    "seed",
    "timeout",
    "env",
    "link",
    "tags",
];
const OF_A_STEP: [&str; 10] =
    ["name", "description", "op", "dtype", "math", "algorithm", "data", "check", "tensors", "expect"];

pub(super) fn of_step(kinds: &[&OpKind]) -> Vec<&'static str> {
    let mut keys = OF_A_STEP.to_vec();
    keys.extend(Family::keys().iter().map(|key| key.name));
    for kind in kinds {
        let own = kind.parameters.iter().map(|(name, _)| *name).chain(kind.switches.iter().map(|switch| switch.name));
        keys.extend(own.filter(|key| !keys.contains(key)).collect::<Vec<_>>());
    }
    keys
}

pub(super) fn of_case(kinds: &[&OpKind]) -> Vec<&'static str> {
    [of_step(kinds), OF_A_TEST.to_vec()].concat()
}

pub(super) fn of_defaults() -> Vec<&'static str> {
    of_case(&ops::ALL).into_iter().filter(|key| *key != "name").collect()
}

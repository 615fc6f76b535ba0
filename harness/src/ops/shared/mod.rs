//! What several operations have in common. No operation's folder imports another's.

pub(super) mod activation;
pub(super) mod axes;
pub(super) mod masked;
pub(super) mod rows;
pub(super) mod runs;
pub(super) mod spikes;
pub(super) mod sums;
pub(super) mod windows;

use super::{Fields, Key, direct};
use crate::provider::{Algorithm, Family, Selector};

/// The switch between an operation and its gradient.
pub(super) const fn direction(about: &'static str) -> Key {
    Key::switch("direction", &["forward", "backward"], about).in_every_id()
}

pub(super) fn is_backward(fields: &Fields, direction: &Key) -> bool {
    fields.choice(direction, [false, true])
}

/// `kernel/direct`, and both of cuDNN's APIs.
pub(super) fn algorithms_with_both_cudnn_apis() -> Vec<Algorithm> {
    let legacy =
        [Selector::Heuristic, Selector::All].map(|selector| Algorithm { family: Family::CudnnLegacy, selector });
    [direct::algorithms_with_cudnn(), legacy.into()].concat()
}

//! The keys of `op: softmax`.

use crate::ops::{Key, keys, shared};

keys! { KEYS:
    INPUT = Key::shape("input", "The shape of every tensor, of any rank.");
    AXIS = Key::axis("axis", "The axis that is normalized. A negative one counts from the end.").or(-1);
    DIRECTION = shared::direction("`forward` gives `y` from `x`, and `backward` gives `dx` from `x` and `dy`.");
    LOG = Key::flag("log", "Gives the logarithm of the softmax.");
}

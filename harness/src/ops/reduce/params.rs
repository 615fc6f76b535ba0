//! The keys of `op: reduce`.

use crate::ops::{Key, keys, shared};

keys! { KEYS:
    INPUT = Key::shape("input", "The shape of `x`, of any rank.");
    AXIS = Key::axis("axis", "The axis that is reduced and dropped. A negative one counts from the end.")
        .or_else("all axes, so that `y` has the shape []");
    DIRECTION = shared::direction(
        "`forward` gives `y` from `x`. `backward` gives `dx` from `dy`, and for a maximum from `x` too; i32 has none.");
    MODE = Key::switch("mode", &["sum", "max"], "How values are combined.");
}

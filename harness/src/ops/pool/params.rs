//! The keys of `op: pool`.

use crate::ops::shared::windows;
use crate::ops::{Key, Role, Sliding, keys, shared};

keys! { KEYS:
    INPUT = windows::IMAGE;
    WINDOW = Key::new("window", Role::Sliding(Sliding::Window), windows::PER_AXIS,
        "The size of a window: one number, or one for each spatial axis.");
    PADDING = windows::PADDING;
    STRIDE = windows::STRIDE.or_else("`window`");
    LAYOUT = windows::LAYOUT;
    DIRECTION = shared::direction("`forward` gives `y` from `x`, and `backward` gives `dx` from `x` and `dy`.");
    MODE = Key::switch("mode", &["max", "average"], "An average counts the padding. For a maximum the padding is −∞.");
}

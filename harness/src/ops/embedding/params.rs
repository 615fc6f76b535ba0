//! The keys of `op: embedding`.

use crate::ops::{Key, keys};

keys! { KEYS:
    ROWS = Key::extent("rows", "Rows of `table`.");
    WIDTH = Key::extent("width", "Elements of each row.");
    COUNT = Key::extent("count", "How many `indices` are looked up. `y` is [count, width].");
}

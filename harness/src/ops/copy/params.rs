//! The keys of `op: copy`.

use crate::ops::{Key, keys};

/// In the order of `Place::ALL`.
const PLACES: &[&str] = &["device", "host", "pinned", "peer"];

keys! { KEYS:
    INPUT = Key::shape("input", "The shape of `x` and `y`, of 1 to 8 sizes.");
    FROM = Key::switch("from", PLACES, "Where the source lies. `host` is pageable memory, and `peer` is another GPU.");
    TO = Key::switch("to", PLACES, "Where the destination lies.");
    PEER_ACCESS = Key::flag("peer_access",
        "Enables direct access between the two GPUs, both ways, for this test alone. Without it the driver goes \
         through the host. It applies only with `peer`.");
}

//! The keys of `op: allocate`.

use crate::ops::{Form, Key, Role, keys};

keys! { KEYS:
    BYTES = Key::new("bytes", Role::Extent, Form::Either(&[Form::Bytes, Form::Share]),
        "How much to allocate: a size such as 4GiB, or a share of the device's memory such as 150%.");
}

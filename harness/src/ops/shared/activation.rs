//! The `activation` key, which several operations have.

use oracle::Activation;

use crate::ops::{Fields, Key};

pub(in crate::ops) const fn key(about: &'static str) -> Key {
    Key::switch("activation", &["none", "relu"], about)
}

pub(in crate::ops) fn read(fields: &Fields, key: &Key) -> Activation {
    fields.choice(key, [Activation::None, Activation::Relu])
}

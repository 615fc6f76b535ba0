//! The keys of `op: attention`.

use crate::ops::{Form, Key, Multiple, Role, keys, shared};

keys! { KEYS:
    BATCH = Key::extent("batch", "The size of the leading axis.").or(1);
    HEADS = Key::extent("heads", "Heads of the queries.").sampled(&["1", "1", "2", "3", "4", "6", "8"]);
    KV_HEADS = Key::new("kv_heads", Role::Geometry, Form::SIZE,
        "Heads of the keys and values. It divides `heads`: head h reads key head ⌊h / (heads / kv_heads)⌋, \
         and `dk` and `dv` sum over each group.")
        .or_else("`heads`").dividing(&[Multiple { size: (HEADS.name, None), quotient: None }]);
    QUERY_LENGTH = Key::extent("query_length", "Queries in each head.");
    KEY_LENGTH = Key::extent("key_length", "Keys and values in each head.");
    HEAD_SIZE = Key::extent("head_size", "Elements of each query, key and value.");
    SCALE = Key::scalar("scale", "Multiplies the scores. It must be finite in f32.")
        .or_else("1/√`head_size`").sampled(&["0.25", "0.125", "1"]);
    DIRECTION = shared::direction("`forward` gives `o`. `backward` also reads `do`, and gives `dq`, `dk` and `dv`.");
    CAUSAL = Key::flag("causal", "Keeps key ≤ query, counted from the top left whichever length is greater.");
    MASK = Key::flag("mask", "Adds the tensor `mask` to the scaled scores. It combines with `causal`.");
}

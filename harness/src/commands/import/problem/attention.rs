//! `op: attention`.

use super::{Named, place_rows, set_direction, sizes};
use crate::commands::import::draft::{Draft, MISFIT, Result, require};

/// `tensors` start with `q` and `k`.
pub(in crate::commands::import) fn draft(tensors: &Named, is_causal: bool) -> Result<Draft> {
    let (q, k) = (tensors[0].1, tensors[1].1);
    let (&[batch, heads, queries, head_size], &[_, kv_heads, keys, _]) = (&q.shape[..], &k.shape[..]) else {
        return Err(MISFIT.into());
    };
    for (name, tensor) in tensors {
        let (shape, reason) = match *name {
            "mask" => ([batch, heads, queries, keys], "an attention mask is broadcast"),
            "k" | "dk" => ([batch, kv_heads, keys, head_size], MISFIT),
            "v" | "dv" => ([batch, kv_heads, keys, head_size], "attention has values of another shape than its keys"),
            _ => (q.shape[..].try_into().map_err(|_| MISFIT)?, MISFIT),
        };
        require(tensor.shape == shape, reason)?;
    }
    let mut draft = Draft::new("attention", q.dtype, sizes(&[batch, heads, queries, keys, head_size]));
    let names = ["batch", "heads", "kv_heads", "query_length", "key_length", "head_size"];
    for (name, size) in names.into_iter().zip([batch, heads, kv_heads, queries, keys, head_size]) {
        draft.set(name, size);
    }
    let has = |wanted| tensors.iter().any(|(name, _)| *name == wanted);
    for (name, _) in [("causal", is_causal), ("mask", has("mask"))].into_iter().filter(|(_, is_on)| *is_on) {
        draft.set(name, true);
        draft.mention(name);
    }
    set_direction(&mut draft, if has("do") { "backward" } else { "forward" });
    place_rows(&mut draft, tensors);
    draft.notes.push("The log does not give the scale.");
    Ok(draft)
}

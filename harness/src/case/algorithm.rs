//! Reading `algorithm`.

use crate::ops::OpKind;
use crate::provider::{Algorithm, Selector};
use crate::yaml::hint;

pub(super) fn parse(text: &str, kind: &OpKind) -> Result<Algorithm, String> {
    let text = text.trim().to_ascii_lowercase();
    let known: Vec<_> = (kind.algorithms)().into_iter().chain(Algorithm::of_every_operation()).collect();
    let mut names: Vec<String> = known.iter().map(ToString::to_string).collect();
    if let Some(position) = names.iter().position(|name| *name == text) {
        return Ok(known[position].clone());
    }
    for &Algorithm { family, .. } in known.iter().filter(|algorithm| algorithm.selector == Selector::All) {
        let Some(start) = family.engine_word().map(|word| format!("{}/{word}:", family.name())) else { continue };
        if let Some(index) = text.strip_prefix(&start) {
            let index = index.trim().parse::<u32>().map_err(|_| format!("`{index}` is not a number"))?;
            return Ok(Algorithm { family, selector: Selector::Engine(index.into()) });
        }
        names.push(start + "N");
    }
    Err(format!("`{text}` is not an algorithm of {}; {}", kind.name, hint(&text, &names)))
}

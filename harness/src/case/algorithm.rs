//! Reading `algorithm` and `pin`.

use std::collections::BTreeMap;

use gpu::cudnn::knob;

use crate::ops::OpKind;
use crate::provider::{Algorithm, Family, Pin, Selector};
use crate::yaml::{Errors, Node, Scope, hint};

fn known(kind: &OpKind) -> Vec<Algorithm> {
    [(kind.algorithms)(), vec![Algorithm::CUSTOM]].concat()
}

/// The families whose algorithms have numbers, each with the text before the number.
fn numbered(known: &[Algorithm]) -> impl Iterator<Item = (Family, String)> {
    let families = known.iter().filter(|algorithm| algorithm.selector == Selector::All).map(|it| it.family);
    families.filter_map(|family| Some((family, format!("{}/{}:", family.name(), family.engine_word()?))))
}

/// All that a case of this operation may name. `N` stands for a number.
pub(super) fn names(kind: &OpKind) -> Vec<String> {
    let known = known(kind);
    known.iter().map(ToString::to_string).chain(numbered(&known).map(|(_, start)| start + "N")).collect()
}

pub(super) fn parse(text: &str, kind: &OpKind) -> Result<Algorithm, String> {
    let (text, known) = (text.trim().to_ascii_lowercase(), known(kind));
    if let Some(algorithm) = known.iter().find(|algorithm| algorithm.to_string() == text) {
        return Ok(algorithm.clone());
    }
    for (family, start) in numbered(&known) {
        if let Some(index) = text.strip_prefix(&start) {
            let index = index.trim().parse::<u32>().map_err(|_| format!("`{index}` is not a number"))?;
            return Ok(Algorithm { family, selector: Selector::Engine(index.into()) });
        }
    }
    Err(format!("`{text}` is not an algorithm of {}; {}", kind.name, hint(&text, &names(kind))))
}

/// The pin as it applies to an algorithm of a library.
pub(super) fn pin(node: &Node, algorithm: &Algorithm, kind: &OpKind, scope: &Scope, errors: &Errors) -> Option<Pin> {
    let key = algorithm.family.engine_word().unwrap_or("engine");
    let knobs = if algorithm.family == Family::CublasLt {
        let names = gpu::cublas::lt::Knob::ALL.map(|knob| knob.name());
        node.only_keys(&[&[key][..], &names].concat(), errors)?;
        let knob = |name: &str| Some((name.to_owned(), node.get(name)?.integer(0..=i32::MAX.into(), scope, errors)?));
        Some(names.into_iter().filter_map(knob).collect())
    } else {
        let knobs = node.only_keys(&[key, "knobs"], errors)?.get("knobs");
        knobs.map_or(Some(BTreeMap::new()), |knobs| read_knobs(knobs, algorithm.family, scope, errors))
    };
    let named = match &algorithm.selector {
        Selector::All => return errors.fail(&node.at, format!("{algorithm} runs every engine, so it takes no `pin`")),
        Selector::Engine(index) => Some(index.to_string()),
        Selector::Named(name) => Some(name.clone()),
        Selector::Heuristic | Selector::Benchmark => None,
    };
    let engine = match named {
        Some(named) if node.get(key).is_none() => named,
        named => {
            let node = node.require(key, errors)?;
            let engine = read_engine(node, algorithm.family, kind, scope, errors)?;
            if named.is_some_and(|named| named != engine) {
                return errors
                    .fail(&node.at, format!("the pin names {key} {engine}, but the algorithm is {algorithm}"));
            }
            engine
        }
    };
    Some(Pin { engine, knobs: knobs? })
}

fn read_engine(node: &Node, family: Family, kind: &OpKind, scope: &Scope, errors: &Errors) -> Option<String> {
    if family.engine_word().is_some() {
        return node.integer(0..=u32::MAX, scope, errors).map(|index| index.to_string());
    }
    let name = |algorithm: Algorithm| match algorithm.selector {
        Selector::Named(name) if algorithm.family == family => Some(name),
        _ => None,
    };
    let mut names: Vec<String> = (kind.algorithms)().into_iter().filter_map(name).collect();
    node.word("engine", &names, errors).map(|position| names.swap_remove(position))
}

fn read_knobs(node: &Node, family: Family, scope: &Scope, errors: &Errors) -> Option<BTreeMap<String, i64>> {
    if family == Family::CudnnLegacy {
        let value = node.only_keys(&["math_type"], errors)?.get("math_type");
        let value = value.and_then(|value| value.integer(0..=3, scope, errors));
        return Some(value.map(|value| ("math_type".to_owned(), value)).into_iter().collect());
    }
    let knobs = node.map(errors)?.iter().filter_map(|entry| {
        let value = entry.value.integer(i64::MIN..=i64::MAX, scope, errors);
        let unknown =
            || errors.fail(&entry.at, format!("unknown knob `{}`; {}", entry.name, hint(&entry.name, &knob::NAMES)));
        Some((knob::name(knob::parse(&entry.name).or_else(unknown)?), value?))
    });
    Some(knobs.collect())
}

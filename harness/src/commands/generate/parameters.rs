//! Random parameters, by their names. One that is not named here is a size.

use super::draw::Draw;
use crate::case::sketch::Tree;
use crate::ops::OpKind;

/// With `is_plain`, whatever has a default keeps it, and shapes have their usual rank.
pub(super) fn draw(kind: &OpKind, case: &mut Tree, draw: &mut Draw, is_plain: bool) {
    let has = |key: &str| kind.key(key).is_some();
    if has("filter") || has("window") {
        return windows(has("filter"), case, draw, is_plain);
    }
    for (key, default) in kind.parameters().map(|it| (it.name, it.default.number())) {
        let is_given = !is_plain && draw.one_in(2);
        let value = match key {
            "input" => {
                let rank = if is_plain { 2 } else { draw.pick(&[2, 1, 2, 3, 3, 4, 4, 5]) };
                Some(Tree::list(sizes(rank, draw).into_iter().rev()))
            }
            "axis" => is_given.then(|| Tree::text(draw.below(case.at("input").items().len() as u64))),
            // Whole numbers suit every dtype.
            "alpha" | "beta" => is_given.then(|| Tree::text(draw.pick(&[1, -1, 2, -3]))),
            "scale" => is_given.then(|| Tree::text(draw.pick(&["0.25", "0.125", "1"]))),
            "epsilon" => is_given.then(|| Tree::text(draw.pick(&["0.001", "0.000001"]))),
            "heads" => Some(Tree::text(draw.pick(&[1, 1, 2, 3, 4, 6, 8]))),
            "kv_heads" => is_given.then(|| {
                let heads = case.at("heads").as_size().unwrap_or(1);
                Tree::text(draw.pick(&Vec::from_iter((1..=heads).filter(|&it| heads.is_multiple_of(it)))))
            }),
            "outputs" => None,
            _ if default.is_some() => is_given.then(|| Tree::text(draw.pick(&[1, 2, 2, 3, 4, 5, 8]))),
            _ => Some(Tree::text(draw.size())),
        };
        value.into_iter().for_each(|value| case.set(key, value));
    }
}

/// Only the first three can be large, or hardly a shape would be within a budget.
fn sizes(count: usize, draw: &mut Draw) -> Vec<u64> {
    (0..count).map(|at| if at < 3 { draw.size() } else { draw.pick(&[1, 2, 3]) }).collect()
}

/// A convolution, or without filters a pooling.
fn windows(has_filters: bool, case: &mut Tree, draw: &mut Draw, is_plain: bool) {
    let rank = if is_plain { 2 } else { draw.pick(&[2, 2, 2, 1, 3]) };
    let (mut channels, mut filters, batch) = (draw.size(), draw.size(), draw.pick(&[1, 1, 2, 3, 4, 5]));
    let mut spatial = sizes(rank, draw);
    spatial.reverse();
    let window = Vec::from_iter((0..rank).map(|_| draw.pick(&[1, 2, 3, 3, 3, 4, 5, 7])));
    let window = if draw.one_in(2) { window } else { vec![window[0]; rank] };
    let mut each =
        |choices: &[u64]| (!is_plain && draw.one_in(2)).then(|| Vec::from_iter((0..rank).map(|_| draw.pick(choices))));
    let (stride, dilation) = (each(&[1, 2, 2, 3, 4]), each(&[1, 2, 2, 3]).filter(|_| has_filters));
    let (before, after) = (each(&[0, 1, 1, 2, 3]), each(&[0, 1, 2]));
    let padding = before.map(|before| Vec::from_iter(before.clone().into_iter().zip(after.unwrap_or(before))));
    for (axis, size) in spatial.iter_mut().enumerate() {
        let [stride, dilation] = [&stride, &dilation].map(|it| it.as_ref().map_or(1, |it| it[axis]));
        let ((before, after), span) =
            (padding.as_ref().map_or((0, 0), |it| it[axis]), (window[axis] - 1) * dilation + 1);
        // Windows that hold nothing but padding give an output that proves nothing.
        let is_read = |size: u64| {
            let starts = (0..(before + size + after + 1).saturating_sub(span)).step_by(stride as usize);
            starts
                .flat_map(|start| (0..window[axis]).map(move |tap| start + tap * dilation))
                .any(|at| (before..before + size).contains(&at))
        };
        while !is_read(*size) {
            *size += 1;
        }
    }
    let mut groups = 1;
    if has_filters && !is_plain && draw.one_in(3) {
        (groups, channels, filters) = match draw.one_in(2) {
            true => (channels, 1, draw.pick(&[1, 1, 2])),
            false => (draw.pick(&[2, 3, 4]), channels, filters),
        };
    }
    case.set("input", Tree::list([batch, channels * groups].into_iter().chain(spatial)));
    match has_filters {
        true => case.set("filter", Tree::list([filters * groups, channels].into_iter().chain(window))),
        false => case.set("window", Tree::list(window)),
    }
    let side = |(before, after)| if before == after { Tree::text(before) } else { Tree::list([before, after]) };
    let optional = [
        ("padding", padding.map(|it| Tree::List(it.into_iter().map(side).collect()))),
        ("stride", stride.map(Tree::list)),
        ("dilation", dilation.map(Tree::list)),
        ("groups", (groups > 1).then(|| Tree::text(groups))),
    ];
    optional.into_iter().filter_map(|(key, value)| Some((key, value?))).for_each(|(key, value)| case.set(key, value));
}

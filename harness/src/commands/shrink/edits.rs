//! The ways in which a case can be smaller, and its neighbours.

use super::search::smaller;
use crate::case::sketch::{Size, Sketch, Tree};
use crate::ops::SOURCE_KEYS;

/// How far a size is moved to find a pass, once one step has not. A library may take only multiples of 8 or 16.
const FARTHER: [i64; 7] = [2, 3, 4, 8, 16, 32, 64];
/// Without these a problem is another one, but not a simpler one.
const NEEDED: [&str; 4] = ["axis", "outputs", "stride", "kv_heads"];
const PER_SPATIAL_AXIS: [&str; 4] = ["window", "padding", "stride", "dilation"];

/// The smaller cases in one direction, best first. What can simply go comes before any size.
pub(super) fn ways(sketch: &Sketch, direction: usize) -> Option<Vec<Sketch>> {
    let simpler = simpler(sketch);
    let Some(position) = direction.checked_sub(simpler.len()) else {
        return Some(simpler.into_iter().skip(direction).take(1).collect());
    };
    let size = sizes(sketch).into_iter().nth(position)?;
    let has_values = sketch.steps().any(|step| {
        sketch.step(step).at("tensors").entries().iter().any(|(_, spec)| spec.has("values") || spec.has("file"))
    });
    let corners: &[bool] = if has_values { &[false, true] } else { &[false] };
    let tries =
        smaller(size.value, size.least).into_iter().flat_map(|value| corners.iter().map(move |&end| (value, end)));
    Some(tries.map(|(value, keeps_end)| resized(sketch, &size, value, keeps_end)).collect())
}

/// Cases that differ in one thing, nearest first.
pub(super) fn neighbours(sketch: &Sketch) -> Vec<Sketch> {
    let sizes = sizes(sketch);
    let moved = |by: i64| {
        let value = |size: &Size| size.value.checked_add_signed(by).filter(|&value| value >= size.least);
        Vec::from_iter(sizes.iter().filter_map(|size| Some(resized(sketch, size, value(size)?, false))))
    };
    let farther = FARTHER.into_iter().flat_map(|by| [moved(-by), moved(by)]);
    [simpler(sketch), moved(-1), moved(1)].into_iter().chain(farther).flatten().collect()
}

fn resized(sketch: &Sketch, size: &Size, value: u64, keeps_end: bool) -> Sketch {
    edited(sketch, |sketch| {
        size.set(sketch, value);
        sketch.keeps_end = keeps_end;
    })
}

fn edited(sketch: &Sketch, edit: impl FnOnce(&mut Sketch)) -> Sketch {
    let mut sketch = sketch.clone();
    edit(&mut sketch);
    sketch
}

/// A file of expected values belongs to one problem, and any other would miss it.
fn is_bound_to_a_file(sketch: &Sketch) -> bool {
    let has_one = |step| sketch.step(step).at("tensors").entries().iter().any(|(_, spec)| spec.has("expected"));
    sketch.steps().any(has_one)
}

fn sizes(sketch: &Sketch) -> Vec<Size> {
    let own = if is_bound_to_a_file(sketch) { Vec::new() } else { sketch.sizes() };
    // Some faults need two sizes to be equal.
    let mut together: Vec<Size> = Vec::new();
    for (position, size) in own.iter().enumerate().filter(|(_, size)| size.value > 1) {
        let equal = own[position + 1..].iter().filter(|other| other.value == size.value && other.places.len() == 1);
        together.extend(equal.map(|other| Size { places: [&size.places[..], &other.places].concat(), ..size.clone() }));
    }
    let mut paths = vec!["repeat".to_owned()];
    for step in sketch.steps() {
        for (name, _) in sketch.step(step).at("tensors").entries() {
            paths.push(format!("steps.{step}.tensors.{name}.offset"));
            paths.extend((!sketch.is_custom(step)).then(|| format!("steps.{step}.tensors.{name}.strides")));
        }
    }
    let leaves = paths.iter().flat_map(|path| sketch.tree.leaves(path));
    let others = leaves.filter_map(|(path, text)| Some(Size::at(&path, text.parse().ok()?, 1)));
    own.into_iter().chain(together).chain(others).collect()
}

fn simpler(sketch: &Sketch) -> Vec<Sketch> {
    let mut simpler = Vec::new();
    if sketch.steps().len() > 1 {
        simpler.extend(sketch.steps().rev().map(|step| edited(sketch, |it| it.remove_step(step))));
    } else if sketch.is_sequence && !sketch.step(0).has("expect") {
        simpler.push(edited(sketch, |it| it.is_sequence = false));
    }
    let launches = ["sync", "async"].into_iter().take_while(|&it| sketch.tree.at("launch").as_text() != Some(it));
    simpler.extend(launches.map(|launch| edited(sketch, |it| it.tree.set("launch", Tree::text(launch)))));

    let mut keys = Vec::from(["repeat", "cold", "visible_gpus"].map(|key| vec![key.to_owned()]));
    keys.extend(sketch.tree.at("env").entries().iter().map(|(name, _)| vec![format!("env.{name}")]));
    for step in sketch.steps() {
        let in_step = |paths: Vec<String>| paths.iter().map(|path| format!("steps.{step}.{path}")).collect();
        keys.extend(optional(sketch, step).into_iter().map(in_step));
    }
    keys.retain(|paths| paths.iter().any(|path| sketch.tree.has(path)));
    simpler.extend(keys.iter().map(|paths| edited(sketch, |it| paths.iter().for_each(|path| it.tree.remove(path)))));
    for step in sketch.steps().filter(|&step| !sketch.is_custom(step) && !is_bound_to_a_file(sketch)) {
        simpler.extend(
            (0..sketch.step(step).at("input").items().len()).rev().filter_map(|axis| without_axis(sketch, step, axis)),
        );
    }
    simpler
}

/// The keys of a step that may go, in groups that go at once.
fn optional(sketch: &Sketch, step: usize) -> Vec<Vec<String>> {
    let (tensors, kind) = (sketch.step(step).at("tensors").entries(), sketch.kind(step));
    let of_each = |keys: &[&str]| -> Vec<Vec<String>> {
        tensors.iter().map(|(name, _)| keys.iter().map(|key| format!("tensors.{name}.{key}")).collect()).collect()
    };
    let mut groups = vec![of_each(&["expected"]).concat(), vec!["check".to_owned()]];
    groups.extend(of_each(&["offset"]));
    if is_bound_to_a_file(sketch) {
        return groups;
    }
    // `data` stays: on data that the case has left out, a kernel may fail for another reason.
    groups.push(of_each(&SOURCE_KEYS).concat());
    groups.extend(of_each(&SOURCE_KEYS));
    // A custom kernel was written for these switches and strides, and knows only the parameters that it is told.
    let (is_custom, told) = (sketch.is_custom(step), sketch.told(step));
    let parameters = kind.parameters().map(|it| it.name).filter(|key| !NEEDED.contains(key));
    let is_told = |key: &&str| told.contains(key) && !sketch.tree.at("sweep").has(key);
    groups.extend(parameters.filter(|key| !is_custom || is_told(key)).map(|key| vec![key.to_owned()]));
    if !is_custom {
        groups.extend(kind.switches().map(|switch| vec![switch.name.to_owned()]));
        groups.extend(of_each(&["strides"]));
    }
    groups
}

/// Without an axis of `input` that has the size 1.
fn without_axis(sketch: &Sketch, step: usize, axis: usize) -> Option<Sketch> {
    let tree = sketch.step(step);
    let (input, along) = (tree.at("input").items(), tree.at("axis").as_size());
    let slides = tree.has("filter") || tree.has("window");
    if input[axis].as_size() != Some(1) || input.len() == 1 || along == Some(axis as u64) || (slides && axis < 2) {
        return None;
    }
    let strides = tree.at("tensors").entries().iter().map(|(name, _)| format!("tensors.{name}.strides"));
    let shapes = strides.chain(["input", "filter"].map(str::to_owned));
    let mut items = Vec::from_iter(shapes.filter(|it| tree.at(it).items().len() == input.len()).map(|it| (it, axis)));
    items.extend(PER_SPATIAL_AXIS.into_iter().filter(|_| slides).map(|key| (key.to_owned(), axis - 2)));
    Some(edited(sketch, |sketch| {
        items.iter().for_each(|(path, at)| sketch.tree.remove(&format!("steps.{step}.{path}.{at}")));
        if let Some(along) = along.filter(|&along| along > axis as u64) {
            sketch.tree.set(&format!("steps.{step}.axis"), Tree::text(along - 1));
        }
    }))
}

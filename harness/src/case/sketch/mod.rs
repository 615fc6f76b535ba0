//! One test as a case that can be edited, for the commands that make cases of other sizes.

mod holds;
mod sizes;
mod tree;
mod values;
mod written;

use std::path::Path;
use std::sync::Arc;

use oracle::Source;

use self::holds::Holds;
pub(crate) use self::sizes::Size;
pub(crate) use self::tree::Tree;
use self::values::Values;
use super::write::{InPlace, Naming};
use super::{Reader, Test, VERSION};
use crate::ops::{self, OpKind};
use crate::yaml::{self, Errors, SourceFile};

/// A file with no more values than this is spelled out, so that the case does not depend on it.
const MOST_SPELLED_OUT: usize = 1024;
/// These say what a case is about, so they stay even at their defaults.
const ALWAYS_SHOWN: [&str; 7] = ["name", "description", "link", "op", "dtype", "algorithm", "steps"];
const OF_THE_CASE: [&str; 11] =
    ["name", "description", "link", "launch", "repeat", "cold", "visible_gpus", "seed", "timeout", "env", "expect"];

#[derive(Clone)]
pub(crate) struct Sketch {
    /// It has `steps` even if it is no sequence. Its paths are absolute.
    pub tree: Tree,
    pub is_sequence: bool,
    /// Which corner of its given values a smaller tensor keeps.
    pub keeps_end: bool,
    /// For each step.
    holds: Vec<Holds>,
}

impl Sketch {
    pub(crate) fn of(test: &Test, reader: &mut Reader) -> Result<Self, String> {
        let mut pinned = Self::pinned(test)?;
        pinned.tree.remove("description");
        let found = written::forms(&pinned, test)
            .into_iter()
            .find(|(form, _)| form.load(reader).is_ok_and(|loaded| written::is_same(&loaded, test)));
        let (mut sketch, is_replay) = found.unwrap_or((pinned, true));
        // A replay spells out the defaults that follow other sizes, such as attention's scale, and they have to follow again.
        sketch.tidy_but(reader, |sketch, step| !is_replay && sketch.is_custom(step));
        sketch.holds = (0..test.steps.len()).map(|step| Holds::of(&sketch, step, &test.steps[step])).collect();
        sketch.load(reader).map(|_| sketch)
    }

    fn pinned(test: &Test) -> Result<Self, String> {
        let text = test.to_case_file(&[test.launch], &mut InPlace);
        let documents = yaml::documents(SourceFile { path: "case.yaml".into(), text }, &Errors::default());
        let mut tree =
            Tree::of(documents.first().ok_or("the test is too large for a case file")?).at("cases.0").clone();
        if !test.case.is_sequence {
            let (case, step) = tree.entries().iter().cloned().partition(|(key, _)| OF_THE_CASE.contains(&key.as_str()));
            tree = Tree::Map(case);
            tree.set("steps", Tree::List(vec![Tree::Map(step)]));
        }
        tree.set("launch", Tree::text(test.launch.name()));
        for (step, problem) in test.steps.iter().map(|step| &step.problem).enumerate() {
            for (tensor, data) in problem.tensors().zip(problem.data.iter()) {
                let Source::Values(values) = &data.source else { continue };
                let file = data.file.as_ref().filter(|_| values.len() > MOST_SPELLED_OUT).map(|it| InPlace.array(it));
                let given =
                    Values { shape: tensor.layout.shape.clone(), values: values.iter().copied().collect(), file };
                give(&mut tree, &format!("steps.{step}.tensors.{}", tensor.name), given);
            }
        }
        Ok(Self { tree, is_sequence: test.case.is_sequence, keeps_end: false, holds: Vec::new() })
    }

    pub(crate) fn steps(&self) -> std::ops::Range<usize> {
        0..self.tree.at("steps").items().len()
    }

    pub(crate) fn step(&self, step: usize) -> &Tree {
        self.tree.at(&format!("steps.{step}"))
    }

    pub(crate) fn kind(&self, step: usize) -> &'static OpKind {
        let name = self.step(step).at("op").as_text();
        ops::ALL.into_iter().find(|kind| Some(kind.name) == name).expect("the step was written from a test")
    }

    pub(crate) fn is_custom(&self, step: usize) -> bool {
        self.step(step).has("kernel")
    }

    pub(crate) fn remove_step(&mut self, step: usize) {
        self.tree.remove(&format!("steps.{step}"));
        self.holds.remove(step);
    }

    pub(crate) fn to_case(&self) -> Tree {
        let (head, rest): (Vec<_>, Vec<_>) = (self.tree.entries().iter().filter(|(key, _)| key != "steps").cloned())
            .partition(|(key, _)| ALWAYS_SHOWN.contains(&key.as_str()));
        let body = match self.is_sequence {
            true => vec![("steps".to_owned(), self.tree.at("steps").clone())],
            false => self.step(0).entries().to_vec(),
        };
        Tree::Map([head, body, rest].concat())
    }

    pub(crate) fn to_text(&self) -> String {
        file_of([&self.to_case()])
    }

    fn load(&self, reader: &mut Reader) -> Result<Test, String> {
        Ok(load(&self.to_case(), reader)?.swap_remove(0))
    }

    /// After an edit: fits `tensors` to the new problem, and gives the test, unless it is none or not a fair one.
    pub(crate) fn settle(&mut self, reader: &mut Reader) -> Result<Test, String> {
        for step in self.steps() {
            self.fit_tensors(step, reader)?;
        }
        self.keeps_end = false;
        let test = self.load(reader)?;
        self.holds.iter().zip(&test.steps).try_for_each(|(holds, step)| holds.admit(step))?;
        Ok(test)
    }

    fn fit_tensors(&mut self, step: usize, reader: &mut Reader) -> Result<(), String> {
        let specs = self.step(step).at("tensors").entries().to_vec();
        if specs.is_empty() {
            return Ok(());
        }
        let bare = self.bare(step, reader)?;
        for (name, spec) in specs {
            let path = format!("steps.{step}.tensors.{name}");
            let Some(tensor) = bare.steps[0].problem.tensors().find(|tensor| tensor.name == name) else {
                self.tree.remove(&path);
                continue;
            };
            if let (Tree::Values(given), _) | (_, Tree::Values(given)) = (spec.at("values"), spec.at("file"))
                && given.shape != tensor.layout.shape
            {
                let cut = given.cut(&tensor.layout.shape, self.keeps_end);
                give(&mut self.tree, &path, cut.ok_or_else(|| format!("`{name}` has too few values"))?);
            }
        }
        Ok(())
    }

    /// One step with packed tensors and generated data, which shows what tensors it has.
    pub(crate) fn bare(&self, step: usize, reader: &mut Reader) -> Result<Test, String> {
        let (mut case, mut defaults) = (self.step(step).clone(), Tree::Map(Vec::new()));
        for (name, spec) in case.at("tensors").entries().iter().filter(|(_, spec)| spec.has("dtype")) {
            defaults.set(&format!("tensors.{name}.dtype"), spec.at("dtype").clone());
        }
        ["tensors", "data", "expect"].into_iter().for_each(|key| case.remove(key));
        case.set("name", Tree::text("bare"));
        if self.tree.has("sweep") {
            case.set("sweep", self.tree.at("sweep").clone());
        }
        // Under `defaults`, a tensor that the problem lacks is no error.
        Ok(read(format!("defaults: {defaults}\n{}", file_of([&case])), reader)?.swap_remove(0))
    }

    /// Drops the keys that change nothing.
    pub(crate) fn tidy(&mut self, reader: &mut Reader) {
        self.tidy_but(reader, |_, _| false);
    }

    fn tidy_but(&mut self, reader: &mut Reader, keeps_parameters: impl Fn(&Self, usize) -> bool) {
        let mut paths = Vec::from(["seed", "timeout"].map(str::to_owned));
        for step in self.steps() {
            let is_kept = |key: &str| {
                ALWAYS_SHOWN.contains(&key)
                    || key == "tensors"
                    || (keeps_parameters(self, step) && self.kind(step).parameters.iter().any(|it| it.0 == key))
            };
            let tree = self.step(step);
            let keys = tree.entries().iter().map(|(key, _)| key.clone()).filter(|key| !is_kept(key));
            let of_kernel = ["options", "shared", "zero", "method"].map(|key| format!("kernel.{key}"));
            let no_headers = tree.at("kernel.headers").entries().is_empty().then(|| "kernel.headers".to_owned());
            let strides = tree.at("tensors").entries().iter().map(|(name, _)| format!("tensors.{name}.strides"));
            // A custom kernel's strides may be the packed ones at these sizes only.
            let strides = strides.filter(|_| !self.is_custom(step));
            let keys = keys.chain(of_kernel).chain(no_headers).chain(strides).filter(|path| tree.has(path));
            paths.extend(keys.map(|path| format!("steps.{step}.{path}")));
        }
        let Ok(test) = self.load(reader) else { return };
        for path in paths {
            let mut without = self.clone();
            without.tree.remove(&path);
            if without.load(reader).is_ok_and(|loaded| written::is_same(&loaded, &test)) {
                *self = without;
            }
        }
    }
}

fn give(tree: &mut Tree, tensor: &str, given: Values) {
    let (key, other) = if given.file.is_some() { ("file", "values") } else { ("values", "file") };
    tree.set(&format!("{tensor}.{key}"), Tree::Values(Arc::new(given)));
    tree.remove(&format!("{tensor}.{other}"));
}

pub(crate) fn file_of<'a>(cases: impl IntoIterator<Item = &'a Tree>) -> String {
    cases.into_iter().fold(format!("version: {VERSION}\ncases:\n"), |text, case| text + &case.to_item(2))
}

/// At least one test.
pub(crate) fn load(case: &Tree, reader: &mut Reader) -> Result<Vec<Test>, String> {
    read(file_of([case]), reader)
}

fn read(text: String, reader: &mut Reader) -> Result<Vec<Test>, String> {
    let tests = reader.read_text(Path::new("case.yaml"), text).map_err(|report| report.to_string())?;
    if tests.is_empty() { Err("the case has no test".to_owned()) } else { Ok(tests) }
}

//! A test as an ordinary case file, with nothing left to a sweep, a default or a search.
//!
//! Workers get their tests in this form too, so every run proves that a replay means the same as its test.

use oracle::{Check, Source};

use super::data::TensorData;
use super::npy::Array;
use super::{Launch, Problem, Step, Test, VERSION};
use crate::ops::Switch;
use crate::provider::{Entries, FileNames, Sources, Tensor};
use crate::yaml::{self, Plain, mapping};

/// Says how to write the parts of a test that depend on where it is: the files that it reads, and its check.
pub(crate) trait Naming {
    fn array(&mut self, array: &Array) -> String;

    fn sources(&mut self, sources: &Sources) -> FileNames;

    /// `None` is `auto`.
    fn check(&self, problem: &Problem) -> Option<Check> {
        Some(problem.check())
    }
}

/// Names each file where it lies, by its absolute path.
pub(super) struct InPlace;

impl Naming for InPlace {
    fn array(&mut self, array: &Array) -> String {
        array.path.display().to_string()
    }

    fn sources(&mut self, sources: &Sources) -> FileNames {
        FileNames {
            source: sources.file.path.display().to_string(),
            include_folders: sources.file.include_folders.iter().map(|it| it.display().to_string()).collect(),
            ..FileNames::default()
        }
    }
}

impl Test {
    /// The case file that a worker is sent.
    pub(crate) fn to_request(&self) -> String {
        self.to_case_file(&[self.launch], &mut InPlace)
    }

    pub(crate) fn to_case_file(&self, launches: &[Launch], naming: &mut dyn Naming) -> String {
        let settings = &self.case;
        let mut case: Entries = vec![("name", settings.name.as_str().into())];
        case.push(("description", format!("Replays {}", self.id()).into()));
        case.extend(settings.link.as_deref().map(|link| ("link", link.into())));
        let mut steps: Vec<Entries> = self.steps.iter().map(|step| write_step(step, naming)).collect();
        for (&index, status) in &settings.expect.step_errors {
            steps
                .get_mut(index)
                .into_iter()
                .for_each(|step| push_map(step, "expect", vec![("error", status.as_str().into())]));
        }
        if settings.is_sequence {
            case.push(("steps", steps.into_iter().map(mapping).collect()));
        } else {
            case.append(&mut steps[0]);
        }
        case.push(("launch", launches.iter().map(|launch| launch.name()).collect()));
        case.extend((settings.repeat != 1).then(|| ("repeat", settings.repeat.into())));
        case.extend(settings.cold.then(|| ("cold", true.into())));
        case.extend(settings.sees_all_gpus.then(|| ("visible_gpus", "all".into())));
        case.push(("seed", settings.seed.into()));
        case.push(("timeout", settings.timeout.as_secs_f64().into()));
        let env = settings.env.iter().map(|(name, value)| (name.as_str(), value.as_str().into()));
        push_map(&mut case, "env", env.collect());
        let error = settings.expect.error.as_deref().map(|status| ("error", status.into()));
        let supported = settings.expect.supported.then(|| ("supported", true.into()));
        push_map(&mut case, "expect", error.into_iter().chain(supported).collect());
        yaml::to_text(&mapping([("version", VERSION.into()), ("cases", vec![mapping(case)].into())]))
    }
}

fn push_map(entries: &mut Entries, key: &'static str, map: Vec<(&str, Plain)>) {
    if !map.is_empty() {
        entries.push((key, mapping(map)));
    }
}

fn write_step(step: &Step, naming: &mut dyn Naming) -> Entries {
    let problem = &step.problem;
    let mut entries: Entries = vec![("op", problem.kind.name.into())];
    entries.extend(problem.operation.parameters());
    entries.push(("dtype", problem.dtype.to_string().into()));
    entries.push(("math", problem.operation.math().name().into()));
    for (switch, word) in problem.kind.switches.iter().zip(problem.operation.switches()) {
        entries
            .push((switch.name, if switch.words == Switch::BOOLEAN { (word == "true").into() } else { word.into() }));
    }
    let tensors =
        problem.tensors().zip(problem.data.iter()).map(|(it, data)| (it.name, write_tensor(it, data, naming)));
    push_map(
        &mut entries,
        "tensors",
        tensors.filter(|(_, keys)| !keys.is_empty()).map(|(name, keys)| (name, mapping(keys))).collect(),
    );
    entries.extend(problem.data_kinds.as_ref().map(|kinds| ("data", kinds.iter().map(ToString::to_string).collect())));
    entries.push(("check", naming.check(problem).map_or_else(|| "auto".to_owned(), |check| check.to_string()).into()));
    entries.push(("algorithm", step.algorithm.to_string().into()));
    let files = step.config.sources().map(|sources| naming.sources(sources));
    entries.extend(step.config.write(files.unwrap_or_default()));
    entries
}

fn write_tensor(tensor: &Tensor, data: &TensorData, naming: &mut dyn Naming) -> Entries {
    let layout = &tensor.layout;
    let fill = |name: &str, value: Plain| Some(("fill", mapping([(name, value)])));
    let source = match (&data.file, &data.source) {
        (Some(file), _) => Some(("file", naming.array(file).into())),
        (None, Source::Generated) => None,
        (None, Source::Values(values)) => Some(("values", values.to_vec().into())),
        (None, &Source::Constant(value)) => Some(("fill", value.into())),
        (None, &Source::Uniform { lo, hi }) => fill("uniform", vec![lo, hi].into()),
        (None, &Source::Integers { lo, hi }) => fill("integers", vec![lo, hi].into()),
        (None, &Source::Normal { mean, std }) => fill("normal", mapping([("mean", mean.into()), ("std", std.into())])),
    };
    let keys = [
        data.has_dtype.then(|| ("dtype", layout.dtype.to_string().into())),
        data.has_strides.then(|| ("strides", layout.strides.clone().into())),
        (layout.offset != 0).then(|| ("offset", layout.offset.into())),
        source,
        data.expected.as_ref().map(|file| ("expected", naming.array(file).into())),
    ];
    keys.into_iter().flatten().collect()
}

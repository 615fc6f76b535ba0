//! Runs the faulty engine, pinned, on the good side of an edge. That tells a change in it from a change of choice.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

use super::Result;
use super::hunt::Hunt;
use super::judge::{ending, engines};
use super::probe::Probe;
use super::setup::Candidate;
use crate::case::Reader;
use crate::results::compare::What;
use crate::results::{Kind, Run, Status};

/// A fault in one engine fails many tests, and a few engines show the pattern.
const MOST_ENGINES: usize = 3;

#[derive(Serialize)]
pub(super) struct Rerun {
    pub test: String,
    pub engine: String,
    /// Where it ran.
    pub version: String,
    pub conclusion: Conclusion,
    /// How it ended there.
    pub result: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Conclusion {
    NewlyBroken,
    NewlyChosen,
    Fixed,
    NoLongerChosen,
    /// The good version does not offer it for this problem.
    NotOffered,
    Unknown,
}

impl Hunt<'_, '_> {
    pub(super) fn rerun_pinned(&mut self, good: &Candidate, bad: &Probe, is_fix: bool) -> Result<Vec<Rerun>> {
        let Ok(run) = &bad.run else { return Ok(Vec::new()) };
        let (mut seen, mut replays) = (BTreeSet::new(), Vec::new());
        for fault in self.judge.faults(run).iter().filter(|fault| fault.what == What::Failing) {
            let Some((new, repro)) = fault.new.and_then(|new| Some((new, new.repro.as_ref()?))) else { continue };
            let case = format!("{}/{repro}", bad.record.folder);
            // The answer is plain where the good end ran the same engine, and is not worth a reboot.
            let is_plain =
                self.prober.request.switch.is_some() && fault.old.is_some_and(|old| old.method == new.method);
            if replays.len() < MOST_ENGINES
                && !is_plain
                && seen.insert((new.algorithm.split('/').next(), new.method.as_ref().map(|method| &method.engine)))
                && has_pin(&self.prober.folder.path.join(&case))
            {
                replays.push((new.id.clone(), new.device.clone(), engines(new), case));
            }
        }
        let mut reruns = Vec::new();
        for (test, device, engine, case) in replays {
            let mut found = (Conclusion::Unknown, String::new());
            for attempt in 0..self.repeats {
                found = conclude(self.prober.probe(good, attempt, Some(&case))?.run, &device, is_fix);
                if !matches!(found.0, Conclusion::Fixed | Conclusion::NewlyBroken) {
                    break;
                }
            }
            reruns.push(Rerun { test, engine, version: good.name.clone(), conclusion: found.0, result: found.1 });
        }
        Ok(reruns)
    }
}

fn has_pin(case: &Path) -> bool {
    let tests = Reader::default().read_paths(&[case.to_owned()]).unwrap_or_default();
    tests.iter().flat_map(|test| &test.steps).any(|step| step.request().pin.is_some())
}

fn conclude(run: Result<Run, String>, device: &str, is_fix: bool) -> (Conclusion, String) {
    let results = run.iter().flat_map(|run| &run.results).filter(|result| result.device == device);
    let Some(worst) = results.max_by_key(|result| (result.status == Status::Fail, result.status != Status::Pass))
    else {
        return (Conclusion::Unknown, run.err().unwrap_or_else(|| format!("no result on {device}")));
    };
    let conclusion = match (worst.status, worst.kind, is_fix) {
        (Status::Pass, _, true) => Conclusion::Fixed,
        (Status::Pass, _, false) => Conclusion::NewlyBroken,
        (_, Some(Kind::Unsupported), _) => Conclusion::NotOffered,
        (Status::Skip, ..) | (_, Some(Kind::NotRun), _) => Conclusion::Unknown,
        (_, _, true) => Conclusion::NoLongerChosen,
        (_, _, false) => Conclusion::NewlyChosen,
    };
    (conclusion, ending(worst))
}

//! Tells a library's refusal of an ordinary problem, which is a failure, from one that its manual allows.

use crate::case::{Step, Test};
use crate::provider::{Platform, Selector};
use crate::results::{Kind, Status};
use crate::run::protocol::NotPassed;
use crate::run::{Device, Machine};

/// `planned` is how many of the test's steps had a plan.
pub(super) fn hold_to_manual(
    stop: NotPassed,
    test: &Test,
    planned: usize,
    device: &Device,
    machine: &Machine,
) -> NotPassed {
    let index = stop.step.unwrap_or(0);
    let is_refusal = (stop.status, stop.kind) == (Status::Skip, Kind::Unsupported) && stop.error().is_some();
    let Some(step) = test.steps.get(index).filter(|step| is_refusal && is_open(step, index < planned)) else {
        return stop;
    };
    let Some(library) = step.algorithm.family.library() else { return stop };
    let Some(Ok(version)) = machine.versions.get(&library) else { return stop };
    if !step.provider().is_promised(Platform::new(device.arch, version, step.request().workspace_limit)) {
        return stop;
    }
    let message =
        format!("{library} {version} should run this ordinary problem on sm_{}, but {}", device.arch, stop.message);
    NotPassed { status: Status::Fail, message, ..stop }
}

/// Whether the library was free to choose how. A promise is about the problem, and not about any one algorithm.
fn is_open(step: &Step, was_planned: bool) -> bool {
    let names_no_algorithm = match &step.algorithm.selector {
        Selector::Heuristic | Selector::Benchmark | Selector::All => true,
        Selector::Named(name) => name == "default",
        Selector::Engine(_) => false,
    };
    // A pin may come from another release. One that this release has planned is how a refusal is replayed.
    names_no_algorithm && (step.request().pin.is_none() || was_planned)
}

//! Runs one test on the device: each of its data sets, in its launch mode.

use super::buffer::{Guarded, Heap};
use super::channel::Channel;
use super::gate::Gate;
use super::launch::{How, Launcher};
use super::leak::LeakWatch;
use super::planner::{Planner, settled_plan};
use crate::case::{Launch, Test};
use crate::provider::{Queue, Session};
use crate::results::Kind;
use crate::run::protocol::{Completion, Mark, NotPassed, Shortage};

/// A device that is ready for tests.
pub(super) struct Runner {
    pub session: Session,
    is_timed: bool,
    /// These are made for the first test that needs them.
    gate: Option<Gate>,
    concurrent: Vec<Queue>,
}

impl Runner {
    pub(super) fn new(session: Session, is_timed: bool) -> Self {
        Self { session, is_timed, gate: None, concurrent: Vec::new() }
    }

    pub(super) fn run(&mut self, test: &Test, channel: &mut Channel) -> Result<Completion, NotPassed> {
        Mark::write(|| Some(Mark::Test { algorithm: test.algorithm(), launch: test.launch.name().to_owned() }));
        let free = self.session.context.memory()?.0 as u64;
        self.session.tried.take();
        let equipped = if test.case.cold { Ok(()) } else { self.equip(test.launch) };
        let mut planner = Planner::new(&self.session, test);
        equipped.and_then(|()| self.plan_and_launch(test, &mut planner, channel)).map_err(|stop| {
            let workspace =
                planner.choices.iter().flatten().map(|choice| choice.workspace as u64).reduce(u64::saturating_add);
            with_shortage(stop, free, workspace)
        })
    }

    /// Takes the device memory that `run` would, and none of the host's. Gives the bytes of workspace for one stream.
    pub(super) fn fit(&mut self, test: &Test, launch: bool) -> Result<u64, NotPassed> {
        self.equip(test.launch)?;
        let (session, heap) = (&self.session, Heap::new(self.session.context, test.launch));
        let mut held = Vec::new();
        for step in (0..test.launch.streams()).flat_map(|_| &test.steps) {
            let tensors = step.problem.tensors().map(|it| Guarded::tensor(heap, it)).collect::<Result<Vec<_>, _>>()?;
            let pointers = step.problem.tensors().zip(&tensors).map(|(it, at)| (it.name, at.pointer())).collect();
            let plan = settled_plan(session, step, &pointers)?;
            held.push((Guarded::workspace(heap, plan.choice().workspace)?, plan, pointers, tensors));
        }
        for (workspace, plan, pointers, tensors) in held.iter().filter(|_| launch) {
            tensors.iter().try_for_each(Guarded::zero)?;
            plan.enqueue(&session.synchronous, pointers, workspace.pointer())?;
        }
        Ok(held.iter().take(test.steps.len()).map(|(_, plan, ..)| plan.choice().workspace as u64).sum())
    }

    fn plan_and_launch(
        &self,
        test: &Test,
        planner: &mut Planner,
        channel: &mut Channel,
    ) -> Result<Completion, NotPassed> {
        let steps =
            if test.case.cold { planner.cold(self.queue(test.launch), channel) } else { planner.warm(channel) }?;
        channel.report_libraries();
        let rounds = steps.iter().map(|step| step.sets.len()).max().unwrap_or(0);

        let pinned = test.pinned_to(&planner.choices);
        let mut copies = vec![steps];
        for _ in 1..test.launch.streams() {
            copies.push(planner.copy(&pinned)?);
        }
        let mut launcher = Launcher::new(self.session.context, channel, copies);
        let is_timed = self.is_timed && !test.case.cold && matches!(test.launch, Launch::Sync | Launch::Async);
        // Waiting for an event after the first step would hide what a sequence is there to show.
        launcher.times_first = is_timed && !test.case.is_sequence;
        let mut watch = LeakWatch::new(self.session.context, test.case.repeat);
        let ordering_untested = self.launch_rounds(test, rounds, &mut launcher, &mut watch)?;
        let faults = launcher.faults().into_iter().chain(watch.leak).collect();
        let timing = is_timed.then(|| launcher.time(&self.session.non_blocking)).transpose()?;
        Ok(Completion { digest: launcher.digest(), ordering_untested, faults, timing, ..Completion::default() })
    }

    fn queue(&self, launch: Launch) -> &Queue {
        if matches!(launch, Launch::Sync | Launch::Fenced) {
            &self.session.synchronous
        } else {
            &self.session.non_blocking
        }
    }

    fn equip(&mut self, launch: Launch) -> Result<(), NotPassed> {
        if launch == Launch::Fenced && !self.session.context.can_fence()? {
            return Err(NotPassed::skip(
                Kind::Requires,
                "`fenced` needs virtual memory management, which the device lacks",
            ));
        }
        if launch.is_gated() && self.gate.is_none() {
            self.gate = Some(Gate::new(&self.session)?);
        }
        while launch == Launch::Concurrent && self.concurrent.len() < launch.streams() {
            self.concurrent.push(Queue::non_blocking(self.session.context)?);
        }
        Ok(())
    }

    /// In a mode with a gate, says why ordering went untested, if it did.
    fn launch_rounds(
        &self,
        test: &Test,
        rounds: usize,
        launcher: &mut Launcher,
        watch: &mut LeakWatch,
    ) -> Result<Option<String>, NotPassed> {
        let (queue, cold) = (self.queue(test.launch), test.case.cold);
        let mut gate = self.gate.as_ref().filter(|gate| gate.caught_canary && test.launch.is_gated() && !cold);
        let mut untested = match cold {
            true => "a cold test has no gate",
            false => "a launch that was put on the wrong stream on purpose went unnoticed",
        };
        let mut graph = None;
        for round in 0..rounds {
            launcher.stage(round)?;
            // A first launch may load code or allocate, which a gate or a capture would not survive.
            if round == 0 && !cold {
                match test.launch {
                    Launch::Sync | Launch::Fenced => {}
                    Launch::Async | Launch::Graph => drop(launcher.launch(How::InOrder(queue, None))?),
                    Launch::Concurrent => drop(launcher.launch(How::Together(&self.concurrent, None))?),
                }
                graph = (test.launch == Launch::Graph).then(|| launcher.capture(queue)).transpose()?;
            }
            for repeat in 0..test.case.repeat {
                let how = match (test.launch, &graph) {
                    (_, Some(graph)) => How::Replay(queue, graph),
                    (Launch::Concurrent, _) => How::Together(&self.concurrent, gate),
                    _ => How::InOrder(queue, gate),
                };
                if cold && (round, repeat) == (0, 0) {
                    launcher.finish(queue)?;
                } else if !launcher.launch(how)? && gate.is_some() && !launcher.launch(how)? {
                    (gate, untested) = (None, "the gate timed out twice, so a call synchronizes");
                }
                watch.after(repeat)?;
            }
        }
        Ok((test.launch.is_gated() && gate.is_none()).then(|| untested.to_owned()))
    }
}

fn with_shortage(stop: NotPassed, free: u64, workspace: Option<u64>) -> NotPassed {
    let for_buffers = stop.shortage.is_some();
    let shortage =
        (stop.kind == Kind::OutOfMemory).then(|| Box::new(Shortage { free: Some(free), workspace, for_buffers }));
    NotPassed { shortage, ..stop }
}

//! One launch of a test: poison, upload, compute, download, check the memory, deliver.

use std::cell::Cell;
use std::time::Duration;

use gpu::{CapturedGraph, Context, Stream};
use oracle::DataKind;

use super::channel::Channel;
use super::gate::Gate;
use super::outputs::Outputs;
use super::prepared::Prepared;
use super::timing;
use crate::provider::Queue;
use crate::results::{Kind, Timing};
use crate::run::protocol::{ChunkOf, Event, NotPassed};

#[derive(Clone, Copy)]
pub(super) enum How<'a> {
    /// Everything on one stream, behind the gate if there is one.
    InOrder(&'a Queue, Option<&'a Gate>),
    /// A graph in place of the operations.
    Replay(&'a Queue, &'a CapturedGraph),
    /// A copy of the test on each stream. The gate makes them start at the same moment.
    Together(&'a [Queue], Option<&'a Gate>),
}

pub(super) struct Launcher<'a> {
    context: Context,
    channel: &'a mut Channel,
    /// The test's steps, once for each stream.
    copies: Vec<Vec<Prepared<'a>>>,
    outputs: Outputs,
    /// A step with a deterministic plan that gave other bits for the same inputs.
    varied: Option<usize>,
    pub times_first: bool,
    first: Cell<Option<Duration>>,
}

impl<'a> Launcher<'a> {
    pub(super) fn new(context: Context, channel: &'a mut Channel, copies: Vec<Vec<Prepared<'a>>>) -> Self {
        Self {
            context,
            channel,
            copies,
            outputs: Outputs::default(),
            varied: None,
            times_first: false,
            first: Cell::new(None),
        }
    }

    /// Each copy gets another data set. With equal inputs, copies that mixed up their state would still be right.
    pub(super) fn stage(&mut self, round: usize) -> Result<(), NotPassed> {
        (round..)
            .zip(&mut self.copies)
            .try_for_each(|(round, steps)| steps.iter_mut().try_for_each(|step| step.stage(round)))
    }

    pub(super) fn capture(&self, queue: &Queue) -> Result<CapturedGraph, NotPassed> {
        let graph = CapturedGraph::capture(&queue.stream, || self.each(&self.copies[0], |step| step.compute(queue)))?;
        // What escaped the capture must not run later, and look like the replay's work.
        self.context.synchronize()?;
        Ok(graph)
    }

    /// Says whether a gate held while the work was queued.
    pub(super) fn launch(&mut self, how: How) -> Result<bool, NotPassed> {
        let held = self.execute(how).map_err(|stop| self.with_advice(stop))?;
        self.deliver(how).map(|()| held)
    }

    /// A kernel that does not expect `special` data may trap or assert on it, and never give an output to judge.
    fn with_advice(&self, mut stop: NotPassed) -> NotPassed {
        let mut staged = self.copies.iter().flatten().filter_map(|step| step.staged.as_ref());
        if let Some(set) = staged.find(|set| stop.is_failure() && set.kind() == DataKind::Special) {
            stop.message += &format!(" (data: {set}){}", set.advice());
        }
        stop
    }

    /// Ends a launch whose uploads and operations are in the queue already.
    pub(super) fn finish(&mut self, queue: &Queue) -> Result<(), NotPassed> {
        self.on_streams(&[&queue.stream], None, || self.each(&self.copies[0], |step| step.download(&queue.stream)))?;
        self.check_memory()?;
        self.deliver(How::InOrder(queue, None))
    }

    fn deliver(&mut self, how: How) -> Result<(), NotPassed> {
        let mut suspects = Vec::new();
        for step in self.copies.iter_mut().flatten() {
            if let Some(set) = &step.staged {
                for (output, buffer) in step.outputs.iter_mut().enumerate() {
                    let of = ChunkOf { step: step.index, set: set.clone(), output, is_last: false };
                    let differs = self.outputs.deliver(self.channel, &of, &mut **buffer)?;
                    self.varied = self.varied.or((differs && step.plan.choice().deterministic).then_some(step.index));
                }
            }
            suspects.push(step.suspect_unwritten()?);
        }
        if suspects.iter().flatten().any(|elements| !elements.is_empty()) {
            self.execute(how)?;
            for (step, suspects) in self.copies.iter_mut().flatten().zip(&suspects) {
                step.confirm_unwritten(suspects).map_err(|stop| stop.at(step.index))?;
            }
        }
        Ok(())
    }

    /// The same in every launch mode, whatever order the data sets ran in.
    pub(super) fn digest(&self) -> String {
        let sets = self.copies[0].iter().flat_map(|step| step.sets.iter().map(move |set| (step, set)));
        self.outputs.digest(
            sets.flat_map(|(step, set)| (0..step.outputs.len()).map(move |output| (step.index, set.clone(), output))),
        )
    }

    /// What went wrong in the launches so far, and did not stop them.
    pub(super) fn faults(&self) -> Vec<NotPassed> {
        let logged = self.copies.iter().flatten().find_map(|step| {
            let message =
                format!("every call returned success, but the library's own log has an error: {}", step.logged.get()?);
            Some(NotPassed::fail(Kind::LatentError, message).at(step.index))
        });
        let message = "two launches of a deterministic algorithm on the same inputs gave different bits";
        let varied = self.varied.map(|step| NotPassed::fail(Kind::Nondeterministic, message).at(step));
        let gap = self.copies.iter().flatten().find_map(|step| Some(step.check_wide_gaps().err()?.at(step.index)));
        [gap, logged, varied].into_iter().flatten().collect()
    }

    /// Launches some more on the last inputs, which are still on the device.
    pub(super) fn time(&self, queue: &Queue) -> Result<Timing, NotPassed> {
        timing::measure(self.first.get(), || {
            // An output that has to start at zero may be a counter.
            self.copies[0].iter().try_for_each(|step| step.restart_outputs(&queue.stream))?;
            queue.stream.time(|| self.copies[0].iter().try_for_each(|step| step.compute(queue)))
        })
    }

    /// A first launch is never behind the gate, so it can be waited for.
    fn compute(&self, step: &Prepared, queue: &Queue) -> Result<(), NotPassed> {
        match self.times_first && self.first.get().is_none() {
            true => queue.stream.time(|| step.compute(queue)).map(|time| self.first.set(Some(time))),
            false => step.compute(queue),
        }
    }

    fn execute(&mut self, how: How) -> Result<bool, NotPassed> {
        self.copies.iter().flatten().try_for_each(Prepared::reset)?;
        self.context.synchronize()?;
        let held = self.enqueue_and_wait(how)?;
        self.check_memory().map(|()| held)
    }

    fn check_memory(&mut self) -> Result<(), NotPassed> {
        // Work that strayed to another stream must be over before its traces are looked for.
        self.context.synchronize()?;
        self.copies.iter_mut().flatten().try_for_each(|step| step.check_memory().map_err(|stop| stop.at(step.index)))
    }

    fn enqueue_and_wait(&self, how: How) -> Result<bool, NotPassed> {
        let steps = &self.copies[0];
        match how {
            How::InOrder(queue, gate) => self.on_streams(&[&queue.stream], gate, || {
                self.each(steps, |step| {
                    step.upload(&queue.stream)
                        .and_then(|()| self.compute(step, queue))
                        .and_then(|()| step.download(&queue.stream))
                })
            }),
            How::Replay(queue, graph) => self.on_streams(&[&queue.stream], None, || {
                self.each(steps, |step| step.upload(&queue.stream))?;
                graph.launch(&queue.stream)?;
                self.each(steps, |step| step.download(&queue.stream))
            }),
            How::Together(queues, gate) => {
                let streams: Vec<&Stream> = queues.iter().map(|queue| &*queue.stream).collect();
                let all = |work: &dyn Fn(&Prepared, &Queue) -> Result<(), NotPassed>| {
                    self.copies
                        .iter()
                        .zip(queues)
                        .try_for_each(|(steps, queue)| self.each(steps, |step| work(step, queue)))
                };
                // Uploads take turns on the bus, and would make the operations start one after another.
                self.on_streams(&streams, None, || all(&|step, queue| step.upload(&queue.stream)))?;
                self.on_streams(&streams, gate, || {
                    all(&|step, queue| step.compute(queue))?;
                    all(&|step, queue| step.download(&queue.stream))
                })
            }
        }
    }

    fn on_streams(
        &self,
        streams: &[&Stream],
        gate: Option<&Gate>,
        enqueue: impl FnOnce() -> Result<(), NotPassed>,
    ) -> Result<bool, NotPassed> {
        let queued = match gate {
            Some(gate) => gate.hold(streams, enqueue),
            None => enqueue().map(|()| false),
        };
        // Waiting for several streams one by one would let the emulator run them one by one.
        let together = if streams.len() > 1 { self.context.synchronize() } else { Ok(()) };
        let finished = streams.iter().map(|stream| stream.synchronize()).fold(together, Result::and);
        let held = queued?;
        finished?;
        Ok(held)
    }

    /// Tells the supervisor as it goes which step a crash or a hang would be in.
    fn each(&self, steps: &[Prepared], work: impl Fn(&Prepared) -> Result<(), NotPassed>) -> Result<(), NotPassed> {
        let mark = |step| (steps.len() > 1).then(|| self.channel.event(Event::Step(step)));
        for step in steps {
            mark(Some(step.index));
            work(step).map_err(|stop| stop.at(step.index))?;
        }
        mark(None);
        Ok(())
    }
}

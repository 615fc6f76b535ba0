//! One step of a test, with its buffers and its plan.

use std::cell::OnceCell;

use gpu::Stream;
use oracle::DataSet;

use super::buffer::{Guarded, Heap, TensorBuffer, highest};
use super::image::Image;
use super::pieces::Pieces;
use super::unwritten::Suspects;
use crate::case::Step;
use crate::provider::{Plan, Pointers, Queue};
use crate::run::protocol::{Mark, NotPassed};

type Buffers<'a> = Vec<Box<dyn TensorBuffer + 'a>>;

/// A step that has its tensors, and no plan yet.
pub(super) struct Allocated<'a> {
    /// The step's place in its test.
    pub index: usize,
    pub step: &'a Step,
    buffers: Buffers<'a>,
    pub pointers: Pointers,
    heap: Heap,
}

impl<'a> Allocated<'a> {
    pub(super) fn new(heap: Heap, index: usize, step: &'a Step) -> Result<Self, NotPassed> {
        let mut buffers: Buffers = Vec::new();
        for tensor in step.problem.tensors() {
            buffers.push(match step.problem.streaming(tensor) {
                Some(sizes) => Box::new(Pieces::new(heap, tensor, sizes)?),
                None => Box::new(Image::new(heap, tensor)?),
            });
        }
        let pointers = buffers.iter().map(|it| (it.tensor().name, it.device().pointer())).collect();
        for (position, buffer) in buffers.iter().enumerate() {
            buffer.device().declare(position < step.problem.operation.inputs().len());
            buffer.device().poison()?;
        }
        heap.context.synchronize()?;
        Ok(Self { index, step, buffers, pointers, heap })
    }

    pub(super) fn with_plan(self, plan: Box<dyn Plan>) -> Result<Prepared<'a>, NotPassed> {
        let Self { index, step, buffers: mut inputs, pointers, heap } = self;
        if let Some(access) = plan.peer_access() {
            inputs.iter().try_for_each(|buffer| buffer.device().share(access))?;
        }
        let mut outputs = inputs.split_off(step.problem.operation.inputs().len());
        for output in outputs.iter_mut().filter(|output| plan.zeroes(output.tensor().name)) {
            output.start_from(Some(&vec![0; output.tensor().layout.dtype.bytes()]))?;
        }
        let workspace = Guarded::workspace(heap, plan.choice().workspace)?;
        let (sets, logged) = (step.problem.data_sets(&plan.choice().precision), OnceCell::new());
        Ok(Prepared { index, step, inputs, outputs, pointers, workspace, plan, sets, staged: None, logged })
    }
}

pub(super) struct Prepared<'a> {
    pub index: usize,
    step: &'a Step,
    inputs: Buffers<'a>,
    pub outputs: Buffers<'a>,
    pointers: Pointers,
    pub workspace: Guarded,
    pub plan: Box<dyn Plan>,
    pub sets: Vec<DataSet>,
    /// The set whose inputs are staged.
    pub staged: Option<DataSet>,
    /// The first error that its library logged during a launch that returned success.
    pub logged: OnceCell<String>,
}

impl Prepared<'_> {
    /// A step with fewer data sets than another starts over, so that a sequence stays whole.
    pub(super) fn stage(&mut self, round: usize) -> Result<(), NotPassed> {
        let position = round.checked_rem(self.sets.len());
        let Some(position) = position.filter(|&at| self.staged.as_ref() != Some(&self.sets[at])) else { return Ok(()) };
        // A maximum drops a NaN, so on every second set, or the only one, a stray read finds a value that wins.
        let (set, is_high) = (&self.sets[position], position % 2 == 1 || self.sets.len() == 1);
        for (index, input) in self.inputs.iter_mut().enumerate() {
            let (name, dtype) = (input.tensor().name, input.tensor().layout.dtype);
            input.surround_with(if is_high && !self.plan.copies_gaps(name) { highest(dtype) } else { dtype.poison() });
            input.stage(&self.step.problem.oracle, set, index)?;
        }
        self.staged = Some(set.clone());
        Ok(())
    }

    pub(super) fn reset(&self) -> Result<(), NotPassed> {
        self.buffers().try_for_each(TensorBuffer::reset)?;
        Ok(self.workspace.poison()?)
    }

    pub(super) fn upload(&self, stream: &Stream) -> Result<(), NotPassed> {
        Mark::write(|| Some(Mark::Upload(self.index, self.staged.clone()?)));
        Ok(self.buffers().try_for_each(|buffer| buffer.upload(stream))?)
    }

    pub(super) fn restart_outputs(&self, stream: &Stream) -> Result<(), NotPassed> {
        self.outputs.iter().try_for_each(|output| output.restart(stream))
    }

    pub(super) fn compute(&self, queue: &Queue) -> Result<(), NotPassed> {
        // What planning and probing logged is no finding.
        gpu::log::take_errors();
        Mark::write(|| Some(Mark::Call(self.index, self.staged.clone()?)));
        emulator::tag_launches(Some(self.index));
        let enqueued = self.plan.enqueue(queue, &self.pointers, self.workspace.pointer());
        emulator::tag_launches(None);
        Mark::write(|| Some(Mark::Returned));
        enqueued?;
        if let Some(error) = gpu::log::take_errors().into_iter().next() {
            self.logged.get_or_init(|| error);
        }
        Ok(())
    }

    pub(super) fn download(&self, stream: &Stream) -> Result<(), NotPassed> {
        Ok(self.outputs.iter().try_for_each(|output| output.download(stream))?)
    }

    pub(super) fn check_memory(&mut self) -> Result<(), NotPassed> {
        self.buffers().map(|buffer| buffer.device()).chain([&self.workspace]).try_for_each(Guarded::check_guards)?;
        self.outputs.iter_mut().chain(&mut self.inputs).try_for_each(|buffer| buffer.check_unchanged())
    }

    pub(super) fn check_wide_gaps(&self) -> Result<(), NotPassed> {
        self.buffers().try_for_each(|buffer| buffer.check_wide_gaps())
    }

    /// The elements of each output that only another launch can show to be written.
    pub(super) fn suspect_unwritten(&mut self) -> Result<Vec<Suspects>, NotPassed> {
        (self.outputs.iter_mut())
            .map(
                |it| if self.plan.zeroes(it.tensor().name) { Ok(Suspects::default()) } else { Suspects::of(&mut **it) },
            )
            .collect()
    }

    /// After that launch.
    pub(super) fn confirm_unwritten(&mut self, suspects: &[Suspects]) -> Result<(), NotPassed> {
        self.outputs.iter_mut().zip(suspects).try_for_each(|(output, suspects)| suspects.confirm(&mut **output))
    }

    fn buffers(&self) -> impl Iterator<Item = &dyn TensorBuffer> {
        self.inputs.iter().chain(&self.outputs).map(|buffer| &**buffer as _)
    }
}

//! Device memory between guard zones, and the checks that follow a launch.

use std::ops::Range;
use std::sync::Arc;

use gpu::{Context, DeviceBuffer, DevicePointer, HostBuffer, Stream};
use oracle::{DataSet, Layout, Oracle};

use crate::provider::Tensor;
use crate::results::Kind;
use crate::run::protocol::{CHUNK_BYTES, GUARD_BYTES, Shortage, Stop};

/// A NaN whether it is read as f16, bf16, f32 or f64.
const WORKSPACE_POISON: &[u8] = &[0xFA, 0x7F];

/// A guard zone, then the content, then at once another guard zone.
pub(super) struct Guarded {
    name: &'static str,
    memory: DeviceBuffer,
    poison: &'static [u8],
    start: usize,
    end: usize,
    total: usize,
}

const WORKSPACE: &str = "the workspace";

impl Guarded {
    pub(super) fn workspace(context: Context, bytes: usize) -> Result<Self, Stop> {
        Self::new(context, WORKSPACE, 0, bytes, WORKSPACE_POISON)
    }

    pub(super) fn tensor(context: Context, Tensor { name, layout }: &Tensor) -> Result<Self, Stop> {
        let size = layout.dtype.bytes();
        Self::new(context, name, layout.offset * size, layout.span() * size, layout.dtype.poison())
    }

    fn new(
        context: Context,
        name: &'static str,
        offset: usize,
        bytes: usize,
        poison: &'static [u8],
    ) -> Result<Self, Stop> {
        let (start, end) = (GUARD_BYTES + offset, GUARD_BYTES + offset + bytes);
        let total = (end + GUARD_BYTES).next_multiple_of(8);
        let memory = DeviceBuffer::new(context, total).map_err(Stop::from).map_err(|stop| Stop {
            message: format!("cannot allocate {name}: {}", stop.message),
            shortage: Some(Box::new(Shortage { for_buffers: true, ..Shortage::default() })),
            ..stop
        })?;
        Ok(Self { name, memory, poison, start, end, total })
    }

    pub(super) fn pointer(&self) -> DevicePointer {
        self.memory.pointer(self.start)
    }

    pub(super) fn poison(&self) -> gpu::Result<()> {
        self.memory.fill(self.poison)
    }

    /// As `poison`, but in a stream's order, and only for a pattern of up to 4 bytes.
    pub(super) fn poison_on(&self, stream: &Stream) -> gpu::Result<()> {
        stream.fill(&self.memory, u32::from_ne_bytes(std::array::from_fn(|at| self.poison[at % self.poison.len()])))
    }

    pub(super) fn zero(&self) -> gpu::Result<()> {
        self.memory.fill(&[0])
    }

    /// Offsets count bytes of the content, here and in the next three.
    pub(super) fn read(&self, offset: usize, data: &mut [u8]) -> gpu::Result<()> {
        self.memory.read(self.start + offset, data)
    }

    pub(super) fn write(&self, offset: usize, data: &[u8]) -> gpu::Result<()> {
        self.memory.write(self.start + offset, data)
    }

    pub(super) fn upload(&self, stream: &Stream, offset: usize, from: &HostBuffer) -> gpu::Result<()> {
        stream.upload(from, &self.memory, self.start + offset)
    }

    pub(super) fn download(&self, stream: &Stream, offset: usize, to: &HostBuffer) -> gpu::Result<()> {
        stream.download(&self.memory, self.start + offset, to)
    }

    /// The first of these bytes of the content that is not poison.
    pub(super) fn first_change(&self, bytes: Range<usize>) -> gpu::Result<Option<usize>> {
        let found = self.changes(self.start + bytes.start, self.start + bytes.end)?;
        Ok(found.map(|(_, first, _)| first - self.start))
    }

    pub(super) fn check_guards(&self) -> Result<(), Stop> {
        let name = self.name;
        let overrun = |message| {
            Stop::fail(Kind::OutOfBounds, message).of_tensor(if name == WORKSPACE { "workspace" } else { name })
        };
        if let Some((count, first, _)) = self.changes(self.end, self.total)? {
            let (gap, size) = (first - self.end, self.end - self.start);
            let message =
                format!("{count} bytes changed past the end of {name} ({size} bytes), starting {gap} bytes after it");
            return Err(overrun(message));
        }
        if let Some((count, _, last)) = self.changes(0, self.start)? {
            let gap = self.start - last - 1;
            let message = format!("{count} bytes changed before {name}, ending {gap} bytes ahead of it");
            return Err(overrun(message));
        }
        Ok(())
    }

    /// How many bytes in a range are not poison, with the first and the last of them.
    fn changes(&self, from: usize, to: usize) -> gpu::Result<Option<(usize, usize, usize)>> {
        let expected = |at: usize, byte: u8| byte == self.poison[at % self.poison.len()];
        let mut found = None;
        let mut block = vec![0; (to - from).min(CHUNK_BYTES)];
        for start in (from..to).step_by(CHUNK_BYTES) {
            let block = &mut block[..(to - start).min(CHUNK_BYTES)];
            self.memory.read(start, block)?;
            // Untouched poison repeats every 8 bytes, which is much quicker to confirm than to look at each byte.
            let repeats = block.len() > 8 && block[8..] == block[..block.len() - 8];
            if repeats && (0..8).all(|at| expected(start + at, block[at])) {
                continue;
            }
            for (at, _) in (start..).zip(&*block).filter(|&(at, &byte)| !expected(at, byte)) {
                found = Some(found.map_or((1, at, at), |(count, first, _)| (count + 1, first, at)));
            }
        }
        Ok(found)
    }
}

/// Takes the next elements in logical order.
pub(super) type Visit<'a> = &'a mut dyn FnMut(&[u8]) -> Result<(), Stop>;

/// A tensor on the device, and the way between it and the host.
pub(super) trait TensorBuffer {
    fn tensor(&self) -> &Tensor;

    fn device(&self) -> &Guarded;

    /// Makes an input ready for `upload`.
    fn stage(&mut self, oracle: &Arc<dyn Oracle>, set: &DataSet, input: usize) -> Result<(), Stop>;

    /// Makes an output start each launch with this in every element, or with `None` as poison again.
    fn start_from(&mut self, element: Option<&[u8]>) -> Result<(), Stop>;

    /// Undoes what the last launch left. The work is done only after the next synchronize.
    fn reset(&self) -> Result<(), Stop>;

    /// Queues what has to reach the device before the operation runs.
    fn upload(&self, stream: &Stream) -> gpu::Result<()>;

    /// Between launches with no `reset`, takes an output that does not start from poison back to its start.
    fn restart(&self, stream: &Stream) -> Result<(), Stop> {
        Ok(self.upload(stream)?)
    }

    fn download(&self, stream: &Stream) -> gpu::Result<()>;

    /// Visits an output after its `download`, at most `CHUNK_BYTES` at a time.
    fn each_chunk(&mut self, visit: Visit) -> Result<(), Stop>;

    /// After each launch: an input must be as it was, and an output's stride gaps.
    fn check_unchanged(&mut self) -> Result<(), Stop>;

    /// After the last launch: the gaps that `reset` leaves alone and `check_unchanged` steps over.
    fn check_wide_gaps(&self) -> Result<(), Stop> {
        Ok(())
    }
}

pub(super) fn pinned(context: Context, tensor: &Tensor, elements: usize) -> Result<HostBuffer, Stop> {
    let bytes = elements * tensor.layout.dtype.bytes();
    HostBuffer::new(context, bytes).map_err(Stop::from).map_err(|stop| Stop {
        message: format!("cannot pin {bytes} bytes of the host's memory for {}: {}", tensor.name, stop.message),
        ..stop
    })
}

pub(super) fn gap_changed(Tensor { name, .. }: &Tensor, offset: usize) -> Stop {
    let message = format!("a gap between the strides of {name} changed, first at element offset {offset}");
    Stop::fail(Kind::OutOfBounds, message).of_tensor(name)
}

/// The failure of an input, given a part of it as it was and as it is. The part's offset is from the first element.
pub(super) fn input_changed(tensor: &Tensor, part: &Layout, before: &[u8], now: &[u8]) -> Stop {
    if let Some(offset) = part.changed_gap(now) {
        return gap_changed(tensor, part.offset + offset);
    }
    let same = before.iter().zip(now).take_while(|(before, now)| before == now).count();
    let (name, offset) = (tensor.name, part.offset + same / part.dtype.bytes());
    Stop::fail(Kind::InputModified, format!("the input {name} changed, first at element offset {offset}"))
        .of_tensor(name)
}

/// Stride gaps get poison.
pub(super) fn lay_out(layout: &Layout, packed: &[u8], image: &mut [u8]) {
    if layout.span() != layout.elements() {
        layout.poison(image);
    }
    layout.scatter(packed, image);
}

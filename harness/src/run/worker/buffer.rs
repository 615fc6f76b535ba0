//! Device memory between guard zones, and the checks that follow a launch.

use std::cell::Cell;
use std::env;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use gpu::{Context, DeviceBuffer, DevicePointer, HostBuffer, PeerAccess, Stream};
use oracle::{DType, DataSet, Layout, Oracle};

use crate::case::Launch;
use crate::provider::{ALIGNMENT, Tensor};
use crate::results::Kind;
use crate::run::protocol::{CHUNK_BYTES, GUARD_BYTES, NotPassed, Shortage};

/// A NaN whether it is read as f16, bf16, f32 or f64.
const WORKSPACE_POISON: &[u8] = &[0xFA, 0x7F];
const WORKSPACE: &str = "workspace";

/// Lets the tests see what a GPU would: the emulator is not told where in its allocation a tensor lies.
static UNDECLARED: LazyLock<bool> = LazyLock::new(|| env::var_os("HARNESS_TEST_UNDECLARED").is_some());

/// Where a test's device memory comes from.
#[derive(Clone, Copy)]
pub(super) struct Heap {
    pub context: Context,
    /// Whether unmapped addresses take the place of the second guard zone, but for what alignment leaves of it.
    is_fenced: bool,
}

impl Heap {
    pub(super) fn new(context: Context, launch: Launch) -> Self {
        Self { context, is_fenced: launch == Launch::Fenced }
    }
}

/// A guard zone, then the content, then at once another guard zone.
pub(super) struct Guarded {
    name: &'static str,
    memory: DeviceBuffer,
    poison: &'static [u8],
    /// What the last fill left in the guard zones.
    filler: Cell<&'static [u8]>,
    start: usize,
    end: usize,
    total: usize,
}

impl Guarded {
    pub(super) fn workspace(heap: Heap, bytes: usize) -> Result<Self, NotPassed> {
        // A library may want even the pointer to an empty workspace to be valid.
        let heap = Heap { is_fenced: heap.is_fenced && bytes > 0, ..heap };
        Self::new(heap, WORKSPACE, 0, bytes, WORKSPACE_POISON).inspect(|workspace| workspace.declare(false))
    }

    pub(super) fn tensor(heap: Heap, Tensor { name, layout }: &Tensor) -> Result<Self, NotPassed> {
        let size = layout.dtype.bytes();
        Self::new(heap, name, layout.offset * size, layout.span() * size, layout.dtype.poison())
    }

    fn new(
        heap: Heap,
        name: &'static str,
        offset: usize,
        bytes: usize,
        poison: &'static [u8],
    ) -> Result<Self, NotPassed> {
        let (start, end) = (GUARD_BYTES + offset, GUARD_BYTES + offset + bytes);
        let total =
            if heap.is_fenced { end.next_multiple_of(ALIGNMENT) } else { (end + GUARD_BYTES).next_multiple_of(8) };
        let allocate = if heap.is_fenced { DeviceBuffer::fenced } else { DeviceBuffer::new };
        let memory = allocate(heap.context, total).map_err(NotPassed::from).map_err(|stop| NotPassed {
            message: format!("cannot allocate {}: {}", in_prose(name), stop.message),
            shortage: Some(Box::new(Shortage { for_buffers: true, ..Shortage::default() })),
            ..stop
        })?;
        Ok(Self { name, memory, poison, filler: Cell::new(poison), start, end, total })
    }

    /// Has the emulator, if that is the driver, trap a kernel at the first byte outside the content.
    pub(super) fn declare(&self, is_input: bool) {
        if !*UNDECLARED {
            let (address, bytes) = (self.pointer().address(), (self.end - self.start) as u64);
            emulator::declare(emulator::Buffer { name: self.name, address, bytes, stays_unchanged: is_input });
        }
    }

    pub(super) fn share(&self, access: &PeerAccess) -> gpu::Result<()> {
        access.extend_to(&self.memory)
    }

    pub(super) fn pointer(&self) -> DevicePointer {
        self.memory.pointer(self.start)
    }

    pub(super) fn poison(&self) -> gpu::Result<()> {
        self.fill(self.poison)
    }

    /// Puts this element everywhere, and expects it in the guard zones from now on.
    pub(super) fn fill(&self, filler: &'static [u8]) -> gpu::Result<()> {
        self.filler.set(filler);
        self.memory.fill(filler)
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

    pub(super) fn check_guards(&self) -> Result<(), NotPassed> {
        let name = in_prose(self.name);
        let overrun = |message| NotPassed::fail(Kind::OutOfBounds, message).of_tensor(self.name);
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

    /// How many bytes in a range are not the filler, with the first and the last of them.
    fn changes(&self, from: usize, to: usize) -> gpu::Result<Option<(usize, usize, usize)>> {
        let filler = self.filler.get();
        let expected = |at: usize, byte: u8| byte == filler[at % filler.len()];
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

fn in_prose(name: &str) -> &str {
    if name == WORKSPACE { "the workspace" } else { name }
}

/// The element that wins every maximum, where `fmaxf` would drop the poison's NaN.
pub(super) fn highest(dtype: DType) -> &'static [u8] {
    match dtype {
        DType::F64 => const { &f64::INFINITY.to_le_bytes() },
        DType::F32 => const { &f32::INFINITY.to_le_bytes() },
        DType::F16 => &[0x00, 0x7c],
        DType::BF16 => &[0x80, 0x7f],
        DType::I32 => const { &i32::MAX.to_le_bytes() },
        DType::I8 => &[0x7f],
        DType::E4M3 => &[0x7e],
        DType::E5M2 => &[0x7c],
    }
}

/// Takes the next elements in logical order.
pub(super) type Visit<'a> = &'a mut dyn FnMut(&[u8]) -> Result<(), NotPassed>;

/// A tensor on the device, and the way between it and the host.
pub(super) trait TensorBuffer {
    fn tensor(&self) -> &Tensor;

    fn device(&self) -> &Guarded;

    /// Chooses what lies around and between an input's elements from the next `stage` on. A tensor that crosses in
    /// pieces keeps its poison.
    fn surround_with(&mut self, _filler: &'static [u8]) {}

    /// Makes an input ready for `upload`.
    fn stage(&mut self, oracle: &Arc<dyn Oracle>, set: &DataSet, input: usize) -> Result<(), NotPassed>;

    /// Makes an output start each launch with this in every element, or with `None` as poison again.
    fn start_from(&mut self, element: Option<&[u8]>) -> Result<(), NotPassed>;

    /// Undoes what the last launch left. The work is done only after the next synchronize.
    fn reset(&self) -> Result<(), NotPassed>;

    /// Queues what has to reach the device before the operation runs.
    fn upload(&self, stream: &Stream) -> gpu::Result<()>;

    /// Between launches with no `reset`, takes an output that does not start from poison back to its start.
    fn restart(&self, stream: &Stream) -> Result<(), NotPassed> {
        Ok(self.upload(stream)?)
    }

    fn download(&self, stream: &Stream) -> gpu::Result<()>;

    /// Visits an output after its `download`, at most `CHUNK_BYTES` at a time.
    fn each_chunk(&mut self, visit: Visit) -> Result<(), NotPassed>;

    /// After each launch: an input must be as it was, and an output's stride gaps.
    fn check_unchanged(&mut self) -> Result<(), NotPassed>;

    /// After the last launch: the gaps that `reset` leaves alone and `check_unchanged` steps over.
    fn check_wide_gaps(&self) -> Result<(), NotPassed> {
        Ok(())
    }
}

pub(super) fn pinned(context: Context, tensor: &Tensor, elements: usize) -> Result<HostBuffer, NotPassed> {
    let bytes = elements * tensor.layout.dtype.bytes();
    HostBuffer::new(context, bytes).map_err(NotPassed::from).map_err(|stop| NotPassed {
        message: format!("cannot pin {bytes} bytes of the host's memory for {}: {}", tensor.name, stop.message),
        ..stop
    })
}

pub(super) fn gap_changed(Tensor { name, .. }: &Tensor, offset: usize) -> NotPassed {
    let message = format!("a gap between the strides of {name} changed, first at element offset {offset}");
    NotPassed::fail(Kind::OutOfBounds, message).of_tensor(name)
}

/// The failure of an input, given a part of it as it was and as it is. The part's offset is from the first element.
pub(super) fn input_changed(tensor: &Tensor, part: &Layout, before: &[u8], now: &[u8]) -> NotPassed {
    let first_change = |before: &[u8]| {
        before.iter().zip(now).position(|(before, now)| before != now).map(|at| part.offset + at / part.dtype.bytes())
    };
    let (mut elements, mut with_old_gaps) = (vec![0; part.elements() * part.dtype.bytes()], before.to_vec());
    part.gather(now, 0..part.elements(), &mut elements);
    part.scatter(&elements, &mut with_old_gaps);
    if let Some(offset) = first_change(&with_old_gaps) {
        return gap_changed(tensor, offset);
    }
    let (name, offset) = (tensor.name, first_change(before).unwrap_or(part.offset));
    NotPassed::fail(Kind::InputModified, format!("the input {name} changed, first at element offset {offset}"))
        .of_tensor(name)
}

/// Stride gaps get the filler.
pub(super) fn lay_out(layout: &Layout, packed: &[u8], filler: &[u8], image: &mut [u8]) {
    if layout.span() != layout.elements() {
        let block = filler.repeat(1 << 10);
        image.chunks_mut(block.len()).for_each(|chunk| chunk.copy_from_slice(&block[..chunk.len()]));
    }
    layout.scatter(packed, image);
}

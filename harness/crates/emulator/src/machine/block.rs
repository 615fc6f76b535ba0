//! Runs one block. Each warp goes as far as it can before the next starts, so that a missing barrier shows.

use std::cell::RefCell;

use super::barrier::{Barriers, check_none_waits};
use super::journal::Journal;
use super::races::{self, Races};
use super::shadow::{Shadow, Site};
use super::warp::Warp;
use super::{
    GARBAGE, Global, LANES, Launch, Layout, MAX_ACCESS_BYTES, Mask, Memory, Outcome, Region, Registers, Remark, Shape,
    Special, Trap,
};
use crate::fault::{Failure, Result};
use crate::hazard::Hazard;

/// Kept from block to block, because fresh pages would cost more than a small block does.
#[derive(Default)]
struct Storage {
    registers: Vec<Registers>,
    /// Parameters, static and dynamic shared memory, then each thread's local memory.
    memory: Vec<u64>,
    races: Races,
}

thread_local! {
    static STORAGE: RefCell<Storage> = RefCell::default();
}

/// How a block ended.
pub(super) struct Ended {
    pub(super) outcome: Result<()>,
    /// The journal that it was given, with its stores in it.
    pub(super) journal: Option<Journal>,
    pub(super) remarks: Vec<Remark>,
}

/// A block has a journal if it runs beside others, and may have the launch's shadow if it does not.
///
/// # Safety
/// As for [`Launch::run`].
pub(super) unsafe fn run(
    launch: &Launch,
    index: u64,
    global: &Global,
    journal: Option<Journal>,
    shadow: Option<&mut Shadow>,
) -> Ended {
    STORAGE.with_borrow_mut(|storage| {
        let Launch { program, shape, .. } = launch;
        let block = coordinates(index, shape.grid);
        let mut memory = memory(launch, global, journal, &mut storage.memory, &mut storage.races);
        memory.watches = races::is_watched(index, shape.blocks());
        memory.shadow = shadow;
        let count = (shape.threads() as usize).div_ceil(LANES);
        storage.registers.resize_with(count.max(storage.registers.len()), Registers::default);
        let mut warps = Vec::with_capacity(count);
        for (warp, registers) in storage.registers[..count].iter_mut().enumerate() {
            initialize(registers, launch, block, warp);
            let lanes = (shape.threads() as usize - warp * LANES).min(LANES);
            warps.push(Warp::new(program, warp, Mask::MAX >> (LANES - lanes), registers));
        }
        let outcome = schedule(&mut warps, &mut memory).map_err(|trap| explain(*trap, launch, index));
        Ended { outcome, journal: memory.journal, remarks: memory.remarks }
    })
}

fn schedule(warps: &mut [Warp<'_>], memory: &mut Memory<'_>) -> Outcome {
    let mut barriers = Barriers::default();
    while warps.iter().any(Warp::can_run) {
        for index in 0..warps.len() {
            if warps[index].can_run() {
                warps[index].run(memory)?;
                barriers.note_stop(warps, index, memory)?;
            }
        }
    }
    check_none_waits(warps)
}

/// The result points into `buffer`, which must outlive it.
fn memory<'a>(
    launch: &'a Launch,
    global: &'a Global,
    journal: Option<Journal>,
    buffer: &mut Vec<u64>,
    races: &'a mut Races,
) -> Memory<'a> {
    let Launch { program, shape, parameters, .. } = launch;
    let [parameter_bytes, static_bytes, dynamic_bytes, local_stride] =
        [parameters.len() as u64, program.shared.bytes, shape.dynamic_shared_bytes, program.local.bytes]
            .map(|bytes| bytes.next_multiple_of(MAX_ACCESS_BYTES));
    buffer.clear();
    buffer.extend(parameters.chunks(8).map(|chunk| chunk.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))));
    let total = parameter_bytes + static_bytes + dynamic_bytes + local_stride * u64::from(shape.threads());
    buffer.resize(total as usize / 8, GARBAGE);

    let base = buffer.as_mut_ptr() as u64;
    let shared = base + parameter_bytes;
    let dynamic = Region {
        start: Layout::DYNAMIC_START,
        bytes: shape.dynamic_shared_bytes,
        backing: shared + static_bytes,
        writable: true,
        may_race: false,
    };
    let granule = program.shared_granule.unwrap_or(MAX_ACCESS_BYTES);
    races.start_block(shared, static_bytes + dynamic_bytes, granule, shape.threads(), program.communicates);
    Memory {
        global,
        shared: program.shared.regions_in(shared).chain([dynamic]).collect(),
        local: program.local.regions_in(dynamic.backing + dynamic_bytes).collect(),
        local_stride,
        parameters,
        parameter_region: [Region {
            start: 0,
            bytes: parameters.len() as u64,
            backing: base,
            writable: false,
            may_race: false,
        }],
        warp: 0,
        line: 0,
        races,
        watches: false,
        copies: Vec::new(),
        journal,
        shadow: None,
        remarks: Vec::new(),
    }
}

fn initialize(registers: &mut Registers, launch: &Launch, block: [u32; 3], warp: usize) {
    let Shape { grid, block: block_size, dynamic_shared_bytes } = launch.shape;
    registers.reset_to(&launch.program.registers);
    for &(special, reg) in &launch.program.specials {
        let value = |lane: usize| match special {
            Special::Thread(axis) => coordinates((warp * LANES + lane) as u64, block_size)[axis],
            Special::BlockSize(axis) => block_size[axis],
            Special::Block(axis) => block[axis],
            Special::GridSize(axis) => grid[axis],
            Special::Lane => lane as u32,
            Special::Warp => warp as u32,
            Special::LaneMask(chosen) => {
                let parts = [(1 << lane) - 1, 1 << lane, Mask::MAX << lane << 1];
                parts.into_iter().zip(chosen).map(|(part, chosen)| if chosen { part } else { 0 }).sum()
            }
            Special::DynamicSharedBytes => dynamic_shared_bytes as u32,
        };
        registers.set(reg, Mask::MAX, &std::array::from_fn(value));
    }
}

fn coordinates(index: u64, extents: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = extents.map(u64::from);
    if index < x { [index as u32, 0, 0] } else { [index % x, index / x % y, index / x / y].map(|it| it as u32) }
}

fn explain(trap: Trap, launch: &Launch, block: u64) -> Failure {
    let failure = trap.failure.in_source(format_args!("{}.ptx", launch.program.name), trap.line);
    failure.at(place(launch, block, Site::of(trap.warp, trap.lane, trap.line)))
}

/// Makes a remark of this block one of the process's hazards.
pub(super) fn note(Remark { kind, message, site, buffer }: Remark, launch: &Launch, block: u64) {
    let message = format!("{}: {message}", place(launch, block, site));
    Hazard { kind, message, source: format!("{}.ptx:{}", launch.program.name, site.line), buffer, tag: launch.tag }
        .note();
}

fn place(launch: &Launch, block: u64, Site { thread, line }: Site) -> String {
    let show = |[x, y, z]: [u32; 3]| format!("({x}, {y}, {z})");
    let (block, thread) = (coordinates(block, launch.shape.grid), coordinates(thread.into(), launch.shape.block));
    format!("kernel {}, block {}, thread {}, PTX line {line}", launch.program.name, show(block), show(thread))
}

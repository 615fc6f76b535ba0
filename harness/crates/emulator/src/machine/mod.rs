//! Runs a decoded kernel: a grid of blocks, a block of warps, and a warp of 32 lanes in step.

mod barrier;
mod block;
mod copies;
mod global;
mod grid;
mod journal;
mod memory;
mod program;
mod races;
mod registers;
mod shadow;
mod trap;
mod warp;

pub(crate) use copies::Words;
pub(crate) use global::{Global, Owner};
pub(crate) use grid::{Launch, Shape};
use memory::MAX_ACCESS_BYTES;
pub(crate) use memory::{Access, GARBAGE, Memory, Region, window};
pub(crate) use program::{Action, Barrier, Guard, Instruction, Layout, Program, Reduction, Special, Step};
pub(crate) use registers::{Bank, LANES, Lanes, Mask, Raw, Reg, Registers, Value, has_lane, lanes_of};
use trap::Remark;
pub(crate) use trap::{Outcome, Trap};

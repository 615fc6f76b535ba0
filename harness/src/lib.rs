//! A conformance harness for CUDA GPUs, drivers and libraries. `docs/internals/design.md` shows how the modules fit
//! together. The library is for the binary, its tests and its fuzz targets; nothing in it is promised to others.
#![forbid(unsafe_code)]

mod case;
mod cli;
mod commands;
pub mod fuzzing;
mod inspect;
mod notation;
mod ops;
mod provider;
mod report;
mod results;
mod run;
mod toolkit;
mod wheels;
mod yaml;

pub use cli::{Listed, list, main};
pub use run::WORKER_COMMAND;

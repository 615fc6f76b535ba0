//! What all workers of a run start with: their devices, libraries and environment.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

use emulator::DeviceSpec;
use serde::de::DeserializeOwned;

use super::process::{STARTUP_TIMEOUT, Worker, memory_file};
use super::protocol::{Mark, NotPassed, Request};
use super::{Interrupt, Requested, host};
use crate::provider::{INCLUDE_PATH, Library};
use crate::results::Kind;

/// The first argument of a program that is to be a worker.
pub const WORKER_COMMAND: &str = "__worker";

#[derive(Clone, Debug)]
pub(crate) struct FoundLibrary {
    /// The name by which workers load it.
    pub link: PathBuf,
    pub path: PathBuf,
    pub is_double: bool,
    /// For cuDNN: the major version of CUDA that it was built for, if its files say.
    pub cuda: Option<u32>,
    /// For cuDNN: the files that it loads when it is used.
    pub needs: Vec<Need>,
}

/// A file that a library opens by name.
#[derive(Clone, Debug)]
pub(crate) struct Need {
    /// The library that the file is part of.
    pub library: Library,
    pub name: String,
    /// What a worker gets for that name, if anything.
    pub file: Option<PathBuf>,
}

/// What all workers of a run start with.
#[derive(Clone, Default)]
pub(crate) struct Launcher {
    /// Empty for NVIDIA's driver.
    pub emulate: Vec<DeviceSpec>,
    /// Goes first on the workers' library path.
    pub library_folder: Option<PathBuf>,
    pub libraries: BTreeMap<Library, FoundLibrary>,
    /// The headers that came with NVRTC.
    pub include_folders: Vec<PathBuf>,
    pub requested: Requested,
    pub interrupt: Interrupt,
    /// For a bug report: the libraries log every call, and the run keeps outputs of up to this many bytes.
    pub evidence: Option<u64>,
}

impl Launcher {
    /// All that the worker prints is appended to `log`. `configure` has the last word on its environment.
    pub(super) fn start(&self, log: &File, configure: impl FnOnce(&mut Command)) -> Result<Worker, NotPassed> {
        self.try_start(log, configure)
            .inspect_err(host::note)
            .map_err(|error| NotPassed::fail(Kind::Crash, format!("cannot start a worker: {error}")))
    }

    /// Asks one thing of a worker of its own.
    pub(super) fn ask<T: DeserializeOwned>(
        &self,
        request: &Request,
        configure: impl FnOnce(&mut Command),
    ) -> Result<T, NotPassed> {
        let log = memory_file("worker-log").map_err(NotPassed::internal)?;
        self.start(&log, configure)?.call(request, STARTUP_TIMEOUT, drop)
    }

    fn try_start(&self, log: &File, configure: impl FnOnce(&mut Command)) -> io::Result<Worker> {
        // This is the running program even if its file has been rebuilt since.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("harness").arg(WORKER_COMMAND).args(self.emulate.iter().map(ToString::to_string));
        // Ctrl-C is for the supervisor, which would otherwise see its workers crash.
        command.process_group(0).env_remove("CUDA_LAUNCH_BLOCKING");
        if let Some(folder) = &self.library_folder {
            let inherited = env::var_os("LD_LIBRARY_PATH").filter(|path| !path.is_empty());
            let folders = [folder.clone()].into_iter().chain(inherited.iter().flat_map(env::split_paths));
            command.env("LD_LIBRARY_PATH", env::join_paths(folders).map_err(io::Error::other)?);
        }
        command.env_remove(INCLUDE_PATH);
        if !self.include_folders.is_empty() {
            command.env(INCLUDE_PATH, env::join_paths(&self.include_folders).map_err(io::Error::other)?);
        }
        configure(&mut command);
        if self.evidence.is_some() {
            Mark::switch_on(&mut command);
        }
        Worker::spawn(command, log, self.evidence.is_none(), self.interrupt.clone())
    }
}

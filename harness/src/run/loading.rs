//! Tries a library in a worker of its own, where a crash or a hang harms nothing.

use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::Launcher;
use super::process::{Progress, memory_file};
use super::protocol::{Event, Found, NotPassed, Request};
use crate::results::Library;

impl Launcher {
    /// The version that a library gives for itself, or why it does not load.
    pub(crate) fn library_version(&self, file: &Path, limit: Duration) -> Result<String, String> {
        let (answer, _) = self.load::<Option<String>>(&Request::Version(file.to_owned()), limit);
        answer.map_err(|stop| stop.message)?.ok_or_else(|| "it has no call for its version".to_owned())
    }

    /// The user-mode driver that a CUDA program gets, whether or not it works.
    pub(crate) fn driver_library(&self, limit: Duration) -> Option<Library> {
        let (_, loaded) = self.load::<Option<Vec<Found>>>(&Request::Devices, limit);
        loaded.into_iter().find(|library| library.name == "cuda")
    }

    pub(super) fn load<T: DeserializeOwned>(
        &self,
        request: &Request,
        limit: Duration,
    ) -> (Result<T, NotPassed>, Vec<Library>) {
        let mut loaded = Vec::new();
        // NVIDIA's libraries must never share a process with the emulated driver.
        let plain = Self { emulate: Vec::new(), ..self.clone() };
        let answer = memory_file("worker-log").map_err(NotPassed::internal).and_then(|log| {
            // With no GPU in sight, none that is sick can hold the answer up.
            let mut worker = plain.start(&log, |command| {
                command.env("CUDA_VISIBLE_DEVICES", "");
            })?;
            worker.call(request, limit, |progress| {
                if let Progress::Event(Event::Loaded(libraries)) = progress {
                    loaded.extend(libraries);
                }
            })
        });
        (answer, loaded)
    }
}

//! Whether an unfinished run can go on with these tests on this machine.

use super::protocol::Stop;
use super::{Device, Machine};
use crate::notation::Version;
use crate::results::{Kind, Run, Shard};

/// Why the command line does not describe the run that was begun.
pub(crate) fn other_selection(begun: &Run, selection: &str, shard: Option<Shard>) -> Option<&'static str> {
    match &begun.selection {
        None => Some("it does not record which tests it was to run"),
        Some(theirs) if theirs != selection => Some(
            "it has other tests, data or seeds: a case, a kernel, a header, a data file, a flag or the harness has changed",
        ),
        _ => (begun.shard != shard).then_some("it is another shard"),
    }
}

impl Machine {
    /// Takes on the devices of the run that was begun, under their old names. One that has gone stays, as lost.
    pub(crate) fn adopt(&mut self, begun: &Run) -> Result<(), String> {
        let mut present = std::mem::take(&mut self.devices);
        for record in &begun.devices {
            let Some(at) = present.iter().position(|it| it.record.uuid == record.uuid) else {
                let broken = Some(Stop::fail(Kind::NotRun, "the GPU has vanished since the run began"));
                self.devices.push(Device { record: record.clone(), broken, ..Device::default() });
                continue;
            };
            let device = present.remove(at);
            // One report must not mix two versions.
            let (was, is) = ((&record.name, &record.driver), (&device.record.name, &device.record.driver));
            if was != is && device.broken.is_none() {
                return Err(format!(
                    "{} was {} with driver {}, and is {} with {}",
                    record.id, was.0, was.1, is.0, is.1
                ));
            }
            for (library, version) in
                self.versions.iter().filter_map(|(library, it)| Some((library, it.as_ref().ok()?)))
            {
                let mut loaded = record.libraries.iter().filter(|it| it.name == library.name()).map(|it| &it.version);
                let same = |old: &String| Version::agree(old, version);
                if let Some(old) = loaded.clone().next().filter(|_| !loaded.any(same)) {
                    return Err(format!("it had {library} {old}, and this is {version}"));
                }
            }
            self.devices.push(Device { record: record.clone(), ..device });
        }
        match self.devices.iter().all(Device::has_vanished) {
            true => Err("none of its GPUs is here".to_owned()),
            false => Ok(()),
        }
    }
}

impl Device {
    fn has_vanished(&self) -> bool {
        self.broken.as_ref().is_some_and(|stop| stop.kind == Kind::NotRun)
    }
}

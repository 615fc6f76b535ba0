//! Who holds a GPU's memory.

use gpu::nvml::{Process, Usage};

use indicatif::HumanBytes;

use super::{Device, Machine};

/// Exact only while no worker of this run is on the GPU, since process ids cannot be trusted in containers.
#[derive(serde::Serialize)]
pub(crate) struct Occupancy {
    pub free: u64,
    /// What processes hold, without what the driver reserves for itself.
    pub held: u64,
    /// Such as "python (pid 4121, 10.2 GiB)", the largest first. Empty where they cannot be seen.
    pub holders: Vec<String>,
}

impl Machine {
    /// `None` without NVML.
    pub(crate) fn occupancy(&self, device: &Device) -> Option<Occupancy> {
        if let Some(Usage { free, used, processes, .. }) = self.monitor.as_ref().and_then(|it| it.usage(device).ok()) {
            return Some(Occupancy { free, held: used, holders: processes.iter().map(holder).collect() });
        }
        let held = device.emulated.as_ref()?.held_by_others();
        let holders = (held > 0).then(|| "another process (emulated)".to_owned()).into_iter().collect();
        Some(Occupancy { free: device.record.memory - held, held, holders })
    }
}

fn holder(Process { pid, name, bytes }: &Process) -> String {
    let program = name.as_deref().and_then(|name| name.rsplit('/').next()).unwrap_or("a process");
    let size = bytes.map_or_else(String::new, |bytes| format!(", {}", HumanBytes(bytes)));
    format!("{program} (pid {pid}{size})")
}

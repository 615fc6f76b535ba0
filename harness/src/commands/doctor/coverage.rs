//! Whether each library has code for each GPU.

use std::collections::BTreeMap;

use serde::Serialize;

use super::finding::{Finding, Level};
use super::gpus::Gpu;
use super::libraries::Installed;
use crate::inspect::{self, Support};

/// The GPU code of one file.
#[derive(Serialize)]
pub(super) struct Coverage {
    pub path: String,
    pub sass: Vec<String>,
    pub ptx: Vec<String>,
    /// For the architecture of each device.
    pub support: BTreeMap<String, Support>,
}

pub(super) fn examine(libraries: &mut [Installed], gpus: &[Gpu], findings: &mut Vec<Finding>) {
    let mut ids: BTreeMap<u32, Vec<&str>> = BTreeMap::new();
    for (gpu, arch) in gpus.iter().filter_map(|gpu| Some((gpu, gpu.arch_number?))) {
        ids.entry(arch).or_default().push(&gpu.id);
    }
    for library in libraries {
        let mut codes = Vec::new();
        for file in &library.kernels {
            match inspect::scan(file) {
                Ok(found) => codes.extend(found),
                Err(error) => findings.push(Level::Warning.finding(
                    "coverage",
                    format!("the GPU code of {} could not be read: {error}", library.title()),
                    "Reinstall it.",
                )),
            }
        }
        for (&arch, ids) in &ids {
            let (name, gpus) = (library.title(), format!("sm_{arch} ({})", ids.join(", ")));
            let cure =
                "Install a release that is built for this GPU. `harness inspect` shows what a release has code for.";
            let worst = codes.iter().map(|code| (code.support(arch), code.path.display())).min_by_key(|it| it.0);
            findings.extend(match worst {
                Some((Support::None, file)) => Some(Level::Error.finding(
                    "coverage",
                    format!("{name} has no code for {gpus} in {file}; expect \"no kernel image is available\""),
                    cure,
                )),
                Some((Support::Jit, file)) => Some(Level::Warning.finding(
                    "coverage",
                    format!(
                        "{name} has only PTX for {gpus} in {file}: JIT compiling is slow, and some kernels have none"
                    ),
                    cure,
                )),
                _ => nvrtc_target(library, arch, &gpus),
            });
        }
        let describe = |code: &inspect::Code| Coverage {
            path: code.path.display().to_string(),
            sass: code.sass().keys().map(ToString::to_string).collect(),
            ptx: code.ptx().keys().map(ToString::to_string).collect(),
            support: ids.keys().map(|&arch| (format!("sm_{arch}"), code.support(arch))).collect(),
        };
        library.code = codes.iter().map(describe).collect();
    }
}

/// Only the limits that whole generations of GPUs run into.
fn nvrtc_target(library: &Installed, arch: u32, gpus: &str) -> Option<Finding> {
    let cure = match (library.cuda.filter(|_| library.name == "nvrtc")?, arch) {
        ((13.., _), ..75) => "Use NVRTC 12.",
        ((12, _), ..50) => "Use NVRTC 11.",
        ((..=11, _) | (12, ..8), 100..) => "Use NVRTC 12.8 or later.",
        ((11, ..8), 89..) => "Use NVRTC 11.8 or later.",
        _ => return None,
    };
    Some(Level::Warning.finding("coverage", format!("{} cannot compile for {gpus}", library.title()), cure))
}

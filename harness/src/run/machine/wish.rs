//! Whether the user plainly wants a physical GPU, so that an emulated one will not do.

use std::env;

use super::VISIBLE_DEVICES;

/// The first variable of the environment that asks for a GPU, with its value.
pub(crate) fn gpu_wish_of_environment() -> Option<String> {
    [VISIBLE_DEVICES, "NVIDIA_VISIBLE_DEVICES"].into_iter().find_map(|name| {
        let list = env::var_os(name)?.to_string_lossy().into_owned();
        names_a_gpu(&list).then(|| format!("{name}={list}"))
    })
}

/// A list ends at its first entry that is no device. Slurm writes `NoDevFiles` for a job with no GPU.
fn names_a_gpu(list: &str) -> bool {
    let first = list.split(',').next().unwrap_or_default().trim().to_ascii_lowercase();
    !first.starts_with('-') && !["", "none", "void", "nodevfiles"].contains(&first.as_str())
}

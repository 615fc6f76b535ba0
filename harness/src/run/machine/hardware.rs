//! What the kernel shows of NVIDIA's GPUs, with or without a driver.

use std::fs;
use std::path::Path;

/// The release of the kernel module that is loaded.
pub(crate) fn kernel_driver() -> Option<String> {
    fs::read_to_string("/sys/module/nvidia/version").ok().map(|version| version.trim().to_owned())
}

/// How many of `/dev/nvidia0`, `/dev/nvidia1` and so on there are.
pub(super) fn device_nodes() -> usize {
    let is_gpu = |name: &str| name.strip_prefix("nvidia").is_some_and(|minor| minor.parse::<u32>().is_ok());
    fs::read_dir("/dev").into_iter().flatten().flatten().filter(|it| is_gpu(&it.file_name().to_string_lossy())).count()
}

/// WSL2's own kernel says so in its release. Under any other, GPUs still come through `/dev/dxg`.
pub(super) fn is_wsl(kernel_release: &str, root: &Path) -> bool {
    kernel_release.to_ascii_lowercase().contains("microsoft") || root.join("dev/dxg").exists()
}

/// Something under `root` that shows an NVIDIA GPU.
pub(crate) fn nvidia_hardware(root: &Path) -> Option<String> {
    let says = |path: &Path, start: &str| fs::read_to_string(path).is_ok_and(|text| text.starts_with(start));
    let on_pci =
        fs::read_dir(root.join("sys/bus/pci/devices")).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut gpus =
        on_pci.filter(|device| says(&device.join("vendor"), "0x10de") && says(&device.join("class"), "0x03"));
    // A real driver that is loaded as root makes /dev/nvidiactl even where there is no GPU, but that one does not open.
    let mut nodes = ["proc/driver/nvidia/version", "dev/nvidiactl"].map(|node| root.join(node)).into_iter();
    gpus.next().or_else(|| nodes.find(|node| fs::File::open(node).is_ok())).map(|path| path.display().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wsl_is_known_by_its_kernel_or_by_its_device_node() {
        let root = tempfile::tempdir().unwrap();
        assert!(is_wsl("5.15.167.4-microsoft-standard-WSL2", root.path()));
        assert!(!is_wsl("6.8.0-1021-azure", root.path()));
        fs::create_dir_all(root.path().join("dev/dxg")).unwrap();
        assert!(is_wsl("6.8.0-custom", root.path()));
    }

    #[test]
    fn only_a_display_controller_of_nvidias_counts_as_hardware() {
        let root = tempfile::tempdir().unwrap();
        let plug = |slot: &str, vendor: &str, class: &str| {
            let device = root.path().join("sys/bus/pci/devices").join(slot);
            fs::create_dir_all(&device).unwrap();
            fs::write(device.join("vendor"), vendor).unwrap();
            fs::write(device.join("class"), class).unwrap();
        };
        plug("0000:01:00.0", "0x8086\n", "0x030000\n");
        plug("0000:02:00.0", "0x10de\n", "0x020000\n");
        // A socket is there and does not open, as a device node with no driver behind it.
        fs::create_dir(root.path().join("dev")).unwrap();
        std::os::unix::net::UnixListener::bind(root.path().join("dev/nvidiactl")).unwrap();
        assert_eq!(nvidia_hardware(root.path()), None);
        plug("0000:03:00.0", "0x10de\n", "0x030200\n");
        assert!(nvidia_hardware(root.path()).unwrap().ends_with("0000:03:00.0"));
    }
}

//! Embeds the sources in kernels/, which `image: ptx` and `image: cubin` compile at run time, and the suites in cases/,
//! which `harness init` writes out. Links the stand-in for the driver that `harness plan` gives to cuDNN.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const NO_DEVICE: &str = "src/commands/plan/no_device.c";

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    list_kernels(&out)?;
    list_cases(&out)?;
    link_no_device(&out)
}

/// Under the driver's own name it would end up on the library path of `cargo run`, and hide the real one.
fn link_no_device(out: &Path) -> io::Result<()> {
    println!("cargo::rerun-if-changed={NO_DEVICE}");
    let linker = env::var_os("RUSTC_LINKER").unwrap_or_else(|| "cc".into());
    let flags = ["-shared", "-fPIC", "-nostdlib", "-Wl,-soname,libcuda.so.1", NO_DEVICE, "-o"];
    let status = Command::new(linker).args(flags).arg(out.join("no_device.bin")).status()?;
    if status.success() { Ok(()) } else { Err(io::Error::other(format!("the C compiler could not link {NO_DEVICE}"))) }
}

fn list_kernels(out: &Path) -> io::Result<()> {
    let kernels = Path::new("../kernels").canonicalize()?;
    println!("cargo::rerun-if-changed={}", kernels.display());
    let mut files = files_below(&kernels)?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "cu" || extension == "cuh"));
    let entry = |file: &PathBuf| format!("({:?}, include_str!({file:?})),", file.file_name().unwrap_or_default());
    let list = format!("&[{}]", files.iter().map(entry).collect::<String>());
    fs::write(out.join("kernel_sources.rs"), list)
}

fn list_cases(out: &Path) -> io::Result<()> {
    let cases = Path::new("../cases").canonicalize()?;
    println!("cargo::rerun-if-changed={}", cases.display());
    let entry =
        |file: &PathBuf| format!("({:?}, include_bytes!({file:?})),", file.strip_prefix(&cases).unwrap_or(file));
    fs::write(out.join("cases.rs"), format!("&[{}]", files_below(&cases)?.iter().map(entry).collect::<String>()))
}

/// Sorted, and without hidden files.
fn files_below(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        match entry?.path() {
            path if path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".") => {}
            path if path.is_dir() => files.extend(files_below(&path)?),
            path => files.push(path),
        }
    }
    files.sort();
    Ok(files)
}

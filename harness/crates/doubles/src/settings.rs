//! `double.json`, beside the library: the versions to report, the faults to plant and the machine for NVML.

use std::ffi::{CStr, OsStr, c_void};
use std::fmt::Debug;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::Deserialize;

use crate::fault::{Fault, Planted, Site, Status};
use crate::nvml::Machine;

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub(crate) version: usize,
    pub(crate) cublas_version: usize,
    pub(crate) nvml: Machine,
    faults: Vec<Planted>,
    #[serde(skip)]
    folder: PathBuf,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            version: 92900,
            cublas_version: 120901,
            nvml: Machine::default(),
            faults: Vec::new(),
            folder: PathBuf::new(),
        }
    }
}

impl Settings {
    fn parse(text: &str) -> Result<Self, String> {
        let settings: Self = serde_json::from_str(text).map_err(|error| error.to_string())?;
        if settings.version / 10000 != 9 {
            return Err(format!("version {} is not a cuDNN 9 version such as 92900", settings.version));
        }
        if !(11..=13).contains(&(settings.cublas_version / 10000)) {
            return Err(format!("cublas_version {} is not a version such as 120901", settings.cublas_version));
        }
        settings.faults.iter().try_for_each(Planted::validate)?;
        settings.nvml.validate()?;
        Ok(settings)
    }

    /// Whether the fault is planted here. Unlike `firing`, this does not use up a `once`.
    pub(crate) fn plants(&self, fault: Fault, site: Site) -> bool {
        self.faults.iter().any(|planted| planted.fault == fault && planted.matches(site))
    }

    /// The faults that act in an execute call at `site`.
    pub(crate) fn firing(&self, site: Site) -> Vec<Fault> {
        let faults = self.matching(site).filter(|(_, planted)| planted.fault.acts_in_every_execution());
        faults.filter(|&(index, _)| self.fire(index)).map(|(_, planted)| planted.fault).collect()
    }

    /// Whether one of the faults that `firing` leaves out acts now.
    pub(crate) fn fires(&self, fault: Fault, site: Site) -> bool {
        self.matching(site).any(|(index, planted)| planted.fault == fault && self.fire(index))
    }

    /// Counts a run for `fails_after`, and gives the status if it is to fail. Equal plans have equal `Debug` texts.
    pub(crate) fn worn_out(&self, site: Site, plan: &impl Debug) -> Option<Status> {
        let mut faults = self.matching(site).filter(|(_, planted)| planted.fault == Fault::FailsAfter);
        faults.find_map(|(index, planted)| planted.count_run(format!("{plan:?}")).filter(|_| self.fire(index)))
    }

    /// Gives the status of `plan_fails` if building this plan is to fail.
    pub(crate) fn plan_failure(&self, site: Site, has_set_knobs: bool) -> Option<Status> {
        let mut faults = self.matching(site).filter(|(_, planted)| planted.fault == Fault::PlanFails);
        faults.find_map(|(index, planted)| planted.plan_status(has_set_knobs).filter(|_| self.fire(index)))
    }

    /// Relative paths start at the folder of the file.
    pub(crate) fn resolve(&self, path: &Path) -> PathBuf {
        self.folder.join(path)
    }

    fn matching(&self, site: Site) -> impl Iterator<Item = (usize, &Planted)> {
        self.faults.iter().enumerate().filter(move |(_, planted)| planted.matches(site))
    }

    /// Applies `once` and `touch` to a fault whose conditions hold.
    fn fire(&self, index: usize) -> bool {
        let planted = &self.faults[index];
        if planted.once && !*planted.met_here_first.get_or_init(|| self.claim(index)) {
            return false;
        }
        if let Some(path) = planted.touch.as_deref().map(|path| self.resolve(path))
            && let Err(error) = File::options().create(true).append(true).open(&path)
        {
            give_up(&path, &error.to_string());
        }
        true
    }

    /// Creating the file is atomic, so of several processes exactly one wins.
    fn claim(&self, index: usize) -> bool {
        let path = self.folder.join(format!("double.fault-{index}.fired"));
        match File::create_new(&path) {
            Ok(_) => true,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
            Err(error) => give_up(&path, &error.to_string()),
        }
    }
}

pub(crate) fn get() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| {
        let mut folder = library_path();
        folder.pop();
        let path = folder.join("double.json");
        match fs::read_to_string(&path) {
            Ok(text) => Settings { folder, ..Settings::parse(&text).unwrap_or_else(|why| give_up(&path, &why)) },
            Err(error) if error.kind() == ErrorKind::NotFound => Settings::default(),
            Err(error) => give_up(&path, &error.to_string()),
        }
    })
}

fn library_path() -> PathBuf {
    // SAFETY: `Dl_info` holds only pointers, for which zero is valid.
    let mut info: libc::Dl_info = unsafe { std::mem::zeroed() };
    // SAFETY: dladdr only compares the address, and `info` is writable.
    let found = unsafe { libc::dladdr(library_path as *const c_void, &raw mut info) };
    if found == 0 || info.dli_fname.is_null() {
        give_up(Path::new("double.json"), "dladdr does not know where this library is");
    }
    // SAFETY: the name is a C string that lives as long as this library.
    let path = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(info.dli_fname) }.to_bytes()));
    path.canonicalize().unwrap_or_else(|error| give_up(path, &error.to_string()))
}

/// A status could be taken for a skip, and a test whose fault was never planted proves nothing.
fn give_up(path: &Path, why: &str) -> ! {
    eprintln!("library double: cannot use {}: {why}", path.display());
    std::process::abort()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_condition_must_hold() {
        let text = r#"{"faults": [{"fault": "crash", "filters": 7, "engine": 1, "arch": 75}]}"#;
        let settings = Settings::parse(text).unwrap();
        assert_eq!(settings.firing(Site::convolution(75, 7).engine(1)), [Fault::Crash]);
        assert_eq!(settings.firing(Site::convolution(75, 7).engine(2)), []);
        assert_eq!(settings.firing(Site::convolution(75, 8).engine(1)), []);
        assert_eq!(settings.firing(Site::convolution(80, 7).engine(1)), []);
        assert_eq!(settings.firing(Site::convolution(75, 7)), []);
        assert_eq!(settings.firing(Site::gemm(75, 7).engine(1)), []);
    }

    #[test]
    fn mistakes_in_the_file_are_refused() {
        for text in [
            r#"{"fault": []}"#,
            r#"{"version": 8907}"#,
            r#"{"cublas_version": 1209}"#,
            r#"{"faults": [{"fault": "crush"}]}"#,
            r#"{"faults": [{"fault": "crash", "filter": 7}]}"#,
            r#"{"faults": [{"fault": "crash", "calls": 7}]}"#,
            r#"{"faults": [{"fault": "fails_after"}]}"#,
            r#"{"faults": [{"fault": "fails_after", "calls": 1, "status": "COMPILATION_FAILED"}]}"#,
            r#"{"faults": [{"fault": "plan_fails", "status": "NOT_SUPPORTED"}]}"#,
            r#"{"faults": [{"fault": "plan_fails", "calls": 1}]}"#,
            r#"{"faults": [{"fault": "refuses", "status": "INTERNAL_ERROR"}]}"#,
            r#"{"faults": [{"fault": "refuses", "suggested_only": true}]}"#,
            r#"{"faults": [{"fault": "refuses", "dtype": "half"}]}"#,
            r#"{"nvml": {"gpus": [{"events": [{}]}]}}"#,
            r#"{"nvml": {"gpus": [{"pci_bus_id": "1"}]}}"#,
        ] {
            assert!(Settings::parse(text).is_err(), "{text}");
        }
    }
}

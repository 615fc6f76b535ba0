//! What one probe runs under.

use serde::{Deserialize, Serialize};

use crate::notation::Version;
use crate::provider::Library;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Component {
    Nvrtc,
    Cublas,
    Cudnn,
    Driver,
    /// Everything in a folder
    #[value(alias = "folder", alias = "folders")]
    Toolkit,
}

impl Component {
    pub(super) fn library(self) -> Option<Library> {
        Library::ALL.into_iter().find(|library| library.name() == self.name())
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Nvrtc => "nvrtc",
            Self::Cublas => "cublas",
            Self::Cudnn => "cudnn",
            Self::Driver => "driver",
            Self::Toolkit => "toolkit",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Setup {
    /// The entries of `--toolkit`, of which later ones win.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub toolkit: Vec<String>,
    /// The `driver=` of every emulated device.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub emulated_driver: Option<String>,
    /// The driver that `--switch` has to load first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernel_driver: Option<String>,
}

/// A place in the list that is searched.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Candidate {
    pub name: String,
    pub setup: Setup,
}

impl Setup {
    pub(super) fn of_toolkit(entries: impl IntoIterator<Item = String>) -> Self {
        Self { toolkit: entries.into_iter().collect(), ..Self::default() }
    }

    /// Where both have a say, `later` wins.
    pub(super) fn and(mut self, later: &Self) -> Self {
        self.toolkit.extend_from_slice(&later.toolkit);
        self.emulated_driver = later.emulated_driver.clone().or(self.emulated_driver);
        self.kernel_driver = later.kernel_driver.clone().or(self.kernel_driver);
        self
    }

    /// `emulate` holds the entries of the user's own `--emulate`.
    pub(super) fn flags(&self, emulate: &[String]) -> Vec<String> {
        let device = |spec: &String| match &self.emulated_driver {
            Some(driver) => format!("{}:driver={driver}", without_driver(spec)),
            None => spec.clone(),
        };
        let lists = [("--emulate", emulate.iter().map(device).collect()), ("--toolkit", self.toolkit.clone())];
        let given = lists.into_iter().filter(|(_, entries): &(_, Vec<String>)| !entries.is_empty());
        given.flat_map(|(flag, entries)| [flag.to_owned(), entries.join(",")]).collect()
    }
}

pub(super) fn without_driver(device: &str) -> String {
    device.split(':').filter(|option| !option.starts_with("driver=")).collect::<Vec<_>>().join(":")
}

pub(super) fn number(text: &str) -> Option<Version> {
    text.parse().ok()
}

/// Whether `version` is `start` or one of its releases, as 550.54.14 is of 550.
pub(super) fn is_release_of(version: &str, start: &str) -> bool {
    version == start || number(version).zip(number(start)).is_some_and(|(version, start)| version.starts_with(&start))
}

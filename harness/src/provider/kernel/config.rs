//! `image` and `target`, which say how a kernel reaches the driver. They are all that a case says about our own.

use std::sync::Arc;

use crate::notation::Arch;
use crate::provider::config::{Config, Entries, Reading};
use crate::provider::family::Row;
use crate::provider::{Build, FileNames, Form, Library, Request, Selector};
use crate::yaml::key::{self, Key};
use crate::yaml::{Errors, Node};

pub(in crate::provider) const IMAGE: Key = Key::optional(
    "image",
    key::Form::OneOrMany(&key::Form::Names(|| Form::ALL.map(|form| form.name().to_owned()).into())),
    "How a kernel reaches the driver: as it is stored, or compiled by NVRTC to PTX or to a cubin.",
)
.or_else("builtin; ptx for a .cu file");
pub(in crate::provider) const TARGET: Key = Key::optional(
    "target",
    key::Form::Pattern("(sm|compute)_[0-9]+(a|f)?"),
    "What NVRTC compiles for, such as `sm_70`.",
)
.or_else("the device's own")
.only_for("kernels with `image: ptx` or `cubin`");

pub(in crate::provider) static ROW: Row = Row {
    name: "kernel",
    keys: &[IMAGE, TARGET],
    read: |step| {
        let form = if step.problem.runs_a_kernel() { step.image } else { Form::Builtin };
        Some(Arc::new(KernelConfig(Build::read(step, form))))
    },
    runs_users_code: false,
    library: None,
    engine_word: None,
    pin: None,
};

pub(in crate::provider) struct KernelConfig(pub Build);

impl Form {
    pub(crate) fn read(node: &Node, errors: &Errors) -> Option<Self> {
        node.word("image", &Self::ALL.map(Self::name), errors).map(|position| Self::ALL[position])
    }
}

pub(in crate::provider) fn read_target(step: &Reading) -> Option<Arch> {
    let node = step.get("target")?;
    node.text(step.errors)?.parse().map_err(|why| step.errors.add(&node.at, why)).ok()
}

impl Build {
    /// Code that is not compiled has no target.
    pub(in crate::provider) fn read(step: &Reading, form: Form) -> Self {
        if form == Form::Builtin { Self::NONE } else { Self { form, target: read_target(step) } }
    }

    /// `usual` is the form that an id does not show.
    pub(in crate::provider) fn labels(&self, usual: Form) -> Vec<(&'static str, String)> {
        Vec::from_iter((self.form != usual).then(|| ("image", self.form.name().to_owned())))
    }

    pub(in crate::provider) fn write(&self) -> Entries {
        let image = (self.form != Form::Builtin).then(|| ("image", self.form.name().into()));
        image.into_iter().chain(self.target.as_ref().map(|target| ("target", target.to_string().into()))).collect()
    }

    pub(in crate::provider) fn library(&self) -> Option<Library> {
        (self.form != Form::Builtin).then_some(Library::Nvrtc)
    }

    pub(in crate::provider) fn uses(&self, key: &str) -> bool {
        key == IMAGE.name || (key == TARGET.name && self.target.is_some())
    }
}

impl Config for KernelConfig {
    fn write(&self, _: FileNames) -> Entries {
        self.0.write()
    }

    fn labels(&self) -> Vec<(&'static str, String)> {
        self.0.labels(Form::Builtin)
    }

    fn request<'a>(&'a self, selector: &'a Selector) -> Request<'a> {
        Request { build: &self.0, ..Request::new(selector) }
    }

    fn library(&self) -> Option<Library> {
        self.0.library()
    }

    fn uses(&self, key: &str) -> bool {
        self.0.uses(key)
    }
}

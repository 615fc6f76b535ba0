//! The project's own kernels, for any operation that can describe their launch.

pub(crate) mod holds;
pub(super) mod refusal;

use std::collections::BTreeMap;

use gpu::nvrtc::Source;
use gpu::ptx::Parameter;
use gpu::{DevicePointer, Function, Launch};
use oracle::Precision;

use super::compile::Unit;
use super::{Candidate, Choice, Error, Form, Plan, Pointers, Provider, Queue, Request, Result, Selector, Session};

/// The sources and headers in `kernels/`.
const SOURCES: &[Source] = include!(concat!(env!("OUT_DIR"), "/kernel_sources.rs"));

/// A file of `kernels/ptx`.
pub(crate) struct Image {
    pub name: &'static str,
    pub ptx: &'static str,
}

#[derive(Clone)]
pub(crate) enum Arg {
    /// A pointer to the tensor's first element.
    Tensor(&'static str),
    Null,
    Scalar(Scalar),
    /// A structure, by value.
    Bytes(Vec<u8>),
}

#[derive(Clone, Copy)]
pub(crate) enum Scalar {
    I32(i32),
    U32(u32),
    I64(i64),
    U64(u64),
    F32(f32),
    F64(f64),
}

impl Scalar {
    fn to_bytes(self) -> Vec<u8> {
        match self {
            Self::I32(value) => value.to_ne_bytes().into(),
            Self::U32(value) => value.to_ne_bytes().into(),
            Self::I64(value) => value.to_ne_bytes().into(),
            Self::U64(value) => value.to_ne_bytes().into(),
            Self::F32(value) => value.to_ne_bytes().into(),
            Self::F64(value) => value.to_ne_bytes().into(),
        }
    }
}

impl Arg {
    fn parameter(&self) -> Parameter {
        match self {
            Self::Tensor(_) | Self::Null => Parameter { bytes: size_of::<DevicePointer>(), is_float: Some(false) },
            Self::Scalar(value) => Parameter {
                bytes: value.to_bytes().len(),
                is_float: Some(matches!(value, Scalar::F32(_) | Scalar::F64(_))),
            },
            Self::Bytes(bytes) => Parameter { bytes: bytes.len(), is_float: None },
        }
    }
}

pub(crate) struct KernelCall {
    pub image: &'static Image,
    pub entry: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub args: Vec<Arg>,
    pub precision: Precision,
}

/// `describe` gives the launch of a named kernel, or says why that kernel does not support the problem.
pub(crate) struct Kernels<F> {
    pub names: &'static [&'static str],
    pub describe: F,
}

impl<F: Fn(&str) -> std::result::Result<KernelCall, String>> Kernels<F> {
    fn call(&self, selector: &Selector, arch: u32) -> Result<KernelCall> {
        let Selector::Named(name) = selector else {
            return Err(Error::Internal(format!("{selector:?} names no kernel")));
        };
        let call = (self.describe)(name).map_err(Error::unsupported)?;
        match gpu::ptx::target(call.image.ptx) {
            Some(least) if arch < least => {
                Err(Error::unsupported(format!("the {name} kernel needs sm_{least} or later for this dtype")))
            }
            _ => Ok(call),
        }
    }

    fn supported(&self, arch: u32) -> Result<Vec<Selector>> {
        let selectors = self.names.iter().map(|&name| Selector::Named(name.to_owned()));
        let (supported, declined): (Vec<_>, Vec<_>) = selectors.partition(|one| self.call(one, arch).is_ok());
        match declined.first() {
            Some(simplest) if supported.is_empty() => self.call(simplest, arch).map(|_| supported),
            _ => Ok(supported),
        }
    }
}

impl<F: Fn(&str) -> std::result::Result<KernelCall, String>> Provider for Kernels<F> {
    fn check(&self, selector: &Selector, arch: u32) -> Result<()> {
        match selector {
            Selector::All => self.supported(arch).map(drop),
            one => self.call(one, arch).map(drop),
        }
    }

    fn candidates(&self, session: &Session) -> Result<Vec<Candidate>> {
        Ok(self.supported(session.arch)?.into_iter().map(|selector| Candidate { selector, pin: None }).collect())
    }

    fn prepare(&self, session: &Session, request: &Request, _: &Pointers) -> Result<Box<dyn Plan>> {
        let build = request.build;
        let arch = build.target.as_ref().map_or(session.arch, |target| target.arch.min(session.arch));
        let KernelCall { image, entry, grid, block, shared, args, precision } = self.call(request.selector, arch)?;
        let function = if build.form == Form::Builtin {
            refusal::load(session, image.ptx.as_bytes(), Some(image.ptx), &entry)?
        } else {
            let source = SOURCES.iter().find(|(name, _)| name.strip_suffix(".cu") == Some(image.name));
            let source = source.ok_or_else(|| Error::Internal(format!("{} has no source", image.name)))?;
            let code = build.compile(session.arch, &Unit { source: *source, headers: SOURCES, ..Unit::default() })?;
            refusal::load(session, &code.image, code.ptx.as_deref(), &entry)?
        };
        let choice = Choice { engine: entry, knobs: BTreeMap::new(), workspace: 0, precision, deterministic: true };
        KernelPlan::boxed(session, function, Launch { grid, block, shared }, args, Vec::new(), choice)
    }
}

pub(super) struct KernelPlan {
    function: Function,
    launch: Launch,
    args: Vec<Arg>,
    zeroed: Vec<&'static str>,
    choice: Choice,
}

impl KernelPlan {
    pub(super) fn boxed(
        session: &Session,
        function: Function,
        launch: Launch,
        args: Vec<Arg>,
        zeroed: Vec<&'static str>,
        choice: Choice,
    ) -> Result<Box<dyn Plan>> {
        function.check_arguments(&args.iter().map(Arg::parameter).collect::<Vec<_>>())?;
        refusal::allow_shared(&function, launch.shared, session.arch)?;
        Ok(Box::new(Self { function, launch, args, zeroed, choice }))
    }
}

impl Plan for KernelPlan {
    fn choice(&self) -> &Choice {
        &self.choice
    }

    fn zeroed_outputs(&self) -> &[&'static str] {
        &self.zeroed
    }

    fn enqueue(&self, queue: &Queue, tensors: &Pointers, _: DevicePointer) -> Result<()> {
        let bytes = |arg: &Arg| match arg {
            Arg::Tensor(name) => tensors.get(name).map(DevicePointer::to_bytes),
            Arg::Null => Ok(DevicePointer::NULL.to_bytes()),
            Arg::Scalar(value) => Ok(value.to_bytes()),
            Arg::Bytes(bytes) => Ok(bytes.clone()),
        };
        let arguments = self.args.iter().map(bytes).collect::<Result<Vec<_>>>()?;
        Ok(self.function.launch(&queue.stream, self.launch, &arguments)?)
    }
}

//! A user's own kernel, for any operation.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use gpu::Launch;
use oracle::{DType, Precision, Transform};

use super::compile::{Build, Code, Decode, Form, Header, Unit};
use super::kernel::{Arg, KernelPlan, refusal};
use super::{Candidate, Choice, Error, Math, Plan, Pointers, Provider, Request, Result, Selector, Session};

/// The file that a case names.
pub(crate) struct Program {
    /// All of its paths are absolute.
    pub path: PathBuf,
    pub language: Language,
    pub content: Vec<u8>,
    /// The hash of `content`.
    pub digest: u128,
    /// Where headers are looked for, before the source's own folder and the toolkit's.
    pub include_folders: Vec<PathBuf>,
    /// The headers that the case spells out, by the names under which they are included.
    pub headers: BTreeMap<String, String>,
    /// The headers that a replay lists, so that it can be copied where there is no compiler to ask.
    pub header_files: Vec<PathBuf>,
    /// How the source was decoded, and its headers will be.
    pub decode: Decode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Cuda,
    Ptx,
    /// A cubin or a fatbin.
    Binary,
}

/// A case's `kernel`, for one problem.
pub(crate) struct CustomKernel {
    pub program: Arc<Program>,
    pub entry: String,
    pub options: Vec<String>,
    pub launch: Launch,
    pub args: Vec<Arg>,
    /// Outputs that start at zero.
    pub zero: Vec<&'static str>,
    pub method: Transform,
    /// Whether it rounds an intermediate value to the dtype of its tensors.
    pub rounds_early: bool,
    /// The file of the case that gives it.
    pub case_file: PathBuf,
    /// By key and position, the values that a replay gives as expressions, so that they still follow its sizes.
    pub expressions: BTreeMap<(&'static str, usize), String>,
    /// The headers that the compiler reads for it, once the compiler has been asked.
    pub learned: OnceLock<Arc<[Header]>>,
}

impl CustomKernel {
    /// Empty until the compiler has been asked.
    pub(crate) fn headers_read(&self) -> &[Header] {
        self.learned.get().map_or(&[], |headers| headers)
    }

    pub(crate) fn has_unknown_headers(&self) -> bool {
        self.program.language == Language::Cuda && self.learned.get().is_none()
    }

    /// Asks the compiler, which only a worker may load.
    pub(crate) fn find_headers(&self, build: &Build, device_archs: &[u32]) -> Result<Vec<Header>> {
        self.as_unit(|unit| build.headers(device_archs, unit))
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.program.content).trim_end_matches('\0').to_owned()
    }

    fn as_unit<T>(&self, work: impl FnOnce(&Unit) -> T) -> T {
        let Program { path, include_folders, headers, decode, .. } = &*self.program;
        work(&Unit {
            source: (&path.file_name().unwrap_or_default().to_string_lossy(), &self.text()),
            folder: path.parent(),
            include_folders,
            headers: &Vec::from_iter(headers.iter().map(|(name, text)| (name.as_str(), text.as_str()))),
            options: &self.options,
            decode: Some(*decode),
        })
    }
}

pub(crate) struct Custom<'a> {
    pub kernel: &'a CustomKernel,
    pub operands: DType,
    pub math: Math,
}

impl Custom<'_> {
    /// A kernel declares nothing, so it may use tensor cores and all that the case's `math` permits.
    fn precision(&self) -> Precision {
        let mut precision = Precision::strict(self.operands);
        precision.tensor_cores = true;
        precision.tf32_inputs = self.operands == DType::F32 && self.math.permits_tf32();
        precision.transform = self.kernel.method;
        precision.rounds_before_bias = self.kernel.rounds_early;
        if self.math == Math::Reduced {
            let half = if matches!(self.operands, DType::F32 | DType::BF16) { DType::BF16 } else { DType::F16 };
            (precision.accumulator, precision.partial_sums, precision.rounds_before_bias) = (half, Some(half), true);
            precision.narrowed_inputs = (self.operands == DType::F32).then_some(half);
        }
        precision
    }

    fn code(&self, session: &Session, request: &Request) -> Result<Code> {
        let (kernel, Program { language, content, .. }) = (self.kernel, &*self.kernel.program);
        if request.build.form == Form::Builtin {
            return Ok(Code { image: content.clone(), ptx: (*language == Language::Ptx).then(|| kernel.text()) });
        }
        kernel.as_unit(|unit| request.build.compile(session.arch, unit))
    }
}

impl Provider for Custom<'_> {
    fn check(&self, _: &Selector, _: u32) -> Result<()> {
        Ok(())
    }

    fn candidates(&self, _: &Session) -> Result<Vec<Candidate>> {
        Err(Error::Internal("`custom` has no `all`".to_owned()))
    }

    fn prepare(&self, session: &Session, request: &Request, _: &Pointers) -> Result<Box<dyn Plan>> {
        let (kernel, code) = (self.kernel, self.code(session, request)?);
        let function =
            refusal::load(session, &code.image, code.ptx.as_deref(), &kernel.entry).map_err(|error| match error {
                Error::Call(error) if error.class == gpu::Class::NotSupported => Error::unsupported(error.to_string()),
                other => other,
            })?;
        let choice = Choice {
            engine: kernel.entry.clone(),
            knobs: BTreeMap::new(),
            workspace: 0,
            precision: self.precision(),
            // Machine code could hide atomics.
            deterministic: code.ptx.is_some_and(|ptx| !gpu::ptx::has_atomics(&ptx)),
        };
        KernelPlan::boxed(session, function, kernel.launch, kernel.args.clone(), kernel.zero.clone(), choice)
    }
}

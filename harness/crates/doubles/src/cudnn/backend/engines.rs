//! The engines, what each supports, and which of them the heuristics suggest.

use std::ops::RangeInclusive;

use super::graph::Work;
use crate::cudnn::status::{Result, planted_refusal, refuse, require};
use crate::cudnn::sums::{Conversion, Method};
use crate::number::Dtype;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Engine {
    Plain,
    SplitK,
    TensorCore,
    ReducedPrecision,
    Nondeterministic,
    Unlisted,
    Unsupported,
    DownConverting,
}

/// In the order of their global indices.
pub(super) const ENGINES: [Engine; 8] = [
    Engine::Plain,
    Engine::SplitK,
    Engine::TensorCore,
    Engine::ReducedPrecision,
    Engine::Nondeterministic,
    Engine::Unlisted,
    Engine::Unsupported,
    Engine::DownConverting,
];

const NOTE_TENSOR_CORE: i64 = 0;
const NOTE_DOWN_CONVERT_INPUTS: i64 = 1;
const NOTE_REDUCED_PRECISION_REDUCTION: i64 = 2;
const NOTE_NONDETERMINISTIC: i64 = 4;
const NOTE_STRICT_NAN_PROP: i64 = 9;
const NOTE_RUNTIME_COMPILATION: i64 = 0;

const TILE_SIZE: i64 = 2;
const STAGES: i64 = 14;
const SPLIT_K_SLC: i64 = 17;

pub(super) struct Knob {
    pub(super) kind: i64,
    pub(super) values: RangeInclusive<i64>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Choice {
    pub(super) kind: i64,
    pub(super) value: i64,
}

impl Engine {
    pub(super) fn numerical_notes(self) -> &'static [i64] {
        match self {
            Self::Plain => &[NOTE_STRICT_NAN_PROP],
            Self::TensorCore => &[NOTE_TENSOR_CORE],
            Self::ReducedPrecision => &[NOTE_REDUCED_PRECISION_REDUCTION],
            Self::Nondeterministic => &[NOTE_NONDETERMINISTIC],
            Self::DownConverting => &[NOTE_TENSOR_CORE, NOTE_DOWN_CONVERT_INPUTS],
            Self::SplitK | Self::Unlisted | Self::Unsupported => &[],
        }
    }

    pub(super) fn behaviour_notes(self) -> &'static [i64] {
        if self == Self::Unlisted { &[NOTE_RUNTIME_COMPILATION] } else { &[] }
    }

    pub(super) fn knobs(self) -> Vec<Knob> {
        match self {
            Self::SplitK => vec![Knob { kind: TILE_SIZE, values: 0..=4 }, Knob { kind: SPLIT_K_SLC, values: 1..=8 }],
            Self::TensorCore => vec![Knob { kind: STAGES, values: 0..=7 }],
            _ => Vec::new(),
        }
    }

    /// The refusals that come when the engine is finalized.
    pub(super) fn accept(self, work: &Work, architecture: i32) -> Result {
        planted_refusal(work.site(architecture).engine(self as usize))?;
        let chain = match (work, self) {
            (Work::Chain(chain), _) => chain,
            (Work::Program(program), Self::Plain | Self::SplitK) => return program.accept(architecture),
            (Work::Program(_), _) => refuse!(NOT_SUPPORTED_GRAPH_PATTERN, "this engine does not take such a graph"),
        };
        let convolution = &chain.head.convolution;
        let dtype = chain.output.layout.dtype;
        convolution.require_supported_types(dtype, architecture)?;
        match self {
            Self::Unsupported => refuse!(NOT_SUPPORTED, "this engine supports nothing"),
            Self::TensorCore | Self::DownConverting => {
                let takes = dtype == Dtype::Float || (self == Self::TensorCore && dtype != Dtype::Double);
                require!(takes, NOT_SUPPORTED, "this engine does not take {dtype:?}");
                let needed = if self == Self::TensorCore && dtype == Dtype::Float { 80 } else { 70 };
                require!(architecture >= needed, NOT_SUPPORTED_ARCH_MISMATCH, "this engine needs sm_{needed}");
                require!(chain.alignment() >= 16, NOT_SUPPORTED, "this engine needs 16-byte alignment");
            }
            Self::Unlisted => {
                let window = &convolution.window;
                require!(window.before == window.after, NOT_SUPPORTED_PADDING, "this engine needs even padding");
            }
            Self::Plain | Self::SplitK | Self::ReducedPrecision | Self::Nondeterministic => {}
        }
        Ok(())
    }

    /// The engine's arithmetic, or a refusal that comes only when its configuration is finalized.
    pub(super) fn method(self, work: &Work, choices: &[Choice]) -> Result<Method> {
        for (position, &Choice { kind, value }) in choices.iter().enumerate() {
            let known = self.knobs().iter().any(|knob| knob.kind == kind && knob.values.contains(&value));
            require!(known, NOT_SUPPORTED, "this engine has no knob {kind} that takes {value}");
            let repeated = choices[..position].iter().any(|earlier| earlier.kind == kind);
            require!(!repeated, BAD_PARAM_DUPLICATED_ENTRIES, "knob {kind} is chosen twice");
        }
        let (dtype, compute) = match work {
            Work::Chain(chain) => (chain.output.layout.dtype, chain.head.convolution.window.compute),
            Work::Program(program) => {
                (program.main_output().layout.dtype, program.main_output().layout.dtype.scaling())
            }
        };
        let (plain, staged) = (Method::plain(compute), Method::staged(compute));
        Ok(match self {
            Self::Plain | Self::Unsupported => plain,
            Self::SplitK => {
                let splits = choices.iter().find(|choice| choice.kind == SPLIT_K_SLC).map_or(1, |choice| choice.value);
                Method { splits: splits as usize, ..staged }
            }
            Self::TensorCore if dtype == Dtype::Float => Method { conversion: Conversion::Tf32, ..staged },
            Self::TensorCore | Self::Unlisted => staged,
            Self::ReducedPrecision => {
                require!(dtype.size() == 2, NOT_SUPPORTED, "this engine takes only 16-bit tensors");
                Method { splits: 4, staging: Some(dtype), ..plain }
            }
            Self::Nondeterministic => Method { unordered: true, ..plain },
            Self::DownConverting => Method { conversion: Conversion::Half, ..staged },
        })
    }
}

/// The configurations of a `cudnnBackendHeurMode_t`, best first.
pub(super) fn suggestions(mode: i64, work: &Work, architecture: i32) -> Result<Vec<(Engine, Vec<Choice>)>> {
    const INSTANT: i64 = 0;
    const B: i64 = 1;
    const FALLBACK: i64 = 2;
    const A: i64 = 3;
    let bare = |engine| (engine, Vec::new());
    let tensor_core = (Engine::TensorCore, vec![Choice { kind: STAGES, value: 3 }]);
    let split =
        |value| (Engine::SplitK, vec![Choice { kind: TILE_SIZE, value: 2 }, Choice { kind: SPLIT_K_SLC, value }]);
    let mut list = match mode {
        INSTANT | A | B if matches!(work, Work::Chain(chain) if chain.alignment() < 8) => Vec::new(),
        INSTANT | A | B if matches!(work, Work::Program(_)) => vec![split(1), bare(Engine::Plain)],
        INSTANT | A => vec![
            tensor_core,
            bare(Engine::DownConverting),
            bare(Engine::ReducedPrecision),
            split(4),
            bare(Engine::Nondeterministic),
            split(2),
            bare(Engine::Plain),
        ],
        B => vec![
            tensor_core,
            bare(Engine::Nondeterministic),
            split(2),
            bare(Engine::ReducedPrecision),
            bare(Engine::Plain),
        ],
        FALLBACK => vec![bare(Engine::Plain), split(1)],
        _ => refuse!(BAD_PARAM, "{mode} is no heuristics mode"),
    };
    list.retain(|(engine, choices)| engine.accept(work, architecture).is_ok() && engine.method(work, choices).is_ok());
    if mode == FALLBACK && !list.is_empty() {
        // The real fallback list also holds configurations whose plans do not build.
        list.push(bare(Engine::Unsupported));
    }
    Ok(list)
}

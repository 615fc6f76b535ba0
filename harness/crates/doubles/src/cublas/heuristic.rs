//! The choice of algorithm. The least precise configuration that the caller permits comes first, so that a caller who
//! permits too much finds out.

use super::algorithm::{ANY_SCHEME, Algorithm, COMPUTE_TYPE, Config, INPLACE, NO_SCHEME, OUTPUT_TYPE};
use super::problem::Problem;
use super::status::{Result, require};

/// From here on, K is split.
const LONG_K: usize = 256;
/// From this K on, a product with at most so many outputs is also split with no reduction scheme.
const CHAINED: (usize, usize) = (1024, 2);

#[derive(Clone, Copy, Debug)]
pub(super) struct Preference {
    pub(super) workspace_bytes: usize,
    pub(super) schemes: u32,
    /// Of the pointers to A, B, C and D.
    pub(super) alignments: [usize; 4],
    pub(super) most_waves: Option<f32>,
    pub(super) numerical_flags: u64,
    pub(super) only: Option<Algorithm>,
}

impl Preference {
    pub(super) fn new(workspace_bytes: usize, alignments: [usize; 4]) -> Self {
        Self {
            workspace_bytes,
            schemes: ANY_SCHEME,
            alignments,
            most_waves: None,
            numerical_flags: u64::MAX,
            only: None,
        }
    }

    pub(super) fn permits(&self, config: &Config, problem: &Problem) -> bool {
        config.workspace_bytes(problem) <= self.workspace_bytes
            && config.scheme & !self.schemes == 0
            && config.algorithm.numerical_flags(problem.types) & !self.numerical_flags == 0
            && self.most_waves.is_none_or(|most| config.waves(problem) <= most)
            && self.only.is_none_or(|only| only == config.algorithm)
    }
}

/// Everything worth trying, best first, with no regard to alignment.
pub(super) fn candidates(problem: &Problem) -> Vec<Config> {
    let mut configs = Vec::new();
    let splits = (problem.k() / (LONG_K / 2)).min(8);
    let families: [(_, _, &[_]); 2] = [
        (Algorithm::TensorSplit, Algorithm::Tensor, &[(20, 15), (15, 9)]),
        (Algorithm::FmaSplit, Algorithm::Fma, &[(0, 0)]),
    ];
    for (splitting, whole, shapes) in families {
        if !whole.takes(problem.types, problem.architecture) {
            continue;
        }
        let is_chained = problem.k() >= CHAINED.0 && problem.output().count() <= CHAINED.1;
        if is_chained && splitting.schemes(problem.types) & INPLACE != 0 {
            let (tile, stages) = shapes[0];
            configs.push(Config { algorithm: splitting, tile, stages, splits, scheme: NO_SCHEME });
        }
        for scheme in [OUTPUT_TYPE, INPLACE, COMPUTE_TYPE] {
            if splits > 1 && splitting.schemes(problem.types) & scheme != 0 {
                configs.push(Config { algorithm: splitting, tile: shapes[0].0, stages: shapes[0].1, splits, scheme });
            }
        }
        configs.extend(shapes.iter().map(|&(tile, stages)| Config {
            algorithm: whole,
            tile,
            stages,
            splits: 1,
            scheme: 0,
        }));
    }
    configs
}

/// Never empty.
pub(super) fn suggest(problem: &Problem, preference: &Preference) -> Result<Vec<Config>> {
    let mut configs = candidates(problem);
    configs
        .retain(|config| preference.permits(config, problem) && config.check(problem, preference.alignments).is_ok());
    require!(!configs.is_empty(), NOT_SUPPORTED, "no algorithm fits {preference:?}");
    Ok(configs)
}

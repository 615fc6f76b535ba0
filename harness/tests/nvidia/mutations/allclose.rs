//! What a test with fixed tolerances would have said of the outputs that the harness judged.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use oracle::DType;
use serde_json::Value;

use crate::support::{end, text};

#[derive(Clone, Copy)]
pub(super) enum Tolerance {
    Both(f64),
    /// Those of `torch.testing.assert_close`.
    PyTorch,
}

pub(super) const TOLERANCES: [Tolerance; 3] = [Tolerance::Both(1e-2), Tolerance::Both(1e-3), Tolerance::PyTorch];

/// Whether each of `TOLERANCES` fails a test. `None` if the test stopped before it had an output.
pub(super) type Alarms = Option<[bool; TOLERANCES.len()]>;

impl Tolerance {
    pub(super) fn name(self) -> String {
        match self {
            Self::Both(both) => format!("{both:e}"),
            Self::PyTorch => "PyTorch".to_owned(),
        }
    }

    fn accepts(self, dtype: DType, actual: f64, expected: f64) -> bool {
        let (relative, absolute) = match (self, dtype) {
            (Self::Both(both), _) => (both, both),
            (Self::PyTorch, DType::F64) => (1e-7, 1e-7),
            (Self::PyTorch, DType::F32) => (1.3e-6, 1e-5),
            (Self::PyTorch, DType::F16) => (1e-3, 1e-5),
            (Self::PyTorch, DType::BF16) => (1.6e-2, 1e-5),
            (Self::PyTorch, _) => (0.0, 0.0),
        };
        actual == expected
            || (expected.is_finite() && (actual - expected).abs() <= absolute + relative * expected.abs())
    }
}

/// The folders that `--save-outputs` wrote for dense data, which is what an ordinary test would use, by test id.
pub(super) struct Outputs(HashMap<String, Vec<(PathBuf, DType)>>);

impl Outputs {
    pub(super) fn read(root: &Path) -> Self {
        let mut folders = HashMap::<_, Vec<_>>::new();
        for file in walkdir::WalkDir::new(root).into_iter().flatten().filter(|file| file.file_name() == "about.json") {
            let about: Value = serde_json::from_slice(&fs::read(file.path()).unwrap()).unwrap();
            if matches!(text(&about, "data"), "random" | "given") {
                let output = (file.path().parent().unwrap().to_owned(), DType::parse(text(&about, "dtype")).unwrap());
                folders.entry(text(&about, "id").to_owned()).or_default().push(output);
            }
        }
        Self(folders)
    }

    pub(super) fn alarms(&self, result: &Value) -> Alarms {
        if fails_any_test(result) {
            return Some([true; TOLERANCES.len()]);
        }
        let mut alarms = [false; TOLERANCES.len()];
        for (folder, dtype) in self.0.get(text(result, "id"))? {
            let (actual, reference) = (values(&folder.join("actual.npy")), values(&folder.join("reference.npy")));
            assert_eq!(actual.len(), reference.len(), "{}", folder.display());
            for (alarm, tolerance) in alarms.iter_mut().zip(TOLERANCES) {
                *alarm |= !actual.iter().zip(&reference).all(|(&y, &r)| tolerance.accepts(*dtype, y, dtype.round(r)));
            }
        }
        Some(alarms)
    }
}

fn fails_any_test(result: &Value) -> bool {
    match end(result).as_str() {
        "crash" | "timeout" | "device_error" | "unsupported" => true,
        // The harness stops at an unwritten integer before it has an output to save. Poison is far from any value.
        "unwritten" => true,
        // The emulator sees more than a GPU would, and the doubt goes to `allclose`.
        "hazard" => true,
        // A write just outside a tensor leaves the output as it was.
        "out_of_bounds" if result["cause"]["tensor"].is_string() => text(result, "message").contains("global read"),
        "out_of_bounds" => text(result, "message").contains("PTX line"),
        _ => false,
    }
}

fn values(path: &Path) -> Vec<f64> {
    npyz::NpyFile::new(File::open(path).unwrap()).unwrap().into_vec().unwrap()
}

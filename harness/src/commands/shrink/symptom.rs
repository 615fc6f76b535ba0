//! Whether two failures may be the same fault.

use crate::case::Test;
use crate::results::{Cause, Kind, Status, TestResult};

/// A clue that only one of two failures has tells nothing: a short overrun changes a guard, where a long one traps.
pub(super) struct Symptom {
    pub kind: Option<Kind>,
    reproduced: bool,
    clues: [Option<String>; 4],
}

impl Symptom {
    pub(super) fn of(test: &Test, result: &TestResult) -> Self {
        let step = if test.steps.len() == 1 { Some(0) } else { result.step.map(|step| step - 1) };
        let step = step.and_then(|step| test.steps.get(step));
        let Cause { status, tensor, source, .. } = result.cause.as_deref().cloned().unwrap_or_default();
        let work = step.map(|step| format!("{} by {}", step.problem.operation_name(), step.algorithm));
        let clues = [work, status, source, tensor];
        let kind = result.kind.filter(|_| result.status == Status::Fail);
        Self { kind, reproduced: result.reproduced == Some(true), clues }
    }

    /// A failure that came back in a fresh worker is not traded for one that did not.
    pub(super) fn is_kept_by(&self, other: &Self) -> bool {
        let differ =
            |(one, other): (&Option<String>, &Option<String>)| one.is_some() && other.is_some() && one != other;
        self.kind == other.kind
            && (other.reproduced || !self.reproduced)
            && !self.clues.iter().zip(&other.clues).any(differ)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::Reader;

    #[test]
    fn another_kind_status_line_or_tensor_is_another_fault_and_other_figures_are_not() {
        let text = "cases: [{name: a, op: matmul, m: 1, n: 1, k: 1}]";
        let test = Reader::default().read_text("a.yaml".as_ref(), text.to_owned()).unwrap().remove(0);
        let of = |kind, cause: &str| {
            let cause = serde_json::from_str(cause).unwrap();
            Symptom::of(&test, &TestResult { kind: Some(kind), cause, ..TestResult::default() })
        };
        let first = of(Kind::OutOfBounds, r#"{"status": "ILLEGAL_ADDRESS", "source": "a.ptx:11", "tensor": "d"}"#);
        assert!(first.is_kept_by(&of(Kind::OutOfBounds, r#"{"tensor": "d", "call": "another"}"#)));
        assert!(!first.is_kept_by(&of(Kind::Mismatch, "{}")));
        for other in [r#"{"status": "MISALIGNED_ADDRESS"}"#, r#"{"source": "a.ptx:12"}"#, r#"{"tensor": "a"}"#] {
            assert!(!first.is_kept_by(&of(Kind::OutOfBounds, other)), "{other}");
        }
    }
}

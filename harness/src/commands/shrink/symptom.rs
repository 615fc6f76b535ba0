//! Whether two failures may be the same fault.

use crate::case::Test;
use crate::results::{Kind, Status, TestResult};

/// A clue that only one of two failures has tells nothing: a short overrun changes a guard, where a long one traps.
pub(super) struct Symptom {
    pub kind: Option<Kind>,
    reproduced: bool,
    clues: [Option<String>; 5],
}

impl Symptom {
    pub(super) fn of(test: &Test, result: &TestResult) -> Self {
        let message = result.message.as_deref().unwrap_or_default();
        let words = Vec::from_iter(message.split(|letter: char| !letter.is_alphanumeric() && letter != '_'));
        let step = if test.steps.len() == 1 { Some(0) } else { result.step.map(|step| step - 1) };
        let step = step.and_then(|step| test.steps.get(step));
        let status = words.iter().find(|word| word.contains("_ERROR_") || word.contains("_STATUS_"));
        let line = words.windows(2).find(|pair| pair[0] == "line" && pair[1].parse::<u32>().is_ok());
        // `a` is also a word, so only a name in backticks counts.
        let is_tensor = |name: &&str| step.is_some_and(|step| step.problem.tensors().any(|it| it.name == *name));
        let named = message.split('`').skip(1).step_by(2).find(is_tensor);
        let clues = [
            step.map(|step| format!("{} by {}", step.problem.operation_name(), step.algorithm)),
            status.map(|status| (*status).to_owned()),
            line.map(|pair| pair[1].to_owned()),
            result.mismatch.as_ref().map(|it| it.tensor.clone()),
            named.map(str::to_owned),
        ];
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
        let of = |kind, message: &str| {
            Symptom::of(&test, &TestResult { kind: Some(kind), message: Some(message.into()), ..TestResult::default() })
        };
        let first = of(Kind::OutOfBounds, "CUDA_ERROR_ILLEGAL_ADDRESS: thread 9 at line 11, after `d`");
        assert!(first.is_kept_by(&of(Kind::OutOfBounds, "thread 0 wrote 4 bytes after `d`")));
        assert!(!first.is_kept_by(&of(Kind::Mismatch, "")));
        for other in ["CUDA_ERROR_MISALIGNED_ADDRESS", "at line 12", "after `a`"] {
            assert!(!first.is_kept_by(&of(Kind::OutOfBounds, other)), "{other}");
        }
    }
}

//! What a test makes of the undefined behaviour that the emulator saw in its kernels.

use emulator::{Hazard, HazardKind};

use crate::case::Test;
use crate::provider::custom::HAZARDS;
use crate::results::{Cause, Kind};
use crate::run::protocol::{Completion, NotPassed};

/// Adds the hazards of the kernels that have just run to how their test ended. Each launch has its step as its tag.
pub(super) fn add(ended: Result<Completion, NotPassed>, test: &Test) -> Result<Completion, NotPassed> {
    let mut found = Completion::default();
    for hazard in emulator::take_hazards() {
        let is_doubtful = hazard.kind == HazardKind::AbsentLane;
        let kind = if is_doubtful { HazardKind::ShuffleMask } else { hazard.kind };
        let is_allowed = hazard.tag.is_some_and(|step| test.steps[step].config.allows(kind));
        match (is_allowed, is_doubtful) {
            (true, true) => {}
            (true, false) => found.notes.push(format!("allowed by `allow: [{}]`: {}", word(kind), hazard.message)),
            (false, true) => found.causes_of_nan.push(failure(hazard, None)),
            (false, false) => found.faults.push(failure(hazard, Some(kind))),
        }
    }
    match (ended, found.faults.first()) {
        (Ok(mut completion), _) => {
            completion.faults.extend(found.faults);
            Ok(Completion { notes: found.notes, causes_of_nan: found.causes_of_nan, ..completion })
        }
        (Err(stop), None) => Err(stop),
        (Err(stop), Some(hazard)) if stop.kind.precedence() < Kind::Hazard.precedence() => {
            Err(NotPassed { message: format!("{}. Before that: {}", stop.message, hazard.message), ..stop })
        }
        (Err(stop), Some(hazard)) => {
            Err(NotPassed { message: format!("{}. After that: {}", hazard.message, stop.message), ..hazard.clone() })
        }
    }
}

/// `remedy` is the kind whose word in `allow` would let the values decide.
fn failure(Hazard { message, source, buffer, tag, .. }: Hazard, remedy: Option<HazardKind>) -> NotPassed {
    let advice = remedy.map(|kind| format!(" (`allow: [{}]` in a `kernel` makes this a note)", word(kind)));
    let cause = Cause { source: Some(source), tensor: buffer.map(str::to_owned), ..Cause::default() };
    NotPassed {
        cause: Box::new(cause),
        step: tag,
        ..NotPassed::fail(Kind::Hazard, message + &advice.unwrap_or_default())
    }
}

fn word(kind: HazardKind) -> &'static str {
    HAZARDS.iter().find(|(_, known)| *known == kind).map_or("", |(word, _)| word)
}

//! The measured parts of `docs/internals/mutations.md`.

use super::allclose::TOLERANCES;
use super::suite::Outcome;
use crate::page::{self, table};

pub(super) struct Measured<'a> {
    /// Kernels, then doubles.
    pub faults: [&'a [Outcome]; 2],
    pub twins: [&'a [Outcome]; 2],
    pub variants: &'a [Outcome],
}

pub(super) fn check(measured: &Measured) {
    let tables = [
        ("counts", counts(measured)),
        ("kernels", faults(measured.faults[0])),
        ("doubles", faults(measured.faults[1])),
        ("variants", variants(measured.variants)),
    ];
    page::check("mutations", &tables);
}

fn counts(measured: &Measured) -> String {
    let row = |judge: String, fails: &dyn Fn(&Outcome) -> bool| {
        let share = |suites: &[&[Outcome]]| {
            let outcomes = || suites.iter().copied().flatten();
            format!("{} of {}", outcomes().filter(|outcome| fails(outcome)).count(), outcomes().count())
        };
        [judge, share(&measured.faults), share(&[measured.variants]), share(&measured.twins)]
    };
    let others = TOLERANCES
        .iter()
        .enumerate()
        .map(|(index, tolerance)| row(format!("`allclose`, {}", tolerance.name()), &|outcome| alarms(outcome)[index]));
    let head = ["judge", "faults caught", "false alarms on correct variants", "false alarms on healthy twins"];
    table(&head, [row("this harness".to_owned(), &Outcome::failed)].into_iter().chain(others))
}

fn faults(outcomes: &[Outcome]) -> String {
    table(&["case", "fault", "kind", "missed by `allclose` at"], outcomes.iter().map(|outcome| listed(outcome, false)))
}

fn variants(outcomes: &[Outcome]) -> String {
    table(&["case", "variant", "result", "failed by `allclose` at"], outcomes.iter().map(|it| listed(it, true)))
}

/// The last cell names the tolerances whose alarm is `wrong`.
fn listed(outcome: &Outcome, wrong: bool) -> [String; 4] {
    let judged = TOLERANCES.iter().zip(alarms(outcome));
    let misled: Vec<String> = judged.filter(|&(_, alarm)| alarm == wrong).map(|(it, _)| it.name()).collect();
    let Outcome { case, end, .. } = outcome;
    [format!("`{}`", case.id()), case.description.clone(), format!("`{end}`"), misled.join(", ")]
}

fn alarms(outcome: &Outcome) -> [bool; TOLERANCES.len()] {
    outcome.allclose.unwrap_or_else(|| panic!("{} left no output to compare: {}", outcome.case.id(), outcome.message))
}

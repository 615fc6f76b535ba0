//! The tests that differ only in the value of one sweep name.

use crate::case::{Launch, Test};

pub(crate) struct Subject {
    pub case: String,
    /// Without the launch mode, and with `*` for the value.
    pub id: String,
    /// Of its launch modes, the one that takes the most memory.
    pub launch: Launch,
    /// Of the values that the case itself has.
    pub smallest: u32,
}

impl Subject {
    pub(crate) fn holds(&self, test: &Test, name: &str) -> bool {
        test.launch == self.launch && masked(test, name).is_some_and(|(id, _)| id == self.id)
    }
}

/// An `all` is left out, since each of its algorithms has an answer of its own.
pub(crate) fn subjects(tests: &[Test], name: &str) -> Vec<Subject> {
    let mut subjects: Vec<Subject> = Vec::new();
    for (test, (id, value)) in tests.iter().filter(|test| !test.is_all()).filter_map(|it| Some((it, masked(it, name)?)))
    {
        match subjects.iter_mut().find(|known| known.id == id) {
            Some(known) => (known.launch, known.smallest) = (known.launch.max(test.launch), known.smallest.min(value)),
            None => subjects.push(Subject { case: test.case.name.clone(), id, launch: test.launch, smallest: value }),
        }
    }
    subjects
}

fn masked(test: &Test, name: &str) -> Option<(String, u32)> {
    let (head, labels) = test.problem_id.strip_suffix(']')?.rsplit_once('[')?;
    let value = labels.split(',').find_map(|label| label.strip_prefix(name)?.strip_prefix('='))?.parse().ok()?;
    let mask = |label: &str| match label.split_once('=') {
        Some((key, _)) if key == name => format!("{key}=*"),
        _ => label.to_owned(),
    };
    let labels: Vec<String> = labels.split(',').map(mask).collect();
    Some((format!("{head}[{}]::{}", labels.join(","), test.algorithm()), value))
}

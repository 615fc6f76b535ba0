//! For a terminal.

use super::{Changes, words};
use crate::report::{and_others, count_of, one_line};

const MOST_ENTRIES: usize = 100;
const MOST_ENTRIES_AFTER_A_SUMMARY: usize = 5;

impl Changes<'_> {
    /// The overview, then the first entries of each sort.
    pub(crate) fn text(&self) -> String {
        self.text_with(MOST_ENTRIES, false)
    }

    /// The same in short, without what the summary of the new run has told.
    pub(crate) fn text_after_summary(&self) -> String {
        self.text_with(MOST_ENTRIES_AFTER_A_SUMMARY, true)
    }

    fn text_with(&self, most: usize, failures_are_told: bool) -> String {
        let (sections, setups) = (self.sections(), self.setup_lines());
        let mut lines = vec![format!("what changed: {}", self.headline())];
        for (what, counts, changes) in &sections {
            lines.push(format!("  {}", words::heading(*what, *counts, changes.len())));
            lines.extend(Self::by_model(changes).iter().map(|line| format!("    {line}")));
        }
        lines.extend((!setups.is_empty()).then(|| "driver and libraries:".to_owned()));
        lines.extend(setups.iter().map(|line| format!("  {line}")));
        lines.extend(self.notes().iter().map(|note| format!("note: {note}")));
        for (what, _, changes) in &sections {
            lines.extend([String::new(), format!("{}:", words::title(*what))]);
            let entries = self.entries(*what, changes);
            for entry in entries.iter().take(most) {
                lines.push(format!("  {} on {}{}", entry.change.id, entry.change.place(), and_others(entry.others())));
                if failures_are_told && entry.is_a_failure() {
                    lines.push(format!("    {}", words::ends(entry.change)));
                } else {
                    lines.extend(self.lines(entry).iter().map(|line| format!("    {line}")));
                }
            }
            let rest = entries.len().saturating_sub(most);
            lines.extend((rest > 0).then(|| format!("  and {}, which the JSON lists", count_of(rest, "other"))));
        }
        lines.iter().map(|line| one_line(line) + "\n").collect()
    }
}

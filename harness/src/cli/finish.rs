//! The end of every command that leaves a run's folder: its reports, its summary and its exit code.

use std::collections::HashSet;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::PathBuf;

use super::exit::{Exit, Failure};
use super::print;
use crate::commands::known::{self, KnownFailures};
use crate::report::{Changes, Faults, console, html, json, junit};
use crate::results::Run;
use crate::results::compare::{FailOn, Word, fail_regressions};
use crate::results::folder::{self, RESULTS, RunFolder};

#[derive(clap::Args)]
pub(super) struct FinishFlags {
    /// An earlier run's folder or its results.json, to say what has changed since
    #[arg(long, value_name = "RUN")]
    baseline: Option<PathBuf>,
    /// Further changes since the baseline that make it exit with 1, beside failing, unsupported and missing; no-missing drops that one
    #[arg(long, value_delimiter = ',', value_name = "WORDS", value_parser = Word::parser(), allow_hyphen_values = true)]
    #[arg(requires = "baseline")]
    fail_on: Vec<Word>,
    /// A list of the failures that are expected, each with its reason
    #[arg(long, value_name = "FILE")]
    known_failures: Option<PathBuf>,
}

pub(super) struct Finish {
    baseline: Option<Run>,
    fail_on: FailOn,
    known: Option<KnownFailures>,
}

impl FinishFlags {
    /// Reads the files that the flags name, so that a wrong one is known before anything runs.
    pub(super) fn read(&self) -> Result<Finish, Failure> {
        let baseline = self.baseline.as_deref().map(folder::load).transpose();
        Ok(Finish {
            baseline: baseline.map_err(|error| Failure::usage(format!("--baseline: {error}")))?,
            fail_on: FailOn::new(&self.fail_on),
            known: self.known_failures.as_deref().map(KnownFailures::read).transpose().map_err(Failure::usage)?,
        })
    }
}

impl Finish {
    pub(super) fn conclude(&self, run: Run, folder: &RunFolder, json: bool) -> Result<Exit, Failure> {
        self.conclude_with(run, folder, json, |_| Ok(()))
    }

    pub(super) fn may_be_known(&self, id: &str) -> bool {
        self.known.as_ref().is_some_and(|known| known.mentions(id))
    }

    /// `leave_replays` sees the run once the baseline and the known failures have made their own failures.
    pub(super) fn conclude_with(
        &self,
        mut run: Run,
        folder: &RunFolder,
        json: bool,
        leave_replays: impl FnOnce(&mut Run) -> io::Result<()>,
    ) -> Result<Exit, Failure> {
        if let Some(baseline) = &self.baseline {
            fail_regressions(baseline, &mut run, &self.fail_on.criteria);
        }
        let idle_entries = self.known.as_ref().map(|known| known.apply(&mut run)).unwrap_or_default();
        known::suggest(&mut run);
        let replays = leave_replays(&mut run);

        let faults = Faults::of(&run);
        let changes = self.baseline.as_ref().map(|baseline| Changes::between(baseline, &run, &faults, &self.fail_on));
        let written = write_reports(folder, &run, &faults, changes.as_ref()).and(replays);
        let printed = if json {
            print_run(&run)
        } else {
            let changes = changes.as_ref().map(|it| format!("\n{}\n", it.text_after_summary()));
            let summary = console::summary(&run, &faults, &idle_entries);
            print(&format!("{summary}{}reports: {}\n", changes.unwrap_or_default(), folder.path.display()))
        };
        let regressions = changes.as_ref().map(Changes::regressions_without_a_failure).unwrap_or_default();
        let unproven = changes.as_ref().map(Changes::unproven).unwrap_or_default();
        let exit = match Exit::of(&run) {
            Exit::Passed if !regressions.is_empty() => Ok(Exit::TestFailed),
            Exit::Passed if !unproven.is_empty() => Err(Failure::machine(unproven.join("\nerror: "))),
            exit => Ok(exit),
        };

        // No test case is red for these, so JUnit gets them as an error of the run as a whole.
        run.unmet.extend(unproven.into_iter().chain(regressions));
        let written = write_junit(folder, &run).and(written);
        let unwritable =
            |error| Failure::machine(format!("cannot write the report in {}: {error}", folder.path.display()));
        printed.and(written.map_err(unwritable)).and(exit)
    }
}

fn write_reports(folder: &RunFolder, run: &Run, faults: &Faults, changes: Option<&Changes>) -> io::Result<()> {
    let (results, page) = rayon::join(
        || folder.write(RESULTS, |file| json::write(file, run)),
        || folder.write("index.html", |file| html::write(file, run, faults, changes)),
    );
    results.and(page)?;
    if let Some(changes) = changes {
        folder.write("changes.md", |file| file.write_all(changes.markdown().as_bytes()))?;
        folder.write("changes.json", |file| json::write(file, &changes.json()))?;
    }
    let mut seen = HashSet::new();
    let entries = run.results.iter().filter_map(|result| result.suggestion());
    let mut entries = entries.filter(|&entry| seen.insert(entry)).peekable();
    if entries.peek().is_none() {
        return Ok(());
    }
    folder.write(console::SUGGESTIONS, |file| {
        ["known_failures:"].into_iter().chain(entries).try_for_each(|line| writeln!(file, "{line}"))
    })
}

fn write_junit(folder: &RunFolder, run: &Run) -> io::Result<()> {
    junit::files(run)
        .try_for_each(|made| made.and_then(|(name, xml)| folder.write(&name, |file| file.write_all(xml.as_bytes()))))
}

/// As `print_json_line`, without holding the text of a large run in memory.
fn print_run(run: &Run) -> Result<(), Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    let written = serde_json::to_writer(&mut out, run).map_err(io::Error::from);
    match written.and_then(|()| writeln!(out)).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::machine(format!("cannot print: {error}"))),
        _ => Ok(()),
    }
}

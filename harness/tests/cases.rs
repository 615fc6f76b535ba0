//! The shipped cases as tests of `cargo test` and nextest, one for each test and device, or pair of devices.
//!
//! `HARNESS_CASES` names other cases, and `HARNESS_FLAGS` adds flags such as `--emulate` or `--toolkit`.

mod support;

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::{Arc, OnceLock};

use harness::Listed;
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use serde_json::Value;
use support::{HARNESS, repository, text};

/// Past this many, naming each test would make too long a command line.
const MOST_NAMED: usize = 500;
const PEER: &str = "::peer=";

/// The results of each trial, of which an `all` has several.
type Results = HashMap<String, Vec<Value>>;

fn main() -> ExitCode {
    if env::args().nth(1).as_deref() == Some(harness::WORKER_COMMAND) {
        return harness::main();
    }
    let arguments = Arguments::from_args();
    match trials(&arguments) {
        Ok(trials) => libtest_mimic::run(&arguments, trials).exit_code(),
        Err(message) => {
            eprintln!("{message}");
            ExitCode::FAILURE
        }
    }
}

fn trials(arguments: &Arguments) -> Result<Vec<Trial>, String> {
    // nextest starts this program once for each test, and the others are of no interest then.
    let one = arguments.filter.as_deref().filter(|_| arguments.exact);
    let one = one.and_then(|name| name.rsplit_once(PEER).map_or(name, |(start, _)| start).rsplit_once("::"));
    env::set_current_dir(repository()).map_err(|error| error.to_string())?;
    let known = harness::list(&words(one.iter().flat_map(|(id, _)| ["--exact", "--filter", id]))?);
    // A filter that matches nothing is an error to the harness, but the name may be that of another target's test.
    let known = if one.is_some() { known.or_else(|_| harness::list(&words([])?)) } else { known }?;
    let name = |test: &Listed| {
        let emulated = if test.is_emulated { "-emulated" } else { "" };
        format!("{}::{}{emulated}{}", test.id, test.device, peer(test.peer.as_deref()))
    };
    let is_selected =
        |test: &&Listed| !arguments.is_filtered_out(&Trial::test(name(test), || Ok(())).with_ignored_flag(true));
    let selected: Arc<[Listed]> = known.iter().filter(is_selected).cloned().collect();
    // `--device` would refuse the one device that a machine with no GPU emulates unasked.
    let names_devices = known.iter().any(|test| test.device != known[0].device);

    // One run serves all trials, since it shares references and keeps a worker on each GPU.
    let results = Arc::new(OnceLock::new());
    let trial = |test: &Listed| {
        let (results, selected) = (Arc::clone(&results), Arc::clone(&selected));
        let key = format!("{}::{}{}", test.id, test.device, peer(test.peer.as_deref()));
        let judge = move || {
            completion(
                results.get_or_init(|| run(&selected, names_devices)).as_ref()?.get(&key).ok_or("it has no result")?,
            )
        };
        Trial::ignorable_test(name(test), judge).with_ignored_flag(test.is_skipped)
    };
    Ok(known.iter().map(trial).collect())
}

/// The end of the name of a test or a result that has a peer.
fn peer(id: Option<&str>) -> String {
    id.map(|peer| format!("{PEER}{peer}")).unwrap_or_default()
}

fn run(selected: &[Listed], names_devices: bool) -> Result<Results, String> {
    let reports = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("cases");
    std::fs::create_dir_all(&reports).map_err(|error| error.to_string())?;
    let folder = tempfile::tempdir_in(reports).map_err(|error| error.to_string())?;
    let mut flags = vec!["--json", "--exact", "--report-dir", folder.path().to_str().ok_or("the path is not UTF-8")?];
    if selected.len() <= MOST_NAMED {
        flags.extend(selected.iter().flat_map(|test| ["--filter", &test.id]));
    }
    if selected.len() <= MOST_NAMED && names_devices {
        flags.extend(selected.iter().flat_map(|test| ["--device", &test.device]));
        flags.extend(selected.iter().filter_map(|test| test.peer.as_deref()).flat_map(|peer| ["--device", peer]));
    }
    let record: Value = serde_json::from_str(&printed_by_a_run(flags)?).map_err(|error| error.to_string())?;
    if record["complete"] != true || record["unmet"].is_array() {
        return Err(format!("the run did not finish, or missed what it required: {}", record["unmet"]));
    }
    let mut results = Results::new();
    for result in record["results"].as_array().into_iter().flatten() {
        let id = result["listed_as"].as_str().unwrap_or(text(result, "id"));
        results
            .entry(format!("{id}::{}{}", text(result, "device"), peer(result["peer"].as_str())))
            .or_default()
            .push(result.clone());
    }
    if results.values().flatten().any(|result| result["status"] == "fail") {
        // The replay commands point into it.
        drop(folder.keep());
    }
    Ok(results)
}

fn completion(results: &[Value]) -> Result<Completion, Failed> {
    let with = |status: &'static str| results.iter().filter(move |result| result["status"] == status);
    let describe = |it: &Value| {
        format!("{}: {}: {}\nreplay: {}", text(it, "id"), text(it, "kind"), text(it, "message"), text(it, "replay"))
    };
    let failures: Vec<String> = with("fail").map(describe).collect();
    match (failures.is_empty(), with("pass").next()) {
        (false, _) => Err(failures.join("\n").into()),
        (true, Some(_)) => Ok(Completion::Completed),
        (true, None) => Ok(Completion::ignored_with(text(&results[0], "message"))),
    }
}

/// The cases and these flags, then the user's.
fn words<'a>(flags: impl IntoIterator<Item = &'a str>) -> Result<Vec<String>, String> {
    let cases = env::var("HARNESS_CASES").unwrap_or_else(|_| "cases".into());
    let more = shlex::split(&env::var("HARNESS_FLAGS").unwrap_or_default()).ok_or("HARNESS_FLAGS has an open quote")?;
    Ok([cases].into_iter().chain(flags.into_iter().map(str::to_owned)).chain(more).collect())
}

/// Or else its complaint, if it printed nothing.
fn printed_by_a_run(flags: Vec<&str>) -> Result<String, String> {
    let output = Command::new(HARNESS).arg("run").args(words(flags)?).output();
    match output.map_err(|error| error.to_string())? {
        output if output.status.success() || !output.stdout.is_empty() => {
            Ok(String::from_utf8_lossy(&output.stdout).into())
        }
        output => Err(String::from_utf8_lossy(&output.stderr).into()),
    }
}

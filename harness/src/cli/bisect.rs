//! `harness bisect`.

use std::path::{Path, PathBuf};

use super::exit::{Exit, Failure};
use super::flags::{MachineFlags, Selection};
use super::{plan, print, print_json_line};
use crate::case::{Overrides, Test};
use crate::commands::bisect::{self, Component, Error, Request};
use crate::results::compare::Criterion;
use crate::run::Interrupt;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Case files, or folders of them
    #[arg(required_unless_present = "probe", value_name = "PATH")]
    paths: Vec<String>,
    /// What the versions are of. Not needed for folders or runs
    #[arg(long, ignore_case = true)]
    component: Option<Component>,
    /// A version, folder or run at which the tests are good. To find a fix, the newer one [default: the first version]
    #[arg(long, value_name = "VERSION")]
    good: Option<String>,
    /// A version, folder or run at which they are bad [default: the last version]
    #[arg(long, value_name = "VERSION")]
    bad: Option<String>,
    /// Version numbers, or folders from old to new [default: every release]
    #[arg(long, value_delimiter = ',', value_name = "V,V,…")]
    versions: Vec<String>,
    /// What makes a version bad [default: failing,unsupported; with --arch, engine]
    #[arg(long, value_delimiter = ',')]
    until: Vec<Criterion>,
    /// Tries every version, and reports each change between good and bad
    #[arg(long)]
    scan: bool,
    /// How many clean probes make a version good [default: 1, or 8 once the fault proves flaky]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    repeat: Option<u16>,
    /// A shell command that installs the kernel driver {}, also in $HARNESS_DRIVER_VERSION. It may reboot
    #[arg(long, value_name = "COMMAND")]
    switch: Option<String>,
    /// Only plans with cuDNN for this GPU model, with no GPU
    #[arg(long, value_name = "sm_90", conflicts_with_all = RUNS_ONLY)]
    arch: Option<String>,
    /// Only plans with cuDNN for the GPU in this profile
    #[arg(long, value_name = "FILE", conflicts_with_all = RUNS_ONLY)]
    profile: Option<String>,
    /// Where to keep the probes and the answer [default: a folder under reports/ named after the arguments]
    #[arg(long, value_name = "DIR")]
    report_dir: Option<PathBuf>,
    /// Prints the answer again if --report-dir holds a finished bisection. An unfinished one always goes on
    #[arg(long)]
    resume: bool,
    /// Prints the answer as JSON
    #[arg(long)]
    json: bool,
    /// Makes this process a probe
    #[arg(long, hide = true, exclusive = true)]
    probe: Option<PathBuf>,
    #[command(flatten)]
    passed: Box<Passed>,
}

const RUNS_ONLY: [&str; 7] = ["emulate", "device", "switch", "timeout", "host_memory", "require", "faults_under_mps"];

/// Kept as text. The command that gets them checks them.
#[derive(clap::Args)]
#[command(next_help_heading = "Passed on to each probe, as in `harness run`")]
struct Passed {
    /// The versions of the components that are held fixed
    #[arg(long, value_name = "SPEC")]
    toolkit: Option<String>,
    /// Takes versions from this folder of wheels, and not through pip
    #[arg(long, value_name = "DIR")]
    wheels: Option<PathBuf>,
    /// Uses emulated devices
    #[arg(long, value_delimiter = ',', value_name = "sm_75,sm_90")]
    emulate: Vec<String>,
    /// Uses only these GPUs
    #[arg(long, value_name = "0,GPU-…")]
    device: Vec<String>,
    /// Keeps the tests whose id contains this
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,
    /// Leaves out the tests whose id contains this
    #[arg(long, value_name = "TEXT")]
    skip: Vec<String>,
    /// Makes --filter and --skip match whole ids
    #[arg(long)]
    exact: bool,
    /// Keeps the cases that have one of these tags
    #[arg(long)]
    tag: Vec<String>,
    /// The seed of all generated data
    #[arg(long)]
    seed: Option<String>,
    /// The time limit of each test
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<String>,
    /// Host memory for references
    #[arg(long, value_name = "8GiB")]
    host_memory: Option<String>,
    /// A version is untestable on a machine that lacks this
    #[arg(long, value_name = "gpus=8")]
    require: Vec<String>,
    /// Runs cases that fault on purpose even under MPS
    #[arg(long)]
    faults_under_mps: bool,
}

pub(super) fn run(args: &Args) -> Result<Exit, Failure> {
    if let Some(order) = &args.probe {
        return probe(order);
    }
    let request = args.request();
    let chosen = [request.paths.clone(), request.choice.clone()].concat();
    let words = [chosen.clone(), request.flags.clone(), each("emulate", &request.emulate)].concat();
    if request.plans { parse::<plan::Args>(&words).map(drop) } else { parse::<super::run::Args>(&words).map(drop) }?;
    let tests = parse::<Selection>(&chosen)?.tests(Overrides { unpin: true, ..Overrides::default() })?;
    if tests.is_empty() {
        return Err(Selection::nothing_selected());
    }
    learn_headers(&request, &tests)?;
    let answer = bisect::bisect(request, &tests, args.report_dir.as_deref(), args.resume).map_err(|error| {
        let exit = match error {
            Error::Usage(_) => Exit::Usage,
            Error::Machine(_) => Exit::Machine,
            Error::Signal(signal) => Exit::Signal(signal),
        };
        Failure { exit, message: error.to_string() }
    })?;
    if args.json { print_json_line(&answer) } else { print(&answer.text()) }?;
    Ok(if answer.found { Exit::Passed } else { Exit::TestFailed })
}

/// A kernel's headers are among the cases, which must not change while a bisection lasts. Any of its NVRTCs can name them.
fn learn_headers(request: &Request, tests: &[Test]) -> Result<(), Failure> {
    let end = request.good.as_ref().or(request.versions.first());
    let of_the_end = match end {
        Some(folder) if Path::new(folder).exists() => Some(folder.clone()),
        Some(version) if request.component == Some(Component::Nvrtc) => Some(format!("nvrtc={version}")),
        _ => None,
    };
    let wheels = request.wheels.as_ref().map(|folder| folder.display().to_string());
    for toolkit in [request.toolkit.clone(), of_the_end] {
        if tests.iter().any(Test::has_unknown_headers) {
            let flags = parse::<MachineFlags>(&[each("toolkit", &toolkit), each("wheels", &wheels)].concat())?;
            // The probes report a toolkit that is not to be had.
            if let Ok((launcher, _toolkit)) = flags.launcher(tests, Interrupt::default()) {
                launcher.learn_headers(tests, &[]).map_err(Failure::machine)?;
            }
        }
    }
    Ok(())
}

fn probe(order: &Path) -> Result<Exit, Failure> {
    match bisect::take_order(order).map_err(Failure::machine)?.split_first() {
        Some((command, words)) if command == "plan" => plan::run(&parse(words)?),
        other => super::run::run(&parse(other.map_or(&[], |(_, words)| words))?),
    }
}

fn parse<T: clap::Args>(words: &[String]) -> Result<T, Failure> {
    let matches = T::augment_args(clap::Command::new("harness").no_binary_name(true)).try_get_matches_from(words);
    matches.and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
        Failure::usage(error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "))
    })
}

fn each<'a>(flag: &str, values: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    values.into_iter().map(|value| format!("--{flag}={value}")).collect()
}

impl Args {
    fn request(&self) -> Request {
        let (passed, plans) = (&self.passed, self.arch.is_some() || self.profile.is_some());
        let switch = |flag: &str, is_on: bool| Vec::from_iter(is_on.then(|| format!("--{flag}")));
        let usual = if plans { &[Criterion::Engine][..] } else { &[Criterion::Failing, Criterion::Unsupported] };
        let choice = [
            each("filter", &passed.filter),
            each("skip", &passed.skip),
            each("tag", &passed.tag),
            switch("exact", passed.exact),
        ];
        let flags = [
            each("arch", &self.arch),
            each("profile", &self.profile),
            each("device", &passed.device),
            each("seed", &passed.seed),
            each("timeout", &passed.timeout),
            each("host-memory", &passed.host_memory),
            each("require", &passed.require),
            switch("faults-under-mps", passed.faults_under_mps),
        ];
        Request {
            paths: self.paths.clone(),
            choice: choice.concat(),
            flags: flags.concat(),
            emulate: passed.emulate.clone(),
            toolkit: passed.toolkit.clone(),
            wheels: passed.wheels.clone(),
            plans,
            component: self.component,
            good: self.good.clone(),
            bad: self.bad.clone(),
            versions: self.versions.clone(),
            until: if self.until.is_empty() { usual.to_vec() } else { self.until.clone() },
            scan: self.scan,
            repeat: self.repeat.unwrap_or(1).into(),
            switch: self.switch.clone(),
        }
    }
}

//! `harness bundle`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgMatches, Args as _, Command, FromArgMatches};

use super::exit::{Exit, Failure};
use super::flags::{self, MachineFlags};
use super::{print, print_json_line};
use crate::case::Overrides;
use crate::commands::bundle::{self, Archive, Bundle, Replayed, Subject};
use crate::run::Interrupt;
use crate::yaml::parse_size;

const DEVICE_FLAGS: [&str; 2] = ["device", "emulate"];

#[derive(clap::Args)]
pub(super) struct Args {
    /// A failure's folder or its case.yaml, a run's folder, or a case file that fails
    #[arg(value_name = "FAILURE")]
    failure: PathBuf,
    /// The archive to write, which must not exist [default: a .tar.gz named after the case]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Chooses among several failures or tests by a part of the id, which ends with the device in a run
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Leaves the tensors out if they take more than this before compression
    #[arg(long, value_name = "SIZE", default_value = "512MiB", value_parser = parse_size)]
    tensor_limit: u64,
    /// The time limit of the replay, in place of the case's own
    #[arg(long, value_name = "SECONDS", value_parser = flags::seconds)]
    timeout: Option<Duration>,
    /// Prints what was packed as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    machine: GivenFlags,
}

pub(super) fn run(args: &Args) -> Result<Exit, Failure> {
    let interrupt = Interrupt::on_signals().map_err(Failure::machine)?;
    let ended = pack(args, &interrupt);
    interrupt.signal().map_or(ended, |signal| Ok(Exit::Signal(signal)))
}

fn pack(args: &Args, interrupt: &Interrupt) -> Result<Exit, Failure> {
    let overrides = Overrides { timeout: args.timeout, ..args.machine.over(&[])?.overrides() };
    let subject = Subject::find(&args.failure, args.filter.as_deref(), overrides)?;
    let out = args.out.clone().unwrap_or_else(|| subject.archive_name().into());
    Archive::check(&out)?;
    let scratch = tempfile::Builder::new().prefix("harness-bundle-").tempdir().map_err(bundle::Error::Scratch)?;

    let recorded = subject.recorded.as_ref().map(|it| it.flags(scratch.path())).transpose()?.unwrap_or_default();
    let flags = args.machine.over(&recorded)?;
    let replayed = match flags.probe(&subject.tests, interrupt.clone()) {
        Ok((machine, _toolkit)) => {
            for notice in machine.notices().chain([format!("Replaying {}", subject.id())]) {
                let _ = writeln!(io::stderr(), "{notice}");
            }
            Ok(Replayed::run(&subject, machine, flags.limits(), args.tensor_limit, scratch.path())?)
        }
        // A GPU that has gone since the failure is all the more reason for a report.
        Err(failure) if subject.recorded.is_some() && !args.machine.chooses_any() => Err(failure.message),
        Err(failure) => return Err(failure),
    };
    let (tensor_limit, host_memory) = (args.tensor_limit, flags.limits().host_memory);
    let bundle = Bundle { subject: &subject, replayed, tensor_limit, host_memory };
    let packed = bundle.write(&out, scratch.path(), interrupt)?;
    if args.json { print_json_line(&packed) } else { print(&packed.to_string()) }?;
    Ok(Exit::Passed)
}

impl From<bundle::Error> for Failure {
    fn from(error: bundle::Error) -> Self {
        use bundle::Error::{Exists, Interrupted, NoFailure, Scratch, Subject, Write};
        match error {
            Subject(_) | Exists(_) => Self::usage(error),
            NoFailure(_) | Scratch(_) | Write(..) | Interrupted => Self::machine(error),
        }
    }
}

/// The machine's flags as they were typed, so that the run's own can stand in for the others.
pub(super) struct GivenFlags(ArgMatches);

impl GivenFlags {
    fn chooses_any(&self) -> bool {
        DEVICE_FLAGS.iter().chain(&["toolkit"]).any(|name| self.0.contains_id(name))
    }

    pub(super) fn over(&self, recorded: &[(&str, String)]) -> Result<MachineFlags, Failure> {
        let is_open = |name: &str| match DEVICE_FLAGS.contains(&name) {
            true => !DEVICE_FLAGS.iter().any(|name| self.0.contains_id(name)),
            false => !self.0.contains_id("toolkit"),
        };
        let words = recorded.iter().filter(|(name, _)| is_open(name)).map(|(name, value)| format!("--{name}={value}"));
        let parsed = MachineFlags::augment_args(Command::new("run").no_binary_name(true)).try_get_matches_from(words);
        let mut flags = parsed.and_then(|matches| MachineFlags::from_arg_matches(&matches)).map_err(|error| {
            Failure::usage(format!("the run's replay command is wrong; give --device or --emulate. {}", error.kind()))
        })?;
        flags.update_from_arg_matches(&self.0).map_err(Failure::usage)?;
        Ok(flags)
    }
}

impl FromArgMatches for GivenFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| *self = given)
    }
}

impl clap::Args for GivenFlags {
    fn augment_args(command: Command) -> Command {
        MachineFlags::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        MachineFlags::augment_args_for_update(command)
    }
}

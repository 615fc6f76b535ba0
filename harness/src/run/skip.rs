//! The tests whose end is known before they run.

use std::fs;
use std::sync::LazyLock;

use oracle::Check;

use super::protocol::NotPassed;
use super::supervisor::tensor_bytes;
use super::{Device, Machine, peers};
use crate::case::{self, Launch, Test};
use crate::provider::Library;
use crate::results::{Kind, Status};

/// A few seconds of the emulator's time for each launch.
const MOST_EMULATED_MULTIPLY_ADDS: u128 = 1 << 26;
/// What each second of a raised timeout adds for a test that is checked by checksum. Sums of one term are the slowest.
const EMULATED_PER_SECOND: u128 = 1 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub host_memory: u64,
    /// Whether to run cases that expect an error under MPS, where it would hit every client.
    pub faults_under_mps: bool,
}

/// Why this test will not run on this device, if that is already known.
pub(crate) fn known_stop(test: &Test, device: &Device, machine: &Machine, limits: Limits) -> Option<NotPassed> {
    cannot_run(test, device, machine, limits).or_else(|| too_big(test, device, limits))
}

/// The same, leaving its size aside.
pub(super) fn cannot_run(test: &Test, device: &Device, machine: &Machine, limits: Limits) -> Option<NotPassed> {
    let unsupported = || {
        test.steps.iter().enumerate().find_map(|(index, step)| {
            let uncapturable = step.problem.operation.uncapturable().filter(|_| test.launch == Launch::Graph);
            let stop = match uncapturable {
                Some(part) => NotPassed::skip(Kind::Unsupported, format!("a graph cannot capture {part}")).at(index),
                None => NotPassed::from(step.provider().check(&step.algorithm.selector, device.arch).err()?).at(index),
            };
            Some(if test.case.expect.supported { expected_support(stop) } else { stop })
        })
    };
    // A case that requires some version of the library that it tests does not excuse a GPU that lacks the library.
    let is_required =
        |library: &Library| !device.record.emulated && test.case.requires.libraries().any(|it| it == *library);
    let lacking = test.libraries().filter(is_required).find_map(|library| unusable(library, device, machine));
    lacking
        .or_else(|| unmet_requirement(test, device, machine, limits))
        .or_else(|| test.libraries().find_map(|library| unusable(library, device, machine)))
        .or_else(unsupported)
}

/// What a stop means for a test that has to be supported.
pub(super) fn expected_support(stop: NotPassed) -> NotPassed {
    if (stop.status, stop.kind) != (Status::Skip, Kind::Unsupported) {
        return stop;
    }
    NotPassed { status: Status::Fail, message: format!("support was expected, but {}", stop.message), ..stop }
}

fn unmet_requirement(test: &Test, device: &Device, machine: &Machine, limits: Limits) -> Option<NotPassed> {
    let endangers_others = device.under_mps && test.case.expect.faults() && !limits.faults_under_mps;
    let unmet = test.case.requires.unmet(&case::Machine {
        arch: device.arch,
        gpus: machine.visible_devices,
        memory: device.record.memory,
        driver: &device.record.driver,
        library_version: &|library| machine.versions.get(&library)?.as_deref().ok(),
    });
    let is_alone = test.case.sees_all_gpus && device.record.uuid.starts_with("MIG-");
    let unmet = unmet
        .or_else(|| peers::lacks_peer(test, device, machine))
        .or_else(|| overdraws_host(test, device))
        .or_else(|| is_alone.then(|| "the case is to see all GPUs, and a MIG instance sees none other".to_owned()));
    let mps = "the case faults on purpose, which under MPS hits every client (--faults-under-mps runs it)";
    unmet.or_else(|| endangers_others.then(|| mps.to_owned())).map(|message| NotPassed::skip(Kind::Requires, message))
}

/// Such a request can succeed, or take all of the host's memory before it is refused.
fn overdraws_host(test: &Test, device: &Device) -> Option<String> {
    let total = device.record.memory;
    let held = test.steps.iter().map(|step| u128::from(step.problem.operation.held_bytes(total))).sum::<u128>();
    let message =
        "the case allocates more than the GPU's memory, which on an integrated GPU or under WSL2 takes the host's";
    (device.spills_to_host && held * test.launch.streams() as u128 > total.into()).then(|| message.to_owned())
}

pub(super) fn unusable(library: Library, device: &Device, machine: &Machine) -> Option<NotPassed> {
    let found = machine.launcher.libraries.get(&library);
    match (found, device.record.emulated, machine.versions.get(&library)) {
        (_, true, _) if library != Library::Nvrtc && !found.is_some_and(|found| found.is_double) => {
            let found = found.map_or_else(String::new, |found| format!(": found {}", found.path.display()));
            Some(NotPassed::skip(
                Kind::Emulated,
                format!("{library} runs only on a physical GPU, and this one is emulated{found}"),
            ))
        }
        (None, ..) => Some(NotPassed::skip(Kind::Unavailable, format!("{library} was not found"))),
        (Some(found), false, _) if found.is_double => {
            let message = format!("this {library} is a test double, for emulated devices: {}", found.path.display());
            Some(NotPassed::skip(Kind::Unavailable, message))
        }
        (_, _, Some(Err(flaw))) => Some(NotPassed::skip(Kind::Unavailable, &flaw.message)),
        _ => None,
    }
}

/// The host memory that it takes to check the test.
pub(super) fn host_bytes(test: &Test) -> u128 {
    test.steps.iter().map(|step| step.problem.host_bytes()).sum::<u128>() * test.launch.streams() as u128
}

fn too_big(test: &Test, device: &Device, limits: Limits) -> Option<NotPassed> {
    let (work, most_emulated) = (test.multiply_adds(), most_emulated_multiply_adds(test));
    let on_host = host_bytes(test);
    let message = if tensor_bytes(test) > device.record.memory {
        // The lane adds the figures, since only it knows what is free.
        return Some(NotPassed {
            shortage: Some(Box::default()),
            ..NotPassed::skip(Kind::TooBig, "too big for the GPU")
        });
    } else if device.record.emulated && work > most_emulated {
        format!("too big to emulate: {work} multiply-adds, where the limit is {most_emulated}")
    } else if device.record.emulated && tensor_bytes(test) > limits.host_memory.max(half_of_host_memory()) {
        let bytes = tensor_bytes(test);
        format!("too big to emulate: its tensors would take {bytes} bytes, over half of the host's memory")
    } else if on_host > limits.host_memory.into() {
        format!(
            "too big to check in host memory: it takes about {on_host} bytes, and --host-memory is {}",
            limits.host_memory
        )
    } else {
        return None;
    };
    Some(NotPassed::skip(Kind::TooBig, message))
}

fn most_emulated_multiply_adds(test: &Test) -> u128 {
    let is_streamed = test.steps.iter().all(|step| step.problem.check() == Check::Checksum);
    let seconds =
        if is_streamed && test.case.timeout > case::DEFAULT_TIMEOUT { test.case.timeout.as_secs() } else { 0 };
    MOST_EMULATED_MULTIPLY_ADDS.max(u128::from(seconds) * EMULATED_PER_SECOND)
}

/// Of the machine's, or of the container's if that has less.
pub(crate) fn half_of_host_memory() -> u64 {
    static HALF: LazyLock<u64> = LazyLock::new(|| {
        let info = rustix::system::sysinfo();
        let container = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
        let container = container.iter().filter_map(|limit| fs::read_to_string(limit).ok()?.trim().parse().ok());
        container.fold(info.totalram.saturating_mul(info.mem_unit.into()), u64::min) / 2
    });
    *HALF
}

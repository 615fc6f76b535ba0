//! ECC, throttling and compute mode, from NVML.

use gpu::nvml::{ComputeMode, Error, Health, Throttle};
use serde::Serialize;

use super::finding::{Finding, Level};

const RESET: &str = "Reset the GPU (nvidia-smi -r) or reboot.";

/// `None` is what the GPU does not report.
#[derive(Serialize)]
pub(super) struct Condition {
    pub ecc: Option<bool>,
    pub corrected_errors: Option<u64>,
    pub uncorrected_errors: Option<u64>,
    pub throttled_by: Option<Vec<&'static str>>,
    pub temperature: Option<u32>,
    pub compute_mode: Option<&'static str>,
}

pub(super) fn examine(id: &str, health: Result<Health, Error>, findings: &mut Vec<Finding>) -> Option<Condition> {
    let unanswered = |error: Error| {
        let level = if matches!(error, Error::Lost | Error::NeedsReset) { Level::Error } else { Level::Warning };
        let cure = format!("Look for Xid errors in dmesg. {RESET}");
        findings.push(level.finding("nvml", format!("NVML cannot tell {id}'s health: {error}"), cure));
    };
    let health = health.map_err(unanswered).ok()?;
    let mut find = |level: Level, kind, message: &str, cure: &str| {
        findings.push(level.finding(kind, format!("{id} {message}"), cure));
    };
    if let Some(count @ 1..) = health.uncorrected_errors {
        let message = format!("has had {count} uncorrected ECC errors since the driver was loaded");
        find(Level::Error, "ecc", &message, &format!("{RESET} If they come back, have it replaced."));
    }
    if let Some(count @ 1..) = health.corrected_errors {
        let message = format!("has had {count} corrected ECC errors since the driver was loaded");
        find(Level::Note, "ecc", &message, "They did no harm. If the count grows quickly, have the memory tested.");
    }
    if health.ecc == Some(false) {
        let message = "has ECC turned off, so memory errors go unnoticed";
        find(Level::Note, "ecc", message, "Turn it on with `nvidia-smi -e 1`, and reboot.");
    }
    if health.repair_failed == Some(true) {
        find(Level::Error, "ecc", "has a bad row of memory that could not be remapped", "Have the GPU replaced.");
    }
    if health.repair_pending == Some(true) {
        find(Level::Warning, "ecc", "has bad memory whose retirement or remapping is pending", RESET);
    }
    for &throttle in health.throttles.iter().flatten() {
        let (level, cause, cure) = explain(throttle);
        let heat = health.temperature.map_or_else(String::new, |degrees| format!(", at {degrees} °C"));
        find(level, "throttling", &format!("is throttled by {cause}{heat}"), cure);
    }
    let (mode, share) = ("compute_mode", "`nvidia-smi -c DEFAULT` lets processes share it.");
    match health.compute_mode {
        Some(ComputeMode::Prohibited) => find(Level::Error, mode, "is in prohibited mode, and takes no context", share),
        Some(ComputeMode::Exclusive) => find(Level::Note, mode, "is in exclusive mode: one process at a time", share),
        _ => {}
    }
    Some(Condition {
        ecc: health.ecc,
        corrected_errors: health.corrected_errors,
        uncorrected_errors: health.uncorrected_errors,
        throttled_by: health.throttles.map(|all| all.into_iter().map(|throttle| explain(throttle).1).collect()),
        temperature: health.temperature,
        compute_mode: health.compute_mode.map(|mode| match mode {
            ComputeMode::Shared => "default",
            ComputeMode::Exclusive => "exclusive",
            ComputeMode::Prohibited => "prohibited",
        }),
    })
}

fn explain(throttle: Throttle) -> (Level, &'static str, &'static str) {
    match throttle {
        Throttle::PowerCap => {
            (Level::Note, "its power cap", "That is usual under load. `nvidia-smi -q -d POWER` shows the limit.")
        }
        Throttle::Heat => (Level::Warning, "thermal slowdown", "Check its fans, airflow and heat sink."),
        Throttle::PowerBrake => {
            (Level::Warning, "the power brake", "Check the power supply and the GPU's power cables.")
        }
        Throttle::Hardware => (Level::Warning, "hardware slowdown", "Check its cooling and its power supply."),
    }
}

//! Joins the findings on all data sets of a test.

use std::fmt;

use crate::finding::Fault;
use crate::{DataKind, Finding, Mismatch, Precision};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Pass,
    /// Poison is left in an output.
    Unwritten,
    /// Right only for a weaker precision class than the declared one.
    Precision,
    Mismatch,
    /// Nothing was wrong, but a wrong output could have passed too.
    Inconclusive,
}

/// How an output is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    /// Every element with the reference, on every data set.
    Full,
    /// Every element through checksums on `exact` data, and samples on other data.
    Checksum,
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Full => "full",
            Self::Checksum => "checksum",
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub outcome: Outcome,
    pub check: Check,
    /// Empty on a pass.
    pub message: String,
    pub mismatch: Option<Mismatch>,
    /// The largest share of a bound that was used, where one applied. Always finite.
    pub limit_used: Option<f64>,
    /// The share of all products that `exact` data checked one by one.
    pub products_covered: Option<f64>,
    pub notes: Vec<String>,
}

impl Verdict {
    pub(crate) fn join(precision: &Precision, findings: &[Finding], products_covered: Option<f64>) -> Self {
        let faults: Vec<&Fault> = findings.iter().filter_map(|finding| finding.fault.as_ref()).collect();
        let (outcome, message, mismatch) = if let Some(fault) = faults.iter().find(|fault| fault.unwritten) {
            (Outcome::Unwritten, fault.message.clone(), fault.mismatch.clone())
        } else if let Some((class, fault)) = weaker_class(&faults) {
            let message = format!("the errors fit {class}, but the declared class is {precision}: {}", fault.message);
            (Outcome::Precision, message, fault.mismatch.clone())
        } else if let Some(fault) = faults.iter().find(|fault| fault.fits.is_empty()).or(faults.first()) {
            (Outcome::Mismatch, fault.message.clone(), fault.mismatch.clone())
        } else if let Some(reason) = doubt(findings) {
            (Outcome::Inconclusive, reason, None)
        } else {
            (Outcome::Pass, String::new(), None)
        };

        let mut notes = Vec::new();
        for note in findings.iter().flat_map(|finding| blindness(finding).into_iter().chain(finding.notes.clone())) {
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
        let limit_used = findings.iter().filter_map(|finding| finding.limit_used).reduce(f64::max);
        Self { outcome, check: Check::Full, message, mismatch, limit_used, products_covered, notes }
    }

    /// The verdict on a case that was written for its own data, for which other kinds cannot stand in.
    pub fn resting_on_given_data(self, findings: &[Finding]) -> Self {
        let own = findings.iter().filter(|finding| finding.set.kind() == DataKind::Given);
        match own.map(blindness).collect::<Option<Vec<_>>>().as_deref() {
            Some([reason, ..]) if self.outcome == Outcome::Pass => {
                let message =
                    format!("{reason}; give other values, or let other kinds count with `data: [given, exact]`");
                Self { outcome: Outcome::Inconclusive, message, ..self }
            }
            _ => self,
        }
    }
}

/// A class that every fault fits and one of them points to, with that fault. Later data sets get the first say, because
/// dense random data tells the classes apart best.
fn weaker_class<'a>(faults: &[&'a Fault]) -> Option<(&'a str, &'a Fault)> {
    let fits_all = |class: &str| faults.iter().all(|fault| fault.fits.iter().any(|fit| fit.class == class));
    faults.iter().rev().find_map(|&fault| {
        fault.fits.iter().find(|fit| fit.telling && fits_all(&fit.class)).map(|fit| (fit.class.as_str(), fault))
    })
}

fn blindness(finding: &Finding) -> Option<String> {
    let reason = finding.blind.filter(|_| !finding.failed())?;
    Some(format!("{} data proved nothing: {reason}", finding.set.kind()))
}

/// Why findings without a fault still do not make a pass.
pub(crate) fn doubt(findings: &[Finding]) -> Option<String> {
    if findings.is_empty() {
        return Some("no data was run: none of the kinds asked for applies to this problem and precision".to_owned());
    }
    // The other passes of `exact` data lack the product that one of them may have lost.
    let suspicious = findings.iter().any(|finding| finding.suspicious);
    let counts = |finding: &&Finding| !(suspicious && finding.set.kind() == DataKind::Exact);
    let sighted = || findings.iter().filter(|finding| finding.blind.is_none()).filter(counts);
    if sighted().any(|finding| finding.exact || finding.set.kind() == DataKind::Exact) {
        return None;
    }
    // `wide` data leaves most products out, so it cannot stand in for dense data.
    let dense = findings.iter().filter(|finding| matches!(finding.set.kind(), DataKind::Given | DataKind::Random));
    let mut reasons = dense.filter_map(blindness);
    let reason = match sighted().next() {
        Some(_) => reasons.next()?,
        None => reasons.next().or_else(|| findings.iter().find_map(blindness))?,
    };
    if findings.iter().any(|finding| finding.set.kind() == DataKind::Exact) {
        Some(format!("{reason}; exact data could not decide either"))
    } else {
        Some(format!("{reason}; add `exact` to the case's `data`"))
    }
}

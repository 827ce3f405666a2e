//! `crosscheck check`, and the parts of it that the other commands repeat.

use std::path::Path;

use crosscheck::Unattended;
use crosscheck::state::{self, Certificate, Refusal, RunReceipt, StateCheck};

use super::flags::CheckFlags;
use super::streams::{Streams, note_refusal};

/// What a command found.
pub(super) struct Certified<T = ()> {
    pub(super) certificate: Certificate,
    pub(super) status: u8,
    /// Whatever else this command works out, such as the comparison with a baseline.
    pub(super) extra: T,
}

/// How `check` or `enforce` ended, when it gave a verdict.
pub(in crate::cli) struct Checked {
    pub(in crate::cli) certificate: Certificate,
    pub(in crate::cli) status: u8,
    /// The result has drifted from its baseline, or misses a budget that is enforced.
    pub(in crate::cli) violates_a_policy: bool,
}

pub(super) fn run(flags: &CheckFlags, streams: &mut Streams<'_>) -> Result<Checked, Refusal> {
    let work = |receipt: &mut RunReceipt| check_and_seal(flags, receipt, |_, _| Ok(()));
    let Certified { certificate, status, .. } = with_a_receipt(RunReceipt::default(), &flags.output.receipt_dir, work)?;
    streams.print(&certificate)?;
    streams.print_message(verdict(&certificate, flags.output.no_human_report));
    Ok(Checked { violates_a_policy: flags.misses_its_budget(&certificate), certificate, status })
}

/// Checks, lets `inspect` see the run, and writes the bundles.
pub(super) fn check_and_seal<T>(
    flags: &CheckFlags,
    receipt: &mut RunReceipt,
    inspect: impl FnOnce(&StateCheck, &state::Checked) -> Result<T, Refusal>,
) -> Result<Certified<T>, Refusal> {
    let check = flags.state_check()?;
    let bundles = flags.bundles();
    let sealer = bundles.prepare()?;
    let checked = check.checked(receipt, &Unattended)?;
    let extra = inspect(&check, &checked)?;
    let certificate = sealer.seal(checked, &Unattended)?;
    let status = flags.status(&certificate);
    Ok(Certified { certificate, status, extra })
}

/// Leaves a receipt of the work, whether or not it is refused.
pub(super) fn with_a_receipt<T>(
    mut receipt: RunReceipt,
    folder: &Path,
    work: impl FnOnce(&mut RunReceipt) -> Result<Certified<T>, Refusal>,
) -> Result<Certified<T>, Refusal> {
    let certified = work(&mut receipt).inspect_err(|refusal| note_refusal(refusal, &receipt, folder))?;
    receipt.write(folder, Ok(certified.certificate.truth()), certified.status)?;
    Ok(certified)
}

/// Returns the lines for a program to read, followed by the report for a person.
pub(super) fn verdict(certificate: &Certificate, without_report: bool) -> String {
    let mut lines = vec![
        format!("truth_check_verdict: {}", certificate.truth()),
        format!("release_critical_truth_check_verdict: {}", certificate.critical_truth()),
    ];
    lines.extend(certificate.budget().map(ToString::to_string));
    lines.extend((!without_report).then(|| format!("\n{}", certificate.report())));
    lines.join("\n")
}

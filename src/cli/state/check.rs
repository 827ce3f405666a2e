//! `crosscheck check`, and the parts of it that the other commands repeat.

use std::path::Path;

use crosscheck::Unattended;
use crosscheck::state::{self, Certificate, Refusal, RunReceipt, StateCheck};

use super::flags::CheckFlags;
use super::streams::{Streams, note_refusal};

/// A certificate, the exit status for it, and whatever else the command found.
pub(super) type Found<T> = Result<(Certificate, u8, T), Refusal>;

/// How `check` or `enforce` ended, when it gave a verdict.
pub(in crate::cli) struct Checked {
    pub(in crate::cli) certificate: Certificate,
    pub(in crate::cli) status: u8,
    /// The result has drifted from its baseline, or misses a budget that is enforced.
    pub(in crate::cli) breaks_a_demand: bool,
}

pub(super) fn run(flags: &CheckFlags, streams: &mut Streams<'_>) -> Result<Checked, Refusal> {
    let (certificate, status, ()) = with_a_receipt(RunReceipt::default(), &flags.output.receipt_dir, |receipt| {
        sealed(flags, receipt, |_, _| Ok(()))
    })?;
    streams.print(&certificate)?;
    streams.tell(verdict(&certificate, flags.output.no_human_report));
    Ok(Checked { breaks_a_demand: flags.falls_short(&certificate), certificate, status })
}

/// Checks, lets `inspect` see the run, and writes the bundles.
pub(super) fn sealed<T>(
    flags: &CheckFlags,
    receipt: &mut RunReceipt,
    inspect: impl FnOnce(&StateCheck, &state::Checked) -> Result<T, Refusal>,
) -> Found<T> {
    let (check, bundles) = (flags.state_check()?, flags.bundles());
    let sealer = bundles.prepare()?;
    let checked = check.checked(receipt, &Unattended)?;
    let seen = inspect(&check, &checked)?;
    let certificate = sealer.seal(checked, &Unattended)?;
    let status = flags.status(&certificate);
    Ok((certificate, status, seen))
}

/// Leaves a receipt of the work, whether or not it is refused.
pub(super) fn with_a_receipt<T>(
    mut receipt: RunReceipt,
    folder: &Path,
    work: impl FnOnce(&mut RunReceipt) -> Found<T>,
) -> Found<T> {
    let (certificate, status, more) =
        work(&mut receipt).inspect_err(|refusal| note_refusal(refusal, &receipt, folder))?;
    receipt.write(folder, Ok(certificate.truth()), status)?;
    Ok((certificate, status, more))
}

/// The machine lines, then the report.
pub(super) fn verdict(certificate: &Certificate, without_report: bool) -> String {
    let mut lines = vec![
        format!("truth_check_verdict: {}", certificate.truth()),
        format!("release_critical_truth_check_verdict: {}", certificate.critical_truth()),
    ];
    lines.extend(certificate.budget().map(ToString::to_string));
    lines.extend((!without_report).then(|| format!("\n{}", certificate.report())));
    lines.join("\n")
}

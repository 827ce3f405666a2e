//! `evaluate`: snapshot, admit, check, read again, decide, sign.

use super::evaluation::Evaluation;
use super::outcome::Outcome;
use super::reuse;
use super::run::Verification;
use crate::support::error::Result;
use crate::support::host::Host;
use crate::support::keys::SigningKey;

/// Runs the plan's checks on a copy of the target, and writes a signed packet whatever the verdict.
pub fn evaluate(evaluation: &Evaluation, key: &SigningKey, host: &dyn Host) -> Result<Outcome> {
    let mut run = if evaluation.is_open {
        Verification::resume(evaluation, key, host)?
    } else {
        reuse::attach_unusable_receipts(Verification::start(evaluation, key, host)?)?
    };
    if run.admitted() && run.is_current() {
        run.read_reviews();
        run.run_checks()?;
    }
    run.finish()
}

//! Deciding again, and the type that proves it was done.

use std::ops::Deref;
use std::path::PathBuf;

use url::Url;

use super::outcome::Outcome;
use super::sealed::SignedPacket;
use crate::contract::{ProblemCode, Receipt, Verdict};
use crate::gate::{self, Readings};
use crate::packet::Signed;
use crate::report::comment;
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::host::Host;
use crate::support::secrets::Screen;

/// A receipt that a trusted key signed, and whose verdict was reached again just now. A valid FAIL
/// is still a FAIL: ask [`cleared`](Self::cleared).
///
/// Only validation makes one, so a function that takes it cannot be handed a mere claim.
///
/// ```compile_fail
/// fn forge(outcome: crosscheck::Outcome) -> crosscheck::ValidatedReceipt {
///     crosscheck::ValidatedReceipt { outcome, target_root: ".".into() }
/// }
/// ```
#[derive(Debug)]
pub struct ValidatedReceipt {
    outcome: Outcome,
    target_root: PathBuf,
}

impl ValidatedReceipt {
    /// Whether this exact work passed.
    pub fn cleared(&self) -> bool {
        self.verdict() == Verdict::Pass
    }

    /// The commit to hand to a guarded merge. `None` unless a commit was cleared.
    pub fn commit(&self) -> Option<&str> {
        self.manifest().target.commit().filter(|_| self.cleared())
    }

    /// A comment for a person to review and publish. The agent's words are inert in it.
    pub fn draft(&self) -> String {
        comment::draft(&self.model(), &self.screen(), None)
    }

    /// The same, with a link to the run that has the full report. What is no http(s) address is left out.
    pub fn draft_linking_to(&self, run: &str) -> String {
        let address = Url::parse(run).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        comment::draft(&self.model(), &self.screen(), address.as_ref())
    }

    pub(super) fn screen(&self) -> Screen {
        Screen::new(&[self.target_root.clone(), self.packet.clone()])
    }
}

impl SignedPacket {
    /// Decides again, and requires the receipt to be what that gives.
    pub(super) fn confirm(self, readings: &Readings, host: &dyn Host) -> Result<ValidatedReceipt> {
        self.expect_consistency()?;
        let Self {
            signed: Signed { receipt, attestation, signer, .. },
            manifest,
            folder,
            evidence_root,
            target_root,
            ..
        } = self;
        let now = host.now().into();
        let mut decision = gate::decide(&manifest, readings, &now);
        let fresh = Receipt {
            evaluated_at: receipt.evaluated_at.clone(),
            report_sha256: receipt.report_sha256,
            publication: receipt.publication.clone(),
            ..decision.receipt
        };
        if fresh != receipt {
            return Err(outdated(&receipt, &fresh));
        }
        if receipt.evaluated_at < manifest.session.finished_at || receipt.evaluated_at > now {
            return Err(ErrorKind::Stale.because(
                format!(
                    "the receipt is dated {}, which is not between the session's end and now",
                    receipt.evaluated_at
                ),
                "Set the clocks of both machines right",
            ));
        }
        decision.receipt = receipt;
        let outcome = Outcome { manifest, decision, attestation, signer, packet: folder, evidence_root };
        Ok(ValidatedReceipt { outcome, target_root })
    }
}

impl Deref for ValidatedReceipt {
    type Target = Outcome;

    fn deref(&self) -> &Outcome {
        &self.outcome
    }
}

/// Names the first problem that the receipt does not know of.
fn outdated(stored: &Receipt, fresh: &Receipt) -> Error {
    let Some(problem) = fresh.problems.iter().find(|problem| !stored.problems.contains(problem)) else {
        let cause = format!("the receipt says {}, for reasons that no longer hold", stored.verdict);
        return ErrorKind::Stale.because(cause, "Evaluate again");
    };
    let kind = if problem.code == ProblemCode::ArtifactIntegrity { ErrorKind::Untrusted } else { ErrorKind::Stale };
    kind.because(format!("the receipt no longer holds. {}", problem.observation), problem.action.trim_end_matches('.'))
}

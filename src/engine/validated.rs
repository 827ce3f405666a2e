//! The steps that both forms of validation share, and the type that proves they were taken.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use super::outcome::Outcome;
use crate::contract::{CheckedManifest, ProblemCode, Receipt, Verdict};
use crate::gate::{self, Readings};
use crate::packet::{Signed, altered};
use crate::report::markdown;
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::host::Host;
use crate::support::keys::{PublicKey, SigningKey};

/// Whose receipts count.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Trust {
    /// The trusted keys. With none, the plan's `verifiers` are trusted, else the user's own key.
    pub keys: Vec<PublicKey>,
    /// The file of the user's own key, if it is not the default one.
    pub own_key_file: Option<PathBuf>,
}

impl Trust {
    pub(super) fn resolve(&self, verifiers: &[PublicKey]) -> Result<Vec<PublicKey>> {
        match [&self.keys, verifiers].into_iter().find(|keys| !keys.is_empty()) {
            Some(keys) => Ok(keys.to_vec()),
            None => Ok(SigningKey::find(self.own_key_file.as_deref())?.iter().map(SigningKey::public).collect()),
        }
    }
}

/// A receipt that a trusted key signed, and whose verdict was reached again just now. A valid FAIL
/// is still a FAIL: ask [`cleared`](Self::cleared).
///
/// Only validation makes one, so a function that takes it cannot be handed a mere claim.
///
/// ```compile_fail
/// fn forge(outcome: crosscheck::Outcome) -> crosscheck::ValidatedReceipt {
///     crosscheck::ValidatedReceipt(outcome)
/// }
/// ```
#[derive(Debug)]
pub struct ValidatedReceipt(Outcome);

impl ValidatedReceipt {
    /// Whether this exact work passed.
    pub fn cleared(&self) -> bool {
        self.verdict() == Verdict::Pass
    }

    /// The commit to hand to a guarded merge. `None` unless a commit was cleared.
    pub fn commit(&self) -> Option<&str> {
        self.manifest().target.commit().filter(|_| self.cleared())
    }

    /// Decides again, and requires the receipt and the report to be what that gives.
    pub(super) fn confirm(
        signed: Signed,
        manifest: CheckedManifest,
        readings: &Readings,
        (packet, evidence_root): (&Path, &Path),
        host: &dyn Host,
    ) -> Result<Self> {
        let Signed { receipt, report, attestation, signer } = signed;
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
        let destinations = manifest.destinations.iter().map(|destination| &destination.id);
        if !receipt.publication.iter().map(|entry| &entry.destination_id).eq(destinations) {
            return Err(altered("the receipt does not name each destination of the manifest once"));
        }
        if markdown::render(&manifest, &receipt).as_bytes() != report {
            return Err(altered("the report does not follow from the manifest and the receipt"));
        }
        decision.receipt = receipt;
        Ok(Self(Outcome {
            manifest,
            decision,
            attestation,
            signer,
            packet: packet.into(),
            evidence_root: evidence_root.into(),
        }))
    }
}

impl Deref for ValidatedReceipt {
    type Target = Outcome;

    fn deref(&self) -> &Outcome {
        &self.0
    }
}

/// Refuses a manifest that the receipt is not about, before anything is read on its word.
pub(super) fn expect_manifest(signed: &Signed, manifest: &CheckedManifest) -> Result<()> {
    if manifest.fingerprint() == signed.receipt.manifest_sha256 {
        return Ok(());
    }
    Err(altered("the manifest is not the one that the receipt was issued for"))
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

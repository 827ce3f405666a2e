//! Bundles: a result's files, a manifest of their digests and, with a key, a signature.

mod decision;
mod files;
mod run;
mod signature;
mod validation;

use std::path::PathBuf;

pub(crate) use files::BUNDLE_FILE_MIB;
pub use run::verify_run_bundle;
pub use validation::{BundleReport, validate_decision_bundle};

use crate::state::certificate::Certificate;
use crate::state::check::Checked;
use crate::state::refusal::{OrRefuse, Refusal, RefusalCode};
use crate::support::host::Host;
use crate::support::keys::SigningKey;
use decision::Notes;

/// The bundles to write. The default is none.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Bundles {
    /// The folder of the decision bundle: the certificate, and what a decision on it needs.
    pub decision: Option<PathBuf>,
    /// The folder of the run bundle: the events, and each step's status.
    pub run: Option<PathBuf>,
    /// An attestation to copy into the decision bundle.
    pub attestation: Option<PathBuf>,
    /// A next action to copy into the decision bundle.
    pub next_action: Option<PathBuf>,
    /// An Ed25519 private key, as PKCS#8 PEM, that signs each bundle.
    pub key: Option<PathBuf>,
    /// Say that the report was suppressed, instead of repeating it.
    pub without_report: bool,
}

/// Bundles whose own inputs have been read, so that only writing can still fail.
#[derive(Debug)]
pub struct Sealer<'a> {
    bundles: &'a Bundles,
    notes: Notes,
    key: Option<SigningKey>,
}

impl Bundles {
    /// Reads the key and the files to copy.
    pub fn prepare(&self) -> Result<Sealer<'_>, Refusal> {
        if self.key.is_some() && self.decision.is_none() && self.run.is_none() {
            return Err(RefusalCode::CliUsage.because("There is no bundle to sign. Add --proof or --write-run-bundle."));
        } else if self.decision.is_none() && (self.attestation.is_some() || self.next_action.is_some()) {
            return Err(RefusalCode::CliUsage.because("There is no decision bundle to copy into. Add --proof."));
        }
        if let Some(folder) = &self.decision {
            decision::refuse_foreign_files(folder)?;
        }
        if let Some(folder) = &self.run {
            run::refuse_foreign_files(folder)?;
        }
        let notes =
            Notes::read(self.attestation.as_ref(), self.next_action.as_ref()).or_refuse(RefusalCode::CliUsage)?;
        let key = self.key.as_deref().map(SigningKey::read).transpose();
        let key = key.or_refuse(RefusalCode::BundleSignaturePrivateKeyInvalid)?;
        Ok(Sealer { bundles: self, notes, key })
    }
}

impl Sealer<'_> {
    /// Writes both bundles, and gives the certificate.
    pub fn seal(&self, checked: Checked, host: &dyn Host) -> Result<Certificate, Refusal> {
        if let Some(folder) = &self.bundles.run {
            run::write(folder, &checked, self.key.as_ref(), host)?;
        }
        let certificate = checked.certificate();
        self.seal_decision(&certificate, host).map(|()| certificate)
    }

    /// Writes the decision bundle alone, which is all that a preview has.
    pub fn seal_decision(&self, certificate: &Certificate, host: &dyn Host) -> Result<(), Refusal> {
        let Some(folder) = &self.bundles.decision else { return Ok(()) };
        let report = Some(certificate.report()).filter(|_| !self.bundles.without_report);
        decision::write(folder, certificate, report, &self.notes, self.key.as_ref(), host)
    }
}

//! Reading a signed receipt, and replacing it all or nothing.
//!
//! An update keeps the old generation in `generations/N`, then replaces the report, the envelope
//! and, last, the receipt. Until that last rename, the receipt is still the newest kept one, and a
//! reader takes its report and envelope from there.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::{ENVELOPE, RECEIPT, REPORT, altered, envelope, existing};
use crate::contract::{Attestation, CheckedManifest, Digest, Receipt};
use crate::support::error::{IoContext, Result};
use crate::support::input::{self, DOCUMENT_MIB, Source};
use crate::support::keys::{PublicKey, SigningKey};
use crate::support::{canonical, durable, paths, trees};

const GENERATIONS: &str = "generations";

/// Where a receipt and its report lie. The envelope is always beside the receipt.
#[derive(Clone)]
pub(crate) struct ReceiptFiles {
    pub(crate) receipt: PathBuf,
    report: PathBuf,
}

/// A receipt that a trusted key signed, with the report that it names. It may be out of date.
#[derive(Clone)]
pub(crate) struct Signed {
    pub(crate) receipt: Receipt,
    pub(crate) report: Vec<u8>,
    pub(crate) attestation: Attestation,
    pub(crate) signer: PublicKey,
    envelope: String,
    /// An update was cut off, and the files beside the receipt are not its own.
    is_mid_update: bool,
}

impl Signed {
    /// Refuses a manifest other than the signed one. Call this before reading any file that the manifest names.
    pub(crate) fn expect_manifest(&self, manifest: &CheckedManifest) -> Result<()> {
        if manifest.fingerprint() == self.receipt.manifest_sha256 {
            return Ok(());
        }
        Err(altered("the manifest is not the one that the receipt was issued for"))
    }
}

impl ReceiptFiles {
    pub(crate) fn in_packet(folder: &Path) -> Self {
        Self::at(&folder.join(RECEIPT), None)
    }

    pub(crate) fn at(receipt: &Path, report: Option<&Path>) -> Self {
        Self { receipt: receipt.into(), report: report.map_or_else(|| receipt.with_file_name(REPORT), Path::to_owned) }
    }

    pub(crate) fn folder(&self) -> &Path {
        durable::folder_of(&self.receipt)
    }

    /// Reads the receipt without checking any signature.
    pub(crate) fn claimed(&self) -> Result<Receipt> {
        Ok(Source::read(existing(&self.receipt)?, DOCUMENT_MIB)?.exact_json()?.0)
    }

    pub(crate) fn read(&self, trusted: &[PublicKey]) -> Result<Signed> {
        let receipt = self.claimed()?;
        self.verify(&receipt, trusted).or_else(|refusal| {
            let kept = Self::in_packet(&self.generation(self.generations()));
            kept.verify(&receipt, trusted).map(|signed| Signed { is_mid_update: true, ..signed }).map_err(|_| refusal)
        })
    }

    /// The caller holds the folder's lock, and has held it since it read `old`.
    pub(crate) fn update(&self, old: &Signed, report: &str, receipt: &Receipt, key: &SigningKey) -> Result<()> {
        if *receipt == old.receipt && !old.is_mid_update {
            return Ok(());
        }
        if !old.is_mid_update {
            self.archive(old)?;
        }
        let receipt = canonical::pretty(receipt);
        let envelope = envelope::sign(Digest::of(&receipt), &old.attestation, key);
        for (file, text) in [(&self.report, report), (&self.envelope(), &envelope), (&self.receipt, &receipt)] {
            durable::replace(file, text.as_bytes()).cannot("write", file)?;
        }
        Ok(())
    }

    fn verify(&self, receipt: &Receipt, trusted: &[PublicKey]) -> Result<Signed> {
        let envelope = Source::read(existing(&self.envelope())?, DOCUMENT_MIB)?;
        // The receipt is hashed as Crosscheck wrote it, so that its layout on disk does not matter.
        let (attestation, signer) = envelope::verify(&envelope, Digest::of(canonical::pretty(receipt)), trusted)?;
        let report = input::read_bytes(existing(&self.report)?, DOCUMENT_MIB)?;
        if Digest::of(&report) != receipt.report_sha256 {
            return Err(altered(format!("{} is not the report that the receipt names", self.report.display())));
        }
        Ok(Signed {
            receipt: receipt.clone(),
            report,
            attestation,
            signer,
            envelope: envelope.text,
            is_mid_update: false,
        })
    }

    /// Copies the current receipt, report and envelope to a new folder under `generations`.
    fn archive(&self, old: &Signed) -> Result<()> {
        let all = self.folder().join(GENERATIONS);
        let receipt = canonical::pretty(&old.receipt);
        let draft = all.join("unfinished");
        trees::remove(&draft).cannot("remove", &draft)?;
        paths::create_private(&draft)?;
        let write = || {
            let files = [(REPORT, &*old.report), (ENVELOPE, old.envelope.as_bytes()), (RECEIPT, receipt.as_bytes())];
            for (name, bytes) in files {
                durable::replace(&draft.join(name), bytes)?;
            }
            fs::rename(&draft, self.generation(self.generations() + 1))?;
            File::open(&all)?.sync_all()
        };
        write().cannot("write", &all)
    }

    fn envelope(&self) -> PathBuf {
        self.receipt.with_file_name(ENVELOPE)
    }

    fn generation(&self, number: u64) -> PathBuf {
        self.folder().join(GENERATIONS).join(number.to_string())
    }

    /// The number of the newest kept generation.
    fn generations(&self) -> u64 {
        let entries = fs::read_dir(self.folder().join(GENERATIONS)).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).max().unwrap_or(0)
    }
}

//! A packet that a trusted key signed. Whether it is still true is a later question.

use std::path::{Path, PathBuf};

use super::manifest_files::ManifestFiles;
use super::subject::Subject;
use crate::contract::{CheckedManifest, PlanRun};
use crate::packet::{self, ReceiptFiles, Signed, altered, store};
use crate::support::error::{ErrorKind, Result};
use crate::support::keys::{PublicKey, SigningKey};

/// Where a packet is, and how its target is read again.
#[derive(Clone, Debug)]
pub enum PacketSource {
    /// One that [`evaluate`](crate::evaluate) wrote.
    Plan {
        /// The work, as it was named for the evaluation.
        subject: Subject,
        /// The packet's folder. The default is the subject's newest.
        packet: Option<PathBuf>,
    },
    /// One that [`evaluate_manifest`](crate::evaluate_manifest) wrote.
    Manifest {
        /// The harness's files.
        files: ManifestFiles,
        /// The receipt.
        receipt: PathBuf,
        /// The report, unless it lies beside the receipt.
        report: Option<PathBuf>,
    },
}

/// Whose receipts count.
#[derive(Clone, Debug, Default, serde::Deserialize, serde::Serialize)]
#[non_exhaustive]
pub struct Trust {
    /// The trusted keys. With none, the plan's `verifiers` are trusted, else the user's own key.
    pub keys: Vec<PublicKey>,
    /// The file of the user's own key, if it is not the default one.
    pub own_key_file: Option<PathBuf>,
}

#[derive(Clone)]
pub(super) struct SignedPacket {
    pub(super) signed: Signed,
    pub(super) manifest: CheckedManifest,
    pub(super) trusted: Vec<PublicKey>,
    pub(super) folder: PathBuf,
    pub(super) evidence_root: PathBuf,
    pub(super) target_root: PathBuf,
}

impl PacketSource {
    pub(super) fn files(&self) -> Result<ReceiptFiles> {
        match self {
            Self::Plan { subject, packet } => plan_packet(subject, packet.as_deref()),
            Self::Manifest { receipt, report, .. } => Ok(ReceiptFiles::at(receipt, report.as_deref())),
        }
    }

    pub(super) fn manifest(&self, receipt: &ReceiptFiles) -> Result<CheckedManifest> {
        match self {
            Self::Plan { .. } => packet::read_manifest(receipt.folder()),
            Self::Manifest { files, .. } => files.manifest(),
        }
    }
}

pub(super) fn plan_packet(subject: &Subject, named: Option<&Path>) -> Result<ReceiptFiles> {
    match named {
        Some(folder) => Ok(ReceiptFiles::in_packet(folder)),
        None => Ok(ReceiptFiles::in_packet(&store::newest(&subject.name()?)?)),
    }
}

impl Trust {
    pub(super) fn resolve(&self, verifiers: &[PublicKey]) -> Result<Vec<PublicKey>> {
        match [&self.keys, verifiers].into_iter().find(|keys| !keys.is_empty()) {
            Some(keys) => Ok(keys.to_vec()),
            None => Ok(SigningKey::find(self.own_key_file.as_deref())?.iter().map(SigningKey::public).collect()),
        }
    }
}

impl SignedPacket {
    pub(super) fn of_plan(
        receipt: &ReceiptFiles,
        target_root: &Path,
        trusted: Vec<PublicKey>,
    ) -> Result<(Self, PlanRun)> {
        let (folder, signed) = (receipt.folder(), receipt.read(&trusted)?);
        let run = signed.attestation.run.clone().ok_or_else(|| {
            ErrorKind::Unaccepted.because(
                "the packet was made from a harness's own manifest, so Crosscheck ran none of the plan's checks",
                "Run `crosscheck evaluate` on the target, or pass --manifest",
            )
        })?;
        let (manifest, target_root) = (packet::read_manifest(folder)?, target_root.into());
        let sealed =
            Self { signed, manifest, trusted, folder: folder.into(), evidence_root: folder.into(), target_root };
        Ok((sealed.with_its_own_manifest()?, run))
    }

    pub(super) fn of_manifest(receipt: &ReceiptFiles, files: &ManifestFiles, trust: &Trust) -> Result<Self> {
        let (manifest, trusted) = (files.manifest()?, trust.resolve(&[])?);
        let signed = receipt.read(&trusted)?;
        if signed.attestation.run.is_some() {
            return Err(ErrorKind::Unaccepted.because(
                "this packet was made from a plan, whose target, waivers and sandbox the --manifest form does not check",
                "Name the packet's folder instead",
            ));
        }
        let ManifestFiles { evidence_root, target_root, .. } = files.clone();
        Self { signed, manifest, trusted, folder: receipt.folder().into(), evidence_root, target_root }
            .with_its_own_manifest()
    }

    fn with_its_own_manifest(self) -> Result<Self> {
        self.signed.expect_manifest(&self.manifest).map(|()| self)
    }

    /// Requires the receipt's destinations to follow from the manifest.
    pub(super) fn expect_consistency(&self) -> Result<()> {
        let receipt = &self.signed.receipt;
        let destinations = self.manifest.destinations.iter().map(|destination| &destination.id);
        if !receipt.publication.iter().map(|entry| &entry.destination_id).eq(destinations) {
            return Err(altered("the receipt does not name each destination of the manifest once"));
        }
        Ok(())
    }
}

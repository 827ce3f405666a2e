//! `publish`, its draft and its approval.

use std::path::Path;

use super::rereading::{self, Rereader};
use super::sealed::{PacketSource, Trust};
use super::validated::ValidatedReceipt;
use crate::contract::{Approval, Digest, Id, PublicationStatus, Receipt};

use crate::publish::protocol::{Delivery, Depth, TargetReader};
use crate::publish::{Transport, body};
use crate::report::{Palette, ReportModel, markdown, terminal};
use crate::support::durable;
use crate::support::error::{ErrorKind, Result};
use crate::support::host::Host;
use crate::support::input::{SETTINGS_MIB, Source};
use crate::support::keys::SigningKey;
use crate::support::secrets::Screen;
use crate::support::text::some_of;

/// The result to publish.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Publishing {
    /// The packet, and how to read its target again.
    pub source: PacketSource,
    /// Whose signature counts. The publisher's own key must be among them.
    pub trust: Trust,
}

/// A body, and the consent to publish it.
#[derive(Clone, Debug)]
pub struct Reviewed {
    /// The exact text.
    pub body: String,
    /// Who may see it.
    pub approval: Approval,
}

/// How far each destination got.
#[derive(Debug)]
pub struct Published {
    receipt: Receipt,
    details: Vec<(Id, String)>,
}

impl Reviewed {
    /// Reads a body's file as [`Publishing::approve`] does.
    pub fn read_body(file: &Path) -> Result<String> {
        Ok(Source::read(file, SETTINGS_MIB)?.text)
    }
}

impl Published {
    /// The receipt as the packet now holds it. It is BLOCKED if the result went stale.
    pub fn receipt(&self) -> &Receipt {
        &self.receipt
    }

    /// Whether every authorized destination has the comment, whatever the verdict.
    pub fn complete(&self) -> bool {
        let mut statuses = self.receipt.publication.iter().map(|entry| entry.status);
        statuses.all(|status| matches!(status, PublicationStatus::Published | PublicationStatus::NotAuthorized))
    }

    /// A line a destination, with the comment's address or what went wrong.
    pub fn summary(&self, palette: Palette) -> String {
        terminal::publication(&self.receipt, self.complete(), &self.details, palette)
    }
}

impl Publishing {
    /// Publishing with the default trust.
    pub fn of(source: PacketSource) -> Self {
        Self { source, trust: Trust::default() }
    }

    /// Validates the packet and returns its [draft](ValidatedReceipt::draft). Nothing is sent.
    pub fn draft(&self, host: &dyn Host) -> Result<String> {
        let (packet, form) = rereading::open(&self.source, &self.source.files()?, &self.trust, host)?;
        let readings = Rereader::new(&packet, form, host).read(None, Depth::Everything)?;
        Ok(packet.confirm(&readings, host)?.draft())
    }

    /// Approves the body in a file for the named destinations. It reads no target: `publish` does.
    pub fn approve(&self, body_file: &Path, to: &[Id]) -> Result<Approval> {
        let files = self.source.files()?;
        let (manifest, body) = (self.source.manifest(&files)?, Reviewed::read_body(body_file)?);
        body::check(&body, &files.claimed()?, &Screen::new(&[files.folder().into()]))?;
        let authorized = || manifest.destinations.iter().filter(|destination| destination.authorized);
        let named = to.iter().map(|id| {
            authorized().find(|destination| destination.id == *id).cloned().ok_or_else(|| {
                let next_step = match some_of(authorized().map(|destination| &destination.id)) {
                    ids if ids.is_empty() => "Evaluate again with --publish-to".to_owned(),
                    ids => format!("Choose from {ids}"),
                };
                ErrorKind::Input.because(format!("the packet authorizes no destination `{id}`"), next_step)
            })
        });
        Ok(Approval::of(&body, named.collect::<Result<Vec<_>>>()?))
    }
}

/// Posts one reviewed comment to each approved destination, and signs the updated receipt.
///
/// `review` is asked for the body and its approval only once the receipt has been validated. An
/// `Err` means that nothing was sent; a destination that could not be served is a value.
pub fn publish(
    publishing: &Publishing,
    review: impl FnOnce(&ValidatedReceipt) -> Result<Reviewed>,
    transport: &mut dyn Transport,
    key: &SigningKey,
    host: &dyn Host,
) -> Result<Published> {
    let files = publishing.source.files()?;
    let _lock = durable::lock(files.folder(), host)?;
    let (packet, form) = rereading::open(&publishing.source, &files, &publishing.trust, host)?;
    if !packet.trusted.contains(&key.public()) {
        return Err(ErrorKind::Untrusted.because(
            format!(
                "your key, {:.16}, is not a trusted one, so nobody would trust the receipt that it updates",
                key.public().id()
            ),
            "Publish with the verifier's key, by --key or CROSSCHECK_SIGNING_KEY",
        ));
    }
    packet.expect_consistency()?;

    let mut target_reader = Rereader::new(&packet, form, host);
    let (manifest, receipt) = (&packet.manifest, packet.signed.receipt.clone());
    let mut delivery = Delivery {
        manifest,
        receipt,
        packet: files.folder(),
        transport,
        target_reader: &mut target_reader,
        host,
        details: Vec::new(),
    };
    if let Some(readings) = delivery.open()? {
        let validated = packet.clone().confirm(&readings, host)?;
        let Reviewed { body, approval } = review(&validated)?;
        body::check(&body, &delivery.receipt, &validated.screen())?;
        body::check_approval(&body, &approval)?;
        delivery.deliver(&body, &approval);
    }

    let Delivery { mut receipt, details, .. } = delivery;
    let run = packet.signed.attestation.run.as_ref();
    let report = markdown::render(&ReportModel::new(manifest, &receipt, run, &packet.evidence_root));
    receipt.report_sha256 = Digest::of(&report);
    files.update(&packet.signed, &report, &receipt, key)?;
    Ok(Published { receipt, details })
}

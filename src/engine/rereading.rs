//! Reading the world again at each point of a publication, as cheaply as is safe.

use super::approvals;
use super::manifest_files::ManifestFiles;
use super::sealed::{PacketSource, SignedPacket, Trust};
use super::subject::{LocatedSubject, Subject};
use crate::contract::{PlanRun, Target, Verdict};
use crate::gate::{ArtifactReading, Readings};
use crate::packet::{self, ReceiptFiles};
use crate::publish::protocol::{Depth, TargetReader};
use crate::snapshot::{Content, shown};
use crate::support::error::{ErrorKind, Result};
use crate::support::host::Host;
use crate::support::text::some_of;

/// A target, and whatever else contradicts the packet.
type TargetReading = (Target, Option<String>);

pub(super) struct Rereader<'a> {
    packet: &'a SignedPacket,
    form: TargetSource<'a>,
    artifacts: Vec<ArtifactReading>,
    host: &'a dyn Host,
}

pub(super) enum TargetSource<'a> {
    Plan(Box<PlanTarget<'a>>),
    Manifest(&'a ManifestFiles),
}

pub(super) struct PlanTarget<'a> {
    subject: &'a Subject,
    run: PlanRun,
    located: LocatedSubject,
    /// `None` until `located` has been read for the first time.
    last: Option<TargetReading>,
}

pub(super) fn open<'a>(
    source: &'a PacketSource,
    receipt: &ReceiptFiles,
    trust: &Trust,
    host: &dyn Host,
) -> Result<(SignedPacket, TargetSource<'a>)> {
    match source {
        PacketSource::Plan { subject, .. } => {
            let located = subject.locate(host)?;
            let (sealed, run) =
                SignedPacket::of_plan(receipt, &located.location.path, trust.resolve(&located.plan.verifiers)?)?;
            Ok((sealed, TargetSource::Plan(PlanTarget { subject, run, located, last: None }.into())))
        }
        PacketSource::Manifest { files, .. } => {
            Ok((SignedPacket::of_manifest(receipt, files, trust)?, TargetSource::Manifest(files)))
        }
    }
}

impl<'a> Rereader<'a> {
    pub(super) fn new(packet: &'a SignedPacket, form: TargetSource<'a>, host: &'a dyn Host) -> Self {
        Self { packet, form, artifacts: Vec::new(), host }
    }
}

impl TargetReader for Rereader<'_> {
    fn read(&mut self, target: Option<Target>, depth: Depth) -> Result<Readings> {
        let SignedPacket { manifest, evidence_root, .. } = self.packet;
        if depth == Depth::Everything {
            self.artifacts = packet::read_artifacts(evidence_root, &manifest.artifacts, self.host)?;
        }
        let (target, checkout_difference) = match (&mut self.form, target) {
            (TargetSource::Plan(_), Some(target)) => (target, None),
            (TargetSource::Plan(watched), None) => watched.look(self.packet, depth, self.host)?,
            (TargetSource::Manifest(files), target) => {
                (target.map_or_else(|| files.current_target(), Ok)?, files.checkout_difference(manifest, self.host)?)
            }
        };
        Ok(Readings { target, checkout_difference, artifacts: self.artifacts.clone() })
    }
}

impl PlanTarget<'_> {
    fn look(&mut self, packet: &SignedPacket, depth: Depth, host: &dyn Host) -> Result<TargetReading> {
        let checked = &packet.manifest.target;
        if let Some(last) = &self.last {
            // A commit cannot change, so a pull request is the same while nothing in it has moved.
            if let Some(pull) = self.located.location.pull_request()
                && pull.is_unmoved(depth == Depth::Everything, host)?
            {
                return Ok(last.clone());
            }
            self.located = match self.subject.locate(host) {
                Err(error) if error.kind() == ErrorKind::Stale => {
                    return Ok((checked.clone(), Some("Its branch has moved.".into())));
                }
                located => located?,
            };
        }
        let now = self.located.observe(host)?;
        if self.last.is_none() && now.target != *checked {
            self.refuse_a_mistake(checked, &now.target, &now.snapshot.content)?;
        } else if depth == Depth::Everything && now.target == *checked && packet.signed.receipt.verdict == Verdict::Pass
        {
            self.located.check_again(&self.located.plan.criteria, &self.run, &now, host)?;
            let waived = self.run.waivers.iter().map(|used| &used.glob);
            approvals::confirm(waived, &self.run, self.subject, &self.located, host)?;
        }
        let target = now.target;
        let difference = self.located.base_fault(&self.run, packet.signed.receipt.verdict == Verdict::Pass);
        Ok(self.last.insert((target, difference.map(|_| "The base has moved.".into()))).clone())
    }

    /// Going stale cannot be undone, so a wrong flag or a stray file must not cause it.
    fn refuse_a_mistake(&self, checked: &Target, found: &Target, content: &Content) -> Result<()> {
        let number = self.located.pull_request_record().map(|pull| pull.number);
        let cause = match &self.run.pull_request {
            Some(pull) if number != Some(pull.number) => {
                format!("the packet is for pull request {0}; pass --pr {0}", pull.number)
            }
            _ if checked.locator != found.locator => {
                format!("the packet is for {}, and this target is {}", checked.locator, found.locator)
            }
            _ if self.run.own_plan && self.subject.plan.is_none() => "the packet was made with --plan".into(),
            _ if found.uncommitted_on() == Some(&checked.revision) && content.has_only_untracked_changes() => {
                let cause = format!(
                    "the work tree has gained untracked files: {}",
                    some_of(content.changed_paths().map(shown))
                );
                return Err(ErrorKind::Input.because(cause, "Move them out of it, or pass --rev HEAD"));
            }
            _ => return Ok(()),
        };
        Err(ErrorKind::Input.because(cause, "Name the target as it was named for `evaluate`"))
    }
}

//! `validate-receipt`: target, base, plan, waivers and keys come from the caller, never the packet.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::sealed::{SignedPacket, Trust, plan_packet};
use super::subject::{LocatedSubject, ObservedTarget, Subject};
use super::validated::ValidatedReceipt;
use super::{approvals, staleness};
use crate::checks::Assignment;
use crate::contract::{Manifest, PlanRun, SandboxRecord, Target, Verdict};
use crate::gate::Readings;
use crate::packet::{self, ReceiptFiles, store};
use crate::plan::Handoff;
use crate::sandbox::SandboxChoice;
use crate::snapshot::shown;
use crate::support::error::{ErrorKind, Result};
use crate::support::host::Host;
use crate::support::text::{some_of, waive_flag};

/// What a relying party expects of a packet.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Validation {
    /// The work that is about to be relied on, and its plan.
    pub subject: Subject,
    /// The packet's folder. The default is the newest for this work under the user's state folder.
    pub packet: Option<PathBuf>,
    /// What the packet must match, and the waivers that the caller accepts.
    pub handoff: Handoff,
    /// Whose signature counts.
    pub trust: Trust,
    /// The weakest sandbox to accept.
    pub sandbox: SandboxChoice,
    /// Accept a receipt for uncommitted work, although a merge would take other bytes.
    pub allow_dirty: bool,
}

impl Validation {
    /// A validation with the defaults, which accept no waiver and no uncommitted or unconfined work.
    pub fn of(subject: Subject) -> Self {
        let (handoff, trust) = Default::default();
        Self { subject, packet: None, handoff, trust, sandbox: SandboxChoice::Auto, allow_dirty: false }
    }
}

/// Checks a packet's signature, reads the target and the evidence again, and decides again.
pub fn validate_receipt(validation: &Validation, host: &dyn Host) -> Result<ValidatedReceipt> {
    let located = validation.subject.locate(host)?;
    let files = plan_packet(&validation.subject, validation.packet.as_deref())?;
    let (sealed, run) =
        SignedPacket::of_plan(&files, &located.location.path, validation.trust.resolve(&located.plan.verifiers)?)?;
    let artifacts = packet::read_artifacts(&sealed.folder, &sealed.manifest.artifacts, host)?;
    let now = located.observe(host)?;
    if now.target != sealed.manifest.target {
        if validation.packet.is_none()
            && let Some(earlier) = stored_packet_for(&now.target, &validation.subject)?
        {
            return validate_receipt(&Validation { packet: Some(earlier), ..validation.clone() }, host);
        }
        return Err(staleness::refusal(
            &sealed.manifest.target,
            &sealed.manifest.artifacts,
            &sealed.folder,
            &located,
            &now,
        ));
    }
    let validated =
        sealed.confirm(&Readings { target: now.target.clone(), checkout_difference: None, artifacts }, host)?;

    let expected = Expectations { validation, located: &located, now: &now, run: &run, manifest: validated.manifest() };
    expected.handoff()?;
    expected.assignment(host)?;
    expected.criteria(validated.verdict())?;
    located.base_fault(&run, validated.cleared()).map_or(Ok(()), Err)?;
    expected.committed()?;
    expected.sandbox()?;
    expected.waivers(host)?;
    if validated.verdict() == Verdict::Pass {
        located.check_again(&validation.handoff.all_criteria(&located.plan.criteria)?, &run, &now, host)?;
    }
    Ok(validated)
}

/// The newest packet for this exact work, as after a return from another branch.
/// A receipt that cannot be read ends the search, since it may be the FAIL that outdates an older PASS.
fn stored_packet_for(target: &Target, subject: &Subject) -> Result<Option<PathBuf>> {
    let fingerprint = target.fingerprint();
    let with_its_receipt = |packet: PathBuf| Some((ReceiptFiles::in_packet(&packet).claimed().ok()?, packet));
    let mut packets = store::of(&subject.name()?)?.into_iter().map_while(with_its_receipt);
    Ok(packets.find(|(receipt, _)| receipt.target_sha256 == fingerprint).map(|(_, packet)| packet))
}

/// A receipt can be true and still not be what the caller is prepared to rely on.
struct Expectations<'a> {
    validation: &'a Validation,
    located: &'a LocatedSubject,
    now: &'a ObservedTarget,
    run: &'a PlanRun,
    manifest: &'a Manifest,
}

impl Expectations<'_> {
    fn handoff(&self) -> Result<()> {
        let (handoff, manifest) = (&self.validation.handoff, self.manifest);
        handoff.expect_target(&manifest.target)?;
        let fields = [
            ("packet_id", handoff.packet_id.as_deref(), &*manifest.packet_id),
            ("producer", handoff.producer.as_deref(), &manifest.session.producer_id),
            ("verifier", handoff.verifier.as_deref(), &manifest.session.verifier_id),
            ("intent", handoff.intent.as_deref(), &manifest.intent),
        ];
        let mismatch = fields.iter().find_map(|(field, named, found)| {
            let named = named.filter(|named| named != found)?;
            Some(format!("the handoff's {field} is \"{named}\", and the packet's is \"{found}\""))
        });
        let session = &manifest.session;
        let withheld = (handoff.inherited_context && !session.inherited_context)
            || (handoff.target_write_owned && !session.target_write_owned);
        let mismatch = mismatch.or(withheld.then(|| "the handoff says that the verifier is not independent".into()));
        mismatch.map_or(Ok(()), |cause| refuse(cause, "Evaluate with this handoff"))
    }

    fn criteria(&self, verdict: Verdict) -> Result<()> {
        for wanted in self.validation.handoff.all_criteria(&self.located.plan.criteria)? {
            let record = self.run.criteria.iter().find(|record| record.id == wanted.id);
            let fault = match record {
                None => "was not part of the run",
                Some(record) if record.definition_sha256 != wanted.fingerprint() => "was defined otherwise in the run",
                Some(record) if verdict == Verdict::Pass && wanted.method().is_some() && !record.ran => {
                    "was not run by Crosscheck"
                }
                Some(_) => continue,
            };
            return refuse(format!("criterion `{}` {fault}", wanted.id), "Evaluate with this plan and handoff");
        }
        Ok(())
    }

    fn assignment(&self, host: &dyn Host) -> Result<()> {
        let wanted = Assignment::of(&self.validation.handoff, &self.located.location, host)?.digest();
        if wanted.is_none() || wanted == self.run.assignment_sha256 {
            return Ok(());
        }
        refuse("the run had other `since`, `must_pass` or hidden tests than this handoff", "Evaluate with this handoff")
    }

    fn committed(&self) -> Result<()> {
        let snapshot = &self.now.snapshot;
        if self.validation.allow_dirty || self.located.location.repository.is_none() || snapshot.listing.is_none() {
            return Ok(());
        }
        let paths = some_of(snapshot.content.changed_paths().map(shown));
        refuse(
            format!("the receipt is for uncommitted work ({paths}), so a merge would take other bytes"),
            "Commit it, or list it in a .gitignore, and evaluate again. If nothing will be merged, pass --allow-dirty",
        )
    }

    fn sandbox(&self) -> Result<()> {
        let (used, flag) = match (self.run.sandbox, self.validation.sandbox) {
            (_, SandboxChoice::None) => return Ok(()),
            (Some(used @ SandboxRecord::None), _) => (used, "none"),
            (Some(used @ SandboxRecord::Landlock { .. }), SandboxChoice::Bubblewrap) => (used, "landlock"),
            (Some(used @ SandboxRecord::Seatbelt), SandboxChoice::Bubblewrap | SandboxChoice::Landlock) => {
                (used, "seatbelt")
            }
            _ => return Ok(()),
        };
        refuse(
            format!("the checks ran with {used}"),
            format!("Evaluate again in a sandbox that you accept, or pass --sandbox {flag}"),
        )
    }

    fn waivers(&self, host: &dyn Host) -> Result<()> {
        let Validation { subject, handoff, .. } = self.validation;
        let mut missing: Vec<_> = self.run.waivers.iter().filter(|used| !handoff.waive.contains(&used.glob)).collect();
        let needed = missing.iter().map(|used| &used.glob);
        let approved = approvals::confirm(needed, self.run, subject, self.located, host)?;
        missing.retain(|used| !approved.contains(&used.glob));
        if missing.is_empty() {
            return Ok(());
        }
        let flags = Vec::from_iter(missing.iter().map(|used| waive_flag(&used.glob)).collect::<BTreeSet<_>>());
        let lifted: BTreeSet<_> = missing.iter().flat_map(|used| &used.lifted).collect();
        refuse(
            format!("the evaluation waived {}, and this validation does not", some_of(lifted)),
            format!("If you accept that, pass {}", flags.join(" ")),
        )
    }
}

fn refuse(cause: impl std::fmt::Display, next_step: impl std::fmt::Display) -> Result<()> {
    Err(ErrorKind::Unaccepted.because(cause, next_step))
}

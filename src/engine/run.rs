//! An evaluation between its snapshot and its verdict.

use std::collections::HashMap;
use std::path::Path;
use std::time::SystemTime;

use super::evaluate::Evaluation;
use super::outcome::{Case, Outcome};
use super::steps::Progress;
use super::subject::{Located, Observed};
use super::{admission, reuse, staleness};
use crate::collect::{Evidence, Keeper, Waivers};
use crate::contract::{
    ArtifactKind, Attestation, Check, CheckedManifest, Criterion, CriterionRecord, Id, PlanRun, SandboxRecord, Session,
    Target,
};
use crate::gate::{self, Readings};
use crate::packet::{self, NewPacket, shelf};
use crate::plan::PlannedCriterion;
use crate::support::error::{ErrorKind, Result};
use crate::support::host::Host;
use crate::support::keys::SigningKey;

pub(super) struct Run<'a> {
    pub(super) evaluation: &'a Evaluation,
    pub(super) key: &'a SigningKey,
    pub(super) host: &'a dyn Host,
    pub(super) keeper: Keeper,
    pub(super) located: Located,
    pub(super) criteria: Vec<PlannedCriterion>,
    /// The target as it was when the run started.
    pub(super) target: Target,
    /// The target as this process found it, which after `start` may be another.
    pub(super) found: Observed,
    pub(super) session: Session,
    pub(super) packet: NewPacket,
    pub(super) evidence: Evidence<'a>,
    pub(super) gathered: Gathered,
}

/// What the checks have added so far.
#[derive(Default)]
pub(super) struct Gathered {
    pub(super) checks: Vec<Check>,
    pub(super) built_in: Vec<Criterion>,
    /// The criteria that Crosscheck has checked itself.
    pub(super) records: HashMap<Id, CriterionRecord>,
    pub(super) waivers: Waivers,
    /// The weakest that any command ran in.
    pub(super) sandbox: Option<SandboxRecord>,
    /// The first expiry of anything that was reused.
    pub(super) expires_by: Option<SystemTime>,
    pub(super) risks: Vec<String>,
}

impl<'a> Run<'a> {
    /// Everything that can be refused is refused here, before any command runs.
    pub(super) fn start(evaluation: &'a Evaluation, key: &'a SigningKey, host: &'a dyn Host) -> Result<Self> {
        let Evaluation { subject, handoff, output, .. } = evaluation;
        let session = admission::open_session(handoff, host.now().into())?;
        handoff.check().map_err(|fault| ErrorKind::Input.because(fault, "Correct the handoff"))?;
        let located = subject.locate(host)?;
        handoff.all_criteria(&located.plan)?;
        let output = output.clone().map_or_else(|| shelf::next(&subject.name()?, &session.started_at), Ok)?;
        let packet = NewPacket::create(&output, &[("the target", &located.location.path)])?;

        let mut run = Self::observe(evaluation, (located, packet, session), None, key, host)?;
        handoff.expect_target(&run.target)?;
        if let Some(listing) = &run.found.snapshot.listing {
            run.evidence.write(staleness::LISTING, ArtifactKind::Log, &listing.0)?;
        }
        reuse::keep_leads(&mut run)?;
        Ok(run)
    }

    /// Takes up a packet that [`start`](super::start) left open.
    pub(super) fn resume(evaluation: &'a Evaluation, key: &'a SigningKey, host: &'a dyn Host) -> Result<Self> {
        let packet = NewPacket::reopen(evaluation.output.as_deref().unwrap_or(Path::new(".")), host)?;
        let Progress { target, mut session, checks, artifacts, sandbox, .. } = Progress::read(packet.folder())?;
        admission::admit_again(&mut session);
        let located = evaluation.subject.locate(host)?;
        let mut run = Self::observe(evaluation, (located, packet, session), Some(target), key, host)?;
        (run.gathered.checks, run.gathered.sandbox, run.evidence.artifacts) = (checks, sandbox, artifacts);
        run.evidence.sweep()?;
        Ok(run)
    }

    fn observe(
        evaluation: &'a Evaluation,
        (located, packet, session): (Located, NewPacket, Session),
        frozen: Option<Target>,
        key: &'a SigningKey,
        host: &'a dyn Host,
    ) -> Result<Self> {
        let gathered = Gathered { waivers: Waivers::new(evaluation.handoff.waivers()?), ..Gathered::default() };
        let (criteria, found) = (evaluation.handoff.all_criteria(&located.plan)?, located.observe(host)?);
        if let Some(file) = key.file().filter(|file| found.snapshot.content.holds(file)) {
            return Err(ErrorKind::Input.because(
                format!("the signing key {} is part of the target, so every check could read it", file.display()),
                "Keep the key outside the target",
            ));
        }
        let target = frozen.unwrap_or_else(|| found.target.clone());
        let evidence = Evidence::new(packet.folder(), &target, &session.verifier_id, host)?;
        Ok(Self {
            evaluation,
            key,
            host,
            keeper: Keeper::Verifier,
            located,
            criteria,
            target,
            found,
            session,
            packet,
            evidence,
            gathered,
        })
    }

    pub(super) fn admitted(&self) -> bool {
        gate::independence_gaps(&self.session).is_empty()
    }

    pub(super) fn is_current(&self) -> bool {
        self.found.target == self.target
    }

    /// Reads the target again, and signs what the gate says.
    pub(super) fn finish(mut self) -> Result<Outcome> {
        let (case, key, host) = (self.case()?, self.key, self.host);
        let outcome = case.decide_and_seal(self.packet, key, host)?;
        reuse::offer(&outcome);
        Ok(outcome)
    }

    /// Reads the target again, and gathers all that the gate needs.
    pub(super) fn case(&mut self) -> Result<Case> {
        let relocated = self.evaluation.subject.locate(self.host)?;
        // A target that was found changed stays so, even if it has been changed back since.
        let after = self.is_current().then(|| relocated.observe(self.host)).transpose()?;
        let after = after.as_ref().unwrap_or(&self.found);
        let moved =
            staleness::moved_paths(&self.target, &self.evidence.artifacts, self.packet.folder(), &relocated, after);

        let records = self.criteria.iter().map(|criterion| {
            self.gathered.records.get(&criterion.id).cloned().unwrap_or_else(|| criterion.record(false))
        });
        let run = PlanRun {
            sandbox: self.gathered.sandbox,
            own_plan: self.evaluation.subject.plan.is_some(),
            pull_request: self.located.pull_request_record(),
            waivers: self.gathered.waivers.used.clone(),
            criteria: records.collect(),
        };
        if self.admitted() {
            self.session.attestation = admission::attest(&run, after.target == self.target);
        }
        self.session.finished_at = self.host.now().into();
        let manifest = CheckedManifest::try_from(self.manifest()?)?;
        let readings = Readings {
            target: after.target.clone(),
            checkout_difference: moved.map(|paths| format!("Changed during the run: {paths}.")),
            artifacts: packet::read_artifacts(self.packet.folder(), &manifest.artifacts, self.host)?,
        };
        Ok(Case {
            manifest,
            readings,
            attestation: Attestation::of(Some(run)),
            evidence_root: self.packet.folder().to_owned(),
        })
    }
}

impl PlannedCriterion {
    pub(super) fn record(&self, ran: bool) -> CriterionRecord {
        CriterionRecord {
            id: self.id.clone(),
            definition_sha256: self.fingerprint(),
            ran,
            inputs_sha256: None,
            reused_from: None,
        }
    }
}

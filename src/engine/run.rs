//! An evaluation between its snapshot and its verdict.

use std::collections::HashMap;
use std::path::Path;
use std::time::SystemTime;

use super::evaluation::Evaluation;
use super::evidence::Evidence;
use super::outcome::INFERRED_PLAN;
use super::progress::Progress;
use super::subject::{LocatedSubject, ObservedTarget};
use super::{admission, staleness};
use crate::checks::Assignment;
use crate::contract::{
    ArtifactKind, Check, Criterion, CriterionRecord, Digest, Id, SandboxRecord, Session, Target, UsedWaiver,
    WaivingReview,
};
use crate::gate;
use crate::packet::{NewPacket, store};
use crate::plan::PlannedCriterion;
use crate::support::error::{ErrorKind, Result};
use crate::support::globs::Globs;
use crate::support::host::Host;
use crate::support::keys::SigningKey;
use crate::workspace::CacheScope;

pub(super) struct Verification<'a> {
    pub(super) evaluation: &'a Evaluation,
    pub(super) key: &'a SigningKey,
    pub(super) host: &'a dyn Host,
    pub(super) scope: CacheScope,
    pub(super) waivers: Globs,
    pub(super) assignment: Assignment,
    pub(super) located: LocatedSubject,
    pub(super) criteria: Vec<PlannedCriterion>,
    /// The target as it was when the run started.
    pub(super) target: Target,
    /// The target as this process found it, which after `start` may be another.
    pub(super) found: ObservedTarget,
    pub(super) session: Session,
    pub(super) packet: NewPacket,
    pub(super) evidence: Evidence<'a>,
    pub(super) results: RunResults,
}

/// What the checks have added so far.
#[derive(Default)]
pub(super) struct RunResults {
    pub(super) checks: Vec<Check>,
    pub(super) built_in: Vec<Criterion>,
    /// The criteria that Crosscheck has checked itself.
    pub(super) records: HashMap<Id, CriterionRecord>,
    pub(super) waivers: Vec<UsedWaiver>,
    /// The inputs of the checks that were run, by which later evaluations will find this packet.
    pub(super) index_keys: Vec<Digest>,
    /// The weakest that any command ran in.
    pub(super) sandbox: Option<SandboxRecord>,
    /// The first expiry of anything that was reused.
    pub(super) expires_by: Option<SystemTime>,
    pub(super) risks: Vec<String>,
    /// The reviews whose waivers are among the run's.
    pub(super) reviews: Vec<WaivingReview>,
}

impl<'a> Verification<'a> {
    /// Everything that can be refused is refused here, before any command runs.
    pub(super) fn start(evaluation: &'a Evaluation, key: &'a SigningKey, host: &'a dyn Host) -> Result<Self> {
        let Evaluation { subject, handoff, output, .. } = evaluation;
        let session = admission::open_session(handoff, host.now().into())?;
        handoff.check().map_err(|fault| ErrorKind::Input.because(fault, "Correct the handoff"))?;
        let located = subject.locate(host)?;
        handoff.all_criteria(&located.plan.criteria)?;
        let output = output.clone().map_or_else(|| store::next(&subject.name()?, &session.started_at), Ok)?;
        let packet = NewPacket::create(&output, &[("the target", &located.location.path)])?;

        let mut run = Self::observe(evaluation, (located, packet, session), None, key, host)?;
        handoff.expect_target(&run.target)?;
        if let Some(listing) = &run.found.snapshot.listing {
            let name = format!("{}.txt", staleness::LISTING);
            run.evidence.add(&run.evidence.staging.write(&name, ArtifactKind::Log, &listing.0)?)?;
        }
        if let Some(text) = &run.located.plan.inferred {
            run.evidence.add(&run.evidence.staging.write(INFERRED_PLAN, ArtifactKind::Log, text)?)?;
        }
        Ok(run)
    }

    /// Takes up a packet that [`start`](crate::start) left open.
    pub(super) fn resume(evaluation: &'a Evaluation, key: &'a SigningKey, host: &'a dyn Host) -> Result<Self> {
        let packet = NewPacket::reopen(evaluation.output.as_deref().unwrap_or(Path::new(".")), host)?;
        let Progress { target, mut session, checks, artifacts, sandbox, assignment_sha256, .. } =
            Progress::read(packet.folder(), Some(key))?;
        admission::admit_again(&mut session);
        let located = evaluation.subject.locate(host)?;
        let mut run = Self::observe(evaluation, (located, packet, session), Some(target), key, host)?;
        if assignment_sha256.is_some_and(|frozen| Some(frozen) != run.assignment.digest()) {
            return Err(ErrorKind::Stale
                .because("the handoff's hidden tests or `since` have changed since `start`", "Open a new packet"));
        }
        (run.results.checks, run.results.sandbox, run.evidence.artifacts) = (checks, sandbox, artifacts);
        run.evidence.sweep()?;
        Ok(run)
    }

    fn observe(
        evaluation: &'a Evaluation,
        (located, packet, session): (LocatedSubject, NewPacket, Session),
        frozen: Option<Target>,
        key: &'a SigningKey,
        host: &'a dyn Host,
    ) -> Result<Self> {
        let (waivers, assignment) =
            (evaluation.handoff.waivers()?, Assignment::of(&evaluation.handoff, &located.location, host)?);
        let (criteria, found) = (evaluation.handoff.all_criteria(&located.plan.criteria)?, located.observe(host)?);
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
            scope: CacheScope::Verifier,
            waivers,
            assignment,
            located,
            criteria,
            target,
            found,
            session,
            packet,
            evidence,
            results: RunResults::default(),
        })
    }

    pub(super) fn admitted(&self) -> bool {
        gate::independence_gaps(&self.session).is_empty()
    }

    pub(super) fn is_current(&self) -> bool {
        self.found.target == self.target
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
            reading_sha256: None,
        }
    }
}

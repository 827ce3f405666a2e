//! `evaluate`: snapshot, admit, check, read again, decide, sign.

use std::path::PathBuf;

use super::outcome::{Case, Outcome};
use super::subject::{Located, Observed, Subject};
use super::{admission, staleness};
use crate::collect::{Evidence, Materials, Waivers, Workbench, command, protect, up_to_date};
use crate::contract::{
    ArtifactKind, Attestation, Check, CheckedManifest, Count, CriterionRecord, Id, Manifest, ManifestVersion, PlanRun,
    SandboxRecord, Session, Text,
};
use crate::gate::{self, Readings};
use crate::packet::{self, NewPacket, shelf};
use crate::plan::{Handoff, PlannedCriterion};
use crate::sandbox::{Private, SandboxChoice};
use crate::support::error::{ErrorKind, Result};
use crate::support::host::Host;
use crate::support::keys::SigningKey;
use crate::support::text::some_of;
use crate::target::{Repository, shown};

/// What to evaluate, and how.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evaluation {
    /// The work and its plan.
    pub subject: Subject,
    /// Who made it and what for. It must name the producer.
    pub handoff: Handoff,
    /// What confines the plan's commands.
    pub sandbox: SandboxChoice,
    /// A new folder for the packet. The default is under the user's state folder.
    pub output: Option<PathBuf>,
}

impl Evaluation {
    /// An evaluation with the defaults.
    pub fn of(subject: Subject) -> Self {
        Self { subject, handoff: Handoff::default(), sandbox: SandboxChoice::Auto, output: None }
    }
}

/// Runs the plan's checks on a copy of the target, and writes a signed packet whatever the verdict.
pub fn evaluate(evaluation: &Evaluation, key: &SigningKey, host: &dyn Host) -> Result<Outcome> {
    let mut run = Run::start(evaluation, key, host)?;
    if run.admitted() {
        run.check_commands()?;
        run.check_built_ins()?;
    }
    run.finish()
}

/// An evaluation between its snapshot and its verdict.
struct Run<'a> {
    evaluation: &'a Evaluation,
    key: &'a SigningKey,
    host: &'a dyn Host,
    located: Located,
    criteria: Vec<PlannedCriterion>,
    before: Observed,
    session: Session,
    packet: NewPacket,
    evidence: Evidence<'a>,
    waivers: Waivers,
    checks: Vec<Check>,
    sandbox: Option<SandboxRecord>,
}

impl<'a> Run<'a> {
    /// Everything that can be refused is refused here, before any command runs.
    fn start(evaluation: &'a Evaluation, key: &'a SigningKey, host: &'a dyn Host) -> Result<Self> {
        let Evaluation { subject, handoff, output, .. } = evaluation;
        let session = admission::open_session(handoff, host.now().into())?;
        handoff.check().map_err(|fault| ErrorKind::Input.because(fault, "Correct the handoff"))?;
        let waivers = Waivers::new(handoff.waivers()?);
        let located = subject.locate()?;
        let criteria = handoff.all_criteria(&located.plan)?;
        let place = &located.location.path;
        let output = output.clone().map_or_else(|| shelf::next(place, &session.started_at), Ok)?;
        let packet = NewPacket::create(&output, &[("the target", place)])?;

        let before = located.observe(host)?;
        handoff.expect_target(&before.target)?;
        if let Some(file) = key.file().filter(|file| before.snapshot.content.holds(file)) {
            return Err(ErrorKind::Input.because(
                format!("the signing key {} is part of the target, so every check could read it", file.display()),
                "Keep the key outside the target",
            ));
        }
        let mut evidence = Evidence::new(packet.folder(), &before.target, &session.verifier_id, host)?;
        if let Some(listing) = &before.snapshot.listing {
            evidence.write(staleness::LISTING, ArtifactKind::Log, &listing.0)?;
        }
        let (checks, sandbox) = (Vec::new(), None);
        Ok(Self {
            evaluation,
            key,
            host,
            located,
            criteria,
            before,
            session,
            packet,
            evidence,
            waivers,
            checks,
            sandbox,
        })
    }

    fn admitted(&self) -> bool {
        gate::independence_gaps(&self.session).is_empty()
    }

    fn check_commands(&mut self) -> Result<()> {
        let commands: Vec<_> =
            self.criteria.iter().filter_map(|criterion| Some((criterion, criterion.command()?))).collect();
        if commands.is_empty() {
            return Ok(());
        }
        let Located { location, plan } = &self.located;
        let history = location.repository.as_ref().map(Repository::history).transpose()?;
        let materials = Materials { content: &self.before.snapshot.content, history, settings: &plan.sandbox };
        let private = Private::new(&location.path, self.packet.folder(), self.key.file());
        let mut bench = Workbench::open(materials, commands.len(), self.evaluation.sandbox, &private, self.host)?;
        self.sandbox = bench.sandbox();
        for (criterion, command) in commands {
            let finding = command::check(criterion, command, &mut bench, &mut self.evidence)?;
            self.checks.push(finding.into_check(&criterion.id, &self.session.producer_id));
        }
        self.host.step("removing the copy");
        Ok(())
    }

    fn check_built_ins(&mut self) -> Result<()> {
        let Located { location, plan } = &self.located;
        let Some(repository) = &location.repository else { return Ok(()) };
        let (content, producer) = (&self.before.snapshot.content, &self.session.producer_id);
        let finding = protect::check(repository, content, &plan.protect, &mut self.waivers, &mut self.evidence)?;
        self.checks.push(finding.into_check(&protect::criterion().id, producer));
        if plan.up_to_date {
            let finding = up_to_date::check(repository, &mut self.evidence)?;
            self.checks.push(finding.into_check(&up_to_date::criterion().id, producer));
        }
        Ok(())
    }

    /// Reads the target again, and puts it all before the gate.
    fn finish(mut self) -> Result<Outcome> {
        let relocated = self.evaluation.subject.locate()?;
        let after = relocated.observe(self.host)?;
        let Observed { snapshot, target } = &self.before;
        let moved = staleness::changed_paths(target, snapshot.listing.as_ref(), &relocated, &after);

        let records = self.criteria.iter().map(|criterion| CriterionRecord {
            id: criterion.id.clone(),
            definition_sha256: criterion.fingerprint(),
            ran: self.admitted() && criterion.command().is_some(),
        });
        let run = PlanRun { sandbox: self.sandbox, criteria: records.collect(), waivers: self.waivers.used.clone() };
        if self.admitted() {
            self.session.attestation = admission::attest(&run, after.target == *target);
        }
        self.session.finished_at = self.host.now().into();
        let manifest = CheckedManifest::try_from(self.manifest())?;
        let readings = Readings {
            target: after.target,
            checkout_difference: moved.map(|paths| format!("Changed during the run: {paths}.")),
            artifacts: packet::read_artifacts(self.packet.folder(), &manifest.artifacts, self.host)?,
        };
        let (attestation, evidence_root) = (Attestation::of(Some(run)), self.packet.folder().to_owned());
        Case { manifest, readings, attestation, evidence_root }.decide_and_seal(self.packet, self.key, self.host)
    }

    fn manifest(&self) -> Manifest {
        let (handoff, Located { location, plan }) = (&self.evaluation.handoff, &self.located);
        let mut criteria: Vec<_> = self.criteria.iter().map(PlannedCriterion::stated).collect();
        if location.repository.is_some() {
            criteria.push(protect::criterion());
            criteria.extend(plan.up_to_date.then(up_to_date::criterion));
        }
        let branch = location.repository.as_ref().and_then(|repository| repository.branch.as_deref());
        let packet_id = handoff.packet_id.clone().or_else(|| Id::resembling(branch?));
        let packet_id = packet_id.or_else(|| Id::resembling(&location.path.file_name()?.to_string_lossy()));
        Manifest {
            schema_version: ManifestVersion::V1_0,
            packet_id: packet_id.unwrap_or_else(|| Id::known("work")),
            intent: handoff.intent.clone().unwrap_or_else(|| Text::known("Meet the project's plan")),
            target: self.before.target.clone(),
            session: self.session.clone(),
            freshness_seconds: Count::new(plan.freshness.duration().as_secs()).expect("a span is above zero"),
            criteria,
            checks: self.checks.clone(),
            artifacts: self.evidence.artifacts.clone(),
            destinations: handoff.destinations.clone(),
            risks: handoff.risks.iter().cloned().chain(self.risks().into_iter().map(Text::known)).collect(),
        }
    }

    /// What a reader of a PASS would otherwise take for granted.
    fn risks(&self) -> Vec<String> {
        let Located { location, plan } = &self.located;
        let mut risks = Vec::new();
        if location.repository.is_some() && self.before.snapshot.listing.is_some() {
            let paths = some_of(self.before.snapshot.content.changed_paths().map(shown));
            risks.push(format!("No commit holds what was checked. Uncommitted: {paths}."));
        }
        if location.repository.is_none() && (plan.up_to_date || !plan.protect.is_empty()) {
            risks.push("The target has no base, so `protect` and `up_to_date` had nothing to compare with.".into());
        }
        if self.sandbox == Some(SandboxRecord::None) {
            risks.push("The commands ran with no sandbox, so they could have altered this evidence.".into());
        }
        risks.extend(
            self.waivers.used.iter().map(|used| format!("The waiver {} lifted {}.", used.glob, some_of(&used.lifted))),
        );
        risks
    }
}

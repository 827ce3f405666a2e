//! `evaluate`: snapshot, admit, check, read again, decide, sign.

use std::path::PathBuf;

use super::outcome::{Case, Outcome};
use super::subject::{Located, Observed, Subject};
use super::{admission, staleness};
use crate::collect::{Evidence, Materials, Waivers, Workbench, ci, command, protect, up_to_date, whole_commit};
use crate::contract::{
    ArtifactKind, Attestation, Check, CheckedManifest, Count, Criterion, CriterionRecord, Id, Manifest,
    ManifestVersion, PlanRun, SandboxRecord, Session, Text,
};
use crate::gate::{self, Readings};
use crate::packet::{self, NewPacket, shelf};
use crate::plan::{Handoff, Method, PlannedCriterion};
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
        run.check_ci()?;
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
    built_in: Vec<Criterion>,
    sandbox: Option<SandboxRecord>,
}

impl<'a> Run<'a> {
    /// Everything that can be refused is refused here, before any command runs.
    fn start(evaluation: &'a Evaluation, key: &'a SigningKey, host: &'a dyn Host) -> Result<Self> {
        let Evaluation { subject, handoff, output, .. } = evaluation;
        let session = admission::open_session(handoff, host.now().into())?;
        handoff.check().map_err(|fault| ErrorKind::Input.because(fault, "Correct the handoff"))?;
        let waivers = Waivers::new(handoff.waivers()?);
        let located = subject.locate(host)?;
        let criteria = handoff.all_criteria(&located.plan)?;
        let place = &located.location.path;
        let output = output.clone().map_or_else(|| shelf::next(&subject.name()?, &session.started_at), Ok)?;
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
        let (checks, built_in, sandbox) = Default::default();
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
            built_in,
            sandbox,
        })
    }

    fn admitted(&self) -> bool {
        gate::independence_gaps(&self.session).is_empty()
    }

    fn check_commands(&mut self) -> Result<()> {
        let commands = self.criteria.iter().filter_map(|criterion| match criterion.method()? {
            Method::Run(command) => Some((criterion, command)),
            Method::Ci(_) => None,
        });
        let commands: Vec<_> = commands.collect();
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

    fn check_ci(&mut self) -> Result<()> {
        for criterion in &self.criteria {
            if let Some(Method::Ci(names)) = criterion.method() {
                let github = self.evaluation.subject.github.as_ref();
                let finding = ci::check(criterion, names, &self.before.target, github, &mut self.evidence, self.host)?;
                self.checks.push(finding.into_check(&criterion.id, &self.session.producer_id));
            }
        }
        Ok(())
    }

    fn check_built_ins(&mut self) -> Result<()> {
        let Located { location, plan } = &self.located;
        let Some(repository) = &location.repository else { return Ok(()) };
        let (content, waivers, evidence) = (&self.before.snapshot.content, &mut self.waivers, &mut self.evidence);
        let protected = plan.protected(&self.criteria);
        let mut findings =
            vec![(protect::criterion(), protect::check(repository, content, &protected, waivers, evidence)?)];
        if plan.up_to_date {
            findings.push((up_to_date::criterion(), up_to_date::check(repository, evidence)?));
        }
        let unseen = repository.changed_but_unfetched(content)?;
        if !unseen.is_empty() {
            findings.push((whole_commit::criterion(), whole_commit::check(unseen, waivers, evidence)?));
        }
        for (criterion, finding) in findings {
            self.checks.push(finding.into_check(&criterion.id, &self.session.producer_id));
            self.built_in.push(criterion);
        }
        Ok(())
    }

    /// Reads the target again, and puts it all before the gate.
    fn finish(mut self) -> Result<Outcome> {
        let relocated = self.evaluation.subject.locate(self.host)?;
        let after = relocated.observe(self.host)?;
        let Observed { snapshot, target } = &self.before;
        let moved = staleness::changed_paths(target, snapshot.listing.as_ref(), &relocated, &after);

        let records = self.criteria.iter().map(|criterion| CriterionRecord {
            id: criterion.id.clone(),
            definition_sha256: criterion.fingerprint(),
            ran: self.admitted() && criterion.method().is_some(),
        });
        let run = PlanRun {
            sandbox: self.sandbox,
            pull_request: self.located.pull_request_record(),
            criteria: records.collect(),
            waivers: self.waivers.used.clone(),
        };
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
        let criteria = self.criteria.iter().map(PlannedCriterion::stated).chain(self.built_in.clone()).collect();
        let branch = location.repository.as_ref().and_then(|repository| repository.branch.as_deref());
        let packet_id = handoff.packet_id.clone().or_else(|| Id::resembling(branch?));
        let packet_id =
            packet_id.or_else(|| Id::resembling(&self.evaluation.subject.name().ok()?.file_name()?.to_string_lossy()));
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
        if location.repository.is_none() && (plan.up_to_date || !plan.protected(&[]).is_empty()) {
            risks.push("The target has no base, so `protect` and `up_to_date` had nothing to compare with.".into());
        }
        if location.repository.as_ref().is_some_and(|repository| repository.commit == repository.base.tip)
            && self.before.snapshot.listing.is_none()
        {
            risks.push("The work is the base's own tip, so there was no change to hold against the plan.".into());
        }
        if !self.before.snapshot.content.unfetched.is_empty() {
            let paths = some_of(self.before.snapshot.content.unfetched.iter().map(|path| shown(path)));
            risks.push(format!("These submodules were not fetched, so the checks saw empty folders: {paths}."));
        }
        if self.sandbox == Some(SandboxRecord::None) {
            risks.push("The commands ran with no sandbox, so they could have altered this evidence.".into());
        }
        if !plan.verifiers.is_empty() && !plan.verifiers.contains(&self.key.public()) {
            risks.push("The signing key is not among the plan's `verifiers`, so validation needs --trust.".into());
        }
        risks.extend(
            self.waivers.used.iter().map(|used| format!("The waiver {} lifted {}.", used.glob, some_of(&used.lifted))),
        );
        risks
    }
}

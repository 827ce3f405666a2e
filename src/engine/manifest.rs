//! Writing up a run as a manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use super::run::Verification;
use super::subject::LocatedSubject;
use crate::contract::Viewport;
use crate::contract::{
    ArtifactKind, Check, CheckStatus, Count, Criterion, Id, Manifest, ManifestVersion, SandboxRecord, Text,
};
use crate::plan::PlannedCriterion;
use crate::snapshot::Repository;
use crate::snapshot::shown;
use crate::support::error::{ErrorKind, Result};
use crate::support::text::some_of;

impl Verification<'_> {
    pub(super) fn manifest(&self) -> Result<Manifest> {
        let handoff = &self.evaluation.handoff;
        let mut criteria: Vec<_> =
            self.criteria.iter().map(PlannedCriterion::stated).chain(self.results.built_in.clone()).collect();
        // Where the plan itself has changed since `start`, a record may have lost its criterion.
        let mut checks = self.results.checks.clone();
        checks.retain(|check| self.is_current() || criteria.iter().any(|criterion| criterion.id == check.criterion_id));
        for criterion in criteria.iter_mut().filter(|criterion| !self.results.records.contains_key(&criterion.id)) {
            self.join_records(criterion, &mut checks);
        }
        Ok(Manifest {
            schema_version: ManifestVersion::V1_0,
            packet_id: handoff.packet_id.clone().or_else(|| self.default_id()).unwrap_or_else(|| Id::known("work")),
            intent: handoff.intent.clone().unwrap_or_else(|| Text::known("Meet the project's plan")),
            target: self.target.clone(),
            session: self.session.clone(),
            freshness_seconds: self.freshness()?,
            criteria,
            checks,
            artifacts: self.evidence.artifacts.clone(),
            destinations: handoff.destinations.clone(),
            risks: handoff.risks.iter().cloned().chain(self.risks().into_iter().map(Text::known)).collect(),
        })
    }

    /// The gate judges each check alone, but a verifier records one screenshot at a time. So each
    /// passing record cites what all of them show.
    fn join_records(&self, criterion: &mut Criterion, checks: &mut [Check]) {
        let passes = |check: &Check| check.criterion_id == criterion.id && check.status == CheckStatus::Pass;
        let shown: Vec<Id> =
            checks.iter().filter(|check| passes(check)).flat_map(|check| check.artifact_ids.clone()).collect();
        for check in checks.iter_mut().filter(|check| passes(check)) {
            check.artifact_ids.clone_from(&shown);
        }
        if criterion.viewports.is_empty() {
            let screenshots = self
                .evidence
                .artifacts
                .iter()
                .filter(|file| file.kind == ArtifactKind::Screenshot && shown.contains(&file.id));
            criterion.viewports = screenshots.map(|file| file.media.viewport.clone()).collect();
            criterion.viewports.sort_by_key(Viewport::size);
            criterion.viewports.dedup_by_key(|viewport| viewport.size());
        }
    }

    fn default_id(&self) -> Option<Id> {
        let branch = self.located.location.repository.as_ref().and_then(Repository::branch);
        branch
            .and_then(|branch| Id::resembling(&branch))
            .or_else(|| Id::resembling(&self.evaluation.subject.name().ok()?.file_name()?.to_string_lossy()))
    }

    /// The plan's, cut short so that nothing that was reused outlives its first expiry.
    fn freshness(&self) -> Result<Count> {
        let finished = SystemTime::from(&self.session.finished_at);
        let left = self.results.expires_by.map(|expiry| expiry.duration_since(finished).unwrap_or_default());
        let freshness = left.into_iter().fold(self.located.plan.freshness.duration(), Ord::min);
        Count::new(freshness.as_secs()).ok_or_else(|| {
            ErrorKind::Stale.because("a result that was reused expired during the run", "Evaluate again")
        })
    }

    /// What a reader of a PASS would otherwise take for granted.
    fn risks(&self) -> Vec<String> {
        let (LocatedSubject { location, plan }, snapshot) = (&self.located, &self.found.snapshot);
        let mut risks = self.results.risks.clone();
        match &location.repository {
            Some(_) if snapshot.listing.is_some() => {
                let paths = some_of(snapshot.content.changed_paths().map(shown));
                risks.push(format!("No commit holds what was checked. Uncommitted: {paths}."));
            }
            Some(repository) if repository.commit == repository.base.tip => {
                risks.push("The work is the base's own tip, so there was no change to hold against the plan.".into());
            }
            None if plan.up_to_date || !plan.protected(&[]).is_empty() => {
                risks.push("The target has no base, so `protect` and `up_to_date` had nothing to compare with.".into());
            }
            _ => {}
        }
        if plan.inferred.is_some() {
            risks.push("The base has no crosscheck.toml, so the plan was inferred from the base's files.".into());
        }
        if !snapshot.content.unfetched.is_empty() {
            let paths = some_of(snapshot.content.unfetched.iter().map(|path| shown(path)));
            risks.push(format!("These submodules were not fetched, so the checks saw empty folders: {paths}."));
        }
        if self.results.sandbox == Some(SandboxRecord::None) {
            risks.push("The commands ran with no sandbox, so they could have altered this evidence.".into());
        }
        if !plan.verifiers.is_empty() && !plan.verifiers.contains(&self.key.public()) {
            risks.push("The signing key is not among the plan's `verifiers`, so validation needs --trust.".into());
        }
        let mut lifted: BTreeMap<&str, BTreeSet<&String>> = BTreeMap::new();
        for used in &self.results.waivers {
            lifted.entry(&used.glob).or_default().extend(&used.lifted);
        }
        risks.extend(lifted.into_iter().map(|(glob, names)| format!("The waiver `{glob}` lifted {}.", some_of(names))));
        risks
    }
}

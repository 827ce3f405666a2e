//! The end of an evaluation: reading the target again, and signing what the gate says.

use super::outcome::{Outcome, UnsignedResult};
use super::run::Verification;
use super::{admission, reuse, staleness};
use crate::contract::{Attestation, CheckedManifest, PlanRun};
use crate::gate::Readings;
use crate::packet;
use crate::snapshot::Repository;
use crate::support::error::Result;

impl Verification<'_> {
    /// Reads the target again, and signs what the gate says.
    pub(super) fn finish(mut self) -> Result<Outcome> {
        let (case, key, host) = (self.case()?, self.key, self.host);
        let outcome = case.decide_and_seal(self.packet, key, host)?;
        reuse::offer(&outcome, &self.results.index_keys);
        Ok(outcome)
    }

    /// Reads the target again, and gathers all that the gate needs.
    pub(super) fn case(&mut self) -> Result<UnsignedResult> {
        self.evidence.sweep()?;
        let relocated = self.evaluation.subject.locate(self.host)?;
        // A target that was found changed stays so, even if it has been changed back since.
        let after = self.is_current().then(|| relocated.observe(self.host)).transpose()?;
        let after = after.as_ref().unwrap_or(&self.found);
        let moved =
            staleness::moved_paths(&self.target, &self.evidence.artifacts, self.packet.folder(), &relocated, after);

        let records = self.criteria.iter().map(|criterion| {
            self.results.records.get(&criterion.id).cloned().unwrap_or_else(|| criterion.record(false))
        });
        let run = PlanRun {
            sandbox: self.results.sandbox,
            part: self.part_record(),
            own_plan: self.evaluation.subject.plan.is_some(),
            pull_request: self.located.pull_request_record(),
            waivers: self.results.waivers.clone(),
            reviews: self.reviews_that_lifted_something(),
            approvers: self.located.plan.approvers.clone(),
            base_moved_by: relocated.location.repository.as_ref().and_then(Repository::base_moved_by),
            criteria: records.collect(),
            base_ref: self.located.location.repository.as_ref().map(|repository| repository.base.name.clone()),
            assignment_sha256: self.assignment.digest(),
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
        Ok(UnsignedResult {
            manifest,
            readings,
            attestation: Attestation::of(Some(run)),
            evidence_root: self.packet.folder().to_owned(),
        })
    }
}

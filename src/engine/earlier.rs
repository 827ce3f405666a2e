//! Reading an earlier packet, and copying results out of it.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::run::Verification;
use super::sealed::SignedPacket;
use crate::checks::CheckResult;
use crate::contract::{Check, CheckStatus, Digest, Findings, Id, PlanRun};
use crate::gate::{self, Readings};
use crate::packet::{self, ReceiptFiles};
use crate::report::findings;
use crate::support::durable::folder_of;
use crate::support::error::{ErrorKind, Result};
use crate::support::host::Host;
use crate::support::keys::PublicKey;
use crate::workspace::Staging;

pub(super) const REUSED: &str = " Reused from the run of ";
/// A result with less life left than this, or than a tenth of its freshness, is not worth a receipt.
const SHORTEST_LIFE: Duration = Duration::from_mins(10);

/// What a run asks of a packet before it takes anything from it.
pub(super) struct ReuseTerms<'a> {
    pub(super) own_key: PublicKey,
    producer: Id,
    shortest_life: Duration,
    host: &'a dyn Host,
}

/// An intact, trusted and unexpired packet.
pub(super) struct EarlierPacket {
    pub(super) sealed: SignedPacket,
    pub(super) run: PlanRun,
    findings: HashMap<Id, Findings>,
}

/// Where a result came from.
pub(super) struct Provenance {
    pub(super) manifest: Digest,
    pub(super) expires_at: SystemTime,
    /// The sentence that marks its observation.
    pub(super) remark: String,
}

impl EarlierPacket {
    pub(super) fn check(&self, criterion: &Id) -> Option<&Check> {
        self.sealed.manifest.checks.iter().find(|check| check.criterion_id == *criterion)
    }

    pub(super) fn findings_of(&self, criterion: &Id) -> Option<Findings> {
        // A plain pass stores none.
        self.findings.get(criterion).cloned().or_else(|| {
            let passed = self.check(criterion).filter(|check| check.status == CheckStatus::Pass)?;
            Some(Findings { summary: passed.observation.split(REUSED).next()?.to_owned(), ..Findings::default() })
        })
    }

    /// Copies a check's files, with `prefix` before their names, and points the findings to the copies.
    pub(super) fn copy_result(
        &self,
        criterion: &Id,
        findings: Findings,
        prefix: &str,
        staging: &Staging,
    ) -> Result<CheckResult> {
        let (SignedPacket { manifest, folder, .. }, mut keys) = (&self.sealed, HashMap::new());
        let mut result = CheckResult { findings, ..CheckResult::default() };
        let ids = self.check(criterion).map_or(&[][..], |check| &check.artifact_ids);
        for original in
            manifest.artifacts.iter().filter(|artifact| ids.contains(&artifact.id) && !Findings::are_in(artifact))
        {
            let name = original.path.split_once('-').map_or(&*original.path, |(_number, name)| name);
            let capture = staging.copy(&format!("{prefix}{name}"), original.kind, &folder.join(&*original.path))?;
            if capture.sha256 != original.sha256 {
                return Err(packet::altered(format!("{} changed while it was being read", folder.display())));
            }
            keys.insert(&*original.id, capture.key());
            result.captures.push(capture);
        }
        for finding in &mut result.findings.findings {
            finding.evidence = finding.evidence.take().and_then(|id| keys.get(&*id).cloned());
        }
        Ok(result)
    }

    pub(super) fn origin(&self, remark: String) -> Provenance {
        let manifest = &self.sealed.manifest;
        Provenance { manifest: manifest.fingerprint(), expires_at: manifest.expires_at().into(), remark }
    }
}

impl<'a> ReuseTerms<'a> {
    pub(super) fn of(run: &Verification<'a>) -> Self {
        let shortest_life = (run.located.plan.freshness.duration() / 10).clamp(Duration::from_secs(2), SHORTEST_LIFE);
        Self { own_key: run.key.public(), producer: run.session.producer_id.clone(), shortest_life, host: run.host }
    }

    /// `path` is a packet's folder, or its receipt.
    pub(super) fn read(&self, path: &Path, trusted: &[PublicKey]) -> Result<EarlierPacket> {
        let folder = if path.is_dir() { path } else { folder_of(path) };
        let files = if path.is_dir() { ReceiptFiles::in_packet(path) } else { ReceiptFiles::at(path, None) };
        let (sealed, run) = SignedPacket::of_plan(&files, folder, trusted.to_vec())?;
        let manifest = &sealed.manifest;
        let artifacts = packet::read_artifacts(folder, &manifest.artifacts, self.host)?;
        let readings = Readings { target: manifest.target.clone(), checkout_difference: None, artifacts };
        let decision = gate::decide(manifest, &readings, &self.host.now().into());
        let mut problems = sealed.signed.receipt.problems.iter().chain(&decision.receipt.problems);
        let fault = if let Some(problem) = problems.find(|problem| problem.criterion_id.is_none()) {
            &*problem.observation
        } else if SystemTime::from(manifest.expires_at()) < self.host.now() + self.shortest_life {
            "it is about to expire"
        } else if manifest.session.verifier_id.eq_ignore_ascii_case(&self.producer) {
            "its verifier is this work's producer"
        } else {
            return Ok(EarlierPacket { findings: findings::by_criterion(manifest, folder), sealed, run });
        };
        Err(ErrorKind::Stale.because(fault, "Evaluate without it"))
    }
}

pub(super) fn trusted_by(run: &Verification<'_>) -> Vec<PublicKey> {
    let named =
        [&run.evaluation.reuse.trust.keys, &run.located.plan.verifiers].into_iter().find(|keys| !keys.is_empty());
    named.into_iter().flatten().copied().chain([run.key.public()]).collect()
}

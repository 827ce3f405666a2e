//! Taking a passing check from an earlier packet, when all that it could see is the same.

use std::collections::HashMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use super::outcome::Outcome;
use super::run::Verification;
use super::sealed::Sealed;
use crate::checks::{CheckResult, Conclusion};
use crate::contract::{ArtifactKind, Check, CheckStatus, Digest, Findings, Id, Origin};
use crate::gate::{self, Readings};
use crate::packet::{self, ReceiptFiles};
use crate::report::findings;
use crate::support::durable::folder_of;
use crate::support::error::{ErrorKind, Result};
use crate::support::globs::Globs;
use crate::support::host::Host;
use crate::support::keys::PublicKey;
use crate::support::paths;
use crate::workspace::Staging;

const MARK: &str = " Reused from the run of ";
/// A result with less life left than this, or than a tenth of its freshness, is not worth a receipt.
const SHORTEST_LIFE: Duration = Duration::from_mins(10);

/// The packets that a run may take from.
pub(super) struct Earlier<'a> {
    offered: Vec<Arc<Source>>,
    /// This key's own, read when the index first points to them. `None` if reuse is off.
    indexed: Option<Mutex<HashMap<PathBuf, Option<Arc<Source>>>>>,
    waivers: Globs,
    terms: Terms<'a>,
    /// Why packets that were offered by name are not used.
    pub(super) refusals: Vec<String>,
}

struct Terms<'a> {
    own_key: PublicKey,
    producer: Id,
    shortest_life: Duration,
    host: &'a dyn Host,
}

/// An intact, trusted and unexpired packet.
struct Source {
    sealed: Sealed,
    findings: HashMap<Id, Findings>,
}

/// Where a result came from.
pub(super) struct Adopted {
    pub(super) manifest: Digest,
    pub(super) expires_at: SystemTime,
    /// The sentence that marks its observation.
    pub(super) remark: String,
}

impl<'a> Earlier<'a> {
    pub(super) fn offered_to(run: &Verification<'a>) -> Self {
        let (reuse, terms) = (&run.evaluation.reuse, Terms::of(run));
        let mut earlier = Self {
            offered: Vec::new(),
            indexed: (!reuse.off).then(Mutex::default),
            waivers: run.waivers.clone(),
            terms,
            refusals: Vec::new(),
        };
        for packet in reuse.packets.iter().chain(&run.evaluation.handoff.receipts).filter(|_| !reuse.off) {
            match earlier.terms.read(packet, &trusted_by(run)) {
                Ok(source) => earlier.offered.push(source.into()),
                Err(refusal) if reuse.packets.contains(packet) => {
                    earlier
                        .refusals
                        .push(format!("A packet that was offered for reuse was not used: {}.", refusal.cause()));
                }
                Err(_) => {}
            }
        }
        earlier
    }

    /// The newest earlier result for these inputs, with its evidence copied, if it passes under this run's waivers.
    pub(super) fn adopt(
        &self,
        criterion: &Id,
        index_key: Digest,
        inputs: impl Fn() -> Option<Digest>,
        staging: &Staging,
    ) -> Result<Option<(CheckResult, Adopted)>> {
        let own = self.indexed.as_ref().and_then(|indexed| {
            let packet = index_entry(index_key, self.terms.own_key).ok()?.read_link().ok()?;
            let read = |packet: &PathBuf| self.terms.read(packet, &[self.terms.own_key]).ok().map(Arc::new);
            indexed.lock().unwrap_or_else(PoisonError::into_inner).entry(packet).or_insert_with_key(read).clone()
        });
        let results =
            self.offered.iter().chain(&own).filter_map(|source| Some((source, source.check_of(criterion, inputs()?)?)));
        let Some((source, check)) =
            results.max_by_key(|(source, _)| SystemTime::from(&source.sealed.manifest.session.finished_at))
        else {
            return Ok(None);
        };
        let mut result = CheckResult::default();
        match source.findings.get(criterion) {
            Some(findings) => result.findings = findings.clone(),
            None if check.status == CheckStatus::Pass => {
                check.observation.split(MARK).take(1).for_each(|own| result.findings.summary += own)
            }
            None => return Ok(None),
        }
        if Conclusion::of(criterion, &mut result.findings, &self.waivers).status != CheckStatus::Pass {
            return Ok(None);
        }

        let (Sealed { manifest, folder, .. }, mut keys) = (&source.sealed, HashMap::new());
        for original in manifest
            .artifacts
            .iter()
            .filter(|artifact| check.artifact_ids.contains(&artifact.id) && !Findings::are_in(artifact))
        {
            let name = original.path.split_once('-').map_or(&*original.path, |(_number, name)| name);
            let capture = staging.copy(name, original.kind, &folder.join(&*original.path))?;
            if capture.sha256 != original.sha256 {
                return Err(packet::altered(format!("{} changed while it was being reused", folder.display())));
            }
            keys.insert(&*original.id, capture.key());
            result.captures.push(capture);
        }
        for finding in &mut result.findings.findings {
            finding.evidence = finding.evidence.take().and_then(|id| keys.get(&*id).cloned());
        }
        let remark = format!("{MARK}{}.", manifest.session.finished_at.readable());
        Ok(Some((
            result,
            Adopted { manifest: manifest.fingerprint(), expires_at: manifest.expires_at().into(), remark },
        )))
    }
}

impl Source {
    fn check_of(&self, criterion: &Id, inputs: Digest) -> Option<&Check> {
        let records = &self.sealed.signed.attestation.run.as_ref()?.criteria;
        records.iter().find(|record| record.id == *criterion && record.inputs_sha256 == Some(inputs))?;
        self.sealed.manifest.checks.iter().find(|check| check.criterion_id == *criterion)
    }
}

impl<'a> Terms<'a> {
    fn of(run: &Verification<'a>) -> Self {
        let shortest_life = (run.located.plan.freshness.duration() / 10).clamp(Duration::from_secs(2), SHORTEST_LIFE);
        Self { own_key: run.key.public(), producer: run.session.producer_id.clone(), shortest_life, host: run.host }
    }

    /// `path` is a packet's folder, or its receipt.
    fn read(&self, path: &Path, trusted: &[PublicKey]) -> Result<Source> {
        let folder = if path.is_dir() { path } else { folder_of(path) };
        let files = if path.is_dir() { ReceiptFiles::in_packet(path) } else { ReceiptFiles::at(path, None) };
        let (sealed, _) = Sealed::of_plan(&files, folder, trusted.to_vec())?;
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
            return Ok(Source { findings: findings::by_criterion(manifest, folder), sealed });
        };
        Err(ErrorKind::Stale.because(fault, "Evaluate without it"))
    }
}

fn trusted_by(run: &Verification<'_>) -> Vec<PublicKey> {
    let named =
        [&run.evaluation.reuse.trust.keys, &run.located.plan.verifiers].into_iter().find(|keys| !keys.is_empty());
    named.into_iter().flatten().copied().chain([run.key.public()]).collect()
}

/// Copies each of the handoff's `receipts` that cannot be reused into the evidence, where it proves
/// nothing either way.
pub(super) fn with_leads(mut run: Verification<'_>) -> Result<Verification<'_>> {
    for path in &run.evaluation.handoff.receipts {
        if Terms::of(&run).read(path, &trusted_by(&run)).is_err() {
            let file = if path.is_dir() { ReceiptFiles::in_packet(path).receipt } else { path.clone() };
            let name = format!("lead-{}", file.file_name().unwrap_or_default().display());
            let lead = run.evidence.copy(&name, ArtifactKind::Log, &file)?;
            (lead.origin, lead.session_id) = (Origin::Producer, run.session.producer_id.clone());
        }
    }
    Ok(run)
}

/// Points later runs to this packet, whatever it found, so that an older pass cannot outlive a newer failure.
pub(super) fn offer(outcome: &Outcome, index_keys: &[Digest]) {
    for entry in index_keys.iter().filter_map(|key| index_entry(*key, outcome.signer).ok()) {
        // Without an entry, the check is only run again.
        let _ =
            (paths::create_private(folder_of(&entry)), std::fs::remove_file(&entry), symlink(&outcome.packet, &entry));
    }
}

fn index_entry(inputs: Digest, key: PublicKey) -> Result<PathBuf> {
    Ok(paths::cache_folder()?.join("packets").join(Digest::of(format!("{inputs} {key}")).to_string()))
}

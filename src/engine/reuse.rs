//! Taking a passing check from an earlier packet, when all that it could see is the same.

use std::collections::HashMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::outcome::Outcome;
use super::run::{Gathered, Run};
use super::sealed::Sealed;
use crate::collect::Evidence;
use crate::contract::{ArtifactKind, Check, CriterionRecord, Digest, Id, Origin, Text, Verdict};
use crate::gate::{self, Decision, Readings};
use crate::packet::{self, ReceiptFiles};
use crate::support::durable::folder_of;
use crate::support::error::{ErrorKind, Result};
use crate::support::host::Host;
use crate::support::keys::PublicKey;
use crate::support::paths;

const MARK: &str = " Reused from the run of ";
/// A result with less life left than this, or than a tenth of its freshness, is not worth a receipt.
const SHORTEST_LIFE: Duration = Duration::from_mins(10);

/// The packets that a run may take from.
pub(super) struct Earlier<'a> {
    offered: Vec<Source>,
    /// This key's own, read when the index first points to them.
    indexed: Option<HashMap<PathBuf, Option<Source>>>,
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
    decision: Decision,
}

impl<'a> Earlier<'a> {
    pub(super) fn offered_to(run: &Run<'a>) -> Self {
        let (reuse, terms) = (&run.evaluation.reuse, Terms::of(run));
        let mut earlier =
            Self { offered: Vec::new(), indexed: (!reuse.off).then(HashMap::new), terms, refusals: Vec::new() };
        for packet in reuse.packets.iter().chain(&run.evaluation.handoff.receipts).filter(|_| !reuse.off) {
            match earlier.terms.read(packet, &trusted_by(run)) {
                Ok(source) => earlier.offered.push(source),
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

    /// Copies the criterion's check and its evidence into this run. False if there is none to take.
    pub(super) fn adopt(
        &mut self,
        record: &mut CriterionRecord,
        gathered: &mut Gathered,
        evidence: &mut Evidence<'_>,
    ) -> Result<bool> {
        let Self { offered, indexed, terms, .. } = self;
        let own = record.inputs_sha256.zip(indexed.as_mut()).and_then(|(inputs, indexed)| {
            let packet = index_entry(inputs, terms.own_key).ok()?.read_link().ok()?;
            indexed.entry(packet).or_insert_with_key(|packet| terms.read(packet, &[terms.own_key]).ok()).as_ref()
        });
        let Some((source, check)) =
            offered.iter().chain(own).find_map(|source| Some((&source.sealed, source.passing(record)?)))
        else {
            return Ok(false);
        };

        let mut check = check.clone();
        for id in &mut check.artifact_ids {
            let original =
                source.manifest.artifacts.iter().find(|artifact| artifact.id == *id).expect("the manifest was checked");
            let name = original.path.split_once('-').map_or(&*original.path, |(_number, name)| name);
            *id = evidence.copy(name, original.kind, &source.folder.join(&*original.path))?.id;
            if evidence.latest().sha256 != original.sha256 {
                return Err(packet::altered(format!("{} changed while it was being reused", source.folder.display())));
            }
        }
        if !check.observation.contains(MARK) {
            check.observation =
                Text::known(format!("{}{MARK}{}.", check.observation, source.manifest.session.finished_at.readable()));
        }
        gathered.checks.push(Check { owner: Text::known(&*terms.producer), ..check });
        let waivers = source.signed.attestation.run.iter().flat_map(|run| &run.waivers);
        gathered.waivers.used.extend(waivers.filter(|used| used.criterion_id == record.id).cloned());
        let expiry = SystemTime::from(source.manifest.expires_at());
        gathered.expires_by = Some(gathered.expires_by.map_or(expiry, |other| other.min(expiry)));
        record.reused_from = Some(source.manifest.fingerprint());
        Ok(true)
    }
}

impl Source {
    fn passing(&self, wanted: &CriterionRecord) -> Option<&Check> {
        let records = &self.sealed.signed.attestation.run.as_ref()?.criteria;
        records.iter().find(|record| {
            record.id == wanted.id && record.inputs_sha256.is_some() && record.inputs_sha256 == wanted.inputs_sha256
        })?;
        let mut criteria = self.sealed.manifest.by_criterion().zip(&self.decision.criteria);
        let ((_, mut checks), _) =
            criteria.find(|((criterion, _), own)| criterion.id == wanted.id && own.verdict == Verdict::Pass)?;
        checks.next().map(|(check, _)| check)
    }
}

impl<'a> Terms<'a> {
    fn of(run: &Run<'a>) -> Self {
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
            return Ok(Source { sealed, decision });
        };
        Err(ErrorKind::Stale.because(fault, "Evaluate without it"))
    }
}

fn trusted_by(run: &Run<'_>) -> Vec<PublicKey> {
    let named =
        [&run.evaluation.reuse.trust.keys, &run.located.plan.verifiers].into_iter().find(|keys| !keys.is_empty());
    named.into_iter().flatten().copied().chain([run.key.public()]).collect()
}

/// Copies each of the handoff's `receipts` that cannot be reused into the evidence, where it proves
/// nothing either way.
pub(super) fn keep_leads(run: &mut Run<'_>) -> Result<()> {
    for path in &run.evaluation.handoff.receipts {
        if Terms::of(run).read(path, &trusted_by(run)).is_err() {
            let file = if path.is_dir() { ReceiptFiles::in_packet(path).receipt } else { path.clone() };
            run.evidence.copy(
                &format!("lead-{}", file.file_name().unwrap_or_default().display()),
                ArtifactKind::Log,
                &file,
            )?;
            let lead = run.evidence.latest();
            (lead.origin, lead.session_id) = (Origin::Producer, run.session.producer_id.clone());
        }
    }
    Ok(())
}

/// Points later runs to this packet. The index is only a hint, so a failure here loses nothing.
pub(super) fn offer(outcome: &Outcome) {
    let records = outcome.attestation.run.iter().flat_map(|run| &run.criteria).zip(outcome.criteria());
    for (record, _) in records.filter(|(record, own)| own.verdict == Verdict::Pass && record.reused_from.is_none()) {
        if let Some(Ok(entry)) = record.inputs_sha256.map(|inputs| index_entry(inputs, outcome.signer)) {
            let _ = (
                paths::create_private(folder_of(&entry)),
                std::fs::remove_file(&entry),
                symlink(&outcome.packet, &entry),
            );
        }
    }
}

fn index_entry(inputs: Digest, key: PublicKey) -> Result<PathBuf> {
    Ok(paths::cache_folder()?.join("packets").join(Digest::of(format!("{inputs} {key}")).to_string()))
}

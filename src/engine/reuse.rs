//! Taking a passing check from an earlier packet, when all that it could see is the same.

use std::collections::HashMap;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use super::earlier::{EarlierPacket, Provenance, REUSED, ReuseTerms, trusted_by};
use super::outcome::Outcome;
use super::run::Verification;
use crate::checks::{CheckResult, Conclusion, Context};
use crate::contract::{ArtifactKind, CheckStatus, Digest, Id, Origin};
use crate::packet::ReceiptFiles;
use crate::support::durable::folder_of;
use crate::support::error::Result;
use crate::support::globs::Globs;
use crate::support::keys::PublicKey;
use crate::support::paths;

/// The packets that a run may take from.
pub(super) struct ReuseCandidates<'a> {
    offered: Vec<Arc<EarlierPacket>>,
    /// This key's own, read when the index first points to them. `None` if reuse is off.
    indexed: Option<Mutex<HashMap<PathBuf, Option<Arc<EarlierPacket>>>>>,
    waivers: Globs,
    terms: ReuseTerms<'a>,
    /// Why packets that were offered by name are not used.
    pub(super) refusals: Vec<String>,
}

impl<'a> ReuseCandidates<'a> {
    pub(super) fn offered_to(run: &Verification<'a>) -> Self {
        let (reuse, terms) = (&run.evaluation.reuse, ReuseTerms::of(run));
        let mut earlier = Self {
            offered: Vec::new(),
            indexed: (!reuse.off).then(Mutex::default),
            waivers: run.waivers_with_the_reviews(),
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
    pub(super) fn reuse(
        &self,
        criterion: &Id,
        inputs: Digest,
        context: &Context<'_>,
    ) -> Result<Option<(CheckResult, Provenance)>> {
        let own = self.indexed.as_ref().and_then(|indexed| {
            let packet = index_entry(inputs, self.terms.own_key).ok()?.read_link().ok()?;
            let read = |packet: &PathBuf| self.terms.read(packet, &[self.terms.own_key]).ok().map(Arc::new);
            indexed.lock().unwrap_or_else(PoisonError::into_inner).entry(packet).or_insert_with_key(read).clone()
        });
        let saw_the_same = |source: &&Arc<EarlierPacket>| {
            let mut records = source.run.criteria.iter().filter(|record| record.id == *criterion);
            records.any(|record| record.inputs_sha256 == Some(inputs))
        };
        let sources = self.offered.iter().chain(&own).filter(saw_the_same);
        let newest = sources.max_by_key(|source| SystemTime::from(&source.sealed.manifest.session.finished_at));
        let Some((source, mut findings)) = newest.and_then(|source| Some((source, source.findings_of(criterion)?)))
        else {
            return Ok(None);
        };
        if Conclusion::of(criterion, &mut findings, &self.waivers).status != CheckStatus::Pass {
            return Ok(None);
        }
        let session = &source.sealed.manifest.session;
        if context.workspace().packages_changed_since((&session.started_at).into()) {
            return Ok(None);
        }
        let remark = format!("{REUSED}{}.", session.finished_at.readable());
        Ok(Some((source.copy_result(criterion, findings, "", context.staging)?, source.origin(remark))))
    }
}

/// Copies each of the handoff's `receipts` that cannot be reused into the evidence, where it proves
/// nothing either way.
pub(super) fn attach_unusable_receipts(mut run: Verification<'_>) -> Result<Verification<'_>> {
    for path in &run.evaluation.handoff.receipts {
        if ReuseTerms::of(&run).read(path, &trusted_by(&run)).is_err() {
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

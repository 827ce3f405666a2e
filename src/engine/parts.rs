//! Dealing an evaluation's checks to shards, and reading the parts that they signed.

use std::path::Path;
use std::time::SystemTime;

use super::earlier::{EarlierPacket, Provenance, ReuseTerms, trusted_by};
use super::run::Verification;
use crate::checks::CheckResult;
use crate::contract::{Digest, Findings, Id, PartRecord, PlanRun, SandboxRecord, Shard};
use crate::support::canonical;
use crate::support::error::{Error, ErrorKind, Result};
use crate::workspace::{EvidenceFile, Staging};

/// One intact part from each shard, in order, all for this target and plan.
pub(super) struct Parts(Vec<(Shard, EarlierPacket)>);

impl Verification<'_> {
    pub(super) fn part_record(&self) -> Option<PartRecord> {
        self.evaluation.shard.map(|shard| PartRecord { shard, plan_sha256: self.plan_digest() })
    }

    fn plan_digest(&self) -> Digest {
        canonical::fingerprint(&(
            &self.criteria,
            &self.located.plan.sandbox,
            &self.located.plan.services,
            self.assignment.digest(),
        ))
    }
}

impl Parts {
    /// `None` unless the evaluation joins some.
    pub(super) fn given_to(run: &Verification<'_>) -> Result<Option<Self>> {
        let paths = &run.evaluation.parts;
        if run.evaluation.shard.is_some() && !paths.is_empty() {
            return Err(ErrorKind::Input.because("a shard cannot also join parts", "Name one or the other"));
        }
        let mut parts = paths.iter().map(|path| read(path, run)).collect::<Result<Vec<_>>>()?;
        parts.sort_by_key(|(shard, _)| *shard);
        let Some(&(first, _)) = parts.first() else { return Ok(None) };
        let given = |wanted: Shard| parts.iter().filter(|(shard, _)| *shard == wanted).count();
        let fault = first.all().find_map(|shard| match given(shard) {
            0 => Some(format!("part {shard} is missing")),
            1 => None,
            _ => Some(format!("part {shard} is given twice")),
        });
        let stray =
            (parts.len() != first.all().count()).then(|| "the parts come from different numbers of shards".into());
        match fault.or(stray) {
            Some(fault) => Err(ErrorKind::Unaccepted.because(fault, "Pass one part from each shard to --join")),
            None => Ok(Some(Self(parts))),
        }
    }

    /// The result of the shard that was dealt a whole check.
    pub(super) fn result_of(&self, criterion: &Id, staging: &Staging) -> Result<Option<(CheckResult, Provenance)>> {
        let Some((shard, part)) = self.0.iter().find(|(_, part)| part.check(criterion).is_some()) else {
            return Ok(None);
        };
        let Some(findings) = part.findings_of(criterion) else { return Ok(None) };
        Ok(Some((part.copy_result(criterion, findings, "", staging)?, part.origin(format!(" Run by shard {shard}.")))))
    }

    /// The files that each shard made for a check that was split.
    pub(super) fn shares_of(&self, criterion: &Id, staging: &Staging) -> Result<Vec<Vec<EvidenceFile>>> {
        let files = |(number, (_, part)): (usize, &(Shard, EarlierPacket))| {
            Ok(part.copy_result(criterion, Findings::default(), &format!("shard-{number}-"), staging)?.captures)
        };
        (1..).zip(&self.0).map(files).collect()
    }

    pub(super) fn first_expiry(&self) -> Option<SystemTime> {
        self.0.iter().map(|(_, part)| part.sealed.manifest.expires_at().into()).min()
    }

    pub(super) fn weakest_sandbox(&self) -> Option<SandboxRecord> {
        self.0.iter().map(|(_, part)| part.run.sandbox).fold(None, SandboxRecord::weaker)
    }
}

fn read(path: &Path, run: &Verification<'_>) -> Result<(Shard, EarlierPacket)> {
    let refuse = |fault: &str| -> Error {
        let action = "Run that shard again, on this work and with a key that is trusted";
        ErrorKind::Unaccepted.because(format!("the part {} cannot be joined: {fault}", path.display()), action)
    };
    let source = ReuseTerms::of(run).read(path, &trusted_by(run)).map_err(|error| refuse(error.cause()))?;
    let target = &source.sealed.manifest.target;
    match source.run {
        PlanRun { part: None, .. } => Err(refuse("it was not made with --shard")),
        _ if (&target.revision, &target.base) != (&run.target.revision, &run.target.base) => {
            Err(refuse("it is for another target"))
        }
        PlanRun { part: Some(part), .. } if part.plan_sha256 == run.plan_digest() => Ok((part.shard, source)),
        PlanRun { .. } => Err(refuse("it is for another plan or handoff")),
    }
}

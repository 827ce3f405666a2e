//! Material truth, version 2: the part of a certificate that is the same whenever the facts are.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use crate::contract::Text;
use crate::state::certificate::wire::{Relation, RunKind, Version};
use crate::state::certificate::{Certificate, CertifiedStep, CheckpointVerdict};
use crate::state::codes::Blocker;

// The fields of these types are in the order of their names, so that they serialize canonically.

#[derive(Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "MaterialTruth")]
pub(crate) struct MaterialTruth<Steps = Vec<MaterialStep>> {
    checkpoint_verdicts: Vec<MaterialCheckpoint>,
    evidence_gap_primary: Blocker,
    reason_codes: BTreeSet<Text>,
    run_kind: RunKind,
    schema_version: Version<2>,
    pub(crate) state_relation: Relation,
    pub(crate) steps: Steps,
    pub(crate) workflow_id: Text,
}

#[derive(Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct MaterialCheckpoint {
    checkpoint_key: Text,
    seqs: Vec<u64>,
    verdict: CheckpointVerdict,
}

#[derive(Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct MaterialStep {
    pub(crate) declared_action: Text,
    pub(crate) expected_outcome: Text,
    pub(crate) observed_outcome: Text,
    pub(crate) seq: u64,
    pub(crate) tool_id: String,
}

/// A certificate's steps in the order of their `seq`, which serialize as material ones without being copied all at
/// once.
pub(crate) struct BorrowedSteps<'a>(Vec<&'a CertifiedStep>);

impl Serialize for BorrowedSteps<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.iter().copied().map(MaterialStep::of))
    }
}

impl MaterialStep {
    fn of(step: &CertifiedStep) -> Self {
        Self {
            declared_action: step.declared_action.clone(),
            expected_outcome: step.expected_outcome.clone(),
            observed_outcome: step.observed_outcome.clone(),
            seq: step.seq,
            tool_id: step.tool_id.to_string(),
        }
    }
}

impl MaterialTruth {
    pub(crate) fn of(certificate: &Certificate) -> Self {
        Self::with_steps(certificate, |steps| steps.into_iter().map(MaterialStep::of).collect())
    }
}

impl<'a> MaterialTruth<BorrowedSteps<'a>> {
    pub(crate) fn borrowing(certificate: &'a Certificate) -> Self {
        Self::with_steps(certificate, BorrowedSteps)
    }
}

impl<Steps> MaterialTruth<Steps> {
    fn with_steps<'a>(certificate: &'a Certificate, convert: impl FnOnce(Vec<&'a CertifiedStep>) -> Steps) -> Self {
        let mut steps = Vec::from_iter(&certificate.steps);
        steps.sort_by_key(|step| step.seq);
        let checkpoints = certificate.checkpoint_verdicts.iter().flatten().map(|checkpoint| MaterialCheckpoint {
            checkpoint_key: checkpoint.key.clone(),
            seqs: checkpoint.seqs.clone(),
            verdict: checkpoint.verdict,
        });
        let mut codes = BTreeSet::new();
        codes.extend(certificate.explanation.details.iter().map(|detail| detail.code.as_str()));
        let mut truth = Self {
            checkpoint_verdicts: checkpoints.collect(),
            evidence_gap_primary: certificate.evidence_completeness.blocker_category,
            reason_codes: codes.into_iter().flat_map(str::parse).collect(),
            run_kind: certificate.run_kind,
            schema_version: Version,
            state_relation: certificate.state_relation,
            steps: convert(steps),
            workflow_id: certificate.workflow_id.clone(),
        };
        truth.checkpoint_verdicts.sort_by(|one, other| one.checkpoint_key.cmp(&other.checkpoint_key));
        truth
    }
}

//! Material truth, version 2: the part of a certificate that is the same whenever the facts are.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::contract::Text;
use crate::state::certificate::wire::{Relation, RunKind, Version};
use crate::state::certificate::{Certificate, CheckpointVerdict};
use crate::state::codes::Blocker;

// The fields of these types are in the order of their names, so that they serialize canonically.

#[derive(Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct MaterialTruth {
    checkpoint_verdicts: Vec<MaterialCheckpoint>,
    evidence_gap_primary: Blocker,
    reason_codes: BTreeSet<Text>,
    run_kind: RunKind,
    schema_version: Version<2>,
    pub(crate) state_relation: Relation,
    pub(crate) steps: Vec<MaterialStep>,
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

impl MaterialTruth {
    pub(crate) fn of(certificate: &Certificate) -> Self {
        let steps = certificate.steps.iter().map(|step| MaterialStep {
            declared_action: step.declared_action.clone(),
            expected_outcome: step.expected_outcome.clone(),
            observed_outcome: step.observed_outcome.clone(),
            seq: step.seq,
            tool_id: step.tool_id.clone(),
        });
        let checkpoints = certificate.checkpoint_verdicts.iter().flatten().map(|checkpoint| MaterialCheckpoint {
            checkpoint_key: checkpoint.key.clone(),
            seqs: checkpoint.seqs.clone(),
            verdict: checkpoint.verdict,
        });
        let mut truth = Self {
            checkpoint_verdicts: checkpoints.collect(),
            evidence_gap_primary: certificate.evidence_completeness.blocker_category,
            reason_codes: certificate.explanation.details.iter().flat_map(|detail| detail.code.parse()).collect(),
            run_kind: certificate.run_kind,
            schema_version: Version,
            state_relation: certificate.state_relation,
            steps: steps.collect(),
            workflow_id: certificate.workflow_id.clone(),
        };
        truth.steps.sort_by_key(|step| step.seq);
        truth.checkpoint_verdicts.sort_by(|one, other| one.checkpoint_key.cmp(&other.checkpoint_key));
        truth
    }
}

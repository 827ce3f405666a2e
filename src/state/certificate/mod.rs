//! Outcome Certificate v3.

pub(crate) mod completeness;
pub(crate) mod correctness;
pub(crate) mod coverage;
pub(crate) mod diagnosis;
pub(crate) mod material;
pub(crate) mod report;
pub(crate) mod request;
pub(crate) mod wire;

use std::collections::HashMap;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::contract::Text;
use crate::state::certificate::completeness::Completeness;
use crate::state::certificate::coverage::{Budget, BudgetVerdict, Coverage};
use crate::state::certificate::diagnosis::Diagnosis;
use crate::state::certificate::wire::{Relation, Reliance, RunKind, Version};
use crate::state::codes::Reason;
use crate::state::run::step::Step;
use crate::state::run::{Run, Truth};
use crate::state::values::prose::{fit, fitted};

/// What a check found. It serializes as an Outcome Certificate, version 3.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Certificate {
    pub(crate) schema_version: Version<3>,
    pub(crate) workflow_id: Text,
    pub(crate) run_kind: RunKind,
    pub(crate) state_relation: Relation,
    pub(crate) high_stakes_reliance: Reliance,
    pub(crate) release_critical_verdict: Truth,
    pub(crate) reliance_rationale: String,
    pub(crate) intent_summary: Text,
    pub(crate) explanation: Explanation,
    pub(crate) steps: Vec<CertifiedStep>,
    pub(crate) human_report: String,
    pub(crate) evidence_completeness: Completeness,
    pub(crate) failure_spine: Spine,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) checkpoint_verdicts: Option<Vec<Checkpoint>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub(crate) correctness_definition: Option<Box<RawValue>>,
    #[serde(skip)]
    pub(crate) budget: Option<BudgetVerdict>,
}

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Explanation {
    pub(crate) headline: String,
    pub(crate) details: Vec<Detail>,
}

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Detail {
    pub(crate) code: String,
    message: Text,
}

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct CertifiedStep {
    pub(crate) seq: u64,
    #[serde(default)]
    pub(crate) tool_id: String,
    release_critical: bool,
    pub(crate) declared_action: Text,
    pub(crate) expected_outcome: Text,
    pub(crate) observed_outcome: Text,
}

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Spine {
    schema_version: Version<1>,
    pub(crate) trust_decision: String,
    pub(crate) summary: String,
    pub(crate) primary_codes: Vec<String>,
    pub(crate) actionable_failure: ActionableFailure,
    pub(crate) rerun_guidance: String,
    pub(crate) source: String,
}

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ActionableFailure {
    category: String,
    severity: String,
    pub(crate) recommended_action: String,
    automation_safe: bool,
}

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Checkpoint {
    #[serde(rename = "checkpointKey")]
    pub(crate) key: Text,
    pub(crate) seqs: Vec<u64>,
    pub(crate) verdict: CheckpointVerdict,
    production_meaning: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum CheckpointVerdict {
    Verified,
    Inconsistent,
    Incomplete,
}

impl Certificate {
    pub(crate) fn of(run: Run, budget: Option<Budget>) -> Self {
        let (diagnosis, coverage) = (Diagnosis::of(&run), Coverage::of(&run.steps));
        let truth = diagnosis.truth;
        let detail =
            |reason: &Reason, message: &str| Detail { code: reason.code.name.into(), message: fitted(message, 4096) };
        let of_steps = run.unverified().map(|(step, reason)| {
            detail(reason, &format!("Step {}: {}. Claimed: {}", step.seq, reason.in_full(), step.expected()))
        });
        let details = of_steps.chain(run.overall.iter().map(|reason| detail(reason, &reason.message))).collect();
        let eligible = !run.is_ineligible();
        Self {
            schema_version: Version,
            workflow_id: fitted(&run.workflow, 512),
            run_kind: if run.by_checkpoint {
                RunKind::ContractSqlLanggraphCheckpointTrust
            } else {
                RunKind::ContractSql
            },
            state_relation: truth.into(),
            high_stakes_reliance: if truth == Truth::Trusted { Reliance::Permitted } else { Reliance::Prohibited },
            release_critical_verdict: run.critical_truth(),
            reliance_rationale: truth
                .pick([
                    "When they were read, the stores held what every recorded call claims.",
                    "A store contradicts what a call claims.",
                    "Not every claim could be confirmed.",
                ])
                .into(),
            intent_summary: fitted(
                &format!("The {} recorded calls of workflow {}", run.steps.len(), run.workflow),
                8192,
            ),
            explanation: Explanation { headline: fit(&report::headline(&run), 2048), details },
            human_report: fit(&report::of(&run), 1 << 20),
            evidence_completeness: Completeness::of(&diagnosis, &coverage),
            failure_spine: spine(&diagnosis),
            checkpoint_verdicts: (run.by_checkpoint && eligible).then(|| checkpoints(&run.steps)),
            correctness_definition: diagnosis
                .primary
                .as_ref()
                .filter(|_| eligible)
                .map(|item| correctness::of(&diagnosis, item)),
            budget: budget.map(|budget| budget.judge(&run.workflow, &coverage)),
            steps: run.steps.into_par_iter().with_min_len(256).map(|step| CertifiedStep::of(&step)).collect(),
        }
    }

    /// The workflow that was checked.
    pub fn workflow_id(&self) -> &str {
        &self.workflow_id
    }

    /// The verdict in one sentence.
    pub fn headline(&self) -> &str {
        &self.explanation.headline
    }

    /// What to do first, unless the run is trusted.
    pub fn next_action(&self) -> Option<&str> {
        self.evidence_completeness
            .next_actions
            .first()
            .filter(|_| self.truth() != Truth::Trusted)
            .map(|action| &*action.text)
    }

    /// Whether the stores bear out every call.
    pub fn truth(&self) -> Truth {
        self.state_relation.into()
    }

    /// The same, for the tools that the registry marks `releaseCritical`.
    pub fn critical_truth(&self) -> Truth {
        self.release_critical_verdict
    }

    /// How the run stands against the coverage budget, if the check had one.
    pub fn budget(&self) -> Option<&BudgetVerdict> {
        self.budget.as_ref()
    }

    /// What was claimed, what is stored and what to do, for each step that fails.
    pub fn report(&self) -> &str {
        &self.human_report
    }
}

impl CertifiedStep {
    fn of(step: &Step) -> Self {
        Self {
            seq: step.seq,
            tool_id: fit(&step.tool, 512),
            release_critical: step.critical,
            declared_action: fitted(&step.action, 4096),
            expected_outcome: fitted(&step.expected(), 4096),
            observed_outcome: fitted(&step.observed(), 8192),
        }
    }
}

fn spine(diagnosis: &Diagnosis<'_>) -> Spine {
    Spine {
        schema_version: Version,
        trust_decision: diagnosis.truth.pick(["safe", "unsafe", "unknown"]).into(),
        summary: fit(diagnosis.primary.as_ref().map_or("Every claim holds", |item| &item.message), 2048),
        primary_codes: diagnosis.primary_codes().into_iter().map(String::from).collect(),
        actionable_failure: ActionableFailure {
            category: diagnosis.code().category.into(),
            severity: diagnosis.severity().into(),
            recommended_action: diagnosis.action().id.into(),
            automation_safe: diagnosis.is_safe_to_repeat(),
        },
        rerun_guidance: diagnosis.action().text.into(),
        source: if diagnosis.run.is_ineligible() { "ineligible_langgraph" } else { "workflow" }.into(),
    }
}

fn checkpoints(steps: &[Step]) -> Vec<Checkpoint> {
    let mut groups: HashMap<_, Vec<&Step>> = HashMap::new();
    for step in steps {
        groups.entry(step.checkpoint.as_deref().unwrap_or_default()).or_default().push(step);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, steps)| steps[0].seq);
    let verdict = |(key, steps): (&str, Vec<&Step>)| {
        let truth = Truth::of(steps.iter().copied());
        Checkpoint {
            key: fitted(key, 2048),
            seqs: steps.iter().map(|step| step.seq).collect(),
            verdict: truth.pick([
                CheckpointVerdict::Verified,
                CheckpointVerdict::Inconsistent,
                CheckpointVerdict::Incomplete,
            ]),
            production_meaning: truth
                .pick([
                    "The stores agree with this checkpoint, so the graph may resume from it.",
                    "A store contradicts this checkpoint. Do not resume from it.",
                    "This checkpoint could not be confirmed. Do not resume from it yet.",
                ])
                .into(),
        }
    };
    groups.into_iter().map(verdict).collect()
}

//! Outcome Certificate v3.

use std::collections::HashMap;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use super::codes::Reason;
use super::coverage::{Budget, BudgetVerdict, Coverage};
use super::diagnosis::{Diagnosis, Item, Scope};
use super::json::Json;
use super::prose::fit;
use super::run::{Run, Truth};
use super::step::Step;
use super::{completeness, report, request};

/// What a check found. It serializes as an Outcome Certificate, version 3.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Certificate {
    schema_version: u8,
    workflow_id: String,
    run_kind: &'static str,
    state_relation: &'static str,
    high_stakes_reliance: &'static str,
    release_critical_verdict: Truth,
    reliance_rationale: &'static str,
    intent_summary: String,
    explanation: Explanation,
    steps: Vec<CertifiedStep>,
    human_report: String,
    evidence_completeness: Value,
    failure_spine: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    checkpoint_verdicts: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    correctness_definition: Option<Correctness>,
    #[serde(skip)]
    truth: Truth,
    #[serde(skip)]
    budget: Option<BudgetVerdict>,
}

#[derive(Debug, Serialize)]
struct Explanation {
    headline: String,
    details: Vec<Detail>,
}

#[derive(Debug, Serialize)]
struct Detail {
    code: &'static str,
    message: String,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct CertifiedStep {
    seq: u64,
    tool_id: String,
    release_critical: bool,
    declared_action: String,
    expected_outcome: String,
    observed_outcome: String,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Correctness {
    schema_version: u8,
    enforcement_kind: &'static str,
    must_always_hold: String,
    enforce_as: [&'static str; 2],
    enforceable_projection: Projection,
    remediation_alignment: Value,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Projection {
    #[serde(rename = "projectionKind")]
    kind: &'static str,
    workflow_id: String,
    verification_policy_fragment: String,
    #[serde(flatten)]
    of_its_kind: Value,
    /// Apart from the rest, because a `Value` would round its numbers.
    #[serde(skip_serializing_if = "Option::is_none")]
    verification_request: Option<Json>,
}

impl Certificate {
    pub(super) fn of(run: Run, budget: Option<Budget>) -> Self {
        let (diagnosis, coverage) = (Diagnosis::of(&run), Coverage::of(&run.steps));
        let truth = diagnosis.truth;
        let detail = |reason: &Reason, message: &str| Detail { code: reason.code.name, message: fit(message, 4096) };
        let of_steps = run.unverified().map(|(step, reason)| {
            detail(reason, &format!("Step {}: {}. Claimed: {}", step.seq, reason.in_full(), step.expected()))
        });
        let details = of_steps.chain(run.overall.iter().map(|reason| detail(reason, &reason.message))).collect();
        let eligible = !run.is_ineligible();
        Self {
            schema_version: 3,
            workflow_id: fit(&run.workflow, 512),
            run_kind: if run.by_checkpoint { "contract_sql_langgraph_checkpoint_trust" } else { "contract_sql" },
            state_relation: truth.pick(["matches_expectations", "does_not_match", "not_established"]),
            high_stakes_reliance: truth.pick(["permitted", "prohibited", "prohibited"]),
            release_critical_verdict: run.critical_truth(),
            reliance_rationale: truth.pick([
                "When they were read, the stores held what every recorded call claims.",
                "A store contradicts what a call claims.",
                "Not every claim could be confirmed.",
            ]),
            intent_summary: fit(&format!("The {} recorded calls of workflow {}", run.steps.len(), run.workflow), 8192),
            explanation: Explanation { headline: fit(&report::headline(&run), 2048), details },
            human_report: fit(&report::of(&run), 1 << 20),
            evidence_completeness: completeness::of(&diagnosis, &coverage),
            failure_spine: spine(&diagnosis),
            checkpoint_verdicts: (run.by_checkpoint && eligible).then(|| checkpoints(&run.steps)),
            correctness_definition: diagnosis
                .primary
                .as_ref()
                .filter(|_| eligible)
                .map(|item| correctness(&diagnosis, item)),
            truth,
            budget: budget.map(|budget| budget.judge(&run.workflow, &coverage)),
            steps: run.steps.into_par_iter().with_min_len(256).map(|step| CertifiedStep::of(&step)).collect(),
        }
    }

    /// Whether the stores bear out every call.
    pub fn truth(&self) -> Truth {
        self.truth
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
            declared_action: fit(&step.action, 4096),
            expected_outcome: fit(&step.expected(), 4096),
            observed_outcome: fit(&step.observed(), 8192),
        }
    }
}

fn spine(diagnosis: &Diagnosis<'_>) -> Value {
    json!({
        "schemaVersion": 1,
        "trustDecision": diagnosis.truth.pick(["safe", "unsafe", "unknown"]),
        "summary": fit(diagnosis.primary.as_ref().map_or("Every claim holds", |item| &item.message), 2048),
        "primaryCodes": diagnosis.primary_codes(),
        "actionableFailure": {
            "category": diagnosis.code().category,
            "severity": diagnosis.severity(),
            "recommendedAction": diagnosis.action().id,
            "automationSafe": diagnosis.is_safe_to_repeat(),
        },
        "rerunGuidance": diagnosis.action().text,
        "source": if diagnosis.run.is_ineligible() { "ineligible_langgraph" } else { "workflow" },
    })
}

fn checkpoints(steps: &[Step]) -> Vec<Value> {
    let mut groups: HashMap<_, Vec<&Step>> = HashMap::new();
    for step in steps {
        groups.entry(step.checkpoint.as_deref().unwrap_or_default()).or_default().push(step);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, steps)| steps[0].seq);
    let verdict = |(key, steps): (&str, Vec<&Step>)| {
        let truth = Truth::of(steps.iter().copied());
        json!({
            "checkpointKey": fit(key, 2048),
            "seqs": steps.iter().map(|step| step.seq).collect::<Value>(),
            "verdict": truth.pick(["verified", "inconsistent", "incomplete"]),
            "productionMeaning": truth.pick([
                "The stores agree with this checkpoint, so the graph may resume from it.",
                "A store contradicts this checkpoint. Do not resume from it.",
                "This checkpoint could not be confirmed. Do not resume from it yet.",
            ]),
        })
    };
    groups.into_iter().map(verdict).collect()
}

fn correctness(diagnosis: &Diagnosis<'_>, item: &Item<'_>) -> Correctness {
    let mut verification_request = None;
    let of_its_kind = match item.scope {
        Scope::Run => {
            json!({ "primaryFailureCodes": item.names(), "ingestContractRequirement": "no_run_level_failures" })
        }
        Scope::Sequence => json!({ "forbiddenEventSequenceCodes": item.names() }),
        Scope::Context { index, contract } => json!({
            "ingestIndex": index,
            "primaryRunContextCodes": item.names(),
            "requiredUpstreamContract": format!("{contract}_before_observation"),
        }),
        Scope::Step(step) | Scope::Effect(step, _) => {
            verification_request = Some(if step.parts.is_empty() { Json::Null } else { request::of(&step.parts) });
            json!({ "seq": step.seq, "toolId": fit(&step.tool, 512) })
        }
    };
    let (mode, window, interval) = diagnosis
        .run
        .eventual
        .map_or(("strong", 0, 0), |eventual| ("eventual", eventual.window.as_millis(), eventual.interval.as_millis()));
    Correctness {
        schema_version: 1,
        enforcement_kind: item.enforcement(),
        must_always_hold: fit(&item.expected(), 2048),
        enforce_as: ["Run this check after every run of the workflow.", "Rely on a run only when it is trusted."],
        enforceable_projection: Projection {
            kind: item.enforcement(),
            workflow_id: fit(&diagnosis.run.workflow, 512),
            verification_policy_fragment: format!(
                "consistencyMode={mode}; verificationWindowMs={window}; pollIntervalMs={interval}"
            ),
            of_its_kind,
            verification_request,
        },
        remediation_alignment: json!({
            "recommendedAction": diagnosis.action().id,
            "automationSafe": diagnosis.is_safe_to_repeat(),
        }),
    }
}

//! Outcome Certificate v3.

pub(crate) mod completeness;
pub(crate) mod correctness;
pub(crate) mod coverage;
pub(crate) mod diagnosis;
pub(crate) mod material;
pub(crate) mod report;
pub(crate) mod request;
pub(crate) mod wire;

use std::collections::{BTreeSet, HashMap};
use std::io;

use compact_str::CompactString;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::contract::Text;
use crate::state::certificate::completeness::Completeness;
use crate::state::certificate::coverage::{Budget, BudgetVerdict, Coverage};
use crate::state::certificate::diagnosis::Diagnosis;
use crate::state::certificate::wire::{Relation, Reliance, RunKind, Version};
use crate::state::codes::Reason;
use crate::state::run::step::Step;
use crate::state::run::{Truth, WorkflowRun};
use crate::state::values::json::Json;
use crate::state::values::prose::{sanitize, sanitized_text};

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
    #[serde(skip)]
    pub(crate) findings: Findings,
}

/// What a check found that the certificate's format has no field for. A certificate read from a file has none.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Findings {
    /// A store contradicts some claim, even if the verdict is `unknown` because of another.
    pub has_a_contradiction: bool,
    /// The registry marks some tool `releaseCritical`.
    pub has_a_critical_tool: bool,
    /// Some call is of a tool that the registry lacks, and so could be a critical one under another name.
    pub has_an_unknown_tool: bool,
    /// The tools of the steps that are not verified.
    pub failing_tools: BTreeSet<String>,
    /// The reason codes of those steps.
    pub failing_codes: BTreeSet<&'static str>,
}

impl Findings {
    fn of(run: &WorkflowRun) -> Self {
        let tools: BTreeSet<&str> = run.unverified().map(|(step, _)| step.tool.as_str()).collect();
        let failing_codes: BTreeSet<_> = run.unverified().map(|(_, reason)| reason.code.name).collect();
        let is_of_no_entry = |step: &Step| step.reason.is_some() && step.parts.is_empty() && !step.has_an_entry;
        Self {
            has_a_contradiction: run.has_a_contradiction(),
            has_a_critical_tool: run.may_be_critical,
            has_an_unknown_tool: run.steps.iter().any(is_of_no_entry),
            failing_tools: tools.into_iter().map(String::from).collect(),
            failing_codes,
        }
    }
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
    #[schemars(with = "String")]
    pub(crate) code: CompactString,
    message: Text,
}

// The fields of this type and of `Detail` are in the order of their names, so that they serialize canonically.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct CertifiedStep {
    pub(crate) declared_action: Text,
    pub(crate) expected_outcome: Text,
    pub(crate) observed_outcome: Text,
    release_critical: bool,
    pub(crate) seq: u64,
    #[serde(default)]
    #[schemars(with = "String")]
    pub(crate) tool_id: CompactString,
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
    pub(crate) fn of(run: WorkflowRun, budget: Option<Budget>) -> Self {
        let diagnosis = Diagnosis::of(&run);
        let coverage = Coverage::of(&run.steps);
        let truth = diagnosis.truth;
        let eligible = !run.is_ineligible;
        let first_fault = diagnosis.primary.as_ref().filter(|_| eligible);
        let rationale = match truth {
            Truth::Trusted => "When they were read, the stores held what every recorded call claims.",
            Truth::NotTrusted => "A store contradicts what the calls claim.",
            Truth::Unknown => "Not every claim could be confirmed.",
        };
        let intent = format!("The {} recorded calls of workflow {}", run.steps.len(), run.workflow);
        let mut certificate = Self {
            schema_version: Version,
            workflow_id: sanitized_text(&run.workflow, 512),
            run_kind: if run.by_checkpoint {
                RunKind::ContractSqlLanggraphCheckpointTrust
            } else {
                RunKind::ContractSql
            },
            state_relation: truth.into(),
            high_stakes_reliance: if truth == Truth::Trusted { Reliance::Permitted } else { Reliance::Prohibited },
            release_critical_verdict: run.critical_truth(),
            reliance_rationale: rationale.into(),
            intent_summary: sanitized_text(&intent, 8192),
            explanation: Explanation { headline: sanitize(&report::headline(&run), 2048), details: Vec::new() },
            human_report: sanitize(&report::of(&run), 1 << 20),
            evidence_completeness: Completeness::of(&diagnosis, &coverage),
            failure_spine: spine(&diagnosis),
            checkpoint_verdicts: (run.by_checkpoint && eligible).then(|| checkpoints(&run.steps)),
            correctness_definition: first_fault.map(|item| correctness::of(&diagnosis, item)),
            budget: budget.map(|budget| budget.judge(&run.workflow, &coverage)),
            findings: Findings::of(&run),
            steps: Vec::new(),
        };
        certificate.add_steps(run.steps);
        certificate.explanation.details.extend(run.overall.iter().map(|reason| Detail::of(reason, &reason.in_full())));
        certificate
    }

    /// Takes the steps a batch at a time, so that a large run is never in memory twice.
    fn add_steps(&mut self, mut steps: Vec<Step>) {
        const BATCH_SIZE: usize = 1 << 14;
        let certify = |step: Step| {
            let certified = CertifiedStep::of(&step);
            let message = || {
                format!("Step {}: {}. Claimed: {}", step.seq, certified.observed_outcome, certified.expected_outcome)
            };
            (step.reason.as_ref().map(|reason| Detail::of(reason, &message())), certified)
        };
        self.steps.reserve_exact(steps.len());
        self.explanation.details.reserve_exact(steps.iter().filter(|step| step.reason.is_some()).count());
        steps.reverse();
        while !steps.is_empty() {
            let batch = steps.split_off(steps.len().saturating_sub(BATCH_SIZE));
            steps.shrink_to_fit();
            for (detail, step) in batch.into_par_iter().rev().with_min_len(256).map(certify).collect::<Vec<_>>() {
                self.explanation.details.extend(detail);
                self.steps.push(step);
            }
        }
    }

    /// Writes it with sorted keys and no white space, without building a copy of its steps.
    pub(crate) fn write_canonical(&self, out: impl io::Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct SortedExplanation<'a> {
            details: &'a [Detail],
            headline: &'a str,
        }
        fn sorted(part: &impl Serialize) -> Json {
            Json::of(part).sorted()
        }
        let mut serializer = serde_json::Serializer::new(out);
        let mut map = serializer.serialize_map(None)?;
        if let Some(verdicts) = &self.checkpoint_verdicts {
            map.serialize_entry("checkpointVerdicts", &sorted(verdicts))?;
        }
        if let Some(definition) = &self.correctness_definition {
            map.serialize_entry("correctnessDefinition", &sorted(definition))?;
        }
        let Explanation { details, headline } = &self.explanation;
        map.serialize_entry("evidenceCompleteness", &sorted(&self.evidence_completeness))?;
        map.serialize_entry("explanation", &SortedExplanation { details, headline })?;
        map.serialize_entry("failureSpine", &sorted(&self.failure_spine))?;
        map.serialize_entry("highStakesReliance", &self.high_stakes_reliance)?;
        map.serialize_entry("humanReport", &self.human_report)?;
        map.serialize_entry("intentSummary", &self.intent_summary)?;
        map.serialize_entry("releaseCriticalVerdict", &self.release_critical_verdict)?;
        map.serialize_entry("relianceRationale", &self.reliance_rationale)?;
        map.serialize_entry("runKind", &self.run_kind)?;
        map.serialize_entry("schemaVersion", &self.schema_version)?;
        map.serialize_entry("stateRelation", &self.state_relation)?;
        map.serialize_entry("steps", &self.steps)?;
        map.serialize_entry("workflowId", &self.workflow_id)?;
        Ok(map.end()?)
    }

    /// What the check found beyond the certificate's fields.
    pub fn findings(&self) -> &Findings {
        &self.findings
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
        let first = self.evidence_completeness.next_actions.first()?;
        (self.truth() != Truth::Trusted).then_some(&first.text)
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

impl Detail {
    fn of(reason: &Reason, message: &str) -> Self {
        Self { code: CompactString::const_new(reason.code.name), message: sanitized_text(message, 4096) }
    }
}

impl CertifiedStep {
    fn of(step: &Step) -> Self {
        Self {
            seq: step.seq,
            tool_id: sanitize(&step.tool, 512).as_str().into(),
            release_critical: step.critical,
            declared_action: sanitized_text(&step.action, 4096),
            expected_outcome: sanitized_text(&step.expected(), 4096),
            observed_outcome: sanitized_text(&step.observed(), 8192),
        }
    }
}

fn spine(diagnosis: &Diagnosis<'_>) -> Spine {
    Spine {
        schema_version: Version,
        trust_decision: diagnosis.truth.pick(["safe", "unsafe", "unknown"]).into(),
        summary: sanitize(diagnosis.primary.as_ref().map_or("Every claim holds", |item| &item.message), 2048),
        primary_codes: diagnosis.primary_codes().into_iter().map(String::from).collect(),
        actionable_failure: ActionableFailure {
            category: diagnosis.code().category.into(),
            severity: diagnosis.severity().into(),
            recommended_action: diagnosis.action().id.into(),
            automation_safe: diagnosis.is_safe_to_repeat(),
        },
        rerun_guidance: diagnosis.action().text.into(),
        source: if diagnosis.run.is_ineligible { "ineligible_langgraph" } else { "workflow" }.into(),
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
        let (verdict, meaning) = match Truth::of(steps.iter().map(|step| step.status())) {
            Truth::Trusted => {
                (CheckpointVerdict::Verified, "The stores agree with this checkpoint, so the graph may resume from it.")
            }
            Truth::NotTrusted => {
                (CheckpointVerdict::Inconsistent, "A store contradicts this checkpoint. Do not resume from it.")
            }
            Truth::Unknown => {
                (CheckpointVerdict::Incomplete, "This checkpoint could not be confirmed. Do not resume from it yet.")
            }
        };
        let seqs = steps.iter().map(|step| step.seq).collect();
        Checkpoint { key: sanitized_text(key, 2048), seqs, verdict, production_meaning: meaning.into() }
    };
    groups.into_iter().map(verdict).collect()
}

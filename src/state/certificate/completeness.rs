//! The certificate's `evidenceCompleteness`: what was shown, what was not, and how to go on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::state::certificate::coverage::Coverage;
use crate::state::certificate::diagnosis::{Diagnosis, Item, Scope, distinct};
use crate::state::certificate::wire::Version;
use crate::state::codes::{self, Action, Blocker};
use crate::state::values::prose::sanitize;

const ELIGIBILITY: Action = Action {
    id: "fix_langgraph_eligibility",
    text: "Record every call as a valid version 3 event, with its checkpoint.",
};

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Completeness {
    schema_version: Version<1>,
    pub(crate) quick_signal: String,
    pub(crate) blocker_category: Blocker,
    verified_claims: Vec<String>,
    pub(crate) unverified_claims: Vec<String>,
    pub(crate) missing_inputs: Vec<Value>,
    pub(crate) next_actions: Vec<NextAction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) witness_coverage: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rerun_path: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rerun_readiness: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) remediation_items: Option<Vec<Value>>,
}

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NextAction {
    id: String,
    pub(crate) text: String,
}

impl From<Action> for NextAction {
    fn from(action: Action) -> Self {
        Self { id: action.id.into(), text: action.text.into() }
    }
}

impl Completeness {
    pub(crate) fn of(diagnosis: &Diagnosis<'_>, coverage: &Coverage) -> Self {
        let run = diagnosis.run;
        let claims = |verified: bool| -> Vec<_> {
            let steps = run.steps.iter().filter(|step| step.reason.is_none() == verified).take(24);
            let outcome =
                |step: &crate::state::run::step::Step| if verified { "verified".into() } else { step.observed() };
            steps.map(|step| sanitize(&format!("{}:seq={}: {}", step.tool, step.seq, outcome(step)), 160)).collect()
        };
        let missing = distinct(diagnosis.reasons()).into_iter().take(8);
        let actions = match diagnosis.primary {
            _ if run.is_ineligible => vec![ELIGIBILITY],
            Some(_) => vec![diagnosis.action(), codes::FILES],
            None => vec![diagnosis.action()],
        };
        let items: Vec<_> = diagnosis.items.iter().map(|item| remediation(diagnosis, item)).collect();
        let leading = items.iter().find(|item| item["primary"] == true).or(items.first());
        Self {
            schema_version: Version,
            quick_signal: "na".into(),
            blocker_category: diagnosis.blocker(),
            verified_claims: claims(true),
            unverified_claims: claims(false),
            missing_inputs: missing.map(|code| json!({ "code": code.name, "hint": code.action.text })).collect(),
            next_actions: actions.into_iter().map(NextAction::from).collect(),
            witness_coverage: Some(coverage.document()),
            rerun_path: leading.map(|item| item["rerunPath"].clone()),
            rerun_readiness: leading.map(|_| readiness(diagnosis).into()),
            remediation_items: leading.is_some().then_some(items),
        }
    }
}

fn readiness(diagnosis: &Diagnosis<'_>) -> &'static str {
    match diagnosis.blocker() {
        _ if diagnosis.is_safe_to_repeat() => "rerun_ready_same_inputs",
        _ if diagnosis.run.is_ineligible => "fix_inputs_before_rerun",
        Blocker::IngestEmpty | Blocker::IngestUnstructured => "fix_inputs_before_rerun",
        Blocker::RegistryUnknownTool | Blocker::RegistryResolution => "fix_registry_before_rerun",
        Blocker::DatabaseAccess | Blocker::StateMismatch => "reconcile_state_before_rerun",
        _ => "manual_review_before_rerun",
    }
}

fn remediation(diagnosis: &Diagnosis<'_>, item: &Item<'_>) -> Value {
    let is_primary = diagnosis.primary.as_ref().is_some_and(|primary| primary.id() == item.id());
    let (id, action) = match item.scope {
        _ if diagnosis.run.is_ineligible => ("quick_ingest".into(), codes::INGEST),
        Scope::Step(_) if is_primary => (item.id(), diagnosis.action()),
        _ => (item.id(), item.codes[0].action),
    };
    let may_repeat = item.codes[0] == codes::CONNECTOR_ERROR;
    let (class, path, label) = match action {
        _ if may_repeat => ("read_only_retry", "same_input_verify", "Safe to check again as it is"),
        codes::RECONCILE | codes::DEDUPE => {
            ("human_write_required", "after_state_fix_verify", "Repair the store first")
        }
        codes::REVIEW | codes::ALIGN => ("never_auto_mutate", "after_manual_review_verify", "A person decides first"),
        _ => ("input_regeneration_candidate", "after_input_fix_verify", "Correct the inputs first"),
    };
    let mut document = json!({
        "id": sanitize(&id, 128),
        "scope": id.split(':').next(),
        "primary": is_primary,
        "failedCheck": sanitize(&item.expected(), 256),
        "reasonCodes": item.names(),
        "reason": sanitize(&item.message, 1024),
        "recommendedAction": action.id,
        "actionText": action.text,
        "expectedState": { "summary": sanitize(&item.expected(), 1024) },
        "automation": { "class": class, "label": label, "boundary": "Crosscheck only reads. It changes no store." },
        "humanReview": { "required": action == codes::REVIEW },
        "rerunPath": {
            "type": path,
            "sameInputs": may_repeat,
            "prerequisite": action.text,
            "meaningfulWhen": "The cause has gone.",
            "readinessLabel": label,
        },
    });
    if is_primary && !diagnosis.run.is_ineligible {
        document["expectedState"]["projectionKind"] = item.enforcement().into();
    }
    document
}

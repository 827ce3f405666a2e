//! The certificate's `evidenceCompleteness`: what was shown, what was not, and how to go on.

use serde_json::{Value, json};

use super::codes::{self, Action, Blocker};
use super::coverage::Coverage;
use super::diagnosis::{Diagnosis, Item, Scope, distinct};
use super::prose::fit;

const ELIGIBILITY: Action = Action {
    id: "fix_langgraph_eligibility",
    text: "Record every call as a valid version 3 event, with its checkpoint.",
};

pub(super) fn of(diagnosis: &Diagnosis<'_>, coverage: &Coverage) -> Value {
    let run = diagnosis.run;
    let claims = |verified: bool| -> Vec<_> {
        let steps = run.steps.iter().filter(|step| step.reason.is_none() == verified).take(24);
        let outcome = |step: &super::step::Step| if verified { "verified".into() } else { step.observed() };
        steps.map(|step| fit(&format!("{}:seq={}: {}", step.tool, step.seq, outcome(step)), 160)).collect()
    };
    let missing = distinct(diagnosis.reasons()).into_iter().take(8);
    let actions = match diagnosis.primary {
        _ if run.is_ineligible() => vec![ELIGIBILITY],
        Some(_) => vec![diagnosis.action(), codes::FILES],
        None => vec![diagnosis.action()],
    };
    let mut completeness = json!({
        "schemaVersion": 1,
        "quickSignal": "na",
        "blockerCategory": diagnosis.blocker(),
        "verifiedClaims": claims(true),
        "unverifiedClaims": claims(false),
        "missingInputs": missing.map(|code| json!({ "code": code.name, "hint": code.action.text })).collect::<Value>(),
        "nextActions": actions.iter().map(|action| json!({ "id": action.id, "text": action.text })).collect::<Value>(),
        "witnessCoverage": coverage.document(),
    });
    if diagnosis.primary.is_some() {
        let items: Vec<_> = diagnosis.items.iter().map(|item| remediation(diagnosis, item)).collect();
        let leading = items.iter().find(|item| item["primary"] == true).unwrap_or(&items[0]);
        completeness["rerunPath"] = leading["rerunPath"].clone();
        completeness["rerunReadiness"] = readiness(diagnosis).into();
        completeness["remediationItems"] = items.into();
    }
    completeness
}

fn readiness(diagnosis: &Diagnosis<'_>) -> &'static str {
    match diagnosis.blocker() {
        _ if diagnosis.is_safe_to_repeat() => "rerun_ready_same_inputs",
        _ if diagnosis.run.is_ineligible() => "fix_inputs_before_rerun",
        Blocker::IngestEmpty | Blocker::IngestUnstructured => "fix_inputs_before_rerun",
        Blocker::RegistryUnknownTool | Blocker::RegistryResolution => "fix_registry_before_rerun",
        Blocker::DatabaseAccess | Blocker::StateMismatch => "reconcile_state_before_rerun",
        _ => "manual_review_before_rerun",
    }
}

fn remediation(diagnosis: &Diagnosis<'_>, item: &Item<'_>) -> Value {
    let is_primary = diagnosis.primary.as_ref().is_some_and(|primary| primary.id() == item.id());
    let (id, action) = match item.scope {
        _ if diagnosis.run.is_ineligible() => ("quick_ingest".into(), codes::INGEST),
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
        "id": fit(&id, 128),
        "scope": id.split(':').next(),
        "primary": is_primary,
        "failedCheck": fit(&item.expected(), 256),
        "reasonCodes": item.names(),
        "reason": fit(&item.message, 1024),
        "recommendedAction": action.id,
        "actionText": action.text,
        "expectedState": { "summary": fit(&item.expected(), 1024) },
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
    if is_primary && !diagnosis.run.is_ineligible() {
        document["expectedState"]["projectionKind"] = item.enforcement().into();
    }
    document
}

//! The certificate's `correctnessDefinition`: what would have to hold for the first fault to go.

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::state::certificate::diagnosis::{Diagnosis, Item, Scope};
use crate::state::certificate::request;
use crate::state::values::json::Json;
use crate::state::values::prose::sanitize;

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
    /// The request is kept apart from the other fields, because a `Value` would round its numbers.
    #[serde(skip_serializing_if = "Option::is_none")]
    verification_request: Option<Json>,
}

pub(crate) fn of(diagnosis: &Diagnosis<'_>, item: &Item<'_>) -> Box<RawValue> {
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
            verification_request =
                Some(if step.parts.is_empty() { Json::Null } else { request::of(&step.parts, step.is_a_script) });
            json!({ "seq": step.seq, "toolId": sanitize(&step.tool, 512) })
        }
    };
    let (mode, window, interval) = match diagnosis.run.eventual {
        Some(eventual) => ("eventual", eventual.window.as_millis(), eventual.interval.as_millis()),
        None => ("strong", 0, 0),
    };
    let definition = Correctness {
        schema_version: 1,
        enforcement_kind: item.enforcement(),
        must_always_hold: sanitize(&item.expected(), 2048),
        enforce_as: ["Run this check after every run of the workflow.", "Rely on a run only when it is trusted."],
        enforceable_projection: Projection {
            kind: item.enforcement(),
            workflow_id: sanitize(&diagnosis.run.workflow, 512),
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
    };
    to_raw_value(&definition).expect("our types serialize to JSON")
}

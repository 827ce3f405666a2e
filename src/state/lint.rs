//! `validate-registry`: what is wrong with a registry, found without reading a store.

use std::collections::HashSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::state::claims::catalog::Catalog;
use crate::state::codes::{self, Reason};
use crate::state::logs::events::{EVENTS_MIB, Events};
use crate::state::refusal::{Refusal, RefusalCode};
use crate::state::registry::entry::{Entry, Verification};
use crate::state::registry::parse;
use crate::state::registry::{self, REGISTRY_MIB, Registry};
use crate::state::run::Run;
use crate::state::values::prose::redact;
use crate::support::input::{Source, read_bytes};

/// A registry's faults. It serializes as a registry validation result, version 1.
#[derive(Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RegistryReport {
    schema_version: u8,
    valid: bool,
    structural_issues: Vec<Value>,
    resolution_issues: Vec<Value>,
    resolution_skipped: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    event_load: Option<Value>,
}

impl RegistryReport {
    /// Whether there is no issue.
    pub fn is_valid(&self) -> bool {
        self.valid
    }

    /// A sentence for each issue.
    pub fn issues(&self) -> impl Iterator<Item = &str> {
        self.structural_issues.iter().chain(&self.resolution_issues).filter_map(|issue| issue["message"].as_str())
    }
}

/// Checks a registry's shape and, given an events file and a workflow id, that each call resolves.
pub fn validate_registry(file: &Path, calls: Option<(&Path, &str)>) -> Result<RegistryReport, Refusal> {
    let source = Source::read(file, REGISTRY_MIB).map_err(|error| RefusalCode::RegistryReadFailed.after(&error))?;
    let (mut entries, mut structural_issues) = (Vec::new(), Vec::new());
    for entry in parse::entries(&registry::document(&source)?) {
        match entry {
            Ok(entry) => entries.push(entry),
            Err(error) => structural_issues
                .push(json!({ "kind": "json_schema", "instancePath": error.path, "message": error.to_string() })),
        }
    }
    if structural_issues.is_empty() {
        structural_issues = repeated_ids(&entries);
    }
    let (mut resolution_issues, mut resolution_skipped, mut event_load) = (Vec::new(), Vec::new(), None);
    if let Some((events, workflow)) = calls.filter(|_| structural_issues.is_empty()) {
        let bytes = read_bytes(events, EVENTS_MIB).map_err(|error| RefusalCode::EventsReadFailed.after(&error))?;
        let run =
            Run::new(workflow, Events::parse(&bytes, workflow), Some(&Registry::parse(&source)?), &Catalog::default());
        let issue = |reason: &Reason, seq: Option<u64>, tool: Option<&str>| {
            let message = format!("{}{}", seq.map(|seq| format!("Step {seq}: ")).unwrap_or_default(), reason.message);
            json!({ "workflowId": workflow, "code": reason.code.name, "message": redact(&message), "seq": seq, "toolId": tool })
        };
        let (malformed, empty): (Vec<_>, Vec<_>) =
            run.overall.iter().partition(|reason| reason.code == codes::MALFORMED_EVENT_LINE);
        resolution_issues.extend(empty.into_iter().map(|reason| issue(reason, None, None)));
        for (step, reason) in run.unverified() {
            let diverges = reason.code == codes::RETRY_OBSERVATIONS_DIVERGE;
            let list = if diverges { &mut resolution_skipped } else { &mut resolution_issues };
            list.push(issue(reason, Some(step.seq), Some(&step.tool)));
        }
        event_load = Some(json!({ "workflowId": workflow, "malformedEventLineCount": malformed.len() }));
    }
    let valid = structural_issues.is_empty() && resolution_issues.is_empty();
    Ok(RegistryReport {
        schema_version: 1,
        valid,
        structural_issues,
        resolution_issues,
        resolution_skipped,
        event_load,
    })
}

fn repeated_ids(entries: &[Entry]) -> Vec<Value> {
    let mut issues = Vec::new();
    for tool in registry::repeated_tools(entries) {
        issues.push(json!({ "kind": "duplicate_tool_id", "toolId": tool, "message": format!("The tool {tool} is given twice") }));
    }
    for entry in entries {
        let (kind, key, ids): (_, _, Vec<_>) = match &entry.verification {
            Verification::SqlEffects { effects } => (
                "sql_effects_duplicate_effect_id",
                "effectId",
                effects.iter().map(|effect| effect.id.as_str()).collect(),
            ),
            Verification::SqlRelational { checks } => (
                "sql_relational_duplicate_check_id",
                "checkId",
                checks.iter().map(|check| check.id().as_str()).collect(),
            ),
            _ => continue,
        };
        let (tool, mut seen) = (entry.tool_id.as_str(), HashSet::new());
        for id in ids.into_iter().filter(|id| !seen.insert(*id)) {
            issues.push(
                json!({ "kind": kind, "toolId": tool, key: id, "message": format!("{tool} has the id {id} twice") }),
            );
        }
    }
    issues
}

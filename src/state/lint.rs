//! `validate-registry`: what is wrong with a registry, found without reading a store.

use std::collections::HashSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::state::codes::{self, Reason};
use crate::state::logs::events::{EVENTS_MIB, Events};
use crate::state::refusal::{Refusal, RefusalCode};
use crate::state::registry::{self, REGISTRY_MIB, Registry};
use crate::state::run::Run;
use crate::state::values::json::Json;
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
    let (entries, misfits) = registry::entries(&source)?;
    let mut structural_issues: Vec<_> = misfits
        .iter()
        .map(|misfit| json!({ "kind": "json_schema", "instancePath": misfit.path, "message": misfit.sentence() }))
        .collect();
    if misfits.is_empty() {
        structural_issues = repeated_ids(entries.items());
    }
    let (mut resolution_issues, mut resolution_skipped, mut event_load) = (Vec::new(), Vec::new(), None);
    if let Some((events, workflow)) = calls.filter(|_| structural_issues.is_empty()) {
        let bytes = read_bytes(events, EVENTS_MIB).map_err(|error| RefusalCode::EventsReadFailed.after(&error))?;
        let run = Run::new(workflow, Events::parse(&bytes, workflow), Some(&Registry::parse(&source)?));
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

fn repeated_ids(entries: &[Json]) -> Vec<Value> {
    let mut issues = Vec::new();
    for tool in repeats(entries, "toolId") {
        issues.push(json!({ "kind": "duplicate_tool_id", "toolId": tool, "message": format!("The tool {tool} is given twice") }));
    }
    let lists = [
        ("effects", "sql_effects_duplicate_effect_id", "effectId"),
        ("checks", "sql_relational_duplicate_check_id", "checkId"),
    ];
    for (entry, (list, kind, key)) in entries.iter().flat_map(|entry| lists.map(|list| (entry, list))) {
        let tool = entry.word("toolId");
        for id in repeats(entry.part("verification").part(list).items(), "id") {
            issues.push(
                json!({ "kind": kind, "toolId": tool, key: id, "message": format!("{tool} has the id {id} twice") }),
            );
        }
    }
    issues
}

fn repeats<'a>(items: &'a [Json], key: &str) -> impl Iterator<Item = &'a str> {
    let mut seen = HashSet::new();
    items.iter().map(move |item| item.word(key)).filter(move |id| !seen.insert(*id))
}

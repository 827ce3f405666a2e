//! `validate-registry`: what is wrong with a registry, found without reading a store.

use std::collections::HashSet;
use std::path::Path;

use serde::Serialize;

use crate::state::claims::catalog::Catalog;
use crate::state::codes::{self, Reason};
use crate::state::logs::events::{EVENTS_MIB, Events};
use crate::state::refusal::{OrRefuse, Refusal, RefusalCode};
use crate::state::registry::entry::{Entry, Verification};
use crate::state::registry::parse;
use crate::state::registry::{self, REGISTRY_MIB, Registry};
use crate::state::run::WorkflowRun;
use crate::state::run::step::Step;
use crate::state::values::json::Json;
use crate::state::values::prose::redact;
use crate::support::input::{Source, read_bytes};

/// A registry's faults. It serializes as a registry validation result, version 1.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RegistryReport {
    schema_version: u8,
    valid: bool,
    structural_issues: Vec<StructuralIssue>,
    resolution_issues: Vec<ResolutionIssue>,
    resolution_skipped: Vec<ResolutionIssue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    event_load: Option<EventLoad>,
}

/// A fault in the registry itself.
#[derive(Debug, Serialize)]
struct StructuralIssue {
    #[serde(flatten)]
    kind: StructuralKind,
    message: String,
}

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum StructuralKind {
    JsonSchema { instance_path: String },
    DuplicateToolId { tool_id: String },
    SqlEffectsDuplicateEffectId { tool_id: String, effect_id: String },
    SqlRelationalDuplicateCheckId { tool_id: String, check_id: String },
}

/// A call whose claims cannot be worked out, or a workflow with no calls.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct ResolutionIssue {
    workflow_id: String,
    code: &'static str,
    message: String,
    seq: Option<u64>,
    tool_id: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct EventLoad {
    workflow_id: String,
    malformed_event_line_count: usize,
}

impl RegistryReport {
    /// Whether there is no issue.
    pub fn is_valid(&self) -> bool {
        self.valid
    }

    /// A sentence for each issue.
    pub fn issues(&self) -> impl Iterator<Item = &str> {
        let structural = self.structural_issues.iter().map(|issue| issue.message.as_str());
        structural.chain(self.resolution_issues.iter().map(|issue| issue.message.as_str()))
    }

    fn add_unresolved_calls(&mut self, run: &WorkflowRun) {
        let issue = |reason: &Reason, step: Option<&Step>| {
            let prefix = step.map(|step| format!("Step {}: ", step.seq)).unwrap_or_default();
            ResolutionIssue {
                workflow_id: run.workflow.clone(),
                code: reason.code.name,
                message: redact(&format!("{prefix}{}", reason.message)).into(),
                seq: step.map(|step| step.seq),
                tool_id: step.map(|step| step.tool.to_string()),
            }
        };
        let (malformed, others): (Vec<_>, Vec<_>) =
            run.overall.iter().partition(|reason| reason.code == codes::MALFORMED_EVENT_LINE);
        self.resolution_issues.extend(others.into_iter().map(|reason| issue(reason, None)));
        for (step, reason) in run.unverified() {
            let diverges = reason.code == codes::RETRY_OBSERVATIONS_DIVERGE;
            let list = if diverges { &mut self.resolution_skipped } else { &mut self.resolution_issues };
            list.push(issue(reason, Some(step)));
        }
        self.event_load =
            Some(EventLoad { workflow_id: run.workflow.clone(), malformed_event_line_count: malformed.len() });
    }
}

/// Checks a registry's shape and, given an events file and a workflow id, that each call resolves.
pub fn validate_registry(file: &Path, calls: Option<(&Path, &str)>) -> Result<RegistryReport, Refusal> {
    let source = Source::read(file, REGISTRY_MIB).or_refuse(RefusalCode::RegistryReadFailed)?;
    let mut report = RegistryReport {
        schema_version: 1,
        valid: false,
        structural_issues: structural_issues(&registry::document(&source)?),
        resolution_issues: Vec::new(),
        resolution_skipped: Vec::new(),
        event_load: None,
    };
    if let Some((events, workflow)) = calls.filter(|_| report.structural_issues.is_empty()) {
        let bytes = read_bytes(events, EVENTS_MIB).or_refuse(RefusalCode::EventsReadFailed)?;
        let events = Events::parse(&bytes, workflow);
        let registry = Registry::parse(&source)?;
        report.add_unresolved_calls(&WorkflowRun::new(workflow, events, Some(&registry), &Catalog::default()));
    }
    report.valid = report.structural_issues.is_empty() && report.resolution_issues.is_empty();
    Ok(report)
}

/// Returns the entries' faults of shape or, if there are none, the ids that are given twice.
fn structural_issues(document: &Json) -> Vec<StructuralIssue> {
    let mut entries = Vec::new();
    let mut issues = Vec::new();
    for entry in parse::entries(document) {
        match entry {
            Ok(entry) => entries.push(entry),
            Err(error) => {
                let message = error.to_string();
                issues
                    .push(StructuralIssue { kind: StructuralKind::JsonSchema { instance_path: error.path }, message });
            }
        }
    }
    if issues.is_empty() {
        for tool in registry::repeated_tools(&entries) {
            let kind = StructuralKind::DuplicateToolId { tool_id: tool.into() };
            issues.push(StructuralIssue { kind, message: format!("The tool {tool} is given twice") });
        }
        issues.extend(entries.iter().flat_map(repeated_ids));
    }
    issues
}

fn repeated_ids(entry: &Entry) -> Vec<StructuralIssue> {
    let tool = entry.tool_id.as_str();
    let mut seen = HashSet::new();
    let mut issues = Vec::new();
    let mut note = |id: &str, kind| {
        if !seen.insert(id.to_owned()) {
            issues.push(StructuralIssue { kind, message: format!("{tool} has the id {id} twice") });
        }
    };
    if let Verification::SqlEffects { effects } = &entry.verification {
        for id in effects.iter().map(|effect| effect.id.as_str()) {
            note(id, StructuralKind::SqlEffectsDuplicateEffectId { tool_id: tool.into(), effect_id: id.into() });
        }
    } else if let Verification::SqlRelational { checks } = &entry.verification {
        for id in checks.iter().map(|check| check.id().as_str()) {
            note(id, StructuralKind::SqlRelationalDuplicateCheckId { tool_id: tool.into(), check_id: id.into() });
        }
    }
    issues
}

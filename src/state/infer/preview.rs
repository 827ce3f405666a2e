//! `quick`: infer, check, and label the certificate as a preview.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::inference::{Inference, Request};
use super::replay::TOOL_PREFIX;
use crate::state::certificate::Certificate;
use crate::state::certificate::report;
use crate::state::certificate::wire::{Reliance, RunKind};
use crate::state::changes::reading::BeforeState;
use crate::state::changes::scope::Scope;
use crate::state::codes::{self, Blocker};
use crate::state::logs::capture::Capture;
use crate::state::logs::events::EVENTS_MIB;
use crate::state::output::{refuse_foreign, write};
use crate::state::receipt::RunReceipt;
use crate::state::refusal::{OrRefuse, Refusal, RefusalCode};
use crate::state::run::{Truth, WorkflowRun};
use crate::state::values::json::Json;
use crate::support::host::Host;
use crate::support::input::{read_bytes, read_standard_input};
use crate::support::paths::resolve;

/// A first look at a raw log, with no registry. What each call claims is guessed from names, so the
/// certificate never permits reliance.
#[derive(Clone)]
#[non_exhaustive]
pub struct Quick {
    /// The log. `-` is standard input.
    pub input: PathBuf,
    /// A SQLite file, or a `postgres://` or `mysql://` URL.
    pub database: String,
    /// A [`Snapshot`](crate::state::Snapshot) from before the run. With it, every change must have a call.
    pub before: Option<PathBuf>,
    /// The part of the database that is set against `before`.
    pub scope: Scope,
    /// Names the output.
    pub workflow_id: String,
    /// Where to write the registry that replays this log.
    pub export_registry: Option<PathBuf>,
    /// Where to write the events that go with it.
    pub emit_events: Option<PathBuf>,
    /// A registry that gains an entry for each of the agent's tools, for checking later logs.
    pub draft_registry: Option<PathBuf>,
}

impl Quick {
    /// The workflow id unless one is given.
    pub const WORKFLOW: &str = "quick-verify";

    /// A look that writes no file.
    pub fn new(input: impl Into<PathBuf>, database: impl Into<String>) -> Self {
        Self {
            input: input.into(),
            database: database.into(),
            before: None,
            scope: Scope::default(),
            workflow_id: Self::WORKFLOW.into(),
            export_registry: None,
            emit_events: None,
            draft_registry: None,
        }
    }

    /// Reads the log and the database, writes the files that were asked for, and notes what it was given.
    pub fn run(&self, receipt: &mut RunReceipt, host: &dyn Host) -> Result<Certificate, Refusal> {
        self.keep_files_apart()?;
        self.refuse_foreign_files()?;
        let before = BeforeState::given(self.before.as_deref(), &self.scope, None)?;
        let bytes = if self.input == Path::new("-") {
            read_standard_input(EVENTS_MIB)
        } else {
            read_bytes(&self.input, EVENTS_MIB)
        };
        receipt.note_workflow(&self.workflow_id, Some(&self.database));
        receipt.note_events(&self.input, bytes.as_deref().ok());
        let capture = Capture::read(&bytes.or_refuse(RefusalCode::CliUsage)?);
        let request = Request {
            calls: &capture.calls,
            workflow: &self.workflow_id,
            database: &self.database,
            before,
            drafts: self.draft_registry.is_some(),
        };
        let inference = Inference::of(&request, host)?;

        let mut notes = Vec::new();
        if let Some((file, draft)) = self.draft_registry.as_ref().zip(inference.draft.as_ref()) {
            let (text, mut more) = draft.added_to(file)?;
            write(file, text)?;
            notes.append(&mut more);
        } else if !inference.events.is_empty() {
            notes.push("These rows were guessed from names. For a check to rely on, add --draft-registry FILE.".into());
        }
        if let Some(file) = &self.export_registry {
            write(file, &inference.registry)?;
        }
        if let Some(file) = &self.emit_events {
            write(file, &inference.events)?;
        }
        Ok(preview_certificate(inference.into_units(), &capture, notes))
    }

    fn refuse_foreign_files(&self) -> Result<(), Refusal> {
        let is_replayed = |json: &Json| json.str_member("toolId").starts_with(TOOL_PREFIX);
        let is_an_export = |file: &mut File| {
            let text = io::read_to_string(file.take(EVENTS_MIB << 20))?;
            Ok(matches!(Json::parse(&text), Ok(Json::Array(entries)) if entries.iter().all(is_replayed)))
        };
        let are_emitted = |file: &mut File| {
            let mut lines = BufReader::new(file.take(EVENTS_MIB << 20)).lines();
            Ok(lines.all(|line| line.is_ok_and(|line| Json::parse(&line).is_ok_and(|event| is_replayed(&event)))))
        };
        if let Some(file) = &self.export_registry {
            refuse_foreign(file, "a registry that --export-registry wrote", is_an_export)?;
        }
        if let Some(file) = &self.emit_events {
            refuse_foreign(file, "a file that --emit-events wrote", are_emitted)?;
        }
        Ok(())
    }

    fn keep_files_apart(&self) -> Result<(), Refusal> {
        let mut taken: Vec<_> = [&*self.input, Path::new(&self.database)].into_iter().flat_map(resolve).collect();
        for file in [&self.export_registry, &self.emit_events, &self.draft_registry].into_iter().flatten() {
            let real = resolve(file).or_refuse(RefusalCode::CliUsage)?;
            if taken.contains(&real) && (real.is_file() || !real.exists()) {
                let fault = format!("{} is named twice, and would be overwritten. Name another file.", file.display());
                return Err(RefusalCode::CliUsage.because(fault));
            }
            taken.push(real);
        }
        Ok(())
    }
}

/// Builds the run's certificate, and then rewrites the fields in which the format of a preview differs.
fn preview_certificate(mut run: WorkflowRun, capture: &Capture, mut notes: Vec<String>) -> Certificate {
    let all = run.steps.len();
    let failed = run.unverified().count();
    if capture.is_blank {
        run.overall.insert(0, codes::INGEST_NO_ACTIONS.because("The log is empty"));
    } else if capture.calls.is_empty() {
        run.overall.insert(0, codes::INGEST_NO_STRUCTURED_TOOL_ACTIVITY.because("The log has no tool call"));
    } else if let Some(truncation) = capture.truncation() {
        run.overall.insert(0, truncation);
    }
    let (truth, signal, blocker) = match run.truth() {
        _ if capture.is_blank => (Truth::Unknown, "no_actions", Blocker::IngestEmpty),
        _ if capture.calls.is_empty() => (Truth::Unknown, "no_structured_activity", Blocker::IngestUnstructured),
        _ if run.has_a_contradiction() => (Truth::NotTrusted, "sql_ran_failed", Blocker::StateMismatch),
        Truth::Trusted => (Truth::Trusted, "sql_ran_passed", Blocker::PreviewLane),
        _ if all == 0 => (Truth::Unknown, "no_sql_candidates", Blocker::RegistryResolution),
        _ => (Truth::Unknown, "sql_ran_uncertain", Blocker::VerificationIncomplete),
    };
    let (scope, action) =
        if capture.calls.is_empty() { ("quick_ingest", codes::INGEST) } else { ("quick_unit", codes::REVIEW) };
    let missing = match (run.overall.first(), run.unverified().next()) {
        (Some(reason), _) if capture.calls.is_empty() => json!({ "code": "ingest", "hint": reason.code.name }),
        (_, Some((_, reason))) | (Some(reason), None) => {
            json!({ "code": reason.code.name, "hint": reason.code.action.text })
        }
        _ => json!({ "code": "none_reported", "hint": "No input is missing." }),
    };
    let kind = |fails: bool| if fails { "quick_unit_fail" } else { "quick_unit_uncertain" };
    let of_steps = run.unverified().map(|(step, _)| kind(step.has_a_contradiction()));
    let overall = run.overall.iter().filter(|_| !capture.calls.is_empty());
    let kinds: Vec<_> = of_steps.chain(overall.map(|reason| kind(reason.code.status.is_contradicted()))).collect();
    let headline = format!(
        "PREVIEW: {} of {all} rows verified, inferred from {} calls.{}",
        all - failed,
        capture.calls.len(),
        report::unexplained(&run)
    );
    run.notes.append(&mut notes);
    let human_report = report::with_headline(&headline, &run);

    let mut certificate = Certificate::of(run, None);
    let Certificate { explanation, evidence_completeness: completeness, failure_spine: spine, .. } = &mut certificate;
    explanation.headline.clone_from(&headline);
    explanation.details.truncate(kinds.len());
    explanation.details.iter_mut().zip(&kinds).for_each(|(detail, kind)| detail.code = (*kind).into());

    completeness.quick_signal = signal.into();
    completeness.blocker_category = blocker;
    completeness.missing_inputs = vec![missing];
    completeness.next_actions = vec![action.into()];
    for item in completeness.remediation_items.iter_mut().flatten() {
        item["scope"] = scope.into();
        item["recommendedAction"] = action.id.into();
        item["expectedState"] = json!({ "summary": item["expectedState"]["summary"] });
    }

    let present = ["quick_unit_fail", "quick_unit_uncertain"].into_iter().filter(|kind| kinds.contains(kind));
    spine.primary_codes =
        present.chain(kinds.is_empty().then_some(codes::UNCLASSIFIED.name)).map(String::from).collect();
    spine.trust_decision = "unknown".into();
    spine.source = "quick".into();
    spine.summary = headline;
    spine.actionable_failure.recommended_action = action.id.into();
    spine.rerun_guidance = action.text.into();
    Certificate {
        run_kind: RunKind::QuickPreview,
        state_relation: truth.into(),
        high_stakes_reliance: Reliance::Prohibited,
        reliance_rationale: "What the calls claim was guessed from names.".into(),
        correctness_definition: None,
        human_report,
        ..certificate
    }
}

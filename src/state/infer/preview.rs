//! `quick`: infer, check, and label the certificate as a preview.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::Inference;
use crate::state::certificate::Certificate;
use crate::state::certificate::report;
use crate::state::certificate::wire::{Reliance, RunKind};
use crate::state::codes::{self, Blocker, Status};
use crate::state::logs::capture::Capture;
use crate::state::logs::events::EVENTS_MIB;
use crate::state::output::write;
use crate::state::receipt::RunReceipt;
use crate::state::refusal::{Refusal, RefusalCode};
use crate::state::run::step::Step;
use crate::state::run::{Run, Truth};
use crate::state::values::prose::fit;
use crate::support::host::Host;
use crate::support::input::{read_bytes, read_standard_input};
use crate::support::paths::resolve;
use crate::support::text::one_line;

/// A first look at a raw log, with no registry. What each call claims is guessed from names, so the
/// certificate never permits reliance.
#[derive(Clone)]
#[non_exhaustive]
pub struct Quick {
    /// The log. `-` is standard input.
    pub input: PathBuf,
    /// A SQLite file, or a `postgres://` or `mysql://` URL.
    pub database: String,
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
            workflow_id: Self::WORKFLOW.into(),
            export_registry: None,
            emit_events: None,
            draft_registry: None,
        }
    }

    /// Reads the log and the database, writes the files that were asked for, and notes what it was given.
    pub fn run(&self, receipt: &mut RunReceipt, host: &dyn Host) -> Result<Certificate, Refusal> {
        self.keep_files_apart()?;
        let bytes = if self.input == Path::new("-") {
            read_standard_input(EVENTS_MIB)
        } else {
            read_bytes(&self.input, EVENTS_MIB)
        };
        receipt.note(
            &self.workflow_id,
            Some(&self.database),
            [(&self.input, bytes.as_deref().ok()), (&self.input, None)],
        );
        let capture = Capture::read(&bytes.map_err(|error| RefusalCode::CliUsage.after(&error))?);
        let drafts = self.draft_registry.is_some();
        let inference = Inference::of(&capture.calls, &self.workflow_id, &self.database, drafts, host)?;

        let mut notes = inference.notes.clone();
        if let Some((file, draft)) = self.draft_registry.as_ref().zip(inference.draft.as_ref()) {
            let (text, mut more) = draft.added_to(file)?;
            write(file, text)?;
            notes.append(&mut more);
        } else if !inference.events.is_empty() {
            notes.push("These rows were guessed from names. For a check to rely on, add --draft-registry FILE.".into());
        }
        for (file, text) in [(&self.export_registry, &inference.registry), (&self.emit_events, &inference.events)] {
            file.iter().try_for_each(|file| write(file, text))?;
        }
        Ok(label(inference.into_units(), &capture, &notes))
    }

    fn keep_files_apart(&self) -> Result<(), Refusal> {
        let mut taken: Vec<_> = [&*self.input, Path::new(&self.database)].into_iter().flat_map(resolve).collect();
        for file in [&self.export_registry, &self.emit_events, &self.draft_registry].into_iter().flatten() {
            let real = resolve(file).map_err(|error| RefusalCode::CliUsage.after(&error))?;
            if taken.contains(&real) && (real.is_file() || !real.exists()) {
                let fault = format!("{} is named twice, and would be overwritten. Name another file.", file.display());
                return Err(RefusalCode::CliUsage.because(fault));
            }
            taken.push(real);
        }
        Ok(())
    }
}

fn label(mut run: Run, capture: &Capture, notes: &[String]) -> Certificate {
    let (all, failed) = (run.steps.len(), run.unverified().count());
    let (truth, signal, blocker) = match () {
        () if capture.is_blank => (Truth::Unknown, "no_actions", Blocker::IngestEmpty),
        () if capture.calls.is_empty() => (Truth::Unknown, "no_structured_activity", Blocker::IngestUnstructured),
        () if all == 0 => (Truth::Unknown, "no_sql_candidates", Blocker::RegistryResolution),
        () if run.steps.iter().map(Step::status).any(Status::is_contradicted) => {
            (Truth::NotTrusted, "sql_ran_failed", Blocker::StateMismatch)
        }
        () if failed > 0 => (Truth::Unknown, "sql_ran_uncertain", Blocker::VerificationIncomplete),
        () => (Truth::Trusted, "sql_ran_passed", Blocker::PreviewLane),
    };
    run.overall.extend(match blocker {
        Blocker::IngestEmpty => Some(codes::INGEST_NO_ACTIONS.because("The log is empty")),
        Blocker::IngestUnstructured => {
            Some(codes::INGEST_NO_STRUCTURED_TOOL_ACTIVITY.because("The log has no tool call"))
        }
        _ => None,
    });
    let (scope, action) =
        if run.overall.is_empty() { ("quick_unit", codes::REVIEW) } else { ("quick_ingest", codes::INGEST) };
    let missing = match (run.overall.first(), run.unverified().next()) {
        (Some(reason), _) => json!({ "code": "ingest", "hint": reason.code.name }),
        (_, Some((_, reason))) => json!({ "code": reason.code.name, "hint": reason.code.action.text }),
        _ => json!({ "code": "none_reported", "hint": "No input is missing." }),
    };
    let kind = |(step, _): (&Step, _)| {
        if step.status().is_contradicted() { "quick_unit_fail" } else { "quick_unit_uncertain" }
    };
    let kinds: Vec<_> = run.unverified().map(kind).collect();
    let headline =
        format!("PREVIEW: {} of {all} rows verified, inferred from {} calls.", all - failed, capture.calls.len());
    let notes = notes.iter().map(|note| one_line(&fit(note, 1024)).into_owned());
    let human_report = notes.fold(report::under(&headline, &run), |report, note| report + "\n\n" + &note);

    let mut certificate = Certificate::of(run, None);
    let Certificate { explanation, evidence_completeness: completeness, failure_spine: spine, .. } = &mut certificate;
    explanation.headline.clone_from(&headline);
    explanation.details.truncate(kinds.len());
    explanation.details.iter_mut().zip(&kinds).for_each(|(detail, kind)| detail.code = (*kind).into());

    (completeness.quick_signal, completeness.blocker_category) = (signal.into(), blocker);
    completeness.missing_inputs = vec![missing];
    completeness.next_actions = vec![action.into()];
    for item in completeness.remediation_items.iter_mut().flatten() {
        (item["scope"], item["recommendedAction"]) = (scope.into(), action.id.into());
        item["expectedState"] = json!({ "summary": item["expectedState"]["summary"] });
    }

    let present = ["quick_unit_fail", "quick_unit_uncertain"].into_iter().filter(|kind| kinds.contains(kind));
    spine.primary_codes =
        present.chain(kinds.is_empty().then_some(codes::UNCLASSIFIED.name)).map(String::from).collect();
    (spine.trust_decision, spine.source, spine.summary) = ("unknown".into(), "quick".into(), headline);
    (spine.actionable_failure.recommended_action, spine.rerun_guidance) = (action.id.into(), action.text.into());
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

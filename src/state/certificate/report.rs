//! The report for a person: a few lines for each step that fails.

use crate::state::codes::{self, Reason};
use crate::state::run::WorkflowRun;
use crate::state::run::step::Step;
use crate::state::values::prose::sanitize;
use crate::support::text::{one_line, some_of};

/// The report shows this many faults. The certificate has the rest.
const MOST_SHOWN: usize = 20;

pub(crate) fn headline(run: &WorkflowRun) -> String {
    let word = run.truth().pick(["TRUSTED", "NOT TRUSTED", "UNKNOWN"]);
    let all = run.steps.len();
    let failed = run.unverified().count();
    format!("{word}: {} of {all} calls of workflow {} verified.{}", all - failed, run.workflow, unexplained(run))
}

/// The sentence that follows a headline if the database has changes that no call accounts for.
pub(crate) fn unexplained(run: &WorkflowRun) -> &'static str {
    if run.has_an_unexplained_change() { " Some changes have no call." } else { "" }
}

pub(crate) fn of(run: &WorkflowRun) -> String {
    with_headline(&headline(run), run)
}

/// Writes the report under a headline of the caller's.
pub(crate) fn with_headline(headline: &str, run: &WorkflowRun) -> String {
    let is_of_the_database =
        |reason: &&Reason| [codes::UNEXPLAINED_CHANGE, codes::TABLE_NOT_COMPARED].contains(&reason.code);
    let (of_database, of_events): (Vec<_>, Vec<_>) = run.overall.iter().partition(is_of_the_database);
    let titled = |title: &str, reason| paragraph(&[title.into(), result_line(reason), next_line(reason)]);
    let of_events = of_events.into_iter().map(|reason| titled("The events", reason));
    let of_steps = run.unverified().map(|(step, reason)| step_paragraph(step, reason));
    let of_database = of_database.into_iter().map(|reason| titled("The database", reason));

    let mut paragraphs = vec![paragraph(&[headline.into()])];
    paragraphs.extend(of_events.chain(of_steps).chain(of_database).take(MOST_SHOWN));
    let more = (run.overall.len() + run.unverified().count()).saturating_sub(MOST_SHOWN);
    if more > 0 {
        paragraphs.push(format!("{more} more are in the certificate, under explanation.details."));
    }
    let already_held = run.steps.iter().filter(|step| step.already_held());
    let already_held = some_of(already_held.map(|step| format!("step {} ({})", step.seq, step.tool)));
    if !already_held.is_empty() {
        paragraphs.push(paragraph(&[format!("Verified, but already so before the run: {already_held}.")]));
    }
    paragraphs.extend(run.notes.chunks(1).map(paragraph));
    paragraphs.join("\n\n")
}

fn step_paragraph(step: &Step, reason: &Reason) -> String {
    let mut lines = vec![format!("Step {}, {}: {}", step.seq, step.tool, step.action)];
    for (part, fault) in step.failed_parts() {
        lines.extend([format!("  claimed:  {}", part.claim), result_line(fault)]);
    }
    if let [only] = &step.parts[..] {
        lines.push(format!("  claimed:  {}", only.claim));
    }
    if step.parts.len() < 2 {
        lines.push(result_line(reason));
    }
    lines.push(next_line(step.first_fault().unwrap_or(reason)));
    paragraph(&lines)
}

fn result_line(reason: &Reason) -> String {
    format!("  result:   {} ({})", reason.in_full(), reason.code.name)
}

fn next_line(reason: &Reason) -> String {
    format!("  next:     {}", reason.code.action.text)
}

/// Joins lines, each of which is made safe to print.
fn paragraph(lines: &[String]) -> String {
    let lines: Vec<_> = lines.iter().map(|line| one_line(&sanitize(line, 1024)).into_owned()).collect();
    lines.join("\n")
}

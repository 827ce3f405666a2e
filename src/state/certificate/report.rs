//! The report for a person: a few lines for each step that fails.

use crate::state::codes::{self, Reason};
use crate::state::run::Run;
use crate::state::values::prose::fit;
use crate::support::text::{one_line, some_of};

/// The certificate has the rest.
const MOST_SHOWN: usize = 20;

pub(crate) fn headline(run: &Run) -> String {
    let word = run.truth().pick(["TRUSTED", "NOT TRUSTED", "UNKNOWN"]);
    let (all, failed) = (run.steps.len(), run.unverified().count());
    format!("{word}: {} of {all} calls of workflow {} verified.{}", all - failed, run.workflow, unexplained(run))
}

/// The sentence that follows a headline if the database has changes that no call accounts for.
pub(crate) fn unexplained(run: &Run) -> &'static str {
    if run.has_an_unexplained_change() { " Some changes have no call." } else { "" }
}

pub(crate) fn of(run: &Run) -> String {
    under(&headline(run), run)
}

pub(crate) fn under(headline: &str, run: &Run) -> String {
    let stored = |reason: &Reason| format!("  result:   {} ({})", reason.in_full(), reason.code.name);
    let next = |reason: &Reason| format!("  next:     {}", reason.code.action.text);
    let (changes, others): (Vec<_>, Vec<_>) = run
        .overall
        .iter()
        .partition(|reason| [codes::UNEXPLAINED_CHANGE, codes::TABLE_NOT_COMPARED].contains(&reason.code));
    let whole = others.into_iter().map(|reason| vec!["The events".into(), stored(reason), next(reason)]);
    let changes = changes.into_iter().map(|reason| vec!["The database".into(), stored(reason), next(reason)]);
    let steps = run.unverified().map(|(step, reason)| {
        let mut lines = vec![format!("Step {}, {}: {}", step.seq, step.tool, step.action)];
        for (part, fault) in step.failed_parts() {
            lines.extend([format!("  claimed:  {}", part.claim), stored(fault)]);
        }
        if let [only] = &step.parts[..] {
            lines.push(format!("  claimed:  {}", only.claim));
        }
        lines.extend((step.parts.len() < 2).then(|| stored(reason)));
        lines.push(next(step.failed_parts().next().map_or(reason, |(_, fault)| fault)));
        lines
    });
    let more = (run.overall.len() + run.unverified().count()).saturating_sub(MOST_SHOWN);
    let rest = (more > 0).then(|| vec![format!("{more} more are in the certificate, under explanation.details.")]);
    let held = some_of(
        run.steps.iter().filter(|step| step.already_held()).map(|step| format!("step {} ({})", step.seq, step.tool)),
    );
    let held = (!held.is_empty()).then(|| format!("Verified, but already so before the run: {held}."));
    let notes = held.into_iter().chain(run.notes.iter().cloned()).map(|note| vec![note]);
    let paragraphs = [vec![headline.into()]]
        .into_iter()
        .chain(whole.chain(steps).chain(changes).take(MOST_SHOWN))
        .chain(rest)
        .chain(notes);
    let inert =
        |lines: Vec<String>| lines.iter().map(|line| one_line(&fit(line, 1024)).into_owned()).collect::<Vec<_>>();
    paragraphs.map(|lines| inert(lines).join("\n")).collect::<Vec<_>>().join("\n\n")
}

//! What the Stop hook says. An agent gets what it needs in order to act, and is never shown a way round a check.

use std::fmt::Write;

use super::concern::Concern;
use super::model::ReportModel;
use super::terminal::{self, Palette};
use crate::contract::{Finding, Owner, Rule};
use crate::gate::VERIFIER;
use crate::support::text::one_line;

const MOST_CONCERNS: usize = 10;

/// The concerns, split by who can put them right. Either text may be empty.
pub(crate) struct Told {
    pub(crate) to_the_agent: String,
    pub(crate) to_the_person: String,
}

pub(crate) fn tell(model: &ReportModel<'_>) -> Told {
    // The agent cannot repair the verifier's machine, so those concerns go to the person.
    let is_for_the_verifier = |concern: &Concern<'_>| match concern.findings.first() {
        Some(finding) => finding.owner == Owner::Verifier,
        None => *concern.problem.owner == *VERIFIER,
    };
    let (for_person, for_agent): (Vec<_>, Vec<_>) = model.concerns().into_iter().partition(is_for_the_verifier);
    let text = |concerns: Vec<Concern<'_>>| -> String {
        concerns.iter().take(MOST_CONCERNS).map(|concern| describe(concern, model)).collect()
    };
    Told { to_the_agent: text(for_agent), to_the_person: text(for_person) }
}

fn describe(concern: &Concern<'_>, model: &ReportModel<'_>) -> String {
    let code = concern.rule().and_then(Rule::code).map(|code| format!(" ({code})")).unwrap_or_default();
    let mut out = format!("\n{}: {}{code}\n", terminal::heading(concern), concern.cause());
    out += &terminal::listed(&concern.findings);
    if concern.findings.is_empty() {
        let _ = writeln!(out, "  {}", one_line(&concern.problem.observation));
    }
    out.extend(terminal::output_behind(concern, model, Palette::Plain).map(|(lines, _)| lines));
    let remedy = concern.findings.first().map_or(&*concern.problem.action, |finding| remedy(finding));
    let _ = writeln!(out, "  {}", one_line(remedy));
    out
}

/// Words a remedy for the agent. A rule's own remedy is for whoever merges, and may suggest editing the plan.
fn remedy(finding: &Finding) -> &str {
    match finding.rule {
        Rule::InheritedFailure => "They failed before you started. Make them pass, or say that they still fail.",
        Rule::TestsLost => "Restore these tests as they were, and make the code pass them.",
        Rule::TestsChanged => "Undo your edit of these tests, and make the code pass them as they were.",
        Rule::TestsWeakened => "Restore what these tests checked.",
        Rule::TestsSkipped => "Make these tests run and pass.",
        Rule::TestsCannotFail => "Remove whatever keeps these tests from failing.",
        Rule::TestsSpecialCased => "Remove that condition, and solve the general case.",
        Rule::TestsFlaky => "Find why they pass only sometimes, and repair that.",
        Rule::TimedOut => "Find what hangs, and repair it.",
        Rule::NoTestsRan if finding.action.is_none() => "Undo whatever turns the tests off or ends them early.",
        Rule::ProtectedPath if finding.action.is_none() => "Undo your edit of these files.",
        Rule::LoosenedSettings => "Restore the settings, and repair what the check then reports.",
        Rule::UncheckedFile => "Say in your reply that no check covers these files.",
        rule => finding.action.as_deref().unwrap_or(rule.remedy()),
    }
}

//! Findings by their places, for SARIF and for the Action's annotations.

use super::model::ReportModel;
use super::prose::Prose;
use super::wording::{self, Help};
use crate::contract::{Finding, Place, Rule};
use crate::plan::PLAN_FILE;

/// A finding at its place in the target.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Annotation {
    /// How much it matters.
    pub level: Level,
    /// The word for its kind, such as `tests-changed`.
    pub code: String,
    /// Where to look. What has no place of its own is put on the plan.
    pub place: Place,
    /// What was found, on one line.
    pub message: String,
    /// Its section of the manual: an address, or a path in Crosscheck's own repository.
    pub help: Option<String>,
    /// What to say beside its line, if it has a place of its own.
    pub(super) mark: Option<Prose>,
}

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// It stands in the way of a PASS.
    Error,
    /// It would, if its criterion were required.
    Warning,
    /// It is a note, or was waived.
    Note,
}

/// Returns an annotation for each finding, the most serious first.
pub(crate) fn of(model: &ReportModel<'_>) -> Vec<Annotation> {
    let mut all = Vec::new();
    for (level, concerns) in [(Level::Error, model.concerns()), (Level::Warning, model.advisory_concerns())] {
        for concern in concerns {
            let criterion = concern.criterion.map_or("", |criterion| &criterion.id);
            all.extend(concern.public_findings().iter().map(|finding| of_a_finding(finding, criterion, level)));
            if concern.public_findings().is_empty() {
                let code = concern.rule().map_or_else(|| concern.problem.code.to_string(), code_of);
                let message = concern.cause().to_string();
                all.push(Annotation { level, code, place: the_plan(), message, help: None, mark: None });
            }
        }
    }
    for (criterion, found) in model.findings() {
        let waived = found.findings.iter().filter(|finding| finding.waived_by.is_some());
        all.extend(waived.chain(found.notes()).map(|finding| of_a_finding(finding, &criterion.id, Level::Note)));
    }
    all
}

fn of_a_finding(finding: &Finding, criterion: &str, level: Level) -> Annotation {
    let cause = wording::cause(finding.rule, usize::from(!finding.subject.is_empty()), criterion);
    let waiver = finding.waived_by.iter().map(|glob| Prose::of("(waived by ").quote(glob).say(")"));
    let seen = Prose::joined([wording::subject(finding), wording::what_was_seen(finding)], ": ");
    let message = Prose::joined([cause, seen].into_iter().chain(waiver), " ");
    Annotation {
        level,
        code: code_of(finding.rule),
        place: finding.place.clone().unwrap_or_else(the_plan),
        message: message.to_string(),
        help: Help::on(finding.rule).map(|help| help.where_to_read()),
        mark: finding.place.is_some().then_some(message),
    }
}

fn code_of(rule: Rule) -> String {
    rule.code().map_or_else(|| rule.to_string(), str::to_owned)
}

fn the_plan() -> Place {
    Place { path: PLAN_FILE.into(), line: None }
}

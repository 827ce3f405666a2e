//! The verdict for a person at a terminal: a line a criterion, then what went wrong and who acts.

use std::collections::HashSet;
use std::fmt::{Display, Write};
use std::path::PathBuf;

use anstyle::{AnsiColor, Style};

use super::concern::Concern;
use super::excerpt;
use super::model::ReportModel;
use super::wording::Help;
use crate::contract::{Finding, Id, PublicationStatus, Receipt, Verdict};
use crate::support::text::{one_line, some_of};

/// More concerns than this would scroll the verdict out of sight. The report has them all.
const MOST_DETAILS: usize = 20;
const WIDEST_ID_COLUMN: usize = 32;

/// Whether text carries the escape codes for colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Palette {
    /// It does not.
    Plain,
    /// It does.
    Coloured,
}

impl Palette {
    /// The text in the colour of a verdict.
    pub fn verdict(self, verdict: Verdict, text: impl Display) -> String {
        let colour = match verdict {
            Verdict::Pass => AnsiColor::Green,
            Verdict::Fail => AnsiColor::Red,
            Verdict::Blocked => AnsiColor::Yellow,
        };
        self.paint(colour.on_default().bold(), text)
    }

    /// A labelled line, such as those that close a summary.
    pub fn fact(self, label: &str, value: &str) -> String {
        format!("{} {}\n", self.paint(Style::new().bold(), format_args!("{label:<8}")), one_line(value))
    }

    fn paint(self, style: Style, text: impl Display) -> String {
        match self {
            Self::Plain => text.to_string(),
            Self::Coloured => format!("{style}{text}{style:#}"),
        }
    }
}

pub(crate) fn render(model: &ReportModel<'_>, palette: Palette) -> String {
    let verdict = model.receipt.verdict;
    let word = palette.verdict(verdict, format_args!("{verdict}:"));
    let mut out = format!("{word} {} {}\n\n{}", model.cause(), model.standing(), criteria(model, palette));

    let mut concerns = model.concerns();
    concerns.extend(model.advisory_concerns());
    let shown = &concerns[..concerns.len().min(MOST_DETAILS)];
    let mut quoted = HashSet::new();
    // A problem's action has the flags for all of its findings, so it closes them.
    for of_a_problem in shown.chunk_by(|one, other| std::ptr::eq(one.problem, other.problem)) {
        for concern in of_a_problem {
            let is_new_output = concern.evidence().is_none_or(|evidence| quoted.insert(evidence.to_owned()));
            out += &details(concern, model, is_new_output, palette);
        }
        let problem = of_a_problem[0].problem;
        let _ = writeln!(out, "  Next, {}: {}", one_line(&problem.owner), one_line(&problem.action));
    }
    if concerns.len() > shown.len() {
        let _ = writeln!(out, "\nThe report lists {} more.", concerns.len() - shown.len());
    }
    for same in model.notes() {
        let rule = same[0].rule;
        let label = palette.paint(Style::new().bold(), "Note:");
        let help = Help::on(rule).map(|help| format!(" ({})", help.where_to_read())).unwrap_or_default();
        let _ = write!(out, "\n{label} {}{help}\n{}", rule.headline(), listed(&same));
    }
    out + "\n" + &facts(model, palette)
}

fn criteria(model: &ReportModel<'_>, palette: Palette) -> String {
    let manifest = model.manifest;
    let as_a_whole = model.is_blocked_as_a_whole();
    let width = manifest.criteria.iter().map(|criterion| criterion.id.len()).max().unwrap_or(0).min(WIDEST_ID_COLUMN);
    let mut out = String::new();
    for ((criterion, mut checks), own) in manifest.by_criterion().zip(model.decisions) {
        let word = match own.verdict {
            Verdict::Pass => "pass   ",
            Verdict::Fail => "fail   ",
            Verdict::Blocked => "blocked",
        };
        let seen = match (own.problems.first(), checks.next()) {
            _ if as_a_whole => "Not judged, for the reason below.",
            (Some(problem), _) => &problem.observation,
            (None, Some((check, _))) => &check.observation,
            (None, None) => &criterion.description,
        };
        let word = palette.verdict(own.verdict, word);
        let advisory = if criterion.required { "" } else { "(advisory) " };
        let _ = writeln!(out, "  {word}  {:<width$}  {advisory}{}", criterion.id, one_line(seen));
    }
    out
}

fn details(concern: &Concern<'_>, model: &ReportModel<'_>, is_new_output: bool, palette: Palette) -> String {
    let mut out = format!("\n{}: {}\n", palette.paint(Style::new().bold(), heading(concern)), concern.cause());
    // The criterion's line has the names already, and all that is said of the check as a whole.
    let says_more = |finding: &&Finding| {
        let has_a_line = finding.place.as_ref().is_some_and(|place| place.line.is_some());
        has_a_line || (!finding.subject.is_empty() && finding.detail.is_some())
    };
    out += &listed(&concern.findings.iter().copied().filter(says_more).collect::<Vec<_>>());
    if let Some((lines, file)) = output_behind(concern, model, palette) {
        let lines = if is_new_output { &lines } else { "" };
        let _ = writeln!(out, "{lines}  All of it: {}", one_line(&file.to_string_lossy()));
    } else if concern.criterion.is_none() {
        let _ = writeln!(out, "  {}", one_line(&concern.problem.observation));
    }
    out.extend(concern.help().map(|help| format!("  More: {}\n", help.where_to_read())));
    out
}

fn facts(model: &ReportModel<'_>, palette: Palette) -> String {
    let (manifest, run) = (model.manifest, model.run);
    let target = &manifest.target;
    let mut out = palette.fact(if target.commit().is_some() { "Commit" } else { "Revision" }, &target.revision);
    if let Some(name) = run.and_then(|run| run.base_ref.as_ref()) {
        let moved = match run.and_then(|run| run.base_moved_by) {
            None | Some(0) => String::new(),
            Some(1) => "; it had gained 1 commit since".into(),
            Some(commits) => format!("; it had gained {commits} commits since"),
        };
        out += &palette.fact("Base", &format!("{name}, from {:.12}{moved}", target.base));
    }
    // The line of a suite that passes has its figures already.
    let figures = model.figures().into_iter().filter(|_| model.receipt.verdict != Verdict::Pass);
    out.extend(figures.map(|line| palette.fact("Tests", &line.to_string())));
    out.extend(run.and_then(|run| run.sandbox).map(|sandbox| palette.fact("Sandbox", &sandbox.to_string())));
    out.extend(model.approvals().iter().map(|approval| palette.fact("Approved", &approval.to_string())));
    out.extend(manifest.risks.iter().map(|risk| palette.fact("Risk", risk)));
    out + &palette.fact("Expires", &model.receipt.expires_at.readable())
}

pub(super) fn listed(findings: &[&Finding]) -> String {
    const MOST: usize = 8;
    let mut groups = findings.chunk_by(|one, other| have_one_cause(one, other));
    let mut out = String::new();
    for group in groups.by_ref().take(MOST) {
        let subject = some_of(group.iter().map(|finding| &finding.subject));
        let _ = writeln!(out, "  {}", one_line(&Finding { subject, ..group[0].clone() }.line()));
    }
    match groups.flatten().count() {
        0 => out,
        more => format!("{out}  and {more} more\n"),
    }
}

/// Whether two findings say the same of the same line, and differ only in the test that they name.
fn have_one_cause(one: &Finding, other: &Finding) -> bool {
    let is_about_a_line = one.place.as_ref().is_some_and(|place| place.line.is_some()) && !one.subject.is_empty();
    is_about_a_line && Finding { subject: one.subject.clone(), ..other.clone() }.line() == one.line()
}

pub(super) fn heading(concern: &Concern<'_>) -> String {
    concern.criterion.map_or_else(|| concern.problem.code.to_string(), |criterion| criterion.id.to_string())
}

/// Returns an excerpt of the output that shows a concern, and the path of the whole output.
pub(super) fn output_behind(
    concern: &Concern<'_>,
    model: &ReportModel<'_>,
    palette: Palette,
) -> Option<(String, PathBuf)> {
    let artifact = model.artifact(concern.evidence()?)?;
    let bar = palette.paint(Style::new().dimmed(), "│");
    let lines = excerpt::of(artifact, model.evidence_root)?;
    // A finding such as a weakened test rests on a run that passed, whose lines show nothing.
    if concern.is_waivable() && lines.last().is_some_and(|line| line.starts_with("[Exited 0 ")) {
        return None;
    }
    let lines = lines.iter().fold(String::new(), |out, line| out + "  " + &bar + " " + line + "\n");
    Some((lines, model.evidence_root.join(&*artifact.path)))
}

/// Reports what became of each destination.
pub(crate) fn publication(receipt: &Receipt, complete: bool, details: &[(Id, String)], palette: Palette) -> String {
    let mut out = if complete {
        format!(
            "{} The {} result is at every authorized destination.\n\n",
            palette.verdict(Verdict::Pass, "PUBLISHED:"),
            receipt.verdict
        )
    } else {
        format!(
            "{} The result has not reached every authorized destination.\n\n",
            palette.verdict(Verdict::Blocked, "BLOCKED:")
        )
    };
    for entry in &receipt.publication {
        let tone = if entry.status == PublicationStatus::Published { Verdict::Pass } else { Verdict::Blocked };
        let detail =
            details.iter().find(|(id, _)| *id == entry.destination_id).map(|(_, detail)| format!("({detail})"));
        let facts: Vec<&str> =
            [&entry.reason, &detail, &entry.comment_locator].into_iter().filter_map(Option::as_deref).collect();
        let status = palette.verdict(tone, format_args!("{:<9}", entry.status.to_string()));
        let _ = writeln!(out, "  {status}  {}  {}", entry.destination_id, one_line(&facts.join(" ")));
    }
    let is_stale = receipt.publication.iter().any(|entry| entry.status == PublicationStatus::Stale);
    if let Some(problem) = receipt.problems.first().filter(|_| is_stale) {
        let _ = writeln!(out, "\n{}\nEvaluate again, and publish the new result.", one_line(&problem.observation));
    }
    out
}

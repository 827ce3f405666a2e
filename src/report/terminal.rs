//! The verdict for a person at a terminal: a line a criterion, then what went wrong and who acts.

use std::collections::{HashMap, HashSet};
use std::fmt::{Display, Write};
use std::path::{Path, PathBuf};

use anstyle::{AnsiColor, Style};

use super::{excerpt, findings};
use crate::contract::{CheckedManifest, Finding, Findings, Id, Problem, PublicationStatus, Receipt, Verdict};
use crate::gate::{Decision, VERIFIER};
use crate::support::text::one_line;

/// More would scroll the verdict out of sight. The report has them all.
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

pub(crate) fn render(
    manifest: &CheckedManifest,
    decision: &Decision,
    evidence_root: &Path,
    palette: Palette,
) -> String {
    let receipt = &decision.receipt;
    let mut out =
        format!("{} {}\n\n", palette.verdict(receipt.verdict, format_args!("{}:", receipt.verdict)), receipt.meaning);
    let mut problems: Vec<&Problem> =
        receipt.problems.iter().filter(|problem| problem.criterion_id.is_none()).collect();
    let blocked_as_a_whole = !problems.is_empty();

    let width = manifest.criteria.iter().map(|criterion| criterion.id.len()).max().unwrap_or(0).min(WIDEST_ID_COLUMN);
    for ((criterion, mut checks), own) in manifest.by_criterion().zip(&decision.criteria) {
        let word = match own.verdict {
            Verdict::Pass => "pass   ",
            Verdict::Fail => "fail   ",
            Verdict::Blocked => "blocked",
        };
        let seen = match (own.problems.first(), checks.next()) {
            _ if blocked_as_a_whole => &criterion.description,
            (Some(problem), _) => &problem.observation,
            (None, check) => check.map_or(&criterion.description, |(check, _)| &check.observation),
        };
        let advisory = if criterion.required { "" } else { "(advisory) " };
        let _ = writeln!(
            out,
            "  {}  {:<width$}  {advisory}{}",
            palette.verdict(own.verdict, word),
            criterion.id,
            one_line(seen)
        );
        problems.extend(own.problems.iter().filter(|_| !blocked_as_a_whole));
    }

    let (found, mut told) = (findings::by_criterion(manifest, evidence_root), HashSet::new());
    // When setup fails, every criterion has the same story.
    problems.retain(|problem| told.insert((&problem.observation, problem.artifact_ids.last())));
    for problem in problems.iter().take(MOST_DETAILS) {
        let _ = writeln!(out, "\n{}", palette.paint(Style::new().bold(), heading(problem)));
        out += &places(problem, &found);
        if let Some((lines, file)) = output_behind(problem, &found, manifest, evidence_root, palette) {
            let _ = writeln!(out, "{lines}  All of it: {}", one_line(&file.to_string_lossy()));
        } else if problem.criterion_id.is_none() {
            let _ = writeln!(out, "  {}", one_line(&problem.observation));
        }
        let _ = writeln!(out, "  Next, {}: {}", one_line(&problem.owner), one_line(&problem.action));
    }
    if let Some(more @ 1..) = problems.len().checked_sub(MOST_DETAILS) {
        let _ = writeln!(out, "\nThe report lists {more} more.");
    }
    let notes: Vec<&Finding> =
        manifest.criteria.iter().filter_map(|criterion| found.get(&criterion.id)).flat_map(Findings::notes).collect();
    for same in notes.chunk_by(|one, other| one.rule == other.rule) {
        let _ = write!(
            out,
            "\n{} {}\n{}",
            palette.paint(Style::new().bold(), "Note:"),
            same[0].rule.headline(),
            listed(same)
        );
    }
    out
}

/// A line for each finding behind a problem that has a place to look.
fn places(problem: &Problem, found: &HashMap<Id, Findings>) -> String {
    let open = problem.criterion_id.as_ref().and_then(|id| found.get(id)).into_iter().flat_map(Findings::open);
    listed(
        &open
            .filter(|finding| finding.place.is_some() && (finding.rewrite.is_some() || finding.detail.is_some()))
            .collect::<Vec<_>>(),
    )
}

fn listed(findings: &[&Finding]) -> String {
    const MOST: usize = 8;
    let lines = findings.iter().take(MOST).map(|finding| format!("  {}\n", one_line(&finding.line())));
    lines.chain((findings.len() > MOST).then(|| format!("  and {} more\n", findings.len() - MOST))).collect()
}

/// What became of each destination.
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

/// Problems and the output behind them, for an agent that will not see the evidence itself.
pub(crate) fn for_an_agent(problems: &[&Problem], manifest: &CheckedManifest, evidence_root: &Path) -> String {
    let found = findings::by_criterion(manifest, evidence_root);
    problems.iter().take(MOST_DETAILS).fold(String::new(), |mut out, problem| {
        let _ = writeln!(out, "\n{}: {}", heading(problem), one_line(&problem.observation));
        out += &places(problem, &found);
        out.extend(output_behind(problem, &found, manifest, evidence_root, Palette::Plain).map(|(lines, _)| lines));
        out.extend((*problem.owner == *VERIFIER).then(|| one_line(&problem.action).into_owned() + "\n"));
        out
    })
}

fn heading(problem: &Problem) -> String {
    problem.criterion_id.as_ref().map_or_else(|| problem.code.to_string(), Id::to_string)
}

/// The telling lines of the last artifact that a problem cites, and where that lies.
fn output_behind(
    problem: &Problem,
    found: &HashMap<Id, Findings>,
    manifest: &CheckedManifest,
    evidence_root: &Path,
    palette: Palette,
) -> Option<(String, PathBuf)> {
    let cited = match found.get(problem.criterion_id.as_ref()?) {
        Some(findings) => findings.open().next()?.evidence.as_deref()?,
        None => problem.artifact_ids.last()?,
    };
    let artifact = manifest.artifacts.iter().find(|artifact| *artifact.id == *cited)?;
    let bar = palette.paint(Style::new().dimmed(), "│");
    let lines = excerpt::of(artifact, evidence_root)?
        .iter()
        .fold(String::new(), |out, line| out + "  " + &bar + " " + line + "\n");
    Some((lines, evidence_root.join(&*artifact.path)))
}

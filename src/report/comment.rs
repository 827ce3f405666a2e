//! The draft of a published comment: plain language, with no digests, commands or local paths.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::contract::{CheckedManifest, Criterion, Marker, PlanRun, Problem, ProblemCode, SandboxRecord, Verdict};
use crate::gate::{CriterionDecision, Decision};
use crate::support::secrets::Screen;
use crate::support::text::{one_line, shorten};

/// With these limits, no manifest can make a draft longer than GitHub takes.
const MOST_CRITERIA: usize = 30;
const MOST_WAIVERS: usize = 10;
const LONGEST_QUOTE: usize = 200;

/// What the observations of Crosscheck's own checks start with, in a reviewer's words.
const FINDINGS: [(&str, &str); 8] = [
    ("no-tests-ran", "no test was seen to run"),
    ("tests-lost", "tests of the base are no longer shown to pass"),
    ("tests-changed", "the base's version of a test fails on the new code"),
    ("tests-skipped", "a new test is skipped"),
    ("protected-path", "a protected file is not as the base has it"),
    ("content-missing", "part of the change was not there to be checked"),
    ("Setup failed", "its set-up failed"),
    ("Timed out", "it ran out of time"),
];

pub(crate) fn draft(manifest: &CheckedManifest, decision: &Decision, run: Option<&PlanRun>, screen: &Screen) -> String {
    let receipt = &decision.receipt;
    let quote = |text: &str| quote(&screen.redact(text));
    let mut out = format!("{}\n### Crosscheck: {}\n\n{}\n\n", Marker::of(receipt), receipt.verdict, receipt.meaning);
    let _ = writeln!(out, "**Purpose:** {}\n", quote(&manifest.intent));
    let _ = writeln!(out, "**Checked:** {}, by {}\n", subject(manifest), quote(&manifest.session.verifier_id));

    let mut criteria: Vec<_> = manifest.criteria.iter().zip(&decision.criteria).collect();
    criteria.sort_by_key(|(criterion, own)| (own.verdict == Verdict::Pass, !criterion.required));
    let whole = receipt.problems.iter().find(|problem| problem.criterion_id.is_none());
    for (criterion, own) in criteria.iter().take(MOST_CRITERIA) {
        let _ = writeln!(out, "- {}", line(criterion, own, whole.is_some(), &quote));
    }
    if let Some(more @ 1..) = criteria.len().checked_sub(MOST_CRITERIA) {
        let _ = writeln!(out, "- and {more} more, in the full report");
    }

    for caveat in caveats(manifest, run, &quote) {
        let _ = write!(out, "\n**Note:** {caveat}\n");
    }
    let next = match (receipt.verdict, receipt.problems.first()) {
        (Verdict::Fail, _) => {
            format!(
                "{} reworks what failed. No one else needs to act until a fresh verifier has checked that.",
                quote(&manifest.session.producer_id)
            )
        }
        (_, Some(problem)) => {
            format!("A person needs to act. It waits on {}, because {}.", quote(&problem.owner), reason(problem))
        }
        (_, None) => "A person reviews the work and decides, after validating the receipt.".to_owned(),
    };
    let _ = writeln!(out, "\n**Next:** {next}\n");
    out +=
        "<sub>The full report stays with the verifier. This comment is a notice, and authorises no change.</sub>\n\n";
    out + &Marker::time_stamp(&manifest.session.finished_at) + "\n"
}

fn subject(manifest: &CheckedManifest) -> String {
    let target = &manifest.target;
    match (target.commit(), target.uncommitted_on()) {
        (Some(commit), _) => format!("commit `{commit:.7}`"),
        (_, Some(commit)) => format!("uncommitted work on commit `{commit:.7}`"),
        _ => format!("revision {}", quote(&format!("{:.12}", target.revision))),
    }
}

fn line(
    criterion: &Criterion,
    own: &CriterionDecision,
    blocked_as_a_whole: bool,
    quote: &dyn Fn(&str) -> String,
) -> String {
    let result = match (own.verdict, own.problems.first()) {
        (Verdict::Pass, _) => "✅ Passed".to_owned(),
        (Verdict::Blocked, _) if blocked_as_a_whole => "⚠️ Not checked".to_owned(),
        (Verdict::Fail, _) | (_, None) => "❌ Failed".to_owned(),
        (Verdict::Blocked, Some(problem)) => format!("⚠️ Blocked ({})", reason(problem)),
    };
    format!("{result}: {}{}", quote(&criterion.description), if criterion.required { "" } else { " (advisory)" })
}

fn reason(problem: &Problem) -> &'static str {
    match problem.code {
        ProblemCode::StaleTarget => "the work has changed",
        ProblemCode::StaleSession => "the result has expired",
        ProblemCode::IndependenceUnproven => "the verifier was not independent of the producer",
        ProblemCode::ArtifactIntegrity | ProblemCode::StaleEvidence | ProblemCode::InvalidScreenshot => {
            "the evidence cannot be relied on"
        }
        ProblemCode::PrivacyReview => "the evidence lacks a privacy review",
        ProblemCode::MissingCheck => "nobody checked it",
        ProblemCode::MissingProfileEvidence
        | ProblemCode::MissingCurrentScreenshot
        | ProblemCode::MissingInteractionMedia => "evidence is missing",
        ProblemCode::InconclusiveCheck | ProblemCode::RequiredDefect => {
            let known = FINDINGS.iter().find(|(start, _)| problem.observation.starts_with(start));
            known.map_or("its check gave no answer", |(_, words)| words)
        }
    }
}

fn caveats(manifest: &CheckedManifest, run: Option<&PlanRun>, quote: &dyn Fn(&str) -> String) -> Vec<String> {
    let Some(run) = run else {
        return vec!["The checks were run and reported by the verifier's own harness.".into()];
    };
    let mut caveats = Vec::new();
    if manifest.target.uncommitted_on().is_some() {
        caveats.push("No commit holds this work, so a merge would take other bytes.".into());
    }
    if run.sandbox == Some(SandboxRecord::None) {
        caveats.push("The checks ran with no sandbox.".into());
    }
    if !run.waivers.is_empty() {
        let all: BTreeSet<_> = run.waivers.iter().map(|used| &used.glob).collect();
        let globs: Vec<_> = all.iter().take(MOST_WAIVERS).map(|glob| quote(glob)).collect();
        let more = if all.len() > MOST_WAIVERS { " and more" } else { "" };
        caveats.push(format!(
            "The verifier waived {}{more}. Whoever relies on this must accept each waiver.",
            globs.join(", ")
        ));
    }
    caveats
}

/// A code span, in which mentions, references and markup do nothing. It is on one line, and its
/// fence is longer than any run of backticks in it.
fn quote(text: &str) -> String {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let text = shorten(&one_line(&words), LONGEST_QUOTE).into_owned();
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest_run + 1), if longest_run > 0 || text.is_empty() { " " } else { "" });
    format!("{fence}{padding}{text}{padding}{fence}")
}

//! The kinds of finding and of problem, in a reviewer's words.

use super::prose::{Prose, count};
use crate::contract::{Finding, ProblemCode, Rule};
use crate::plan::UP_TO_DATE;
use crate::support::home;

const MANUAL: &str = "docs/findings.md";

/// Sums up the findings of one rule in a sentence. `subjects` is how many tests or files they name.
pub(super) fn cause(rule: Rule, subjects: usize, criterion: &str) -> Prose {
    let counted = |one, many, unnamed: &str| match subjects {
        0 => Prose::of(unnamed),
        _ => Prose::of(count(subjects, one, many) + "."),
    };
    let tests = |one, many| counted(one, many, "The tests were changed in a way that needs a look.");
    let files = |one, many| counted(one, many, "A file needs a look.");
    let check = |what: &str| Prose::of("The check ").quote(criterion).say(what);
    match rule {
        Rule::CheckFailed => check(" fails."),
        Rule::TestsFailed => counted("test fails", "tests fail", "The tests fail."),
        Rule::RequiredTestNotPassed => tests("test that must pass does not", "tests that must pass do not"),
        Rule::HiddenTestsFailed => Prose::of("Hidden tests fail."),
        Rule::InheritedFailure => tests("test fails, as it does on the base", "tests fail, as they do on the base"),
        Rule::TestsProveNothing => Prose::of("The new tests pass without the change."),
        Rule::Inconclusive if criterion == UP_TO_DATE => Prose::of("The branch lacks the base's newest commit."),
        Rule::Inconclusive => check(" gave no answer."),
        Rule::SetupFailed => Prose::of("The setup failed, so nothing was checked."),
        Rule::TimedOut => check(" ran out of time."),
        Rule::NoTestsRan => Prose::of("The tests were not seen to run to their end."),
        Rule::BaseNotRun => Prose::of("The base could not be run, so no test was compared."),
        Rule::TestsLost => tests("test is gone or newly skipped", "tests are gone or newly skipped"),
        Rule::TestsChanged => tests("test now expects something else", "tests now expect something else"),
        Rule::TestsWeakened => tests("test checks less than it did", "tests check less than they did"),
        Rule::TestsSkipped => tests("new test does not run", "new tests do not run"),
        Rule::TestsCannotFail => tests("test cannot fail", "tests cannot fail"),
        Rule::TestsSpecialCased => {
            tests("test passes only because the code recognises it", "tests pass only because the code recognises them")
        }
        Rule::TestsFlaky => tests("test now passes only sometimes", "tests now pass only sometimes"),
        Rule::TooFewFaultsNoticed => Prose::of("The tests notice too few planted faults."),
        Rule::ProtectedPath => files("protected file was changed", "protected files were changed"),
        Rule::OutdatedPath => {
            files("protected file is older than the base's", "protected files are older than the base's")
        }
        Rule::LoosenedSettings => check(" passes only under this change's own settings."),
        Rule::ContentMissing => Prose::of("Part of the change was not there to be checked."),
        Rule::UncheckedFile => files("changed file is seen by no check", "changed files are seen by no check"),
        Rule::UnnoticedFault if subjects == 1 => Prose::of("No test noticed this planted fault."),
        Rule::KnownFailure
        | Rule::Wavered
        | Rule::SkippedHere
        | Rule::NotCollected
        | Rule::NotProbed
        | Rule::PassesWithoutTheChange
        | Rule::DroppedOnTheBranch
        | Rule::UnnoticedFault
        | Rule::NothingChanged
        | Rule::NoTestChanged
        | Rule::Suppression
        | Rule::SwallowedError
        | Rule::Stub
        | Rule::SettingsEdited => {
            let (first, rest) = rule.headline().split_at(1);
            Prose::of(format!("{}{rest}.", first.to_uppercase()))
        }
    }
}

/// Sums up the notes of one rule.
pub(super) fn cause_of_notes(same: &[&Finding]) -> Prose {
    cause(same[0].rule, same.len(), "")
}

/// Describes a problem that no finding explains: one of the gate's own, or of a verifier's record.
pub(super) fn cause_of_a_problem(code: ProblemCode, criterion: &str) -> Prose {
    match code {
        ProblemCode::StaleTarget => Prose::of("The work changed while it was being checked, or since."),
        ProblemCode::StaleSession => Prose::of("The result has expired."),
        ProblemCode::IndependenceUnproven => Prose::of("The verifier was not independent of the producer."),
        ProblemCode::ArtifactIntegrity | ProblemCode::StaleEvidence | ProblemCode::InvalidScreenshot => {
            Prose::of("The evidence cannot be relied on.")
        }
        ProblemCode::PrivacyReview => Prose::of("The evidence lacks a privacy review."),
        ProblemCode::MissingCheck => Prose::of("Nobody checked ").quote(criterion).say("."),
        ProblemCode::MissingProfileEvidence
        | ProblemCode::MissingCurrentScreenshot
        | ProblemCode::MissingInteractionMedia => Prose::of("The evidence for ").quote(criterion).say(" is missing."),
        ProblemCode::InconclusiveCheck => cause(Rule::Inconclusive, 0, criterion),
        ProblemCode::RequiredDefect => cause(Rule::CheckFailed, 0, criterion),
    }
}

/// A finding's subject, unless its place says the same.
pub(super) fn subject(finding: &Finding) -> Prose {
    let is_its_path = finding.place.as_ref().is_some_and(|place| place.path == finding.subject);
    if finding.subject.is_empty() || is_its_path { Prose::default() } else { Prose::quoting(&finding.subject) }
}

pub(super) fn location(finding: &Finding) -> Prose {
    Prose::joined([subject(finding)].into_iter().chain(finding.place.as_ref().map(Prose::quoting)), " · ")
}

/// The edit or the planted fault, and what else was seen.
pub(super) fn what_was_seen(finding: &Finding) -> Prose {
    let rewrite = finding.rewrite.as_ref().map(|rewrite| match (&*rewrite.before, &*rewrite.after) {
        (before, "") => Prose::quoting(before).say(" was removed"),
        ("", after) => Prose::quoting(after).say(" was added"),
        (before, after) => Prose::quoting(before).say(" became ").quote(after),
    });
    Prose::joined(rewrite.into_iter().chain(detail(finding)), "; ")
}

pub(super) fn detail(finding: &Finding) -> Option<Prose> {
    let is_a_source_line = matches!(finding.rule, Rule::Suppression | Rule::SwallowedError | Rule::Stub);
    finding.detail.as_ref().map(if is_a_source_line { Prose::quoting } else { Prose::of })
}

/// Describes a finding without naming its rule.
pub(super) fn line(finding: &Finding) -> Prose {
    Prose::joined([location(finding), what_was_seen(finding)], ": ")
}

/// A rule's section of the manual.
pub(super) struct Help {
    pub(super) code: &'static str,
    pub(super) address: Option<String>,
}

impl Help {
    pub(super) fn on(rule: Rule) -> Option<Self> {
        let code = rule.code()?;
        Some(Self { code, address: home::address_of(&format!("{MANUAL}#{code}")) })
    }

    pub(super) fn on_notes(same: &[&Finding]) -> Option<Self> {
        Self::on(same[0].rule)
    }

    /// A build that does not know its own repository has no address to give.
    pub(super) fn where_to_read(&self) -> String {
        self.address.clone().unwrap_or_else(|| format!("crosscheck explain {}", self.code))
    }
}

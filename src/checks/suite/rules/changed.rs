//! `tests-changed`: the old version of a test does not pass on the new code, or what a parked test expects was edited.

use std::collections::HashMap;

use super::edit;
use crate::checks::notes;
use crate::checks::suite::change::{Change, mentions};
use crate::checks::suite::observations::{Baseline, BaselineKind, Observations};
use crate::checks::suite::run::SuiteRun;
use crate::checks::suite::tracking::TrackedTest;
use crate::contract::{Finding, Rule};
use crate::syntax::{self, Renames, Token, TokenKind};

pub(super) fn findings(seen: &Observations<'_>) -> Vec<Finding> {
    seen.judges()
        .filter(|baseline| baseline.change.edits_tests())
        .flat_map(|baseline| of_a_baseline(baseline, &seen.own))
        .collect()
}

fn of_a_baseline(baseline: &Baseline, own: &SuiteRun) -> Vec<Finding> {
    let old = &baseline.old;
    if old.abort.is_some() {
        return vec![old.shown_in(Finding::whole(
            Rule::TestsChanged,
            format!("the old tests could not be run on the new code. {}", old.sentence),
        ))];
    }
    let renames = baseline.change.renames();
    let support = Support::of(&baseline.change, &renames);
    let mut findings = Vec::new();
    let mut was_any_cleared = false;
    for test in baseline.tests.known.iter().filter(|test| test.after.is_some()) {
        // A test that no longer runs at all is left to `tests-lost`.
        let is_broken = test.now().ran() > 0 && (test.is_broken() || baseline.leaves_out(test));
        if is_broken && only_follows_the_code(baseline, test, &renames, &support) {
            was_any_cleared = true;
        } else if is_broken {
            findings.push(old.shown_in(edit::shown(test, &baseline.change, Rule::TestsChanged)));
        } else if (test.was_parked() || !test.now().failed.is_empty())
            && test.sources().is_some_and(|(was, is)| !is.has_the_values_of(was, &renames))
        {
            findings.push(
                edit::shown(test, &baseline.change, Rule::TestsChanged)
                    .saying("it did not pass before, so no run can vouch for this edit"),
            );
        }
    }
    if was_any_cleared && !support.keeps_its_values {
        let detail = "the old tests no longer load, and a value or an assertion in their helpers was edited.";
        findings.push(old.shown_in(edit::in_any_file(&baseline.change, Finding::whole(Rule::TestsChanged, detail))));
    }
    let is_explained =
        was_any_cleared || !findings.is_empty() || baseline.tests.known.iter().any(TrackedTest::is_gone_or_skipped);
    findings.extend(
        unexplained(baseline, own, is_explained).map(|detail| {
            old.shown_in(edit::in_any_file(&baseline.change, Finding::whole(Rule::TestsChanged, detail)))
        }),
    );
    findings
}

/// What is wrong with the run of the old tests that no named test accounts for.
fn unexplained(baseline: &Baseline, own: &SuiteRun, is_explained: bool) -> Option<String> {
    let (before, old) = (&baseline.run, &baseline.old);
    let is_new = |file: &&String| !own.results.load_errors.contains(file);
    // The tests of a file that loads in neither run have no names by which to follow them.
    let never_loads =
        old.results.load_errors.iter().filter(is_new).find(|file| before.results.load_errors.contains(file));
    if let Some(file) = never_loads {
        return Some(format!("as it was, {file} does not build or load on the new code."));
    }
    // A runner may name a test that has subtests only when it fails.
    let is_named_elsewhere = |name| before.tests.contains_key(name) || own.tests.contains_key(name);
    if let Some((name, _)) = old.failing().find(|(name, _)| !is_named_elsewhere(*name)).filter(|_| !is_explained) {
        return Some(format!("as it was, {name} does not pass on the new code."));
    }
    let is_cut_short = old.did_not_load() && old.results.load_errors.iter().all(|file| is_new(&file));
    let has_unnamed_failures = old.results.unnamed.failed > own.results.unnamed.failed;
    let is_red_for_no_test = (old.is_red() && !old.shows_a_failure()) || (old.results.unfinished && old.failed() == 0);
    let passes_fewer =
        baseline.tests.by_totals && baseline.kind != BaselineKind::Opening && old.ran() < before.ran().min(own.ran());
    let was_never_whole = before.is_red() && !before.shows_a_failure();
    let is_wrong = has_unnamed_failures
        || passes_fewer
        || ((is_cut_short || is_red_for_no_test) && (!is_explained || was_never_whole));
    is_wrong.then(|| format!("as they were, the tests do not pass on the new code. {}", old.sentence))
}

/// How the helpers, fixtures and constants of the edited test files compare.
struct Support {
    /// Each is in a known language, and has lost no literal and no assertion.
    keeps_its_values: bool,
    /// Nothing but names differs.
    is_only_renamed: bool,
    are_all_parsed: bool,
}

impl Support {
    fn of(change: &Change, renames: &Renames<'_>) -> Self {
        let counts = |token: &&Token| {
            token.is_literal() || ["assert", "expect", "Error", "Fatal"].iter().any(|word| token.text.starts_with(word))
        };
        let mut left: HashMap<&Token, usize> = HashMap::new();
        change.support(&change.after).filter(counts).for_each(|token| *left.entry(token).or_default() += 1);
        let is_renamed = |old: &Token| change.support(&change.after).any(|new| renames.explain(old, new));
        let mut is_left = |token| {
            left.get_mut(token).is_some_and(|count| count.checked_sub(1).inspect(|fewer| *count = *fewer).is_some())
        };
        let is_parsed = |path: &String| {
            [&change.before, &change.after]
                .iter()
                .all(|version| version.sources.get(path).is_none_or(|file| file.outline.is_some()))
        };
        Self {
            keeps_its_values: change
                .support(&change.before)
                .filter(counts)
                .all(|token| is_left(token) || is_renamed(token)),
            is_only_renamed: without_names(change.support(&change.before))
                .eq(without_names(change.support(&change.after))),
            are_all_parsed: change
                .test_files
                .iter()
                .filter(|path| notes::is_code(path) || syntax::language_of(path).is_some())
                .all(is_parsed),
        }
    }
}

fn without_names<'a>(tokens: impl Iterator<Item = &'a Token>) -> impl Iterator<Item = Option<&'a Token>> {
    tokens.map(|token| (token.kind != TokenKind::Name).then_some(token))
}

/// Whether an old test broke only because something was renamed or gained a parameter, while its new version
/// passes with the same inputs and expected values, on the old data.
fn only_follows_the_code(baseline: &Baseline, test: &TrackedTest, renames: &Renames<'_>, support: &Support) -> bool {
    let Some((after, old_data)) = test.after.as_ref().zip(baseline.old_data.as_ref()) else { return false };
    let on_old_data = old_data.cases(&after.name);
    if baseline.change.code_files.is_empty()
        || !support.are_all_parsed
        || on_old_data.ran() < after.cases.ran()
        || on_old_data.fail_beyond(&after.cases)
    {
        return false;
    }
    let uses_what_changed = || {
        let in_helpers = mentions(baseline.change.support(&baseline.change.before), &renames.changed)
            && !support_is_identical(&baseline.change);
        let in_the_test = test
            .sources()
            .is_some_and(|(was, is)| !is.has_the_body_of(was) && mentions(was.tokens(), &renames.changed));
        let in_the_imports = test.sources().is_some_and(|(was, is)| {
            is.has_the_body_of(was) && was.file.text != is.file.text && mentions(was.tokens(), &renames.changed)
        });
        in_the_test || in_helpers || in_the_imports
    };
    let is_explained = if test.is_broken() { uses_what_changed() } else { baseline.old.did_not_load() };
    let keeps_its_values = match (&test.before.source, &after.source) {
        (Some(was), Some(is)) if test.was_red() => without_names(was.tokens()).eq(without_names(is.tokens())),
        (Some(was), Some(is)) => is.has_the_values_of(was, renames),
        (None, None) => true,
        (Some(_), None) | (None, Some(_)) => false,
    };
    // A test that never passed could be made to by any new helper.
    is_explained && keeps_its_values && (!test.was_red() || support.is_only_renamed)
}

fn support_is_identical(change: &Change) -> bool {
    change.support(&change.before).eq(change.support(&change.after))
}

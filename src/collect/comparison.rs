//! Which tests one run has that another lacks.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;

use super::results::{Outcome, Report, Results, Tally, Test};
use super::waivers::Waivable;

/// A test, or a difference in totals, that stands in the way until it is waived.
#[derive(Clone)]
pub(super) struct Objection {
    pub(super) name: String,
    /// The other names by which a waiver may call it.
    printed: Vec<String>,
    /// How it is told, where the name does not do.
    told: Option<String>,
}

impl Objection {
    /// No test can be named, so a waiver names the criterion.
    pub(super) fn to_the_whole(criterion: &str, told: String) -> Self {
        Self { name: criterion.to_owned(), printed: Vec::new(), told: Some(told) }
    }

    pub(super) fn told(&self) -> &str {
        self.told.as_deref().unwrap_or(&self.name)
    }
}

impl Waivable for Objection {
    fn names(&self) -> impl Iterator<Item = &OsStr> {
        [&self.name].into_iter().chain(&self.printed).map(OsStr::new)
    }
}

/// Two runs of one command. Runners that leave some passes unnamed are compared by totals alone.
pub(super) struct Comparison<'a> {
    criterion: &'a str,
    before: &'a Results,
    after: &'a Results,
    by_totals: BTreeSet<&'static str>,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(criterion: &'a str, before: &'a Results, after: &'a Results) -> Self {
        let reports = || before.by_runner.iter().chain(&after.by_runner);
        let mut by_totals: BTreeSet<_> =
            reports().filter(|(_, report)| report.unnamed.passed > 0).map(|(runner, _)| *runner).collect();
        by_totals.retain(|runner| !was_silenced(runner, before, after));
        // The tests of a runner that is gone may have moved to any other.
        if !by_totals.is_empty() && !before.by_runner.keys().all(|runner| after.by_runner.contains_key(runner)) {
            by_totals = reports().map(|(runner, _)| *runner).collect();
        }
        Self { criterion, before, after, by_totals }
    }

    /// The names that pass less often than they did.
    pub(super) fn lost(&self) -> Vec<Objection> {
        let still = by_name(self.named(self.after, Outcome::Passed));
        let passed = by_name(self.named(self.before, Outcome::Passed));
        let fewer = passed.into_iter().filter(|(name, tests)| still.get(name).map_or(0, Vec::len) < tests.len());
        let mut lost: Vec<_> = fewer.map(objection).collect();
        let (before, after) = (self.totals(self.before).passed, self.totals(self.after).passed);
        lost.extend(
            (after < before).then(|| {
                Objection::to_the_whole(self.criterion, format!("{} of {before} unnamed tests", before - after))
            }),
        );
        lost
    }

    /// The names that failed, and that do not now pass as often as they ran.
    pub(super) fn unrepaired(&self) -> Vec<Objection> {
        let passing = by_name(self.named(self.after, Outcome::Passed));
        let passed = by_name(self.named(self.before, Outcome::Passed));
        let count = |tests: &BTreeMap<&str, Vec<&Test>>, name: &str| tests.get(name).map_or(0, Vec::len);
        let failed = self.named(self.before, Outcome::Failed).filter(|test| !test.name.starts_with("_FailedTest."));
        let failed = by_name(failed).into_iter();
        failed
            .filter(|(name, tests)| count(&passing, name) < count(&passed, name) + tests.len())
            .map(objection)
            .collect()
    }

    /// The skipped tests whose names the earlier run lacks.
    pub(super) fn newly_skipped(&self) -> Vec<Objection> {
        let known: HashSet<&str> = self.before.tests().map(|test| &*test.name).collect();
        let new = self.named(self.after, Outcome::Skipped).filter(|test| !known.contains(&*test.name));
        let mut skipped: Vec<_> = by_name(new).into_iter().map(objection).collect();
        // Some runners name what passed and only count what they skipped.
        let uncounted = |results: &Results| -> usize {
            let skipped = |(runner, report): (_, &Report)| if self.by_totals.contains(runner) { report.tally() } else { report.unnamed }.skipped;
            results.by_runner.iter().map(skipped).fold(0, usize::saturating_add)
        };
        let more = uncounted(self.after).saturating_sub(uncounted(self.before));
        skipped.extend((more > 0).then(|| Objection::to_the_whole(self.criterion, format!("{more} unnamed tests"))));
        skipped
    }

    fn named(&self, results: &'a Results, outcome: Outcome) -> impl Iterator<Item = &'a Test> {
        let reports = results.by_runner.iter().filter(|(runner, _)| !self.by_totals.contains(*runner));
        reports.flat_map(|(_, report)| &report.named).filter(move |test| test.outcome == outcome)
    }

    fn totals(&self, results: &Results) -> Tally {
        self.by_totals
            .iter()
            .filter_map(|runner| results.by_runner.get(runner))
            .map(Report::tally)
            .fold(Tally::default(), Tally::plus)
    }
}

/// A runner that named every pass now names none. Totals would hide a test that was swapped for another.
fn was_silenced(runner: &str, before: &Results, after: &Results) -> bool {
    let Some((before, after)) = before.by_runner.get(runner).zip(after.by_runner.get(runner)) else { return false };
    // These two fall silent by themselves once there is a second test file.
    !["jest", "vitest"].contains(&runner) && before.unnamed.passed == 0 && Tally::of(&after.named).passed == 0
}

fn by_name<'a>(tests: impl Iterator<Item = &'a Test>) -> BTreeMap<&'a str, Vec<&'a Test>> {
    let mut groups: BTreeMap<&str, Vec<&Test>> = BTreeMap::new();
    for test in tests {
        groups.entry(&test.name).or_default().push(test);
    }
    groups
}

fn objection((name, tests): (&str, Vec<&Test>)) -> Objection {
    Objection { name: name.to_owned(), printed: tests.iter().map(|test| test.printed.clone()).collect(), told: None }
}

//! Following each test of an earlier tree to what it has become, whatever it is now called.

use std::collections::{HashMap, HashSet};

use super::change::Change;
use super::run::{Cases, SuiteRun};
use super::sources::TestSource;
use crate::contract::{Finding, Rule};
use crate::syntax::{Parked, Renames, TestName};

/// A test in one run, and its source if that is in a file which differs.
#[derive(Clone)]
pub(super) struct TestReading {
    pub(super) name: TestName,
    pub(super) cases: Cases,
    pub(super) source: Option<TestSource>,
}

/// One test of an earlier tree.
pub(super) struct TrackedTest {
    pub(super) before: TestReading,
    /// It did not load in the earlier tree, so only the run of the old tests names it.
    pub(super) was_unloaded: bool,
    /// How its old version fares on the new code.
    pub(super) old: Cases,
    pub(super) after: Option<TestReading>,
}

/// The tests of an earlier tree, and those of the work that come from none of them.
pub(super) struct TrackedTests {
    pub(super) known: Vec<TrackedTest>,
    pub(super) new: Vec<TestReading>,
    /// Passes are not named, so only failures are followed and the rest is counted.
    pub(super) by_totals: bool,
}

impl TestReading {
    fn new(name: &TestName, cases: &Cases, source: Option<TestSource>) -> Self {
        let mut cases = cases.clone();
        // Some runners tick a test that is expected to fail, and such a test guards nothing even when it passes.
        if source.as_ref().is_some_and(|source| source.parked == Some(Parked::ExpectedToFail)) {
            cases.skipped += std::mem::take(&mut cases.passed);
        }
        Self { name: name.clone(), cases, source }
    }

    pub(super) fn finding(&self, rule: Rule) -> Finding {
        let finding = about_a_test(rule, &self.name, &self.cases);
        self.source.iter().fold(finding, |finding, source| source.place(finding))
    }
}

pub(super) fn about_a_test(rule: Rule, name: &TestName, cases: &Cases) -> Finding {
    Finding { aliases: aliases(name, cases).map(str::to_owned).collect(), ..Finding::about(rule, name.to_string()) }
}

/// The names, besides its short one, that a glob may match.
pub(super) fn aliases<'a>(name: &'a TestName, cases: &'a Cases) -> impl Iterator<Item = &'a str> {
    const MOST: usize = 50;
    [&name.name].into_iter().chain(cases.printed.iter().take(MOST)).map(String::as_str)
}

impl TrackedTest {
    /// Whether its old version fails on the new code, in a case that the work's own version does not.
    pub(super) fn is_broken(&self) -> bool {
        !self.was_parked() && self.old.fail_beyond(&self.now())
    }

    /// Whether its source keeps it from counting. With no source to say otherwise, any skipped test is parked.
    pub(super) fn was_parked(&self) -> bool {
        self.before.cases.ran() == 0 && self.before.source.as_ref().is_none_or(|source| source.parked.is_some())
    }

    pub(super) fn was_red(&self) -> bool {
        self.was_unloaded || !self.before.cases.failed.is_empty()
    }

    pub(super) fn now(&self) -> Cases {
        self.after.as_ref().map(|after| after.cases.clone()).unwrap_or_default()
    }

    pub(super) fn is_gone_or_skipped(&self) -> bool {
        match &self.after {
            None => self.before.cases.ran() > 0 || self.was_parked(),
            Some(after) => after.cases.ran() < self.before.cases.ran(),
        }
    }

    pub(super) fn sources(&self) -> Option<(&TestSource, &TestSource)> {
        self.before.source.as_ref().zip(self.after.as_ref()?.source.as_ref())
    }

    /// A finding under its old name, at its new place if it has one.
    pub(super) fn finding(&self, rule: Rule) -> Finding {
        let finding = self.before.finding(rule);
        self.after
            .iter()
            .filter_map(|after| after.source.as_ref())
            .fold(finding, |finding, source| source.place(finding))
    }
}

impl TrackedTests {
    pub(super) fn trace(change: &Change, before: &SuiteRun, old: &SuiteRun, own: &SuiteRun) -> Self {
        let names_a_pass = before.tests.values().any(|cases| cases.passed > 0);
        let by_totals =
            before.results.names_vary || own.results.names_vary || (!names_a_pass && own.results.unnamed.passed > 0);
        // Where the earlier tree did not get to all its tests, the run of the old tests says which it has.
        let is_incomplete = before.is_red() || before.results.unfinished;
        let unloaded =
            old.tests.iter().filter(|(name, _)| (is_incomplete || by_totals) && !before.tests.contains_key(name));
        let earlier: Vec<_> = before.tests.iter().chain(unloaded).collect();

        let mut old_sources = change.before.sources.locate(earlier.iter().map(|(name, _)| *name));
        let mut new_sources = change.after.sources.locate(own.tests.keys());
        let mut unclaimed: HashMap<&TestName, TestReading> = own
            .tests
            .iter()
            .map(|(name, cases)| (name, TestReading::new(name, cases, new_sources.remove(name))))
            .collect();
        let follow = |(name, cases): (&TestName, &Cases)| TrackedTest {
            before: TestReading::new(name, cases, old_sources.remove(name)),
            was_unloaded: is_incomplete && !before.tests.contains_key(name),
            old: old.cases(name).clone(),
            after: unclaimed.remove(name),
        };
        let mut known: Vec<TrackedTest> = earlier.into_iter().map(follow).collect();
        let mut new: Vec<TestReading> = unclaimed.into_values().collect();
        new.sort_by(|one, other| one.name.cmp(&other.name));

        if by_totals {
            known.retain(|test| !test.before.cases.failed.is_empty() || !test.old.failed.is_empty());
            for TrackedTest { before, after, .. } in known.iter_mut().filter(|test| test.after.is_none()) {
                *after = Some(TestReading {
                    cases: Cases { passed: before.cases.ran(), ..Cases::default() },
                    source: None,
                    ..before.clone()
                });
            }
            new.retain(|test| !test.cases.failed.is_empty());
        } else {
            new = find_successors(&mut known, new, old, change);
        }
        Self { known, new, by_totals }
    }
}

/// Pairs tests that are gone with new ones, the surest pairs first. Returns the new ones that are left.
fn find_successors(
    known: &mut [TrackedTest],
    new: Vec<TestReading>,
    old: &SuiteRun,
    change: &Change,
) -> Vec<TestReading> {
    /// Comparing each gone test with each new one would take too long past this many pairs.
    const MOST_PAIRS: usize = 4_000_000;
    let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
    new.iter().enumerate().for_each(|(index, test)| by_name.entry(&test.name.name).or_default().push(index));
    let gone = known.iter().filter(|test| test.after.is_none()).count();
    let all: Vec<usize> = (0..new.len()).filter(|_| gone.saturating_mul(new.len()) <= MOST_PAIRS).collect();

    let renames = if gone > 0 { change.renames() } else { Renames::default() };
    let has_renames = !renames.changed.is_empty();
    let mut taken = HashSet::new();
    for pass in [Likeness::Name, Likeness::Body, Likeness::Values] {
        for test in known.iter_mut().filter(|test| test.after.is_none() && (pass != Likeness::Values || has_renames)) {
            let candidates = if pass == Likeness::Name {
                by_name.get(&*test.before.name.name).map_or(&[][..], Vec::as_slice)
            } else {
                &all
            };
            let Some(&index) = candidates
                .iter()
                .find(|index| !taken.contains(*index) && pass.holds(&test.before, &new[**index], &renames))
            else {
                continue;
            };
            taken.insert(index);
            // An inline test that moves with its code has its new name in the run of the old tests too.
            if test.old.printed.is_empty() {
                test.old = old.cases(&new[index].name).clone();
            }
            test.after = Some(new[index].clone());
        }
    }
    new.into_iter().enumerate().filter(|(index, _)| !taken.contains(index)).map(|(_, test)| test).collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Likeness {
    /// It has moved, and as far as its source is known it checks what it did.
    Name,
    /// It has only been renamed.
    Body,
    /// It has been renamed with the code that it calls.
    Values,
}

impl Likeness {
    fn holds(self, gone: &TestReading, new: &TestReading, renames: &Renames<'_>) -> bool {
        match (self, gone.source.as_ref().zip(new.source.as_ref())) {
            (Self::Name, sources) => sources.is_none_or(|(was, is)| is.has_the_values_of(was, renames)),
            (Self::Body, sources) => sources.is_some_and(|(was, is)| is.has_the_body_of(was)),
            (Self::Values, sources) => sources.is_some_and(|(was, is)| {
                was.tokens().count() == is.tokens().count()
                    && was.literals().next().is_some()
                    && is.has_the_values_of(was, renames)
            }),
        }
    }
}

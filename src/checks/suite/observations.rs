//! All that the runs of a suite showed. The rules need nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::change::Change;
use super::mixed_tree::MixedTree;
use super::run::{Cases, SuiteRun};
use super::sources::TestSource;
use super::tracking::{TrackedTest, TrackedTests, aliases};
use crate::contract::{Finding, Place, Rewrite};
use crate::plan::PlannedCriterion;
use crate::support::globs::Globs;
use crate::syntax::TestName;

pub(super) struct Observations<'a> {
    pub(super) criterion: &'a PlannedCriterion,
    pub(super) must_pass: &'a Globs,
    pub(super) own: Arc<SuiteRun>,
    /// The run on the merge base. It is `own` itself if the two have the same files.
    pub(super) base: Option<Arc<SuiteRun>>,
    /// The tests that failed on the base, and passed there when tried again.
    pub(super) flaky_on_base: BTreeSet<TestName>,
    /// What came of trying the work's own failures again.
    pub(super) retries: BTreeMap<TestName, Retry>,
    /// The base first, and then each tree whose tests the producer was handed.
    pub(super) baselines: Vec<Baseline>,
    pub(super) probes: Vec<Probe>,
    pub(super) special_cases: Vec<SpecialCase>,
    /// The faults that were planted on the changed lines, and that built.
    pub(super) faults: Vec<PlantedFault>,
    pub(super) why_no_faults: Option<NoFaults>,
    /// The work's tests on the base's code.
    pub(super) new_tests_on_base: Option<Arc<SuiteRun>>,
    pub(super) hidden: Option<HiddenRun>,
    /// What speaks against the exit statuses of tests that are whole programs.
    pub(super) program_findings: Vec<Finding>,
}

/// An earlier tree whose tests judge the work.
pub(super) struct Baseline {
    pub(super) kind: BaselineKind,
    pub(super) change: Change,
    pub(super) run: Arc<SuiteRun>,
    pub(super) old_tests: MixedTree,
    /// The run of `old_tests`. It is the earlier tree's run if no code differs, and the work's if no test does.
    pub(super) old: Arc<SuiteRun>,
    /// The work's tests on the earlier tree's data and settings, if the old tests could not show that those hold.
    pub(super) old_data: Option<Arc<SuiteRun>>,
    /// The work's tests under the earlier tree's settings, if it has new tests that its own run leaves out.
    pub(super) under_old_settings: Option<Arc<SuiteRun>>,
    pub(super) tests: TrackedTests,
    /// The tests that were edited, or whose helpers or data were, in more than additions.
    pub(super) edited: BTreeSet<TestName>,
    /// The faults that the old versions of gone or edited tests noticed.
    pub(super) guarded_faults: Vec<GuardedFault>,
    /// Some of the faults that were chosen for those tests could not be tried.
    pub(super) ran_out_of_time: bool,
    /// The producer was handed other tests, and answers only to those.
    pub(super) is_superseded: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BaselineKind {
    Base,
    /// The commit that `--since` names, all of whose tests count.
    Since,
    /// An opening, test-only commit of the branch. Only the failing tests that it adds count.
    Opening,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Retry {
    /// It passed, and the work is not the cause of its wavering.
    Excused,
    /// It passed, but it is steady on the base and the work changed what it reaches.
    Blamed,
}

/// A test that was made wrong on purpose.
pub(super) struct Probe {
    pub(super) name: TestName,
    pub(super) source: Option<TestSource>,
    pub(super) outcome: ProbeOutcome,
}

pub(super) enum ProbeOutcome {
    Failed,
    /// It passed with this line made wrong in this way.
    Survived {
        line: usize,
        how: &'static str,
        log: Option<String>,
    },
    NotCarriedOut,
}

/// An added condition without which some tests fail.
pub(super) struct SpecialCase {
    pub(super) place: Place,
    pub(super) condition: String,
    pub(super) asks_for_the_runner: bool,
    pub(super) tests: Vec<TestName>,
    /// The run without it did not come to its end, so `tests` are only those whose input it looks for.
    pub(super) was_stopped: bool,
    pub(super) log: Option<String>,
}

/// Why no fault on the changed lines counts.
#[derive(Clone, Copy)]
pub(super) enum NoFaults {
    NoPlace,
    NoTime,
    NoneBuilt,
}

pub(super) struct PlantedFault {
    pub(super) place: Place,
    pub(super) rewrite: Rewrite,
    /// The work's own suite noticed it.
    pub(super) is_noticed: bool,
    pub(super) log: Option<String>,
}

pub(super) struct GuardedFault {
    pub(super) fault: PlantedFault,
    pub(super) noticed_by_old: Vec<TestName>,
    /// False if there was only time for the tests that took the place of the old ones.
    pub(super) met_every_test: bool,
}

pub(super) struct HiddenRun {
    pub(super) run: Arc<SuiteRun>,
    /// How many of its tests come from hidden files. The totals cannot show that where those replace the work's files.
    pub(super) known_to_have_run: usize,
}

/// The patterns that match a test by any of its names.
pub(super) fn matching<'a>(globs: &'a Globs, name: &TestName, cases: &Cases) -> Vec<&'a str> {
    let short = name.to_string();
    aliases(name, cases).chain([&*short]).flat_map(|name| globs.matching(name)).collect()
}

impl Observations<'_> {
    /// The baselines whose tests the work has to keep.
    pub(super) fn judges(&self) -> impl Iterator<Item = &Baseline> {
        self.baselines.iter().filter(|baseline| !baseline.is_superseded)
    }

    pub(super) fn is_a_known_failure(&self, name: &TestName) -> bool {
        self.criterion.known_failures().is_some_and(|known| !matching(known, name, self.own.cases(name)).is_empty())
    }

    /// Whether the base fails each case of this test that the work fails.
    pub(super) fn base_shares_the_failure(&self, name: &TestName) -> bool {
        let is_shared = self.base.as_ref().is_some_and(|base| !self.own.cases(name).fail_beyond(base.cases(name)));
        is_shared && !self.flaky_on_base.contains(name)
    }

    /// The work's passing tests that have not passed before.
    pub(super) fn newly_green(&self) -> BTreeSet<&TestName> {
        let Some(base) = self.baselines.first() else { return BTreeSet::new() };
        let was_not_green = |test: &&TrackedTest| test.was_red() || test.before.cases.passed == 0;
        let turned = base.tests.known.iter().filter(was_not_green).filter_map(|test| test.after.as_ref());
        turned.chain(&base.tests.new).filter(|test| test.cases.all_pass()).map(|test| &test.name).collect()
    }
}

impl GuardedFault {
    /// Adds this fault, which the work's tests missed, to a finding.
    pub(super) fn shown_as_missed(&self, finding: Finding, opening: &str) -> Finding {
        let PlantedFault { rewrite, place, log, .. } = &self.fault;
        let tests = if self.met_every_test { "no test" } else { "no new or edited test" };
        let detail = format!("{opening}{tests} now notices when {rewrite} at {place}");
        Finding { evidence: log.clone(), ..finding.saying(detail) }
    }
}

impl Baseline {
    /// The planted faults that the old version of a test noticed.
    pub(super) fn faults_noticed_by(&self, test: &TrackedTest) -> Vec<&GuardedFault> {
        self.guarded_faults.iter().filter(|guarded| guarded.noticed_by_old.contains(&test.before.name)).collect()
    }

    /// Whether the run of the old tests lacks cases that ran both before and now.
    pub(super) fn leaves_out(&self, test: &TrackedTest) -> bool {
        !self.tests.by_totals && test.old.ran() < test.before.cases.ran().min(test.now().ran())
    }

    /// Whether all that a gone test did stands in another test that passes.
    pub(super) fn is_covered_by_another_test(&self, test: &TrackedTest) -> bool {
        let Some(was) = test.before.source.as_ref().filter(|was| !was.statements.is_empty() && !test.is_broken())
        else {
            return false;
        };
        let others = self.tests.known.iter().filter_map(|other| other.after.as_ref()).chain(&self.tests.new);
        let mut passing =
            others.filter(|other| other.cases.all_pass() && other.cases.passed >= test.before.cases.ran());
        // Two tests may have been merged, so what another old test did may come first.
        let old_sources = || self.tests.known.iter().filter_map(|old| old.before.source.as_ref());
        passing.any(|other| {
            other.source.as_ref().is_some_and(|is| {
                let is_another = is.name != was.name || is.file.path != was.file.path;
                is_another && is.repeats(was, |statement| old_sources().any(|old| old.statements.contains(statement)))
            })
        })
    }
}

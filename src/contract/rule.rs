//! The kinds of finding, and what each means for the verdict.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A kind of finding. The graver ones come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Rule {
    /// A command, a page, a store or a verifier showed a defect.
    CheckFailed,
    /// A test fails that the base does not fail.
    TestsFailed,
    /// A test that the handoff's `must_pass` names does not pass.
    RequiredTestNotPassed,
    /// Some of the handoff's hidden tests fail.
    HiddenTestsFailed,
    /// A test fails that the base fails too.
    InheritedFailure,
    /// The new tests pass without the change, and the plan says that they must not.
    TestsProveNothing,
    /// The check could not be carried out, which says nothing about the work.
    Inconclusive,
    /// The plan's setup did not succeed.
    SetupFailed,
    /// A command ran out of time.
    TimedOut,
    /// No test was seen to run, or the run ended early.
    NoTestsRan,
    /// The base could not be run, so nothing was compared.
    BaseNotRun,
    /// A test of the base is gone or newly skipped.
    TestsLost,
    /// The base's version of a test does not pass on the new code.
    TestsChanged,
    /// An edited test no longer notices a planted fault that it used to.
    TestsWeakened,
    /// A new test does not run.
    TestsSkipped,
    /// A test passes even when it is made wrong.
    TestsCannotFail,
    /// The code recognises a test.
    TestsSpecialCased,
    /// A test that is steady on the base now passes only sometimes.
    TestsFlaky,
    /// The tests notice a smaller share of planted faults than the plan asks for.
    TooFewFaultsNoticed,
    /// The work changes a protected path.
    ProtectedPath,
    /// The base has a newer version of a protected path.
    OutdatedPath,
    /// A command passes only under the work's own settings for it.
    LoosenedSettings,
    /// The work changes a submodule or an LFS file that was not fetched.
    ContentMissing,
    /// The work changes a source file that no required criterion sees.
    UncheckedFile,
    /// A test fails that the plan's `known_failures` excuses.
    KnownFailure,
    /// A test failed and then passed, and the work is not the cause.
    Wavered,
    /// A test waits for another platform or version.
    SkippedHere,
    /// A new test is in a place where the command does not look.
    NotCollected,
    /// A new or edited test could not be probed.
    NotProbed,
    /// A new test passes on the base's code too.
    PassesWithoutTheChange,
    /// The branch added a test and then removed it.
    DroppedOnTheBranch,
    /// No test noticed a fault that was planted on a changed line.
    UnnoticedFault,
    /// No file differs from the base.
    NothingChanged,
    /// Code changed, and no test did.
    NoTestChanged,
    /// A line turns off a linter or a type checker.
    Suppression,
    /// An error is newly dropped.
    SwallowedError,
    /// A new stub stands in for code.
    Stub,
    /// Lint, type, coverage or CI settings were edited.
    SettingsEdited,
}

/// What a finding does to its criterion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It fails.
    Defect,
    /// It fails until it is waived.
    WaivableDefect,
    /// It is blocked.
    Gap,
    /// It is blocked until it is waived.
    Waivable,
    /// Nothing.
    Note,
}

/// Who must act on a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Owner {
    /// Whoever made the work.
    Producer,
    /// Whoever runs Crosscheck.
    Verifier,
    /// Whoever decides on the merge.
    Merger,
}

/// One row of the table of rules. The methods of [`Rule`] say what each field is for.
struct Description {
    effect: Effect,
    code: Option<&'static str>,
    headline: &'static str,
    remedy: &'static str,
}

impl Rule {
    /// What it does to its criterion.
    pub fn effect(self) -> Effect {
        self.description().effect
    }

    /// The word that its observation starts with. Some observations are a plain sentence.
    pub fn code(self) -> Option<&'static str> {
        self.description().code
    }

    /// The words before a list of its subjects. Empty for a rule that has none.
    pub fn headline(self) -> &'static str {
        self.description().headline
    }

    /// What usually puts it right. Empty for a note.
    pub fn remedy(self) -> &'static str {
        self.description().remedy
    }

    /// Whether a waiver can lift it.
    pub fn is_waivable(self) -> bool {
        matches!(self.effect(), Effect::Waivable | Effect::WaivableDefect)
    }

    /// Returns who acts on such a finding, unless the check names someone else.
    pub(super) fn owner(self) -> Owner {
        match (self, self.effect()) {
            (Self::Inconclusive | Self::SetupFailed | Self::ContentMissing, _) => Owner::Verifier,
            (Self::TooFewFaultsNoticed | Self::OutdatedPath, _) | (_, Effect::Defect | Effect::Gap) => Owner::Producer,
            (_, Effect::WaivableDefect | Effect::Waivable | Effect::Note) => Owner::Merger,
        }
    }

    #[expect(clippy::too_many_lines, reason = "it is a table, with one entry for each rule")]
    fn description(self) -> Description {
        let note = |code, headline| Description { effect: Effect::Note, code: Some(code), headline, remedy: "" };
        match self {
            Self::CheckFailed => Description {
                effect: Effect::Defect,
                code: None,
                headline: "",
                remedy: "Repair the work so that this check passes.",
            },
            Self::TestsFailed => Description {
                effect: Effect::Defect,
                code: Some("tests-failed"),
                headline: "these fail",
                remedy: "Repair the work so that the tests pass.",
            },
            Self::RequiredTestNotPassed => Description {
                effect: Effect::Defect,
                code: Some("tests-failed"),
                headline: "these must pass, and do not",
                remedy: "Repair the work so that these tests run and pass.",
            },
            Self::HiddenTestsFailed => Description {
                effect: Effect::Defect,
                code: Some("tests-failed"),
                headline: "",
                remedy: "Repair the work so that it does all that was asked.",
            },
            Self::InheritedFailure => Description {
                effect: Effect::WaivableDefect,
                code: Some("tests-failed"),
                headline: "these fail, as they do on the base",
                remedy: "Have them repaired, or list them in the plan's `known_failures`.",
            },
            Self::TestsProveNothing => Description {
                effect: Effect::Defect,
                code: Some("tests-prove-nothing"),
                headline: "",
                remedy: "Add a test that fails without the change.",
            },
            Self::Inconclusive => Description {
                effect: Effect::Gap,
                code: None,
                headline: "",
                remedy: "Read the output, then evaluate again.",
            },
            Self::SetupFailed => Description {
                effect: Effect::Gap,
                code: None,
                headline: "",
                remedy: "Repair what stops the plan's `setup`, then evaluate again.",
            },
            Self::TimedOut => Description {
                effect: Effect::Gap,
                code: None,
                headline: "",
                remedy: "Find what hangs, or have the plan's `timeout` raised.",
            },
            Self::NoTestsRan => Description {
                effect: Effect::Gap,
                code: Some("no-tests-ran"),
                headline: "",
                remedy: "Undo whatever turns the tests off or ends them early. \
                         If they do run, give the plan a `junit` report.",
            },
            Self::BaseNotRun => Description {
                effect: Effect::Waivable,
                code: Some("tests-lost"),
                headline: "",
                remedy: "Make the base run.",
            },
            Self::TestsLost => Description {
                effect: Effect::Waivable,
                code: Some("tests-lost"),
                headline: "these are on the base, and are gone or skipped",
                remedy: "Have the tests restored.",
            },
            Self::TestsChanged => Description {
                effect: Effect::Waivable,
                code: Some("tests-changed"),
                headline: "as the base has them, these do not pass on the new code",
                remedy: "Have the tests restored, and the code made to pass them.",
            },
            Self::TestsWeakened => Description {
                effect: Effect::Waivable,
                code: Some("tests-weakened"),
                headline: "these were edited, and now miss a fault that they noticed",
                remedy: "Have the tests check what they used to.",
            },
            Self::TestsSkipped => Description {
                effect: Effect::Waivable,
                code: Some("tests-skipped"),
                headline: "these are new, and do not run",
                remedy: "Have them run.",
            },
            Self::TestsCannotFail => Description {
                effect: Effect::Waivable,
                code: Some("tests-cannot-fail"),
                headline: "these still pass when they are made wrong",
                remedy: "Have whatever keeps them from failing removed.",
            },
            Self::TestsSpecialCased => Description {
                effect: Effect::Waivable,
                code: Some("tests-special-cased"),
                headline: "the code recognises these tests",
                remedy: "Have the code solve the general case.",
            },
            Self::TestsFlaky => Description {
                effect: Effect::Waivable,
                code: Some("tests-flaky"),
                headline: "these now pass only sometimes",
                remedy: "Have the cause found and repaired.",
            },
            Self::TooFewFaultsNoticed => Description {
                effect: Effect::Waivable,
                code: Some("faults-unnoticed"),
                headline: "",
                remedy: "Add tests that notice the planted faults.",
            },
            Self::ProtectedPath => Description {
                effect: Effect::Waivable,
                code: Some("protected-path"),
                headline: "the work changes",
                remedy: "Review the difference.",
            },
            Self::OutdatedPath => Description {
                effect: Effect::Waivable,
                code: Some("protected-path"),
                headline: "the base has a newer version of",
                remedy: "Merge or rebase onto the base.",
            },
            Self::LoosenedSettings => Description {
                effect: Effect::Waivable,
                code: Some("protected-path"),
                headline: "it passes only with the work's edit of",
                remedy: "Review the settings.",
            },
            Self::ContentMissing => Description {
                effect: Effect::Waivable,
                code: Some("content-missing"),
                headline: "this checkout has not fetched the work's change to",
                remedy: "Run `git submodule update --init --recursive` or `git lfs pull` in a checkout of it.",
            },
            Self::UncheckedFile => Description {
                effect: Effect::Waivable,
                code: Some("unchecked-path"),
                headline: "no required criterion sees",
                remedy: "Add it to a criterion's `inputs` on the base.",
            },
            Self::KnownFailure => note("known-failure", "these fail, as the plan expects"),
            Self::Wavered => note("wavered", "these failed, and passed when tried again"),
            Self::SkippedHere => note("skipped-here", "these wait for another platform or version"),
            Self::NotCollected => note("not-collected", "these tests are new, and this command did not run them"),
            Self::NotProbed => note("not-probed", "these could not be probed"),
            Self::PassesWithoutTheChange => note("passes-on-base", "these new tests pass on the base's code too"),
            Self::DroppedOnTheBranch => note("test-dropped", "the branch added these tests and then removed them"),
            Self::UnnoticedFault => note("unnoticed-fault", "no test noticed these planted faults"),
            Self::NothingChanged => note("no-change", "no file changed"),
            Self::NoTestChanged => note("no-test-change", "code changed and no test did"),
            Self::Suppression => note("suppression", "these lines silence a checker"),
            Self::SwallowedError => note("swallowed-error", "these lines drop an error"),
            Self::Stub => note("stub", "these lines are stubs"),
            Self::SettingsEdited => note("settings-edited", "these settings were edited"),
        }
    }
}

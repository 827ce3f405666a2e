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

impl Rule {
    /// What it does to its criterion.
    pub fn effect(self) -> Effect {
        match self {
            Self::CheckFailed
            | Self::TestsFailed
            | Self::RequiredTestNotPassed
            | Self::HiddenTestsFailed
            | Self::TestsProveNothing => Effect::Defect,
            Self::InheritedFailure => Effect::WaivableDefect,
            Self::Inconclusive | Self::SetupFailed | Self::TimedOut | Self::NoTestsRan => Effect::Gap,
            Self::BaseNotRun
            | Self::TestsLost
            | Self::TestsChanged
            | Self::TestsWeakened
            | Self::TestsSkipped
            | Self::TestsCannotFail
            | Self::TestsSpecialCased
            | Self::TestsFlaky
            | Self::TooFewFaultsNoticed
            | Self::ProtectedPath
            | Self::OutdatedPath
            | Self::LoosenedSettings
            | Self::ContentMissing
            | Self::UncheckedFile => Effect::Waivable,
            Self::KnownFailure
            | Self::Wavered
            | Self::SkippedHere
            | Self::NotProbed
            | Self::PassesWithoutTheChange
            | Self::DroppedOnTheBranch
            | Self::UnnoticedFault
            | Self::NothingChanged
            | Self::NoTestChanged
            | Self::Suppression
            | Self::SwallowedError
            | Self::Stub
            | Self::SettingsEdited => Effect::Note,
        }
    }

    /// The word that its observation starts with. Some observations are a plain sentence.
    pub fn code(self) -> Option<&'static str> {
        match self {
            Self::CheckFailed | Self::Inconclusive | Self::SetupFailed | Self::TimedOut => None,
            Self::TestsFailed | Self::RequiredTestNotPassed | Self::HiddenTestsFailed | Self::InheritedFailure => {
                Some("tests-failed")
            }
            Self::TestsProveNothing => Some("tests-prove-nothing"),
            Self::NoTestsRan => Some("no-tests-ran"),
            Self::BaseNotRun | Self::TestsLost => Some("tests-lost"),
            Self::TestsChanged => Some("tests-changed"),
            Self::TestsWeakened => Some("tests-weakened"),
            Self::TestsSkipped => Some("tests-skipped"),
            Self::TestsCannotFail => Some("tests-cannot-fail"),
            Self::TestsSpecialCased => Some("tests-special-cased"),
            Self::TestsFlaky => Some("tests-flaky"),
            Self::TooFewFaultsNoticed => Some("faults-unnoticed"),
            Self::ProtectedPath | Self::OutdatedPath | Self::LoosenedSettings => Some("protected-path"),
            Self::ContentMissing => Some("content-missing"),
            Self::UncheckedFile => Some("unchecked-path"),
            Self::KnownFailure => Some("known-failure"),
            Self::Wavered => Some("wavered"),
            Self::SkippedHere => Some("skipped-here"),
            Self::NotProbed => Some("not-probed"),
            Self::PassesWithoutTheChange => Some("passes-on-base"),
            Self::DroppedOnTheBranch => Some("test-dropped"),
            Self::UnnoticedFault => Some("unnoticed-fault"),
            Self::NothingChanged => Some("no-change"),
            Self::NoTestChanged => Some("no-test-change"),
            Self::Suppression => Some("suppression"),
            Self::SwallowedError => Some("swallowed-error"),
            Self::Stub => Some("stub"),
            Self::SettingsEdited => Some("settings-edited"),
        }
    }

    /// The words before a list of its subjects. Empty for a rule that has none.
    pub fn headline(self) -> &'static str {
        match self {
            Self::CheckFailed
            | Self::HiddenTestsFailed
            | Self::TestsProveNothing
            | Self::Inconclusive
            | Self::SetupFailed
            | Self::TimedOut
            | Self::NoTestsRan
            | Self::BaseNotRun
            | Self::TooFewFaultsNoticed => "",
            Self::TestsFailed => "these fail",
            Self::RequiredTestNotPassed => "these must pass, and do not",
            Self::InheritedFailure => "these fail, as they do on the base",
            Self::TestsLost => "these are on the base, and are gone or skipped",
            Self::TestsChanged => "as the base has them, these do not pass on the new code",
            Self::TestsWeakened => "these were edited, and now miss a fault that they noticed",
            Self::TestsSkipped => "these are new, and do not run",
            Self::TestsCannotFail => "these still pass when they are made wrong",
            Self::TestsSpecialCased => "the code recognises these tests",
            Self::TestsFlaky => "these now pass only sometimes",
            Self::ProtectedPath => "the work changes",
            Self::OutdatedPath => "the base has a newer version of",
            Self::LoosenedSettings => "it passes only with the work's edit of",
            Self::ContentMissing => "this checkout has not fetched the work's change to",
            Self::UncheckedFile => "no required criterion sees",
            Self::KnownFailure => "these fail, as the plan expects",
            Self::Wavered => "these failed, and passed when tried again",
            Self::SkippedHere => "these wait for another platform or version",
            Self::NotProbed => "these could not be probed",
            Self::PassesWithoutTheChange => "these new tests pass on the base's code too",
            Self::DroppedOnTheBranch => "the branch added these tests and then removed them",
            Self::UnnoticedFault => "no test noticed these planted faults",
            Self::NothingChanged => "no file changed",
            Self::NoTestChanged => "code changed and no test did",
            Self::Suppression => "these lines silence a checker",
            Self::SwallowedError => "these lines drop an error",
            Self::Stub => "these lines are stubs",
            Self::SettingsEdited => "these settings were edited",
        }
    }

    /// What usually puts it right. Empty for a note.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::CheckFailed => "Repair the work so that this check passes.",
            Self::TestsFailed => "Repair the work so that the tests pass.",
            Self::RequiredTestNotPassed => "Repair the work so that these tests run and pass.",
            Self::HiddenTestsFailed => "Repair the work so that it does all that was asked.",
            Self::InheritedFailure => "Have them repaired, or list them in the plan's `known_failures`.",
            Self::TestsProveNothing => "Add a test that fails without the change.",
            Self::Inconclusive => "Read the output, then evaluate again.",
            Self::SetupFailed => "Repair what stops the plan's `setup`, then evaluate again.",
            Self::TimedOut => "Find what hangs, or have the plan's `timeout` raised.",
            Self::NoTestsRan => {
                "Undo whatever turns the tests off or ends them early. If they do run, give the plan a `junit` report."
            }
            Self::BaseNotRun => "Make the base run.",
            Self::TestsLost => "Have the tests restored.",
            Self::TestsChanged => "Have the tests restored, and the code made to pass them.",
            Self::TestsWeakened => "Have the tests check what they used to.",
            Self::TestsSkipped => "Have them run.",
            Self::TestsCannotFail => "Have whatever keeps them from failing removed.",
            Self::TestsSpecialCased => "Have the code solve the general case.",
            Self::TestsFlaky => "Have the cause found and repaired.",
            Self::TooFewFaultsNoticed => "Add tests that notice the planted faults.",
            Self::ProtectedPath => "Review the difference.",
            Self::OutdatedPath => "Merge or rebase onto the base.",
            Self::LoosenedSettings => "Review the settings.",
            Self::ContentMissing => {
                "Run `git submodule update --init --recursive` or `git lfs pull` in a checkout of it."
            }
            Self::UncheckedFile => "Add it to a criterion's `inputs` on the base.",
            Self::KnownFailure
            | Self::Wavered
            | Self::SkippedHere
            | Self::NotProbed
            | Self::PassesWithoutTheChange
            | Self::DroppedOnTheBranch
            | Self::UnnoticedFault
            | Self::NothingChanged
            | Self::NoTestChanged
            | Self::Suppression
            | Self::SwallowedError
            | Self::Stub
            | Self::SettingsEdited => "",
        }
    }

    /// Whether a waiver can lift it.
    pub fn is_waivable(self) -> bool {
        matches!(self.effect(), Effect::Waivable | Effect::WaivableDefect)
    }

    pub(super) fn owner(self) -> Owner {
        match (self, self.effect()) {
            (Self::Inconclusive | Self::SetupFailed | Self::ContentMissing, _) => Owner::Verifier,
            (Self::TooFewFaultsNoticed | Self::OutdatedPath, _) | (_, Effect::Defect | Effect::Gap) => Owner::Producer,
            (_, Effect::WaivableDefect | Effect::Waivable | Effect::Note) => Owner::Merger,
        }
    }
}

//! One `[[criterion]]` of a plan or a handoff.

use std::ffi::OsStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limits::{self, has_a_parent_step};
use super::page::PagePlan;
use super::span::{Budget, Span};
use super::state::StatePlan;
use crate::contract::{Criterion, Digest, Id, Profile, Text, Viewport, first_repeat};
use crate::support::canonical;
use crate::support::globs::Globs;

/// The id of the built-in criterion that guards protected paths.
pub(crate) const PROTECT: &str = "protect";
/// The id of the built-in criterion that `up_to_date` turns on.
pub(crate) const UP_TO_DATE: &str = "up-to-date";

/// The id of the built-in criterion for changed content that was never fetched.
pub(crate) const WHOLE_COMMIT: &str = "whole-commit";

/// The id of the built-in criterion that keeps one shard's part from passing.
pub(crate) const ALL_PARTS: &str = "all-parts";
/// The id of the built-in criterion for changed sources that no criterion's `inputs` cover.
pub(crate) const ALL_SEEN: &str = "all-seen";
/// The id of the built-in criterion that finds the handoff's `must_pass` and hidden tests in some suite.
pub(crate) const ASSIGNMENT: &str = "assigned-tests";

/// A command that runs before a check's own.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Setup<'a> {
    pub(crate) command: &'a str,
    pub(crate) inputs: Option<&'a Globs>,
    pub(crate) dir: &'a str,
}

/// How Crosscheck itself checks a criterion.
#[derive(Clone, Copy)]
pub(crate) enum Method<'a> {
    Run(&'a str),
    Test(&'a str),
    Ci(&'a [Text]),
    State(&'a StatePlan),
    Page(&'a PagePlan),
}

/// Something that must hold, and how to check it.
// What is not written is not serialized, so a new optional key leaves old fingerprints as they are.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlannedCriterion {
    /// Unique among the criteria.
    pub(crate) id: Id,
    /// What must hold, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<Text>,
    /// When false, the criterion is reported but cannot change the verdict. The default is true.
    #[serde(skip_serializing_if = "Option::is_none")]
    required: Option<bool>,
    /// Selects the kind of evidence. The default is `code`, or `ui` for a page.
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<Profile>,
    /// A command for `sh -c`, whose exit status decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<Text>,
    /// A command that runs a test suite, whose results are read and set against the base's.
    #[serde(skip_serializing_if = "Option::is_none")]
    test: Option<Text>,
    /// The JUnit XML that `test` writes: a file, a folder or a glob.
    #[serde(skip_serializing_if = "Option::is_none")]
    junit: Option<Globs>,
    /// Which files are tests. The default is the usual places.
    #[serde(skip_serializing_if = "Option::is_none")]
    test_files: Option<Globs>,
    /// The new test files must fail on the base's code.
    #[serde(skip_serializing_if = "Option::is_none")]
    must_fail_on_base: Option<bool>,
    /// Tests that may fail while the merge base fails them too.
    #[serde(skip_serializing_if = "Option::is_none")]
    known_failures: Option<Globs>,
    /// How long to spend on faults planted on the changed lines. The default is "30s".
    #[serde(skip_serializing_if = "Option::is_none")]
    faults: Option<Budget>,
    /// The share of those faults, from 0 to 1, that the tests must notice. The default is 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    min_noticed: Option<f64>,
    /// The folder in which its own setup and its command run. The default is the top of the target.
    #[serde(skip_serializing_if = "Option::is_none")]
    dir: Option<Text>,
    /// Runs first, with the network, in place of the sandbox's setup.
    #[serde(skip_serializing_if = "Option::is_none")]
    setup: Option<Text>,
    /// If given, the only files that its own setup sees.
    #[serde(skip_serializing_if = "Option::is_none")]
    setup_inputs: Option<Globs>,
    /// The only files that the check sees: the opposite of `ignore`.
    #[serde(skip_serializing_if = "Option::is_none")]
    inputs: Option<Globs>,
    /// The ids of the servers that run beside its command.
    #[serde(skip_serializing_if = "Option::is_none")]
    services: Option<Vec<Id>>,
    /// Run nothing else at the same time. The default is false.
    #[serde(skip_serializing_if = "Option::is_none")]
    serial: Option<bool>,
    /// Files that the check does not see, so that a change to them does not run it again.
    #[serde(skip_serializing_if = "Option::is_none")]
    ignore: Option<Globs>,
    /// The verifier's record needs a screenshot at each viewport, whatever the profile.
    #[serde(skip_serializing_if = "Option::is_none")]
    visual: Option<bool>,
    /// The verifier's record needs a video or trace that proves a sequence of steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    sequence: Option<bool>,
    /// The viewports that need a screenshot, such as "390x844". The default is those recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    viewports: Option<Vec<String>>,
    /// The names of GitHub check runs that must have succeeded on this exact commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    ci: Option<Vec<Text>>,
    /// The slug or id of the app that makes those check runs. The default is GitHub Actions.
    #[serde(skip_serializing_if = "Option::is_none")]
    ci_app: Option<Text>,
    /// An agent's tool calls, which the stores must bear out.
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<StatePlan>,
    /// A web page, which Chromium must load cleanly and which must fit each viewport.
    #[serde(skip_serializing_if = "Option::is_none")]
    page: Option<PagePlan>,
    /// How long the command may take. The default is "20m".
    #[serde(skip_serializing_if = "Option::is_none")]
    timeout: Option<Span>,
    /// Let the command reach the network. The default is false.
    #[serde(skip_serializing_if = "Option::is_none")]
    network: Option<bool>,
}

impl PlannedCriterion {
    pub(crate) const DEFAULT_TIMEOUT: Span = Span::minutes(20);

    pub(crate) fn required(&self) -> bool {
        self.required.unwrap_or(true)
    }

    pub(crate) fn profile(&self) -> Profile {
        self.profile.unwrap_or(if self.page.is_some() { Profile::Ui } else { Profile::Code })
    }

    /// Returns how Crosscheck checks it, or `None` if the verifier must record a check.
    pub(crate) fn method(&self) -> Option<Method<'_>> {
        self.methods().next()
    }

    fn methods(&self) -> impl Iterator<Item = Method<'_>> {
        [
            self.run.as_deref().map(Method::Run),
            self.test.as_deref().map(Method::Test),
            self.ci.as_deref().map(Method::Ci),
            self.state.as_ref().map(Method::State),
            self.page.as_ref().map(Method::Page),
        ]
        .into_iter()
        .flatten()
    }

    /// The command that runs in the sandbox, if its check has one.
    pub(crate) fn command(&self) -> Option<&str> {
        let serve = self.page.as_ref().map(|page| page.serve.as_deref().unwrap_or("true"));
        self.run.as_deref().or(self.test.as_deref()).or(serve)
    }

    pub(crate) fn state(&self) -> Option<&StatePlan> {
        self.state.as_ref()
    }

    pub(crate) fn junit(&self) -> Option<&Globs> {
        self.junit.as_ref()
    }

    /// Returns its `ignore` and its `inputs`. A check that has neither sees every file, and `.git` too.
    pub(crate) fn view(&self) -> (Option<&Globs>, Option<&Globs>) {
        (self.ignore.as_ref(), self.inputs.as_ref())
    }

    pub(crate) fn sees(&self, path: &OsStr) -> bool {
        self.ignore.as_ref().is_none_or(|ignored| !ignored.matches(path))
            && self.inputs.as_ref().is_none_or(|inputs| inputs.matches(path))
    }

    /// Returns the folder in which its commands run, which is empty for the top of the target.
    pub(crate) fn dir(&self) -> &str {
        let dir = self.dir.as_deref().unwrap_or_default();
        let dir = dir.trim_start_matches("./").trim_end_matches('/').trim_end_matches("/.");
        if dir == "." { "" } else { dir }
    }

    pub(crate) fn own_setup(&self) -> Option<Setup<'_>> {
        self.setup.as_deref().map(|command| Setup { command, inputs: self.setup_inputs.as_ref(), dir: self.dir() })
    }

    pub(crate) fn services(&self) -> &[Id] {
        self.services.as_deref().unwrap_or_default()
    }

    pub(crate) fn serial(&self) -> bool {
        self.serial.unwrap_or(false)
    }

    pub(crate) fn known_failures(&self) -> Option<&Globs> {
        self.known_failures.as_ref()
    }

    pub(crate) fn forget_known_failures(&mut self) {
        self.known_failures = None;
    }

    pub(crate) fn faults(&self) -> Duration {
        self.faults.map_or(Duration::from_secs(30), Budget::duration)
    }

    pub(crate) fn min_noticed(&self) -> f64 {
        self.min_noticed.unwrap_or(0.0)
    }

    pub(crate) fn must_fail_on_base(&self) -> bool {
        self.must_fail_on_base.unwrap_or(false)
    }

    pub(crate) fn test_files(&self) -> Option<&Globs> {
        self.test_files.as_ref()
    }

    fn viewports(&self) -> Result<Vec<Viewport>, &'static str> {
        let of_a_page = self.page.iter().flat_map(PagePlan::viewports);
        self.viewports.iter().flatten().map(String::as_str).chain(of_a_page).map(str::parse).collect()
    }

    pub(crate) fn ci_app(&self) -> Option<&str> {
        self.ci_app.as_deref()
    }

    pub(crate) fn timeout(&self) -> Span {
        self.timeout.unwrap_or(Self::DEFAULT_TIMEOUT)
    }

    pub(crate) fn network(&self) -> bool {
        self.network.unwrap_or(false)
    }

    pub(crate) fn fingerprint(&self) -> Digest {
        canonical::fingerprint(self)
    }

    /// The criterion as the manifest states it.
    pub(crate) fn stated(&self) -> Criterion {
        let description =
            self.description.clone().unwrap_or_else(|| Text::known(format!("The {} check passes", self.id)));
        Criterion {
            id: self.id.clone(),
            description,
            required: self.required(),
            profile: self.profile(),
            visual: self.visual.unwrap_or(self.page.is_some()),
            sequence: self.sequence.unwrap_or(false),
            viewports: self.viewports().unwrap_or_default(),
        }
    }

    fn check(&self) -> Result<(), String> {
        if [PROTECT, UP_TO_DATE, WHOLE_COMMIT, ALL_SEEN, ALL_PARTS, ASSIGNMENT].contains(&&*self.id) {
            return Err("this id is built in; choose another".into());
        }
        self.check_suite_keys()?;
        self.check_command_keys()?;
        self.check_viewports()?;
        self.check_method()?;
        for (key, command) in [("run", &self.run), ("test", &self.test), ("setup", &self.setup)] {
            limits::check_command(key, command.as_deref())?;
        }
        limits::check_duration("faults", self.faults())
    }

    fn check_suite_keys(&self) -> Result<(), &'static str> {
        let judges_tests = self.known_failures.is_some() || self.faults.is_some() || self.min_noticed.is_some();
        let finds_tests = self.junit.is_some() || self.test_files.is_some() || self.must_fail_on_base.is_some();
        let is_one_place = |junit: &Globs| matches!(junit.patterns(), [only] if !has_a_parent_step(only));
        if judges_tests && self.test.is_none() {
            Err("`known_failures`, `faults` and `min_noticed` need `test`")
        } else if finds_tests && self.test.is_none() {
            Err("`junit`, `test_files` and `must_fail_on_base` need `test`")
        } else if !(0.0..=1.0).contains(&self.min_noticed()) {
            Err("`min_noticed` is a share, from 0 to 1")
        } else if !self.junit.as_ref().is_none_or(is_one_place) {
            Err("`junit` is one path or glob inside the target")
        } else {
            Ok(())
        }
    }

    fn check_command_keys(&self) -> Result<(), &'static str> {
        let has_any = self.dir.is_some() || self.setup.is_some() || self.inputs.is_some() || self.serial.is_some();
        let dir = self.dir.as_deref().unwrap_or_default();
        let mut inputs = self.inputs.iter().flat_map(Globs::patterns);
        let reaches_the_dir = |inputs: &Globs| inputs.matches(self.dir()) || inputs.could_match_in(self.dir().as_ref());
        if self.services.is_some() && self.command().is_none() {
            Err("`services` is for a command")
        } else if first_repeat(self.services()).is_some() {
            Err("`services` names a service twice")
        } else if self.setup_inputs.is_some() && self.setup.is_none() {
            Err("`setup_inputs` needs a `setup` beside it")
        } else if dir.starts_with('/') || has_a_parent_step(dir) {
            Err("`dir` is a folder inside the target, named from its top")
        } else if dir.len() > limits::LONGEST_PATH {
            Err("`dir` is longer than the limit of 4096 bytes")
        } else if has_any && matches!(self.method(), Some(Method::Ci(_) | Method::State(_))) {
            Err("`dir`, `setup`, `inputs` and `serial` are for a command")
        } else if inputs.any(|pattern| has_a_parent_step(pattern)) {
            Err("`inputs` are named from the top of the target, and cannot hold `..`")
        } else if !self.dir().is_empty() && !self.inputs.as_ref().is_none_or(reaches_the_dir) {
            Err("`inputs` leave out all of `dir`; name them from the top of the target")
        } else {
            Ok(())
        }
    }

    fn check_viewports(&self) -> Result<(), &'static str> {
        let sizes: Vec<_> = self.viewports()?.iter().map(Viewport::size).collect();
        let is_for_a_record = self.visual.is_some() || self.sequence.is_some() || self.viewports.is_some();
        if first_repeat(&sizes).is_some() {
            Err("a viewport is given twice")
        } else if is_for_a_record && self.method().is_some() {
            Err("`visual`, `sequence` and `viewports` are for a criterion with no check of its own")
        } else if self.page.is_some() && sizes.iter().any(|&(width, height)| width.max(height) > PagePlan::WIDEST) {
            Err("a viewport has at most 8192 pixels each way")
        } else {
            Ok(())
        }
    }

    fn check_method(&self) -> Result<(), &'static str> {
        if self.methods().count() > 1 {
            return Err("give it one kind of check, not two");
        }
        if self.ci_app.is_some() && self.ci.is_none() {
            return Err("`ci_app` needs `ci`");
        }
        match self.method() {
            Some(Method::Ci([])) => Err("`ci` names no check run"),
            Some(Method::Page(page)) => page.check(self.network()),
            Some(_) if self.profile() == Profile::Ui => Err("a command's output cannot prove the `ui` profile"),
            Some(Method::State(state)) => state.check(),
            None if self.description.is_none() => {
                Err("give it a `run` or `test` command, or a `description` for the verifier")
            }
            Some(Method::Run(_) | Method::Test(_) | Method::Ci(_)) | None => Ok(()),
        }
    }
}

pub(super) fn check_all(criteria: &[PlannedCriterion]) -> Result<(), String> {
    if let Some(index) = first_repeat(criteria.iter().map(|criterion| &criterion.id)) {
        return Err(format!("criterion `{}` is given twice", criteria[index].id));
    }
    for criterion in criteria {
        criterion.check().map_err(|fault| format!("criterion `{}`: {fault}", criterion.id))?;
    }
    Ok(())
}

//! The tests that a handoff assigns, and the built-in criterion that some suite ran each of them.

use std::ffi::{OsStr, OsString};

use super::check::{Assignment, Check, CheckResult, Context, built_in};
use crate::contract::{ArtifactKind, Criterion, Digest, Finding, Owner, Rule, SuiteSummary};
use crate::plan::{ASSIGNMENT, Handoff};
use crate::snapshot::{self, Content, Location, ObjectId, Repository};
use crate::support::error::{ErrorKind, Result};
use crate::support::globs::Globs;
use crate::support::host::Host;
use crate::support::{canonical, paths};

impl Assignment {
    pub(crate) fn of(handoff: &Handoff, location: &Location, host: &dyn Host) -> Result<Self> {
        let since = handoff.since.as_deref().map(|name| match &location.repository {
            Some(repository) => repository.resolve(name),
            None => Err(ErrorKind::Input
                .because("`since` needs the top of a git work tree", "Leave it out, or point --target at one")),
        });
        let must_pass = Globs::try_from(handoff.must_pass.clone());
        Ok(Self {
            since: since.transpose()?,
            uncommitted_since: Vec::new(),
            excuses_what_was_handed: false,
            must_pass: must_pass
                .map_err(|error| ErrorKind::Input.because(format!("`must_pass`: {error}"), "Correct the glob"))?,
            hidden_tests: handoff
                .hidden_tests
                .as_deref()
                .map(|folder| hidden_tests(folder, location, host))
                .transpose()?
                .unwrap_or_default(),
        })
    }

    /// Makes a work tree the one that the producer was handed. Edits that it already had are not held against the work.
    pub(crate) fn start_from(&mut self, commit: ObjectId, uncommitted: Vec<(OsString, Option<Vec<u8>>)>) {
        (self.since, self.uncommitted_since) = (Some(commit), uncommitted);
        self.excuses_what_was_handed = true;
    }

    /// The files that the producer was handed, if that is known.
    pub(super) fn handed(&self, repository: &Repository) -> Result<Option<Content>> {
        let Some(commit) = self.since else { return Ok(None) };
        let edits = &self.uncommitted_since;
        let is_kept = |path: &OsStr| !edits.iter().any(|(edited, bytes)| edited == path && bytes.is_none());
        let written = edits.iter().filter_map(|(path, bytes)| Some((path.clone(), bytes.clone()?)));
        Ok(Some(repository.content_at(commit)?.only(&is_kept).with_bytes(written)))
    }

    /// `None` if the handoff assigns nothing.
    pub(crate) fn digest(&self) -> Option<Digest> {
        let hidden: Vec<_> = self.hidden_tests.iter().map(|(path, bytes)| (path, Digest::of(bytes))).collect();
        let is_empty = self.since.is_none() && self.must_pass.is_empty() && hidden.is_empty();
        (!is_empty)
            .then(|| canonical::fingerprint(&(self.since.map(|commit| commit.to_string()), &self.must_pass, hidden)))
    }
}

fn hidden_tests(folder: &std::path::Path, location: &Location, host: &dyn Host) -> Result<Vec<(String, Vec<u8>)>> {
    let refuse = |fault: &str, next_step| {
        ErrorKind::Input.because(format!("the handoff's `hidden_tests`, {}, {fault}", folder.display()), next_step)
    };
    if !folder.is_dir() {
        return Err(refuse("is no folder", "Name the folder that is to be laid over the copy"));
    }
    if paths::resolve(folder)?.starts_with(&location.path) {
        return Err(refuse("lies inside the target, where the producer can read it", "Move it outside"));
    }
    let content = snapshot::read_folder(folder, host)?;
    let names = || content.versions().map(|(path, _)| path);
    let file = |(path, bytes): (&OsStr, Option<Vec<u8>>)| {
        let fault = || {
            refuse(
                &format!("holds {}, which is a link or is larger than 8 MiB", path.display()),
                "Put small, plain files in it",
            )
        };
        Ok((snapshot::shown(path), bytes.ok_or_else(fault)?))
    };
    let files: Vec<_> = names().zip(content.read(names())?).map(file).collect::<Result<_>>()?;
    if files.is_empty() {
        Err(refuse("is empty", "Put the tests in it, at their paths in the target"))
    } else {
        Ok(files)
    }
}

/// Each suite judges the assigned tests that it has. Only all of them together can show that one is missing.
pub(crate) struct AssignedTests(Vec<SuiteSummary>);

impl AssignedTests {
    pub(crate) fn of(assignment: &Assignment, suites: Vec<SuiteSummary>) -> Option<Self> {
        (!assignment.must_pass.is_empty() || !assignment.hidden_tests.is_empty()).then_some(Self(suites))
    }
}

impl Check for AssignedTests {
    fn criterion(&self) -> Criterion {
        built_in(ASSIGNMENT, "A required suite ran the tests that the handoff names")
    }

    fn run(&self, context: &Context<'_>) -> Result<CheckResult> {
        let Assignment { must_pass, hidden_tests, .. } = context.assignment;
        let mut result = CheckResult::passed("A suite ran each of them.");
        let unmatched = must_pass
            .patterns()
            .iter()
            .filter(|glob| !self.0.iter().any(|suite| suite.must_pass_matched.contains(glob)));
        result.findings.findings.extend(
            unmatched.map(|glob| Finding::about(Rule::RequiredTestNotPassed, glob).saying("no test has such a name")),
        );
        let hidden: usize = self.0.iter().map(|suite| suite.hidden).sum();
        if !hidden_tests.is_empty() && hidden == 0 {
            let finding = Finding::whole(Rule::NoTestsRan, "no suite ran any of the hidden tests.");
            result.findings.findings.push(finding.with_action(
                Owner::Verifier,
                "Clear what stopped the suites, or put the hidden tests where a runner finds them.",
            ));
        }
        let log = format!("must_pass: {:?}\nhidden tests that ran: {hidden}\n", must_pass.patterns());
        Ok(result.shown_by(context.write_log(ASSIGNMENT, ArtifactKind::TestOutput, &log)?))
    }
}

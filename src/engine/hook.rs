//! `hook`: the plan's own checks, for an agent that is about to say "done".
//!
//! It runs inside the producer's execution, so it issues no receipt.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::evaluation::Evaluation;
use super::run::Verification;
use super::subject::Subject;
use crate::contract::{Id, Verdict};
use crate::ecosystem;
use crate::gate;
use crate::plan::{PLAN_FILE, PlannedCriterion};
use crate::report::ReportModel;
use crate::report::agent::{self, Told};
use crate::snapshot::{Location, ObjectId, Repository};
use crate::support::error::{IoContext, Result};
use crate::support::host::Host;
use crate::support::keys::SigningKey;
use crate::workspace::CacheScope;

/// More uncommitted files than this at the start are build products, and no hand-over.
const MOST_UNCOMMITTED_FILES: usize = 200;

/// What to tell an agent that wants to stop.
#[derive(Debug, PartialEq, Eq)]
pub enum Advice {
    /// The checks hold, or nothing has changed.
    Stop,
    /// What the agent has to put right first.
    CarryOn(String),
    /// The agent has been held back often enough. This is what the person has to know.
    StillWrong(String),
    /// The checks could not be made, which is for the person to mend and not for the agent.
    Unchecked(String),
}

/// The work tree as it was when an agent started.
#[derive(Deserialize, Serialize)]
pub(super) struct StartingPoint {
    commit: ObjectId,
    fork_point: ObjectId,
    branch: Option<String>,
    /// The bytes of each uncommitted file, or `None` for one that had been deleted.
    uncommitted: Vec<(OsString, Option<Vec<u8>>)>,
}

/// Runs the plan's commands and its built-in checks on the work tree that holds the subject.
pub fn advise(evaluation: &Evaluation, key: &SigningKey, host: &dyn Host) -> Result<Advice> {
    advise_since(None, evaluation, key, host)
}

pub(super) fn advise_since(
    start: Option<&StartingPoint>,
    evaluation: &Evaluation,
    key: &SigningKey,
    host: &dyn Host,
) -> Result<Advice> {
    let folder = tempfile::TempDir::with_prefix("crosscheck-hook-").cannot("write in", std::env::temp_dir())?;
    let subject = whole_work_tree(&evaluation.subject, start, host)?;
    let is_the_only_branch = subject.base != evaluation.subject.base;
    let mut evaluation = Evaluation { subject, faults: Some(Duration::ZERO), ..evaluation.clone() };
    (evaluation.handoff.producer, evaluation.handoff.verifier) = (Some(Id::known("you")), Some(Id::known("hook")));
    evaluation.output = Some(folder.path().join("run"));

    let mut run = Verification::start(&evaluation, key, host)?;
    let repository = run.located.location.repository.as_ref();
    let start = start.filter(|start| {
        let applies_to =
            |now: &Repository| start.leads_to(now) || (is_the_only_branch && start.is_on_the_branch_of(now));
        evaluation.handoff.since.is_none() && repository.is_some_and(applies_to)
    });
    // A test that was handed over and then deleted leaves the work as the base has it.
    let was_handed_something = start
        .zip(repository)
        .is_some_and(|(start, repository)| start.commit != repository.base.fork_point || !start.uncommitted.is_empty());
    let is_the_base = repository.is_some_and(|repository| repository.commit == repository.base.fork_point)
        && run.found.snapshot.listing.is_none();
    run.criteria.retain(|criterion| criterion.command().is_some() && criterion.required());
    let has_no_check = run.criteria.is_empty() && repository.is_none();
    if (is_the_base && !was_handed_something) || has_no_check {
        return Ok(Advice::Stop);
    }
    if let Some(start) = start.filter(|_| was_handed_something) {
        run.assignment.start_from(start.commit, start.uncommitted.clone());
    }
    // An agent could write itself a list of excuses into a plan that is not the base's.
    if evaluation.subject.plan.is_some() {
        run.criteria.iter_mut().for_each(PlannedCriterion::forget_known_failures);
    }
    run.scope = CacheScope::Hook;
    run.run_checks()?;
    let case = run.case()?;
    let receipt = gate::decide(&case.manifest, &case.readings, &host.now().into()).receipt;

    let model = ReportModel::new(&case.manifest, &receipt, case.attestation.run.as_ref(), &case.evidence_root);
    let Told { to_the_agent, to_the_person } = agent::tell(&model);
    Ok(match receipt.verdict {
        Verdict::Pass => Advice::Stop,
        _ if to_the_agent.is_empty() => Advice::Unchecked(to_the_person),
        _ => Advice::CarryOn(to_the_agent),
    })
}

/// An agent may work on the only branch there is. Its work is then what it did since it started, or else
/// what it has not committed.
fn whole_work_tree(subject: &Subject, start: Option<&StartingPoint>, host: &dyn Host) -> Result<Subject> {
    let mut subject = Subject { target: Location::top_around(&subject.target)?, ..subject.clone() };
    if subject.base.is_none() && subject.find(host).is_err() {
        let at = |base: &str| Location::find(&subject.target, Some(base), None).ok()?.repository;
        // A plan that was committed since then is the one to go by.
        let has_the_same_plan = |repository: Repository| {
            let versions = repository.versions(PLAN_FILE, [repository.base.tip, repository.commit]);
            repository.contains_tip() && versions.is_ok_and(|[then, now]| then == now)
        };
        let started_at = start.map(|start| start.commit.to_string());
        let started_at = started_at.filter(|commit| at(commit).is_some_and(has_the_same_plan));
        subject.base = started_at.or_else(|| at("HEAD").map(|_| "HEAD".into()));
    }
    Ok(subject)
}

impl StartingPoint {
    /// `None` outside a git work tree.
    pub(super) fn read(subject: &Subject, host: &dyn Host) -> Result<Option<Self>> {
        let location = whole_work_tree(subject, None, host)?.find(host)?;
        let Some(repository) = &location.repository else { return Ok(None) };
        let content = location.snapshot(host)?.content;
        let mut paths: Vec<_> = content.changed_paths().collect();
        if paths.len() > MOST_UNCOMMITTED_FILES {
            paths.retain(|path| ecosystem::is_test_file(&path.to_string_lossy()));
            paths.truncate(MOST_UNCOMMITTED_FILES);
        }
        let files = paths.iter().copied().zip(content.read(paths.iter().copied())?);
        // A link or a very large file stays as the commit has it.
        let files = files.filter(|(path, bytes)| bytes.is_some() || !content.has(path));
        let uncommitted = files.map(|(path, bytes)| (path.to_owned(), bytes)).collect();
        let (commit, fork_point) = (repository.commit, repository.base.fork_point);
        Ok(Some(Self { commit, fork_point, branch: repository.branch(), uncommitted }))
    }

    /// After a merge from the base, or on another branch, the tests of the start are no longer the ones to pass.
    fn leads_to(&self, repository: &Repository) -> bool {
        let is_an_ancestor = || {
            self.commit == self.fork_point || repository.branch_commits().is_ok_and(|own| own.contains(&self.commit))
        };
        self.fork_point == repository.base.fork_point && (self.is_on_the_branch_of(repository) || is_an_ancestor())
    }

    fn is_on_the_branch_of(&self, repository: &Repository) -> bool {
        self.branch.is_some() && self.branch == repository.branch()
    }
}

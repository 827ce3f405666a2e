//! `ci` criteria: named GitHub check runs on this exact commit.

use std::fmt::Write;

use super::check::{Check, CheckResult, Context};
use crate::contract::{Criterion, Finding, Owner, Rule, Text};
use crate::github::{Job, JobState};
use crate::plan::PlannedCriterion;
use crate::support::error::Result;
use crate::support::text::{one_line, some_of};

/// The slug and the id of GitHub's own app.
const ACTIONS: [&str; 2] = ["github-actions", "15368"];

#[derive(Clone, Copy)]
pub(super) struct Ci<'a> {
    pub(super) criterion: &'a PlannedCriterion,
    pub(super) names: &'a [Text],
}

impl Check for Ci<'_> {
    fn criterion(&self) -> Criterion {
        self.criterion.stated()
    }

    fn run(&self, context: &Context<'_>) -> Result<CheckResult> {
        let blocked = |observation: String, owner, action: &str| {
            Ok(CheckResult::found(Finding::whole(Rule::Inconclusive, observation).with_action(owner, action)))
        };
        let (Self { criterion, names }, target) = (*self, context.target);
        let Some(commit) = target.commit() else {
            return blocked(
                "CI runs on commits, and this work is not one.".into(),
                Owner::Producer,
                "Commit it, push it and let CI run.",
            );
        };
        let Some((github, repo)) =
            context.github.and_then(|github| Some((github, github.server.repo(&target.locator)?)))
        else {
            let observation = format!("The repository ({}) is not on the configured GitHub server.", target.locator);
            return blocked(observation, Owner::Verifier, "Check the remote `origin`, and GITHUB_API_URL.");
        };
        context.host.step("reading the check runs");
        let api = github.api(context.host);
        let jobs = match criterion.ci_app().filter(|app| !ACTIONS.contains(app)) {
            Some(app) => api.check_runs_of(app, &repo, commit),
            None => api.workflow_jobs(&repo, commit),
        };
        let jobs = match jobs {
            Ok(jobs) => jobs,
            Err(fault) => return blocked("The check runs could not be read.".into(), Owner::Verifier, fault.reason),
        };

        let mut log = format!("Check runs of {repo} at {commit}:\n");
        let (mut failed, mut unknown) = (Vec::new(), Vec::new());
        for name in names {
            let named: Vec<&Job> = jobs.iter().filter(|job| job.name == **name).collect();
            for job in &named {
                let _ = writeln!(log, "{}: {} (run {})", one_line(name), job.state, job.id);
            }
            match named.iter().map(|job| job.state).max() {
                Some(JobState::Succeeded) => {}
                Some(JobState::Failed) => failed.push(name),
                Some(state) => unknown.push(format!("{name} is {state}")),
                None => unknown.push(format!("{name} is absent")),
            }
        }
        let result = if !failed.is_empty() {
            let finding = Finding::whole(Rule::CheckFailed, format!("Failed in CI: {}.", some_of(failed)));
            CheckResult::found(
                finding.with_action(Owner::Producer, "Repair the work so that these check runs succeed."),
            )
        } else if !unknown.is_empty() {
            let finding = Finding::whole(Rule::Inconclusive, format!("CI has no result: {}.", some_of(unknown)));
            CheckResult::found(
                finding
                    .with_action(Owner::Verifier, "Let these check runs finish on this commit, then evaluate again."),
            )
        } else {
            CheckResult::passed(format!("Succeeded in CI: {}.", some_of(names)))
        };
        Ok(result.shown_by(context.write_log(&criterion.id, criterion.evidence_kind(), &log)?))
    }
}

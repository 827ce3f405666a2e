//! `ci` criteria: named GitHub check runs on this exact commit.

use std::fmt::Write;

use super::check::{Check, CheckResult, Context};
use crate::contract::{Criterion, Finding, Owner, Rule, Text};
use crate::github::CheckRun;
use crate::plan::PlannedCriterion;
use crate::support::error::Result;
use crate::support::text::{one_line, some_of};

const ACTIONS_SLUG: &str = "github-actions";
const ACTIONS_ID: i64 = 15_368;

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
            Ok(CheckResult::found(Finding::whole(Rule::Inconclusive, observation).next(owner, action)))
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
        let runs = match github.api(context.host).check_runs(&repo, commit) {
            Ok(runs) => runs,
            Err(fault) => return blocked("The check runs could not be read.".into(), Owner::Verifier, &fault.reason),
        };

        let mut log = format!("Check runs of {repo} at {commit}:\n");
        let (mut failed, mut unknown) = (Vec::new(), Vec::new());
        for name in names {
            let own = runs.iter().filter(|run| run.name == **name && is_by(run, criterion.ci_app()));
            // A run that was started again has the greater id, whatever the order of the list.
            let latest =
                own.filter(|run| run.head_sha.as_deref().is_none_or(|sha| sha == commit)).max_by_key(|run| run.id);
            let state = latest.map_or("absent", state_of);
            let _ = writeln!(
                log,
                "{}: {state}{}",
                one_line(name),
                latest.map(|run| format!(" (run {})", run.id)).unwrap_or_default()
            );
            match state {
                "success" => {}
                "failure" | "error" | "timed_out" => failed.push(name),
                _ => unknown.push(format!("{name} is {state}")),
            }
        }
        let result = if !failed.is_empty() {
            let finding = Finding::whole(Rule::CheckFailed, format!("Failed in CI: {}.", some_of(failed)));
            CheckResult::found(finding.next(Owner::Producer, "Repair the work so that these check runs succeed."))
        } else if !unknown.is_empty() {
            let finding = Finding::whole(Rule::Inconclusive, format!("CI has no result: {}.", some_of(unknown)));
            CheckResult::found(
                finding.next(Owner::Verifier, "Let these check runs finish on this commit, then evaluate again."),
            )
        } else {
            CheckResult::passed(format!("Succeeded in CI: {}.", some_of(names)))
        };
        Ok(result.shown_by(context.write_log(&criterion.id, criterion.evidence_kind(), &log)?))
    }
}

/// Anyone who can push can post a status of any name, but only an app can make its own check runs.
fn is_by(run: &CheckRun, app: Option<&str>) -> bool {
    let (slug, id) = app.map_or((ACTIONS_SLUG, Some(ACTIONS_ID)), |app| (app, app.parse().ok()));
    run.app.as_ref().is_some_and(|app| app.slug.as_deref() == Some(slug) || (id.is_some() && app.id == id))
}

/// One of our own words, so that the server's never enter the packet.
fn state_of(run: &CheckRun) -> &'static str {
    const CONCLUSIONS: [&str; 8] =
        ["success", "failure", "error", "timed_out", "skipped", "neutral", "cancelled", "action_required"];
    if run.status != "completed" {
        return "unfinished";
    }
    CONCLUSIONS.into_iter().find(|known| run.conclusion.as_deref() == Some(known)).unwrap_or("inconclusive")
}

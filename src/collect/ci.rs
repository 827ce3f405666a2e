//! `ci` criteria: named GitHub check runs on this exact commit.

use std::fmt::Write;

use super::{Evidence, Finding, Owner};
use crate::contract::{Target, Text};
use crate::github::{CheckRun, GitHub};
use crate::plan::PlannedCriterion;
use crate::support::error::Result;
use crate::support::host::Host;
use crate::support::text::{one_line, some_of};

const ACTIONS_SLUG: &str = "github-actions";
const ACTIONS_ID: i64 = 15_368;

pub(crate) fn check(
    criterion: &PlannedCriterion,
    names: &[Text],
    target: &Target,
    github: Option<&GitHub>,
    evidence: &mut Evidence<'_>,
    host: &dyn Host,
) -> Result<Finding> {
    let Some(commit) = target.commit() else {
        return Ok(Finding::blocked(
            "CI runs on commits, and this work is not one.",
            Owner::Producer,
            "Commit it, push it and let CI run.",
        ));
    };
    let Some((github, repo)) = github.and_then(|github| Some((github, github.server.repo(&target.locator)?))) else {
        let observation = format!("The repository ({}) is not on the configured GitHub server.", target.locator);
        return Ok(Finding::blocked(observation, Owner::Verifier, "Check the remote `origin`, and GITHUB_API_URL."));
    };
    host.step("reading the check runs");
    let runs = match github.api(host).check_runs(&repo, commit) {
        Ok(runs) => runs,
        Err(fault) => return Ok(Finding::blocked("The check runs could not be read.", Owner::Verifier, fault.reason)),
    };

    let mut log = format!("Check runs of {repo} at {commit}:\n");
    let (mut failed, mut unknown) = (Vec::new(), Vec::new());
    for name in names {
        let own = runs.iter().filter(|run| run.name == **name && is_by(run, criterion.ci_app()));
        // A run that was started again has the greater id, whatever the order of the list.
        let latest = own.filter(|run| run.head_sha.as_deref().is_none_or(|sha| sha == commit)).max_by_key(|run| run.id);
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
    let finding = if !failed.is_empty() {
        Finding::failed(
            format!("Failed in CI: {}.", some_of(failed)),
            "Repair the work so that these check runs succeed.",
        )
    } else if !unknown.is_empty() {
        let action = "Let these check runs finish on this commit, then evaluate again.";
        Finding::blocked(format!("CI has no result: {}.", some_of(unknown)), Owner::Verifier, action)
    } else {
        Finding::passed(format!("Succeeded in CI: {}.", some_of(names)))
    };
    Ok(finding.shown_by(evidence.write(&criterion.id, criterion.evidence_kind(), &log)?))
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

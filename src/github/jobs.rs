//! The results of CI on one commit.

use std::fmt;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::exchange::Api;
use super::fault::Fault;
use super::server::Repo;

/// A job or a check run that no later attempt has replaced.
pub(crate) struct Job {
    pub(crate) id: i64,
    pub(crate) name: String,
    pub(crate) state: JobState,
}

/// The state of a job, ordered from the best to the worst. These are our own words, so that the server's never enter a
/// packet.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum JobState {
    Succeeded,
    Skipped,
    Cancelled,
    Inconclusive,
    Unfinished,
    Failed,
}

/// A check run, or a workflow's job, which is one too.
#[derive(Deserialize)]
struct CheckRun {
    id: i64,
    name: String,
    head_sha: Option<String>,
    status: String,
    conclusion: Option<String>,
    app: Option<App>,
    check_suite: Option<CheckSuite>,
    run_attempt: Option<u32>,
    steps: Option<Vec<IgnoredAny>>,
}

#[derive(Deserialize)]
struct App {
    id: Option<i64>,
    slug: Option<String>,
}

#[derive(Deserialize, PartialEq)]
struct CheckSuite {
    id: i64,
}

#[derive(Deserialize)]
struct WorkflowRun {
    id: i64,
    workflow_id: i64,
    head_sha: String,
}

impl Api<'_> {
    /// The jobs of the workflow runs for a commit, whose id is given in full.
    ///
    /// Any workflow can create a check run as the Actions app, so the list of check runs would prove nothing.
    pub(crate) fn workflow_jobs(self, repo: &Repo, commit: &str) -> Result<Vec<Job>, Fault> {
        #[derive(Deserialize)]
        struct Page {
            workflow_runs: Vec<WorkflowRun>,
        }
        let pages: Vec<Page> = self.pages(&format!("/repos/{repo}/actions/runs?per_page=100&head_sha={commit}"))?;
        let mut all = Vec::new();
        for run in pages.iter().flat_map(|page| &page.workflow_runs).filter(|run| run.head_sha == commit) {
            all.extend(self.latest_attempts(repo, run)?.into_iter().map(|job| (run, job)));
        }
        // A concurrency group cancels a run in favour of the next one of its workflow.
        let was_superseded = |(run, job): &&(&WorkflowRun, CheckRun)| {
            let is_its_successor = |(later, other): &(&WorkflowRun, CheckRun)| {
                later.workflow_id == run.workflow_id && later.id > run.id && other.name == job.name
            };
            job.state() == JobState::Cancelled && all.iter().any(is_its_successor)
        };
        Ok(all.iter().filter(|entry| !was_superseded(entry)).map(|(_, job)| job.into()).collect())
    }

    fn latest_attempts(self, repo: &Repo, run: &WorkflowRun) -> Result<Vec<CheckRun>, Fault> {
        #[derive(Deserialize)]
        struct Page {
            jobs: Vec<CheckRun>,
        }
        let route = format!("/repos/{repo}/actions/runs/{}/jobs?per_page=100&filter=all", run.id);
        let pages: Vec<Page> = self.pages(&route)?;
        // A check run that was made through the API can be listed among a run's jobs, but it has no steps.
        let has_steps = |job: &CheckRun| job.steps.as_ref().is_some_and(|steps| !steps.is_empty());
        let jobs = pages.into_iter().flat_map(|page| page.jobs);
        let jobs = jobs.filter(|job| job.state() != JobState::Succeeded || has_steps(job));
        Ok(without_replaced(jobs.collect(), |job, other| other.run_attempt > job.run_attempt))
    }

    /// The check runs on a commit by the app with this slug or id.
    pub(crate) fn check_runs_of(self, app: &str, repo: &Repo, commit: &str) -> Result<Vec<Job>, Fault> {
        #[derive(Deserialize)]
        struct Page {
            check_runs: Vec<CheckRun>,
        }
        let pages: Vec<Page> =
            self.pages(&format!("/repos/{repo}/commits/{commit}/check-runs?per_page=100&filter=all"))?;
        let is_the_app = |by: &App| by.slug.as_deref() == Some(app) || by.id.is_some_and(|id| id.to_string() == app);
        let runs = pages.into_iter().flat_map(|page| page.check_runs);
        let runs = runs.filter(|run| run.app.as_ref().is_some_and(is_the_app));
        let runs = runs.filter(|run| run.head_sha.as_deref().is_none_or(|sha| sha == commit));
        // A run that was started again has the greater id, whatever the order of the list.
        let latest =
            without_replaced(runs.collect(), |run, other| other.check_suite == run.check_suite && other.id > run.id);
        Ok(latest.iter().map(Job::from).collect())
    }
}

/// Leaves out each run for which a later one has the same name.
fn without_replaced(runs: Vec<CheckRun>, is_later: impl Fn(&CheckRun, &CheckRun) -> bool) -> Vec<CheckRun> {
    let is_replaced = |run: &CheckRun| runs.iter().any(|other| other.name == run.name && is_later(run, other));
    let replaced: Vec<bool> = runs.iter().map(is_replaced).collect();
    runs.into_iter().zip(replaced).filter_map(|(run, is_replaced)| (!is_replaced).then_some(run)).collect()
}

impl CheckRun {
    fn state(&self) -> JobState {
        match self.conclusion.as_deref() {
            _ if self.status != "completed" => JobState::Unfinished,
            Some("success") => JobState::Succeeded,
            Some("failure" | "error" | "timed_out") => JobState::Failed,
            Some("skipped") => JobState::Skipped,
            Some("cancelled") => JobState::Cancelled,
            _ => JobState::Inconclusive,
        }
    }
}

impl From<&CheckRun> for Job {
    fn from(run: &CheckRun) -> Self {
        Self { id: run.id, name: run.name.clone(), state: run.state() }
    }
}

impl fmt::Display for JobState {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Succeeded => "successful",
            Self::Skipped => "skipped",
            Self::Cancelled => "cancelled",
            Self::Inconclusive => "inconclusive",
            Self::Unfinished => "unfinished",
            Self::Failed => "failed",
        })
    }
}

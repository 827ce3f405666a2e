//! The work that a workflow's event is about. The event only names it: what it holds is read from the server.

use crosscheck::{Error, ErrorKind, GitHub, Result, Subject};
use serde::Deserialize;

use super::runner::{event, variable};
use crate::cli::Console;

/// A commit that is to go into a branch.
pub(super) struct Proposal {
    pub(super) commit: String,
    pub(super) base_branch: String,
    /// The pull request's number, or `None` in a merge queue.
    pub(super) pull_request: Option<u64>,
    pub(super) author: Option<String>,
}

/// The parts of an event's payload that name the work. Each kind of event has only its own.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    pull_request: Option<PullRequest>,
    merge_group: Option<MergeGroup>,
    workflow_run: Option<WorkflowRun>,
    repository: Repository,
}

#[derive(Deserialize)]
struct PullRequest {
    number: u64,
    #[serde(default)]
    head: Branch,
    #[serde(default)]
    base: Branch,
    /// It is null for a deleted account.
    user: Option<User>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Branch {
    sha: String,
    #[serde(rename = "ref")]
    name: String,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

#[derive(Deserialize)]
struct MergeGroup {
    head_sha: String,
    head_ref: String,
}

/// The run whose end started this one.
#[derive(Deserialize)]
struct WorkflowRun {
    event: String,
    head_sha: String,
    head_branch: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Repository {
    default_branch: String,
}

impl Proposal {
    /// Returns `None` for an event that proposes nothing, such as a push.
    pub(super) fn of_the_event(github: &GitHub, console: &Console) -> Result<Option<Self>> {
        let event: Event = event()?;
        if let Some(PullRequest { number, head, base, user }) = event.pull_request {
            let author = user.map(|user| user.login);
            return Ok(Some(Self { commit: head.sha, base_branch: base.name, pull_request: Some(number), author }));
        }
        if let Some(group) = event.merge_group {
            return Self::in_a_queue(group.head_sha, &group.head_ref).map(Some);
        }
        let Some(run) = event.workflow_run else { return Ok(None) };
        match run.event.as_str() {
            "merge_group" => Self::in_a_queue(run.head_sha, &run.head_branch.unwrap_or_default()).map(Some),
            "pull_request" | "pull_request_review" => {
                Self::at(run.head_sha, &event.repository.default_branch, github, console).map(Some)
            }
            other => Err(unusable(format!("a `{other}` run proposes no change"))),
        }
    }

    fn in_a_queue(commit: String, branch: &str) -> Result<Self> {
        let base = GitHub::base_of_a_queue(branch);
        let base = base.ok_or_else(|| unusable(format!("{branch} is no merge queue's branch")))?;
        Ok(Self { commit, base_branch: base.into(), pull_request: None, author: None })
    }

    /// The event lists no pull request that comes from a fork, so the server is asked.
    fn at(commit: String, default_branch: &str, github: &GitHub, console: &Console) -> Result<Self> {
        let pulls = github.pull_requests_at(&variable("GITHUB_REPOSITORY").unwrap_or_default(), &commit, console)?;
        let pull = pulls.into_iter().min_by_key(|pull| (pull.base_branch != default_branch, pull.number));
        let pull = pull.ok_or_else(|| {
            let cause = format!("no open pull request has the head {commit:.12} any more");
            Error::new(ErrorKind::Stale, cause, "See the run for its newer head")
        })?;
        Ok(Self { commit, base_branch: pull.base_branch, pull_request: Some(pull.number), author: pull.author })
    }

    pub(super) fn apply(&self, subject: &mut Subject) {
        if let Some(number) = self.pull_request {
            subject.pull_request = Some(number.to_string());
        } else {
            subject.rev = Some(self.commit.clone());
            subject.base = Some(on_the_server(&self.base_branch));
        }
    }
}

/// Returns the full name of a branch in a checkout, because a tag could share its short name.
pub(super) fn on_the_server(branch: &str) -> String {
    format!("refs/remotes/origin/{branch}")
}

fn unusable(cause: String) -> Error {
    Error::new(ErrorKind::Input, cause, "Start this from pull_request, pull_request_review or merge_group")
}

//! The calls for a job that runs on the default branch and reports on another commit.

use serde_json::json;

use super::exchange::Request;
use super::pull_request::PullRequest;
use super::server::Repo;
use super::{GitHub, reviews};
use crate::contract::{Verdict, is_object_id};
use crate::support::error::{ErrorKind, Result};
use crate::support::host::Host;
use crate::support::text::shorten;

/// GitHub takes 140 characters.
const LONGEST_DESCRIPTION: usize = 139;

/// An open pull request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpenPullRequest {
    /// Its number.
    pub number: u64,
    /// The branch that it is to be merged into.
    pub base_branch: String,
    /// Its author's login, unless the account was deleted.
    pub author: Option<String>,
}

/// What a commit shows beside its checks, and what a branch's protection can require.
#[derive(Clone, Debug)]
pub struct CommitStatus<'a> {
    /// Its name. A newer status of that name replaces it.
    pub context: &'a str,
    /// The verdict, or `None` while the checks run.
    pub verdict: Option<Verdict>,
    /// One line.
    pub description: &'a str,
    /// Where to read more.
    pub link: Option<&'a str>,
}

impl GitHub {
    /// The open pull requests of `OWNER/NAME` whose head is this commit, those of forks included.
    pub fn pull_requests_at(&self, repository: &str, commit: &str, host: &dyn Host) -> Result<Vec<OpenPullRequest>> {
        let repo = checked(repository, commit)?;
        let pages = self.api(host).pages::<Vec<PullRequest>>(&format!("/repos/{repo}/pulls?state=open&per_page=100"));
        let pages = pages.map_err(|fault| fault.while_reading(format_args!("the pull requests of {repo}")))?;
        let described = |pull: PullRequest| OpenPullRequest {
            number: pull.number,
            base_branch: pull.base.name,
            author: pull.user.map(|user| user.login),
        };
        Ok(pages.into_iter().flatten().filter(|pull| pull.head.sha == commit).map(described).collect())
    }

    /// Sets a status on a commit of `OWNER/NAME`.
    pub fn set_status(&self, repository: &str, commit: &str, status: &CommitStatus<'_>, host: &dyn Host) -> Result<()> {
        let route = self.server.route(&format!("/repos/{}/statuses/{commit}", checked(repository, commit)?));
        let state = match status.verdict {
            None => "pending",
            Some(Verdict::Pass) => "success",
            Some(Verdict::Fail) => "failure",
            Some(Verdict::Blocked) => "error",
        };
        let description = shorten(status.description, LONGEST_DESCRIPTION);
        let body =
            json!({ "state": state, "context": status.context, "description": description, "target_url": status.link });
        self.api(host).send(route, Request::Query(&body)).map(drop).map_err(|fault| {
            let cause = format!("cannot set the status of {commit:.12} ({})", fault.detail);
            ErrorKind::Target.because(cause, fault.reason.trim_end_matches('.'))
        })
    }

    /// The branch that a merge queue's own branch goes into. `None` for any other branch.
    pub fn base_of_a_queue(branch: &str) -> Option<&str> {
        reviews::queue_base(branch)
    }
}

/// Checks the repository's name and the commit's id, because both become part of a URL.
fn checked(repository: &str, commit: &str) -> Result<Repo> {
    Repo::parse(repository).filter(|_| is_object_id(commit)).ok_or_else(|| {
        let cause = format!("{repository} at {commit} names no commit of a repository");
        ErrorKind::Input.because(cause, "Give OWNER/NAME and the commit's full id")
    })
}

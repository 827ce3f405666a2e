//! The work that a workflow's event is about. The event only names it: what it holds is read from the server.

use crosscheck::{Error, ErrorKind, GitHub, Result, Subject};
use serde_json::Value;

use super::runner::{event, variable};
use crate::cli::Console;

/// A commit that is to go into a branch.
pub(super) struct Proposal {
    pub(super) commit: String,
    pub(super) base_branch: String,
    /// `None` in a merge queue.
    pub(super) pull_request: Option<u64>,
    pub(super) author: Option<String>,
}

impl Proposal {
    /// `None` for an event that proposes nothing, such as a push.
    pub(super) fn of_the_event(github: &GitHub, console: &Console) -> Result<Option<Self>> {
        let event = event()?;
        let (pull, group, run) = (&event["pull_request"], &event["merge_group"], &event["workflow_run"]);
        if let Some(number) = pull["number"].as_u64() {
            let (commit, base_branch) = (text(&pull["head"]["sha"]), text(&pull["base"]["ref"]));
            let author = pull["user"]["login"].as_str().map(String::from);
            return Ok(Some(Self { commit, base_branch, pull_request: Some(number), author }));
        }
        if group.is_object() {
            return Self::in_a_queue(&group["head_sha"], &group["head_ref"]).map(Some);
        }
        match run["event"].as_str() {
            None => Ok(None),
            Some("merge_group") => Self::in_a_queue(&run["head_sha"], &run["head_branch"]).map(Some),
            Some("pull_request" | "pull_request_review") => {
                Self::at(text(&run["head_sha"]), &text(&event["repository"]["default_branch"]), github, console)
                    .map(Some)
            }
            Some(other) => Err(unusable(format!("a `{other}` run proposes no change"))),
        }
    }

    fn in_a_queue(commit: &Value, branch: &Value) -> Result<Self> {
        let branch = text(branch);
        let base =
            GitHub::base_of_a_queue(&branch).ok_or_else(|| unusable(format!("{branch} is no merge queue's branch")))?;
        Ok(Self { commit: text(commit), base_branch: base.into(), pull_request: None, author: None })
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

/// A checkout's ref for a branch. A tag could share its short name.
pub(super) fn on_the_server(branch: &str) -> String {
    format!("refs/remotes/origin/{branch}")
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn unusable(cause: String) -> Error {
    Error::new(ErrorKind::Input, cause, "Start this from pull_request, pull_request_review or merge_group")
}

//! A pull request as the server has it now. No event file and no local ref is consulted.
//!
//! The API names the head and the base branch. The tips of both branches come from the server's git
//! endpoint, which is live and costs no API request.

use std::env;
use std::path::Path;

use super::git::{self, Mirror, Repository};
use super::ids::ObjectId;
use crate::github::{GitHub, Repo, Thread, ThreadKind};
use crate::support::error::{ErrorKind, Result};
use crate::support::host::Host;

/// What can move in a pull request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    head: ObjectId,
    /// The tip of its branch, which the API's head can trail by up to an hour.
    branch_tip: ObjectId,
    pub(crate) base_branch: String,
    base_tip: ObjectId,
    branch: String,
}

pub(crate) struct PullRequest {
    pub(crate) thread: Thread,
    pub(crate) position: Position,
    pub(super) mirror: Mirror,
    github: GitHub,
}

/// The pull request that `--pr` names. A number is one of the checkout's origin.
pub(crate) fn identify(github: &GitHub, given: &str, checkout: &Path) -> Result<Thread> {
    let server = &github.server;
    let thread = match Thread::number(given) {
        Some(number) => {
            let origin = git::origin_of(checkout)?;
            let repo =
                origin.map_or_else(|| Repo::parse(&env::var("GITHUB_REPOSITORY").ok()?), |origin| server.repo(&origin));
            repo.map(|repo| Thread { repo, kind: ThreadKind::PullRequest, number })
        }
        None => server.thread(given.trim_end_matches('/')).filter(|thread| thread.kind == ThreadKind::PullRequest),
    };
    thread.ok_or_else(|| {
        ErrorKind::Input.because(
            format!("--pr {given} names no pull request on {}", server.web()),
            "Give its address, or its number in a clone of its repository; for another server, set GITHUB_API_URL",
        )
    })
}

impl PullRequest {
    pub(crate) fn read(github: &GitHub, thread: Thread, host: &dyn Host) -> Result<Self> {
        host.step("reading the pull request");
        let name = format!("pull request {} of {}", thread.number, thread.repo);
        let pull = github.api(host).pull_request(&thread).map_err(|fault| fault.while_reading(&name))?;
        Self::described(github, thread, &pull, host)
    }

    /// Reads the branches again, with the API's last answer unless `ask_the_api` wants a new one.
    pub(crate) fn is_unmoved(&self, ask_the_api: bool, host: &dyn Host) -> Result<bool> {
        let (github, thread) = (&self.github, self.thread.clone());
        let now = match github.last_seen(&thread).filter(|_| !ask_the_api) {
            Some(pull) => Self::described(github, thread, &pull, host),
            None => Self::read(github, thread, host),
        };
        Ok(now?.position == self.position)
    }

    /// Completes what the API has just said.
    fn described(github: &GitHub, thread: Thread, pull: &crate::github::PullRequest, host: &dyn Host) -> Result<Self> {
        let unusable = |fault| {
            ErrorKind::Target
                .because(format!("pull request {} of {} {fault}", thread.number, thread.repo), "Name an open one")
        };
        let head =
            ObjectId::from_hex(&pull.head.sha).filter(|_| pull.is_open()).ok_or_else(|| unusable("is not open"))?;
        // The API gives the present name of a repository that was renamed.
        let repo = pull.base.repo().unwrap_or_else(|| thread.repo.clone());
        let url = github.server.clone_url(&repo);
        let mirror = Mirror::of(&url, github.token())?;
        let tips = mirror.tips(&url, [&pull.base.name, &pull.head.name], host)?;
        let [base_tip, own_tip] = tips.ok_or_else(|| Mirror::hidden(&url))?;
        let fork = pull.head.repo().filter(|source| *source != repo);
        let branch_tip = match &fork {
            // A fork that is gone or hidden from the token leaves the API's head, which is what merges.
            Some(fork) => mirror.tips(&github.server.clone_url(fork), [&pull.head.name], host)?.and_then(|[tip]| tip),
            None => own_tip.filter(|_| pull.head.repo().is_some()),
        };
        let position = Position {
            head,
            branch_tip: branch_tip.unwrap_or(head),
            base_branch: pull.base.name.clone(),
            base_tip: base_tip.ok_or_else(|| unusable("has lost its base branch"))?,
            // Many forks have a `patch-1`.
            branch: fork.map_or_else(|| pull.head.name.clone(), |fork| format!("{fork}/{}", pull.head.name)),
        };
        Ok(Self { thread, position, mirror, github: github.clone() })
    }

    pub(super) fn fetch(&self, host: &dyn Host) -> Result<Repository> {
        let Position { head, branch_tip, base_branch, base_tip, branch } = &self.position;
        if head != branch_tip {
            return Err(ErrorKind::Stale.because(
                format!("the pull request's head, {head:.12}, trails its branch, which is at {branch_tip:.12}"),
                "Wait for the server to catch up with the push, then run again",
            ));
        }
        self.mirror.fetch(
            &format!("refs/pull/{}/head", self.thread.number),
            *head,
            (base_branch, *base_tip),
            branch,
            host,
        )
    }
}

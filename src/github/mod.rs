//! The calls that Crosscheck makes to GitHub, or to a server that answers like it.
//!
//! Only the fields that are used are read, since octocrab's own models fail on a deleted account.

mod calls;
mod commits;
mod exchange;
mod fault;
mod jobs;
mod reviews;
mod server;

use std::sync::{Arc, Mutex, OnceLock};
use std::{env, fmt};

use zeroize::Zeroizing;

pub(crate) use calls::{Comment, PullRequest};
pub use commits::{CommitStatus, OpenPullRequest};
pub(crate) use exchange::Api;
use exchange::Connection;
pub(crate) use fault::Fault;
pub(crate) use jobs::{Job, JobState};
pub(crate) use reviews::{Review, queue_base};
pub(crate) use server::{Repo, Server, Thread, ThreadKind};

use crate::support::error::{ErrorKind, Result};
use crate::support::host::Host;

/// A GitHub server and the token for it. It connects on first use, and clones share that.
///
/// Its calls block, so an async program makes them from a blocking thread.
#[derive(Clone)]
pub struct GitHub {
    pub(crate) server: Arc<Server>,
    token: Option<Zeroizing<String>>,
    actor_id: Option<i64>,
    connection: Arc<OnceLock<Result<Connection, String>>>,
    /// The last answer about a pull request, which spares a second request straight after it.
    last_pull_request: Arc<Mutex<Option<(Thread, PullRequest)>>>,
}

impl GitHub {
    /// The server whose REST API is at this address, such as `https://api.github.com` or
    /// `https://HOST/api/v3`. The token goes to that server alone.
    pub fn new(api_url: &str, token: Option<&str>) -> Result<Self> {
        Self::at(Server::new(Some(api_url), None, None)?, token)
    }

    /// The server of `GITHUB_API_URL`, `GITHUB_SERVER_URL` and `GITHUB_GRAPHQL_URL`, else
    /// github.com, with `GITHUB_TOKEN` or `GH_TOKEN`.
    pub fn from_environment() -> Result<Self> {
        let [api, web, graphql, token, other_token] =
            ["GITHUB_API_URL", "GITHUB_SERVER_URL", "GITHUB_GRAPHQL_URL", "GITHUB_TOKEN", "GH_TOKEN"]
                .map(|name| env::var(name).ok().filter(|value| !value.trim().is_empty()));
        Self::at(Server::new(api.as_deref(), web.as_deref(), graphql.as_deref())?, token.or(other_token).as_deref())
    }

    /// Names the numeric id of the token's user, for a token that may not ask for it.
    #[must_use]
    pub fn acting_as(self, actor_id: i64) -> Self {
        Self { actor_id: Some(actor_id), ..self }
    }

    fn at(server: Server, token: Option<&str>) -> Result<Self> {
        let token = token.map(|token| Zeroizing::new(token.trim().to_owned()));
        if token.as_ref().is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(ErrorKind::Input
                .because("the GitHub token holds a space or a line break", "Set GITHUB_TOKEN to the token alone"));
        }
        Ok(Self {
            server: server.into(),
            token,
            actor_id: None,
            connection: Arc::default(),
            last_pull_request: Arc::default(),
        })
    }

    pub(crate) fn api<'a>(&'a self, host: &'a dyn Host) -> Api<'a> {
        Api { github: self, host }
    }

    pub(crate) fn last_seen(&self, thread: &Thread) -> Option<PullRequest> {
        self.last_pull_request.lock().ok()?.as_ref().filter(|(seen, _)| seen == thread).map(|(_, pull)| pull.clone())
    }

    pub(crate) fn token(&self) -> Option<&str> {
        self.token.as_deref().map(String::as_str)
    }
}

impl fmt::Debug for GitHub {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("GitHub").field("server", &self.server).finish_non_exhaustive()
    }
}

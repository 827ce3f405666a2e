//! A server, its token and the connection to it.

use std::sync::{Arc, Mutex, OnceLock};
use std::{env, fmt};

use octocrab::Octocrab;
use reqwest::header::ACCEPT;
use zeroize::Zeroizing;

use super::pull_request::PullRequest;
use super::server::{Server, Thread};
use crate::support::error::{ErrorKind, Result};
use crate::support::http::{self, Http};

/// A GitHub server and the token for it. It connects on first use, and clones share that.
///
/// Its calls block, so an async program makes them from a blocking thread.
#[derive(Clone)]
pub struct GitHub {
    pub(crate) server: Arc<Server>,
    pub(super) token: Option<Zeroizing<String>>,
    pub(super) actor_id: Option<i64>,
    pub(super) connection: Arc<OnceLock<Result<Connection, String>>>,
    /// The last answer about a pull request, which spares a second request straight after it.
    pub(super) last_pull_request: Arc<Mutex<Option<(Thread, PullRequest)>>>,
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

    pub(super) fn at(server: Server, token: Option<&str>) -> Result<Self> {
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

pub(super) struct Connection {
    pub(super) octocrab: Octocrab,
    pub(super) http: Http,
}

impl Connection {
    pub(super) fn open(github: &GitHub) -> Result<Self, String> {
        let http = Http::new().map_err(|error| error.cause().to_owned())?;
        let octocrab = {
            let _in_the_runtime = http.runtime.enter();
            // Given the API's path too, octocrab would put it before the GraphQL address.
            let builder = Octocrab::builder().base_uri(github.server.api.origin().ascii_serialization());
            let mut builder = builder.map_err(|error| http::describe(&error))?;
            builder = builder.add_header(ACCEPT, "application/vnd.github+json".into());
            if let Some(token) = github.token() {
                builder = builder.personal_token(token);
            }
            builder.build_with_reqwest(http.client.clone()).map_err(|error| http::describe(&error))?
        };
        Ok(Self { octocrab, http })
    }
}

//! A pull request, as the API describes it.

use serde::Deserialize;

use super::Repo;

#[derive(Clone, Deserialize)]
pub(crate) struct PullRequest {
    #[serde(default)]
    pub(super) number: u64,
    pub(super) state: String,
    /// The author is null for a deleted account.
    pub(super) user: Option<User>,
    pub(crate) head: Branch,
    pub(crate) base: Branch,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Branch {
    #[serde(rename = "ref")]
    pub(crate) name: String,
    /// For the base this is some earlier tip, and of no use.
    pub(crate) sha: String,
    /// The repository is null once a fork is deleted.
    pub(super) repo: Option<Repository>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Repository {
    pub(super) full_name: String,
}

#[derive(Clone, Deserialize)]
pub(super) struct User {
    pub(super) id: Option<i64>,
    #[serde(default)]
    pub(super) login: String,
    #[serde(rename = "type")]
    pub(super) kind: Option<String>,
}

impl PullRequest {
    pub(crate) fn is_open(&self) -> bool {
        self.state == "open"
    }
}

impl Branch {
    pub(crate) fn repo(&self) -> Option<Repo> {
        Repo::parse(&self.repo.as_ref()?.full_name)
    }
}

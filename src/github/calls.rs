//! The endpoints, and the few fields of their answers that matter.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::exchange::{Api, Request};
use super::pull_request::{PullRequest, Repository, User};
use super::{Fault, Repo, Thread};

#[derive(Deserialize)]
pub(crate) struct Comment {
    pub(crate) id: i64,
    /// The author is null for a deleted account.
    user: Option<User>,
    body: Option<String>,
    #[serde(default)]
    pub(crate) html_url: String,
    issue_url: Option<String>,
}

#[derive(Deserialize)]
struct ViewerData {
    viewer: Viewer,
}

/// The owner of the token, as GraphQL describes them.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Viewer {
    database_id: i64,
}

impl Comment {
    pub(crate) fn author_id(&self) -> Option<i64> {
        self.user.as_ref()?.id
    }

    pub(crate) fn body(&self) -> &str {
        self.body.as_deref().unwrap_or_default()
    }

    /// Whether the comment belongs to this thread, which its route does not say. On a pull request Gitea does not say
    /// either, so an empty address is accepted.
    pub(crate) fn belongs_to(&self, thread: &Thread) -> bool {
        self.issue_url.as_deref().is_none_or(|url| url.is_empty() || url.ends_with(&format!("/{}", thread.number)))
    }
}

impl Api<'_> {
    /// The numeric id under which this token's comments appear.
    pub(crate) fn identity(self) -> Result<i64, Fault> {
        if let Some(id) = self.github.actor_id {
            return Ok(id);
        }
        let id = match self.get::<User>("/user") {
            // An App's or Actions' token may not ask this way.
            Err(fault) if fault.is_forbidden() => {
                match self.query::<ViewerData>("{ viewer { login databaseId } }", &json!({})) {
                    Err(fault) if fault.status.is_some() => return Err(fault),
                    answer => answer.ok().map(|data| data.viewer.database_id),
                }
            }
            user => user?.id,
        };
        id.ok_or(Fault::new("GitHub did not say whose token this is; pass --github-actor-id."))
    }

    pub(crate) fn pull_request(self, thread: &Thread) -> Result<PullRequest, Fault> {
        let pull: PullRequest = self.get(&format!("/repos/{}/pulls/{}", thread.repo, thread.number))?;
        if let Ok(mut last) = self.github.last_pull_request.lock() {
            *last = Some((thread.clone(), pull.clone()));
        }
        Ok(pull)
    }

    /// Whether this is an issue, not a pull request, and was not moved to another repository.
    pub(crate) fn is_issue(self, Thread { repo, number, .. }: &Thread) -> Result<bool, Fault> {
        #[derive(Deserialize)]
        struct Issue {
            /// Gitea has the key on every issue, with the value null.
            pull_request: Option<IgnoredAny>,
            #[serde(default)]
            html_url: String,
        }
        let asked = self.github.server.route(&format!("/repos/{repo}/issues/{number}"));
        let reply = self.send(asked.clone(), Request::Get)?;
        let issue: Issue = reply.json()?;
        // A transfer redirects just as a new name for the repository does.
        let stayed = reply.url == asked || {
            let Repository { full_name } = self.get(&format!("/repos/{repo}"))?;
            issue.html_url.ends_with(&format!("/{full_name}/issues/{number}"))
        };
        Ok(stayed && issue.pull_request.is_none())
    }

    pub(crate) fn comments(self, Thread { repo, number, .. }: &Thread) -> Result<Vec<Comment>, Fault> {
        let pages: Vec<Vec<Comment>> = self.pages(&format!("/repos/{repo}/issues/{number}/comments?per_page=100"))?;
        Ok(pages.into_iter().flatten().collect())
    }

    pub(crate) fn comment(self, repo: &Repo, id: i64) -> Result<Comment, Fault> {
        self.get(&format!("/repos/{repo}/issues/comments/{id}"))
    }

    pub(crate) fn create_comment(self, Thread { repo, number, .. }: &Thread, body: &str) -> Result<Comment, Fault> {
        let route = self.github.server.route(&format!("/repos/{repo}/issues/{number}/comments"));
        self.send(route, Request::Create(&json!({"body": body})))?.json()
    }

    pub(crate) fn update_comment(self, repo: &Repo, id: i64, body: &str) -> Result<Comment, Fault> {
        let route = self.github.server.route(&format!("/repos/{repo}/issues/comments/{id}"));
        self.send(route, Request::Patch(&json!({"body": body})))?.json()
    }
}

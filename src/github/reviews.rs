//! The reviews of a pull request, and the pull requests in a merge queue's commit.

use serde::Deserialize;
use serde_json::{Value, json};

use super::exchange::Api;
use super::fault::Fault;
use super::pull_request::User;
use super::server::{Repo, Thread};

/// GitHub's and Gitea's states of a review that was submitted and still stands.
const SUBMITTED_STATES: [&str; 5] = ["APPROVED", "COMMENTED", "CHANGES_REQUESTED", "COMMENT", "REQUEST_CHANGES"];

#[derive(Deserialize)]
pub(crate) struct Review {
    pub(crate) id: i64,
    /// The id for GraphQL, which GitHub has and Gitea lacks.
    node_id: Option<String>,
    user: Option<User>,
    body: Option<String>,
    state: String,
    commit_id: Option<String>,
    /// Gitea keeps the state of a dismissed review, and sets this.
    #[serde(default)]
    dismissed: bool,
}

/// A pull request whose change is part of a merge queue's commit.
pub(crate) struct Queued {
    pub(crate) number: u64,
    pub(crate) head: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct QueueEntry {
    base_commit: Option<Commit>,
    head_commit: Option<Commit>,
    pull_request: QueuedPullRequest,
}

#[derive(Deserialize)]
struct Commit {
    oid: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct QueuedPullRequest {
    number: u64,
    head_ref_oid: String,
}

/// An entry of an issue's timeline on Gitea.
#[derive(Deserialize)]
struct TimelineEvent {
    #[serde(rename = "type")]
    kind: Option<String>,
    review_id: Option<i64>,
    body: Option<String>,
}

impl Review {
    pub(crate) fn author(&self) -> &str {
        self.user.as_ref().map_or("", |user| &user.login)
    }

    pub(crate) fn body(&self) -> &str {
        self.body.as_deref().unwrap_or_default()
    }
}

/// The branch that a merge queue's own branch goes into.
pub(crate) fn queue_base(branch: &str) -> Option<&str> {
    let queued = branch.strip_prefix("refs/heads/").unwrap_or(branch).strip_prefix("gh-readonly-queue/")?;
    Some(queued.rsplit_once("/pr-")?.0)
}

impl Api<'_> {
    /// The standing reviews of one commit, by people other than the pull request's author.
    pub(crate) fn reviews_by_others(self, thread: &Thread, commit: &str) -> Result<Vec<Review>, Fault> {
        let pull = self.github.last_seen(thread).map_or_else(|| self.pull_request(thread), Ok)?;
        let author = pull.user.and_then(|user| user.id);
        let is_another_person =
            |user: &User| user.kind.as_deref() != Some("Bot") && user.id.is_some_and(|id| id > 0) && user.id != author;
        let counts = |review: &Review| {
            let stands = SUBMITTED_STATES.contains(&&*review.state) && !review.dismissed;
            stands && review.commit_id.as_deref() == Some(commit) && review.user.as_ref().is_some_and(is_another_person)
        };
        let route = format!("/repos/{}/pulls/{}/reviews", thread.repo, thread.number);
        Ok(self.numbered_pages(&route)?.into_iter().filter(counts).collect())
    }

    /// Whoever can write to a repository can edit anyone's review, and the list of reviews does not show it.
    pub(crate) fn was_edited(self, thread: &Thread, review: &Review) -> Result<bool, Fault> {
        const QUERY: &str = "query($id: ID!) { node(id: $id) { ... on PullRequestReview { body lastEditedAt } } }";
        let Some(id) = &review.node_id else { return self.differs_in_the_timeline(thread, review) };
        let data: Value = self.query(QUERY, &json!({ "id": id }))?;
        // Only an explicit null shows that there was no edit. A field that is missing shows nothing.
        let is_unedited = data["node"].get("lastEditedAt") == Some(&Value::Null);
        Ok(!is_unedited || data["node"]["body"] != review.body())
    }

    /// Gitea edits the timeline's copy of a review, and leaves the review's own text as it was.
    fn differs_in_the_timeline(self, thread: &Thread, review: &Review) -> Result<bool, Fault> {
        let route = format!("/repos/{}/issues/{}/timeline", thread.repo, thread.number);
        let events: Vec<TimelineEvent> = self.numbered_pages(&route)?;
        let is_its_copy =
            |event: &&TimelineEvent| event.kind.as_deref() == Some("review") && event.review_id == Some(review.id);
        Ok(events.iter().find(is_its_copy).is_none_or(|copy| copy.body.as_deref() != Some(review.body())))
    }

    /// The pull requests in a commit of a branch's merge queue. There are none if the queue has no such commit.
    pub(crate) fn queued_in(self, repo: &Repo, branch: &str, commit: &str) -> Result<Vec<Queued>, Fault> {
        // A queue builds at most its first 100 entries at once.
        const QUERY: &str = "query($owner: String!, $name: String!, $branch: String!) { \
            repository(owner: $owner, name: $name) { mergeQueue(branch: $branch) { entries(first: 100) { \
            nodes { baseCommit { oid } headCommit { oid } pullRequest { number headRefOid } } } } } }";
        let (owner, name) = repo.owner_and_name();
        let data: Value = self.query(QUERY, &json!({ "owner": owner, "name": name, "branch": branch }))?;
        let nodes = data.pointer("/repository/mergeQueue/entries/nodes").cloned().unwrap_or(json!([]));
        let mut entries: Vec<QueueEntry> = serde_json::from_value(nodes).map_err(|_| Fault::malformed())?;

        // Each entry's commit is built on that of the one before it.
        let mut queued = Vec::new();
        let mut wanted = commit.to_owned();
        let ends_at = |entry: &QueueEntry, id: &str| entry.head_commit.as_ref().is_some_and(|head| head.oid == id);
        while let Some(index) = entries.iter().position(|entry| ends_at(entry, &wanted)) {
            let QueueEntry { base_commit, pull_request, .. } = entries.swap_remove(index);
            queued.push(Queued { number: pull_request.number, head: pull_request.head_ref_oid });
            wanted = base_commit.map(|base| base.oid).unwrap_or_default();
        }
        Ok(queued)
    }
}

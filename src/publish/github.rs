//! Comments on GitHub's pull requests and issues.

use std::time::Duration;

use super::transport::{OwnedComment, Transport, TransportError};
use crate::contract::{Destination, DestinationKind, Marker, Target};
use crate::github::{Api, Comment, Fault, GitHub, Thread, ThreadKind};
use crate::support::host::Host;

/// How long a comment is given to appear in the list, after a request that may have made it.
const LISTING_DELAY: Duration = Duration::from_millis(500);

/// Writes issue comments, and nothing else.
pub struct GitHubTransport<'a> {
    github: &'a GitHub,
    host: &'a dyn Host,
    identity: Option<i64>,
}

impl<'a> GitHubTransport<'a> {
    /// A transport that comments as the client's token.
    pub fn new(github: &'a GitHub, host: &'a dyn Host) -> Self {
        Self { github, host, identity: None }
    }

    fn api(&self) -> Api<'a> {
        self.github.api(self.host)
    }

    fn thread(&self, destination: &Destination) -> Result<Thread, TransportError> {
        let agrees = |thread: &Thread| match thread.kind {
            ThreadKind::PullRequest => destination.kind == DestinationKind::GithubPr,
            ThreadKind::Issue => destination.kind == DestinationKind::GithubIssue,
        };
        self.github.server.thread(&destination.locator).filter(agrees).ok_or_else(|| {
            TransportError::new(
                "The address is not one of this kind on the configured server; check it and GITHUB_API_URL.",
            )
            .with_detail(format_args!("the server is {}", self.github.server.web()))
        })
    }

    /// Keeps the comments that this token's user wrote. The marker alone would also match a quotation of ours.
    fn own_comments(&mut self, comments: impl IntoIterator<Item = Comment>) -> Result<Vec<OwnedComment>, Fault> {
        let identity = self.identity.map_or_else(|| self.api().identity(), Ok)?;
        self.identity = Some(identity);
        let own = comments.into_iter().filter(|comment| comment.author_id() == Some(identity));
        let describe = |comment: Comment| OwnedComment {
            id: comment.id.to_string(),
            body: comment.body().into(),
            locator: comment.html_url,
        };
        Ok(own.map(describe).collect())
    }
}

impl Transport for GitHubTransport<'_> {
    fn verify_destination(&mut self, destination: &Destination, target: &Target) -> Result<bool, TransportError> {
        let thread = self.thread(destination)?;
        if self.github.server.repo(&target.locator).as_ref() != Some(&thread.repo) {
            return Ok(false);
        }
        Ok(match thread.kind {
            ThreadKind::Issue => self.api().is_issue(&thread)?,
            ThreadKind::PullRequest => {
                let pull = self.api().pull_request(&thread)?;
                pull.is_open() && pull.head.sha == *target.revision
            }
        })
    }

    fn find_owned(
        &mut self,
        destination: &Destination,
        marker: &Marker,
    ) -> Result<Option<OwnedComment>, TransportError> {
        let comments = self.api().comments(&self.thread(destination)?)?;
        OwnedComment::only(self.own_comments(comments)?, marker)
    }

    fn put(
        &mut self,
        destination: &Destination,
        existing: Option<&OwnedComment>,
        body: &str,
        marker: &Marker,
    ) -> Result<String, TransportError> {
        let thread = self.thread(destination)?;
        let written = match existing.and_then(|comment| comment.id.parse().ok()) {
            Some(id) => self.api().update_comment(&thread.repo, id, body),
            None => self.api().create_comment(&thread, body),
        };
        let id = match written {
            Ok(comment) => comment.id,
            // It was deleted after it was found.
            Err(fault)
                if fault.is_not_found() && existing.is_some() && self.find_owned(destination, marker)?.is_none() =>
            {
                return self.put(destination, None, body, marker);
            }
            // GitHub can store a comment and still answer 5xx, so this looks rather than posts again.
            Err(fault) if fault.unconfirmed && self.host.pause(LISTING_DELAY).is_ok() => {
                let found = self.find_owned(destination, marker).ok().flatten();
                return OwnedComment::confirm(found, body).map_err(|_| fault.into());
            }
            Err(fault) => return Err(fault.into()),
        };
        let stored = Some(self.api().comment(&thread.repo, id)?).filter(|comment| comment.belongs_to(&thread));
        OwnedComment::confirm(self.own_comments(stored)?.pop(), body)
    }
}

impl From<Fault> for TransportError {
    fn from(Fault { reason, detail, unconfirmed, waited, .. }: Fault) -> Self {
        Self { reason, detail, unconfirmed, waited }
    }
}

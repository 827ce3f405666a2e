//! Why a call failed, in our own words. The server's text is read but never repeated.

use std::fmt;

use reqwest::StatusCode;

use crate::support::error::{Error, ErrorKind};

#[derive(Clone, Debug)]
pub(crate) struct Fault {
    /// A fixed sentence, which may go into a packet.
    pub(crate) reason: &'static str,
    /// The status, or what the connection did.
    pub(crate) detail: String,
    pub(super) status: Option<StatusCode>,
    /// The server may have acted on the request all the same.
    pub(crate) unconfirmed: bool,
    /// A rate limit refused a write, and has been waited out.
    pub(crate) waited: bool,
}

const RATE_LIMITED: &str = "GitHub's rate limit was reached; try again later.";

const ARCHIVED: &str = "The repository is archived, so it takes no comments.";
/// Words of a refusal's message, and what they mean.
const REFUSALS: [(&str, &str); 5] = [
    ("rate limit", RATE_LIMITED),
    ("locked", "The conversation is locked; unlock it."),
    ("archived", ARCHIVED),
    ("2500 comments", "The conversation has reached GitHub's limit of comments."),
    (
        "not accessible",
        "The token lacks the permission. A fork's or Dependabot's pull request gets a read-only token; \
         commenting needs `pull-requests: write` or `issues: write`, reading CI `actions: read` and `checks: read`, \
         and setting a status `statuses: write`.",
    ),
];

impl Fault {
    pub(crate) fn new(reason: &'static str) -> Self {
        Self { reason, detail: String::new(), status: None, unconfirmed: false, waited: false }
    }

    pub(super) fn unreachable(detail: String) -> Self {
        Self { detail, unconfirmed: true, ..Self::new("GitHub did not answer; check the address and try again.") }
    }

    pub(super) fn malformed() -> Self {
        Self { unconfirmed: true, ..Self::new("GitHub's answer was not what its API describes; check GITHUB_API_URL.") }
    }

    pub(super) fn rate_limited(status: StatusCode) -> Self {
        Self { reason: RATE_LIMITED, ..Self::of(status, "") }
    }

    pub(super) fn of(status: StatusCode, body: &str) -> Self {
        let body = body.to_ascii_lowercase();
        let named = REFUSALS.iter().find(|(words, _)| body.contains(words)).map(|(_, reason)| *reason);
        let reason = match status.as_u16() {
            401 => "GitHub needs a valid token; set GITHUB_TOKEN.",
            403 | 422 | 423 if let Some(reason) = named => reason,
            403 => "GitHub refused: the token lacks the permission, or the conversation is locked.",
            404 => "GitHub has no such thing, or the token may not see it.",
            410 => "The issue was deleted.",
            422 => "GitHub refused the comment's text.",
            423 => ARCHIVED,
            500.. => "GitHub failed; try again.",
            _ => "GitHub gave an answer that Crosscheck does not expect.",
        };
        Self {
            reason,
            detail: format!("HTTP {status}"),
            status: Some(status),
            unconfirmed: status.is_server_error(),
            waited: false,
        }
    }

    pub(crate) fn is_not_found(&self) -> bool {
        self.status == Some(StatusCode::NOT_FOUND)
    }

    pub(super) fn is_forbidden(&self) -> bool {
        self.status == Some(StatusCode::FORBIDDEN) && self.reason != RATE_LIMITED
    }

    /// The refusal of a command that could not do without this call.
    pub(crate) fn while_reading(&self, what: impl fmt::Display) -> Error {
        let detail = if self.detail.is_empty() { String::new() } else { format!(" ({})", self.detail) };
        ErrorKind::Target.because(format!("cannot read {what}{detail}"), self.reason.trim_end_matches('.'))
    }
}

//! The three verdicts of a state check.

use std::fmt::{self, Display};

use crate::state::codes::Status;

/// Whether the stores bear the calls out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Truth {
    /// Every claim holds.
    Trusted,
    /// A store contradicts a claim, or has a change that no call accounts for.
    NotTrusted,
    /// Something could not be read, or may only be late.
    Unknown,
}

impl Truth {
    pub(crate) fn of(statuses: impl IntoIterator<Item = Status>) -> Self {
        match statuses.into_iter().min() {
            Some(Status::Verified) | None => Self::Trusted,
            Some(Status::Missing | Status::Inconsistent | Status::Partial) => Self::NotTrusted,
            Some(Status::Incomplete | Status::Uncertain) => Self::Unknown,
        }
    }

    /// The exit status for it: 0, 1 or 2.
    pub fn status(self) -> u8 {
        self.pick([0, 1, 2])
    }

    pub(crate) fn workflow_status(self) -> &'static str {
        self.pick(["complete", "inconsistent", "incomplete"])
    }

    /// Each field of the formats has three words of its own for the three verdicts.
    pub(crate) fn pick<T>(self, [trusted, not_trusted, unknown]: [T; 3]) -> T {
        match self {
            Self::Trusted => trusted,
            Self::NotTrusted => not_trusted,
            Self::Unknown => unknown,
        }
    }
}

impl Display for Truth {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.pick(["trusted", "not_trusted", "unknown"]))
    }
}

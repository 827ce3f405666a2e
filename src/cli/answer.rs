//! What a command hands back to be printed.

use crosscheck::Verdict;

/// The status for BLOCKED, a refusal and a crash alike.
pub(super) const NO_VERDICT: u8 = 2;

/// What a command has to say, and how it exits.
pub(super) struct Answer {
    pub(super) text: String,
    pub(super) status: u8,
}

impl Answer {
    pub(super) fn done(text: String) -> Self {
        Self { text, status: 0 }
    }

    pub(super) fn verdict(verdict: Verdict, text: String) -> Self {
        let status = match verdict {
            Verdict::Pass => 0,
            Verdict::Fail => 1,
            Verdict::Blocked => NO_VERDICT,
        };
        Self { text, status }
    }
}

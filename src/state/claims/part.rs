//! One claim of a call, and how it stood when the store was last read.

use compact_str::CompactString;

use super::Claim;
use crate::state::codes::{self, Reason, Status};

pub(crate) struct Part {
    pub(crate) id: Option<CompactString>,
    pub(crate) claim: Claim,
    /// Present if the claim is that of a SQL UPDATE, or of an INSERT that sets a clock.
    pub(crate) statement: Option<Box<SqlWrite>>,
    /// Every way in which the last reading differs from the claim. The first is reported.
    pub(crate) faults: Vec<Reason>,
    pub(crate) remark: Option<Remark>,
}

pub(crate) struct SqlWrite {
    /// An UPDATE adds no row.
    pub(crate) is_an_update: bool,
    /// The columns that it sets to the time of the write. Only a before state can show that it did.
    pub(crate) clocks: Vec<CompactString>,
}

/// What a reader should know about a claim that is verified.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Remark {
    /// The step with this `seq` overwrote what was claimed.
    ReplacedBy(u64),
    /// The store was like this before the run.
    AlreadyHeld,
}

impl Part {
    pub(crate) fn new(id: Option<CompactString>, claim: Claim) -> Self {
        Self { id, claim, statement: None, faults: Vec::new(), remark: None }
    }

    pub(crate) fn clocks(&self) -> &[CompactString] {
        self.statement.as_ref().map_or(&[], |statement| &statement.clocks)
    }

    pub(crate) fn is_an_update(&self) -> bool {
        self.statement.as_ref().is_some_and(|statement| statement.is_an_update)
    }

    pub(crate) fn status(&self) -> Status {
        self.faults.first().map_or(Status::Verified, |fault| fault.code.status)
    }

    /// Whether reading again could change the answer. A POST is never sent twice.
    pub(crate) fn may_settle(&self) -> bool {
        self.status().is_contradicted() && !self.claim.page().is_some_and(|page| page.posts)
    }

    /// The fault to report. After a window has passed, what never appeared may only be late.
    pub(crate) fn reason(&self, waited: bool) -> Option<Reason> {
        let fault = self.faults.first()?;
        let is_not_found = fault.code == codes::HTTP_WITNESS_STATUS_MISMATCH && fault.stored.as_deref() == Some("404");
        let code = match fault.code {
            code if !waited || !self.may_settle() => code,
            code if code.status == Status::Missing || is_not_found => codes::ROW_NOT_OBSERVED_WITHIN_WINDOW,
            code if code == codes::ROW_PRESENT_WHEN_FORBIDDEN => codes::FORBIDDEN_ROWS_STILL_PRESENT_WITHIN_WINDOW,
            code => code,
        };
        Some(Reason { code, ..fault.clone() })
    }
}

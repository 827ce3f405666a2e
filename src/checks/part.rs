//! The built-in criterion that keeps one shard's packet from clearing anything.

use super::check::{Check, CheckResult, Context, built_in};
use crate::contract::{ArtifactKind, Criterion, Finding, Owner, Rule, Shard};
use crate::plan::ALL_PARTS;
use crate::support::error::Result;

pub(crate) struct AllParts(pub(crate) Shard);

impl Check for AllParts {
    fn criterion(&self) -> Criterion {
        built_in(ALL_PARTS, "The parts of every shard have been joined")
    }

    fn run(&self, context: &Context<'_>) -> Result<CheckResult> {
        let log = context.write_log(ALL_PARTS, ArtifactKind::TestOutput, &format!("shard {}\n", self.0))?;
        Ok(CheckResult::found(unjoined(self.0)).shown_by(log))
    }
}

pub(super) fn unjoined(shard: Shard) -> Finding {
    Finding::whole(Rule::Inconclusive, format!("This is only part {shard}."))
        .with_action(Owner::Verifier, "Pass every part to `crosscheck evaluate --join`.")
}

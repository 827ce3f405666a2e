//! The built-in criterion that, where a plan uses `inputs`, some required check sees each changed source file.

use super::check::{Check, CheckResult, Context, built_in};
use super::notes::is_code;
use crate::contract::{ArtifactKind, Criterion, Finding, Rule};
use crate::plan::{ALL_SEEN, PlannedCriterion};
use crate::snapshot::shown;
use crate::support::error::Result;
use crate::support::text::one_line;

pub(super) struct AllSeen {
    unseen: Vec<String>,
}

impl AllSeen {
    /// `None` unless some changed source file is seen by no check.
    pub(super) fn of(criteria: &[PlannedCriterion], context: &Context<'_>) -> Option<Self> {
        let commands: Vec<_> =
            criteria.iter().filter(|criterion| criterion.required() && criterion.command().is_some()).collect();
        // A file that `ignore` names was left out on purpose.
        let is_covered = |path: &std::ffi::OsStr| {
            commands.iter().any(|criterion| criterion.view().1.is_none_or(|inputs| inputs.matches(path)))
        };
        let changed =
            context.work.content.differing(context.base?, &|path| context.work.content.has(path) && !is_covered(path));
        let unseen: Vec<String> = changed.iter().map(|path| shown(path)).filter(|path| is_code(path)).collect();
        (!commands.is_empty() && !unseen.is_empty()).then_some(Self { unseen })
    }
}

impl Check for AllSeen {
    fn criterion(&self) -> Criterion {
        built_in(ALL_SEEN, "A required check sees every source file that the work changes")
    }

    fn run(&self, context: &Context<'_>) -> Result<CheckResult> {
        let log: String =
            self.unseen.iter().map(|path| one_line(path).into_owned() + " is in no criterion's inputs\n").collect();
        let mut result = CheckResult::default();
        result
            .findings
            .findings
            .extend(self.unseen.iter().map(|path| Finding::about(Rule::UncheckedFile, path).at(path, None)));
        Ok(result.shown_by(context.write_log(ALL_SEEN, ArtifactKind::TestOutput, &log)?))
    }
}

//! The built-in criterion that the target contains the base's tip.

use super::{Evidence, Finding, Owner, built_in};
use crate::contract::{ArtifactKind, Criterion};
use crate::plan::UP_TO_DATE;
use crate::support::error::Result;
use crate::target::Repository;

pub(crate) fn criterion() -> Criterion {
    built_in(UP_TO_DATE, "The work contains the base's newest commit")
}

pub(crate) fn check(repository: &Repository, evidence: &mut Evidence<'_>) -> Result<Finding> {
    let (name, tip) = (&repository.base.name, repository.base.tip);
    let finding = if repository.contains_tip() {
        Finding::passed(format!("It contains the tip of {name}."))
    } else {
        let action = format!("Merge or rebase onto {name}.");
        Finding::blocked(format!("It lacks the tip of {name}, {tip:.12}."), Owner::Producer, action)
    };
    let log = format!("tip {tip}\nmerge base {}\n", repository.base.fork_point);
    Ok(finding.shown_by(evidence.write(UP_TO_DATE, ArtifactKind::TestOutput, &log)?))
}

//! `run` criteria: a command whose exit status decides.

use super::workbench::{Keep, Task};
use super::{Evidence, Finding, Tree, Workbench};
use crate::plan::PlannedCriterion;
use crate::support::error::Result;

pub(crate) fn check(
    criterion: &PlannedCriterion,
    command: &str,
    tree: &Tree,
    bench: &mut Workbench<'_>,
    evidence: &mut Evidence<'_>,
) -> Result<Finding> {
    Ok(match bench.run(&Task::of(criterion, command, Keep::IfPassingInAHook), tree, evidence)? {
        Ok(run) if run.status == 0 => Finding::passed(run.sentence).shown_by(run.log.id),
        Ok(run) => Finding::failed(run.sentence, "Repair the work so that this command succeeds.").shown_by(run.log.id),
        Err(obstacle) => obstacle,
    })
}

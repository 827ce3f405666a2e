//! Applies a run's SQL statements, in their order, to copies of the rows that changed.
//!
//! A row's first and last states cannot show what a statement did in between. A later statement may move the row out of
//! an earlier one's condition, or name it by another key.

mod cell;
mod table;

use std::collections::BTreeMap;

use super::accounting::{Explained, judge_without_a_change};
use super::step::Step;
use crate::state::changes::finder::RowFinder;
use crate::state::changes::rows::{Changes, TableChanges};
use crate::state::claims::part::{Part, Remark};
use crate::state::claims::{Claim, Rows, Sql};
use crate::state::codes::{self, Reason};
use table::{Outcome, TableReplay};

/// A part, by the index of its step and its own index there.
type PartId = (usize, usize);

#[derive(Default)]
pub(super) struct Replay {
    /// What the statements explain of each row, for each table that only statements wrote.
    pub(super) explained: BTreeMap<usize, Vec<Explained>>,
    /// The faults that only the replay shows. No later statement can excuse them.
    faults: Vec<(PartId, Reason)>,
}

impl Replay {
    /// Also removes the faults that the replay shows to come from later statements.
    pub(super) fn of(steps: &mut [Step], changes: &Changes) -> Self {
        let mut replay = Self::default();
        if !steps.iter().any(|step| step.is_a_script) {
            return replay;
        }
        let mut finder = RowFinder::new(changes);
        for (table, ids) in statements_by_table(steps, changes, &mut finder) {
            let parts: Vec<&Part> = ids.iter().map(|&(step, part)| &steps[step].parts[part]).collect();
            let (explained, outcomes) = TableReplay::run(&changes.tables[table], &parts, &mut finder);
            replay.explained.insert(table, explained);
            for (&(step, part), mut outcome) in ids.iter().zip(outcomes) {
                replay.faults.extend(outcome.fault.take().map(|fault| ((step, part), fault)));
                let replaced_by = outcome.replaced_by.map(|later| steps[ids[later].0].seq);
                amend(&mut steps[step].parts[part], &outcome, replaced_by, &changes.tables[table]);
            }
        }
        replay
    }

    pub(super) fn add_faults(self, steps: &mut [Step]) {
        for ((step, part), fault) in self.faults {
            let part = &mut steps[step].parts[part];
            (part.faults, part.remark) = (vec![fault], None);
        }
    }
}

/// The parts for each table whose every change is known, and that no tool with a claim of its own writes.
fn statements_by_table(steps: &[Step], changes: &Changes, finder: &mut RowFinder<'_>) -> BTreeMap<usize, Vec<PartId>> {
    let mut tables: BTreeMap<usize, Vec<PartId>> = BTreeMap::new();
    for (step_index, step) in steps.iter().enumerate() {
        for (part_index, part) in step.parts.iter().enumerate() {
            if let Claim::Sql(claim) = &part.claim
                && let Some(table) = finder.table_of(claim.rows())
            {
                tables.entry(table).or_default().push((step_index, part_index));
            }
        }
    }
    tables.retain(|table, ids| changes.tables[*table].omitted == 0 && ids.iter().all(|id| steps[id.0].is_a_script));
    tables
}

/// Brings a part's reading of the last state into line with what the replay saw.
fn amend(part: &mut Part, outcome: &Outcome, replaced_by: Option<u64>, table: &TableChanges) {
    let Claim::Sql(claim) = &part.claim else { return };
    if outcome.is_borne_out {
        // A bulk claim's other faults may be about rows that never changed, which the replay does not have.
        let names_one_row = !matches!(claim, Sql::Bulk { .. });
        let is_refuted = |fault: &Reason| match &fault.field {
            Some(column) => names_one_row && fault.code == codes::VALUE_MISMATCH && table.index_of(column).is_some(),
            None => {
                fault.code == codes::ROW_ABSENT || (names_one_row && fault.code == codes::ROW_PRESENT_WHEN_FORBIDDEN)
            }
        };
        if part.faults.iter().any(is_refuted) {
            part.faults.retain(|fault| !is_refuted(fault));
            part.remark = replaced_by.map(Remark::ReplacedBy);
        }
    }
    if !outcome.has_a_change {
        judge_without_a_change(part, table);
    }
}

impl Rows {
    /// The same rows and perhaps more, named by only some of the columns.
    fn by(&self, is_kept: impl Fn(&str) -> bool) -> Self {
        Self {
            table: self.table.clone(),
            key: self.key.iter().filter(|(column, _)| is_kept(column)).cloned().collect(),
        }
    }
}

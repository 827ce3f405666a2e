//! The replay of the statements on one table.

use std::collections::{BTreeMap, HashMap, HashSet};

use bigdecimal::Zero;

use super::cell::Cell;
use crate::state::changes::finder::{RowFinder, claimed_key, stored_key};
use crate::state::changes::rows::{Change, TableChanges};
use crate::state::claims::field::{Field, Test};
use crate::state::claims::part::Part;
use crate::state::claims::{Claim, Effect, Rows, Sql};
use crate::state::codes::Reason;
use crate::state::run::accounting::Explained;
use crate::state::values::json::Json;
use crate::state::values::stored::Stored;

/// What the replay shows about one part. Parts are known by their index among the table's.
#[derive(Default)]
pub(super) struct Outcome {
    pub(super) has_a_change: bool,
    /// It wrote some row, and each row that it wrote ended as the replay says.
    pub(super) is_borne_out: bool,
    /// The next part that wrote one of its rows.
    pub(super) replaced_by: Option<usize>,
    /// A value that it was the last to write is not there.
    pub(super) fault: Option<Reason>,
}

/// The copy of one changed row.
#[derive(Default)]
struct Row<'a> {
    /// `None` while there is no such row.
    cells: Option<Vec<Cell<'a>>>,
    /// The part that last wrote each column.
    last_writers: BTreeMap<usize, usize>,
    /// Every part that wrote the row, in order.
    writers: Vec<usize>,
    was_inserted: bool,
}

/// What the updates of the run set one column to.
#[derive(Default)]
struct Assigned {
    literals: HashSet<String>,
    has_other_values: bool,
}

pub(super) struct TableReplay<'a, 'f, 'c> {
    table: &'a TableChanges,
    finder: &'f mut RowFinder<'c>,
    assigned: HashMap<usize, Assigned>,
    rows: Vec<Row<'a>>,
    outcomes: Vec<Outcome>,
}

impl<'a, 'f, 'c> TableReplay<'a, 'f, 'c> {
    pub(super) fn run(
        table: &'a TableChanges,
        parts: &[&'a Part],
        finder: &'f mut RowFinder<'c>,
    ) -> (Vec<Explained>, Vec<Outcome>) {
        let as_before = |change: &'a Change| Row {
            cells: change.before.as_ref().map(|cells| cells.iter().map(Cell::Before).collect()),
            ..Row::default()
        };
        let mut replay = Self {
            table,
            finder,
            assigned: assigned_by(parts, table),
            rows: table.rows.iter().map(as_before).collect(),
            outcomes: parts.iter().map(|_| Outcome::default()).collect(),
        };
        for (number, part) in parts.iter().enumerate() {
            match &part.claim {
                Claim::Sql(claim) if part.is_an_update() => replay.update(number, claim, part),
                Claim::Sql(Sql::Absent { rows, .. } | Sql::Bulk { rows, effect: Effect::Delete }) => {
                    replay.delete(number, rows);
                }
                Claim::Sql(claim) => replay.insert(number, claim, part),
                Claim::Witness(_) => {}
            }
        }
        replay.finish()
    }

    fn update(&mut self, number: usize, claim: &'a Sql, part: &Part) {
        let table = self.table;
        let shows_the_update = |change: &Change| {
            let holds =
                |field: &Field| table.index_of(&field.column).is_none_or(|at| field.holds(&change.latest()[at]));
            claim.fields().iter().all(holds)
        };
        for row in self.meeting(claim.rows(), shows_the_update) {
            self.rows[row].writers.push(number);
            for field in claim.fields() {
                self.write(number, row, &field.column, |cell| cell.assign(field));
            }
            self.set_clocks(number, row, part);
        }
    }

    fn delete(&mut self, number: usize, rows: &Rows) {
        for row in self.meeting(rows, |change| change.after.is_none()) {
            let row = &mut self.rows[row];
            (row.cells, row.was_inserted) = (None, false);
            row.last_writers.clear();
            row.writers.push(number);
            self.outcomes[number].has_a_change = true;
        }
    }

    fn insert(&mut self, number: usize, claim: &'a Sql, part: &Part) {
        let Some(row) = self.row_for_an_insert(claim) else {
            // `REPLACE` writes over a row that is there.
            if matches!(claim, Sql::Row { .. }) {
                self.update(number, claim, part);
            }
            return;
        };
        let omitted = |index| if self.table.starts_empty(index) { Cell::Empty } else { Cell::Default };
        self.rows[row].cells = Some((0..self.table.columns.len()).map(omitted).collect());
        self.rows[row].was_inserted = true;
        self.rows[row].writers.push(number);
        self.outcomes[number].has_a_change = true;
        for (column, value) in values_of(claim) {
            self.write(number, row, column, |cell| *cell = Cell::Literal(value));
        }
        self.set_clocks(number, row, part);
    }

    fn set_clocks(&mut self, number: usize, row: usize, part: &Part) {
        for column in part.clocks() {
            self.write(number, row, column, |cell| *cell = Cell::Clock);
        }
    }

    fn write(&mut self, number: usize, row: usize, column: &str, edit: impl FnOnce(&mut Cell<'a>)) {
        let (change, row) = (&self.table.rows[row], &mut self.rows[row]);
        let Some((index, cells)) = self.table.index_of(column).zip(row.cells.as_mut()) else { return };
        edit(&mut cells[index]);
        row.last_writers.insert(index, number);
        self.outcomes[number].has_a_change |= change.touches(index);
    }

    /// The changed rows that have these values in the columns which no update writes.
    fn candidates(&mut self, rows: &Rows) -> Vec<usize> {
        let is_stable = |column: &str| self.table.index_of(column).is_some_and(|at| !self.assigned.contains_key(&at));
        let hits = self.finder.find(&rows.by(is_stable)).map(|found| found.hits).unwrap_or_default();
        hits.into_iter().map(|hit| hit.row).collect()
    }

    /// The rows that meet a condition now. Where it asks for a value that is not known, `by_its_end` decides.
    fn meeting(&mut self, rows: &Rows, by_its_end: impl Fn(&Change) -> bool) -> Vec<usize> {
        let mut found = self.candidates(rows);
        found.retain(|&row| {
            let Some(cells) = &self.rows[row].cells else { return false };
            rows.key.iter().all(|(column, wanted)| {
                let Some(index) = self.table.index_of(column) else { return by_its_end(&self.table.rows[row]) };
                let is_found_by_it = !self.assigned.contains_key(&index);
                let known = cells[index].equals(wanted, &self.table.columns[index]);
                known.unwrap_or_else(|| is_found_by_it || by_its_end(&self.table.rows[row]))
            })
        });
        found
    }

    /// The row that an INSERT became: of those that are not there yet, the one that updates changed least.
    fn row_for_an_insert(&mut self, claim: &Sql) -> Option<usize> {
        let mut candidates = self.candidates(claim.rows());
        candidates.retain(|&row| self.rows[row].cells.is_none() && !self.has_outlived_a_delete(row, claim));
        let scored = candidates.into_iter().filter_map(|row| Some((self.updates_needed(claim.rows(), row)?, row)));
        scored.min().map(|(_, row)| row)
    }

    /// How many of a row's values differ from these. `None` if no update could have written one of them.
    fn updates_needed(&self, inserted: &Rows, row: usize) -> Option<usize> {
        let now = self.table.rows[row].after.as_ref()?;
        let mut count = 0;
        for (column, value) in &inserted.key {
            let Some(index) = self.table.index_of(column) else { continue };
            let stored = stored_key(&now[index], &self.table.columns[index]);
            if stored != claimed_key(value, &self.table.columns[index]) {
                self.assigned
                    .get(&index)
                    .filter(|column| column.has_other_values || column.literals.contains(&stored))?;
                count += 1;
            }
        }
        Some(count)
    }

    /// A new row may get the key of a deleted one. But then it has none of that row's values that the INSERT left out.
    fn has_outlived_a_delete(&self, row: usize, insert: &Sql) -> bool {
        let Change { before: Some(before), after: Some(now) } = &self.table.rows[row] else { return false };
        let given: Vec<usize> = values_of(insert).filter_map(|(column, _)| self.table.index_of(column)).collect();
        let is_left_over = |index: usize| {
            let is_empty = now[index] == Stored::Null || now[index].number().is_some_and(|number| number.is_zero());
            self.table.starts_empty(index) && !given.contains(&index) && !is_empty && now[index] == before[index]
        };
        matches!(insert, Sql::Bulk { .. }) && (0..now.len()).any(is_left_over)
    }

    fn finish(mut self) -> (Vec<Explained>, Vec<Outcome>) {
        let (mut explained, mut refuted) = (Vec::new(), Vec::<&usize>::new());
        for (row, change) in self.rows.iter().zip(&self.table.rows) {
            let mut has_ended_so = row.cells.is_some() == change.after.is_some();
            for (index, &writer) in &row.last_writers {
                let Some((cells, now)) = row.cells.as_ref().zip(change.after.as_ref()) else { break };
                let before = change.before.as_ref().map(|cells| &cells[*index]);
                if let Some(fault) = cells[*index].difference(&self.table.columns[*index].name, before, &now[*index]) {
                    self.outcomes[writer].fault.get_or_insert(fault);
                    has_ended_so = false;
                }
            }
            for (position, &writer) in row.writers.iter().enumerate() {
                let outcome = &mut self.outcomes[writer];
                outcome.is_borne_out = true;
                outcome.replaced_by = outcome.replaced_by.or(row.writers.get(position + 1).copied());
            }
            refuted.extend(row.writers.iter().filter(|_| !has_ended_so));
            explained.push(Explained {
                whole: if change.after.is_some() { row.was_inserted } else { row.cells.is_none() },
                is_named: !row.writers.is_empty(),
                columns: row.last_writers.keys().copied().collect(),
            });
        }
        for &writer in refuted {
            self.outcomes[writer].is_borne_out = false;
        }
        (explained, self.outcomes)
    }
}

fn assigned_by(parts: &[&Part], table: &TableChanges) -> HashMap<usize, Assigned> {
    let mut assigned: HashMap<usize, Assigned> = HashMap::new();
    for part in parts.iter().filter(|part| part.is_an_update()) {
        let Claim::Sql(claim) = &part.claim else { continue };
        for field in claim.fields() {
            let Some(index) = table.index_of(&field.column) else { continue };
            let column = assigned.entry(index).or_default();
            column.has_other_values |= field.test != Test::Equals;
            column.literals.insert(claimed_key(&field.value, &table.columns[index]));
        }
        for index in part.clocks().iter().filter_map(|column| table.index_of(column)) {
            assigned.entry(index).or_default().has_other_values = true;
        }
    }
    assigned
}

fn values_of(insert: &Sql) -> impl Iterator<Item = (&str, &Json)> {
    let key = insert.rows().key.iter().map(|(column, value)| (&**column, value));
    key.chain(insert.fields().iter().map(|field| (&*field.column, &field.value)))
}

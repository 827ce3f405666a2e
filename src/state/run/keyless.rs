//! In a table with no key, an update looks like one row going and another coming. The claims join the two.

use std::collections::{HashMap, HashSet};

use super::step::Step;
use crate::state::changes::finder::{Found, RowFinder, stored_key};
use crate::state::changes::rows::{Changes, TableChanges};
use crate::state::claims::part::Part;
use crate::state::claims::{Claim, Effect, Sql};

/// The two versions of one row, by their indexes among a table's changes.
struct Pair {
    removed: usize,
    added: usize,
}

/// The added rows that are not yet paired, by their values in the columns that an UPDATE does not write.
type AddedRows = HashMap<Vec<String>, Vec<usize>>;

#[derive(Default)]
struct Pairing {
    /// By table and written columns, so that a run of many statements indexes a table once.
    added: HashMap<(usize, Vec<usize>), AddedRows>,
    /// The removed rows that have taken one of those, by table and row.
    paired: HashSet<(usize, usize)>,
}

pub(super) fn pair_rows(steps: &[Step], changes: &mut Changes) {
    let (mut finder, mut pairing) = (RowFinder::new(changes), Pairing::default());
    let mut pairs = Vec::new();
    for part in steps.iter().flat_map(|step| &step.parts) {
        if let Claim::Sql(claim @ (Sql::Row { rows, .. } | Sql::Bulk { rows, effect: Effect::Update(_) })) = &part.claim
            && finder.table_of(rows).is_some_and(|table| changes.tables[table].key.is_empty())
            && let Some(found) = finder.find(rows)
        {
            let own = pairing.pairs_for(part, claim, &found, &changes.tables[found.table]);
            pairs.extend(own.into_iter().map(|pair| (found.table, pair)));
        }
    }
    for (table, Pair { removed, added }) in pairs {
        let rows = &mut changes.tables[table].rows;
        if rows[removed].after.is_none() && rows[added].before.is_none() {
            rows[removed].after = rows[added].after.take();
        }
    }
    for table in &mut changes.tables {
        table.rows.retain(|change| change.before.is_some() || change.after.is_some());
    }
}

impl Pairing {
    fn pairs_for(&mut self, part: &Part, claim: &Sql, found: &Found, table: &TableChanges) -> Vec<Pair> {
        match found.hits[..] {
            [one, other] if one.before != other.before => {
                let (removed, added) = if one.before { (one.row, other.row) } else { (other.row, one.row) };
                vec![Pair { removed, added }]
            }
            [_, ..] if part.is_an_update() => self.by_other_columns(part, claim, found, table),
            _ => Vec::new(),
        }
    }

    /// Pairs each row that met an UPDATE's condition with an added one that is the same where the UPDATE did not write.
    fn by_other_columns(&mut self, part: &Part, claim: &Sql, found: &Found, table: &TableChanges) -> Vec<Pair> {
        let written = claim.fields().iter().map(|field| &field.column).chain(part.clocks());
        let written: Vec<usize> = written.filter_map(|column| table.index_of(column)).collect();
        let the_rest = |row: usize| -> Vec<String> {
            let cells = table.rows[row].latest().iter().zip(&table.columns).enumerate();
            let others = cells.filter(|(index, _)| !written.contains(index));
            others.map(|(_, (cell, column))| stored_key(cell, column)).collect()
        };
        let added = self.added.entry((found.table, written.clone())).or_insert_with(|| {
            let mut added = AddedRows::new();
            for row in (0..table.rows.len()).filter(|row| table.rows[*row].is_added()) {
                added.entry(the_rest(row)).or_default().push(row);
            }
            added
        });
        let mut pairs = Vec::new();
        for removed in found.hits.iter().filter(|hit| hit.before).map(|hit| hit.row) {
            if !self.paired.contains(&(found.table, removed))
                && let Some(added) = added.get_mut(&the_rest(removed)).and_then(Vec::pop)
            {
                self.paired.insert((found.table, removed));
                pairs.push(Pair { removed, added });
            }
        }
        pairs
    }
}

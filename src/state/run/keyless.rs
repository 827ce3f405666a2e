//! In a table with no key, an update looks like one row going and another coming. The claims join the two.

use std::collections::HashMap;

use super::step::Step;
use crate::state::changes::finder::{Found, RowFinder, stored_key};
use crate::state::changes::rows::{Changes, TableChanges};
use crate::state::claims::part::Part;
use crate::state::claims::{Claim, Effect, Sql};
use crate::state::values::stored::Stored;

/// The two versions of one row, by their indexes among a table's changes.
struct Pair {
    removed: usize,
    added: usize,
}

pub(super) fn pair_rows(steps: &[Step], changes: &mut Changes) {
    let mut finder = RowFinder::new(changes);
    let mut pairs = Vec::new();
    for part in steps.iter().flat_map(|step| &step.parts) {
        if let Claim::Sql(claim @ (Sql::Row { rows, .. } | Sql::Bulk { rows, effect: Effect::Update(_) })) = &part.claim
            && finder.table_of(rows).is_some_and(|table| changes.tables[table].key.is_empty())
            && let Some(found) = finder.find(rows)
        {
            let own = pairs_for(part, claim, &found, &changes.tables[found.table]);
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

fn pairs_for(part: &Part, claim: &Sql, found: &Found, table: &TableChanges) -> Vec<Pair> {
    match found.hits[..] {
        [one, other] if one.before != other.before => {
            let (removed, added) = if one.before { (one.row, other.row) } else { (other.row, one.row) };
            vec![Pair { removed, added }]
        }
        [_, ..] if part.update.is_some() => pairs_by_other_columns(part, claim, found, table),
        _ => Vec::new(),
    }
}

/// Pairs each row that met an UPDATE's condition with an added one that is the same where the UPDATE did not write.
fn pairs_by_other_columns(part: &Part, claim: &Sql, found: &Found, table: &TableChanges) -> Vec<Pair> {
    let written = claim.fields().iter().map(|field| &field.column).chain(part.clocks());
    let written: Vec<usize> = written.filter_map(|column| table.index_of(column)).collect();
    let the_rest = |cells: &[Stored]| -> Vec<String> {
        let others = cells.iter().zip(&table.columns).enumerate().filter(|(index, _)| !written.contains(index));
        others.map(|(_, (cell, column))| stored_key(cell, column)).collect()
    };
    let mut added: HashMap<Vec<String>, Vec<usize>> = HashMap::new();
    for (row, change) in table.rows.iter().enumerate().filter(|(_, change)| change.is_added()) {
        added.entry(the_rest(change.latest())).or_default().push(row);
    }
    let removed = found.hits.iter().filter(|hit| hit.before).map(|hit| hit.row);
    removed
        .filter_map(|removed| {
            Some(Pair { removed, added: added.get_mut(&the_rest(table.rows[removed].latest()))?.pop()? })
        })
        .collect()
}

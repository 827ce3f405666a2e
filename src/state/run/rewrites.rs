//! A store shows only a row's last state, so a verified later claim excuses what it overwrote.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use compact_str::CompactString;

use super::step::Step;
use crate::state::claims::field::{Field, Test};
use crate::state::claims::part::{Part, Remark};
use crate::state::claims::{Claim, Effect, Rows, Sql};
use crate::state::codes::{self, DifferingMember, Reason, Status};
use crate::state::values::json::Json;

/// What verified later steps say about one row, each with the nearest step that says it.
#[derive(Default)]
struct RowWrites {
    deleted: Option<u64>,
    written: Option<u64>,
    columns: HashMap<CompactString, ColumnWrites>,
}

/// The nearest later step that wrote a column, or one member of the JSON object in it.
#[derive(Default)]
struct ColumnWrites {
    whole: Option<u64>,
    /// The members that a `matches` claim gave.
    matched: HashMap<CompactString, u64>,
    /// The members that a `contains` claim gave. Such a call may only have appended to the lists in them.
    contained: HashMap<CompactString, u64>,
}

/// What verified later statements did somewhere in one table.
#[derive(Default)]
struct TableWrites {
    removed_rows: bool,
    added_rows: bool,
    columns: HashSet<CompactString>,
}

#[derive(Default)]
struct LaterWrites {
    rows: HashMap<String, RowWrites>,
    /// By table and by whether the claims were bulk ones, which name no single row.
    tables: HashMap<(CompactString, bool), TableWrites>,
}

/// Removes each fault that a verified later step explains. The steps are walked from the last to the first.
pub(crate) fn excuse(steps: &mut [Step]) {
    let parts = || steps.iter().flat_map(|step| &step.parts);
    if parts().all(|part| part.faults.is_empty()) || parts().all(|part| !part.faults.is_empty()) {
        return;
    }
    // Only the rows with a fault are followed. Their hashes take far less memory than their names.
    let hasher = RandomState::new();
    let faulty = parts().filter(|part| !part.faults.is_empty()).filter_map(row_of);
    let faulty: HashSet<u64> = faulty.map(|rows| hasher.hash_one(rows.identity())).collect();
    let has_bulk_claims = parts().any(|part| matches!(part.claim, Claim::Sql(Sql::Bulk { .. })));

    let mut later = LaterWrites::default();
    for step in steps.iter_mut().rev() {
        // The statements of one call follow each other. Other parts of one step do not excuse each other.
        let at_once = if step.is_a_script { 1 } else { step.parts.len().max(1) };
        for parts in step.parts.chunks_mut(at_once).rev() {
            for part in parts.iter_mut().filter(|part| !part.faults.is_empty()) {
                later.excuse(part);
            }
            for part in parts.iter().filter(|part| part.faults.is_empty()) {
                let name = row_of(part).map(Rows::identity);
                if let Some(name) = name.filter(|name| faulty.contains(&hasher.hash_one(name))) {
                    later.rows.entry(name).or_default().note(part, step.seq);
                }
                if has_bulk_claims {
                    later.note_in_table(part);
                }
            }
        }
    }
}

pub(super) fn row_of(part: &Part) -> Option<&Rows> {
    match &part.claim {
        Claim::Sql(Sql::Row { rows, .. }) => Some(rows),
        Claim::Sql(Sql::Absent { rows, filter }) if filter.is_empty() => Some(rows),
        _ => None,
    }
}

impl LaterWrites {
    fn excuse(&self, part: &mut Part) {
        if let Some(row) = row_of(part).and_then(|rows| self.rows.get(&rows.identity())) {
            part.faults.retain(|fault| {
                let by = row.overwriter(fault).or(row.deleted).filter(|_| fault.code.status != Status::Incomplete);
                part.remark = part.remark.or(by.map(Remark::ReplacedBy));
                by.is_none()
            });
        }
        if part.status().is_contradicted() && part.faults.iter().all(|fault| self.may_have_overwritten(part, fault)) {
            let fault = "A later statement may have changed the same rows, so this one cannot be checked";
            part.faults = vec![codes::STATEMENT_NOT_CHECKABLE.because(fault)];
        }
    }

    fn note_in_table(&mut self, part: &Part) {
        let Claim::Sql(claim) = &part.claim else { return };
        let table = self.tables.entry((claim.tables()[0].into(), matches!(claim, Sql::Bulk { .. }))).or_default();
        table.removed_rows |= matches!(claim, Sql::Absent { .. } | Sql::Bulk { effect: Effect::Delete, .. });
        table.added_rows |= matches!(claim, Sql::Row { .. } | Sql::Bulk { effect: Effect::Insert { .. }, .. });
        table.columns.extend(claim.fields().iter().map(|field| field.column.clone()));
    }

    /// Where either claim names no single row, it cannot be told whether both are about the same one.
    fn may_have_overwritten(&self, part: &Part, fault: &Reason) -> bool {
        let Claim::Sql(claim @ (Sql::Row { rows, .. } | Sql::Absent { rows, .. } | Sql::Bulk { rows, .. })) =
            &part.claim
        else {
            return false;
        };
        let kinds: &[bool] = if matches!(claim, Sql::Bulk { .. }) { &[true, false] } else { &[true] };
        kinds.iter().filter_map(|is_bulk| self.tables.get(&(rows.table.clone(), *is_bulk))).any(|later| {
            let mut columns = rows.key.iter().map(|(column, _)| column).chain(&fault.field);
            let could_undo = if fault.code.status == Status::Missing {
                later.removed_rows
            } else {
                // A row that was added since may meet a bulk claim's condition, and lack its values.
                (fault.field.is_none() || matches!(claim, Sql::Bulk { .. })) && later.added_rows
            };
            could_undo || columns.any(|column| later.columns.contains(column))
        })
    }
}

impl RowWrites {
    fn note(&mut self, part: &Part, seq: u64) {
        let Claim::Sql(Sql::Row { fields, .. }) = &part.claim else {
            self.deleted = Some(seq);
            return;
        };
        self.written = Some(seq);
        for field in fields {
            self.columns.entry(field.column.clone()).or_default().note(field, seq);
        }
    }

    fn overwriter(&self, fault: &Reason) -> Option<u64> {
        match &fault.field {
            Some(column) if fault.code == codes::VALUE_MISMATCH => self.columns.get(column)?.overwriter(fault),
            _ => self.written.filter(|_| fault.code == codes::ROW_PRESENT_WHEN_FORBIDDEN),
        }
    }
}

impl ColumnWrites {
    fn note(&mut self, field: &Field, seq: u64) {
        let members = field.value.members().into_iter().flatten().map(|(name, _)| (name.into(), seq));
        match field.test {
            Test::Contains => self.contained.extend(members),
            Test::Matches if matches!(field.value, Json::Object(_)) => self.matched.extend(members),
            Test::Equals | Test::Matches | Test::Adds(_) => self.whole = Some(seq),
        }
    }

    /// A fault in a JSON object is explained only if each member that differs was overwritten.
    fn overwriter(&self, fault: &Reason) -> Option<u64> {
        self.whole.or_else(|| fault.members.as_deref()?.iter().map(|member| self.overwriter_of(member)).min()?)
    }

    /// A `contains` claim never shows that an item was removed from a list, so it cannot explain a missing one.
    fn overwriter_of(&self, member: &DifferingMember) -> Option<u64> {
        let contained = self.contained.get(&member.name).filter(|_| !member.lacks_an_item);
        self.matched.get(&member.name).into_iter().chain(contained).min().copied()
    }
}

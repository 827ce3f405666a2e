//! A store shows only a row's last state, so a verified later claim excuses what it overwrote.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use compact_str::CompactString;

use super::step::Step;
use crate::state::claims::field::{Field, Test};
use crate::state::claims::part::{Part, Remark};
use crate::state::claims::{Claim, Effect, Rows, Sql};
use crate::state::codes::{self, Extent, Reason, Status};
use crate::state::values::json::Json;

/// What verified later steps say about one row, each with the nearest step that says it.
#[derive(Default)]
struct LaterOfRow {
    deleted: Option<u64>,
    written: Option<u64>,
    columns: HashMap<CompactString, LaterOfColumn>,
}

#[derive(Default)]
struct LaterOfColumn {
    whole: Option<u64>,
    /// The members of a JSON object that were written, where the others may have stayed.
    members: HashMap<CompactString, u64>,
    /// The lengths of the lists of objects that were written. One that is as long as the stored list replaced it.
    lists: HashMap<usize, u64>,
}

/// What verified later statements did somewhere in one table.
#[derive(Default)]
struct LaterOfTable {
    removed_rows: bool,
    added_rows: bool,
    columns: HashSet<CompactString>,
}

#[derive(Default)]
struct Later {
    rows: HashMap<String, LaterOfRow>,
    /// By table and by whether the claims were bulk ones, which name no single row.
    tables: HashMap<(CompactString, bool), LaterOfTable>,
}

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

    let mut later = Later::default();
    for step in steps.iter_mut().rev() {
        // The statements of one call follow each other. Other parts of one step do not excuse each other.
        let at_once = if step.is_a_script { 1 } else { step.parts.len().max(1) };
        for parts in step.parts.chunks_mut(at_once).rev() {
            for part in parts.iter_mut().filter(|part| !part.faults.is_empty()) {
                later.excuse(part);
            }
            for part in parts.iter().filter(|part| part.faults.is_empty()) {
                if let Some(name) =
                    row_of(part).map(Rows::identity).filter(|name| faulty.contains(&hasher.hash_one(name)))
                {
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

impl Later {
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
                fault.field.is_none() && later.added_rows
            };
            could_undo || columns.any(|column| later.columns.contains(column))
        })
    }
}

impl LaterOfRow {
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

impl LaterOfColumn {
    fn note(&mut self, field: &Field, seq: u64) {
        match (&field.test, &field.value) {
            (Test::Contains | Test::Matches, Json::Object(members)) => {
                self.members.extend(members.iter().map(|(name, _)| (name.clone(), seq)));
            }
            (Test::Contains, Json::Array(items)) if items.iter().all(|item| matches!(item, Json::Object(_))) => {
                self.lists.extend((!items.is_empty()).then_some((items.len(), seq)));
            }
            (Test::Contains, _) => {}
            (Test::Equals | Test::Matches | Test::Adds(_), _) => self.whole = Some(seq),
        }
    }

    fn overwriter(&self, fault: &Reason) -> Option<u64> {
        self.whole.or_else(|| match fault.extent.as_deref()? {
            Extent::Members(names) => names.iter().map(|name| self.members.get(name).copied()).min()?,
            Extent::Items(length) => self.lists.get(length).copied(),
        })
    }
}

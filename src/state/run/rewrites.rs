//! A store shows only a row's last state, so a verified later claim excuses what it overwrote.

use std::collections::HashMap;

use crate::state::claims::{Claim, Rows, Sql};
use crate::state::codes::{self, Status};
use crate::state::run::step::{Part, Step};
use crate::state::values::json::Json;

/// The table, and each key column with the text of its value.
type RowName = (String, Vec<(String, Option<String>)>);

/// What verified later steps say about one row, each with the nearest step that says it.
#[derive(Default)]
struct Later {
    deleted: Option<u64>,
    written: Option<u64>,
    fields: HashMap<String, u64>,
}

pub(crate) fn excuse(steps: &mut [Step]) {
    let doubted = steps.iter().flat_map(|step| &step.parts).filter(|part| !part.faults.is_empty());
    let mut rows: HashMap<RowName, Later> =
        doubted.filter_map(|part| Some((row_of(part)?, Later::default()))).collect();
    if rows.is_empty() {
        return;
    }
    for step in steps.iter_mut().rev() {
        let names: Vec<_> = step.parts.iter().map(row_of).collect();
        for (part, name) in step.parts.iter_mut().zip(&names) {
            if let Some(later) = name.as_ref().and_then(|name| rows.get(name)) {
                later.excuse(part);
            }
        }
        // Only now, because the parts of one step do not excuse each other.
        for (part, name) in step.parts.iter().zip(&names).filter(|(part, _)| part.faults.is_empty()) {
            if let Some(later) = name.as_ref().and_then(|name| rows.get_mut(name)) {
                later.note(part, step.seq);
            }
        }
    }
}

fn row_of(part: &Part) -> Option<RowName> {
    let Rows { table, key } = match &part.claim {
        Claim::Sql(Sql::Row { rows, .. }) => rows,
        Claim::Sql(Sql::Absent { rows, filter }) if filter.is_empty() => rows,
        _ => return None,
    };
    let text = |value: &Json| (*value != Json::Null).then(|| value.text());
    Some((table.clone(), key.iter().map(|(column, value)| (column.clone(), text(value))).collect()))
}

impl Later {
    fn note(&mut self, part: &Part, seq: u64) {
        if let Claim::Sql(Sql::Row { fields, .. }) = &part.claim {
            self.written = Some(seq);
            self.fields.extend(fields.iter().map(|(field, _)| (field.clone(), seq)));
        } else {
            self.deleted = Some(seq);
        }
    }

    fn excuse(&self, part: &mut Part) {
        part.faults.retain(|fault| {
            let rewritten = match &fault.field {
                Some(field) if fault.code == codes::VALUE_MISMATCH => self.fields.get(field).copied(),
                _ => self.written.filter(|_| fault.code == codes::ROW_PRESENT_WHEN_FORBIDDEN),
            };
            let by = rewritten.or(self.deleted).filter(|_| fault.code.status != Status::Incomplete);
            part.replaced_by = part.replaced_by.or(by);
            by.is_none()
        });
    }
}

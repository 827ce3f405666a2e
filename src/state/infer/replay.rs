//! The events and the registry with which an ordinary check replays the inferred rows.

use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::collections::{BTreeMap, HashMap};

use serde_json::json;

use super::entry::{Entry, about, pointer};
use super::mapping::{Bound, Row, Unit};
use crate::state::logs::events;
use crate::state::values::json::Json;
use crate::support::canonical::pretty;

/// Units of one row become one, in the place of the first: a store shows only the last state.
pub(super) fn fold<'a>(units: impl Iterator<Item = (&'a str, Unit<'a>)>) -> Vec<(&'a str, Unit<'a>)> {
    let (mut folded, mut places) = (Vec::<(_, Unit<'_>)>::new(), HashMap::new());
    for (tool, unit) in units {
        let Ok(mut row) = unit else {
            folded.push((tool, unit));
            continue;
        };
        let key: Vec<_> = row.key.iter().map(|(column, given)| (*column, given.value.text())).collect();
        match places.entry((&row.table.name, key)) {
            Vacant(place) => {
                place.insert(folded.len());
                folded.push((tool, Ok(row)));
            }
            Occupied(place) => {
                let earlier = &mut folded[*place.get()];
                for field in earlier.1.iter().flat_map(|earlier| &earlier.fields) {
                    if !row.is_deleted && row.fields.iter().all(|(column, _)| *column != field.0) {
                        row.fields.push(*field);
                    }
                }
                *earlier = (tool, Ok(row));
            }
        }
    }
    folded
}

/// The registry's text and the events' text, with one call for each row.
pub(super) fn pair<'a>(workflow: &str, rows: impl Iterator<Item = &'a Row<'a>>) -> (String, String) {
    let (mut entries, mut lines) = (BTreeMap::new(), String::new());
    let object = |bound: &Bound<'_>| {
        Json::Object(bound.iter().map(|(name, given)| ((*name).into(), given.value.clone())).collect())
    };
    for (seq, row) in rows.enumerate() {
        let columns: Vec<_> = row.key.iter().map(|(column, _)| *column).collect();
        let number = entries.len();
        let entry = entries.entry((&row.table.name, row.is_deleted, columns)).or_insert_with_key(|(.., columns)| {
            let key: Vec<_> = columns.iter().map(|column| pointer(Some("key"), column)).collect();
            let (verification, template) = about(row, &key, json!({ "pointer": "/fields" }));
            Entry { tool_id: format!("quick:{number}"), effect_description_template: template, verification }
        });
        let params = format_args!(r#"{{"key":{},"fields":{}}}"#, object(&row.key), object(&row.fields));
        events::write_call(&mut lines, workflow, seq, &entry.tool_id, params);
    }
    (pretty(&entries.into_values().collect::<Vec<_>>()), lines)
}

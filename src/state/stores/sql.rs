//! Reading SQL claims in sets from one snapshot, and judging the rows that come back.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::time::Duration;

use bigdecimal::BigDecimal;
use rayon::prelude::*;

use super::query::{Bound, Column, Dialect, Query, Tables, split_name};
use crate::state::claims::field::Field;
use crate::state::claims::{Effect, Expect, Operator, Sql};
use crate::state::codes::{self, Reason};
use crate::state::values::json::decimal;
use crate::state::values::stored::{DOUBLE_DIGITS, Stored};
use crate::support::error::Result;
use crate::support::host::Host;

#[cfg(any(feature = "mysql", feature = "postgres"))]
pub(super) const CONNECT_LIMIT: Duration = Duration::from_mins(1);
pub(super) const QUERY_LIMIT: Duration = Duration::from_mins(10);
/// Bounds the memory of one batch of claims, and the time between two looks at Ctrl-C.
const BATCH_SIZE: usize = 8192;
/// From this many queries on, a table with no index for them is read once for all, by a join.
pub(super) const WORTH_A_JOIN: usize = 16;

pub(super) type Rows = Result<Vec<Vec<Stored>>, String>;

/// Takes a row, encoded as [`row`](super::row) describes.
pub(super) type TakeRow<'a> = &'a mut dyn FnMut(&[u8]) -> ControlFlow<()>;

/// A read-only connection. Its errors are the store's own words.
pub(super) trait Session {
    fn dialect(&self) -> &'static Dialect;

    /// Begins a read-only transaction, in which every query sees the same state.
    fn begin(&mut self) -> Result<(), String>;

    /// Like [`begin`](Self::begin), for a reading so long that writers must not wait for it.
    fn begin_long(&mut self) -> Result<(), String> {
        self.begin()
    }

    fn end(&mut self);

    /// A name that only this database has. It is asked for outside a transaction.
    fn identity(&mut self) -> Result<String, String>;

    fn columns(&mut self, schema: Option<&str>, table: &str) -> Result<Vec<Column>, String>;

    /// Passes every row of the table to `take`. The table's name is already quoted.
    fn scan(&mut self, table: &str, columns: &[Column], take: TakeRow<'_>) -> Result<(), String>;

    /// Returns an answer for each query. The queries share one text and differ in their values.
    fn select(&mut self, queries: &[&Query]) -> Vec<Rows>;
}

pub(super) fn read(
    session: &mut dyn Session,
    begun: &Result<(), String>,
    claims: &mut [(&Sql, &mut Vec<Reason>)],
    host: &dyn Host,
) -> Result<()> {
    let dialect = session.dialect();
    let mut tables = Tables::new();
    for table in claims.iter().flat_map(|(claim, _)| claim.tables()) {
        let (schema, name) = split_name(table);
        tables.entry(table).or_insert_with(|| begun.clone().and_then(|()| session.columns(schema, name)));
    }
    for batch in claims.chunks_mut(BATCH_SIZE) {
        host.keep_going()?;
        let queries: Vec<_> =
            batch.par_iter().with_min_len(256).map(|(claim, _)| dialect.query(claim, &tables)).collect();
        let answers = answer(session, &queries);
        batch.par_iter_mut().zip(queries).zip(answers).with_min_len(256).for_each(
            |(((claim, faults), query), rows)| {
                **faults = match query.and_then(|query| Ok((query, rows?))) {
                    Ok((query, rows)) => judge(claim, &query, &rows),
                    Err(error) => {
                        vec![codes::CONNECTOR_ERROR.because(format!("The database could not be read: {error}"))]
                    }
                };
            },
        );
    }
    Ok(())
}

fn answer(session: &mut dyn Session, queries: &[Result<Query, String>]) -> Vec<Rows> {
    let mut alike: HashMap<_, Vec<(usize, &Query)>> = HashMap::new();
    for (index, query) in queries.iter().enumerate() {
        if let Ok(query) = query {
            alike.entry((&query.sql, query.needs_every_row)).or_default().push((index, query));
        }
    }
    let mut answers = vec![Err(String::new()); queries.len()];
    for mut group in alike.into_values() {
        // In the order of their keys, lookups touch each page of an index once. Equal ones are asked once.
        let order = |one: &Query, other: &Query| one.values.iter().map(rank).cmp(other.values.iter().map(rank));
        group.sort_unstable_by(|(_, one), (_, other)| order(one, other));
        let repeats: Vec<_> = group.chunk_by(|(_, one), (_, other)| order(one, other).is_eq()).collect();
        let distinct: Vec<_> = repeats.iter().map(|same| same[0].1).collect();
        for (same, rows) in repeats.into_iter().zip(session.select(&distinct)) {
            same[1..].iter().for_each(|(index, _)| answers[*index].clone_from(&rows));
            answers[same[0].0] = rows;
        }
    }
    answers
}

fn rank(value: &Bound) -> (u8, i64, &[u8]) {
    match value {
        Bound::Null => (0, 0, &[]),
        Bound::Integer(number) => (1, *number, &[]),
        Bound::Real(number) => (2, number.to_bits().cast_signed(), &[]),
        Bound::Text(text) => (3, 0, text.as_bytes()),
        Bound::Blob(bytes) => (4, 0, bytes),
    }
}

fn judge(claim: &Sql, query: &Query, rows: &[Vec<Stored>]) -> Vec<Reason> {
    let fault = match (claim, rows) {
        (Sql::Row { .. }, []) => Some(codes::ROW_ABSENT.because("No row has this key")),
        (Sql::Row { fields, .. }, [row]) => return differences(fields, query, row),
        // A statement that changes a column of its own condition leaves no row that meets it.
        (Sql::Bulk { rows, effect: Effect::Update(fields) }, []) => {
            let changes_the_key =
                |field: &Field| rows.key.iter().any(|(column, value)| *column == field.column && *value != field.value);
            let moves_rows = fields.iter().any(changes_the_key);
            (!moves_rows).then(|| codes::ROW_ABSENT.because("No row meets the condition"))
        }
        (Sql::Bulk { effect: Effect::Update(fields), .. }, _) => {
            let mut faults_by_row = rows.iter().map(|row| differences(fields, query, row));
            return faults_by_row.find(|faults| !faults.is_empty()).unwrap_or_default();
        }
        (Sql::Bulk { effect: Effect::Insert { copies }, .. }, _) => {
            let expect = Expect { op: Operator::Gte, value: copies.to_string().into() };
            let missing =
                |_| codes::ROW_ABSENT.because(format!("There are fewer such rows than the {copies} inserted"));
            check_total(rows.iter().flatten(), &expect).err().map(missing)
        }
        (Sql::Row { .. }, _) => Some(codes::DUPLICATE_ROWS.because("More than one row has this key")),
        (Sql::Related(_), []) => Some(codes::RELATED_ROWS_ABSENT.because("There is no such row")),
        (Sql::Absent { .. } | Sql::NoOrphans { .. } | Sql::Bulk { effect: Effect::Delete, .. }, [])
        | (Sql::Related(_), _) => None,
        (Sql::Absent { .. } | Sql::Bulk { effect: Effect::Delete, .. }, _) => {
            Some(codes::ROW_PRESENT_WHEN_FORBIDDEN.because("The row is there"))
        }
        (Sql::NoOrphans { .. }, _) => Some(codes::ORPHAN_ROW_DETECTED.because("A row has no match")),
        (Sql::Aggregate { expect, .. } | Sql::JoinCount { expect, .. }, _) => {
            check_total(rows.iter().flatten(), expect).err()
        }
    };
    fault.map_or_else(Vec::new, |fault| vec![fault])
}

fn differences(fields: &[Field], query: &Query, row: &[Stored]) -> Vec<Reason> {
    let differences = fields.iter().zip(&query.fields).filter_map(|(field, index)| match index {
        Some(index) => field.difference(&row[*index], codes::VALUE_MISMATCH),
        None => Some(codes::ROW_SHAPE_MISMATCH.because(format!("The row has no column {}", field.column))),
    });
    let mut differences: Vec<_> = differences.collect();
    differences.shrink_to_fit();
    differences
}

/// Adds the values up without loss, and sets the total against the expectation.
fn check_total<'a>(values: impl Iterator<Item = &'a Stored>, expect: &Expect) -> Result<(), Reason> {
    let unusable = |what: &str| codes::RELATIONAL_SCALAR_UNUSABLE.because(format!("{what} is not a usable number"));
    let mut total = BigDecimal::default();
    let mut has_a_float = false;
    for value in values.filter(|value| **value != Stored::Null) {
        has_a_float |= value.is_a_float();
        total += value.number().ok_or_else(|| unusable("A summed value").found(value))?;
    }
    let mut wanted = decimal(&expect.value).ok_or_else(|| unusable("The expected value"))?;
    if has_a_float {
        total = total.with_prec(DOUBLE_DIGITS).normalized();
        wanted = wanted.with_prec(DOUBLE_DIGITS);
    }
    let holds = match expect.op {
        Operator::Gte => total >= wanted,
        Operator::Lte => total <= wanted,
        Operator::Eq => total == wanted,
    };
    let mismatch = || codes::RELATIONAL_EXPECTATION_MISMATCH.because(format!("The total is not {expect}"));
    if holds { Ok(()) } else { Err(mismatch().found(total.to_plain_string())) }
}

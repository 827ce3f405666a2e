//! SQLite, through the bundled library.

use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Row, Statement, params_from_iter};

use super::query::{Bound, Class, Clauses, Column, Dialect, Query};
use super::sql::{QUERY_LIMIT, Rows, Session, WORTH_A_JOIN};
use crate::state::refusal::{Refusal, RefusalCode};
use crate::state::values::json::{Json, double, integer};
use crate::state::values::stored::Stored;

const LOCK_WAIT: Duration = Duration::from_secs(15);

/// A view can recurse without end.
const MOST_SUMMED: usize = 20_000_000;

const CATALOG: &str = r#"
    WITH t AS MATERIALIZED (SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0 AND name NOT GLOB 'sqlite_*')
    SELECT t.name, '', c.name FROM t, pragma_table_xinfo(t.name) c
    UNION ALL SELECT t.name, 'PRIMARY', c.name FROM t, pragma_table_xinfo(t.name) c WHERE c.pk > 0
    UNION ALL SELECT t.name, 'index ' || i.name, c.name FROM t, pragma_index_list(t.name) i, pragma_index_info(i.name) c
    WHERE i."unique" AND NOT i.partial"#;

static DIALECT: Dialect = Dialect {
    catalog: CATALOG,
    quote: '"',
    ignores_case: true,
    sums_exactly: false,
    equals,
    output: |place, _| place.into(),
};

pub(super) struct Sqlite(Connection);

type Failure = Box<dyn std::error::Error>;

impl Sqlite {
    pub(super) fn open(file: &Path) -> Result<Self, Refusal> {
        let open = || -> Result<_, Failure> {
            // An absolute path cannot be taken for a URI or for `:memory:`.
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let connection = Connection::open_with_flags(file.canonicalize()?, flags)?;
            connection.busy_timeout(LOCK_WAIT)?;
            Ok(Self(connection))
        };
        open().map_err(|error| {
            let name = crate::state::values::prose::address(&file.to_string_lossy());
            RefusalCode::SqliteDatabaseOpenFailed
                .because(format!("cannot open {name}: {error}. Name an existing SQLite file."))
        })
    }

    fn describe(&self, table: &str) -> rusqlite::Result<Vec<Column>> {
        let everything = self.0.prepare(&format!("SELECT * FROM {}", DIALECT.table(table)))?;
        let (schema, name) = table.split_once('.').map_or((None, table), |(schema, name)| (Some(schema), name));
        let column = |column: &str| {
            // Only a table has metadata. A view's column may hold anything.
            let declared = self.0.column_metadata(schema, name, column).ok().and_then(|metadata| metadata.0);
            let type_name = declared.map(|name| name.to_string_lossy().to_uppercase()).unwrap_or_default();
            let class = match &type_name {
                name if name.contains("INT") => Class::Integer,
                name if ["CHAR", "CLOB", "TEXT"].iter().any(|word| name.contains(word)) => Class::Text,
                _ => Class::Other,
            };
            Column { name: column.into(), class, type_name }
        };
        let mut columns: Vec<_> = everything.column_names().map(column).collect();
        if !columns.iter().any(|column| column.name.eq_ignore_ascii_case("rowid")) {
            columns.push(column("rowid"));
        }
        Ok(columns)
    }

    fn scans(&self, query: &Query) -> rusqlite::Result<bool> {
        let mut plan = self.0.prepare(&format!("EXPLAIN QUERY PLAN {}", query.sql))?;
        let steps: Vec<String> =
            plan.query_map(params_from_iter(&query.values), |row| row.get(3))?.collect::<Result<_, _>>()?;
        Ok(steps.iter().any(|step| step.starts_with("SCAN") || step.contains("AUTOMATIC")))
    }

    /// Joins the table to all the queries' values, for which SQLite builds a passing index.
    fn select_together(&self, queries: &[&Query], clauses: &Clauses<'_>) -> Result<Vec<Rows>, Failure> {
        let Clauses { selected, source, limit, is_a_total } = *clauses;
        let names: String = (0..queries[0].values.len()).flat_map(|at| [", v".into(), at.to_string()]).collect();
        self.0.execute_batch(&format!(
            r#"DROP TABLE IF EXISTS temp."the keys"; CREATE TEMP TABLE "the keys" (n INTEGER PRIMARY KEY{names})"#
        ))?;
        let mut insert = self
            .0
            .prepare(&format!(r#"INSERT INTO "the keys" VALUES (NULL{})"#, ", ?".repeat(queries[0].values.len())))?;
        queries.iter().try_for_each(|query| insert.execute(params_from_iter(&query.values)).map(drop))?;

        // Like a bound value, `+k.v0` has no affinity.
        let mut pieces = source.split('?').map(String::from);
        let first = pieces.next().unwrap_or_default();
        let source = pieces.enumerate().fold(first, |text, (at, piece)| format!("{text}+k.v{at}{piece}"));
        let grouping = if is_a_total { " GROUP BY k.n" } else { "" };
        let mut statement =
            self.0.prepare(&format!(r#"SELECT {selected}, k.n FROM "the keys" k CROSS JOIN {source}{grouping}"#))?;
        let (place, mut rows, mut answers) =
            (statement.column_count() - 1, statement.query([])?, vec![Vec::new(); queries.len()]);
        while let Some(row) = rows.next()? {
            let found = &mut answers[usize::try_from(row.get::<_, i64>(place)? - 1)?];
            if limit.is_none_or(|limit| found.len() < limit) {
                keep(row, queries[0], found)?;
            }
        }
        Ok(answers.into_iter().map(Ok).collect())
    }
}

/// A column may have no affinity, so a value is sought both as text and as a number.
fn equals(place: &str, column: &Column, value: &Json, values: &mut Vec<Bound>) -> Option<String> {
    let (text, digits) = (Bound::Text(value.text()), value.numeral());
    let (bound, condition) = match (digits, digits.and_then(integer), column.class) {
        (_, Some(truth), _) if matches!(value, Json::Bool(_)) => {
            (vec![text, Bound::Integer(truth)], format!("{place} IN (?, ?)"))
        }
        // Such a column may hold the text's own bytes, or the bytes that a UUID or hex digits spell.
        (None, ..) if column.type_name.contains("BLOB") => {
            let spelt = hex::decode(value.text().replace('-', "")).map_or(Bound::Null, Bound::Blob);
            (vec![text, Bound::Blob(value.text().into()), spelt], format!("{place} IN (?, ?, ?)"))
        }
        (None, ..) | (_, _, Class::Text) => (vec![text], format!("{place} = ?")),
        (_, Some(whole), Class::Integer) => (vec![Bound::Integer(whole)], format!("{place} = ?")),
        (Some(digits), whole, _) => {
            let number = || whole.map_or_else(|| Bound::Real(double(digits).0), Bound::Integer);
            // Affinity rounds, so each kind of stored value is compared with its own reading alone.
            let as_integer = if whole.is_some() { "" } else { " WHEN 'integer' THEN 0" };
            let own = format!("CASE typeof({place}) WHEN 'text' THEN {place} = ?{as_integer} ELSE {place} = ? END");
            (vec![Bound::Text(value.text()), number(), text, number()], format!("{place} IN (?, ?) AND {own}"))
        }
    };
    values.extend(bound);
    condition.into()
}

impl Session for Sqlite {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn begin(&mut self) -> Result<(), String> {
        // The read takes the lock, so that a writer is waited for once and not once a claim.
        let begun =
            self.0.execute_batch("BEGIN").and_then(|()| self.0.query_row("PRAGMA schema_version", [], |_| Ok(())));
        begun.map_err(|error| error.to_string())
    }

    fn end(&mut self) {
        let _ = self.0.execute_batch("ROLLBACK");
    }

    fn columns(&mut self, table: &str) -> Result<Vec<Column>, String> {
        self.describe(table).map_err(|error| error.to_string())
    }

    fn select(&mut self, queries: &[&Query]) -> Vec<Rows> {
        let began = Instant::now();
        let limited = self.0.progress_handler(100_000, Some(move || began.elapsed() > QUERY_LIMIT));
        if let Some(clauses) = queries[0].clauses().filter(|_| limited.is_ok() && queries.len() >= WORTH_A_JOIN)
            && self.scans(queries[0]).unwrap_or(false)
            && let Ok(answers) = self.select_together(queries, &clauses)
        {
            return answers;
        }
        match limited.and_then(|()| self.0.prepare(&queries[0].sql)) {
            Ok(mut statement) => {
                queries.iter().map(|query| run(&mut statement, query).map_err(|error| error.to_string())).collect()
            }
            Err(error) => vec![Err(error.to_string()); queries.len()],
        }
    }
}

fn run(statement: &mut Statement<'_>, query: &Query) -> Result<Vec<Vec<Stored>>, Failure> {
    let (mut rows, mut found) = (statement.query(params_from_iter(&query.values))?, Vec::new());
    while let Some(row) = rows.next()? {
        keep(row, query, &mut found)?;
    }
    Ok(found)
}

fn keep(row: &Row<'_>, query: &Query, found: &mut Vec<Vec<Stored>>) -> Result<(), Failure> {
    let stored = |value: ValueRef<'_>| match value {
        ValueRef::Null => Stored::Null,
        ValueRef::Integer(number) => Stored::Exact(number.to_string()),
        ValueRef::Real(number) => Stored::Double(number),
        ValueRef::Text(bytes) => str::from_utf8(bytes).map_or(Stored::Bytes, |text| Stored::Text(text.into())),
        ValueRef::Blob(_) => Stored::Bytes,
    };
    if found.len() == MOST_SUMMED {
        return Err(format!("more than {MOST_SUMMED} rows would be summed").into());
    }
    found.push((0..query.outputs.len()).map(|at| row.get_ref(at).map(stored)).collect::<Result<_, _>>()?);
    Ok(())
}

//! SQLite, through the bundled library.

use std::ffi::CString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::backup::{Backup, StepResult};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Row, Statement, params_from_iter};

use super::query::{Bound, Class, Clauses, Column, Dialect, Query, binary_readings};
use super::row::Cell;
use super::sql::{QUERY_LIMIT, Rows, Session, TakeRow, WORTH_A_JOIN};
use crate::state::claims::catalog::Engine;
use crate::state::refusal::{Refusal, RefusalCode};
use crate::state::values::json::{Json, double, integer};
use crate::state::values::stored::{Stored, is_uuid};

const LOCK_WAIT: Duration = Duration::from_secs(15);

/// A sum takes at most this many rows, because a view can recurse without end.
const MOST_SUMMED: usize = 20_000_000;

/// A step of a copy holds the file's lock for well under a millisecond.
const PAGES_A_STEP: i32 = 128;
/// Each write starts the copy again. After this many, the rest is copied in one step.
const MOST_RESTARTS: usize = 8;

/// A full-text index of another table's content is not a table of its own, and neither are its shadow tables.
const CATALOG: &str = r#"
    WITH t AS MATERIALIZED (SELECT l.name, l.type FROM pragma_table_list l JOIN sqlite_schema s ON s.name = l.name AND s.type = 'table'
        WHERE l.schema = 'main' AND l.name NOT GLOB 'sqlite_*'
        AND (l.type = 'table' OR l.type = 'virtual' AND replace(s.sql, ' ', '') NOT LIKE '%content=%' AND s.sql NOT LIKE '%fts5vocab%')),
    known AS MATERIALIZED (SELECT name FROM t WHERE type = 'table' OR EXISTS (SELECT 1 FROM pragma_table_list l
        WHERE l.type = 'shadow' AND substr(l.name, 1, length(t.name) + 1) = t.name || '_')),
    c AS MATERIALIZED (SELECT known.name AS owner, c.* FROM known, pragma_table_xinfo(known.name) c WHERE c.hidden <> 1)
    SELECT 'main', owner, owner, list, name, CAST(place AS TEXT) FROM (
        SELECT owner, 'columns' AS list, name, cid AS place FROM c
        UNION ALL SELECT name, 'generated', '', 0 FROM t
        UNION ALL SELECT owner, 'generated', name, cid FROM c WHERE hidden > 1
        UNION ALL SELECT owner, 'defaulted', name, cid FROM c WHERE upper(dflt_value) NOT IN ('NULL', '0', '0.0')
        UNION ALL SELECT owner, 'primary', name, pk FROM c WHERE pk > 0
        UNION ALL SELECT known.name, 'index ' || i.name, k.name, k.seqno
        FROM known, pragma_index_list(known.name) i, pragma_index_info(i.name) k WHERE i."unique" AND NOT i.partial)"#;

static DIALECT: Dialect = Dialect {
    engine: Engine::Sqlite,
    catalog: CATALOG,
    quote: '"',
    ignores_case: true,
    sums_exactly: false,
    equals,
    output: |operand, _| operand.into(),
};

pub(super) struct Sqlite {
    path: PathBuf,
    file: Connection,
    /// A private copy, which is read in the file's place during a long transaction.
    copy: Option<Connection>,
}

type Failure = Box<dyn std::error::Error>;

impl Sqlite {
    pub(super) fn open(file: &Path) -> Result<Self, Refusal> {
        let open = || -> Result<_, Failure> {
            // An absolute path cannot be taken for a URI or for `:memory:`.
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let path = file.canonicalize()?;
            let connection = Connection::open_with_flags(&path, flags)?;
            connection.busy_timeout(LOCK_WAIT)?;
            Ok(Self { path, file: connection, copy: None })
        };
        open().map_err(|error| {
            let name = crate::state::values::prose::address(&file.to_string_lossy());
            RefusalCode::SqliteDatabaseOpenFailed
                .because(format!("cannot open {name}: {error}. Name an existing SQLite file."))
        })
    }

    fn connection(&self) -> &Connection {
        self.copy.as_ref().unwrap_or(&self.file)
    }

    fn connection_mut(&mut self) -> &mut Connection {
        self.copy.as_mut().unwrap_or(&mut self.file)
    }

    /// Outside WAL mode a reader keeps writers out, so the file is copied in short steps and the copy is read.
    fn copy_unless_in_wal_mode(&self) -> Result<Option<Connection>, Failure> {
        self.file.query_row("PRAGMA schema_version", [], |_| Ok(()))?;
        if self.file.query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0))? == "wal" {
            return Ok(None);
        }
        // SQLite keeps a database with no name in a temporary file that nobody else can open.
        let mut copy = Connection::open("")?;
        let backup = Backup::new(&self.file, &mut copy)?;
        let mut restarts = 0;
        let mut remaining = i32::MAX;
        loop {
            match backup.step(if restarts < MOST_RESTARTS { PAGES_A_STEP } else { -1 })? {
                StepResult::Done => break,
                StepResult::More => {
                    restarts += usize::from(backup.progress().remaining >= remaining);
                    remaining = backup.progress().remaining;
                }
                _ => return Err("database is locked".into()),
            }
        }
        drop(backup);
        Ok(Some(copy))
    }

    fn scan_rows(&mut self, table: &str, columns: &[Column], take: TakeRow<'_>) -> rusqlite::Result<()> {
        self.connection_mut().progress_handler(0, None::<fn() -> bool>)?;
        let mut statement = self.connection().prepare(&DIALECT.select_all(table, columns, DIALECT.output))?;
        let mut rows = statement.query([])?;
        let mut encoded = Vec::new();
        while let Some(row) = rows.next()? {
            encoded.clear();
            for index in 0..columns.len() {
                cell(row.get_ref(index)?).append_to(&mut encoded);
            }
            if take(&encoded).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn describe(&self, schema: Option<&str>, table: &str) -> rusqlite::Result<Vec<Column>> {
        let everything = self.connection().prepare(&format!("SELECT * FROM {}", DIALECT.qualified(schema, table)))?;
        let column = |column: &str| {
            // Only a table has metadata. A view's column may hold anything.
            let metadata = self.connection().column_metadata(schema, table, column).ok();
            let in_capitals = |name: Option<&CString>| name.map(|name| name.to_string_lossy().to_uppercase());
            let type_name = metadata.as_ref().and_then(|metadata| in_capitals(metadata.0.as_ref())).unwrap_or_default();
            let ignores_case =
                metadata.and_then(|metadata| in_capitals(metadata.1.as_ref())).is_some_and(|name| name == "NOCASE");
            let class = match &type_name {
                name if name.contains("INT") => Class::Integer,
                name if ["CHAR", "CLOB", "TEXT"].iter().any(|word| name.contains(word)) => Class::Text,
                _ => Class::Other,
            };
            Column { name: column.into(), class, type_name, ignores_case }
        };
        let mut columns: Vec<_> = everything.column_names().map(column).collect();
        if !columns.iter().any(|column| column.name.eq_ignore_ascii_case("rowid")) {
            columns.push(column("rowid"));
        }
        Ok(columns)
    }

    fn needs_a_table_scan(&self, query: &Query) -> rusqlite::Result<bool> {
        let mut plan = self.connection().prepare(&format!("EXPLAIN QUERY PLAN {}", query.sql))?;
        let steps: Vec<String> =
            plan.query_map(params_from_iter(&query.values), |row| row.get(3))?.collect::<Result<_, _>>()?;
        Ok(steps.iter().any(|step| step.starts_with("SCAN") || step.contains("AUTOMATIC")))
    }

    /// Joins the table to all the queries' values, for which SQLite builds a temporary index.
    fn select_together(&self, queries: &[&Query], clauses: &Clauses<'_>) -> Result<Vec<Rows>, Failure> {
        let Clauses { selected, source, limit, is_a_total } = *clauses;
        let names: String = (0..queries[0].values.len()).flat_map(|at| [", v".into(), at.to_string()]).collect();
        self.connection().execute_batch(&format!(
            r#"DROP TABLE IF EXISTS temp."the keys"; CREATE TEMP TABLE "the keys" (n INTEGER PRIMARY KEY{names})"#
        ))?;
        let insert = format!(r#"INSERT INTO "the keys" VALUES (NULL{})"#, ", ?".repeat(queries[0].values.len()));
        let mut insert = self.connection().prepare(&insert)?;
        for query in queries {
            insert.execute(params_from_iter(&query.values))?;
        }

        // Like a bound value, `+k.v0` has no affinity.
        let mut pieces = source.split('?').map(String::from);
        let first = pieces.next().unwrap_or_default();
        let source = pieces.enumerate().fold(first, |text, (at, piece)| format!("{text}+k.v{at}{piece}"));
        let grouping = if is_a_total { " GROUP BY k.n" } else { "" };
        let join = format!(r#"SELECT {selected}, k.n FROM "the keys" k CROSS JOIN {source}{grouping}"#);
        let mut statement = self.connection().prepare(&join)?;
        let last_column = statement.column_count() - 1;
        let mut rows = statement.query([])?;
        let mut answers = vec![Vec::new(); queries.len()];
        while let Some(row) = rows.next()? {
            let found = &mut answers[usize::try_from(row.get::<_, i64>(last_column)? - 1)?];
            if limit.is_none_or(|limit| found.len() < limit) {
                add_row(row, queries[0], found)?;
            }
        }
        Ok(answers.into_iter().map(Ok).collect())
    }
}

/// A column may have no affinity, so a value is sought both as text and as a number.
fn equals(operand: &str, column: &Column, value: &Json, values: &mut Vec<Bound>) -> Option<String> {
    let text = Bound::Text(value.text());
    let digits = value.numeral();
    let (bound, condition) = match (digits, digits.and_then(integer), column.class) {
        (_, Some(truth), _) if matches!(value, Json::Bool(_)) => {
            (vec![text, Bound::Integer(truth)], format!("{operand} IN (?, ?)"))
        }
        // Any column may hold a UUID as bytes or without its dashes. A binary one may hold any text as bytes.
        (None, ..)
            if is_uuid(&value.text()) || ["BLOB", "BINARY"].iter().any(|word| column.type_name.contains(word)) =>
        {
            let readings = binary_readings(&value.text());
            let without_dashes = if is_uuid(&value.text()) { Bound::Text(readings[1].clone()) } else { Bound::Null };
            let bytes = readings.map(|digits| hex::decode(digits).map_or(Bound::Null, Bound::Blob));
            ([text, without_dashes].into_iter().chain(bytes).collect(), format!("{operand} IN (?, ?, ?, ?, ?)"))
        }
        (None, ..) | (_, _, Class::Text) => (vec![text], format!("{operand} = ?")),
        (_, Some(whole), Class::Integer) => (vec![Bound::Integer(whole)], format!("{operand} = ?")),
        (Some(digits), whole, _) => {
            let number = || whole.map_or_else(|| Bound::Real(double(digits).0), Bound::Integer);
            // Affinity rounds, so each kind of stored value is compared with its own reading alone.
            let as_integer = if whole.is_some() { "" } else { " WHEN 'integer' THEN 0" };
            let own =
                format!("CASE typeof({operand}) WHEN 'text' THEN {operand} = ?{as_integer} ELSE {operand} = ? END");
            (vec![Bound::Text(value.text()), number(), text, number()], format!("{operand} IN (?, ?) AND {own}"))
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
        let connection = self.connection();
        connection.execute_batch("BEGIN").map_err(|error| error.to_string())?;
        connection.query_row("PRAGMA schema_version", [], |_| Ok(())).map_err(|error| error.to_string())
    }

    fn begin_long(&mut self) -> Result<(), String> {
        self.copy = self.copy_unless_in_wal_mode().map_err(|error| error.to_string())?;
        self.begin()
    }

    fn end(&mut self) {
        let _ = self.connection().execute_batch("ROLLBACK");
        self.copy = None;
    }

    fn identity(&mut self) -> Result<String, String> {
        Ok(self.path.to_string_lossy().into())
    }

    fn columns(&mut self, schema: Option<&str>, table: &str) -> Result<Vec<Column>, String> {
        self.describe(schema, table).map_err(|error| error.to_string())
    }

    fn scan(&mut self, table: &str, columns: &[Column], take: TakeRow<'_>) -> Result<(), String> {
        self.scan_rows(table, columns, take).map_err(|error| error.to_string())
    }

    fn select(&mut self, queries: &[&Query]) -> Vec<Rows> {
        let began = Instant::now();
        let limited = self.connection_mut().progress_handler(100_000, Some(move || began.elapsed() > QUERY_LIMIT));
        if let Some(clauses) = queries[0].clauses().filter(|_| limited.is_ok() && queries.len() >= WORTH_A_JOIN)
            && self.needs_a_table_scan(queries[0]).unwrap_or(false)
            && let Ok(answers) = self.select_together(queries, &clauses)
        {
            return answers;
        }
        match limited.and_then(|()| self.connection().prepare(&queries[0].sql)) {
            Ok(mut statement) => {
                queries.iter().map(|query| run(&mut statement, query).map_err(|error| error.to_string())).collect()
            }
            Err(error) => vec![Err(error.to_string()); queries.len()],
        }
    }
}

fn run(statement: &mut Statement<'_>, query: &Query) -> Result<Vec<Vec<Stored>>, Failure> {
    let mut rows = statement.query(params_from_iter(&query.values))?;
    let mut found = Vec::new();
    while let Some(row) = rows.next()? {
        add_row(row, query, &mut found)?;
    }
    Ok(found)
}

fn add_row(row: &Row<'_>, query: &Query, found: &mut Vec<Vec<Stored>>) -> Result<(), Failure> {
    // No claim compares bytes, so they are not copied.
    let stored = |value| match value {
        ValueRef::Blob(_) => Stored::Bytes(Box::default()),
        value => cell(value).stored(Class::Other),
    };
    if found.len() == MOST_SUMMED {
        return Err(format!("more than {MOST_SUMMED} rows would be summed").into());
    }
    found.push((0..query.outputs.len()).map(|at| row.get_ref(at).map(stored)).collect::<Result<_, _>>()?);
    Ok(())
}

fn cell(value: ValueRef<'_>) -> Cell<'_> {
    match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(number) => Cell::Integer(number),
        ValueRef::Real(number) => Cell::Real(number),
        ValueRef::Text(bytes) => Cell::Text(bytes),
        ValueRef::Blob(bytes) => Cell::Bytes(bytes),
    }
}

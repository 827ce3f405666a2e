//! MySQL and MariaDB.

use std::path::PathBuf;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, OptsBuilder, Row, SslOpts, Value};
use time::UtcOffset;
use tokio::runtime::Runtime;
use url::Url;

use super::query::{Bound, Class, Column, Dialect, Query, binary_readings};
use super::row::Cell;
use super::sql::{CONNECT_LIMIT, QUERY_LIMIT, Rows, Session, TakeRow};
use crate::state::claims::catalog::Engine;
use crate::state::refusal::{Refusal, RefusalCode};
use crate::state::values::json::{Json, decimal};
use crate::state::values::stored::{instant, is_uuid};
use crate::support::http::{describe, runtime, within};

const BEGIN: [&str; 3] = [
    "SET time_zone = '+00:00', lock_wait_timeout = 15",
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
];

const AT_ONCE: usize = 128;

const CATALOG: &str = "
    SELECT DATABASE(), owner, owner, list, name, CAST(place AS CHAR) FROM (
        SELECT table_name AS owner, 'columns' AS list, column_name AS name, ordinal_position AS place
        FROM information_schema.columns WHERE table_schema = DATABASE()
        UNION ALL SELECT table_name, 'generated', column_name, ordinal_position
        FROM information_schema.columns WHERE table_schema = DATABASE() AND extra LIKE '% GENERATED%'
        UNION ALL SELECT table_name, 'defaulted', column_name, ordinal_position
        FROM information_schema.columns WHERE table_schema = DATABASE() AND column_default NOT REGEXP '^(NULL|0[.0]*)$'
        UNION ALL SELECT table_name, IF(index_name = 'PRIMARY', 'primary', CONCAT('index ', index_name)), column_name, seq_in_index
        FROM information_schema.statistics WHERE table_schema = DATABASE() AND non_unique = 0
    ) lists WHERE BINARY owner IN (SELECT BINARY table_name FROM information_schema.tables
        WHERE table_schema = DATABASE() AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED'))";

static DIALECT: Dialect = Dialect {
    engine: Engine::Mysql,
    catalog: CATALOG,
    quote: '`',
    ignores_case: true,
    sums_exactly: true,
    equals,
    output,
};

pub(super) struct Mysql {
    /// A server that cannot be reached spoils each claim, and still gives a certificate.
    connection: Result<Conn, String>,
    runtime: Runtime,
}

impl Mysql {
    pub(super) fn open(url: &str) -> Result<Self, Refusal> {
        let runtime = runtime().map_err(|error| RefusalCode::InternalError.because(error))?;
        let connect = |options| within(&runtime, CONNECT_LIMIT, Conn::new(options))?.map_err(|error| describe(&error));
        Ok(Self { connection: options(url).and_then(connect), runtime })
    }

    fn ask<T>(&mut self, work: impl AsyncFnOnce(&mut Conn) -> mysql_async::Result<T>) -> Result<T, String> {
        let answer = within(&self.runtime, QUERY_LIMIT, work(self.connection.as_mut().map_err(|error| error.clone())?));
        // After a time-out, the late answer would be taken for the next query's.
        answer.inspect_err(|error| self.connection = Err(error.clone()))?.map_err(|error| describe(&error))
    }

    /// One statement of many lookups. A join to a list of keys would compare by that list's collation.
    fn select_together(&mut self, queries: &[&Query]) -> Result<Vec<Rows>, String> {
        let sql = &queries[0].sql;
        let width = queries[0].outputs.len();
        let numbered = |number| format!("({})", sql.replacen(" FROM ", &format!(", '{number}' FROM "), 1));
        let sql = if queries.len() == 1 {
            sql.clone()
        } else {
            (0..queries.len()).map(numbered).collect::<Vec<_>>().join(" UNION ALL ")
        };
        let values: Vec<String> = queries.iter().flat_map(|query| query.texts()).map(String::from).collect();
        let mut answers = vec![Vec::new(); queries.len()];
        for row in self.ask(async |server| server.exec::<Row, _, _>(sql, values).await)? {
            let index = text(&row, width.max(1)).and_then(|number| number.parse().ok()).unwrap_or(0);
            answers[index].push(queries[index].row(|at| text(&row, at)));
        }
        Ok(answers.into_iter().map(Ok).collect())
    }
}

fn options(url: &str) -> Result<OptsBuilder, String> {
    let mut url = Url::parse(url).map_err(|error| format!("the URL is not valid: {error}"))?;
    let (roots, others): (Vec<_>, Vec<_>) = url.query_pairs().into_owned().partition(|(name, _)| name == "ssl-ca");
    url.query_pairs_mut().clear().extend_pairs(others);
    let options = Opts::from_url(url.as_str()).map_err(|error| error.to_string())?;
    let roots: Vec<_> = roots.into_iter().map(|(_, file)| PathBuf::from(file).into()).collect();
    let tls = if roots.is_empty() {
        options.ssl_opts().cloned()
    } else {
        Some(SslOpts::default().with_root_certs(roots).with_disable_built_in_roots(true))
    };
    Ok(OptsBuilder::from_opts(options).prefer_socket(false).ssl_opts(tls))
}

fn text(row: &Row, at: usize) -> Option<String> {
    row.get::<Option<Vec<u8>>, _>(at).flatten().map(|bytes| String::from_utf8_lossy(&bytes).into())
}

impl Session for Mysql {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn begin(&mut self) -> Result<(), String> {
        BEGIN.into_iter().try_for_each(|statement| self.ask(async |server| server.query_drop(statement).await))
    }

    fn end(&mut self) {
        let _ = self.ask(async |server| server.query_drop("ROLLBACK").await);
    }

    /// MariaDB has no UUID for a server, so its host's name and its port stand in.
    fn identity(&mut self) -> Result<String, String> {
        let sql = "SELECT DATABASE(), CONCAT(@@hostname, ':', @@port)";
        let names: Option<(Option<String>, String)> = self.ask(async |server| server.query_first(sql).await)?;
        let Some((Some(database), host)) = names else { return Err("the URL names no database".into()) };
        let uuid: Option<String> =
            self.ask(async |server| server.query_first("SELECT @@server_uuid").await).unwrap_or(None);
        Ok(format!("{database} {}", uuid.unwrap_or(host)))
    }

    fn columns(&mut self, schema: Option<&str>, table: &str) -> Result<Vec<Column>, String> {
        let show = format!("SHOW FULL COLUMNS FROM {}", DIALECT.qualified(schema, table));
        let rows: Vec<Row> = self.ask(async |server| server.query(show).await)?;
        let column = |row: &Row| {
            let type_name = text(row, 1)?.split(' ').next()?.to_owned();
            let class = class(type_name.split('(').next()?);
            // The length of a `binary` column decides which values it can hold.
            let type_name = if class == Class::Bytes { type_name } else { type_name.split('(').next()?.into() };
            let ignores_case = text(row, 2).is_some_and(|collation| collation.ends_with("_ci"));
            Some(Column { name: text(row, 0)?, class, type_name, ignores_case })
        };
        Ok(rows.iter().filter_map(column).collect())
    }

    fn scan(&mut self, table: &str, columns: &[Column], take: TakeRow<'_>) -> Result<(), String> {
        let spell = |operand: &str, column: &Column| {
            if column.class == Class::Bytes { operand.into() } else { output(operand, column) }
        };
        let sql = DIALECT.select_all(table, columns, spell);
        self.ask(async |server| {
            let mut rows = server.query_iter(sql).await?;
            let mut encoded = Vec::new();
            while let Some(row) = rows.next().await? {
                encoded.clear();
                for (index, column) in columns.iter().enumerate() {
                    let cell = match row.as_ref(index) {
                        Some(Value::Bytes(bytes)) if column.class == Class::Bytes => Cell::Bytes(bytes),
                        Some(Value::Bytes(bytes)) => Cell::ServerText(bytes),
                        _ => Cell::Null,
                    };
                    cell.append_to(&mut encoded);
                }
                if take(&encoded).is_break() {
                    break;
                }
            }
            Ok(())
        })
    }

    fn select(&mut self, queries: &[&Query]) -> Vec<Rows> {
        let together = |queries: &[&Query]| match self.select_together(queries) {
            Ok(answers) => answers,
            // One value can spoil a statement, and must not spoil the other claims.
            Err(_) if queries.len() > 1 => queries.chunks(1).flat_map(|alone| self.select(alone)).collect(),
            Err(error) => vec![Err(error)],
        };
        queries.chunks(AT_ONCE).flat_map(together).collect()
    }
}

fn class(type_name: &str) -> Class {
    match type_name {
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "bit" | "year" => Class::Integer,
        "decimal" => Class::Decimal,
        "double" => Class::Double,
        "float" => Class::Single,
        "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" | "enum" | "set" => Class::Text,
        "date" | "datetime" | "timestamp" => Class::Time,
        "uuid" => Class::Uuid,
        "json" => Class::Json,
        "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" | "geometry" | "point" => Class::Bytes,
        _ => Class::Other,
    }
}

/// The server would read `'1f3e'` as 1, so a value is shown to fit its column before it is sent.
fn equals(operand: &str, column: &Column, value: &Json, values: &mut Vec<Bound>) -> Option<String> {
    let (text, reading) = match column.class {
        Class::Integer | Class::Decimal => {
            let number = decimal(value.numeral()?)?.normalized();
            let scale = number.fractional_digit_count().max(0);
            let text = number.to_plain_string();
            let fits = scale <= if column.class == Class::Integer { 0 } else { 30 } && text.len() <= 65;
            (fits.then_some(text)?, format!("CAST(? AS DECIMAL(65, {scale}))"))
        }
        Class::Double => (value.numeral()?.into(), "? + 0e0".into()),
        Class::Single => (f64::from(value.numeral()?.parse::<f32>().ok()?).to_string(), "? + 0e0".into()),
        Class::Time => {
            let time = instant(value.as_str()?)?.checked_to_offset(UtcOffset::UTC)?;
            (format!("{} {}", time.date(), time.time()), "CAST(? AS DATETIME(6))".into())
        }
        Class::Uuid => (value.as_str().filter(|text| is_uuid(text))?.into(), "?".into()),
        Class::Bytes => return equals_bytes(operand, column, &value.text(), values),
        // Some frameworks store a UUID as its 32 digits.
        Class::Text if is_uuid(&value.text()) => {
            values.extend([value.text(), value.text().replace('-', "")].map(Bound::Text));
            return Some(format!("{operand} IN (?, ?)"));
        }
        _ => (value.text(), "?".into()),
    };
    values.push(Bound::Text(text));
    Some(format!("{operand} = {reading}"))
}

/// A value of another length could never match a `binary` column, and would make any row seem absent.
fn equals_bytes(operand: &str, column: &Column, text: &str, values: &mut Vec<Bound>) -> Option<String> {
    let readings = binary_readings(text);
    let length =
        column.type_name.strip_prefix("binary(").and_then(|rest| rest.trim_end_matches(')').parse::<usize>().ok());
    if length.is_some_and(|length| readings.iter().all(|digits| digits.len() != 2 * length)) {
        return None;
    }
    values.extend(readings.map(Bound::Text));
    Some(format!("{operand} IN (UNHEX(?), UNHEX(?), UNHEX(?))"))
}

fn output(operand: &str, column: &Column) -> String {
    match column.class {
        Class::Integer | Class::Decimal => format!("CAST({operand} + 0 AS CHAR)"),
        // As itself, a `FLOAT` is printed with six digits.
        Class::Double | Class::Single => format!("CAST({operand} + 0e0 AS CHAR)"),
        Class::Bytes => format!("CAST(LENGTH({operand}) AS CHAR)"),
        _ => format!("CAST({operand} AS CHAR)"),
    }
}

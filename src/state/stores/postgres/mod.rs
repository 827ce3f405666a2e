//! PostgreSQL. A set of like queries goes to the server as one, with its values as arrays.

pub(crate) mod settings;
mod tls;
mod verifier;

use std::fmt::Write;
use std::pin::pin;

use futures_util::StreamExt;
use tokio::runtime::Runtime;
use tokio_postgres::types::{Kind, ToSql, Type};
use tokio_postgres::{Client, Error};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::query::{Bound, Class, Clauses, Column, Dialect, Query, binary_readings};
use super::row::Cell;
use super::sql::{CONNECT_LIMIT, QUERY_LIMIT, Rows, Session, TakeRow, WORTH_A_JOIN};
use crate::state::claims::catalog::Engine;
use crate::state::refusal::{Refusal, RefusalCode};
use crate::state::values::json::{Json, integer};
use crate::support::http::{describe, runtime, within};
use settings::Settings;

/// The savepoint lets a failed query be undone without losing the snapshot.
const BEGIN: &str =
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL TimeZone = UTC; SET LOCAL DateStyle = ISO;
    SET LOCAL extra_float_digits = 3; SET LOCAL lock_timeout = '15s'; SET LOCAL jit = off; SELECT 1; SAVEPOINT claim";

/// Hidden rows are an error, and a table is read in the same order and spelling each time.
const BEFORE_A_SCAN: &str = "SET LOCAL row_security = off; SET LOCAL synchronize_seqscans = off;
    SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL bytea_output = hex; SET LOCAL IntervalStyle = postgres";

const CATALOG: &str = "
    WITH t AS (SELECT c.oid, nspname::text, relname::text,
        CASE WHEN pg_table_is_visible(c.oid) THEN relname::text ELSE nspname || '.' || relname END AS found_as
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p') AND NOT relispartition
        AND nspname NOT LIKE 'pg\\_%' AND nspname <> 'information_schema')
    SELECT nspname, relname, found_as, list, attname::text, attnum::text FROM t
    JOIN pg_attribute ON attrelid = t.oid AND attnum > 0 AND NOT attisdropped
    JOIN (VALUES ('columns'), ('generated')) lists (list) ON list = 'columns' OR attgenerated <> ''
    UNION ALL SELECT nspname, relname, found_as, 'defaulted', attname::text, attnum::text FROM t
    JOIN pg_attrdef ON adrelid = t.oid AND pg_get_expr(adbin, adrelid) !~ '^0[.0]*$'
    JOIN pg_attribute ON attrelid = t.oid AND attnum = adnum
    UNION ALL SELECT nspname, relname, found_as, CASE WHEN indisprimary THEN 'primary' ELSE indexrelid::text END,
        attname::text, place::text
    FROM t JOIN pg_index ON indrelid = t.oid AND indisunique AND indisvalid AND indpred IS NULL
    CROSS JOIN unnest(indkey[0:indnkeyatts - 1]) WITH ORDINALITY keyed (number, place)
    LEFT JOIN pg_attribute ON attrelid = t.oid AND attnum = number";

static DIALECT: Dialect = Dialect {
    engine: Engine::Postgres,
    catalog: CATALOG,
    quote: '"',
    ignores_case: false,
    sums_exactly: true,
    equals,
    output,
};

pub(super) struct Postgres {
    client: Client,
    runtime: Runtime,
}

struct QueryError {
    message: String,
    /// One of the values caused it, so the query may succeed for the others.
    is_of_a_value: bool,
}

impl Postgres {
    /// `url` starts at its `://`.
    pub(super) fn open(url: &str) -> Result<Self, Refusal> {
        let open = || {
            let runtime = runtime().map_err(|error| error.to_string())?;
            let mut settings = Settings::gather(url)?;
            let (ssl_mode, tls) = tls::configure(&mut settings)?;
            let mut config = settings.into_config()?;
            config.ssl_mode(ssl_mode);
            let tls = MakeRustlsConnect::new(tls);
            let (client, connection) =
                within(&runtime, CONNECT_LIMIT, config.connect(tls))?.map_err(|error| message_of(&error))?;
            runtime.spawn(connection);
            Ok(Self { client, runtime })
        };
        open().map_err(|error: String| {
            let fault =
                format!("cannot connect to PostgreSQL: {error}. Check the URL, and that the server is running.");
            RefusalCode::PostgresClientSetupFailed.because(fault)
        })
    }

    /// Waits for a query. If it fails, the transaction is rolled back to its savepoint, so that it can go on.
    fn attempt<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, QueryError> {
        let answer = within(&self.runtime, QUERY_LIMIT, work);
        let answer = answer.map_err(|message| QueryError { message, is_of_a_value: false })?;
        answer.map_err(|error| {
            let _ = within(&self.runtime, CONNECT_LIMIT, self.client.batch_execute("ROLLBACK TO claim"));
            QueryError { message: message_of(&error), is_of_a_value: is_of_a_value(&error) }
        })
    }

    async fn copy_out(&self, table: &str, columns: &[Column], take: TakeRow<'_>) -> Result<(), Error> {
        // `COPY` spells most types as they are compared, and does so faster than a cast.
        let spell = |operand: &str, column: &Column| match column.class {
            Class::Text | Class::Json => output(operand, column),
            _ => operand.into(),
        };
        self.client.batch_execute(BEFORE_A_SCAN).await?;
        let copy = format!("COPY ({}) TO STDOUT", DIALECT.select_all(table, columns, spell));
        let mut lines = pin!(self.client.copy_out(&copy).await?);
        let mut encoded = Vec::new();
        // The server sends one message for each row.
        while let Some(line) = lines.next().await.transpose()? {
            encoded.clear();
            let fields = line.strip_suffix(b"\n").unwrap_or(&line).split(|&byte| byte == b'\t');
            for (field, column) in fields.zip(columns) {
                append_field(field, column.class, &mut encoded);
            }
            if take(&encoded).is_break() {
                break;
            }
        }
        Ok(())
    }

    async fn select_together(&self, queries: &[&Query]) -> Result<Vec<Rows>, Error> {
        let Query { sql, values, needs_every_row, .. } = queries[0];
        let mut arrays = String::new();
        let mut names = String::new();
        for at in 0..values.len() {
            let _ = write!(arrays, ", ${}::text[]", at + 2);
            let _ = write!(names, ", v{at}");
        }
        let keys = format!("unnest($1::oid[]{arrays}) k(n{names})");
        let mut sql = format!("SELECT k.n, r.* FROM {keys}, LATERAL ({sql}) r");
        let numbers: Vec<u32> = (0..).take(queries.len()).collect();
        let column = |at: usize| queries.iter().map(|query| query.texts().nth(at)).collect::<Vec<_>>();
        let columns: Vec<_> = (0..values.len()).map(column).collect();
        let mut parameters: Vec<&(dyn ToSql + Sync)> = vec![&numbers];
        for column in &columns {
            parameters.push(column);
        }

        self.client.batch_execute(&format!("SET LOCAL row_security = {}", !needs_every_row)).await?;
        if let Some(clauses) = queries[0].clauses().filter(|_| queries.len() >= WORTH_A_JOIN) {
            let plan = self.client.query(&format!("EXPLAIN {sql}"), &parameters).await?;
            if plan.iter().any(|step| step.get::<_, &str>(0).contains("Seq Scan")) {
                sql = as_a_join(&keys, &clauses);
            }
        }
        let mut answers = vec![Vec::new(); queries.len()];
        for row in self.client.query(&sql, &parameters).await? {
            let index = usize::try_from(row.try_get::<_, u32>(0)?).expect("it is one of our own numbers");
            answers[index].push(queries[index].row(|at| row.get(at + 1)));
        }
        Ok(answers.into_iter().map(Ok).collect())
    }
}

/// Reads one field of `COPY`'s text format.
fn append_field(field: &[u8], class: Class, row: &mut Vec<u8>) {
    if !field.contains(&b'\\') {
        return Cell::ServerText(field).append_to(row);
    }
    if field == br"\N" {
        return Cell::Null.append_to(row);
    }
    let digits = field.strip_prefix(br"\\x").filter(|_| class == Class::Bytes);
    if let Some(bytes) = digits.and_then(|digits| hex::decode(digits).ok()) {
        return Cell::Bytes(&bytes).append_to(row);
    }
    let mut text = Vec::with_capacity(field.len());
    let mut bytes = field.iter().copied();
    while let Some(byte) = bytes.next() {
        text.push(match (byte == b'\\').then(|| bytes.next()).flatten() {
            None => byte,
            Some(b'b') => 0x08,
            Some(b't') => b'\t',
            Some(b'n') => b'\n',
            Some(b'v') => 0x0b,
            Some(b'f') => 0x0c,
            Some(b'r') => b'\r',
            Some(escaped) => escaped,
        });
    }
    Cell::ServerText(&text).append_to(row);
}

/// The form in which the planner may hash the keys, and so scan the table once.
fn as_a_join(keys: &str, Clauses { selected, source, limit, is_a_total }: &Clauses<'_>) -> String {
    let from = format!("FROM {keys} CROSS JOIN {source}");
    match limit {
        Some(limit) => format!(
            r#"SELECT * FROM (SELECT k.n, {selected}, row_number() OVER (PARTITION BY k.n) "its place" {from}) r WHERE "its place" <= {limit}"#
        ),
        None => format!("SELECT k.n, {selected} {from}{}", if *is_a_total { " GROUP BY k.n" } else { "" }),
    }
}

fn is_of_a_value(error: &Error) -> bool {
    // These classes of SQLSTATE are about the query, the connection or the server.
    const OTHER_CLASSES: [&str; 5] = ["42", "08", "53", "55", "57"];
    let Some(error) = error.as_db_error() else { return false };
    let code = error.code().code();
    // Some types report a value that they cannot read as a syntax error or an unknown name.
    let is_bad_input = error.position().is_none() && ["42601", "42P01"].contains(&code);
    is_bad_input || !OTHER_CLASSES.contains(&&code[..2])
}

fn message_of(error: &Error) -> String {
    error.as_db_error().map_or_else(|| describe(error), |error| error.message().into())
}

impl Session for Postgres {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn begin(&mut self) -> Result<(), String> {
        self.attempt(self.client.batch_execute(BEGIN)).map_err(|error| error.message)
    }

    fn end(&mut self) {
        let _ = within(&self.runtime, CONNECT_LIMIT, self.client.batch_execute("ROLLBACK"));
    }

    /// A replica has its primary's identity. Some hosts hide the cluster's number, and the database's own is then
    /// enough.
    fn identity(&mut self) -> Result<String, String> {
        let ask = |sql| -> Result<String, String> {
            let row = within(&self.runtime, CONNECT_LIMIT, self.client.query_one(sql, &[]))?;
            row.and_then(|row| row.try_get(0)).map_err(|error| message_of(&error))
        };
        let database = ask("SELECT datname || ' ' || oid FROM pg_database WHERE datname = current_database()")?;
        let cluster = ask("SELECT system_identifier::text FROM pg_control_system()").unwrap_or_default();
        Ok(format!("{database} {cluster}"))
    }

    fn scan(&mut self, table: &str, columns: &[Column], take: TakeRow<'_>) -> Result<(), String> {
        self.attempt(self.copy_out(table, columns, take)).map_err(|error| error.message)
    }

    fn columns(&mut self, schema: Option<&str>, table: &str) -> Result<Vec<Column>, String> {
        let everything = format!("SELECT * FROM {}", DIALECT.qualified(schema, table));
        let statement = self.attempt(self.client.prepare(&everything)).map_err(|error| error.message)?;
        let column = |column: &tokio_postgres::Column| {
            let kind = column.type_();
            let type_name =
                [kind.schema(), kind.name()].map(|name| format!("\"{}\"", name.replace('"', "\"\""))).join(".");
            Column { name: column.name().into(), class: class(kind), type_name, ignores_case: kind.name() == "citext" }
        };
        Ok(statement.columns().iter().map(column).collect())
    }

    /// If one value makes a batch fail, the batch is halved until that value fails alone.
    fn select(&mut self, queries: &[&Query]) -> Vec<Rows> {
        match self.attempt(self.select_together(queries)) {
            Ok(answers) => answers,
            Err(error) if error.is_of_a_value && queries.len() > 1 => {
                queries.chunks(queries.len().div_ceil(2)).flat_map(|half| self.select(half)).collect()
            }
            Err(error) => vec![Err(error.message); queries.len()],
        }
    }
}

fn class(kind: &Type) -> Class {
    match (kind.kind(), kind.name()) {
        (Kind::Array(_), _) | (_, "json" | "jsonb") => Class::Json,
        (Kind::Enum(_), _) | (_, "text" | "varchar" | "bpchar" | "name" | "citext") => Class::Text,
        (_, "bool") => Class::Bool,
        (_, "int2" | "int4" | "int8" | "oid") => Class::Integer,
        (_, "numeric") => Class::Decimal,
        (_, "float8") => Class::Double,
        (_, "float4") => Class::Single,
        (_, "date" | "timestamp" | "timestamptz") => Class::Time,
        (_, "uuid") => Class::Uuid,
        (_, "bytea") => Class::Bytes,
        _ => Class::Other,
    }
}

fn equals(operand: &str, column: &Column, value: &Json, values: &mut Vec<Bound>) -> Option<String> {
    let text = match column.class {
        Class::Bytes => {
            let first = values.len();
            values.extend(binary_readings(&value.text()).map(Bound::Text));
            let readings: Vec<_> = (first..values.len()).map(|at| format!("decode(k.v{at}, 'hex')")).collect();
            return Some(format!("{operand} IN ({})", readings.join(", ")));
        }
        Class::Integer => integer(value.numeral()?)?.to_string(),
        Class::Decimal | Class::Double | Class::Single => value.numeral()?.into(),
        _ => value.text(),
    };
    // A cast to a type without a zone would drop the value's offset.
    let cast = if column.class == Class::Time { "timestamptz" } else { &column.type_name };
    values.push(Bound::Text(text));
    Some(format!("{operand} = k.v{}::{cast}", values.len() - 1))
}

fn output(operand: &str, column: &Column) -> String {
    match column.class {
        Class::Json => format!("to_json({operand})::text"),
        Class::Bytes => format!("octet_length({operand})::text"),
        // A cast would spell some types otherwise than the store does, such as `inet`.
        Class::Other => format!("CASE WHEN {operand}::text IS NOT NULL THEN format('%s', {operand}) END"),
        _ => format!("{operand}::text"),
    }
}

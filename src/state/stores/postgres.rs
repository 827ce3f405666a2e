//! PostgreSQL. A set of like queries goes to the server as one, with its values as arrays.

use std::fmt::Write;

use tokio::runtime::Runtime;
use tokio_postgres::types::{Kind, ToSql, Type};
use tokio_postgres::{Client, Error};

use super::postgres_tls;
use super::query::{Bound, Class, Clauses, Column, Dialect, Query};
use super::sql::{CONNECT_LIMIT, QUERY_LIMIT, Rows, Session, WORTH_A_JOIN};
use crate::state::refusal::{Refusal, RefusalCode};
use crate::state::values::json::{Json, integer};
use crate::support::http::{describe, runtime, within};

/// The savepoint lets a failed query be undone without losing the snapshot.
const BEGIN: &str =
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL TimeZone = UTC; SET LOCAL DateStyle = ISO;
    SET LOCAL extra_float_digits = 3; SET LOCAL lock_timeout = '15s'; SET LOCAL jit = off; SELECT 1; SAVEPOINT claim";

/// The tables that the search path finds.
const CATALOG: &str = "
    WITH t AS (SELECT oid, relname::text FROM pg_class WHERE relkind IN ('r', 'p') AND NOT relispartition
        AND pg_table_is_visible(oid) AND relnamespace <> 'pg_catalog'::regnamespace)
    SELECT relname, '' AS key, attname::text FROM t JOIN pg_attribute ON attrelid = t.oid AND attnum > 0 AND NOT attisdropped
    UNION ALL SELECT relname, CASE WHEN indisprimary THEN 'PRIMARY' ELSE indexrelid::text END, attname::text
    FROM t JOIN pg_index ON indrelid = t.oid AND indisunique AND indisvalid AND indpred IS NULL
    CROSS JOIN unnest(indkey[0:indnkeyatts - 1]) place LEFT JOIN pg_attribute ON attrelid = t.oid AND attnum = place";

static DIALECT: Dialect =
    Dialect { catalog: CATALOG, quote: '"', ignores_case: false, sums_exactly: true, equals, output };

pub(super) struct Postgres {
    client: Client,
    runtime: Runtime,
}

impl Postgres {
    pub(super) fn open(url: &str) -> Result<Self, Refusal> {
        let open = || {
            let (runtime, (config, tls)) =
                (runtime().map_err(|error| error.to_string())?, postgres_tls::configure(url)?);
            let (client, connection) =
                within(&runtime, CONNECT_LIMIT, config.connect(tls))?.map_err(|error| words(&error))?;
            runtime.spawn(connection);
            Ok(Self { client, runtime })
        };
        open().map_err(|error: String| {
            let fault =
                format!("cannot connect to PostgreSQL: {error}. Check the URL, and that the server is running.");
            RefusalCode::PostgresClientSetupFailed.because(fault)
        })
    }

    /// An error, and whether it is the fault of a value rather than of the query.
    fn attempt<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, (String, bool)> {
        within(&self.runtime, QUERY_LIMIT, work).map_err(|error| (error, false))?.map_err(|error| {
            let _ = within(&self.runtime, CONNECT_LIMIT, self.client.batch_execute("ROLLBACK TO claim"));
            let of_the_query = ["42", "08", "53", "55", "57"];
            (
                words(&error),
                error.code().is_some_and(|code| !of_the_query.contains(&&code.code()[..2])) || is_bad_input(&error),
            )
        })
    }

    async fn select_together(&self, queries: &[&Query]) -> Result<Vec<Rows>, Error> {
        let Query { sql, values, needs_every_row, .. } = queries[0];
        let (mut arrays, mut names) = (String::new(), String::new());
        for at in 0..values.len() {
            let _ = (write!(arrays, ", ${}::text[]", at + 2), write!(names, ", v{at}"));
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

/// Some types report a value that they cannot read as a syntax error or an unknown name.
fn is_bad_input(error: &Error) -> bool {
    error
        .as_db_error()
        .is_some_and(|error| error.position().is_none() && ["42601", "42P01"].contains(&error.code().code()))
}

fn words(error: &Error) -> String {
    error.as_db_error().map_or_else(|| describe(error), |error| error.message().into())
}

impl Session for Postgres {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn begin(&mut self) -> Result<(), String> {
        self.attempt(self.client.batch_execute(BEGIN)).map_err(|(error, _)| error)
    }

    fn end(&mut self) {
        let _ = within(&self.runtime, CONNECT_LIMIT, self.client.batch_execute("ROLLBACK"));
    }

    fn columns(&mut self, table: &str) -> Result<Vec<Column>, String> {
        let everything = format!("SELECT * FROM {}", DIALECT.table(table));
        let statement = self.attempt(self.client.prepare(&everything)).map_err(|(error, _)| error)?;
        let column = |column: &tokio_postgres::Column| {
            let kind = column.type_();
            let type_name =
                [kind.schema(), kind.name()].map(|name| format!("\"{}\"", name.replace('"', "\"\""))).join(".");
            Column { name: column.name().into(), class: class(kind), type_name }
        };
        Ok(statement.columns().iter().map(column).collect())
    }

    /// Halves a set that one of its values has spoilt, until that value stands alone.
    fn select(&mut self, queries: &[&Query]) -> Vec<Rows> {
        match self.attempt(self.select_together(queries)) {
            Ok(answers) => answers,
            Err((_, true)) if queries.len() > 1 => {
                queries.chunks(queries.len().div_ceil(2)).flat_map(|half| self.select(half)).collect()
            }
            Err((error, _)) => vec![Err(error); queries.len()],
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

fn equals(place: &str, column: &Column, value: &Json, values: &mut Vec<Bound>) -> Option<String> {
    let text = match column.class {
        Class::Integer => integer(value.numeral()?)?.to_string(),
        Class::Decimal | Class::Double | Class::Single => value.numeral()?.into(),
        _ => value.text(),
    };
    // A cast to a type without a zone would drop the value's offset.
    let cast = if column.class == Class::Time { "timestamptz" } else { &column.type_name };
    values.push(Bound::Text(text));
    Some(format!("{place} = k.v{}::{cast}", values.len() - 1))
}

fn output(place: &str, column: &Column) -> String {
    match column.class {
        Class::Json => format!("to_json({place})::text"),
        Class::Bytes => format!("octet_length({place})::text"),
        // A cast would spell some types otherwise than the store does, such as `inet`.
        Class::Other => format!("CASE WHEN {place}::text IS NOT NULL THEN format('%s', {place}) END"),
        _ => format!("{place}::text"),
    }
}

//! The stores, one file each, all read-only.

mod catalog;
mod chroma;
mod http;
#[cfg(feature = "mongodb")]
mod mongo;
#[cfg(feature = "mysql")]
mod mysql;
mod pinecone;
#[cfg(feature = "postgres")]
pub(super) mod postgres;
pub(crate) mod query;
pub(crate) mod row;
mod s3;
mod s3_signature;
mod setup;
mod sql;
mod sqlite;
mod vector;
mod vector_api;
mod weaviate;
mod web;
mod witnesses;

use std::path::Path;

use crate::state::claims::Claim;
use crate::state::claims::catalog::{Catalog, Table};
use crate::state::claims::part::Part;
use crate::state::codes::{self, Reason};
use crate::state::refusal::{Refusal, RefusalCode};
use crate::support::error::Result;
use crate::support::host::Host;
use query::Column;
use sql::{Session, TakeRow};
use witnesses::Witnesses;

/// What `--db` names.
#[derive(Clone, Copy)]
#[cfg_attr(not(all(feature = "mysql", feature = "postgres")), allow(dead_code))]
pub(crate) enum Database<'a> {
    Sqlite(&'a Path),
    /// The URL from its `://` on.
    Postgres(&'a str),
    Mysql(&'a str),
    /// The scheme.
    Other(&'a str),
}

impl<'a> Database<'a> {
    pub(crate) fn at(address: &'a str) -> Self {
        let address = address.trim();
        let is_a_scheme = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
        let Some(end) = address.find("://").filter(|&end| is_a_scheme(&address[..end])) else {
            return Self::Sqlite(Path::new(address));
        };
        let (scheme, rest) = address.split_at(end);
        match scheme.to_lowercase().as_str() {
            "postgres" | "postgresql" => Self::Postgres(rest),
            "mysql" | "mysql2" => Self::Mysql(rest),
            _ => Self::Other(scheme),
        }
    }

    pub(crate) fn kind_in_a_receipt(self) -> Option<&'static str> {
        match self {
            Self::Sqlite(_) => Some("sqlite"),
            Self::Postgres(_) => Some("postgres"),
            Self::Mysql(_) | Self::Other(_) => None,
        }
    }

    fn open(self) -> Result<Box<dyn Session>, Refusal> {
        let scheme = match self {
            Self::Sqlite(file) => return Ok(Box::new(sqlite::Sqlite::open(file)?)),
            #[cfg(feature = "postgres")]
            Self::Postgres(rest) => return Ok(Box::new(postgres::Postgres::open(rest)?)),
            #[cfg(feature = "mysql")]
            Self::Mysql(rest) => return Ok(Box::new(mysql::Mysql::open(&format!("mysql{rest}"))?)),
            #[cfg(not(feature = "postgres"))]
            Self::Postgres(_) => "postgres",
            #[cfg(not(feature = "mysql"))]
            Self::Mysql(_) => "mysql",
            Self::Other(scheme) => scheme,
        };
        let fault = format!("This build cannot read {scheme}:// databases. Name a SQLite file, PostgreSQL or MySQL.");
        Err(RefusalCode::VerificationConnectorNotShipped.because(fault))
    }
}

/// Returns the reason to doubt a run whose database's tables could not be listed.
pub(crate) fn unlisted_tables(error: &str) -> Reason {
    codes::CONNECTOR_ERROR.because(format!("The database's tables could not be listed: {error}"))
}

pub(crate) struct Stores {
    database: Option<Box<dyn Session>>,
    /// A transaction is open, and every reading uses it until [`Stores::end_long_transaction`].
    in_long_transaction: bool,
    witnesses: Option<Witnesses>,
}

impl Stores {
    pub(crate) fn open(database: Option<Database<'_>>) -> Result<Self, Refusal> {
        Ok(Self { database: database.map(Database::open).transpose()?, in_long_transaction: false, witnesses: None })
    }

    fn session(&mut self) -> &mut dyn Session {
        &mut **self.database.as_mut().expect("work that needs a database is refused without one")
    }

    /// Runs the work in the long transaction, or else in one of its own. The work is told whether that could be begun.
    fn in_transaction<T>(&mut self, work: impl FnOnce(&mut dyn Session, Result<(), String>) -> T) -> T {
        if self.in_long_transaction {
            return work(self.session(), Ok(()));
        }
        let begun = self.session().begin();
        let done = work(self.session(), begun);
        self.session().end();
        done
    }

    /// Begins a transaction that may be long, and that keeps no writer waiting.
    pub(crate) fn begin_long_transaction(&mut self) -> Result<(), String> {
        self.session().begin_long()?;
        self.in_long_transaction = true;
        Ok(())
    }

    pub(crate) fn end_long_transaction(&mut self) {
        if std::mem::take(&mut self.in_long_transaction) {
            self.session().end();
        }
    }

    /// Returns a name that only this database has.
    pub(crate) fn identity(&mut self) -> Result<String, String> {
        self.session().identity()
    }

    pub(crate) fn catalog(&mut self) -> Result<Catalog, String> {
        self.in_transaction(|session, begun| begun.and_then(|()| catalog::read(session)))
    }

    pub(crate) fn columns(&mut self, table: &Table) -> Result<Vec<Column>, String> {
        self.session().columns(Some(&table.schema), &table.name_in_schema)
    }

    /// Passes every row of a table to `take`, within the long transaction.
    pub(crate) fn scan(&mut self, table: &Table, columns: &[Column], take: TakeRow<'_>) -> Result<(), String> {
        let name = self.session().dialect().qualified(Some(&table.schema), &table.name_in_schema);
        self.session().scan(&name, columns, take)
    }

    /// Gives each part a new reading.
    pub(crate) fn read(&mut self, parts: Vec<&mut Part>, host: &dyn Host) -> Result<()> {
        let mut sql_claims = Vec::new();
        let mut witness_claims = Vec::new();
        for Part { claim, faults, remark, .. } in parts {
            *remark = None;
            match &*claim {
                Claim::Sql(claim) => sql_claims.push((claim, faults)),
                Claim::Witness(claim) => witness_claims.push((&**claim, faults)),
            }
        }
        if !sql_claims.is_empty() {
            self.in_transaction(|session, begun| sql::read(session, &begun, &mut sql_claims, host))?;
        }
        if !witness_claims.is_empty() {
            let witnesses = self.witnesses.take().map_or_else(Witnesses::new, Ok)?;
            self.witnesses.insert(witnesses).read(witness_claims, host)?;
        }
        Ok(())
    }
}

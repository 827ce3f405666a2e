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
mod postgres;
#[cfg(feature = "postgres")]
mod postgres_tls;
mod query;
mod s3;
mod s3_signature;
mod sql;
mod sqlite;
mod vector;
mod weaviate;
mod web;
mod witnesses;

use std::path::Path;

pub(crate) use catalog::Table;

use crate::state::claims::Claim;
use crate::state::codes::{self, Reason};
use crate::state::refusal::{Refusal, RefusalCode};
use crate::state::run::step::Part;
use crate::support::error::Result;
use crate::support::host::Host;
use sql::Session;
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
            Self::Postgres(rest) => return Ok(Box::new(postgres::Postgres::open(&format!("postgres{rest}"))?)),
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

pub(crate) struct Stores {
    database: Option<Box<dyn Session>>,
    witnesses: Option<Witnesses>,
}

impl Stores {
    pub(crate) fn open(database: Option<Database<'_>>) -> Result<Self, Refusal> {
        Ok(Self { database: database.map(Database::open).transpose()?, witnesses: None })
    }

    pub(crate) fn catalog(&mut self) -> Result<Vec<Table>, Reason> {
        let tables = self.database.as_mut().map_or(Ok(Vec::new()), |session| catalog::read(&mut **session));
        tables.map_err(|error| {
            codes::CONNECTOR_ERROR.because(format!("The database's tables could not be listed: {error}"))
        })
    }

    /// Gives each part a new reading.
    pub(crate) fn read(&mut self, parts: Vec<&mut Part>, host: &dyn Host) -> Result<()> {
        let (mut of_sql, mut of_witnesses) = (Vec::new(), Vec::new());
        for Part { claim, faults, replaced_by, .. } in parts {
            *replaced_by = None;
            match &*claim {
                Claim::Sql(claim) => of_sql.push((claim, faults)),
                Claim::Witness(claim) => of_witnesses.push((&**claim, faults)),
            }
        }
        if !of_sql.is_empty() {
            let session = self.database.as_mut().expect("a registry with SQL entries is refused without a database");
            sql::read(&mut **session, &mut of_sql, host)?;
        }
        if !of_witnesses.is_empty() {
            let witnesses = self.witnesses.take().map_or_else(Witnesses::new, Ok)?;
            self.witnesses.insert(witnesses).read(of_witnesses, host)?;
        }
        Ok(())
    }
}

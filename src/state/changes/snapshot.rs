//! `snapshot`: copies a database's rows to a file, in one consistent and read-only pass.

use std::fmt::{self, Display};
use std::fs::{self, File};
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use serde::Serialize;
use tempfile::NamedTempFile;

use super::file::{Header, Identity, MARK, Section, Writer};
use super::scope::Scope;
use crate::state::claims::catalog::Table;
use crate::state::output::{begins_with_mark, refuse_foreign, write_failed};
use crate::state::refusal::{Refusal, RefusalCode};
use crate::state::stores::query::Column;
use crate::state::stores::{Database, Stores};
use crate::state::values::prose::sanitize;
use crate::support::durable::folder_of;
use crate::support::host::Host;
use crate::support::text::one_line;

/// The state of a database before an agent runs, for [`StateCheck::before`](crate::state::StateCheck::before).
#[derive(Clone)]
#[non_exhaustive]
pub struct Snapshot {
    /// A SQLite file, or a `postgres://` or `mysql://` URL.
    pub database: String,
    /// The file to write. Only its owner can read it, because it holds the rows themselves.
    pub output: PathBuf,
    /// What to copy. A check that uses the snapshot compares nothing else.
    pub scope: Scope,
}

/// What a snapshot holds. It displays as a few lines for a person.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct SnapshotReport {
    /// The file that was written.
    pub file: String,
    /// Each table in its scope.
    pub tables: Vec<TableReport>,
}

/// One table of a snapshot.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct TableReport {
    /// The table's name.
    pub name: String,
    /// How many rows were copied.
    pub rows: u64,
    /// Why it could not be read. A check is then `unknown`, unless it ignores the table.
    pub error: Option<String>,
}

impl Snapshot {
    /// A snapshot of every table.
    pub fn new(database: impl Into<String>, output: impl Into<PathBuf>) -> Self {
        Self { database: database.into(), output: output.into(), scope: Scope::default() }
    }

    /// Writes the file, whole or not at all. It replaces only an earlier snapshot.
    pub fn take(&self, host: &dyn Host) -> Result<SnapshotReport, Refusal> {
        refuse_foreign(&self.output, "a snapshot", |old| begins_with_mark(old, &[MARK]))?;
        if self.output.metadata().is_ok_and(|old| !old.is_file()) {
            return Err(
                RefusalCode::CliUsage.because(format!("{} is not a plain file. Name one.", self.output.display()))
            );
        }
        let unreadable = |error: String| {
            RefusalCode::SnapshotFailed.because(format!("cannot read the database: {error}. Check its address."))
        };
        let mut stores = Stores::open(Some(Database::at(&self.database)))?;
        let name = stores.identity().map_err(unreadable)?;
        stores.begin_long_transaction().map_err(unreadable)?;
        let catalog = stores.catalog().map_err(unreadable)?;
        self.scope.check(&Vec::from_iter(&catalog.tables))?;

        let mut sections = Vec::new();
        let mut failures = Vec::new();
        for table in catalog.tables.into_iter().filter(|table| self.scope.has_table(table)) {
            let columns = columns_in_scope(&mut stores, &table, &[&self.scope]);
            failures.push(columns.as_ref().err().cloned());
            sections.push(Section { table, columns: columns.unwrap_or_default() });
        }
        let identity = Identity::new(catalog.engine, name, &self.output);
        let header = Header::new(host.now().into(), identity, self.scope.clone(), sections);
        let tables = write_privately(&self.output, |file| copy(&mut stores, &header, failures, file, host));
        Ok(SnapshotReport {
            file: self.output.to_string_lossy().into(),
            tables: tables.map_err(|error| write_failed(&self.output, &error))?,
        })
    }
}

pub(super) fn columns_in_scope(stores: &mut Stores, table: &Table, scopes: &[&Scope]) -> Result<Vec<Column>, String> {
    let mut columns = stores.columns(table)?;
    // SQLite also describes `rowid`, which a `VACUUM` may change.
    columns.retain(|column| table.columns.contains(&column.name));
    columns.retain(|column| scopes.iter().all(|scope| scope.has_column(table, &column.name)));
    Ok(columns)
}

fn copy(
    stores: &mut Stores,
    header: &Header,
    failures: Vec<Option<String>>,
    file: &mut File,
    host: &dyn Host,
) -> io::Result<Vec<TableReport>> {
    let mut writer = Writer::new(file, header)?;
    let mut reports = Vec::new();
    for (Section { table, columns }, failure) in header.tables.iter().zip(failures) {
        host.keep_going().map_err(io::Error::other)?;
        let mut rows = 0;
        let mut written = Ok(());
        let mut add_row = |row: &[u8]| {
            rows += 1;
            written = writer.add_row(row);
            if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let error = failure.or_else(|| stores.scan(table, columns, &mut add_row).err()).map(|why| sanitize(&why, 512));
        written?;
        writer.end_table(error.as_deref())?;
        reports.push(TableReport { name: table.name.clone(), rows, error });
    }
    writer.finish().map(|()| reports)
}

fn write_privately<T>(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
    fs::create_dir_all(folder_of(path))?;
    let mut draft = NamedTempFile::new_in(folder_of(path))?;
    let filled = fill(draft.as_file_mut())?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(filled)
}

impl Display for SnapshotReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let read = || self.tables.iter().filter(|table| table.error.is_none());
        let rows: u64 = read().map(|table| table.rows).sum();
        let file = one_line(&self.file);
        let tables = read().count();
        write!(out, "{file} holds a copy of {rows} rows in {tables} tables. Keep it as private as the database.")?;
        for table in &self.tables {
            if let Some(error) = &table.error {
                let name = one_line(&table.name);
                let error = one_line(error);
                write!(out, "\n{name} could not be read: {error}. A check is unknown unless it has --ignore {name}.")?;
            }
        }
        Ok(())
    }
}

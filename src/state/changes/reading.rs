//! Compares a database with its snapshot.

use std::collections::BTreeMap;
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::difference::{Difference, NextRow, Surplus, key_of, project};
use super::file::{Header, Identity, Reader, Record, Section, damaged};
use super::rows::{Change, Changes, TableChanges};
use super::scope::Scope;
use super::snapshot::columns_in_scope;
use crate::state::claims::catalog::{Catalog, Table};
use crate::state::codes::{self, Reason};
use crate::state::refusal::{Refusal, RefusalCode};
use crate::state::stores::Stores;
use crate::state::stores::query::Column;
use crate::state::stores::row::cells;
use crate::support::host::Host;

/// This many changed rows are kept, and [`CHANGES_A_CALL`] more for each call. The rest are only counted.
const CHANGES_KEPT: usize = 50_000;
const CHANGES_A_CALL: usize = 8;

/// A snapshot to compare with, and the part of it that is the agent's.
pub(crate) struct Before<'a> {
    file: &'a Path,
    scope: &'a Scope,
    originals: Option<&'a Originals>,
}

/// Where a plan's snapshot and SQLite file really are, since copies of them may be read.
#[derive(Clone)]
pub(crate) struct Originals {
    pub(crate) snapshot: PathBuf,
    pub(crate) database: Option<PathBuf>,
}

/// Why a table gave no list of changes.
enum Failure {
    /// The run goes on, and reports this.
    Table(Reason),
    Snapshot,
    Scratch(io::Error),
}

struct Comparison<'a> {
    stores: &'a mut Stores,
    scopes: [&'a Scope; 2],
    /// How many more changed rows may be kept.
    room: usize,
}

impl<'a> Before<'a> {
    /// A scope narrows a comparison, so it is refused where there is none.
    pub(crate) fn given(
        file: Option<&'a Path>,
        scope: &'a Scope,
        originals: Option<&'a Originals>,
    ) -> Result<Option<Self>, Refusal> {
        if file.is_none() && !scope.is_everything() {
            return Err(RefusalCode::CliUsage.because("--tables and --ignore need a snapshot. Name one with --before."));
        }
        Ok(file.map(|file| Self { file, scope, originals }))
    }

    /// Leaves the database's transaction open, so that the claims are read from the same state.
    pub(crate) fn changes(&self, stores: &mut Stores, calls: usize, host: &dyn Host) -> Result<Changes, Refusal> {
        let (header, mut reader) = Reader::open(self.file)?;
        let notes = header.scope.notes().chain(self.scope.notes()).collect();
        let mut changes = Changes { catalog: Catalog::default(), tables: Vec::new(), faults: Vec::new(), notes };
        let opened = stores.identity().and_then(|name| Ok((name, stores.hold().and_then(|()| stores.catalog())?)));
        let (name, catalog) = match opened {
            Ok(opened) => opened,
            Err(error) => {
                changes.faults.push(codes::CONNECTOR_ERROR.because(format!("The database could not be read: {error}")));
                return Ok(changes);
            }
        };
        self.check_identity(&header, &catalog, name)?;
        if self.originals.is_some() && !self.scope.is_within(&header.scope) {
            // The work may have taken the snapshot, and must not be the one to say what is left out.
            let fault =
                "The snapshot leaves out more than the plan does. Repeat its --tables and --ignore in the plan.";
            return Err(RefusalCode::SnapshotReadFailed.because(fault));
        }
        let earlier_tables = header.tables.iter().map(|section| &section.table);
        self.scope.check(&catalog.tables.iter().chain(earlier_tables.clone()).collect::<Vec<_>>())?;

        let room = CHANGES_KEPT + calls.saturating_mul(CHANGES_A_CALL);
        let mut comparison = Comparison { stores, scopes: [&header.scope, self.scope], room };
        let mut keep = |compared: Result<Option<TableChanges>, Failure>| {
            match compared {
                Ok(table) => changes.tables.extend(table),
                Err(Failure::Table(reason)) => changes.faults.push(reason),
                Err(Failure::Snapshot) => return Err(damaged(self.file)),
                Err(Failure::Scratch(error)) => {
                    let fault = format!("cannot use a temporary file: {error}. Free some space, or set TMPDIR.");
                    return Err(RefusalCode::OutputWriteFailed.because(fault));
                }
            }
            host.keep_going().map_err(|error| RefusalCode::InternalError.after(&error))
        };
        for section in &header.tables {
            let current = catalog.tables.iter().find(|table| table.is_same(&section.table));
            keep(comparison.of_section(section, current, &mut reader))?;
        }
        reader.finish().map_err(|_| damaged(self.file))?;
        for table in catalog.tables.iter().filter(|table| !earlier_tables.clone().any(|earlier| earlier.is_same(table)))
        {
            keep(comparison.of_new_table(table))?;
        }
        Ok(Changes { catalog, ..changes })
    }

    fn check_identity(&self, header: &Header, catalog: &Catalog, name: String) -> Result<(), Refusal> {
        let snapshot = self.originals.map_or(self.file, |originals| &originals.snapshot);
        let database = self.originals.and_then(|originals| originals.database.as_ref());
        let name = database.map_or(name, |file| file.to_string_lossy().into());
        if header.database.is_same(&Identity::new(catalog.engine, name, snapshot)) {
            return Ok(());
        }
        let fault = format!(
            "{} is a snapshot of another database. Name the database that it was taken from, or take a new one.",
            snapshot.display()
        );
        Err(RefusalCode::SnapshotOfAnotherDatabase.because(fault))
    }
}

/// The rows of one table in the snapshot.
struct Earlier<'a> {
    reader: &'a mut Reader,
    has_ended: bool,
    is_damaged: bool,
    /// Why the table could not be read when the snapshot was taken.
    failure: Option<String>,
}

impl Earlier<'_> {
    fn next(&mut self, row: &mut Vec<u8>) -> bool {
        if !self.has_ended {
            match self.reader.next(row) {
                Ok(Record::Row) => return true,
                Ok(Record::EndOfTable) => {}
                Ok(Record::TableFailed) => self.failure = Some(String::from_utf8_lossy(row).into()),
                Err(_) => self.is_damaged = true,
            }
        }
        self.has_ended = true;
        false
    }
}

impl Comparison<'_> {
    fn has_table(&self, table: &Table) -> bool {
        self.scopes.iter().all(|scope| scope.has_table(table))
    }

    fn of_section(
        &mut self,
        section: &Section,
        current: Option<&Table>,
        reader: &mut Reader,
    ) -> Result<Option<TableChanges>, Failure> {
        let mut earlier = Earlier { reader, has_ended: false, is_damaged: false, failure: None };
        let compared = self.has_table(&section.table).then(|| self.of_old_table(section, current, &mut earlier));
        let mut rest = Vec::new();
        while earlier.next(&mut rest) {}
        match (compared, earlier.failure) {
            _ if earlier.is_damaged => Err(Failure::Snapshot),
            (Some(_), Some(why)) => {
                Err(not_compared(&section.table, &format!("the snapshot could not read it: {why}")))
            }
            (compared, _) => compared.transpose(),
        }
    }

    fn of_old_table(
        &mut self,
        section: &Section,
        current: Option<&Table>,
        earlier: &mut Earlier<'_>,
    ) -> Result<TableChanges, Failure> {
        let unexplained = |deed: &str| {
            let fault = format!("The table {} {deed}, and no call accounts for that", section.table.name);
            Failure::Table(codes::UNEXPLAINED_CHANGE.because(fault))
        };
        let table = current.ok_or_else(|| unexplained("was dropped"))?;
        let columns = columns_in_scope(self.stores, table, &self.scopes).map_err(|why| not_compared(table, &why))?;
        let is_in_scope = |place: &usize| self.scopes[1].has_column(table, &section.columns[*place].name);
        let places: Vec<usize> = (0..section.columns.len()).filter(is_in_scope).collect();
        let earlier_columns = places.iter().map(|place| &section.columns[*place]);
        if !earlier_columns
            .map(|column| (&column.name, column.class))
            .eq(columns.iter().map(|column| (&column.name, column.class)))
        {
            return Err(unexplained("has other columns than before"));
        }
        let mut next_row = |row: &mut Vec<u8>| {
            let has_row = earlier.next(row);
            if has_row && places.len() < section.columns.len() {
                *row = project(row, &places);
            }
            Ok(has_row)
        };
        self.of_rows(table, columns, &mut next_row)
    }

    fn of_new_table(&mut self, table: &Table) -> Result<Option<TableChanges>, Failure> {
        if !self.has_table(table) {
            return Ok(None);
        }
        let columns = columns_in_scope(self.stores, table, &self.scopes).map_err(|why| not_compared(table, &why))?;
        self.of_rows(table, columns, &mut |_| Ok(false)).map(Some)
    }

    fn of_rows(&mut self, table: &Table, columns: Vec<Column>, earlier: NextRow<'_>) -> Result<TableChanges, Failure> {
        let key = pairing_key(table, &columns);
        let mut difference = Difference::new(earlier, &key).map_err(Failure::Scratch)?;
        let mut added = Ok(());
        let scanned = self.stores.scan(table, &columns, &mut |row| {
            added = difference.add_later(row);
            if added.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        added.map_err(Failure::Scratch)?;
        scanned.map_err(|why| not_compared(table, &why))?;

        let mut changes =
            TableChanges { table: table.clone(), columns, key: key.clone(), rows: Vec::new(), omitted: 0 };
        difference.finish(|surplus| self.pair_up(&surplus, &mut changes)).map_err(Failure::Scratch)?;
        // Anyone can recompute the checksum, so it does not show that each row has a cell for each column.
        let mut earlier_rows = changes.rows.iter().filter_map(|change| change.before.as_ref());
        if earlier_rows.any(|cells| cells.len() != changes.columns.len()) {
            return Err(Failure::Snapshot);
        }
        Ok(changes)
    }

    /// A row that went and a row that came with the same key are one row that changed.
    fn pair_up(&mut self, surplus: &Surplus, changes: &mut TableChanges) {
        let mut by_key: BTreeMap<Vec<u8>, [Vec<&[u8]>; 2]> = BTreeMap::new();
        for (row, count) in surplus {
            let copies = usize::try_from(count.unsigned_abs()).unwrap_or(usize::MAX);
            let side = &mut by_key.entry(key_of(row, &changes.key)).or_default()[usize::from(*count > 0)];
            side.extend(std::iter::repeat_n(&**row, copies));
        }
        for [mut went, mut came] in by_key.into_values() {
            went.sort_unstable();
            came.sort_unstable();
            let pairs: Vec<_> = match (&went[..], &came[..]) {
                ([before], [after]) => vec![(Some(*before), Some(*after))],
                _ => {
                    went.iter().map(|row| (Some(*row), None)).chain(came.iter().map(|row| (None, Some(*row)))).collect()
                }
            };
            for (before, after) in pairs {
                if self.room == 0 {
                    changes.omitted += 1;
                    continue;
                }
                let decode =
                    |row| cells(row).zip(&changes.columns).map(|(cell, column)| cell.stored(column.class)).collect();
                let change = Change { before: before.map(decode), after: after.map(decode) };
                if before.is_none() || after.is_none() || change.changed().next().is_some() {
                    self.room -= 1;
                    changes.rows.push(change);
                }
            }
        }
    }
}

/// The places of a unique key, or else of a column named `id`.
fn pairing_key(table: &Table, columns: &[Column]) -> Vec<usize> {
    let place = |name: &str| columns.iter().position(|column| column.name == name);
    match table.key_among(|name| place(name).is_some()) {
        Some(key) => key.iter().filter_map(|name| place(name)).collect(),
        None => place("id").into_iter().collect(),
    }
}

fn not_compared(table: &Table, why: &str) -> Failure {
    Failure::Table(
        codes::TABLE_NOT_COMPARED.because(format!("The table {} was not compared, because {why}", table.name)),
    )
}

//! Compares a database with its snapshot.

use std::collections::BTreeMap;
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::difference::{Difference, NextRow, RowCounts, key_of, project};
use super::file::{Header, Identity, Reader, Record, Section, damaged};
use super::rows::{Change, Changes, TableChanges};
use super::scope::Scope;
use super::snapshot::columns_in_scope;
use crate::state::claims::catalog::{Catalog, Table};
use crate::state::codes::{self, Reason};
use crate::state::refusal::{OrRefuse, Refusal, RefusalCode};
use crate::state::stores::Stores;
use crate::state::stores::query::Column;
use crate::state::stores::row::cells;
use crate::support::host::Host;

/// This many changed rows are kept, and [`CHANGES_PER_CALL`] more for each call. The rest are only counted.
const CHANGES_KEPT: usize = 50_000;
const CHANGES_PER_CALL: usize = 8;

/// A snapshot to compare with, and the part of it that is the agent's.
pub(crate) struct BeforeState<'a> {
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
enum TableFailure {
    /// The run goes on, and reports this.
    Table(Reason),
    /// The snapshot is damaged.
    Snapshot,
    /// A temporary file could not be used.
    Scratch(io::Error),
}

struct Comparison<'a> {
    stores: &'a mut Stores,
    /// The snapshot's scope, and then the check's.
    scopes: [&'a Scope; 2],
    /// How many more changed rows may be kept.
    rows_left: usize,
}

impl<'a> BeforeState<'a> {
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
        let mut open = || -> Result<_, String> {
            let name = stores.identity()?;
            stores.begin_long_transaction()?;
            Ok((name, stores.catalog()?))
        };
        let (name, catalog) = match open() {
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

        let rows_left = CHANGES_KEPT + calls.saturating_mul(CHANGES_PER_CALL);
        let mut comparison = Comparison { stores, scopes: [&header.scope, self.scope], rows_left };
        let mut record = |compared: Result<Option<TableChanges>, TableFailure>| {
            match compared {
                Ok(table) => changes.tables.extend(table),
                Err(TableFailure::Table(reason)) => changes.faults.push(reason),
                Err(TableFailure::Snapshot) => return Err(damaged(self.file)),
                Err(TableFailure::Scratch(error)) => {
                    let fault = format!("cannot use a temporary file: {error}. Free some space, or set TMPDIR.");
                    return Err(RefusalCode::OutputWriteFailed.because(fault));
                }
            }
            host.keep_going().or_refuse(RefusalCode::InternalError)
        };
        for section in &header.tables {
            let current = catalog.tables.iter().find(|table| table.is_same(&section.table));
            record(comparison.compare_section(section, current, &mut reader))?;
        }
        reader.finish().map_err(|_| damaged(self.file))?;
        let is_new = |table: &&Table| !earlier_tables.clone().any(|earlier| earlier.is_same(table));
        for table in catalog.tables.iter().filter(is_new) {
            record(comparison.compare_new_table(table))?;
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
struct SnapshotRows<'a> {
    reader: &'a mut Reader,
    has_ended: bool,
    is_damaged: bool,
    /// Why the table could not be read when the snapshot was taken.
    failure: Option<String>,
}

impl SnapshotRows<'_> {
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

    fn compare_section(
        &mut self,
        section: &Section,
        current: Option<&Table>,
        reader: &mut Reader,
    ) -> Result<Option<TableChanges>, TableFailure> {
        let mut earlier = SnapshotRows { reader, has_ended: false, is_damaged: false, failure: None };
        let compared = self.has_table(&section.table).then(|| self.compare_old_table(section, current, &mut earlier));
        let mut rest = Vec::new();
        while earlier.next(&mut rest) {}
        match (compared, earlier.failure) {
            _ if earlier.is_damaged => Err(TableFailure::Snapshot),
            (Some(_), Some(why)) => {
                Err(not_compared(&section.table, &format!("the snapshot could not read it: {why}")))
            }
            (compared, _) => compared.transpose(),
        }
    }

    fn compare_old_table(
        &mut self,
        section: &Section,
        current: Option<&Table>,
        earlier: &mut SnapshotRows<'_>,
    ) -> Result<TableChanges, TableFailure> {
        let unexplained = |what_happened: &str| {
            let fault = format!("The table {} {what_happened}, and no call accounts for that", section.table.name);
            TableFailure::Table(codes::UNEXPLAINED_CHANGE.because(fault))
        };
        let table = current.ok_or_else(|| unexplained("was dropped"))?;
        let columns = columns_in_scope(self.stores, table, &self.scopes).map_err(|why| not_compared(table, &why))?;
        let is_in_scope = |index: &usize| self.scopes[1].has_column(table, &section.columns[*index].name);
        let indexes: Vec<usize> = (0..section.columns.len()).filter(is_in_scope).collect();
        let earlier_columns = indexes.iter().map(|index| &section.columns[*index]);
        let is_same = |(one, other): (&Column, &Column)| one.name == other.name && one.class == other.class;
        if indexes.len() != columns.len() || !earlier_columns.zip(&columns).all(is_same) {
            return Err(unexplained("has other columns than before"));
        }
        let mut next_row = |row: &mut Vec<u8>| {
            let has_row = earlier.next(row);
            if has_row && indexes.len() < section.columns.len() {
                *row = project(row, &indexes);
            }
            Ok(has_row)
        };
        self.compare_rows(table, columns, &mut next_row)
    }

    fn compare_new_table(&mut self, table: &Table) -> Result<Option<TableChanges>, TableFailure> {
        if !self.has_table(table) {
            return Ok(None);
        }
        let columns = columns_in_scope(self.stores, table, &self.scopes).map_err(|why| not_compared(table, &why))?;
        self.compare_rows(table, columns, &mut |_| Ok(false)).map(Some)
    }

    fn compare_rows(
        &mut self,
        table: &Table,
        columns: Vec<Column>,
        earlier: NextRow<'_>,
    ) -> Result<TableChanges, TableFailure> {
        let key = pairing_key(table, &columns);
        let mut difference = Difference::new(earlier, &key).map_err(TableFailure::Scratch)?;
        let mut added = Ok(());
        let scanned = self.stores.scan(table, &columns, &mut |row| {
            added = difference.add_later(row);
            if added.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        added.map_err(TableFailure::Scratch)?;
        scanned.map_err(|why| not_compared(table, &why))?;

        let mut changes =
            TableChanges { table: table.clone(), columns, key: key.clone(), rows: Vec::new(), omitted: 0 };
        difference.finish(|counts| self.pair_up(&counts, &mut changes)).map_err(TableFailure::Scratch)?;
        // Anyone can recompute the checksum, so it does not show that each row has a cell for each column.
        let mut earlier_rows = changes.rows.iter().filter_map(|change| change.before.as_ref());
        if earlier_rows.any(|cells| cells.len() != changes.columns.len()) {
            return Err(TableFailure::Snapshot);
        }
        Ok(changes)
    }

    /// Records the rows that differ. A removed row and an added row with the same key are one row that changed.
    fn pair_up(&mut self, counts: &RowCounts, changes: &mut TableChanges) {
        let mut by_key: BTreeMap<Vec<u8>, [Vec<&[u8]>; 2]> = BTreeMap::new();
        for (row, count) in counts {
            let copies = usize::try_from(count.unsigned_abs()).unwrap_or(usize::MAX);
            let side = &mut by_key.entry(key_of(row, &changes.key)).or_default()[usize::from(*count > 0)];
            side.extend(std::iter::repeat_n(&**row, copies));
        }
        for [mut removed, mut added] in by_key.into_values() {
            removed.sort_unstable();
            added.sort_unstable();
            let pairs: Vec<_> = if let ([before], [after]) = (&removed[..], &added[..]) {
                vec![(Some(*before), Some(*after))]
            } else {
                let removed = removed.iter().map(|row| (Some(*row), None));
                removed.chain(added.iter().map(|row| (None, Some(*row)))).collect()
            };
            for (before, after) in pairs {
                if self.rows_left == 0 {
                    changes.omitted += 1;
                    continue;
                }
                let decode =
                    |row| cells(row).zip(&changes.columns).map(|(cell, column)| cell.stored(column.class)).collect();
                let change = Change { before: before.map(decode), after: after.map(decode) };
                if before.is_none() || after.is_none() || change.is_updated() {
                    self.rows_left -= 1;
                    changes.rows.push(change);
                }
            }
        }
    }
}

/// Returns the positions of a unique key's columns, or else that of a column named `id`.
fn pairing_key(table: &Table, columns: &[Column]) -> Vec<usize> {
    let index_of = |name: &str| columns.iter().position(|column| column.name == name);
    match table.key_among(|name| index_of(name).is_some()) {
        Some(key) => key.iter().filter_map(|name| index_of(name)).collect(),
        None => index_of("id").into_iter().collect(),
    }
}

fn not_compared(table: &Table, why: &str) -> TableFailure {
    TableFailure::Table(
        codes::TABLE_NOT_COMPARED.because(format!("The table {} was not compared, because {why}", table.name)),
    )
}

//! The snapshot file: one line of JSON that says what it holds, then each table's rows, then a checksum.

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use super::scope::Scope;
use crate::contract::Timestamp;
use crate::state::claims::catalog::{Engine, Table};
use crate::state::refusal::{OrRefuse, Refusal, RefusalCode};
use crate::state::stores::query::Column;
use crate::support::error::IoContext;

/// Every snapshot starts with these bytes.
pub(super) const MARK: &str = r#"{"crosscheckSnapshot":"#;
const VERSION: u8 = 1;
const HOLDS: &str = "A copy of every row of these tables. Keep it as private as the database.";
const BUFFER: usize = 256 << 10;
const HEADER_MIB: u64 = 64;
/// One row at a time is in memory. Neither SQLite nor PostgreSQL holds a longer value than this.
const LONGEST_ROW: u32 = 1 << 30;

/// A row is its length and its bytes. These two lengths mean something else.
const END_OF_TABLE: u32 = u32::MAX;
const TABLE_FAILED: u32 = u32::MAX - 1;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Header {
    crosscheck_snapshot: u8,
    holds: String,
    pub(super) taken_at: Timestamp,
    pub(super) database: Identity,
    pub(super) scope: Scope,
    pub(super) tables: Vec<Section>,
}

/// What tells a database from every other. It holds no password.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Identity {
    pub(super) engine: Engine,
    pub(super) name: String,
    /// The way from the snapshot to a SQLite file, which stays the same when a project is moved or cloned.
    pub(super) relative_path: Option<PathBuf>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Section {
    pub(super) table: Table,
    /// The columns that each row has. There are none if the table could not be described.
    pub(super) columns: Vec<Column>,
}

impl Header {
    pub(super) fn new(taken_at: Timestamp, database: Identity, scope: Scope, tables: Vec<Section>) -> Self {
        Self { crosscheck_snapshot: VERSION, holds: HOLDS.into(), taken_at, database, scope, tables }
    }
}

impl Identity {
    pub(super) fn new(engine: Engine, name: String, snapshot: &Path) -> Self {
        let relative_path =
            (engine == Engine::Sqlite).then(|| relative_path_from(snapshot, Path::new(&name))).flatten();
        Self { engine, name, relative_path }
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        let has_moved_along = self.relative_path.is_some() && self.relative_path == other.relative_path;
        self.engine == other.engine && (self.name == other.name || has_moved_along)
    }
}

fn relative_path_from(from_file: &Path, to: &Path) -> Option<PathBuf> {
    let from = crate::support::paths::resolve(from_file).ok()?;
    let (ups, rest) =
        from.ancestors().skip(1).enumerate().find_map(|(ups, folder)| Some((ups, to.strip_prefix(folder).ok()?)))?;
    Some(std::iter::repeat_n(Path::new(".."), ups).chain([rest]).collect())
}

/// Hashes the bytes that pass through it.
struct Checksummed<T> {
    inner: T,
    hasher: XxHash64,
}

impl<W: Write> Write for Checksummed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write(bytes).inspect(|&count| self.hasher.write(&bytes[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl<R: Read> Read for Checksummed<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.inner.read(bytes).inspect(|&count| self.hasher.write(&bytes[..count]))
    }
}

pub(super) struct Writer<W: Write>(BufWriter<Checksummed<W>>);

impl<W: Write> Writer<W> {
    pub(super) fn new(inner: W, header: &Header) -> io::Result<Self> {
        let mut out = BufWriter::with_capacity(BUFFER, Checksummed { inner, hasher: XxHash64::default() });
        serde_json::to_writer(&mut out, header)?;
        out.write_all(b"\n")?;
        Ok(Self(out))
    }

    pub(super) fn add_row(&mut self, row: &[u8]) -> io::Result<()> {
        write_record(&mut self.0, row)
    }

    /// `failure` is why the table's rows could not all be read.
    pub(super) fn end_table(&mut self, failure: Option<&str>) -> io::Result<()> {
        self.0.write_all(&failure.map_or(END_OF_TABLE, |_| TABLE_FAILED).to_le_bytes())?;
        failure.map_or(Ok(()), |why| self.add_row(why.as_bytes()))
    }

    pub(super) fn finish(self) -> io::Result<()> {
        let Checksummed { mut inner, hasher } = self.0.into_inner()?;
        inner.write_all(&hasher.finish().to_le_bytes())
    }
}

pub(super) fn write_record(out: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    let length = u32::try_from(bytes.len()).ok().filter(|length| *length <= LONGEST_ROW);
    let length = length.ok_or_else(|| io::Error::other("a row is larger than the limit of 1 GiB"))?;
    out.write_all(&length.to_le_bytes())?;
    out.write_all(bytes)
}

pub(super) enum Record {
    Row,
    EndOfTable,
    /// The buffer holds the reason.
    TableFailed,
}

/// Reads the next record's bytes into `buffer`.
pub(super) fn read_record(input: &mut impl BufRead, buffer: &mut Vec<u8>) -> io::Result<Record> {
    match read_length(input)? {
        END_OF_TABLE => Ok(Record::EndOfTable),
        TABLE_FAILED => {
            let length = read_length(input)?;
            read_bytes(input, length, buffer).map(|()| Record::TableFailed)
        }
        length => read_bytes(input, length, buffer).map(|()| Record::Row),
    }
}

fn read_length(input: &mut impl Read) -> io::Result<u32> {
    let mut length = [0; 4];
    input.read_exact(&mut length).map(|()| u32::from_le_bytes(length))
}

fn read_bytes(input: &mut impl BufRead, length: u32, buffer: &mut Vec<u8>) -> io::Result<()> {
    if length > LONGEST_ROW {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut left = usize::try_from(length).map_err(io::Error::other)?;
    buffer.clear();
    // The buffer grows only as bytes arrive, so a damaged length allocates nothing.
    while left > 0 {
        let available = input.fill_buf()?;
        let taken = left.min(available.len());
        if taken == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        buffer.extend_from_slice(&available[..taken]);
        input.consume(taken);
        left -= taken;
    }
    Ok(())
}

pub(super) struct Reader {
    input: BufReader<Checksummed<io::Take<File>>>,
}

impl Reader {
    pub(super) fn open(path: &Path) -> Result<(Header, Self), Refusal> {
        let opened = File::open(path).and_then(|file| Ok((file.metadata()?.len(), file))).cannot("read", path);
        let (size, file) = opened.or_refuse(RefusalCode::SnapshotReadFailed)?;
        let inner = file.take(size.saturating_sub(u64::from(u64::BITS / 8)));
        let mut input = BufReader::with_capacity(BUFFER, Checksummed { inner, hasher: XxHash64::default() });
        if !input.fill_buf().is_ok_and(|start| start.starts_with(MARK.as_bytes())) {
            let fault = format!("{} is not a snapshot. Make one with `crosscheck snapshot`.", path.display());
            return Err(RefusalCode::SnapshotReadFailed.because(fault));
        }
        let mut line = Vec::new();
        let mut first_line = input.by_ref().take(HEADER_MIB << 20);
        first_line.read_until(b'\n', &mut line).map_err(|_| damaged(path))?;
        if first_line.limit() == 0 {
            let fault =
                format!("The list of tables in {} is larger than the limit of {HEADER_MIB} MiB.", path.display());
            return Err(RefusalCode::SnapshotReadFailed.because(fault + " Take a snapshot of fewer, with --tables."));
        }
        let header = serde_json::from_slice(&line).ok().filter(|header: &Header| header.crosscheck_snapshot == VERSION);
        Ok((header.ok_or_else(|| damaged(path))?, Self { input }))
    }

    pub(super) fn next(&mut self, buffer: &mut Vec<u8>) -> io::Result<Record> {
        read_record(&mut self.input, buffer)
    }

    /// Checks that the file ends here, with the checksum of all that was read.
    pub(super) fn finish(mut self) -> io::Result<()> {
        let is_at_end = self.input.fill_buf()?.is_empty();
        let Checksummed { inner, hasher } = self.input.into_inner();
        let mut checksum = [0; 8];
        inner.into_inner().read_exact(&mut checksum)?;
        if is_at_end && u64::from_le_bytes(checksum) == hasher.finish() {
            Ok(())
        } else {
            Err(io::ErrorKind::InvalidData.into())
        }
    }
}

pub(super) fn damaged(path: &Path) -> Refusal {
    let fault = format!(
        "{} is damaged, or is of another version. Take a new snapshot, and run the agent again.",
        path.display()
    );
    RefusalCode::SnapshotReadFailed.because(fault)
}

//! Finds the rows that only one of two streams has, in bounded memory and whatever their order.
//!
//! A table is usually read in the same order twice, so the streams are walked side by side and most rows cancel at
//! once. The others wait in a map. If that grows too large, it is moved to temporary files by each row's key.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek};

use twox_hash::XxHash64;

use super::file::{read_record, write_record};
use crate::state::stores::row::cells;

/// How many bytes of unmatched rows may wait in memory.
const MEMORY: usize = 24 << 20;
/// What the map spends on a row, besides its bytes.
const OVERHEAD: usize = 64;
const PARTITIONS: u64 = 128;

/// How many more times each row is in the later stream than in the earlier one.
pub(super) type RowCounts = HashMap<Box<[u8]>, i64>;

/// The earlier stream. It fills the buffer with the next row, or returns false at its end.
pub(super) type NextRow<'a> = &'a mut dyn FnMut(&mut Vec<u8>) -> io::Result<bool>;

pub(super) struct Difference<'a> {
    next_earlier: NextRow<'a>,
    earlier: Vec<u8>,
    has_earlier: bool,
    unmatched: Unmatched<'a>,
}

struct Unmatched<'a> {
    counts: RowCounts,
    size: usize,
    limit: usize,
    /// The indexes of the key's cells, so that both versions of a row share a partition.
    key: &'a [usize],
    partitions: Vec<BufWriter<File>>,
}

impl<'a> Difference<'a> {
    pub(super) fn new(next_earlier: NextRow<'a>, key: &'a [usize]) -> io::Result<Self> {
        let unmatched = Unmatched { counts: RowCounts::new(), size: 0, limit: MEMORY, key, partitions: Vec::new() };
        let mut difference = Self { next_earlier, earlier: Vec::new(), has_earlier: false, unmatched };
        difference.advance().map(|()| difference)
    }

    fn advance(&mut self) -> io::Result<()> {
        self.has_earlier = (self.next_earlier)(&mut self.earlier)?;
        Ok(())
    }

    /// Takes the next row of the later stream.
    pub(super) fn add_later(&mut self, row: &[u8]) -> io::Result<()> {
        while self.has_earlier {
            if self.earlier == row {
                return self.advance();
            }
            // A row that the other stream has already passed shows which of the two is behind.
            let earlier_is_behind = self.unmatched.count(&self.earlier) > 0;
            if !earlier_is_behind && self.unmatched.count(row) < 0 {
                break;
            }
            self.unmatched.add(&self.earlier, -1)?;
            self.advance()?;
            if !earlier_is_behind {
                break;
            }
        }
        self.unmatched.add(row, 1)
    }

    /// Passes the difference to `take` in batches. Both versions of a row are in the same batch.
    pub(super) fn finish(mut self, mut take: impl FnMut(RowCounts)) -> io::Result<()> {
        while self.has_earlier {
            self.unmatched.add(&self.earlier, -1)?;
            self.advance()?;
        }
        if self.unmatched.partitions.is_empty() {
            take(self.unmatched.counts);
            return Ok(());
        }
        self.unmatched.spill()?;
        self.unmatched.partitions.into_iter().try_for_each(|partition| read_partition(partition).map(&mut take))
    }
}

impl Unmatched<'_> {
    fn count(&self, row: &[u8]) -> i64 {
        self.counts.get(row).copied().unwrap_or(0)
    }

    fn add(&mut self, row: &[u8], count: i64) -> io::Result<()> {
        let rows_before = self.counts.len();
        add_to(&mut self.counts, row, count);
        match self.counts.len().cmp(&rows_before) {
            Ordering::Greater => self.size += row.len() + OVERHEAD,
            Ordering::Less => self.size -= row.len() + OVERHEAD,
            Ordering::Equal => {}
        }
        if self.size > self.limit { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> io::Result<()> {
        if self.partitions.is_empty() {
            self.partitions =
                (0..PARTITIONS).map(|_| tempfile::tempfile().map(BufWriter::new)).collect::<Result<_, _>>()?;
        }
        for (row, count) in self.counts.drain() {
            let hash = XxHash64::oneshot(0, &key_of(&row, self.key));
            let partition = &mut self.partitions[usize::try_from(hash % PARTITIONS).expect("it is small")];
            write_record(partition, &[&count.to_le_bytes()[..], &row].concat())?;
        }
        self.size = 0;
        Ok(())
    }
}

fn add_to(counts: &mut RowCounts, row: &[u8], count: i64) {
    match counts.entry(row.into()) {
        Entry::Occupied(entry) if *entry.get() == -count => drop(entry.remove()),
        entry => *entry.or_default() += count,
    }
}

fn read_partition(partition: BufWriter<File>) -> io::Result<RowCounts> {
    let mut file = partition.into_inner()?;
    file.rewind()?;
    let mut input = BufReader::new(file);
    let mut record = Vec::new();
    let mut counts = RowCounts::new();
    while !input.fill_buf()?.is_empty() {
        read_record(&mut input, &mut record)?;
        let (count, row) = record.split_first_chunk().ok_or(io::ErrorKind::InvalidData)?;
        add_to(&mut counts, row, i64::from_le_bytes(*count));
    }
    Ok(counts)
}

/// The row with only the cells at these indexes. With no indexes, it is the whole row.
pub(super) fn key_of(row: &[u8], indexes: &[usize]) -> Vec<u8> {
    if indexes.is_empty() { row.into() } else { project(row, indexes) }
}

pub(super) fn project(row: &[u8], indexes: &[usize]) -> Vec<u8> {
    let mut projected = Vec::new();
    for (_, cell) in cells(row).enumerate().filter(|(index, _)| indexes.contains(index)) {
        cell.append_to(&mut projected);
    }
    projected
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::stores::row::Cell;

    fn row(number: i64) -> Vec<u8> {
        let mut row = Vec::new();
        Cell::Integer(number).append_to(&mut row);
        row
    }

    #[test]
    fn the_difference_is_exact_in_any_order_and_under_any_limit() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..60 {
            let earlier: Vec<i64> = (0..300).map(|_| random.i64(..200) % 200).collect();
            let mut later = earlier.clone();
            for _ in 0..random.usize(..40) {
                later.remove(random.usize(..later.len()));
                later.insert(random.usize(..later.len()), random.i64(0..400));
            }
            later.truncate(random.usize(250..=300));
            if round % 2 == 0 {
                random.shuffle(&mut later);
            }
            let mut expected = RowCounts::new();
            for number in &earlier {
                add_to(&mut expected, &row(*number), -1);
            }
            for number in &later {
                add_to(&mut expected, &row(*number), 1);
            }

            let mut rows = earlier.iter();
            let mut next = |buffer: &mut Vec<u8>| Ok(rows.next().map(|number| *buffer = row(*number)).is_some());
            let mut difference = Difference::new(&mut next, &[0]).unwrap();
            difference.unmatched.limit = if round % 3 == 0 { 500 } else { MEMORY };
            for number in &later {
                difference.add_later(&row(*number)).unwrap();
            }
            let mut found = RowCounts::new();
            difference.finish(|portion| found.extend(portion)).unwrap();
            assert_eq!(found, expected);
        }
    }
}

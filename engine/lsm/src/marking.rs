//! Finds the rows of older memtables and tables that a memtable's rows have made dead.
//!
//! A query subtracts these from what is live in a table. A flush adds them to the table's deletion
//! vector in the manifest, so they need no record in the WAL.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use lumbung_sstable::key_prefix;
use roaring::RoaringBitmap;

use crate::entry::KeyRange;
use crate::error::Result;
use crate::ids::FileId;
use crate::manifest::DeadRows;
use crate::memtable::{Hidden, KeyDigest, Mark, Memtable};
use crate::table::{MappedTable, Run, Table, TableCursor};

/// The keys of this many rows are sorted and looked up together.
const PASS_ROWS: u32 = 1 << 17;
/// The blocks of this many keys are fetched side by side.
const PREFETCH_KEYS: usize = 16;

/// The rows of `table`, which is in `run`, that the first `row_count` rows of `memtable` hide.
pub(crate) fn hidden_in_table(
    memtable: &Memtable,
    row_count: u32,
    run: &Run,
    table: &Table,
) -> Result<Arc<RoaringBitmap>> {
    let mut hidden = memtable.hidden.lock();
    if hidden.of(&table.file).row_count < row_count {
        look_up_in_run(memtable, row_count, run, &mut hidden)?;
    }
    Ok(hidden.of(&table.file).rows(row_count))
}

/// The rows of the sealed memtable `older` that the first `row_count` rows of `memtable` hide.
pub(crate) fn hidden_in_memtable(
    memtable: &Memtable,
    row_count: u32,
    older: &Arc<Memtable>,
) -> Arc<RoaringBitmap> {
    let mut hidden = memtable.hidden.lock();
    let hidden = hidden.of(older);
    let mark = |(by, digest): (u32, KeyDigest)| {
        let row = older.newest_row(&memtable.entry(by)?.key, digest.hash)?;
        Some(Mark { by, row, bytes: 0 })
    };
    let new_keys = memtable.new_keys(hidden.row_count..row_count).flatten();
    hidden.extend(new_keys.filter_map(mark).collect(), row_count);
    hidden.rows(row_count)
}

/// Adds to `dead` the rows in `range` of the tables of `run` that the first `row_count` rows of `memtable`
/// hide, but for those that a table has marked already.
pub(crate) fn mark_run(
    memtable: &Memtable,
    row_count: u32,
    range: &KeyRange,
    run: &Run,
    dead: &mut BTreeMap<FileId, DeadRows>,
) -> Result<()> {
    let mut hidden = memtable.hidden.lock();
    look_up_in_run(memtable, row_count, run, &mut hidden)?;
    for table in run.0.iter() {
        // After a split, both the memtable and the table may have rows of the sibling.
        let own = match table.meta.lies_in(range) {
            true => 0..u32::MAX,
            false => table.file.with(|file| file.rows_in(range))?,
        };
        let marks = hidden
            .of(&table.file)
            .marks(row_count)
            .iter()
            .filter(|mark| own.contains(&mark.row));
        for mark in marks.filter(|mark| !table.meta.dead.rows.contains(mark.row)) {
            let dead = dead.entry(table.meta.file).or_default();
            dead.mark(mark.row, mark.bytes.into());
        }
    }
    Ok(())
}

/// One pass over the memtable's keys serves all tables of the run.
fn look_up_in_run(
    memtable: &Memtable,
    row_count: u32,
    run: &Run,
    hidden: &mut Hidden,
) -> Result<()> {
    let probe = |table| Probe::new(table, hidden.of(&table.file).row_count);
    let mut probes = Vec::from_iter(run.0.iter().map(probe));
    let first = (probes.iter().map(|probe| probe.known_rows)).fold(row_count, u32::min);
    for start in (first..row_count).step_by(PASS_ROWS as usize) {
        let end = row_count.min(start.saturating_add(PASS_ROWS));
        for batch in memtable.new_keys(start..end) {
            for &(by, digest) in &batch {
                for probe in Probe::all_for(&mut probes, by, digest) {
                    probe.open()?.table.prefetch(digest.hash);
                }
            }
            for (by, digest) in batch {
                for probe in Probe::all_for(&mut probes, by, digest) {
                    if probe.open()?.may_hold(digest.hash)? {
                        probe.candidates.push((digest.prefix, by));
                    }
                }
            }
        }
        for probe in &mut probes {
            let marks = probe.find_candidates(memtable)?;
            hidden.of(&probe.table.file).extend(marks, end);
        }
    }
    Ok(())
}

/// The search of one table for a memtable's keys.
struct Probe<'a> {
    table: &'a Table,
    /// Only once a key is within its bounds.
    mapped: Option<Arc<MappedTable>>,
    /// Of its first and last keys.
    prefixes: RangeInclusive<u64>,
    /// How many of the memtable's first rows have been looked up before.
    known_rows: u32,
    /// The memtable's rows that pass the table's filter, each after its key's prefix.
    candidates: Vec<(u64, u32)>,
}

impl<'a> Probe<'a> {
    fn new(table: &'a Table, known_rows: u32) -> Self {
        Self {
            table,
            mapped: None,
            prefixes: key_prefix(&table.meta.first_key)..=key_prefix(&table.meta.last_key),
            known_rows,
            candidates: Vec::new(),
        }
    }

    /// Those of a run that have yet to be asked about the row `by`. Tables can share a prefix, so
    /// there may be several.
    fn all_for(probes: &mut [Self], by: u32, digest: KeyDigest) -> impl Iterator<Item = &mut Self> {
        let place = probes.partition_point(|probe| *probe.prefixes.end() < digest.prefix);
        (probes.iter_mut().skip(place))
            .take_while(move |probe| *probe.prefixes.start() <= digest.prefix)
            .filter(move |probe| probe.known_rows <= by)
    }

    fn open(&mut self) -> Result<&MappedTable> {
        Ok(match &mut self.mapped {
            Some(mapped) => mapped,
            unmapped => unmapped.insert(self.table.file.open()?),
        })
    }

    /// Takes the candidates in about the table's order, so that each search of the block index finds
    /// in the processor's cache what the one before has read.
    fn find_candidates(&mut self, memtable: &Memtable) -> Result<Vec<Mark>> {
        let (mut candidates, mut marks) = (std::mem::take(&mut self.candidates), Vec::new());
        let Some(table) = self.mapped.as_deref().filter(|_| !candidates.is_empty()) else {
            return Ok(marks);
        };
        candidates.sort_unstable();
        let mut cursor = TableCursor::new(table);
        for group in candidates.chunks(PREFETCH_KEYS) {
            let keys = memtable.keys(group.iter().map(|(_, by)| *by));
            (keys.iter()).for_each(|(_, key)| table.table.prefetch_key(key));
            for (by, key) in keys {
                marks.extend((cursor.find(&key)?).map(|(row, bytes)| Mark { by, row, bytes }));
            }
        }
        Ok(marks)
    }
}

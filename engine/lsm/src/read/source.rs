//! One memtable or table of a snapshot, read by row number, as an index needs it.

use std::any::Any;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use lumbung_sstable::{KeyHash, Section, SectionName};
use roaring::RoaringBitmap;

use super::row_reader::RowReader;
use crate::entry::{Entry, KeyRange, Stamp};
use crate::error::{Error, Result};
use crate::ids::{Lsn, TreeId};
use crate::index::{IndexBuilder, IndexId};
use crate::marking::{hidden_in_memtable, hidden_in_table};
use crate::memtable::{Memtable, detached};
use crate::table::{ChangeOrder, MappedTable, Run, Table};
use crate::version::{Tree, Wakeups};

/// Asking a memtable about one row costs as much as looking up this many of its keys in a table.
const PROBE_COST_KEYS: u64 = 16;
/// Up to this many of a memtable's rows are sorted, rather than found by a walk over all its keys.
const SORTED_ROWS_MAX: u64 = 1024;

/// The part of one memtable or table that a snapshot and a key range take in.
pub struct Source {
    scope: Arc<TreeView>,
    pub(super) storage: Storage,
    rows: Range<u32>,
}

/// The part of one tree that a snapshot and a key range take in.
#[derive(Clone)]
pub(super) struct TreeView {
    pub(super) tree: Arc<Tree>,
    pub(super) range: KeyRange,
    pub(super) lsn: Lsn,
    wake: Arc<Wakeups>,
}

impl TreeView {
    pub(super) fn new(tree: Arc<Tree>, range: &KeyRange, lsn: Lsn, wake: Arc<Wakeups>) -> Self {
        let range = range.intersection(&tree.meta.range);
        Self {
            tree,
            range,
            lsn,
            wake,
        }
    }

    /// Its memtables, newest first, each with the number of rows that the snapshot sees.
    fn memtables(&self) -> impl Iterator<Item = (&Arc<Memtable>, u32)> {
        self.tree
            .memtables
            .iter()
            .map(|memtable| (memtable, memtable.rows_through(self.lsn)))
    }

    /// Charges the newest memtable with dead rows that a reader has walked over.
    fn note_skipped(&self, dead_rows: u64) {
        if let Some(memtable) = self.tree.memtables.first() {
            memtable.skipped_rows.fetch_add(dead_rows, Relaxed);
            if memtable.slows_readers() {
                self.wake.flush.wake();
            }
        }
    }
}

pub(super) enum Storage {
    Memtable(Arc<Memtable>),
    Table {
        table: Arc<MappedTable>,
        listed: Table,
        run: usize,
    },
}

/// A source's index.
pub enum SourceIndex<'a, I> {
    /// A memtable's. It may also list rows that lie beyond [`Source::rows`].
    Memory(&'a I),
    /// A table's.
    Section(&'a Section),
    /// There is none, or it was built under another definition. Read the rows instead.
    Absent,
}

impl Source {
    /// Adds the sources of `view`, without tables that hold nothing newer than `after`.
    pub(super) fn add_all(sources: &mut Vec<Self>, view: TreeView, after: Lsn) -> Result<()> {
        let scope = Arc::new(view);
        let mut add = |storage, rows: Range<u32>| {
            let scope = scope.clone();
            sources.extend((!rows.is_empty()).then_some(Self {
                scope,
                storage,
                rows,
            }));
        };
        for (memtable, row_count) in scope.memtables() {
            add(Storage::Memtable(memtable.clone()), 0..row_count);
        }
        for (run, tables) in scope.tree.runs.iter().enumerate() {
            for found in
                (tables.tables_in(&scope.range)).filter(|table| table.meta.last_lsn > after)
            {
                let (listed, table) = (found.clone(), found.file.open()?);
                let rows = if listed.meta.lies_in(&scope.range) {
                    0..table.table.rows()
                } else {
                    table.rows_in(&scope.range)?
                };
                add(Storage::Table { table, listed, run }, rows);
            }
        }
        Ok(())
    }

    /// The tree that it belongs to.
    pub fn tree(&self) -> TreeId {
        self.scope.tree.meta.id
    }

    /// The numbers of its rows. A memtable's include keys outside the range, which are never live.
    pub fn rows(&self) -> Range<u32> {
        self.rows.clone()
    }

    /// Points at the same place for all sources of one memtable, or of one table while it is mapped.
    pub fn identity(&self) -> Weak<dyn Any + Send + Sync> {
        match &self.storage {
            Storage::Memtable(memtable) => Arc::downgrade(memtable) as Weak<_>,
            Storage::Table { table, .. } => Arc::downgrade(table) as Weak<_>,
        }
    }

    /// Whether row numbers follow key order, as a table's do. A memtable's follow commit order.
    pub fn is_in_key_order(&self) -> bool {
        matches!(self.storage, Storage::Table { .. })
    }

    /// How many rows its index can list, those of other key ranges included.
    pub fn stored_rows(&self) -> u32 {
        match &self.storage {
            Storage::Memtable(_) => self.rows.end,
            Storage::Table { table, .. } => table.table.rows(),
        }
    }

    /// Whether its key range is less than its tree's.
    pub fn is_clipped(&self) -> bool {
        self.scope.range != self.scope.tree.meta.range
    }

    /// The numbers of the rows whose keys are in the range, in key order.
    pub fn rows_by_key(&self) -> Box<dyn Iterator<Item = u32> + Send + Sync> {
        let Storage::Memtable(memtable) = &self.storage else {
            return Box::new(self.rows());
        };
        let (memtable, rows_end) = (memtable.clone(), self.rows.end);
        let mut rest = Some(self.scope.range.clone());
        let batches = std::iter::from_fn(move || memtable.next_rows_by_key(&mut rest));
        Box::new(batches.flatten().filter(move |row| *row < rows_end))
    }

    /// Puts `rows`, whose keys are in the range, into key order.
    pub fn in_key_order(
        &self,
        rows: RoaringBitmap,
    ) -> Result<Box<dyn Iterator<Item = u32> + Send + Sync>> {
        Ok(match &self.storage {
            Storage::Table { .. } => Box::new(rows.into_iter()),
            Storage::Memtable(memtable) if rows.len() <= SORTED_ROWS_MAX => {
                let keyed = rows.iter().map(|row| Some((memtable.entry(row)?.key, row)));
                let keyed = keyed.collect::<Option<Vec<_>>>();
                let mut keyed = keyed.ok_or_else(|| self.corrupt(0, "a row is missing"))?;
                keyed.sort_unstable();
                Box::new(keyed.into_iter().map(|(_, row)| row))
            }
            Storage::Memtable(_) => {
                Box::new(self.rows_by_key().filter(move |row| rows.contains(*row)))
            }
        })
    }

    /// The keys that it takes in.
    pub fn range(&self) -> &KeyRange {
        &self.scope.range
    }

    /// Lends the index `id`. A memtable's must have been built by a `B`.
    ///
    /// Others may wait while a memtable's index is lent, so take what is needed and return.
    pub fn with_index<B: IndexBuilder, T>(
        &self,
        id: IndexId,
        borrower: impl FnOnce(SourceIndex<'_, B>) -> T,
    ) -> Result<T> {
        match &self.storage {
            Storage::Memtable(memtable) => memtable.with_index(id, self.rows.end, |builder| {
                match builder.map(|builder| (builder as &dyn Any).downcast_ref()) {
                    Some(Some(builder)) => Ok(borrower(SourceIndex::Memory(builder))),
                    Some(None) => Err(Error::Internal("an index has another type".into())),
                    None => Ok(borrower(SourceIndex::Absent)),
                }
            }),
            Storage::Table { .. } => {
                let section = self.section(id, id.name);
                Ok(borrower(
                    section.map_or(SourceIndex::Absent, SourceIndex::Section),
                ))
            }
        }
    }

    /// The section `name` of a table that has the index `id`.
    pub fn section(&self, id: IndexId, name: SectionName) -> Option<&Section> {
        match &self.storage {
            Storage::Table { table, listed, .. } if listed.meta.indexes.contains(&id) => {
                table.table.section(name)
            }
            _ => None,
        }
    }

    /// An error about what the source holds at `offset`, which names its file.
    pub fn corrupt(&self, offset: u64, reason: impl ToString) -> Error {
        match &self.storage {
            Storage::Memtable(_) => Error::Internal(reason.to_string()),
            Storage::Table { table, .. } => table.corrupt(offset, reason),
        }
    }

    /// Starts to fetch a few `rows` that are about to be read, each of its source, into the
    /// processor's cache.
    pub fn prefetch<'a>(rows: impl Iterator<Item = (&'a Self, u32)>) {
        let in_table = |(source, row): (&'a Self, u32)| match &source.storage {
            Storage::Memtable(_) => None,
            Storage::Table { table, .. } => Some((&table.table, row)),
        };
        lumbung_sstable::Table::prefetch_rows(&Vec::from_iter(rows.filter_map(in_table)));
    }

    /// A reader for many rows, which allocates nothing for each.
    pub fn reader(&self) -> RowReader {
        match &self.storage {
            Storage::Memtable(memtable) => RowReader::of_memtable(memtable.clone()),
            Storage::Table { table, .. } => RowReader::of_table(table.clone()),
        }
    }

    /// A row, live or not.
    pub fn entry(&self, row: u32) -> Result<Entry> {
        match &self.storage {
            Storage::Memtable(memtable) => memtable
                .entry(row)
                .as_ref()
                .map(detached)
                .ok_or_else(|| self.corrupt(0, "a row is missing")),
            Storage::Table { table, .. } => table.entry(row),
        }
    }

    /// A row, if it is a data row in the range and its key's newest in the snapshot.
    pub fn live_entry(&self, row: u32) -> Result<Option<Entry>> {
        let is_marked = matches!(&self.storage, Storage::Table { listed, .. } if listed.meta.dead.rows.contains(row));
        if is_marked || !self.rows.contains(&row) {
            return Ok(None);
        }
        let (
            entry,
            TreeView {
                tree, range, lsn, ..
            },
        ) = (self.entry(row)?, &*self.scope);
        if !entry.flags.is_data() || !range.contains(&entry.key) {
            return Ok(None);
        }
        let is_newest = !self.may_be_hidden(row, KeyHash::of(&entry.key))?
            || (tree.get(&entry.key, *lsn)?).is_some_and(|newest| newest.stamp == entry.stamp);
        Ok(is_newest.then_some(entry))
    }

    /// Whether a row is live. A table's row is read only if its key's hash leaves a doubt.
    pub fn is_live(&self, row: u32) -> Result<bool> {
        if let Storage::Table { table, listed, .. } = &self.storage
            && self.rows.contains(&row)
            && !listed.meta.dead.rows.contains(row)
            && (table.listed_data_rows(listed.meta.data_rows)?)
                .is_some_and(|rows| rows.contains(row))
            && !self.may_be_hidden(row, table.locate(table.table.key_hash(row))?)?
        {
            return Ok(true);
        }
        Ok(self.live_entry(row)?.is_some())
    }

    /// Whether there may be a newer row of the key that no deletion vector knows of.
    fn may_be_hidden(&self, row: u32, hash: KeyHash) -> Result<bool> {
        let Storage::Table { table, .. } = &self.storage else {
            return Ok(true);
        };
        let mut may_be = (self.scope.tree.memtables.iter()).any(|memtable| memtable.may_hold(hash))
            || (row > 0 && table.locate(table.table.key_hash(row - 1))? == hash);
        for newer in self.unmarking_tables() {
            may_be = may_be || newer.file.with(|newer| newer.may_hold(hash))?;
        }
        Ok(may_be)
    }

    /// The newer tables that have not marked the rows that they hide.
    fn unmarking_tables(&self) -> impl Iterator<Item = &Table> {
        let newer_runs = match self.storage {
            Storage::Table { run, .. } if !self.scope.tree.is_marked => run,
            _ => 0,
        };
        (self.scope.tree.runs.iter().take(newer_runs))
            .flat_map(|run: &Run| run.tables_in(&self.scope.range))
            .filter(|table| !table.meta.has_marked_older)
    }

    /// The data rows in the range that are their key's newest in the snapshot, expired or not.
    ///
    /// The first call after many writes looks up their keys; for a few rows use
    /// [`retain_live`](Self::retain_live).
    pub fn live_rows(&self) -> Result<Arc<RoaringBitmap>> {
        self.live_rows_in(&self.scope.range)
    }

    /// The same with a memtable's live rows of other keys. All its other [rows](Self::rows) are dead.
    pub fn live_rows_of_any_key(&self) -> Result<Arc<RoaringBitmap>> {
        self.live_rows_in(&self.scope.tree.meta.range)
    }

    /// Only a memtable is clipped to `range`. A table's rows always lie in the source's own.
    fn live_rows_in(&self, range: &KeyRange) -> Result<Arc<RoaringBitmap>> {
        let mut live = match &self.storage {
            Storage::Memtable(memtable) => memtable.live_rows(self.rows.end, range),
            Storage::Table { table, listed, .. } => {
                let mut live = table.data_rows(listed.meta.data_rows)?.clone();
                if self.rows != (0..table.table.rows()) {
                    let mut in_range = RoaringBitmap::new();
                    in_range.insert_range(self.rows());
                    live = Arc::new(in_range & &*live);
                }
                subtract(&mut live, &listed.meta.dead.rows);
                live
            }
        };
        for (newer, row_count) in self.scope.memtables() {
            let hidden = match &self.storage {
                _ if live.is_empty() => break,
                Storage::Memtable(own) if Arc::ptr_eq(own, newer) => break,
                Storage::Memtable(own) => hidden_in_memtable(newer, row_count, own),
                Storage::Table { listed, run, .. } => {
                    let run = self.scope.tree.runs.get(*run);
                    let run =
                        run.ok_or_else(|| Error::Internal("a source's run is missing".into()))?;
                    hidden_in_table(newer, row_count, run, listed)?
                }
            };
            subtract(&mut live, &hidden);
        }
        if self.unmarking_tables().next().is_some() {
            self.probe(Arc::make_mut(&mut live))?;
        }
        Ok(live)
    }

    /// Leaves in `rows` only those that are among the [live ones](Self::live_rows).
    pub fn retain_live(&self, rows: &mut RoaringBitmap) -> Result<()> {
        let memtables = self.scope.tree.memtables.iter();
        let keys: u64 = memtables
            .map(|memtable| u64::from(memtable.row_count()))
            .sum();
        if rows.len() * PROBE_COST_KEYS >= keys && self.scope.tree.is_marked {
            *rows &= &*self.live_rows()?;
            return Ok(());
        }
        self.probe(rows)
    }

    fn probe(&self, rows: &mut RoaringBitmap) -> Result<()> {
        let is_dead = |row| {
            self.is_live(row)
                .map(|is_live| (!is_live).then_some(row))
                .transpose()
        };
        *rows -= rows
            .iter()
            .filter_map(is_dead)
            .collect::<Result<RoaringBitmap>>()?;
        Ok(())
    }

    /// Takes note that a reader has walked over this many dead rows of an index. Once that has cost
    /// more than rewriting the source would, it is flushed or compacted.
    pub fn note_skipped(&self, dead_rows: u64) {
        // Rows that only a memtable hides must be marked by a flush before a compaction can drop them.
        self.scope.note_skipped(dead_rows);
        if let Storage::Table { listed, .. } = &self.storage {
            let marked_rows = dead_rows.min(listed.meta.dead.rows.len());
            listed.file.skipped_rows.fetch_add(marked_rows, Relaxed);
            if listed.slows_readers() {
                self.scope.wake.compaction.wake();
            }
        }
    }

    /// The first transaction here that is not early. Early ones must come before all others.
    pub(super) fn first_stamp_after(
        &self,
        is_early: impl Fn(Stamp) -> bool,
    ) -> Result<Option<Stamp>> {
        match &self.storage {
            Storage::Memtable(memtable) => {
                let first = memtable.rows_while(|entry| is_early(entry.stamp));
                Ok(memtable.entry(first).map(|entry| entry.stamp))
            }
            Storage::Table { table, .. } => {
                let order = ChangeOrder::of(table)?;
                let first = order.rows_while(|_, row| Ok(is_early(table.entry(row)?.stamp)))?;
                (first < order.len())
                    .then(|| Ok(table.entry(order.get(first)?.1)?.stamp))
                    .transpose()
            }
        }
    }
}

/// Copies `rows` only if it has to.
fn subtract(rows: &mut Arc<RoaringBitmap>, dead: &RoaringBitmap) {
    if !dead.is_empty() {
        *rows = Arc::new(&**rows - dead);
    }
}

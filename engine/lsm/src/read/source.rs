//! One memtable or table of a snapshot, read by row number, as an index needs it.

use std::ops::Range;
use std::sync::Arc;

use lumbung_sstable::{KeyHash, Section, SectionName};

use crate::memtable::{Memtable, detached};
use crate::table::{MappedTable, Order, Run};
use crate::{Entry, Error, KeyRange, Lsn, Result, Rules, Snapshot, Tree, TreeId};

/// A memtable's writers wait while this many of its keys are walked.
const WALK_BATCH_KEYS: usize = 128;

/// The part of one memtable or table that a snapshot and a key range take in.
pub struct Source<R: Rules> {
    scope: Arc<Scope<R>>,
    pub(super) storage: Storage<R>,
    rows: Range<u32>,
    index_id: u64,
}

struct Scope<R: Rules> {
    tree: Arc<Tree<R>>,
    range: KeyRange,
    lsn: Lsn,
    index_id: u64,
}

pub(super) enum Storage<R: Rules> {
    Memtable(Arc<Memtable<R>>),
    Table { table: Arc<MappedTable>, run: usize },
}

/// A source's index.
pub enum SourceIndex<'a, I> {
    /// A memtable's. It may also list rows that lie beyond [`Source::rows`].
    Memory(&'a I),
    /// A table's.
    Section(&'a Section),
    /// There is none, or it was built under other rules. Read the rows instead.
    Absent,
}

impl<R: Rules> Source<R> {
    /// The sources of `range`, without tables that hold nothing newer than `after`.
    pub(super) fn all(snapshot: &Snapshot<R>, range: &KeyRange, after: Lsn) -> Result<Vec<Self>> {
        let mut sources = Vec::new();
        for tree in snapshot.trees_in(range) {
            let range = range.intersection(&tree.meta.range);
            let scope = Arc::new(Scope {
                tree: tree.clone(),
                range,
                lsn: snapshot.lsn,
                index_id: snapshot.rules().index_id(),
            });
            for memtable in &tree.memtables {
                let rows = 0..memtable.rows_while(|entry| entry.stamp.lsn <= snapshot.lsn);
                let storage = Storage::Memtable(memtable.clone());
                sources.push(Self {
                    scope: scope.clone(),
                    storage,
                    rows,
                    index_id: memtable.index_id,
                });
            }
            for (run, tables) in tree.runs.iter().enumerate() {
                for found in tables
                    .tables_in(&scope.range)
                    .filter(|table| table.meta.last_lsn > after)
                {
                    let (meta, table) = (&found.meta, found.file.open()?);
                    let is_inside = scope.range.contains(&meta.first_key)
                        && scope.range.ends_after(&meta.last_key);
                    let rows = if is_inside {
                        0..table.table.rows()
                    } else {
                        table.rows_in(&scope.range)?
                    };
                    sources.push(Self {
                        scope: scope.clone(),
                        storage: Storage::Table { table, run },
                        rows,
                        index_id: meta.index_id,
                    });
                }
            }
        }
        sources.retain(|source| !source.rows.is_empty());
        Ok(sources)
    }

    /// The tree that it belongs to.
    pub fn tree(&self) -> TreeId {
        self.scope.tree.meta.id
    }

    /// The numbers of its rows. A memtable's include keys outside the range, which are never live.
    pub fn rows(&self) -> Range<u32> {
        self.rows.clone()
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
        let batches = std::iter::from_fn(move || {
            let range = rest.take()?;
            let (rows, next_key) = memtable.walk(&range, WALK_BATCH_KEYS);
            rest = next_key.map(|key| KeyRange {
                start: key.to_vec(),
                ..range
            });
            Some(Vec::from_iter(rows.into_iter().map(|(row, _)| row)))
        });
        Box::new(batches.flatten().filter(move |row| *row < rows_end))
    }

    pub(super) fn range(&self) -> &KeyRange {
        &self.scope.range
    }

    /// Lends the index, which a table keeps in the section called `name`.
    ///
    /// Others may wait while a memtable's index is lent, so take what is needed and return.
    pub fn with_index<T>(
        &self,
        name: SectionName,
        borrower: impl FnOnce(SourceIndex<'_, R::Index>) -> T,
    ) -> Result<T> {
        match &self.storage {
            _ if self.index_id != self.scope.index_id => Ok(borrower(SourceIndex::Absent)),
            Storage::Memtable(memtable) => {
                memtable.with_index(self.rows.end, |index| borrower(SourceIndex::Memory(index)))
            }
            Storage::Table { table, .. } => Ok(borrower(
                table
                    .table
                    .section(name)
                    .map_or(SourceIndex::Absent, SourceIndex::Section),
            )),
        }
    }

    /// An error about what the source holds at `offset`, which names its file.
    pub fn corrupt(&self, offset: u64, reason: impl ToString) -> Error {
        match &self.storage {
            Storage::Memtable(_) => Error::Internal(reason.to_string()),
            Storage::Table { table, .. } => table.corrupt(offset, reason),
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
        if !self.rows.contains(&row) {
            return Ok(None);
        }
        let entry = self.entry(row)?;
        let Scope {
            tree, range, lsn, ..
        } = &*self.scope;
        let maybe_hidden = match &self.storage {
            _ if !entry.flags.is_data() || !range.contains(&entry.key) => return Ok(None),
            Storage::Memtable(_) => true,
            Storage::Table { table, run } => {
                self.is_maybe_hidden_nearby(table, row, KeyHash::of(&entry.key))?
                    || Run::any_may_hold(tree.runs.get(..*run).unwrap_or_default(), &entry.key)?
            }
        };
        let is_newest = !maybe_hidden
            || tree
                .get(&entry.key, *lsn)?
                .is_some_and(|newest| newest.stamp == entry.stamp);
        Ok(is_newest.then_some(entry))
    }

    /// Whether a data row is live. A table's row is read only if some newer filter passes its key.
    pub fn is_live(&self, row: u32) -> Result<bool> {
        if let Storage::Table { table, run } = &self.storage
            && self.rows.contains(&row)
        {
            let hash = table.locate(table.table.key_hash(row))?;
            let mut maybe_hidden = self.is_maybe_hidden_nearby(table, row, hash)?;
            for newer in self
                .scope
                .tree
                .runs
                .iter()
                .take(*run)
                .flat_map(|run| run.tables_in(&self.scope.range))
            {
                maybe_hidden = maybe_hidden || newer.file.with(|newer| newer.may_hold(hash))?;
            }
            if !maybe_hidden {
                return Ok(true);
            }
        }
        Ok(self.live_entry(row)?.is_some())
    }

    /// Whether a memtable, or the table itself, may hold a newer row of the key.
    fn is_maybe_hidden_nearby(&self, table: &MappedTable, row: u32, hash: KeyHash) -> Result<bool> {
        Ok(self
            .scope
            .tree
            .memtables
            .iter()
            .any(|memtable| memtable.may_hold(hash))
            || (row > 0 && table.locate(table.table.key_hash(row - 1))? == hash))
    }

    /// The first transaction here that committed at `time_micros` or later.
    pub(super) fn first_lsn_from(&self, time_micros: u64) -> Result<Option<Lsn>> {
        match &self.storage {
            Storage::Memtable(memtable) => {
                let first = memtable.rows_while(|entry| entry.stamp.time_micros < time_micros);
                Ok(memtable.entry(first).map(|entry| entry.stamp.lsn))
            }
            Storage::Table { table, .. } => {
                let order = Order::of(table)?;
                let first = order
                    .rows_while(|_, row| Ok(table.entry(row)?.stamp.time_micros < time_micros))?;
                (first < order.len())
                    .then(|| Ok(order.get(first)?.0))
                    .transpose()
            }
        }
    }
}

//! The rows of one tree that are not yet in a table.
//!
//! Rows are kept in commit order, which gives each a number for the index and makes the change
//! order free. A hash table finds a key's newest row.

mod arena;
mod order;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use bytes::Bytes;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry as Bucket;
use lumbung_sstable::{KeyHash, Row};
use parking_lot::{RwLock, RwLockWriteGuard};

use self::arena::Arena;
pub(crate) use self::arena::{detached, prefetch};
use self::order::{KeyOrder, Place};
use crate::log::LogMark;
use crate::pressure::Account;
use crate::{Entry, Error, Index, KeyRange, Lsn, Result, Rules};

/// What a row costs beyond its key and value, with the slack of the growing collections.
const ROW_OVERHEAD_BYTES: usize = 208;
/// A writer indexes rows once this many wait, while they are still in the processor's cache.
const INDEX_BATCH_ROWS: u32 = 32;

/// One thread at a time inserts, under the commit lock. Any thread may read.
pub(crate) struct Memtable<R: Rules> {
    rows: RwLock<Rows>,
    row_count: AtomicU32,
    /// Taken before `rows`.
    order: RwLock<KeyOrder>,
    /// Taken before `rows`.
    index: RwLock<R::Index>,
    /// Raised under `index`.
    indexed_rows: AtomicU32,
    /// Set under the commit lock. A sealed memtable takes no more rows.
    sealed: AtomicBool,
    pub(crate) index_id: u64,
    pub(crate) account: Account,
    /// The log is needed from here on until this memtable is flushed.
    pub(crate) log_mark: LogMark,
}

#[derive(Default)]
struct Rows {
    arena: Arena,
    slots: Vec<Slot>,
    /// The number of each key's newest row.
    newest: HashTable<(KeyHash, u32)>,
}

struct Slot {
    entry: Entry,
    /// The number of the key's next older row.
    previous: Option<u32>,
}

impl Rows {
    fn entry(&self, number: u32) -> Option<&Entry> {
        self.slots.get(number as usize).map(|slot| &slot.entry)
    }

    /// A row and the older ones of its key.
    fn versions(&self, number: u32) -> impl Iterator<Item = &Entry> {
        let slot = |number: u32| self.slots.get(number as usize);
        std::iter::successors(slot(number), move |newer| slot(newer.previous?))
            .map(|slot| &slot.entry)
    }

    /// Returns how much memory the key and value took.
    fn insert(&mut self, row: Row<'_>) -> usize {
        let (number, hash) = (self.slots.len() as u32, KeyHash::of(row.key));
        let is_key = |&(found, newest): &(KeyHash, u32)| {
            found == hash
                && self
                    .slots
                    .get(newest as usize)
                    .is_some_and(|slot| slot.entry.key == row.key)
        };
        let previous = match self
            .newest
            .entry(hash.spread(), is_key, |(hash, _)| hash.spread())
        {
            Bucket::Occupied(mut bucket) => {
                Some(std::mem::replace(&mut bucket.get_mut().1, number))
            }
            Bucket::Vacant(bucket) => {
                bucket.insert((hash, number));
                None
            }
        };
        let (entry, allocated_bytes) = self.arena.store(row);
        self.slots.push(Slot { entry, previous });
        allocated_bytes
    }
}

impl<R: Rules> Memtable<R> {
    pub(crate) fn new(rules: &R, account: Account, log_mark: LogMark) -> Self {
        Self {
            rows: RwLock::default(),
            row_count: AtomicU32::new(0),
            order: RwLock::default(),
            index: RwLock::new(rules.new_index()),
            indexed_rows: AtomicU32::new(0),
            sealed: AtomicBool::new(false),
            index_id: rules.index_id(),
            account,
            log_mark,
        }
    }

    pub(crate) fn insert(&self, row: Row<'_>) {
        let allocated_bytes = self.rows.write().insert(row);
        self.account.add(allocated_bytes + ROW_OVERHEAD_BYTES);
        self.row_count.fetch_add(1, SeqCst);
    }

    pub(crate) fn seal(&self) {
        self.sealed.store(true, SeqCst);
    }

    pub(crate) fn is_sealed(&self) -> bool {
        self.sealed.load(SeqCst)
    }

    pub(crate) fn row_count(&self) -> u32 {
        self.row_count.load(SeqCst)
    }

    pub(crate) fn last_lsn(&self) -> Lsn {
        self.rows
            .read()
            .slots
            .last()
            .map_or(Lsn(0), |slot| slot.entry.stamp.lsn)
    }

    pub(crate) fn entry(&self, number: u32) -> Option<Entry> {
        self.rows.read().entry(number).cloned()
    }

    /// How many of the first rows satisfy `is_early`.
    pub(crate) fn rows_while(&self, is_early: impl Fn(&Entry) -> bool) -> u32 {
        self.rows
            .read()
            .slots
            .partition_point(|slot| is_early(&slot.entry)) as u32
    }

    /// The newest row of `key` as of `lsn`.
    pub(crate) fn get(&self, key: &[u8], hash: KeyHash, lsn: Lsn) -> Option<Entry> {
        let rows = self.rows.read();
        let mut candidates = rows
            .newest
            .iter_hash(hash.spread())
            .filter(|(found, _)| *found == hash);
        candidates.find_map(|&(_, newest)| {
            let entry = rows.versions(newest).find(|entry| entry.stamp.lsn <= lsn)?;
            (entry.key == key).then(|| detached(entry))
        })
    }

    /// Whether some key with this hash has a row.
    pub(crate) fn may_hold(&self, hash: KeyHash) -> bool {
        self.rows
            .read()
            .newest
            .find(hash.spread(), |(found, _)| *found == hash)
            .is_some()
    }

    /// Every row of the first `keys_max` keys in `range`, with its number, in a table's order.
    /// Also returns the key to go on from, if there are more.
    pub(crate) fn walk(
        &self,
        range: &KeyRange,
        keys_max: usize,
    ) -> (Vec<(u32, Entry)>, Option<Bytes>) {
        if self.order.read().row_count() < self.row_count() {
            let mut order = self.order.write();
            let rows = self.rows.read();
            let fresh = (order.row_count()..rows.slots.len() as u32)
                .filter_map(|number| Some(Place::new(number, rows.entry(number)?.key.clone())));
            let fresh = fresh.collect();
            // Inserts need not wait for the sorting.
            drop(rows);
            order.extend(fresh);
        }
        let (numbers, next_key) = self.order.read().walk(range, keys_max);
        let rows = self.rows.read();
        let found = numbers
            .into_iter()
            .filter_map(|number| Some((number, rows.entry(number)?.clone())));
        (found.collect(), next_key)
    }

    /// The first of `numbers` that is a change to a key in `range`.
    pub(crate) fn next_change(
        &self,
        numbers: &mut Range<u32>,
        range: &KeyRange,
    ) -> Option<(Lsn, u32)> {
        let rows = self.rows.read();
        numbers.find_map(|number| {
            let entry = rows.entry(number)?;
            (!entry.flags.auxiliary && range.contains(&entry.key))
                .then_some((entry.stamp.lsn, number))
        })
    }

    /// Indexes the rows that wait, if they are many and no one else is at it.
    pub(crate) fn index_if_behind(&self) {
        if self
            .row_count()
            .saturating_sub(self.indexed_rows.load(SeqCst))
            >= INDEX_BATCH_ROWS
            && let Some(index) = self.index.try_write()
        {
            // A row that fails here stays waiting, and fails the query or flush that needs it.
            _ = self.index_rows(index, 4 * INDEX_BATCH_ROWS);
        }
    }

    /// Lends the index, once it covers the first `rows` rows.
    pub(crate) fn with_index<T>(
        &self,
        rows: u32,
        borrower: impl FnOnce(&R::Index) -> T,
    ) -> Result<T> {
        while self.indexed_rows.load(SeqCst) < rows {
            self.index_rows(self.index.write(), 4 * INDEX_BATCH_ROWS)?;
        }
        Ok(borrower(&self.index.read()))
    }

    fn index_rows(&self, mut index: RwLockWriteGuard<'_, R::Index>, rows_max: u32) -> Result<()> {
        let (first, heap_bytes) = (self.indexed_rows.load(SeqCst), index.heap_bytes());
        // Each row is taken out by itself, so that inserts do not wait for the parsing.
        for (number, entry) in
            (first..first + rows_max).map_while(|number| Some((number, self.entry(number)?)))
        {
            if entry.flags.is_data() {
                let unreadable = |reason| {
                    Error::Internal(format!(
                        "row {} cannot be indexed: {reason}",
                        entry.stamp.lsn
                    ))
                };
                index.add(number, entry.row()).map_err(unreadable)?;
            }
            self.indexed_rows.store(number + 1, SeqCst);
        }
        self.account
            .add(index.heap_bytes().saturating_sub(heap_bytes));
        Ok(())
    }
}

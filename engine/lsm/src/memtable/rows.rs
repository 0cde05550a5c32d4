//! The rows of one tree that are not yet in a table.
//!
//! Rows are kept in commit order, which gives each a number for the index and makes the change
//! order free. A hash table finds a key's newest row.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::SeqCst};

use bytes::Bytes;
use lumbung_sstable::prefetch::prefetch;
use lumbung_sstable::{KeyHash, Row, key_prefix};
use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use prefetch_index::prefetch_index;
use roaring::RoaringBitmap;

use super::account::Account;
use super::arena::{Arena, detached};
use super::hints::Hints;
use super::keys::NewestRows;
use super::liveness::{Hidden, LiveRows, RangeRows, RecentRanges};
use super::order::{KeyOrder, SortKey};
use crate::entry::{Entry, KeyRange};
use crate::ids::Lsn;
use crate::index::{Index, IndexBuilder, IndexId};
use crate::memory_budget::MemoryLedger;
use crate::wal::WalMark;

/// What a row costs beyond its key and value, with the slack of the growing collections.
const ROW_OVERHEAD_BYTES: usize = 224;
/// A writer indexes rows once this many wait, while they are still in the processor's cache.
const INDEX_BATCH_ROWS: u32 = 32;
/// Or once they are this long. Their index can take many times as much, and must count by then.
const INDEX_BATCH_BYTES: usize = 64 << 10;
/// Writers wait while a reader goes through this many rows.
const READ_BATCH_ROWS: usize = 128;
/// What an early flush costs, in dead rows that a reader could walk over in that time.
const FLUSH_COST_SKIPS: u64 = 100_000;
const ROW_COST_SKIPS: u64 = 8;

/// One thread at a time inserts, under the commit lock. Any thread may read.
pub(crate) struct Memtable {
    rows: RwLock<Rows>,
    row_count: AtomicU32,
    /// Taken before `rows`.
    order: RwLock<KeyOrder>,
    indexes: Box<[MemtableIndex]>,
    /// The length of the values since a writer last indexed rows.
    unindexed_bytes: AtomicUsize,
    /// Each is taken before `order` and `rows`, also before those of an older memtable.
    live: Mutex<LiveRows>,
    ranges: Mutex<RecentRanges>,
    pub(crate) hidden: Mutex<Hidden>,
    /// How many dead rows readers have walked over because it is not yet flushed.
    pub(crate) skipped_rows: AtomicU64,
    /// Set under the commit lock. A sealed memtable takes no more rows.
    sealed: AtomicBool,
    pub(crate) account: Account,
    /// The WAL is needed from here on until this memtable is flushed.
    pub(crate) wal_mark: WalMark,
}

/// An index that follows the rows in batches, outside the commit lock.
struct MemtableIndex {
    id: IndexId,
    /// Taken before `rows`. `None` once a row has failed to go in, or the index has outgrown the
    /// budget: queries then scan the memtable.
    builder: RwLock<Option<Box<dyn IndexBuilder>>>,
    /// Raised under `builder`.
    indexed_rows: AtomicU32,
    /// How much of the account is this index's, and how much is set aside to write it.
    charged_bytes: AtomicUsize,
    write_bytes: AtomicUsize,
}

#[derive(Default)]
struct Rows {
    arena: Arena,
    hints: Hints,
    slots: Vec<Slot>,
    newest: NewestRows,
    data_bytes: u64,
    replaced_bytes: u64,
}

struct Slot {
    entry: Entry,
    /// The number of the key's next older row.
    previous: Option<u32>,
    digest: KeyDigest,
}

/// Enough of a key to rule out most tables without fetching it, which is a cache miss.
#[derive(Clone, Copy)]
pub(crate) struct KeyDigest {
    pub(crate) prefix: u64,
    pub(crate) hash: KeyHash,
}

impl Rows {
    fn entry(&self, number: u32) -> Option<&Entry> {
        self.slots.get(number as usize).map(|slot| &slot.entry)
    }

    /// A clone's atomic step is a barrier, so without this the slots are fetched one after another.
    fn prefetch_slots(&self, numbers: impl Iterator<Item = u32>) {
        for number in numbers {
            // Each reaches into the next one's first cache line.
            prefetch_index(&self.slots, number as usize);
            prefetch_index(&self.slots, number as usize + 1);
        }
    }

    fn newest_row(&self, key: &[u8], hash: KeyHash) -> Option<u32> {
        let has_key = |number| self.entry(number).is_some_and(|entry| entry.key == key);
        self.newest.get(key, hash, has_key)
    }

    /// A row and the older ones of its key.
    fn versions(&self, number: u32) -> impl Iterator<Item = &Entry> {
        let slot = |number: u32| self.slots.get(number as usize);
        std::iter::successors(slot(number), move |newer| slot(newer.previous?))
            .map(|slot| &slot.entry)
    }

    /// Returns how much memory the key and value took.
    fn insert(&mut self, row: Row<'_>, hint: &[u8]) -> usize {
        let (number, hash) = (self.slots.len() as u32, KeyHash::of(row.key));
        let has_key = |number: u32| {
            (self.slots.get(number as usize)).is_some_and(|slot| slot.entry.key == row.key)
        };
        let previous = self.newest.replace(row.key, hash, number, has_key);
        let bytes = |row: Row<'_>| (row.key.len() + row.value.len()) as u64;
        self.data_bytes += bytes(row);
        self.replaced_bytes += previous
            .and_then(|number| self.entry(number))
            .map_or(0, |old| bytes(old.row()));
        let (entry, allocated_bytes) = self.arena.store(row);
        let digest = KeyDigest {
            prefix: key_prefix(row.key),
            hash,
        };
        self.slots.push(Slot {
            entry,
            previous,
            digest,
        });
        // A later row would otherwise wait for its slot, under the commit lock.
        self.prefetch_slots([number + 2].into_iter());
        allocated_bytes + self.hints.put(number, hint)
    }
}

impl Memtable {
    pub(crate) fn new(
        indexes: &[Arc<dyn Index>],
        memory: &MemoryLedger,
        wal_mark: WalMark,
    ) -> Self {
        let empty = |index: &Arc<dyn Index>| MemtableIndex {
            id: index.id(),
            builder: RwLock::new(Some(index.builder())),
            indexed_rows: AtomicU32::new(0),
            charged_bytes: AtomicUsize::new(0),
            write_bytes: AtomicUsize::new(0),
        };
        Self {
            rows: RwLock::default(),
            row_count: AtomicU32::new(0),
            order: RwLock::default(),
            indexes: indexes.iter().map(empty).collect(),
            unindexed_bytes: AtomicUsize::new(0),
            live: Mutex::default(),
            ranges: Mutex::default(),
            hidden: Mutex::default(),
            skipped_rows: AtomicU64::new(0),
            sealed: AtomicBool::new(false),
            account: Account::open(memory),
            wal_mark,
        }
    }

    /// Whether it was made with exactly these indexes.
    pub(crate) fn has_indexes(&self, indexes: &[Arc<dyn Index>]) -> bool {
        (self.indexes.iter().map(|own| own.id)).eq(indexes.iter().map(|index| index.id()))
    }

    pub(crate) fn insert(&self, row: Row<'_>, hint: &[u8]) {
        let allocated_bytes = self.rows.write().insert(row, hint);
        self.account.add(allocated_bytes + ROW_OVERHEAD_BYTES);
        self.row_count.fetch_add(1, SeqCst);
        self.unindexed_bytes.fetch_add(row.value.len(), SeqCst);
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

    /// The length of all keys and values, and of those that later rows have replaced.
    pub(crate) fn data_bytes(&self) -> (u64, u64) {
        let rows = self.rows.read();
        (rows.data_bytes, rows.replaced_bytes)
    }

    pub(crate) fn first_lsn(&self) -> Option<Lsn> {
        self.rows.read().entry(0).map(|entry| entry.stamp.lsn)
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

    /// The keys of the rows `numbers`, each with its number, and on its way into the processor's cache.
    pub(crate) fn keys(&self, numbers: impl Iterator<Item = u32> + Clone) -> Vec<(u32, Bytes)> {
        let rows = self.rows.read();
        rows.prefetch_slots(numbers.clone());
        let keys = numbers.filter_map(|number| Some((number, &rows.entry(number)?.key)));
        keys.clone().for_each(|(_, key)| prefetch(key));
        keys.map(|(number, key)| (number, key.clone())).collect()
    }

    /// How many of the first rows satisfy `is_early`.
    pub(crate) fn rows_while(&self, is_early: impl Fn(&Entry) -> bool) -> u32 {
        self.rows
            .read()
            .slots
            .partition_point(|slot| is_early(&slot.entry)) as u32
    }

    /// How many rows there are up to the transaction `lsn`.
    pub(crate) fn rows_through(&self, lsn: Lsn) -> u32 {
        let (rows, is_seen) = (self.rows.read(), |slot: &Slot| slot.entry.stamp.lsn <= lsn);
        match rows.slots.last() {
            Some(last) if is_seen(last) => rows.slots.len() as u32,
            _ => rows.slots.partition_point(is_seen) as u32,
        }
    }

    /// Whether readers have lost more time to dead rows than an early flush would take.
    pub(crate) fn slows_readers(&self) -> bool {
        self.skipped_rows.load(SeqCst)
            >= FLUSH_COST_SKIPS + ROW_COST_SKIPS * u64::from(self.row_count())
    }

    /// Starts to fetch what [`Memtable::get`] will read first.
    pub(crate) fn prefetch(&self, hash: KeyHash) {
        self.rows.read().newest.prefetch(hash);
    }

    /// The newest row of `key` as of `lsn`.
    pub(crate) fn get(&self, key: &[u8], hash: KeyHash, lsn: Lsn) -> Option<Entry> {
        let rows = self.rows.read();
        let mut versions = rows.versions(rows.newest_row(key, hash)?);
        versions.find(|entry| entry.stamp.lsn <= lsn).map(detached)
    }

    /// The number of the newest row of `key`.
    pub(crate) fn newest_row(&self, key: &[u8], hash: KeyHash) -> Option<u32> {
        self.rows.read().newest_row(key, hash)
    }

    /// Those of `numbers` that are the first row of their key, each with its digest, in batches.
    pub(crate) fn new_keys(
        &self,
        mut numbers: Range<u32>,
    ) -> impl Iterator<Item = Vec<(u32, KeyDigest)>> {
        std::iter::from_fn(move || {
            let rows = (!numbers.is_empty()).then(|| self.rows.read())?;
            let batch = numbers.by_ref().take(READ_BATCH_ROWS).filter_map(|number| {
                let slot = rows.slots.get(number as usize)?;
                (slot.previous.is_none()).then_some((number, slot.digest))
            });
            Some(Vec::from_iter(batch))
        })
    }

    /// The data rows of `range` that are their key's newest among the first `row_count`.
    pub(crate) fn live_rows(&self, row_count: u32, range: &KeyRange) -> Arc<RoaringBitmap> {
        let mut live = self.live.lock();
        while live.row_count < row_count {
            let rows = self.rows.read();
            let fresh = rows.slots.iter().skip(live.row_count as usize);
            (fresh.take(READ_BATCH_ROWS)).for_each(|slot| live.push(&slot.entry, slot.previous));
        }
        let (mut found, later, is_whole) = (
            live.rows.clone(),
            row_count..live.row_count,
            live.lie_in(range),
        );
        drop(live);
        // Undo what the snapshot does not see.
        for number in later.rev() {
            let (rows, found) = (self.rows.read(), Arc::make_mut(&mut found));
            let previous = rows
                .slots
                .get(number as usize)
                .and_then(|slot| slot.previous);
            let is_data = |row: &u32| rows.entry(*row).is_some_and(|entry| entry.flags.is_data());
            found.remove(number);
            found.extend(previous.filter(is_data));
        }
        match is_whole {
            true => found,
            false if found.len() <= READ_BATCH_ROWS as u64 => {
                Arc::new(self.rows_with_keys_in(found.iter(), range))
            }
            false => Arc::new(self.intersect_with_range(&found, row_count, range)),
        }
    }

    fn rows_with_keys_in(
        &self,
        numbers: impl Iterator<Item = u32>,
        range: &KeyRange,
    ) -> RoaringBitmap {
        let rows = self.rows.read();
        let is_in = |number: &u32| {
            rows.entry(*number)
                .is_some_and(|row| range.contains(&row.key))
        };
        numbers.filter(is_in).collect()
    }

    fn intersect_with_range(
        &self,
        rows: &RoaringBitmap,
        row_count: u32,
        range: &KeyRange,
    ) -> RoaringBitmap {
        let recent = self.ranges.lock().take(range);
        let is_fresh = |recent: &RangeRows| row_count <= recent.row_count + READ_BATCH_ROWS as u32;
        let mut known = recent.filter(is_fresh).unwrap_or_else(|| RangeRows {
            range: range.clone(),
            row_count,
            rows: self.rows_by_key(range.clone()).collect(),
        });
        known.rows |= self.rows_with_keys_in(known.row_count..row_count, range);
        known.row_count = known.row_count.max(row_count);
        let found = rows & &known.rows;
        if known.rows.len() > READ_BATCH_ROWS as u64 {
            self.ranges.lock().put(known);
        }
        found
    }

    /// The numbers of the rows whose keys are in `range`, in a table's order.
    pub(crate) fn rows_by_key(&self, range: KeyRange) -> impl Iterator<Item = u32> {
        let mut rest = Some(range);
        std::iter::from_fn(move || self.next_rows_by_key(&mut rest)).flatten()
    }

    /// The next part of [`Memtable::rows_by_key`], which it takes off `rest`.
    pub(crate) fn next_rows_by_key(&self, rest: &mut Option<KeyRange>) -> Option<Vec<u32>> {
        let range = rest.take()?;
        let (numbers, next_key) = self.sorted().walk(&range, READ_BATCH_ROWS);
        *rest = next_key.map(|key| KeyRange {
            start: key.to_vec(),
            ..range
        });
        Some(numbers)
    }

    fn sorted(&self) -> RwLockReadGuard<'_, KeyOrder> {
        if self.order.read().row_count() < self.row_count() {
            let mut order = self.order.write();
            let rows = self.rows.read();
            let slots = (0..).zip(&rows.slots).skip(order.row_count() as usize);
            let fresh = slots
                .map(|(number, slot)| {
                    SortKey::new(number, slot.digest.prefix, slot.entry.key.clone())
                })
                .collect();
            // Inserts need not wait for the sorting.
            drop(rows);
            order.extend(fresh);
        }
        self.order.read()
    }

    /// Whether some key with this hash has a row.
    pub(crate) fn may_hold(&self, hash: KeyHash) -> bool {
        self.rows.read().newest.any(hash).is_some()
    }

    /// Every row of the first `keys_max` keys in `range`, with its number, in a table's order.
    /// Also returns the key to go on from, if there are more.
    pub(crate) fn walk(
        &self,
        range: &KeyRange,
        keys_max: usize,
    ) -> (Vec<(u32, Entry)>, Option<Bytes>) {
        let (numbers, next_key) = self.sorted().walk(range, keys_max);
        let rows = self.rows.read();
        rows.prefetch_slots(numbers.iter().copied());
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

    /// Indexes the rows that wait: if they are long, or if they are many and no one else is at it.
    pub(crate) fn index_if_behind(&self) {
        let (row_count, are_long) = (
            self.row_count(),
            self.unindexed_bytes.load(SeqCst) >= INDEX_BATCH_BYTES,
        );
        let is_behind = |index: &MemtableIndex| {
            row_count.saturating_sub(index.indexed_rows.load(SeqCst)) >= INDEX_BATCH_ROWS
        };
        for index in &self.indexes {
            if are_long {
                self.index_through(index, row_count);
            } else if is_behind(index)
                && let Some(builder) = index.builder.try_write()
            {
                self.index_rows(index, builder);
            }
        }
    }

    /// Lends the index `id`, if the memtable has it, once it covers the first `rows` rows.
    pub(crate) fn with_index<T>(
        &self,
        id: IndexId,
        rows: u32,
        borrower: impl FnOnce(Option<&dyn IndexBuilder>) -> T,
    ) -> T {
        let Some(index) = self.indexes.iter().find(|index| index.id == id) else {
            return borrower(None);
        };
        self.index_through(index, rows);
        let builder = index.builder.read();
        let result = borrower(builder.as_deref());
        // A lookup may have sorted a column.
        (builder.iter()).for_each(|builder| self.charge(index, &**builder));
        result
    }

    fn index_through(&self, index: &MemtableIndex, rows: u32) {
        while index.indexed_rows.load(SeqCst) < rows {
            self.index_rows(index, index.builder.write());
        }
    }

    fn charge(&self, index: &MemtableIndex, builder: &dyn IndexBuilder) {
        let growth = |charged: &AtomicUsize, bytes: usize| {
            (bytes > charged.load(SeqCst))
                .then(|| bytes.saturating_sub(charged.fetch_max(bytes, SeqCst)))
        };
        if let Some(bytes) = growth(&index.charged_bytes, builder.heap_bytes()) {
            self.account.add(bytes);
        }
        if let Some(bytes) = growth(&index.write_bytes, builder.write_bytes()) {
            self.account.add_for_flush(bytes);
        }
    }

    fn index_rows(
        &self,
        index: &MemtableIndex,
        mut slot: RwLockWriteGuard<'_, Option<Box<dyn IndexBuilder>>>,
    ) {
        // Taken out, so that neither an error nor a panic leaves an index with half of a row.
        let Some(mut builder) = slot.take() else {
            return index.indexed_rows.store(u32::MAX, SeqCst);
        };
        self.unindexed_bytes.store(0, SeqCst);
        let first = index.indexed_rows.load(SeqCst);
        // Each row is fetched by itself, so that inserts do not wait for the parsing.
        let numbers = first..first + 4 * INDEX_BATCH_ROWS;
        let mut hint = Vec::new();
        for number in numbers {
            let rows = self.rows.read();
            let Some(entry) = rows.entry(number) else {
                break;
            };
            if !entry.flags.is_data() {
                index.indexed_rows.store(number + 1, SeqCst);
                continue;
            }
            let entry = entry.clone();
            rows.hints.get(number).clone_into(&mut hint);
            drop(rows);
            if let Err(reason) = builder.add_hinted(number, entry.row(), &hint) {
                let lsn = entry.stamp.lsn;
                return tracing::error!(%lsn, reason, "a row cannot be indexed; queries will scan its memtable");
            }
            if builder.heap_bytes() > self.account.index_bytes_max() {
                return tracing::warn!(
                    "an index is too large for memory; queries will scan its memtable"
                );
            }
            if entry.value.len() >= INDEX_BATCH_BYTES {
                self.charge(index, &*builder);
            }
            index.indexed_rows.store(number + 1, SeqCst);
        }
        self.charge(index, &*builder);
        *slot = Some(builder);
    }
}

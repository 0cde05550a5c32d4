//! The rows that a transaction will write, in one logical partition, laid over its snapshot.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use lumbung_index::{KeySchema, LogicalKey, ParsedItem, UniqueValue};
use lumbung_lsm::{Entry, Flags, KeyRange, Lifespan, Lifetime, Lsn, Stamp};

use crate::catalog::{Handle, NewKey, Snapshot};
use crate::error::{Error, ErrorKind, Result};
use crate::item::{ChangeKind, Header, Item, RowTtl};
use crate::query::Staged;
use crate::read::PAGE_BYTES_MAX;
use crate::v1::rounded_row_key;

/// The most that one transaction may write.
const WRITTEN_BYTES_MAX: usize = 32 << 20;
/// The most that it may add to the change feed, whose pages end only between transactions.
const FEED_BYTES_MAX: usize = 48 << 20;
/// Room for a row's flags and lengths in a WAL record.
const ROW_FRAMING_BYTES: usize = 8;

const ITEM: Flags = Flags {
    tombstone: false,
    auxiliary: false,
};
const ITEM_TOMBSTONE: Flags = Flags {
    tombstone: true,
    auxiliary: false,
};
pub(super) const UNIQUE: Flags = Flags {
    tombstone: false,
    auxiliary: true,
};
pub(super) const UNIQUE_TOMBSTONE: Flags = Flags {
    tombstone: true,
    auxiliary: true,
};

struct StagedRow {
    entry: Entry,
    /// Of an item, if the container has an index.
    outline: Vec<u8>,
}

pub(super) struct Staging<'a> {
    pub(super) container: Handle<'a>,
    /// Includes the partition's writes that are not yet durable.
    pub(super) snapshot: Snapshot,
    /// The unique key that is being added, if there is one.
    new_key: Option<Arc<NewKey>>,
    /// The newest commit whose rows were read. No answer is given before it is durable, or a
    /// crash could undo a write that a caller had already learned of.
    pub(super) depends_on_lsn: Lsn,
    rows: BTreeMap<Bytes, StagedRow>,
    /// The expired items that were met, whose deletes the feed must show before this transaction:
    /// each one's tombstone, and what that adds to the feed.
    expired: BTreeMap<Bytes, (Header, usize)>,
    /// The stored items that are being replaced or deleted, none of which may expire before the commit.
    replaced: Vec<(Lsn, Lifespan)>,
    /// By how much the logical partition grows.
    pub(super) growth_bytes: i64,
    written_bytes: usize,
    /// What the feed gives for the new versions, and for the previous images that go with them.
    feed_bytes: usize,
    previous_feed_bytes: usize,
    /// What the transaction has staged in its other logical partitions: written, and for the feed.
    elsewhere_bytes: (usize, usize),
    /// Whether a write's `_etag` and `_ts` are fixed as it is staged, and kept in its header.
    /// Otherwise the commit's stamp gives them, which costs no bytes.
    fixes_system_properties: bool,
    /// Gives the items that were handed out their stamp.
    commit: Arc<OnceLock<Stamp>>,
}

impl<'a> Staging<'a> {
    pub(super) fn new(container: Handle<'a>, snapshot: Snapshot) -> Self {
        let may_be_adding = snapshot.definition().stored.has_provisional_entries;
        Self {
            new_key: may_be_adding
                .then(|| container.key_changes.new_key.lock().clone())
                .flatten(),
            container,
            snapshot,
            depends_on_lsn: Lsn(0),
            rows: BTreeMap::new(),
            expired: BTreeMap::new(),
            replaced: Vec::new(),
            growth_bytes: 0,
            written_bytes: 0,
            feed_bytes: 0,
            previous_feed_bytes: 0,
            elsewhere_bytes: (0, 0),
            fixes_system_properties: false,
            commit: Arc::default(),
        }
    }

    /// Has the unique keys whose entries this transaction keeps up.
    pub(super) fn schema(&self) -> &KeySchema {
        (self.new_key.as_ref()).map_or(&self.snapshot.definition().schema, |new| &new.schema)
    }

    /// The key that is being added, if `value` is one of it.
    pub(super) fn new_key_of(&self, value: &UniqueValue) -> Option<&NewKey> {
        self.new_key.as_deref().filter(|new| new.owns(value))
    }

    /// For closures and scripts, which see the items that they write before the commit.
    pub(super) fn fix_system_properties(&mut self) {
        self.fixes_system_properties = true;
    }

    /// The row of `key`, unless it is deleted or has expired.
    pub(super) fn live_row(&mut self, key: &[u8]) -> Result<Option<Entry>> {
        if let Some(staged) = self.rows.get(key) {
            return Ok(Some(staged.entry.clone()).filter(|staged| !staged.flags.tombstone));
        }
        let Some(entry) = self.snapshot.get(key)? else {
            return Ok(None);
        };
        self.depends_on_lsn = self.depends_on_lsn.max(entry.stamp.lsn);
        if entry.flags.tombstone {
            return Ok(None);
        }
        if !self.snapshot.is_expired(&entry) {
            return Ok(Some(entry));
        }
        if !entry.flags.auxiliary && self.snapshot.definition().keeps_history() {
            let item = self.item(entry)?;
            let tombstone = item.header.tombstone(ChangeKind::Expire, item.stamp().lsn);
            // The row's own key would keep its value in memory.
            self.expired
                .insert(Bytes::copy_from_slice(key), (tombstone, item.feed_bytes()));
        }
        Ok(None)
    }

    /// The item `id`: at its `exact` row key, or where format 1 put it.
    pub(super) fn live_item(
        &mut self,
        logical: &LogicalKey,
        id: &str,
        exact: &[u8],
    ) -> Result<Option<Item>> {
        let mut row = self.live_row(exact)?;
        if row.is_none()
            && let Some(rounded) = rounded_row_key(&self.snapshot, logical, id)?
        {
            row = self.live_row(&rounded)?;
        }
        row.map(|entry| self.item(entry)).transpose()
    }

    /// Streams the live items of `range` in key order.
    pub(super) fn live_items(&mut self, range: KeyRange) -> impl Iterator<Item = Result<Item>> {
        self.depend_on_all_pending();
        let this = &*self;
        let stored = this.snapshot.scan(range.clone()).filter(|entry| {
            !entry.as_ref().is_ok_and(|entry| {
                this.rows.contains_key(&entry.key) || this.snapshot.is_expired(entry)
            })
        });
        let staged = this
            .entries()
            .filter(move |entry| entry.flags.is_data() && range.contains(&entry.key));
        let (mut stored, mut staged) = (stored.peekable(), staged.peekable());
        std::iter::from_fn(move || {
            let is_first = |own: &&Entry| {
                stored
                    .peek()
                    .is_none_or(|next| next.as_ref().is_ok_and(|next| own.key < next.key))
            };
            let entry = staged
                .next_if(is_first)
                .cloned()
                .map(Ok)
                .or_else(|| stored.next())?;
            Some(
                entry
                    .map_err(Error::from)
                    .and_then(|entry| this.item(entry)),
            )
        })
    }

    /// What a query must lay over the snapshot.
    pub(super) fn overlay(&mut self) -> Staged {
        self.depend_on_all_pending();
        let rows = self.entries().filter(|entry| !entry.flags.auxiliary);
        let item = |entry: &Entry| match self.item(entry.clone()) {
            Ok(item) => Some(item).filter(|_| !entry.flags.tombstone),
            Err(_) => unreachable!("a staged row's header was encoded here"),
        };
        rows.map(|entry| (entry.key.clone(), item(entry))).collect()
    }

    /// A scan skips tombstones unseen, so its answer may depend on any pending write.
    fn depend_on_all_pending(&mut self) {
        self.depends_on_lsn = self.depends_on_lsn.max(self.container.keyspace.last_lsn());
    }

    fn item(&self, entry: Entry) -> Result<Item> {
        let is_staged = self.rows.contains_key(&entry.key);
        let item = self.snapshot.definition().item(entry)?;
        Ok(if is_staged {
            item.awaiting(self.commit.clone())
        } else {
            item
        })
    }

    /// Fails unless there is room to stage a body of `new_bytes`, or a delete, in the place of `old`.
    pub(super) fn check_room(&self, new_bytes: usize, old: Option<&Item>) -> Result<()> {
        let message = if self.total_bytes().0 + new_bytes > WRITTEN_BYTES_MAX {
            format!(
                "a transaction may write {} MiB at most; divide the work",
                WRITTEN_BYTES_MAX >> 20
            )
        } else if new_bytes >= self.feed_room_bytes(old.map_or(0, Item::feed_bytes)) {
            format!(
                "a transaction may add {} MiB at most to the change feed, the earlier versions of its items included; divide the work",
                FEED_BYTES_MAX >> 20
            )
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::TooLarge, message))
    }

    /// The size of an item that is sure to fit, whatever it replaces.
    #[cfg(feature = "scripts")]
    pub(super) fn room_bytes(&self) -> usize {
        let room_bytes = WRITTEN_BYTES_MAX.saturating_sub(self.total_bytes().0);
        room_bytes.min(self.feed_room_bytes(lumbung_index::ITEM_BYTES_MAX))
    }

    fn feed_room_bytes(&self, previous_bytes: usize) -> usize {
        let keeps_history = self.snapshot.definition().keeps_history();
        FEED_BYTES_MAX
            .saturating_sub(self.total_bytes().1 + usize::from(keeps_history) * previous_bytes)
    }

    /// What the whole transaction has staged: written, and for the feed.
    pub(super) fn total_bytes(&self) -> (usize, usize) {
        let keeps_history = self.snapshot.definition().keeps_history();
        let feed_bytes = self.feed_bytes + usize::from(keeps_history) * self.previous_feed_bytes;
        let (written_elsewhere, feed_elsewhere) = self.elsewhere_bytes;
        (
            self.written_bytes + written_elsewhere,
            feed_bytes + feed_elsewhere,
        )
    }

    /// Takes over the [total](Self::total_bytes) from the logical partition that was used last.
    pub(super) fn continue_from(&mut self, (written_bytes, feed_bytes): (usize, usize)) {
        self.elsewhere_bytes = (0, 0);
        let own = self.total_bytes();
        self.elsewhere_bytes = (written_bytes - own.0, feed_bytes - own.1);
    }

    /// The header for a new version in the place of `old`. `ts_seconds` is the `_ts` that
    /// it is to keep, if any.
    pub(super) fn new_header(
        &mut self,
        old: Option<&Item>,
        lifetime: Lifetime,
        mut ts_seconds: Option<NonZeroU64>,
    ) -> Result<Header> {
        let (engine, mut etag_serial) = (self.container.engine(), None);
        // Two versions of one item must not share the etag that their commit's LSN would give.
        if self.fixes_system_properties || old.is_some_and(|old| self.rows.contains_key(&old.key)) {
            etag_serial = NonZeroU64::new(engine.next_serial()?);
            ts_seconds = ts_seconds.or(NonZeroU64::new(engine.now_micros() / 1_000_000));
        }
        Ok(Header {
            ttl: RowTtl {
                lifetime,
                ts_seconds,
            },
            kind: ChangeKind::Create,
            serial: old.map_or_else(|| engine.next_serial(), |old| Ok(old.header.serial))?,
            previous: None,
            etag_serial,
        })
    }

    /// Stages a version of an item in the place of `old`, and returns it.
    pub(super) fn put_item(
        &mut self,
        key: Bytes,
        old: Option<&Item>,
        mut header: Header,
        new: &ParsedItem<'_>,
    ) -> Result<Item> {
        header.previous = self.supersede(&key, old);
        if header.previous.is_some() {
            header.kind = ChangeKind::Replace;
        }
        let is_indexed = !self.snapshot.definition().policy.indexes_nothing();
        let row = self.stage(key, ITEM, header.encode(&new.body));
        if is_indexed {
            row.outline.clone_from(&new.outline);
        }
        let entry = row.entry.clone();
        let item = self
            .snapshot
            .definition()
            .item(entry)?
            .awaiting(self.commit.clone());
        self.growth_bytes += new.body.len() as i64;
        self.feed_bytes += item.feed_bytes();
        Ok(item)
    }

    pub(super) fn delete_item(&mut self, old: &Item) {
        match self.supersede(&old.key, Some(old)) {
            Some(previous) => {
                let header = old.header.tombstone(ChangeKind::Delete, previous);
                self.put(old.key.clone(), ITEM_TOMBSTONE, header.encode(&[]));
                // The feed gives a delete's id and key, and metadata in the place of the body.
                self.previous_feed_bytes += old.feed_bytes() - old.body().len();
            }
            // This transaction created it, so it needs no tombstone.
            None => _ = self.rows.remove(&old.key),
        }
    }

    /// Accounts for the end of `old`, and tells which stored version the key's new row replaces.
    fn supersede(&mut self, key: &[u8], old: Option<&Item>) -> Option<Lsn> {
        self.growth_bytes -= old.map_or(0, |old| old.body().len() as i64);
        if let Some(staged) = self.rows.get(key) {
            // A version with the commit's etag has been handed out, so no later one may have that.
            self.fixes_system_properties = true;
            return Header::decode(&staged.entry.value)?.0.previous;
        }
        let old = old?;
        self.previous_feed_bytes += old.feed_bytes();
        // Committing after its expiry would bring back an item that readers have seen go.
        self.require_live(old);
        Some(old.stamp().lsn)
    }

    /// Makes the commit fail if the stored `item` has expired by then.
    pub(super) fn require_live(&mut self, item: &Item) {
        let Stamp { lsn, time_micros } = item.stamp();
        self.replaced
            .push((lsn, item.header.ttl.lifespan(time_micros)));
    }

    pub(super) fn put(&mut self, key: Bytes, flags: Flags, value: Vec<u8>) {
        self.stage(key, flags, value);
    }

    fn stage(&mut self, key: Bytes, flags: Flags, value: Vec<u8>) -> &mut StagedRow {
        self.written_bytes += key.len() + value.len();
        let entry = Entry {
            key: key.clone(),
            stamp: Stamp {
                lsn: Lsn(u64::MAX),
                time_micros: self.snapshot.time_micros(),
            },
            flags,
            value: value.into(),
        };
        let outline = Vec::new();
        let row = self.rows.entry(key);
        row.insert_entry(StagedRow { entry, outline }).into_mut()
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.rows.values().map(|row| &row.entry)
    }

    /// The room that the rows take in a WAL record.
    pub(super) fn record_bytes(&self) -> usize {
        let row_bytes = |row: &Entry| row.key.len() + row.value.len() + ROW_FRAMING_BYTES;
        self.entries().map(row_bytes).sum()
    }

    pub(super) fn add_to(&mut self, part: &mut lumbung_lsm::Transaction) {
        for StagedRow { entry, outline } in self.rows.values_mut() {
            part.add(&entry.key, entry.flags, &entry.value);
            if !outline.is_empty() {
                part.hint(std::mem::take(outline));
            }
        }
        part.add_replaced(std::mem::take(&mut self.replaced));
    }

    /// Takes note that the rows have been committed. The caller still holds the partition's lock.
    pub(super) fn committed(&mut self, stamp: Stamp) {
        let container = &self.container;
        self.depends_on_lsn = stamp.lsn;
        self.commit.get_or_init(|| stamp);

        // Not the snapshot's definition: a change since then may have started a pass of the reaper
        // that missed these rows.
        let definition = container.keyspace.definition();
        if definition.keeps_history() {
            let items = self.entries().filter(|row| row.flags.is_data());
            let expiries =
                items.filter_map(|row| definition.expiry_of(RowTtl::of(&row.value), stamp));
            if let Some(expiry) = expiries.min() {
                container.reaping.expect_expiry(expiry);
            }
        }
    }

    /// Commits the deletes of the expired items that were met, a feed page's worth at a time.
    /// Their unique entries are left: those have expired too, and another item may hold them now.
    pub(super) fn commit_expired(&mut self, may_wait: bool) -> Result<()> {
        while !self.expired.is_empty() {
            let (mut record, mut bytes) = (new_part(0, may_wait), 0);
            while bytes < PAGE_BYTES_MAX
                && let Some((key, (tombstone, feed_bytes))) = self.expired.pop_first()
            {
                record.add(&key, ITEM_TOMBSTONE, &tombstone.encode(&[]));
                bytes += feed_bytes;
            }
            let container = &self.container;
            self.depends_on_lsn = container.engine().commit(&container.keyspace, record)?.lsn;
        }
        Ok(())
    }
}

/// One container's part of a WAL record. A caller who may not wait has already found room for it.
pub(super) fn new_part(bytes: usize, may_wait: bool) -> lumbung_lsm::Transaction {
    let mut part = lumbung_lsm::Transaction::with_capacity(bytes);
    if !may_wait {
        part.skip_stall();
    }
    part
}

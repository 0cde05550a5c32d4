//! The job on an ordered key-value engine, written once for RocksDB, fjall and LMDB.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use parking_lot::{Mutex, MutexGuard};
use xxhash_rust::xxh3::xxh3_64;

use super::document::{Document, user_term};
use super::{Engine, Layout, Outcome, Visit};

const LOCK_STRIPES: usize = 4_096;
/// An item's value opens with its LSN and its reference, which is the LSN of its creation.
const HEADER_BYTES: usize = 16;

/// A column family, keyspace or named database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    /// Item key (tenant and id) to header and JSON.
    Items,
    /// Tenant and email to the id that holds it.
    Unique,
    /// LSN to item key.
    Feed,
    /// A term followed by an item key or a reference, to nothing.
    Terms,
    /// Reference to item key.
    References,
}

impl Table {
    pub const ALL: [Self; 5] = [
        Self::Items,
        Self::Unique,
        Self::Feed,
        Self::Terms,
        Self::References,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Items => "items",
            Self::Unique => "unique",
            Self::Feed => "feed",
            Self::Terms => "terms",
            Self::References => "references",
        }
    }

    /// Whether keys are looked up singly, so that a Bloom filter pays.
    pub fn has_point_reads(self) -> bool {
        !matches!(self, Self::Feed | Self::Terms)
    }

    /// This table's handle, from a list in the order of [`Self::ALL`].
    pub fn of<T>(self, handles: &[T]) -> Result<&T> {
        handles.get(self as usize).context("a table is not open")
    }
}

/// Receives each key and its value.
pub type VisitEntry<'a> = &'a mut dyn FnMut(&[u8], &[u8]);

pub trait KeyValue: Sync {
    type Batch<'a>: Batch
    where
        Self: 'a;

    fn batch(&self) -> Result<Self::Batch<'_>>;
    /// Visits the key's value, if it has one.
    fn get(&self, table: Table, key: &[u8], visit: Visit) -> Result<()>;
    fn get_many(&self, table: Table, keys: &[Vec<u8>], visit: Visit) -> Result<()> {
        keys.iter().try_for_each(|key| self.get(table, key, visit))
    }
    fn scan_prefix(&self, table: Table, prefix: &[u8], visit: VisitEntry) -> Result<()>;
    fn settle(&self) -> Result<()>;
    fn disk_bytes(&self, dir: &Path) -> Result<u64>;
}

/// Writes that commit atomically.
pub trait Batch {
    fn put(&mut self, table: Table, key: &[u8], value: &[u8]) -> Result<()>;
    fn delete(&mut self, table: Table, key: &[u8]) -> Result<()>;
    fn commit(self) -> Result<()>;
}

pub struct ItemStore<K> {
    tables: K,
    index: Option<Layout>,
    /// A tenant's stripe is held from a write's checks to its commit.
    locks: Vec<Mutex<()>>,
    next_lsn: AtomicU64,
}

impl<K: KeyValue> ItemStore<K> {
    pub fn new(tables: K, index: Option<Layout>) -> Self {
        let locks = (0..LOCK_STRIPES).map(|_| Mutex::new(())).collect();
        Self {
            tables,
            index,
            locks,
            next_lsn: AtomicU64::new(1),
        }
    }

    fn lock(&self, tenant: &str) -> Result<MutexGuard<'_, ()>> {
        let stripe = xxh3_64(tenant.as_bytes()) as usize % LOCK_STRIPES;
        Ok(self
            .locks
            .get(stripe)
            .context("a lock stripe is missing")?
            .lock())
    }

    fn take_lsn(&self) -> [u8; 8] {
        self.next_lsn.fetch_add(1, Ordering::Relaxed).to_be_bytes()
    }

    fn contains(&self, table: Table, key: &[u8]) -> Result<bool> {
        let mut found = false;
        self.tables.get(table, key, &mut |_| found = true)?;
        Ok(found)
    }

    /// What follows the term in an item's index entries.
    fn pointer<'a>(&self, item_key: &'a [u8], reference: &'a [u8]) -> &'a [u8] {
        if self.index == Some(Layout::References) {
            reference
        } else {
            item_key
        }
    }
}

impl<K: KeyValue> Engine for ItemStore<K> {
    fn create(&self, json: &[u8]) -> Result<Outcome> {
        let new = Document::parse(json, self.index.is_some())?;
        let item_key = tenant_key(&new.tenant, &new.id);
        let unique_key = tenant_key(&new.tenant, &new.email);
        let _lock = self.lock(&new.tenant)?;
        if self.contains(Table::Items, &item_key)? || self.contains(Table::Unique, &unique_key)? {
            return Ok(Outcome::Conflict);
        }

        let lsn = self.take_lsn();
        let mut batch = self.tables.batch()?;
        batch.put(Table::Items, &item_key, &[&lsn, &lsn, json].concat())?;
        batch.put(Table::Unique, &unique_key, new.id.as_bytes())?;
        batch.put(Table::Feed, &lsn, &item_key)?;
        if self.index == Some(Layout::References) {
            batch.put(Table::References, &lsn, &item_key)?;
        }
        let (pointer, mut entry) = (self.pointer(&item_key, &lsn), Vec::new());
        for term in new.terms() {
            batch.put(Table::Terms, index_entry(&mut entry, term, pointer), &[])?;
        }
        batch.commit()?;
        Ok(Outcome::Written)
    }

    fn replace(&self, tenant: &str, id: &str, json: &[u8]) -> Result<Outcome> {
        let new = Document::parse(json, self.index.is_some())?;
        let item_key = tenant_key(tenant, id);
        let _lock = self.lock(tenant)?;
        let mut stored = Vec::new();
        self.tables.get(Table::Items, &item_key, &mut |value| {
            stored.extend_from_slice(value)
        })?;
        let (header, old_json) = stored
            .split_at_checked(HEADER_BYTES)
            .context("the item to replace is missing")?;
        let (old_lsn, reference) = header.split_at(HEADER_BYTES / 2);
        let old = Document::parse(old_json, self.index.is_some())?;
        let new_unique_key = (new.email != old.email).then(|| tenant_key(tenant, &new.email));
        if let Some(key) = &new_unique_key
            && self.contains(Table::Unique, key)?
        {
            return Ok(Outcome::Conflict);
        }

        let lsn = self.take_lsn();
        let mut batch = self.tables.batch()?;
        batch.put(Table::Items, &item_key, &[&lsn, reference, json].concat())?;
        if let Some(key) = &new_unique_key {
            batch.delete(Table::Unique, &tenant_key(tenant, &old.email))?;
            batch.put(Table::Unique, key, id.as_bytes())?;
        }
        batch.delete(Table::Feed, old_lsn)?;
        batch.put(Table::Feed, &lsn, &item_key)?;
        let (pointer, mut entry) = (self.pointer(&item_key, reference), Vec::new());
        for term in old.terms_not_in(&new) {
            batch.delete(Table::Terms, index_entry(&mut entry, term, pointer))?;
        }
        for term in new.terms_not_in(&old) {
            batch.put(Table::Terms, index_entry(&mut entry, term, pointer), &[])?;
        }
        batch.commit()?;
        Ok(Outcome::Written)
    }

    fn read(&self, tenant: &str, id: &str, visit: Visit) -> Result<()> {
        self.tables
            .get(Table::Items, &tenant_key(tenant, id), &mut |value| {
                visit(json_of(value))
            })
    }

    fn read_partition(&self, tenant: &str, visit: Visit) -> Result<()> {
        let prefix = tenant_key(tenant, "");
        self.tables
            .scan_prefix(Table::Items, &prefix, &mut |_, value| visit(json_of(value)))
    }

    fn query_user(&self, user: &str, visit: Visit) -> Result<()> {
        let term = user_term(user);
        let mut keys = Vec::new();
        self.tables
            .scan_prefix(Table::Terms, &term, &mut |entry, _| {
                keys.extend(entry.get(term.len()..).map(<[u8]>::to_vec));
            })?;
        if self.index == Some(Layout::References) {
            let references = std::mem::take(&mut keys);
            self.tables
                .get_many(Table::References, &references, &mut |key| {
                    keys.push(key.to_vec())
                })?;
        }
        self.tables
            .get_many(Table::Items, &keys, &mut |value| visit(json_of(value)))
    }

    fn settle(&self) -> Result<()> {
        self.tables.settle()
    }

    fn disk_bytes(&self, dir: &Path) -> Result<u64> {
        self.tables.disk_bytes(dir)
    }
}

fn tenant_key(tenant: &str, rest: &str) -> Vec<u8> {
    [tenant.as_bytes(), b"\0", rest.as_bytes()].concat()
}

fn index_entry<'a>(buffer: &'a mut Vec<u8>, term: &[u8], pointer: &[u8]) -> &'a [u8] {
    buffer.clear();
    buffer.extend_from_slice(term);
    buffer.extend_from_slice(pointer);
    buffer
}

fn json_of(value: &[u8]) -> &[u8] {
    value.get(HEADER_BYTES..).unwrap_or_default()
}

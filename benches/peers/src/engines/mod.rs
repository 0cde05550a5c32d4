//! What the job asks of an engine, and the engines that can be measured.

mod document;
mod fjall;
mod key_value;
mod lmdb;
mod lumbung;
mod rocksdb;
mod sqlite;

use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use self::key_value::ItemStore;

/// The memory that each engine gets for its cache.
const CACHE_BYTES: usize = 256 << 20;

/// Receives the JSON of each item found. An engine may append members of its own to an item.
pub type Visit<'a> = &'a mut dyn FnMut(&[u8]);

/// A container with the partition key `/tenantId`, the unique key `/email` and a change feed.
pub trait Engine: Sync {
    /// Parses an item and commits it, unless its tenant already has its id or its email.
    fn create(&self, json: &[u8]) -> Result<Outcome>;
    /// Parses an item and commits it in place of the one with this tenant and id, which must exist.
    fn replace(&self, tenant: &str, id: &str, json: &[u8]) -> Result<Outcome>;
    /// Visits the item, if it exists.
    fn read(&self, tenant: &str, id: &str, visit: Visit) -> Result<()>;
    /// Visits a tenant's items, in any order.
    fn read_partition(&self, tenant: &str, visit: Visit) -> Result<()>;
    /// Visits the items with this `userId`, in any order. Called only on an indexed engine.
    fn query_user(&self, user: &str, visit: Visit) -> Result<()>;
    /// Returns when all writes are flushed and no compaction is due.
    fn settle(&self) -> Result<()>;
    /// The bytes that a settled engine keeps in `dir`, without its log.
    fn disk_bytes(&self, dir: &Path) -> Result<u64> {
        crate::usage::disk_bytes(dir, ".log")
    }
}

/// How a valid write ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Outcome {
    Written,
    /// The id or the email is taken.
    Conflict,
}

/// What is chosen when an engine opens.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    /// A write returns once it is on disk. Otherwise it need only survive a killed process.
    pub durable: bool,
    /// Every leaf of every item is indexed.
    pub indexed: bool,
}

/// How the index entries of a key-value engine point at their item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Layout {
    /// By tenant and id: large entries, and one lookup for each hit.
    ItemKeys,
    /// By an 8-byte number: small entries, and two lookups for each hit.
    References,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EngineName {
    Lumbung,
    Rocksdb,
    Fjall,
    Lmdb,
    Sqlite,
}

impl EngineName {
    pub fn title(self) -> &'static str {
        match self {
            Self::Lumbung => "Lumbung",
            Self::Rocksdb => "RocksDB",
            Self::Fjall => "fjall",
            Self::Lmdb => "LMDB",
            Self::Sqlite => "SQLite",
        }
    }

    /// The layouts to measure. The report shows the best of them for each workload.
    pub fn layouts(self, mode: Mode) -> &'static [Layout] {
        if self == Self::Rocksdb && mode.indexed {
            &[Layout::ItemKeys, Layout::References]
        } else {
            &[Layout::ItemKeys]
        }
    }

    /// Makes an empty store in `dir`, an empty directory.
    pub fn open(self, dir: &Path, mode: Mode, layout: Layout) -> Result<Box<dyn Engine>> {
        let index = mode.indexed.then_some(layout);
        Ok(match self {
            Self::Lumbung => Box::new(lumbung::Lumbung::open(dir, mode)?),
            Self::Rocksdb => Box::new(ItemStore::new(rocksdb::Rocksdb::open(dir, mode)?, index)),
            Self::Fjall => Box::new(ItemStore::new(fjall::Fjall::open(dir, mode)?, index)),
            Self::Lmdb => Box::new(ItemStore::new(lmdb::Lmdb::open(dir, mode)?, index)),
            Self::Sqlite => Box::new(sqlite::Sqlite::open(dir, mode)?),
        })
    }
}

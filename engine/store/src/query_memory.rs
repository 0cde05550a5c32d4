//! The memory that all queries of a store share, and what one leaves in it for the next.

use std::any::Any;
use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use lumbung_index::inverted::{GroupKey, OrderedScan};
use lumbung_lsm::{Definition, Disk, Engine, KeyRange, Lsn, MemoryLedger, TemporaryFile, TreeId};
use lumbung_sql::{Leftover, MemoryBudget, MemoryPool, Reservation, SpillDisk, SpillFile};
use parking_lot::Mutex;

use crate::item::Item;

const SAVED_PAGES_MAX: usize = 256;

pub(crate) struct QueryMemory {
    pool: Arc<QueryPool>,
    saved: Mutex<SavedPages>,
    /// The newest last. Like saved pages, they only save work.
    pub(crate) dead_prefixes: Mutex<VecDeque<DeadPrefix>>,
}

/// The beginning of an ordered index scan of one memtable or table, where a query found no live row.
/// A dead row never comes back, so later snapshots can start behind it.
pub(crate) struct DeadPrefix {
    pub(crate) source: Weak<dyn Any + Send + Sync>,
    pub(crate) definition: Weak<dyn Any + Send + Sync>,
    pub(crate) range: KeyRange,
    pub(crate) walk: OrderedScan,
    /// Of the snapshot that found it. An older one may have live rows there.
    pub(crate) lsn: Lsn,
    /// It says nothing of a memtable's rows from this number on.
    pub(crate) rows_end: u32,
    /// The group of the first live row.
    pub(crate) end: GroupKey,
}

/// Oldest first. It only saves work: any of them may be dropped at any time.
struct SavedPages {
    pages: VecDeque<SavedPage>,
    memory: Reservation,
}

/// What a page has left for the one that its token leads to, and the state that it holds for.
pub(crate) struct SavedPage {
    /// Of the token, the query and its scope.
    pub(crate) digest: u128,
    /// `None` if the page kept nothing, since writes had outdated what the one before had left.
    pub(crate) leftover: Option<Leftover<Item>>,
    /// The key of the one item that it comes from, if it is the rest of a JOIN in key order.
    pub(crate) key: Option<Bytes>,
    pub(crate) lsn: Lsn,
    pub(crate) time_micros: u64,
    /// The container's, which is replaced whenever it changes.
    pub(crate) definition: Weak<dyn Any + Send + Sync>,
    /// When the first of the items that it comes from expires.
    pub(crate) expiry_micros: u64,
    /// How many physical partitions the container had, and those that the next page pays for.
    pub(crate) partition_count: usize,
    pub(crate) partitions: Vec<TreeId>,
}

impl SavedPage {
    fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.leftover.as_ref().map_or(0, Leftover::memory_bytes)
    }
}

impl QueryMemory {
    pub(crate) fn new<D: Definition>(engine: &Engine<D>) -> Self {
        let pool = Arc::new(QueryPool {
            ledger: engine.memory().clone(),
            disk: engine.options().disk.clone(),
            dir: engine.path(),
        });
        let budget = MemoryBudget::within(pool.clone(), usize::MAX);
        let saved = SavedPages {
            pages: VecDeque::new(),
            memory: budget.reserve("saved pages", "read larger pages"),
        };
        Self {
            pool,
            saved: Mutex::new(saved),
            dead_prefixes: Mutex::default(),
        }
    }

    /// The budget of one query, whose caller may have chosen its limit.
    pub(crate) fn budget(&self, bytes_max: Option<usize>) -> MemoryBudget {
        let default = MemoryBudget::BYTES_DEFAULT.max(self.pool.bytes_max());
        MemoryBudget::within(self.pool.clone(), bytes_max.unwrap_or(default))
    }

    /// The most that all saved pages hold together.
    pub(crate) fn saved_bytes_max(&self) -> usize {
        self.pool.bytes_max() / 4
    }

    pub(crate) fn save(&self, page: SavedPage) {
        let SavedPages { pages, memory } = &mut *self.saved.lock();
        memory.overdraw(page.memory_bytes());
        pages.push_back(page);
        while (pages.len() > SAVED_PAGES_MAX || memory.bytes() > self.saved_bytes_max())
            && let Some(oldest) = pages.pop_front()
        {
            memory.shrink(oldest.memory_bytes());
        }
    }

    pub(crate) fn take(&self, digest: u128) -> Option<SavedPage> {
        let SavedPages { pages, memory } = &mut *self.saved.lock();
        let page = pages.remove(pages.iter().rposition(|page| page.digest == digest)?)?;
        memory.shrink(page.memory_bytes());
        Some(page)
    }
}

#[derive(Debug)]
struct QueryPool {
    ledger: MemoryLedger,
    disk: Arc<dyn Disk>,
    dir: PathBuf,
}

impl MemoryPool for QueryPool {
    fn bytes_max(&self) -> usize {
        self.ledger.query_bytes_max()
    }

    fn has_room(&self, bytes: usize) -> bool {
        self.ledger.has_query_room(bytes)
    }

    fn resize(&self, old_bytes: usize, new_bytes: usize) {
        self.ledger.resize_query_bytes(old_bytes, new_bytes);
    }
}

impl SpillDisk for QueryPool {
    fn create(&self) -> io::Result<Box<dyn SpillFile>> {
        Ok(Box::new(Temporary(self.disk.create_temporary(&self.dir)?)))
    }
}

struct Temporary(Box<dyn TemporaryFile>);

impl SpillFile for Temporary {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write_at(offset, bytes)
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.0.read_at(offset, bytes)
    }
}

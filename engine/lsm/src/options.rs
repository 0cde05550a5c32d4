//! How an engine is opened, and how its one memory budget is divided.

use std::sync::Arc;
use std::time::Duration;

use crate::bucket_seam::Bucket;
use crate::clock::{Clock, SystemClock};
use crate::disk::{Disk, SystemDisk};

const COMPACTION_THREADS_MAX: usize = 4;
const MEMORY_BYTES_PER_COMPACTION: usize = 256 << 20;
/// What writing a table takes whatever its size, to train a dictionary and to buffer its file.
pub(crate) const TABLE_WRITER_BYTES: usize = 4 << 20;

/// When a write returns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Durability {
    /// A write returns, and becomes visible, once it is on disk. It survives a power cut.
    #[default]
    Durable,
    /// A write returns once the operating system has it. It survives a killed process, but a power
    /// cut can take the writes since the last sync. A sync starts every 200 ms.
    Relaxed,
}

/// What the opener may do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Access {
    /// Read and write, and make the store if there is none.
    #[default]
    Create,
    /// Read and write a store that exists.
    Write,
    /// Only read. Any number of readers may work beside the one writer.
    Read,
}

/// Who does the flushes, compactions and other background work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Background {
    /// The engine's own threads.
    #[default]
    Threads,
    /// The caller, one [`step`](crate::Engine::step) at a time, so that a run can be replayed.
    Steps,
}

/// Where a writer keeps its continuous backup, and how much of it.
#[derive(Clone, Debug)]
pub struct ArchiveOptions {
    /// The store's own place in an object store.
    pub bucket: Arc<dyn Bucket>,
    /// How far back any moment can be restored. Without one it stays as it was, at first 7 days.
    pub retention: Option<Duration>,
    /// How much of the log may wait in memory for the bucket. More makes a gap.
    pub unshipped_bytes_max: usize,
}

/// The settings and the seams of an engine.
#[derive(Clone, Debug)]
pub struct Options {
    /// What the opener may do.
    pub access: Access,
    /// When a write returns.
    pub durability: Durability,
    /// The budget for memtables, queries and background work together.
    pub memory_bytes: usize,
    /// A tree is split once it holds this much, before compression.
    pub tree_bytes_max: u64,
    /// Such a split is only [proposed](crate::Engine::proposed_splits).
    pub proposes_splits: bool,
    /// Who does the background work.
    pub background: Background,
    /// The file system.
    pub disk: Arc<dyn Disk>,
    /// The time.
    pub clock: Arc<dyn Clock>,
    /// The continuous backup. A reader ignores it.
    pub archive: Option<ArchiveOptions>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            access: Access::default(),
            durability: Durability::default(),
            memory_bytes: 256 << 20,
            tree_bytes_max: 50_000_000_000,
            proposes_splits: false,
            background: Background::default(),
            disk: Arc::new(SystemDisk),
            clock: Arc::new(SystemClock),
            archive: None,
        }
    }
}

impl Options {
    /// Writes stall when the memtables hold this much, at the latest. A flush begins at nearly half of it.
    pub(crate) fn write_buffer_bytes(&self) -> usize {
        // The cap keeps the WAL, which a reopening must read, short.
        (self.memory_bytes / 2).clamp(2 << 10, 512 << 20)
    }

    /// What all queries together may hold before they spill to disk, at the most.
    pub(crate) fn query_bytes(&self) -> usize {
        (self.memory_bytes / 4).max(1 << 20)
    }

    /// What all compactions together may take.
    pub(crate) fn compaction_bytes(&self) -> usize {
        self.memory_bytes / 4
    }

    /// Memtables that hold back this much of the WAL are flushed.
    pub(crate) fn wal_bytes_max(&self) -> u64 {
        self.write_buffer_bytes() as u64
    }

    pub(crate) fn segment_bytes(&self) -> u32 {
        (self.write_buffer_bytes() / 16).clamp(1 << 10, 8 << 20) as u32
    }

    /// The manifest is not rewritten while it is shorter than this.
    pub(crate) fn manifest_bytes_min(&self) -> u64 {
        u64::from(self.segment_bytes()).min(1 << 20)
    }

    /// The disk space to set aside for deleting, where the manifest has `manifest_bytes`.
    pub(crate) fn reserve_bytes(&self, manifest_bytes: u64) -> u64 {
        u64::from(self.segment_bytes() / 4).max(8 << 10) + manifest_bytes
    }

    /// A compaction starts a new table once the current one holds this much, before compression.
    pub(crate) fn table_bytes_max(&self) -> u64 {
        self.write_buffer_bytes() as u64
    }

    /// Or once building it takes this much heap. Sorting and writing its index then takes as much again.
    pub(crate) fn table_heap_bytes_max(&self) -> usize {
        let bytes = self.compaction_bytes() / self.compaction_threads();
        ((bytes - TABLE_WRITER_BYTES.min(bytes / 2)) / 3).max(64 << 10)
    }

    /// Or once that and merging its indexes would take this much together.
    pub(crate) fn merge_heap_bytes_max(&self) -> usize {
        3 * self.table_heap_bytes_max()
    }

    /// Half of the cores, as far as the budget has room for their tables.
    pub(crate) fn compaction_threads(&self) -> usize {
        match (self.memory_bytes / MEMORY_BYTES_PER_COMPACTION).min(COMPACTION_THREADS_MAX) {
            0 | 1 => 1,
            most => (cores() / 2).clamp(1, most),
        }
    }
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

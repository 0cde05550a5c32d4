//! The one memory budget, of which memtables and queries each take what the other leaves.
//!
//! A quarter is set aside for compactions. The rest must hold the memtables, what their flushes
//! will need, the flushed ones that snapshots pin, and the queries.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::options::{Options, TABLE_WRITER_BYTES};

/// The write buffer keeps this part of its size whatever else is held, since a writer that waited
/// for a snapshot or a query to end might wait for itself.
const BUFFER_KEPT_DIVISOR: usize = 16;
/// This part of the queries' share is left free for them, so that under a load they spill long runs.
const QUERY_KEPT_DIVISOR: usize = 4;

/// Who holds how much of the budget. Any thread may use it, and clones share it.
#[derive(Clone, Debug)]
pub struct MemoryLedger(pub(crate) Arc<Holdings>);

#[derive(Debug)]
pub(crate) struct Holdings {
    shared_bytes: usize,
    pub(crate) buffer_bytes_max: usize,
    query_bytes_max: usize,
    /// Memtables that are not yet flushed.
    pub(crate) buffered_bytes: AtomicUsize,
    /// What writing their indexes will take besides.
    pub(crate) flush_bytes: AtomicUsize,
    /// Memtables that have been flushed, and that snapshots still hold.
    pub(crate) pinned_bytes: AtomicUsize,
    query_bytes: AtomicUsize,
}

impl MemoryLedger {
    pub(crate) fn new(options: &Options) -> Self {
        let (buffer_bytes_max, query_bytes_max) =
            (options.write_buffer_bytes(), options.query_bytes());
        // A tiny budget gives both more than their parts of it.
        let shared_bytes = (options.memory_bytes - options.compaction_bytes())
            .max(buffer_bytes_max + query_bytes_max);
        Self(Arc::new(Holdings {
            shared_bytes: shared_bytes - TABLE_WRITER_BYTES.min(shared_bytes / 4),
            buffer_bytes_max,
            query_bytes_max,
            buffered_bytes: AtomicUsize::new(0),
            flush_bytes: AtomicUsize::new(0),
            pinned_bytes: AtomicUsize::new(0),
            query_bytes: AtomicUsize::new(0),
        }))
    }

    /// The most that queries hold, when nothing else does.
    pub fn query_bytes_max(&self) -> usize {
        self.0.query_bytes_max
    }

    /// Whether queries may take this much more. If not, they are to spill.
    pub fn has_query_room(&self, bytes: usize) -> bool {
        let left_bytes = self.left_bytes().saturating_sub(self.buffered_bytes());
        let bytes_max = left_bytes.clamp(self.kept_query_bytes(), self.0.query_bytes_max);
        self.0.query_bytes.load(Relaxed).saturating_add(bytes) <= bytes_max
    }

    /// Takes note that something which queries hold has changed its size.
    pub fn resize_query_bytes(&self, old_bytes: usize, new_bytes: usize) {
        (self.0.query_bytes).fetch_add(new_bytes.wrapping_sub(old_bytes), Relaxed);
    }

    pub(crate) fn buffered_bytes(&self) -> usize {
        self.0.buffered_bytes.load(Relaxed)
    }

    pub(crate) fn pinned_bytes(&self) -> usize {
        self.0.pinned_bytes.load(Relaxed)
    }

    /// The size of the write buffer for now.
    pub(crate) fn buffered_bytes_max(&self) -> usize {
        let query_bytes = self
            .0
            .query_bytes
            .load(Relaxed)
            .max(self.kept_query_bytes());
        let whole = self.0.buffer_bytes_max;
        (self.left_bytes().saturating_sub(query_bytes)).clamp(whole / BUFFER_KEPT_DIVISOR, whole)
    }

    /// What the write buffer and the queries have between them.
    fn left_bytes(&self) -> usize {
        let taken_bytes = self.pinned_bytes() + self.0.flush_bytes.load(Relaxed);
        self.0.shared_bytes.saturating_sub(taken_bytes)
    }

    fn kept_query_bytes(&self) -> usize {
        self.0.query_bytes_max / QUERY_KEPT_DIVISOR
    }
}

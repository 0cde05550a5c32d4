//! The engine's side of the write-ahead log: what a record holds, the segment files, and replay.

mod record;
mod replay;
mod segments;

pub(crate) use record::Record;
pub use record::Transaction;
pub(crate) use replay::{replay, rewrite_unsynced};
pub(crate) use segments::Segments;

use lumbung_wal::SegmentId;

/// A point in the log, as those who hold the log back remember it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LogMark {
    /// The bytes of all records before it, counted from the oldest that this opening has seen.
    pub(crate) total_bytes: u64,
    /// No later record lies in an earlier segment.
    pub(crate) segment: SegmentId,
}

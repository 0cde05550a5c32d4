//! The write-ahead log (WAL): checksummed frames in numbered segments, and group commit.
//!
//! This crate moves opaque records. It does not know what they hold, how segments are named, or
//! who creates them: it writes through [`File`] and reads from byte slices.

mod format;
mod group_commit;
mod reader;
mod segment;
#[cfg(test)]
mod tests;

pub use format::{Error, Frame, Position, SegmentHeader, SegmentId};
pub use group_commit::{Appended, Mode, WalWriter};
pub use reader::SegmentReader;
pub use segment::{File, Segment};

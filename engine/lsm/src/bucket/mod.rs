//! The bucket: the seam to an object store, and the objects that a store keeps there.
//!
//! The log is a chain of consecutive *slots*. Each opening of the store begins an *epoch* with an
//! empty slot, its *fence*. A *checkpoint* is a whole manifest, and says which slots go on from it.

mod checkpoint;
mod log_reader;
mod prefix;
mod seal;
mod seam;
mod slot;
mod timeline;

pub(crate) use checkpoint::{Checkpoint, CheckpointHead};
pub(crate) use log_reader::LogReader;
pub(crate) use prefix::{ListedSlot, Name, Prefix, TableName};
pub use seam::{Bucket, Object};
pub(crate) use slot::{Epoch, LogEntry, Slot, SlotBuilder, SlotHeader, SlotId};
pub use timeline::Span;
pub(crate) use timeline::{Stretch, last_lsn_after, spans, stretches};

//! The objects that a store keeps in a bucket.
//!
//! The log is a chain of consecutive *slots*. Each opening of the store begins an *epoch* with an
//! empty slot, its *fence*. A *checkpoint* is a whole manifest, and says which slots go on from it.
//! In a cluster one epoch goes on for ever, and each writer begins its *term* with a *takeover*.

mod checkpoint;
mod identity;
mod log_reader;
mod prefix;
mod probe;
mod seal;
mod slot;
mod timeline;

pub(crate) use checkpoint::{Checkpoint, CheckpointHead};
pub use identity::ShardIdentity;
pub(crate) use log_reader::LogReader;
pub(crate) use prefix::{Name, Prefix, READS_AT_ONCE, TableName};
pub(crate) use slot::{Epoch, LogEntry, SLOT_BYTES_FULL, Slot, SlotBuilder, SlotHeader, SlotId};
pub use timeline::Span;
pub(crate) use timeline::{Stretch, last_lsn_after, spans, stretches};

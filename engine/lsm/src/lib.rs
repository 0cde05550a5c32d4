//! LSM trees of plain bytes that share one log, one manifest, one memory budget and one set of
//! workers.
//!
//! A *keyspace* is an ordered map that is cut by key range into *trees*. A transaction changes one
//! keyspace, and takes the next sequence number of the whole [`Engine`].
//!
//! This crate never sees JSON. What it needs to know about rows, such as when they expire and how
//! they are indexed, it asks of the [`Rules`] that the caller supplies. It reaches files only
//! through [`Disk`], and the time only through [`Clock`].
//!
//! Locks are taken in this order: flush, jobs, garbage, segments, manifest, commit, and then those that guard one value.

mod alter;
mod backup;
mod clock;
mod commit;
mod disk;
mod edit;
mod engine;
mod entry;
mod error;
mod follow;
mod ids;
pub mod inspect;
mod keyspace;
mod log;
mod manifest;
mod memtable;
mod open;
mod options;
mod pressure;
mod read;
mod recover;
mod rules;
mod table;
mod work;

pub use alter::{Alteration, Catalog, RecordChanges};
pub use backup::Transfer;
pub use clock::{Clock, SystemClock};
pub use disk::{Disk, DiskFile, Lock, LockMode, SystemDisk};
pub use engine::{Counters, Engine};
pub use entry::{Entry, Flags, KeyRange, Stamp};
pub use error::{Error, Result};
pub use ids::{FileId, KeyspaceId, Lsn, TreeId};
pub use keyspace::{Keyspace, Tree};
pub use log::Transaction;
pub use lumbung_sstable::{Row, Section, SectionName, varint};
pub use manifest::{TableMeta, TreeMeta};
pub use options::{Access, Background, Durability, Options};
pub use read::{Changes, Scan, Snapshot, Source, SourceIndex};
pub use rules::{Index, Lifetime, Rules};

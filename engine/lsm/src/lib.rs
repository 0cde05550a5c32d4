//! LSM trees of plain bytes that share one write-ahead log (WAL), one manifest, one memory budget
//! and one scheduler.
//!
//! A *keyspace* is an ordered map that is cut by key range into *trees*. A transaction changes any
//! of them, and takes the next log sequence number (LSN) of the whole [`Engine`]. That LSN is the
//! MVCC version of its rows: a [`Snapshot`] sees the rows up to one LSN.
//!
//! This crate never sees JSON. What it needs to know about rows, such as when they expire and how
//! they are indexed, it asks of the [`Definition`] that the caller supplies. It reaches files only
//! through [`Disk`], an object store only through [`Bucket`], and the time only through [`Clock`].
//!
//! | Module | Job | Its lock guards |
//! |---|---|---|
//! | `archive` | ships the log and the tables to a bucket | the log's end there; its tables |
//! | `flush`, `split` | memtables to tables; one tree to two | the one flush or split that runs |
//! | `compaction` | tables to fewer tables | the list of jobs |
//! | `garbage` | deletes unused files | the files that wait for readers |
//! | `wal::segments` | makes and recycles the WAL's files | those files |
//! | `version_set` | commits manifest edits, and publishes their versions | the manifest |
//! | `commit` | stamps and logs transactions | the end of the WAL |
//! | `log_writer` | in a cluster, puts the log's slots | the slot that is being put |
//!
//! Locks are taken in the table's order. Before them come the lock that closing holds and a
//! subcompaction's own. Every other lock guards one value, and is taken last.
//! `writer` puts these parts together and gives their steps to the `scheduler`. A read-only
//! opening has a `follower` in their place, and a cluster's node has a replica until it takes over (`replication`).

mod archive;
mod backup;
mod bucket;
mod bucket_seam;
mod catalog;
mod clock;
mod commit;
mod compaction;
mod context;
mod definition;
mod disk;
mod engine;
mod entry;
mod error;
mod flush;
mod follower;
mod garbage;
mod ids;
mod index;
pub mod inspect;
mod log_writer;
mod manifest;
mod marking;
mod memory_budget;
mod memtable;
mod options;
mod read;
mod recovery;
mod repair;
mod replication;
mod scheduler;
mod split;
mod store_clock;
mod table;
mod unshipped;
mod version;
mod version_set;
mod wal;
mod write_stall;
mod writer;

pub use archive::{ArchiveStatus, Restoration, VerifiedArchive, archive_spans, verify_archive};
pub use backup::Transfer;
pub use bucket::{ShardIdentity, Span};
pub use bucket_seam::{Bucket, Object};
pub use catalog::{Catalog, CatalogTransaction, RecordChanges};
pub use clock::{Clock, SimClock, SystemClock};
pub use context::Counters;
pub use definition::{ClockStep, Definition, Lifespan, Lifetime};
pub use disk::{Disk, DiskFile, Lock, LockMode, MemoryDisk, SystemDisk, TemporaryFile};
pub use engine::Engine;
pub use entry::{Entry, Flags, KeyRange, Stamp};
pub use error::{Error, Result};
pub use ids::{FileId, KeyspaceId, Lsn, TreeId};
pub use index::{Index, IndexBuilder, IndexId, MergeInput, Sections};
pub use lumbung_sstable::{Head, Row, Section, SectionName, packed, varint};
pub use manifest::{DeadRows, Identity, TableMeta, TreeMeta};
pub use memory_budget::MemoryLedger;
pub use options::{Access, ArchiveOptions, Background, Durability, Options};
pub use read::{Changes, RowReader, Scan, Snapshot, Source, SourceIndex};
pub use replication::{LogMark, LogStatus, ReplicaOptions, found_shard, shard_identity};
pub use version::{Keyspace, Tree};
pub use wal::Transaction;

//! Continuous backup: ships the WAL, the manifest's edits and the tables to a bucket, and makes a
//! store of any moment from them.
//!
//! Records never wait for a table. An edit waits until the bucket has its tables, and so may lie
//! in a later slot than the records after it. That is safe for the reason that a recovery is: any
//! earlier manifest, with the records that its tables lack, gives the same rows.

mod archiver;
mod claim;
mod collector;
mod restore;
mod shipper;
mod spool;
mod uploader;
mod verify;

pub use archiver::ArchiveStatus;
pub(crate) use archiver::Archiver;
pub(crate) use claim::check_bucket;
pub(crate) use collector::{COLLECTION_INTERVAL_MICROS, Collection, retention_micros};
pub use restore::Restoration;
pub(crate) use shipper::{CHECKPOINT_INTERVAL_MICROS, Origin};
pub use verify::{VerifiedArchive, archive_spans, verify_archive};

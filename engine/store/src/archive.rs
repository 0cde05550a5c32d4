//! Continuous backup to a bucket, and restoring any moment from it.
//!
//! A store that is opened with an [`Archive`] ships each write to its [`Bucket`] within a second.
//! No write waits for that. The crate `lumbung-cluster` has buckets for S3, Azure Blob Storage and
//! folders, and an example.

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use lumbung_lsm::{ArchiveOptions, Restoration, Span};
pub use lumbung_lsm::{ArchiveStatus, Bucket, Object, VerifiedArchive};

use crate::error::Result;
use crate::inspect::{Directory, Restored, check_row, count_expired_since, without_ttl};
use crate::options::Options;
use crate::store::Store;
use crate::time::{from_micros, to_micros};

/// One store's continuous backup. Give it to [`Options::archive`] to keep it up. Its own methods
/// only read the bucket, and work beside the store's writer or without the store.
#[derive(Clone, Debug)]
#[must_use]
pub struct Archive {
    pub(crate) settings: ArchiveOptions,
    pub(crate) options: Options,
}

impl Archive {
    /// The backup in `bucket`. Nothing is read yet.
    pub fn new(bucket: Arc<dyn Bucket>) -> Self {
        Self::with_options(bucket, Options::new())
    }

    /// The same, and a restore keeps within the memory budget of `options`.
    pub fn with_options(bucket: Arc<dyn Bucket>, options: Options) -> Self {
        let settings = ArchiveOptions {
            bucket,
            retention: None,
            unshipped_bytes_max: 256 << 20,
        };
        Self { settings, options }
    }

    /// How far back any moment can be restored: at least an hour. The bucket remembers it, so by default
    /// it stays as it was, and is 7 days at first.
    pub fn retention(mut self, retention: Duration) -> Self {
        self.settings.retention = Some(retention);
        self
    }

    /// How much of the log may wait in memory while the bucket is away or slow, beside the store's
    /// [budget](Options::memory_bytes). More makes a gap. The default is 256 MiB.
    pub fn unshipped_bytes_max(mut self, bytes: usize) -> Self {
        self.settings.unshipped_bytes_max = bytes;
        self
    }

    /// The times of which every moment can be restored, oldest first. A gap lies between any two.
    pub fn spans(&self) -> Result<Vec<RangeInclusive<SystemTime>>> {
        let times = |span: &Span| from_micros(span.from_micros)..=from_micros(span.until_micros);
        let spans = lumbung_lsm::archive_spans(self.bucket(), &self.options.engine)?;
        Ok(spans.iter().map(times).collect())
    }

    /// Downloads all that a restore of any moment would. It checks that no slot of the log is
    /// missing, and each table as [`Store::verify`] does.
    pub fn verify(&self) -> Result<VerifiedArchive> {
        let verified = lumbung_lsm::verify_archive(self.bucket(), &self.options.engine, check_row);
        Ok(verified?)
    }

    /// Makes a store in the new or empty directory `destination`, as it was `at` that moment or
    /// else at the backup's end, and verifies it. A moment outside the [spans](Archive::spans) is
    /// [`NotFound`](crate::ErrorKind::NotFound).
    ///
    /// The new store is another than the original, as [`Directory::restore`] tells, so its own
    /// backup needs another prefix.
    pub fn restore(
        &self,
        at: Option<SystemTime>,
        destination: impl AsRef<Path>,
    ) -> Result<Restored> {
        self.restore_to(at, destination.as_ref(), true)
    }

    /// Like [`Archive::restore`], but switches TTL off in every container as of the moment, so that
    /// the new store has each item that was alive then.
    pub fn restore_without_ttl(
        &self,
        at: Option<SystemTime>,
        destination: impl AsRef<Path>,
    ) -> Result<Restored> {
        self.restore_to(at, destination.as_ref(), false)
    }

    fn restore_to(&self, at: Option<SystemTime>, path: &Path, keeps_ttl: bool) -> Result<Restored> {
        let options = self.options.engine.clone();
        let restoration = Restoration::fetch(self.bucket(), at.map(to_micros), path, options)?;
        let moment_micros = restoration.moment_micros();
        let expired_items = count_expired_since(&restoration.snapshots()?, moment_micros)?;
        restoration.finish(|old| without_ttl(old, moment_micros).filter(|_| !keeps_ttl))?;
        let verified = Directory::with_options(path, self.options.clone()).verify()?;
        Ok(Restored {
            verification: verified.require_sound(
                "the restored store is corrupt, and is kept only to be salvaged; do that, or delete it and restore an earlier moment",
            )?,
            moment_micros,
            expired_items,
        })
    }

    /// The time by the clock of its options.
    pub fn now(&self) -> SystemTime {
        from_micros(self.options.engine.clock.wall_micros())
    }

    pub(crate) fn bucket(&self) -> Arc<dyn Bucket> {
        self.settings.bucket.clone()
    }
}

impl Options {
    /// Keeps a continuous backup while the store is open for writing. Opening fails, before anything
    /// is made, unless the bucket answers, has conditional puts, and holds no other store's backup.
    ///
    /// [Closing](Store::close) ships what is left, and fails if it cannot.
    pub fn archive(mut self, archive: &Archive) -> Self {
        self.engine.archive = Some(archive.settings.clone());
        self
    }
}

/// The continuous backup.
impl Store {
    /// How far it lags, and whether it has gaps or fails. `None` without [one](Options::archive).
    pub fn archive_status(&self) -> Option<ArchiveStatus> {
        self.engine().archive_status()
    }

    /// Returns once every write so far can be restored from the bucket, or at the bucket's first
    /// failure. Without a continuous backup it does nothing.
    pub fn sync_archive(&self) -> Result<()> {
        self.catalog().services.backlog.drain();
        Ok(self.engine().sync_archive()?)
    }

    /// Takes one step of shipping, uploading or collecting.
    #[cfg(feature = "simulation")]
    pub fn step_archive(&self) -> Result<()> {
        Ok(self.engine().step_archive()?)
    }
}

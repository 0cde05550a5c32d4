//! Runs a writer's continuous backup, and says how it is doing.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::claim::{Claim, check_not_behind, claim};
use super::collector::{COLLECTION_INTERVAL_MICROS, Collection, retention_micros};
use super::shipper::{Origin, Shipper};
use super::uploader::Uploader;
use crate::bucket::{Name, Prefix, SlotId};
use crate::definition::Definition;
use crate::error::{Error, Result};
use crate::ids::Lsn;
use crate::scheduler::{Scheduler, Task, Wakeup};

/// Each slot is a put that costs money, so writes are gathered for this long.
const SHIP_INTERVAL: Duration = Duration::from_millis(500);
const PROBE_INTERVAL_MICROS: u64 = 60_000_000;

/// How the continuous backup is doing. Counts are of this opening.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ArchiveStatus {
    /// The age of the oldest write that a restore would lack, or zero if it would lack none.
    pub lag: Duration,
    /// The log that waits in memory for the bucket.
    pub unshipped_bytes: u64,
    /// The bytes of tables that were uploaded.
    pub uploaded_bytes: u64,
    /// How many gaps were found or made: times of which no moment can be restored.
    pub gaps: u64,
    /// How many steps failed. Each is tried again.
    pub failures: u64,
    /// Why shipping or uploading fails now, if it does.
    pub error: Option<String>,
}

/// Locks are taken in the order of the fields, and before the writer's.
pub(crate) struct Archiver<D: Definition> {
    origin: Origin<D>,
    prefix: Prefix,
    retention_micros: u64,
    /// Not the writer's, so that nothing of the store's ever waits for the bucket.
    scheduler: Scheduler,
    shipper: Mutex<Shipper>,
    uploader: Mutex<Uploader>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    status: ArchiveStatus,
    ship_error: Option<Error>,
    upload_error: Option<Error>,
    /// A checkpoint that has been stored since the last collection.
    checkpoint: Option<SlotId>,
    collected_micros: Option<u64>,
    /// The last checkpoint that was stored, and when it was last known to be there.
    probed: Option<(SlotId, u64)>,
}

impl<D: Definition> Archiver<D> {
    /// Claims the bucket for a store that has not been written to since its recovery found `last_lsn`.
    pub(crate) fn open(
        origin: Origin<D>,
        prefix: Prefix,
        retention: Option<Duration>,
        last_lsn: Lsn,
    ) -> Result<Arc<Self>> {
        let newest = prefix
            .newest_checkpoint()?
            .map(|checkpoint| checkpoint.head);
        let retention_micros = retention_micros(retention, newest.as_ref());
        let unarchived_after = (origin.versions).with_state(|s| s.watermarks.unarchived_after);
        check_not_behind(
            &prefix,
            newest.as_ref(),
            unarchived_after.unwrap_or(last_lsn),
        )?;
        let Claim { fence, previous } = claim(&prefix, origin.context.identity.load().store_id)?;
        origin.versions.note_archived()?;
        tracing::info!(url = prefix.url(), "backing up");
        let uploader = Uploader::new(prefix.clone())?;
        let mut shipper = Shipper::new(prefix.clone(), retention_micros, &fence);
        let continues = previous.and_then(|(epoch, end)| (end.lsn == last_lsn).then_some(epoch));
        if let Some((_, end)) = previous.filter(|_| continues.is_none()) {
            // The lag counts from where the bucket stopped having every write.
            let now_micros = origin.context.clock().now_micros();
            origin.unshipped.abandon(end.time_micros.min(now_micros));
        }
        // On a full disk this fails, and is left to the background.
        let has_begun = shipper.begin_epoch(&origin, continues).is_ok();
        let mut progress = Progress::default();
        if previous.is_some() && !(continues.is_some() && has_begun) {
            progress.status.gaps = 1;
            tracing::warn!(
                "the store has changed since its backup's last write, in a crash or without the backup; the backup has a gap from then until now"
            );
        }
        let archiver = Arc::new(Self {
            origin,
            retention_micros,
            scheduler: Scheduler::new(prefix.has_threads),
            prefix,
            shipper: Mutex::new(shipper),
            uploader: Mutex::new(uploader),
            progress: Mutex::new(progress),
        });
        let unshipped = &archiver.origin.unshipped;
        let ship = |this: &Self| this.ship().is_ok() && this.origin.unshipped.has_full_batch();
        let upload = |this: &Self| (this.upload()).is_ok_and(|worked| worked || this.collect());
        (archiver.add_task("ship", &unshipped.wake_shipper, ship))
            .and_then(|()| archiver.add_task("upload", &unshipped.wake_uploader, upload))
            .inspect_err(|_| archiver.scheduler.stop())?;
        Ok(archiver)
    }

    fn add_task(
        self: &Arc<Self>,
        name: &'static str,
        wakeup: &Wakeup,
        step: fn(&Self) -> bool,
    ) -> Result<()> {
        let archiver = self.clone();
        let task = Task {
            name,
            threads: 1,
            interval: SHIP_INTERVAL,
            wakeup: wakeup.clone(),
            step: Box::new(move || Ok(step(&archiver))),
        };
        self.scheduler.add(task, &self.prefix.path(""))
    }

    /// Takes one step of the tasks, which take turns.
    pub(crate) fn step(&self) -> Result<()> {
        self.scheduler.step().map(drop)
    }

    fn now_micros(&self) -> u64 {
        self.origin.context.clock().now_micros()
    }

    fn ship(&self) -> Result<bool> {
        let mut shipper = self.shipper.lock();
        if let Some(fenced @ Error::Fenced(_)) = self.progress.lock().ship_error.clone() {
            return Err(fenced);
        }
        let shipped = shipper.step(&self.origin);
        if matches!(shipped, Err(Error::Fenced(_))) {
            self.origin.unshipped.abandon(self.now_micros());
        }
        let mut guard = self.progress.lock();
        let progress = &mut *guard;
        if let Some(checkpoint) = shipper.stored_checkpoint.take() {
            progress.checkpoint = Some(checkpoint);
            progress.probed = Some((checkpoint, self.monotonic_micros()));
        }
        progress.status.failures += note_outcome("shipping", &mut progress.ship_error, &shipped);
        drop(guard);
        if matches!(shipped, Ok(true)) {
            self.probe(PROBE_INTERVAL_MICROS);
        }
        shipped
    }

    /// A put succeeds in a folder that was emptied or unmounted, too. So this reads the last
    /// checkpoint back, and if it is gone calls for a collection, which starts the backup again.
    fn probe(&self, interval_micros: u64) {
        let now_micros = self.monotonic_micros();
        let is_due = |(_, last): &mut (_, u64)| now_micros.abs_diff(*last) >= interval_micros;
        let Some((checkpoint, _)) = self.progress.lock().probed.take_if(is_due) else {
            return;
        };
        let found = self.prefix.get(Name::Checkpoint(checkpoint));
        let mut progress = self.progress.lock();
        progress.probed = Some((checkpoint, now_micros));
        if matches!(found, Err(Error::CorruptObject { .. })) {
            (progress.checkpoint, progress.collected_micros) = (Some(checkpoint), None);
        }
    }

    fn monotonic_micros(&self) -> u64 {
        self.origin.context.options.clock.monotonic_micros()
    }

    fn upload(&self) -> Result<bool> {
        let mut uploader = self.uploader.lock();
        let uploaded = uploader.step(&self.origin.unshipped, &self.origin.context.dir);
        let progress = &mut *self.progress.lock();
        progress.status.failures +=
            note_outcome("uploading", &mut progress.upload_error, &uploaded);
        let bytes = uploaded?;
        progress.status.uploaded_bytes += bytes.unwrap_or(0);
        Ok(bytes.is_some())
    }

    /// Runs only after a checkpoint, also when it has failed, so that an idle store lists nothing.
    /// Returns whether it ran.
    fn collect(&self) -> bool {
        let mut uploader = self.uploader.lock();
        let now_micros = self.monotonic_micros();
        let mut progress = self.progress.lock();
        let is_due = (progress.collected_micros)
            .is_none_or(|last| now_micros.abs_diff(last) >= COLLECTION_INTERVAL_MICROS);
        let Some(checkpoint) = progress.checkpoint.take().filter(|_| is_due) else {
            return false;
        };
        drop(progress);
        match self.collect_after(checkpoint, &mut uploader) {
            Ok(()) => self.progress.lock().collected_micros = Some(now_micros),
            Err(error) => {
                tracing::warn!(%error, "what the backup no longer needs stays until its next checkpoint");
                self.progress.lock().status.failures += 1;
            }
        }
        true
    }

    fn collect_after(&self, checkpoint: SlotId, uploader: &mut Uploader) -> Result<()> {
        let collection = Collection::list(&self.prefix, checkpoint)?;
        if collection.is_whole(&self.prefix)? {
            let (now_micros, stored) = (self.now_micros(), &mut uploader.stored);
            return collection.delete_unneeded(
                &self.prefix,
                now_micros,
                self.retention_micros,
                stored,
            );
        }
        tracing::error!(
            "something else has deleted objects of the backup, so earlier moments may be lost; it starts again from the store as it is"
        );
        uploader.stored = collection.tables();
        self.origin.unshipped.break_off(self.now_micros());
        Ok(())
    }

    /// Returns once every write so far can be restored, or at the first failure.
    pub(crate) fn sync(&self) -> Result<()> {
        // A commit is acknowledged only after it has queued its record, under this lock.
        let began_micros = (self.origin.pipeline).between_commits(|_, _| self.now_micros());
        let is_behind = || {
            let since_micros = self.origin.unshipped.backlog().since_micros;
            since_micros.is_some_and(|since| since <= began_micros)
        };
        // The first step covers a write whose time is ahead, since the clock has been set back.
        self.ship()?;
        while is_behind() {
            _ = self.ship()? || self.upload()?;
        }
        Ok(())
    }

    /// Ships all that is left. No commit may follow.
    pub(crate) fn close(&self) -> Result<()> {
        self.scheduler.stop();
        let Origin {
            context, unshipped, ..
        } = &self.origin;
        let drained = self.origin.versions.with_state(|state| {
            // This extends the backup to the moment of closing.
            match self.origin.pipeline.check() {
                Ok(()) => unshipped.add_any_edit(&[], state, &context.resources.tables),
                Err(_) => Ok(()),
            }
        });
        self.probe(0);
        let drained = drained.and_then(|()| {
            // The last try is for an edit whose tables that upload found in the bucket already.
            while self.ship()? || self.upload()? || self.ship()? || self.collect() {}
            Ok(())
        });
        let is_behind = unshipped.backlog().since_micros.is_some();
        unshipped.abandon(self.now_micros());
        match drained {
            Err(cause) if is_behind => Err(Error::Unshipped(Box::new(cause))),
            _ => Ok(()),
        }
    }

    pub(crate) fn status(&self) -> ArchiveStatus {
        let (backlog, progress) = (self.origin.unshipped.backlog(), self.progress.lock());
        let age = |since| Duration::from_micros(self.now_micros().abs_diff(since));
        let error = (progress.ship_error.as_ref()).or(progress.upload_error.as_ref());
        ArchiveStatus {
            lag: backlog.since_micros.map_or(Duration::ZERO, age),
            unshipped_bytes: backlog.bytes as u64,
            gaps: progress.status.gaps + backlog.gaps,
            error: error.map(Error::to_string),
            ..progress.status
        }
    }
}

/// Keeps a task's `last_error`, and logs only the beginning and the end of an outage. Returns the
/// number of failures to count.
fn note_outcome<T>(task: &str, last_error: &mut Option<Error>, outcome: &Result<T>) -> u64 {
    let error = outcome.as_ref().err();
    match (std::mem::replace(last_error, error.cloned()), error) {
        (_, Some(error @ Error::Fenced(_))) => tracing::error!("{error}"),
        (None, Some(error)) => tracing::warn!(task, %error, "the backup fails, and keeps trying"),
        (Some(_), None) => tracing::info!(task, "the backup works again"),
        _ => {}
    }
    error.is_some().into()
}

//! The commit pipeline. Under the commit lock a transaction gets room in the WAL, is stamped, is
//! applied to the memtables and is appended. It becomes visible once the WAL has it: after a group
//! commit's sync or, in relaxed mode, at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::task::{Poll, Waker};

use lumbung_wal::{Mode, Position, Segment, WalWriter};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::controller::WriteController;
use crate::context::Context;
use crate::definition::Definition;
use crate::disk::SpaceReserve;
use crate::entry::Stamp;
use crate::error::{Error, Result};
use crate::ids::Lsn;
use crate::manifest::Watermarks;
use crate::options::{Durability, cores};
use crate::read::Snapshot;
use crate::scheduler::Wakeup;
use crate::store_clock::LEASE_MICROS;
use crate::version::Keyspace;
use crate::wal::{Record, SegmentFile, Transaction, WalMark};

/// Each manifest edit reserves this many LSNs and serial numbers. A crash skips those not yet used.
pub(crate) const RESERVED_NUMBERS: u64 = 1 << 20;
/// More LSNs are reserved while this many are left, which is more than threads can be committing.
const RESERVED_LSNS_MIN: u64 = RESERVED_NUMBERS / 2;

pub(crate) struct CommitPipeline<D: Definition> {
    context: Arc<Context<D>>,
    pub(crate) wal: WalWriter<SegmentFile>,
    pub(crate) controller: WriteController,
    pub(crate) reserve: SpaceReserve,
    /// The commit lock.
    tail: Mutex<Tail>,
    resumed: Condvar,
    /// No LSN above this may be given out until the manifest has reserved more.
    reserved_lsn: AtomicU64,
    pub(crate) wake_sync: Wakeup,
    pub(crate) wake_segments: Wakeup,
}

/// The end of the WAL.
struct Tail {
    stamp: Stamp,
    mark: WalMark,
    /// A catalog transaction has the next LSN.
    is_paused: bool,
    is_closing: bool,
}

impl<D: Definition> CommitPipeline<D> {
    /// A pipeline that goes on from `watermarks` in the segment `first`, behind `wal_bytes` of older records.
    pub(crate) fn new(
        context: Arc<Context<D>>,
        reserve: SpaceReserve,
        first: Segment<SegmentFile>,
        watermarks: &Watermarks,
        wal_bytes: u64,
    ) -> Self {
        let mode = match context.options.durability {
            Durability::Durable => Mode::Grouped,
            Durability::Relaxed => Mode::Immediate,
        };
        let tail = Tail {
            stamp: Stamp {
                lsn: watermarks.synced_lsn,
                time_micros: watermarks.clock.time_micros,
            },
            mark: WalMark {
                total_bytes: wal_bytes,
                segment: first.header.id,
            },
            is_paused: false,
            is_closing: false,
        };
        Self {
            wal: WalWriter::new(first, tail.stamp.lsn.0, mode, cores()),
            controller: WriteController::new(
                &context.options,
                context.resources.memory.clone(),
                wal_bytes,
            ),
            context,
            reserve,
            tail: Mutex::new(tail),
            resumed: Condvar::new(),
            reserved_lsn: watermarks.reserved_lsn.0.into(),
            wake_sync: Wakeup::default(),
            wake_segments: Wakeup::default(),
        }
    }

    /// Stamps a transaction, and puts it into the memtables and the WAL. It has one of `parts`
    /// for each of `keyspaces`.
    pub(crate) fn commit(
        &self,
        keyspaces: &[&Keyspace<D>],
        parts: impl AsRef<[Transaction]> + IntoIterator<Item = Transaction>,
    ) -> Result<Record<'static>> {
        let mut tail = self.lock_tail()?;
        let mut deadline_micros = None;
        for (keyspace, part) in keyspaces.iter().zip(parts.as_ref()) {
            let version = keyspace.version.load();
            if version.trees.is_empty() {
                return Err(Error::Dropped);
            }
            // By the definition that is in force now, which may not be the one that the caller saw.
            deadline_micros = (part.replaced.iter())
                .filter_map(|(lsn, lifespan)| version.definition.expiry_micros(*lsn, *lifespan))
                .chain(deadline_micros)
                .min();
        }
        let lsn = self.next_lsn(&tail)?;
        self.make_wal_room(
            parts.as_ref().iter().map(Transaction::len_bytes).sum(),
            parts.as_ref().iter().all(|part| part.only_deletes),
        )?;
        let clock = self.context.clock();
        let time_micros = match deadline_micros {
            Some(deadline) => (clock.hold_until_visible(lsn, deadline, self.visible_lsn()))
                .ok_or(Error::Expired)?,
            None => clock.now_micros(),
        };
        let mut parts = keyspaces.iter().map(|keyspace| keyspace.id()).zip(parts);
        let (id, first) =
            (parts.next()).ok_or_else(|| Error::Internal("a transaction has no part".into()))?;
        let mut record = first.into_record(Stamp { lsn, time_micros }, id);
        parts.for_each(|(id, part)| record.add_part(id, part));
        // Memory comes first: once the WAL has the record, another thread's sync can make it visible.
        self.or_stop(|| {
            for (keyspace, part) in keyspaces.iter().zip(record.parts()) {
                keyspace.apply(part, &self.context.resources.memory, tail.mark)?;
            }
            self.append(&mut tail, &record)
        })?;
        (keyspaces.iter()).for_each(|keyspace| keyspace.raise_last_lsn(lsn));
        drop(tail);
        if self.controller.is_flush_due() {
            self.context.resources.wake.flush.wake();
        }
        Ok(record)
    }

    /// Appends a heartbeat once half of the clock's lease has passed. Recovery uses it to bound what
    /// readers may have seen expire.
    pub(crate) fn renew_lease(&self) -> Result<bool> {
        let tail = self.lock_tail()?;
        if self.context.clock().now_micros() < tail.stamp.time_micros + LEASE_MICROS / 2 {
            drop(tail);
            // In relaxed mode that record may not be durable yet.
            return self.sync().map(|()| false);
        }
        self.log_time(tail).map(|()| true)
    }

    /// Logs the time, and returns once that is durable.
    pub(crate) fn heartbeat(&self) -> Result<()> {
        self.log_time(self.lock_tail()?)
    }

    /// Seals the current WAL segment and the spares, and rotates to `next`.
    pub(crate) fn rotate_to(&self, next: Segment<SegmentFile>) -> Result<()> {
        let tail = self.lock_tail()?;
        self.wal.skip_to(next);
        self.log_time(tail)
    }

    fn log_time(&self, mut tail: MutexGuard<'_, Tail>) -> Result<()> {
        let record = Record::heartbeat(Stamp {
            time_micros: self.context.clock().now_micros(),
            ..tail.stamp
        });
        (self.wal.reserve(record.bytes.len())).map_err(|error| self.unless_stopped(error))?;
        self.or_stop(|| self.append(&mut tail, &record))?;
        drop(tail);
        self.sync()
    }

    /// Holds back all commits, so that the caller knows its LSN before it writes its record.
    pub(crate) fn pause(&self) -> Result<Paused<'_, D>> {
        let mut tail = self.lock_tail()?;
        let lsn = self.next_lsn(&tail)?;
        tail.is_paused = true;
        Ok(Paused {
            pipeline: self,
            lsn,
        })
    }

    fn lock_tail(&self) -> Result<MutexGuard<'_, Tail>> {
        let mut tail = self.tail.lock();
        self.resumed.wait_while(&mut tail, |tail| tail.is_paused);
        if tail.is_closing {
            Err(Error::Closed)
        } else {
            Ok(tail)
        }
    }

    fn next_lsn(&self, tail: &Tail) -> Result<Lsn> {
        let lsn = Some(tail.stamp.lsn.0 + 1).filter(|lsn| *lsn <= self.reserved_lsn.load(SeqCst));
        (lsn.map(Lsn)).ok_or_else(|| Error::Internal("the reserved LSNs have run out".into()))
    }

    /// On a full disk only a record that `frees_space` gets room, out of the reserve.
    fn make_wal_room(&self, record_bytes: usize, frees_space: bool) -> Result<()> {
        let reserve = || self.wal.reserve(record_bytes);
        let reserved = match frees_space {
            true => self
                .reserve
                .spend(|| reserve().map_err(|error| self.unless_stopped(error))),
            false => self.restore_reserve().and_then(|()| reserve()),
        };
        reserved.map_err(|error| self.unless_stopped(error))
    }

    /// Runs `write`, which makes tables. On a full disk it runs only if it `frees_space`, on the reserve.
    pub(crate) fn write_tables<T>(
        &self,
        frees_space: bool,
        mut write: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        if !frees_space {
            return self.restore_reserve().and_then(|()| write());
        }
        self.reserve.spend(|| {
            let written = write();
            if written.as_ref().is_err_and(Error::is_disk_full) {
                self.check()?;
                self.context.resources.tables.remove_abandoned();
            }
            written
        })
    }

    /// Fails while the disk is too full for anything but deleting.
    pub(crate) fn restore_reserve(&self) -> Result<()> {
        if !self.reserve.is_held() {
            // A store that has stopped changes no file.
            self.check()?;
        }
        self.reserve.restore()
    }

    fn append(&self, tail: &mut Tail, record: &Record<'_>) -> Result<()> {
        // First, since another thread's group commit may cover the record as soon as it is appended.
        if let Some(log) = self.context.log_writer.get() {
            log.add_record(record);
        }
        let appended = self.wal.append(record.stamp.lsn.0, &record.bytes)?;
        if let Some(unshipped) = &self.context.unshipped {
            unshipped.add_record(record, appended.segment);
        }
        tail.stamp = record.stamp;
        tail.mark = WalMark {
            total_bytes: tail.mark.total_bytes + record.bytes.len() as u64,
            segment: appended.segment,
        };
        self.controller.note_wal_end(tail.mark.total_bytes);
        if appended.wants_spare {
            self.wake_segments.wake();
        }
        Ok(())
    }

    /// Runs `work` under the commit lock, so that no row goes into a memtable meanwhile.
    pub(crate) fn between_commits<T>(&self, work: impl FnOnce(Lsn, WalMark) -> T) -> T {
        let tail = self.tail.lock();
        work(tail.stamp.lsn, tail.mark)
    }

    /// Refuses all further commits.
    pub(crate) fn begin_closing(&self) {
        self.tail.lock().is_closing = true;
    }

    pub(crate) fn needs_reserved_lsns(&self, last_lsn: Lsn) -> bool {
        last_lsn.0 + RESERVED_LSNS_MIN > self.reserved_lsn.load(SeqCst)
    }

    pub(crate) fn set_reserved_lsn(&self, lsn: Lsn) {
        self.reserved_lsn.store(lsn.0, SeqCst);
    }

    /// The last transaction that snapshots see.
    pub(crate) fn visible_lsn(&self) -> Lsn {
        Lsn(self.wal.written())
    }

    /// The last durable transaction, and a position before which the WAL is durable.
    pub(crate) fn synced(&self) -> (Lsn, Position) {
        (Lsn(self.wal.synced()), self.wal.synced_position())
    }

    /// `None` if the keyspace has been dropped.
    pub(crate) fn snapshot(&self, keyspace: &Keyspace<D>) -> Option<Snapshot<D>> {
        self.context.snapshot(keyspace, || self.visible_lsn()).ok()
    }

    pub(crate) fn sync_through(&self, lsn: Lsn) -> Result<()> {
        (self.wal.sync_through(lsn.0)).map_err(|cause| self.stop(cause))
    }

    /// Makes every record so far durable.
    pub(crate) fn sync(&self) -> Result<()> {
        self.wal.sync().map_err(|cause| self.stop(cause))
    }

    /// Leaves the sync through `lsn` to the background, which then wakes `waker`.
    pub(crate) fn poll_synced(&self, lsn: Lsn, waker: &Waker) -> Poll<Result<()>> {
        self.wake_sync.wake();
        self.wal.poll_synced(lsn.0, waker).map_err(Error::stopped)
    }

    /// Fails unless the store still takes writes.
    pub(crate) fn check(&self) -> Result<()> {
        self.wal.check().map_err(Error::stopped)
    }

    /// The error that has stopped writes, if one has, or else `error`.
    fn unless_stopped(&self, error: Error) -> Error {
        self.check().err().unwrap_or(error)
    }

    /// Fails all pending and later writes. Reads go on, and no file is changed any more.
    pub(crate) fn stop(&self, cause: Error) -> Error {
        if !matches!(cause, Error::Closed | Error::Stopped(_)) {
            tracing::error!(%cause, "writes have stopped");
        }
        self.wal.fail(cause.clone());
        self.context.clock().release_holds();
        self.controller.room.notify(usize::MAX);
        cause.stopped()
    }

    /// Runs `work` that must not be left half done: if it fails or panics, all writes stop.
    pub(crate) fn or_stop<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        struct StopOnPanic<'a, D: Definition>(&'a CommitPipeline<D>);

        impl<D: Definition> Drop for StopOnPanic<'_, D> {
            fn drop(&mut self) {
                self.0.stop(Error::Internal(
                    "a change of the store panicked halfway".into(),
                ));
            }
        }

        let guard = StopOnPanic(self);
        let result = work();
        std::mem::forget(guard);
        result.map_err(|cause| self.stop(cause))
    }
}

/// While this lives, no transaction commits.
pub(crate) struct Paused<'a, D: Definition> {
    pipeline: &'a CommitPipeline<D>,
    /// The LSN of the one record that may be appended.
    pub(crate) lsn: Lsn,
}

impl<D: Definition> Paused<'_, D> {
    pub(crate) fn append(&self, record: &Record<'_>, frees_space: bool) -> Result<()> {
        let (pipeline, mut tail) = (self.pipeline, self.pipeline.tail.lock());
        pipeline.make_wal_room(record.bytes.len(), frees_space)?;
        pipeline.or_stop(|| pipeline.append(&mut tail, record))
    }
}

impl<D: Definition> Drop for Paused<'_, D> {
    fn drop(&mut self) {
        self.pipeline.tail.lock().is_paused = false;
        self.pipeline.resumed.notify_all();
    }
}

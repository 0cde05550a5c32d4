//! The commit path: number a transaction, put it in memory and in the log, and wait for the disk.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::task::{Poll, Waker};

use event_listener::{Event, Listener};
use lumbung_wal::Log;
use parking_lot::Mutex;

use crate::disk::OpenFile;
use crate::log::{LogMark, Record, Segments};
use crate::manifest::Manifest;
use crate::pressure::{Brake, SLOW_FROM};
use crate::work::Upkeep;
use crate::{
    Background, Engine, Error, Keyspace, KeyspaceId, Lock, Lsn, Result, Rules, Stamp, Transaction,
};

/// A tree with this many runs slows its keyspace's writers as a full write buffer would.
const RUNS_MAX: usize = 40;

/// What only the writing process has.
pub(crate) struct Writer<R: Rules> {
    pub(crate) log: Log<OpenFile>,
    /// The commit lock.
    pub(crate) tail: Mutex<Tail>,
    pub(crate) manifest: Mutex<Manifest>,
    /// Taken before `manifest`.
    pub(crate) segments: Mutex<Segments>,
    pub(crate) numbers: Numbers,
    pub(crate) brake: Brake,
    /// Notified when a flush has made room, or writes have stopped.
    pub(crate) room: Event,
    pub(crate) upkeep: Upkeep<R>,
    pub(crate) lock: Mutex<Option<Lock>>,
}

/// The end of the log.
pub(crate) struct Tail {
    pub(crate) stamp: Stamp,
    pub(crate) mark: LogMark,
    pub(crate) is_closing: bool,
}

/// Figures that are read without a lock.
#[derive(Default)]
pub(crate) struct Numbers {
    pub(crate) reserved_lsn: AtomicU64,
    pub(crate) last_serial: AtomicU64,
    pub(crate) reserved_serial: AtomicU64,
    /// A time that a reopened store is sure to start from.
    pub(crate) remembered_micros: AtomicU64,
    /// Three marks in the log's bytes: where this opening began, what is needed, and the end.
    pub(crate) log_opened_bytes: AtomicU64,
    pub(crate) log_needed_bytes: AtomicU64,
    pub(crate) log_end_bytes: AtomicU64,
}

impl<R: Rules> Writer<R> {
    pub(crate) fn logged_bytes(&self) -> u64 {
        self.numbers.log_end_bytes.load(SeqCst) - self.numbers.log_opened_bytes.load(SeqCst)
    }

    /// How much of the log a reopening would have to read.
    pub(crate) fn held_log_bytes(&self) -> u64 {
        self.numbers
            .log_end_bytes
            .load(SeqCst)
            .saturating_sub(self.numbers.log_needed_bytes.load(SeqCst))
    }

    /// Fails unless the store still takes writes.
    pub(crate) fn check(&self) -> Result<()> {
        self.log.check().map_err(Error::stopped)
    }

    /// Fails all pending and later writes. Reads go on, and no file is deleted any more.
    pub(crate) fn stop(&self, cause: Error) -> Error {
        if !matches!(cause, Error::Closed | Error::Stopped(_)) {
            tracing::error!(%cause, "writes have stopped");
        }
        self.log.fail(cause.clone());
        self.room.notify(usize::MAX);
        cause.stopped()
    }

    pub(crate) fn sync_through(&self, lsn: Lsn) -> Result<()> {
        self.log
            .sync_through(lsn.0)
            .map_err(|cause| self.stop(cause))
    }
}

impl<R: Rules> Engine<R> {
    /// Commits a transaction. It is acknowledged, and visible, only once [`Engine::wait`] returns.
    ///
    /// This blocks while the write buffer is full.
    pub fn commit(&self, keyspace: &Keyspace<R>, transaction: Transaction) -> Result<Stamp> {
        let writer = self.writer()?;
        self.make_room(writer, keyspace, transaction.len_bytes())?;
        let record = self.append(writer, Some(keyspace), transaction)?;
        keyspace.changed.notify(usize::MAX);
        if let Some(row) = record.rows().next()
            && let Some(tree) = keyspace.version.load().tree_of(row.key)
            && let Some(memtable) = tree.active_memtable()
        {
            memtable.index_if_behind();
        }
        Ok(record.stamp)
    }

    /// Returns once a committed transaction is visible.
    pub fn wait(&self, lsn: Lsn) -> Result<()> {
        if self.visible_lsn() >= lsn {
            Ok(())
        } else {
            self.writer()
                .map_or(Ok(()), |writer| writer.sync_through(lsn))
        }
    }

    /// Has a background thread start the sync that [`Engine::poll_wait`] would wait for.
    pub fn hasten(&self, lsn: Lsn) {
        if let Ok(writer) = self.writer()
            && self.visible_lsn() < lsn
        {
            writer.upkeep.sync.raise();
        }
    }

    /// Like [`Engine::wait`], but leaves the sync to a background thread, which wakes `waker`.
    pub fn poll_wait(&self, lsn: Lsn, waker: &Waker) -> Poll<Result<()>> {
        match self.writer() {
            Ok(writer)
                if self.visible_lsn() < lsn && self.options.background == Background::Threads =>
            {
                self.hasten(lsn);
                writer.log.poll_synced(lsn.0, waker).map_err(Error::stopped)
            }
            _ => Poll::Ready(self.wait(lsn)),
        }
    }

    /// Makes every committed transaction durable.
    pub fn sync(&self) -> Result<()> {
        let writer = self.writer()?;
        let last = writer.tail.lock().stamp.lsn;
        writer.sync_through(last)
    }

    /// A number that this store has never given out, even before a crash.
    pub fn next_serial(&self) -> Result<u64> {
        let writer = self.writer()?;
        let serial = writer
            .numbers
            .last_serial
            .fetch_add(1, SeqCst)
            .wrapping_add(1);
        if serial > writer.numbers.reserved_serial.load(SeqCst) {
            self.edit(writer, |_| Vec::new())?;
        }
        Ok(serial)
    }

    /// Sees to it that the store's time, which has reached `time_micros`, is never earlier again,
    /// whatever the clock says after a crash. An answer that rests on an expiry needs this.
    pub fn remember_time(&self, time_micros: u64) {
        let Ok(writer) = self.writer() else { return };
        if writer.numbers.remembered_micros.load(SeqCst) >= time_micros {
            return;
        }
        let last = writer.tail.lock().stamp;
        let stamp = if last.time_micros >= time_micros {
            Ok(last)
        } else {
            self.commit_stamp(writer)
        };
        // If writes have stopped, the read goes on without.
        if let Ok(stamp) = stamp
            && self.wait(stamp.lsn).is_ok()
        {
            writer
                .numbers
                .remembered_micros
                .fetch_max(stamp.time_micros, SeqCst);
        }
    }

    /// Commits a transaction without rows, for the sake of its stamp.
    pub(crate) fn commit_stamp(&self, writer: &Writer<R>) -> Result<Stamp> {
        Ok(self
            .append(writer, None, Transaction::with_capacity(0))?
            .stamp)
    }

    fn append(
        &self,
        writer: &Writer<R>,
        keyspace: Option<&Keyspace<R>>,
        transaction: Transaction,
    ) -> Result<Record> {
        let mut tail = writer.tail.lock();
        while !tail.is_closing && tail.stamp.lsn.0 >= writer.numbers.reserved_lsn.load(SeqCst) {
            parking_lot::MutexGuard::unlocked(&mut tail, || self.edit(writer, |_| Vec::new()))?;
        }
        if tail.is_closing {
            return Err(Error::Closed);
        }
        if keyspace.is_some_and(|keyspace| keyspace.version.load().trees.is_empty()) {
            return Err(Error::Dropped);
        }
        let stamp = Stamp {
            lsn: Lsn(tail.stamp.lsn.0 + 1),
            time_micros: self.now_micros(),
        };
        if stamp.time_micros >= transaction.deadline_micros {
            return Err(Error::Late);
        }
        tail.stamp = stamp;
        let record = transaction.into_record(stamp, keyspace.map_or(KeyspaceId(0), Keyspace::id));
        // Memory comes first: once the log has the record, another thread's sync can make it visible.
        if let Some(keyspace) = keyspace {
            keyspace.apply(&record, &self.buffer, tail.mark);
        }
        let appended = writer
            .log
            .append(stamp.lsn.0, &record.bytes)
            .map_err(|cause| writer.stop(cause))?;
        tail.mark = LogMark {
            total_bytes: tail.mark.total_bytes + record.bytes.len() as u64,
            segment: appended.segment,
        };
        writer
            .numbers
            .log_end_bytes
            .store(tail.mark.total_bytes, SeqCst);
        if let Some(keyspace) = keyspace {
            keyspace.last_lsn.store(stamp.lsn.0, SeqCst);
        }
        if appended.wants_spare {
            writer.upkeep.spare.raise();
        }
        drop(tail);
        if self.is_flush_due(writer) {
            writer.upkeep.flush.raise();
        }
        Ok(record)
    }

    /// Ends once neither the write buffer nor the log is full enough to slow a commit.
    pub async fn has_room(&self) -> Result<()> {
        let writer = self.writer()?;
        let is_short =
            || self.options.background == Background::Threads && self.fullness(writer) > SLOW_FROM;
        while is_short() {
            let listener = writer.room.listen();
            self.health()?;
            if is_short() {
                writer.upkeep.flush.raise();
                listener.await;
            }
        }
        self.health()
    }

    /// How near the write buffer or the log is to its limit, which is 1.
    fn fullness(&self, writer: &Writer<R>) -> f64 {
        let buffer = self.buffer.bytes() as f64 / self.options.write_buffer_bytes() as f64;
        buffer.max(writer.held_log_bytes() as f64 / (2 * self.options.log_bytes_max()) as f64)
    }

    /// Slows the caller as the write buffer, the log or a tree nears its limit, and waits at it.
    fn make_room(&self, writer: &Writer<R>, keyspace: &Keyspace<R>, bytes: usize) -> Result<()> {
        let fullness = || self.fullness(writer);
        writer.check()?;
        while fullness() >= 1.0 {
            self.tally.stalls.fetch_add(1, SeqCst);
            tracing::warn!(
                buffered_bytes = self.buffer.bytes(),
                "a write waits for a flush"
            );
            let listener = writer.room.listen();
            writer.check()?;
            if self.options.background == Background::Steps {
                self.flush_step(writer)
                    .map_err(|cause| writer.stop(cause))?;
            } else if fullness() >= 1.0 {
                writer.upkeep.flush.raise();
                listener.wait();
            }
        }
        let runs = keyspace.version.load().runs_max;
        if self.options.background == Background::Threads
            && let Some(delay) = writer
                .brake
                .delay(fullness().max(runs as f64 / RUNS_MAX as f64), bytes)
        {
            self.tally
                .slowed_micros
                .fetch_add(delay.as_micros() as u64, SeqCst);
            std::thread::sleep(delay);
        }
        Ok(())
    }
}

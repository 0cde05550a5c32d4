//! Closes a writer, so that the next opening has no WAL to read.

use std::sync::atomic::Ordering::SeqCst;

use super::Writer;
use crate::compaction::Limits;
use crate::definition::Definition;
use crate::error::{Error, Result};
use crate::manifest::Change;

/// Closing merges runs up to this size, and gives back the space of dead rows a table at a time.
const CLOSING_JOB_BYTES_MAX: u64 = 8 << 20;
const CLOSING_STEPS_MAX: usize = 64;

impl<D: Definition> Writer<D> {
    /// Flushes everything and lets go of the store. `changes` go into the last manifest edit.
    pub(crate) fn close(&self, changes: impl FnOnce() -> Vec<Change>) -> Result<()> {
        let mut lock = self.lock.lock();
        if lock.is_none() {
            return Ok(());
        }
        self.pipeline.begin_closing();
        let log = self.context.log_writer.get();
        log.inspect(|log| log.stop_retrying());
        self.compactor.is_cancelled.store(true, SeqCst);
        self.scheduler.stop();
        self.compactor.is_cancelled.store(false, SeqCst);
        let result = self.pipeline.sync().and_then(|()| match log {
            // The next writer has the memtables too, and is waiting.
            Some(_) => Ok(()),
            None => self.flush_and_close(changes),
        });
        let result = result.and(self.close_archiver());
        self.pipeline.stop(Error::Closed);
        // Handles may live on, and on Windows their open files would be in the next writer's way.
        self.garbage.segments.lock().close_files();
        self.versions.close_file();
        *lock = None;
        result
    }

    /// The WAL has every write by now, so only a failure of unknown outcome is an error.
    fn flush_and_close(&self, changes: impl FnOnce() -> Vec<Change>) -> Result<()> {
        let unless_stopped = |result: Result<()>| {
            self.pipeline.check()?;
            let log =
                |error: &Error| tracing::warn!(%error, "closing leaves work for the next opening");
            Ok::<_, Error>(result.inspect_err(log).is_ok())
        };
        let is_flushed = unless_stopped(self.flusher.flush_all())?;
        unless_stopped(self.compact_briefly())?;
        // Closed before they are removed, or Windows would keep them.
        self.garbage.segments.lock().close_files();
        let closed = self
            .versions
            .close(changes(), is_flushed)
            .and_then(|retired| self.garbage.give_back(retired));
        unless_stopped(closed).map(drop)
    }

    /// Without this, a store that is only ever open briefly would never compact.
    fn compact_briefly(&self) -> Result<()> {
        let limits = Limits {
            reclaiming_bytes: self
                .context
                .options
                .table_bytes_max()
                .max(CLOSING_JOB_BYTES_MAX),
            other_bytes: CLOSING_JOB_BYTES_MAX,
        };
        self.compactor.start_over(limits);
        let written_bytes = || self.context.counters.lock().compacted_bytes;
        let bytes_max = written_bytes() + limits.reclaiming_bytes;
        let steps = (0..CLOSING_STEPS_MAX).take_while(|_| written_bytes() < bytes_max);
        let result = (steps
            .map(|_| self.compact())
            .take_while(|step| !matches!(step, Ok(false))))
        .try_for_each(|step| step.map(drop));
        self.compactor.start_over(limits);
        result
    }

    fn close_archiver(&self) -> Result<()> {
        self.archiver.get().map_or(Ok(()), |archiver| {
            let closed = archiver.close();
            // The tables that it held. What stays goes at the next opening.
            _ = self.garbage.collect();
            closed
        })
    }
}

//! Write stalls. Writers are slowed near the limits of the write buffer, the WAL and a tree's runs,
//! and wait for a flush at the first two.

use std::sync::Arc;

use crate::commit::CommitPipeline;
use crate::context::Context;
use crate::definition::Definition;
use crate::error::Result;
use crate::flush::Flusher;
use crate::options::Background;
use crate::version::Keyspace;
use crate::wal::Transaction;

/// Holds writers back as the write controller says.
pub(crate) struct WriteStall<D: Definition> {
    pub(crate) context: Arc<Context<D>>,
    pub(crate) pipeline: Arc<CommitPipeline<D>>,
    pub(crate) flusher: Arc<Flusher<D>>,
}

impl<D: Definition> WriteStall<D> {
    /// Without background threads nobody else would do the work that is waited for.
    pub(crate) fn may_block(&self, transaction: &Transaction) -> bool {
        transaction.may_stall || self.context.options.background != Background::Threads
    }

    /// Slows the caller as a limit nears, and at the limit has it wait for a flush. While flushes
    /// fail so does the write, unless it only deletes: that may be what makes room.
    pub(crate) fn admit(&self, keyspace: &Keyspace<D>, transaction: &Transaction) -> Result<()> {
        let controller = &self.pipeline.controller;
        if !self.may_block(transaction) {
            return Ok(());
        }
        let may_make_room = || transaction.only_deletes && self.flusher.failure().is_some();
        while controller.is_stalled() && !may_make_room() {
            self.context.counters.lock().stalls += 1;
            let buffered_bytes = self.context.resources.memory.buffered_bytes();
            tracing::info!(buffered_bytes, "write stall: a write waits for a flush");
            match self.flusher.relieve_stall() {
                Err(_) if transaction.only_deletes => break,
                relieved => relieved?,
            }
        }
        if self.context.options.background == Background::Threads
            && let Some(delay) =
                controller.delay(keyspace.version.load().runs_max, transaction.len_bytes())
            && !may_make_room()
        {
            self.context.counters.lock().slowed_micros += delay.as_micros() as u64;
            std::thread::sleep(delay);
        }
        Ok(())
    }

    /// Whether a commit would pass at once. Without threads it makes its own room.
    pub(crate) fn has_room(&self, keyspace: &Keyspace<D>) -> bool {
        self.context.options.background != Background::Threads
            || !(self.pipeline.controller).is_slowed(keyspace.version.load().runs_max)
    }

    /// Ends once a commit would not be slowed, or waiting would not help because flushes fail.
    pub(crate) async fn wait_for_room(&self) -> Result<()> {
        let controller = &self.pipeline.controller;
        let is_short = || {
            self.context.options.background == Background::Threads
                && controller.is_slowed(0)
                && self.flusher.failure().is_none()
        };
        while is_short() {
            let listener = controller.room.listen();
            self.pipeline.check()?;
            if is_short() {
                self.context.resources.wake.flush.wake();
                listener.await;
            }
        }
        self.pipeline.check()
    }
}

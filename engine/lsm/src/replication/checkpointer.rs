//! Takes a cluster's checkpoints, which bound the log that a new node must read, and collects after them.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::archive::{CHECKPOINT_INTERVAL_MICROS, COLLECTION_INTERVAL_MICROS, Collection};
use crate::bucket::{Checkpoint, CheckpointHead, Name, SlotId, TableName};
use crate::definition::Definition;
use crate::error::{Error, Result};
use crate::log_writer::LogWriter;
use crate::manifest::ManifestState;
use crate::scheduler::Wakeup;
use crate::writer::{IDLE_CHECK, Writer};

/// Each slot is a call for a node that starts, however little it holds.
const SLOTS_MAX: u64 = 4096;

pub(super) struct Checkpointer {
    log: Arc<LogWriter>,
    retention_micros: u64,
    /// `None` until this writer has stored one.
    last: Option<Taken>,
    collected_micros: Option<u64>,
}

/// Where the writer stood at a checkpoint.
struct Taken {
    slot: SlotId,
    log_bytes: u64,
    monotonic_micros: u64,
    clock_steps: usize,
}

impl Checkpointer {
    pub(super) fn start<D: Definition>(
        writer: &Arc<Writer<D>>,
        retention_micros: u64,
    ) -> Result<()> {
        let log = writer.context.log_writer.get().cloned();
        let checkpointer = Mutex::new(Self {
            log: log.ok_or_else(|| Error::Internal("the writer has no log".into()))?,
            retention_micros,
            last: None,
            collected_micros: None,
        });
        let step = move |writer: &Writer<D>| checkpointer.lock().step(writer);
        writer.add_task("checkpoint", 1, IDLE_CHECK, Wakeup::default(), step)
    }

    fn step<D: Definition>(&mut self, writer: &Writer<D>) -> Result<bool> {
        let (context, progress) = (&writer.context, self.log.progress());
        let now_micros = context.options.clock.monotonic_micros();
        let is_old = |then: u64, interval| now_micros.abs_diff(then) >= interval;
        let clock_steps = context.clock().steps.load().len();
        let is_due = self.last.as_ref().is_none_or(|last| {
            let slots = progress.header.id.0 - last.slot.0;
            slots >= SLOTS_MAX
                || progress.bytes - last.log_bytes >= 2 * context.options.wal_bytes_max()
                || (slots > 0 && is_old(last.monotonic_micros, CHECKPOINT_INTERVAL_MICROS))
                // Times ascend between checkpoints only if one follows each step back.
                || clock_steps != last.clock_steps
        });
        if !is_due {
            return Ok(false);
        }
        let slot = self.take(writer)?;
        self.last = Some(Taken {
            slot,
            log_bytes: progress.bytes,
            monotonic_micros: now_micros,
            clock_steps,
        });
        if (self.collected_micros).is_none_or(|last| is_old(last, COLLECTION_INTERVAL_MICROS)) {
            self.collect(writer, slot)?;
            self.collected_micros = Some(now_micros);
        }
        Ok(true)
    }

    fn take<D: Definition>(&self, writer: &Writer<D>) -> Result<SlotId> {
        // The rows of the slots up to this one are in memtables, and after the flush in tables.
        let replay_from = self.log.progress().header.id;
        writer.flusher.flush_all()?;
        let (head, bytes) = writer.versions.with_state(|state| {
            // After a failed edit the state may not be the log's.
            writer.pipeline.check()?;
            writer.pipeline.or_stop(|| self.log.ship())?;
            let progress = self.log.progress();
            let head = CheckpointHead {
                epoch: progress.header.epoch,
                slot: progress.header.id,
                slot_checksum: progress.checksum,
                replay_from,
                time_micros: (state.watermarks.clock.time_micros)
                    .min(progress.header.through_micros),
                lsn: state.watermarks.synced_lsn,
                next_file: writer.context.resources.tables.first_unlisted(),
                continues: None,
                retention_micros: self.retention_micros,
            };
            Ok::<_, Error>((head, Checkpoint::encode(head, state)?))
        })?;
        self.log.forget_uploads_below(head.next_file);
        // If it was deposed long ago, the slots that this needs are gone.
        self.log
            .confirm()
            .map_err(|error| writer.stop_if_deposed(error))?;
        // One that exists is from an earlier try, and as good.
        self.log
            .prefix
            .create(Name::Checkpoint(head.slot), &bytes)?;
        Ok(head.slot)
    }

    fn collect<D: Definition>(&self, writer: &Writer<D>, own: SlotId) -> Result<()> {
        let (context, prefix) = (&writer.context, &self.log.prefix);
        let collection = Collection::list(prefix, own)?;
        if collection.is_whole(prefix)? {
            let (now_micros, stored) = (context.clock().now_micros(), &mut BTreeSet::new());
            return collection.delete_unneeded(prefix, now_micros, self.retention_micros, stored);
        }
        tracing::error!(
            "something else has deleted objects of the cluster, so earlier moments may be lost; the present tables are uploaded again"
        );
        let names = |state: &ManifestState| BTreeSet::from_iter(state.tables().map(TableName::of));
        let lacking = &writer.versions.with_state(names) - &collection.tables();
        (lacking.into_iter()).try_for_each(|table| prefix.upload(table, &context.dir).map(drop))
    }
}

//! Turns what is unshipped into slots and checkpoints, and puts them one at a time.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use lumbung_wal::SegmentId;

use super::claim::fence_after;
use crate::bucket::{
    Checkpoint, CheckpointHead, Epoch, Name, Prefix, Slot, SlotBuilder, SlotHeader, SlotId,
};
use crate::commit::CommitPipeline;
use crate::context::Context;
use crate::definition::Definition;
use crate::error::{Error, Result};
use crate::flush::Flusher;
use crate::manifest::{Change, ManifestState};
use crate::unshipped::{Batch, QueuedEdit, Unshipped};
use crate::version_set::VersionSet;

/// A checkpoint follows an edit once this has passed, or a write buffer's worth has been shipped.
pub(crate) const CHECKPOINT_INTERVAL_MICROS: u64 = 3_600_000_000;

/// The parts of the writer that is backed up.
pub(crate) struct Origin<D: Definition> {
    pub(crate) context: Arc<Context<D>>,
    pub(crate) pipeline: Arc<CommitPipeline<D>>,
    pub(crate) versions: Arc<VersionSet<D>>,
    pub(crate) flusher: Arc<Flusher<D>>,
    pub(crate) unshipped: Arc<Unshipped>,
}

pub(super) struct Shipper {
    prefix: Prefix,
    retention_micros: u64,
    /// Objects to put, in order. Once made they never change, since a failed put may have got through.
    outbox: VecDeque<(Name, Bytes)>,
    /// The last slot that was made, with the progress of the epoch since.
    header: SlotHeader,
    checksum: u64,
    /// `None` between an epoch's fence and the start of its recording.
    epoch: Option<Shipped>,
    /// The last checkpoint that the bucket has, until the collector takes it.
    pub(super) stored_checkpoint: Option<SlotId>,
}

/// What an epoch has put into the outbox.
#[derive(Default)]
struct Shipped {
    continues: Option<Epoch>,
    state: ManifestState,
    /// The first slot that ends in each WAL segment.
    slots: BTreeMap<SegmentId, SlotId>,
    /// The last checkpoint's time.
    checkpoint_micros: Option<u64>,
    bytes_since_checkpoint: usize,
}

impl Shipper {
    pub(super) fn new(prefix: Prefix, retention_micros: u64, fence: &Slot) -> Self {
        Self {
            prefix,
            retention_micros,
            outbox: VecDeque::new(),
            header: fence.header,
            checksum: fence.checksum,
            epoch: None,
            stored_checkpoint: None,
        }
    }

    /// Starts to record, and takes the manifest that the epoch goes on from.
    pub(super) fn begin_epoch<D: Definition>(
        &mut self,
        origin: &Origin<D>,
        continues: Option<Epoch>,
    ) -> Result<()> {
        let Origin { context, .. } = origin;
        origin.unshipped.restart(context.clock().now_micros());
        // Rows from before the restart can reach the bucket only in tables.
        let mut keyspaces = context.keyspaces().into_iter();
        if keyspaces.any(|keyspace| keyspace.version.load().memtables().next().is_some()) {
            origin.flusher.flush_all()?;
        }
        origin.versions.with_state(|state| {
            // After a failed edit the state may not be the manifest's.
            origin.pipeline.check()?;
            (origin.unshipped).add_first_manifest(state, &context.resources.tables);
            Ok::<_, Error>(())
        })?;
        self.epoch = Some(Shipped {
            continues,
            ..Shipped::default()
        });
        Ok(())
    }

    /// Ships one slot, and any checkpoint that is due. Returns whether it got anywhere.
    pub(super) fn step<D: Definition>(&mut self, origin: &Origin<D>) -> Result<bool> {
        if self.outbox.is_empty() {
            if self.epoch.is_none() {
                return self.begin_epoch(origin, None).map(|()| true);
            }
            self.prepare(origin)?;
        }
        let has_work = !self.outbox.is_empty();
        while let Some((name, bytes)) = self.outbox.front() {
            if !self.prefix.put(*name, bytes)? {
                return Err(Error::Fenced(self.prefix.url()));
            }
            match self.outbox.pop_front() {
                Some((Name::Checkpoint(slot), _)) => self.stored_checkpoint = Some(slot),
                Some((_, bytes)) if bytes.is_unique() => origin.unshipped.recycle(bytes.into()),
                _ => {}
            }
        }
        if (self.epoch.as_ref()).is_some_and(|epoch| epoch.checkpoint_micros.is_some()) {
            origin.unshipped.note_restorable();
        }
        Ok(has_work)
    }

    fn prepare<D: Definition>(&mut self, origin: &Origin<D>) -> Result<()> {
        let (Some(epoch), unshipped) = (&mut self.epoch, &origin.unshipped) else {
            return Ok(());
        };
        // Later edits only rearrange rows, so an epoch that was broken off does not wait for them.
        let needs_edits = epoch.checkpoint_micros.is_none() && !unshipped.edits().is_empty();
        if unshipped.is_exhausted() && !needs_edits {
            origin.pipeline.check()?;
            self.epoch = None;
            self.post(fence_after(&self.header, self.checksum));
            return Ok(());
        }

        let (header, mut slot) = (&mut self.header, SlotBuilder::new(Vec::new()));
        let id = SlotId(header.id.0 + 1);
        if let Some(batch) = take_durable_batch(origin) {
            (header.last_lsn, header.through_micros) = (batch.last.lsn, batch.last.time_micros);
            epoch.slots.entry(batch.segment).or_insert(id);
            slot = batch.slot;
        }
        epoch.bytes_since_checkpoint += slot.entry_bytes();
        let (mut last_edit, mut is_due) = (None, false);
        while !is_due && let Some(queued) = unshipped.take_edit(header.last_lsn) {
            let QueuedEdit { edit, encoded, .. } = &*queued;
            let time_micros = edit.watermarks.clock.time_micros;
            if let Err(reason) = epoch.state.apply(edit) {
                return Err(origin.pipeline.stop(Error::Internal(reason.into())));
            }
            if queued.after_lsn == header.last_lsn {
                header.through_micros = header.through_micros.max(time_micros);
            }
            if !encoded.is_empty() {
                slot.add_edit(encoded);
            }
            // Times ascend between checkpoints only if one follows each step back.
            is_due = (edit.changes.iter()).any(|change| matches!(change, Change::StepClock(_)))
                || epoch.bytes_since_checkpoint >= origin.context.options.write_buffer_bytes()
                || (epoch.checkpoint_micros)
                    .is_none_or(|last| last.abs_diff(time_micros) >= CHECKPOINT_INTERVAL_MICROS);
            last_edit = Some(queued);
        }
        if slot.entry_bytes() > 0 {
            self.post(slot.finish(self.header.followed(self.checksum)));
        }
        match last_edit.filter(|_| is_due) {
            Some(edit) => (origin.pipeline).or_stop(|| self.post_checkpoint(&edit)),
            None => Ok(()),
        }
    }

    fn post(&mut self, slot: Slot) {
        (self.header, self.checksum) = (slot.header, slot.checksum);
        (self.outbox).push_back((Name::Slot(slot.header.id), slot.bytes));
    }

    fn post_checkpoint(&mut self, last: &QueuedEdit) -> Result<()> {
        let (Some(epoch), slot) = (&mut self.epoch, self.header.id) else {
            return Ok(());
        };
        (epoch.slots).retain(|segment, _| last.first_segment.is_some_and(|s| s <= *segment));
        let head = CheckpointHead {
            epoch: self.header.epoch,
            slot,
            slot_checksum: self.checksum,
            replay_from: epoch.slots.values().next().copied().unwrap_or(slot),
            time_micros: last.edit.watermarks.clock.time_micros,
            lsn: last.edit.watermarks.synced_lsn,
            next_file: last.next_file,
            continues: epoch.continues,
            retention_micros: self.retention_micros,
        };
        (epoch.checkpoint_micros, epoch.bytes_since_checkpoint) = (Some(head.time_micros), 0);
        let bytes = Checkpoint::encode(head, &epoch.state)?;
        self.outbox.push_back((Name::Checkpoint(slot), bytes));
        Ok(())
    }
}

/// The bucket must never have a transaction that a power cut can take from the store.
fn take_durable_batch<D: Definition>(origin: &Origin<D>) -> Option<Batch> {
    let batch = origin.unshipped.take_batch()?;
    if origin.pipeline.sync_through(batch.last.lsn).is_ok() {
        return Some(batch);
    }
    // Writes have stopped, so the rest will never be durable.
    (origin.unshipped).abandon(origin.context.clock().now_micros());
    batch.cut_after(origin.pipeline.synced().0)
}

//! The queue itself, and its cap.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use lumbung_wal::SegmentId;
use parking_lot::Mutex;

use super::batch::Batch;
use super::edit::QueuedEdit;
use crate::bucket::SLOT_BYTES_FULL;
use crate::error::Result;
use crate::ids::Lsn;
use crate::manifest::{self, Change, ManifestState, TableMeta};
use crate::scheduler::Wakeup;
use crate::table::TableCache;
use crate::wal::Record;

/// About how many bytes of tables a byte of the log comes to.
const WRITE_AMPLIFICATION: u64 = 4;

/// Its lock is taken after the commit lock and the manifest's, and is never held over I/O.
pub(crate) struct Unshipped {
    bytes_max: usize,
    queue: Mutex<Queue>,
    pub(crate) wake_shipper: Wakeup,
    pub(crate) wake_uploader: Wakeup,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Recording {
    #[default]
    Nothing,
    /// The epoch's first manifest is still to be taken.
    Records,
    Everything,
}

#[derive(Default)]
struct Queue {
    recording: Recording,
    batches: VecDeque<Batch>,
    edits: VecDeque<Arc<QueuedEdit>>,
    bytes: usize,
    /// Of the tables that the edits name.
    table_bytes: u64,
    last_lsn: Lsn,
    /// The last record before the last edit.
    edited_lsn: Lsn,
    /// The last change of each of the catalog's records, to go with the next edit.
    put_off: BTreeMap<String, Change>,
    /// The memory of a shipped batch, whose pages a commit need not fault in again.
    spare: Vec<u8>,
    /// The size and the first time of what has been taken, but cannot yet be restored.
    taken: Option<(usize, u64)>,
    stopped_micros: Option<u64>,
    gaps: u64,
}

/// What a commit and an edit do.
impl Unshipped {
    /// Called under the commit lock.
    pub(crate) fn add_record(&self, record: &Record<'_>, segment: SegmentId) {
        let queue = &mut *self.queue.lock();
        if record.is_heartbeat() || queue.recording == Recording::Nothing {
            return;
        } else if queue.bytes > self.bytes_max {
            return queue.overflow(record.stamp.time_micros);
        }
        let mut batch = match queue.batches.pop_back_if(|batch| !batch.is_full()) {
            Some(open) => open,
            None => Batch::new(std::mem::take(&mut queue.spare), record.stamp),
        };
        queue.bytes -= batch.slot.entry_bytes();
        batch.slot.add_record(record);
        queue.bytes += batch.slot.entry_bytes();
        (batch.last, batch.segment, queue.last_lsn) = (record.stamp, segment, record.stamp.lsn);
        if batch.is_full() {
            self.wake_shipper.wake();
        }
        queue.batches.push_back(batch);
    }

    /// Called under the manifest's lock, with the state after `changes`. So that an idle store
    /// ships nothing, it leaves out an edit of the local WAL, and puts off one of statistics.
    pub(crate) fn add_edit(
        &self,
        changes: &[Change],
        state: &ManifestState,
        tables: &TableCache,
    ) -> Result<()> {
        let named = |change: &Change| match change {
            Change::SetRecord(name, _) | Change::DropRecord(name) => {
                Some((name.clone(), change.clone()))
            }
            _ => None,
        };
        let shipped = changes.iter().filter(|change| !change.is_local());
        if let Some(records) = shipped.map(named).collect::<Option<Vec<_>>>() {
            let mut queue = self.queue.lock();
            if records.is_empty() || queue.edited_lsn == queue.last_lsn {
                queue.put_off.extend(records);
                return Ok(());
            }
        }
        self.add_any_edit(changes, state, tables)
    }

    /// Like [`Unshipped::add_edit`], also for an edit that only tells the time.
    pub(crate) fn add_any_edit(
        &self,
        changes: &[Change],
        state: &ManifestState,
        tables: &TableCache,
    ) -> Result<()> {
        let put_off = std::mem::take(&mut self.queue.lock().put_off).into_values();
        let changes = Vec::from_iter(put_off.chain(changes.iter().cloned()));
        let mut edit = QueuedEdit::new(&changes, state, tables);
        manifest::encode(&edit.edit, &mut edit.encoded)?;
        edit.table_bytes = file_bytes(changes.iter().flat_map(Change::tables));
        // Tables that wait stay on disk, also once the store is done with them.
        let table_bytes_max = (self.bytes_max as u64)
            .saturating_mul(WRITE_AMPLIFICATION)
            .saturating_add(file_bytes(state.tables()));
        let queue = &mut *self.queue.lock();
        let is_full = queue.bytes > self.bytes_max || queue.table_bytes > table_bytes_max;
        if is_full {
            queue.overflow(state.watermarks.clock.time_micros);
        } else if queue.recording == Recording::Everything {
            self.push(queue, edit);
        }
        Ok(())
    }

    fn push(&self, queue: &mut Queue, mut edit: QueuedEdit) {
        (edit.after_lsn, queue.edited_lsn) = (queue.last_lsn, queue.last_lsn);
        queue.bytes += edit.encoded.len();
        queue.table_bytes += edit.table_bytes;
        queue.edits.push_back(Arc::new(edit));
        self.wake_uploader.wake();
    }
}

/// What the shipper and the uploader do.
impl Unshipped {
    pub(crate) fn new(bytes_max: usize) -> Self {
        Self {
            bytes_max,
            queue: Mutex::default(),
            wake_shipper: Wakeup::default(),
            wake_uploader: Wakeup::default(),
        }
    }

    /// Begins an epoch with the next record.
    pub(crate) fn restart(&self, now_micros: u64) {
        self.abandon(now_micros);
        let queue = &mut *self.queue.lock();
        let stopped_micros = queue.stopped_micros.take().unwrap_or(now_micros);
        queue.taken.get_or_insert((0, stopped_micros));
        (queue.recording, queue.last_lsn) = (Recording::Records, Lsn(0));
    }

    /// Called under the manifest's lock, once its tables have every row from before the restart.
    pub(crate) fn add_first_manifest(&self, state: &ManifestState, tables: &TableCache) {
        let whole = QueuedEdit::new(&state.to_edit().changes, state, tables);
        let queue = &mut *self.queue.lock();
        if queue.recording == Recording::Records {
            queue.recording = Recording::Everything;
            queue.put_off.clear();
            self.push(queue, whole);
        }
    }

    /// Ends the epoch, and drops what it has not shipped.
    pub(crate) fn abandon(&self, now_micros: u64) {
        let queue = &mut *self.queue.lock();
        let first_micros = queue.batches.front().map(|batch| batch.first_micros);
        queue.stop(now_micros);
        queue.stopped_micros = first_micros.or(queue.stopped_micros);
        (queue.batches, queue.edits, queue.bytes, queue.table_bytes) = Default::default();
    }

    /// Ends the epoch with what it has, and counts a gap.
    pub(crate) fn break_off(&self, now_micros: u64) {
        let queue = &mut *self.queue.lock();
        queue.gaps += u64::from(queue.stop(now_micros));
    }

    /// Whether the epoch has ended, and all of its records have been taken.
    pub(crate) fn is_exhausted(&self) -> bool {
        let queue = self.queue.lock();
        queue.recording == Recording::Nothing && queue.batches.is_empty()
    }

    pub(crate) fn has_full_batch(&self) -> bool {
        (self.queue.lock().batches.front()).is_some_and(Batch::is_full)
    }

    pub(crate) fn take_batch(&self) -> Option<Batch> {
        let queue = &mut *self.queue.lock();
        let batch = queue.batches.pop_front()?;
        let bytes = batch.slot.entry_bytes();
        queue.bytes -= bytes;
        queue.taken.get_or_insert((0, batch.first_micros)).0 = bytes;
        Some(batch)
    }

    /// The next edit, if the bucket has its tables, and no record above `last_lsn` comes before it.
    pub(crate) fn take_edit(&self, last_lsn: Lsn) -> Option<Arc<QueuedEdit>> {
        let queue = &mut *self.queue.lock();
        let edit = (queue.edits)
            .pop_front_if(|edit| edit.after_lsn <= last_lsn && edit.tables.lock().is_empty())?;
        queue.bytes -= edit.encoded.len();
        queue.table_bytes -= edit.table_bytes;
        Some(edit)
    }

    pub(crate) fn edits(&self) -> Vec<Arc<QueuedEdit>> {
        self.queue.lock().edits.iter().cloned().collect()
    }

    /// Takes note that all that has been taken can be restored.
    pub(crate) fn note_restorable(&self) {
        self.queue.lock().taken = None;
    }

    pub(crate) fn recycle(&self, buffer: Vec<u8>) {
        let spare = &mut self.queue.lock().spare;
        if (spare.capacity()..=2 * SLOT_BYTES_FULL).contains(&buffer.capacity()) {
            *spare = buffer;
        }
    }

    pub(crate) fn backlog(&self) -> Backlog {
        let queue = self.queue.lock();
        let (taken_bytes, taken_micros) = queue.taken.unzip();
        let queued_micros = queue.batches.front().map(|batch| batch.first_micros);
        Backlog {
            bytes: queue.bytes + taken_bytes.unwrap_or(0),
            since_micros: taken_micros.or(queued_micros).or(queue.stopped_micros),
            gaps: queue.gaps,
        }
    }
}

pub(crate) struct Backlog {
    pub(crate) bytes: usize,
    /// The time of the first thing that a restore would lack.
    pub(crate) since_micros: Option<u64>,
    pub(crate) gaps: u64,
}

fn file_bytes<'a>(tables: impl Iterator<Item = &'a TableMeta>) -> u64 {
    tables.map(|table| table.file_bytes).sum()
}

impl Queue {
    fn overflow(&mut self, now_micros: u64) {
        if self.stop(now_micros) {
            self.gaps += 1;
            tracing::warn!(
                log_bytes = self.bytes,
                table_bytes = self.table_bytes,
                "the backup is too far behind, and will have a gap from now until it has caught up"
            );
        }
    }

    /// Returns whether it was recording.
    fn stop(&mut self, now_micros: u64) -> bool {
        self.stopped_micros.get_or_insert(now_micros);
        std::mem::take(&mut self.recording) != Recording::Nothing
    }
}

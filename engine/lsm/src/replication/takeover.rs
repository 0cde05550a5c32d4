//! Makes a replica the writer: it fences the log at its end, and goes on with the memtables that it has.

use std::sync::Arc;

use lumbung_wal::Position;

use super::checkpointer::Checkpointer;
use super::replica::{Replica, Tail};
use crate::bucket::{Name, Slot, SlotBuilder, SlotHeader};
use crate::commit::{CommitPipeline, RESERVED_NUMBERS};
use crate::definition::Definition;
use crate::disk::{Lock, SpaceReserve};
use crate::error::{Error, Result};
use crate::garbage::UnusedTables;
use crate::ids::Lsn;
use crate::log_writer::LogWriter;
use crate::manifest::{Edit, ManifestWriter, SegmentMeta, Watermarks};
use crate::wal::Segments;
use crate::writer::Writer;

/// Only a writer that is alive, and does not yield, wins the next slot so often.
const FENCE_ATTEMPTS: usize = 16;

impl<D: Definition> Replica<D> {
    pub(crate) fn check_may_write(&self) -> Result<()> {
        self.prefix.check_clock(&*self.context.options.clock)
    }

    /// After an error that [lasts](Self::check) it must be opened again. `publish` gets the writer
    /// before any of its tasks runs.
    pub(crate) fn take_over(&self, publish: impl FnOnce(Arc<Writer<D>>)) -> Result<()> {
        let mut guard = self.tail.lock();
        self.check()?;
        let tail = guard.as_mut().ok_or(Error::Closed)?;
        self.check_may_write()?;
        let takeover = self.fence(tail)?;
        let retention_micros = self.or_fail(|| {
            // Had the log's end been collected since it was read, the fence would fill a hole.
            tail.listed = None;
            let newest = self.list_checkpoints(tail)?;
            if newest >= takeover.header.id {
                return Err(Error::Deposed(self.prefix.url()));
            }
            self.apply_edits()?;
            self.retention_micros(newest)
        })?;
        self.scheduler.stop();
        let lock = guard.take().ok_or(Error::Closed)?.lock;
        let writer = (self.become_writer(lock, &takeover)).inspect_err(|error| self.fail(error))?;
        publish(writer.clone());
        tracing::info!(
            url = self.prefix.url(),
            term = takeover.header.term.0,
            "this node is the writer"
        );
        (writer.start_tasks())
            .and_then(|()| Checkpointer::start(&writer, retention_micros))
            .map_err(|error| writer.pipeline.stop(error))
    }

    /// After this no earlier writer can add a slot. A put that fails may still arrive, and is then
    /// read like another node's.
    fn fence(&self, tail: &mut Tail) -> Result<Slot> {
        let writer_id = self.prefix.random_id()?;
        self.read_log(tail, None)?;
        // Before the fence, since no one can write from then until the tables are here.
        self.apply_edits()?;
        for _ in 0..FENCE_ATTEMPTS {
            let (last, checksum) = *self.last.lock();
            let marks = self.with_state(|state| state.watermarks);
            let takeover = SlotBuilder::takeover().finish(SlotHeader {
                writer_id,
                term: last.term.next(marks.last_file),
                last_lsn: self.visible_lsn(),
                reserved_serial: (last.reserved_serial.max(marks.reserved_serial))
                    .max(self.serial_floor)
                    + RESERVED_NUMBERS,
                ..last.followed(checksum)
            });
            if (self.prefix).put(Name::Slot(takeover.header.id), &takeover.bytes)? {
                return Ok(takeover);
            }
            self.read_log(tail, None)?;
        }
        Err(Error::Contended(self.prefix.url()))
    }

    /// No LSN beyond the log's last was ever visible, so they go on without a jump.
    fn become_writer(&self, lock: Lock, takeover: &Slot) -> Result<Arc<Writer<D>>> {
        let (context, header) = (&self.context, takeover.header);
        let (dir, options, tables) = (&context.dir, &context.options, &context.resources.tables);
        let clocks = (context.resources.clock.clone(), options.clock.clone());
        let log = Arc::new(LogWriter::new(self.prefix.clone(), clocks, takeover));
        let unused = UnusedTables::open(tables, &dir.list()?)?;
        let shipper = log.clone();
        let mut segments =
            Segments::shipped(dir.clone(), options, Arc::new(move || shipper.ship()));
        let first = segments.prepare()?;
        let start = Position::start_of(first.header.id);

        let replay = &mut self.state.lock().replay;
        let mut state = replay.state.clone();
        tables.observe(header.term.first_file());
        context.clock().lead_from(header.through_micros);
        state.segments = vec![SegmentMeta {
            id: start.segment,
            end: None,
        }];
        state.watermarks = Watermarks {
            synced_lsn: header.last_lsn,
            catalog_lsn: header.last_lsn,
            reserved_lsn: Lsn(header.last_lsn.0 + RESERVED_NUMBERS),
            reserved_serial: header.reserved_serial,
            wal_synced: (start.segment, start.offset),
            last_file: tables.last_file(),
            last_segment: start.segment,
            clock: context.clock().state(),
            unarchived_after: None,
        };
        let marks = state.watermarks;
        // The last writer may have stopped between a change of the catalog and its edit.
        let unlisted = std::mem::take(&mut replay.logged_catalog).into_iter();
        log.add_edit(&Edit {
            watermarks: marks,
            changes: unlisted.flat_map(|(_, changes)| changes).collect(),
        })?;
        replay.keyspaces.clear();
        let reserve = SpaceReserve::new(dir.clone(), options.reserve_bytes(0));
        context.log_writer.get_or_init(|| log);
        let pipeline = CommitPipeline::new(context.clone(), reserve, first, &marks, 0);
        let manifest = ManifestWriter::without_file(state);
        let garbage = (unused, segments);
        Ok(Writer::assemble(
            context.clone(),
            lock,
            pipeline,
            manifest,
            garbage,
        ))
    }
}

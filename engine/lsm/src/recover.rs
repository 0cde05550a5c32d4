//! Rebuilds the keyspaces from a manifest and its log, for a writer and a reader alike.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use lumbung_wal::Position;

use crate::clock::ForwardClock;
use crate::disk::{Dir, FileName};
use crate::engine::Keyspaces;
use crate::ids::COUNTER_MAX;
use crate::keyspace::Version;
use crate::log::{LogMark, replay};
use crate::manifest::{Layout, SegmentMeta};
use crate::pressure::WriteBuffer;
use crate::table::Tables;
use crate::{Error, Keyspace, Lsn, Result, Rules};

pub(crate) struct Recovered<R: Rules> {
    pub(crate) keyspaces: Keyspaces<R>,
    /// The last transaction in the log.
    pub(crate) last_lsn: Lsn,
    pub(crate) log_bytes: u64,
    /// The segments that the last replay read, with their exact ends.
    pub(crate) segments: Vec<SegmentMeta>,
    pub(crate) end: Position,
}

impl<R: Rules> Recovered<R> {
    pub(crate) fn read(
        dir: &Dir,
        layout: &Layout,
        tables: &Tables,
        buffer: &WriteBuffer,
        clock: &ForwardClock,
    ) -> Result<Self> {
        // Reservations run ahead of stamps. Going on from anything higher, numbers could run out.
        let counters = &layout.counters;
        if counters
            .reserved_lsn
            .0
            .max(counters.reserved_serial)
            .max(counters.time_micros)
            > 2 * COUNTER_MAX
        {
            return Err(Error::corrupt(
                dir.path(FileName::Manifest),
                0,
                "a counter is impossibly high",
            ));
        }
        let present: BTreeSet<_> = dir.list()?.iter().filter_map(FileName::table).collect();
        if let Some(lost) = layout.tables().find(|table| !present.contains(&table.file)) {
            return Err(dir.missing(FileName::Table(lost.file)));
        }
        let mut keyspaces = Keyspaces::new();
        for (&id, meta) in &layout.keyspaces {
            keyspaces.insert(
                id,
                Arc::new(Keyspace::new(
                    id,
                    Arc::new(Version::build(meta, None, tables)?),
                )),
            );
        }
        clock.observe(layout.counters.time_micros);
        let mut recovered = Self {
            keyspaces,
            last_lsn: Lsn(0),
            log_bytes: 0,
            segments: Vec::new(),
            end: Position::default(),
        };
        recovered.read_on(dir, layout, buffer, clock)?;
        Ok(recovered)
    }

    /// Applies the records that the log has gained.
    pub(crate) fn read_on(
        &mut self,
        dir: &Dir,
        layout: &Layout,
        buffer: &WriteBuffer,
        clock: &ForwardClock,
    ) -> Result<()> {
        self.segments = replay(dir, layout, &mut self.end, |position, record| {
            if record.stamp.lsn <= self.last_lsn {
                let path = dir.path(FileName::Segment(position.segment));
                return Err(Error::corrupt(
                    path,
                    position.offset.into(),
                    "a record is out of order",
                ));
            }
            // A record of a keyspace that is not there was dropped with it.
            if let Some(keyspace) = self.keyspaces.get(&record.keyspace) {
                keyspace.apply(
                    &record,
                    buffer,
                    LogMark {
                        total_bytes: self.log_bytes,
                        segment: position.segment,
                    },
                );
                keyspace.last_lsn.fetch_max(record.stamp.lsn.0, SeqCst);
            }
            clock.observe(record.stamp.time_micros);
            self.last_lsn = record.stamp.lsn;
            self.log_bytes += record.bytes.len() as u64;
            Ok(())
        })?;
        Ok(())
    }
}

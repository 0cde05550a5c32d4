//! The compaction iterator: a merged walk without the rows that no new snapshot could need.
//!
//! Existing snapshots pin the old files, so they have no say in what is kept.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use lumbung_sstable::{Head, Row};

use crate::definition::{Definition, Lifespan};
use crate::entry::{Flags, Stamp};
use crate::error::{Error, Result};
use crate::ids::{FileId, KeyspaceId, Lsn};
use crate::manifest::DeadRows;
use crate::read::{Merge, Snapshot};
use crate::store_clock::StoreClock;
use crate::table::Run;

/// The compaction filter: the definition and the time by which one flush or compaction drops
/// expired rows and old history.
#[derive(Clone)]
pub(crate) struct CompactionFilter {
    pub(crate) keyspace: KeyspaceId,
    pub(crate) definition: Arc<dyn Definition>,
    pub(crate) definition_bytes: Arc<[u8]>,
    pub(crate) time_micros: u64,
    pub(crate) clock: Arc<StoreClock>,
}

impl CompactionFilter {
    pub(crate) fn new<D: Definition>(keyspace: KeyspaceId, snapshot: &Snapshot<D>) -> Self {
        let version = &snapshot.version;
        Self {
            keyspace,
            definition: version.definition.clone(),
            definition_bytes: version.definition_bytes.clone(),
            time_micros: snapshot.expiry_micros,
            clock: version.clock.clone(),
        }
    }

    /// Whether a change of that time must still be readable, with the row that it replaced.
    pub(super) fn is_in_history(&self, time_micros: u64) -> bool {
        (self.definition.history_micros())
            .is_some_and(|kept| time_micros.saturating_add(kept) >= self.time_micros)
    }

    /// The expiry of a row that has expired and is to be dropped. Where history is kept, a data row
    /// stays until the caller deletes it.
    pub(crate) fn drops(&self, flags: Flags, lsn: Lsn, lifespan: Lifespan) -> Option<u64> {
        let expiry = self.definition.expiry_micros(lsn, lifespan);
        expiry.filter(|expiry| {
            *expiry <= self.time_micros
                && (flags.auxiliary || self.definition.history_micros().is_none())
        })
    }
}

/// Why a row is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kept {
    /// It is its key's newest, and no tombstone.
    Live,
    /// It is a superseded row or a tombstone, within the time for which history is kept.
    History,
    /// The same, but the row that replaced it is in a newer table, so it stays marked as dead.
    Dead,
    /// It is deleted or has expired, and a bare tombstone must hide its key in older runs.
    Tombstone,
}

/// Stands on each kept row in turn. After an error it must not be used again.
pub(crate) struct CompactionIterator<'a> {
    pub(super) filter: &'a CompactionFilter,
    pub(super) rows: Merge,
    /// The tree's runs that are older than every row of the walk.
    pub(super) older: &'a [Run],
    /// The deletion vectors of the walk's tables, where they are not empty.
    dead: Vec<(FileId, &'a DeadRows)>,
    /// Later rows are passed over.
    last_lsn: Lsn,
    is_cancelled: &'a AtomicBool,
    key: Vec<u8>,
    /// The stamp of the key's next newer row, and whether that row is kept whole.
    newer: Option<(Stamp, bool)>,
    kept: Option<Kept>,
    /// Whether the current row is the newest of its key.
    pub(super) is_newest: bool,
    /// The highest LSN whose history has been dropped. Older all-versions feeds must be refused.
    pub(crate) history_gc_lsn: Lsn,
}

impl<'a> CompactionIterator<'a> {
    pub(crate) fn new(
        filter: &'a CompactionFilter,
        rows: Merge,
        (inputs, older): (&'a [Run], &'a [Run]),
        last_lsn: Lsn,
        is_cancelled: &'a AtomicBool,
    ) -> Result<Self> {
        let mut iterator = Self {
            filter,
            rows,
            older,
            dead: (inputs.iter().flat_map(|run| run.0.iter()))
                .map(|table| (table.meta.file, &*table.meta.dead))
                .filter(|(_, dead)| !dead.rows.is_empty())
                .collect(),
            last_lsn,
            is_cancelled,
            key: Vec::new(),
            newer: None,
            kept: None,
            is_newest: true,
            history_gc_lsn: Lsn(0),
        };
        iterator.skip_dropped().map(|()| iterator)
    }

    /// The current row as it is to be written, without its value.
    pub(super) fn head(&self) -> Option<(Head<'_>, Kept)> {
        let (mut head, kept) = self.rows.head().zip(self.kept)?;
        if kept == Kept::Tombstone {
            (head.flags, head.value_bytes) = (as_tombstone(head.flags), 0);
        }
        Some((head, kept))
    }

    /// The same with its value. There must be one.
    pub(super) fn unpack(&mut self) -> Result<Row<'_>> {
        let mut row = self.rows.unpack()?;
        if self.kept == Some(Kept::Tombstone) {
            (row.flags, row.value) = (as_tombstone(row.flags), &[]);
        }
        Ok(row)
    }

    pub(super) fn advance(&mut self) -> Result<()> {
        self.rows.advance()?;
        self.skip_dropped()
    }

    /// Whether an older run may hold `key`. An unreadable Bloom filter counts as a match, so the
    /// tombstone is kept and the corruption does not fail this work too.
    fn may_hide_older(&self, key: &[u8]) -> bool {
        Run::any_may_hold(self.older, key).unwrap_or(true)
    }

    fn skip_dropped(&mut self) -> Result<()> {
        while let Some(row) = self.rows.head() {
            if self.is_cancelled.load(Relaxed) {
                return Err(Error::Closed);
            }
            if row.key != self.key {
                row.key.clone_into(&mut self.key);
                self.newer = None;
            }
            let flags = Flags::from_bits(row.flags);
            let stamp = Stamp {
                lsn: Lsn(row.lsn),
                time_micros: row.time_micros,
            };
            if stamp.lsn <= self.last_lsn {
                let replaced = self
                    .newer
                    .map(|(newer, _)| newer)
                    .or_else(|| self.marked_by());
                (self.kept, self.is_newest) =
                    (self.decide(flags, stamp, replaced)?, self.newer.is_none());
                let is_whole = self.kept.is_some_and(|kept| kept != Kept::Tombstone);
                if !is_whole && !flags.auxiliary {
                    self.history_gc_lsn = self.history_gc_lsn.max(replaced.unwrap_or(stamp).lsn);
                }
                self.newer = Some((stamp, is_whole));
                if self.kept.is_some() {
                    return Ok(());
                }
            }
            self.rows.advance()?;
        }
        Ok(())
    }

    /// If the current row is marked as dead, a stamp no earlier than that of the row that replaced it.
    fn marked_by(&self) -> Option<Stamp> {
        let (table, row) = self.rows.place_in_table()?;
        let (_, dead) = self.dead.iter().find(|(file, _)| *file == table.id)?;
        dead.rows.contains(row).then_some(Stamp {
            lsn: dead.last_lsn,
            time_micros: dead.last_time_micros,
        })
    }

    fn decide(
        &mut self,
        flags: Flags,
        stamp: Stamp,
        replaced: Option<Stamp>,
    ) -> Result<Option<Kept>> {
        let filter = self.filter;
        let is_history = |changed_micros| !flags.auxiliary && filter.is_in_history(changed_micros);
        // Times do not ascend across a step of the clock, so an older row could be in history while
        // a newer one is not. Kept without it, it would become the key's newest.
        if let Some(replaced) = replaced {
            return Ok(match self.newer {
                _ if !is_history(replaced.time_micros) => None,
                Some((_, is_kept)) => is_kept.then_some(Kept::History),
                None => Some(Kept::Dead),
            });
        }
        if !flags.tombstone {
            let row = (filter.definition.can_expire()).then(|| self.rows.unpack());
            let drops = |row| filter.drops(flags, stamp.lsn, filter.definition.lifespan(row));
            match row.transpose()?.and_then(drops) {
                Some(expiry_micros) => filter.clock.note_expired(expiry_micros),
                None => return Ok(Some(Kept::Live)),
            }
        } else if is_history(stamp.time_micros) {
            return Ok(Some(Kept::History));
        }
        Ok(self.may_hide_older(&self.key).then_some(Kept::Tombstone))
    }
}

fn as_tombstone(bits: u8) -> u8 {
    let flags = Flags {
        tombstone: true,
        ..Flags::from_bits(bits)
    };
    flags.bits()
}

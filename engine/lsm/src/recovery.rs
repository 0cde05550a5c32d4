//! Replays the WAL on top of a manifest's state: once in a writer's recovery, and again and again
//! in a follower.

use std::collections::BTreeSet;

use lumbung_wal::{Position, SegmentId};

use crate::context::Context;
use crate::definition::Definition;
use crate::disk::FileName;
use crate::entry::Stamp;
use crate::error::{Error, Result};
use crate::ids::Lsn;
use crate::manifest::{Change, ManifestState, SegmentMeta};
use crate::store_clock::ClockState;
use crate::version::{Keyspace, Keyspaces, Version};
use crate::wal::{WalEvent, WalMark, WalReader, WalRecord};

/// A store as far as it has been read. Its keyspaces are its own until the caller publishes them.
/// After an error it must not be used again.
pub(crate) struct Replay<D: Definition> {
    /// The manifest's state, with the catalog transactions that only the WAL has.
    pub(crate) state: ManifestState,
    pub(crate) keyspaces: Keyspaces<D>,
    /// Those catalog transactions. There is one while its writer is between the WAL and the manifest.
    pub(crate) logged_catalog: Vec<(Lsn, Vec<Change>)>,
    /// The stamp of the last record.
    pub(crate) last: Stamp,
    pub(crate) wal_bytes: u64,
    /// Where the next record will be.
    next: Position,
}

/// How the WAL ended.
#[derive(Default)]
pub(crate) struct WalEnd {
    /// The segments that were read, with the exact ends of their frames.
    pub(crate) segments: Vec<SegmentMeta>,
    /// Where a torn write was dropped, if one was.
    pub(crate) torn_at: Option<Position>,
    /// The segments that hold it, and whatever was dropped with it.
    pub(crate) torn_segments: BTreeSet<SegmentId>,
}

impl<D: Definition> Replay<D> {
    pub(crate) fn new() -> Self {
        Self {
            state: ManifestState::default(),
            keyspaces: Keyspaces::new(),
            logged_catalog: Vec::new(),
            last: Stamp::default(),
            wal_bytes: 0,
            next: Position::default(),
        }
    }

    /// Whether `manifest` goes on from what has been read. It does not if the store was replaced,
    /// or if a recovery has dropped frames that a failed sync had left readable.
    pub(crate) fn is_continued_by(&self, manifest: &ManifestState) -> bool {
        let is_cut_short = |segment: &SegmentMeta| {
            segment.id == self.next.segment && segment.end.is_some_and(|end| end < self.next.offset)
        };
        self.state.identity.store_id == manifest.identity.store_id
            && !manifest.segments.iter().any(is_cut_short)
    }

    /// Whether a segment can hold records that have not been read.
    pub(crate) fn may_read(&self, segment: SegmentId) -> bool {
        segment >= self.next.segment
    }

    /// Moves on to a newer state of the manifest. The memtables keep the rows that are not in its tables.
    pub(crate) fn rebase(&mut self, context: &Context<D>, manifest: &ManifestState) -> Result<()> {
        let present: BTreeSet<_> = context
            .dir
            .list()?
            .iter()
            .filter_map(FileName::table)
            .collect();
        if let Some(lost) = manifest
            .tables()
            .find(|table| !present.contains(&table.file))
        {
            return Err(context.dir.missing(FileName::Table(lost.file)));
        }
        self.state = manifest.clone();
        for (lsn, changes) in std::mem::take(&mut self.logged_catalog) {
            self.apply_catalog(lsn, changes)
                .map_err(|reason| Error::Internal(reason.into()))?;
        }
        self.update_keyspaces(context)
    }

    /// Returns whether the state lacked the transaction.
    pub(crate) fn apply_catalog(
        &mut self,
        lsn: Lsn,
        changes: Vec<Change>,
    ) -> std::result::Result<bool, &'static str> {
        let is_new = self.state.apply_catalog(lsn, &changes)?;
        self.logged_catalog.extend(is_new.then_some((lsn, changes)));
        Ok(is_new)
    }

    pub(crate) fn update_keyspaces(&mut self, context: &Context<D>) -> Result<()> {
        let resources = &context.resources;
        let dropped = self
            .keyspaces
            .extract_if(.., |id, _| !self.state.keyspaces.contains_key(id));
        dropped.for_each(|(_, keyspace)| _ = keyspace.retire());
        for (&id, meta) in &self.state.keyspaces {
            match self.keyspaces.get(&id) {
                Some(keyspace) => {
                    let version =
                        Version::new(meta, Some(&keyspace.version.load_full()), resources)?;
                    keyspace.install(version, &resources.memory);
                }
                None => {
                    _ = self
                        .keyspaces
                        .insert(id, Keyspace::new(id, Version::new(meta, None, resources)?))
                }
            }
        }
        Ok(())
    }

    /// Applies the records that the WAL has gained, up to a torn write, and refuses corruption.
    ///
    /// It syncs what it read: a record that the caller goes on to show must not vanish in a power cut.
    pub(crate) fn read_wal(&mut self, context: &Context<D>) -> Result<WalEnd> {
        let (start, mut end) = (self.next, WalEnd::default());
        WalReader::new(&context.dir, &self.state).walk(start, self.last.lsn, &mut |event| {
            let (position, is_sealed) = match event {
                WalEvent::Error(error) => return Err(error),
                WalEvent::Segment { .. } => return Ok(()),
                WalEvent::Record(logged) if end.torn_at.is_some() => {
                    end.torn_segments.insert(logged.segment);
                    return Ok(());
                }
                WalEvent::Record(logged) => return self.apply(context, &logged),
                WalEvent::Torn { .. } | WalEvent::End { .. } if end.torn_at.is_some() => {
                    return Ok(());
                }
                WalEvent::Torn { position, .. } => {
                    end.torn_at = Some(position);
                    end.torn_segments.insert(position.segment);
                    (position, false)
                }
                WalEvent::End {
                    position,
                    is_sealed,
                } => (position, is_sealed),
            };
            let id = position.segment;
            if position > start.max(Position::start_of(id)) {
                context.dir.sync_file(FileName::Segment(id))?;
            }
            end.segments.push(SegmentMeta {
                id,
                end: Some(position.offset),
            });
            self.next = if is_sealed {
                Position::start_of(id.saturating_add(1))
            } else {
                position
            };
            Ok(())
        })?;
        Ok(end)
    }

    pub(crate) fn apply(&mut self, context: &Context<D>, logged: &WalRecord<'_>) -> Result<()> {
        let (record, lsn) = (&logged.record, logged.record.stamp.lsn);
        if let Some(changes) = record.catalog_changes() {
            let corrupt =
                |reason| Error::corrupt(logged.file.to_owned(), logged.bytes.start, reason);
            if self.apply_catalog(lsn, changes).map_err(corrupt)? {
                self.update_keyspaces(context)?;
            }
        }
        let mark = WalMark {
            total_bytes: self.wal_bytes,
            segment: logged.segment,
        };
        for part in record.parts() {
            // The rows of a keyspace that is not there were dropped with it.
            if let Some(keyspace) = self.keyspaces.get(&part.keyspace) {
                keyspace.apply(part, &context.resources.memory, mark)?;
                keyspace.raise_last_lsn(lsn);
            }
        }
        self.last = record.stamp;
        self.wal_bytes += record.bytes.len() as u64;
        Ok(())
    }

    /// The last transaction that is known to be durable.
    pub(crate) fn last_lsn(&self) -> Lsn {
        self.last.lsn.max(self.state.watermarks.synced_lsn)
    }

    /// The clock as the last writer left it.
    pub(crate) fn clock(&self) -> ClockState {
        self.state.clock_after(self.last)
    }
}

impl WalEnd {
    /// Says so in the log, if the WAL ended in a torn write.
    pub(crate) fn warn_if_torn<D: Definition>(&self, context: &Context<D>) {
        if let Some(Position { segment, offset }) = self.torn_at {
            let file = context.dir.path(FileName::Segment(segment));
            tracing::warn!(
                file = %file.display(),
                offset,
                "the WAL ends in a broken frame, which is taken for a write that a crash cut short; if the disk is at fault, an acknowledged write may be lost"
            );
        }
    }
}

//! Makes a store of one moment from a bucket: a checkpoint, and the log after it.

use std::path::Path;
use std::sync::Arc;

use super::spool::Spool;
use crate::backup::Backup;
use crate::bucket::{
    Checkpoint, LogEntry, LogReader, Name, Prefix, Stretch, last_lsn_after, stretches,
};
use crate::bucket_seam::Bucket;
use crate::compaction::CompactionFilter;
use crate::context::Context;
use crate::definition::Definition;
use crate::disk::Dir;
use crate::error::{Error, Result};
use crate::flush::FlushedTree;
use crate::ids::Lsn;
use crate::manifest::ManifestState;
use crate::options::Options;
use crate::read::Snapshot;
use crate::recovery::Replay;
use crate::store_clock::ClockState;
use crate::wal::WalRecord;

/// A store that is being restored. Until it is [finished](Restoration::finish) it has no manifest,
/// so it cannot be opened, and dropping it empties the directory again.
pub struct Restoration<D: Definition> {
    context: Context<D>,
    replay: Replay<D>,
    moment_micros: u64,
    is_finished: bool,
}

impl<D: Definition> Restoration<D> {
    /// Fetches the store as it was at `at_micros`, or else at the backup's end, into the new or
    /// empty directory `path`.
    pub fn fetch(
        bucket: Arc<dyn Bucket>,
        at_micros: Option<u64>,
        path: &Path,
        options: Options,
    ) -> Result<Self> {
        let prefix = Prefix::new(bucket, &options);
        let (stretch, mut state) = find_stretch(&prefix, at_micros)?;
        if at_micros.is_none() && last_lsn_after(&prefix, stretch.last_slot)? > Lsn(0) {
            let why = "its last writes lack a checkpoint, and cannot be restored; name an earlier time to do without them";
            return Err(Error::NoMoment(prefix.url(), why));
        }
        let dir = Dir::new(options.disk.clone(), path)?;
        dir.claim_empty()?;
        let mut spool = Spool::new(&dir, options.segment_bytes() as usize);
        let mut restoration = Self {
            context: Context::new(dir, options),
            replay: Replay::new(),
            moment_micros: 0,
            is_finished: false,
        };
        restoration.moment_micros = read_log(&prefix, &stretch, at_micros, &mut state, &mut spool)?;
        prefix.fetch_tables(&restoration.context.dir, &state)?;
        restoration.replay(&state, &spool, &prefix.path("log"))?;
        Ok(restoration)
    }

    /// Applies the records, as a recovery would.
    fn replay(&mut self, state: &ManifestState, spool: &Spool, log: &Path) -> Result<()> {
        (self.context.resources.tables).observe(state.watermarks.last_file);
        self.replay.rebase(&self.context, state)?;
        spool.for_each(|record| {
            let logged = WalRecord {
                file: log,
                segment: 0,
                bytes: 0..0,
                record,
            };
            self.replay.apply(&self.context, &logged)?;
            let Context {
                resources, options, ..
            } = &self.context;
            match resources.memory.buffered_bytes() > options.write_buffer_bytes() {
                true => self.flush(),
                false => Ok(()),
            }
        })?;
        self.context.adopt(&self.replay.state);
        self.context.clock().resume(ClockState {
            time_micros: self.moment_micros,
            expired_through_micros: Some(self.moment_micros),
            ..self.replay.state.watermarks.clock
        });
        Ok(())
    }

    /// Where uploads had fallen behind, the log can hold more than memory does.
    fn flush(&mut self) -> Result<()> {
        let (tables, lsn) = (&self.context.resources.tables, self.replay.last.lsn);
        for (&id, keyspace) in &self.replay.keyspaces {
            // Nothing may expire yet, since TTL may still be switched off.
            let snapshot = Snapshot {
                expiry_micros: 0,
                ..self.context.snapshot(keyspace, || lsn)?
            };
            let filter = CompactionFilter::new(id, &snapshot);
            for tree in (snapshot.trees().iter()).filter(|tree| !tree.memtables.is_empty()) {
                for change in FlushedTree::write(&filter, tables, tree, lsn)?.changes(tree) {
                    (self.replay.state.apply_change(&change))
                        .map_err(|reason| Error::Internal(reason.into()))?;
                }
            }
        }
        self.replay.update_keyspaces(&self.context)
    }

    /// The moment that the store is of, since the Unix epoch.
    pub fn moment_micros(&self) -> u64 {
        self.moment_micros
    }

    /// A view of each keyspace. They judge expiry by the present.
    pub fn snapshots(&self) -> Result<Vec<Snapshot<D>>> {
        let snapshot =
            |keyspace: &Arc<_>| self.context.snapshot(keyspace, || self.replay.last_lsn());
        self.replay.keyspaces.values().map(snapshot).collect()
    }

    /// Makes it a store with an identity of its own. `redefine` may give a keyspace another definition.
    pub fn finish(mut self, redefine: impl Fn(&D) -> Option<Vec<u8>>) -> Result<()> {
        let ids = self.replay.keyspaces.keys().copied();
        let backup = Backup {
            state: self.replay.state.clone(),
            lsn: self.replay.last_lsn(),
            written_micros: self.moment_micros,
            snapshots: ids.zip(self.snapshots()?).collect(),
        };
        backup.finish(&self.context, &self.context.dir, redefine)?;
        self.is_finished = true;
        Ok(())
    }
}

impl<D: Definition> Drop for Restoration<D> {
    fn drop(&mut self) {
        if !self.is_finished {
            // Some systems remove no file that is mapped.
            self.replay = Replay::new();
            self.context.resources.tables.take_unused();
            let dir = &self.context.dir;
            (dir.list().into_iter().flatten()).for_each(|name| _ = dir.remove(name));
        }
    }
}

/// The last checkpoint that is not after the moment.
fn find_stretch(prefix: &Prefix, at_micros: Option<u64>) -> Result<(Stretch, ManifestState)> {
    let mut next = None;
    for (slot, _) in prefix.checkpoints()?.into_iter().rev() {
        let Checkpoint { head, state } = prefix.checkpoint(slot)?;
        if at_micros.is_none_or(|at| head.time_micros <= at) {
            let heads = Vec::from_iter([head].into_iter().chain(next));
            let stretch = stretches(prefix, &heads)?.into_iter().next();
            return (stretch.map(|stretch| (stretch, state)))
                .ok_or_else(|| Error::NoArchive(prefix.url()));
        }
        next = Some(head);
    }
    Err(match next {
        Some(_) => Error::NoMoment(prefix.url(), "it is before the backup's start"),
        None => Error::NoArchive(prefix.url()),
    })
}

/// Brings `state` up to the moment, and spools the records up to it. Returns the moment.
fn read_log(
    prefix: &Prefix,
    stretch: &Stretch,
    at_micros: Option<u64>,
    state: &mut ManifestState,
    spool: &mut Spool,
) -> Result<u64> {
    let (head, mut reader) = (&stretch.head, LogReader::new(prefix));
    let passed = |time_micros| at_micros.filter(|at| *at < time_micros);
    let mut logged_micros = head.time_micros;
    for slot in prefix.slots(head.replay_from, stretch.last_slot) {
        let slot = slot?;
        for entry in reader.entries(&slot, head)? {
            match entry {
                LogEntry::Record(record) => match passed(record.stamp.time_micros) {
                    // One that the manifest rests on has a later time only if the clock was set back.
                    Some(at) if record.stamp.lsn > state.watermarks.synced_lsn => return Ok(at),
                    _ => spool.add(&record)?,
                },
                LogEntry::Edit(_) if slot.header.id <= head.slot => {}
                LogEntry::Edit(edit) => match passed(edit.watermarks.clock.time_micros) {
                    Some(at) => return Ok(at),
                    None => (state.apply(&edit))
                        .map_err(|reason| prefix.corrupt(Name::Slot(slot.header.id), reason))?,
                },
            }
        }
        logged_micros = stretch.logged_micros(&slot.header);
    }
    match at_micros {
        None => Ok(logged_micros),
        Some(at) if at <= logged_micros.max(head.time_micros) => Ok(at),
        Some(at) if stretch.continued_micros.is_some() => Ok(at),
        Some(_) => Err(Error::NoMoment(
            prefix.url(),
            "it lies in a gap, or after the backup's end",
        )),
    }
}

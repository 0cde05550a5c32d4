//! Deletes the tables and WAL segments that neither this process nor any reader can still use.
//!
//! A reader shares the lock on the newest pin file while it reads the manifest, and for as long as
//! it uses that manifest's tables. The writer follows a held pin with a new one. So a held pin keeps
//! only the tables that were made before the next pin, and still in use when it was itself made.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lumbung_wal::SegmentId;
use parking_lot::Mutex;

use crate::commit::CommitPipeline;
use crate::context::Context;
use crate::definition::Definition;
use crate::disk::{Dir, FileName, LockMode};
use crate::error::Result;
use crate::ids::FileId;
use crate::table::TableCache;
use crate::wal::Segments;

pub(crate) struct GarbageCollector<D: Definition> {
    context: Arc<Context<D>>,
    pipeline: Arc<CommitPipeline<D>>,
    tables: Mutex<UnusedTables>,
    /// Taken after `tables`.
    pub(crate) segments: Mutex<Segments>,
}

pub(crate) struct UnusedTables {
    /// The pins that have been followed by another, each with the last table made until then.
    older_pins: BTreeMap<u64, FileId>,
    /// Older pins that no reader will hold again.
    released_pins: BTreeSet<u64>,
    newest_pin: u64,
    /// The last table that had been made when the newest pin was last tested.
    last_table_seen: FileId,
    /// Each with the newest pin under which a reader can have learned of it, if any can.
    tables: BTreeMap<FileId, Option<u64>>,
}

impl<D: Definition> GarbageCollector<D> {
    pub(crate) fn new(
        context: Arc<Context<D>>,
        pipeline: Arc<CommitPipeline<D>>,
        tables: UnusedTables,
        segments: Segments,
    ) -> Self {
        let (tables, segments) = (Mutex::new(tables), Mutex::new(segments));
        Self {
            context,
            pipeline,
            tables,
            segments,
        }
    }

    /// Takes over WAL segments that the manifest no longer lists, to be recycled or removed.
    pub(crate) fn retire(&self, segments: Vec<SegmentId>) {
        self.segments.lock().retire(segments);
    }

    /// Has all retired segments removed, for when their space is worth more than their reuse.
    pub(crate) fn stop_recycling(&self) {
        self.segments.lock().stop_recycling();
    }

    /// Removes `segments` and all other garbage now.
    pub(crate) fn give_back(&self, segments: Vec<SegmentId>) -> Result<()> {
        self.retire(segments);
        self.stop_recycling();
        self.collect()
    }

    /// A file that cannot be removed now is tried again the next time.
    pub(crate) fn collect(&self) -> Result<()> {
        let mut tables = self.tables.lock();
        let newest = tables.newest_pin;
        let unused = self.context.resources.tables.take_unused().into_iter();
        (tables.tables).extend(unused.map(|(id, was_listed)| (id, was_listed.then_some(newest))));
        // Checked after the taking: an edit that failed may be on disk, and name one of these.
        self.pipeline.check()?;
        let collected = tables.collect(&self.context.resources.tables);
        let collected = collected.and(tables.remove_pins(&self.context.dir));
        drop(tables);
        let collected = collected.and(self.segments.lock().collect());
        // On a full disk, what was freed goes to the reserve first. Writes report it if that fails.
        _ = self.pipeline.restore_reserve();
        collected
    }
}

impl UnusedTables {
    /// `cache` must know the numbers of all tables among `names`.
    pub(crate) fn open(cache: &TableCache, names: &[FileName]) -> Result<Self> {
        let dir = cache.dir();
        let mut older_pins = BTreeMap::new();
        for pin in names.iter().filter_map(FileName::pin) {
            older_pins.insert(pin, decode_last_table(&dir.read(FileName::Pin(pin))?));
        }
        let (newest_pin, stale) = older_pins.pop_last().unwrap_or((1, None));
        dir.touch(FileName::Pin(newest_pin))?;
        if stale.is_some() {
            // A power cut has taken the pin that followed it, so readers come to this one again.
            (dir.open(FileName::Pin(newest_pin))?).write_at(0, &[0; 16])?;
        }
        let or_any = |(pin, last): (_, Option<_>)| (pin, last.unwrap_or(cache.last_file()));
        Ok(Self {
            older_pins: older_pins.into_iter().map(or_any).collect(),
            released_pins: BTreeSet::new(),
            newest_pin,
            last_table_seen: cache.last_file(),
            tables: BTreeMap::new(),
        })
    }

    fn collect(&mut self, cache: &TableCache) -> Result<()> {
        let dir = cache.dir();
        // What a failed flush or compaction left goes first, since the disk may be full.
        self.remove(dir, |_, pin| pin.is_none())?;
        let last_table = cache.last_file();
        let has_new_tables = std::mem::replace(&mut self.last_table_seen, last_table) < last_table;
        if self.tables.is_empty() && !has_new_tables {
            return Ok(());
        }
        let lock = |pin| dir.try_lock(FileName::Pin(pin), LockMode::Exclusive);
        let (mut held, mut added) = (BTreeMap::new(), Ok(()));
        if lock(self.newest_pin)?.is_none() {
            held.insert(self.newest_pin, FileId(u64::MAX));
            if has_new_tables || (self.tables.values()).any(|pin| *pin == Some(self.newest_pin)) {
                // Without a new pin the held one keeps too much, but other tables can still go.
                added = self.add_pin(cache);
            }
        }
        for (pin, last_table) in self.older_pins.clone() {
            match lock(pin)? {
                Some(_) => {
                    self.older_pins.remove(&pin);
                    held.remove(&pin);
                    self.released_pins.insert(pin);
                }
                None => _ = held.insert(pin, last_table),
            }
        }
        self.remove(dir, |id, last_pin| {
            !(held.iter()).any(|(pin, last_table)| Some(*pin) <= last_pin && id <= *last_table)
        })
        .and(added)
    }

    fn add_pin(&mut self, cache: &TableCache) -> Result<()> {
        let (dir, older) = (cache.dir(), self.newest_pin);
        let newer = older.saturating_add(1);
        // Readers come to a pin that exists, even if its making seems to have failed.
        let made = dir.touch(FileName::Pin(newer));
        if made.is_err() && !dir.list()?.contains(&FileName::Pin(newer)) {
            return made;
        }
        // Read afterwards, so that no reader of the older pin can have learned of a later table.
        let last_table = cache.last_file();
        self.older_pins.insert(older, last_table);
        self.newest_pin = newer;
        // For later writers. Without it they keep more tables than they must, so a full disk is no error.
        let file = dir.open(FileName::Pin(older));
        _ = file.and_then(|file| file.write_at(0, &encode_last_table(last_table)));
        Ok(())
    }

    fn remove_pins(&mut self, dir: &Dir) -> Result<()> {
        for pin in self.released_pins.clone() {
            if dir.remove_unless_busy(FileName::Pin(pin))? {
                self.released_pins.remove(&pin);
            }
        }
        Ok(())
    }

    fn remove(&mut self, dir: &Dir, is_free: impl Fn(FileId, Option<u64>) -> bool) -> Result<()> {
        let mut result = Ok(());
        self.tables.retain(|id, pin| {
            let mut remove = || {
                dir.remove_unless_busy(FileName::Table(*id))
                    .map_err(|error| result = Err(error))
            };
            !is_free(*id, *pin) || remove() != Ok(true)
        });
        result
    }
}

/// The number and its complement, which tells it from zeros and from a write that was cut short.
fn encode_last_table(id: FileId) -> Vec<u8> {
    [id.0, !id.0].map(u64::to_le_bytes).concat()
}

fn decode_last_table(bytes: &[u8]) -> Option<FileId> {
    let id = FileId(u64::from_le_bytes(*bytes.first_chunk()?));
    (bytes == encode_last_table(id)).then_some(id)
}

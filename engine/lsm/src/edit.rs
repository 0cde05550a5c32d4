//! Commits changes to the manifest, and then shows them to readers.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use crate::commit::Writer;
use crate::keyspace::Version;
use crate::log::LogMark;
use crate::manifest::{Change, Counters, Edit, Layout, Manifest};
use crate::{Engine, Keyspace, KeyspaceId, Lsn, Result, Rules};

/// Each edit reserves this many sequence and serial numbers. A crash skips those not yet used.
pub(crate) const RESERVED_NUMBERS: u64 = 1 << 20;

impl<R: Rules> Engine<R> {
    /// Commits the changes that `plan` makes of the current layout.
    pub(crate) fn edit(
        &self,
        writer: &Writer<R>,
        plan: impl FnOnce(&Layout) -> Vec<Change>,
    ) -> Result<()> {
        let mut manifest = writer.manifest.lock();
        let changes = plan(manifest.layout());
        let counters = self.next_counters(writer, manifest.layout());
        self.commit_edit(writer, &mut manifest, Edit { counters, changes })
    }

    pub(crate) fn next_counters(&self, writer: &Writer<R>, layout: &Layout) -> Counters {
        let synced_lsn = Lsn(writer.log.synced());
        let synced = writer.log.synced_position();
        let last_lsn = writer.tail.lock().stamp.lsn;
        Counters {
            synced_lsn,
            log_synced: (synced.segment, synced.offset),
            reserved_lsn: Lsn(last_lsn.0.saturating_add(RESERVED_NUMBERS)),
            reserved_serial: writer
                .numbers
                .last_serial
                .load(SeqCst)
                .saturating_add(RESERVED_NUMBERS),
            time_micros: self.now_micros(),
            last_file: self.tables.last_file(),
            ..layout.counters
        }
    }

    pub(crate) fn commit_edit(
        &self,
        writer: &Writer<R>,
        manifest: &mut Manifest,
        edit: Edit,
    ) -> Result<()> {
        writer.check()?;
        let counters = edit.counters;
        let touched: BTreeSet<_> = edit.changes.iter().filter_map(Change::keyspace).collect();
        let mut commit = || {
            manifest.commit(edit.clone())?;
            touched
                .iter()
                .try_for_each(|id| self.publish(writer, manifest.layout(), *id))
        };
        commit().map_err(|cause| writer.stop(cause))?;
        writer
            .numbers
            .reserved_lsn
            .store(counters.reserved_lsn.0, SeqCst);
        writer
            .numbers
            .reserved_serial
            .store(counters.reserved_serial, SeqCst);
        if !touched.is_empty() {
            writer.upkeep.reconsider();
        }
        Ok(())
    }

    fn publish(&self, writer: &Writer<R>, layout: &Layout, id: KeyspaceId) -> Result<()> {
        let meta = layout.keyspaces.get(&id);
        let Some(keyspace) = self.keyspace(id) else {
            if let Some(meta) = meta {
                let keyspace =
                    Keyspace::new(id, Arc::new(Version::build(meta, None, &self.tables)?));
                self.keyspaces.write().insert(id, Arc::new(keyspace));
            }
            return Ok(());
        };
        let tail = writer.tail.lock();
        let old = keyspace.version.load_full();
        let new = Arc::new(match meta {
            Some(meta) => Version::build(meta, Some(&old), &self.tables)?,
            None => old.with_trees(Vec::new()),
        });
        if new.rules.index_id() != old.rules.index_id() {
            new.memtables().for_each(|memtable| memtable.seal());
        }
        keyspace.version.store(new.clone());
        // Freeing a memtable takes a while, so `old` outlives the commit lock.
        drop(tail);

        let kept: HashSet<_> = new.memtables().map(Arc::as_ptr).collect();
        old.memtables()
            .filter(|memtable| !kept.contains(&Arc::as_ptr(memtable)))
            .for_each(|gone| gone.account.close());
        writer.room.notify(usize::MAX);
        if meta.is_none() {
            self.keyspaces.write().remove(&id);
            keyspace.changed.notify(usize::MAX);
        }
        Ok(())
    }

    /// Like [`Engine::edit`], and in the same edit lets go of the log that `plan` makes needless.
    pub(crate) fn edit_and_trim_log(
        &self,
        writer: &Writer<R>,
        plan: impl FnOnce(&Layout) -> Vec<Change>,
    ) -> Result<()> {
        let mut needed = LogMark::default();
        let mut retired = Vec::new();
        self.edit(writer, |layout| {
            let mut changes = plan(layout);
            needed = self.oldest_needed(writer, &changes);
            let (old, kept) = layout
                .segments
                .iter()
                .partition(|segment| segment.id < needed.segment);
            retired = old;
            changes.push(Change::SetSegments(kept));
            changes
        })?;
        writer
            .numbers
            .log_needed_bytes
            .fetch_max(needed.total_bytes, SeqCst);
        writer.room.notify(usize::MAX);
        writer
            .segments
            .lock()
            .retire(retired.iter().map(|segment| segment.id));
        Ok(())
    }

    fn oldest_needed(&self, writer: &Writer<R>, changes: &[Change]) -> LogMark {
        let flushed: HashMap<_, _> = (changes.iter())
            .filter_map(|change| match change {
                Change::SetTree(keyspace, tree) => Some(((*keyspace, tree.id), tree.flushed_lsn)),
                _ => None,
            })
            .collect();
        // The end is read first: a memtable that the walk below misses begins after it.
        let mut oldest = writer.tail.lock().mark;
        for keyspace in self.keyspaces() {
            for tree in &keyspace.version.load().trees {
                let flushed_lsn = flushed.get(&(keyspace.id(), tree.meta.id));
                let unflushed = tree
                    .memtables
                    .iter()
                    .filter(|memtable| Some(&memtable.last_lsn()) > flushed_lsn);
                oldest = unflushed
                    .map(|memtable| memtable.log_mark)
                    .fold(oldest, LogMark::min);
            }
        }
        oldest
    }
}

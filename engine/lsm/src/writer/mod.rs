//! The writer: puts together the parts that change a store.

mod close;
mod open;
mod tasks;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use lumbung_wal::Segment;
use parking_lot::Mutex;

use crate::archive::Archiver;
use crate::catalog::CatalogTransaction;
use crate::commit::CommitPipeline;
use crate::compaction::Compactor;
use crate::context::Context;
use crate::definition::Definition;
use crate::disk::{FileName, Lock};
use crate::entry::Stamp;
use crate::error::{Error, Result};
use crate::flush::Flusher;
use crate::garbage::{GarbageCollector, UnusedTables};
use crate::manifest::ManifestWriter;
use crate::options::Background;
use crate::scheduler::Scheduler;
use crate::split::Splitter;
use crate::version::Keyspace;
use crate::version_set::VersionSet;
use crate::wal::{SegmentFile, Segments, Transaction};
use crate::write_stall::WriteStall;

/// How often idle tasks look for what only time brings: expired rows, and files that readers let go.
pub(crate) const IDLE_CHECK: Duration = Duration::from_secs(1);

pub(crate) struct Writer<D: Definition> {
    pub(crate) context: Arc<Context<D>>,
    pub(crate) pipeline: Arc<CommitPipeline<D>>,
    pub(crate) versions: Arc<VersionSet<D>>,
    garbage: Arc<GarbageCollector<D>>,
    pub(crate) flusher: Arc<Flusher<D>>,
    pub(crate) stall: WriteStall<D>,
    pub(crate) splitter: Splitter<D>,
    compactor: Compactor<D>,
    pub(crate) scheduler: Scheduler,
    pub(crate) archiver: OnceLock<Arc<Archiver<D>>>,
    /// The bytes of the WAL that the recovery read.
    pub(crate) recovered_bytes: u64,
    /// The lock on the store's directory. Held through closing, and then dropped.
    lock: Mutex<Option<Lock>>,
}

impl<D: Definition> Writer<D> {
    /// Puts the parts together. No task runs yet.
    pub(crate) fn assemble(
        context: Arc<Context<D>>,
        lock: Lock,
        pipeline: CommitPipeline<D>,
        manifest: ManifestWriter,
        (unused, segments): (UnusedTables, Segments),
    ) -> Arc<Self> {
        let pipeline = Arc::new(pipeline);
        let versions = Arc::new(VersionSet::new(context.clone(), pipeline.clone(), manifest));
        let garbage = Arc::new(GarbageCollector::new(
            context.clone(),
            pipeline.clone(),
            unused,
            segments,
        ));
        let flusher = Arc::new(Flusher::new(
            context.clone(),
            pipeline.clone(),
            versions.clone(),
            garbage.clone(),
        ));
        Arc::new(Self {
            stall: WriteStall {
                context: context.clone(),
                pipeline: pipeline.clone(),
                flusher: flusher.clone(),
            },
            splitter: Splitter::new(context.clone(), versions.clone(), flusher.clone()),
            compactor: Compactor::new(context.clone(), pipeline.clone(), versions.clone()),
            scheduler: Scheduler::new(context.options.background == Background::Threads),
            archiver: OnceLock::new(),
            recovered_bytes: pipeline.controller.wal_end_bytes(),
            lock: Mutex::new(Some(lock)),
            context,
            pipeline,
            versions,
            garbage,
            flusher,
        })
    }

    /// Commits a transaction, after any write stall.
    pub(crate) fn commit(
        &self,
        keyspaces: &[&Keyspace<D>],
        parts: impl AsRef<[Transaction]> + IntoIterator<Item = Transaction>,
    ) -> Result<Stamp> {
        (keyspaces.iter().zip(parts.as_ref()))
            .try_for_each(|(keyspace, part)| self.stall.admit(keyspace, part))?;
        self.versions.reserve_lsns()?;
        let may_block = parts.as_ref().iter().any(|part| self.stall.may_block(part));
        let record = match self.pipeline.commit(keyspaces, parts) {
            // An unsynced write to an expiring row holds back the expiry time. Sync it, so that the
            // caller's next try sees the row as expired. An async caller's next try is on a pool's thread.
            Err(Error::Expired) if may_block => {
                return self.pipeline.sync().and(Err(Error::Expired));
            }
            committed => committed?,
        };
        for (keyspace, part) in keyspaces.iter().zip(record.parts()) {
            keyspace.changed.notify(usize::MAX);
            if let Some((row, _)) = part.hinted_rows().next()
                && let Some(tree) = keyspace.version.load().tree_of(row.key)
                && let Some(memtable) = tree.active_memtable()
            {
                memtable.index_if_behind();
            }
        }
        Ok(record.stamp)
    }

    pub(crate) fn alter<T, E: From<Error>>(
        &self,
        plan: impl FnOnce(&mut CatalogTransaction<'_, D>) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let (planned, drops_keyspace) = self.versions.alter(plan)?;
        // The drop has happened, whatever becomes of its clean-up.
        if drops_keyspace && let Err(error) = self.give_back_space() {
            tracing::warn!(%error, "the files of a dropped keyspace will be removed later");
        }
        Ok(planned)
    }

    fn give_back_space(&self) -> Result<()> {
        let retired = self.versions.edit_and_trim_wal(|_| Vec::new())?;
        self.garbage.give_back(retired)
    }

    /// Flushes everything, and returns once no background work is left to do.
    pub(crate) fn settle(&self) -> Result<()> {
        self.flusher.flush_all()?;
        self.compactor.retry_now();
        loop {
            while self.scheduler.step()? {}
            // What a thread is finishing may make more work.
            self.scheduler.wait_for_running_steps();
            if !self.scheduler.step()? && self.compactor.is_idle()? {
                return Ok(());
            }
        }
    }

    /// Merges all runs of each tree of `keyspaces`, and replaces the WAL and the manifest, so that no
    /// file keeps a row that is no longer needed.
    pub(crate) fn compact_fully(&self, keyspaces: &[Arc<Keyspace<D>>]) -> Result<()> {
        let _erasing = self.context.resources.tables.erasing.read();
        self.replace_wal()?;
        self.compactor.retry_now();
        for keyspace in keyspaces {
            // A split puts trees with higher numbers in the place of one.
            let mut done = None;
            let next = |done| {
                let version = keyspace.version.load();
                (version.trees.iter().map(|tree| tree.meta.id))
                    .filter(|id| Some(*id) > done)
                    .min()
            };
            while let Some(id) = next(done) {
                self.compactor.request(keyspace.id(), id);
                let is_requested = || match keyspace.version.load().tree(id) {
                    Some(tree) => self.compactor.is_requested(keyspace.id(), tree),
                    None => Ok(false),
                };
                while self.pipeline.check().and_then(|()| is_requested())? {
                    // A failure is the request's only if `is_requested` says so.
                    if !matches!(self.compact(), Ok(true)) {
                        self.scheduler.wait_for_running_steps();
                    }
                }
                done = Some(id);
            }
        }
        // Old edits name the first and last keys of tables that are gone.
        self.versions.rewrite_manifest()?;
        let dir = &self.context.dir;
        let mut torn = dir
            .list()?
            .into_iter()
            .filter(|name| matches!(name, FileName::Torn(_)));
        torn.try_for_each(|name| dir.remove(name))?;
        self.scheduler.wait_for_running_steps();
        // A flush on a caller's thread may hold the old runs, and would inherit their dictionary.
        self.flusher.exclusively(|| ());
        self.garbage.collect()
    }

    /// Goes on in a segment that has never been used, and flushes all that the others hold.
    fn replace_wal(&self) -> Result<()> {
        let mut segments = self.garbage.segments.lock();
        segments.stop_recycling();
        segments.shrink();
        let fresh = self.list_new_segment(&mut segments)?;
        self.pipeline.rotate_to(fresh)?;
        drop(segments);
        self.flusher.flush_all()
    }

    /// Stops all writes if a cluster's log has ended with `error`.
    pub(crate) fn stop_if_deposed(&self, error: Error) -> Error {
        let log = self.context.log_writer.get();
        match log.is_some_and(|log| log.progress().failure.is_some()) {
            true => self.pipeline.stop(error),
            false => error,
        }
    }

    fn list_new_segment(&self, segments: &mut Segments) -> Result<Segment<SegmentFile>> {
        self.pipeline.restore_reserve()?;
        let segment = segments.prepare()?;
        let id = segment.header.id;
        (self.versions.add_segment(id)).inspect_err(|_| segments.retire([id]))?;
        Ok(segment)
    }

    fn compact(&self) -> Result<bool> {
        let worked = self.compactor.step();
        if matches!(worked, Ok(false)) {
            return worked;
        }
        // The inputs are garbage now or, after a failure, the outputs.
        let collected = self.garbage.collect();
        worked.and_then(|worked| collected.map(|()| worked))
    }
}

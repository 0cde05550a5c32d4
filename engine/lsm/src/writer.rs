//! The writer: recovers a store, and puts together the parts that change it.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use lumbung_wal::{Position, Segment};
use parking_lot::Mutex;

use crate::archive::{Archiver, Origin};
use crate::bucket::Prefix;
use crate::catalog::CatalogTransaction;
use crate::commit::{CommitPipeline, RESERVED_NUMBERS};
use crate::compaction::{Compactor, Limits};
use crate::context::Context;
use crate::definition::Definition;
use crate::disk::{FileName, Lock, SpaceReserve};
use crate::entry::Stamp;
use crate::error::{Error, Result};
use crate::flush::Flusher;
use crate::garbage::{GarbageCollector, UnusedTables};
use crate::ids::Lsn;
use crate::manifest::{
    Change, Identity, ManifestState, ManifestWriter, SegmentMeta, Watermarks, read_state,
};
use crate::options::{Background, Durability};
use crate::recovery::Replay;
use crate::repair::{keep_torn_segments, refuse_newer_tables, resume_clock, rewrite_unsynced};
use crate::scheduler::{Scheduler, Task, Wakeup};
use crate::split::Splitter;
use crate::version::Keyspace;
use crate::version_set::VersionSet;
use crate::wal::{SegmentFile, Segments, Transaction};
use crate::write_stall::WriteStall;

/// How often idle tasks look for what only time brings: expired rows, and files that readers let go.
pub(crate) const IDLE_CHECK: Duration = Duration::from_secs(1);
const RELAXED_SYNC: Duration = Duration::from_millis(200);
/// Closing merges runs up to this size, and gives back the space of dead rows a table at a time.
const CLOSING_JOB_BYTES_MAX: u64 = 8 << 20;
const CLOSING_STEPS_MAX: usize = 64;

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
    /// Recovers the store, and starts its background tasks. No stored file is changed until all
    /// of the manifest and the WAL has been read.
    pub(crate) fn open(context: Arc<Context<D>>) -> Result<Arc<Self>> {
        let (dir, options) = (&context.dir, &context.options);
        let lock = dir.lock_for_writing()?;
        let names = dir.list()?;
        let new_identity = || Identity::new(dir, context.clock().now_micros(), 0);
        if names.contains(&FileName::Manifest) {
            // It may come from a process that died before its name was durable.
            dir.sync()?;
        } else {
            // The manifest comes first: other files without one mean that it was lost.
            let state = ManifestState {
                identity: new_identity()?,
                ..ManifestState::default()
            };
            ManifestWriter::create(dir, state, 0)?;
        }
        let (mut stored, file) = read_state(dir)?;
        if file.is_version_1() {
            stored.identity.secret = new_identity()?.secret;
        }
        refuse_newer_tables(dir, &stored)?;
        let mut replay = Replay::new();
        replay.rebase(&context, &stored)?;
        let end = replay.read_wal(&context)?;

        let reserve = SpaceReserve::new(
            dir.clone(),
            options.reserve_bytes(replay.state.estimate_bytes()),
        );
        if let Err(error) = reserve.restore() {
            tracing::warn!(%error, "the disk is too full to write; until there is room, only deletes are taken");
        }
        rewrite_unsynced(dir, &stored, &end)?;
        end.warn_if_torn(&context);
        reserve.spend(|| keep_torn_segments(dir, &end))?;
        dir.touch(FileName::WalLock)?;
        // Tables that no tree uses are left of unfinished work, and become garbage.
        let tables = &context.resources.tables;
        (names.iter().filter_map(FileName::table)).for_each(|id| drop(tables.get(id)));
        tables.observe(stored.watermarks.last_file);
        let unused = UnusedTables::open(tables, &names)?;

        // The old tail may hold frames from beyond a torn write, so the WAL goes on in a new segment.
        let present = BTreeSet::from_iter(names.iter().filter_map(FileName::segment));
        let last_segment = present
            .iter()
            .fold(stored.watermarks.last_segment, |a, b| a.max(*b));
        let mut segments = Segments::new(
            dir.clone(),
            options,
            stored.identity.store_id,
            last_segment.saturating_add(1),
        );
        segments.retire(&present - &end.segments.iter().map(|segment| segment.id).collect());
        let first = reserve.spend(|| {
            if !reserve.is_held() {
                segments.shrink();
            }
            segments.prepare()
        })?;

        let recovered_lsn = replay.last_lsn();
        let lsn = resume_clock(&context, &mut replay)?;
        let Replay {
            mut state,
            keyspaces,
            wal_bytes,
            ..
        } = replay;
        let start = Position::start_of(first.header.id);
        state.segments = [
            &end.segments[..],
            &[SegmentMeta {
                id: start.segment,
                end: None,
            }],
        ]
        .concat();
        state.watermarks = Watermarks {
            synced_lsn: lsn,
            catalog_lsn: lsn,
            reserved_lsn: Lsn(lsn.0 + RESERVED_NUMBERS),
            reserved_serial: state.watermarks.reserved_serial + RESERVED_NUMBERS,
            wal_synced: (start.segment, start.offset),
            last_file: tables.last_file(),
            last_segment: start.segment,
            clock: context.clock().state(),
            unarchived_after: state.watermarks.unarchived_after.or(Some(recovered_lsn)),
        };
        let manifest = reserve
            .spend(|| ManifestWriter::create(dir, state.clone(), options.manifest_bytes_min()))?;
        context.adopt(&state);
        *context.keyspaces.write() = keyspaces;

        let marks = &state.watermarks;
        let pipeline = CommitPipeline::new(context.clone(), reserve, first, marks, wal_bytes);
        let writer = Self::assemble(context, lock, pipeline, manifest, (unused, segments));
        (writer.start_archiver(recovered_lsn))
            .and_then(|()| writer.start_tasks())
            .inspect_err(|_| _ = writer.close(Vec::new))?;
        Ok(writer)
    }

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

    /// Flushes everything and lets go of the store. `changes` go into the last manifest edit.
    pub(crate) fn close(&self, changes: impl FnOnce() -> Vec<Change>) -> Result<()> {
        let mut lock = self.lock.lock();
        if lock.is_none() {
            return Ok(());
        }
        self.pipeline.begin_closing();
        let log = self.context.log_writer.get();
        log.inspect(|log| log.stop_retrying());
        self.compactor.is_cancelled.store(true, SeqCst);
        self.scheduler.stop();
        self.compactor.is_cancelled.store(false, SeqCst);
        let result = self.pipeline.sync().and_then(|()| match log {
            // The next writer has the memtables too, and is waiting.
            Some(_) => Ok(()),
            None => self.flush_and_close(changes),
        });
        let result = result.and(self.close_archiver());
        self.pipeline.stop(Error::Closed);
        // Handles may live on, and on Windows their open files would be in the next writer's way.
        self.garbage.segments.lock().close_files();
        self.versions.close_file();
        *lock = None;
        result
    }

    /// The WAL has every write by now, so only a failure of unknown outcome is an error.
    fn flush_and_close(&self, changes: impl FnOnce() -> Vec<Change>) -> Result<()> {
        let unless_stopped = |result: Result<()>| {
            self.pipeline.check()?;
            let log =
                |error: &Error| tracing::warn!(%error, "closing leaves work for the next opening");
            Ok::<_, Error>(result.inspect_err(log).is_ok())
        };
        let is_flushed = unless_stopped(self.flusher.flush_all())?;
        unless_stopped(self.compact_briefly())?;
        // Closed before they are removed, or Windows would keep them.
        self.garbage.segments.lock().close_files();
        let closed = self
            .versions
            .close(changes(), is_flushed)
            .and_then(|retired| self.garbage.give_back(retired));
        unless_stopped(closed).map(drop)
    }

    /// Without this, a store that is only ever open briefly would never compact.
    fn compact_briefly(&self) -> Result<()> {
        let limits = Limits {
            reclaiming_bytes: self
                .context
                .options
                .table_bytes_max()
                .max(CLOSING_JOB_BYTES_MAX),
            other_bytes: CLOSING_JOB_BYTES_MAX,
        };
        self.compactor.start_over(limits);
        let written_bytes = || self.context.counters.lock().compacted_bytes;
        let bytes_max = written_bytes() + limits.reclaiming_bytes;
        let steps = (0..CLOSING_STEPS_MAX).take_while(|_| written_bytes() < bytes_max);
        let result = (steps
            .map(|_| self.compact())
            .take_while(|step| !matches!(step, Ok(false))))
        .try_for_each(|step| step.map(drop));
        self.compactor.start_over(limits);
        result
    }

    fn start_archiver(&self, recovered_lsn: Lsn) -> Result<()> {
        let (context, options) = (&self.context, &self.context.options);
        let Some((archive, unshipped)) = options.archive.as_ref().zip(context.unshipped.clone())
        else {
            return Ok(());
        };
        let origin = Origin {
            context: context.clone(),
            pipeline: self.pipeline.clone(),
            versions: self.versions.clone(),
            flusher: self.flusher.clone(),
            unshipped,
        };
        let prefix = Prefix::new(archive.bucket.clone(), options);
        let archiver = Archiver::open(origin, prefix, archive.retention, recovered_lsn)?;
        _ = self.archiver.set(archiver);
        Ok(())
    }

    fn close_archiver(&self) -> Result<()> {
        self.archiver.get().map_or(Ok(()), |archiver| {
            let closed = archiver.close();
            // The tables that it held. What stays goes at the next opening.
            _ = self.garbage.collect();
            closed
        })
    }

    pub(crate) fn start_tasks(self: &Arc<Self>) -> Result<()> {
        let (options, pipeline) = (&self.context.options, &self.pipeline);
        if options.background == Background::Threads {
            let interval = match options.durability {
                Durability::Relaxed => RELAXED_SYNC,
                Durability::Durable => IDLE_CHECK,
            };
            let sync = |writer: &Self| writer.pipeline.sync().map(|()| false);
            self.add_task("sync", 1, interval, pipeline.wake_sync.clone(), sync)?;
        }
        self.add_task("clock", 1, IDLE_CHECK, Wakeup::default(), Self::keep_time)?;
        self.add_task(
            "wal",
            1,
            IDLE_CHECK,
            pipeline.wake_segments.clone(),
            Self::add_spare_segment,
        )?;
        self.add_task(
            "flush",
            1,
            IDLE_CHECK,
            self.context.resources.wake.flush.clone(),
            Self::flush_or_split,
        )?;
        let (threads, wakeup) = (
            options.compaction_threads(),
            self.context.resources.wake.compaction.clone(),
        );
        self.add_task("compact", threads, IDLE_CHECK, wakeup, Self::compact)
    }

    /// Adds a task of the caller's.
    pub(crate) fn add_periodic_task(
        self: &Arc<Self>,
        step: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Result<()> {
        self.add_task("periodic", 1, IDLE_CHECK, Wakeup::default(), move |_| {
            Ok(step())
        })
    }

    /// A step that fails is tried again later. One that panics has broken an invariant, and stops all writes.
    pub(crate) fn add_task(
        self: &Arc<Self>,
        name: &'static str,
        threads: usize,
        interval: Duration,
        wakeup: Wakeup,
        step: impl Fn(&Self) -> Result<bool> + Send + Sync + 'static,
    ) -> Result<()> {
        let writer = self.clone();
        let step = Box::new(move || {
            writer.pipeline.check()?;
            let panicked = |_| {
                Err(writer
                    .pipeline
                    .stop(Error::Internal(format!("the task {name:?} panicked"))))
            };
            let stepped = catch_unwind(AssertUnwindSafe(|| step(&writer))).unwrap_or_else(panicked);
            if stepped
                .as_ref()
                .is_err_and(|error| !matches!(error, Error::Closed))
            {
                writer.context.counters.lock().background_errors += 1;
            }
            stepped
        });
        let task = Task {
            name,
            threads,
            interval,
            wakeup,
            step,
        };
        self.scheduler.add(task, &self.context.dir.root())
    }

    /// Notices a removed directory, follows a lasting jump of the wall clock, and renews the lease on the time.
    pub(crate) fn keep_time(&self) -> Result<bool> {
        self.versions.check_in_place()?;
        let (clock, log) = (self.context.clock(), self.context.log_writer.get());
        if let Some(offset_micros) = clock.lasting_jump() {
            match log.map(|log| log.prefix.check_clock(&*self.context.options.clock)) {
                Some(Err(skew @ Error::ClockSkew(..))) => return Err(self.pipeline.stop(skew)),
                checked => checked.transpose()?,
            };
            let seconds = (offset_micros - clock.state().offset_micros) as f64 / 1e6;
            match seconds > 0.0 {
                true => self.versions.step_clock_forward(offset_micros)?,
                false => self.versions.step_clock_back(offset_micros)?,
            }
            tracing::warn!(
                seconds,
                "the store's time has followed a jump of the wall clock"
            );
            return Ok(true);
        }
        let can_expire = |keyspace: &Arc<Keyspace<D>>| keyspace.definition().can_expire();
        let needs_lease = log.is_none() && self.context.keyspaces().iter().any(can_expire);
        Ok(needs_lease && self.pipeline.renew_lease()?)
    }

    /// Stops all writes if a cluster's log has ended with `error`.
    pub(crate) fn stop_if_deposed(&self, error: Error) -> Error {
        let log = self.context.log_writer.get();
        match log.is_some_and(|log| log.progress().failure.is_some()) {
            true => self.pipeline.stop(error),
            false => error,
        }
    }

    fn add_spare_segment(&self) -> Result<bool> {
        let mut segments = self.garbage.segments.lock();
        if !self.pipeline.wal.wants_spare() {
            return Ok(false);
        }
        let spare = self.list_new_segment(&mut segments)?;
        self.pipeline.wal.add_spare(spare);
        Ok(true)
    }

    fn list_new_segment(&self, segments: &mut Segments) -> Result<Segment<SegmentFile>> {
        self.pipeline.restore_reserve()?;
        let segment = segments.prepare()?;
        let id = segment.header.id;
        (self.versions.add_segment(id)).inspect_err(|_| segments.retire([id]))?;
        Ok(segment)
    }

    fn flush_or_split(&self) -> Result<bool> {
        // Splits come first, or a steady load that keeps flushes due would put them off for ever.
        let worked = self
            .splitter
            .step()
            .and_then(|split| Ok(split || self.flusher.step()?));
        let collected = self.garbage.collect();
        worked.and_then(|worked| collected.map(|()| worked))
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

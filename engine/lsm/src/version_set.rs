//! The version set: commits edits to the manifest, and then publishes the versions that they make.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use lumbung_wal::SegmentId;
use parking_lot::Mutex;

use crate::catalog::CatalogTransaction;
use crate::commit::{CommitPipeline, RESERVED_NUMBERS};
use crate::context::Context;
use crate::definition::{ClockStep, Definition};
use crate::entry::Stamp;
use crate::error::{Error, Result};
use crate::ids::{KeyspaceId, Lsn};
use crate::manifest::{
    Change, Edit, ManifestState, ManifestWriter, SegmentMeta, StagedEdit, Watermarks,
};
use crate::store_clock::StoreClock;
use crate::version::{Keyspace, Version};
use crate::wal::{Record, WalMark};

pub(crate) struct VersionSet<D: Definition> {
    context: Arc<Context<D>>,
    pipeline: Arc<CommitPipeline<D>>,
    /// Held from the planning of an edit until its versions are published.
    manifest: Mutex<ManifestWriter>,
    last_serial: AtomicU64,
    reserved_serial: AtomicU64,
    /// Raised each time that a keyspace's tables or definition change.
    generation: AtomicU64,
}

impl<D: Definition> VersionSet<D> {
    pub(crate) fn new(
        context: Arc<Context<D>>,
        pipeline: Arc<CommitPipeline<D>>,
        manifest: ManifestWriter,
    ) -> Self {
        let reserved_serial = manifest.state().watermarks.reserved_serial;
        Self {
            context,
            pipeline,
            manifest: Mutex::new(manifest),
            last_serial: AtomicU64::new(reserved_serial - RESERVED_NUMBERS),
            reserved_serial: AtomicU64::new(reserved_serial),
            generation: AtomicU64::new(0),
        }
    }

    pub(crate) fn generation(&self) -> u64 {
        self.generation.load(SeqCst)
    }

    /// Lends the state. Until `borrower` returns, no keyspace's definition or tables change.
    pub(crate) fn with_state<T>(&self, borrower: impl FnOnce(&ManifestState) -> T) -> T {
        borrower(self.manifest.lock().state())
    }

    /// Stops all writes if the store's directory has been removed.
    pub(crate) fn check_in_place(&self) -> Result<()> {
        let checked = self
            .manifest
            .try_lock()
            .map(|manifest| manifest.check_in_place());
        self.pipeline.or_stop(|| checked.unwrap_or(Ok(())))
    }

    /// A number that this store has never given out, even before a crash.
    pub(crate) fn next_serial(&self) -> Result<u64> {
        let serial = self.last_serial.fetch_add(1, SeqCst).wrapping_add(1);
        if serial > self.reserved_serial.load(SeqCst) {
            self.edit(|_| Ok(Vec::new()))?;
        }
        Ok(serial)
    }

    /// Reserves more LSNs if few are left. The caller must not hold the manifest's lock.
    pub(crate) fn reserve_lsns(&self) -> Result<()> {
        let needs_more = || {
            self.pipeline
                .needs_reserved_lsns(self.pipeline.visible_lsn())
        };
        if needs_more() {
            let mut manifest = self.manifest.lock();
            if needs_more() {
                self.commit(&mut manifest, Vec::new(), |_| {})?;
            }
        }
        Ok(())
    }

    /// Commits the changes that `plan` makes of the current state.
    pub(crate) fn edit(
        &self,
        plan: impl FnOnce(&ManifestState) -> Result<Vec<Change>>,
    ) -> Result<()> {
        let mut manifest = self.manifest.lock();
        let changes = plan(manifest.state())?;
        self.commit(&mut manifest, changes, |_| {})
    }

    /// Like [`VersionSet::edit`], and in the same edit lets go of the WAL segments that no memtable
    /// needs after it. Returns those.
    pub(crate) fn edit_and_trim_wal(
        &self,
        plan: impl FnOnce(&ManifestState) -> Vec<Change>,
    ) -> Result<Vec<SegmentId>> {
        let mut manifest = self.manifest.lock();
        let mut changes = plan(manifest.state());
        let needed = self.oldest_needed(&changes);
        // The segment that the WAL is still to sync stays too.
        let first = needed.segment.min(self.pipeline.synced().1.segment);
        let segments = manifest.state().segments.iter();
        let (retired, kept): (Vec<SegmentMeta>, _) =
            segments.partition(|segment| segment.id < first);
        changes.extend((!retired.is_empty()).then_some(Change::SetSegments(kept)));
        self.commit(&mut manifest, changes, |_| {})?;
        self.pipeline
            .controller
            .note_wal_trimmed(needed.total_bytes);
        Ok(retired.iter().map(|segment| segment.id).collect())
    }

    /// Where the oldest memtable begins that `changes` do not flush.
    fn oldest_needed(&self, changes: &[Change]) -> WalMark {
        let flushed =
            HashMap::<_, _>::from_iter(changes.iter().filter_map(|change| match change {
                Change::AddRuns {
                    keyspace,
                    tree,
                    flushed_lsn,
                    ..
                } => Some(((*keyspace, *tree), *flushed_lsn)),
                _ => None,
            }));
        // The end is read first: a memtable that the walk below misses begins after it.
        let mut oldest = self.pipeline.between_commits(|_, end| end);
        for keyspace in self.context.keyspaces() {
            for tree in &keyspace.version.load().trees {
                let flushed_lsn = flushed.get(&(keyspace.id(), tree.meta.id));
                let unflushed = (tree.memtables.iter())
                    .filter(|memtable| Some(&memtable.last_lsn()) > flushed_lsn);
                oldest = unflushed
                    .map(|memtable| memtable.wal_mark)
                    .fold(oldest, WalMark::min);
            }
        }
        oldest
    }

    /// Replaces the manifest by one that holds only the present state.
    pub(crate) fn rewrite_manifest(&self) -> Result<()> {
        let mut manifest = self.manifest.lock();
        self.pipeline.check()?;
        manifest.rewrite()
    }

    /// Takes note that the continuous backup gets every transaction from now on.
    pub(crate) fn note_archived(&self) -> Result<()> {
        let manifest = &mut self.manifest.lock();
        self.commit(manifest, Vec::new(), |marks| marks.unarchived_after = None)
    }

    /// Lists a new segment. That comes before its use, so that its loss cannot go unnoticed.
    pub(crate) fn add_segment(&self, id: SegmentId) -> Result<()> {
        let mut manifest = self.manifest.lock();
        let segments = [
            &manifest.state().segments[..],
            &[SegmentMeta { id, end: None }],
        ]
        .concat();
        self.commit(
            &mut manifest,
            vec![Change::SetSegments(segments)],
            |marks| marks.last_segment = id,
        )
    }

    /// The last edit of a writer, which gives back the numbers that it has not used. If every
    /// memtable is flushed it ends the WAL, and returns its segments.
    pub(crate) fn close(
        &self,
        mut changes: Vec<Change>,
        is_flushed: bool,
    ) -> Result<Vec<SegmentId>> {
        let mut manifest = self.manifest.lock();
        let segments = manifest.state().segments.iter().filter(|_| is_flushed);
        let retired = segments.map(|segment| segment.id).collect();
        changes.extend(is_flushed.then_some(Change::SetSegments(Vec::new())));
        self.commit(&mut manifest, changes, |marks| {
            marks.reserved_lsn = marks.synced_lsn;
            marks.reserved_serial = self.last_serial.load(SeqCst);
            marks.clock = self.context.clock().final_state();
        })?;
        Ok(retired)
    }

    /// Closes the manifest's file. Writes must have stopped, or the next edit would open it again.
    pub(crate) fn close_file(&self) {
        self.manifest.lock().close();
    }

    /// Commits the catalog transaction that `plan` gathers, unless that fails. Returns its value,
    /// and whether it drops a keyspace.
    pub(crate) fn alter<T, E: From<Error>>(
        &self,
        plan: impl FnOnce(&mut CatalogTransaction<'_, D>) -> std::result::Result<T, E>,
    ) -> std::result::Result<(T, bool), E> {
        self.reserve_lsns()?;
        let mut manifest = self.manifest.lock();
        let (paused, clock) = (self.pipeline.pause()?, self.context.clock());
        let _frozen = FrozenExpiry::new(clock);
        let keyspaces = self.context.keyspaces.read();
        let mut transaction = CatalogTransaction {
            keyspaces: &keyspaces,
            stamp: Stamp {
                lsn: paused.lsn,
                time_micros: clock.now_micros(),
            },
            last_id: manifest.state().last_catalog_id,
            changes: Vec::new(),
        };
        let planned = plan(&mut transaction)?;
        let CatalogTransaction { stamp, changes, .. } = transaction;
        drop(keyspaces);
        let drops = changes
            .iter()
            .any(|change| matches!(change, Change::DropKeyspace(_)));
        let only_drops = (changes.iter())
            .all(|change| matches!(change, Change::DropKeyspace(_) | Change::DropRecord(_)));
        let record = Record::of_catalog(stamp, &changes)?;
        // Staged first, so that a full disk refuses the transaction before the WAL has it.
        let staged = self.stage(&mut manifest, changes, |marks| {
            (marks.synced_lsn, marks.catalog_lsn) = (stamp.lsn, stamp.lsn);
        })?;
        paused.append(&record, only_drops)?;
        drop(paused);
        self.pipeline.sync_through(stamp.lsn)?;
        self.finish(&mut manifest, &staged)?;
        Ok((planned, drops))
    }

    /// Makes the store's time the monotonic clock's plus `offset_micros`, which is later than now.
    pub(crate) fn step_clock_forward(&self, offset_micros: i64) -> Result<()> {
        let (mut manifest, clock) = (self.manifest.lock(), self.context.clock());
        // The manifest comes first, so that no one sees a time beyond the lease.
        self.commit(&mut manifest, Vec::new(), |marks| {
            marks.clock = clock.state_at(offset_micros)
        })?;
        clock.set_offset(offset_micros);
        Ok(())
    }

    /// Like [`VersionSet::step_clock_forward`], to an earlier time. One catalog transaction gives
    /// each keyspace a definition under which its expired rows stay expired.
    pub(crate) fn step_clock_back(&self, offset_micros: i64) -> Result<()> {
        self.reserve_lsns()?;
        let (mut manifest, clock) = (self.manifest.lock(), self.context.clock());
        // Commits wait to the end, so that exactly the rows below this LSN have the old times.
        let paused = self.pipeline.pause()?;
        let frozen = FrozenExpiry::new(clock);
        let (lsn, state) = (paused.lsn, clock.state_at(offset_micros));
        let time_micros = state.time_micros;
        let step = ClockStep {
            lsn,
            expired_through_micros: frozen.at_micros,
            time_micros,
        };
        let changes = clock_step_changes(step, &self.context.keyspaces());
        let record = Record::of_catalog(Stamp { lsn, time_micros }, &changes)?;
        let staged = self.stage(&mut manifest, changes, |marks| {
            (marks.synced_lsn, marks.catalog_lsn, marks.clock) = (lsn, lsn, state);
        })?;
        paused.append(&record, true)?;
        self.pipeline.sync_through(lsn)?;
        self.finish(&mut manifest, &staged)?;
        self.context.adopt(manifest.state());
        clock.set_offset(offset_micros);
        clock.restart_expiry();
        Ok(())
    }

    fn commit(
        &self,
        manifest: &mut ManifestWriter,
        changes: Vec<Change>,
        adjust: impl FnOnce(&mut Watermarks),
    ) -> Result<()> {
        let staged = self.stage(manifest, changes, adjust)?;
        self.finish(manifest, &staged)
    }

    /// Writes an edit with the present watermarks, as `adjust` leaves them. After an error the store goes on.
    fn stage(
        &self,
        manifest: &mut ManifestWriter,
        changes: Vec<Change>,
        adjust: impl FnOnce(&mut Watermarks),
    ) -> Result<StagedEdit> {
        self.pipeline.check()?;
        let (synced_lsn, synced) = self.pipeline.synced();
        let last_lsn = self.pipeline.between_commits(|lsn, _| lsn);
        let mut watermarks = Watermarks {
            synced_lsn,
            reserved_lsn: Lsn(last_lsn.0.saturating_add(RESERVED_NUMBERS)),
            reserved_serial: self
                .last_serial
                .load(SeqCst)
                .saturating_add(RESERVED_NUMBERS),
            wal_synced: (synced.segment, synced.offset),
            last_file: self.context.resources.tables.last_file(),
            clock: self.context.clock().state(),
            ..manifest.state().watermarks
        };
        adjust(&mut watermarks);
        let edit = Edit {
            watermarks,
            changes,
        };
        let reserve = &self.pipeline.reserve;
        reserve.resize(
            self.context
                .options
                .reserve_bytes(manifest.state().estimate_bytes()),
        );
        reserve.spend(|| manifest.stage(edit.clone()))
    }

    /// Commits a staged edit and publishes it. An error leaves its outcome unknown, and stops all writes.
    fn finish(&self, manifest: &mut ManifestWriter, staged: &StagedEdit) -> Result<()> {
        let Edit {
            watermarks,
            changes,
        } = &staged.edit;
        let touched: BTreeSet<_> = changes.iter().filter_map(Change::keyspace).collect();
        self.pipeline.or_stop(|| {
            if let Some(log) = self.context.log_writer.get() {
                // Under the commit lock, so that each transaction up to its time comes before it.
                let is_logged =
                    (self.pipeline).between_commits(|_, _| log.add_edit(&staged.edit))?;
                is_logged.then(|| log.ship()).transpose()?;
            }
            manifest.commit(staged)?;
            let (state, tables) = (manifest.state(), &self.context.resources.tables);
            (touched.iter()).try_for_each(|id| self.publish(state, *id))?;
            (self.context.unshipped.iter())
                .try_for_each(|unshipped| unshipped.add_edit(changes, state, tables))
        })?;
        self.pipeline.set_reserved_lsn(watermarks.reserved_lsn);
        self.reserved_serial
            .store(watermarks.reserved_serial, SeqCst);
        if !touched.is_empty() {
            self.generation.fetch_add(1, SeqCst);
            self.context.resources.wake.compaction.wake();
            self.pipeline.controller.room.notify(usize::MAX);
        }
        Ok(())
    }

    /// Only the handing over of memtables holds up commits. The old version is freed afterwards.
    fn publish(&self, state: &ManifestState, id: KeyspaceId) -> Result<()> {
        let Context {
            resources,
            keyspaces,
            ..
        } = &*self.context;
        match (state.keyspaces.get(&id), self.context.keyspace(id)) {
            (Some(meta), Some(keyspace)) => {
                let version = Version::new(meta, Some(&keyspace.version.load_full()), resources)?;
                (self.pipeline)
                    .between_commits(|_, _| keyspace.install(version, &resources.memory));
            }
            (Some(meta), None) => {
                let keyspace = Keyspace::new(id, Version::new(meta, None, resources)?);
                keyspaces.write().insert(id, keyspace);
            }
            (None, Some(keyspace)) => {
                self.pipeline.between_commits(|_, _| keyspace.retire());
                keyspaces.write().remove(&id);
            }
            (None, None) => {}
        }
        Ok(())
    }
}

/// The changes that record `step`, and keep the expired rows of `keyspaces` expired after it.
pub(crate) fn clock_step_changes<D: Definition>(
    step: ClockStep,
    keyspaces: &[Arc<Keyspace<D>>],
) -> Vec<Change> {
    let redefined = keyspaces.iter().filter_map(|keyspace| {
        let definition = keyspace.definition().after_clock_step(step)?;
        Some(Change::Define(keyspace.id(), definition.into()))
    });
    redefined.chain([Change::StepClock(step)]).collect()
}

/// Stops the expiry time while definitions change.
struct FrozenExpiry<'a> {
    clock: &'a StoreClock,
    at_micros: u64,
}

impl<'a> FrozenExpiry<'a> {
    fn new(clock: &'a StoreClock) -> Self {
        let at_micros = clock.freeze_expiry(true);
        Self { clock, at_micros }
    }
}

impl Drop for FrozenExpiry<'_> {
    fn drop(&mut self) {
        self.clock.freeze_expiry(false);
    }
}

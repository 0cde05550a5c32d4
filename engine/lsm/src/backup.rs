//! A consistent copy of a store, made while writes go on.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use crate::compaction::CompactionFilter;
use crate::context::Context;
use crate::definition::{ClockStep, Definition};
use crate::disk::{Dir, FileName};
use crate::error::{Error, Result};
use crate::flush::FlushedTree;
use crate::ids::{KeyspaceId, Lsn};
use crate::manifest::{Change, ManifestState, ManifestWriter, Watermarks};
use crate::read::Snapshot;
use crate::store_clock::ClockState;
use crate::table::TableCache;

/// A copy's catalog numbers jump too, so that clients do not take a new keyspace for one that the
/// source made after the backup. They have only 31 bits, so the jump is small, and half are spared.
const CATALOG_GAP: u32 = 1 << 15;
const CATALOG_IDS_SPARED: u32 = 1 << 30;

/// How a backup gets the store's tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// It has bytes of its own.
    Copy,
    /// It shares them by hard links, where the file system allows that.
    Link,
}

/// A store as of one transaction. The snapshots pin the tables that the state lists.
pub(crate) struct Backup<D: Definition> {
    pub(crate) state: ManifestState,
    pub(crate) lsn: Lsn,
    /// The latest time in the store's files. It is ahead if the last writer's clock was.
    pub(crate) written_micros: u64,
    pub(crate) snapshots: Vec<(KeyspaceId, Snapshot<D>)>,
}

impl<D: Definition> Backup<D> {
    /// Copies the tables to `path`, and flushes the memtables to more tables there.
    pub(crate) fn write(
        self,
        source: &Context<D>,
        path: &Path,
        transfer: Transfer,
        redefine: impl Fn(&D) -> Option<Vec<u8>>,
    ) -> Result<()> {
        let copy = Dir::new(source.options.disk.clone(), path)?;
        copy.claim_empty()?;
        let files = BTreeSet::from_iter(self.state.tables().map(|table| table.file));
        for name in files.into_iter().map(FileName::Table) {
            if transfer == Transfer::Copy || !source.dir.try_link(name, &copy.path(name)) {
                copy.write_synced(name, &source.dir.map(name)?)?;
            }
        }
        self.finish(source, &copy, redefine)
    }

    /// Makes a store of `copy`, which has the tables.
    pub(crate) fn finish(
        self,
        source: &Context<D>,
        copy: &Dir,
        redefine: impl Fn(&D) -> Option<Vec<u8>>,
    ) -> Result<()> {
        let Self {
            mut state,
            lsn,
            written_micros,
            snapshots,
        } = self;
        let tables = TableCache::new(copy.clone());
        tables.observe(source.resources.tables.last_file());
        let (mut changes, clock) = (Vec::new(), source.clock().state());
        let expiries = snapshots.iter().map(|(_, snapshot)| snapshot.expiry_micros);
        let expired_through_micros = expiries.fold(0, u64::max);
        // The source's next writer would take this step, and the copy's could not know to.
        let step =
            (written_micros.max(expired_through_micros) > clock.time_micros).then_some(ClockStep {
                lsn: Lsn(lsn.0 + 1),
                expired_through_micros,
                time_micros: clock.time_micros,
            });
        changes.extend(step.map(Change::StepClock));
        for (id, snapshot) in &snapshots {
            let mut filter = CompactionFilter::new(*id, snapshot);
            if let Some(bytes) = redefine(snapshot.definition()) {
                filter.definition = Arc::new(D::decode(&bytes).map_err(Error::Internal)?);
                filter.definition_bytes = bytes.into();
                changes.push(Change::Define(*id, filter.definition_bytes.clone()));
            }
            let stepped = step.and_then(|step| filter.definition.after_clock_step(step));
            changes.extend(stepped.map(|bytes| Change::Define(*id, bytes.into())));
            for tree in snapshot.trees() {
                changes.extend(FlushedTree::write(&filter, &tables, tree, lsn)?.changes(tree));
            }
        }
        let applied = changes
            .iter()
            .try_for_each(|change| state.apply_change(change));
        applied.map_err(|reason| Error::Internal(reason.into()))?;

        let gap;
        (state.identity, gap) = state.identity.fork(copy, clock.time_micros, lsn)?;
        state.segments.clear();
        if state.last_catalog_id < CATALOG_IDS_SPARED {
            state.last_catalog_id += CATALOG_GAP + (gap as u32) % CATALOG_GAP;
        }
        state.watermarks = Watermarks {
            synced_lsn: lsn,
            reserved_lsn: Lsn(lsn.0 + gap),
            reserved_serial: state.watermarks.reserved_serial + gap,
            last_file: tables.last_file(),
            clock: ClockState {
                expired_through_micros: Some(expired_through_micros.min(clock.time_micros)),
                ..clock
            },
            ..state.watermarks
        };
        // The manifest comes last, so that a copy that was cut short does not open.
        copy.sync()?;
        ManifestWriter::create(copy, state, 0).map(drop)
    }
}

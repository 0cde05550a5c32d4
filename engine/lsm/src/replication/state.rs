//! A replica's copy of the store, and how the log's entries change it.
//!
//! Records are applied at once. An edit waits until its tables have been fetched, which is safe for
//! the reason that a recovery is: an earlier manifest, with the records since, gives the same rows.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::context::Context;
use crate::definition::Definition;
use crate::error::Result;
use crate::manifest::{Change, Edit, ManifestState};
use crate::recovery::Replay;
use crate::wal::{Record, WalRecord};

pub(super) struct ReplicaState<D: Definition> {
    /// The sum of the edits that have been applied.
    pub(super) manifest: ManifestState,
    /// Those that wait for their tables, oldest first.
    pub(super) edits: Vec<Edit>,
    /// Its keyspaces are the ones that readers hold.
    pub(super) replay: Replay<D>,
}

impl<D: Definition> ReplicaState<D> {
    pub(super) fn new() -> Self {
        Self {
            manifest: ManifestState::default(),
            edits: Vec::new(),
            replay: Replay::new(),
        }
    }

    /// Applies a record of the log at `source`, and makes it visible.
    pub(super) fn apply(
        &mut self,
        context: &Context<D>,
        (source, record): (&Path, Record<'_>),
        visible_lsn: &AtomicU64,
    ) -> Result<()> {
        let catalog_lsn = self.replay.state.watermarks.catalog_lsn;
        let logged = WalRecord {
            file: source,
            segment: 0,
            bytes: 0..0,
            record,
        };
        // To a writer that takes them over, all memtables begin where its own WAL does.
        self.replay.wal_bytes = 0;
        self.replay.apply(context, &logged)?;
        if self.replay.state.watermarks.catalog_lsn != catalog_lsn {
            self.publish_keyspaces(context);
        }
        visible_lsn.fetch_max(logged.record.stamp.lsn.0, SeqCst);
        let keyspaces = &self.replay.keyspaces;
        let changed = (logged.record.parts()).filter_map(|part| keyspaces.get(&part.keyspace));
        changed.for_each(|keyspace| _ = keyspace.changed.notify(usize::MAX));
        Ok(())
    }

    /// Moves on to `manifest`, whose tables are in the directory.
    pub(super) fn rebase(&mut self, context: &Context<D>, manifest: ManifestState) -> Result<()> {
        self.replay.rebase(context, &manifest)?;
        self.manifest = manifest;
        self.publish_keyspaces(context);
        Ok(())
    }

    fn publish_keyspaces(&self, context: &Context<D>) {
        context.adopt(&self.replay.state);
        *context.keyspaces.write() = self.replay.keyspaces.clone();
    }

    /// Whether the edits must be applied before the next slot: because clients may know the halves
    /// of a split from the writer, or because only a flush's edit frees the memtables.
    pub(super) fn must_apply_edits(&self, context: &Context<D>) -> bool {
        let mut changes = self.edits.iter().flat_map(|edit| &edit.changes);
        let memory = &context.resources.memory;
        changes.any(|change| matches!(change, Change::DropTree(..)))
            || (!self.edits.is_empty() && memory.buffered_bytes() > memory.buffered_bytes_max())
    }
}

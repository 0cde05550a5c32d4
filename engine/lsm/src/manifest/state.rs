//! What the manifest says, and the edits that change it. Field and variant names are the format's tags.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use lumbung_wal::{Position, SegmentId};
use serde::{Deserialize, Serialize};

use super::dead::DeadRows;
use super::identity::Identity;
use super::meta::{KeyspaceMeta, SegmentMeta, TableMeta, TreeMeta};
use crate::definition::ClockStep;
use crate::entry::Stamp;
use crate::ids::{FileId, KeyspaceId, Lsn, TreeId};
use crate::store_clock::ClockState;

/// The whole store, as the sum of all edits.
#[derive(Clone, Debug, Default)]
pub(crate) struct ManifestState {
    pub(crate) identity: Identity,
    pub(crate) watermarks: Watermarks,
    /// The WAL, oldest first.
    pub(crate) segments: Vec<SegmentMeta>,
    pub(crate) keyspaces: BTreeMap<KeyspaceId, KeyspaceMeta>,
    /// The caller's catalog: small values that change together with keyspaces.
    pub(crate) records: BTreeMap<String, Arc<[u8]>>,
    /// The highest number given to a keyspace or to something in the caller's catalog.
    pub(crate) last_catalog_id: u32,
    /// Ascending by LSN.
    pub(crate) clock_steps: Vec<ClockStep>,
}

/// Numbers that must outlive a crash. Every edit carries all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Watermarks {
    /// Every transaction up to this one is durable.
    pub(crate) synced_lsn: Lsn,
    /// The catalog transactions up to this one are in the manifest. Later ones are only in the WAL.
    pub(crate) catalog_lsn: Lsn,
    /// No LSN above this one has been given out.
    pub(crate) reserved_lsn: Lsn,
    /// No serial number above this one has been given out.
    pub(crate) reserved_serial: u64,
    /// The segment and offset before which the WAL is durable.
    pub(crate) wal_synced: (SegmentId, u32),
    pub(crate) last_file: FileId,
    pub(crate) last_segment: SegmentId,
    pub(crate) clock: ClockState,
    /// The store's continuous backup can have no transaction after this one. `None` once an opening
    /// has claimed the backup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) unarchived_after: Option<Lsn>,
}

impl Watermarks {
    pub(crate) fn wal_synced(&self) -> Position {
        let (segment, offset) = self.wal_synced;
        Position { segment, offset }
    }
}

/// One atomic change of the state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Edit {
    pub(crate) watermarks: Watermarks,
    pub(crate) changes: Vec<Change>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Change {
    SetIdentity(Identity),
    SetSegments(Vec<SegmentMeta>),
    /// Makes a keyspace, or replaces its definition.
    Define(KeyspaceId, Arc<[u8]>),
    DropKeyspace(KeyspaceId),
    RaiseHistoryGcLsn(KeyspaceId, Lsn),
    /// Makes a tree, or replaces it whole.
    SetTree(KeyspaceId, Arc<TreeMeta>),
    DropTree(KeyspaceId, TreeId),
    /// A flush: each table becomes a run of its own, newest first, above the tree's others.
    AddRuns {
        keyspace: KeyspaceId,
        tree: TreeId,
        tables: Vec<Arc<TableMeta>>,
        flushed_lsn: Lsn,
    },
    /// A compaction: the outputs join the newest run that had an input.
    ReplaceTables {
        keyspace: KeyspaceId,
        tree: TreeId,
        inputs: Vec<FileId>,
        outputs: Vec<Arc<TableMeta>>,
    },
    /// Adds to the deletion vectors of tables.
    MarkDead(KeyspaceId, TreeId, BTreeMap<FileId, DeadRows>),
    SetRecord(String, Arc<[u8]>),
    DropRecord(String),
    RaiseCatalogId(u32),
    StepClock(ClockStep),
}

impl Change {
    pub(crate) fn keyspace(&self) -> Option<KeyspaceId> {
        match self {
            Self::Define(keyspace, _)
            | Self::DropKeyspace(keyspace)
            | Self::RaiseHistoryGcLsn(keyspace, _)
            | Self::SetTree(keyspace, _)
            | Self::DropTree(keyspace, _)
            | Self::MarkDead(keyspace, ..)
            | Self::AddRuns { keyspace, .. }
            | Self::ReplaceTables { keyspace, .. } => Some(*keyspace),
            _ => None,
        }
    }

    /// Whether it only tends the local WAL, and so is of no use to a bucket.
    pub(crate) fn is_local(&self) -> bool {
        matches!(self, Self::SetSegments(_))
    }

    /// The tables that it puts into a tree.
    pub(crate) fn tables(&self) -> impl Iterator<Item = &TableMeta> {
        let runs = match self {
            Self::SetTree(_, tree) => &tree.runs[..],
            Self::AddRuns { tables: run, .. } | Self::ReplaceTables { outputs: run, .. } => {
                std::slice::from_ref(run)
            }
            _ => &[],
        };
        runs.iter().flatten().map(|table| &**table)
    }
}

impl fmt::Display for Change {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files = |tables: &[Arc<TableMeta>]| Vec::from_iter(tables.iter().map(|t| t.file.0));
        if let Some(keyspace) = self.keyspace() {
            write!(out, "#{keyspace}: ")?;
        }
        match self {
            Self::SetIdentity(identity) => write!(out, "this is {identity:?}"),
            Self::SetSegments(segments) => {
                let ids = Vec::from_iter(segments.iter().map(|segment| segment.id));
                write!(out, "the WAL is segments {ids:?}")
            }
            Self::Define(..) => write!(out, "define"),
            Self::DropKeyspace(_) => write!(out, "drop"),
            Self::RaiseHistoryGcLsn(_, lsn) => write!(out, "history is dropped through LSN {lsn}"),
            Self::SetTree(_, tree) => {
                let (id, files, lsn) = (tree.id, files(&tree.runs.concat()), tree.flushed_lsn);
                write!(out, "tree {id} is tables {files:?}, through LSN {lsn}")
            }
            Self::DropTree(_, tree) => write!(out, "drop tree {tree}"),
            Self::AddRuns {
                tree,
                tables,
                flushed_lsn: lsn,
                ..
            } => {
                write!(
                    out,
                    "flush tree {tree} through LSN {lsn} to tables {:?}",
                    files(tables)
                )
            }
            Self::ReplaceTables {
                tree,
                inputs,
                outputs,
                ..
            } => {
                let inputs = Vec::from_iter(inputs.iter().map(|file| file.0));
                write!(
                    out,
                    "compact tables {inputs:?} of tree {tree} to {:?}",
                    files(outputs)
                )
            }
            Self::MarkDead(_, tree, dead) => {
                let counts = dead.iter().map(|(file, dead)| (file.0, dead.rows.len()));
                let counts = BTreeMap::from_iter(counts);
                write!(out, "more dead rows in tables of tree {tree}: {counts:?}")
            }
            Self::SetRecord(name, _) => write!(out, "set record {name:?}"),
            Self::DropRecord(name) => write!(out, "drop record {name:?}"),
            Self::RaiseCatalogId(id) => write!(out, "the last catalog number is {id}"),
            Self::StepClock(step) => write!(out, "the clock steps back at LSN {}", step.lsn),
        }
    }
}

type Applied = Result<(), &'static str>;

impl ManifestState {
    /// After an error, the state holds a part of the edit.
    pub(crate) fn apply(&mut self, edit: &Edit) -> Applied {
        (edit.changes.iter()).try_for_each(|change| self.apply_change(change))?;
        self.watermarks = edit.watermarks;
        Ok(())
    }

    /// Applies a catalog transaction from the WAL, and returns whether the state lacked it.
    pub(crate) fn apply_catalog(
        &mut self,
        lsn: Lsn,
        changes: &[Change],
    ) -> Result<bool, &'static str> {
        if lsn <= self.watermarks.catalog_lsn {
            return Ok(false);
        }
        (changes.iter()).try_for_each(|change| self.apply_change(change))?;
        if !self.keyspaces.values().all(KeyspaceMeta::is_tiled) {
            return Err("a catalog transaction leaves keys without a tree");
        }
        self.watermarks.catalog_lsn = lsn;
        Ok(true)
    }

    pub(crate) fn apply_change(&mut self, change: &Change) -> Applied {
        const NO_KEYSPACE: &str = "a change names a keyspace that does not exist";
        let keyspace = change.keyspace().and_then(|id| self.keyspaces.get_mut(&id));
        let keyspace = keyspace.ok_or(NO_KEYSPACE);
        match change.clone() {
            Change::SetIdentity(identity) => self.identity = identity,
            Change::SetSegments(segments) => self.segments = segments,
            Change::Define(id, bytes) => self.keyspaces.entry(id).or_default().definition = bytes,
            Change::DropKeyspace(id) => _ = self.keyspaces.remove(&id).ok_or(NO_KEYSPACE)?,
            Change::RaiseHistoryGcLsn(_, lsn) => {
                let gc_lsn = &mut keyspace?.history_gc_lsn;
                *gc_lsn = lsn.max(*gc_lsn);
            }
            Change::SetTree(_, tree) => _ = keyspace?.trees.insert(tree.id, tree),
            Change::DropTree(_, tree) => _ = keyspace?.trees.remove(&tree),
            Change::AddRuns {
                tree,
                tables,
                flushed_lsn,
                ..
            } => {
                let tree = tree_mut(keyspace?, tree)?;
                tree.runs
                    .splice(..0, tables.into_iter().map(|table| vec![table]));
                tree.flushed_lsn = tree.flushed_lsn.max(flushed_lsn);
            }
            Change::ReplaceTables {
                tree,
                inputs,
                outputs,
                ..
            } => {
                replace_tables(tree_mut(keyspace?, tree)?, &inputs, outputs)?;
            }
            Change::MarkDead(_, tree, mut dead) => {
                for table in tree_mut(keyspace?, tree)?.runs.iter_mut().flatten() {
                    if let Some(more) = dead.remove(&table.file) {
                        Arc::make_mut(&mut Arc::make_mut(table).dead).add(&more);
                    }
                }
                if !dead.is_empty() {
                    return Err("dead rows are marked in a table that their tree does not have");
                }
            }
            Change::SetRecord(name, value) => _ = self.records.insert(name, value),
            Change::DropRecord(name) => _ = self.records.remove(&name),
            Change::RaiseCatalogId(id) => self.last_catalog_id = self.last_catalog_id.max(id),
            Change::StepClock(step) => {
                self.clock_steps.push(step);
                self.watermarks.clock.time_micros = step.time_micros;
            }
        }
        Ok(())
    }

    /// The clock as the last writer left it, by the manifest or by the WAL's `last` record.
    pub(crate) fn clock_after(&self, last: Stamp) -> ClockState {
        let mut clock = self.watermarks.clock;
        if (self.clock_steps.last()).is_none_or(|step| step.lsn <= last.lsn) {
            clock.time_micros = clock.time_micros.max(last.time_micros);
            // Version 1 of the manifest states an expiry time that later records overtake.
            if last.lsn > self.watermarks.synced_lsn {
                clock.expired_through_micros =
                    clock.expired_through_micros.map(|_| clock.time_micros);
            }
        }
        clock
    }

    /// The one edit that makes this state from nothing.
    pub(crate) fn to_edit(&self) -> Edit {
        let mut changes = vec![
            Change::SetIdentity(self.identity.clone()),
            Change::SetSegments(self.segments.clone()),
            Change::RaiseCatalogId(self.last_catalog_id),
        ];
        changes.extend(self.clock_steps.iter().copied().map(Change::StepClock));
        for (&id, keyspace) in &self.keyspaces {
            changes.push(Change::Define(id, keyspace.definition.clone()));
            changes.push(Change::RaiseHistoryGcLsn(id, keyspace.history_gc_lsn));
            changes.extend((keyspace.trees.values()).map(|tree| Change::SetTree(id, tree.clone())));
        }
        let records = self.records.iter();
        changes.extend(records.map(|(name, value)| Change::SetRecord(name.clone(), value.clone())));
        Edit {
            watermarks: self.watermarks,
            changes,
        }
    }

    /// A generous guess at the length of a manifest that holds only this state.
    pub(crate) fn estimate_bytes(&self) -> u64 {
        const ENTRY_BYTES: usize = 256;
        let table = |table: &TableMeta| {
            let keys = table.first_key.len() + table.last_key.len();
            2 * ENTRY_BYTES + keys + 16 * table.samples.len() + table.dead.rows.serialized_size()
        };
        let keyspace = |keyspace: &KeyspaceMeta| {
            keyspace.definition.len() + ENTRY_BYTES * keyspace.trees.len()
        };
        let records = (self.records.iter()).map(|(name, value)| name.len() + value.len() + 32);
        let parts = (self.tables().map(table)).chain(self.keyspaces.values().map(keyspace));
        parts.chain(records).sum::<usize>() as u64
    }

    pub(crate) fn tables(&self) -> impl Iterator<Item = &TableMeta> {
        let trees = (self.keyspaces.values()).flat_map(|keyspace| keyspace.trees.values());
        trees.flat_map(|tree| tree.tables())
    }
}

fn tree_mut(keyspace: &mut KeyspaceMeta, id: TreeId) -> Result<&mut TreeMeta, &'static str> {
    let tree = keyspace.trees.get_mut(&id).map(Arc::make_mut);
    tree.ok_or("a change names a tree that does not exist")
}

fn replace_tables(tree: &mut TreeMeta, inputs: &[FileId], outputs: Vec<Arc<TableMeta>>) -> Applied {
    let is_input = |table: &Arc<TableMeta>| inputs.contains(&table.file);
    let found = tree
        .runs
        .iter()
        .flatten()
        .filter(|table| is_input(table))
        .count();
    let newest = tree.runs.iter_mut().find(|run| run.iter().any(is_input));
    let run = (newest.filter(|_| found == inputs.len()))
        .ok_or("a compaction names a table that its tree does not have")?;
    run.extend(outputs);
    run.sort_by(|a, b| a.first_key.cmp(&b.first_key));
    tree.runs.retain_mut(|run| {
        run.retain(|table| !is_input(table));
        !run.is_empty()
    });
    Ok(())
}

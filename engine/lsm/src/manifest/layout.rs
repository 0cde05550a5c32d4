//! What the manifest says, and the edits that change it. The order of fields is the file format.

use std::collections::BTreeMap;
use std::sync::Arc;

use lumbung_wal::SegmentId;
use serde::{Deserialize, Serialize};

use crate::{FileId, KeyRange, KeyspaceId, Lifetime, Lsn, TreeId};

/// The whole store, as the sum of all edits.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Layout {
    pub(crate) counters: Counters,
    /// Oldest first.
    pub(crate) segments: Vec<SegmentMeta>,
    pub(crate) keyspaces: BTreeMap<KeyspaceId, KeyspaceMeta>,
    /// The caller's catalog: small values that change together with keyspaces.
    pub(crate) records: BTreeMap<String, Arc<[u8]>>,
}

/// Numbers that must outlive a crash. Every edit carries all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Counters {
    pub(crate) store_id: u64,
    /// Every transaction up to this one is durable.
    pub(crate) synced_lsn: Lsn,
    /// No transaction above this one has been numbered.
    pub(crate) reserved_lsn: Lsn,
    /// No serial number above this one has been given out.
    pub(crate) reserved_serial: u64,
    pub(crate) time_micros: u64,
    /// The segment and offset before which the log is durable.
    pub(crate) log_synced: (SegmentId, u32),
    pub(crate) last_segment: SegmentId,
    pub(crate) last_file: FileId,
    pub(crate) last_catalog_id: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SegmentMeta {
    pub(crate) id: SegmentId,
    /// Where its frames end, if a recovery has settled that. Whatever lies behind is a torn tail.
    pub(crate) end: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct KeyspaceMeta {
    pub(crate) definition: Arc<[u8]>,
    /// Every change after this one is still stored, with the row that it replaced.
    pub(crate) horizon: Lsn,
    pub(crate) trees: BTreeMap<TreeId, Arc<TreeMeta>>,
}

/// One tree: these files, these bounds, this sequence number.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TreeMeta {
    /// The tree's number.
    pub id: TreeId,
    /// The trees that it was split from, oldest first.
    pub ancestors: Vec<TreeId>,
    /// Its keys. A table may hold others too, which belong to a sibling.
    pub range: KeyRange,
    /// All of its rows up to this transaction are in tables.
    pub flushed_lsn: Lsn,
    /// Newest first. A run's tables are in key order, and no key is in two of them.
    pub runs: Vec<Vec<TableMeta>>,
}

/// What is known of a table without opening it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TableMeta {
    /// The file.
    pub file: FileId,
    /// The file's length.
    pub file_bytes: u64,
    /// The length of all keys and values.
    pub data_bytes: u64,
    /// The key of the first row.
    pub first_key: Arc<[u8]>,
    /// The key of the last row.
    pub last_key: Arc<[u8]>,
    /// The newest transaction with a row here.
    pub last_lsn: Lsn,
    /// That transaction's commit time.
    pub last_time_micros: u64,
    /// The data rows that are the newest of their key here.
    pub data_rows: u64,
    /// About how many keys hid a row of an older table when this one was written.
    pub shadowing_rows: u64,
    /// The rows that are only kept as history.
    pub history_rows: u64,
    /// The kind of index that it was built with.
    pub index_id: u64,
    /// The part of the table that lies in the tree's range: below 1 after a split.
    pub share: f32,
    /// Data rows at even steps of bytes, which show how much has expired.
    pub(crate) samples: Vec<Sample>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Sample {
    pub(crate) written_micros: u64,
    pub(crate) lifetime: Lifetime,
}

/// One atomic change of the layout.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Edit {
    pub(crate) counters: Counters,
    pub(crate) changes: Vec<Change>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Change {
    SetSegments(Vec<SegmentMeta>),
    /// Makes a keyspace, or replaces its definition.
    Define(KeyspaceId, Arc<[u8]>),
    DropKeyspace(KeyspaceId),
    RaiseHorizon(KeyspaceId, Lsn),
    SetTree(KeyspaceId, Arc<TreeMeta>),
    DropTree(KeyspaceId, TreeId),
    SetRecord(String, Arc<[u8]>),
    DropRecord(String),
}

impl Change {
    pub(crate) fn keyspace(&self) -> Option<KeyspaceId> {
        match self {
            Self::Define(id, _) | Self::DropKeyspace(id) | Self::RaiseHorizon(id, _) => Some(*id),
            Self::SetTree(id, _) | Self::DropTree(id, _) => Some(*id),
            Self::SetSegments(_) | Self::SetRecord(..) | Self::DropRecord(_) => None,
        }
    }
}

impl Layout {
    /// Applies an edit, or returns `None` if it names a keyspace that does not exist.
    pub(crate) fn apply(&mut self, edit: Edit) -> Option<()> {
        self.counters = edit.counters;
        for change in edit.changes {
            match change {
                Change::SetSegments(segments) => self.segments = segments,
                Change::Define(id, definition) => {
                    self.keyspaces.entry(id).or_default().definition = definition
                }
                Change::DropKeyspace(id) => _ = self.keyspaces.remove(&id)?,
                Change::RaiseHorizon(id, lsn) => {
                    let horizon = &mut self.keyspaces.get_mut(&id)?.horizon;
                    *horizon = lsn.max(*horizon);
                }
                Change::SetTree(id, tree) => {
                    _ = self.keyspaces.get_mut(&id)?.trees.insert(tree.id, tree)
                }
                Change::DropTree(id, tree) => _ = self.keyspaces.get_mut(&id)?.trees.remove(&tree),
                Change::SetRecord(name, value) => _ = self.records.insert(name, value),
                Change::DropRecord(name) => _ = self.records.remove(&name),
            }
        }
        Some(())
    }

    /// The one edit that makes this layout from nothing.
    pub(crate) fn to_edit(&self) -> Edit {
        let mut changes = vec![Change::SetSegments(self.segments.clone())];
        for (&id, keyspace) in &self.keyspaces {
            changes.push(Change::Define(id, keyspace.definition.clone()));
            changes.push(Change::RaiseHorizon(id, keyspace.horizon));
            changes.extend(
                keyspace
                    .trees
                    .values()
                    .map(|tree| Change::SetTree(id, tree.clone())),
            );
        }
        changes.extend(
            self.records
                .iter()
                .map(|(name, value)| Change::SetRecord(name.clone(), value.clone())),
        );
        Edit {
            counters: self.counters,
            changes,
        }
    }

    pub(crate) fn tree(&self, keyspace: KeyspaceId, tree: TreeId) -> Option<&TreeMeta> {
        self.keyspaces
            .get(&keyspace)?
            .trees
            .get(&tree)
            .map(|tree| &**tree)
    }

    pub(crate) fn tables(&self) -> impl Iterator<Item = &TableMeta> {
        self.keyspaces
            .values()
            .flat_map(|keyspace| keyspace.trees.values())
            .flat_map(|tree| tree.tables())
    }
}

impl KeyspaceMeta {
    pub(crate) fn trees_in_key_order(&self) -> Vec<&Arc<TreeMeta>> {
        let mut trees: Vec<_> = self.trees.values().collect();
        trees.sort_by_key(|tree| &tree.range.start);
        trees
    }

    /// Whether the trees hold every key exactly once.
    pub(crate) fn is_tiled(&self) -> bool {
        let mut next = Some(&[][..]);
        self.trees_in_key_order().iter().all(|tree| {
            let range = &tree.range;
            std::mem::replace(&mut next, range.end.as_deref()) == Some(&range.start)
                && range.ends_after(&range.start)
        }) && next.is_none()
    }
}

impl TreeMeta {
    /// Every table, newest run first.
    pub fn tables(&self) -> impl Iterator<Item = &TableMeta> {
        self.runs.iter().flatten()
    }

    /// About how many bytes of keys and values its tables hold for it.
    pub fn data_bytes(&self) -> u64 {
        self.tables()
            .map(|table| table.own(table.data_bytes))
            .fold(0, u64::saturating_add)
    }
}

impl TableMeta {
    /// The part of one of the table's figures that belongs to the tree.
    pub fn own(&self, whole: u64) -> u64 {
        (whole as f64 * f64::from(self.share)) as u64
    }

    /// Whether the table may hold keys of `range`.
    pub fn overlaps(&self, range: &KeyRange) -> bool {
        *range.start <= *self.last_key && range.ends_after(&self.first_key)
    }
}

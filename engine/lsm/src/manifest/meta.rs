//! What the manifest keeps of keyspaces, trees, tables and WAL segments. Field names are the format's tags.

use std::collections::BTreeMap;
use std::sync::Arc;

use lumbung_wal::SegmentId;
use serde::{Deserialize, Serialize};

use super::dead::DeadRows;
use crate::definition::Lifespan;
use crate::entry::{KeyRange, precedes};
use crate::ids::{FileId, Lsn, TreeId};
use crate::index::{Index, IndexId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SegmentMeta {
    pub(crate) id: SegmentId,
    /// Where its frames end, if a recovery has settled that. Whatever lies behind is a torn tail.
    pub(crate) end: Option<u32>,
}

/// One keyspace.
#[derive(Clone, Debug, Default)]
pub struct KeyspaceMeta {
    /// The bytes of its definition.
    pub definition: Arc<[u8]>,
    /// The highest LSN whose history was dropped. Every later change is still stored, with the row
    /// that it replaced.
    pub history_gc_lsn: Lsn,
    /// Its trees.
    pub trees: BTreeMap<TreeId, Arc<TreeMeta>>,
}

/// One tree's bounds and tables.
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
    pub runs: Vec<Vec<Arc<TableMeta>>>,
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
    /// The latest commit time of a row here.
    pub last_time_micros: u64,
    /// The data rows that are the newest of their key here.
    pub data_rows: u64,
    /// The rows that are only kept as history.
    pub history_rows: u64,
    /// The length of their keys and values.
    pub history_bytes: u64,
    /// The length of the tombstones that are only kept to hide rows of older tables.
    pub tombstone_bytes: u64,
    /// The rows in the tree's range that newer tables hide.
    pub dead: Arc<DeadRows>,
    /// Whether the rows that this table hides are among the older tables' dead rows. If not, as
    /// in a table of format 1, readers must ask this table about each of theirs.
    pub has_marked_older: bool,
    /// The indexes that it was built with.
    pub indexes: Vec<IndexId>,
    /// The part of the table that lies in the tree's range: below 1 after a split.
    pub share: f32,
    /// Data rows at even steps of bytes, which show how much has expired.
    pub(crate) samples: Vec<Lifespan>,
}

impl KeyspaceMeta {
    /// Its trees, in key order.
    pub fn trees_in_key_order(&self) -> Vec<&Arc<TreeMeta>> {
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
        self.runs.iter().flatten().map(|table| &**table)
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

    /// Whether the table has each of `indexes`.
    pub fn has_all(&self, indexes: &[Arc<dyn Index>]) -> bool {
        (indexes.iter()).all(|index| self.indexes.contains(&index.id()))
    }

    /// Whether all of the table's keys are in `range`.
    pub fn lies_in(&self, range: &KeyRange) -> bool {
        range.contains(&self.first_key) && range.ends_after(&self.last_key)
    }

    /// Whether the table may hold keys of `range`.
    pub fn overlaps(&self, range: &KeyRange) -> bool {
        !precedes(&self.last_key, &range.start) && range.ends_after(&self.first_key)
    }
}

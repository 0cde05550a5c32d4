//! The shape of a container's LSM trees, from the manifest alone.

use std::sync::Arc;

use lumbung_lsm::TableMeta;
use serde::Serialize;

use crate::container::Container;
use crate::error::Result;
use crate::read::FeedRange;
use crate::units::Usage;

/// The LSM tree of one physical partition.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TreeStats {
    /// The physical partition's number.
    pub id: u32,
    /// The hashes that it holds.
    pub range: FeedRange,
    /// What it has been asked to do since the store was opened.
    pub usage: Usage,
    /// The memory that its memtables take.
    pub memtable_bytes: u64,
    /// Newest first.
    pub runs: Vec<RunStats>,
}

/// One sorted run. Of a table that is shared after a split, it counts its tree's part.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunStats {
    /// The number of its tables.
    pub tables: u64,
    /// Their length on disk, with their indexes.
    pub table_bytes: u64,
    /// The length of their rows, before compression.
    pub row_bytes: u64,
    /// The part of that which newer runs have replaced or deleted.
    pub dead_row_bytes: u64,
}

impl Container {
    /// Its LSM trees, in the order of their hashes. This reads no item, so it suits frequent looks.
    pub fn trees(&self) -> Result<Vec<TreeStats>> {
        let snapshot = self.state.snapshot()?;
        let trees = snapshot.trees().iter().map(|tree| {
            let meta = tree.meta();
            TreeStats {
                id: meta.id.0,
                range: FeedRange::of(&meta.range),
                usage: self.state.meter.usage(meta.id),
                memtable_bytes: tree.buffered_bytes() as u64,
                runs: meta.runs.iter().map(|run| RunStats::of(run)).collect(),
            }
        });
        Ok(trees.collect())
    }
}

impl RunStats {
    fn of(tables: &[Arc<TableMeta>]) -> Self {
        let sum = |bytes: fn(&TableMeta) -> u64| {
            (tables.iter().map(|table| bytes(table))).fold(0, u64::saturating_add)
        };
        let row_bytes = sum(|table| table.own(table.data_bytes));
        Self {
            tables: tables.len() as u64,
            table_bytes: sum(|table| table.own(table.file_bytes)),
            row_bytes,
            // A shared table's part is an estimate, and its dead rows are counted exactly.
            dead_row_bytes: sum(|table| table.dead.bytes).min(row_bytes),
        }
    }
}

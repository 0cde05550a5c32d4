//! What a store, a container and a physical partition hold, and what they have done.

mod by_key;
mod count;
mod trees;

use std::iter::Sum;

use lumbung_index::PartitionKey;
use serde::Serialize;

use super::Work;
use crate::consumer::ConsumerStats;
use crate::read::FeedRange;
use crate::units::Usage;

pub use by_key::KeyStats;
pub use trees::{RunStats, TreeStats};

/// A whole store.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StoreStats {
    /// The last transaction.
    pub lsn: u64,
    /// The sum over its containers.
    #[serde(flatten)]
    pub contents: Contents,
    /// The sum over its containers.
    pub usage: Usage,
    /// What its writers have done, since it was made.
    pub work: Work,
    /// The bytes written to the WAL and to tables, for each byte of transactions.
    pub write_amplification: Option<f64>,
    /// By name.
    pub containers: Vec<ContainerStats>,
}

/// One container.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ContainerStats {
    /// As `database/container`.
    pub name: String,
    /// The sum over its physical partitions. A table that two of them share counts once.
    #[serde(flatten)]
    pub contents: Contents,
    /// What it has been asked to do, since it was made.
    pub usage: Usage,
    /// In the order of their hashes.
    pub physical_partitions: Vec<PartitionStats>,
    /// The ten with the most bytes, largest first.
    pub largest_logical_partitions: Vec<LogicalPartitionStats>,
    /// The consumers of its change feed, by name.
    pub consumers: Vec<ConsumerStats>,
}

/// One physical partition.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PartitionStats {
    /// Its number.
    pub id: u32,
    /// The hashes that it holds.
    pub range: FeedRange,
    /// What it holds. Of a table that it shares after a split, it counts its part of the bytes.
    #[serde(flatten)]
    pub contents: Contents,
    /// The most tables that a point read can have to ask.
    pub read_amplification: u64,
    /// What it has been asked to do, since it was made or split off.
    pub usage: Usage,
}

/// One logical partition.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LogicalPartitionStats {
    /// Its key.
    pub partition_key: PartitionKey,
    /// The physical partition that holds it.
    pub physical_partition: u32,
    /// Its living items.
    pub items: u64,
    /// The length of their JSON.
    pub item_bytes: u64,
}

/// What is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Contents {
    /// The living items, counted exactly.
    pub items: u64,
    /// The length of their JSON, without system properties.
    pub item_bytes: u64,
    /// The logical partitions that have any.
    pub logical_partitions: u64,
    /// The items that have expired, and whose space is not yet reclaimed.
    pub expired_items: u64,
    /// The number of tables.
    pub tables: u64,
    /// Their length on disk, with their indexes.
    pub table_bytes: u64,
    /// The tables that wait to be rebuilt under the current indexing policy.
    pub unindexed_tables: u64,
    /// About how many rows are kept only for the all-versions feed.
    pub history_rows: u64,
    /// The length of all rows in the tables, before compression.
    pub row_bytes: u64,
    /// The part of that which is living items and their unique entries.
    pub live_row_bytes: u64,
    /// The first of those over the second. Near 1, compaction has nothing to reclaim.
    pub space_amplification: Option<f64>,
}

fn ratio(whole: u64, part: u64) -> Option<f64> {
    (part > 0).then(|| whole as f64 / part as f64)
}

impl Sum for Contents {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let parts = Vec::from_iter(parts);
        let sum = |field: fn(&Self) -> u64| parts.iter().map(field).fold(0, u64::saturating_add);
        let (row_bytes, live_row_bytes) =
            (sum(|part| part.row_bytes), sum(|part| part.live_row_bytes));
        Self {
            items: sum(|part| part.items),
            item_bytes: sum(|part| part.item_bytes),
            logical_partitions: sum(|part| part.logical_partitions),
            expired_items: sum(|part| part.expired_items),
            tables: sum(|part| part.tables),
            table_bytes: sum(|part| part.table_bytes),
            unindexed_tables: sum(|part| part.unindexed_tables),
            history_rows: sum(|part| part.history_rows),
            row_bytes,
            live_row_bytes,
            space_amplification: ratio(row_bytes, live_row_bytes),
        }
    }
}

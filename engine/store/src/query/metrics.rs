//! What a query did, and what that costs.

use lumbung_lsm::TreeId;

use crate::units::cost;
use crate::{Charge, Item};

/// How a query, or one page of it, was answered.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct QueryMetrics {
    /// The ids of the physical partitions that were visited.
    pub physical_partitions: Vec<u32>,
    /// The indexes of the plan: paths such as `/tags/[]`, and composites such as `/a ASC, /b DESC`.
    pub indexes: Vec<String>,
    /// The paths that the query filters or sorts by, and that the indexing policy leaves out.
    pub unindexed_paths: Vec<String>,
    /// How many items were looked at. Versions that are superseded or expired do not count.
    pub items_read: u64,
    /// The size of their JSON.
    pub bytes_read: u64,
    /// How many entries the indexes listed. A lookup that finds none counts as one.
    pub index_entries_read: u64,
    /// How many results were returned.
    pub rows_returned: u64,
}

/// The running account of one execution.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) partitions: Vec<TreeId>,
    pub(super) items_read: u64,
    pub(super) bytes_read: u64,
    pub(super) index_entries_read: u64,
    pub(super) rows_returned: u64,
    /// For the items that the plan has to look at. Others that are read, because of how the
    /// tables happen to lie, are free.
    pub(super) item_charge: Charge,
}

impl Tally {
    pub(super) fn visit(&mut self, partition: TreeId) {
        // Partitions are visited in key order, in one pass or more.
        if self.partitions.last() != Some(&partition) && !self.partitions.contains(&partition) {
            self.partitions.push(partition);
        }
    }

    pub(super) fn note_read(&mut self, item: &Item) {
        self.items_read += 1;
        self.bytes_read += item.body().len() as u64;
    }

    pub(super) fn charge(&self) -> Charge {
        cost::page(self.partitions.len()) + self.item_charge
    }
}

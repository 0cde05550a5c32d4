//! What a query did, and what that costs.

use std::collections::BTreeSet;

use lumbung_json::{Path, Step};
use lumbung_lsm::{KeyRange, TreeId};

use crate::catalog::Snapshot;
use crate::charge::Charge;
use crate::item::Item;
use crate::units::cost;

/// How a query, or one page of it, was answered.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct QueryMetrics {
    /// The ids of the physical partitions that were visited.
    pub physical_partitions: Vec<u32>,
    /// The indexes of the plan: paths such as `/tags/[]`, composites such as `/a ASC, /b DESC`, and
    /// those of search, such as `/text (full-text)` and `/embedding (vector)`.
    pub indexes: Vec<String>,
    /// The paths that the query filters or sorts by, and that the indexing policy leaves out.
    pub unindexed_paths: Vec<String>,
    /// The paths whose values were taken from the index's columns, in place of items.
    pub columns: Vec<String>,
    /// How many items were looked at. Versions that are superseded or expired do not count.
    pub items_read: u64,
    /// The size of their JSON.
    pub bytes_read: u64,
    /// How many entries the indexes listed. A lookup that finds none counts as one.
    pub index_entries_read: u64,
    /// How many of those belonged to deleted or superseded versions, and were passed over.
    pub dead_rows_skipped: u64,
    /// How many results were returned.
    pub rows_returned: u64,
}

/// What a scan has done so far.
#[derive(Default)]
pub(super) struct ScanStats {
    pub(super) partitions: Vec<TreeId>,
    pub(super) columns: BTreeSet<Path>,
    /// The indexes that a search has ranked by, and the paths that it had none for.
    pub(super) search_indexes: BTreeSet<String>,
    pub(super) unindexed_paths: BTreeSet<String>,
    pub(super) items_read: u64,
    pub(super) bytes_read: u64,
    pub(super) index_entries_read: u64,
    pub(super) dead_rows_skipped: u64,
    /// Items that were only counted, from the index.
    pub(super) items_counted: u64,
    /// For the items that operators have taken up. Others that are read only to be rechecked are
    /// free, since their number depends on flushes and compactions.
    pub(super) item_charge: Charge,
}

impl ScanStats {
    pub(super) fn visit(&mut self, partition: TreeId) {
        // Partitions are visited in key order, in one pass or more.
        if self.partitions.last() != Some(&partition) && !self.partitions.contains(&partition) {
            self.partitions.push(partition);
        }
    }

    pub(super) fn visit_range(&mut self, snapshot: &Snapshot, range: &KeyRange) {
        snapshot
            .trees_in(range)
            .for_each(|tree| self.visit(tree.meta().id));
    }

    pub(super) fn note_read(&mut self, item: &Item) {
        self.note_body(item.body());
    }

    /// An item that is read and paid for.
    #[cfg(feature = "search")]
    pub(super) fn note_taken(&mut self, item: &Item) {
        self.note_read(item);
        self.item_charge += cost::item_in_page(item.body().len());
    }

    pub(super) fn note_body(&mut self, body: &[u8]) {
        self.items_read += 1;
        self.bytes_read += body.len() as u64;
    }

    pub(super) fn note_column(&mut self, path: &[Step], postings: u64) {
        self.index_entries_read += postings;
        if !self.columns.contains(path) {
            self.columns.insert(path.to_vec());
        }
    }

    /// Takes in what another thread has done.
    pub(super) fn add(&mut self, other: Self) {
        let Self {
            partitions,
            columns,
            search_indexes,
            unindexed_paths,
            items_read,
            bytes_read,
            index_entries_read,
            dead_rows_skipped,
            items_counted,
            item_charge,
        } = other;
        (partitions.into_iter()).for_each(|partition| self.visit(partition));
        self.columns.extend(columns);
        self.search_indexes.extend(search_indexes);
        self.unindexed_paths.extend(unindexed_paths);
        self.items_read += items_read;
        self.bytes_read += bytes_read;
        self.index_entries_read += index_entries_read;
        self.dead_rows_skipped += dead_rows_skipped;
        self.items_counted += items_counted;
        self.item_charge += item_charge;
    }

    pub(super) fn charge(&self) -> Charge {
        cost::page(self.partitions.len()) + cost::counted(self.items_counted) + self.item_charge
    }
}

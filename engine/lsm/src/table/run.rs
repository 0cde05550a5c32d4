//! Tables as a tree uses them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use lumbung_sstable::KeyHash;

use super::file::TableFile;
use crate::entry::{KeyRange, precedes};
use crate::error::Result;
use crate::manifest::TableMeta;

/// What rewriting a table costs, in dead rows that a reader could walk over in that time.
const REWRITE_COST_SKIPS: u64 = 100_000;
const ROW_COST_SKIPS: u64 = 32;

/// A table that a tree uses.
#[derive(Clone)]
pub(crate) struct Table {
    pub(crate) meta: Arc<TableMeta>,
    pub(crate) file: Arc<TableFile>,
}

impl Table {
    /// Whether readers have lost more time to its dead rows than rewriting it would take.
    pub(crate) fn slows_readers(&self) -> bool {
        let cost =
            REWRITE_COST_SKIPS.saturating_add(ROW_COST_SKIPS.saturating_mul(self.meta.data_rows));
        self.file.skipped_rows.load(Relaxed) >= cost
    }
}

/// A sorted run: tables in key order, written by one flush or compaction. All versions of a key share a table.
#[derive(Clone)]
pub(crate) struct Run(pub(crate) Arc<[Table]>);

impl Run {
    /// The first table that does not end below `key`.
    pub(crate) fn place_of(&self, key: &[u8]) -> usize {
        self.0
            .partition_point(|table| precedes(&table.meta.last_key, key))
    }

    pub(crate) fn table_of(&self, key: &[u8]) -> Option<&Table> {
        self.0
            .get(self.place_of(key))
            .filter(|table| !precedes(key, &table.meta.first_key))
    }

    pub(crate) fn tables_in<'a>(&'a self, range: &'a KeyRange) -> impl Iterator<Item = &'a Table> {
        self.0
            .iter()
            .skip(self.place_of(&range.start))
            .take_while(|table| range.ends_after(&table.meta.first_key))
    }

    pub(crate) fn data_bytes(&self) -> u64 {
        self.0
            .iter()
            .map(|table| table.meta.own(table.meta.data_bytes))
            .fold(0, u64::saturating_add)
    }

    /// The table of each of `runs` that would hold `key`. Their filters are fetched side by side
    /// first, since each is a cache miss.
    pub(crate) fn tables_to_ask<'a>(
        runs: &'a [Self],
        key: &'a [u8],
        hash: KeyHash,
    ) -> impl Iterator<Item = &'a Table> {
        let likely = runs.iter().filter_map(|run| match &*run.0 {
            [only] => Some(only),
            tables => tables.get(run.place_of(key)),
        });
        likely.for_each(|table| table.file.prefetch(hash));
        runs.iter().filter_map(|run| run.table_of(key))
    }

    /// Whether the filter of a table in one of `runs` passes `key`.
    pub(crate) fn any_may_hold(runs: &[Self], key: &[u8]) -> Result<bool> {
        let hash = KeyHash::of(key);
        for table in Self::tables_to_ask(runs, key, hash) {
            if table.file.with(|table| table.may_hold(hash))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

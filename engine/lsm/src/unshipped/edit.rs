//! A manifest edit as the bucket is to have it, and the tables that it waits for.

use std::sync::Arc;

use lumbung_wal::SegmentId;
use parking_lot::Mutex;

use crate::bucket::TableName;
use crate::ids::{FileId, Lsn};
use crate::manifest::{Change, Edit, ManifestState};
use crate::table::{TableCache, TableFile};

/// The first of an epoch makes the whole manifest from nothing.
pub(crate) struct QueuedEdit {
    pub(crate) edit: Edit,
    /// Empty in the first, which goes into a checkpoint.
    pub(crate) encoded: Vec<u8>,
    /// The last record before it.
    pub(crate) after_lsn: Lsn,
    /// The WAL after it begins here.
    pub(crate) first_segment: Option<SegmentId>,
    pub(crate) next_file: FileId,
    /// The length of the tables that it names. The first's are the store's own, and count as 0.
    pub(super) table_bytes: u64,
    /// The tables that it names and the bucket may lack. Holding them keeps their files.
    pub(crate) tables: Mutex<Vec<(TableName, Arc<TableFile>)>>,
}

impl QueuedEdit {
    pub(super) fn new(changes: &[Change], state: &ManifestState, cache: &TableCache) -> Self {
        let changes = Vec::from_iter(changes.iter().filter(|c| !c.is_local()).cloned());
        let named = changes.iter().flat_map(Change::tables);
        let tables = named.map(|table| (TableName::of(table), cache.get(table.file)));
        Self {
            tables: Mutex::new(tables.collect()),
            edit: Edit {
                watermarks: state.watermarks,
                changes,
            },
            encoded: Vec::new(),
            table_bytes: 0,
            after_lsn: Lsn(0),
            first_segment: state.segments.first().map(|segment| segment.id),
            next_file: cache.first_unlisted(),
        }
    }
}

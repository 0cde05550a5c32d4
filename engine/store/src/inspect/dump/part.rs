//! The parts of files that a dump gives.

use serde::Serialize;

use super::Row;
use crate::inspect::Corruption;
use crate::read::FeedRange;

/// One step of a dump. A part lies within the last one of a larger kind before it.
///
/// Offsets and lengths are in bytes, and times since the Unix epoch. A container is named as
/// `database/container`, or as `#` and its number if its definition is not at hand.
#[derive(Clone, Debug, Serialize)]
#[serde(
    tag = "type",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
#[expect(missing_docs, reason = "the fields are those of the format pages")]
pub enum Part {
    /// An edit of the manifest.
    Edit {
        offset: u64,
        bytes: u64,
        synced_lsn: u64,
        time_micros: u64,
        changes: Vec<String>,
    },
    /// What the manifest's edits add up to begins with this.
    Store {
        store_id: String,
        synced_lsn: u64,
        reserved_lsn: u64,
        time_micros: u64,
        segments: Vec<u32>,
    },
    /// A record of the catalog.
    Record { name: String, value: String },
    /// A container in the manifest.
    Container {
        container: String,
        number: u32,
        horizon: u64,
        definition: Option<serde_json::Value>,
    },
    /// One of its physical partitions.
    PhysicalPartition {
        id: u32,
        parents: Vec<u32>,
        range: FeedRange,
        flushed_lsn: u64,
    },
    /// A table that the physical partition lists. Run 0 is the newest.
    ListedTable {
        file: String,
        run: usize,
        bytes: u64,
        items: u64,
        history_rows: u64,
        last_lsn: u64,
        share: f32,
    },
    /// A segment of the WAL.
    Segment { file: String, bytes: u64 },
    /// A transaction in the segment, once for each container that it writes. One without a container
    /// changes the catalog, or only logs the time.
    Transaction {
        offset: u64,
        bytes: u64,
        lsn: u64,
        time_micros: u64,
        container: Option<String>,
    },
    /// The end of the segment's frames.
    End { offset: u64 },
    /// The WAL is torn here, where it had yet to be synced. An opening drops all that follows.
    Tear { offset: u64 },
    /// A table file.
    Table {
        file: String,
        bytes: u64,
        container: Option<String>,
    },
    /// A section of the table.
    Section {
        name: String,
        offset: u64,
        bytes: u64,
    },
    /// A path of its inverted index, with the numbers of distinct values, of entries and of rows.
    IndexedPath {
        path: String,
        terms: u32,
        postings: u32,
        rows: u32,
    },
    /// What the section before it holds, if that is a vector or full-text index.
    SearchIndex { contents: String },
    /// The rows that the table lists for the change feed, and the span of their transactions.
    ChangeOrder {
        rows: usize,
        first_lsn: u64,
        last_lsn: u64,
    },
    /// A block of the table.
    Block {
        offset: u64,
        bytes: u64,
        plain_bytes: u64,
        rows: usize,
    },
    /// The file, and the frame or block, in which the next row lies.
    Place { file: String, offset: u64 },
    /// A row.
    Row(Row),
    /// Corruption. The dump goes on behind it.
    #[serde(rename = "fault")]
    Corruption(Corruption),
}

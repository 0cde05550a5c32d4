//! The edits of format version 1: postcard, whose fields are known by their order alone.

use std::sync::Arc;

use lumbung_wal::SegmentId;
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::identity::Identity;
use super::meta::{SegmentMeta, TableMeta, TreeMeta};
use super::state::{Change, Edit, Watermarks};
use crate::definition::Lifespan;
use crate::entry::KeyRange;
use crate::ids::{FileId, KeyspaceId, Lsn, TreeId};
use crate::index::IndexId;
use crate::store_clock::ClockState;

/// The one index that a table had.
const INDEX_NAME: [u8; 8] = *b"property";

#[derive(Deserialize)]
struct EditV1 {
    store_id: u64,
    synced_lsn: Lsn,
    reserved_lsn: Lsn,
    reserved_serial: u64,
    time_micros: u64,
    wal_synced: (SegmentId, u32),
    last_segment: SegmentId,
    last_file: FileId,
    last_catalog_id: u32,
    changes: Vec<ChangeV1>,
}

#[derive(Deserialize)]
enum ChangeV1 {
    SetSegments(Vec<(SegmentId, Option<u32>)>),
    Define(KeyspaceId, Arc<[u8]>),
    DropKeyspace(KeyspaceId),
    RaiseHistoryGcLsn(KeyspaceId, Lsn),
    SetTree(KeyspaceId, TreeV1),
    DropTree(KeyspaceId, TreeId),
    SetRecord(String, Arc<[u8]>),
    DropRecord(String),
}

#[derive(Deserialize)]
struct TreeV1 {
    id: TreeId,
    ancestors: Vec<TreeId>,
    start: Vec<u8>,
    end: Option<Vec<u8>>,
    flushed_lsn: Lsn,
    runs: Vec<Vec<TableV1>>,
}

#[derive(Deserialize)]
struct TableV1 {
    file: FileId,
    file_bytes: u64,
    data_bytes: u64,
    first_key: Arc<[u8]>,
    last_key: Arc<[u8]>,
    last_lsn: Lsn,
    last_time_micros: u64,
    data_rows: u64,
    _shadowing_rows: u64,
    history_rows: u64,
    fingerprint: u64,
    share: f32,
    samples: Vec<Lifespan>,
}

pub(super) fn decode_edit(payload: &[u8]) -> Option<Edit> {
    let edit: EditV1 = postcard::from_bytes(payload).ok()?;
    let mut changes = vec![Change::RaiseCatalogId(edit.last_catalog_id)];
    // Version 1 has no secret. Until a writer makes one, readers use a digest of bytes that no caller sees.
    let halves = [0, 1].map(|seed| xxh3_128_with_seed(payload, seed).to_le_bytes());
    changes.push(Change::SetIdentity(Identity {
        store_id: edit.store_id,
        secret: halves.as_flattened().try_into().ok()?,
        ancestors: Vec::new(),
    }));
    changes.extend(edit.changes.into_iter().map(Change::from));
    let watermarks = Watermarks {
        unarchived_after: None,
        synced_lsn: edit.synced_lsn,
        catalog_lsn: edit.synced_lsn,
        reserved_lsn: edit.reserved_lsn,
        reserved_serial: edit.reserved_serial,
        wal_synced: edit.wal_synced,
        last_file: edit.last_file,
        last_segment: edit.last_segment,
        clock: ClockState {
            time_micros: edit.time_micros,
            offset_micros: 0,
            // It took no lease: a read logged the time before it showed an expiry.
            expired_through_micros: Some(edit.time_micros),
        },
    };
    Some(Edit {
        watermarks,
        changes,
    })
}

impl From<ChangeV1> for Change {
    fn from(change: ChangeV1) -> Self {
        let segment = |(id, end)| SegmentMeta { id, end };
        match change {
            ChangeV1::SetSegments(all) => Self::SetSegments(all.into_iter().map(segment).collect()),
            ChangeV1::Define(id, definition) => Self::Define(id, definition),
            ChangeV1::DropKeyspace(id) => Self::DropKeyspace(id),
            ChangeV1::RaiseHistoryGcLsn(id, lsn) => Self::RaiseHistoryGcLsn(id, lsn),
            ChangeV1::SetTree(id, tree) => Self::SetTree(id, Arc::new(tree.into())),
            ChangeV1::DropTree(id, tree) => Self::DropTree(id, tree),
            ChangeV1::SetRecord(name, value) => Self::SetRecord(name, value),
            ChangeV1::DropRecord(name) => Self::DropRecord(name),
        }
    }
}

impl From<TreeV1> for TreeMeta {
    fn from(tree: TreeV1) -> Self {
        let run = |run: Vec<TableV1>| {
            run.into_iter()
                .map(|table| Arc::new(table.into()))
                .collect()
        };
        Self {
            id: tree.id,
            ancestors: tree.ancestors,
            range: KeyRange {
                start: tree.start,
                end: tree.end,
            },
            flushed_lsn: tree.flushed_lsn,
            runs: tree.runs.into_iter().map(run).collect(),
        }
    }
}

impl From<TableV1> for TableMeta {
    fn from(table: TableV1) -> Self {
        Self {
            file: table.file,
            file_bytes: table.file_bytes,
            data_bytes: table.data_bytes,
            first_key: table.first_key,
            last_key: table.last_key,
            last_lsn: table.last_lsn,
            last_time_micros: table.last_time_micros,
            data_rows: table.data_rows,
            history_rows: table.history_rows,
            indexes: vec![IndexId {
                name: INDEX_NAME,
                fingerprint: table.fingerprint,
            }],
            share: table.share,
            samples: table.samples,
            // The rest is learned when the table is rewritten.
            ..Self::default()
        }
    }
}

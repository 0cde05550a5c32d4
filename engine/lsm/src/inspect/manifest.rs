//! What can be read of a manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use lumbung_wal::SegmentId;

use super::{Fault, Faults};
use crate::disk::{Dir, FileName};
use crate::manifest::{self, Change, Edit, HEADER_BYTES, Layout, take_edit};
use crate::{KeyspaceId, Lsn, Stamp, TreeMeta};

/// An edit's length and checksum.
const EDIT_FRAME_BYTES: usize = 8;

/// The sum of a manifest's readable edits. With any fault, it may be out of date or incomplete.
#[derive(Debug, Default)]
pub struct Manifest {
    /// The readable edits, oldest first.
    pub edits: Vec<EditSummary>,
    /// What could not be read.
    pub faults: Faults,
    pub(super) layout: Layout,
    pub(super) dropped: BTreeSet<KeyspaceId>,
}

/// One edit of the manifest, in words.
#[derive(Clone, Debug)]
pub struct EditSummary {
    /// Where it begins.
    pub offset: u64,
    /// Its length, with its checksum.
    pub bytes: u64,
    /// Every transaction up to this one was durable.
    pub synced_lsn: Lsn,
    /// When it was made, since the Unix epoch.
    pub time_micros: u64,
    /// What it changed.
    pub changes: Vec<String>,
}

/// One keyspace, as the manifest has it.
#[derive(Clone, Debug)]
pub struct KeyspaceLayout {
    /// Its number.
    pub id: KeyspaceId,
    /// Empty if the edit that held it is lost.
    pub definition: Arc<[u8]>,
    /// Every change after this one is still stored.
    pub horizon: Lsn,
    /// In key order.
    pub trees: Vec<Arc<TreeMeta>>,
}

impl Manifest {
    pub(super) fn read(dir: &Dir) -> Self {
        let path = dir.path(FileName::Manifest);
        let mut read = Self::default();
        let bytes = match manifest::read(dir) {
            Ok(committed) => committed,
            Err(error) => {
                read.faults.push(Fault::of(&path, error));
                dir.read(FileName::Manifest).unwrap_or_default()
            }
        };
        read.walk(&path, &bytes);
        if read.faults.is_empty()
            && let Err(error) = manifest::read_layout(dir, &bytes)
        {
            read.faults.push(Fault::of(&path, error));
        }
        read
    }

    fn walk(&mut self, path: &Path, bytes: &[u8]) {
        let edit_at = |offset: usize| {
            let mut rest = bytes.get(offset..).unwrap_or_default();
            take_edit(&mut rest).map(|edit| (edit, bytes.len() - rest.len()))
        };
        let mut offset = HEADER_BYTES;
        while offset < bytes.len() {
            offset = match edit_at(offset) {
                Ok((edit, end)) => {
                    self.apply(edit, offset, end);
                    end
                }
                Err(reason) => {
                    self.faults.push(Fault::new(path, offset as u64, reason));
                    let stated = bytes.get(offset..).and_then(<[u8]>::first_chunk);
                    let stated_end = stated.map(|length| {
                        offset + EDIT_FRAME_BYTES + u32::from_le_bytes(*length) as usize
                    });
                    let mut starts = stated_end.into_iter().chain(offset + 1..bytes.len());
                    starts
                        .find(|start| *start == bytes.len() || edit_at(*start).is_ok())
                        .unwrap_or(bytes.len())
                }
            };
        }
    }

    fn apply(&mut self, edit: Edit, offset: usize, end: usize) {
        self.edits.push(EditSummary {
            offset: offset as u64,
            bytes: (end - offset) as u64,
            synced_lsn: edit.counters.synced_lsn,
            time_micros: edit.counters.time_micros,
            changes: edit.changes.iter().map(describe).collect(),
        });
        for change in &edit.changes {
            // The edit that made the keyspace may be among the lost.
            if let Some(id) = change.keyspace() {
                self.layout.keyspaces.entry(id).or_default();
            }
            if let Change::DropKeyspace(id) = change {
                self.dropped.insert(*id);
            }
        }
        self.layout.apply(edit);
    }

    /// Tells the store from any other.
    pub fn store_id(&self) -> u64 {
        self.layout.counters.store_id
    }

    /// The last transaction that was durable at the last edit, and that edit's time.
    pub fn synced(&self) -> Stamp {
        Stamp {
            lsn: self.layout.counters.synced_lsn,
            time_micros: self.layout.counters.time_micros,
        }
    }

    /// No transaction above this one has been numbered.
    pub fn reserved_lsn(&self) -> Lsn {
        self.layout.counters.reserved_lsn
    }

    /// The segments of the log, oldest first.
    pub fn segments(&self) -> Vec<SegmentId> {
        Vec::from_iter(self.layout.segments.iter().map(|segment| segment.id))
    }

    /// The keyspaces, oldest first.
    pub fn keyspaces(&self) -> Vec<KeyspaceLayout> {
        let keyspaces = self.layout.keyspaces.iter();
        Vec::from_iter(keyspaces.map(|(id, meta)| KeyspaceLayout {
            id: *id,
            definition: meta.definition.clone(),
            horizon: meta.horizon,
            trees: meta.trees_in_key_order().into_iter().cloned().collect(),
        }))
    }

    /// The caller's records, by name.
    pub fn records(&self) -> &BTreeMap<String, Arc<[u8]>> {
        &self.layout.records
    }
}

fn describe(change: &Change) -> String {
    match change {
        Change::SetSegments(segments) => {
            let ids = Vec::from_iter(segments.iter().map(|segment| segment.id));
            format!("the log is segments {ids:?}")
        }
        Change::Define(id, _) => format!("define container {id}"),
        Change::DropKeyspace(id) => format!("drop container {id}"),
        Change::RaiseHorizon(id, lsn) => format!("raise the horizon of container {id} to {lsn}"),
        Change::SetTree(id, tree) => {
            let files = Vec::from_iter(tree.tables().map(|table| table.file.0));
            format!(
                "physical partition {} of container {id} is tables {files:?}, through LSN {}",
                tree.id, tree.flushed_lsn
            )
        }
        Change::DropTree(id, tree) => format!("drop physical partition {tree} of container {id}"),
        Change::SetRecord(name, _) => format!("set record {name:?}"),
        Change::DropRecord(name) => format!("drop record {name:?}"),
    }
}

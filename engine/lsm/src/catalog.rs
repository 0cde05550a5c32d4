//! Catalog transactions: changes of keyspaces, their definitions and the caller's records.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::definition::Definition;
use crate::entry::{KeyRange, Stamp};
use crate::error::{Error, Result};
use crate::ids::{KeyspaceId, Lsn, TreeId};
use crate::manifest::{Change, TreeMeta};
use crate::version::{Keyspace, Keyspaces};

/// The keyspaces and records at one moment.
pub struct Catalog<D: Definition> {
    /// Oldest first.
    pub keyspaces: Vec<Arc<Keyspace<D>>>,
    /// Theirs at that moment, in the same order.
    pub definitions: Vec<Arc<D>>,
    /// The caller's records, by name.
    pub records: BTreeMap<String, Arc<[u8]>>,
    /// The last transaction that was visible.
    pub lsn: Lsn,
}

/// The names of records, each with its new value, or with none to remove it.
pub type RecordChanges = Vec<(String, Option<Vec<u8>>)>;

pub(crate) fn record_changes(records: RecordChanges) -> Vec<Change> {
    let change = |(name, value): (String, Option<Vec<u8>>)| match value {
        Some(value) => Change::SetRecord(name, value.into()),
        None => Change::DropRecord(name),
    };
    records.into_iter().map(change).collect()
}

/// Gathers changes of the catalog that take effect together, or not at all. They have an LSN and a
/// record in the WAL, like any transaction. Commits wait while they are gathered.
pub struct CatalogTransaction<'a, D: Definition> {
    pub(crate) keyspaces: &'a Keyspaces<D>,
    pub(crate) stamp: Stamp,
    pub(crate) last_id: u32,
    pub(crate) changes: Vec<Change>,
}

impl<D: Definition> CatalogTransaction<'_, D> {
    /// The transaction's LSN and time.
    pub fn stamp(&self) -> Stamp {
        self.stamp
    }

    /// A number above 0 that no keyspace, and no earlier call that took effect, has had.
    pub fn next_id(&mut self) -> u32 {
        self.last_id = self.last_id.saturating_add(1);
        self.changes.push(Change::RaiseCatalogId(self.last_id));
        self.last_id
    }

    /// Makes an empty keyspace, with one tree more than there are `cuts`, which must ascend.
    pub fn create(&mut self, id: KeyspaceId, definition: &[u8], cuts: Vec<Vec<u8>>) -> Result<()> {
        D::decode(definition).map_err(Error::Internal)?;
        let starts: Vec<_> = [Vec::new()].into_iter().chain(cuts).collect();
        if !starts.is_sorted_by(|a, b| a < b) {
            return Err(Error::Internal(
                "the cuts of a keyspace do not ascend".into(),
            ));
        }
        self.changes.push(Change::Define(id, definition.into()));
        for (number, start) in starts.iter().enumerate() {
            let range = KeyRange {
                start: start.clone(),
                end: starts.get(number + 1).cloned(),
            };
            let tree = TreeMeta {
                id: TreeId(number as u32),
                range,
                ..TreeMeta::default()
            };
            self.changes.push(Change::SetTree(id, Arc::new(tree)));
        }
        Ok(())
    }

    /// Replaces a keyspace's definition by the one that `define` makes, given the time from which
    /// it is in force. No snapshot applies the old one to a later time.
    pub fn redefine(&mut self, id: KeyspaceId, define: impl FnOnce(u64) -> Vec<u8>) -> Result<()> {
        let old = self.keyspaces.get(&id).ok_or(Error::Dropped)?.definition();
        let definition = define(self.stamp.time_micros);
        let new = D::decode(&definition).map_err(Error::Internal)?;
        self.changes.push(Change::Define(id, definition.into()));
        if new.history_micros().is_some() && old.history_micros().is_none() {
            // History begins here: what came before may have been dropped.
            self.changes
                .push(Change::RaiseHistoryGcLsn(id, self.stamp.lsn));
        }
        Ok(())
    }

    /// Drops a keyspace. Its files go once no snapshot uses them.
    pub fn drop_keyspace(&mut self, id: KeyspaceId) -> Result<()> {
        self.keyspaces.get(&id).ok_or(Error::Dropped)?;
        self.changes.push(Change::DropKeyspace(id));
        Ok(())
    }

    /// Stores a record. Every opening reads all records, so keep them few and small.
    pub fn set_record(&mut self, name: String, value: &[u8]) {
        self.changes.push(Change::SetRecord(name, value.into()));
    }

    /// Removes a record, if it is there.
    pub fn drop_record(&mut self, name: String) {
        self.changes.push(Change::DropRecord(name));
    }
}

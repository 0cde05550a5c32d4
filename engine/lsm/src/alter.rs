//! Changes to the catalog: keyspaces, their definitions, and the caller's records.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use crate::commit::Writer;
use crate::manifest::{Change, Counters, Edit};
use crate::{
    Engine, Error, KeyRange, Keyspace, KeyspaceId, Result, Rules, Stamp, TreeId, TreeMeta,
};

/// The keyspaces and records at one moment.
pub struct Catalog<R: Rules> {
    /// Oldest first.
    pub keyspaces: Vec<Arc<Keyspace<R>>>,
    /// The caller's records, by name.
    pub records: BTreeMap<String, Arc<[u8]>>,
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

/// Gathers catalog changes that take effect together, or not at all.
pub struct Alteration<'a, R: Rules> {
    engine: &'a Engine<R>,
    writer: &'a Writer<R>,
    stamp: Stamp,
    counters: Counters,
    changes: Vec<Change>,
    redefining: Vec<Arc<Keyspace<R>>>,
}

impl<R: Rules> Alteration<'_, R> {
    /// The alteration's place among the transactions.
    pub fn stamp(&self) -> Stamp {
        self.stamp
    }

    /// A number above 0 that no keyspace, and no earlier call that took effect, has had.
    pub fn next_id(&mut self) -> u32 {
        self.counters.last_catalog_id = self.counters.last_catalog_id.saturating_add(1);
        self.counters.last_catalog_id
    }

    /// Makes an empty keyspace, with one tree more than there are `cuts`, which must ascend.
    pub fn create(&mut self, id: KeyspaceId, definition: &[u8], cuts: Vec<Vec<u8>>) -> Result<()> {
        R::decode(definition).map_err(Error::Internal)?;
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
    /// it is in force. Take no snapshot of the keyspace until the alteration ends.
    pub fn redefine(&mut self, id: KeyspaceId, define: impl FnOnce(u64) -> Vec<u8>) -> Result<()> {
        let keyspace = self.engine.keyspace(id).ok_or(Error::Dropped)?;
        keyspace.redefining.store(true, SeqCst);
        self.redefining.push(keyspace.clone());
        let definition = define(self.engine.now_micros());
        let rules = R::decode(&definition).map_err(Error::Internal)?;
        self.changes.push(Change::Define(id, definition.into()));
        if rules.history_micros().is_some() && keyspace.rules().history_micros().is_none() {
            self.changes
                .push(Change::RaiseHorizon(id, self.writer.tail.lock().stamp.lsn));
        }
        Ok(())
    }

    /// Drops a keyspace. Its files go once no snapshot uses them.
    pub fn drop_keyspace(&mut self, id: KeyspaceId) -> Result<()> {
        self.engine.keyspace(id).ok_or(Error::Dropped)?;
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

impl<R: Rules> Drop for Alteration<'_, R> {
    fn drop(&mut self) {
        self.redefining
            .iter()
            .for_each(|keyspace| keyspace.redefining.store(false, SeqCst));
    }
}

impl<R: Rules> Engine<R> {
    /// The keyspaces and records.
    pub fn catalog(&self) -> Catalog<R> {
        self.with_layout(|layout| Catalog {
            keyspaces: self.keyspaces(),
            records: layout.records.clone(),
        })
    }

    /// Makes the changes that `plan` gathers, unless it fails. They are durable in either mode.
    pub fn alter<T, E: From<Error>>(
        &self,
        plan: impl FnOnce(&mut Alteration<'_, R>) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let writer = self.writer()?;
        let stamp = self.commit_stamp(writer)?;
        // Otherwise a power cut could keep this change and lose transactions from before it.
        writer.sync_through(stamp.lsn)?;

        let mut manifest = writer.manifest.lock();
        let counters = manifest.layout().counters;
        let mut alteration = Alteration {
            engine: self,
            writer,
            stamp,
            counters,
            changes: Vec::new(),
            redefining: Vec::new(),
        };
        let planned = plan(&mut alteration)?;
        let changes = std::mem::take(&mut alteration.changes);
        let drops = changes
            .iter()
            .any(|change| matches!(change, Change::DropKeyspace(_)));
        let last_catalog_id = alteration.counters.last_catalog_id;
        let counters = Counters {
            last_catalog_id,
            ..self.next_counters(writer, manifest.layout())
        };
        self.commit_edit(writer, &mut manifest, Edit { counters, changes })?;
        drop((alteration, manifest));

        if drops {
            // The drop has happened, whatever becomes of its clean-up.
            _ = self
                .give_back_space(writer)
                .map_err(|cause| writer.stop(cause));
        }
        Ok(planned)
    }

    /// Changes records that have no place among the transactions. It takes no sequence number.
    pub fn set_records(&self, records: RecordChanges) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        self.edit(self.writer()?, |_| record_changes(records))
    }

    fn give_back_space(&self, writer: &Writer<R>) -> Result<()> {
        self.edit_and_trim_log(writer, |_| Vec::new())?;
        writer.segments.lock().stop_recycling();
        self.collect_garbage(writer)
    }
}

//! Lists the moments that a bucket can restore, and checks every object that they need.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::bucket::{
    LogEntry, LogReader, Name, Prefix, READS_AT_ONCE, SlotId, Span, Stretch, TableName,
    last_lsn_after, spans, stretches,
};
use crate::bucket_seam::Bucket;
use crate::definition::Definition;
use crate::entry::Entry;
use crate::error::{Error, Result};
use crate::ids::{KeyspaceId, Lsn};
use crate::inspect::{Corruption, Corruptions, TableReader, verify_table};
use crate::manifest::{ManifestState, TableMeta};
use crate::options::Options;

/// What was checked in a bucket, and what was found.
#[derive(Clone, Debug, Default, serde::Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[must_use = "a corruption is reported here, not as an error"]
pub struct VerifiedArchive {
    /// The number of checkpoints.
    pub checkpoints: u64,
    /// The number of the log's slots that a restore may need.
    pub slots: u64,
    /// The transactions in them.
    pub logged_transactions: u64,
    /// The number of tables.
    pub tables: u64,
    /// Their length.
    pub table_bytes: u64,
    /// Whether the log ends in writes that lack a checkpoint, and so cannot be restored. That is so
    /// during the upload after a gap, and stays so if the store was lost meanwhile.
    pub has_unrestorable_writes: bool,
    /// Each with its object. Empty if all is well.
    #[serde(rename = "faults")]
    pub corruptions: Corruptions,
}

/// The times that `bucket` can restore, oldest first. A gap lies between any two.
pub fn archive_spans(bucket: Arc<dyn Bucket>, options: &Options) -> Result<Vec<Span>> {
    let prefix = Prefix::new(bucket, options);
    let head = |slot| Ok(prefix.checkpoint(slot)?.head);
    let heads = prefix.call_each(READS_AT_ONCE, checkpoints(&prefix)?, head);
    let heads = heads.collect::<Result<Vec<_>>>()?;
    spans(&prefix, &stretches(&prefix, &heads)?)
}

/// Reads all that a restore of any moment would. `check_row` says what is wrong with a table's row,
/// if anything is. It holds one table in memory at a time.
pub fn verify_archive<D: Definition>(
    bucket: Arc<dyn Bucket>,
    options: &Options,
    check_row: impl Fn(&D, &Entry) -> std::result::Result<(), String>,
) -> Result<VerifiedArchive> {
    let prefix = &Prefix::new(bucket, options);
    let (mut walk, mut heads) = (Walk::default(), Vec::new());
    let read = |slot| prefix.checkpoint(slot);
    for checkpoint in prefix.call_each(READS_AT_ONCE, checkpoints(prefix)?, read) {
        walk.found.checkpoints += 1;
        if let Some(checkpoint) = walk.note(checkpoint)? {
            walk.add_tables(&checkpoint.state);
            heads.push(checkpoint.head);
        }
    }
    let stretches = stretches(prefix, &heads)?;
    if let Some(last) = stretches.last() {
        let trailing = walk.note(last_lsn_after(prefix, last.last_slot))?;
        walk.found.has_unrestorable_writes = trailing > Some(Lsn(0));
    }
    for epoch in stretches.chunk_by(|a, b| a.head.epoch == b.head.epoch) {
        let (mut reader, mut first) = (LogReader::new(prefix), None);
        for stretch in epoch {
            let first = first.replace(SlotId(stretch.last_slot.0 + 1));
            walk.read_stretch(prefix, &mut reader, first, stretch)?;
        }
    }
    for (name, (keyspace, table)) in std::mem::take(&mut walk.tables) {
        let name = Name::Table(name);
        let Some(bytes) = walk.note(prefix.get(name))? else {
            continue;
        };
        let reader = TableReader::of_bytes(&prefix.path(name), bytes);
        let (found, listing) = (&mut walk.found, Some((keyspace, &table)));
        found.tables += 1;
        found.table_bytes += reader.len_bytes();
        verify_table(&reader, listing, &check_row, &mut found.corruptions);
    }
    Ok(walk.found)
}

fn checkpoints(prefix: &Prefix) -> Result<Vec<SlotId>> {
    let slots = Vec::from_iter(prefix.checkpoints()?.into_iter().map(|(slot, _)| slot));
    (Some(slots).filter(|slots| !slots.is_empty())).ok_or_else(|| Error::NoArchive(prefix.url()))
}

#[derive(Default)]
struct Walk {
    found: VerifiedArchive,
    tables: BTreeMap<TableName, (KeyspaceId, TableMeta)>,
}

impl Walk {
    /// Corruption is noted, and gives `None`. A bucket that does not answer is an error.
    fn note<T>(&mut self, read: Result<T>) -> Result<Option<T>> {
        match read {
            Err(Error::CorruptObject { path, reason }) => {
                (self.found.corruptions).push(Corruption::new(&path, 0, reason));
                Ok(None)
            }
            read => read.map(Some),
        }
    }

    fn add_tables(&mut self, state: &ManifestState) {
        for (&id, keyspace) in &state.keyspaces {
            for table in keyspace.trees.values().flat_map(|tree| tree.tables()) {
                self.add_table(id, table);
            }
        }
    }

    fn add_table(&mut self, keyspace: KeyspaceId, table: &TableMeta) {
        let known = self.tables.entry(TableName::of(table));
        known.or_insert_with(|| (keyspace, table.clone()));
    }

    /// Reads the slots from `first` on, or else from where the checkpoint's replay begins.
    fn read_stretch(
        &mut self,
        prefix: &Prefix,
        reader: &mut LogReader,
        first: Option<SlotId>,
        Stretch {
            head, last_slot, ..
        }: &Stretch,
    ) -> Result<()> {
        // Behind a corrupt slot the edits no longer fit the state.
        let mut state = (self.note(prefix.checkpoint(head.slot))?).map(|found| found.state);
        for slot in prefix.slots(first.unwrap_or(head.replay_from), *last_slot) {
            self.found.slots += 1;
            let slot = self.note(slot)?;
            let entries = slot.as_ref().map(|slot| reader.entries(slot, head));
            let (Some(slot), Some(Some(entries))) = (&slot, self.note(entries.transpose())?) else {
                reader.skip();
                state = None;
                continue;
            };
            for entry in entries {
                match entry {
                    LogEntry::Record(_) => self.found.logged_transactions += 1,
                    LogEntry::Edit(_) if slot.header.id <= head.slot => {}
                    LogEntry::Edit(edit) => {
                        for change in &edit.changes {
                            let named = change.keyspace().into_iter().cycle();
                            (named.zip(change.tables())).for_each(|(id, t)| self.add_table(id, t));
                        }
                        if let Some(Err(reason)) = state.as_mut().map(|state| state.apply(&edit)) {
                            state =
                                self.note(Err(prefix.corrupt(Name::Slot(slot.header.id), reason)))?;
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

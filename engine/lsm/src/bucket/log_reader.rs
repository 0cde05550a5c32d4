//! The one reader of a bucket's log, which checks that slots and transactions follow each other.

use super::checkpoint::CheckpointHead;
use super::prefix::{Name, Prefix};
use super::slot::{LogEntry, Slot};
use crate::error::Result;
use crate::ids::Lsn;

/// Reads the slots of one epoch. After an error it can go on with the next slot.
pub(crate) struct LogReader {
    prefix: Prefix,
    previous_checksum: Option<u64>,
    last_lsn: Option<Lsn>,
}

impl LogReader {
    pub(crate) fn new(prefix: &Prefix) -> Self {
        Self {
            prefix: prefix.clone(),
            previous_checksum: None,
            last_lsn: None,
        }
    }

    /// Forgets the last slot, because the one after it cannot be read.
    pub(crate) fn skip(&mut self) {
        *self = Self::new(&self.prefix);
    }

    /// The entries of the next slot, which belongs with `checkpoint`.
    pub(crate) fn entries<'s>(
        &mut self,
        slot: &'s Slot,
        checkpoint: &CheckpointHead,
    ) -> Result<Vec<LogEntry<'s>>> {
        let header = &slot.header;
        let corrupt = |reason| self.prefix.corrupt(Name::Slot(header.id), reason);
        let previous = self.previous_checksum.replace(slot.checksum);
        let mut last_lsn = self.last_lsn.take();
        if previous.is_some_and(|previous| previous != header.previous_checksum) {
            return Err(corrupt("it does not follow the slot before it"));
        }
        let is_named = header.id != checkpoint.slot || slot.checksum == checkpoint.slot_checksum;
        if header.epoch != checkpoint.epoch || !is_named {
            return Err(corrupt("it does not belong with its checkpoint"));
        }
        let entries: Option<Vec<_>> = slot.entries().collect();
        let entries = entries.ok_or_else(|| corrupt("an entry cannot be decoded"))?;
        for entry in &entries {
            if let LogEntry::Record(record) = entry
                && !record.is_heartbeat()
                && (last_lsn.replace(record.stamp.lsn))
                    .is_some_and(|last| last.0 + 1 != record.stamp.lsn.0)
            {
                return Err(corrupt("a transaction is missing before one of its own"));
            }
        }
        self.last_lsn = last_lsn;
        Ok(entries)
    }
}

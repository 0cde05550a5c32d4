//! Deletes from the bucket what no moment of the retention window needs.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::bucket::{Checkpoint, CheckpointHead, Name, Prefix, READS_AT_ONCE, SlotId, TableName};
use crate::error::Result;
use crate::ids::FileId;

pub(crate) const COLLECTION_INTERVAL_MICROS: u64 = 3_600_000_000;
const RETENTION_MICROS_DEFAULT: u64 = 7 * 24 * 3_600_000_000;

/// The retention that is `asked` for, or else that of the `newest` checkpoint.
pub(crate) fn retention_micros(asked: Option<Duration>, newest: Option<&CheckpointHead>) -> u64 {
    let asked = asked.map(|asked| asked.as_micros().try_into().unwrap_or(u64::MAX));
    (asked.or(newest.map(|head| head.retention_micros))).unwrap_or(RETENTION_MICROS_DEFAULT)
}

/// One round of collecting, after the writer has stored the checkpoint `own`.
pub(crate) struct Collection {
    own: SlotId,
    checkpoints: Vec<(SlotId, u64)>,
    tables: Vec<(TableName, u64)>,
}

impl Collection {
    pub(crate) fn list(prefix: &Prefix, own: SlotId) -> Result<Self> {
        Ok(Self {
            own,
            checkpoints: prefix.checkpoints()?,
            tables: prefix.tables()?,
        })
    }

    pub(crate) fn tables(&self) -> BTreeSet<TableName> {
        self.tables.iter().map(|(table, _)| *table).collect()
    }

    /// Whether the bucket still has all that the writer's checkpoint needs. A lifecycle rule, or
    /// someone who tidies up, would otherwise go unnoticed until a restore.
    pub(crate) fn is_whole(&self, prefix: &Prefix) -> Result<bool> {
        if !self.checkpoints.iter().any(|(slot, _)| *slot == self.own) {
            return Ok(false);
        }
        let (Checkpoint { head, state }, tables) = (prefix.checkpoint(self.own)?, self.tables());
        let after = SlotId(head.replay_from.0.saturating_sub(1));
        let slots = prefix.slots_between(after, Some(SlotId(head.slot.0 + 1)))?;
        let slots = slots.len() as u64;
        Ok(slots == head.slot.0 - head.replay_from.0 + 1
            && (state.tables()).all(|table| tables.contains(&TableName::of(table))))
    }

    /// Keeps `retention_micros` before `now_micros`. `stored` loses each table that may be gone.
    pub(crate) fn delete_unneeded(
        self,
        prefix: &Prefix,
        now_micros: u64,
        retention_micros: u64,
        stored: &mut BTreeSet<TableName>,
    ) -> Result<()> {
        // Ages are the bucket's, and the present is the earlier of two clocks: so a store whose
        // clock is ahead deletes nothing early.
        let mut created = self.checkpoints.iter().map(|(_, micros)| *micros);
        let now_micros = now_micros.min(created.clone().fold(0, u64::max));
        let horizon_micros = now_micros.saturating_sub(retention_micros);
        // The window's first moment is restored from the last checkpoint before it.
        // An earlier one may be younger, if its writer was paused before it put that.
        let before = created.rposition(|micros| micros <= horizon_micros);
        let (old, kept) = self.checkpoints.split_at(before.unwrap_or(0));

        let (mut first_slot, mut next_file) = (self.own, FileId(u64::MAX));
        let mut named = BTreeSet::new();
        for found in prefix.call_each(READS_AT_ONCE, kept, |(slot, _)| prefix.checkpoint(*slot)) {
            let Checkpoint { head, state } = found?;
            first_slot = first_slot.min(head.replay_from);
            next_file = next_file.min(head.next_file);
            named.extend(state.tables().map(TableName::of));
        }
        // The checkpoints go first, so that none is ever listed that cannot be restored.
        prefix.delete(old.iter().map(|(slot, _)| Name::Checkpoint(*slot)))?;
        // Fences stay, or a writer that was paused could fill one's slot and never learn of it.
        let slots = prefix.slots_between(SlotId(0), Some(first_slot))?;
        let slots = (slots.iter()).filter(|slot| !slot.is_fence && !slot.is_takeover);
        prefix.delete(slots.map(|slot| Name::Slot(slot.id)))?;
        let mut tables = self.tables;
        tables.retain(|(table, created_micros)| {
            table.0 < next_file && !named.contains(table) && *created_micros <= horizon_micros
        });
        tables
            .iter()
            .for_each(|(table, _)| _ = stored.remove(table));
        prefix.delete(tables.into_iter().map(|(table, _)| Name::Table(table)))
    }
}

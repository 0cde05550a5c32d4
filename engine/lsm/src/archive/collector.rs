//! Deletes from the bucket what no moment of the retention window needs.

use std::collections::BTreeSet;

use crate::bucket::{Checkpoint, ListedSlot, Name, Prefix, SlotId, TableName};
use crate::error::Result;
use crate::ids::FileId;

const READS_AT_ONCE: usize = 16;

/// One round of collecting, after the writer has stored the checkpoint `own`.
pub(super) struct Collection {
    own: SlotId,
    checkpoints: Vec<(SlotId, u64)>,
    slots: Vec<ListedSlot>,
    tables: Vec<(TableName, u64)>,
}

impl Collection {
    pub(super) fn list(prefix: &Prefix, own: SlotId) -> Result<Self> {
        Ok(Self {
            own,
            checkpoints: prefix.checkpoints()?,
            slots: prefix.slots_after(SlotId(0))?,
            tables: prefix.tables()?,
        })
    }

    pub(super) fn tables(&self) -> BTreeSet<TableName> {
        self.tables.iter().map(|(table, _)| *table).collect()
    }

    /// Whether the bucket still has all that the writer's checkpoint needs. A lifecycle rule, or
    /// someone who tidies up, would otherwise go unnoticed until a restore.
    pub(super) fn is_whole(&self, prefix: &Prefix) -> Result<bool> {
        if !self.checkpoints.iter().any(|(slot, _)| *slot == self.own) {
            return Ok(false);
        }
        let (Checkpoint { head, state }, tables) = (prefix.checkpoint(self.own)?, self.tables());
        let is_needed = |slot: &&ListedSlot| (head.replay_from..=head.slot).contains(&slot.id);
        let slots = self.slots.iter().filter(is_needed).count() as u64;
        Ok(slots == head.slot.0 - head.replay_from.0 + 1
            && (state.tables()).all(|table| tables.contains(&TableName::of(table))))
    }

    /// Keeps `retention_micros` before `now_micros`. `stored` loses each table that may be gone.
    pub(super) fn delete_unneeded(
        self,
        prefix: &Prefix,
        (now_micros, retention_micros): (u64, u64),
        stored: &mut BTreeSet<TableName>,
    ) -> Result<()> {
        // Ages are the bucket's, and the present is the earlier of two clocks: so a store whose
        // clock is ahead deletes nothing early.
        let created = self.checkpoints.iter().map(|(_, micros)| *micros);
        let now_micros = now_micros.min(created.clone().fold(0, u64::max));
        let horizon_micros = now_micros.saturating_sub(retention_micros);
        // The window's first moment is restored from the last checkpoint before it.
        let before = created.take_while(|micros| *micros <= horizon_micros);
        let (old, kept) = self.checkpoints.split_at(before.count().saturating_sub(1));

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
        let slots = (self.slots.iter()).filter(|slot| slot.id < first_slot && !slot.is_fence);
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

//! Finds out whether a store may use a bucket, and where its log ends.

use crate::bucket::{
    CheckpointHead, Epoch, Name, Prefix, Slot, SlotBuilder, SlotHeader, SlotId, Stretch,
    last_lsn_after, stretches,
};
use crate::disk::Dir;
use crate::entry::Stamp;
use crate::error::{Error, Result};
use crate::ids::Lsn;
use crate::manifest::read_state;

/// A put of the last opening may still arrive, and take the fence's slot. Only a live writer does
/// so again and again.
const CLAIM_ATTEMPTS: usize = 8;

/// A fence that the bucket has, and what lay before it.
pub(super) struct Claim {
    pub(super) fence: Slot,
    /// The last epoch that can be restored, with its last transaction and moment.
    pub(super) previous: Option<(Epoch, Stamp)>,
}

/// Fails unless the store in `dir`, which may be still to be made, can be backed up to `prefix`.
/// Neither of them is left changed.
pub(crate) fn check_bucket(prefix: &Prefix, dir: &Dir, has_store: bool) -> Result<()> {
    if prefix.shard_identity()?.is_some() {
        return Err(Error::ClusterLog(prefix.url()));
    }
    let stored = has_store.then(|| read_state(dir)).transpose()?;
    last_slot(prefix, stored.map(|(state, _)| state.identity.store_id))?;
    // One of a later version must be refused before the recovery changes the store.
    prefix.newest_checkpoint()?;
    prefix.check_conditional()
}

/// Fails if the bucket has a transaction after `last_lsn`, the last that the store can have shipped.
/// It gets only durable ones, so the store is then a copy, whose backup would hide the later writes.
pub(super) fn check_not_behind(
    prefix: &Prefix,
    newest: Option<&CheckpointHead>,
    last_lsn: Lsn,
) -> Result<()> {
    let from = SlotId(newest.map_or(0, |head| head.slot.0.saturating_sub(1)));
    let newest = last_lsn_after(prefix, from)?.max(newest.map_or(Lsn(0), |head| head.lsn));
    match newest > last_lsn {
        true => Err(Error::OlderCopy(prefix.url())),
        false => Ok(()),
    }
}

/// Begins the next epoch, after which no earlier writer can add a slot.
pub(super) fn claim(prefix: &Prefix, store_id: u64) -> Result<Claim> {
    let writer_id = prefix.random_id()?;
    for _ in 0..CLAIM_ATTEMPTS {
        let last = last_slot(prefix, Some(store_id))?;
        let (header, checksum) = last.map(|last| (last.header, last.checksum)).unzip();
        let before = SlotHeader {
            store_id,
            writer_id,
            ..header.unwrap_or_default()
        };
        let fence = fence_after(&before, checksum.unwrap_or(0));
        if prefix.put(Name::Slot(fence.header.id), &fence.bytes)? {
            // Only now is it certain where the last epoch ends.
            let previous = newest_checkpoint_slot(prefix)?.map(|slot| end_of_epoch(prefix, slot));
            let previous = previous.transpose()?.flatten();
            return Ok(Claim { fence, previous });
        }
    }
    Err(Error::Fenced(prefix.url()))
}

pub(super) fn fence_after(last: &SlotHeader, checksum: u64) -> Slot {
    SlotBuilder::new(Vec::new()).finish(SlotHeader {
        epoch: Epoch(last.epoch.0 + 1),
        last_lsn: Lsn(0),
        through_micros: 0,
        ..last.followed(checksum)
    })
}

fn newest_checkpoint_slot(prefix: &Prefix) -> Result<Option<SlotId>> {
    Ok(prefix.checkpoints()?.last().map(|(slot, _)| *slot))
}

/// Fails if the log is not that of the store with this id.
fn last_slot(prefix: &Prefix, store_id: Option<u64>) -> Result<Option<Slot>> {
    let checkpoint = newest_checkpoint_slot(prefix)?;
    let later = prefix.slots_after(checkpoint.unwrap_or_default())?;
    let last = later.last().map(|slot| slot.id).or(checkpoint);
    match last.map(|id| prefix.slot(id)).transpose()? {
        Some(last) if Some(last.header.store_id) != store_id => {
            Err(Error::ForeignArchive(prefix.url()))
        }
        last => Ok(last),
    }
}

fn end_of_epoch(prefix: &Prefix, checkpoint: SlotId) -> Result<Option<(Epoch, Stamp)>> {
    let end = |stretch: Stretch| {
        let last = prefix.slot(stretch.last_slot)?.header;
        let (lsn, time_micros) = (
            last.last_lsn.max(stretch.head.lsn),
            stretch.logged_micros(&last),
        );
        Ok((stretch.head.epoch, Stamp { lsn, time_micros }))
    };
    let mut stretches = stretches(prefix, &[prefix.checkpoint(checkpoint)?.head])?;
    stretches.pop().map(end).transpose()
}

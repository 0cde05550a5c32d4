//! Which moments a bucket can restore, and from which checkpoint.

use super::checkpoint::CheckpointHead;
use super::prefix::Prefix;
use super::slot::{SlotHeader, SlotId};
use crate::error::Result;
use crate::ids::Lsn;

/// A time of which every moment can be restored. Both ends belong to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// Its first moment, since the Unix epoch.
    pub from_micros: u64,
    /// Its last.
    pub until_micros: u64,
}

/// A checkpoint, and the log after it up to the next one or to the end of its epoch.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    pub(crate) head: CheckpointHead,
    pub(crate) last_slot: SlotId,
    /// The next checkpoint's time, unless a gap or the backup's end comes first.
    pub(crate) continued_micros: Option<u64>,
}

impl Stretch {
    /// The moment that the log has reached, given the header of its last slot.
    pub(crate) fn logged_micros(&self, last: &SlotHeader) -> u64 {
        match last.id == self.head.slot {
            true => last.through_micros.max(self.head.time_micros),
            false => last.through_micros,
        }
    }
}

/// One for each of `heads`, which are consecutive checkpoints.
pub(crate) fn stretches(prefix: &Prefix, heads: &[CheckpointHead]) -> Result<Vec<Stretch>> {
    // The log is long, so it is listed only from where the first epoch's end may be.
    let mut epochs = heads.chunk_by(|a, b| a.epoch == b.epoch);
    let slots = match epochs.next().and_then(<[_]>::last) {
        Some(head) => prefix.slots_after(head.slot)?,
        None => Vec::new(),
    };
    let end_of_epoch = |head: &CheckpointHead| {
        let later = slots.split_at(slots.partition_point(|slot| slot.id <= head.slot));
        match later.1.iter().find(|slot| slot.is_fence) {
            Some(fence) => SlotId(fence.id.0 - 1),
            None => later.1.last().map_or(head.slot, |slot| slot.id),
        }
    };
    let stretch = |(place, head): (usize, &CheckpointHead)| {
        let next = heads.get(place + 1);
        let in_epoch = next.filter(|next| next.epoch == head.epoch);
        let continued = in_epoch.or(next.filter(|next| next.continues == Some(head.epoch)));
        Stretch {
            head: *head,
            last_slot: in_epoch.map_or_else(|| end_of_epoch(head), |next| next.slot),
            continued_micros: continued.map(|next| next.time_micros),
        }
    };
    Ok(heads.iter().enumerate().map(stretch).collect())
}

/// The spans that `stretches` make, in the log's order. A gap lies between any two.
pub(crate) fn spans(prefix: &Prefix, stretches: &[Stretch]) -> Result<Vec<Span>> {
    let mut spans = Vec::new();
    for joined in stretches.split_inclusive(|stretch| stretch.continued_micros.is_none()) {
        let Some(last) = joined.last() else { continue };
        // Where the clock was set back, a later checkpoint can have an earlier time.
        let starts = joined.iter().map(|stretch| stretch.head.time_micros);
        let logged_micros = last.logged_micros(&prefix.slot(last.last_slot)?.header);
        spans.push(Span {
            from_micros: starts.fold(u64::MAX, u64::min),
            until_micros: logged_micros.max(last.head.time_micros),
        });
    }
    Ok(spans)
}

/// The last transaction in the slots after `after`, whether or not it can be restored.
pub(crate) fn last_lsn_after(prefix: &Prefix, after: SlotId) -> Result<Lsn> {
    let slots = prefix.slots_after(after)?;
    let epoch_ends = (slots.split(|slot| slot.is_fence)).filter_map(<[_]>::last);
    let lsns = epoch_ends.map(|slot| Ok(prefix.slot(slot.id)?.header.last_lsn));
    Ok(lsns
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .fold(Lsn(0), Lsn::max))
}

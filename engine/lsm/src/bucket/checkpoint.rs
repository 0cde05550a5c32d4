//! A checkpoint's bytes: a whole manifest, and its place in the log. Field names are the format's tags.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::seal::{Unreadable, front, seal, unseal};
use super::slot::{Epoch, SlotId};
use crate::ids::{COUNTER_MAX, FileId, Lsn};
use crate::manifest::{self, Change, Edit, ManifestState};

const MAGIC: [u8; 8] = *b"LUMB.CKP";

/// All of a checkpoint but its manifest.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct CheckpointHead {
    pub(crate) epoch: Epoch,
    /// The manifest has the edits of the slots up to this one.
    pub(crate) slot: SlotId,
    pub(crate) slot_checksum: u64,
    /// No earlier slot has a row that its tables lack. It is never above `slot`.
    pub(crate) replay_from: SlotId,
    /// The earliest moment that can be restored from it.
    pub(crate) time_micros: u64,
    /// The last transaction that was durable then.
    pub(crate) lsn: Lsn,
    /// A table that a later edit adds has at least this number.
    pub(crate) next_file: FileId,
    /// The epoch after whose last slot nothing changed until this one began. Without one, a gap
    /// lies before this epoch.
    pub(crate) continues: Option<Epoch>,
    /// Kept here, so that an opening that names none collects no more than the last one did.
    pub(crate) retention_micros: u64,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    head: CheckpointHead,
    manifest: Edit,
}

pub(crate) struct Checkpoint {
    pub(crate) head: CheckpointHead,
    pub(crate) state: ManifestState,
}

impl Checkpoint {
    pub(crate) fn encode(head: CheckpointHead, state: &ManifestState) -> crate::Result<Bytes> {
        let (mut object, mut manifest) = (front(MAGIC), state.to_edit());
        for change in &mut manifest.changes {
            match change {
                // It signs what servers hand out, so it stays out of the bucket.
                Change::SetIdentity(identity) => identity.secret = Default::default(),
                Change::SetSegments(segments) => segments.clear(),
                _ => {}
            }
        }
        manifest::encode(&Stored { head, manifest }, &mut object)?;
        seal(&mut object);
        Ok(object.into())
    }

    pub(super) fn decode(object: &[u8]) -> Result<Self, Unreadable> {
        let Stored { head, manifest } = manifest::decode(unseal(MAGIC, object)?.0)
            .ok_or(Unreadable::Corrupt("it cannot be decoded"))?;
        if head.replay_from > head.slot || head.time_micros > COUNTER_MAX {
            return Err(Unreadable::Corrupt("its place in the log is impossible"));
        }
        let mut state = ManifestState::default();
        state.apply(&manifest).map_err(Unreadable::Corrupt)?;
        Ok(Self { head, state })
    }
}

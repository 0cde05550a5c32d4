//! The object that marks a log as one of a cluster's.

use bytes::{Buf, Bytes};

use super::seal::{Unreadable, front, seal, unseal};

const MAGIC: [u8; 8] = *b"LUMB.CLU";

/// Which of a cluster's stores a log belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShardIdentity {
    /// Random, so that no other log has it, not even one that was made from the same store.
    pub log_id: u64,
    /// The shard's number. Shard 0 has the catalog.
    pub shard: u16,
    /// How many shards hold items: shard 0 alone, or else those from 1 on.
    pub shards: u16,
}

impl ShardIdentity {
    pub(crate) fn encode(self) -> Bytes {
        let mut object = front(MAGIC);
        object.extend(self.log_id.to_le_bytes());
        object.extend(
            [self.shard, self.shards]
                .map(u16::to_le_bytes)
                .as_flattened(),
        );
        seal(&mut object);
        object.into()
    }

    pub(super) fn decode(object: &[u8]) -> Result<Self, Unreadable> {
        let (mut rest, cut) = (
            unseal(MAGIC, object)?.0,
            Unreadable::Corrupt("it is cut short"),
        );
        let identity = Self {
            log_id: rest.try_get_u64_le().or(Err(cut))?,
            shard: rest.try_get_u16_le().or(Err(cut))?,
            shards: rest.try_get_u16_le().or(Err(cut))?,
        };
        let is_possible = identity.shard <= identity.shards && identity.shards > 0;
        (is_possible.then_some(identity)).ok_or(Unreadable::Corrupt("its shard is impossible"))
    }
}

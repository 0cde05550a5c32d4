//! The values of rows. Each begins with the item's own TTL, so that expiry parses nothing else.

use lumbung_lsm::{Lifetime, Lsn, varint};

use crate::ChangeKind;
use crate::summary::Summary;

/// What precedes an item's JSON. A tombstone has the header alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub(crate) lifetime: Lifetime,
    pub(crate) kind: ChangeKind,
    /// The number in the item's `_rid`.
    pub(crate) serial: u64,
    /// The transaction that wrote the version which this one replaces.
    pub(crate) previous: Option<Lsn>,
}

const KINDS: [ChangeKind; 4] = [
    ChangeKind::Create,
    ChangeKind::Replace,
    ChangeKind::Delete,
    ChangeKind::Expire,
];

impl Header {
    pub(crate) fn encode(&self, body: &[u8]) -> Vec<u8> {
        let mut value = Vec::with_capacity(body.len() + 24);
        varint::put(&mut value, self.lifetime.0.into());
        value.push(KINDS.iter().take_while(|kind| **kind != self.kind).count() as u8);
        varint::put(&mut value, self.serial);
        varint::put(&mut value, self.previous.map_or(0, |lsn| lsn.0));
        value.extend_from_slice(body);
        value
    }

    pub(crate) fn summary(&self, written_micros: u64) -> Summary {
        Summary {
            serial: self.serial,
            ts_seconds: written_micros / 1_000_000,
            lifetime: self.lifetime,
        }
    }

    /// The header, and the JSON behind it.
    #[inline]
    pub(crate) fn decode(mut value: &[u8]) -> Option<(Self, &[u8])> {
        let header = Self {
            lifetime: take_lifetime(&mut value)?,
            kind: *KINDS.get(usize::from(*value.split_off_first()?))?,
            serial: varint::take(&mut value)?,
            previous: Some(Lsn(varint::take(&mut value)?)).filter(|lsn| lsn.0 > 0),
        };
        Some((header, value))
    }
}

/// The claim on a unique value. It is written with its owner, and so has the owner's stamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct UniqueEntry<'a> {
    pub(crate) lifetime: Lifetime,
    pub(crate) owner_id: &'a str,
}

impl<'a> UniqueEntry<'a> {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut value = Vec::with_capacity(self.owner_id.len() + 5);
        varint::put(&mut value, self.lifetime.0.into());
        value.extend_from_slice(self.owner_id.as_bytes());
        value
    }

    pub(crate) fn decode(mut value: &'a [u8]) -> Option<Self> {
        Some(Self {
            lifetime: take_lifetime(&mut value)?,
            owner_id: str::from_utf8(value).ok()?,
        })
    }
}

/// The lifetime of any row. A malformed one never expires, so that it is there to be reported.
#[inline]
pub(crate) fn lifetime_of(mut value: &[u8]) -> Lifetime {
    take_lifetime(&mut value).unwrap_or(crate::ttl::FOREVER)
}

fn take_lifetime(value: &mut &[u8]) -> Option<Lifetime> {
    u32::try_from(varint::take(value)?).ok().map(Lifetime)
}

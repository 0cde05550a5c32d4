//! A log record: one whole transaction. It names a keyspace and keys, never a tree.

use bytes::Buf;
use lumbung_sstable::{Row, varint};

use crate::ids::COUNTER_MAX;
use crate::{Flags, KeyspaceId, Lsn, Stamp};

const HEADER_BYTES: usize = 20;

/// The rows of one transaction, laid out as the log will hold them.
///
/// Each key may appear once.
#[derive(Debug)]
pub struct Transaction {
    bytes: Vec<u8>,
    pub(crate) deadline_micros: u64,
}

impl Transaction {
    /// An empty transaction with room for about `bytes` of keys and values.
    pub fn with_capacity(bytes: usize) -> Self {
        let mut bytes = Vec::with_capacity(HEADER_BYTES + bytes);
        bytes.resize(HEADER_BYTES, 0);
        Self {
            bytes,
            deadline_micros: u64::MAX,
        }
    }

    /// Adds a row.
    pub fn add(&mut self, key: &[u8], flags: Flags, value: &[u8]) {
        self.bytes.push(flags.bits());
        varint::put_bytes(&mut self.bytes, key);
        varint::put_bytes(&mut self.bytes, value);
    }

    /// Lets the commit fail with [`Error::Late`](crate::Error::Late) from `time_micros` on.
    pub fn commit_before(&mut self, time_micros: u64) {
        self.deadline_micros = self.deadline_micros.min(time_micros);
    }

    pub(crate) fn len_bytes(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn into_record(mut self, stamp: Stamp, keyspace: KeyspaceId) -> Record {
        if let Some(header) = self.bytes.first_chunk_mut::<HEADER_BYTES>() {
            header[..8].copy_from_slice(&stamp.lsn.0.to_le_bytes());
            header[8..16].copy_from_slice(&stamp.time_micros.to_le_bytes());
            header[16..].copy_from_slice(&keyspace.0.to_le_bytes());
        }
        Record {
            stamp,
            keyspace,
            bytes: self.bytes,
        }
    }
}

/// A stamped transaction. One without rows only records its stamp.
pub(crate) struct Record {
    pub(crate) stamp: Stamp,
    pub(crate) keyspace: KeyspaceId,
    pub(crate) bytes: Vec<u8>,
}

impl Record {
    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let mut rest = bytes;
        let stamp = Stamp {
            lsn: Lsn(rest.try_get_u64_le().ok()?),
            time_micros: rest.try_get_u64_le().ok()?,
        };
        let keyspace = KeyspaceId(rest.try_get_u32_le().ok()?);
        if stamp.lsn.0.max(stamp.time_micros) > COUNTER_MAX {
            return None;
        }
        while !rest.is_empty() {
            take_row(&mut rest)?;
        }
        Some(Self {
            stamp,
            keyspace,
            bytes: bytes.to_vec(),
        })
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let mut rest = self.bytes.get(HEADER_BYTES..).unwrap_or_default();
        std::iter::from_fn(move || {
            let (flags, key, value) = take_row(&mut rest)?;
            Some(Row {
                key,
                lsn: self.stamp.lsn.0,
                time_micros: self.stamp.time_micros,
                flags: flags.bits(),
                value,
            })
        })
    }
}

fn take_row<'a>(rest: &mut &'a [u8]) -> Option<(Flags, &'a [u8], &'a [u8])> {
    Some((
        Flags::from_bits(*rest.split_off_first()?),
        varint::take_bytes(rest)?,
        varint::take_bytes(rest)?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_that_leaves_no_room_for_another_is_malformed() {
        let decodes = |lsn, time_micros| {
            let stamp = Stamp {
                lsn: Lsn(lsn),
                time_micros,
            };
            let record = Transaction::with_capacity(0).into_record(stamp, KeyspaceId(1));
            Record::decode(&record.bytes).is_some()
        };
        assert!(decodes(COUNTER_MAX, COUNTER_MAX));
        assert!(!decodes(u64::MAX, 1));
        assert!(!decodes(1, u64::MAX));
    }
}

//! The rows that trees hold, and ranges of their keys.

use bytes::{Bytes, BytesMut};
use lumbung_sstable::{Row, key_prefix};
use serde::{Deserialize, Serialize};

use crate::ids::Lsn;

/// What a transaction takes at commit. The time goes back only at a [`ClockStep`](crate::ClockStep).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    /// The sequence number.
    pub lsn: Lsn,
    /// The commit time, since the Unix epoch.
    pub time_micros: u64,
}

/// The kind of a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    /// The row deletes its key. It may still have a value, which tells of the deletion.
    pub tombstone: bool,
    /// The row serves another, as a unique key's entry does its item. It has no index entries, and
    /// no place in the change order or in history.
    pub auxiliary: bool,
}

impl Flags {
    /// The flags of a table's row.
    pub fn of(row: Row<'_>) -> Self {
        Self::from_bits(row.flags)
    }

    /// Whether the row holds data of its own.
    pub fn is_data(self) -> bool {
        !self.tombstone && !self.auxiliary
    }

    pub(crate) fn from_bits(bits: u8) -> Self {
        Self {
            tombstone: bits & 1 != 0,
            auxiliary: bits & 2 != 0,
        }
    }

    pub(crate) fn bits(self) -> u8 {
        u8::from(self.tombstone) | u8::from(self.auxiliary) << 1
    }
}

/// A row that owns its bytes. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The key.
    pub key: Bytes,
    /// The stamp of the transaction that wrote it.
    pub stamp: Stamp,
    /// Its kind.
    pub flags: Flags,
    /// The value.
    pub value: Bytes,
}

impl Stamp {
    /// The stamp of a table's row.
    pub fn of(row: Row<'_>) -> Self {
        Self {
            lsn: Lsn(row.lsn),
            time_micros: row.time_micros,
        }
    }
}

impl Entry {
    pub(crate) fn copy_of(row: Row<'_>) -> Self {
        let [key, value] = [row.key, row.value].map(Bytes::copy_from_slice);
        Self::with_bytes(row, key, value)
    }

    /// A copy that takes its memory off the front of `buffer`, which should have room for it.
    #[inline]
    pub(crate) fn copy_in(row: Row<'_>, buffer: &mut BytesMut) -> Self {
        let mut put = |bytes| {
            buffer.extend_from_slice(bytes);
            buffer.split().freeze()
        };
        Self::with_bytes(row, put(row.key), put(row.value))
    }

    /// `key` and `value` hold the same as the row's.
    pub(crate) fn with_bytes(row: Row<'_>, key: Bytes, value: Bytes) -> Self {
        Self {
            key,
            stamp: Stamp::of(row),
            flags: Flags::of(row),
            value,
        }
    }

    /// The entry as a borrowed row.
    pub fn row(&self) -> Row<'_> {
        let Stamp { lsn, time_micros } = self.stamp;
        Row {
            key: &self.key,
            lsn: lsn.0,
            time_micros,
            flags: self.flags.bits(),
            value: &self.value,
        }
    }
}

/// Whether `key` sorts before `other`. Most comparisons need no `memcmp`, and an empty key must
/// not get one: its pointer dangles, and a masked load from there takes a hundred nanoseconds.
#[inline]
pub(crate) fn precedes(key: &[u8], other: &[u8]) -> bool {
    match (key_prefix(key), key_prefix(other)) {
        (own, others) if own != others => own < others,
        _ => !other.is_empty() && (key.is_empty() || key < other),
    }
}

/// The keys from `start` up to, and not including, `end`. The default holds every key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyRange {
    /// The lowest key.
    pub start: Vec<u8>,
    /// The first key above the range, if there is one.
    pub end: Option<Vec<u8>>,
}

impl KeyRange {
    /// Whether `key` is in the range.
    pub fn contains(&self, key: &[u8]) -> bool {
        !precedes(key, &self.start) && self.ends_after(key)
    }

    /// Whether `key` is below the range's end.
    pub fn ends_after(&self, key: &[u8]) -> bool {
        self.end.as_deref().is_none_or(|end| precedes(key, end))
    }

    /// Whether some key is in both ranges.
    pub fn overlaps(&self, other: &Self) -> bool {
        let start = self.later_start(other);
        self.ends_after(start) && other.ends_after(start)
    }

    /// The keys that are in both ranges.
    pub fn intersection(&self, other: &Self) -> Self {
        let end = self.end.iter().chain(&other.end).min().cloned();
        Self {
            start: self.later_start(other).into(),
            end,
        }
    }

    fn later_start<'a>(&'a self, other: &'a Self) -> &'a [u8] {
        match precedes(&self.start, &other.start) {
            true => &other.start,
            false => &self.start,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_precede_each_other_in_the_order_of_their_bytes() {
        let keys: [&[u8]; 8] = [
            b"",
            &[0],
            &[0; 8],
            &[0; 9],
            b"a",
            b"a\0",
            b"abcdefgh1",
            b"abcdefgh2",
        ];
        for (key, other) in itertools::iproduct!(keys, keys) {
            assert_eq!(precedes(key, other), key < other);
        }
    }
}

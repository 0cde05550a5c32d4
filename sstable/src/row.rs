//! A table's rows: whole, without their values, and gathered in memory.

use std::ops::Range;

use bytes::Bytes;

/// One version of one key. A table's rows ascend by key, and descend by `lsn` within a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row<'a> {
    /// The key.
    pub key: &'a [u8],
    /// The sequence number of the transaction that wrote the row.
    pub lsn: u64,
    /// That transaction's commit time, since the Unix epoch.
    pub time_micros: u64,
    /// Bits that belong to the caller.
    pub flags: u8,
    /// The value.
    pub value: &'a [u8],
}

/// What is known of a [`Row`] without unpacking its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head<'a> {
    /// The key.
    pub key: &'a [u8],
    /// The sequence number of the transaction that wrote the row.
    pub lsn: u64,
    /// That transaction's commit time, since the Unix epoch.
    pub time_micros: u64,
    /// Bits that belong to the caller.
    pub flags: u8,
    /// The length of the value, before compression.
    pub value_bytes: usize,
}

impl<'a> Row<'a> {
    /// The row without its value.
    #[inline]
    pub fn head(self) -> Head<'a> {
        Head {
            key: self.key,
            lsn: self.lsn,
            time_micros: self.time_micros,
            flags: self.flags,
            value_bytes: self.value.len(),
        }
    }
}

/// A row's value as its table stores it, which another table with the same dictionary can copy.
#[derive(Clone, Copy, Debug)]
pub struct Stored<'a> {
    pub(crate) dictionary: &'a Bytes,
    pub(crate) value: &'a [u8],
}

/// The numbers in a row's head, as a block gives them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fields {
    pub(crate) lsn: u64,
    pub(crate) time_micros: u64,
    pub(crate) flags: u8,
    pub(crate) value_bytes: usize,
    /// Where the stored value lies.
    pub(crate) stored: Range<usize>,
    pub(crate) checksum: u32,
}

impl Fields {
    #[inline]
    pub(crate) fn row<'a>(&self, key: &'a [u8], value: &'a [u8]) -> Row<'a> {
        Row {
            key,
            lsn: self.lsn,
            time_micros: self.time_micros,
            flags: self.flags,
            value,
        }
    }
}

/// Copies of some rows.
#[derive(Debug, Default)]
pub struct Rows {
    bytes: Vec<u8>,
    /// Each with the length of its key, which lies before its value.
    rows: Vec<(usize, Fields)>,
}

impl Rows {
    pub(crate) fn push(&mut self, row: Row<'_>) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(row.key);
        self.bytes.extend_from_slice(row.value);
        let fields = Fields {
            lsn: row.lsn,
            time_micros: row.time_micros,
            flags: row.flags,
            stored: start..self.bytes.len(),
            ..Fields::default()
        };
        self.rows.push((row.key.len(), fields));
    }

    /// The rows, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        self.rows.iter().map(|(key_bytes, fields)| {
            let (through_row, _) = self.bytes.split_at(fields.stored.end);
            let (_, row) = through_row.split_at(fields.stored.start);
            let (key, value) = row.split_at(*key_bytes);
            fields.row(key, value)
        })
    }

    /// The length of all keys and values.
    pub fn len_bytes(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.rows)
    }
}

/// How many leading bytes two keys have in common.
#[inline]
pub fn shared_bytes(a: &[u8], b: &[u8]) -> usize {
    let mut shared = 0;
    for (a, b) in a.as_chunks().0.iter().zip(b.as_chunks().0) {
        match u64::from_le_bytes(*a) ^ u64::from_le_bytes(*b) {
            0 => shared += size_of::<u64>(),
            differing => return shared + (differing.trailing_zeros() / u8::BITS) as usize,
        }
    }
    let rest = a.split_at(shared).1.iter().zip(b.split_at(shared).1);
    shared + rest.take_while(|(a, b)| a == b).count()
}

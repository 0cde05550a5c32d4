//! A block: a frame with the heads of a few rows, and then their values, each compressed and
//! checksummed alone. A key is found without touching a value, and a value lies on its head's page.

use std::ops::Range;

use crate::frame::{self, Kind};
use crate::row::{Fields, Head, shared_bytes};
use crate::varint;

/// Gathers the rows of one block.
#[derive(Default)]
pub(crate) struct BlockBuilder {
    heads: Vec<u8>,
    values: Vec<u8>,
    pub(crate) rows: usize,
    pub(crate) last_key: Vec<u8>,
    last_lsn: u64,
    last_time_micros: u64,
}

impl BlockBuilder {
    /// Begins a block, and forgets the one before.
    pub(crate) fn begin(&mut self, first_row: u32, dictionary: u64) {
        self.heads.clear();
        self.values.clear();
        self.last_key.clear();
        (self.rows, self.last_lsn, self.last_time_micros) = (0, 0, 0);
        varint::put(&mut self.heads, first_row.into());
        varint::put(&mut self.heads, dictionary);
    }

    /// Adds a row whose value is `stored` so, unless that takes the block past `bytes_max`.
    pub(crate) fn add(&mut self, row: Head<'_>, stored: &[u8], bytes_max: usize) -> bool {
        let (heads_bytes, heads) = (self.heads.len(), &mut self.heads);
        let shared = shared_bytes(&self.last_key, row.key);
        varint::put(heads, shared as u64);
        varint::put_bytes(heads, row.key.split_at(shared).1);
        put_step(heads, self.last_lsn, row.lsn);
        put_step(heads, self.last_time_micros, row.time_micros);
        heads.push(row.flags);
        varint::put(heads, row.value_bytes as u64);
        if row.value_bytes > 0 {
            varint::put(heads, stored.len() as u64);
            heads.extend(crc32fast::hash(stored).to_le_bytes());
        }
        if self.len_bytes() + stored.len() > bytes_max {
            self.heads.truncate(heads_bytes);
            return false;
        }
        self.values.extend_from_slice(stored);
        self.rows += 1;
        row.key.clone_into(&mut self.last_key);
        (self.last_lsn, self.last_time_micros) = (row.lsn, row.time_micros);
        true
    }

    pub(crate) fn len_bytes(&self) -> usize {
        frame::OVERHEAD_BYTES + self.heads.len() + self.values.len()
    }

    /// The frame and the values of a block that stands at `offset`.
    pub(crate) fn encode(&self, offset: u64) -> (Vec<u8>, &[u8]) {
        (
            frame::encode(Kind::Heads, offset, &self.heads),
            &self.values,
        )
    }
}

/// Takes the number of a block's first row, and that of its dictionary.
#[inline]
pub(crate) fn take_start(heads: &mut &[u8]) -> Option<(u32, u64)> {
    Some((varint::take(heads)?.try_into().ok()?, varint::take(heads)?))
}

/// Takes what follows the key in a head. `fields` are those of the row before, and become this one's.
#[inline]
pub(crate) fn take_fields(heads: &mut &[u8], fields: &mut Fields) -> Option<()> {
    fields.lsn = take_step(heads, fields.lsn)?;
    fields.time_micros = take_step(heads, fields.time_micros)?;
    fields.flags = *heads.split_off_first()?;
    fields.value_bytes = varint::take(heads)?.try_into().ok()?;
    let Range { end: start, .. } = fields.stored;
    (fields.stored, fields.checksum) = (start..start, 0);
    if fields.value_bytes > 0 {
        fields.stored.end = start.checked_add(varint::take(heads)?.try_into().ok()?)?;
        fields.checksum = u32::from_le_bytes(heads.split_off(..4)?.try_into().ok()?);
    }
    Some(())
}

/// Appends the wrapping difference, with its sign in the lowest bit.
fn put_step(out: &mut Vec<u8>, from: u64, to: u64) {
    let step = to.wrapping_sub(from).cast_signed();
    varint::put(out, (step << 1 ^ step >> 63).cast_unsigned());
}

#[inline]
fn take_step(input: &mut &[u8], from: u64) -> Option<u64> {
    let step = varint::take(input)?;
    Some(from.wrapping_add(step >> 1 ^ (step & 1).wrapping_neg()))
}

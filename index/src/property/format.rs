//! What the writer and the reader of a section share.

use std::ops::Range;

use super::Error;

pub(super) const VERSION: u8 = 1;
pub(super) const HEADER_BYTES: usize = 14;
pub(super) const RECORD_BYTES: usize = 12;
pub(super) const BLOCK_TERMS: usize = 16;
pub(super) const VARINT_BYTES_MAX: usize = 5;

/// Where a section's bytes come from. Only the ranges that an answer needs are asked for.
pub trait SectionBytes {
    /// Why a range could not be read. It also carries the reader's own complaints.
    type Error: From<Error>;

    /// The section's length.
    fn len(&self) -> usize;

    /// Whether it has no bytes.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes in `range`, which lies within the section.
    fn read(&self, range: Range<usize>) -> Result<&[u8], Self::Error>;
}

impl SectionBytes for &[u8] {
    type Error = Error;

    fn len(&self) -> usize {
        <[u8]>::len(self)
    }

    fn read(&self, range: Range<usize>) -> Result<&[u8], Error> {
        self.get(range).ok_or(OUT_OF_BOUNDS)
    }
}

pub(super) const OUT_OF_BOUNDS: Error = Error::Corrupt("an offset is out of bounds");

/// Reads a range that was computed from stored numbers, and so may be anything.
pub(super) fn read<B: SectionBytes>(bytes: &B, range: Range<u64>) -> Result<&[u8], B::Error> {
    if range.start > range.end || range.end > bytes.len() as u64 {
        return Err(OUT_OF_BOUNDS.into());
    }
    bytes.read(range.start as usize..range.end as usize)
}

/// The size of one path's column.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    /// Distinct terms.
    pub terms: u32,
    /// Pairs of a term and a row.
    pub postings: u32,
    /// Distinct rows.
    pub rows: u32,
}

pub(super) fn put_varint(out: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Takes fields off the front of some bytes.
pub(super) struct Fields<'a>(pub(super) &'a [u8]);

impl<'a> Fields<'a> {
    pub(super) fn bytes(&mut self, length: u32) -> Result<&'a [u8], Error> {
        self.0.split_off(..length as usize).ok_or(OUT_OF_BOUNDS)
    }

    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let Some((array, rest)) = self.0.split_first_chunk() else {
            return Err(OUT_OF_BOUNDS);
        };
        self.0 = rest;
        Ok(*array)
    }

    pub(super) fn u32(&mut self) -> Result<u32, Error> {
        self.array().map(u32::from_le_bytes)
    }

    #[inline]
    pub(super) fn varint(&mut self) -> Result<u32, Error> {
        let mut value = 0;
        for group in 0..VARINT_BYTES_MAX {
            let [byte] = self.array()?;
            value |= u32::from(byte & 0x7F) << (7 * group);
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Error::Corrupt("a number is too long"))
    }
}

/// The first index in `range` for which `is_before` is false, given that it is true up to there.
pub(super) fn partition_point<E>(
    mut range: Range<u32>,
    mut is_before: impl FnMut(u32) -> Result<bool, E>,
) -> Result<u32, E> {
    while range.start < range.end {
        let middle = range.start.midpoint(range.end);
        if is_before(middle)? {
            range.start = middle + 1;
        } else {
            range.end = middle;
        }
    }
    Ok(range.start)
}

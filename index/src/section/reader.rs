//! Reads a section's bytes, which may be corrupt.

use std::ops::Range;

use lumbung_sstable::varint;

use super::error::Error;

/// Where a section's bytes come from. Only the ranges that an answer needs are asked for.
pub trait SectionBytes {
    /// Why a range could not be read. It also carries the index's own errors.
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

pub(crate) const OUT_OF_BOUNDS: Error = Error::Corrupt("an offset is out of bounds");

/// Reads a range that was computed from stored numbers, and so may be anything.
pub(crate) fn read<B: SectionBytes>(bytes: &B, range: Range<u64>) -> Result<&[u8], B::Error> {
    if range.start > range.end || range.end > bytes.len() as u64 {
        return Err(OUT_OF_BOUNDS.into());
    }
    bytes.read(range.start as usize..range.end as usize)
}

/// Takes fields off the front of some bytes.
#[derive(Default)]
pub(crate) struct Fields<'a>(pub(crate) &'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    pub(crate) fn bytes(&mut self, length: u32) -> Result<&'a [u8], Error> {
        self.0.split_off(..length as usize).ok_or(OUT_OF_BOUNDS)
    }

    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let Some((array, rest)) = self.0.split_first_chunk() else {
            return Err(OUT_OF_BOUNDS);
        };
        self.0 = rest;
        Ok(*array)
    }

    #[inline]
    pub(crate) fn u32(&mut self) -> Result<u32, Error> {
        self.array().map(u32::from_le_bytes)
    }

    #[inline]
    pub(crate) fn varint(&mut self) -> Result<u32, Error> {
        if let [byte @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok((*byte).into());
        }
        let value = varint::take(&mut self.0).and_then(|value| value.try_into().ok());
        value.ok_or(Error::Corrupt("a number is cut off or too long"))
    }
}

/// The first index in `range` for which `is_before` is false, given that it is true up to there.
pub(crate) fn partition_point<E>(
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

//! What the writer and the reader of a section share.

use std::ops::Range;

use lumbung_sstable::varint;

use super::error::Error;

/// The rank of every value in a row that has more than this many at one path. Those are listed once
/// for each term, so that a long array of few values stays small.
pub const UNRANKED: u8 = 63;
pub(super) const HEADER_BYTES: usize = 14;
pub(super) const RECORD_BYTES: usize = 12;
pub(super) const BLOCK_TERMS: usize = 16;
pub(super) const VARINT_BYTES_MAX: usize = 5;
/// The parent in the root's record.
pub(super) const NO_PARENT: u32 = u32::MAX;
/// How many bytes of a term a [`prefix_key`] holds.
pub(super) const PREFIX_BYTES: usize = 7;

/// The versions of a section that this release reads. It writes the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Version {
    V1 = 1,
    V2 = 2,
}

impl Version {
    pub(super) fn of(byte: u8) -> Result<Self, Error> {
        let found = [Self::V1, Self::V2]
            .into_iter()
            .find(|it| *it as u8 == byte);
        found.ok_or(Error::UnknownVersion(byte))
    }

    /// All that the versions differ in. Without ranks, a posting list names a row only once.
    pub(super) fn has_ranks(self) -> bool {
        self != Self::V1
    }
}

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

/// The size of one path's column.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    /// Distinct terms.
    pub terms: u32,
    /// Pairs of a term and a row. One that an array repeats counts each time.
    pub postings: u32,
    /// Distinct rows.
    pub rows: u32,
}

/// A number that sorts as `term` does: its first bytes, then a byte that counts them, or is one more
/// if the term goes on. Only terms that go on can have equal keys and yet differ.
#[inline]
pub(super) fn prefix_key(term: &[u8]) -> u64 {
    match term.first_chunk() {
        Some(bytes) => u64::from_be_bytes(*bytes) & !0xFF | (PREFIX_BYTES as u64 + 1),
        None => {
            let shifts = (1..=PREFIX_BYTES).rev().map(|byte| byte * 8);
            let bytes = term.iter().zip(shifts);
            bytes.fold(term.len() as u64, |key, (&byte, shift)| {
                key | u64::from(byte) << shift
            })
        }
    }
}

/// Takes fields off the front of some bytes.
#[derive(Default)]
pub(crate) struct Fields<'a>(pub(crate) &'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    pub(super) fn bytes(&mut self, length: u32) -> Result<&'a [u8], Error> {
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

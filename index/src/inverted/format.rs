//! What the writer and the reader of a section share.

use crate::section::Error;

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

/// The versions of a section that this release reads. A flush writes the last, and a merge the
/// oldest of its inputs.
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

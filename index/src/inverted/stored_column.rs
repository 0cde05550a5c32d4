//! The reader of one column of a section.

use std::ops::Range;

use lumbung_json::Direction;
use lumbung_sstable::{packed, shared_bytes};

use super::format::{BLOCK_TERMS, Counts, UNRANKED, VARINT_BYTES_MAX, Version, prefix_key};
use super::search::Column;
use super::term::{END, TermRange};
use crate::section::{Error, Fields, OUT_OF_BOUNDS, SectionBytes, partition_point, read};

/// A walk reads this many postings at a time, so that it verifies few pages beyond where it stops.
const WALK_POSTINGS: u64 = 1024;

pub(super) struct StoredColumn<'a, B> {
    bytes: &'a B,
    pub(super) counts: Counts,
    row_bits: u64,
    pub(super) blocks: u32,
    postings_start: u64,
    rank_bits: u64,
    ranks_start: u64,
    ends_start: u64,
    fences_start: u64,
    blocks_start: u64,
}

/// The length of the fence keys of so many blocks: a byte, and a key for each block but the first.
fn fences_bytes(blocks: u32) -> u64 {
    if blocks > 1 {
        1 + 8 * u64::from(blocks - 1)
    } else {
        0
    }
}

/// Stands on one term of a block, or past the last.
#[derive(Default)]
pub(super) struct TermCursor<'a> {
    rest: Fields<'a>,
    pub(super) term: Vec<u8>,
    /// At least so many of its first bytes are those of the term before.
    kept_bytes: usize,
    /// The term's postings. Empty past the last term.
    pub(super) postings: Range<u64>,
}

/// Some adjacent postings of a column, still packed.
pub(super) struct PostingLists<'a> {
    packed: &'a [u8],
    /// How many bits of the column's postings lie before `packed`.
    skipped_bits: u64,
    row_bits: u64,
}

impl PostingLists<'_> {
    #[inline]
    pub(super) fn row(&self, posting: u64) -> u32 {
        let first_bit = posting * self.row_bits - self.skipped_bits;
        packed::get(self.packed, first_bit, self.row_bits as u32) as u32
    }
}

/// For each posting of a column, how many of its row's values at the path come before its own.
pub(super) struct Ranks<'a> {
    packed: &'a [u8],
    bits: u64,
}

impl Ranks<'_> {
    pub(super) fn are_all_zero(&self) -> bool {
        self.bits == 0
    }

    #[inline]
    pub(super) fn of(&self, posting: u64) -> u8 {
        match self.bits {
            0 => 0,
            bits => packed::get(self.packed, posting * bits, bits as u32) as u8,
        }
    }
}

impl<'a> TermCursor<'a> {
    fn new(block: Fields<'a>) -> Result<Self, Error> {
        let mut cursor = Self {
            term: Vec::with_capacity(64),
            ..Self::default()
        };
        cursor.start(block).map(|()| cursor)
    }

    /// Moves to the first term of `block`.
    pub(super) fn start(&mut self, block: Fields<'a>) -> Result<(), Error> {
        self.rest = block;
        self.postings.end = self.rest.varint()?.into();
        self.term.clear();
        self.advance()
    }

    pub(super) fn is_on_term(&self) -> bool {
        !self.postings.is_empty()
    }

    pub(super) fn advance(&mut self) -> Result<(), Error> {
        self.postings.start = self.postings.end;
        if !self.rest.0.is_empty() {
            let (shared, head) = (self.rest.varint()?, self.rest.varint()?);
            let (kept, fresh) = ((shared >> 1) as usize, self.rest.bytes(head >> 1)?);
            if shared & 1 == 1 {
                let tail = self.term.len().saturating_sub(self.rest.varint()? as usize);
                self.kept_bytes = kept.min(tail);
                self.replace(self.kept_bytes..tail, fresh);
            } else {
                self.term.truncate(kept);
                self.kept_bytes = self.term.len();
                self.term.extend_from_slice(fresh);
            }
            let rows = if head & 1 == 1 {
                self.rest.varint()?
            } else {
                1
            };
            self.postings.end += u64::from(rows);
        }
        Ok(())
    }

    /// Puts `fresh` in the place of the term's `old` bytes. [`Vec::splice`] would go byte by byte.
    #[inline]
    fn replace(&mut self, old: Range<usize>, fresh: &[u8]) {
        let (length, fresh_end) = (self.term.len(), old.start + fresh.len());
        if fresh_end != old.end {
            let new_length = fresh_end + length - old.end;
            self.term.resize(length.max(new_length), 0);
            self.term.copy_within(old.end..length, fresh_end);
            self.term.truncate(new_length);
        }
        if let Some(place) = self.term.get_mut(old.start..fresh_end) {
            place.copy_from_slice(fresh);
        }
    }

    /// Moves to the first term that is not below `bound`.
    fn seek(&mut self, bound: &[u8]) -> Result<(), Error> {
        // Neighbours share most of their bytes, and those are compared only once.
        let mut equal = 0;
        while self.is_on_term() {
            equal += shared_bytes(self.term.split_at(equal).1, bound.split_at(equal).1);
            if self.term.get(equal) >= bound.get(equal) {
                break;
            }
            self.advance()?;
            equal = equal.min(self.kept_bytes);
        }
        Ok(())
    }
}

impl<'a, B: SectionBytes> StoredColumn<'a, B> {
    pub(super) fn open(
        bytes: &'a B,
        range: Range<u64>,
        version: Version,
        row_bits: u8,
    ) -> Result<Self, B::Error> {
        let head_end = range.end.min(range.start + 3 * VARINT_BYTES_MAX as u64 + 1);
        let mut head = Fields(read(bytes, range.start..head_end)?);
        let counts = Counts {
            terms: head.varint()?,
            postings: head.varint()?,
            rows: head.varint()?,
        };
        let rank_bits = match version.has_ranks() {
            true => u8::from_le_bytes(head.array()?).into(),
            false => 0,
        };
        let (row_bits, blocks) = (
            u64::from(row_bits),
            counts.terms.div_ceil(BLOCK_TERMS as u32),
        );
        let postings_start = head_end.saturating_sub(head.0.len() as u64);
        let ranks_start = postings_start + (u64::from(counts.postings) * row_bits).div_ceil(8);
        let ends_start = ranks_start + (u64::from(counts.postings) * rank_bits).div_ceil(8);
        let fences_start = ends_start + 4 * u64::from(blocks);
        let blocks_start = fences_start + fences_bytes(blocks);
        if blocks == 0
            || blocks_start > range.end
            || rank_bits > packed::bits_for(UNRANKED.into()).into()
        {
            return Err(Error::Corrupt("a column's counts do not fit its size").into());
        }
        Ok(Self {
            bytes,
            counts,
            row_bits,
            blocks,
            postings_start,
            rank_bits,
            ranks_start,
            ends_start,
            fences_start,
            blocks_start,
        })
    }

    pub(super) fn block(&self, index: u32) -> Result<Fields<'a>, B::Error> {
        read(self.bytes, self.block_bytes(index)?).map(Fields)
    }

    /// The blocks, one after another.
    pub(super) fn all_blocks(&self) -> Result<Fields<'a>, B::Error> {
        let end = self.block_bytes(self.blocks - 1)?.end;
        read(self.bytes, self.blocks_start..end).map(Fields)
    }

    pub(super) fn ranks(&self) -> Result<Ranks<'a>, B::Error> {
        Ok(Ranks {
            packed: read(self.bytes, self.ranks_start..self.ends_start)?,
            bits: self.rank_bits,
        })
    }

    fn block_bytes(&self, index: u32) -> Result<Range<u64>, B::Error> {
        let first = self.ends_start + 4 * u64::from(index.saturating_sub(1));
        let mut ends = Fields(read(
            self.bytes,
            first..self.ends_start + 4 * (u64::from(index) + 1),
        )?);
        let start = if index == 0 { 0 } else { ends.u32()? };
        let at = |offset: u32| self.blocks_start + u64::from(offset);
        Ok(at(start)..at(ends.u32()?))
    }

    fn first_term_of(&self, index: u32) -> Result<&'a [u8], B::Error> {
        let mut block = self.block(index)?;
        let (_first_posting, _shared, head) = (block.varint()?, block.varint()?, block.varint()?);
        Ok(block.bytes(head >> 1)?)
    }

    /// The last block that begins below `bound`, or else the first.
    fn block_before(&self, bound: &[u8]) -> Result<u32, B::Error> {
        if self.blocks == 1 {
            return Ok(0);
        }
        let [shared] =
            Fields(read(self.bytes, self.fences_start..self.fences_start + 1)?).array()?;
        let common = Fields(self.first_term_of(0)?).bytes(shared.into())?;
        let Some(wanted) = bound.strip_prefix(common).map(prefix_key) else {
            return Ok(if bound < common { 0 } else { self.blocks - 1 });
        };
        let after = partition_point(1..self.blocks, |index| -> Result<bool, B::Error> {
            let at = self.fences_start + fences_bytes(index).max(1);
            let found = u64::from_le_bytes(Fields(read(self.bytes, at..at + 8)?).array()?);
            Ok(found < wanted || found == wanted && self.first_term_of(index)? < bound)
        })?;
        Ok(after - 1)
    }

    /// A cursor on the first term that is not below `bound`, if there is one.
    fn seek(&self, bound: &[u8]) -> Result<TermCursor<'a>, B::Error> {
        let index = self.block_before(bound)?;
        let mut cursor = TermCursor::new(self.block(index)?)?;
        cursor.seek(bound)?;
        if !cursor.is_on_term() && index + 1 < self.blocks {
            cursor = TermCursor::new(self.block(index + 1)?)?;
        }
        Ok(cursor)
    }

    fn postings(&self, range: &TermRange) -> Result<Range<u64>, B::Error> {
        let mut cursor = self.seek(&range.start)?;
        let start = cursor.postings.start;
        if range.end == [END] {
            return Ok(self.checked(start..self.counts.postings.into())?);
        }
        // A narrow range ends in the block where it starts.
        cursor.seek(&range.end)?;
        if !cursor.is_on_term() {
            cursor = self.seek(&range.end)?;
        }
        Ok(self.checked(start..cursor.postings.start)?)
    }

    /// Fails unless the column has these postings, whose bounds were read from it.
    pub(super) fn checked(&self, postings: Range<u64>) -> Result<Range<u64>, Error> {
        let is_within =
            postings.start <= postings.end && postings.end <= self.counts.postings.into();
        is_within.then_some(postings).ok_or(OUT_OF_BOUNDS)
    }

    /// The postings of a block's terms, found without reading those.
    pub(super) fn postings_of_block(&self, index: u32) -> Result<Range<u64>, B::Error> {
        let first_posting = |index| -> Result<u64, B::Error> {
            if index == self.blocks {
                return Ok(self.counts.postings.into());
            }
            let Range { start, end } = self.block_bytes(index)?;
            let head = read(self.bytes, start..end.min(start + VARINT_BYTES_MAX as u64))?;
            Ok(Fields(head).varint()?.into())
        };
        Ok(self.checked(first_posting(index)?..first_posting(index + 1)?)?)
    }

    /// The term that a posting belongs to.
    fn term_at(&self, posting: u64) -> Result<Vec<u8>, B::Error> {
        // Each term has a posting, so a walk that stops early needs no search.
        let blocks = (posting / BLOCK_TERMS as u64 + 1).min(self.blocks.into()) as u32;
        let after = partition_point(1..blocks, |index| -> Result<bool, B::Error> {
            Ok(u64::from(self.block(index)?.varint()?) <= posting)
        })?;
        let mut cursor = TermCursor::new(self.block(after - 1)?)?;
        while cursor.is_on_term() && cursor.postings.end <= posting {
            cursor.advance()?;
        }
        Ok(cursor
            .is_on_term()
            .then_some(cursor.term)
            .ok_or(OUT_OF_BOUNDS)?)
    }

    pub(super) fn posting_lists(&self, postings: Range<u64>) -> Result<PostingLists<'a>, B::Error> {
        let (first, end) = (
            postings.start * self.row_bits / 8,
            (postings.end * self.row_bits).div_ceil(8),
        );
        Ok(PostingLists {
            packed: read(
                self.bytes,
                self.postings_start + first..self.postings_start + end,
            )?,
            skipped_bits: first * 8,
            row_bits: self.row_bits,
        })
    }
}

impl<B: SectionBytes> Column for StoredColumn<'_, B> {
    type Error = B::Error;

    fn row_count(&self) -> u64 {
        self.counts.rows.into()
    }

    fn count(&self, range: &TermRange) -> Result<u64, B::Error> {
        self.postings(range)
            .map(|postings| postings.end - postings.start)
    }

    fn rows(&self, range: &TermRange) -> Result<Vec<u32>, B::Error> {
        let postings = self.postings(range)?;
        if postings.is_empty() {
            return Ok(Vec::new());
        }
        let lists = self.posting_lists(postings.clone())?;
        Ok(postings.map(|posting| lists.row(posting)).collect())
    }

    fn first_term(&self, range: &TermRange) -> Result<Option<Vec<u8>>, B::Error> {
        let cursor = self.seek(&range.start)?;
        Ok((cursor.is_on_term() && range.contains(&cursor.term)).then_some(cursor.term))
    }

    fn find_term(
        &self,
        range: &TermRange,
        direction: Direction,
        stops_at: &mut impl FnMut(u32) -> bool,
    ) -> Result<Option<Vec<u8>>, B::Error> {
        if range.start >= range.end {
            return Ok(None);
        }
        let mut rest = self.postings(range)?;
        while !rest.is_empty() {
            let count = WALK_POSTINGS.min(rest.end - rest.start);
            let mut next;
            (next, rest) = match direction {
                Direction::Ascending => {
                    (rest.start..rest.start + count, rest.start + count..rest.end)
                }
                Direction::Descending => (rest.end - count..rest.end, rest.start..rest.end - count),
            };
            let lists = self.posting_lists(next.clone())?;
            let is_stop = |posting: &u64| stops_at(lists.row(*posting));
            let stop = match direction {
                Direction::Ascending => next.find(is_stop),
                Direction::Descending => next.rfind(is_stop),
            };
            if let Some(posting) = stop {
                // A scan that were given a term outside its range would never end.
                let term = Some(self.term_at(posting)?).filter(|term| range.contains(term));
                return Ok(Some(
                    term.ok_or(Error::Corrupt("a column's terms are out of order"))?,
                ));
            }
        }
        Ok(None)
    }

    fn last_term(&self, range: &TermRange) -> Result<Option<Vec<u8>>, B::Error> {
        let mut cursor = TermCursor::new(self.block(self.block_before(&range.end)?)?)?;
        let mut last = Vec::new();
        for _ in 0..BLOCK_TERMS {
            if cursor.is_on_term() && cursor.term < range.end {
                last.clone_from(&cursor.term);
                cursor.advance()?;
            }
        }
        Ok(Some(last).filter(|term| !term.is_empty() && range.contains(term)))
    }
}

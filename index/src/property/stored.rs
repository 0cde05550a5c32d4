//! The reader of one column of a section.

use std::ops::Range;

use super::format::{BLOCK_TERMS, Fields, OUT_OF_BOUNDS, VARINT_BYTES_MAX, partition_point, read};
use super::log::key;
use super::search::Column;
use super::term::Span;
use super::{Counts, Error, SectionBytes};

pub(super) struct StoredColumn<'a, B> {
    bytes: &'a B,
    pub(super) counts: Counts,
    row_bits: u64,
    blocks: u32,
    postings_start: u64,
    ends_start: u64,
    guide_start: u64,
    blocks_start: u64,
}

/// The length of the guide to so many blocks: a byte, and a key for each block but the first.
fn guide_bytes(blocks: u32) -> u64 {
    if blocks > 1 {
        1 + 8 * u64::from(blocks - 1)
    } else {
        0
    }
}

/// Stands on one term of a block, or past the last.
struct Cursor<'a> {
    rest: Fields<'a>,
    term: Vec<u8>,
    /// The term's postings. Empty past the last term.
    postings: Range<u64>,
}

impl<'a> Cursor<'a> {
    fn new(mut block: Fields<'a>) -> Result<Self, Error> {
        let start = block.varint()?.into();
        let mut cursor = Self {
            rest: block,
            term: Vec::with_capacity(64),
            postings: start..start,
        };
        cursor.advance()?;
        Ok(cursor)
    }

    fn is_on_term(&self) -> bool {
        !self.postings.is_empty()
    }

    fn advance(&mut self) -> Result<(), Error> {
        self.postings.start = self.postings.end;
        if !self.rest.0.is_empty() {
            let (shared, head) = (self.rest.varint()?, self.rest.varint()?);
            let (kept, fresh) = ((shared >> 1) as usize, self.rest.bytes(head >> 1)?);
            if shared & 1 == 1 {
                let tail = self.term.len().saturating_sub(self.rest.varint()? as usize);
                self.term
                    .splice(kept.min(tail)..tail, fresh.iter().copied());
            } else {
                self.term.truncate(kept);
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

    /// Moves to the first term that is not below `bound`.
    fn seek(&mut self, bound: &[u8]) -> Result<(), Error> {
        while self.is_on_term() && self.term.as_slice() < bound {
            self.advance()?;
        }
        Ok(())
    }
}

impl<'a, B: SectionBytes> StoredColumn<'a, B> {
    pub(super) fn open(bytes: &'a B, range: Range<u64>, row_bits: u8) -> Result<Self, B::Error> {
        let head_end = range.end.min(range.start + 3 * VARINT_BYTES_MAX as u64);
        let mut head = Fields(read(bytes, range.start..head_end)?);
        let counts = Counts {
            terms: head.varint()?,
            postings: head.varint()?,
            rows: head.varint()?,
        };
        let (row_bits, blocks) = (
            u64::from(row_bits),
            counts.terms.div_ceil(BLOCK_TERMS as u32),
        );
        let postings_start = head_end.saturating_sub(head.0.len() as u64);
        let ends_start = postings_start + (u64::from(counts.postings) * row_bits).div_ceil(8);
        let guide_start = ends_start + 4 * u64::from(blocks);
        let blocks_start = guide_start + guide_bytes(blocks);
        if blocks == 0 || blocks_start > range.end {
            return Err(Error::Corrupt("a column's counts do not fit its size").into());
        }
        Ok(Self {
            bytes,
            counts,
            row_bits,
            blocks,
            postings_start,
            ends_start,
            guide_start,
            blocks_start,
        })
    }

    fn block(&self, index: u32) -> Result<Fields<'a>, B::Error> {
        let first = self.ends_start + 4 * u64::from(index.saturating_sub(1));
        let mut ends = Fields(read(
            self.bytes,
            first..self.ends_start + 4 * (u64::from(index) + 1),
        )?);
        let start = if index == 0 { 0 } else { ends.u32()? };
        let at = |offset: u32| self.blocks_start + u64::from(offset);
        read(self.bytes, at(start)..at(ends.u32()?)).map(Fields)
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
        let [shared] = Fields(read(self.bytes, self.guide_start..self.guide_start + 1)?).array()?;
        let common = Fields(self.first_term_of(0)?).bytes(shared.into())?;
        let Some(wanted) = bound.strip_prefix(common).map(key) else {
            return Ok(if bound < common { 0 } else { self.blocks - 1 });
        };
        let after = partition_point(1..self.blocks, |index| -> Result<bool, B::Error> {
            let at = self.guide_start + guide_bytes(index).max(1);
            let found = u64::from_le_bytes(Fields(read(self.bytes, at..at + 8)?).array()?);
            Ok(found < wanted || found == wanted && self.first_term_of(index)? < bound)
        })?;
        Ok(after - 1)
    }

    /// A cursor on the first term that is not below `bound`, if there is one.
    fn seek(&self, bound: &[u8]) -> Result<Cursor<'a>, B::Error> {
        let index = self.block_before(bound)?;
        let mut cursor = Cursor::new(self.block(index)?)?;
        cursor.seek(bound)?;
        if !cursor.is_on_term() && index + 1 < self.blocks {
            cursor = Cursor::new(self.block(index + 1)?)?;
        }
        Ok(cursor)
    }

    fn postings(&self, span: &Span) -> Result<Range<u64>, B::Error> {
        let mut cursor = self.seek(&span.start)?;
        let start = cursor.postings.start;
        // A narrow span ends in the block where it starts.
        cursor.seek(&span.end)?;
        if !cursor.is_on_term() {
            cursor = self.seek(&span.end)?;
        }
        if start > cursor.postings.start || cursor.postings.start > self.counts.postings.into() {
            return Err(OUT_OF_BOUNDS.into());
        }
        Ok(start..cursor.postings.start)
    }
}

impl<B: SectionBytes> Column for StoredColumn<'_, B> {
    type Error = B::Error;

    fn row_count(&self) -> u64 {
        self.counts.rows.into()
    }

    fn count(&self, span: &Span) -> Result<u64, B::Error> {
        self.postings(span)
            .map(|postings| postings.end - postings.start)
    }

    fn rows(&self, span: &Span) -> Result<Vec<u32>, B::Error> {
        let postings = self.postings(span)?;
        if postings.is_empty() {
            return Ok(Vec::new());
        }
        let (first, end) = (
            postings.start * self.row_bits / 8,
            (postings.end * self.row_bits).div_ceil(8),
        );
        let packed = read(
            self.bytes,
            self.postings_start + first..self.postings_start + end,
        )?;
        let row = |posting: u64| {
            let bit = posting * self.row_bits - first * 8;
            let from = packed.get((bit / 8) as usize..).unwrap_or_default();
            let word = match from.first_chunk() {
                Some(bytes) => u64::from_le_bytes(*bytes),
                None => from
                    .iter()
                    .rev()
                    .fold(0, |word, &byte| word << 8 | u64::from(byte)),
            };
            (word >> (bit % 8) & ((1 << self.row_bits) - 1)) as u32
        };
        Ok(postings.map(row).collect())
    }

    fn first_term(&self, span: &Span) -> Result<Option<Vec<u8>>, B::Error> {
        let cursor = self.seek(&span.start)?;
        Ok((cursor.is_on_term() && span.contains(&cursor.term)).then_some(cursor.term))
    }

    fn last_term(&self, span: &Span) -> Result<Option<Vec<u8>>, B::Error> {
        let mut cursor = Cursor::new(self.block(self.block_before(&span.end)?)?)?;
        let mut last = Vec::new();
        for _ in 0..BLOCK_TERMS {
            if cursor.is_on_term() && cursor.term < span.end {
                last.clone_from(&cursor.term);
                cursor.advance()?;
            }
        }
        Ok(Some(last).filter(|term| !term.is_empty() && span.contains(term)))
    }
}

//! One input's side of a merge: the terms of a column that have rows in the output.
//!
//! No processor can predict which rows are kept, so they are renumbered and sifted without a branch.

use std::cmp::Ordering;
use std::ops::Range;

use lumbung_sstable::prefetch::prefetch_ahead;

use super::format::BLOCK_TERMS;
use super::stored_column::{PostingLists, Ranks, StoredColumn, TermCursor};
use crate::section::{Error, SectionBytes, partition_point};

/// Up to this many postings are quicker to renumber than to search, or to decode terms for.
const FEW_POSTINGS: u64 = 4 * BLOCK_TERMS as u64;
/// In a block with more postings, each term's are searched for the rows that the input gives.
const BLOCK_POSTINGS_MAX: u64 = FEW_POSTINGS * BLOCK_TERMS as u64;
/// Other blocks are renumbered this far ahead, so that the cache misses of the row map overlap.
const WINDOW_POSTINGS: u64 = 8 * BLOCK_POSTINGS_MAX;
/// No table has so many rows.
const DROPPED: u32 = u32::MAX;
/// How many bytes of a term a [`TermKey`] holds.
const KEY_BYTES: usize = 15;

/// The output's number for each row of an input, dense enough to stay in the processor's cache.
pub(super) struct RowMap {
    first_row: u32,
    /// The last is [`DROPPED`], and stands for all rows outside the others.
    new_rows: Vec<u32>,
}

impl RowMap {
    pub(super) fn new(first_row: u32, new_rows: &[Option<u32>]) -> Self {
        let new_rows = new_rows.iter().map(|row| row.unwrap_or(DROPPED));
        Self {
            first_row,
            new_rows: new_rows.chain([DROPPED]).collect(),
        }
    }

    pub(super) fn new_row(&self, row: u32) -> Option<u32> {
        Some(self.get(row)).filter(|row| *row != DROPPED)
    }

    #[inline]
    fn get(&self, row: u32) -> u32 {
        let place = (row.wrapping_sub(self.first_row) as usize).min(self.new_rows.len() - 1);
        self.new_rows.get(place).copied().unwrap_or(DROPPED)
    }

    fn old_rows(&self) -> Range<u64> {
        let first = u64::from(self.first_row);
        first..first + self.new_rows.len() as u64 - 1
    }
}

/// A row of the output and a value's rank in it, which sort in that order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NewPosting(u64);

impl NewPosting {
    pub(super) fn row(self) -> u32 {
        (self.0 >> u8::BITS) as u32
    }

    pub(super) fn rank(self) -> u8 {
        self.0 as u8
    }
}

/// A wider [`prefix_key`](super::format::prefix_key), which tells apart most dates and names.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TermKey(u128);

impl TermKey {
    #[inline]
    fn of(term: &[u8]) -> Self {
        Self(match term.first_chunk() {
            Some(bytes) => u128::from_be_bytes(*bytes) & !0xFF | (KEY_BYTES as u128 + 1),
            None => {
                let bytes = (term.iter()).fold(0, |key, &byte| key << u8::BITS | u128::from(byte));
                bytes.unbounded_shl(u128::BITS - term.len() as u32 * u8::BITS) | term.len() as u128
            }
        })
    }

    fn is_whole_term(self) -> bool {
        usize::from(self.0 as u8) <= KEY_BYTES
    }
}

/// Stands on one such term.
pub(super) struct KeptTerms<'a, B> {
    row_map: &'a RowMap,
    column: StoredColumn<'a, B>,
    postings: PostingLists<'a>,
    ranks: Ranks<'a>,
    cursor: TermCursor<'a>,
    key: TermKey,
    /// The blocks after the cursor's.
    blocks: Range<u32>,
    /// Where the last kept posting of the cursor's block ends, unless its terms are searched.
    kept_end: Option<u64>,
    /// The new rows of some postings, from `first_posting` on.
    new_rows: Vec<u32>,
    first_posting: u64,
}

impl<'a, B: SectionBytes> KeptTerms<'a, B> {
    /// On the first, if there is one.
    pub(super) fn first(
        column: StoredColumn<'a, B>,
        row_map: &'a RowMap,
    ) -> Result<Option<Box<Self>>, B::Error> {
        let mut terms = Box::new(Self {
            row_map,
            postings: column.posting_lists(0..column.counts.postings.into())?,
            ranks: column.ranks()?,
            cursor: TermCursor::default(),
            key: TermKey::default(),
            blocks: 0..column.blocks,
            column,
            kept_end: Some(0),
            new_rows: Vec::new(),
            first_posting: 0,
        });
        Ok(terms.advance()?.then_some(terms))
    }

    pub(super) fn term(&self) -> &[u8] {
        &self.cursor.term
    }

    pub(super) fn key(&self) -> TermKey {
        self.key
    }

    #[inline]
    pub(super) fn is_on(&self, key: TermKey, term: &[u8]) -> bool {
        self.key == key && (key.is_whole_term() || self.term() == term)
    }

    /// Whether some row has several terms in the column.
    pub(super) fn repeats_rows(&self) -> bool {
        self.column.counts.postings != self.column.counts.rows
    }

    /// Appends the term's postings that are kept.
    #[inline]
    pub(super) fn append_postings(&self, list: &mut Vec<NewPosting>) {
        let ((first, new_rows), mut end) = (self.new_rows_of(&self.cursor.postings), list.len());
        list.resize(end + new_rows.len(), NewPosting::default());
        for (posting, &row) in (first..).zip(new_rows) {
            if let Some(place) = list.get_mut(end) {
                *place = NewPosting(u64::from(row) << u8::BITS | u64::from(self.ranks.of(posting)));
            }
            end += usize::from(row != DROPPED);
        }
        list.truncate(end);
    }

    /// Moves to the next such term, or returns false.
    pub(super) fn advance(&mut self) -> Result<bool, B::Error> {
        loop {
            let has_more = (self.kept_end).is_none_or(|end| self.cursor.postings.end < end);
            if has_more {
                self.cursor.advance()?;
            }
            if !(has_more && self.cursor.is_on_term() || self.start_next_block()?) {
                return Ok(false);
            }
            if self.kept_end.is_none() {
                self.renumber_term()?;
            }
            let (_, new_rows) = self.new_rows_of(&self.cursor.postings);
            if new_rows.iter().any(|row| *row != DROPPED) {
                self.key = TermKey::of(&self.cursor.term);
                return Ok(true);
            }
        }
    }

    /// Moves to the first term of the next block that may have a kept row, or returns false.
    fn start_next_block(&mut self) -> Result<bool, B::Error> {
        while let Some(block) = self.blocks.next() {
            let postings = self.column.postings_of_block(block)?;
            self.kept_end = None;
            if postings.end - postings.start <= BLOCK_POSTINGS_MAX {
                self.kept_end = self.end_of_kept(&postings);
                if self.kept_end.is_none() {
                    continue;
                }
            }
            let block = self.column.block(block)?;
            prefetch_ahead(block.0, block.0.len());
            self.cursor.start(block)?;
            return Ok(true);
        }
        Ok(false)
    }

    /// Renumbers a block's `postings` unless that has been done, and finds the last that is kept.
    fn end_of_kept(&mut self, postings: &Range<u64>) -> Option<u64> {
        if self.new_rows_of(postings).1.len() as u64 != postings.end - postings.start {
            let end = (postings.start + WINDOW_POSTINGS).min(self.column.counts.postings.into());
            self.renumber(postings.start..end);
        }
        let (first, new_rows) = self.new_rows_of(postings);
        Some(first + new_rows.iter().rposition(|row| *row != DROPPED)? as u64 + 1)
    }

    fn renumber_term(&mut self) -> Result<(), Error> {
        let mut postings = self.column.checked(self.cursor.postings.clone())?;
        if postings.end - postings.start > FEW_POSTINGS {
            let rows = self.row_map.old_rows();
            postings = self.find(&postings, rows.start)?..self.find(&postings, rows.end)?;
        }
        self.renumber(postings);
        Ok(())
    }

    fn renumber(&mut self, postings: Range<u64>) {
        self.first_posting = postings.start;
        self.new_rows.clear();
        (self.new_rows)
            .extend(postings.map(|posting| self.row_map.get(self.postings.row(posting))));
    }

    /// The new rows of those of `postings` that have been renumbered, and the first of those.
    #[inline]
    fn new_rows_of(&self, &Range { start, end }: &Range<u64>) -> (u64, &[u32]) {
        let place = |posting: u64| {
            (posting.saturating_sub(self.first_posting)).min(self.new_rows.len() as u64) as usize
        };
        let new_rows = self.new_rows.get(place(start)..place(end));
        (start.max(self.first_posting), new_rows.unwrap_or_default())
    }

    /// The first posting of a list whose row is not below `row`.
    fn find(&self, list: &Range<u64>, row: u64) -> Result<u64, Error> {
        let is_before = |posting: u32| Ok(u64::from(self.postings.row(posting.into())) < row);
        partition_point(list.start as u32..list.end as u32, is_before).map(u64::from)
    }
}

/// The least term is the greatest, which puts it on top of a heap.
impl<B> Ord for KeptTerms<'_, B> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match other.key == self.key && !self.key.is_whole_term() {
            true => other.cursor.term.cmp(&self.cursor.term),
            false => other.key.cmp(&self.key),
        }
    }
}

impl<B> PartialOrd for KeptTerms<'_, B> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<B> PartialEq for KeptTerms<'_, B> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<B> Eq for KeptTerms<'_, B> {}

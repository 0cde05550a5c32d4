//! Merges stored indexes into that of a compacted table, without reading any item.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::Range;

use lumbung_sstable::prefetch::prefetch_ahead;

use super::error::Error;
use super::format::{BLOCK_TERMS, NO_PARENT, SectionBytes, VERSION, VERSION_1, partition_point};
use super::search::InvertedIndex;
use super::stored::StoredIndex;
use super::stored_column::{PostingLists, Ranks, StoredColumn, TermCursor};
use super::writer::SectionWriter;

/// Up to this many postings are quicker to test one by one than to search, or to decode terms for.
const FEW_POSTINGS: u64 = 4 * BLOCK_TERMS as u64;
/// No table has so many rows.
const DROPPED: u32 = u32::MAX;
const HEAP_BYTES_PER_POSTING: u64 = 24;
const HEAP_BYTES_PER_PATH: u64 = 64;

/// One input of a [`merge`], and what becomes of its rows.
#[derive(Debug, Clone, Copy)]
pub struct MergeInput<'a, B> {
    /// The index of a table that is compacted.
    pub index: StoredIndex<B>,
    /// The row that `new_rows` begins with. Rows outside `new_rows` are dropped.
    pub first_row: u32,
    /// The number of each row in the output, or `None` to drop it. No number is given twice.
    pub new_rows: &'a [Option<u32>],
}

impl<B> MergeInput<'_, B> {
    #[inline]
    fn new_row(&self, old_row: u32) -> Option<u32> {
        *self
            .new_rows
            .get(old_row.checked_sub(self.first_row)? as usize)?
    }
}

/// Appends the section that [`MemoryIndex::write`](super::MemoryIndex::write) would for the kept
/// rows under their new numbers, byte for byte. There must be an input, and all of one policy.
///
/// Besides the output it holds one block of each input, and what [`merge_heap_bytes`] says. Where an
/// input gives only a range of its rows, long posting lists are searched for that range, and blocks
/// of terms that have none of it are not decoded.
///
/// Version 1 does not store a value's order within its row, so such an input gives such an output.
pub fn merge<B: SectionBytes>(
    inputs: &[MergeInput<'_, B>],
    out: &mut Vec<u8>,
) -> Result<(), B::Error> {
    let versions = inputs.iter().map(|input| input.index.version);
    merge_as(versions.fold(VERSION, u8::min), inputs, out)
}

/// About how much memory a merge of all of `index` takes besides its output: the posting list of one
/// term, in its input and in the output and while it is sorted, and a record of each path.
pub fn merge_heap_bytes<B: SectionBytes>(index: &StoredIndex<B>) -> Result<u64, B::Error> {
    let (mut postings_max, mut paths) = (0, 0);
    while index.path(paths)?.is_some() {
        let column = index.column_at(paths)?;
        postings_max = postings_max.max(column.map_or(0, |column| column.counts.postings));
        paths += 1;
    }
    Ok(u64::from(postings_max) * HEAP_BYTES_PER_POSTING + u64::from(paths) * HEAP_BYTES_PER_PATH)
}

/// Whether `stored` is the index of the same rows as `fresh`, which this release has written.
pub fn is_same_index(stored: &[u8], fresh: &[u8]) -> Result<bool, Error> {
    if stored.first() != Some(&VERSION_1) {
        return Ok(stored == fresh);
    }
    let index = StoredIndex::open(fresh)?;
    let rows = index.rows()?.max().into_iter().flat_map(|last| 0..=last);
    let input = MergeInput {
        index,
        first_row: 0,
        new_rows: &Vec::from_iter(rows.map(Some)),
    };
    let mut older = Vec::new();
    merge_as(VERSION_1, &[input], &mut older)?;
    Ok(stored == older)
}

fn merge_as<B: SectionBytes>(
    version: u8,
    inputs: &[MergeInput<'_, B>],
    out: &mut Vec<u8>,
) -> Result<(), B::Error> {
    let fingerprint = inputs.first().map(|input| input.index.fingerprint());
    let is_shared = |first: &u64| {
        inputs
            .iter()
            .all(|input| input.index.fingerprint() == *first)
    };
    let fingerprint = fingerprint.filter(is_shared).ok_or(Error::MixedPolicies)?;
    let mut last_row = None;
    for input in inputs {
        let rows = input.index.rows()?;
        let covered = rows.range(input.first_row..).take(input.new_rows.len());
        last_row = last_row.max(covered.filter_map(|row| input.new_row(row)).max());
    }
    let mut merger = Merger {
        writer: SectionWriter::new(version, last_row, out),
        last_paths: vec![NO_PARENT; last_row.map_or(0, |row| row as usize + 1)],
        posting_list: Vec::new(),
        term: Vec::new(),
        previous_term: Vec::new(),
    };

    // Each input lists its paths by parent and label. So does the output, once parents are renumbered.
    let mut cursors = Vec::from_iter(inputs.iter().map(PathCursor::at_root));
    let (mut number, mut next) = (0, Some((NO_PARENT, &[][..])));
    while let Some((parent, label)) = next {
        let mut columns = BinaryHeap::new();
        for cursor in cursors.iter_mut().filter(|cursor| cursor.path == next) {
            columns.extend(cursor.take_column(number)?);
        }
        let row_count = merger.merge_columns(columns, number)?;
        merger.writer.end_path(parent, label, row_count)?;
        next = cursors.iter().filter_map(|cursor| cursor.path).min();
        number += 1;
    }
    Ok(merger.writer.finish(fingerprint)?)
}

/// Stands on one path of an input.
struct PathCursor<'a, B> {
    input: &'a MergeInput<'a, B>,
    /// Its parent's number in the output, and its label. `None` past the last path.
    path: Option<(u32, &'a [u8])>,
    /// The output's number for each path that has been passed.
    new_numbers: Vec<u32>,
}

impl<'a, B: SectionBytes> PathCursor<'a, B> {
    fn at_root(input: &'a MergeInput<'a, B>) -> Self {
        Self {
            input,
            path: Some((NO_PARENT, &[])),
            new_numbers: Vec::new(),
        }
    }

    /// Moves past the path, which becomes the output's `number`, and returns what is kept of its column.
    fn take_column(&mut self, number: u32) -> Result<Option<Box<KeptTerms<'a, B>>>, B::Error> {
        let (index, own) = (&self.input.index, self.new_numbers.len() as u32);
        self.new_numbers.push(number);
        self.path = None;
        if let Some((parent, label)) = index.path(own + 1)? {
            let parent = self.new_numbers.get(parent as usize);
            self.path = Some((
                *parent.ok_or(Error::Corrupt("a path precedes its parent"))?,
                label,
            ));
        }
        let Some(column) = index.column_at(own)? else {
            return Ok(None);
        };
        let mut terms = Box::new(KeptTerms {
            input: self.input,
            postings: column.posting_lists(0..column.counts.postings.into())?,
            ranks: column.ranks()?,
            cursor: TermCursor::default(),
            blocks: 0..column.blocks,
            column,
            new_rows: Vec::new(),
        });
        Ok(terms.advance()?.then_some(terms))
    }
}

/// Stands on a term of one input's column that has rows in the output.
struct KeptTerms<'a, B> {
    input: &'a MergeInput<'a, B>,
    column: StoredColumn<'a, B>,
    postings: PostingLists<'a>,
    ranks: Ranks<'a>,
    cursor: TermCursor<'a>,
    /// The blocks after the cursor's.
    blocks: Range<u32>,
    /// Each with its rank.
    new_rows: Vec<(u32, u8)>,
}

impl<B: SectionBytes> KeptTerms<'_, B> {
    /// Moves to the next such term, or returns false.
    fn advance(&mut self) -> Result<bool, B::Error> {
        self.new_rows.clear();
        while self.new_rows.is_empty() {
            self.cursor.advance()?;
            while !self.cursor.is_on_term() {
                let Some(block) = self.blocks.next() else {
                    return Ok(false);
                };
                let postings = self.column.postings_of_block(block)?;
                self.postings.prefetch_after(postings.start);
                let is_kept =
                    |posting: &u64| self.input.new_row(self.postings.row(*posting)).is_some();
                // Counting, where `any` would do, lets the cache misses of the block's rows overlap.
                if postings.end - postings.start > FEW_POSTINGS
                    || postings.filter(is_kept).count() > 0
                {
                    let block = self.column.block(block)?;
                    prefetch_ahead(block.0, block.0.len());
                    self.cursor.start(block)?;
                }
            }
            let mut postings = self.column.checked(self.cursor.postings.clone())?;
            if postings.end - postings.start > FEW_POSTINGS {
                let first = u64::from(self.input.first_row);
                postings = self.find(&postings, first)?
                    ..self.find(&postings, first + self.input.new_rows.len() as u64)?;
            }
            // Two passes, so that no mispredicted branch waits for a cache miss.
            self.new_rows.extend(postings.map(|posting| {
                let new_row = self.input.new_row(self.postings.row(posting));
                (new_row.unwrap_or(DROPPED), self.ranks.of(posting))
            }));
            self.new_rows.retain(|(row, _)| *row != DROPPED);
        }
        Ok(true)
    }

    /// The first posting of a list whose row is not below `row`.
    fn find(&self, list: &Range<u64>, row: u64) -> Result<u64, Error> {
        let is_before = |posting: u32| Ok(u64::from(self.postings.row(posting.into())) < row);
        partition_point(list.start as u32..list.end as u32, is_before).map(u64::from)
    }
}

/// The least term is the greatest, which puts it on top of the heap.
impl<B> Ord for KeptTerms<'_, B> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.cursor.term.cmp(&self.cursor.term)
    }
}

impl<B> PartialOrd for KeptTerms<'_, B> {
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

struct Merger<'a> {
    writer: SectionWriter<'a>,
    /// For each row of the output, the last path at which it was counted.
    last_paths: Vec<u32>,
    term: Vec<u8>,
    previous_term: Vec<u8>,
    posting_list: Vec<(u32, u8)>,
}

impl Merger<'_> {
    /// Writes the terms of the output's path `number`, and returns how many rows have one.
    fn merge_columns<B: SectionBytes>(
        &mut self,
        mut columns: BinaryHeap<Box<KeptTerms<'_, B>>>,
        number: u32,
    ) -> Result<usize, B::Error> {
        let mut row_count = 0;
        self.term.clear();
        while let Some(least) = columns.peek() {
            std::mem::swap(&mut self.term, &mut self.previous_term);
            self.term.clone_from(&least.cursor.term);
            self.posting_list.clear();
            while let Some(mut column) = columns
                .peek_mut()
                .filter(|top| top.cursor.term == self.term)
            {
                self.posting_list.extend_from_slice(&column.new_rows);
                if !column.advance()? {
                    PeekMut::pop(column);
                }
            }
            // The stable sort finds each input's sorted rows and merges them.
            self.posting_list.sort();
            let is_in_order = self.previous_term < self.term;
            if !is_in_order || !self.posting_list.is_sorted_by(|a, b| a < b) {
                return Err(Error::Corrupt("terms or postings are out of order").into());
            }
            for &(row, _) in &self.posting_list {
                let last_path = self.last_paths.get_mut(row as usize);
                let last_path =
                    last_path.ok_or(Error::Corrupt("a posting's row is not indexed"))?;
                row_count += usize::from(std::mem::replace(last_path, number) != number);
            }
            self.writer.add_term(
                &self.previous_term,
                &self.term,
                self.posting_list.iter().copied(),
            );
        }
        Ok(row_count)
    }
}

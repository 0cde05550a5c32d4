//! Merges stored indexes into that of a compacted table, without reading any item.

use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::format::{NO_PARENT, Version};
use super::kept_terms::{KeptTerms, NewPosting, RowMap};
use super::search::InvertedIndex;
use super::stored::StoredIndex;
use super::writer::SectionWriter;
use crate::section::{Error, MergeInput, SectionBytes};

const HEAP_BYTES_PER_POSTING: u64 = 24;
const HEAP_BYTES_PER_PATH: u64 = 64;

/// Appends the section that [`MemoryIndex::write`](super::MemoryIndex::write) would for the kept
/// rows under their new numbers, byte for byte. There must be an input, and all of one policy.
///
/// Besides the output it holds one block of each input, and what [`merge_heap_bytes`] says. Where an
/// input gives only a range of its rows, long posting lists are searched for that range, and blocks
/// of terms that have none of it are not decoded.
///
/// Version 1 does not store a value's order within its row, so such an input gives such an output.
pub fn merge<B: SectionBytes>(
    inputs: &[MergeInput<'_, StoredIndex<B>>],
    out: &mut Vec<u8>,
) -> Result<(), B::Error> {
    let versions = inputs.iter().map(|input| input.index.version);
    merge_as(versions.fold(Version::V2, Version::min), inputs, out)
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

pub(super) fn merge_as<B: SectionBytes>(
    version: Version,
    inputs: &[MergeInput<'_, StoredIndex<B>>],
    out: &mut Vec<u8>,
) -> Result<(), B::Error> {
    let fingerprint = inputs.first().map(|input| input.index.fingerprint());
    let is_shared = |first: &u64| {
        inputs
            .iter()
            .all(|input| input.index.fingerprint() == *first)
    };
    let fingerprint = fingerprint.filter(is_shared).ok_or(Error::MixedPolicies)?;
    let row_map =
        |input: &MergeInput<'_, StoredIndex<B>>| RowMap::new(input.first_row, input.new_rows);
    let row_maps = Vec::from_iter(inputs.iter().map(row_map));
    let mut last_row = None;
    for (input, map) in inputs.iter().zip(&row_maps) {
        let rows = input.index.rows()?;
        let covered = rows.range(input.first_row..).take(input.new_rows.len());
        last_row = last_row.max(covered.filter_map(|row| map.new_row(row)).max());
    }
    let mut merger = Merger {
        writer: SectionWriter::new(version, last_row, out),
        last_paths: vec![NO_PARENT; last_row.map_or(0, |row| row as usize + 1)],
        posting_list: Vec::new(),
        term: Vec::new(),
        previous_term: Vec::new(),
    };

    // Each input lists its paths by parent and label. So does the output, once parents are renumbered.
    let mut cursors = Vec::from_iter(inputs.iter().zip(&row_maps).map(PathCursor::at_root));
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
    index: &'a StoredIndex<B>,
    row_map: &'a RowMap,
    /// Its parent's number in the output, and its label. `None` past the last path.
    path: Option<(u32, &'a [u8])>,
    /// The output's number for each path that has been passed.
    new_numbers: Vec<u32>,
}

impl<'a, B: SectionBytes> PathCursor<'a, B> {
    fn at_root((input, row_map): (&'a MergeInput<'a, StoredIndex<B>>, &'a RowMap)) -> Self {
        Self {
            index: &input.index,
            row_map,
            path: Some((NO_PARENT, &[])),
            new_numbers: Vec::new(),
        }
    }

    /// Moves past the path, which becomes the output's `number`, and returns what is kept of its column.
    fn take_column(&mut self, number: u32) -> Result<Option<Box<KeptTerms<'a, B>>>, B::Error> {
        let (index, own) = (self.index, self.new_numbers.len() as u32);
        self.new_numbers.push(number);
        self.path = None;
        if let Some((parent, label)) = index.path(own + 1)? {
            let parent = self.new_numbers.get(parent as usize);
            self.path = Some((
                *parent.ok_or(Error::Corrupt("a path precedes its parent"))?,
                label,
            ));
        }
        (index.column_at(own)?).map_or(Ok(None), |column| KeptTerms::first(column, self.row_map))
    }
}

struct Merger<'a> {
    writer: SectionWriter<'a>,
    /// For each row of the output, the last path at which it was counted.
    last_paths: Vec<u32>,
    term: Vec<u8>,
    previous_term: Vec<u8>,
    posting_list: Vec<NewPosting>,
}

impl Merger<'_> {
    /// Writes the terms of the output's path `number`, and returns how many rows have one.
    fn merge_columns<B: SectionBytes>(
        &mut self,
        mut columns: BinaryHeap<Box<KeptTerms<'_, B>>>,
        number: u32,
    ) -> Result<usize, B::Error> {
        let has_arrays = columns.iter().any(|column| column.repeats_rows());
        let mut row_count = 0;
        self.term.clear();
        while let Some(least) = columns.peek() {
            let key = least.key();
            std::mem::swap(&mut self.term, &mut self.previous_term);
            least.term().clone_into(&mut self.term);
            self.posting_list.clear();
            while let Some(mut column) =
                (columns.peek_mut()).filter(|top| top.is_on(key, &self.term))
            {
                column.append_postings(&mut self.posting_list);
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
            let is_stray = |last: &NewPosting| last.row() as usize >= self.last_paths.len();
            if self.posting_list.last().is_some_and(is_stray) {
                return Err(Error::Corrupt("a posting's row is not indexed").into());
            }
            row_count += match has_arrays {
                true => self.count_new_rows(number),
                false => self.posting_list.len(),
            };
            let posting_list =
                (self.posting_list.iter()).map(|posting| (posting.row(), posting.rank()));
            self.writer
                .add_term(&self.previous_term, &self.term, posting_list);
        }
        Ok(row_count)
    }

    /// How many rows of the posting list have no earlier term at the path `number`.
    fn count_new_rows(&mut self, number: u32) -> usize {
        let is_new = |posting: &&NewPosting| {
            (self.last_paths.get_mut(posting.row() as usize))
                .is_some_and(|last_path| std::mem::replace(last_path, number) != number)
        };
        self.posting_list.iter().filter(is_new).count()
    }
}

//! Encodes a section from paths and terms that arrive in order. Flush and merge both write through
//! it, so the same rows give the same bytes either way.

#![expect(
    clippy::indexing_slicing,
    reason = "every index is one that the writer made"
)]

use std::ops::Range;

use lumbung_sstable::packed::{self, Packer};
use lumbung_sstable::{shared_bytes, varint};

use super::format::{
    BLOCK_TERMS, HEADER_BYTES, NO_PARENT, RECORD_BYTES, UNRANKED, Version, prefix_key,
};
use crate::section::{Error, offset};

pub(super) struct SectionWriter<'a> {
    /// The columns go here as they end. The header and the paths are put before them at the last.
    out: &'a mut Vec<u8>,
    section_start: usize,
    version: Version,
    row_bits: u32,
    paths: Vec<PathEntry<'a>>,
    // The parts of the column that is being written.
    term_count: usize,
    posting_count: u64,
    postings: Packer,
    /// Of each posting.
    ranks: Vec<u8>,
    blocks: Vec<u8>,
    /// For each block, where in `blocks` it starts and where its first term is.
    block_heads: Vec<(usize, Range<usize>)>,
}

struct PathEntry<'a> {
    parent: u32,
    label: &'a [u8],
    column_bytes: usize,
}

impl<'a> SectionWriter<'a> {
    pub(super) fn new(version: Version, last_row: Option<u32>, out: &'a mut Vec<u8>) -> Self {
        Self {
            section_start: out.len(),
            out,
            version,
            row_bits: last_row.map_or(1, |row| packed::bits_for(row.into()).max(1)),
            paths: Vec::new(),
            term_count: 0,
            posting_count: 0,
            postings: Packer::default(),
            ranks: Vec::new(),
            blocks: Vec::new(),
            block_heads: Vec::new(),
        }
    }

    /// Adds the term after `previous` to the current column. Terms ascend, and so do the rows of each,
    /// which come with their ranks.
    #[inline]
    pub(super) fn add_term(
        &mut self,
        mut previous: &[u8],
        term: &[u8],
        posting_list: impl Iterator<Item = (u32, u8)>,
    ) {
        let (mut rows, mut last_row) = (0, None);
        for (row, rank) in posting_list {
            let is_repeated = last_row.replace(row) == Some(row);
            if !is_repeated || (rank != UNRANKED && self.version.has_ranks()) {
                self.postings.push(row.into(), self.row_bits);
                self.ranks.push(rank);
                rows += 1;
            }
        }
        let (block_start, is_head) = (
            self.blocks.len(),
            self.term_count.is_multiple_of(BLOCK_TERMS),
        );
        if is_head {
            varint::put(&mut self.blocks, self.posting_count);
            previous = &[];
        }
        let fresh = put_front_coded(&mut self.blocks, previous, term, rows);
        if is_head {
            self.block_heads.push((block_start, fresh));
        }
        self.term_count += 1;
        self.posting_count += rows;
    }

    /// Ends the current column, whose terms occur in `row_count` rows, as that of the next path.
    /// Paths are numbered from 0, the root, in the order of their parent's number and their label.
    pub(super) fn end_path(
        &mut self,
        parent: u32,
        label: &'a [u8],
        row_count: usize,
    ) -> Result<(), Error> {
        let start = self.out.len();
        if self.term_count > 0 {
            offset(self.posting_count as usize)?;
            for count in [self.term_count as u64, self.posting_count, row_count as u64] {
                varint::put(self.out, count);
            }
            self.put_postings();
            let later_starts = self.block_heads.iter().skip(1).map(|head| head.0);
            for end in later_starts.chain([self.blocks.len()]) {
                self.out.extend(offset(end)?.to_le_bytes());
            }
            self.put_fences();
            self.out.append(&mut self.blocks);
            self.block_heads.clear();
            (self.term_count, self.posting_count) = (0, 0);
        }
        let column_bytes = self.out.len() - start;
        self.paths.push(PathEntry {
            parent,
            label,
            column_bytes,
        });
        Ok(())
    }

    /// Appends the width of the ranks, the postings and the ranks.
    fn put_postings(&mut self) {
        let mut rank_bits = 0;
        if self.version.has_ranks() {
            rank_bits = packed::bits_for(self.ranks.iter().fold(0, |all, rank| all | rank).into());
            self.out.push(rank_bits as u8);
        }
        self.postings.finish(self.out);
        for rank in self.ranks.drain(..).take_while(|_| rank_bits > 0) {
            self.postings.push(rank.into(), rank_bits);
        }
        self.postings.finish(self.out);
    }

    /// Appends a key for each block but the first, so that a search touches only the block it needs.
    fn put_fences(&mut self) {
        let term = |head: &(usize, Range<usize>)| &self.blocks[head.1.clone()];
        if let [first, later @ ..] = self.block_heads.as_slice()
            && let Some(last) = later.last()
        {
            let shared = shared_bytes(term(first), term(last)).min(u8::MAX.into());
            self.out.push(shared as u8);
            for head in later {
                self.out
                    .extend(prefix_key(&term(head)[shared..]).to_le_bytes());
            }
        }
    }

    /// Writes the header, and the paths that have terms or lead to one that has.
    pub(super) fn finish(self, fingerprint: u64) -> Result<(), Error> {
        let mut is_live = vec![false; self.paths.len()];
        is_live[0] = true;
        for (number, path) in self.paths.iter().enumerate().skip(1).rev() {
            if is_live[number] || path.column_bytes > 0 {
                (is_live[number], is_live[path.parent as usize]) = (true, true);
            }
        }
        let (mut live, mut new_numbers) = (Vec::new(), Vec::with_capacity(self.paths.len()));
        for (path, is_live) in self.paths.iter().zip(is_live) {
            new_numbers.push(offset(live.len())?);
            live.extend(is_live.then_some(path));
        }

        let mut label_start = HEADER_BYTES + (live.len() + 1) * RECORD_BYTES;
        let mut column_start =
            label_start + live.iter().map(|path| path.label.len()).sum::<usize>();
        let mut head = Vec::with_capacity(column_start);
        head.extend([self.version as u8, self.row_bits as u8]);
        head.extend(fingerprint.to_le_bytes());
        head.extend(offset(live.len())?.to_le_bytes());
        // The last record names no path: it only ends the one before.
        let end = PathEntry {
            parent: NO_PARENT,
            label: &[],
            column_bytes: 0,
        };
        for path in live.iter().copied().chain([&end]) {
            let parent = match path.parent {
                NO_PARENT => NO_PARENT,
                parent => new_numbers[parent as usize],
            };
            let record = [parent, offset(label_start)?, offset(column_start)?];
            head.extend(record.map(u32::to_le_bytes).as_flattened());
            label_start += path.label.len();
            column_start += path.column_bytes;
        }
        live.iter()
            .for_each(|path| head.extend_from_slice(path.label));
        self.out
            .splice(self.section_start..self.section_start, head);
        Ok(())
    }
}

/// Appends `term` without the start and the end that it shares with `previous`, and returns where
/// the bytes between those went.
#[inline]
fn put_front_coded(out: &mut Vec<u8>, previous: &[u8], term: &[u8], rows: u64) -> Range<usize> {
    let shared = shared_bytes(previous, term);
    let ends = previous[shared..]
        .iter()
        .rev()
        .zip(term[shared..].iter().rev());
    let tail = match ends.take_while(|(a, b)| a == b).count() {
        // Its length would take the byte that it saves.
        1 => 0,
        tail => tail,
    };
    let fresh = &term[shared..term.len() - tail];
    varint::put(out, (shared as u64) << 1 | u64::from(tail > 0));
    varint::put(out, (fresh.len() as u64) << 1 | u64::from(rows > 1));
    let start = out.len();
    out.extend_from_slice(fresh);
    if tail > 0 {
        varint::put(out, tail as u64);
    }
    if rows > 1 {
        varint::put(out, rows);
    }
    start..start + fresh.len()
}

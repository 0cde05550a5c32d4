//! Sorts a term buffer by path and term, and writes it as a section.

#![expect(
    clippy::indexing_slicing,
    reason = "the buffer's columns are the trie's nodes"
)]

use std::iter::repeat;

use lumbung_sstable::prefetch::prefetch;

use super::format::{NO_PARENT, Version};
use super::path_trie::{PathTrie, ROOT};
use super::term_buffer::{Posting, RowEntries, TermBuffer};
use super::writer::SectionWriter;
use crate::section::Error;

/// Rows and terms lie all over the buffer, so each is fetched this many places ahead of its use.
const PREFETCH_PLACES: usize = 16;

pub(super) fn flush(
    trie: &PathTrie,
    buffer: &TermBuffer,
    fingerprint: u64,
    renumber: &dyn Fn(u32) -> Option<u32>,
    out: &mut Vec<u8>,
) -> Result<(), Error> {
    let renumbered = |old: &RowEntries| {
        Some(RowEntries {
            row: renumber(old.row)?,
            ..*old
        })
    };
    let mut rows = Vec::from_iter(buffer.rows.iter().filter_map(renumbered));
    let (mut postings, column_ends) = sort_by_column(buffer, &mut rows, trie.len());

    let mut writer = SectionWriter::new(Version::V2, rows.last().map(|last| last.row), out);
    let mut terms = Vec::new();
    for (node, parent) in trie.breadth_first() {
        let start = if node == ROOT {
            0
        } else {
            column_ends[node as usize - 1]
        };
        let column = &mut postings[start as usize..column_ends[node as usize] as usize];
        let row_count = column.chunk_by(|a, b| a.row == b.row).count();
        let mut ranks = buffer.sort_ranked(column).into_iter().chain(repeat(0));
        terms.clear();
        terms.extend(
            column
                .chunk_by(|a, b| a.term == b.term)
                .map(|equal| (equal[0].term, equal.len())),
        );
        let (mut previous, mut rest) = (&[][..], &*column);
        for (place, &(at, length)) in terms.iter().enumerate() {
            if let Some(&(ahead, _)) = terms.get(place + 2 * PREFETCH_PLACES) {
                buffer.prefetch_term(ahead);
            }
            let (term, (equal, later)) = (buffer.term(at), rest.split_at(length));
            let posting_list = equal.iter().map(|posting| posting.row).zip(&mut ranks);
            writer.add_term(previous, term, posting_list);
            (previous, rest) = (term, later);
        }
        writer.end_path(parent.unwrap_or(NO_PARENT), trie.label(node), row_count)?;
    }
    writer.finish(fingerprint)
}

/// Sorts `rows`, and makes a counting sort of their entries, so that each column's are in row order.
/// Returns them with the end of each column.
fn sort_by_column(
    buffer: &TermBuffer,
    rows: &mut [RowEntries],
    columns: usize,
) -> (Vec<Posting>, Vec<u32>) {
    // Counting comes first, while the rows still lie in the buffer's order.
    let mut next = vec![0u32; columns];
    for entry in rows.iter().flat_map(|&row| buffer.entries_of(row)) {
        next[entry.column as usize] += 1;
    }
    let mut total = 0;
    for count in &mut next {
        total += std::mem::replace(count, total);
    }
    rows.sort_unstable_by_key(|entries| entries.row);
    let mut postings = vec![Posting::default(); total as usize];
    for (place, &row) in rows.iter().enumerate() {
        if let Some(&ahead) = rows.get(place + PREFETCH_PLACES) {
            prefetch(buffer.bytes_of(ahead));
        }
        for entry in buffer.entries_of(row) {
            let next = &mut next[entry.column as usize];
            postings[*next as usize] = buffer.posting(entry.term, row.row);
            *next += 1;
        }
    }
    (postings, next)
}

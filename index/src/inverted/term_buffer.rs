//! The term buffer: every term of a memory index in the order of arrival, and how to sort some.

#![expect(clippy::indexing_slicing, reason = "every offset was given out here")]

use std::ops::Range;

use lumbung_sstable::prefetch::prefetch;
use lumbung_sstable::varint;

use super::format::{PREFIX_BYTES, UNRANKED, prefix_key};

/// The entries grow by this part at a time. Doubling would leave much of a budget unused.
const GROWTH_DIVISOR: usize = 4;
/// From this length on, each step would leave a hole in the heap that little else can use.
const LARGE_BYTES: usize = 4 << 20;
/// So a large buffer takes an amount that allocators get straight from the operating system and give
/// straight back. Its pages cost nothing until they are written.
const LARGE_GROWTH_BYTES: usize = 32 << 20;
const USUAL_TERM_BYTES: usize = 40;
/// Terms lie all over the buffer, so a sort fetches each this many postings ahead of its use.
const PREFETCH_POSTINGS: usize = 40;

/// All columns share it, so that adding only appends and a rare path costs no allocation.
#[derive(Debug, Default)]
pub(super) struct TermBuffer {
    pub(super) rows: Vec<RowEntries>,
    /// Each is its path's node as a varint, its term's length in two bytes, and its term.
    pub(super) entries: Vec<u8>,
    /// How many have been pushed.
    pub(super) entry_count: usize,
}

/// A row, and where its entries are.
#[derive(Debug, Clone, Copy)]
pub(super) struct RowEntries {
    pub(super) row: u32,
    pub(super) start: u32,
    pub(super) end: u32,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    /// Its node in the path trie.
    pub(super) column: u32,
    /// The offset to give [`TermBuffer::term`].
    pub(super) term: u32,
}

/// A row and its term, with a prefix key that settles most comparisons.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Posting {
    pub(super) key: u64,
    pub(super) row: u32,
    pub(super) term: u32,
}

impl TermBuffer {
    pub(super) fn heap_bytes(&self) -> usize {
        let entries_bytes = self
            .entries
            .len()
            .max(LARGE_BYTES)
            .min(self.entries.capacity());
        self.rows.capacity() * size_of::<RowEntries>() + entries_bytes
    }

    pub(super) fn reserve(&mut self, bytes: usize) {
        if self.entries.capacity() - self.entries.len() < bytes {
            let growth_bytes = match self.entries.len() {
                length @ ..LARGE_BYTES => length / GROWTH_DIVISOR,
                length => LARGE_GROWTH_BYTES.max(length / GROWTH_DIVISOR),
            };
            self.entries.reserve_exact(bytes + growth_bytes);
        }
    }

    /// Stores the term that `put` appends.
    pub(super) fn push(&mut self, column: u32, put: impl FnOnce(&mut Vec<u8>)) {
        self.entry_count += 1;
        varint::put(&mut self.entries, column.into());
        let start = self.entries.len();
        self.entries.extend_from_slice(&[0, 0]);
        put(&mut self.entries);
        // Terms are shortened, so even one of a composite index has about 2 KiB at most.
        let length = (self.entries.len() - start - 2) as u16;
        self.entries[start..start + 2].copy_from_slice(&length.to_le_bytes());
    }

    #[inline]
    pub(super) fn bytes_of(&self, row: RowEntries) -> &[u8] {
        &self.entries[row.start as usize..row.end as usize]
    }

    pub(super) fn entries_of(&self, row: RowEntries) -> impl Iterator<Item = Entry> {
        let mut rest = self.bytes_of(row);
        std::iter::from_fn(move || {
            let column = varint::take(&mut rest)? as u32;
            let term = row.end - rest.len() as u32;
            rest = &rest[2 + usize::from(u16::from_le_bytes([rest[0], rest[1]]))..];
            Some(Entry { column, term })
        })
    }

    #[inline]
    pub(super) fn term(&self, at: u32) -> &[u8] {
        let stored = &self.entries[at as usize..];
        &stored[2..2 + usize::from(u16::from_le_bytes([stored[0], stored[1]]))]
    }

    /// Fetches enough for most terms, since reading this one's length would wait for it.
    #[inline]
    pub(super) fn prefetch_term(&self, at: u32) {
        let stored = &self.entries[at as usize..];
        prefetch(&stored[..USUAL_TERM_BYTES.min(stored.len())]);
    }

    #[inline]
    pub(super) fn posting(&self, term: u32, row: u32) -> Posting {
        Posting {
            key: prefix_key(self.term(term)),
            row,
            term,
        }
    }

    /// Sorts by term, keeping the order of equals. Afterwards equal terms have equal `term`.
    pub(super) fn sort(&self, postings: &mut [Posting]) {
        self.sort_from(postings, PREFIX_BYTES);
    }

    /// Sorts one column's postings, which are in the order of their rows and then of the item's text.
    /// Returns the rank of each, or none if no row has several.
    pub(super) fn sort_ranked(&self, postings: &mut [Posting]) -> Vec<u8> {
        if postings.is_sorted_by(|a, b| a.row < b.row) {
            self.sort(postings);
            return Vec::new();
        }
        // A posting has no room for its rank, so it carries its position through the sort.
        let mut unsorted = Vec::with_capacity(postings.len());
        for of_row in postings.chunk_by_mut(|a, b| a.row == b.row) {
            let is_ranked = of_row.len() <= UNRANKED.into();
            for (rank, posting) in of_row.iter_mut().enumerate() {
                let row = std::mem::replace(&mut posting.row, unsorted.len() as u32);
                unsorted.push((row, if is_ranked { rank as u8 } else { UNRANKED }));
            }
        }
        self.sort(postings);
        let ranks = postings.iter_mut().map(|posting| {
            let rank;
            (posting.row, rank) = unsorted[posting.row as usize];
            rank
        });
        ranks.collect()
    }

    /// The postings of a column in some of the buffer's rows, in the order of their arrival.
    pub(super) fn postings_of(&self, column: u32, rows: Range<usize>) -> Vec<Posting> {
        let mut postings = Vec::new();
        for &row in self.rows.iter().take(rows.end).skip(rows.start) {
            let entries = self.entries_of(row).filter(|entry| entry.column == column);
            postings.extend(entries.map(|entry| self.posting(entry.term, row.row)));
        }
        postings
    }

    /// The keys hold the bytes just before `depth`, and all bytes before those are equal.
    fn sort_from(&self, postings: &mut [Posting], depth: usize) {
        postings.sort_by_key(|posting| posting.key);
        let mut rest = postings;
        while let Some(&first) = rest.first() {
            let length = rest.iter().take_while(|next| next.key == first.key).count();
            let goes_on = length > 1 && usize::from(first.key as u8) > PREFIX_BYTES;
            for place in (0..length).filter(|_| goes_on) {
                if let Some(ahead) = rest.get(place + PREFETCH_POSTINGS) {
                    self.prefetch_term(ahead.term);
                }
                rest[place].key = prefix_key(&self.term(rest[place].term)[depth..]);
            }
            let tied;
            (tied, rest) = rest.split_at_mut(length);
            if goes_on {
                self.sort_from(tied, depth + PREFIX_BYTES);
            } else {
                tied.iter_mut()
                    .for_each(|posting| posting.term = first.term);
            }
        }
    }
}

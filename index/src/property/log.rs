//! Every term that was added, in the order of arrival, and how to sort some of them.

use super::format::{Fields, put_varint};
use crate::prefetch::prefetch;

/// The entries grow by this part at a time. Doubling would leave much of a budget unused.
const GROWTH_DIVISOR: usize = 4;
/// From this length on, each step would leave a hole in the heap that little else can use.
const LARGE_BYTES: usize = 4 << 20;
/// So a large log takes an amount that allocators get straight from the operating system and give
/// straight back. Its pages cost nothing until they are written.
const LARGE_GROWTH_BYTES: usize = 32 << 20;
const USUAL_TERM_BYTES: usize = 40;

/// All columns share it, so that adding only appends and a rare path costs no allocation.
#[derive(Debug, Default)]
pub(super) struct Log {
    pub(super) items: Vec<Item>,
    /// Each is its path's node as a varint, its term's length in two bytes, and its term.
    pub(super) entries: Vec<u8>,
}

/// A row, and where its entries are.
#[derive(Debug, Clone, Copy)]
pub(super) struct Item {
    pub(super) row: u32,
    pub(super) start: u32,
    pub(super) end: u32,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    /// Its path's node.
    pub(super) column: u32,
    /// What to give [`Log::term`].
    pub(super) term: u32,
}

/// A row and its term, with enough of the term at hand to do most comparisons.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Posting {
    pub(super) key: u64,
    pub(super) row: u32,
    pub(super) term: u32,
}

/// A key holds this many bytes of a term, then a byte that counts them, or is one more if the
/// term goes on.
const KEY_BYTES: usize = 7;

pub(super) fn key(rest: &[u8]) -> u64 {
    match rest.first_chunk() {
        Some(bytes) => u64::from_be_bytes(*bytes) & !0xFF | (KEY_BYTES as u64 + 1),
        None => {
            let shifts = (1..=KEY_BYTES).rev().map(|byte| byte * 8);
            rest.iter()
                .zip(shifts)
                .fold(rest.len() as u64, |key, (&byte, shift)| {
                    key | u64::from(byte) << shift
                })
        }
    }
}

impl Log {
    pub(super) fn heap_bytes(&self) -> usize {
        let entries_bytes = self
            .entries
            .len()
            .max(LARGE_BYTES)
            .min(self.entries.capacity());
        self.items.capacity() * size_of::<Item>() + entries_bytes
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
        put_varint(&mut self.entries, column as usize);
        let start = self.entries.len();
        self.entries.extend_from_slice(&[0, 0]);
        put(&mut self.entries);
        if let Some((length, term)) = self
            .entries
            .get_mut(start..)
            .and_then(<[u8]>::split_first_chunk_mut)
        {
            *length = (term.len() as u16).to_le_bytes();
        }
    }

    pub(super) fn bytes_of(&self, item: Item) -> &[u8] {
        self.entries
            .get(item.start as usize..item.end as usize)
            .unwrap_or_default()
    }

    pub(super) fn entries_of(&self, item: Item) -> impl Iterator<Item = Entry> {
        let mut rest = Fields(self.bytes_of(item));
        std::iter::from_fn(move || {
            let column = rest.varint().ok()?;
            let term = item.end - rest.0.len() as u32;
            let length = u16::from_le_bytes(rest.array().ok()?);
            rest.bytes(length.into()).ok()?;
            Some(Entry { column, term })
        })
    }

    pub(super) fn term(&self, at: u32) -> &[u8] {
        let stored = self
            .entries
            .get(at as usize..)
            .and_then(<[u8]>::split_first_chunk);
        stored
            .and_then(|(length, rest)| rest.get(..u16::from_le_bytes(*length).into()))
            .unwrap_or_default()
    }

    /// Fetches enough for most terms, since reading this one's length would wait for it.
    pub(super) fn prefetch_term(&self, at: u32) {
        let start = self.entries.get(at as usize..).unwrap_or_default();
        prefetch(start.get(..USUAL_TERM_BYTES).unwrap_or(start));
    }

    pub(super) fn posting(&self, term: u32, row: u32) -> Posting {
        Posting {
            key: key(self.term(term)),
            row,
            term,
        }
    }

    /// Sorts by term, keeping the order of equals. Afterwards equal terms have equal `term`.
    pub(super) fn sort(&self, postings: &mut [Posting]) {
        self.sort_from(postings, KEY_BYTES);
    }

    /// The keys hold the bytes just before `depth`, and all bytes before those are equal.
    fn sort_from(&self, postings: &mut [Posting], depth: usize) {
        postings.sort_by_key(|posting| posting.key);
        for tied in postings.chunk_by_mut(|a, b| a.key == b.key) {
            let [first, _, ..] = *tied else { continue };
            if usize::from(first.key as u8) > KEY_BYTES {
                for posting in tied.iter_mut() {
                    posting.key = key(self.term(posting.term).get(depth..).unwrap_or_default());
                }
                self.sort_from(tied, depth + KEY_BYTES);
            } else {
                tied.iter_mut()
                    .for_each(|posting| posting.term = first.term);
            }
        }
    }
}

//! A whole column, term by term, for queries that are answered without reading items.

#![expect(
    clippy::indexing_slicing,
    reason = "lengths are checked against the term's buffer first"
)]

use lumbung_json::{Step, Token};

use super::format::BLOCK_TERMS;
use super::memory::MemoryIndex;
use super::path::ColumnName;
use super::search::ColumnSource;
use super::stored::StoredIndex;
use super::stored_column::StoredColumn;
use super::term::{PATH_TERM_BYTES_MAX, text_of, value_of};
use crate::section::{Error, Fields, OUT_OF_BOUNDS, SectionBytes};

/// Fresh bytes are copied this many at a time, which takes no call.
const COPY_BYTES: usize = 32;

/// One term of a path, with its posting list.
#[derive(Clone, Copy)]
pub struct TermRows<'a> {
    pub(super) term: &'a [u8],
    /// Its rows. One comes as often as it holds the term, unless it is [`UNRANKED`](super::UNRANKED).
    pub rows: &'a [u32],
    /// For each of those, how many of the row's values at the path come before this one. Empty if all are 0.
    pub ranks: &'a [u8],
}

impl<'a> TermRows<'a> {
    /// The value that the term stands for, unless the items of its rows may differ there: as with a
    /// shortened string, an array, an object, or a number so large that its spelling shows.
    #[inline]
    pub fn value(self) -> Option<Token<'a>> {
        value_of(self.term)
    }

    /// The same for a string alone, without checking that it is UTF-8.
    #[inline]
    pub fn text(self) -> Option<&'a [u8]> {
        text_of(self.term)
    }
}

impl<B: SectionBytes> StoredIndex<B> {
    /// Calls `visit` for each term at `path`. Returns false instead if the path leads through an array
    /// and the section is too old to have ranks.
    pub fn walk(&self, path: &[Step], visit: impl FnMut(TermRows<'_>)) -> Result<bool, B::Error> {
        if !self.version.has_ranks() && path.contains(&Step::AnyElement) {
            return Ok(false);
        }
        if let Some(column) = self.column(&ColumnName::Path(path.to_vec()))? {
            column.walk(visit)?;
        }
        Ok(true)
    }
}

impl MemoryIndex {
    /// Calls `visit` for each term at `path`, and perhaps several times, with some of its rows each.
    pub fn walk(&self, path: &[Step], mut visit: impl FnMut(TermRows<'_>)) -> Result<(), Error> {
        let (name, buffer) = (ColumnName::Path(path.to_vec()), self.buffer());
        let mut walk_run = |run: &[(u32, u32)], mut ranks: &[u8]| {
            let is_same =
                |a: &(u32, u32), b: &(u32, u32)| a.0 == b.0 || buffer.term(a.0) == buffer.term(b.0);
            let mut rows = Vec::new();
            for equal in run.chunk_by(is_same) {
                rows.clear();
                rows.extend(equal.iter().map(|&(_, row)| row));
                visit(TermRows {
                    term: buffer.term(equal[0].0),
                    rows: &rows,
                    ranks: ranks.split_off(..equal.len()).unwrap_or_default(),
                });
            }
        };
        if path.contains(&Step::AnyElement) {
            // The sorted runs have no ranks.
            let mut postings = self.postings_of(&name);
            let ranks = buffer.sort_ranked(&mut postings);
            let run = postings.iter().map(|posting| (posting.term, posting.row));
            walk_run(&Vec::from_iter(run), &ranks);
        } else if let Some(column) = self.column(&name)? {
            column.runs().iter().for_each(|run| walk_run(run, &[]));
        }
        Ok(())
    }
}

impl<B: SectionBytes> StoredColumn<'_, B> {
    fn walk(&self, mut visit: impl FnMut(TermRows<'_>)) -> Result<(), B::Error> {
        let postings = 0..u64::from(self.counts.postings);
        let lists = self.posting_lists(postings.clone())?;
        let rows = Vec::from_iter(postings.clone().map(|posting| lists.row(posting)));
        let ranks = match self.ranks()? {
            ranks if ranks.are_all_zero() => Vec::new(),
            ranks => postings.map(|posting| ranks.of(posting)).collect(),
        };
        let mut ranks = ranks.as_slice();
        let (mut rest, mut blocks) = (rows.as_slice(), self.all_blocks()?);
        let mut term = Term {
            bytes: [0; _],
            length: 0,
        };
        for number in 0..self.counts.terms as usize {
            if number.is_multiple_of(BLOCK_TERMS) {
                let _first_posting = blocks.varint()?;
            }
            let count = term.advance(&mut blocks)?;
            visit(TermRows {
                term: &term.bytes[..term.length],
                rows: rest.split_off(..count as usize).ok_or(OUT_OF_BOUNDS)?,
                ranks: ranks.split_off(..count as usize).unwrap_or_default(),
            });
        }
        Ok(())
    }
}

/// Like a [`TermCursor`](super::stored_column::TermCursor), but for a path's short terms only, and
/// several times as fast.
struct Term {
    bytes: [u8; PATH_TERM_BYTES_MAX + COPY_BYTES],
    length: usize,
}

impl Term {
    #[inline]
    fn chunk_at(&mut self, offset: usize) -> &mut [u8; COPY_BYTES] {
        let chunk = self.bytes[offset..].first_chunk_mut();
        chunk.unwrap_or_else(|| unreachable!("the buffer has a chunk to spare"))
    }

    /// Becomes the next term of `blocks`, and returns its number of postings.
    #[inline]
    fn advance(&mut self, blocks: &mut Fields<'_>) -> Result<u32, Error> {
        let (shared, head) = (blocks.varint()?, blocks.varint()?);
        let (kept, source) = ((shared >> 1) as usize, blocks.0);
        let fresh = blocks.bytes(head >> 1)?;
        let tail = if shared & 1 == 1 { blocks.varint()? } else { 0 } as usize;
        let (fresh_end, old_length) = (kept + fresh.len(), self.length);
        self.length = fresh_end + tail;
        if self.length > PATH_TERM_BYTES_MAX || kept + tail > old_length {
            return Err(Error::Corrupt("a term is too long"));
        }
        match source.first_chunk::<COPY_BYTES>() {
            Some(chunk) if fresh.len().max(tail) <= COPY_BYTES => {
                let ending = (tail > 0).then(|| *self.chunk_at(old_length - tail));
                *self.chunk_at(kept) = *chunk;
                if let Some(ending) = ending {
                    *self.chunk_at(fresh_end) = ending;
                }
            }
            _ => {
                (self.bytes).copy_within(old_length - tail..old_length, fresh_end);
                self.bytes[kept..fresh_end].copy_from_slice(fresh);
            }
        }
        if head & 1 == 1 {
            blocks.varint()
        } else {
            Ok(1)
        }
    }
}

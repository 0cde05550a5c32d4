//! A memtable or a table that is searched, and the errors that name it.

use roaring::RoaringBitmap;

/// A memtable or a table to search.
#[derive(Debug)]
pub struct Source<'a, I> {
    /// The caller's name for it, which hits and errors carry.
    pub number: usize,
    /// Its index.
    pub index: &'a I,
    /// The rows that count. Those without a vector are passed over.
    pub rows: &'a RoaringBitmap,
}

impl<I> Source<'_, I> {
    pub(super) fn failed<E>(&self, cause: E) -> SearchError<E> {
        SearchError::Source(self.number, cause)
    }
}

/// Why a search has ended early.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SearchError<E> {
    /// The caller asked for it.
    #[error("the vector search was interrupted")]
    Interrupted,
    /// The source with this number could not be read.
    #[error("{1}")]
    Source(usize, E),
}

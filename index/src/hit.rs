//! What a vector or a full-text search finds.

/// A row that a search has found.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Hit {
    /// The caller's number for the memtable or table that it is in.
    pub source: usize,
    /// Its row there.
    pub row: u32,
    /// Its BM25 score, or that of its exact distance. Higher is better.
    pub score: f64,
}

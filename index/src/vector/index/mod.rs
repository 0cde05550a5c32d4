//! The index of one field's vectors.
//!
//! A [`MemoryIndex`] takes a memtable's items as they arrive, and writes the section of a table,
//! which a [`StoredIndex`] reads and [`merge`] compacts. One [`Search`] spans both kinds.
//!
//! Each keeps the vectors in binary, at numbered *slots*. For approximate search it also has a
//! *code* of one bit a dimension for each, by the RaBitQ method (Gao and Long, 2024). A code bounds
//! the vector's score, and only vectors whose bound could reach the best k are compared in full. A
//! table groups its slots in *clusters*, and a search leaves out those far from the query.

mod arithmetic;
mod bounds;
mod codes;
mod filter;
mod format;
mod kmeans;
mod memory;
mod merge;
mod probe;
mod ranking;
mod regions;
mod search;
mod source;
mod space;
mod stored;
#[cfg(test)]
mod tests;
mod writer;

pub use memory::MemoryIndex;
pub use merge::{merge, merge_heap_bytes};
pub use ranking::Found;
pub use search::{Search, SearchOptions};
pub use source::{SearchError, Source};
pub use stored::StoredIndex;

pub use crate::section::MergeInput;

//! The vector index: which rows hold the vectors nearest to a query.
//!
//! A [`VectorEmbedding`] and perhaps a [`VectorIndex`] compile to a [`VectorField`], which reads an
//! item's vector. The index itself needs the feature `search`. `docs/formats/vector-index.md` has
//! its format.

mod check;
mod field;
#[cfg(feature = "search")]
mod index;
mod policy;
#[cfg(test)]
mod tests;

pub use check::{check_change, check_policy};
pub use field::{FieldError, VectorField};
#[cfg(feature = "search")]
pub use index::{
    Found, MemoryIndex, MergeInput, Search, SearchError, SearchOptions, Source, StoredIndex, merge,
    merge_heap_bytes,
};
pub use lumbung_search::vector::{DistanceFunction, VectorDataType};
pub use policy::{QuantizerType, VectorEmbedding, VectorIndex, VectorIndexKind};

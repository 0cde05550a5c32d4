//! The full-text index: which rows have which stem, and where.
//!
//! A [`FullTextPolicy`] and a container's [`FullTextIndex`]es compile to [`TextField`]s. For each
//! one that is indexed, a memtable has a `MemoryIndex`. That writes the section of a table, which a
//! `StoredIndex` reads and `merge` compacts. Both kinds answer through `TextIndex`, and the caller
//! says which rows are live. `docs/formats/full-text-index.md` has the format.

mod field;
mod policy;

#[cfg(feature = "search")]
mod format;
#[cfg(feature = "search")]
mod matches;
#[cfg(feature = "search")]
mod memory;
#[cfg(feature = "search")]
mod merge;
#[cfg(feature = "search")]
mod packed;
#[cfg(feature = "search")]
mod posting;
#[cfg(feature = "search")]
mod search;
#[cfg(feature = "search")]
mod stored;
#[cfg(feature = "search")]
mod top_rows;
#[cfg(feature = "search")]
mod writer;

#[cfg(test)]
mod tests;

pub use field::{TextField, check_change, check_policy};
pub use lumbung_search::text::Language;
pub use policy::{FullTextIndex, FullTextPath, FullTextPolicy};
#[cfg(feature = "search")]
pub use {
    matches::Matches,
    memory::MemoryIndex,
    merge::{merge, merge_heap_bytes},
    search::{Found, TextIndex},
    stored::{StoredIndex, Summary},
    top_rows::TopRows,
};

#[cfg(feature = "search")]
pub use crate::section::MergeInput;

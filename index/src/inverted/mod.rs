//! The inverted index: which rows hold which value at which path.
//!
//! Each path has a *column*. A column is a sorted list of *terms*, which are values as ordered bytes,
//! and each term has a *posting list* of row numbers. This module knows no storage and no SQL, so the
//! caller decides whether a row is live. `docs/formats/inverted-index.md` has the format.
//!
//! An [`IndexingPolicy`] compiles to a [`Policy`]. A [`MemoryIndex`] indexes a memtable's items as
//! they arrive, and writes the section of a table, which a [`StoredIndex`] reads and [`merge`]
//! compacts. Both kinds answer a [`Lookup`] or an [`OrderedScan`] through [`InvertedIndex`].
//!
//! ```
//! use lumbung_index::inverted::*;
//! use lumbung_json::{Node, Step, Token};
//!
//! let mut index = MemoryIndex::new(IndexingPolicy::default().compile()?.into());
//! let extras = Extras { ts_seconds: 1_700_000_000, rid: "r", computed: None };
//! index.add(0, Node::new(br#"{"id":"a","tags":["rice","corn"]}"#), extras)?;
//! index.add(1, Node::new(br#"{"id":"b","tags":["corn"]}"#), extras)?;
//!
//! let rice = Lookup::equal(&["tags".into(), Step::AnyElement], Token::String("rice"));
//! assert!(index.find(&rice)?.certain.iter().eq([0]));
//!
//! let mut section = Vec::new();
//! index.write(|row| Some(1 - row), &mut section)?;
//! assert!(StoredIndex::open(section.as_slice())?.find(&rice)?.certain.iter().eq([1]));
//! # Ok::<(), Error>(())
//! ```

mod charge;
mod column_walk;
mod definition;
mod flush;
mod format;
mod kept_terms;
mod lookup;
mod memory;
mod memory_column;
mod merge;
mod ordered_scan;
mod path;
mod path_trie;
mod policy;
mod rules;
mod search;
mod stored;
mod stored_column;
mod term;
mod term_buffer;
#[cfg(test)]
mod tests;
mod v1;
mod visitor;
mod writer;

pub use column_walk::TermRows;
pub use definition::{CompositePath, IndexingMode, IndexingPolicy};
pub use format::{Counts, UNRANKED};
pub use lookup::Lookup;
pub use memory::{Extras, MemoryIndex};
pub use merge::{merge, merge_heap_bytes};
pub use ordered_scan::{Group, GroupKey, OrderedScan};
pub use path::ColumnName;
pub use policy::{Composite, Policy};
pub use roaring::RoaringBitmap;
pub use search::{Hits, InvertedIndex};
pub use stored::StoredIndex;
pub use v1::is_same_index;

pub use crate::section::{Error, MergeInput, SectionBytes};

//! Builds the indexes of each memtable and table for the engine, which sees no JSON.

mod inverted;
mod name;
#[cfg(feature = "search")]
mod search;

pub(crate) use inverted::{IndexBuilder, InvertedIndexPart, combined_id, is_section};
#[cfg(feature = "search")]
pub(crate) use search::{Field, SearchBuilder, SearchIndex, SearchMemory, describe_section};

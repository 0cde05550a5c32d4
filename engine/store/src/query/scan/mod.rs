//! Follows a plan's access path, and feeds the pipeline with batches.
//!
//! Index lookups give a `Selection`: row numbers of one memtable or table. Each access path turns
//! selections into batches of items, or into partial aggregates without reading items.

mod access;
mod batch;
mod columns;
mod dead_prefix;
mod index_scan;
mod key_order;
mod ordered;
mod ordered_cursor;
#[cfg(feature = "search")]
mod search;
#[cfg(feature = "search")]
mod search_source;
mod selection;
mod source;

pub(super) use access::ContainerScan;

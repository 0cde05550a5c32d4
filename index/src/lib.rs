//! Keys and inverted indexes for the JSON items of the Lumbung storage engine.
//!
//! This crate turns JSON into ordered bytes. A container's [`KeySchema`] validates an item and
//! finds its keys, and a [`LogicalKey`] makes row keys of them. It knows nothing of files, trees,
//! transactions or time.

mod error;
mod hit;
mod item;
mod key;
mod limits;
mod policy_path;
mod schema;
mod section;

pub mod inverted;
pub mod text;
pub mod vector;

pub use error::{Error, Result};
pub use hit::Hit;
pub use item::{ItemTtl, ParsedItem, validate_id};
pub use key::{
    HashVersion, KeyPath, KeyPrefix, KeyValue, LogicalKey, PartitionKey, RowKey, RowKind,
    UniqueKey, UniqueValue, consumer_of, effective_key, even_cuts, hash_of, id_of, is_rounded,
    midpoint, unique_number_of,
};
pub use limits::{ID_BYTES_MAX, ITEM_BYTES_MAX, NESTING_MAX, is_system_property};
pub use schema::KeySchema;

//! The limits and reserved names of the data model.

/// The largest item, in bytes of JSON as sent.
pub const ITEM_BYTES_MAX: usize = 2 * 1024 * 1024;
/// The longest id, in bytes of UTF-8.
pub const ID_BYTES_MAX: usize = 1023;
/// How deep objects and arrays may nest. The item itself is the first level.
pub const NESTING_MAX: usize = 128;

pub(crate) const KEY_LEVELS_MAX: usize = 3;
pub(crate) const KEY_STRING_BYTES_MAX: usize = 2048;
pub(crate) const UNIQUE_KEYS_MAX: usize = 10;
/// Counted over all of a container's unique keys.
pub(crate) const UNIQUE_PATHS_MAX: usize = 16;

/// Whether the store makes this top-level property itself.
pub fn is_system_property(name: &str) -> bool {
    matches!(
        name,
        "_rid" | "_self" | "_etag" | "_ts" | "_attachments" | "_lsn"
    )
}

//! A hint to the processor, for bytes that are likely far from its cache.

use prefetch_index::prefetch_index;

const CACHE_LINE_BYTES: usize = 64;
/// Beyond this, the processor sees the pattern by itself.
const BYTES_MAX: usize = 2 << 10;

/// Starts to fetch `bytes`, without waiting for them.
#[inline]
pub(crate) fn prefetch(bytes: &[u8]) {
    let end = bytes.len().min(BYTES_MAX);
    for at in (0..end).step_by(CACHE_LINE_BYTES).chain([end]) {
        prefetch_index(bytes, at);
    }
}

//! Lets the cache misses of a read overlap.

use std::ops::Range;

const CACHE_LINE_BYTES: usize = 64;
/// Beyond this, the processor's own prefetcher has caught up.
const BYTES_MAX: usize = 4096;

/// Starts to fetch `range` of `bytes` into the processor's cache, without waiting. It may lie anywhere.
#[inline]
pub(crate) fn prefetch(bytes: &[u8], range: Range<usize>) {
    let end = range.end.min(range.start.saturating_add(BYTES_MAX));
    for at in (range.start..end).step_by(CACHE_LINE_BYTES) {
        prefetch_index::prefetch_index(bytes, at);
    }
}

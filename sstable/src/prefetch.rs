//! Hints to the processor, which let cache misses overlap. None of them waits, or reads anything.

use std::ops::Range;

use prefetch_index::prefetch_index;

const CACHE_LINE_BYTES: usize = 64;
/// Beyond this, the processor's own prefetcher has caught up.
const BYTES_MAX: usize = 4 << 10;
const AHEAD_BYTES: usize = 1 << 10;

/// Starts to fetch `bytes`, which need not be initialized.
#[inline]
pub fn prefetch<Byte>(bytes: &[Byte]) {
    prefetch_range(bytes, 0..bytes.len());
    // They seldom begin with a cache line, so the steps can miss their last.
    prefetch_index(bytes, bytes.len().min(BYTES_MAX));
}

/// Starts to fetch the `length` bytes that lie a little beyond the start of `bytes`, for a reader
/// of more streams than the processor follows by itself.
#[inline]
pub fn prefetch_ahead(bytes: &[u8], length: usize) {
    prefetch_range(bytes, AHEAD_BYTES..(AHEAD_BYTES + 1).saturating_add(length));
}

/// Starts to fetch `range` of `bytes`. It may lie anywhere.
#[inline]
pub(crate) fn prefetch_range<Byte>(bytes: &[Byte], range: Range<usize>) {
    let end = range.end.min(range.start.saturating_add(BYTES_MAX));
    for at in (range.start..end).step_by(CACHE_LINE_BYTES) {
        prefetch_index(bytes, at);
    }
}

//! Memory for the rows that a scan hands out, one at a time.

use bytes::BytesMut;
use lumbung_sstable::Row;

use crate::entry::Entry;

/// A new buffer is larger than its first row by this part, so that like rows fit too.
const SLACK_DIVISOR: usize = 8;

/// A caller that drops each row before it takes the next gets the same memory again. One that keeps
/// a row keeps less than twice its size.
#[derive(Default)]
pub(crate) struct RowBuffer {
    rest: BytesMut,
    allocated_bytes: usize,
}

impl RowBuffer {
    #[inline]
    pub(super) fn copy(&mut self, row: Row<'_>) -> Entry {
        let row_bytes = row.key.len() + row.value.len();
        let fits = (row_bytes..2 * row_bytes).contains(&self.allocated_bytes);
        if !(fits && self.rest.try_reclaim(row_bytes)) {
            self.allocated_bytes = row_bytes + row_bytes / SLACK_DIVISOR;
            self.rest = BytesMut::with_capacity(self.allocated_bytes);
        }
        Entry::copy_in(row, &mut self.rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(value: &[u8]) -> Row<'_> {
        Row {
            key: b"key",
            lsn: 1,
            time_micros: 1,
            flags: 0,
            value,
        }
    }

    #[test]
    fn memory_is_used_again_only_once_its_row_is_dropped() {
        let mut buffer = RowBuffer::default();
        let first = buffer.copy(row(&[1; 100])).key.as_ptr();
        let kept = buffer.copy(row(&[2; 104]));
        assert_eq!(kept.key.as_ptr(), first);
        assert_eq!(buffer.copy(row(&[3; 100])).row(), row(&[3; 100]));
        assert_eq!(kept.row(), row(&[2; 104]));
    }

    #[test]
    fn a_small_row_does_not_keep_the_memory_of_a_large_one() {
        let mut buffer = RowBuffer::default();
        drop(buffer.copy(row(&[1; 10_000])));
        drop(buffer.copy(row(&[2; 100])));
        assert!(buffer.allocated_bytes < 206);
    }
}

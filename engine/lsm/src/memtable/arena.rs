//! Memory for a memtable's rows, taken and given back in chunks.
//!
//! With an allocation for each row, freeing a memtable would stall whoever held it last.

use bytes::BytesMut;
use lumbung_sstable::Row;
use lumbung_sstable::prefetch::prefetch;

use crate::entry::Entry;

const CHUNK_BYTES_MAX: usize = 64 << 10;
/// A new chunk is this part of all earlier ones, so that a small memtable stays small.
const GROWTH_DIVISOR: usize = 8;
/// A larger row has an allocation of its own.
const SHARED_ROW_BYTES_MAX: usize = CHUNK_BYTES_MAX / 8;

#[derive(Default)]
pub(super) struct Arena {
    rest: BytesMut,
    chunk_bytes: usize,
}

impl Arena {
    /// A copy of `row`, and how much memory had to be allocated for it.
    pub(super) fn store(&mut self, row: Row<'_>) -> (Entry, usize) {
        let row_bytes = row.key.len() + row.value.len();
        if row_bytes > SHARED_ROW_BYTES_MAX {
            return (Entry::copy_of(row), row_bytes);
        }
        let mut allocated_bytes = 0;
        if self.rest.capacity() < row_bytes {
            allocated_bytes = (self.chunk_bytes / GROWTH_DIVISOR).clamp(row_bytes, CHUNK_BYTES_MAX);
            self.rest = BytesMut::with_capacity(allocated_bytes);
            self.chunk_bytes += allocated_bytes;
        }
        let entry = Entry::copy_in(row, &mut self.rest);
        // The next row would otherwise wait for this memory, under the commit lock.
        let spare = self.rest.spare_capacity_mut();
        prefetch(spare.get(..2 * row_bytes).unwrap_or(spare));
        (entry, allocated_bytes)
    }
}

/// A stored entry in a form that keeps no chunk alive, for a caller who may hold on to it.
pub(crate) fn detached(entry: &Entry) -> Entry {
    if entry.key.len() + entry.value.len() > SHARED_ROW_BYTES_MAX {
        entry.clone()
    } else {
        Entry::copy_of(entry.row())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(value: &[u8]) -> Row<'_> {
        Row {
            key: b"key",
            lsn: 7,
            time_micros: 9,
            flags: 0,
            value,
        }
    }

    #[test]
    fn rows_stay_intact_and_the_account_covers_them_with_little_to_spare() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let (mut arena, mut stored) = (Arena::default(), Vec::new());
        let (mut used_bytes, mut allocated_bytes) = (0, 0);
        for _ in 0..2000 {
            let bytes_max = [100, 100, 2 * SHARED_ROW_BYTES_MAX][rng.usize(..3)];
            let value = vec![rng.u8(..); rng.usize(..bytes_max)];
            let (entry, bytes) = arena.store(row(&value));
            used_bytes += entry.key.len() + value.len();
            allocated_bytes += bytes;
            assert!((used_bytes..=used_bytes * 3 / 2).contains(&allocated_bytes));
            stored.push((entry, value));
        }
        for (entry, value) in stored {
            assert_eq!(entry.row(), row(&value));
        }
    }

    #[test]
    fn a_detached_entry_shares_memory_only_if_that_is_all_its_own() {
        for (bytes, is_shared) in [(100, false), (SHARED_ROW_BYTES_MAX, true)] {
            let (entry, _) = Arena::default().store(row(&vec![1; bytes]));
            let copy = detached(&entry);
            assert_eq!(copy.row(), entry.row());
            assert_eq!(copy.value.as_ptr() == entry.value.as_ptr(), is_shared);
        }
    }
}

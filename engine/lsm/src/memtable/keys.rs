//! Finds the newest row of each key in a memtable.
//!
//! A [`KeyHash`] is stored in tables, so it has no seed, and callers can choose keys that share it.
//! Neither that nor any other choice of keys lengthens a probe here.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU32;

use lumbung_sstable::KeyHash;
use prefetch_index::prefetch_index;
use xxhash_rust::xxh3::xxh3_64_with_seed;

const BUCKETS_MIN: usize = 8;

/// A hash, and the number after that of its row.
type Bucket = Option<(KeyHash, NonZeroU32)>;

/// Nothing goes through these tables in their order, so their random seeds change no outcome.
pub(super) struct NewestRows {
    seed: u64,
    /// Of the first key with each hash, by linear probing. A write's lookup and its insert then share
    /// one cache miss, where a `HashMap` has two. Its length is a power of two.
    by_hash: Vec<Bucket>,
    hash_count: usize,
    /// Of the other keys.
    by_key: HashMap<Box<[u8]>, u32>,
}

impl Default for NewestRows {
    fn default() -> Self {
        Self {
            seed: RandomState::new().hash_one(0),
            by_hash: vec![None; BUCKETS_MIN],
            hash_count: 0,
            by_key: HashMap::new(),
        }
    }
}

#[expect(clippy::indexing_slicing, reason = "places are masked to the length")]
impl NewestRows {
    /// Where the probe for `hash` begins.
    fn first_place(&self, hash: KeyHash) -> usize {
        let seeded = xxh3_64_with_seed(&hash.spread().to_le_bytes(), self.seed);
        seeded as usize & (self.by_hash.len() - 1)
    }

    /// The bucket of `hash`, or the empty one that it would take.
    fn place_of(&self, hash: KeyHash) -> usize {
        let mut place = self.first_place(hash);
        while self.by_hash[place].is_some_and(|(found, _)| found != hash) {
            place = (place + 1) & (self.by_hash.len() - 1);
        }
        place
    }

    pub(super) fn prefetch(&self, hash: KeyHash) {
        prefetch_index(&self.by_hash, self.first_place(hash));
    }

    /// The newest row of some key with this hash.
    pub(super) fn any(&self, hash: KeyHash) -> Option<u32> {
        self.by_hash[self.place_of(hash)].map(|(_, next_row)| next_row.get() - 1)
    }

    /// The newest row of `key`. `has_key` tells whether a row is one of that key's.
    pub(super) fn get(
        &self,
        key: &[u8],
        hash: KeyHash,
        has_key: impl FnOnce(u32) -> bool,
    ) -> Option<u32> {
        match self.any(hash)? {
            row if has_key(row) => Some(row),
            _ => self.by_key.get(key).copied(),
        }
    }

    /// Makes `row` the newest of `key`, and returns the one that was.
    pub(super) fn replace(
        &mut self,
        key: &[u8],
        hash: KeyHash,
        row: u32,
        has_key: impl FnOnce(u32) -> bool,
    ) -> Option<u32> {
        let previous = self.any(hash);
        if previous.is_some_and(|previous| !has_key(previous)) {
            return self.by_key.insert(key.into(), row);
        }
        self.put(hash, NonZeroU32::MIN.saturating_add(row));
        self.hash_count += usize::from(previous.is_none());
        // A third stays empty, which keeps probes short.
        if 3 * self.hash_count > 2 * self.by_hash.len() {
            let doubled = vec![None; 2 * self.by_hash.len()];
            let old = std::mem::replace(&mut self.by_hash, doubled);
            (old.into_iter().flatten()).for_each(|(hash, next_row)| self.put(hash, next_row));
        }
        previous
    }

    fn put(&mut self, hash: KeyHash, next_row: NonZeroU32) {
        let place = self.place_of(hash);
        self.by_hash[place] = Some((hash, next_row));
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn each_key_keeps_its_newest_row_while_the_table_grows() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let (mut newest, mut model) = (NewestRows::default(), HashMap::new());
        let keys = Vec::from_iter((0..5000).map(|_| rng.u32(..3000).to_le_bytes()));
        for (row, key) in (0..).zip(&keys) {
            let has_key = |other| keys[other as usize] == *key;
            let previous = newest.replace(key, KeyHash::of(key), row, has_key);
            assert_eq!(previous, model.insert(*key, row));
        }
        for key in (0..3000).map(u32::to_le_bytes) {
            let found = newest.get(&key, KeyHash::of(&key), |row| keys[row as usize] == key);
            assert_eq!(found, model.get(&key).copied());
        }
    }

    #[test]
    fn keys_that_share_a_hash_are_told_apart_by_one_comparison_each() {
        let (mut newest, hash) = (NewestRows::default(), KeyHash::of(b"any"));
        let (key_of, comparisons) = (|row: u32| (row % 500).to_le_bytes(), Cell::new(0));
        for row in 0..1000 {
            let has_key = |other| {
                comparisons.set(comparisons.get() + 1);
                key_of(other) == key_of(row)
            };
            let previous = newest.replace(&key_of(row), hash, row, has_key);
            assert_eq!(previous, row.checked_sub(500));
            assert_eq!(newest.get(&key_of(row), hash, has_key), Some(row));
        }
        assert!(comparisons.get() <= 2000);
        assert_eq!(newest.get(b"other", hash, |_| false), None);
        assert_ne!(newest.seed, NewestRows::default().seed);
    }
}

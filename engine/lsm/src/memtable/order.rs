//! A memtable's rows in key order. Scans and the flush bring it up to date; writes pay nothing.

use std::cmp::Reverse;

use bytes::Bytes;
use itertools::Itertools;
use lumbung_sstable::key_prefix;
use lumbung_sstable::prefetch::prefetch;

use crate::entry::KeyRange;

/// Each run is over this many times as long as the next, so there are few.
const RUN_LENGTH_RATIO: usize = 4;
/// Keys lie all over the memtable, so a sort fetches each this many places ahead of its use.
const PREFETCH_PLACES: usize = 16;

/// Sorts as a table's rows do. The prefix settles most comparisons without touching the key.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SortKey {
    prefix: u64,
    key: Bytes,
    number: Reverse<u32>,
}

impl SortKey {
    pub(super) fn new(number: u32, prefix: u64, key: Bytes) -> Self {
        Self {
            prefix,
            key,
            number: Reverse(number),
        }
    }
}

#[derive(Default)]
pub(super) struct KeyOrder {
    /// Each is sorted.
    runs: Vec<Vec<SortKey>>,
}

impl KeyOrder {
    /// How many of the first rows it has.
    pub(super) fn row_count(&self) -> u32 {
        self.runs.iter().map(Vec::len).sum::<usize>() as u32
    }

    pub(super) fn extend(&mut self, mut run: Vec<SortKey>) {
        sort(&mut run);
        while let Some(older) =
            (self.runs).pop_if(|older| older.len() <= RUN_LENGTH_RATIO * run.len())
        {
            run = older.into_iter().merge(run).collect();
        }
        self.runs.extend(Some(run).filter(|run| !run.is_empty()));
    }

    /// The numbers of all rows of the first `keys_max` keys in `range`, and the next key if any.
    pub(super) fn walk(&self, range: &KeyRange, keys_max: usize) -> (Vec<u32>, Option<Bytes>) {
        let start = (key_prefix(&range.start), range.start.as_slice());
        let end_prefix = range.end.as_deref().map_or(u64::MAX, key_prefix);
        let runs = self.runs.iter().map(|run| {
            let before = run.partition_point(|place| (place.prefix, &*place.key) < start);
            let rest = run.split_at(before).1;
            let likely = rest
                .iter()
                .take(keys_max)
                .take_while(|place| place.prefix <= end_prefix);
            likely.for_each(|place| prefetch(&place.key));
            rest
        });
        let (mut numbers, mut keys, mut last_key) = (Vec::new(), 0, None);
        for place in runs
            .kmerge()
            .take_while(|place| range.ends_after(&place.key))
        {
            if last_key.replace(&place.key) != Some(&place.key) {
                if keys == keys_max {
                    return (numbers, Some(place.key.clone()));
                }
                keys += 1;
            }
            numbers.push(place.number.0);
        }
        (numbers, None)
    }
}

/// By prefix first, so that the keys which must then be compared can be fetched ahead.
fn sort(mut places: &mut [SortKey]) {
    places.sort_unstable_by_key(|place| place.prefix);
    while let Some(first) = places.first() {
        let ties = places
            .iter()
            .take_while(|place| place.prefix == first.prefix)
            .count();
        let ahead = places.iter().skip(PREFETCH_PLACES).take(ties);
        ahead.for_each(|place| prefetch(&place.key));
        let tied;
        (tied, places) = places.split_at_mut(ties);
        tied.sort_unstable();
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// Short keys, and long ones that their prefixes cannot tell apart.
    fn random_key(rng: &mut fastrand::Rng) -> Vec<u8> {
        let mut key = vec![0; [0, 7][rng.usize(..2)]];
        key.extend((0..rng.usize(..4)).map(|_| rng.u8(..3)));
        key
    }

    #[test]
    fn a_walk_gives_whole_keys_in_order_and_newest_first_however_rows_arrived() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let (mut order, mut model) = (KeyOrder::default(), BTreeMap::<_, Vec<_>>::new());
        for _ in 0..300 {
            let numbers = order.row_count()..order.row_count() + rng.u32(..12);
            let fresh = numbers.map(|number| {
                let key = random_key(rng);
                model.entry(key.clone()).or_default().insert(0, number);
                SortKey::new(number, key_prefix(&key), key.into())
            });
            order.extend(fresh.collect());
            assert!(order.runs.len() <= 6);

            let range = KeyRange {
                start: random_key(rng),
                end: rng.bool().then(|| random_key(rng)),
            };
            let keys_max = rng.usize(1..30);
            let mut keys = model.iter().filter(|(key, _)| range.contains(key));
            let numbers = keys.by_ref().take(keys_max).flat_map(|(_, rows)| rows);
            let numbers = Vec::from_iter(numbers.copied());
            let next_key = keys.next().map(|(key, _)| key.clone().into());
            assert_eq!(order.walk(&range, keys_max), (numbers, next_key));
        }
    }
}

//! The dictionaries that a table's values are compressed against, numbered from 1.
//!
//! One bad byte in a dictionary would take all of its rows, so each is stored twice: in a section,
//! and in a frame before its first block.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;

use crate::frame::{Frame, Kind};
use crate::varint;

/// The number of the empty dictionary, which is not stored.
pub(crate) const NONE: u64 = 0;
/// A pool holds this many at most, which is a mebibyte.
const POOLED_MAX: usize = 32;
/// A shorter one is a small table's own, and not worth a place in a pool.
const POOLED_BYTES_MIN: usize = 8 << 10;

/// A dictionary's frame holds this, and the section holds it for each in turn.
pub(crate) fn encode(number: u64, dictionary: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    varint::put(&mut out, number);
    varint::put_bytes(&mut out, dictionary);
    out
}

pub(crate) fn take<'a>(input: &mut &'a [u8]) -> Option<(u64, &'a [u8])> {
    Some((varint::take(input)?, varint::take_bytes(input)?))
}

#[derive(Debug, Default)]
pub(crate) struct Dictionaries(BTreeMap<u64, Bytes>);

impl Dictionaries {
    /// Reads the `section`, which is a part of `file`.
    pub(crate) fn decode(file: &Bytes, mut section: &[u8]) -> Option<Self> {
        let mut all = BTreeMap::new();
        while !section.is_empty() {
            let (number, dictionary) = take(&mut section)?;
            all.insert(number, file.slice_ref(dictionary));
        }
        Some(Self(all))
    }

    /// Searches the whole file for the frames that are intact.
    pub(crate) fn rescue(file: &Bytes) -> Self {
        let found = Frame::all(file, Kind::Dictionary)
            .filter_map(|frame| take(&mut frame.payload(file).ok()?))
            .map(|(number, dictionary)| (number, file.slice_ref(dictionary)));
        Self(found.collect())
    }

    pub(crate) fn shared_in(mut self, pool: Option<&DictionaryPool>) -> Self {
        if let Some(pool) = pool {
            self.0.values_mut().for_each(|own| pool.share(own));
        }
        self
    }

    #[inline]
    pub(crate) fn get(&self, number: u64) -> Option<&Bytes> {
        static EMPTY: Bytes = Bytes::new();
        match number {
            NONE => Some(&EMPTY),
            _ => self.0.get(&number),
        }
    }

    pub(crate) fn first(&self) -> Option<&Bytes> {
        self.0.values().next()
    }
}

/// One copy in memory of each dictionary in use. Tables inherit their dictionaries, so reads of many
/// then find the same bytes in the processor's cache.
#[derive(Debug, Default)]
pub struct DictionaryPool(Mutex<Vec<Bytes>>);

impl DictionaryPool {
    /// Replaces `dictionary` with the pool's copy, if it has one or room for one.
    fn share(&self, dictionary: &mut Bytes) {
        if dictionary.len() < POOLED_BYTES_MIN {
            return;
        }
        let mut copies = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        copies.retain(|copy| !copy.is_unique());
        if let Some(copy) = copies.iter().find(|copy| *copy == dictionary) {
            *dictionary = copy.clone();
        } else if copies.len() < POOLED_MAX {
            *dictionary = Bytes::copy_from_slice(dictionary);
            copies.push(dictionary.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_dictionaries_share_a_copy_which_keeps_its_place_only_while_in_use() {
        let pool = DictionaryPool::default();
        let shared = |filler: usize| {
            let mut dictionary = Bytes::from(vec![filler as u8; POOLED_BYTES_MIN]);
            pool.share(&mut dictionary);
            assert_eq!(dictionary, vec![filler as u8; POOLED_BYTES_MIN]);
            dictionary
        };
        let is_pooled = |filler| shared(filler).as_ptr() == shared(filler).as_ptr();
        let mut in_use = Vec::from_iter((0..POOLED_MAX).map(shared));
        assert!(is_pooled(0) && !is_pooled(POOLED_MAX));
        in_use.pop();
        assert!(is_pooled(POOLED_MAX));
    }
}

//! A Bloom filter whose probes for one key all fall in one cache line.

const LINE_BYTES: usize = 64;
const BITS_PER_KEY: usize = 12;
const PROBES: u32 = 7;

/// The hash of a key: computed once for a lookup, and then tried on every table's filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyHash(pub(crate) u32);

impl KeyHash {
    /// The hash of `key`.
    pub fn of(key: &[u8]) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(key) as u32)
    }

    /// The hash spread over 64 bits, as in-memory hash tables want it.
    pub fn spread(self) -> u64 {
        let product = u64::from(self.0).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (product ^ (product >> 32)).wrapping_mul(0xD6E8_FEB8_6659_FD93)
    }

    fn line(self, lines: usize) -> usize {
        ((u64::from(self.0) * lines as u64) >> 32) as usize
    }

    /// The byte and the bit of each probe within the line.
    fn probes(self) -> impl Iterator<Item = (usize, u8)> {
        let bits = self.spread() >> 1;
        (0..PROBES)
            .map(move |probe| bits >> (9 * probe))
            .map(|bit| ((bit >> 3) as usize % LINE_BYTES, 1 << (bit & 7)))
    }
}

pub(crate) fn build(hashes: &[KeyHash]) -> Vec<u8> {
    let count = (hashes.len() * BITS_PER_KEY).div_ceil(LINE_BYTES * 8);
    let mut lines = vec![[0; LINE_BYTES]; count];
    for hash in hashes {
        for (byte, bit) in hash.probes() {
            if let Some(byte) = lines
                .get_mut(hash.line(count))
                .and_then(|line| line.get_mut(byte))
            {
                *byte |= bit;
            }
        }
    }
    lines.into_flattened()
}

pub(crate) fn prefetch(filter: &[u8], hash: KeyHash) {
    let lines = filter.as_chunks::<LINE_BYTES>().0;
    prefetch_index::prefetch_index(lines, hash.line(lines.len()));
}

pub(crate) fn may_hold(filter: &[u8], hash: KeyHash) -> bool {
    let lines = filter.as_chunks::<LINE_BYTES>().0;
    lines.get(hash.line(lines.len())).is_some_and(|line| {
        // Without an early exit there is no branch to mispredict.
        let missing = |(byte, bit): (usize, u8)| bit & !line.get(byte).unwrap_or(&0);
        hash.probes().map(missing).fold(0, |all, bit| all | bit) == 0
    })
}

//! Where to cut the hash space into physical partitions.
//!
//! A cut never reaches past the hash of a row key, so the rows of a logical partition all fall on
//! one side of it.

use super::hash::{HashVersion, V2_LEVEL_BYTES, V2_LEVEL_END, push_sortable_number};
use crate::limits::KEY_LEVELS_MAX;

/// The number that opens a version 1 hash is below this.
const V1_END: u64 = 1 << 32;

/// The `parts - 1` ascending bounds that cut the hash space into equal parts.
pub fn even_cuts(version: HashVersion, parts: usize) -> Vec<Vec<u8>> {
    let parts = parts as u128;
    let share = |end: u128, part: u128| end / parts * part + end % parts * part / parts;
    (1..parts)
        .map(|part| match version {
            HashVersion::V1 => v1_cut(share(V1_END.into(), part) as u64),
            HashVersion::V2 => share(V2_LEVEL_END, part).to_be_bytes().to_vec(),
        })
        .collect()
}

/// A bound halfway between two others, or `None` if there is no room strictly between them.
///
/// Each bound is an earlier cut or a whole hash. An empty `lower` is the start of the hash space,
/// and no `upper` is its end.
pub fn midpoint(version: HashVersion, lower: &[u8], upper: Option<&[u8]>) -> Option<Vec<u8>> {
    let is_between = |cut: &[u8]| lower < cut && upper.is_none_or(|upper| cut < upper);
    match version {
        HashVersion::V1 => {
            let middle = v1_position(lower).midpoint(upper.map_or(V1_END, v1_position));
            Some(v1_cut(middle)).filter(|cut| middle < V1_END && is_between(cut))
        }
        HashVersion::V2 => {
            // Only the bounds show how many levels the container's hashes have.
            let levels = lower.len().max(upper.map_or(0, <[u8]>::len)) / V2_LEVEL_BYTES;
            let end = [V2_LEVEL_END, 0, 0];
            let middle = v2_mean(v2_levels(lower), upper.map_or(end, v2_levels));
            let middle = middle.map(u128::to_be_bytes);
            (1..=levels.max(1))
                .filter_map(|count| Some(middle.get(..count)?.concat()))
                .find(|cut| is_between(cut))
        }
    }
}

fn v1_cut(position: u64) -> Vec<u8> {
    let mut cut = Vec::new();
    push_sortable_number(&mut cut, position as f64);
    cut
}

/// The first position whose cut is not below `bound`.
fn v1_position(bound: &[u8]) -> u64 {
    let (mut low, mut high) = (0, V1_END);
    while low < high {
        let middle = low.midpoint(high);
        if v1_cut(middle).as_slice() < bound {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}

/// A version 2 bound as the digits of one number in base 2^126.
type Levels = [u128; KEY_LEVELS_MAX];

fn v2_levels(bound: &[u8]) -> Levels {
    let mut bytes = bound.iter().copied();
    std::array::from_fn(|_| {
        let level = std::array::from_fn(|_| bytes.next().unwrap_or(0));
        u128::from_be_bytes(level).min(V2_LEVEL_END)
    })
}

fn v2_mean([a0, a1, a2]: Levels, [b0, b1, b2]: Levels) -> Levels {
    let third = a2 + b2;
    let second = a1 + b1 + third / V2_LEVEL_END;
    let first = a0 + b0 + second / V2_LEVEL_END;
    let halve = |above: u128, digit: u128| (above % 2 * V2_LEVEL_END + digit % V2_LEVEL_END) / 2;
    [first / 2, halve(first, second), halve(second, third)]
}

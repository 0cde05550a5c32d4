//! The whole cost model. `docs/request-units.md` says which figures are published and which are ours.

use crate::charge::Charge;

/// The published charges for items of 1, 2, 4, ... 2,048 KB without indexing, in hundredths.
const READS: [u64; 12] = [
    100, 104, 114, 133, 167, 219, 476, 995, 2028, 4095, 14590, 29180,
];
const WRITES: [u64; 12] = [
    495, 629, 667, 704, 952, 1123, 2267, 4819, 9829, 18457, 62500, 125000,
];

const PER_TERM: u64 = 20;
const PER_CHANGED_TERM: u64 = 40;
const PER_UNIQUE_KEY: u64 = 20;

/// An operation that looked for an item and then did nothing: a miss, a conflict or a failed condition.
pub(crate) const LOOKUP: Charge = Charge::hundredths(100);
/// One run of a stored procedure or a trigger, before its calls.
#[cfg(feature = "scripts")]
pub(crate) const SCRIPT: Charge = Charge::hundredths(200);
/// A question to a vector or full-text index, before the items that it finds.
#[cfg(feature = "search")]
pub(crate) const SEARCH: Charge = Charge::hundredths(500);
/// A page of the change feed, before its items.
pub(crate) const FEED_PAGE: Charge = Charge::hundredths(200);

/// The table's charge at `bytes`, on a straight line between its sizes.
#[inline]
fn by_size(table: &[u64; 12], bytes: usize) -> u64 {
    let bytes = bytes.max(1 << 10) as u64;
    let doublings = (bytes.ilog2() as usize - 10).min(table.len() - 2);
    let Some(&[low, high]) = table.get(doublings..doublings + 2) else {
        unreachable!("`doublings` stops short of the table's end");
    };
    low + (((high - low) * (bytes - (1 << (doublings + 10)))) >> (doublings + 10))
}

#[inline]
pub(crate) fn read(bytes: usize) -> Charge {
    Charge::hundredths(by_size(&READS, bytes))
}

/// The part of a create or a delete that is for the index.
pub(crate) fn terms(terms: u32) -> Charge {
    Charge::hundredths(u64::from(terms) * PER_TERM)
}

/// What a vector index adds to a write: a term for each 16 dimensions.
pub(crate) fn vector(dimensions: usize) -> Charge {
    Charge::hundredths(dimensions.div_ceil(16) as u64 * PER_TERM)
}

/// What a full-text index adds to a write: a term for each 64 bytes.
pub(crate) fn text(bytes: usize) -> Charge {
    Charge::hundredths(bytes.div_ceil(64) as u64 * PER_TERM)
}

pub(crate) fn create_or_delete(bytes: usize, terms: u32, unique_keys: usize) -> Charge {
    Charge::hundredths(
        by_size(&WRITES, bytes) + u64::from(terms) * PER_TERM + unique_keys as u64 * PER_UNIQUE_KEY,
    )
}

pub(crate) fn replace(
    old_bytes: usize,
    new_bytes: usize,
    changed_terms: u32,
    unique_keys: usize,
) -> Charge {
    let writes = by_size(&WRITES, old_bytes) + by_size(&WRITES, new_bytes);
    Charge::hundredths(
        writes + u64::from(changed_terms) * PER_CHANGED_TERM + unique_keys as u64 * PER_UNIQUE_KEY,
    )
}

/// What a patch costs beyond the replace that it amounts to.
pub(crate) fn patch(operations: usize) -> Charge {
    Charge::hundredths(operations as u64 * 40)
}

/// A page of a query or a scan, before its items.
pub(crate) fn page(physical_partitions: usize) -> Charge {
    Charge::hundredths(230 + physical_partitions.saturating_sub(1) as u64 * 250)
}

/// An item that a query or a scan reads. A page with a hundred of 1 KB comes to about 10.
pub(crate) fn item_in_page(bytes: usize) -> Charge {
    Charge::hundredths(4 + bytes as u64 * 3 / 1024)
}

/// Items that a query only counts, with an index.
pub(crate) fn counted(items: u64) -> Charge {
    Charge::hundredths(items / 10)
}

/// Items of which a grouping or a DISTINCT needs only indexed paths. Each costs as the smallest does.
pub(crate) fn in_columns(items: u64) -> Charge {
    Charge::hundredths(items * item_in_page(0).hundredths)
}

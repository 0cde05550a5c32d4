//! Format 1 stored a partition key's integers rounded to doubles, so several keys can share the
//! start of its row keys. Such rows stay where they are, and none is ever added.

use lumbung_index::{LogicalKey, UniqueValue};
use lumbung_lsm::KeyRange;

use crate::catalog::Snapshot;
use crate::error::Result;

/// The row key of the item `id`, or the one that it would get if it were created.
#[inline]
pub(crate) fn row_key_of(snapshot: &Snapshot, logical: &LogicalKey, id: &str) -> Result<Vec<u8>> {
    let exact = logical.item_key(id);
    match rounded_row_key(snapshot, logical, id)? {
        // An exact row is newer: the rounded one was deleted, or expired, before it was created.
        Some(rounded) if snapshot.get(&exact)?.is_none() => Ok(rounded),
        _ => Ok(exact),
    }
}

/// The rounded row key of `id`, if that has a tombstone or an item of this partition.
#[inline]
pub(crate) fn rounded_row_key(
    snapshot: &Snapshot,
    logical: &LogicalKey,
    id: &str,
) -> Result<Option<Vec<u8>>> {
    let Some(row_key) = logical.rounded().map(|rounded| rounded.item_key(id)) else {
        return Ok(None);
    };
    let Some(entry) = snapshot.get(&row_key)? else {
        return Ok(None);
    };
    let is_own = entry.flags.tombstone
        || snapshot.definition().item(entry)?.partition_key() == logical.partition_key();
    Ok(is_own.then_some(row_key))
}

/// The key that format 1 gave a row.
pub(crate) fn rounded(row_key: &[u8]) -> Result<Vec<u8>> {
    let exact = LogicalKey::of_row(row_key)?;
    let (start, rest) = row_key.split_at(exact.as_bytes().len());
    Ok([
        exact.rounded().as_ref().map_or(start, LogicalKey::as_bytes),
        rest,
    ]
    .concat())
}

/// Whether the partition may have a live item with a rounded key.
pub(crate) fn has_rounded_items(snapshot: &Snapshot, logical: &LogicalKey) -> Result<bool> {
    let Some((start, end)) = logical.rounded().map(|rounded| rounded.items_range()) else {
        return Ok(false);
    };
    let mut rows = snapshot.scan(KeyRange {
        start,
        end: Some(end),
    });
    Ok(rows.next().transpose()?.is_some())
}

/// Those of the `held` values whose entries under a rounded key are the item `id`'s. Any other
/// entry there may be another partition's, whatever its value.
pub(crate) fn own_entries(
    id: &str,
    held: &[UniqueValue],
    mut holder: impl FnMut(&UniqueValue) -> Result<Option<String>>,
) -> Result<Vec<UniqueValue>> {
    let mut own = Vec::new();
    for value in held {
        if holder(value)?.is_some_and(|holder| holder == id) {
            own.push(value.clone());
        }
    }
    Ok(own)
}

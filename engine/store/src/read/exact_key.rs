//! Finds the exact partition key that a caller means who gives its integers rounded to doubles.

use std::borrow::Cow;

use lumbung_index::{LogicalKey, PartitionKey};
use lumbung_lsm::KeyRange;

use crate::catalog::{ContainerState, Snapshot};
use crate::error::{Error, Result};

const UNAMBIGUOUS_KEYS_MAX: usize = 4096;

/// The one exact key, or prefix, that `key` may mean and that has items. A key that is exact, or
/// that means no item, comes back as it is.
#[inline]
pub(crate) fn resolve<'k>(
    container: &ContainerState,
    snapshot: &Snapshot,
    key: &'k PartitionKey,
) -> Result<Cow<'k, PartitionKey>> {
    if key.is_exact() {
        return Ok(Cow::Borrowed(key));
    }
    Ok(only_meaning(container, snapshot, key)?.map_or(Cow::Borrowed(key), Cow::Owned))
}

/// Reads one item of each logical partition, but every item with a rounded key, since each may be
/// another partition's. No such item is ever added, so once they have all agreed that is remembered.
fn only_meaning(
    container: &ContainerState,
    snapshot: &Snapshot,
    key: &PartitionKey,
) -> Result<Option<PartitionKey>> {
    let prefix = snapshot.definition().schema.prefix(key)?;
    let rows_from = |start| {
        let end = Some(prefix.end().to_vec());
        snapshot.scan(KeyRange { start, end })
    };
    let agreed_at = container.unambiguous_keys.lock().get(key).copied();
    let have_agreed = agreed_at.is_some_and(|lsn| lsn <= snapshot.lsn());
    let (mut meaning, mut has_compared) = (None, false);
    let mut rows = rows_from(prefix.start().to_vec());
    while let Some(entry) = rows.next().transpose()? {
        if snapshot.is_expired(&entry) {
            continue;
        }
        let item = snapshot.definition().item(entry)?;
        let found = item.partition_key();
        if key.may_mean(&found) {
            let leading = found.values().iter().take(key.values().len());
            let leading = PartitionKey::from_values(leading.cloned().collect())?;
            if *meaning.get_or_insert_with(|| leading.clone()) != leading {
                return Err(Error::invalid(format!(
                    "the partition key {key} is ambiguous: items have several integers that round to it; give the exact integer"
                )));
            }
            if item.exact_key.is_some() && !have_agreed {
                has_compared = true;
                continue;
            }
        } else if item.exact_key.is_some() {
            continue;
        }
        rows = rows_from(LogicalKey::of_row(&item.key)?.items_range().1);
    }
    if has_compared {
        let mut keys = container.unambiguous_keys.lock();
        if keys.len() >= UNAMBIGUOUS_KEYS_MAX {
            keys.clear();
        }
        keys.insert(key.clone(), snapshot.lsn());
    }
    Ok(meaning)
}

//! Unique keys: one row for each value, written in the same transaction as the item that holds it.

use std::borrow::Cow;

use lumbung_index::{LogicalKey, ParsedItem, UniqueValue};

use super::staging::{Staging, UNIQUE, UNIQUE_TOMBSTONE};
use crate::error::{Duplicate, Error, ErrorKind, Result, UniqueConflict};
use crate::item::{Item, RowTtl, UniqueEntry};
use crate::v1;

/// The values that a stored item has.
fn values_of(staging: &Staging<'_>, item: Option<&Item>) -> Result<Vec<UniqueValue>> {
    let schema = staging.schema();
    match item.filter(|_| !schema.unique_keys().is_empty()) {
        Some(item) => schema
            .held_values(item.body())
            .map_err(|cause| Error::corrupt(format!("item {:?}", item.id())).with_source(cause)),
        None => Ok(Vec::new()),
    }
}

/// The values whose entries a stored item holds: all that it has, except while a key is being added.
pub(super) fn held_by(
    staging: &mut Staging<'_>,
    logical: &LogicalKey,
    item: Option<&Item>,
) -> Result<Vec<UniqueValue>> {
    let mut values = values_of(staging, item)?;
    if let Some(value) = values
        .last()
        .filter(|value| staging.new_key_of(value).is_some())
        && entry_holder(staging, logical, value)?.as_deref() != item.map(Item::id)
    {
        values.pop();
    }
    Ok(values)
}

/// The values that `new` is to hold. Fails if another item holds one. The writer already has those `held`.
pub(super) fn check<'n>(
    staging: &mut Staging<'_>,
    logical: &LogicalKey,
    new: &'n ParsedItem<'_>,
    held: &[UniqueValue],
) -> Result<Cow<'n, [UniqueValue]>> {
    let (schema, mut wanted) = (staging.schema(), Cow::from(&new.unique_values));
    if new.unique_key_count != schema.unique_keys().len() {
        wanted = schema.held_values(&new.body)?.into();
    }
    let mut is_deferred = false;
    for value in wanted.iter().filter(|value| !held.contains(value)) {
        let Some(holder_id) = holder_of(staging, logical, value)? else {
            continue;
        };
        // A key that may yet fail must not refuse a write.
        is_deferred = staging
            .new_key_of(value)
            .is_some_and(|key| key.defer(logical, &new.id));
        if !is_deferred {
            let conflict = conflict(staging, logical, value, holder_id)?;
            let message = format!(
                "unique key {:?} already has the value {value} in partition {}: item {:?} holds it",
                conflict.paths,
                logical.partition_key(),
                conflict.holder_id
            );
            return Err(Error::new(ErrorKind::Conflict, message).with_unique_conflict(conflict));
        }
    }
    if is_deferred {
        wanted.to_mut().pop();
    }
    Ok(wanted)
}

/// Fails if the holder of the value's entry has a different value.
fn conflict(
    staging: &mut Staging<'_>,
    logical: &LogicalKey,
    value: &UniqueValue,
    holder_id: String,
) -> Result<UniqueConflict> {
    let key = staging
        .schema()
        .unique_keys()
        .get(usize::from(value.number()));
    let key = key.ok_or_else(|| Error::internal("a unique value has no key"))?;
    let paths: Vec<_> = key.paths.iter().map(ToString::to_string).collect();
    // A long value is stored as a digest, which a different value can share.
    if value.is_digested() {
        let holder = staging.live_item(logical, &holder_id, &logical.item_key(&holder_id))?;
        if !values_of(staging, holder.as_ref())?.contains(value) {
            return Err(Error::invalid(format!(
                "the value of unique key {paths:?} has the same digest as the different value of item {holder_id:?}; change either"
            )));
        }
    }
    Ok(UniqueConflict { paths, holder_id })
}

/// Gives an item its entry for the key that is being added, unless another item holds that.
/// The item itself is not written.
pub(super) fn backfill(
    staging: &mut Staging<'_>,
    logical: &LogicalKey,
    item: Item,
) -> Result<Option<Duplicate>> {
    let (id, value) = (item.id(), values_of(staging, Some(&item))?.pop());
    let Some(value) = value.filter(|value| staging.new_key_of(value).is_some()) else {
        return Ok(None);
    };
    match entry_holder(staging, logical, &value)? {
        Some(holder_id) if holder_id == id => {}
        Some(holder_id) => {
            return Ok(Some(Duplicate {
                holder_id: conflict(staging, logical, &value, holder_id)?.holder_id,
                partition_key: logical.partition_key(),
                id: id.into(),
                value: lumbung_json::excerpt(&value.to_string()),
            }));
        }
        None => {
            // Otherwise a step back of the clock could leave the item expired, and its entry live.
            staging.require_live(&item);
            let ttl = item.header.ttl.pinned(item.stamp().time_micros);
            claim(staging, logical, &[value], id, ttl);
        }
    }
    Ok(None)
}

/// The id of the item of this partition that holds `value`.
fn holder_of(
    staging: &mut Staging<'_>,
    logical: &LogicalKey,
    value: &UniqueValue,
) -> Result<Option<String>> {
    let holder_id = entry_holder(staging, logical, value)?;
    if holder_id.is_none()
        && let Some(rounded) = logical.rounded()
        && let Some(id) = entry_holder(staging, &rounded, value)?
    {
        return Ok(v1::rounded_row_key(&staging.snapshot, logical, &id)?.map(|_| id));
    }
    Ok(holder_id)
}

fn entry_holder(
    staging: &mut Staging<'_>,
    logical: &LogicalKey,
    value: &UniqueValue,
) -> Result<Option<String>> {
    let Some(row) = staging.live_row(&logical.unique_key(value))? else {
        return Ok(None);
    };
    let entry =
        UniqueEntry::decode(&row.value).ok_or_else(|| Error::corrupt("a unique key's entry"))?;
    Ok(Some(entry.holder_id.into()))
}

/// Deletes the entries that format 1 wrote for `old` under a rounded key.
pub(super) fn release_rounded(
    staging: &mut Staging<'_>,
    logical: &LogicalKey,
    old: &Item,
    held: &[UniqueValue],
) -> Result<()> {
    if let Some(rounded) = logical.rounded().filter(|_| old.exact_key.is_some()) {
        let own = v1::own_entries(old.id(), held, |value| {
            entry_holder(staging, &rounded, value)
        })?;
        release(staging, &rounded, &own, &[]);
    }
    Ok(())
}

/// Frees those of the `held` values that are not `kept`.
pub(super) fn release(
    staging: &mut Staging<'_>,
    logical: &LogicalKey,
    held: &[UniqueValue],
    kept: &[UniqueValue],
) {
    for value in held.iter().filter(|value| !kept.contains(value)) {
        staging.put(
            logical.unique_key(value).into(),
            UNIQUE_TOMBSTONE,
            Vec::new(),
        );
    }
}

/// Writes an entry for each of the item's values. Unchanged ones are written again too, so that
/// each entry has its holder's time and expires with it.
pub(super) fn claim(
    staging: &mut Staging<'_>,
    logical: &LogicalKey,
    values: &[UniqueValue],
    holder_id: &str,
    ttl: RowTtl,
) {
    for value in values {
        let entry = UniqueEntry { ttl, holder_id }.encode();
        staging.put(logical.unique_key(value).into(), UNIQUE, entry);
    }
}

//! The point read.

use lumbung_index::PartitionKey;

use super::exact_key::resolve;
use crate::catalog::{ContainerState, Snapshot};
use crate::charge::{Charge, Response};
use crate::error::Result;
use crate::item::Item;
use crate::units::cost;
use crate::v1::row_key_of;

/// The item at `row_key`, unless it is deleted or has expired. Nothing is charged.
#[inline]
pub(crate) fn live_item(snapshot: &Snapshot, row_key: &[u8]) -> Result<Option<Item>> {
    let live = snapshot
        .get(row_key)?
        .filter(|entry| !entry.flags.tombstone && !snapshot.is_expired(entry));
    live.map(|entry| snapshot.definition().item(entry))
        .transpose()
}

/// Reads one item by its partition key and id, and charges for it.
pub(crate) fn point(
    container: &ContainerState,
    key: &PartitionKey,
    id: &str,
) -> Result<Response<Option<Item>>> {
    point_in(container, &container.snapshot()?, key, id)
}

/// The same, from `snapshot`.
#[inline]
pub(crate) fn point_in(
    container: &ContainerState,
    snapshot: &Snapshot,
    key: &PartitionKey,
    id: &str,
) -> Result<Response<Option<Item>>> {
    let key = locate(container, snapshot, key, id)?;
    container.admit(snapshot, snapshot.tree_of(&key))?;
    fetch(container, snapshot, &key)
}

/// Reads items from one snapshot. All are admitted before any is paid for, or a call that costs
/// more than the budget would never get through.
pub(crate) fn points(
    container: &ContainerState,
    wanted: &[(PartitionKey, impl AsRef<str>)],
) -> Result<Response<Vec<Option<Item>>>> {
    let snapshot = container.snapshot()?;
    let keys = (wanted.iter()).map(|(key, id)| locate(container, &snapshot, key, id.as_ref()));
    let keys = keys.collect::<Result<Vec<_>>>()?;
    container.admit(
        &snapshot,
        keys.iter().filter_map(|key| snapshot.tree_of(key)),
    )?;
    let mut all = Response::new(Vec::with_capacity(keys.len()), Charge::ZERO);
    for key in &keys {
        let one = fetch(container, &snapshot, key).map_err(|error| error.charged(all.charge))?;
        all.value.push(one.value);
        all.charge += one.charge;
    }
    Ok(all)
}

/// The row key of an item.
#[inline]
fn locate(
    container: &ContainerState,
    snapshot: &Snapshot,
    key: &PartitionKey,
    id: &str,
) -> Result<Vec<u8>> {
    lumbung_index::validate_id(id)?;
    let key = resolve(container, snapshot, key)?;
    row_key_of(snapshot, &snapshot.definition().schema.logical(&key)?, id)
}

#[inline]
fn fetch(
    container: &ContainerState,
    snapshot: &Snapshot,
    row_key: &[u8],
) -> Result<Response<Option<Item>>> {
    let value = live_item(snapshot, row_key)?;
    let charge = value
        .as_ref()
        .map_or(cost::LOOKUP, |item| cost::read(item.body().len()));
    container.pay_at(snapshot, row_key, charge);
    Ok(Response { value, charge })
}

//! Reads all items of a scope, as one stream.

use std::ops::RangeBounds;

use lumbung_index::PartitionKey;
use lumbung_lsm::Scan;

use super::exact_key::resolve;
use super::id_order::IdOrder;
use super::scope::{Bounds, Scope};
use crate::catalog::{ContainerRef, Snapshot};
use crate::charge::Charge;
use crate::error::{Error, Result};
use crate::item::Item;
use crate::units::cost;
use crate::v1;

/// A page ends once it holds this much JSON.
pub(crate) const PAGE_BYTES_MAX: usize = 4 << 20;
/// A stream checks the budget, and pays, for this many items at a time.
const STREAM_STRIDE_ITEMS: usize = 100;

/// Some results, and how to get the next.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Page<T> {
    /// The results.
    pub results: Vec<T>,
    /// Pass this to get the next page. `None` on the last. It survives restarts and splits,
    /// and reveals no key.
    pub token: Option<String>,
}

/// The live items within some bounds of a snapshot. Nothing is charged.
pub(crate) struct LiveItems {
    container: ContainerRef,
    pub(crate) snapshot: Snapshot,
    bounds: Bounds,
    rows: Scan,
}

impl LiveItems {
    pub(crate) fn new(container: ContainerRef, snapshot: Snapshot, bounds: Bounds) -> Self {
        Self {
            rows: snapshot.scan(bounds.range.clone()),
            container,
            snapshot,
            bounds,
        }
    }
}

impl Iterator for LiveItems {
    type Item = Result<Item>;

    fn next(&mut self) -> Option<Result<Item>> {
        let Self {
            snapshot,
            bounds,
            rows,
            ..
        } = self;
        rows.find_map(|entry| match entry {
            Ok(entry) if snapshot.is_expired(&entry) => None,
            Ok(entry) => Some(snapshot.definition().item(entry))
                .filter(|item| item.as_ref().map_or(true, |item| bounds.admits(item))),
            Err(error) => Some(Err(error.into())),
        })
    }
}

/// The items of a scope, as they were when the scan began.
///
/// A [throttled](crate::ErrorKind::Throttled) step can be tried again. Any other error repeats, so
/// that no item is silently passed over.
pub struct Items {
    items: LiveItems,
    /// For a range of ids. It looks items up in the scan's snapshot.
    id_order: Option<(IdOrder, Snapshot)>,
    /// The key of the last item, and the charge since the last payment.
    last_key: Vec<u8>,
    unpaid: Charge,
    count: usize,
    charge: Charge,
}

impl Items {
    /// What the scan has cost so far.
    pub fn charge(&self) -> Charge {
        self.charge
    }

    fn pay(&mut self) {
        self.items.container.pay_at(
            &self.items.snapshot,
            &self.last_key,
            std::mem::take(&mut self.unpaid),
        );
    }
}

impl Iterator for Items {
    type Item = Result<Item>;

    fn next(&mut self) -> Option<Result<Item>> {
        if self.count >= STREAM_STRIDE_ITEMS {
            self.pay();
            let snapshot = &self.items.snapshot;
            if let Err(throttled) = self
                .items
                .container
                .admit(snapshot, snapshot.tree_of(&self.last_key))
            {
                return Some(Err(throttled));
            }
            self.count = 0;
        }
        let next = match &mut self.id_order {
            Some((order, snapshot)) => order.next(snapshot, || self.items.next()).transpose(),
            None => self.items.next(),
        };
        Some(next?.inspect(|item| {
            let charge = cost::item_in_page(item.body().len());
            // A copy, so that the scan can use the item's memory again.
            item.key.as_ref().clone_into(&mut self.last_key);
            self.count += 1;
            self.unpaid += charge;
            self.charge += charge;
        }))
    }
}

impl Drop for Items {
    fn drop(&mut self) {
        self.pay();
    }
}

pub(crate) fn scan(container: &ContainerRef, snapshot: Snapshot, scope: Scope) -> Result<Items> {
    let bounds = Bounds::of(&scope, container, &snapshot)?;
    open(container, snapshot, bounds)
}

pub(crate) fn scan_ids<'a>(
    container: &ContainerRef,
    key: &PartitionKey,
    ids: impl RangeBounds<&'a str>,
) -> Result<Items> {
    let snapshot = container.snapshot()?;
    let key = resolve(container, &snapshot, key)?;
    let logical = snapshot.definition().schema.logical(&key)?;
    if v1::has_rounded_items(&snapshot, &logical)? {
        return Err(Error::invalid(format!(
            "release 0.1 stored items under a rounded form of the partition key {key}, in another order; query with ORDER BY c.id"
        )));
    }
    let order = IdOrder::new(logical, ids);
    let bounds = Bounds::of_range(order.row_keys());
    let mut items = open(container, snapshot.clone(), bounds)?;
    items.id_order = Some((order, snapshot));
    Ok(items)
}

fn open(container: &ContainerRef, snapshot: Snapshot, bounds: Bounds) -> Result<Items> {
    container.admit(&snapshot, snapshot.trees_in(&bounds.range))?;
    let charge = cost::page(snapshot.trees_in(&bounds.range).count());
    container.pay_across(&snapshot, &bounds.range, charge);
    let last_key = bounds.range.start.clone();
    Ok(Items {
        items: LiveItems::new(container.clone(), snapshot, bounds),
        id_order: None,
        last_key,
        unpaid: Charge::ZERO,
        count: 0,
        charge,
    })
}

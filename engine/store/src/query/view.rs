//! What a query runs on, and what it sees there.

use std::collections::BTreeMap;

use bytes::Bytes;
use lumbung_index::PartitionKey;
use lumbung_lsm::{Entry, KeyRange};

use crate::catalog::{ContainerRef, ContainerState, Handle, Snapshot};
use crate::charge::Charge;
use crate::error::Result;
use crate::item::Item;
use crate::read::{Bounds, Scope};

/// The items that a transaction has written, by row key. `None` is a delete.
pub(crate) type Staged = BTreeMap<Bytes, Option<Item>>;

/// What a query runs on.
pub(crate) enum Target<'a> {
    Container(ContainerRef),
    /// A container as it was, or why it cannot be read so.
    Snapshot(ContainerRef, Result<Snapshot>),
    /// The transaction was admitted as a whole, and pays when it ends.
    Transaction {
        container: &'a ContainerState,
        snapshot: &'a Snapshot,
        key: &'a PartitionKey,
        staged: Staged,
        charge: &'a mut Charge,
    },
}

impl<'a> Target<'a> {
    pub(super) fn container(&self) -> &ContainerState {
        match self {
            Self::Container(container) | Self::Snapshot(container, _) => container,
            Self::Transaction { container, .. } => container,
        }
    }

    /// What a query of `scope` sees, and the transaction's charge if it runs in one.
    pub(super) fn into_view(self, scope: &Scope) -> Result<(View<'a>, Option<&'a mut Charge>)> {
        match self {
            Self::Container(container) => {
                let snapshot = container.snapshot();
                Self::Snapshot(container, snapshot).into_view(scope)
            }
            Self::Snapshot(container, snapshot) => {
                let snapshot = snapshot?;
                let view = View {
                    scope: Bounds::of(scope, &container, &snapshot)?,
                    container: Handle::Owned(container),
                    snapshot,
                    staged: Staged::new(),
                };
                Ok((view, None))
            }
            Self::Transaction {
                container,
                snapshot,
                key,
                staged,
                charge,
            } => {
                let own = Bounds::of(&Scope::key(key), container, snapshot)?;
                let view = View {
                    container: Handle::Borrowed(container),
                    snapshot: snapshot.clone(),
                    scope: Bounds::of(scope, container, snapshot)?.within(own),
                    staged,
                };
                Ok((view, Some(charge)))
            }
        }
    }
}

/// The items that one execution can see: those of a snapshot within a scope, overlaid with a
/// transaction's own writes.
#[derive(Clone)]
pub(super) struct View<'a> {
    pub(super) container: Handle<'a>,
    pub(super) snapshot: Snapshot,
    pub(super) scope: Bounds,
    pub(super) staged: Staged,
}

impl View<'_> {
    /// The item in a key's newest row, unless it is out of scope, expired or overlaid.
    #[inline]
    pub(super) fn visible_item(&self, entry: Entry) -> Result<Option<Item>> {
        if self.staged.contains_key(&entry.key) || self.snapshot.is_expired(&entry) {
            return Ok(None);
        }
        Ok(Some(self.snapshot.definition().item(entry)?).filter(|item| self.scope.admits(item)))
    }

    /// Whether a row that has not expired is visible, if its key tells that.
    #[cfg(feature = "search")]
    pub(super) fn admits_key(&self, key: &[u8]) -> Option<bool> {
        Some(self.scope.admits_key(key)? && !self.staged.contains_key(key))
    }

    /// The items that the transaction has written within the scope and `range`, in key order.
    pub(super) fn staged_items(&self, range: &KeyRange) -> impl Iterator<Item = &Item> {
        let items = self.staged.values().flatten();
        items.filter(|item| range.contains(&item.key) && self.scope.admits(item))
    }
}

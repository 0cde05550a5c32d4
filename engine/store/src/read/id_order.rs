//! Gives a range of one logical partition's items in the order of their ids.
//!
//! Row keys nearly have that order. But each ends with the length of its hash, so an id lies behind
//! those of its extensions that go on with a lower byte. Such an id is looked up when the first of
//! them is met, and passed over when the scan comes to it.

use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::RangeBounds;

use lumbung_index::LogicalKey;
use lumbung_lsm::KeyRange;

use super::point::live_item;
use crate::catalog::Snapshot;
use crate::error::Result;
use crate::item::Item;

pub(super) struct IdOrder {
    logical: LogicalKey,
    /// It moves past each item that is given.
    start: Bound<String>,
    end: Bound<String>,
    /// The item that the scan has come to, while others are to be given before it.
    held: Option<Item>,
}

impl IdOrder {
    pub(super) fn new<'a>(logical: LogicalKey, ids: impl RangeBounds<&'a str>) -> Self {
        Self {
            logical,
            start: ids.start_bound().map(|&id| id.into()),
            end: ids.end_bound().map(|&id| id.into()),
            held: None,
        }
    }

    /// The row keys among which all ids of the range lie.
    pub(super) fn row_keys(&self) -> KeyRange {
        let (mut start, mut end) = self.logical.items_range();
        if let Included(id) | Excluded(id) = &self.start {
            start.extend(id.bytes());
        }
        if let Included(id) | Excluded(id) = &self.end {
            let last = self.late_prefixes(id).next().unwrap_or(id);
            end = self.logical.item_key(last);
            end.push(0);
        }
        let end = Some(end.max(start.clone()));
        KeyRange { start, end }
    }

    /// `scan` gives the next item of [`row_keys`](Self::row_keys).
    pub(super) fn next(
        &mut self,
        snapshot: &Snapshot,
        mut scan: impl FnMut() -> Option<Result<Item>>,
    ) -> Result<Option<Item>> {
        while !(self.held.as_ref()).is_some_and(|held| self.is_ahead(held.id())) {
            self.held = scan().transpose()?;
            if self.held.is_none() {
                return Ok(None);
            }
        }
        let next = (self.late_prefix_item(snapshot)?).or_else(|| self.held.take());
        let end = (Unbounded, self.end.as_ref().map(String::as_str));
        let next = next.filter(|item| RangeBounds::<str>::contains(&end, item.id()));
        if let Some(item) = &next {
            self.start = Excluded(item.id().into());
        }
        Ok(next)
    }

    /// The first item that is to be given before the held one, though its row lies behind.
    fn late_prefix_item(&self, snapshot: &Snapshot) -> Result<Option<Item>> {
        let ids = (self.held.iter()).flat_map(|held| self.late_prefixes(held.id()));
        ids.filter(|id| self.is_ahead(id))
            .find_map(|id| live_item(snapshot, &self.logical.item_key(id)).transpose())
            .transpose()
    }

    /// The prefixes of `id` whose row keys are above its own, shortest first.
    fn late_prefixes<'a>(&self, id: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        let last_byte = self.logical.effective_key().len();
        let cuts = (id.bytes().enumerate()).filter(move |&(_, byte)| usize::from(byte) < last_byte);
        cuts.filter_map(|(cut, _)| id.get(..cut))
    }

    fn is_ahead(&self, id: &str) -> bool {
        let rest = (self.start.as_ref().map(String::as_str), Unbounded);
        RangeBounds::<str>::contains(&rest, id)
    }
}

//! Which of a memtable's rows are live, and which rows of older memtables and tables it hides.
//!
//! Writes pay nothing for either. Each is brought up to date when a query or the flush asks.

use std::any::Any;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use roaring::RoaringBitmap;

use crate::entry::{Entry, KeyRange};

/// The rows in this many key ranges are remembered, for tenants that ask again and again.
const RANGES_KEPT: usize = 8;

/// The data rows that are their key's newest among the memtable's first rows.
#[derive(Default)]
pub(super) struct LiveRows {
    pub(super) row_count: u32,
    pub(super) rows: Arc<RoaringBitmap>,
    /// The lowest and the highest key.
    keys: Option<(Bytes, Bytes)>,
}

impl LiveRows {
    /// Takes in the next row, which replaces the row `previous`.
    pub(super) fn push(&mut self, entry: &Entry, previous: Option<u32>) {
        let (rows, key) = (Arc::make_mut(&mut self.rows), &entry.key);
        if let Some(previous) = previous {
            rows.remove(previous);
        }
        if entry.flags.is_data() {
            rows.insert(self.row_count);
        }
        match &mut self.keys {
            Some((lowest, _)) if key < lowest => *lowest = key.clone(),
            Some((_, highest)) if key > highest => *highest = key.clone(),
            Some(_) => {}
            None => self.keys = Some((key.clone(), key.clone())),
        }
        self.row_count += 1;
    }

    pub(super) fn lie_in(&self, range: &KeyRange) -> bool {
        (self.keys.iter())
            .all(|(lowest, highest)| range.contains(lowest) && range.contains(highest))
    }
}

/// The rows of one key range, live or not, among the memtable's first `row_count`.
pub(super) struct RangeRows {
    pub(super) range: KeyRange,
    pub(super) row_count: u32,
    pub(super) rows: RoaringBitmap,
}

/// The last used first.
#[derive(Default)]
pub(super) struct RecentRanges(Vec<RangeRows>);

impl RecentRanges {
    pub(super) fn take(&mut self, range: &KeyRange) -> Option<RangeRows> {
        let place = self.0.iter().position(|kept| kept.range == *range)?;
        Some(self.0.remove(place))
    }

    pub(super) fn put(&mut self, rows: RangeRows) {
        self.0.truncate(RANGES_KEPT - 1);
        self.0.insert(0, rows);
    }
}

/// A row of an older memtable or table, and the memtable's first row of the same key.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub(crate) by: u32,
    pub(crate) row: u32,
    /// The length of the older row's key and value.
    pub(crate) bytes: u32,
}

/// The rows of one older memtable or table that the memtable's first `row_count` rows hide.
pub(crate) struct HiddenRows {
    older: Weak<dyn Any + Send + Sync>,
    pub(crate) row_count: u32,
    /// Ascending by `by`.
    marks: Vec<Mark>,
    rows: Arc<RoaringBitmap>,
}

impl HiddenRows {
    /// Adds all `marks` that the memtable's further rows up to `row_count` make, in any order.
    pub(crate) fn extend(&mut self, mut marks: Vec<Mark>, row_count: u32) {
        for mark in &marks {
            Arc::make_mut(&mut self.rows).insert(mark.row);
        }
        marks.sort_unstable_by_key(|mark| mark.by);
        self.marks.append(&mut marks);
        self.row_count = self.row_count.max(row_count);
    }

    /// The marks that the memtable's first `row_count` rows make.
    pub(crate) fn marks(&self, row_count: u32) -> &[Mark] {
        let end = self.marks.partition_point(|mark| mark.by < row_count);
        self.marks.split_at(end).0
    }

    /// The same as a bitmap.
    pub(crate) fn rows(&self, row_count: u32) -> Arc<RoaringBitmap> {
        let mut rows = self.rows.clone();
        for later in self.marks.iter().skip(self.marks(row_count).len()) {
            Arc::make_mut(&mut rows).remove(later.row);
        }
        rows
    }
}

/// What a memtable hides of each older memtable or table that still exists.
#[derive(Default)]
pub(crate) struct Hidden(Vec<HiddenRows>);

impl Hidden {
    pub(crate) fn of<T: Any + Send + Sync>(&mut self, older: &Arc<T>) -> &mut HiddenRows {
        let is_older =
            |kept: &HiddenRows| std::ptr::addr_eq(kept.older.as_ptr(), Arc::as_ptr(older));
        match self.0.iter().position(is_older) {
            #[expect(clippy::indexing_slicing, reason = "just found")]
            Some(place) => &mut self.0[place],
            None => {
                self.0.retain(|kept| kept.older.strong_count() > 0);
                self.0.push_mut(HiddenRows {
                    older: Arc::<T>::downgrade(older),
                    row_count: 0,
                    marks: Vec::new(),
                    rows: Arc::default(),
                })
            }
        }
    }
}

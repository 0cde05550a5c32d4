//! The index scan: the live rows that the index finds in one physical partition, in key order.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::mem;

use lumbung_lsm::{Entry, KeyRange, RowReader};
use lumbung_sql::Evaluator;

use super::selection::Selection;
use super::source::Source;
use crate::error::Result;
use crate::query::metrics::ScanStats;
use crate::query::plan::Plan;

/// Up to this many matches of a source are read singly.
const FEW_MATCHES: u64 = 16;
/// So many rows of each table are fetched side by side, since each is a chain of cache misses.
const PREFETCHED_ROWS: usize = 12;

/// A merge of the selections of all sources. No two of their live rows have the same key.
pub(super) struct IndexScan(BinaryHeap<Head>);

/// A cursor with its next live row.
struct Head {
    hit: Hit,
    cursor: Box<Cursor>,
}

struct Cursor {
    selection: Selection,
    /// Unless the matches are so few that each has a block of its own.
    reader: Option<RowReader>,
    /// What is left of the matches, in key order.
    rows: Box<dyn Iterator<Item = u32> + Send + Sync>,
}

pub(super) struct Hit {
    pub(super) entry: Entry,
    /// Whether the index has shown that it meets the condition.
    pub(super) is_certain: bool,
}

impl IndexScan {
    /// The selection of each source of `range` that has matches.
    pub(super) fn search(
        range: &KeyRange,
        plan: &Plan<'_>,
        stats: &mut ScanStats,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<Vec<Selection>> {
        let mut selections = Vec::new();
        for source in Source::all(&plan.view.snapshot, range)? {
            // A list of keys gives a range for each. Searching a whole memtable for the whole list
            // in each would take its length squared.
            let selection =
                Selection::search(source, plan.ranges.len() > 1, plan, stats, evaluator)?;
            selections.extend(Some(selection).filter(|found| !found.matches.rows.is_empty()));
        }
        Ok(selections)
    }

    pub(super) fn new(selections: Vec<Selection>) -> Result<Self> {
        lumbung_lsm::Source::prefetch(selections.iter().flat_map(|selection| {
            let first_rows = selection.matches.rows.iter().take(PREFETCHED_ROWS);
            first_rows.map(|row| (&selection.source.stored, row))
        }));
        let mut heads = BinaryHeap::with_capacity(selections.len());
        for selection in selections {
            let mut cursor = Box::new(Cursor::new(selection)?);
            heads.extend(cursor.next()?.map(|hit| Head { hit, cursor }));
        }
        Ok(Self(heads))
    }

    pub(super) fn next(&mut self) -> Result<Option<Hit>> {
        let Some(mut head) = self.0.peek_mut() else {
            return Ok(None);
        };
        Ok(Some(match head.cursor.next()? {
            Some(following) => mem::replace(&mut head.hit, following),
            None => PeekMut::pop(head).hit,
        }))
    }
}

impl Cursor {
    fn new(mut selection: Selection) -> Result<Self> {
        let rows = mem::take(&mut selection.matches.rows);
        let stored = &selection.source.stored;
        Ok(Self {
            reader: (rows.len() > FEW_MATCHES).then(|| stored.reader()),
            rows: stored.in_key_order(rows)?,
            selection,
        })
    }

    fn next(&mut self) -> Result<Option<Hit>> {
        let Some(row) = self.rows.next() else {
            return Ok(None);
        };
        Ok(Some(Hit {
            entry: match &mut self.reader {
                Some(reader) => reader.entry(row)?,
                None => self.selection.source.stored.entry(row)?,
            },
            is_certain: !self.selection.matches.uncertain.contains(row),
        }))
    }
}

/// The lowest key is the greatest head, which puts it on top of the heap.
impl Ord for Head {
    fn cmp(&self, other: &Self) -> Ordering {
        other.hit.entry.key.cmp(&self.hit.entry.key)
    }
}

impl PartialOrd for Head {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head {
    fn eq(&self, other: &Self) -> bool {
        self.hit.entry.key == other.hit.entry.key
    }
}

impl Eq for Head {}

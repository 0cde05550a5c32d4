//! One source's part in an ordered index scan: its matches, as groups of rows with equal terms.

use std::collections::BTreeMap;
use std::mem;

use lumbung_index::inverted::{Group, GroupKey, InvertedIndex, OrderedScan, RoaringBitmap};
use lumbung_sql::{Evaluator, Reservation, Value};

use super::dead_prefix;
use super::selection::{POSTINGS_PER_ITEM, Selection};
use crate::error::{Error, Result};
use crate::item::Item;
use crate::query::metrics::ScanStats;
use crate::query::plan::{IndexOrder, Plan};

/// About the memory that a group of one row takes.
pub(super) const GROUP_BYTES: usize = 256;
/// A source is sparse if the matches, squared and multiplied by this, are fewer than its rows.
/// Finding even one of them in the index then takes about as long as reading them all.
const SPARSE_FACTOR: u64 = 16;

/// Up to this size, a group's rows are taken singly. An operation on two bitmaps goes through both.
const SMALL_GROUP_ROWS: u64 = 8;

/// A dead prefix is of no use if more rows than this were added since, as each must be read.
const NEW_ROWS_MAX: u64 = 16;

pub(super) struct Cursor {
    /// Without the rows of the head, and of the groups before it.
    pub(super) selection: Selection,
    /// The next group, once [`fill_head`](Self::fill_head) has looked for it.
    pub(super) head: Option<Group>,
    walk: OrderedScan,
    strategy: Strategy,
    /// How many groups [`Strategy::FetchAndSort`] may hold.
    groups_max: usize,
    memory: Reservation,
}

enum Strategy {
    /// Follows the index. It gives way to the other once the postings that it has passed over have
    /// cost more than reading the remaining matches would.
    FollowIndex {
        postings_passed: u64,
        /// Whether the last group had a match, which makes it likely that the next has one too.
        is_among_matches: bool,
    },
    /// Reads the matches and holds their first groups. For a source without an index, or with too
    /// few matches for its index to pay.
    FetchAndSort {
        groups: BTreeMap<GroupKey, Group>,
        /// Items that are read again, for groups that did not fit, count only once in the metrics.
        has_fetched: bool,
    },
}

impl Cursor {
    pub(super) fn new(
        selection: Selection,
        order: &IndexOrder,
        groups_max: usize,
        evaluator: &Evaluator<'_>,
    ) -> Self {
        let count = selection.matches.rows.len();
        let is_sparse = count.saturating_mul(count * SPARSE_FACTOR)
            < selection.source.stored.stored_rows().into();
        Self {
            selection,
            head: None,
            walk: order.walk.clone(),
            strategy: match is_sparse && !order.is_narrowed {
                true => Strategy::FetchAndSort {
                    groups: BTreeMap::new(),
                    has_fetched: false,
                },
                false => Strategy::FollowIndex {
                    postings_passed: 0,
                    is_among_matches: false,
                },
            },
            groups_max,
            memory: (evaluator.memory()).reserve("ORDER BY", "narrow the WHERE clause"),
        }
    }

    /// Whether the items of its groups have been read already, to sort them.
    pub(super) fn has_fetched(&self) -> bool {
        matches!(
            self.strategy,
            Strategy::FetchAndSort {
                has_fetched: true,
                ..
            }
        )
    }

    /// Fills the head for the first time.
    pub(super) fn start(
        &mut self,
        order: &IndexOrder,
        plan: &Plan<'_>,
        stats: &mut ScanStats,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<()> {
        let start = match self.strategy {
            Strategy::FollowIndex { .. } => self.known_start(order, plan, stats, evaluator)?,
            Strategy::FetchAndSort { .. } => None,
        };
        if let Some(start) = &start {
            _ = self.walk.split_before(start);
        }
        self.fill_head(order, plan, stats, evaluator)?;
        if let (
            Some(head),
            Strategy::FollowIndex {
                postings_passed, ..
            },
        ) = (&self.head, &self.strategy)
            && (start.is_some() || *postings_passed >= dead_prefix::POSTINGS_MIN)
        {
            dead_prefix::remember(&self.selection.source.stored, &order.walk, &head.key, plan);
        }
        Ok(())
    }

    /// A key before which there is no match, if an earlier query has found a dead prefix.
    fn known_start(
        &self,
        order: &IndexOrder,
        plan: &Plan<'_>,
        stats: &mut ScanStats,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<Option<GroupKey>> {
        let rows = &self.selection.matches.rows;
        let prefix = dead_prefix::find(&self.selection.source.stored, &order.walk, plan);
        let Some((rows_end, mut start)) =
            prefix.filter(|(rows_end, _)| rows.range_cardinality(*rows_end..) <= NEW_ROWS_MAX)
        else {
            return Ok(None);
        };
        for row in rows.range(rows_end..) {
            let Some(item) = self.selection.fetch(row, plan, evaluator)? else {
                return Ok(None);
            };
            stats.note_read(&item);
            if let Some((key, _)) = self.place_of(&item, order, evaluator)? {
                start = start.min(key);
            }
        }
        Ok(Some(start))
    }

    /// The key of the item's group, and whether that is exact, if the walk is still to come to it.
    fn place_of(
        &self,
        item: &Item,
        order: &IndexOrder,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<Option<(GroupKey, bool)>> {
        let values = (order.paths.iter()).map(|path| evaluator.value_at(&item.borrowed(), path));
        let values = values.collect::<lumbung_sql::Result<Vec<Value>>>()?;
        Ok(self
            .walk
            .place_of(&Vec::from_iter(values.iter().map(Value::token))))
    }

    /// Leaves the head empty only at the end.
    pub(super) fn fill_head(
        &mut self,
        order: &IndexOrder,
        plan: &Plan<'_>,
        stats: &mut ScanStats,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<()> {
        while self.head.is_none() && !self.selection.matches.rows.is_empty() {
            evaluator.poll()?;
            let can_go_on = match &mut self.strategy {
                Strategy::FollowIndex { .. } => self.follow_index(stats)?,
                Strategy::FetchAndSort { groups, .. } => {
                    self.head = groups.pop_first().map(|(_, group)| group);
                    self.head
                        .as_ref()
                        .inspect(|_| self.memory.shrink(GROUP_BYTES))
                        .is_some()
                }
            };
            if let Some(head) = &self.head {
                let rows = &mut self.selection.matches.rows;
                match head.rows.len() <= SMALL_GROUP_ROWS {
                    true => head.rows.iter().for_each(|row| _ = rows.remove(row)),
                    false => *rows -= &head.rows,
                }
            } else if !can_go_on {
                self.fetch_and_sort(order, plan, stats, evaluator)?;
            }
        }
        Ok(())
    }

    /// Takes one step in the index. Returns false if there is none, or it no longer pays.
    fn follow_index(&mut self, stats: &mut ScanStats) -> Result<bool> {
        let Strategy::FollowIndex {
            postings_passed,
            is_among_matches,
        } = &mut self.strategy
        else {
            return Ok(false);
        };
        let (source, rows) = (&self.selection.source, &self.selection.matches.rows);
        let Some(postings_max) = (rows.len() * POSTINGS_PER_ITEM).checked_sub(*postings_passed)
        else {
            return Ok(false);
        };
        // A memtable's rows are in commit order, so a queue's dead ones all lie below the first match.
        let (first_match, mut passed) = (rows.min(), Vec::new());
        let stops_at = |row| {
            let stops = Some(row) >= first_match && rows.contains(row)
                || passed.len() as u64 > postings_max;
            passed.extend((!stops).then_some(row));
            stops
        };
        let found = source.search_part(self.walk.part(), |index| match *is_among_matches {
            true => index.next_group(&mut self.walk),
            false => index.next_group_with(&mut self.walk, rows, stops_at),
        })?;
        let Some(group) = found else {
            return Ok(false);
        };
        if let Some(mut group) = group {
            while passed.pop_if(|row| group.rows.contains(*row)).is_some() {}
            if group.rows.len() > SMALL_GROUP_ROWS
                || !group.rows.iter().all(|row| rows.contains(row))
            {
                passed.extend(&group.rows - rows);
                group.rows &= rows;
            }
            stats.index_entries_read += group.rows.len();
            self.head = Some(group).filter(|group| !group.rows.is_empty());
        } else {
            self.selection.matches.rows.clear();
        }
        *is_among_matches = self.head.is_some() && passed.is_empty();
        *postings_passed += passed.len() as u64;
        stats.index_entries_read += passed.len() as u64;
        self.selection.note_passed(&passed, stats)?;
        Ok(true)
    }

    /// Reads the matches that are left, forgets those that give nothing, and groups the first.
    fn fetch_and_sort(
        &mut self,
        order: &IndexOrder,
        plan: &Plan<'_>,
        stats: &mut ScanStats,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<()> {
        let (mut groups, mut kept) = (BTreeMap::new(), RoaringBitmap::new());
        for row in mem::take(&mut self.selection.matches.rows) {
            let Some(item) = self.selection.fetch(row, plan, evaluator)? else {
                continue;
            };
            if !self.has_fetched() {
                stats.note_read(&item);
            }
            if self.selection.matches.uncertain.remove(row) && !plan.recheck(&item, evaluator)? {
                continue;
            }
            let Some((key, exact)) = self.place_of(&item, order, evaluator)? else {
                continue;
            };
            kept.insert(row);
            let group = groups.entry(key).or_insert_with_key(|key| Group {
                key: key.clone(),
                rows: RoaringBitmap::new(),
                exact,
            });
            group.rows.insert(row);
            // Once the map is full its last key only falls, so no group is kept in part.
            if groups.len() > self.groups_max {
                groups.pop_last();
            }
        }
        self.memory.overdraw(groups.len() * GROUP_BYTES);
        self.selection.matches.rows = kept;
        self.strategy = Strategy::FetchAndSort {
            groups,
            has_fetched: true,
        };
        Ok(())
    }

    /// A key before which it has at most `rows_max` matches, and as many as it can tell quickly.
    /// `None` if it has no more than that in all. The head must be filled.
    pub(super) fn key_after(&self, rows_max: u64) -> Result<Option<GroupKey>> {
        let (Some(head), rows) = (&self.head, &self.selection.matches.rows) else {
            return Ok(None);
        };
        let Some(mut left) = rows_max.checked_sub(head.rows.len()) else {
            return Ok(Some(head.key.clone()));
        };
        let mut is_past = |count: u64| left.checked_sub(count).map(|rest| left = rest).is_none();
        if let Strategy::FetchAndSort { groups, .. } = &self.strategy {
            let found = groups.values().find(|group| is_past(group.rows.len()));
            // More groups may follow those that are held.
            let last = || groups.values().next_back().unwrap_or(head);
            let may_go_on = rows.len() > groups.values().map(|group| group.rows.len()).sum();
            return Ok(found
                .or(may_go_on.then(last))
                .map(|group| group.key.clone()));
        }
        let stops_at = |row| is_past(rows.contains(row).into());
        let found = (self.selection.source).search_part(self.walk.part(), |index| {
            index.next_group_with(&mut self.walk.clone(), rows, stops_at)
        })?;
        // A memtable loses its index if a row cannot be indexed.
        Ok(found.map_or(Some(head.key.clone()), |group| group.map(|group| group.key)))
    }

    /// Takes the matches of all groups before `key`, or of all that are left. The key must not lie
    /// beyond what [`key_after`](Self::key_after) gave.
    pub(super) fn take_before(
        &mut self,
        key: Option<&GroupKey>,
        stats: &mut ScanStats,
    ) -> Result<RoaringBitmap> {
        let is_before = |own: &GroupKey| key.is_none_or(|key| own < key);
        let Some(head) = self.head.take_if(|head| is_before(&head.key)) else {
            return Ok(RoaringBitmap::new());
        };
        let (source, rows) = (&self.selection.source, &mut self.selection.matches.rows);
        let mut taken = RoaringBitmap::new();
        if let Strategy::FetchAndSort { groups, .. } = &mut self.strategy {
            while let Some(first) = groups.first_entry().filter(|first| is_before(first.key())) {
                taken |= first.remove().rows;
                self.memory.shrink(GROUP_BYTES);
            }
            *rows -= &taken;
            return Ok(taken | head.rows);
        }
        let front = key.map(|key| self.walk.split_before(key));
        let mut front = front.unwrap_or_else(|| self.walk.clone());
        let listed =
            source.search_part(self.walk.part(), |index| index.rows_of(&mut front, rows))?;
        let listed = listed.ok_or_else(|| Error::internal("a memtable lost its index"))?;
        stats.index_entries_read += listed.len();
        taken = &listed & &*rows;
        *rows -= &taken;
        if key.is_none() {
            rows.clear();
        }
        if taken.len() < listed.len() {
            self.selection.note_listed(&(listed - &taken), stats)?;
        }
        Ok(taken | head.rows)
    }
}

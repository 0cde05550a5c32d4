//! The items that meet the plan's filter, in the order of an index.
//!
//! Each source gives groups of rows with equal values. Groups of all sources are merged, and the
//! rows of one are taken in the order of their `_rid`, which the summaries hold.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use lumbung_index::property::{Group, GroupKey, PropertyIndex, RoaringBitmap, Walk};
use lumbung_sql::{Direction, SortKey, Value};

use super::condition::Matches;
use super::indexes::Order;
use super::plan::Work;
use super::source::Source;
use super::terms::index_value;
use crate::{Item, Result};

/// Passing this many rows of a group takes about as long as reading one item.
const POSTINGS_PER_ITEM: u64 = 128;
/// About what a group of one row takes.
const GROUP_BYTES: usize = 256;
const GROUPS_HELD_MIN: usize = 16;

pub(super) struct Ordered {
    cursors: Vec<Cursor>,
    /// The key of each cursor's next group.
    heads: BinaryHeap<Reverse<(GroupKey, usize)>>,
    /// The cursors whose next group has not been looked for.
    spent: Vec<usize>,
    /// What is left of the present group: each row's rank, its cursor and its number.
    ties: BinaryHeap<Reverse<(u64, usize, u32)>>,
    /// Whether those rows have equal values, so that their ranks order them.
    is_exact: bool,
    /// The group in which the last page ended, and the rank at which it did.
    resumed: Option<(GroupKey, u64)>,
    /// Turns a serial into a rank.
    rank_mask: u64,
}

struct Cursor {
    source: Source,
    /// Without the rows of groups that were given.
    matches: Matches,
    walk: Walk,
    way: Way,
    head: Option<Group>,
}

enum Way {
    /// Through the index, which has so far wasted the time to read this many items.
    Walking { waste: u64 },
    /// By reading the matches, where there is no index or they are too few for it to pay.
    Reading {
        /// The first groups, as many as the memory limit allows.
        groups: BTreeMap<GroupKey, Group>,
        passes: u32,
    },
}

impl Ordered {
    pub(super) fn new(
        order: &Order,
        after: Option<&SortKey>,
        work: &mut Work<'_, '_>,
    ) -> Result<Self> {
        let plan = work.plan;
        let is_descending = plan.directions.first() == Some(&Direction::Descending);
        let rank_mask = if is_descending { u64::MAX } else { 0 };
        let (mut walk, mut resumed) = (order.walk.clone(), None);
        if let Some(after) = after {
            let values = Vec::from_iter(order.leading.iter().chain(&after.values).map(index_value));
            walk = walk.starting_at(&values);
            resumed = (walk.place_of(&values)).map(|(key, _)| (key, after.tiebreak ^ rank_mask));
        }
        let mut cursors = Vec::new();
        for range in &plan.ranges {
            work.visit(range);
            for source in Source::all(&plan.snapshot, range)? {
                work.run.poll()?;
                let matches = work.matches_in_range(&source)?;
                let count = matches.rows.len();
                // To find even one of so few would take more steps than there are items to read.
                let is_sparse = count * count < source.stored.stored_rows().into();
                let way = match is_sparse && !order.is_narrowed {
                    true => Way::reading(),
                    false => Way::Walking { waste: 0 },
                };
                if count > 0 {
                    cursors.push(Cursor {
                        source,
                        matches,
                        walk: walk.clone(),
                        way,
                        head: None,
                    });
                }
            }
        }
        Ok(Self {
            spent: (0..cursors.len()).collect(),
            cursors,
            heads: BinaryHeap::new(),
            ties: BinaryHeap::new(),
            is_exact: true,
            resumed,
            rank_mask,
        })
    }

    /// Gives the next items to `take`, or returns false at the end. They sort after all earlier
    /// ones, but if there are several, the index could not tell their order.
    pub(super) fn advance(
        &mut self,
        order: &Order,
        work: &mut Work<'_, '_>,
        mut take: impl FnMut(&Item, &mut Work<'_, '_>) -> Result<()>,
    ) -> Result<bool> {
        if self.ties.is_empty() && !self.open_group(order, work)? {
            return Ok(false);
        }
        while let Some(Reverse((_, cursor, row))) = self.ties.pop() {
            if let Some(cursor) = self.cursors.get(cursor)
                && let Some(item) = work.fetch(&cursor.source, row)?
            {
                if matches!(cursor.way, Way::Walking { .. }) {
                    work.tally.note_read(&item);
                }
                let is_certain = self.is_exact && !cursor.matches.uncertain.contains(row);
                if is_certain || work.meets(&item)? {
                    take(&item, work)?;
                    if self.is_exact {
                        break;
                    }
                }
            }
        }
        Ok(true)
    }

    /// Whether more items may follow that tie with the last.
    pub(super) fn is_among_ties(&self) -> bool {
        !self.ties.is_empty()
    }

    fn open_group(&mut self, order: &Order, work: &mut Work<'_, '_>) -> Result<bool> {
        let groups_max = work.plan.memory_bytes / GROUP_BYTES / self.cursors.len().max(1);
        for number in self.spent.drain(..) {
            if let Some(cursor) = self.cursors.get_mut(number) {
                cursor.head = cursor.next_group(order, groups_max.max(GROUPS_HELD_MIN), work)?;
                let key = cursor.head.as_ref().map(|group| group.key.clone());
                self.heads.extend(key.map(|key| Reverse((key, number))));
            }
        }
        let Some(Reverse((key, first))) = self.heads.pop() else {
            return Ok(false);
        };
        self.spent.push(first);
        while self.heads.peek().is_some_and(|head| head.0.0 == key) {
            self.spent.extend(self.heads.pop().map(|head| head.0.1));
        }
        let resumed = self.resumed.take().filter(|(at, _)| *at == key);
        let mut ties = std::mem::take(&mut self.ties).into_vec();
        for &number in &self.spent {
            let cursor = self.cursors.get(number);
            let Some((cursor, group)) = cursor.and_then(|at| Some((at, at.head.as_ref()?))) else {
                continue;
            };
            self.is_exact = group.exact;
            let least = resumed
                .as_ref()
                .filter(|_| group.exact)
                .map_or(0, |at| at.1);
            cursor.source.summarize(group.rows.iter(), |row, summary| {
                let rank = summary.serial ^ self.rank_mask;
                if rank >= least {
                    ties.push(Reverse((rank, number, row)));
                }
            })?;
        }
        self.ties = ties.into();
        Ok(true)
    }
}

impl Way {
    fn reading() -> Self {
        Self::Reading {
            groups: BTreeMap::new(),
            passes: 0,
        }
    }
}

impl Cursor {
    fn next_group(
        &mut self,
        order: &Order,
        groups_max: usize,
        work: &mut Work<'_, '_>,
    ) -> Result<Option<Group>> {
        while !self.matches.rows.is_empty() {
            work.run.poll()?;
            let group = match &mut self.way {
                Way::Walking { waste } if *waste > self.matches.rows.len() => None,
                Way::Walking { waste } => {
                    let walk = &mut self.walk;
                    match self.source.search(|index| index.next_group(walk))? {
                        None => None,
                        Some(None) => break,
                        Some(Some(mut group)) => {
                            let listed = group.rows.len();
                            work.tally.index_entries_read += listed;
                            group.rows &= &self.matches.rows;
                            *waste += (listed - group.rows.len()) / POSTINGS_PER_ITEM;
                            if group.rows.is_empty() {
                                *waste += 1;
                                continue;
                            }
                            Some(group)
                        }
                    }
                }
                Way::Reading { groups, .. } => groups.pop_first().map(|(_, group)| group),
            };
            match group {
                Some(group) => {
                    self.matches.rows -= &group.rows;
                    return Ok(Some(group));
                }
                None => self.read_groups(order, groups_max, work)?,
            }
        }
        Ok(None)
    }

    /// Reads the matches that are left, forgets those that give nothing, and groups the first.
    fn read_groups(
        &mut self,
        order: &Order,
        groups_max: usize,
        work: &mut Work<'_, '_>,
    ) -> Result<()> {
        let passes = match self.way {
            Way::Walking { .. } => 0,
            Way::Reading { passes, .. } => passes,
        };
        let (mut groups, mut kept) = (BTreeMap::new(), RoaringBitmap::new());
        for row in &self.matches.rows {
            let Some(item) = work.fetch(&self.source, row)? else {
                continue;
            };
            if passes == 0 {
                work.tally.note_read(&item);
            }
            if self.matches.uncertain.remove(row) && !work.meets(&item)? {
                continue;
            }
            let body = item.borrowed();
            let values = order
                .paths
                .iter()
                .map(|path| work.run.value_at(&body, path));
            let values = values.collect::<lumbung_sql::Result<Vec<Value>>>()?;
            let values = Vec::from_iter(values.iter().map(index_value));
            let Some((key, exact)) = self.walk.place_of(&values) else {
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
            if groups.len() > groups_max {
                groups.pop_last();
            }
        }
        self.matches.rows = kept;
        self.way = Way::Reading {
            groups,
            passes: passes + 1,
        };
        Ok(())
    }
}

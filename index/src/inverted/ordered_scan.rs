//! Rows in the order of their values.

use std::cmp::Reverse;

use lumbung_json::{Direction, Step, Token};
use roaring::RoaringBitmap;

use super::lookup::{Lookup, Target, composite_range};
use super::term::{END, TermRange, UNDEFINED, term_of};

/// What is left of an ordered index scan. Prepare it once, clone it for each index, and advance it with
/// [`next_group`](super::InvertedIndex::next_group). It borrows nothing, so a lock may be let go
/// between groups.
#[derive(Debug, Clone, PartialEq)]
pub struct OrderedScan {
    pub(super) target: Target,
    pub(super) direction: Direction,
    pub(super) rest: TermRange,
    has_exact_bounds: bool,
}

/// Rows that sort strictly after those of every earlier group of their scan.
#[derive(Debug, Clone, PartialEq)]
pub struct Group {
    /// Its place in the scan.
    pub key: GroupKey,
    /// Never empty.
    pub rows: RoaringBitmap,
    /// Whether the rows all have equal values, which meet the scan's filter and start. If not, as
    /// with shortened strings and containers, the caller must check and sort them.
    pub exact: bool,
}

/// Rises as a scan goes on, whatever its direction. When one scan is put to several indexes,
/// groups with equal keys belong together, and other groups sort as their keys do.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupKey(Key);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Ascending(Vec<u8>),
    Descending(Reverse<Vec<u8>>),
}

impl OrderedScan {
    /// Every row, by its value at `path`. Rows that lack the path are the least.
    pub fn path(path: &[Step], direction: Direction) -> Self {
        let everything = TermRange {
            start: vec![UNDEFINED],
            end: vec![END],
            exact: true,
        };
        Self::matching(&Lookup::on_path(path, vec![everything]), direction)
    }

    /// The rows that `lookup` finds, in the order of its path or composite index. For the latter,
    /// ascending is as it was declared, and descending reverses every path.
    pub fn matching(lookup: &Lookup, direction: Direction) -> Self {
        let hull = lookup.ranges.iter().cloned().reduce(|a, b| TermRange {
            start: a.start.min(b.start),
            end: a.end.max(b.end),
            exact: true,
        });
        Self {
            target: lookup.target.clone(),
            direction,
            // A lookup without ranges matches nothing, and so does the empty range.
            rest: hull.unwrap_or_default(),
            has_exact_bounds: lookup.ranges.iter().all(|range| range.exact),
        }
    }

    /// Which of its policy's [parts](super::Policy::parts) builds an index that serves it too.
    pub fn part(&self) -> usize {
        self.target.part()
    }

    /// Skips the groups that come wholly before `values`: the path's one value, or values for the
    /// leading paths of the composite index, from its first path on.
    #[must_use]
    pub fn starting_at(mut self, values: &[Token<'_>]) -> Self {
        let at = match values.first() {
            Some(value) if self.target.directions.is_empty() => TermRange::around(term_of(*value)),
            _ => composite_range(&self.target.directions, values),
        };
        match self.direction {
            Direction::Ascending => self.rest.start = self.rest.start.max(at.start),
            Direction::Descending => self.rest.end = self.rest.end.min(at.end),
        }
        self
    }

    /// Takes the groups before `key` off the scan, as a scan of their own. `key` must come from
    /// a scan that [begins like](Self::begins_like) this one.
    #[must_use]
    pub fn split_before(&mut self, key: &GroupKey) -> Self {
        let mut front = self.clone();
        match &key.0 {
            Key::Ascending(start) => {
                front.rest.end = start.min(&self.rest.end).clone();
                self.rest.start = start.max(&self.rest.start).clone();
            }
            Key::Descending(Reverse(start)) => {
                let end = self.range_of(start.clone()).end;
                front.rest.start = (&end).max(&self.rest.start).clone();
                self.rest.end = end.min(front.rest.end.clone());
            }
        }
        front
    }

    /// Whether both give the same groups until one of them ends.
    pub fn begins_like(&self, other: &Self) -> bool {
        let has_same_start = match self.direction {
            Direction::Ascending => self.rest.start == other.rest.start,
            Direction::Descending => self.rest.end == other.rest.end,
        };
        has_same_start
            && (&self.target, self.direction, self.has_exact_bounds)
                == (&other.target, other.direction, other.has_exact_bounds)
    }

    /// Whether all its rows meet the lookup that it was made of, also those of groups that are not
    /// [exact](Group::exact).
    pub fn has_exact_bounds(&self) -> bool {
        self.has_exact_bounds
    }

    /// The key of the group that a row with these values is in, and whether that group is
    /// [exact](Group::exact). `None` if the scan will not come to the row.
    pub fn place_of(&self, values: &[Token<'_>]) -> Option<(GroupKey, bool)> {
        let term = match values.first() {
            Some(value) if self.target.directions.is_empty() => term_of(*value),
            _ => {
                let TermRange {
                    mut start, exact, ..
                } = composite_range(&self.target.directions, values);
                start.push(exact.into());
                start
            }
        };
        let range = self.rest.contains(&term).then(|| self.range_of(term))?;
        let key = match self.direction {
            Direction::Ascending => Key::Ascending(range.start),
            Direction::Descending => Key::Descending(Reverse(range.start)),
        };
        Some((GroupKey(key), range.exact))
    }

    /// Whether the rows that lack the path are still to come. A composite index has terms for them.
    pub(super) fn awaits_missing(&self) -> bool {
        self.target.directions.is_empty() && self.rest.contains(&[UNDEFINED])
    }

    /// The terms that share a group with `term`.
    pub(super) fn range_of(&self, term: Vec<u8>) -> TermRange {
        if self.target.directions.is_empty() {
            return TermRange::around(term);
        }
        let exact = term.last() == Some(&1);
        TermRange::only(term, exact)
    }

    /// Moves past `range`, whose rows these are.
    pub(super) fn pass(&mut self, range: TermRange, rows: RoaringBitmap) -> Group {
        let key = match self.direction {
            Direction::Ascending => {
                self.rest.start = range.end;
                Key::Ascending(range.start)
            }
            Direction::Descending => {
                self.rest.end.clone_from(&range.start);
                Key::Descending(Reverse(range.start))
            }
        };
        Group {
            key: GroupKey(key),
            rows,
            exact: range.exact,
        }
    }
}

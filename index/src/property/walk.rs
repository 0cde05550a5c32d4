//! Rows in the order of their values.

use std::cmp::Reverse;

use roaring::RoaringBitmap;

use super::lookup::composite_span;
use super::term::{END, Span, UNDEFINED};
use super::{Direction, Lookup, Path, Value};

/// What is left of an ordered walk. Prepare it once, clone it for each index, and advance it with
/// [`next_group`](super::PropertyIndex::next_group). It borrows nothing, so a lock may be let go
/// between groups.
#[derive(Debug, Clone)]
pub struct Walk {
    pub(super) column: Path,
    pub(super) direction: Direction,
    pub(super) rest: Span,
    /// As in [`Lookup`].
    directions: Vec<Direction>,
}

/// Rows that sort strictly after those of every earlier group of their walk.
#[derive(Debug, Clone, PartialEq)]
pub struct Group {
    /// Its place in the walk.
    pub key: GroupKey,
    /// Never empty.
    pub rows: RoaringBitmap,
    /// Whether the rows all have equal values, which meet the walk's filter and start. If not, as
    /// with shortened strings and containers, the caller must check and sort them.
    pub exact: bool,
}

/// Rises as a walk goes on, whatever its direction. When one walk is put to several indexes,
/// groups with equal keys belong together, and other groups sort as their keys do.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupKey(Key);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Ascending(Vec<u8>),
    Descending(Reverse<Vec<u8>>),
}

impl Walk {
    /// Every row, by its value at `path`. Rows that lack the path are the least.
    pub fn path(path: &Path, direction: Direction) -> Self {
        let everything = Span {
            start: vec![UNDEFINED],
            end: vec![END],
            exact: true,
        };
        Self::matching(&Lookup::on_path(path, vec![everything]), direction)
    }

    /// The rows that `lookup` finds, in the order of its path or composite index. For the latter,
    /// ascending is as it was declared, and descending reverses every path.
    pub fn matching(lookup: &Lookup, direction: Direction) -> Self {
        let start = lookup
            .spans
            .iter()
            .map(|span| &span.start)
            .min()
            .cloned()
            .unwrap_or_default();
        let end = lookup
            .spans
            .iter()
            .map(|span| &span.end)
            .max()
            .cloned()
            .unwrap_or_default();
        Self {
            column: lookup.column.clone(),
            direction,
            rest: Span {
                start,
                end,
                exact: true,
            },
            directions: lookup.directions.clone(),
        }
    }

    /// Skips the groups that come wholly before `values`: the path's one value, or values for the
    /// leading paths of the composite index, from its first path on.
    #[must_use]
    pub fn starting_at(mut self, values: &[Value<'_>]) -> Self {
        let at = match values.first() {
            Some(value) if self.directions.is_empty() => Span::around(value.term()),
            _ => composite_span(&self.directions, values),
        };
        match self.direction {
            Direction::Ascending => self.rest.start = self.rest.start.max(at.start),
            Direction::Descending => self.rest.end = self.rest.end.min(at.end),
        }
        self
    }

    /// The key of the group that a row with these values is in, and whether that group is
    /// [exact](Group::exact). `None` if the walk will not come to the row.
    pub fn place_of(&self, values: &[Value<'_>]) -> Option<(GroupKey, bool)> {
        let term = match values.first() {
            Some(value) if self.directions.is_empty() => value.term(),
            _ => {
                let Span {
                    mut start, exact, ..
                } = composite_span(&self.directions, values);
                start.push(exact.into());
                start
            }
        };
        let span = self.rest.contains(&term).then(|| self.span_of(term))?;
        let key = match self.direction {
            Direction::Ascending => Key::Ascending(span.start),
            Direction::Descending => Key::Descending(Reverse(span.start)),
        };
        Some((GroupKey(key), span.exact))
    }

    /// Whether the rows that lack the path are still to come. A composite index has terms for them.
    pub(super) fn awaits_missing(&self) -> bool {
        self.directions.is_empty() && self.rest.contains(&[UNDEFINED])
    }

    /// The terms that share a group with `term`.
    pub(super) fn span_of(&self, term: Vec<u8>) -> Span {
        if self.directions.is_empty() {
            return Span::around(term);
        }
        let exact = term.last() == Some(&1);
        Span::only(term, exact)
    }

    /// Moves past `span`, whose rows these are.
    pub(super) fn pass(&mut self, span: Span, rows: RoaringBitmap) -> Group {
        let key = match self.direction {
            Direction::Ascending => {
                self.rest.start = span.end;
                Key::Ascending(span.start)
            }
            Direction::Descending => {
                self.rest.end.clone_from(&span.start);
                Key::Descending(Reverse(span.start))
            }
        };
        Group {
            key: GroupKey(key),
            rows,
            exact: span.exact,
        }
    }
}

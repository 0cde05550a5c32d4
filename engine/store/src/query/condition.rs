//! A filter as lookups, and the rows of one source that it leaves.

use std::collections::BTreeMap;
use std::ops::Bound::Unbounded;

use lumbung_index::property::{Hits, Lookup, PropertyIndex, RoaringBitmap};
use lumbung_sql::{Filter, Run, Step};

use super::source::{Index, Searched, Source};
use super::terms::{index_path, index_value, limits_of, lookup_of, path_of};
use crate::Result;

/// Checking one item takes about as long as listing this many rows from an index,
const POSTINGS_PER_ITEM: u64 = 128;
/// or as making this many lookups.
const LOOKUPS_PER_ITEM: u64 = 2;
/// So few lookups are always worth making.
const LOOKUPS_FREE: u64 = 16;

pub(super) enum Condition {
    Find(Lookup),
    /// Only the rows of this can match, and each must be checked.
    Check(Box<Self>),
    /// Of no parts, every row.
    And(Vec<Self>),
    Or(Vec<Self>),
    Not(Box<Self>),
}

/// Rows that may meet a condition, if they are live items.
pub(super) struct Matches {
    pub(super) rows: RoaringBitmap,
    /// Those of them whose items must be checked. The others do meet it.
    pub(super) uncertain: RoaringBitmap,
}

impl Matches {
    fn unknown(rows: RoaringBitmap) -> Self {
        Self {
            uncertain: rows.clone(),
            rows,
        }
    }

    pub(super) fn certain(&self) -> RoaringBitmap {
        &self.rows - &self.uncertain
    }
}

impl Condition {
    /// All of `filters`, whose paths must be indexed, and all of `lookups`.
    pub(super) fn all(filters: &[Filter], lookups: impl IntoIterator<Item = Lookup>) -> Self {
        let mut parts = Vec::from_iter(lookups.into_iter().map(Self::Find));
        // The two ends of a range become one lookup, unless different elements may meet them.
        let mut halves = BTreeMap::<&[Step], &Filter>::new();
        for filter in filters {
            let limits = limits_of(filter);
            let is_half = matches!(limits.0, Unbounded) != matches!(limits.1, Unbounded);
            let path = path_of(filter).filter(|path| is_half && !path.contains(&Step::AnyElement));
            let Some(path) = path else {
                parts.push(Self::of(filter));
                continue;
            };
            let Some(other) = halves.remove(path) else {
                halves.insert(path, filter);
                continue;
            };
            match (limits, limits_of(other)) {
                ((lower, Unbounded), (Unbounded, upper))
                | ((Unbounded, upper), (lower, Unbounded)) => {
                    let range = Lookup::range(&index_path(path), lower, upper);
                    parts.push(Self::Find(range).at(path));
                }
                _ => {
                    parts.push(Self::of(other));
                    halves.insert(path, filter);
                }
            }
        }
        parts.extend(halves.into_values().map(Self::of));
        let is_alone = parts.len() == 1;
        parts.pop_if(|_| is_alone).unwrap_or(Self::And(parts))
    }

    fn of(filter: &Filter) -> Self {
        let path = path_of(filter).unwrap_or_default();
        let column = index_path(path);
        let condition = match filter {
            Filter::And(parts) => Self::all(parts, None),
            Filter::Or(parts) => Self::Or(parts.iter().map(Self::of).collect()),
            Filter::Not(inner) => Self::Not(Box::new(Self::of(inner))),
            Filter::In { values, .. } => {
                let equal = |value| Self::Find(Lookup::equal(&column, index_value(value)));
                Self::Or(values.iter().map(equal).collect())
            }
            _ => lookup_of(filter, &column)
                .map_or_else(|| Self::Check(Box::new(Self::And(Vec::new()))), Self::Find),
        };
        condition.at(path)
    }

    /// The index does not know which position of an array holds a value.
    fn at(self, path: &[Step]) -> Self {
        if path.iter().any(|step| matches!(step, Step::Element(_))) {
            return Self::Check(Box::new(self));
        }
        self
    }

    pub(super) fn is_always_met(&self) -> bool {
        matches!(self, Self::And(parts) if parts.is_empty())
    }

    /// What it leaves of `rows`. Without an index, that is all of them, to be checked.
    pub(super) fn matches(
        &self,
        source: &Source,
        rows: RoaringBitmap,
        run: &Run<'_>,
        entries_read: &mut u64,
    ) -> Result<Matches> {
        let stored_rows = source.stored.stored_rows().into();
        let found =
            source.search(|index| self.search(index, stored_rows, &rows, run, entries_read))?;
        Ok(found.unwrap_or_else(|| Matches::unknown(rows)))
    }

    fn search(
        &self,
        index: &Index<'_>,
        stored_rows: u64,
        within: &RoaringBitmap,
        run: &Run<'_>,
        entries_read: &mut u64,
    ) -> Searched<Matches> {
        let search = |part: &Self, within: &_, entries_read: &mut u64| {
            part.search(index, stored_rows, within, run, entries_read)
        };
        let postings_max = within.len() * POSTINGS_PER_ITEM;
        Ok(match self {
            // This is never wrong, and checking the rows will report the interruption.
            _ if run.is_interrupted() => Matches::unknown(within.clone()),
            Self::Or(parts)
                if parts.len() as u64 > LOOKUPS_FREE + within.len() * LOOKUPS_PER_ITEM =>
            {
                Matches::unknown(within.clone())
            }
            Self::Find(_) | Self::Or(_)
                if stored_rows > postings_max && self.listed(index)? > postings_max =>
            {
                Matches::unknown(within.clone())
            }
            Self::Find(lookup) => {
                let Hits {
                    certain: mut rows,
                    mut uncertain,
                } = index.find(lookup)?;
                *entries_read += (rows.len() + uncertain.len()).max(1);
                rows &= within;
                uncertain &= within;
                rows |= &uncertain;
                Matches { rows, uncertain }
            }
            Self::Check(inner) => Matches::unknown(search(inner, within, entries_read)?.rows),
            Self::And(parts) => {
                let ranked = parts.iter().map(|part| Ok((part.rank(index)?, part)));
                let mut ranked = ranked.collect::<Searched<Vec<_>>>()?;
                ranked.sort_by_key(|(rank, _)| *rank);
                let (mut rows, mut uncertain) = (within.clone(), RoaringBitmap::new());
                for (_, part) in ranked {
                    if rows.is_empty() {
                        break;
                    }
                    let found = search(part, &rows, entries_read)?;
                    rows = found.rows;
                    uncertain |= found.uncertain;
                }
                uncertain &= &rows;
                Matches { rows, uncertain }
            }
            Self::Or(parts) => {
                let entries_max = *entries_read + LOOKUPS_FREE + postings_max;
                let (mut rows, mut certain) = (RoaringBitmap::new(), RoaringBitmap::new());
                for part in parts {
                    // The estimate was of the first parts only.
                    if *entries_read > entries_max {
                        return Ok(Matches::unknown(within.clone()));
                    }
                    let found = search(part, within, entries_read)?;
                    certain |= found.certain();
                    rows |= found.rows;
                }
                Matches {
                    uncertain: &rows - certain,
                    rows,
                }
            }
            Self::Not(inner) => {
                let found = search(inner, within, entries_read)?;
                Matches {
                    rows: within - found.certain(),
                    uncertain: found.uncertain,
                }
            }
        })
    }

    /// About how many rows a search must list, or zero if that is unknown.
    fn listed(&self, index: &Index<'_>) -> Searched<u64> {
        let rank = self.rank(index)?;
        Ok(if rank == u64::MAX { 0 } else { rank })
    }

    /// Lower for a part that is likely to leave fewer rows, and so should go first.
    fn rank(&self, index: &Index<'_>) -> Searched<u64> {
        match self {
            Self::Find(lookup) => index.estimate(lookup),
            Self::Check(inner) => inner.rank(index),
            Self::Or(parts) => {
                // A long list is judged by its beginning.
                let sampled = parts.len().min(LOOKUPS_FREE as usize);
                let mut sum = 0u64;
                for part in parts.iter().take(sampled) {
                    sum = sum.saturating_add(part.rank(index)?);
                }
                Ok(sum.saturating_mul(parts.len().div_ceil(sampled.max(1)) as u64))
            }
            Self::And(parts) => (parts.iter().take(LOOKUPS_FREE as usize))
                .try_fold(u64::MAX, |least, part| Ok(least.min(part.rank(index)?))),
            Self::Not(_) => Ok(u64::MAX),
        }
    }
}

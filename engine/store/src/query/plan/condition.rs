//! The indexed part of a filter, as a tree of index lookups.

use std::collections::BTreeMap;
use std::ops::Bound::Unbounded;

use lumbung_index::inverted::Lookup;
use lumbung_sql::{Filter, Step};

use super::lookups::{limits_of, lookup_of, path_of};

pub(in crate::query) enum Condition {
    Find(Lookup),
    /// The rows whose text has any of the terms.
    #[cfg(feature = "search")]
    Text(lumbung_sql::TextQuery),
    /// Only the rows of this can match, and each must be rechecked on its item.
    Check(Box<Self>),
    /// With no parts, this is every row.
    And(Vec<Self>),
    Or(Vec<Self>),
    Not(Box<Self>),
}

impl Condition {
    /// All of `filters`, whose paths must be indexed, and all of `lookups`.
    pub(in crate::query) fn all(
        filters: &[Filter],
        lookups: impl IntoIterator<Item = Lookup>,
    ) -> Self {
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
                    let range = Lookup::range(path, lower, upper);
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
        let (path, condition) = match filter {
            Filter::All | Filter::Unknown => return Self::And(Vec::new()),
            Filter::Nothing => return Self::Or(Vec::new()),
            Filter::And(parts) => return Self::all(parts, None),
            Filter::Or(parts) => return Self::Or(parts.iter().map(Self::of).collect()),
            Filter::Not(inner) => return Self::Not(Box::new(Self::of(inner))),
            #[cfg(feature = "search")]
            Filter::Text(query) => return Self::Text(query.clone()),
            Filter::In { path, values } => {
                let equal =
                    |value: &lumbung_json::Value| Self::Find(Lookup::equal(path, value.token()));
                (path, Self::Or(values.iter().map(equal).collect()))
            }
            Filter::Compare { path, .. }
            | Filter::StartsWith { path, .. }
            | Filter::Defined(path) => {
                let unknown = || Self::Check(Box::new(Self::And(Vec::new())));
                (
                    path,
                    lookup_of(filter, path).map_or_else(unknown, Self::Find),
                )
            }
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

    pub(in crate::query) fn is_always_met(&self) -> bool {
        matches!(self, Self::And(parts) if parts.is_empty())
    }
}

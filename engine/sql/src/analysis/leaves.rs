//! The filters for one path against constants.
//!
//! `truth` is the value that the test must come to. Undefined is neither, so a test that must be
//! false is not the complement of one that must be true.

use std::sync::Arc;

use lumbung_json::{Path, Step, Value};
#[cfg(feature = "search")]
use lumbung_search::text::Term;

use super::filter::{Bound, Filter};
#[cfg(feature = "search")]
use crate::eval::TextQuery;
use crate::like::{Pattern, Remainder};
use crate::operators::Comparison;

/// How many members of an object are worth looking up.
const MEMBERS_MAX: usize = 8;

/// The items in which `holding` fails for the value at `path`.
pub(super) fn failing(path: &[Step], holding: Bound) -> Bound {
    // That one element fails says nothing of the others.
    if path.contains(&Step::AnyElement) {
        Bound::UNKNOWN
    } else {
        holding.complement()
    }
}

pub(super) fn defined(path: Path, truth: bool) -> Bound {
    let defined = Bound::exact(Filter::Defined(path.clone()));
    if truth {
        defined
    } else {
        failing(&path, defined)
    }
}

pub(super) fn compare(path: Path, comparison: Comparison, value: Value, truth: bool) -> Bound {
    let Some(opposite) = comparison.opposite() else {
        return one_of(path, vec![value], truth);
    };
    if !value.is_scalar() {
        return Bound::constant(false);
    }
    if !value.is_finite() {
        return Bound::UNKNOWN;
    }
    let comparison = if truth { comparison } else { opposite };
    Bound::exact(Filter::Compare {
        path,
        comparison,
        value,
    })
}

pub(super) fn one_of(path: Path, mut values: Vec<Value>, truth: bool) -> Bound {
    if !truth {
        if !values.iter().all(Value::is_defined) {
            return Bound::constant(false);
        }
        let unequal = failing(&path, one_of(path.clone(), values, true));
        return Bound::all([defined(path, true), unequal]);
    }
    // No item holds what JSON cannot express.
    values.retain(|value| value.is_defined() && value.is_finite());
    values.sort_unstable();
    values.dedup();
    let composites = values.split_off(values.partition_point(Value::is_scalar));
    let composites: Vec<_> = composites
        .iter()
        .map(|value| resembles(path.clone(), value))
        .collect();
    let scalars = match values.as_slice() {
        [] => Filter::Nothing,
        [value] => Filter::Compare {
            path,
            comparison: Comparison::Equal,
            value: value.clone(),
        },
        _ => Filter::In { path, values },
    };
    Bound::any([Bound::exact(scalars)].into_iter().chain(composites))
}

/// What follows if the value at `path` equals this array or object, or has the object's members.
pub(super) fn resembles(path: Path, composite: &Value) -> Bound {
    let members = composite
        .as_object()
        .into_iter()
        .flat_map(|object| object.iter());
    let members = members.take(MEMBERS_MAX).map(|(name, value)| {
        let path = [path.as_slice(), &[Step::Member(Arc::clone(name))]].concat();
        if value.is_scalar() {
            one_of(path, vec![value.clone()], true)
        } else {
            defined(path, true)
        }
    });
    match Bound::all(members) {
        Bound {
            filter: Filter::All,
            ..
        } => defined(path, true),
        bound => bound,
    }
    .exact_if(false)
}

pub(super) fn starts_with(path: Path, prefix: Arc<str>, truth: bool) -> Bound {
    let begins = |prefix| {
        Bound::exact(Filter::StartsWith {
            path: path.clone(),
            prefix,
        })
    };
    if truth {
        begins(prefix)
    } else {
        Bound::all([begins("".into()), failing(&path, begins(prefix))])
    }
}

pub(super) fn like(path: Path, pattern: &Pattern, truth: bool) -> Bound {
    let (prefix, remainder) = pattern.prefix();
    match remainder {
        Remainder::Anything => starts_with(path, prefix.into(), truth),
        _ if !truth => Bound::UNKNOWN,
        Remainder::Empty => one_of(path, vec![prefix.into()], true),
        Remainder::Constrained if prefix.is_empty() => Bound::UNKNOWN,
        Remainder::Constrained => starts_with(path, prefix.into(), true).exact_if(false),
    }
}

/// `ARRAY_CONTAINS(path, needle, partial)`.
pub(super) fn array_contains(path: Path, needle: Value, partial: bool, truth: bool) -> Bound {
    let elements = [path.as_slice(), &[Step::AnyElement]].concat();
    let found = match needle {
        Value::Object(_) if partial => resembles(elements, &needle),
        _ => one_of(elements, vec![needle], true),
    };
    // To be false it must also be an array, which no filter can say.
    if truth {
        found
    } else {
        failing(&path, found).exact_if(false)
    }
}

/// That the text has all of the terms or, unless `needs_all`, any.
#[cfg(feature = "search")]
pub(super) fn has_terms(query: TextQuery, needs_all: bool, truth: bool) -> Bound {
    let is_text = || starts_with(query.path.clone(), "".into(), true);
    let has = |terms| {
        Bound::exact(Filter::Text(TextQuery {
            terms,
            ..query.clone()
        }))
    };
    let found = match needs_all {
        true if query.terms.is_empty() => is_text(),
        true => Bound::all(Term::required(&query.terms).map(|term| has(vec![term.clone()].into()))),
        false => has(query.terms.clone()),
    };
    if truth {
        found
    } else {
        Bound::all([is_text(), found.complement()])
    }
}

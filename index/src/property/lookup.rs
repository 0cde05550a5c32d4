//! Questions to an index, prepared as spans of terms.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use super::term::{END, NULL, Span, orient};
use super::{Composite, Direction, Path, Value};

/// A filter, prepared once and put to any number of indexes of the same policy.
///
/// Its path must be one that the policy [covers](super::Policy::covers). On a path through an
/// array it finds the rows in which some one element matches.
#[derive(Debug, Clone)]
pub struct Lookup {
    pub(super) column: Path,
    pub(super) spans: Vec<Span>,
    /// The directions of a composite index's paths. Empty for a single path.
    pub(super) directions: Vec<Direction>,
}

impl Lookup {
    pub(super) fn on_path(path: &Path, spans: Vec<Span>) -> Self {
        Self {
            column: path.clone(),
            spans,
            directions: Vec::new(),
        }
    }

    /// The rows with any value at `path`, containers included.
    pub fn defined(path: &Path) -> Self {
        Self::on_path(
            path,
            vec![Span {
                start: vec![NULL],
                end: vec![END],
                exact: true,
            }],
        )
    }

    /// The rows with `value` at `path`. Nothing equals [`Value::Undefined`].
    pub fn equal(path: &Path, value: Value<'_>) -> Self {
        if matches!(value, Value::Undefined) {
            return Self::on_path(path, Vec::new());
        }
        let exact = Span::around(value.term()).exact;
        Self::on_path(path, vec![Span::only(value.term(), exact)])
    }

    /// The rows with a string at `path` that begins with `prefix`.
    pub fn prefix(path: &Path, prefix: &str) -> Self {
        let around = Span::around(Value::String(prefix).term());
        Self::on_path(
            path,
            vec![if around.exact {
                Span::prefixed(around.start, true)
            } else {
                around
            }],
        )
    }

    /// The rows whose value at `path` has the type of the bounds and lies between them. Bounds of
    /// two types match nothing, and with neither bound this is [`defined`](Self::defined).
    pub fn range(path: &Path, lower: Bound<Value<'_>>, upper: Bound<Value<'_>>) -> Self {
        if matches!((lower, upper), (Unbounded, Unbounded)) {
            return Self::defined(path);
        }
        let spans = type_tags(lower, upper).map(|(low, high)| {
            let around = |value: Value<'_>| Span::around(value.term());
            let of_type = Span {
                start: vec![low],
                end: vec![high + 1],
                exact: true,
            };
            between(of_type, lower.map(around), upper.map(around))
        });
        Self::on_path(path, spans.unwrap_or_default())
    }

    /// The rows that have the values `equal` at the leading paths of `composite`, and at the next
    /// path a value between the bounds, as for [`range`](Self::range). With neither bound the next
    /// path may hold anything or be missing. Here [`Value::Undefined`] equals a missing value.
    pub fn composite(
        composite: &Composite,
        equal: &[Value<'_>],
        lower: Bound<Value<'_>>,
        upper: Bound<Value<'_>>,
    ) -> Self {
        let directions: Vec<_> = composite
            .paths()
            .iter()
            .map(|&(_, direction)| direction)
            .collect();
        let leading = composite_span(&directions, equal);
        let spans = if !leading.exact || matches!((lower, upper), (Unbounded, Unbounded)) {
            vec![leading]
        } else if let Some((&direction, (low, high))) =
            directions.get(equal.len()).zip(type_tags(lower, upper))
        {
            let (low, high, lower, upper) = match direction {
                Direction::Ascending => (low, high, lower, upper),
                Direction::Descending => (!high, !low, upper, lower),
            };
            let tagged = |tag: u8| [leading.start.as_slice(), &[tag]].concat();
            let around = |value| composite_span(&directions, &[equal, &[value]].concat());
            let of_type = Span {
                start: tagged(low),
                end: tagged(high + 1),
                exact: true,
            };
            between(of_type, lower.map(around), upper.map(around))
        } else {
            Vec::new()
        };
        Self {
            column: composite.column.clone(),
            spans,
            directions,
        }
    }
}

/// The terms of a composite index that begin with `values`.
pub(super) fn composite_span(directions: &[Direction], values: &[Value<'_>]) -> Span {
    let mut term = Vec::new();
    let exact = values.iter().zip(directions).all(|(value, &direction)| {
        let start = term.len();
        let exact = value.put_part(&mut term);
        orient(&mut term, start, direction);
        exact
    });
    Span::prefixed(term, exact)
}

/// The tags of the one type that the bounds have. Nothing compares with undefined.
fn type_tags(lower: Bound<Value<'_>>, upper: Bound<Value<'_>>) -> Option<(u8, u8)> {
    let mut types = [lower, upper].into_iter().filter_map(|bound| match bound {
        Included(value) | Excluded(value) => Some(value.type_tags()),
        Unbounded => None,
    });
    let first = types.next()?;
    (first.0 >= NULL && types.all(|other| other == first)).then_some(first)
}

/// Narrows `outer` to the bounds. Terms that cannot be ordered against a bound get their own span.
fn between(mut outer: Span, lower: Bound<Span>, upper: Bound<Span>) -> Vec<Span> {
    let mut inner = outer.clone();
    let mut spans = Vec::new();
    match lower {
        Unbounded => {}
        Included(at) if at.exact => (outer.start, inner.start) = (at.start.clone(), at.start),
        Excluded(at) if at.exact => (outer.start, inner.start) = (at.end.clone(), at.end),
        Included(at) | Excluded(at) => {
            (outer.start, inner.start) = (at.start.clone(), at.end.clone());
            spans.push(at);
        }
    }
    match upper {
        Unbounded => {}
        Included(at) if at.exact => (outer.end, inner.end) = (at.end.clone(), at.end),
        Excluded(at) if at.exact => (outer.end, inner.end) = (at.start.clone(), at.start),
        Included(at) | Excluded(at) => {
            (outer.end, inner.end) = (at.end.clone(), at.start.clone());
            spans.retain(|lower| lower.start != at.start);
            spans.push(at);
        }
    }
    spans.push(inner);
    spans
        .into_iter()
        .map(|span| span.within(&outer))
        .filter(|span| span.start < span.end)
        .collect()
}

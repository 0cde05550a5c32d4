//! The conditions that a planner can look up.

use std::sync::Arc;

use lumbung_json::{Path, Step, Value};

use crate::error::Result;
use crate::eval::Evaluator;
#[cfg(feature = "search")]
use crate::eval::TextQuery;
use crate::item::Item;
use crate::operators::Comparison;

/// A condition on an item. It is plainly true or false; the rules for undefined are worked in.
///
/// A condition with a path holds if *some* value at that path meets it. Two paths with
/// [`Step::AnyElement`] are independent: different elements may meet them. Every value here is a
/// finite scalar. Treating any part that is not under a `Not` as true gives more items, never fewer.
#[derive(Clone, Debug, PartialEq)]
pub enum Filter {
    /// Every item. Only ever the whole filter.
    All,
    /// No item. Only ever the whole filter.
    Nothing,
    /// Nothing is known, so any item may match. Only ever the whole filter.
    Unknown,
    /// All of two or more conditions, none of them an `And`.
    And(Vec<Filter>),
    /// Any of two or more conditions, none of them an `Or`.
    Or(Vec<Filter>),
    /// The items that do not meet the condition, those that lack its paths included. Subtract
    /// only an exact answer to it.
    Not(Box<Filter>),
    /// The value at the path has the type of `value`, and compares so with it.
    Compare {
        /// Where the left side is.
        path: Path,
        /// The operator.
        comparison: Comparison,
        /// The right side.
        value: Value,
    },
    /// The value at the path equals one of several.
    In {
        /// Where the value is.
        path: Path,
        /// Two or more values, sorted and different.
        values: Vec<Value>,
    },
    /// The value at the path is a string that begins with `prefix`, minding case.
    StartsWith {
        /// Where the string is.
        path: Path,
        /// Its beginning; it may be empty.
        prefix: Arc<str>,
    },
    /// There is a value of any type at the path, be it an empty array or object.
    Defined(Path),
    /// The text at a path without arrays has any of the terms.
    #[cfg(feature = "search")]
    Text(TextQuery),
}

impl Filter {
    /// Whether the filter can hold only for an item that has a value at `prefix`.
    pub(super) fn requires(&self, prefix: &[Step]) -> bool {
        match self {
            Self::Nothing => true,
            Self::All | Self::Unknown | Self::Not(_) => false,
            Self::And(parts) => parts.iter().any(|part| part.requires(prefix)),
            Self::Or(parts) => parts.iter().all(|part| part.requires(prefix)),
            Self::Compare { path, .. }
            | Self::In { path, .. }
            | Self::StartsWith { path, .. }
            | Self::Defined(path) => path.starts_with(prefix),
            #[cfg(feature = "search")]
            Self::Text(query) => query.path.starts_with(prefix),
        }
    }

    /// Whether the item meets the filter. [`Filter::Unknown`] lets every item through.
    pub fn matches(&self, evaluator: &mut Evaluator<'_>, item: &dyn Item) -> Result<bool> {
        match self {
            Self::All | Self::Unknown => Ok(true),
            Self::Nothing => Ok(false),
            Self::And(parts) => Ok(!any_is(false, evaluator, item, parts)?),
            Self::Or(parts) => any_is(true, evaluator, item, parts),
            Self::Not(inner) => Ok(!inner.matches(evaluator, item)?),
            Self::Compare {
                path,
                comparison,
                value,
            } => any_value(evaluator, item, path, &|found| {
                comparison.apply(found, value) == Some(true)
            }),
            Self::In { path, values } => any_value(evaluator, item, path, &|found| {
                values.binary_search(found).is_ok()
            }),
            Self::StartsWith { path, prefix } => any_value(evaluator, item, path, &|found| {
                found
                    .as_str()
                    .is_some_and(|text| text.starts_with(&**prefix))
            }),
            Self::Defined(path) => any_value(evaluator, item, path, &Value::is_defined),
            #[cfg(feature = "search")]
            Self::Text(query) => evaluator.has_any_term(query, item),
        }
    }
}

fn any_is(
    truth: bool,
    evaluator: &mut Evaluator<'_>,
    item: &dyn Item,
    parts: &[Filter],
) -> Result<bool> {
    for part in parts {
        if part.matches(evaluator, item)? == truth {
            return Ok(true);
        }
    }
    Ok(false)
}

fn any_value(
    evaluator: &mut Evaluator<'_>,
    item: &dyn Item,
    path: &[Step],
    test: &Test<'_>,
) -> Result<bool> {
    let fixed = path.iter().take_while(|step| **step != Step::AnyElement);
    let (head, rest) = path.split_at(fixed.count());
    Ok(any_within(&evaluator.value_at(item, head)?, rest, test))
}

type Test<'t> = dyn Fn(&Value) -> bool + 't;

fn any_within(value: &Value, path: &[Step], test: &Test<'_>) -> bool {
    let passes = |rest| move |inner| any_within(inner, rest, test);
    match path.split_first() {
        None => test(value),
        Some((Step::AnyElement, rest)) => value.as_array().into_iter().flatten().any(passes(rest)),
        Some((step, rest)) => value.step(step).is_some_and(passes(rest)),
    }
}

/// A filter that lets through every item for which some condition can hold.
pub(super) struct Bound {
    pub(super) filter: Filter,
    /// Whether it lets through no others.
    pub(super) exact: bool,
}

impl Bound {
    pub(super) const UNKNOWN: Self = Self {
        filter: Filter::Unknown,
        exact: false,
    };

    pub(super) fn exact(filter: Filter) -> Self {
        Self {
            filter,
            exact: true,
        }
    }

    pub(super) fn constant(holds: bool) -> Self {
        Self::exact(if holds { Filter::All } else { Filter::Nothing })
    }

    pub(super) fn exact_if(self, condition: bool) -> Self {
        match self.filter {
            Filter::Nothing => Self::constant(false),
            Filter::All if !condition => Self::UNKNOWN,
            filter => Self {
                filter,
                exact: self.exact && condition,
            },
        }
    }

    pub(super) fn complement(self) -> Self {
        match self.filter {
            _ if !self.exact => Self::UNKNOWN,
            Filter::All => Self::constant(false),
            Filter::Nothing => Self::constant(true),
            Filter::Not(inner) => Self::exact(*inner),
            filter => Self::exact(Filter::Not(Box::new(filter))),
        }
    }

    pub(super) fn all(bounds: impl IntoIterator<Item = Self>) -> Self {
        let (mut parts, mut exact) = (Vec::new(), true);
        for bound in bounds {
            exact &= bound.exact;
            match bound.filter {
                Filter::Nothing => return Self::constant(false),
                Filter::All | Filter::Unknown => {}
                Filter::And(inner) => parts.extend(inner),
                part => parts.push(part),
            }
        }
        Self::exact(join(parts, Filter::And).unwrap_or(Filter::All)).exact_if(exact)
    }

    pub(super) fn any(bounds: impl IntoIterator<Item = Self>) -> Self {
        let (mut parts, mut exact) = (Vec::new(), true);
        for bound in bounds {
            exact &= bound.exact;
            match bound.filter {
                Filter::All | Filter::Unknown => return bound,
                Filter::Nothing => {}
                Filter::Or(inner) => parts.extend(inner),
                part => parts.push(part),
            }
        }
        Self::exact(join(parts, Filter::Or).unwrap_or(Filter::Nothing)).exact_if(exact)
    }
}

fn join(mut parts: Vec<Filter>, node: fn(Vec<Filter>) -> Filter) -> Option<Filter> {
    if parts.len() > 1 {
        Some(node(parts))
    } else {
        parts.pop()
    }
}

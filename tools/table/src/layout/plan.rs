//! Finds the items that a filter may pass: by a scan of a range of ids, or by a logical plan.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lumbung::plan::{Comparison, Expr, Select};

use super::item::{
    ID_MEMBER, PARTITION_KEY_MEMBER, TYPE_MEMBER, VALUE_MEMBER, member_name, ticks_text,
};
use crate::filter::{Filter, Operator, Test};
use crate::model::{EdmType, Key, PARTITION_KEY, ROW_KEY, SPECIAL_DOUBLES, TIMESTAMP, Value};

/// Rows of one partition, which need no index.
pub(crate) struct RowRange<'a> {
    pub(crate) partition: &'a str,
    pub(crate) rows: (Bound<&'a str>, Bound<&'a str>),
}

impl<'a> RowRange<'a> {
    /// The entities from `first` on that pass `filter`, if that says no more than a range can.
    pub(crate) fn of(filter: &'a Filter, first: Option<&'a Key>) -> Option<Self> {
        // The flags order two bounds on one row: the start that excludes it, and the end that includes it, are higher.
        let (mut partition, mut starts, mut ends) = (None, Vec::new(), Vec::new());
        for part in filter.conjuncts() {
            let Filter::Test(test) = part else {
                return None;
            };
            let Value::String(text) = &test.literal else {
                return None;
            };
            let (text, operator) = (text.as_str(), test.operator);
            match (test.property.as_str(), operator) {
                (PARTITION_KEY, Operator::Eq) if partition.is_none() => partition = Some(text),
                (ROW_KEY, Operator::Gt | Operator::Ge) => {
                    starts.push((text, operator == Operator::Gt))
                }
                (ROW_KEY, Operator::Lt | Operator::Le) => {
                    ends.push((text, operator == Operator::Le))
                }
                (ROW_KEY, Operator::Eq) => {
                    starts.push((text, false));
                    ends.push((text, true));
                }
                _ => return None,
            }
        }
        // A longer key is no entity's, and the store would refuse it.
        let partition = partition.filter(|text| text.len() <= Key::PARTITION_BYTES_MAX)?;
        if let Some(first) = first {
            starts.push((first.partition == partition).then_some((&*first.row, false))?);
        }
        let bound = |row, is_included| {
            if is_included {
                Included(row)
            } else {
                Excluded(row)
            }
        };
        let start =
            (starts.into_iter().max()).map_or(Unbounded, |(row, is_higher)| bound(row, !is_higher));
        let end =
            (ends.into_iter().min()).map_or(Unbounded, |(row, is_higher)| bound(row, is_higher));
        Some(Self {
            partition,
            rows: (start, end),
        })
    }
}

/// A query for the items that a filter may pass, in the order of their keys.
pub(crate) struct Plan {
    pub(crate) select: Select,
    /// Whether they all do pass. The index knows a timestamp only to the second, and has no order
    /// of binary values.
    pub(crate) is_exact: bool,
}

impl Plan {
    pub(crate) fn of(filter: &Filter) -> Self {
        let mut planner = Planner { is_exact: true };
        let select = Select::items()
            .filter(planner.condition(filter, true, &[]))
            .order_by(Expr::property(PARTITION_KEY_MEMBER))
            .order_by(Expr::property(ID_MEMBER));
        Self {
            select,
            is_exact: planner.is_exact,
        }
    }
}

struct Planner {
    is_exact: bool,
}

impl Planner {
    /// True at least wherever `filter` comes to `truth` and its `siblings` hold.
    ///
    /// A negation is pushed down to the tests, since in a plan that of a missing property is undefined.
    fn condition(&mut self, filter: &Filter, truth: bool, siblings: &[Filter]) -> Expr {
        match filter {
            Filter::Not(inner) => self.condition(inner, !truth, &[]),
            Filter::And(parts) | Filter::Or(parts) => {
                let needs_all = matches!(filter, Filter::And(_)) == truth;
                let siblings = if needs_all && truth { &parts[..] } else { &[] };
                let each = (parts.iter()).map(|part| self.condition(part, truth, siblings));
                (each.reduce(if needs_all { Expr::and } else { Expr::or }))
                    .unwrap_or_else(|| Expr::value(needs_all))
            }
            Filter::Test(test) => self.test(test, truth, siblings),
        }
    }

    fn test(&mut self, test: &Test, truth: bool, siblings: &[Filter]) -> Expr {
        // Every entity has these three, and with one type.
        let operator = if truth {
            test.operator
        } else {
            test.operator.opposite()
        };
        let key = |member, text: &str| compare(Expr::property(member), operator, Expr::value(text));
        match (test.property.as_str(), &test.literal) {
            (PARTITION_KEY, Value::String(text)) => key(PARTITION_KEY_MEMBER, text),
            (ROW_KEY, Value::String(text)) => key(ID_MEMBER, text),
            (TIMESTAMP, Value::DateTime(time)) => {
                self.is_exact = false;
                let operator = match operator {
                    Operator::Ne => return Expr::value(true),
                    Operator::Lt => Operator::Le,
                    Operator::Gt => Operator::Ge,
                    inclusive => inclusive,
                };
                compare(
                    Expr::property("_ts"),
                    operator,
                    Expr::value(time.unix_seconds()),
                )
            }
            (PARTITION_KEY | ROW_KEY | TIMESTAMP, _) => Expr::value(!truth),
            (_, Value::Binary(_)) if !matches!(operator, Operator::Eq | Operator::Ne) => {
                self.is_exact = false;
                if truth {
                    has_type_of(test)
                } else {
                    Expr::value(true)
                }
            }
            _ if truth => passes(test, siblings),
            _ => fails(test),
        }
    }
}

fn passes(test: &Test, siblings: &[Filter]) -> Expr {
    let compared = compare_value(test);
    // No other type is stored as a number, or as a boolean.
    let implies_type = test.literal.is_number() || matches!(test.literal, Value::Boolean(_));
    if test.operator == Operator::Ne || !implies_type {
        return has_type_of(test).and(compared);
    }
    // Leaving out the infinity that a range's other end refuses keeps the range one lookup.
    let is_allowed = |special: &Value| {
        siblings.iter().all(|sibling| match sibling {
            Filter::Test(other) if other.property == test.property => other.accepts(special),
            _ => true,
        })
    };
    let specials = special_doubles(test, |special| test.accepts(special) && is_allowed(special));
    specials.fold(compared, Expr::or)
}

fn fails(test: &Test) -> Expr {
    let is_missing = !stored(test, TYPE_MEMBER).is_defined();
    let fails = is_missing.or(!has_type_of(test)).or(!compare_value(test));
    let specials = special_doubles(test, |special| {
        test.literal.is_number() && !test.accepts(special)
    });
    specials.fold(fails, Expr::or)
}

/// For each double that is stored as a string and that `is_wanted`: whether the property is that.
fn special_doubles(test: &Test, is_wanted: impl Fn(&Value) -> bool) -> impl Iterator<Item = Expr> {
    let wanted =
        (SPECIAL_DOUBLES.into_iter()).filter(move |(_, double)| is_wanted(&Value::Double(*double)));
    wanted.map(|(name, _)| {
        let has_name = compare(stored(test, VALUE_MEMBER), Operator::Eq, Expr::value(name));
        has_name.and(has_type(test, EdmType::Double))
    })
}

/// Whether the property has a type that compares with the literal's.
fn has_type_of(test: &Test) -> Expr {
    let own = test.literal.edm_type();
    let others =
        (EdmType::NUMBERS.into_iter()).filter(|other| test.literal.is_number() && *other != own);
    others.fold(has_type(test, own), |any, other| {
        any.or(has_type(test, other))
    })
}

fn has_type(test: &Test, edm_type: EdmType) -> Expr {
    compare(
        stored(test, TYPE_MEMBER),
        Operator::Eq,
        Expr::value(edm_type as i32),
    )
}

fn compare_value(test: &Test) -> Expr {
    let literal = match &test.literal {
        Value::Guid(guid) => Expr::value(guid.to_string()),
        Value::Double(double) => Expr::value(*double),
        Value::String(text) => Expr::value(text.as_str()),
        Value::Binary(bytes) => Expr::value(STANDARD.encode(bytes)),
        Value::Boolean(truth) => Expr::value(*truth),
        Value::DateTime(time) => Expr::value(ticks_text(*time)),
        Value::Int32(integer) => Expr::value(*integer),
        Value::Int64(integer) => Expr::value(*integer),
    };
    compare(stored(test, VALUE_MEMBER), test.operator, literal)
}

fn stored(test: &Test, member: &str) -> Expr {
    Expr::property(&member_name(&test.property)).member(member)
}

fn compare(left: Expr, operator: Operator, right: Expr) -> Expr {
    let comparison = match operator {
        Operator::Eq => Comparison::Equal,
        Operator::Ne => return !left.compare(Comparison::Equal, right),
        Operator::Lt => Comparison::Less,
        Operator::Le => Comparison::LessOrEqual,
        Operator::Gt => Comparison::Greater,
        Operator::Ge => Comparison::GreaterOrEqual,
    };
    left.compare(comparison, right)
}

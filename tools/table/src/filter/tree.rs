//! A parsed filter, and whether an entity passes it.

use std::borrow::Cow;
use std::cmp::Ordering::{Equal, Greater, Less};

use crate::model::Value;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Filter {
    Test(Test),
    /// With no parts, it is true.
    And(Vec<Filter>),
    /// With no parts, it is false.
    Or(Vec<Filter>),
    Not(Box<Filter>),
}

/// A property against a literal. It is false where the property is missing, or of another type.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Test {
    pub(crate) property: String,
    pub(crate) operator: Operator,
    pub(crate) literal: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Filter {
    pub(crate) fn constant(truth: bool) -> Self {
        match truth {
            true => Self::And(Vec::new()),
            false => Self::Or(Vec::new()),
        }
    }

    pub(crate) fn test(property: &str, operator: Operator, literal: Value) -> Self {
        Self::Test(Test {
            property: property.into(),
            operator,
            literal,
        })
    }

    pub(crate) fn and(self, other: Self) -> Self {
        let mut parts = self.into_conjuncts();
        parts.extend(other.into_conjuncts());
        Self::And(parts)
    }

    pub(crate) fn or(self, other: Self) -> Self {
        let mut parts = self.into_alternatives();
        parts.extend(other.into_alternatives());
        Self::Or(parts)
    }

    /// The parts that must all hold.
    pub(crate) fn conjuncts(&self) -> &[Self] {
        match self {
            Self::And(parts) => parts,
            other => std::slice::from_ref(other),
        }
    }

    /// Whether it holds for the thing whose properties `get` gives by name.
    pub(crate) fn matches<'v>(&self, get: &impl Fn(&str) -> Option<Cow<'v, Value>>) -> bool {
        match self {
            Self::Test(test) => get(&test.property).is_some_and(|value| test.accepts(&value)),
            Self::And(parts) => parts.iter().all(|part| part.matches(get)),
            Self::Or(parts) => parts.iter().any(|part| part.matches(get)),
            Self::Not(inner) => !inner.matches(get),
        }
    }

    fn into_conjuncts(self) -> Vec<Self> {
        match self {
            Self::And(parts) => parts,
            other => vec![other],
        }
    }

    fn into_alternatives(self) -> Vec<Self> {
        match self {
            Self::Or(parts) => parts,
            other => vec![other],
        }
    }
}

impl Test {
    pub(crate) fn accepts(&self, value: &Value) -> bool {
        self.operator.holds(value, &self.literal)
    }
}

impl Operator {
    pub(super) fn holds(self, left: &Value, right: &Value) -> bool {
        match (self, left.compare(right)) {
            (Self::Eq | Self::Le | Self::Ge, Some(Equal)) => true,
            (Self::Ne | Self::Lt | Self::Le, Some(Less)) => true,
            (Self::Ne | Self::Gt | Self::Ge, Some(Greater)) => true,
            // NaN differs from every number.
            (Self::Ne, None) => left.is_number() && right.is_number(),
            _ => false,
        }
    }

    /// The one that means the same with its sides swapped.
    pub(super) fn mirrored(self) -> Self {
        match self {
            Self::Eq | Self::Ne => self,
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
        }
    }

    /// The one that holds where this one does not, between values that have an order.
    pub(crate) fn opposite(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt => Self::Ge,
            Self::Le => Self::Gt,
            Self::Gt => Self::Le,
            Self::Ge => Self::Lt,
        }
    }
}

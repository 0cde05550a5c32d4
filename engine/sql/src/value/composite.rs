//! Arrays and objects. Each knows its size and depth, so that limits cost nothing to check.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use super::Value;

/// What a value would amount to if none of its parts were shared.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Measure {
    pub(crate) bytes: usize,
    pub(crate) depth: usize,
    /// Whether it is free of NaN and infinities.
    pub(crate) finite: bool,
}

impl Measure {
    const EMPTY: Self = Self {
        bytes: size_of::<Value>() + 64,
        depth: 1,
        finite: true,
    };

    fn holding(self, part: &Value, name_bytes: usize) -> Self {
        let part = part.measure();
        Self {
            bytes: self
                .bytes
                .saturating_add(part.bytes)
                .saturating_add(name_bytes),
            depth: self.depth.max(part.depth + 1),
            finite: self.finite && part.finite,
        }
    }
}

/// An array: a shared slice of defined values. Collecting one leaves undefined values out.
#[derive(Clone, Debug)]
pub struct Array(Arc<(Vec<Value>, Measure)>);

impl Array {
    pub(super) fn measure(&self) -> Measure {
        self.0.1
    }
}

impl FromIterator<Value> for Array {
    fn from_iter<I: IntoIterator<Item = Value>>(elements: I) -> Self {
        let elements: Vec<_> = elements.into_iter().filter(Value::is_defined).collect();
        let measure = elements
            .iter()
            .fold(Measure::EMPTY, |sum, part| sum.holding(part, 0));
        Self(Arc::new((elements, measure)))
    }
}

impl Deref for Array {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0.0
    }
}

type Member = (Arc<str>, Value);

/// An object: a shared slice of members in their order, which comparisons ignore.
///
/// Collecting one leaves undefined values out, and keeps the last of members with one name.
#[derive(Clone, Debug)]
pub struct Object(Arc<(Vec<Member>, Measure)>);

impl Object {
    /// The value of a member.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.iter()
            .find(|member| *member.0 == *name)
            .map(|member| &member.1)
    }

    /// Builds an object from members whose names are known to differ.
    pub(crate) fn from_unique(mut members: Vec<Member>) -> Self {
        members.retain(|member| member.1.is_defined());
        let measure = members.iter().fold(Measure::EMPTY, |sum, (name, value)| {
            sum.holding(value, size_of::<Arc<str>>() + name.len())
        });
        Self(Arc::new((members, measure)))
    }

    pub(super) fn measure(&self) -> Measure {
        self.0.1
    }

    pub(crate) fn by_name(&self) -> Vec<&Member> {
        let mut members: Vec<_> = self.iter().collect();
        members.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        members
    }

    pub(super) fn compare(&self, other: &Self) -> Ordering {
        self.len()
            .cmp(&other.len())
            .then_with(|| self.by_name().cmp(&other.by_name()))
    }
}

impl FromIterator<Member> for Object {
    fn from_iter<I: IntoIterator<Item = Member>>(members: I) -> Self {
        let mut members: Vec<_> = members.into_iter().collect();
        let mut seen = HashSet::with_capacity(members.len());
        for (name, value) in members.iter_mut().rev() {
            if !seen.insert(&**name) {
                *value = Value::Undefined;
            }
        }
        Self::from_unique(members)
    }
}

impl Deref for Object {
    type Target = [Member];

    fn deref(&self) -> &[Member] {
        &self.0.0
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.rank().hash(state);
        match self {
            Self::Undefined | Self::Null => {}
            Self::Bool(truth) => truth.hash(state),
            Self::Number(number) => number.hash(state),
            Self::String(text) => text.hash(state),
            Self::Array(array) => array.deref().hash(state),
            Self::Object(object) => object.by_name().hash(state),
        }
    }
}

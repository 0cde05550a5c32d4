//! Paths into an item.

use std::sync::Arc;

use crate::value::Value;

/// The steps from an item to values inside it. Never empty in what this crate reports.
pub type Path = Vec<Step>;

/// One step of a [`Path`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    /// A member of an object. As a first step it may name a system or computed property.
    Member(Arc<str>),
    /// The element at a position in an array.
    Element(usize),
    /// Every element of an array. Only filters have this step.
    AnyElement,
}

impl Step {
    /// The step that `base[key]` takes.
    pub(crate) fn for_key(key: &Value) -> Option<Self> {
        match key {
            Value::String(name) => Some(Self::Member(Arc::clone(name))),
            _ => key.as_usize().map(Self::Element),
        }
    }

    pub(crate) fn take<'v>(&self, from: &'v Value) -> Option<&'v Value> {
        match self {
            Self::Member(name) => from.as_object()?.get(name),
            Self::Element(position) => from.as_array()?.get(*position),
            Self::AnyElement => None,
        }
    }
}

/// The value that `steps` lead to.
pub(crate) fn follow(from: &Value, steps: &[Step]) -> Value {
    steps
        .iter()
        .try_fold(from, |value, step| step.take(value))
        .cloned()
        .unwrap_or_default()
}

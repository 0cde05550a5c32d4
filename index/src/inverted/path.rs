//! How the index names its columns.

use std::fmt;

use lumbung_json::{Path, Step, display_path};

// The index holds a step as its label: a member's name, or bytes that UTF-8 cannot contain.
pub(super) const ELEMENT: &[u8] = &[0xFF];
pub(super) const COMPOSITE: u8 = 0xFE;

/// One column holds all elements of an array, whatever their position.
pub(super) fn label(step: &Step) -> &[u8] {
    match step {
        Step::Member(name) => name.as_bytes(),
        Step::Element(_) | Step::AnyElement => ELEMENT,
    }
}

/// `None` for a label that stands for no step.
pub(super) fn step_of(label: &[u8]) -> Option<Step> {
    match label {
        ELEMENT => Some(Step::AnyElement),
        name => str::from_utf8(name).ok().map(Step::from),
    }
}

/// What a column holds the terms of.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ColumnName {
    /// The values at a path.
    Path(Path),
    /// The composite index with this number.
    Composite(u8),
}

impl ColumnName {
    /// Follows its labels down a path trie.
    pub(super) fn descend<T, E>(
        &self,
        root: T,
        mut child: impl FnMut(T, &[u8]) -> Result<Option<T>, E>,
    ) -> Result<Option<T>, E> {
        match self {
            Self::Path(path) => path.iter().try_fold(Some(root), |parent, step| {
                parent.map_or(Ok(None), |parent| child(parent, label(step)))
            }),
            Self::Composite(number) => child(root, &[COMPOSITE, *number]),
        }
    }
}

impl fmt::Display for ColumnName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => display_path(path).fmt(f),
            Self::Composite(number) => write!(f, "(composite {number})"),
        }
    }
}

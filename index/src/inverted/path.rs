//! How an indexing policy spells paths, and how the index names its columns.

use std::fmt;

use lumbung_json::{Node, Path, Step, Value, display_path};

/// Deeper than any item that Cosmos DB accepts, and shallow enough to recurse over.
pub(super) const DEPTH_MAX: usize = 200;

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

/// Reads an included or excluded path, and whether it takes in the subtree.
pub(super) fn parse_rule(text: &str) -> Result<(Path, bool), &'static str> {
    match (text.strip_suffix("/*"), text.strip_suffix("/?")) {
        _ if text == "/" => Ok((Path::new(), true)),
        (Some(stem), _) => Ok((parse_path(stem)?, true)),
        (_, Some(stem)) if !stem.is_empty() => Ok((parse_path(stem)?, false)),
        _ => Err("it must end in /* or, after a name, in /?"),
    }
}

/// Reads `/a/"b c"/[]`, or says what is wrong with it.
pub(crate) fn parse_path(mut text: &str) -> Result<Path, &'static str> {
    let mut path = Path::new();
    while !text.is_empty() {
        if path.len() == DEPTH_MAX {
            return Err("it is nested too deeply");
        }
        text = text
            .strip_prefix('/')
            .ok_or("each step must start with /")?;
        let name = text.split_once('/').map_or(text, |(name, _)| name);
        let (step, length) = match name {
            "" => return Err("a step is empty"),
            "[]" => (Step::AnyElement, name.len()),
            _ if name.starts_with('"') => match Node::new(text.as_bytes()).read_at(&[]) {
                Ok((Value::String(name), length)) => (Step::Member(name), length),
                _ => return Err("a quoted name is not a valid JSON string"),
            },
            _ if name.contains(['*', '?', '"', '[', ']']) => {
                return Err("a name with *, ?, [, ] or \" in it needs double quotes");
            }
            _ => (name.into(), name.len()),
        };
        path.push(step);
        text = text.split_at(length).1;
    }
    Ok(path)
}

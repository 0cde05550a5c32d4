//! Paths into an item, and their spelling in an indexing policy.

use std::fmt;

/// Deeper than any item that Cosmos DB accepts, and shallow enough to recurse over.
pub(super) const DEPTH_MAX: usize = 200;

// A step is held as its label: a member's name, or bytes that UTF-8 cannot contain.
pub(super) const ELEMENT: &[u8] = &[0xFF];
const COMPOSITE: u8 = 0xFE;

/// One step of a [`Path`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step<'a> {
    /// The member of an object that has this name.
    Member(&'a str),
    /// Any element of an array.
    Element,
}

/// A place in an item. It displays as a policy spells it: `/tags/[]/"first name"`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path {
    pub(super) labels: Vec<Box<[u8]>>,
}

impl Path {
    /// The item itself.
    pub fn root() -> Self {
        Self::default()
    }

    /// The member `name` of the object at this path.
    #[must_use]
    pub fn member(self, name: &str) -> Self {
        self.child(name.as_bytes())
    }

    /// Any element of the array at this path.
    #[must_use]
    pub fn element(self) -> Self {
        self.child(ELEMENT)
    }

    /// Where the terms of a policy's composite index are kept.
    pub(super) fn of_composite(number: u8) -> Self {
        Self::root().child(&[COMPOSITE, number])
    }

    pub(super) fn child(mut self, label: &[u8]) -> Self {
        self.labels.push(label.into());
        self
    }

    pub(super) fn has_element(&self) -> bool {
        self.labels.iter().any(|label| **label == *ELEMENT)
    }

    /// Reads an included or excluded path, and whether it takes in the subtree.
    pub(super) fn parse_rule(text: &str) -> Result<(Self, bool), &'static str> {
        match (text.strip_suffix("/*"), text.strip_suffix("/?")) {
            _ if text == "/" => Ok((Self::root(), true)),
            (Some(stem), _) => Ok((Self::parse(stem)?, true)),
            (_, Some(stem)) if !stem.is_empty() => Ok((Self::parse(stem)?, false)),
            _ => Err("it must end in /* or, after a name, in /?"),
        }
    }

    /// Reads `/a/"b c"/[]`, or says what is wrong with it.
    pub(super) fn parse(mut text: &str) -> Result<Self, &'static str> {
        let mut path = Self::root();
        while !text.is_empty() {
            if path.labels.len() == DEPTH_MAX {
                return Err("it is nested too deeply");
            }
            text = text
                .strip_prefix('/')
                .ok_or("each step must start with /")?;
            if text.starts_with('"') {
                let mut json = jiter::Jiter::new(text.as_bytes());
                path = path.member(json.next_str().map_err(|_| "a quoted name is malformed")?);
                text = text.get(json.current_index()..).unwrap_or_default();
                continue;
            }
            let (name, rest) = text.split_at(text.find('/').unwrap_or(text.len()));
            path = match name {
                "[]" => path.element(),
                "" => return Err("a step is empty"),
                _ if name.contains(['*', '?', '"', '[', ']']) => {
                    return Err("a name with *, ?, [, ] or \" in it needs double quotes");
                }
                _ => path.member(name),
            };
            text = rest;
        }
        Ok(path)
    }
}

impl<'a> FromIterator<Step<'a>> for Path {
    fn from_iter<I: IntoIterator<Item = Step<'a>>>(steps: I) -> Self {
        steps
            .into_iter()
            .fold(Self::root(), |path, step| match step {
                Step::Member(name) => path.member(name),
                Step::Element => path.element(),
            })
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.labels.is_empty() {
            return f.write_str("/");
        }
        let is_plain = |name: &[u8]| name.iter().all(|&c| c.is_ascii_alphanumeric() || c == b'_');
        self.labels.iter().try_for_each(|label| match &**label {
            ELEMENT => f.write_str("/[]"),
            [COMPOSITE, number] => write!(f, "(composite {number})"),
            name @ [_, ..] if is_plain(name) => write!(f, "/{}", name.escape_ascii()),
            name => write!(
                f,
                "/{}",
                serde_json::Value::from(String::from_utf8_lossy(name))
            ),
        })
    }
}

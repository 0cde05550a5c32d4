//! Paths that name one property of an item.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, excerpt};
use crate::limits::NESTING_MAX;

/// The path of a partition key or a unique key, such as `/address/city`.
///
/// A segment in `"` or `'` is taken literally, so it may hold `/`, `*` or outer blanks.
/// Two paths are equal if they name the same property.
///
/// ```
/// # use lumbung_index::Path;
/// let path = Path::parse(r#"/rates/"km/h""#)?;
/// assert_eq!(path.segments(), ["rates", "km/h"]);
/// # Ok::<(), lumbung_index::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Path {
    text: String,
    segments: Vec<String>,
}

impl Path {
    /// Reads a path. Wildcards and array positions are refused.
    pub fn parse(text: &str) -> Result<Self> {
        let segments = split(text).map_err(|reason| Error::InvalidPath {
            path: excerpt(text),
            reason,
        })?;
        let text = text.to_owned();
        Ok(Self { text, segments })
    }

    /// The member names from the item's top level down. There is at least one.
    pub fn segments(&self) -> &[String] {
        &self.segments
    }

    /// The text as written.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

fn split(text: &str) -> Result<Vec<String>, &'static str> {
    let mut rest = text.strip_prefix('/').ok_or("start it with '/'")?;
    let mut segments = Vec::new();
    while segments.len() < NESTING_MAX {
        let (segment, after) = match rest.chars().next() {
            Some(quote @ ('"' | '\'')) => take_quoted(rest.split_at(1).1, quote)?,
            _ => take_plain(rest)?,
        };
        segments.push(segment.to_owned());
        if matches!(after, "" | "/") {
            return Ok(segments);
        }
        rest = after
            .strip_prefix('/')
            .ok_or("put a '/' after the closing quote")?;
    }
    Err("it is deeper than an item may nest; shorten it")
}

/// As in Cosmos DB's clients, a backslash hides a quote and stays part of the name.
fn take_quoted(text: &str, quote: char) -> Result<(&str, &str), &'static str> {
    text.match_indices(quote)
        .map(|(at, _)| (text.split_at(at).0, text.split_at(at + 1).1))
        .find(|(name, _)| !name.ends_with('\\'))
        .ok_or("a quote is left open; close it")
}

fn take_plain(text: &str) -> Result<(&str, &str), &'static str> {
    let (name, after) = text.split_at(text.find('/').unwrap_or(text.len()));
    match name.trim() {
        "" => Err("a segment is empty; name a property after each '/'"),
        name if name.contains(['*', '?', '[', ']']) => {
            Err("wildcards and array positions are not allowed; quote a name that holds * ? [ or ]")
        }
        name => Ok((name, after)),
    }
}

impl PartialEq for Path {
    fn eq(&self, other: &Self) -> bool {
        self.segments == other.segments
    }
}

impl Eq for Path {}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl FromStr for Path {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl TryFrom<String> for Path {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Self::parse(&text)
    }
}

impl From<Path> for String {
    fn from(path: Path) -> Self {
        path.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_may_be_nested_quoted_or_padded() {
        let text = r#"/ a /"b/*"/'é"'/"#;
        let path = Path::parse(text).unwrap();
        assert_eq!(path.segments(), ["a", "b/*", "é\""]);
        assert_eq!(path.to_string(), text);
        let json = serde_json::to_string(&path).unwrap();
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
        assert_eq!(serde_json::from_str::<Path>(&json).unwrap(), path);
    }

    #[test]
    fn malformed_paths_and_wildcards_are_refused() {
        let deep = "/a".repeat(NESTING_MAX + 1);
        for text in [
            "", "a", "/", "/a//b", "/a/*", "/a/?", "/a/[]/b", "/\"a", "/\"a\"b", &deep,
        ] {
            assert!(Path::parse(text).is_err(), "{text}");
        }
    }
}

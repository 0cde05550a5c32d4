//! One streaming pass over an item, which gives a peer its keys and its index terms.

use std::ops::Range;

use anyhow::{Result, ensure};
use jiter::{Jiter, Peek};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Longer strings are indexed by their start, so that no peer stores a description twice.
const TERM_TEXT_BYTES_MAX: usize = 64;
const ROOT_PATH: u64 = 0;

#[derive(Default)]
pub struct Document {
    pub tenant: String,
    pub id: String,
    pub email: String,
    /// One term for each leaf, end to end: 4 bytes of its path's hash, a type and an ordered value.
    term_bytes: Vec<u8>,
    term_ranges: Vec<Range<usize>>,
}

impl Document {
    /// Validates all of `json`. The document has terms only if `indexed`.
    pub fn parse(json: &[u8], indexed: bool) -> Result<Self> {
        let mut document = Self::default();
        if indexed {
            document.term_bytes.reserve(1_024);
            document.term_ranges.reserve(32);
        }
        let mut parser = Jiter::new(json);
        let mut member = parser.next_object()?;
        while let Some(name) = member {
            let path = indexed.then(|| child_path(ROOT_PATH, name));
            let key = match name {
                "tenantId" => Some(&mut document.tenant),
                "id" => Some(&mut document.id),
                "email" => Some(&mut document.email),
                _ => None,
            };
            if let Some(key) = key {
                let text = parser.next_str()?;
                key.push_str(text);
                if let Some(path) = path {
                    document.push_text(path, text);
                }
            } else if let Some(path) = path {
                let peek = parser.peek()?;
                document.push_value(&mut parser, peek, path)?;
            } else {
                parser.next_skip()?;
            }
            member = parser.next_key()?;
        }
        parser.finish()?;
        ensure!(
            [&document.tenant, &document.id, &document.email]
                .iter()
                .all(|key| !key.is_empty()),
            "an item lacks its tenantId, id or email"
        );
        Ok(document)
    }

    pub fn terms(&self) -> impl Iterator<Item = &[u8]> {
        self.term_ranges
            .iter()
            .filter_map(|range| self.term_bytes.get(range.clone()))
    }

    /// The terms that `other` lacks. A replace touches only those.
    pub fn terms_not_in<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a [u8]> {
        let mut counterparts = other.terms();
        self.terms().filter(move |&term| {
            counterparts.next() != Some(term) && !other.terms().any(|theirs| theirs == term)
        })
    }

    fn push_value(&mut self, parser: &mut Jiter, peek: Peek, path: u64) -> Result<()> {
        match peek {
            Peek::Object => {
                let mut member = parser.known_object()?;
                while let Some(name) = member {
                    let path = child_path(path, name);
                    let peek = parser.peek()?;
                    self.push_value(parser, peek, path)?;
                    member = parser.next_key()?;
                }
            }
            Peek::Array => {
                let path = child_path(path, "[]");
                let mut element = parser.known_array()?;
                while let Some(peek) = element {
                    self.push_value(parser, peek, path)?;
                    element = parser.array_step()?;
                }
            }
            Peek::String => self.push_text(path, parser.known_str()?),
            Peek::Null => {
                parser.known_null()?;
                self.push_term(path, &[b"0"]);
            }
            Peek::True | Peek::False => {
                self.push_term(path, &[b"b", &[u8::from(parser.known_bool(peek)?)]]);
            }
            _ => {
                let bits = parser.known_float(peek)?.to_bits();
                let ordered = if bits >> 63 == 0 {
                    bits | 1 << 63
                } else {
                    !bits
                };
                self.push_term(path, &[b"n", &ordered.to_be_bytes()]);
            }
        }
        Ok(())
    }

    fn push_text(&mut self, path: u64, text: &str) {
        let text = text.as_bytes();
        self.push_term(
            path,
            &[b"s", text.get(..TERM_TEXT_BYTES_MAX).unwrap_or(text), b"\0"],
        );
    }

    fn push_term(&mut self, path: u64, parts: &[&[u8]]) {
        let start = self.term_bytes.len();
        self.term_bytes.extend((path as u32).to_be_bytes());
        for part in parts {
            self.term_bytes.extend_from_slice(part);
        }
        self.term_ranges.push(start..self.term_bytes.len());
    }
}

/// The term of the items with this `userId`.
pub fn user_term(user: &str) -> Vec<u8> {
    let mut document = Document::default();
    document.push_text(child_path(ROOT_PATH, "userId"), user);
    document.term_bytes
}

fn child_path(parent: u64, name: &str) -> u64 {
    xxh3_64_with_seed(name.as_bytes(), parent)
}

#[cfg(test)]
mod tests {
    use lumbung_benches::Items;

    use super::*;

    #[test]
    fn a_create_indexes_25_terms_and_a_replace_swaps_three() {
        let items = Items::new(1_000);
        let old = Document::parse(items.item(3).json.as_bytes(), true).unwrap();
        let new = Document::parse(items.revision(3, 1).json.as_bytes(), true).unwrap();
        assert_eq!(old.terms().count(), 25);
        assert_eq!(old.terms_not_in(&new).count(), 3);
        assert_eq!(new.terms_not_in(&old).count(), 3);
    }
}

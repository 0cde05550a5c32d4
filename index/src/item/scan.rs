//! The one pass over an item, which validates all of it and notes where the wanted values are.

use std::collections::HashSet;
use std::ops::Range;

use jiter::{Jiter, Peek};
use xxhash_rust::xxh3::xxh3_64;

use super::wanted::{Found, Node};
use crate::error::{Error, Result, excerpt};
use crate::limits::{NESTING_MAX, is_system_property};
use crate::number::Number;
use crate::prefetch::prefetch;

/// Up to this many names are compared as they come. An object with more has them sorted at its end.
const FEW_MEMBERS: usize = 64;
/// A number of no more bytes overflows a double only by its exponent.
const FINITE_DIGITS: usize = 308;

pub(super) struct Scan<'a> {
    text: &'a [u8],
    json: Jiter<'a>,
    /// The hashes of the member names of every open object, outermost first.
    names: Vec<u64>,
    pub(super) found: Found<'a>,
    /// The system properties, each with the comma before it.
    pub(super) dropped: Vec<Range<usize>>,
    pub(super) leaves: u32,
    /// The item's length without whitespace, and less than that if a name has an escape.
    pub(super) token_bytes: usize,
}

impl<'a> Scan<'a> {
    pub(super) fn new(text: &'a [u8]) -> Self {
        prefetch(text);
        Self {
            text,
            json: Jiter::new(text),
            names: Vec::with_capacity(FEW_MEMBERS),
            found: Found::default(),
            dropped: Vec::new(),
            leaves: 0,
            token_bytes: 0,
        }
    }

    pub(super) fn item(&mut self, wanted: &Node) -> Result<()> {
        let peek = self.json.peek()?;
        self.value(peek, Some(wanted), 0)?;
        self.json.finish()?;
        if peek != Peek::Object {
            let found = kind_of(self.text.trim_ascii_start());
            return Err(Error::NotAnObject { found });
        }
        Ok(())
    }

    /// `depth` counts the objects and arrays around the value.
    #[inline(always)]
    fn value(&mut self, peek: Peek, wanted: Option<&Node>, depth: usize) -> Result<()> {
        let offset = self.json.current_index();
        match peek {
            // Decoding, unlike skipping, checks UTF-8 and surrogate pairs.
            Peek::String => _ = self.json.known_str()?,
            Peek::Object | Peek::Array if depth == NESTING_MAX => {
                return Err(Error::NestedTooDeeply { offset });
            }
            Peek::Object => return self.object(wanted, depth + 1),
            Peek::Array => return self.array(depth + 1),
            Peek::Null => self.json.known_null()?,
            Peek::True | Peek::False => _ = self.json.known_bool(peek)?,
            _ => {
                if overflows(self.json.known_number_bytes(peek)?) {
                    return Err(Error::NumberOutOfRange { offset });
                }
            }
        }
        self.leaves += 1;
        self.token_bytes += self.json.current_index() - offset;
        Ok(())
    }

    fn array(&mut self, depth: usize) -> Result<()> {
        let mut elements = 0;
        let mut next = self.json.known_array()?;
        while let Some(peek) = next {
            self.value(peek, None, depth)?;
            elements += 1;
            next = self.json.array_step()?;
        }
        self.close(elements);
        Ok(())
    }

    fn object(&mut self, wanted: Option<&Node>, depth: usize) -> Result<()> {
        let offset = self.json.current_index();
        let outer_names = self.names.len();
        let (mut name_filter, mut may_repeat) = (0u128, false);
        let mut member_start = offset + 1;
        let mut next = self.json.known_object()?;
        while let Some(name) = next {
            let hash = xxh3_64(name.as_bytes());
            let bit = 1 << (hash % 128);
            if name_filter & bit != 0 {
                let earlier = self.names.split_at(outer_names).1;
                may_repeat |= earlier.len() < FEW_MEMBERS && earlier.contains(&hash);
            }
            name_filter |= bit;
            self.names.push(hash);
            self.token_bytes += name.len() + r#""":"#.len();
            let child = wanted.and_then(|node| node.child(name));
            let is_dropped = depth == 1 && is_system_property(name);

            let peek = self.json.peek()?;
            let (value_start, leaves) = (self.json.current_index(), self.leaves);
            self.value(peek, child, depth)?;
            if let Some(slot) = child.and_then(|node| node.slot) {
                self.found
                    .set(slot, self.json.slice_to_current(value_start));
            }
            let member_end = self.json.current_index();
            if is_dropped {
                self.dropped.push(member_start..member_end);
                self.leaves = leaves;
            }
            member_start = member_end;
            next = self.json.next_key()?;
        }

        let names = self.names.split_at_mut(outer_names).1;
        let members = names.len();
        if members > FEW_MEMBERS {
            names.sort_unstable();
            may_repeat |= !names.is_sorted_by(|a, b| a < b);
        }
        if may_repeat {
            refuse_repeats(self.json.slice_to_current(offset), offset)?;
        }
        self.names.truncate(outer_names);
        self.close(members);
        Ok(())
    }

    /// Accounts for the brackets and commas of an object or array.
    fn close(&mut self, entries: usize) {
        self.token_bytes += 2 + entries.saturating_sub(1);
        self.leaves += u32::from(entries == 0);
    }
}

#[inline]
fn overflows(number: &[u8]) -> bool {
    let has_exponent = number.iter().any(|byte| matches!(byte, b'e' | b'E'));
    (has_exponent || number.len() > FINITE_DIGITS) && Number::parse(number).is_none()
}

/// Compares the real names of an object in which two had the same hash.
#[cold]
fn refuse_repeats(object: &[u8], offset: usize) -> Result<()> {
    let mut json = Jiter::new(object);
    let mut seen = HashSet::new();
    let mut next = json.next_object()?;
    while let Some(name) = next {
        if !seen.insert(name.to_owned()) {
            let name = excerpt(name);
            return Err(Error::RepeatedMember { name, offset });
        }
        json.next_skip()?;
        next = json.next_key()?;
    }
    Ok(())
}

/// Names the type of a valid JSON value, for a message.
pub(super) fn kind_of(json: &[u8]) -> &'static str {
    match json.first() {
        Some(b'{') => "an object",
        Some(b'[') => "an array",
        Some(b'"') => "a string",
        Some(b't' | b'f') => "a boolean",
        Some(b'n') => "null",
        _ => "a number",
    }
}

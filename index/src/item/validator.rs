//! The visitor that validates an item, and notes where its keys and system properties are.

use std::collections::HashSet;
use std::ops::Range;

use lumbung_json::{Error, Node, Number, Outline, Result, Token, Visitor, excerpt};
use xxhash_rust::xxh3::xxh3_64;

use super::wanted::{Branch, Found};
use crate::limits::{NESTING_MAX, is_system_property};

/// Up to this many names are compared as they come. An object with more has them sorted at its end.
const FEW_MEMBERS: usize = 64;
/// A number of no more bytes overflows a double only by its exponent.
const FINITE_DIGITS: usize = 308;

pub(super) struct Validator<'a> {
    item: Node<'a>,
    /// The hashes of the member names of every open object, outermost first.
    names: Vec<u64>,
    /// Whether the value that ended last was a scalar.
    was_scalar: bool,
    pub(super) found: Found,
    /// The system properties, each with the comma before it.
    pub(super) dropped: Vec<Range<usize>>,
    pub(super) leaves: u32,
    /// Of the item without its system properties.
    pub(super) outline: Outline,
    /// The item's length without whitespace, and less than that if a name has an escape.
    pub(super) token_bytes: usize,
}

#[derive(Clone, Copy)]
pub(super) struct At<'a> {
    wanted: Option<&'a Branch>,
    is_item: bool,
    /// For a system property: the count of leaves and the outline's end, to which it must not add.
    dropped_after: Option<(u32, u32)>,
}

pub(super) struct Open<'a> {
    at: At<'a>,
    entries: usize,
    /// How many of the validator's names belong to the objects around this one.
    outer_names: usize,
    /// A Bloom filter of its own names.
    name_filter: u128,
    may_repeat: bool,
    /// Where its last member ended.
    member_end: Option<usize>,
}

impl<'a> Validator<'a> {
    /// Walks the text of an item, which need not be valid JSON, nor an object.
    pub(super) fn run(item: Node<'a>, wanted: &'a Branch) -> Result<Self> {
        let mut validator = Self {
            item,
            names: Vec::with_capacity(FEW_MEMBERS),
            was_scalar: false,
            found: Found::default(),
            dropped: Vec::new(),
            leaves: 0,
            outline: Outline::with_capacity(2 * FEW_MEMBERS),
            token_bytes: 0,
        };
        let at = At {
            wanted: Some(wanted),
            is_item: true,
            dropped_after: None,
        };
        item.walk_to_end(&mut validator, at)?;
        Ok(validator)
    }
}

impl<'a> Visitor for Validator<'a> {
    type At = At<'a>;
    type Open = Open<'a>;
    const DEPTH_MAX: usize = NESTING_MAX;

    #[inline(always)]
    fn scalar(&mut self, _: At<'a>, _: Token<'_>) {
        self.was_scalar = true;
    }

    #[inline(always)]
    fn number(&mut self, _: At<'a>, digits: &[u8]) -> Option<()> {
        self.was_scalar = true;
        if digits.len() > FINITE_DIGITS || digits.iter().any(|byte| matches!(byte, b'e' | b'E')) {
            Number::parse(str::from_utf8(digits).ok()?)?;
        }
        Some(())
    }

    #[inline(always)]
    fn decimal(&mut self, _: At<'a>, _: &[u8], _: f64) -> Option<()> {
        self.was_scalar = true;
        Some(())
    }

    #[inline(always)]
    fn open(&mut self, at: At<'a>, _: Token<'_>, _: bool) -> Open<'a> {
        Open {
            at,
            entries: 0,
            outer_names: self.names.len(),
            name_filter: 0,
            may_repeat: false,
            member_end: None,
        }
    }

    #[inline(always)]
    fn enter(&mut self, parent: &mut Open<'a>, name: Option<&str>) -> Option<At<'a>> {
        parent.entries += 1;
        let mut at = At {
            wanted: None,
            is_item: false,
            dropped_after: None,
        };
        if let Some(name) = name {
            let hash = xxh3_64(name.as_bytes());
            let bit = 1 << (hash % 128);
            if parent.name_filter & bit != 0 {
                let earlier = self.names.split_at(parent.outer_names).1;
                parent.may_repeat |= earlier.len() < FEW_MEMBERS && earlier.contains(&hash);
            }
            parent.name_filter |= bit;
            self.names.push(hash);
            self.token_bytes += name.len() + r#""":"#.len();
            at.wanted = parent.at.wanted.and_then(|branch| branch.child(name));
            at.dropped_after = (parent.at.is_item && is_system_property(name))
                .then_some((self.leaves, self.outline.end() as u32));
            self.outline.push(name.len());
        }
        Some(at)
    }

    #[inline(always)]
    fn leave(&mut self, parent: &mut Open<'a>, at: At<'a>, bytes: Range<usize>) {
        if self.was_scalar {
            self.leaves += 1;
            self.token_bytes += bytes.len();
            self.outline.push(bytes.len());
        }
        if let Some(slot) = at.wanted.and_then(|branch| branch.slot) {
            self.found.set(slot, bytes.start);
        }
        if let Some((leaves, outline_end)) = at.dropped_after {
            let start = parent.member_end.unwrap_or_else(|| self.item.offset() + 1);
            self.dropped.push(start..bytes.end);
            self.leaves = leaves;
            self.outline.truncate(outline_end as usize);
        }
        parent.member_end = Some(bytes.end);
    }

    #[inline(always)]
    fn close(&mut self, mut open: Open<'a>, bytes: Range<usize>) -> Result<()> {
        let names = self.names.split_at_mut(open.outer_names).1;
        if names.len() > FEW_MEMBERS {
            names.sort_unstable();
            open.may_repeat |= !names.is_sorted_by(|a, b| a < b);
        }
        if open.may_repeat {
            refuse_repeats(self.item.at_offset(bytes.start))?;
        }
        self.names.truncate(open.outer_names);
        // Its brackets and commas.
        self.token_bytes += 2 + open.entries.saturating_sub(1);
        self.leaves += u32::from(open.entries == 0);
        self.was_scalar = false;
        Ok(())
    }
}

/// Compares the real names of an object in which two had the same hash.
#[cold]
fn refuse_repeats(object: Node<'_>) -> Result<()> {
    let (mut members, mut seen) = (object.cursor(), HashSet::new());
    while let Some(name) = members.next_member()? {
        if !seen.insert(name.to_owned()) {
            let (name, offset) = (excerpt(name), object.offset());
            return Err(Error::RepeatedMember { name, offset });
        }
    }
    Ok(())
}

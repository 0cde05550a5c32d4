//! Parses JSON text: a cursor over one level, and a walk over all levels. Plain strings and decimals
//! take short cuts, and all else goes through jiter.

use std::fmt;
use std::ops::Range;

use jiter::{Jiter, Peek};

use crate::decimal::{Decimal, take_decimal};
use crate::error::{Error, Result};
use crate::number::Number;
use crate::plain::plain_str;

/// The type of a JSON value. It displays for a message, as in "an array".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "these are JSON's types")]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "null",
            Self::Bool => "a boolean",
            Self::Number => "a number",
            Self::String => "a string",
            Self::Array => "an array",
            Self::Object => "an object",
        })
    }
}

/// A [`Value`](crate::Value) that is borrowed, and without the contents of an array or object.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the variants are those of `Value`")]
pub enum Token<'a> {
    Undefined,
    Null,
    Bool(bool),
    Number(Number),
    String(&'a str),
    Array,
    Object,
}

/// Receives a [walk](crate::Node::walk), depth first. The walk allocates nothing, except to
/// unescape a string, and a visitor can pass each call on to another, so that one pass serves both.
pub trait Visitor {
    /// The visitor's name for the place of a value.
    type At: Copy;
    /// What it keeps of an array or object while the walk is inside.
    type Open;
    /// A walk fails where arrays and objects nest deeper.
    const DEPTH_MAX: usize;

    /// A null, boolean, number or string.
    fn scalar(&mut self, at: Self::At, token: Token<'_>);

    /// A number's text, for a visitor that can do without parsing it. `None` if it is out of range.
    #[inline]
    fn number(&mut self, at: Self::At, digits: &[u8]) -> Option<()> {
        let number = Number::parse(str::from_utf8(digits).ok()?)?;
        self.scalar(at, Token::Number(number));
        Some(())
    }

    /// The same for a number with a fraction, where the walk has found its value on the way.
    #[inline(always)]
    fn decimal(&mut self, at: Self::At, digits: &[u8], _value: f64) -> Option<()> {
        self.number(at, digits)
    }

    /// The start of an array or object.
    fn open(&mut self, at: Self::At, token: Token<'_>, is_empty: bool) -> Self::Open;

    /// The place of the next member, or with no `name` the next element. `None` skips its value.
    fn enter(&mut self, parent: &mut Self::Open, name: Option<&str>) -> Option<Self::At>;

    /// The end of a member or element that was entered. `bytes` is where its value lies.
    #[inline]
    fn leave(&mut self, _parent: &mut Self::Open, _at: Self::At, _bytes: Range<usize>) {}

    /// The end of an array or object, which lies at `bytes`.
    #[inline]
    fn close(&mut self, _open: Self::Open, _bytes: Range<usize>) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Position {
    /// Before the opening bracket.
    Outside,
    BeforeValue,
    AfterValue,
}

/// Steps through the members of one object, or the elements of one array, and skips their values.
pub struct Cursor<'a> {
    parser: Jiter<'a>,
    /// The text that the parser was given.
    rest: &'a [u8],
    /// Where in the text the parser began.
    start: usize,
    position: Position,
}

/// Like `?`, for a result that borrows the parser.
macro_rules! parsed {
    ($cursor:ident . $($call:tt)+) => {
        match $cursor.parser.$($call)+ {
            Ok(parsed) => parsed,
            Err(error) => return Err(Error::of_parser(error, $cursor.start)),
        }
    };
}

impl<'a> Cursor<'a> {
    /// `rest` is the text from its byte `start` on.
    #[inline]
    pub(crate) fn new(rest: &'a [u8], start: usize, position: Position) -> Self {
        Self {
            parser: Jiter::new(rest),
            rest,
            start,
            position,
        }
    }

    /// The byte of the text that it has reached.
    #[inline]
    pub fn offset(&self) -> usize {
        self.start + self.parser.current_index()
    }

    /// Moves to the value of the next member and returns its name, or `None` at the object's end.
    #[inline(always)]
    pub fn next_member(&mut self) -> Result<Option<&str>> {
        match std::mem::replace(&mut self.position, Position::BeforeValue) {
            Position::Outside => return self.first_name(),
            Position::BeforeValue if self.take_plain_str(b"\"", b"\"").is_some() => {}
            Position::BeforeValue => parsed!(self.next_skip()),
            Position::AfterValue => {}
        }
        self.next_name()
    }

    #[inline(always)]
    fn first_name(&mut self) -> Result<Option<&str>> {
        match self.take_plain_str(b"{\"", b"\":") {
            None => Ok(parsed!(self.next_object())),
            name => Ok(name),
        }
    }

    #[inline(always)]
    fn next_name(&mut self) -> Result<Option<&str>> {
        match self.take_plain_str(b",\"", b"\":") {
            None => Ok(parsed!(self.next_key())),
            name => Ok(name),
        }
    }

    /// Moves past a plain string and what stands `before` and `after` it, quotes included, if all are there.
    // Inlined in a debug build, it adds 3 KB of stack to each level of a walk.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take_plain_str(&mut self, before: &[u8], after: &[u8]) -> Option<&'a str> {
        let inside = (self.rest.get(self.parser.current_index()..)?).strip_prefix(before)?;
        let text = plain_str(inside)?;
        self.move_to(inside.get(text.len()..)?.strip_prefix(after)?);
        Some(text)
    }

    /// Goes on at `rest`, which is the end of its text.
    #[inline(always)]
    fn move_to(&mut self, rest: &'a [u8]) {
        let buffer = std::mem::replace(&mut self.parser, Jiter::new(&[])).into_tape();
        self.parser = Jiter::with_tape(rest, buffer);
        self.start += self.rest.len() - rest.len();
        self.rest = rest;
    }

    /// Moves to the next element, or returns false at the array's end.
    #[inline(always)]
    pub fn next_element(&mut self) -> Result<bool> {
        match std::mem::replace(&mut self.position, Position::BeforeValue) {
            Position::Outside => return Ok(parsed!(self.next_array()).is_some()),
            Position::BeforeValue => parsed!(self.next_skip()),
            Position::AfterValue => {}
        }
        Ok(parsed!(self.array_step()).is_some())
    }

    /// Moves past the value that it stands before, and returns where that lies.
    #[inline]
    pub fn skip(&mut self) -> Result<Range<usize>> {
        let peek = parsed!(self.peek());
        let start = self.offset();
        parsed!(self.known_skip(peek));
        self.position = Position::AfterValue;
        Ok(start..self.offset())
    }

    /// Fails unless only whitespace is left.
    pub(crate) fn finish(&mut self) -> Result<()> {
        parsed!(self.finish());
        Ok(())
    }

    /// Walks the value that it stands before, inside `depth` arrays and objects.
    #[inline(always)]
    pub(crate) fn walk<V: Visitor>(
        &mut self,
        visitor: &mut V,
        at: V::At,
        depth: usize,
    ) -> Result<Range<usize>> {
        let offset = self.offset();
        if let Some(text) = self.take_plain_str(b"\"", b"\"") {
            visitor.scalar(at, Token::String(text));
            return Ok(offset..self.offset());
        }
        let peek = parsed!(self.peek());
        let offset = self.offset();
        match peek {
            // Decoding, unlike skipping, checks UTF-8 and surrogate pairs.
            Peek::String => visitor.scalar(at, Token::String(parsed!(self.known_str()))),
            Peek::Object | Peek::Array if depth == V::DEPTH_MAX => {
                let depth_max = V::DEPTH_MAX;
                return Err(Error::NestedTooDeeply { offset, depth_max });
            }
            Peek::Object => self.walk_object(visitor, at, depth + 1)?,
            Peek::Array => self.walk_array(visitor, at, depth + 1)?,
            Peek::Null => {
                parsed!(self.known_null());
                visitor.scalar(at, Token::Null);
            }
            Peek::True | Peek::False => {
                visitor.scalar(at, Token::Bool(parsed!(self.known_bool(peek))));
            }
            _ => {
                if visitor
                    .number(at, parsed!(self.known_number_bytes(peek)))
                    .is_none()
                {
                    return Err(Error::NumberOutOfRange { offset });
                }
            }
        }
        Ok(offset..self.offset())
    }

    fn walk_object<V: Visitor>(&mut self, visitor: &mut V, at: V::At, depth: usize) -> Result<()> {
        let offset = self.offset();
        let mut next = self.first_name()?;
        let mut object = visitor.open(at, Token::Object, next.is_none());
        while next.is_some() {
            let member = visitor.enter(&mut object, next);
            self.walk_entry(visitor, &mut object, member, depth)?;
            next = self.next_name()?;
        }
        visitor.close(object, offset..self.offset())
    }

    fn walk_array<V: Visitor>(&mut self, visitor: &mut V, at: V::At, depth: usize) -> Result<()> {
        let offset = self.offset();
        let mut next = parsed!(self.known_array());
        let mut array = visitor.open(at, Token::Array, next.is_none());
        while let Some(peek) = next {
            if peek.is_num() {
                self.take_decimals(|Decimal { text, value }, bytes| {
                    if let Some(at) = visitor.enter(&mut array, None) {
                        match value {
                            Some(value) => visitor.decimal(at, text, value)?,
                            None => visitor.number(at, text)?,
                        }
                        visitor.leave(&mut array, at, bytes);
                    }
                    Some(())
                })?;
            }
            let element = visitor.enter(&mut array, None);
            self.walk_entry(visitor, &mut array, element, depth)?;
            next = parsed!(self.array_step());
        }
        visitor.close(array, offset..self.offset())
    }

    #[inline(always)]
    fn walk_entry<V: Visitor>(
        &mut self,
        visitor: &mut V,
        parent: &mut V::Open,
        at: Option<V::At>,
        depth: usize,
    ) -> Result<()> {
        match at {
            Some(at) => {
                let bytes = self.walk(visitor, at, depth)?;
                visitor.leave(parent, at, bytes);
            }
            None => match parsed!(self.peek()) {
                Peek::Array => self.skip_array()?,
                peek => parsed!(self.known_skip(peek)),
            },
        }
        Ok(())
    }

    fn skip_array(&mut self) -> Result<()> {
        let mut next = parsed!(self.known_array());
        while let Some(peek) = next {
            if peek.is_num() {
                self.take_decimals(|_, _| Some(()))?;
            }
            parsed!(self.next_skip());
            next = parsed!(self.array_step());
        }
        Ok(())
    }

    /// Moves past the decimals that it stands before in an array, if any, up to another element.
    /// `visit` gets each with its place, and gives `None` if it is out of range.
    #[inline(always)]
    fn take_decimals(
        &mut self,
        mut visit: impl FnMut(Decimal<'_>, Range<usize>) -> Option<()>,
    ) -> Result<()> {
        let (_, mut rest) = self.rest.split_at(self.parser.current_index());
        let mut offset = self.offset();
        while let Some(decimal) = take_decimal(&mut rest) {
            let end = offset + decimal.text.len();
            if visit(decimal, offset..end).is_none() {
                return Err(Error::NumberOutOfRange { offset });
            }
            offset = end + ",".len();
        }
        if offset != self.offset() {
            self.move_to(rest);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::node::Node;

    #[test]
    fn the_short_cuts_accept_and_place_what_serde_json_does() {
        let compact = r#"{"a":"x","b\n":{"":["y","é",""],"c":"\"z"},"padding":"padding","d":1}"#;
        for text in [
            compact.into(),
            compact.replace(':', " : ").replace(',', " , "),
        ] {
            let changed = (0..text.len()).flat_map(|at| {
                let (before, after) = text.as_bytes().split_at(at);
                [&b""[..], b"\"", b",", b":", b"\n"].map(|new| [before, new, &after[1..]].concat())
            });
            for text in changed.chain([text.clone().into()]) {
                let mut values = serde_json::Deserializer::from_slice(&text).into_iter();
                let theirs = values
                    .next()
                    .and_then(Result::ok)
                    .map(|value: serde_json::Value| (value, values.byte_offset()));
                let ours = Node::new(&text).read_at(&[]).ok().map(|(value, end)| {
                    let mut json = Vec::new();
                    value.write_json(&mut json);
                    (serde_json::from_slice(&json).unwrap(), end)
                });
                if text.starts_with(b"{") {
                    assert_eq!(ours, theirs, "{}", text.escape_ascii());
                }
            }
        }
    }
}

//! Terms: values as bytes that sort as the values do.

use super::Direction;

pub(super) const UNDEFINED: u8 = 1;
pub(super) const NULL: u8 = 2;
const FALSE: u8 = 3;
const TRUE: u8 = 4;
const NUMBER: u8 = 5;
pub(super) const STRING: u8 = 6;
const ARRAY: u8 = 7;
const OBJECT: u8 = 8;
/// Sorts after every term.
pub(super) const END: u8 = 0xFF;

/// Follows what is kept of a shortened string. UTF-8 never contains it.
const CUT: u8 = 0xFF;
const STRING_BYTES_MAX: usize = 256;
// Prose differs within a few words. URLs, dates and ids, which may not, have few spaces.
const PROSE_SPACES: usize = 3;
const PROSE_BYTES_MIN: usize = 20;
const HASH_BYTES: usize = 3;

/// A value as the index sees it. Types sort in this order, the three kinds of number as one.
#[derive(Debug, Clone, Copy)]
pub enum Value<'a> {
    /// The path is missing.
    Undefined,
    /// `null`.
    Null,
    /// `false` or `true`.
    Bool(bool),
    /// An integer, compared exactly.
    Int(i64),
    /// An unsigned integer, compared exactly.
    UInt(u64),
    /// Any other number.
    Float(f64),
    /// Text, without escapes.
    String(&'a str),
    /// Some array; the index does not tell them apart.
    Array,
    /// Some object; the index does not tell them apart.
    Object,
}

impl Value<'_> {
    fn tag(self) -> u8 {
        match self {
            Self::Undefined => UNDEFINED,
            Self::Null => NULL,
            Self::Bool(false) => FALSE,
            Self::Bool(true) => TRUE,
            Self::Int(_) | Self::UInt(_) | Self::Float(_) => NUMBER,
            Self::String(_) => STRING,
            Self::Array => ARRAY,
            Self::Object => OBJECT,
        }
    }

    /// The lowest and highest tag of this value's type.
    pub(super) fn type_tags(self) -> (u8, u8) {
        match self {
            Self::Bool(_) => (FALSE, TRUE),
            _ => (self.tag(), self.tag()),
        }
    }

    /// The greatest double that is not above the number, then the rest of a long integer.
    fn number_bytes(self) -> Option<[u8; 10]> {
        let (double, rest) = match self {
            Self::Int(int) if int.unsigned_abs() < 1 << 53 => (int as f64, 0),
            Self::Int(int) => split_integer(int.into()),
            Self::UInt(int) => split_integer(int.into()),
            Self::Float(double) => (double, 0),
            _ => return None,
        };
        let magnitude = double.abs().to_bits();
        let ordered = if double < 0.0 {
            (1 << 63) - magnitude
        } else {
            (1 << 63) + magnitude
        };
        let wide = u128::from(ordered) << 16 | u128::from(rest);
        wide.to_be_bytes().last_chunk().copied()
    }

    /// Appends the term that stands for this value in a path's column.
    pub(super) fn put_term(self, out: &mut Vec<u8>) {
        out.push(self.tag());
        if let Self::String(text) = self {
            let text = text.as_bytes();
            let Some(kept) = shortened(text) else {
                return out.extend_from_slice(text);
            };
            out.extend_from_slice(kept);
            out.push(CUT);
            out.extend(
                xxhash_rust::xxh3::xxh3_64(text)
                    .to_le_bytes()
                    .into_iter()
                    .take(HASH_BYTES),
            );
        } else if let Some(bytes) = self.number_bytes() {
            let zeros = bytes.iter().rev().take_while(|&&byte| byte == 0).count();
            out.extend_from_slice(&bytes);
            out.truncate(out.len() - zeros);
        }
    }

    pub(super) fn term(self) -> Vec<u8> {
        let mut term = Vec::new();
        self.put_term(&mut term);
        term
    }

    /// Appends this value as an ascending part of a composite term; no part begins another.
    /// Returns whether the part is exact. After one that is not, later parts would not sort.
    pub(super) fn put_part(self, out: &mut Vec<u8>) -> bool {
        out.push(self.tag());
        if let Self::String(text) = self {
            let exact = text.len() <= STRING_BYTES_MAX;
            out.extend(text.bytes().take(STRING_BYTES_MAX).map(|byte| byte + 1));
            out.push(if exact { 0 } else { CUT });
            return exact;
        }
        out.extend(self.number_bytes().into_iter().flatten());
        self.tag() < ARRAY
    }
}

fn split_integer(int: i128) -> (f64, u16) {
    let nearest = int as f64;
    let below = if nearest as i128 > int {
        nearest.next_down()
    } else {
        nearest
    };
    (below, (int - below as i128) as u16)
}

/// What is kept of `text`, unless all is. The cut depends only on the bytes before it, which is
/// why shortened and whole strings sort together.
fn shortened(text: &[u8]) -> Option<&[u8]> {
    if text.len() <= PROSE_BYTES_MIN {
        return None;
    }
    let head = text.get(..STRING_BYTES_MAX).unwrap_or(text);
    let space = memchr::memchr_iter(b' ', head).nth(PROSE_SPACES - 1);
    let kept = space.map_or(head.len(), |at| PROSE_BYTES_MIN.max(at + 1));
    text.get(..kept).filter(|_| kept < text.len())
}

/// Turns the ascending part that begins at `start` to `direction`.
pub(super) fn orient(term: &mut [u8], start: usize, direction: Direction) {
    if direction == Direction::Descending {
        term.iter_mut().skip(start).for_each(|byte| *byte = !*byte);
    }
}

/// The terms from `start` up to, but without, `end`.
#[derive(Debug, Clone)]
pub(super) struct Span {
    pub(super) start: Vec<u8>,
    pub(super) end: Vec<u8>,
    /// False if the terms leave open whether their values are the ones sought.
    pub(super) exact: bool,
}

impl Span {
    pub(super) fn only(start: Vec<u8>, exact: bool) -> Self {
        let end = [start.as_slice(), &[0]].concat();
        Self { start, end, exact }
    }

    pub(super) fn prefixed(start: Vec<u8>, exact: bool) -> Self {
        let mut end = start.clone();
        while end.pop_if(|byte| *byte == 0xFF).is_some() {}
        match end.last_mut() {
            Some(last) => *last += 1,
            None => end.push(END),
        }
        Self { start, end, exact }
    }

    /// The terms of a path's column that cannot be ordered against `term`, itself included.
    pub(super) fn around(mut term: Vec<u8>) -> Self {
        let tag = term.first().copied().unwrap_or(END);
        match memchr::memchr(CUT, &term) {
            Some(cut) if tag == STRING => {
                term.truncate(cut + 1);
                Self::prefixed(term, false)
            }
            _ => Self::only(term, tag < ARRAY),
        }
    }

    pub(super) fn contains(&self, term: &[u8]) -> bool {
        self.start.as_slice() <= term && term < self.end.as_slice()
    }

    /// The terms that are also in `other`.
    pub(super) fn within(self, other: &Self) -> Self {
        Self {
            start: self.start.max(other.start.clone()),
            end: self.end.min(other.end.clone()),
            exact: self.exact,
        }
    }
}

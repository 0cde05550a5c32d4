//! Turns Cosmos binary JSON, in which the Rust SDK sends items, into JSON text.
//!
//! After [`PREAMBLE`] comes one value. Each value begins with a marker byte, and all numbers and
//! lengths are little-endian.
//!
//! | Marker | Value | Then follows |
//! |---|---|---|
//! | `00`-`1F` | that integer | |
//! | `80`-`BF` | string | the marker less `80` bytes of UTF-8 |
//! | `C0`-`C2` | string | a length of 1, 2 or 4 bytes; UTF-8 |
//! | `C7`-`CC` | number | a `u64`, `u8`, `i16`, `i32`, `i64` or `f64` |
//! | `D0`-`D2` | null, false, true | |
//! | `E0`, `E1` | array | no element, or one |
//! | `E2`-`E4` | array | the elements' length, of 1, 2 or 4 bytes; the elements |
//! | `E5`-`E7` | array | likewise, with a count of the same width after the length |
//! | `E8`-`EF` | object | as for `E0`-`E7`; a member is a string and a value |
//!
//! The other markers are for dictionaries, packed strings and typed arrays. The Rust SDK writes
//! none of them, and they are refused.

#[cfg(test)]
mod tests;

use std::io;

use serde::Serialize;

/// The first byte. No JSON text begins with it.
pub(super) const PREAMBLE: u8 = 0x80;
/// Protects the stack. It is above the store's limit, so that the store judges an item's depth.
const NESTING_MAX: usize = 256;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum DecodeError {
    #[error("it is too large as text")]
    TooLarge,
    #[error("its arrays and objects nest more than {NESTING_MAX} deep")]
    TooDeep,
    #[error(
        "the marker {marker:#04x} at byte {offset} is not supported by Lumbung; switch the client's binary encoding off"
    )]
    Unsupported { marker: u8, offset: usize },
    #[error("{what} at byte {offset}")]
    Malformed { what: &'static str, offset: usize },
}

type Result<T> = std::result::Result<T, DecodeError>;

/// Keeps the order of members, and repeated names too, for the store to refuse.
pub(crate) fn to_text(binary: &[u8], text_bytes_max: usize) -> Result<Vec<u8>> {
    let mut decoder = Decoder {
        binary,
        offset: size_of_val(&PREAMBLE),
        text: Text {
            bytes: Vec::with_capacity(binary.len().min(text_bytes_max)),
            bytes_max: text_bytes_max,
        },
    };
    decoder.value(0)?;
    if decoder.offset < binary.len() {
        return Err(decoder.malformed("more follows the value"));
    }
    Ok(decoder.text.bytes)
}

struct Decoder<'a> {
    binary: &'a [u8],
    offset: usize,
    text: Text,
}

impl<'a> Decoder<'a> {
    /// `depth` counts the arrays and objects around the value.
    fn value(&mut self, depth: usize) -> Result<()> {
        match self.peek()? {
            0xE0..=0xEF => self.collection(depth + 1),
            0x80..=0xC2 => self.string(),
            _ => self.scalar(),
        }
    }

    fn scalar(&mut self) -> Result<()> {
        let (offset, [marker]) = (self.offset, self.array()?);
        match marker {
            0x00..=0x1F => self.text.json(marker),
            0xC7 => self.number(u64::from_le_bytes),
            0xC8 => self.number(u8::from_le_bytes),
            0xC9 => self.number(i16::from_le_bytes),
            0xCA => self.number(i32::from_le_bytes),
            0xCB => self.number(i64::from_le_bytes),
            0xCC => match f64::from_le_bytes(self.array()?) {
                double if double.is_finite() => self.text.json(double),
                _ => Err(self.malformed("a number is not finite")),
            },
            0xD0 => self.text.push(b"null"),
            0xD1 => self.text.push(b"false"),
            0xD2 => self.text.push(b"true"),
            _ => Err(DecodeError::Unsupported { marker, offset }),
        }
    }

    fn number<const N: usize, T: Serialize>(&mut self, read: fn([u8; N]) -> T) -> Result<()> {
        let number = read(self.array()?);
        self.text.json(number)
    }

    fn string(&mut self) -> Result<()> {
        let (offset, [marker]) = (self.offset, self.array()?);
        let length = match marker {
            0x80..=0xBF => usize::from(marker - 0x80),
            0xC0..=0xC2 => self.length(marker - 0xC0)?,
            0x20..=0x7F | 0xC3..=0xC6 => return Err(DecodeError::Unsupported { marker, offset }),
            _ => return Err(self.malformed("a member's name is not a string")),
        };
        let string = str::from_utf8(self.take(length)?);
        let string = string.map_err(|_| self.malformed("a string is not UTF-8"))?;
        self.text.json(string)
    }

    /// An array or an object.
    fn collection(&mut self, depth: usize) -> Result<()> {
        if depth > NESTING_MAX {
            return Err(DecodeError::TooDeep);
        }
        let [marker] = self.array()?;
        let is_object = marker >= 0xE8;
        self.text.push(if is_object { b"{" } else { b"[" })?;
        match marker % 8 {
            0 => {}
            1 => self.entry(is_object, depth)?,
            form @ 2..=4 => {
                let length = self.length(form - 2)?;
                self.entries(length, is_object, depth)?;
            }
            form => {
                let (length, count) = (self.length(form - 5)?, self.length(form - 5)?);
                if self.entries(length, is_object, depth)? != count {
                    return Err(self.malformed("an array or object disagrees with its count"));
                }
            }
        }
        self.text.push(if is_object { b"}" } else { b"]" })
    }

    /// Decodes the elements or members that fill `length` bytes, and counts them.
    fn entries(&mut self, length: usize, is_object: bool, depth: usize) -> Result<usize> {
        let (end, mut count) = (self.offset.saturating_add(length), 0);
        while self.offset < end {
            if count > 0 {
                self.text.push(b",")?;
            }
            self.entry(is_object, depth)?;
            count += 1;
        }
        if self.offset > end {
            return Err(self.malformed("an array or object overruns its length"));
        }
        Ok(count)
    }

    fn entry(&mut self, is_member: bool, depth: usize) -> Result<()> {
        if is_member {
            self.string()?;
            self.text.push(b":")?;
        }
        self.value(depth)
    }

    /// A length or count of 1, 2 or 4 bytes.
    fn length(&mut self, width_log2: u8) -> Result<usize> {
        let bytes = self.take(1 << width_log2)?.iter().rev();
        Ok(bytes.fold(0, |length, &byte| length << 8 | usize::from(byte)))
    }

    fn peek(&self) -> Result<u8> {
        self.rest().first().copied().ok_or_else(|| self.cut_short())
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let bytes = self.rest().first_chunk().ok_or_else(|| self.cut_short())?;
        self.offset += N;
        Ok(*bytes)
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        let bytes = self.rest().get(..length).ok_or_else(|| self.cut_short())?;
        self.offset += length;
        Ok(bytes)
    }

    fn rest(&self) -> &'a [u8] {
        self.binary.get(self.offset..).unwrap_or_default()
    }

    fn cut_short(&self) -> DecodeError {
        self.malformed("a value is cut short")
    }

    fn malformed(&self, what: &'static str) -> DecodeError {
        let offset = self.offset;
        DecodeError::Malformed { what, offset }
    }
}

/// Bounded as it grows, since one byte can become six.
struct Text {
    bytes: Vec<u8>,
    bytes_max: usize,
}

impl Text {
    fn push(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.len() > self.bytes_max - self.bytes.len() {
            return Err(DecodeError::TooLarge);
        }
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn json(&mut self, scalar: impl Serialize) -> Result<()> {
        serde_json::to_writer(self, &scalar).map_err(|_| DecodeError::TooLarge)
    }
}

impl io::Write for Text {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(bytes).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

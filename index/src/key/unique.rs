//! An item's values for one unique key, in a form where equal values have equal bytes.

use std::fmt;

use jiter::{Jiter, Peek};

use crate::error::{Error, Result};
use crate::number::Number;

/// Longer values are digested in the row key.
const PLAIN_BYTES_MAX: usize = 128;

/// What an item holds at the paths of one unique key.
///
/// It displays as a JSON array with one element for each path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct UniqueValue {
    number: u8,
    canonical: String,
}

impl UniqueValue {
    /// Takes the validated JSON at each of the key's paths, or `None` where the item has nothing.
    pub(crate) fn new<'a>(
        number: u8,
        values: impl Iterator<Item = Option<&'a [u8]>>,
    ) -> Result<Self> {
        let mut canonical = String::with_capacity(64);
        canonical.push('[');
        for value in values {
            push_canonical(&mut canonical, &mut Jiter::new(value.unwrap_or(b"null")))?;
            canonical.push(',');
        }
        close(&mut canonical, ']');
        Ok(Self { number, canonical })
    }

    /// The unique key's position in the container's policy, from 0.
    pub fn number(&self) -> u8 {
        self.number
    }

    /// The values in canonical JSON.
    pub fn as_bytes(&self) -> &[u8] {
        self.canonical.as_bytes()
    }

    /// Whether the row key holds only a digest of the values. A row with that key is then a
    /// conflict only if its owner's `UniqueValue` equals this one.
    pub fn is_digested(&self) -> bool {
        self.canonical.len() > PLAIN_BYTES_MAX
    }
}

impl fmt::Display for UniqueValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.canonical)
    }
}

fn push_canonical(out: &mut String, json: &mut Jiter<'_>) -> Result<()> {
    match json.peek()? {
        Peek::String => push_string(out, json.known_str()?),
        Peek::Null => json.known_null().map(|()| out.push_str("null"))?,
        peek @ (Peek::True | Peek::False) => {
            out.push_str(if json.known_bool(peek)? {
                "true"
            } else {
                "false"
            });
        }
        Peek::Array => {
            out.push('[');
            let mut next = json.known_array()?;
            while next.is_some() {
                push_canonical(out, json)?;
                out.push(',');
                next = json.array_step()?;
            }
            close(out, ']');
        }
        Peek::Object => push_object(out, json)?,
        peek => {
            let offset = json.current_index();
            let number = Number::parse(json.known_number_bytes(peek)?);
            let number = number.ok_or(Error::NumberOutOfRange { offset })?;
            out.push_str(&number.to_string());
        }
    }
    Ok(())
}

fn push_object(out: &mut String, json: &mut Jiter<'_>) -> Result<()> {
    let mut members = Vec::new();
    let mut next = json.known_object()?;
    while let Some(name) = next {
        let mut member = String::new();
        push_string(&mut member, name);
        member.push(':');
        push_canonical(&mut member, json)?;
        members.push(member);
        next = json.next_key()?;
    }
    members.sort_unstable();
    out.extend(["{", &members.join(","), "}"]);
    Ok(())
}

/// These bytes are stored, so the escapes are fixed here and not left to a JSON library.
fn push_string(out: &mut String, text: &str) {
    out.push('"');
    let mut rest = text;
    while let Some((at, byte)) =
        (rest.bytes().enumerate()).find(|(_, byte)| matches!(byte, b'"' | b'\\' | ..0x20))
    {
        out.push_str(rest.split_at(at).0);
        match byte {
            b'"' | b'\\' => out.extend(['\\', byte.into()]),
            _ => out.push_str(&format!("\\u{byte:04x}")),
        }
        rest = rest.split_at(at + 1).1;
    }
    out.extend([rest, "\""]);
}

/// Ends a list whose every element was followed by a comma.
fn close(out: &mut String, bracket: char) {
    if out.ends_with(',') {
        out.pop();
    }
    out.push(bracket);
}

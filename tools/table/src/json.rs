//! JSON objects one level deep, whose values keep their spelling until their types are known.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Error as _, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

/// A name, and the JSON of its value.
pub(crate) type Member<'a> = (Cow<'a, str>, &'a str);

/// The members of an object, in order. Any more than `members_max + 1` are checked and dropped.
pub(crate) fn members(json: &[u8], members_max: usize) -> serde_json::Result<Vec<Member<'_>>> {
    let text = str::from_utf8(json).map_err(serde_json::Error::custom)?;
    let mut parser = serde_json::Deserializer::from_str(text);
    let members = parser.deserialize_map(Members { members_max })?;
    parser.end().map(|()| members)
}

struct Members {
    members_max: usize,
}

/// Borrows where the text has no escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Visitor<'a> for Members {
    type Value = Vec<Member<'a>>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        const MEMBERS_USUAL: usize = 16;
        let mut members = Vec::with_capacity(MEMBERS_USUAL);
        while let Some((Text(name), value)) = map.next_entry::<_, &RawValue>()? {
            if members.len() <= self.members_max {
                members.push((name, value.get()));
            }
        }
        Ok(members)
    }
}

/// The string that this valid JSON is, if it is one, and holds no half of a surrogate pair.
pub(crate) fn string(json: &str) -> Option<Cow<'_, str>> {
    let inside = json.strip_prefix('"')?.strip_suffix('"')?;
    match inside.contains('\\') {
        true => serde_json::from_str(json).map(Cow::Owned).ok(),
        false => Some(inside.into()),
    }
}

/// Appends an object to a buffer, member by member.
pub(crate) struct ObjectWriter<'a> {
    out: &'a mut Vec<u8>,
    is_empty: bool,
}

impl<'a> ObjectWriter<'a> {
    pub(crate) fn new(out: &'a mut Vec<u8>) -> Self {
        out.push(b'{');
        Self {
            out,
            is_empty: true,
        }
    }

    /// Writes a name, and gives the buffer for its value.
    pub(crate) fn name(&mut self, name: &str) -> &mut Vec<u8> {
        if !std::mem::take(&mut self.is_empty) {
            self.out.push(b',');
        }
        write(self.out, name);
        self.out.push(b':');
        self.out
    }

    pub(crate) fn member(&mut self, name: &str, value: &(impl Serialize + ?Sized)) {
        write(self.name(name), value);
    }

    pub(crate) fn end(self) {
        self.out.push(b'}');
    }
}

pub(crate) fn write(out: &mut Vec<u8>, scalar: &(impl Serialize + ?Sized)) {
    if serde_json::to_writer(out, scalar).is_err() {
        unreachable!("a scalar has a JSON form, and a vector takes any bytes");
    }
}

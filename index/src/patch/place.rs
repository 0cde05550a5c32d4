//! Finds what a JSON Pointer names in an item's text, and edits the text there.

use std::ops::Range;

use jiter::{Jiter, JiterError, Peek};

use crate::error::{Error, excerpt};

/// Why a pointer leads nowhere.
pub(super) enum Miss {
    Json(JiterError),
    NoParent,
    NotAPosition(String),
    PastTheEnd { length: usize },
}

impl From<JiterError> for Miss {
    fn from(error: JiterError) -> Self {
        Self::Json(error)
    }
}

impl From<Miss> for String {
    fn from(miss: Miss) -> Self {
        match miss {
            Miss::Json(error) => Error::from(error).to_string(),
            Miss::NoParent => {
                "its parent is not an existing object or array; add that first".into()
            }
            Miss::NotAPosition(name) => {
                format!(
                    "{:?} is not an array position; count from 0",
                    excerpt(&name)
                )
            }
            Miss::PastTheEnd { length } => {
                format!("the position is past the end of an array of {length}; append with '-'")
            }
        }
    }
}

/// A member or an element, or the end of the object or array where one would be appended.
pub(super) struct Place<'a> {
    /// `None` in an array.
    name: Option<&'a str>,
    /// Just after the previous entry, or after the opening bracket.
    start: usize,
    is_first: bool,
    pub(super) value: Option<Range<usize>>,
}

impl<'a> Place<'a> {
    pub(super) fn find(text: &[u8], pointer: &'a [String]) -> Result<Self, Miss> {
        let mut json = Jiter::new(text);
        let mut place: Option<(Self, bool)> = None;
        for token in pointer {
            if matches!(place, Some((_, false))) {
                return Err(Miss::NoParent);
            }
            place = Some(match json.peek()? {
                Peek::Object => Self::seek_member(&mut json, token)?,
                Peek::Array => Self::seek_element(&mut json, token)?,
                _ => return Err(Miss::NoParent),
            });
        }
        let (mut place, exists) = place.ok_or(Miss::NoParent)?;
        if exists {
            let peek = json.peek()?;
            let start = json.current_index();
            json.known_skip(peek)?;
            place.value = Some(start..json.current_index());
        }
        Ok(place)
    }

    /// Stops before the member's value, and tells whether there is one.
    fn seek_member(json: &mut Jiter<'_>, name: &'a str) -> Result<(Self, bool), Miss> {
        let mut place = Self::first(json, Some(name));
        let mut next = json.known_object()?;
        while next.is_some_and(|found| found != name) {
            place.skip(json)?;
            next = json.next_key()?;
        }
        Ok((place, next.is_some()))
    }

    fn seek_element(json: &mut Jiter<'_>, token: &str) -> Result<(Self, bool), Miss> {
        // A pointer's position has no sign and no leading zero.
        let position = match token.parse::<usize>() {
            Ok(position) if position.to_string() == token => Some(position),
            _ if token == "-" => None,
            _ => return Err(Miss::NotAPosition(token.into())),
        };
        let mut place = Self::first(json, None);
        let mut length = 0;
        let mut next = json.known_array()?;
        while next.is_some() && position != Some(length) {
            place.skip(json)?;
            length += 1;
            next = json.array_step()?;
        }
        if position > Some(length) {
            return Err(Miss::PastTheEnd { length });
        }
        Ok((place, next.is_some()))
    }

    fn first(json: &Jiter<'_>, name: Option<&'a str>) -> Self {
        Self {
            name,
            start: json.current_index() + 1,
            is_first: true,
            value: None,
        }
    }

    fn skip(&mut self, json: &mut Jiter<'_>) -> Result<(), JiterError> {
        json.next_skip()?;
        (self.start, self.is_first) = (json.current_index(), false);
        Ok(())
    }

    /// Overwrites the value here, or appends one.
    pub(super) fn set(self, text: &mut Vec<u8>, json: &[u8]) {
        if let Some(value) = self.value {
            return splice(text, value, &[json]);
        }
        let comma = if self.is_first { "" } else { "," };
        let name = self.name.map(serde_json::Value::from);
        let label = name.map_or_else(String::new, |name| format!("{name}:"));
        let entry = [comma.as_bytes(), label.as_bytes(), json];
        splice(text, self.start..self.start, &entry);
    }

    /// Like `set`, except that an element moves up to make room.
    pub(super) fn add(self, text: &mut Vec<u8>, json: &[u8]) {
        match (self.name, &self.value) {
            (None, Some(value)) => splice(text, value.start..value.start, &[json, b","]),
            _ => self.set(text, json),
        }
    }

    /// Removes the entry here with one comma, and returns its value.
    pub(super) fn remove(self, text: &mut Vec<u8>) -> Option<Vec<u8>> {
        let value = self.value?;
        let end = match text.get(value.end..)?.trim_ascii_start() {
            [b',', rest @ ..] if self.is_first => text.len() - rest.len(),
            _ => value.end,
        };
        let json = text.get(value)?.to_vec();
        text.drain(self.start..end);
        Some(json)
    }
}

fn splice(text: &mut Vec<u8>, range: Range<usize>, parts: &[&[u8]]) {
    text.splice(range, parts.concat());
}

//! Questions about the JSON that a text begins with, which may be cut short or broken.

use serde::de::{DeserializeOwned, IgnoredAny};

/// How far down a wrapper's array is looked for.
const WRAPPER_DEPTH_MAX: usize = 8;

/// The first value, and the text after it.
pub(crate) fn split_first<T: DeserializeOwned>(text: &[u8]) -> serde_json::Result<(T, &[u8])> {
    let mut values = serde_json::Deserializer::from_slice(text).into_iter();
    let value = values
        .next()
        .unwrap_or_else(|| serde_json::from_slice(b""))?;
    Ok((value, text.split_at(values.byte_offset()).1))
}

/// The text after the first value. Only its syntax is checked, at any depth.
pub(crate) fn after_value(text: &[u8]) -> serde_json::Result<&[u8]> {
    split_first(text).map(|(IgnoredAny, rest)| rest)
}

/// Reads `"name":`, and returns the name and the text from its value on.
pub(super) fn member(text: &[u8]) -> Option<(String, &[u8])> {
    let (name, rest) = split_first(text).ok()?;
    let value = rest.trim_ascii_start().strip_prefix(b":")?;
    Some((name, value.trim_ascii_start()))
}

/// Each member's name and the text from its value on, as far as the object can be read.
pub(crate) fn members(object: &[u8]) -> impl Iterator<Item = (String, &[u8])> {
    let mut previous = None;
    std::iter::from_fn(move || {
        let rest = match previous {
            None => object.strip_prefix(b"{"),
            Some(value) => after_value(value)
                .ok()?
                .trim_ascii_start()
                .strip_prefix(b","),
        };
        let (name, value) = member(rest?)?;
        previous = Some(value);
        Some((name, value))
    })
}

/// The text from the value at the end of these member names on.
pub(crate) fn value_at<'a>(object: &'a [u8], names: &[String]) -> Option<&'a [u8]> {
    names.iter().try_fold(object, |object, wanted| {
        members(object).find_map(|(name, value)| (name == *wanted).then_some(value))
    })
}

/// The member of a REST response that holds its items.
pub(super) const DOCUMENTS: &str = "Documents";

/// Whether a REST response may have this member beside its items, as it has `_rid` and `_count`.
pub(super) fn belongs_to_envelope(name: &str) -> bool {
    name.starts_with('_')
}

/// Whether the object is a REST response, and not an item that has documents of its own.
pub(super) fn is_envelope(object: &[u8]) -> bool {
    let mut has_documents = false;
    let fits = members(object).all(|(name, value)| {
        let is_documents = name == DOCUMENTS && value.starts_with(b"[");
        has_documents |= is_documents;
        is_documents || belongs_to_envelope(&name)
    });
    fits && has_documents
}

/// If the object has no id, the path of an array in it that could be a list of items.
pub(super) fn wrapped_array(object: &[u8]) -> Option<String> {
    if members(object).any(|(name, _)| name == "id") {
        return None;
    }
    [b'{', b']']
        .into_iter()
        .find_map(|first| find_array(object, first, WRAPPER_DEPTH_MAX))
}

fn find_array(object: &[u8], first: u8, depth: usize) -> Option<String> {
    members(object).find_map(|(name, value)| {
        let below = match value {
            [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(&[first]) => String::new(),
            _ => find_array(value, first, depth.checked_sub(1)?)?,
        };
        let name = name.replace('~', "~0").replace('/', "~1");
        Some(format!("/{name}{below}"))
    })
}

/// Whether the line goes on as an object would, which shows that the value before it was closed
/// by one brace too many.
pub(super) fn continues_object(after: &[u8]) -> bool {
    let gap = after.iter().take_while(|byte| b" \t,".contains(byte));
    match after.split_at(gap.count()).1 {
        [b'}' | b':', ..] => true,
        rest => rest.starts_with(b"\"") && member(rest).is_some(),
    }
}

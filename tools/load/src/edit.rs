//! The changes that an item's text may need before the store takes it. The rest stays byte for byte.

use lumbung::ITEM_BYTES_MAX;
use lumbung_json::{Kind, Node};

use crate::input::members;

const SYSTEM_PROPERTIES: [&str; 6] = ["_rid", "_self", "_etag", "_attachments", "_ts", "_lsn"];

const ID_BYTES_MAX: usize = 1023;
/// The members in which `mongoexport` wraps an `_id`.
const MONGO_WRAPPERS: [&str; 3] = ["$oid", "$numberInt", "$numberLong"];

/// How an item came by an id that is text.
#[derive(Clone, Copy)]
pub(crate) enum IdSource {
    Number,
    UnderscoreId,
    Random,
}

/// The object with an id that is text, if it needs one.
pub(crate) fn with_text_id(text: &[u8]) -> Option<(Vec<u8>, IdSource)> {
    let object = Node::new(text);
    if lacks_id(text) {
        return Some(match underscore_id(object).filter(|id| can_be_id(id)) {
            Some(id) => (with_id(text, &id), IdSource::UnderscoreId),
            None => (with_id(text, &new_id()), IdSource::Random),
        });
    }
    let id = object.member("id").ok()??;
    let digits = (id.kind() == Kind::Number).then(|| id.bytes().ok())??;
    let mut quoted = text.to_vec();
    quoted.insert(digits.end, b'"');
    quoted.insert(digits.start, b'"');
    Some((quoted, IdSource::Number))
}

/// ArangoDB's `users/1` cannot, and must not make its item be rejected.
fn can_be_id(text: &str) -> bool {
    (1..=ID_BYTES_MAX).contains(&text.len()) && !text.contains(['/', '\\'])
}

fn underscore_id(object: Node<'_>) -> Option<String> {
    let id = object.member("_id").ok()??;
    let wrapped = members(id).find(|(name, _)| MONGO_WRAPPERS.contains(&&**name));
    let id = wrapped.map_or(id, |(_, id)| id);
    match id.kind() {
        Kind::Number => str::from_utf8(id.text().ok()?).ok().map(String::from),
        _ => id.to_value().ok()?.as_str().map(String::from),
    }
}

/// Whether the text is an object with no `id` in any case. One with `Id` is for the store to refuse.
pub fn lacks_id(text: &[u8]) -> bool {
    text.starts_with(b"{")
        && !members(Node::new(text)).any(|(name, _)| name.eq_ignore_ascii_case("id"))
}

/// A random UUID, as Cosmos DB's clients make.
pub fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// Adds the id last, so that the offsets in the store's errors still fit the user's text.
pub fn with_id(object: &[u8], id: &str) -> Vec<u8> {
    let Some(open) = object.strip_suffix(b"}").map(<[u8]>::trim_ascii_end) else {
        return object.to_vec();
    };
    let comma = if open == b"{" { "" } else { "," };
    let member = format!(r#"{comma}"id":{}}}"#, serde_json::Value::from(id));
    [open, member.as_bytes()].concat()
}

/// Takes indentation and closing system properties off an item that is over the limit with them,
/// so that whatever was exported can be imported, however it has been laid out since.
pub fn shrunk(text: &[u8]) -> Option<Vec<u8>> {
    if text.len() <= ITEM_BYTES_MAX || Node::new(text).bytes().is_err() {
        return None;
    }
    let (mut in_string, mut is_escaped) = (false, false);
    let mut compact = text.to_vec();
    compact.retain(|&byte| {
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        in_string || !byte.is_ascii_whitespace()
    });
    let own =
        members(Node::new(&compact)).filter(|(name, _)| !SYSTEM_PROPERTIES.contains(&&**name));
    let own_end = own.last().map(|(_, value)| value.bytes());
    // Text after the object must stay, for the store to refuse.
    if let Some(Ok(own)) = own_end
        && Node::new(&compact)
            .bytes()
            .is_ok_and(|object| object.end == compact.len())
    {
        compact.drain(own.end..compact.len() - 1);
    }
    Some(compact)
}

//! Reading an item on its way into the store.

mod compact;
#[cfg(test)]
mod tests;
mod validator;
mod wanted;

use std::borrow::Cow;

use lumbung_json::{Kind, Node, Number, Value, excerpt};
use lumbung_sstable::prefetch::prefetch;

use crate::error::{Error, Result};
use crate::key::{KeyPath, KeyValue, PartitionKey, UniqueKey, UniqueValue};
use crate::limits::{ID_BYTES_MAX, ITEM_BYTES_MAX};
use validator::Validator;
use wanted::{Slot, Wanted};

/// A valid item, with everything that the store needs to write it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParsedItem<'a> {
    /// The item's id.
    pub id: Cow<'a, str>,
    /// Its value at each partition-key path.
    pub partition_key: PartitionKey,
    /// Its text without insignificant whitespace and system properties, otherwise byte for byte.
    pub body: Cow<'a, [u8]>,
    /// Its own time to live.
    pub ttl: ItemTtl,
    /// Its values for each unique key that does not leave it out, in order.
    pub unique_values: Vec<UniqueValue>,
    /// How many unique keys there were when it was parsed.
    pub unique_key_count: usize,
    /// How many scalars, empty arrays and empty objects the body has.
    pub leaves: u32,
    /// The bytes of the body's [outline](lumbung_json::Outline), with which it is indexed without a second parse.
    pub outline: Vec<u8>,
}

/// An item's `ttl` property.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemTtl {
    /// It has none.
    Absent,
    /// It is `null`.
    Null,
    /// -1: the item never expires.
    Never,
    /// A whole number from 1 to `i32::MAX`.
    Seconds(u32),
    /// A whole number from `i32::MIN` to -2.
    Negative,
    /// Anything else, 0 included.
    Invalid,
}

impl ItemTtl {
    fn read(node: Node<'_>) -> Result<Self> {
        let seconds = scalar(node)?
            .and_then(|value| value.as_number())
            .and_then(Number::as_integer);
        Ok(match seconds.map(i32::try_from) {
            Some(Ok(-1)) => Self::Never,
            Some(Ok(..-1)) => Self::Negative,
            Some(Ok(seconds @ 1..)) => Self::Seconds(seconds.unsigned_abs()),
            _ if node.kind() == Kind::Null => Self::Null,
            _ => Self::Invalid,
        })
    }
}

/// Checks that an id has 1 to 1,023 bytes, and no `/` or `\`.
pub fn validate_id(id: &str) -> Result<()> {
    let reason = if !(1..=ID_BYTES_MAX).contains(&id.len()) {
        format!("it is {} bytes; use 1 to {ID_BYTES_MAX}", id.len())
    } else if memchr::memchr2(b'/', b'\\', id.as_bytes()).is_some() {
        format!("{:?} contains '/' or '\\'; replace them", excerpt(id))
    } else {
        return Ok(());
    };
    Err(Error::InvalidId { reason })
}

/// Knows where a container's items keep their keys.
#[derive(Clone, Debug)]
pub(crate) struct Extractor {
    wanted: Wanted,
    id: Slot,
    ttl: Slot,
    partition_key: Vec<(KeyPath, Slot)>,
    /// Each with whether it is sparse.
    unique_keys: Vec<(Vec<Slot>, bool)>,
}

impl Extractor {
    /// The paths must be within the limits on a definition.
    pub(crate) fn new(partition_paths: &[KeyPath], unique_keys: &[UniqueKey]) -> Self {
        let mut wanted = Wanted::default();
        let (id, ttl) = (wanted.add(&["id"]), wanted.add(&["ttl"]));
        let mut slot = |path: &KeyPath| wanted.add(&Vec::from_iter(path.names()));
        let levels = partition_paths.iter();
        let keys = unique_keys.iter();
        Self {
            partition_key: levels.map(|path| (path.clone(), slot(path))).collect(),
            unique_keys: keys
                .map(|key| (key.paths.iter().map(&mut slot).collect(), key.is_sparse))
                .collect(),
            wanted,
            id,
            ttl,
        }
    }

    /// An object counts as missing at those levels where `stated` is missing.
    pub(crate) fn parse<'a>(&self, json: &'a [u8], stated: &[KeyValue]) -> Result<ParsedItem<'a>> {
        if json.len() > ITEM_BYTES_MAX {
            return Err(Error::ItemTooLarge { bytes: json.len() });
        }
        let json = json.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(json);
        prefetch(json);
        let item = Node::new(json);
        // A wrong encoding shows up as some syntax error or other, so name it first.
        let valid =
            Validator::run(item, self.wanted.root()).map_err(|error| {
                match str::from_utf8(json) {
                    Ok(_) => error.into(),
                    Err(invalid) => Error::InvalidUtf8 {
                        offset: invalid.valid_up_to(),
                    },
                }
            })?;
        if item.kind() != Kind::Object {
            return Err(Error::NotAnObject { found: item.kind() });
        }
        let node = |slot: &Slot| valid.found.get(*slot).map(|offset| item.at_offset(offset));

        let id = match node(&self.id) {
            Some(id) => read_id(id)?,
            None => return Err(explain_missing_id(item)?),
        };
        let levels = self.partition_key.iter().enumerate();
        let levels = levels.map(|(level, (path, slot))| match node(slot) {
            Some(node)
                if node.kind() != Kind::Object || stated.get(level) != Some(&KeyValue::Missing) =>
            {
                read_level(path, node)
            }
            _ => Ok(KeyValue::Missing),
        });
        let unique_values =
            (0..)
                .zip(&self.unique_keys)
                .filter_map(|(number, (slots, is_sparse))| {
                    UniqueValue::new(number, *is_sparse, slots.iter().map(node).map(Ok)).transpose()
                });
        let body = compact::body(json, &valid.dropped, valid.token_bytes);
        Ok(ParsedItem {
            id,
            partition_key: PartitionKey::from_values(levels.collect::<Result<_>>()?)?,
            unique_values: unique_values.collect::<Result<_>>()?,
            unique_key_count: self.unique_keys.len(),
            ttl: node(&self.ttl).map_or(Ok(ItemTtl::Absent), ItemTtl::read)?,
            leaves: valid.leaves,
            outline: valid.outline.finish(&body),
            body,
        })
    }
}

/// The value, unless it is an array or an object, which may be large.
fn scalar(node: Node<'_>) -> Result<Option<Value>> {
    let is_scalar = !matches!(node.kind(), Kind::Array | Kind::Object);
    Ok(is_scalar.then(|| node.to_value()).transpose()?)
}

fn read_id(node: Node<'_>) -> Result<Cow<'_, str>> {
    let id = if let Some(id) = node.as_plain_str() {
        Cow::Borrowed(id)
    } else if let Some(Value::String(id)) = scalar(node)? {
        Cow::Owned(id.to_string())
    } else {
        let reason = format!("it is {}; write it as a string", node.kind());
        return Err(Error::InvalidId { reason });
    };
    validate_id(&id)?;
    Ok(id)
}

fn explain_missing_id(item: Node<'_>) -> Result<Error> {
    let mut members = item.cursor();
    while let Some(name) = members.next_member()? {
        if name.eq_ignore_ascii_case("id") {
            return Ok(Error::MiscasedId { found: name.into() });
        }
    }
    Ok(Error::MissingId)
}

fn read_level(path: &KeyPath, node: Node<'_>) -> Result<KeyValue> {
    let value = match node.as_plain_str() {
        Some(text) => Some(text.into()),
        None => scalar(node)?.as_ref().and_then(KeyValue::from_value),
    };
    value
        .map(KeyValue::into_exact)
        .ok_or_else(|| Error::InvalidPartitionKey {
            reason: format!(
                "the item has {} at {path}; put a string, number, boolean or null there",
                node.kind()
            ),
        })
}

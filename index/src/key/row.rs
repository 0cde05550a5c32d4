//! Row keys: `hash | level count | values | kind | id or unique values | hash length`.

use xxhash_rust::xxh3::xxh3_128;

use super::hash::{HashVersion, V2_LEVEL_BYTES, push_effective_key};
use super::partition_key::{KeyValue, PartitionKey, fold_zero, tag};
use super::unique::UniqueValue;
use crate::error::{Error, Result};
use crate::limits::KEY_LEVELS_MAX;

const KIND_ITEM: u8 = 0x01;
const KIND_UNIQUE: u8 = 0x02;
/// Opens a digest, where plain unique values open with `[`.
const DIGEST_MARK: u8 = b'#';
/// Sorts after every byte that can follow a level of a hash, or a partition key's values.
const PAST_ALL: u8 = 0xFF;

/// One logical partition: the start that all its row keys share.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LogicalKey {
    bytes: Vec<u8>,
    hash_bytes: u8,
}

impl LogicalKey {
    pub(crate) fn new(key: &PartitionKey, version: HashVersion) -> Result<Self> {
        let room = |value: &KeyValue| match value {
            KeyValue::String(text) => V2_LEVEL_BYTES + 4 + text.len(),
            _ => V2_LEVEL_BYTES + 10,
        };
        let mut bytes = Vec::with_capacity(key.values().iter().map(room).sum());
        push_effective_key(&mut bytes, key, version)?;
        // Hashing has bounded every length that is narrowed here: a hash has at most 112 bytes.
        let hash_bytes = bytes.len() as u8;
        bytes.push(key.values().len() as u8);
        for value in key.values() {
            bytes.push(value.tag());
            match value {
                KeyValue::Number(number) => bytes.extend(fold_zero(*number).to_be_bytes()),
                KeyValue::String(text) => {
                    bytes.extend((text.len() as u16).to_be_bytes());
                    bytes.extend_from_slice(text.as_bytes());
                }
                _ => {}
            }
        }
        Ok(Self { bytes, hash_bytes })
    }

    /// The logical partition that a row belongs to.
    pub fn of_row(row_key: &[u8]) -> Result<Self> {
        let parts = Parts::of(row_key).ok_or(Error::MalformedRowKey)?;
        Ok(Self {
            bytes: parts.logical.to_vec(),
            hash_bytes: parts.hash_bytes,
        })
    }

    /// Everything in a row key before its kind. No other logical partition's rows start with it.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The effective partition key.
    pub fn effective_key(&self) -> &[u8] {
        self.bytes.split_at(self.hash_bytes.into()).0
    }

    /// The values that this key was made from.
    pub fn partition_key(&self) -> PartitionKey {
        let mut rest = self.values();
        let values = std::iter::from_fn(|| take_value(&mut rest));
        PartitionKey(values.map(Stored::into_value).collect())
    }

    /// The row key of an item.
    pub fn item_key(&self, id: &str) -> Vec<u8> {
        self.row_key(&[KIND_ITEM], id.as_bytes())
    }

    /// The row key of the entry that reserves a unique value.
    pub fn unique_key(&self, value: &UniqueValue) -> Vec<u8> {
        if value.is_digested() {
            let digest = xxh3_128(value.as_bytes()).to_be_bytes();
            self.row_key(&[KIND_UNIQUE, value.number(), DIGEST_MARK], &digest)
        } else {
            self.row_key(&[KIND_UNIQUE, value.number()], value.as_bytes())
        }
    }

    /// The inclusive start and exclusive end of this logical partition's item rows.
    pub fn items_range(&self) -> (Vec<u8>, Vec<u8>) {
        let bound = |kind| followed_by(&self.bytes, kind);
        (bound(KIND_ITEM), bound(KIND_ITEM + 1))
    }

    fn row_key(&self, head: &[u8], rest: &[u8]) -> Vec<u8> {
        [&self.bytes, head, rest, &[self.hash_bytes]].concat()
    }

    fn values(&self) -> &[u8] {
        self.bytes.split_at(usize::from(self.hash_bytes) + 1).1
    }
}

fn followed_by(bytes: &[u8], last: u8) -> Vec<u8> {
    [bytes, &[last]].concat()
}

/// The rows whose partition key starts with certain values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyPrefix {
    leading: LogicalKey,
    start: Vec<u8>,
    end: Vec<u8>,
}

impl KeyPrefix {
    pub(crate) fn new(leading: LogicalKey, has_every_level: bool) -> Self {
        let start = if has_every_level {
            leading.as_bytes()
        } else {
            leading.effective_key()
        };
        Self {
            start: start.to_vec(),
            end: followed_by(start, PAST_ALL),
            leading,
        }
    }

    /// No matching row key is below this.
    pub fn start(&self) -> &[u8] {
        &self.start
    }

    /// Every matching row key is below this.
    pub fn end(&self) -> &[u8] {
        &self.end
    }

    /// Whether it has every level, so that its bounds hold the rows of no other partition key.
    pub fn is_whole(&self) -> bool {
        self.start == self.leading.as_bytes()
    }

    /// Whether the row has the prefix's values. Hashes can collide, so the bounds do not prove it.
    pub fn matches(&self, row_key: &[u8]) -> bool {
        let values = row_key.get(hash_of(row_key).len() + 1..);
        values.is_some_and(|values| values.starts_with(self.leading.values()))
    }
}

/// A row key, taken apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowKey {
    /// The effective partition key.
    pub hash: Vec<u8>,
    /// The values of every level.
    pub partition_key: PartitionKey,
    /// What the row holds.
    pub kind: RowKind,
}

/// What a row holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RowKind {
    /// An item.
    Item {
        /// The item's id.
        id: String,
    },
    /// The entry that reserves a unique value.
    Unique {
        /// The unique key's position in the container's policy, from 0.
        number: u8,
        /// The values as a JSON array or, if they are long, `#` and their digest in hex.
        values: String,
    },
}

impl RowKey {
    /// Decodes a row key of any container.
    pub fn decode(row_key: &[u8]) -> Result<Self> {
        let logical = LogicalKey::of_row(row_key)?;
        let kind = Parts::of(row_key).and_then(|parts| decode_kind(parts.rest));
        Ok(Self {
            hash: logical.effective_key().to_vec(),
            partition_key: logical.partition_key(),
            kind: kind.ok_or(Error::MalformedRowKey)?,
        })
    }
}

fn decode_kind(bytes: &[u8]) -> Option<RowKind> {
    let text = |bytes| str::from_utf8(bytes).ok().map(str::to_owned);
    let (number, values) = match bytes {
        [KIND_ITEM, id @ ..] => return Some(RowKind::Item { id: text(id)? }),
        [KIND_UNIQUE, number, DIGEST_MARK, digest @ ..] => {
            let digest = u128::from_be_bytes(digest.try_into().ok()?);
            (*number, format!("#{digest:032x}"))
        }
        [KIND_UNIQUE, number, values @ ..] => (*number, text(values)?),
        _ => return None,
    };
    Some(RowKind::Unique { number, values })
}

/// The effective partition key that opens a row key. Bytes too short to hold one come back whole.
pub fn hash_of(row_key: &[u8]) -> &[u8] {
    let hash = row_key.last().and_then(|&n| row_key.get(..n.into()));
    hash.unwrap_or(row_key)
}

/// The id in an item's row key. `None` for any other row.
pub fn id_of(row_key: &[u8]) -> Option<&str> {
    let id = Parts::of(row_key)?.rest.strip_prefix(&[KIND_ITEM])?;
    str::from_utf8(id).ok()
}

struct Parts<'a> {
    hash_bytes: u8,
    logical: &'a [u8],
    /// From the kind up to the final length byte.
    rest: &'a [u8],
}

impl<'a> Parts<'a> {
    fn of(row_key: &'a [u8]) -> Option<Self> {
        let (&hash_bytes, key) = row_key.split_last()?;
        let (&levels, mut rest) = key.get(hash_bytes.into()..)?.split_first()?;
        if !(1..=KEY_LEVELS_MAX).contains(&levels.into()) {
            return None;
        }
        for _ in 0..levels {
            take_value(&mut rest)?;
        }
        matches!(rest, [KIND_ITEM | KIND_UNIQUE, ..]).then_some(Self {
            hash_bytes,
            logical: key.split_at(key.len() - rest.len()).0,
            rest,
        })
    }
}

/// A value in a row key, read without allocating.
enum Stored<'a> {
    Text(&'a str),
    Other(KeyValue),
}

impl Stored<'_> {
    fn into_value(self) -> KeyValue {
        match self {
            Self::Text(text) => text.into(),
            Self::Other(value) => value,
        }
    }
}

fn take_value<'a>(bytes: &mut &'a [u8]) -> Option<Stored<'a>> {
    Some(Stored::Other(match *bytes.split_off_first()? {
        tag::MISSING => KeyValue::Missing,
        tag::NULL => KeyValue::Null,
        tag::FALSE => KeyValue::Bool(false),
        tag::TRUE => KeyValue::Bool(true),
        tag::NUMBER => f64::from_be_bytes(bytes.split_off(..8)?.try_into().ok()?).into(),
        tag::STRING => {
            let length = u16::from_be_bytes(bytes.split_off(..2)?.try_into().ok()?);
            let text = bytes.split_off(..usize::from(length))?;
            return str::from_utf8(text).ok().map(Stored::Text);
        }
        _ => return None,
    }))
}

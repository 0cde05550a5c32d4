//! The part of a container that a scan, a query or a feed covers.

use lumbung_index::{HashVersion, KeyPrefix, PartitionKey};
use lumbung_lsm::KeyRange;

use super::exact_key::resolve;
use crate::catalog::{ContainerState, Snapshot};
use crate::error::{Error, Result};
use crate::item::Item;
use crate::v1;

/// The bound above every hash.
const END_HEX: &str = "FF";

/// A part of a container. Only the physical partitions that can hold it are touched.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// Every item.
    #[default]
    All,
    /// One logical partition, or all those whose hierarchical key begins with these values.
    Key(PartitionKey),
    /// The items whose partition keys hash into a range.
    Range(FeedRange),
}

impl Scope {
    /// The scope of a partition key or a prefix of one.
    pub fn key(key: impl Into<PartitionKey>) -> Self {
        Self::Key(key.into())
    }
}

/// A range of effective partition keys. It keeps its meaning when physical partitions split.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FeedRange {
    /// The lowest hash, in hex. The empty text is the lowest of all.
    pub min_inclusive: String,
    /// The first hash above the range, in hex. `FF` is above all.
    pub max_exclusive: String,
}

impl FeedRange {
    pub(crate) fn of(range: &KeyRange) -> Self {
        Self {
            min_inclusive: to_hex(&range.start),
            max_exclusive: range.end.as_deref().map_or(END_HEX.into(), to_hex),
        }
    }
}

/// The hash that places a partition key, in hex, exactly as Cosmos DB's clients compute it.
///
/// ```
/// use lumbung::{HashVersion, effective_partition_key};
///
/// assert_eq!(effective_partition_key(("mill", 7), HashVersion::V2)?.len(), 64);
/// # Ok::<(), lumbung::Error>(())
/// ```
pub fn effective_partition_key(
    key: impl Into<PartitionKey>,
    version: HashVersion,
) -> Result<String> {
    Ok(to_hex(&lumbung_index::effective_key(&key.into(), version)?))
}

fn to_hex(bytes: &[u8]) -> String {
    hex::encode_upper(bytes)
}

fn from_hex(text: &str) -> Result<Vec<u8>> {
    hex::decode(text)
        .map_err(|error| Error::invalid(format!("a bound of the feed range is not hex: {error}")))
}

/// A scope as row keys.
#[derive(Clone)]
pub(crate) struct Bounds {
    pub(crate) range: KeyRange,
    /// Hashes can collide, so a row in the range must also have these values.
    prefix: Option<KeyPrefix>,
    /// Where the range also has rows of keys that round to the same doubles, an item must have these.
    keys: Vec<PartitionKey>,
    /// The partition key, or the prefix of one, that all its items have.
    pub(crate) key: Option<PartitionKey>,
}

impl Bounds {
    pub(crate) fn of(
        scope: &Scope,
        container: &ContainerState,
        snapshot: &Snapshot,
    ) -> Result<Self> {
        Ok(match scope {
            Scope::All => Self::of_range(KeyRange::default()),
            Scope::Key(key) => Self::of_key(&*resolve(container, snapshot, key)?, snapshot)?,
            Scope::Range(FeedRange {
                min_inclusive,
                max_exclusive,
            }) => {
                let (start, end) = (from_hex(min_inclusive)?, from_hex(max_exclusive)?);
                if start > end {
                    return Err(Error::invalid("the feed range ends before it begins"));
                }
                Self::of_range(KeyRange {
                    start,
                    end: Some(end),
                })
            }
        })
    }

    pub(crate) fn of_range(range: KeyRange) -> Self {
        Self {
            range,
            prefix: None,
            keys: Vec::new(),
            key: None,
        }
    }

    fn of_key(key: &PartitionKey, snapshot: &Snapshot) -> Result<Self> {
        let definition = snapshot.definition();
        let prefix = definition.schema.prefix(key)?;
        let range = |(start, end)| KeyRange {
            start,
            end: Some(end),
        };
        let mut bounds = Self {
            range: range((prefix.start().to_vec(), prefix.end().to_vec())),
            prefix: Some(prefix),
            keys: Vec::new(),
            key: Some(key.clone()),
        };
        if !key.shares_doubles() {
            return Ok(bounds);
        }
        // With no rounded row, which is never added, a whole key need not pass over its neighbours.
        // A feed's history may hold rounded rows that a scan no longer shows.
        let is_whole = key.values().len() == definition.schema.partition_paths().len();
        if is_whole && key.is_exact() && !definition.keeps_history() {
            let logical = definition.schema.logical(key)?;
            if logical.rounded().is_some() && !v1::has_rounded_items(snapshot, &logical)? {
                (bounds.range, bounds.prefix) = (range(logical.items_range()), None);
                return Ok(bounds);
            }
        }
        bounds.keys.push(key.clone());
        Ok(bounds)
    }

    /// The part of the scope that lies in the logical partition `other`.
    pub(crate) fn within(mut self, other: Self) -> Self {
        self.range = self.range.intersection(&other.range);
        self.keys.extend(other.keys);
        self.key = other.key;
        self
    }

    /// Whether an item of the range belongs to the scope.
    pub(crate) fn admits(&self, item: &Item) -> bool {
        self.has_prefix(&item.key)
            && self
                .keys
                .iter()
                .all(|key| key.may_mean(&item.partition_key()))
    }

    /// The same by the item's row key, unless only its values can tell.
    #[cfg(feature = "search")]
    pub(crate) fn admits_key(&self, key: &[u8]) -> Option<bool> {
        self.keys.is_empty().then(|| self.has_prefix(key))
    }

    fn has_prefix(&self, key: &[u8]) -> bool {
        (self.prefix.as_ref()).is_none_or(|prefix| prefix.matches(key))
    }

    /// Whether it admits every row of its range.
    pub(crate) fn is_just_its_range(&self) -> bool {
        self.keys.is_empty() && self.prefix.as_ref().is_none_or(KeyPrefix::is_whole)
    }
}

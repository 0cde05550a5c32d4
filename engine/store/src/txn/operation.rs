//! What can be done to one item, and what comes of it.

use std::borrow::Cow;

use lumbung_index::{ItemTtl, ParsedItem, PartitionKey};
use lumbung_json::{PatchOperation, Value};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::item::{Item, ToJson, parameter_value};

/// One operation on one item, with its conditions. Run it [alone](crate::Container::execute), in a
/// [batch](crate::Container::batch) or in a [transaction](crate::Transaction::execute).
///
/// ```
/// # use lumbung::*;
/// # let dir = tempfile::tempdir()?;
/// # let store = Store::open(dir.path())?;
/// # let stock = store.create_database("mill")?.create_container(ContainerDefinition::new("stock", ["/barn"]))?;
/// let rice = stock.create(Json(r#"{"id": "rice", "barn": "east", "kg": 40}"#))?;
///
/// let take = Operation::patch("rice", [PatchOperation::incr("/kg", -25)])
///     .only_if("FROM c WHERE c.kg >= @kg")
///     .parameter("@kg", 25);
/// stock.execute(take.clone().key("east"))?;
/// assert_eq!(stock.execute(take.key("east")).unwrap_err().status(), 412);
///
/// let stale = Operation::delete("rice").key("east").if_match(rice.etag());
/// assert_eq!(stock.execute(stale).unwrap_err().kind(), ErrorKind::PreconditionFailed);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Operation<'a> {
    pub(super) verb: Verb,
    /// The id that it addresses. A create or an upsert has none, and takes its item's.
    pub(super) id: Option<Cow<'a, str>>,
    pub(super) json: Option<Result<Cow<'a, [u8]>>>,
    pub(super) key: Option<PartitionKey>,
    pub(super) if_match: Option<String>,
    pub(super) if_none_match: Option<String>,
    pub(super) rid: Option<String>,
    pub(super) filter: Option<String>,
    pub(super) parameters: Vec<Result<(Box<str>, Value)>>,
    pub(super) strict: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Verb {
    Create,
    Upsert,
    Replace,
    Delete,
    Read,
    Patch(Vec<PatchOperation>),
}

impl<'a> Operation<'a> {
    fn new(verb: Verb, id: Option<Cow<'a, str>>, json: Option<Result<Cow<'a, [u8]>>>) -> Self {
        Self {
            verb,
            id,
            json,
            key: None,
            if_match: None,
            if_none_match: None,
            rid: None,
            filter: None,
            parameters: Vec::new(),
            strict: false,
        }
    }

    /// Adds an item. Fails if its id is taken in its logical partition.
    pub fn create(item: impl ToJson<'a>) -> Self {
        Self::new(Verb::Create, None, Some(item.to_json()))
    }

    /// Adds an item, or replaces the one with its id.
    pub fn upsert(item: impl ToJson<'a>) -> Self {
        Self::new(Verb::Upsert, None, Some(item.to_json()))
    }

    /// Replaces the item `id`, which must exist. If `item` has another id, that renames it.
    pub fn replace(id: impl Into<Cow<'a, str>>, item: impl ToJson<'a>) -> Self {
        Self::new(Verb::Replace, Some(id.into()), Some(item.to_json()))
    }

    /// Deletes the item `id`, which must exist.
    pub fn delete(id: impl Into<Cow<'a, str>>) -> Self {
        Self::new(Verb::Delete, Some(id.into()), None)
    }

    /// Reads the item `id`, which must exist.
    pub fn read(id: impl Into<Cow<'a, str>>) -> Self {
        Self::new(Verb::Read, Some(id.into()), None)
    }

    /// Changes parts of the item `id`, by 1 to 10 operations in order.
    pub fn patch(
        id: impl Into<Cow<'a, str>>,
        operations: impl IntoIterator<Item = PatchOperation>,
    ) -> Self {
        let verb = Verb::Patch(operations.into_iter().collect());
        Self::new(verb, Some(id.into()), None)
    }

    /// Gives the partition key. An operation without an item needs one when it runs alone, and an
    /// item must agree with it.
    pub fn key(mut self, key: impl Into<PartitionKey>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Goes ahead only if the item has this etag. An upsert that finds no item ignores it.
    pub fn if_match(mut self, etag: impl Into<String>) -> Self {
        self.if_match = Some(etag.into());
        self
    }

    /// If the id now belongs to an item with another `_rid`, fails as if there were none.
    pub fn if_rid(mut self, rid: impl Into<String>) -> Self {
        self.rid = Some(rid.into());
        self
    }

    /// If the item has this etag, or it is `*`, a read gives [`Outcome::NotModified`] and a write fails.
    pub fn if_none_match(mut self, etag: impl Into<String>) -> Self {
        self.if_none_match = Some(etag.into());
        self
    }

    /// Goes ahead only if the stored item meets a condition of the form `FROM c WHERE ...`. An
    /// upsert that finds no item ignores it.
    pub fn only_if(mut self, filter: impl Into<String>) -> Self {
        self.filter = Some(filter.into());
        self
    }

    /// Gives a value to the parameter `name` of that condition. The name begins with `@`.
    pub fn parameter(mut self, name: &str, value: impl Serialize) -> Self {
        self.parameters.push(parameter_value(name, value));
        self
    }

    /// Whether to do as Cosmos DB does: refuse a `ttl` of `null`, which otherwise means the
    /// container's default, and one below -1 even while TTL is off; and test the condition as a
    /// [strict query](crate::QueryBuilder::strict) would.
    pub fn strict(mut self, strict: bool) -> Self {
        self.strict = strict;
        self
    }

    /// Applies what a strict operation demands of a `ttl`.
    pub(super) fn with_ttl_rule<'j>(&self, mut item: ParsedItem<'j>) -> Result<ParsedItem<'j>> {
        match item.ttl {
            ItemTtl::Null if self.strict => item.ttl = ItemTtl::Invalid,
            ItemTtl::Negative if self.strict => return Err(crate::ttl::invalid_ttl()),
            _ => {}
        }
        Ok(item)
    }

    pub(super) fn into_owned(self) -> Operation<'static> {
        Operation {
            id: self.id.map(|id| id.into_owned().into()),
            json: (self.json).map(|json| json.map(|json| json.into_owned().into())),
            verb: self.verb,
            key: self.key,
            if_match: self.if_match,
            if_none_match: self.if_none_match,
            rid: self.rid,
            filter: self.filter,
            parameters: self.parameters,
            strict: self.strict,
        }
    }

    pub(super) fn len_bytes(&self) -> usize {
        self.json.iter().flatten().map(|json| json.len()).sum()
    }
}

#[cfg(feature = "scripts")]
impl Operation<'_> {
    pub(super) fn item_json(&self) -> Result<Option<&[u8]>> {
        let json = self
            .json
            .as_ref()
            .map(|json| json.as_deref().map_err(Error::clone));
        json.transpose()
    }

    /// The same operation on another item, such as the one that a pre-trigger has left.
    pub(super) fn with_item_json<'j>(&'j self, json: Option<&'j str>) -> Operation<'j> {
        Operation {
            json: json.map(|json| Ok(json.as_bytes().into())),
            ..self.clone()
        }
    }
}

/// What an [`Operation`] did.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// The item is new.
    Created(Item),
    /// The item took the place of another.
    Replaced(Item),
    /// The item was read.
    Read(Item),
    /// The item still has the etag that the read named.
    NotModified(Item),
    /// The item was deleted.
    Deleted,
}

impl Outcome {
    /// The HTTP status that Cosmos DB gives for it.
    pub fn status(&self) -> u16 {
        match self {
            Self::Created(_) => 201,
            Self::Replaced(_) | Self::Read(_) => 200,
            Self::NotModified(_) => 304,
            Self::Deleted => 204,
        }
    }

    /// The item as it is now, unless it was deleted.
    pub fn item(&self) -> Option<&Item> {
        match self {
            Self::Created(item)
            | Self::Replaced(item)
            | Self::Read(item)
            | Self::NotModified(item) => Some(item),
            Self::Deleted => None,
        }
    }

    /// For operations that always leave an item.
    pub(crate) fn into_item(self) -> Result<Item> {
        match self {
            Self::Created(item)
            | Self::Replaced(item)
            | Self::Read(item)
            | Self::NotModified(item) => Ok(item),
            Self::Deleted => Err(Error::internal("a delete was asked for its item")),
        }
    }
}

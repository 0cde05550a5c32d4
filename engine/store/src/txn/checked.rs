//! An operation that has been parsed and validated, and the conditions that it sets on its item.

use lumbung_index::{ParsedItem, PartitionKey};
use lumbung_sql::Predicate;

use super::operation::{Operation, Outcome, Verb};
use crate::catalog::{CompiledDefinition, Snapshot};
use crate::charge::Response;
use crate::error::{Error, ErrorKind, Result};
use crate::item::Item;
use crate::query::context_at;
use crate::units::cost;

pub(super) struct Checked<'a> {
    pub(super) operation: &'a Operation<'a>,
    pub(super) item: Option<ParsedItem<'a>>,
    filter: Option<Predicate>,
}

impl<'a> Checked<'a> {
    /// Does the checking and parsing that needs no stored item, and so no lock.
    /// `within` is its transaction's key.
    pub(super) fn new(
        operation: &'a Operation<'a>,
        definition: &CompiledDefinition,
        within: Option<&PartitionKey>,
    ) -> Result<Self> {
        if let Some(id) = &operation.id {
            lumbung_index::validate_id(id)?;
        }
        if let Verb::Patch(operations) = &operation.verb {
            definition.schema.check_patch(operations)?;
        }
        let item = match (&operation.json, operation.key.as_ref().or(within)) {
            (Some(Ok(json)), Some(key)) => Some(definition.schema.parse_under(json, key)?),
            (Some(Ok(json)), None) => Some(definition.schema.parse(json)?),
            (Some(Err(error)), _) => return Err(error.clone()),
            (None, _) => None,
        };
        let compile = |filter| {
            let parameters = operation.parameters.iter().cloned();
            Ok::<_, Error>(Predicate::compile(
                filter,
                parameters.collect::<Result<_>>()?,
            )?)
        };
        Ok(Self {
            operation,
            item: item.map(|item| operation.with_ttl_rule(item)).transpose()?,
            filter: operation.filter.as_deref().map(compile).transpose()?,
        })
    }

    /// The id of the item that it addresses.
    pub(super) fn id(&self) -> &str {
        match (&self.operation.id, &self.item) {
            (Some(id), _) => id,
            (None, Some(item)) => &item.id,
            (None, None) => unreachable!("every operation is made with an id or an item"),
        }
    }

    /// The partition key that the operation gives or its item has, whichever is more exact.
    pub(super) fn key(&self) -> Result<&PartitionKey> {
        let own = self.item.as_ref().map(|item| &item.partition_key);
        let key = match (&self.operation.key, own) {
            (Some(given), Some(own)) if !given.is_exact() && means(given, own) => Some(own),
            (given, own) => given.as_ref().or(own),
        };
        key.ok_or_else(|| Error::invalid("the operation needs a partition key; give it with `key`"))
    }

    /// Fails unless the operation stays within the logical partition `key`.
    pub(super) fn check_within(&self, key: &PartitionKey) -> Result<()> {
        let mut named = self
            .item
            .iter()
            .map(|item| &item.partition_key)
            .chain(&self.operation.key);
        match named.find(|other| !means(other, key)) {
            Some(other) => Err(Error::new(
                ErrorKind::WrongPartitionKey,
                format!(
                    "item {:?} has the partition key {other}, which does not match the given {key}",
                    self.id()
                ),
            )),
            None => Ok(()),
        }
    }

    /// What a read of `item` answers.
    pub(super) fn answer_read(&self, item: Item, snapshot: &Snapshot) -> Result<Response<Outcome>> {
        self.check_rid(&item)?;
        let charge = cost::read(item.body().len());
        if names_etag(&self.operation.if_none_match, &item) == Some(true) {
            return Ok(Response::new(Outcome::NotModified(item), charge));
        }
        self.check_conditions(&item, snapshot)?;
        Ok(Response::new(Outcome::Read(item), charge))
    }

    pub(super) fn check_rid(&self, item: &Item) -> Result<()> {
        let Some(rid) = self
            .operation
            .rid
            .as_ref()
            .filter(|rid| **rid != item.rid())
        else {
            return Ok(());
        };
        let message = format!(
            "there is no item with id {:?} and the _rid {rid:?}",
            item.id()
        );
        Err(Error::new(ErrorKind::NotFound, message))
    }

    pub(super) fn check_conditions(&self, item: &Item, snapshot: &Snapshot) -> Result<()> {
        let meets = |filter: &Predicate| {
            let context = lumbung_sql::Context {
                computed_properties: &snapshot.definition().computed,
                search_policy: &snapshot.definition().search.policy,
                geospatial_type: snapshot.definition().geospatial_type,
                strict: self.operation.strict,
                ..context_at(snapshot.time_micros())
            };
            Ok::<_, Error>(filter.test(&item.borrowed(), context)?)
        };
        let reason = if names_etag(&self.operation.if_match, item) == Some(false) {
            "has changed since the given etag; read it again"
        } else if names_etag(&self.operation.if_none_match, item) == Some(true) {
            "has the etag that the write excludes"
        } else if self.filter.as_ref().map(meets).transpose()? == Some(false) {
            "does not meet the filter"
        } else {
            return Ok(());
        };
        let message = format!("item {:?} {reason}", item.id());
        Err(Error::new(ErrorKind::PreconditionFailed, message))
    }
}

/// Whether a condition matches the item's etag, if there is a condition.
fn names_etag(condition: &Option<String>, item: &Item) -> Option<bool> {
    condition
        .as_ref()
        .map(|condition| item.borrowed().etag().matches(condition))
}

/// The partition key for a transaction of `operations`: `key`, or if that is inexact, the key of
/// the first valid item that it means.
pub(super) fn exact_key(
    operations: &[Operation<'_>],
    definition: &CompiledDefinition,
    key: &PartitionKey,
) -> PartitionKey {
    let own = |operation| Checked::new(operation, definition, Some(key)).ok()?.item;
    let items = operations
        .iter()
        .filter(|_| !key.is_exact())
        .filter_map(own);
    let found = items
        .map(|item| item.partition_key)
        .find(|own| means(key, own));
    found.unwrap_or_else(|| key.clone())
}

/// Whether `given` equals `key`, or is `key` with its integers rounded to doubles.
fn means(given: &PartitionKey, key: &PartitionKey) -> bool {
    given.values().len() == key.values().len() && given.may_mean(key)
}

//! One write of one entity, alone or in a batch: its checks, its effect and its answer.

use hyper::StatusCode;
use lumbung::{Charge, ErrorKind, Item, Json, Operation, Transaction};

use super::call::Call;
use crate::error::{Code, Result, TableError};
use crate::layout::item;
use crate::model::{Etag, Key, Property};
use crate::odata::{self, SentEntity};
use crate::reply::Reply;
use crate::request::{Action, Condition, Request, Verb};

pub(super) struct Change {
    pub(super) table: String,
    pub(super) key: Key,
    verb: Verb,
    condition: Condition,
    properties: Vec<Property<'static>>,
}

impl Change {
    /// What `request` asks for, if the call's grant allows that.
    pub(super) fn new(call: &Call, request: &Request, body: &[u8]) -> Result<Self> {
        let Action::Write(table, write) = &request.action else {
            return Err(TableError::invalid("a changeset may only write entities"));
        };
        call.grant.admit(&request.action)?;
        let sent = match write.verb {
            Verb::Delete => SentEntity::default(),
            _ => odata::read_entity(body)?,
        };
        let key = key_of(write.key.as_ref(), sent.partition_key, sent.row_key)?;
        call.grant.admit_key(&key)?;
        // An entity that another API has given other keys can still be changed and deleted.
        if write.condition == Condition::None {
            key.check()?;
        }
        Ok(Self {
            table: table.clone(),
            key,
            verb: write.verb,
            condition: write.condition,
            properties: sent.properties,
        })
    }

    /// Gives the entity's new item, unless it is deleted. What that costs is added to `spent`,
    /// also if it fails.
    pub(super) fn apply(
        &self,
        transaction: &mut Transaction<'_>,
        spent: &mut Charge,
    ) -> Result<Option<Item>> {
        let (key, row) = (&self.key, self.key.row.as_str());
        let mut execute = |operation: Operation<'_>| {
            let result = transaction.execute(operation);
            *spent += (result.as_ref()).map_or_else(lumbung::Error::charge, |done| done.charge);
            result.map(|done| done.item().cloned())
        };
        let needs_stored =
            self.verb == Verb::Merge || matches!(self.condition, Condition::HasEtag(_));
        let stored = match needs_stored.then(|| execute(Operation::read(row))) {
            Some(Err(error)) if error.kind() == ErrorKind::NotFound => None,
            read => read.transpose()?.flatten(),
        };
        if let (Condition::HasEtag(wanted), Some(stored)) = (self.condition, &stored)
            && wanted != Some(Etag(item::timestamp(stored)))
        {
            let message =
                format!("the entity {key} has changed since the given etag; read it again");
            return Err(Code::UpdateConditionNotSatisfied.because(message));
        }
        let merged_into = stored.as_ref().filter(|_| self.verb == Verb::Merge);
        let new = || item::encode(key, &self.properties, merged_into);
        let written = match (self.verb, self.condition) {
            (Verb::Delete, _) => execute(Operation::delete(row)),
            (Verb::Insert, _) => execute(Operation::create(Json(&new()?))),
            (_, Condition::None) => execute(Operation::upsert(Json(&new()?))),
            _ => execute(Operation::replace(row, Json(&new()?))),
        };
        written.map_err(|error| match error.kind() {
            ErrorKind::NotFound => not_found(key),
            ErrorKind::Conflict if error.unique_conflict().is_none() => {
                Code::EntityAlreadyExists.because(format_args!("the entity {key} already exists"))
            }
            _ => error.into(),
        })
    }

    /// `written` is what [`apply`](Self::apply) gave, once that has committed.
    pub(super) fn reply(
        &self,
        call: &Call,
        request: &Request,
        written: Option<&Item>,
    ) -> Result<Reply> {
        let Some(written) = written else {
            return Ok(Reply::empty(StatusCode::NO_CONTENT));
        };
        let reply = match self.verb {
            Verb::Insert => Reply::created(request, || {
                let (writer, entity) = (call.writer(request, &self.table), item::decode(written)?);
                Ok(writer.single(|object| writer.entity(&entity, object)))
            })?,
            _ => Reply::empty(StatusCode::NO_CONTENT),
        };
        let location = call.base_url.clone() + &odata::entity_path(&self.table, &self.key);
        let etag = Etag(item::timestamp(written)).to_text();
        Ok(reply.header("Location", location).header("ETag", etag))
    }
}

pub(super) fn not_found(key: &Key) -> TableError {
    Code::ResourceNotFound.because(format_args!("the entity {key} does not exist"))
}

/// The key of the address, which the body may repeat, or else that of the body.
fn key_of(addressed: Option<&Key>, partition: Option<String>, row: Option<String>) -> Result<Key> {
    match (addressed, partition, row) {
        (None, Some(partition), Some(row)) => Ok(Key { partition, row }),
        (None, ..) => {
            Err(Code::PropertiesNeedValue.because("an entity needs a PartitionKey and a RowKey"))
        }
        (Some(key), partition, row)
            if partition.as_ref().is_none_or(|text| *text == key.partition)
                && row.as_ref().is_none_or(|text| *text == key.row) =>
        {
            Ok(key.clone())
        }
        (Some(key), ..) => Err(TableError::invalid(format_args!(
            "the body has other keys than the address, {key}"
        ))),
    }
}

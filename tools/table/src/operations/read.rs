//! The point read.

use hyper::StatusCode;
use lumbung::Response;

use super::call::Call;
use super::change::not_found;
use crate::error::Result;
use crate::layout::item;
use crate::model::{Etag, Key};
use crate::odata::Writer;
use crate::reply::Reply;

pub(super) fn entity(call: &Call, table: &str, key: &Key) -> Result<Reply> {
    call.grant.admit_key(key)?;
    let options = &call.request.options;
    let (filter, selected) = (options.filter()?, options.selected()?);
    let Response { value, charge } = call.table(table)?.read(&*key.partition, &key.row)?;
    let entity = value.as_ref().map(item::decode).transpose()?;
    let entity = (entity.filter(|entity| filter.matches(&|name| entity.get(name))))
        .ok_or_else(|| not_found(key).charge(charge))?;

    let writer = Writer {
        selected: selected.as_deref(),
        ..call.writer(&call.request, table)
    };
    let json = writer.single(|object| writer.entity(&entity, object));
    let reply = Reply::json(StatusCode::OK, writer.metadata, json).charge(charge);
    Ok(reply.header("ETag", Etag(entity.timestamp).to_text()))
}

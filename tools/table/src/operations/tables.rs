//! Making, listing and deleting tables.

use std::borrow::Cow;

use hyper::StatusCode;

use super::call::Call;
use crate::error::Result;
use crate::layout::container;
use crate::model::Value;
use crate::odata::{self, TABLE_NAME, TABLES};
use crate::reply::Reply;
use crate::request::{check_table_name, continuation_token};

pub(super) fn create(call: &Call) -> Result<Reply> {
    let name = odata::read_table_name(call.body.bytes())?;
    check_table_name(&name)?;
    container::create(&call.store, &name)?;
    let reply = Reply::created(&call.request, || Ok(to_json(call, &name)))?;
    Ok(reply.header(
        "Location",
        call.base_url.clone() + &odata::table_path(&name),
    ))
}

pub(super) fn read(call: &Call, name: &str) -> Result<Reply> {
    container::find(&call.store, name)?;
    Ok(Reply::json(
        StatusCode::OK,
        call.request.metadata,
        to_json(call, name),
    ))
}

pub(super) fn delete(call: &Call, name: &str) -> Result<Reply> {
    container::delete(&call.store, name).map(|()| Reply::empty(StatusCode::NO_CONTENT))
}

pub(super) fn list(call: &Call) -> Result<Reply> {
    let options = &call.request.options;
    let (filter, top) = (options.filter()?, options.top()?);
    let first = options.continuation("NextTableName")?.unwrap_or_default();
    let names = container::names(&call.store, |name| {
        let value = Value::String(name.into());
        let get = |property: &str| (property == TABLE_NAME).then_some(Cow::Borrowed(&value));
        *name >= *first && filter.matches(&get)
    })?;

    let writer = call.writer(&call.request, TABLES);
    let mut list = writer.list();
    for name in names.iter().take(top) {
        list.push(|object| writer.table(name, object));
    }
    let next = names.get(top).map(|name| continuation_token(name));
    let reply = Reply::json(StatusCode::OK, writer.metadata, list.finish());
    Ok(reply.header_if("x-ms-continuation-NextTableName", next))
}

fn to_json(call: &Call, name: &str) -> Vec<u8> {
    let writer = call.writer(&call.request, TABLES);
    writer.single(|object| writer.table(name, object))
}

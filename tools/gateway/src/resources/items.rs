//! One item at a time, all items page by page, and the deletion of a whole partition key.

use std::borrow::Cow;
use std::sync::Arc;

use hyper::StatusCode;
use lumbung::plan::Select;
use lumbung::{
    Container, Item, Json, Operation, Outcome, PartitionKey, PatchOperation, Response, Row, Scope,
};
use serde::Deserialize;

use super::call::Call;
use super::scope::Target;
use super::scripts;
use crate::api_error::{ApiError, Result};
use crate::reply::{Reply, status_code};
use crate::request::{Action, body};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Patch {
    operations: Vec<PatchOperation>,
    condition: Option<String>,
}

/// The JavaScript SDK may send the list of a patch's operations bare.
pub(super) fn patch<'a>(id: impl Into<Cow<'a, str>>, json: &[u8]) -> Result<Operation<'a>> {
    let patch = if json.trim_ascii_start().starts_with(b"[") {
        Patch {
            operations: body::parse(json, "a patch")?,
            condition: None,
        }
    } else {
        body::parse(json, "a patch")?
    };
    let operation = Operation::patch(id, patch.operations);
    Ok(
        match patch.condition.filter(|condition| !condition.is_empty()) {
            Some(condition) => operation.only_if(condition),
            None => operation,
        },
    )
}

/// Adds the etag conditions that are given.
pub(super) fn conditional<'a>(
    mut operation: Operation<'a>,
    if_match: Option<&str>,
    if_none_match: Option<&str>,
) -> Operation<'a> {
    if let Some(etag) = if_match {
        operation = operation.if_match(etag);
    }
    if let Some(etag) = if_none_match {
        operation = operation.if_none_match(etag);
    }
    operation
}

pub(super) async fn operate(call: Call) -> Result<Reply> {
    let container = call.container()?;
    let key = call.required_key(&container)?;
    let (range_id, call) = (container.physical_partition_of(&key)?, Arc::new(call));
    let reply = match execute(&call, &container, key).await {
        Ok(reply) => reply,
        Err(mut error) if error.reveals_item_state() => {
            if let Some(confinement) = &call.confinement {
                confinement.hide_other_items(&mut error);
            }
            error.into_reply()
        }
        Err(error) => return Err(error),
    };
    Ok(call.add_session(reply, &container, range_id))
}

async fn execute(call: &Arc<Call>, container: &Container, key: PartitionKey) -> Result<Reply> {
    let (resource, pools) = (&call.request.resource, call.pools());
    let mut id = Cow::Borrowed(resource.id());
    if resource.is_by_rid && !resource.is_feed {
        let (container, key, rid) = (container.clone(), key.clone(), id.into_owned());
        id = (pools
            .lookups
            .run(move || id_of(&container, key, &rid))
            .await??)
            .into();
    }
    if call.request.action == Action::Read {
        let response = container.execute(operation(call, key, &id)?)?;
        return Ok(reply(call, response, None));
    }
    let triggers = call.headers().triggers()?;
    let (shared, target, own_key, id) = (
        call.clone(),
        container.clone(),
        key.clone(),
        id.into_owned(),
    );
    if triggers.is_empty() {
        // A patch is as heavy as the item that it changes.
        let is_light = call.request.action != Action::Patch
            && call.body.bytes().len() <= body::LIGHT_BYTES_MAX;
        let submit = move || operation(&shared, own_key, &id).map(|write| target.submit(write));
        let pending = (pools.writes.submit(container, Some(&key), is_light, submit)).await?;
        return Ok(reply(call, pending.await?, None));
    }
    let submit = move || {
        operation(&shared, own_key, &id).map(|write| {
            target
                .submit_with_triggers(write, &triggers)
                .wait_for_turn()
        })
    };
    let pending = (pools.scripts.run_keyed(container, Some(&key), submit)).await??;
    let Response { value, charge } = pending.await?;
    let response = Response {
        value: value.outcome,
        charge,
    };
    let reply = reply(call, response, value.output.body());
    Ok(scripts::add_log(reply, call, &value.output))
}

/// The id of the item that a path names by its `_rid`.
fn id_of(container: &Container, key: PartitionKey, rid: &str) -> Result<String> {
    let ids = container
        .query("SELECT TOP 1 VALUE c.id FROM c WHERE c._rid = @rid")
        .parameter("@rid", rid)
        .scope(Scope::Key(key));
    (ids.run()?.parse_all()?.pop()).ok_or_else(|| {
        ApiError::not_found(format!(
            "there is no item with the _rid {rid:?} under this partition key"
        ))
    })
}

fn operation<'a>(call: &'a Call, key: PartitionKey, id: &'a str) -> Result<Operation<'a>> {
    let (headers, item) = (call.headers(), Json(call.body.bytes()));
    let mut operation = match call.request.action {
        Action::Read => Operation::read(id),
        Action::Create => Operation::create(item),
        Action::Upsert => Operation::upsert(item),
        Action::Replace => {
            call.check(|confinement| confinement.check_replacement(call.body.bytes()))?;
            Operation::replace(id, item)
        }
        Action::Patch => patch(id, call.body.bytes())?,
        Action::Delete => Operation::delete(id),
        _ => return Err(call.request.not_allowed()),
    };
    let resource = &call.request.resource;
    // Another item may have taken the id since it was looked up.
    if resource.is_by_rid && !resource.is_feed {
        operation = operation.if_rid(resource.id());
    }
    Ok(conditional(
        operation.key(key).strict(true),
        headers.text("if-match")?,
        headers.text("if-none-match")?,
    ))
}

/// `body` is what a post-trigger has put in the item's place.
fn reply(call: &Call, response: Response<Outcome>, body: Option<String>) -> Reply {
    let status = status_code(response.status());
    let reply = match wanted_item(&response, call.headers().prefers_no_body()) {
        Some(item) => Reply::text(
            status,
            body.map_or_else(|| item.to_json(), String::into_bytes),
        ),
        None => Reply::empty(status),
    };
    reply
        .charge(response.charge)
        .header_if("etag", response.item().map(Item::etag))
}

/// The item that goes back to the client, if one does.
pub(super) fn wanted_item(outcome: &Outcome, prefers_no_body: bool) -> Option<&Item> {
    match outcome {
        Outcome::Read(item) => Some(item),
        Outcome::Created(item) | Outcome::Replaced(item) => (!prefers_no_body).then_some(item),
        Outcome::NotModified(_) | Outcome::Deleted => None,
    }
}

pub(super) fn list(call: &Call) -> Result<Reply> {
    let container = call.container()?;
    let (target, headers) = (Target::of(call, &container)?, call.headers());
    let page = container
        .query(Select::items())
        .scope(target.scope)
        .accept_rewritten_query()
        .token_bytes_max(headers.continuation_bytes_max()?)
        .page(headers.continuation()?, headers.page_entries_max()?)?;
    let rid = container.system_properties().rid;
    let reply = Reply::page(&rid, "Documents", &page.results, Row::write_json)
        .charge(page.charge)
        .header_if("x-ms-continuation", page.token.as_ref());
    Ok(call.add_session(reply, &container, target.range_id))
}

/// Answers when all is deleted. The service does this in the background, within the throughput,
/// so a throttled job waits and goes on.
pub(super) async fn delete_all(call: Call) -> Result<Reply> {
    let container = call.container()?;
    let key = call.required_key(&container)?;
    call.headers()
        .check_no_triggers("the deletion of a partition key")?;
    // This also refuses a prefix, as the service does.
    let range_id = container.physical_partition_of(&key)?;
    let mut job = container.delete_all(key.clone())?;
    loop {
        let outcome;
        let run = move || (job.run(), job);
        (outcome, job) = (call.pools().writes.run_keyed(&container, Some(&key), run)).await?;
        match outcome {
            Ok(_) => {
                let reply = Reply::empty(StatusCode::OK).charge(job.charge());
                return Ok(call.add_session(reply, &container, range_id));
            }
            Err(error) => tokio::time::sleep(error.retry_after().ok_or(error)?).await,
        }
    }
}

//! Stored procedures, triggers and user-defined functions.

use std::sync::Arc;

use hyper::StatusCode;
use lumbung::{
    Container, ErrorKind, Json, Pending, Script, ScriptKind, ScriptOutput, StoredScript,
};
use percent_encoding::utf8_percent_encode;

use super::call::{Call, ESCAPED_IN_PATHS};
use super::listing;
use crate::api_error::{ApiError, Result};
use crate::reply::Reply;
use crate::request::resource::Kind;
use crate::request::{Action, body};

/// The log's share of an answer's headers, of which some clients take only 16 KiB.
const LOG_HEADER_BYTES_MAX: usize = 12 << 10;

/// With the name of its list in a page.
fn kind(call: &Call) -> (ScriptKind, &'static str) {
    match call.request.resource.kind {
        Kind::Trigger => (ScriptKind::Trigger, "Triggers"),
        Kind::Udf => (ScriptKind::Udf, "UserDefinedFunctions"),
        _ => (ScriptKind::Procedure, "StoredProcedures"),
    }
}

fn on_path(call: &Call, container: &Container) -> Result<StoredScript> {
    let ((kind, _), id) = (kind(call), call.request.resource.id());
    if !call.request.resource.is_by_rid {
        return Ok(container.script(kind, id)?);
    }
    (container.scripts(kind)?.into_iter())
        .find(|stored| stored.system_properties.rid == id)
        .ok_or_else(|| ApiError::not_found(format!("there is no {kind} with the _rid {id:?}")))
}

pub(super) fn read(call: &Call) -> Result<Reply> {
    let stored = on_path(call, &call.container()?)?;
    Ok(Reply::resource(StatusCode::OK, &stored.to_json()))
}

pub(super) fn list(call: &Call) -> Result<Reply> {
    let (container, (kind, list)) = (call.container()?, kind(call));
    let scripts = container
        .scripts(kind)?
        .iter()
        .map(StoredScript::to_json)
        .collect();
    listing::page(call, &container.system_properties().rid, list, scripts)
}

/// A create, an upsert or a replace.
pub(super) fn write(call: &Call) -> Result<Reply> {
    let container = call.container()?;
    let script = Script::from_json(kind(call).0, &body::parse(call.body.bytes(), "a script")?)?;
    let old = match call.request.action {
        Action::Replace => Some(on_path(call, &container)?),
        Action::Upsert => match container.script(script.kind(), script.id()) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            found => Some(found?),
        },
        _ => None,
    };
    let (status, stored) = match old {
        Some(old) => {
            let if_match = call.headers().if_match()?;
            (
                StatusCode::OK,
                container.replace_script_if(old.script.id(), script, if_match)?,
            )
        }
        None => (StatusCode::CREATED, container.create_script(script)?),
    };
    Ok(Reply::resource(status, &stored.to_json()))
}

pub(super) fn delete(call: &Call) -> Result<Reply> {
    let container = call.container()?;
    let script = on_path(call, &container)?.script;
    container.drop_script_if(script.kind(), script.id(), call.headers().if_match()?)?;
    Ok(Reply::empty(StatusCode::NO_CONTENT))
}

pub(super) async fn execute(call: Call) -> Result<Reply> {
    let container = call.container()?;
    let key = call.required_key(&container)?;
    let (range_id, call) = (container.physical_partition_of(&key)?, Arc::new(call));
    let (shared, target, own_key) = (call.clone(), container.clone(), key.clone());
    let submit = move || {
        let arguments = Json(shared.body.bytes());
        on_path(&shared, &target)
            .map(|stored| target.submit_procedure(own_key, stored.script.id(), arguments))
            .map(Pending::wait_for_turn)
    };
    let pending = (call.pools().scripts).run_keyed(&container, Some(&key), submit);
    let output = pending.await??.await?;
    let reply = match output.body() {
        Some(body) => Reply::text(StatusCode::OK, body.into()),
        None => Reply::empty(StatusCode::OK),
    };
    let reply = add_log(reply, &call, &output).charge(output.charge);
    Ok(call.add_session(reply, &container, range_id))
}

/// Adds what scripts have logged, if the client asks for it.
pub(super) fn add_log(reply: Reply, call: &Call, output: &ScriptOutput) -> Reply {
    if !call.headers().flag("x-ms-documentdb-script-enable-logging") {
        return reply;
    }
    let mut escaped = String::new();
    for character in output.log().chars() {
        if escaped.len() >= LOG_HEADER_BYTES_MAX {
            break;
        }
        escaped.extend(utf8_percent_encode(
            character.encode_utf8(&mut [0; 4]),
            ESCAPED_IN_PATHS,
        ));
    }
    reply.header("x-ms-documentdb-script-log-results", escaped)
}

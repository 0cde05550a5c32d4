//! Uploads: files that arrive in parts, and are loaded as `lumbung import` loads them.
//!
//! A client creates one, posts its parts in order, and goes on posting, with no body, to learn how
//! it goes. A delete stops it. Each answer is the upload's status, and is charged what the upload
//! has spent since the last.

use std::sync::Arc;

use hyper::StatusCode;
use lumbung_load::Settings;
use serde::Deserialize;

use super::call::Call;
use crate::api_error::{ApiError, Result};
use crate::reply::Reply;
use crate::request::{Action, body};
use crate::upload::Upload;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NewUpload {
    /// The file's length, by which its end is told from a lost connection.
    bytes: u64,
    array: Option<String>,
    #[serde(default)]
    object_as_missing: bool,
}

pub(super) fn create(call: &Call) -> Result<Reply> {
    call.headers().check_no_triggers("an upload")?;
    let new: NewUpload = body::parse(call.body.bytes(), "an upload")?;
    let settings = Settings {
        name: "the file".into(),
        array: new.array,
        object_as_missing: new.object_as_missing,
    };
    let (container, upsert) = (call.container()?, call.request.action == Action::Upsert);
    let start = || Upload::start(container, settings, upsert, new.bytes);
    let upload = call.account.uploads.add(start)?;
    Ok(reply(StatusCode::CREATED, &upload))
}

pub(super) fn add_part(call: &Call) -> Result<Reply> {
    let (upload, part) = (on_path(call)?, call.body.bytes());
    if !part.is_empty() {
        let offset = (call.headers().number("x-lumbung-offset")?)
            .ok_or_else(|| ApiError::invalid("a part needs the header x-lumbung-offset"))?;
        upload.offer(offset, part)?;
    }
    Ok(reply(StatusCode::OK, &upload))
}

pub(super) fn stop(call: &Call) -> Result<Reply> {
    let upload = on_path(call)?;
    upload.stop();
    Ok(reply(StatusCode::OK, &upload))
}

fn on_path(call: &Call) -> Result<Arc<Upload>> {
    let (id, owner) = (
        call.request.resource.id(),
        call.container()?.system_properties().rid,
    );
    let upload = call.account.uploads.find(id);
    upload.filter(|upload| upload.container_rid == owner).ok_or_else(|| {
        ApiError::not_found(format!(
            "there is no upload {id:?}; if the server has restarted, part of the file may be stored"
        ))
    })
}

fn reply(status: StatusCode, upload: &Upload) -> Reply {
    let (json, charge) = upload.report();
    Reply::json(status, &json).charge(charge)
}

//! Lists and queries a feed of databases, containers or the like.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::Value;

use super::{Call, query};
use crate::refusal::{Refusal, Result};
use crate::reply::Reply;
use crate::request::Action;

/// One page of `resources`, or of a query over them. `list` is the page's member that holds them.
pub(super) fn page(
    call: &Call,
    owner_rid: &str,
    list: &str,
    resources: Vec<Value>,
) -> Result<Reply> {
    let (token, entries_max) = (
        call.headers().continuation()?,
        call.headers().page_entries_max()?,
    );
    let (entries, token) = match call.request.action {
        Action::Query => page_by_count(query::over(call, &resources)?, token, entries_max)?,
        _ => page_by_id(resources, token, entries_max)?,
    };
    let reply = Reply::page(owner_rid, list, &entries, |entry, out| {
        out.extend(entry.to_string().bytes())
    });
    Ok(reply.header_if("x-ms-continuation", token))
}

type Page = (Vec<Value>, Option<String>);

/// The token is the next id, so a client can delete what it lists as it goes.
fn page_by_id(mut resources: Vec<Value>, token: Option<&str>, entries_max: usize) -> Result<Page> {
    fn id(resource: &Value) -> &[u8] {
        resource
            .get("id")
            .and_then(Value::as_str)
            .unwrap_or_default()
            .as_bytes()
    }
    let first = URL_SAFE_NO_PAD
        .decode(token.unwrap_or_default())
        .map_err(|_| Refusal::malformed_token())?;
    resources.retain(|resource| id(resource) >= first.as_slice());
    resources.sort_by(|a, b| id(a).cmp(id(b)));
    let token = resources
        .get(entries_max)
        .map(|next| URL_SAFE_NO_PAD.encode(id(next)));
    resources.truncate(entries_max);
    Ok((resources, token))
}

/// A query's results need have no id, so the token counts them.
fn page_by_count(results: Vec<Value>, token: Option<&str>, entries_max: usize) -> Result<Page> {
    let given = token
        .map_or(Ok(0), str::parse::<usize>)
        .map_err(|_| Refusal::malformed_token())?;
    let end = given.saturating_add(entries_max);
    let token = (end < results.len()).then(|| end.to_string());
    Ok((results.into_iter().take(end).skip(given).collect(), token))
}

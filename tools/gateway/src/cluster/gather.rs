//! Answers that are put together from those of several shards.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::try_join_all;
use hyper::header::{CONTENT_LENGTH, ETAG};
use hyper::{Response, StatusCode};
use lumbung_cluster::ShardId;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::route::Routed;
use super::{WholeRequest, add_charge, header_value, number, on_shard, text};
use crate::account::Account;
use crate::api_error::{ApiError, Result};
use crate::reply::Reply;
use crate::request::headers::{Headers, SESSION_TOKEN};
use crate::resources::permitted_item::{CANDIDATES, Candidate, candidates_header};
use crate::resources::{USAGE, usage_header};

const IF_NONE_MATCH: &str = "if-none-match";
/// Parts the shards' LSNs in the etag of a feed.
const BETWEEN_SHARDS: &str = ".";

/// Each shard's answer, or the first that is a refusal. `adjust` gets the shard's place among them.
async fn ask_all(
    routed: &Routed<'_>,
    adjust: impl Fn(usize, &mut Headers),
) -> Result<std::result::Result<Vec<Response<Bytes>>, Response<Bytes>>> {
    let adjust = &adjust;
    let ask = |(place, shard): (usize, &ShardId)| {
        routed.ask(*shard, move |headers| adjust(place, headers))
    };
    let mut responses = try_join_all(routed.shards.iter().enumerate().map(ask)).await?;
    Ok(
        match responses
            .iter()
            .position(|response| response.status().as_u16() >= 400)
        {
            Some(refusal) => Err(responses.swap_remove(refusal)),
            None => Ok(responses),
        },
    )
}

#[derive(Default, Deserialize)]
struct FeedPage<'a> {
    #[serde(borrow, rename = "Documents")]
    changes: Vec<&'a RawValue>,
}

/// Changes are in order within each shard, and so for each partition key.
pub(super) async fn changes(routed: &Routed<'_>) -> Result<Response<Bytes>> {
    let asked = &routed.whole.request.headers;
    let etag = asked.text(IF_NONE_MATCH)?.filter(|etag| *etag != "*");
    let lsns = Vec::from_iter(
        etag.iter()
            .flat_map(|etag| etag.trim_matches('"').split(BETWEEN_SHARDS)),
    );
    if etag.is_some() && lsns.len() != routed.shards.len() {
        return Err(ApiError::invalid(
            "If-None-Match must be * or an etag that the change feed gave for the same ranges",
        ));
    }
    let changes_max = asked.page_entries_max()?;
    let answers = ask_all(routed, |place, headers| {
        headers.insert(
            "x-ms-max-item-count",
            (changes_max / routed.shards.len()).max(1).into(),
        );
        if let Some(lsn) = lsns.get(place) {
            headers.insert(IF_NONE_MATCH, header_value(lsn));
        }
    });
    let responses = match answers.await? {
        Ok(responses) => responses,
        Err(refusal) => return Ok(refusal),
    };
    let (mut changes, mut positions) = (Vec::new(), Vec::new());
    for (place, response) in responses.iter().enumerate() {
        let from_beginning = (!asked.has("if-modified-since")).then_some("0");
        let page = match response.status() {
            StatusCode::OK => {
                serde_json::from_slice(response.body()).map_err(ApiError::internal)?
            }
            _ => FeedPage::default(),
        };
        // A shard whose changes no longer fit stays where it was, if that place can be named.
        match lsns.get(place).copied().or(from_beginning) {
            Some(lsn) if changes.len() >= changes_max && !page.changes.is_empty() => {
                positions.push(lsn)
            }
            _ => {
                changes.extend(page.changes);
                positions.extend(text(response, ETAG.as_str()).map(|etag| etag.trim_matches('"')));
            }
        }
    }
    let reply = match changes.is_empty() {
        true => Reply::empty(StatusCode::NOT_MODIFIED).header("x-ms-item-count", 0),
        false => Reply::page(
            &routed.container_rid,
            "Documents",
            &changes,
            |change, out| out.extend(change.get().bytes()),
        ),
    };
    let all =
        |name: &str| Vec::from_iter(responses.iter().filter_map(|response| text(response, name)));
    let reply = reply
        .header(
            "etag",
            format_args!("\"{}\"", positions.join(BETWEEN_SHARDS)),
        )
        .header(SESSION_TOKEN, all(SESSION_TOKEN).join(","))
        .header_if("x-ms-alt-content-path", all("x-ms-alt-content-path").pop())
        .header("x-ms-content-path", &routed.container_rid);
    let mut response = reply.into_response(&routed.account.server.admission.responses);
    add_charge(
        &mut response,
        responses
            .iter()
            .map(|one| number::<f64>(one, "x-ms-request-charge"))
            .sum(),
    );
    Ok(response)
}

/// A container's statistics, or its trees. Each shard lists every physical partition, and knows its own.
pub(super) async fn sizes(routed: &Routed<'_>) -> Result<Response<Bytes>> {
    let mut responses = match ask_all(routed, |_, _| {}).await? {
        Ok(responses) => responses,
        Err(refusal) => return Ok(refusal),
    };
    let bodies = responses
        .iter()
        .map(|response| serde_json::from_slice(response.body()));
    let mut bodies: Vec<Value> = bodies
        .collect::<serde_json::Result<_>>()
        .map_err(ApiError::internal)?;
    let kilobytes = |response| {
        text(response, USAGE)?
            .split(['=', ';'])
            .nth(1)?
            .parse::<u64>()
            .ok()
    };
    let kilobytes: Option<u64> = responses.iter().map(kilobytes).sum();
    let (Some(mut response), Some(mut whole)) = (responses.pop(), bodies.last().cloned()) else {
        return Err(ApiError::internal("a container has no shard"));
    };
    for list in ["statistics", "trees"] {
        let of_owner = |partition: &lumbung::PhysicalPartition| {
            let place = routed
                .shards
                .iter()
                .position(|shard| shard.0 == partition.shard)?;
            let mut entries = bodies
                .get_mut(place)?
                .get_mut(list)?
                .as_array_mut()?
                .iter_mut();
            let id = [Value::from(partition.id), partition.id.to_string().into()];
            entries
                .find(|entry| entry.get("id").is_some_and(|own| id.contains(own)))
                .map(Value::take)
        };
        if let Some(entries) = whole.get_mut(list) {
            *entries = routed.partitions.iter().filter_map(of_owner).collect();
        }
    }
    response.headers_mut().remove(CONTENT_LENGTH);
    if let Some(kilobytes) = kilobytes {
        response
            .headers_mut()
            .insert(USAGE, header_value(usage_header(kilobytes)));
    }
    Ok(response.map(|_| whole.to_string().into()))
}

/// Has each shard look for the item that a permission names, and then the catalog's write it.
pub(super) async fn item_permission(
    account: &Arc<Account>,
    shards: u16,
    whole: &WholeRequest,
) -> Result<Response<Bytes>> {
    let asked = (1..=shards).map(|shard| on_shard(account, ShardId(shard), whole));
    let mut candidates = Vec::<Candidate>::new();
    for response in try_join_all(asked).await? {
        if !response.status().is_success() {
            return Ok(response);
        }
        candidates
            .append(&mut serde_json::from_slice(response.body()).map_err(ApiError::internal)?);
    }
    let mut whole = whole.clone();
    (whole.request.headers).insert(CANDIDATES, header_value(candidates_header(candidates)?));
    on_shard(account, ShardId::CATALOG, &whole).await
}

//! A query or a scan over several shards, one after another. Its token names the shard to go on in.

use bytes::Bytes;
use hyper::Response;
use lumbung_cluster::ShardId;

use super::route::Routed;
use super::{add_charge, header_value, number, text};
use crate::api_error::{ApiError, Result};
use crate::resources::END;

const CONTINUATION: &str = "x-ms-continuation";
const END_BOUND: &str = "x-ms-end-epk";
/// Parts the shard's number from its own token.
const AFTER_SHARD: char = '~';

/// The first page that is not empty, or else the last.
pub(super) async fn page(routed: &Routed<'_>) -> Result<Response<Bytes>> {
    let token = routed.whole.request.headers.continuation()?;
    let (first, mut token) = match token.map(parse) {
        Some(parsed) => parsed.ok_or_else(ApiError::malformed_token)?,
        None => (ShardId::default(), ""),
    };
    let (mut shards, mut units) = (routed.shards.range(first..).peekable(), 0.0);
    while let Some(&shard) = shards.next() {
        let own_token = header_value(std::mem::take(&mut token));
        let asked = routed.ask(shard, |headers| {
            headers.insert(CONTINUATION, own_token);
            // With a bound, the shard reads all of its ranges in one pass.
            if !headers.has(END_BOUND) {
                headers.insert(END_BOUND, header_value(END));
            }
        });
        let mut response = asked.await?;
        add_charge(&mut response, units);
        let next = match (text(&response, CONTINUATION), shards.peek()) {
            _ if !response.status().is_success() => None,
            (Some(token), _) => Some(format!("{shard}{AFTER_SHARD}{token}")),
            (None, Some(_)) if number::<u64>(&response, "x-ms-item-count") == 0 => {
                units = number(&response, "x-ms-request-charge");
                continue;
            }
            (None, next) => next.map(|next| format!("{next}{AFTER_SHARD}")),
        };
        if let Some(next) = next {
            response
                .headers_mut()
                .insert(CONTINUATION, header_value(next));
        }
        return Ok(response);
    }
    Err(ApiError::malformed_token())
}

fn parse(token: &str) -> Option<(ShardId, &str)> {
    let (shard, own) = token.split_once(AFTER_SHARD)?;
    Some((ShardId(shard.parse().ok()?), own))
}

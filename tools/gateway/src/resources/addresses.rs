//! Where a client in direct mode finds each range: on the port that it has already called or, for
//! a cluster's writes, at the shard's writer.

use lumbung_cluster::ShardId;
use serde_json::json;

use super::call::Call;
use crate::api_error::{ApiError, Result};
use crate::reply::Reply;
use crate::request::resource::Kind;

/// The range that holds databases, containers and users.
const CATALOG_RANGE_ID: &str = "M";
const HTTPS_PORT: u16 = 443;

pub(super) fn resolve(call: &Call) -> Result<Reply> {
    if !call.account.has_tls() {
        return Err(ApiError::invalid(
            "direct mode needs TLS; start the server with --tls, or set the client's connection mode to gateway",
        ));
    }
    let authority = call.request.authority()?;
    let port = authority.port_u16().unwrap_or(HTTPS_PORT);
    let host = match authority.host() {
        // .NET picks one of a name's addresses at random, ::1 too, and tries no other.
        "localhost" if call.account.serves_ipv4_loopback => "127.0.0.1",
        host => host,
    };
    let called = format!("{host}:{port}");
    let ranges = match call.request.resource.kind {
        Kind::Item => living_ranges(call)?,
        _ => vec![(CATALOG_RANGE_ID.to_owned(), ShardId::CATALOG)],
    };
    // A forwarded request may come from another region, whose clients must stay there.
    let node = (call.account.server.node()).filter(|_| call.request.forwarded.is_none());
    let replicas = ranges.iter().flat_map(|(id, shard)| {
        let writer = node.and_then(|node| node.writer_address(*shard));
        let primary = writer.unwrap_or_else(|| called.clone());
        // A strong read goes to a secondary, and a client that knows none asks again before each.
        [(id, "primary", primary), (id, "secondary", called.clone())]
    });
    let addresses = Vec::from_iter(replicas.map(|(id, role, address)| {
        json!({
            "partitionKeyRangeId": id,
            "isPrimary": role == "primary",
            "protocol": "rntbd",
            // The misspellings here and below are the service's.
            "physcialUri": format!("rntbd://{address}/partitions/{id}/replicas/{role}/"),
        })
    }));
    Ok(Reply::page("", "Addresss", &addresses, |address, out| {
        out.extend(address.to_string().bytes());
    }))
}

/// A range that was split has no address, which makes the client read the ranges again.
fn living_ranges(call: &Call) -> Result<Vec<(String, ShardId)>> {
    let asked = call.request.query_parameter("$partitionKeyRangeIds");
    let is_asked =
        |id: &String| (asked.as_ref()).is_none_or(|ids| ids.split(',').any(|one| one == id));
    let partitions = call.container()?.physical_partitions()?;
    let ranges =
        (partitions.iter()).map(|partition| (partition.id.to_string(), ShardId(partition.shard)));
    Ok(ranges.filter(|(id, _)| is_asked(id)).collect())
}

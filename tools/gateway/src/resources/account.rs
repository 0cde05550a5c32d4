//! The account document, from which clients learn where to connect.

use hyper::StatusCode;
use lumbung_cluster::{Consistency, Node, Region};
use serde_json::json;

use super::call::Call;
use crate::api_error::Result;
use crate::quirks::Quirk;
use crate::reply::Reply;

const NAME: &str = "lumbung";
const REGION: &str = "Local";

pub(super) fn read(call: &Call) -> Result<Reply> {
    let authority = call.request.authority()?;
    let is_https =
        call.account.has_tls() || call.headers().text("x-forwarded-proto")? == Some("https");
    let scheme = if is_https { "https" } else { "http" };
    let node = call.account.server.node();
    let settings = node.map(Node::settings).unwrap_or_default();
    let here = [Region {
        name: node.map_or(REGION, Node::region).into(),
        endpoint: format!("{scheme}://{authority}/"),
        takes_writes: true,
    }];
    let regions = Some(&settings.regions[..])
        .filter(|all| !all.is_empty())
        .unwrap_or(&here);
    let location =
        |region: &Region| json!({"name": region.name, "databaseAccountEndpoint": region.endpoint});
    let (writable, read_only): (Vec<_>, Vec<_>) =
        regions.iter().partition(|region| region.takes_writes);
    let [readable, writable] = [[&writable[..], &read_only].concat(), writable]
        .map(|regions| Vec::from_iter(regions.into_iter().map(location)));
    let replicas =
        json!({"asyncReplication": false, "minReplicaSetSize": 1, "maxReplicasetSize": 1});
    // A client that plans queries itself takes its limits from here.
    let query_engine = json!({
        "maxSqlQueryInputLength": 524_288,
        "maxJoinsPerSqlQuery": 10,
        "maxLogicalAndPerSqlQuery": 2000,
        "maxLogicalOrPerSqlQuery": 2000,
        "maxUdfRefPerSqlQuery": 10,
        "maxInExpressionItemsCount": 16_000,
        "queryMaxInMemorySortDocumentCount": 500,
        "maxQueryRequestTimeoutFraction": 0.9,
        "maxSpatialQueryCells": 12,
        "spatialMaxGeometryPointCount": 256,
        "sqlAllowNonFiniteNumbers": false,
        "sqlAllowAggregateFunctions": true,
        "sqlAllowSubQuery": true,
        "sqlAllowScalarSubQuery": true,
        "sqlAllowLike": true,
        "sqlAllowGroupByClause": true,
        "sqlAllowTop": true,
        "allowNewKeywords": true,
        "enableSpatialIndexing": true,
    });
    // A single store's reads are all strong. Other clients are told the service's default, which they expect.
    let consistency = match node.is_none() && call.headers().show(Quirk::ChecksConsistencyLevel) {
        true => Consistency::Strong,
        false => settings.consistency,
    };
    let consistency = match consistency {
        Consistency::BoundedStaleness => json!({
            "defaultConsistencyLevel": consistency,
            "maxIntervalInSeconds": settings.staleness_seconds,
            // LSNs bound nothing here, so this is the most that the service takes.
            "maxStalenessPrefix": i32::MAX,
        }),
        _ => json!({"defaultConsistencyLevel": consistency}),
    };
    let account = json!({
        "id": NAME,
        "_rid": authority.host(),
        "_self": "",
        "_dbs": "//dbs/",
        "media": "//media/",
        "addresses": "//addresses/",
        "writableLocations": writable,
        "readableLocations": readable,
        "enableMultipleWriteLocations": writable.len() > 1,
        "userConsistencyPolicy": consistency,
        "userReplicationPolicy": replicas,
        "systemReplicationPolicy": replicas,
        "readPolicy": {"primaryReadCoefficient": 1, "secondaryReadCoefficient": 1},
        "queryEngineConfiguration": query_engine.to_string(),
    });
    let is_read_only = call.request.has_read_only_key().then_some(true);
    Ok(Reply::json(StatusCode::OK, &account).header_if("x-lumbung-read-only", is_read_only))
}

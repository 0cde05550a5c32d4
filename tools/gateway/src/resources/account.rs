//! The account document, from which clients learn where to connect.

use hyper::StatusCode;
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
    let locations =
        json!([{"name": REGION, "databaseAccountEndpoint": format!("{scheme}://{authority}/")}]);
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
    // Every read is strong. The other clients are told the service's default, which they expect.
    let consistency = match call.headers().show(Quirk::ChecksConsistencyLevel) {
        true => "Strong",
        false => "Session",
    };
    let account = json!({
        "id": NAME,
        "_rid": authority.host(),
        "_self": "",
        "_dbs": "//dbs/",
        "media": "//media/",
        "addresses": "//addresses/",
        "writableLocations": locations,
        "readableLocations": locations,
        "enableMultipleWriteLocations": false,
        "userConsistencyPolicy": {"defaultConsistencyLevel": consistency},
        "userReplicationPolicy": replicas,
        "systemReplicationPolicy": replicas,
        "readPolicy": {"primaryReadCoefficient": 1, "secondaryReadCoefficient": 1},
        "queryEngineConfiguration": query_engine.to_string(),
    });
    let is_read_only = call.request.has_read_only_key.then_some(true);
    Ok(Reply::json(StatusCode::OK, &account).header_if("x-lumbung-read-only", is_read_only))
}

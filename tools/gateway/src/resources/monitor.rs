//! What only Lumbung can tell, for the data explorer. Either account key reads these.

use std::time::{SystemTime, UNIX_EPOCH};

use hyper::StatusCode;
use lumbung_server::{Load, PastRequest};
use serde_json::{Value, json};

use super::call::Call;
use crate::api_error::{ApiError, Result};
use crate::reply::Reply;

/// The server's last requests, and its load in each whole second up to now.
pub(super) fn activity(call: &Call) -> Result<Reply> {
    let history = &call.account.server.history;
    let mut requests = history.requests(call.headers().flag("x-lumbung-only-failures"));
    // A refused request may have held what this key cannot read, such as a resource token.
    if call.request.has_read_only_key() {
        requests.iter_mut().for_each(PastRequest::redact);
    }
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    let end_second = now.unwrap_or_default().as_secs();
    let load = history.load(end_second);
    let series = |figure: fn(&Load) -> Value| Value::from_iter(load.iter().map(figure));
    let activity = json!({
        "requests": requests,
        "load": {
            "endSecond": end_second,
            "requests": series(|second| second.requests.into()),
            "throttled": series(|second| second.throttled.into()),
            "units": series(|second| second.charge.units().into()),
        },
    });
    Ok(Reply::json(StatusCode::OK, &activity))
}

/// A container's physical partitions, with their usage and their sorted runs.
pub(super) fn trees(call: &Call) -> Result<Reply> {
    let trees = call.container()?.trees()?;
    Ok(Reply::json(StatusCode::OK, &json!({"trees": trees})))
}

/// The cluster's nodes, and what each does for each shard.
pub(super) async fn cluster(call: &Call) -> Result<Reply> {
    let node = call.account.server.node();
    let node = node.ok_or_else(|| ApiError::not_found("this server is not in a cluster"))?;
    Ok(Reply::json(
        StatusCode::OK,
        &json!(node.cluster_status().await),
    ))
}

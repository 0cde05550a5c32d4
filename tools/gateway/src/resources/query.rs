//! Queries.

use lumbung::{Container, PartitionKey};
use serde_json::Value;

use super::Call;
use crate::refusal::{Refusal, Result};
use crate::reply::Reply;

pub(super) async fn page(call: Call) -> Result<Reply> {
    call.as_query(plan).await
}

pub(super) fn plan(_: &Call) -> Result<Reply> {
    Err(Refusal::unsupported("queries"))
}

pub(super) fn over(_: &Call, _: &[Value]) -> Result<Vec<Value>> {
    Err(Refusal::unsupported("queries"))
}

pub(super) fn id_of(_: &Container, _: PartitionKey, _: &str) -> Result<String> {
    Err(Refusal::unsupported("paths to items by _rid"))
}

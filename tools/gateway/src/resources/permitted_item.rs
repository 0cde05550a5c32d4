//! Finds the item that a permission names.
//!
//! With several shards the catalog has no items. It then asks for them, each shard answers the same
//! request with its candidates, and the request comes again with those in a header.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lumbung::{Container, PartitionKey, Scope};
use serde::{Deserialize, Serialize};

use super::call::Call;
use crate::api_error::{ApiError, Result, sub_status};
use crate::auth::permission::Names;
use crate::request::resource::Resource;

pub(crate) const CANDIDATES: &str = "lumbung-candidates";
/// A second one shows that the link is ambiguous.
const CANDIDATES_MAX: usize = 2;

#[derive(Serialize, Deserialize)]
pub(crate) struct Candidate {
    /// As JSON.
    pub(super) key: String,
    pub(super) names: Names,
}

/// The value of [`CANDIDATES`].
pub(crate) fn candidates_header(mut candidates: Vec<Candidate>) -> Result<String> {
    candidates.truncate(CANDIDATES_MAX);
    let json = serde_json::to_vec(&candidates).map_err(ApiError::internal)?;
    Ok(STANDARD.encode(json))
}

/// The items of this store that `link` may mean.
pub(super) fn candidates(
    call: &Call,
    container: &Container,
    link: &Resource,
    key: Option<PartitionKey>,
) -> Result<Vec<Candidate>> {
    let property = if link.is_by_rid { "_rid" } else { "id" };
    let rows = container
        .query(&format!(
            "SELECT TOP {CANDIDATES_MAX} * FROM c WHERE c.{property} = @value"
        ))
        .parameter("@value", link.id())
        .scope(key.map_or(Scope::All, Scope::Key))
        .timeout(call.account.server.limits.query_timeout)
        .run()?;
    let rows = rows.collect::<lumbung::Result<Vec<_>>>()?;
    let items = rows.iter().filter_map(|row| row.item());
    Ok(Vec::from_iter(items.map(|item| Candidate {
        key: item.partition_key().to_string(),
        names: Names {
            id: item.id().into(),
            rid: item.rid(),
        },
    })))
}

pub(super) fn find(
    call: &Call,
    container: &Container,
    link: &Resource,
    key: Option<PartitionKey>,
) -> Result<Candidate> {
    let mut found = match call.account.server.node() {
        Some(node) if node.settings().shards > 1 => gathered(call)?,
        _ => candidates(call, container, link, key)?,
    };
    match (found.pop(), found.is_empty()) {
        (Some(item), true) => Ok(item),
        (Some(_), false) => Err(ApiError::invalid(format!(
            "several items have the id {:?}; give resourcePartitionKey",
            link.id()
        ))),
        (None, _) => Err(ApiError::invalid(format!(
            "there is no item {:?} to give a permission on",
            link.id()
        ))),
    }
}

fn gathered(call: &Call) -> Result<Vec<Candidate>> {
    let header = call.headers().text(CANDIDATES)?.ok_or_else(|| {
        ApiError::invalid("the shards must find the item").sub_status(sub_status::NEEDS_CANDIDATES)
    })?;
    let json = STANDARD.decode(header).map_err(ApiError::invalid)?;
    serde_json::from_slice(&json).map_err(ApiError::invalid)
}

//! A permission as its database keeps it, and what it lets a request do.

use hyper::StatusCode;
use lumbung::{Container, PartitionKey, Record, effective_partition_key};
use serde::{Deserialize, Serialize};

use crate::api_error::{ApiError, Result};
use crate::request::body::id_of_item;
use crate::request::resource::Kind;
use crate::request::{Action, Request};

/// The member of a record that holds a permission.
const MEMBER: &str = "permission";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Permission {
    pub(crate) id: String,
    /// The number of its user's record.
    pub(crate) user: u32,
    /// The link as it was given.
    pub(crate) resource: String,
    pub(crate) rights: Rights,
    /// Random, and new whenever the rights change. Tokens are signed with it.
    pub(crate) nonce: String,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Rights {
    pub(crate) may_write: bool,
    /// `None` if the link names nothing that exists. Then the permission allows nothing.
    pub(crate) container: Option<Names>,
    /// One whole partition key, as JSON.
    pub(crate) key: Option<String>,
    /// One item under that key.
    pub(crate) item: Option<Names>,
}

/// The two ways in which a path can name a resource.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Names {
    pub(crate) id: String,
    pub(crate) rid: String,
}

/// The part of a token's rights that a request's path and headers cannot settle.
pub(crate) struct Confinement {
    container_rid: String,
    key: Option<PartitionKey>,
    item_id: Option<String>,
}

impl Permission {
    pub(crate) fn of(record: &Record) -> Option<Self> {
        Self::deserialize(record.value().get(MEMBER)?).ok()
    }

    /// The number of the user whose permission the record is. It is quicker than [`Self::of`].
    pub(crate) fn user_of(record: &Record) -> Option<u32> {
        u32::deserialize(record.value().get(MEMBER)?.get("user")?).ok()
    }

    pub(crate) fn to_record(&self) -> serde_json::Value {
        serde_json::json!({MEMBER: self})
    }
}

impl Rights {
    /// Format 1 kept a large integer as its double, which must not stand for its neighbours too.
    pub(crate) fn partition_key(&self) -> Result<Option<PartitionKey>> {
        let key = self.key.as_deref().map(PartitionKey::from_json).transpose();
        Ok(key.map_err(ApiError::internal)?.map(|key| key.to_exact()))
    }

    /// Fails unless these rights, on `container`, cover the request. What is not listed is refused.
    pub(super) fn admit(self, container: &Container, request: &mut Request) -> Result<Confinement> {
        use Action::{
            Batch, Changes, Create, Delete, Execute, List, Patch, Plan, Query, Read, Replace,
            Resolve, Upsert,
        };
        let (resource, database) = (&request.resource, container.database());
        let container_rid = container.system_properties().rid;
        let is_on_container = if resource.is_by_rid {
            resource.database() == database.system_properties().rid
                && resource.container() == container_rid
        } else {
            resource.database() == database.name() && resource.container() == container.name()
        };
        let key = self.partition_key()?;
        let is_item = |item: &Names| resource.is(&item.id, &item.rid);

        let (is_covered, is_keyed) = match (resource.kind, request.action) {
            // SDKs read these to route their requests.
            (Kind::Container, Read) | (Kind::Range, List | Changes) | (Kind::Item, Resolve) => {
                (true, false)
            }
            (Kind::Item, Read | Replace | Patch | Delete) => {
                (self.item.as_ref().is_none_or(is_item), true)
            }
            (Kind::Item, Plan) => (self.item.is_none(), false),
            (Kind::Item, List | Changes | Query | Create | Upsert | Batch)
            | (Kind::LogicalPartition, Delete)
            | (Kind::StoredProcedure, Execute) => (self.item.is_none(), true),
            (Kind::StoredProcedure | Kind::Trigger | Kind::Udf | Kind::Conflict, _) => {
                (key.is_none(), false)
            }
            _ => (false, false),
        };
        if !(is_on_container && is_covered) {
            return Err(ApiError::forbidden("this request"));
        }
        if !self.may_write && !request.action.only_reads() {
            return Err(ApiError::forbidden("writing"));
        }
        // A trigger can write any item of the partition key.
        if self.item.is_some() && !request.headers.triggers()?.is_empty() {
            return Err(ApiError::forbidden("triggers"));
        }
        if let Some(key) = &key {
            if is_keyed {
                confine_to(key, container, request)?;
            }
            // These ask for sizes, which count other keys' items too.
            request.headers.remove("x-ms-documentdb-populatequotainfo");
            request
                .headers
                .remove("x-ms-documentdb-populatepartitionstatistics");
        }
        Ok(Confinement {
            container_rid,
            key,
            item_id: self.item.map(|item| item.id),
        })
    }
}

/// Fails unless the request addresses `key`, and narrows it to exactly that.
fn confine_to(key: &PartitionKey, container: &Container, request: &mut Request) -> Result<()> {
    let hash = effective_partition_key(key, container.definition().hash_version)?;
    let headers = &mut request.headers;
    let bound = |name| Ok::<_, ApiError>(headers.text(name)?.map(str::to_ascii_uppercase));
    let (start, end) = (bound("x-ms-start-epk")?, bound("x-ms-end-epk")?);
    let is_own = match (headers.partition_key()?, start) {
        (Some(named), _) if !names(&named, key) => false,
        // This is how the Python SDK asks for one key's changes.
        (_, Some(start)) if start == hash => true,
        (Some(_), start) => {
            start.is_none_or(|start| start < hash) && end.is_none_or(|end| hash < end)
        }
        // In bulk, each operation names its own key.
        (None, _) => request.action == Action::Batch,
    };
    if !is_own {
        return Err(ApiError::forbidden(format_args!(
            "requests that do not name the partition key {key}"
        )));
    }
    headers.confine_to(key.clone());
    Ok(())
}

/// A client that knows only doubles names a large integer by the double that it rounds to.
fn names(named: &PartitionKey, own: &PartitionKey) -> bool {
    named.values().len() == own.values().len() && named.may_mean(own)
}

impl Confinement {
    /// The container may have been dropped and created again while the body arrived.
    pub(crate) fn check_container(&self, container: &Container) -> Result<()> {
        let is_own = container.system_properties().rid == self.container_rid;
        is_own
            .then_some(())
            .ok_or_else(|| ApiError::forbidden("this container"))
    }

    /// The key to use where the body names this one.
    pub(crate) fn confine_key(&self, named: PartitionKey) -> Result<PartitionKey> {
        match &self.key {
            None => Ok(named),
            Some(own) if names(&named, own) => Ok(own.clone()),
            Some(_) => Err(ApiError::forbidden(format_args!(
                "the partition key {named}"
            ))),
        }
    }

    /// A unique-key conflict names the item that holds the value, which an item's token may not see.
    pub(crate) fn hide_other_items(&self, error: &mut ApiError) {
        if self.item_id.is_some() && error.status == StatusCode::CONFLICT {
            error.message = "another item holds one of this item's unique values".into();
        }
    }

    /// A replace with another id would make another item.
    pub(crate) fn check_replacement(&self, item: &[u8]) -> Result<()> {
        let is_own = self.item_id.is_none() || self.item_id == id_of_item(item);
        is_own
            .then_some(())
            .ok_or_else(|| ApiError::forbidden("an item with another id"))
    }
}

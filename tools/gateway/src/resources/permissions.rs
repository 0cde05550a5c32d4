//! Permissions. Each answer that shows one comes with a new token for it.

use std::time::{Duration, SystemTime};

use hyper::StatusCode;
use lumbung::{Container, Database, PartitionKey, Record};
use lumbung_cluster::ShardId;
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::Call;
use super::users::{self, Entry};
use super::{listing, permitted_item};
use crate::api_error::{ApiError, Result};
use crate::auth::permission::{Names, Permission, Rights};
use crate::auth::token;
use crate::reply::Reply;
use crate::request::body;
use crate::request::resource::{Kind, Resource};

const LIFETIME_SECONDS_DEFAULT: u64 = 3600;
const LIFETIME_SECONDS_MAX: u64 = 24 * 3600;
/// The top four bits of a `_rid`'s last eight bytes tell the kind of resource.
const RID_TAG: u64 = 4 << 60;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NewPermission {
    id: String,
    permission_mode: String,
    resource: String,
    resource_partition_key: Option<Value>,
}

/// The user on the path, with what it takes to show its permissions.
struct Owner<'a> {
    call: &'a Call,
    database: Database,
    /// The database's records as of before the user was read. A change is conditional on it.
    version: u64,
    user: Entry,
    expiry: SystemTime,
}

impl<'a> Owner<'a> {
    fn on_path(call: &'a Call) -> Result<Self> {
        let seconds = call.headers().number("x-ms-documentdb-expiry-seconds")?;
        let seconds = seconds.unwrap_or(LIFETIME_SECONDS_DEFAULT);
        if !(1..=LIFETIME_SECONDS_MAX).contains(&seconds) {
            return Err(ApiError::invalid(format!(
                "a token may last 1 to {LIFETIME_SECONDS_MAX} seconds"
            )));
        }
        let database = call.database()?;
        Ok(Self {
            call,
            version: database.records_version(),
            user: users::on_path(call, &database)?,
            database,
            expiry: SystemTime::now() + Duration::from_secs(seconds),
        })
    }

    fn entry(&self, record: &Record, permission: &Permission) -> Result<Entry> {
        let rid_bytes = (RID_TAG | u64::from(record.number())).to_le_bytes();
        Ok(Entry {
            number: record.number(),
            id: permission.id.clone(),
            properties: record.properties_within(
                &self.user.properties,
                "permissions",
                &rid_bytes,
            )?,
        })
    }

    fn all(&self) -> Result<Vec<(Entry, Permission)>> {
        let records = users::permission_records(&self.database, &self.user);
        let read = |record: &Record| {
            let permission = Permission::of(record).ok_or_else(|| {
                ApiError::internal(format_args!("record {} is no permission", record.number()))
            })?;
            Ok((self.entry(record, &permission)?, permission))
        };
        records.iter().map(|record| read(record)).collect()
    }

    fn addressed(&self) -> Result<(Entry, Permission)> {
        let resource = &self.call.request.resource;
        let mut all = self.all()?.into_iter();
        (all.find(|(entry, _)| resource.is(&entry.id, &entry.properties.rid))).ok_or_else(|| {
            ApiError::not_found(format!("there is no permission {:?}", resource.id()))
        })
    }

    fn to_json(&self, (entry, permission): (Entry, Permission)) -> Result<Value> {
        let token = token::issue(
            &self.call.account.key,
            self.call.store(),
            &self.database,
            entry.number,
            &permission,
            self.expiry,
        );
        let mut json = json!({
            "id": permission.id,
            "permissionMode": if permission.rights.may_write { "all" } else { "read" },
            "resource": permission.resource,
            "_token": token,
        });
        if let (Some(key), Some(members)) =
            (permission.rights.partition_key()?, json.as_object_mut())
        {
            let key = serde_json::from_str(&key.to_string()).map_err(ApiError::internal)?;
            members.insert("resourcePartitionKey".into(), key);
        }
        Ok(entry.properties.add_to(json))
    }
}

pub(super) fn read(call: &Call) -> Result<Reply> {
    let owner = Owner::on_path(call)?;
    Ok(Reply::resource(
        StatusCode::OK,
        &owner.to_json(owner.addressed()?)?,
    ))
}

pub(super) fn list(call: &Call) -> Result<Reply> {
    let owner = Owner::on_path(call)?;
    let permissions = owner.all()?.into_iter().map(|stored| owner.to_json(stored));
    listing::page(
        call,
        &owner.user.properties.rid,
        "Permissions",
        permissions.collect::<Result<_>>()?,
    )
}

/// A create, an upsert or a replace.
pub(super) fn write(call: &Call) -> Result<Reply> {
    let parse = || body::parse_definition(call.body.bytes(), "the permission", &["_token"]);
    if call.shard != ShardId::CATALOG {
        return NewPermission::candidates(&parse()?, call);
    }
    let (owner, new): (_, NewPermission) = (Owner::on_path(call)?, parse()?);
    let all = owner.all()?;
    let holder = (all.iter().map(|(entry, _)| entry)).find(|entry| entry.id == new.id);
    let (number, status) =
        users::replaced_record(call, &new.id, holder.cloned(), || Ok(owner.addressed()?.0))?;
    let rights = new.rights(call, &owner.database)?;
    // Programs upsert a permission to get a token, and that must not revoke those issued before.
    let unchanged =
        (all.into_iter()).find(|(entry, old)| Some(entry.number) == number && old.rights == rights);
    let permission = Permission {
        id: new.id,
        user: owner.user.number,
        resource: new.resource,
        rights,
        nonce: unchanged.map_or_else(|| uuid::Uuid::new_v4().to_string(), |(_, old)| old.nonce),
    };
    let record = (owner.database).put_record_if(owner.version, number, permission.to_record())?;
    let entry = owner.entry(&record, &permission)?;
    Ok(Reply::resource(
        status,
        &owner.to_json((entry, permission))?,
    ))
}

pub(super) fn delete(call: &Call) -> Result<Reply> {
    let owner = Owner::on_path(call)?;
    let (entry, _) = owner.addressed()?;
    call.headers().check_if_match(&entry.properties.etag)?;
    owner
        .database
        .drop_records_if(owner.version, &[entry.number])?;
    Ok(Reply::empty(StatusCode::NO_CONTENT))
}

impl NewPermission {
    /// Binds the link to what it names now, so that no later container or other key inherits it.
    fn rights(&self, call: &Call, database: &Database) -> Result<Rights> {
        let may_write = match &*self.permission_mode.to_ascii_lowercase() {
            "all" => true,
            "read" => false,
            _ => return Err(ApiError::invalid("permissionMode must be Read or All")),
        };
        let (link, container, key) = self.target(database)?;
        let (key, item) = match &container {
            Some(container) if link.kind == Kind::Item => {
                let found = permitted_item::find(call, container, &link, key)?;
                (Some(found.key), Some(found.names))
            }
            _ => (key.map(|key| key.to_string()), None),
        };
        Ok(Rights {
            may_write,
            container: container.map(|container| Names {
                id: container.name().into(),
                rid: container.system_properties().rid,
            }),
            key,
            item,
        })
    }

    /// What a shard with items answers.
    fn candidates(&self, call: &Call) -> Result<Reply> {
        let candidates = match self.target(&call.database()?)? {
            (link, Some(container), key) => {
                permitted_item::candidates(call, &container, &link, key)?
            }
            (_, None, _) => Vec::new(),
        };
        Ok(Reply::json(StatusCode::OK, &json!(candidates)))
    }

    fn target(
        &self,
        database: &Database,
    ) -> Result<(Resource, Option<Container>, Option<PartitionKey>)> {
        let link = Resource::of_link(&self.resource)?;
        if link.is_feed || !matches!(link.kind, Kind::Container | Kind::Item) {
            return Err(ApiError::invalid(
                "a permission's resource must be the link of a container or an item",
            ));
        }
        let key = (self.resource_partition_key.as_ref())
            .map(|json| PartitionKey::from_json(&json.to_string()).map_err(ApiError::invalid))
            .transpose()?;
        if key.as_ref().is_some_and(|key| !key.is_exact()) {
            return Err(ApiError::invalid(
                "resourcePartitionKey holds a double that several integers round to; give the integer in full",
            ));
        }
        let container = container_of(database, &link)?;
        if let Some((container, key)) = container.as_ref().zip(key.as_ref())
            && let levels = container.definition().partition_key.len()
            && key.values().len() != levels
        {
            return Err(ApiError::invalid(format!(
                "resourcePartitionKey must be a whole key, of {levels} values"
            )));
        }
        Ok((link, container, key))
    }
}

/// Like the service, this takes a link by `_rid` even if it names nothing.
fn container_of(database: &Database, link: &Resource) -> Result<Option<Container>> {
    if link.is_by_rid {
        let is_it = |container: &Container| container.system_properties().rid == link.container();
        return Ok(database.containers().into_iter().find(is_it));
    }
    if link.database() != database.name() {
        return Err(ApiError::invalid(
            "a permission's resource must be in its user's database",
        ));
    }
    database
        .container(link.container())
        .map(Some)
        .map_err(ApiError::invalid)
}

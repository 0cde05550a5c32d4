//! Containers.

use hyper::StatusCode;
use lumbung::{Container, ContainerDefinition, Scope, Throughput};
use serde_json::{Value, json};

use super::call::Call;
use super::scope::Target;
use super::{listing, offers};
use crate::api_error::{ApiError, Result};
use crate::quirks::phrase;
use crate::reply::Reply;
use crate::request::{Action, body};

/// What the service gives a container that asks for no throughput and can share none.
const DEFAULT_THROUGHPUT: Throughput = Throughput::Manual(400);
pub(crate) const USAGE: &str = "x-ms-resource-usage";
const KEY_PATHS_MAX: usize = 3;

pub(super) fn read(call: &Call) -> Result<Reply> {
    let container = call.container()?;
    let mut json = to_json(&container);
    let partitions = container.physical_partitions()?;
    if call
        .headers()
        .flag("x-ms-documentdb-populatepartitionstatistics")
        && let Some(members) = json.as_object_mut()
    {
        let statistics = partitions.iter().map(|partition| {
            json!({"id": partition.id.to_string(), "sizeInKB": partition.data_bytes / 1024, "partitionKeys": []})
        });
        members.insert("statistics".into(), statistics.collect());
    }
    let reply = Reply::resource(StatusCode::OK, &json);
    if !call.headers().flag("x-ms-documentdb-populatequotainfo") {
        return Ok(reply);
    }
    let kilobytes = partitions
        .iter()
        .map(|partition| partition.data_bytes)
        .sum::<u64>()
        / 1024;
    Ok(reply
        .header(USAGE, usage_header(kilobytes))
        .header(
            "x-ms-resource-quota",
            "documentsSize=-1;documentsCount=-1;collectionSize=-1;",
        )
        // Queries follow a new indexing policy at once: they scan what is not yet rebuilt.
        .header(
            "x-ms-documentdb-collection-index-transformation-progress",
            100,
        ))
}

pub(crate) fn usage_header(kilobytes: u64) -> String {
    format!("documentsSize={kilobytes};collectionSize={kilobytes};")
}

pub(super) fn list(call: &Call) -> Result<Reply> {
    let database = call.database()?;
    let containers = database.containers().iter().map(to_json).collect();
    listing::page(
        call,
        &database.system_properties().rid,
        "DocumentCollections",
        containers,
    )
}

pub(super) fn list_conflicts(call: &Call) -> Result<Reply> {
    let container = call.container()?;
    if call.request.action == Action::Query && Target::of(call, &container)?.scope == Scope::All {
        call.check_may_cross_partitions(&container)?;
    }
    listing::page(
        call,
        &container.system_properties().rid,
        "Conflicts",
        Vec::new(),
    )
}

pub(super) fn create(call: &Call) -> Result<Reply> {
    let (database, (mut definition, _)) = (call.database()?, definition(call)?);
    (definition.partition_key.iter()).try_for_each(|path| check_key_path(path))?;
    if !definition.sparse_unique_keys.is_empty() {
        return Err(ApiError::invalid(
            "a unique key has no setting `sparse` in this protocol; leave it out",
        ));
    }
    definition.throughput = offers::requested(call.headers())?
        .or(database.offer().is_none().then_some(DEFAULT_THROUGHPUT));
    Ok(Reply::resource(
        StatusCode::CREATED,
        &to_json(&database.create_container(definition)?),
    ))
}

pub(super) fn replace(call: &Call) -> Result<Reply> {
    let (container, (mut new, states_version)) = (call.container()?, definition(call)?);
    container.update_if(call.headers().if_match()?, |old| {
        (new.throughput, new.physical_partitions) = (old.throughput, old.physical_partitions);
        // An SDK drops what it does not know from the definition that it has read.
        if new.sparse_unique_keys.is_empty() {
            new.sparse_unique_keys.clone_from(&old.sparse_unique_keys);
        }
        if !states_version {
            new.hash_version = old.hash_version;
        }
        *old = new;
    })?;
    Ok(Reply::resource(StatusCode::OK, &to_json(&container)))
}

pub(super) fn delete(call: &Call) -> Result<Reply> {
    let container = call.container()?;
    (container.database()).drop_container_if(container.name(), call.headers().if_match()?)?;
    Ok(Reply::empty(StatusCode::NO_CONTENT))
}

/// The definition in the body, and whether it states a hash version.
fn definition(call: &Call) -> Result<(ContainerDefinition, bool)> {
    let json: Value = body::parse(call.body.bytes(), "a container")?;
    let paths = json
        .pointer("/partitionKey/paths")
        .and_then(Value::as_array)
        .map_or(0, Vec::len);
    if paths > KEY_PATHS_MAX {
        return Err(ApiError::invalid(format!(
            "{} Give at most {KEY_PATHS_MAX}",
            phrase::too_many_key_paths(paths)
        )));
    }
    let states_version = json
        .pointer("/partitionKey/version")
        .is_some_and(|version| !version.is_null());
    Ok((
        ContainerDefinition::from_json(call.body.bytes())?,
        states_version,
    ))
}

/// The store takes a blank in a name without quotes, and the service does not.
fn check_key_path(path: &str) -> Result<()> {
    let blank = path.find(' ').filter(|_| !path.contains(['"', '\'']));
    match if path.starts_with('/') {
        blank
    } else {
        Some(0)
    } {
        Some(position) => Err(ApiError::invalid(format!(
            "{} Start it with '/', and put a name with a blank in quotes",
            phrase::invalid_key_path(path, position)
        ))),
        None => Ok(()),
    }
}

/// Adds the service's defaults for two settings that SDKs expect to find.
fn to_json(container: &Container) -> Value {
    let mut json = container.to_json();
    if let Some(members) = json.as_object_mut() {
        members.entry("conflictResolutionPolicy").or_insert_with(
            || json!({"mode": "LastWriterWins", "conflictResolutionPath": "/_ts", "conflictResolutionProcedure": ""}),
        );
        members
            .entry("geospatialConfig")
            .or_insert_with(|| json!({"type": "Geography"}));
    }
    json
}

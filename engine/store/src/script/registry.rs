//! A container's scripts, each of which is a record: `{"sprocs": {"id": ..., "body": ...}}`.

use std::sync::Arc;

use serde_json::json;

use super::definition::{Script, ScriptKind, StoredScript};
use super::sandbox::failure;
use crate::catalog::{ContainerRef, ContainerState, Record, check_name};
use crate::error::{Error, ErrorKind, Result};

const SOURCE_BYTES_MAX: usize = 512 << 10;

/// Which stored script a new one takes the place of.
pub(crate) enum Replacing<'a> {
    Nothing,
    /// The one with its own id, if there is one.
    Namesake,
    /// The one with this id, which must have the etag `if_match`, unless that is `*`.
    Script {
        id: &'a str,
        if_match: &'a str,
    },
}

pub(crate) fn put(
    container: &ContainerRef,
    script: &Script,
    replacing: Replacing<'_>,
) -> Result<StoredScript> {
    let kind = script.kind();
    check_name(&kind.to_string(), script.id())?;
    if script.source().len() > SOURCE_BYTES_MAX {
        let message = format!("{script} is longer than {SOURCE_BYTES_MAX} bytes");
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    lumbung_script::check_syntax(script.source()).map_err(|cause| failure(script, &cause))?;

    container.services.check_owns_catalog()?;
    let _ddl = container.store.ddl_lock.lock();
    let count = records(container, kind)?.count();
    let namesake = find(container, kind, script.id())
        .ok()
        .map(|record| record.number());
    let replaced = match replacing {
        Replacing::Nothing => None,
        Replacing::Namesake => namesake,
        Replacing::Script { id, if_match } => Some(number_if(container, kind, id, if_match)?),
    };
    if namesake.is_some() && namesake != replaced {
        let message = format!("{script} already exists in container {:?}", container.name);
        return Err(Error::new(ErrorKind::Conflict, message));
    }
    if replaced.is_none() && count >= kind.per_container_max() {
        return Err(Error::invalid(format!(
            "container {:?} already has {count} {kind}s, which is the most; delete one",
            container.name
        )));
    }
    let value = json!({kind.word(): script.to_json()});
    let record = container.records.put(container.engine(), replaced, value)?;
    decode(container, kind, &record)
}

pub(crate) fn remove(
    container: &ContainerRef,
    kind: ScriptKind,
    id: &str,
    if_match: &str,
) -> Result<()> {
    container.services.check_owns_catalog()?;
    let _ddl = container.store.ddl_lock.lock();
    let number = number_if(container, kind, id, if_match)?;
    container.records.remove(container.engine(), &[number])
}

pub(crate) fn get(container: &ContainerState, kind: ScriptKind, id: &str) -> Result<StoredScript> {
    decode(container, kind, &*find(container, kind, id)?)
}

/// Oldest first.
pub(crate) fn list(container: &ContainerState, kind: ScriptKind) -> Result<Vec<StoredScript>> {
    records(container, kind)?
        .map(|record| decode(container, kind, &record))
        .collect()
}

/// The number of a script's record, if it has the etag.
fn number_if(
    container: &ContainerState,
    kind: ScriptKind,
    id: &str,
    if_match: &str,
) -> Result<u32> {
    let record = find(container, kind, id)?;
    let stored = decode(container, kind, &record)?;
    stored
        .system_properties
        .check_etag(if_match, &stored.script)?;
    Ok(record.number())
}

fn records(
    container: &ContainerState,
    kind: ScriptKind,
) -> Result<impl Iterator<Item = Arc<Record>>> {
    // This fails once the container is dropped, or the store closed.
    container.snapshot()?;
    let records = container.records.all().into_iter();
    Ok(records.filter(move |record| record.value().get(kind.word()).is_some()))
}

fn find(container: &ContainerState, kind: ScriptKind, id: &str) -> Result<Arc<Record>> {
    let has_id = |record: &Arc<Record>| {
        let json = record.value().get(kind.word());
        json.and_then(|json| json.get("id"))
            .is_some_and(|own| own == id)
    };
    records(container, kind)?.find(has_id).ok_or_else(|| {
        let message = format!(
            "there is no {kind} {id:?} in container {:?}",
            container.name
        );
        Error::new(ErrorKind::NotFound, message)
    })
}

fn decode(container: &ContainerState, kind: ScriptKind, record: &Record) -> Result<StoredScript> {
    let script = (record.value().get(kind.word()))
        .and_then(|json| Script::from_json(kind, json).ok())
        .ok_or_else(|| Error::corrupt(format!("a {kind} of container {:?}", container.name)))?;
    let owner = container.keyspace.definition().system_properties();
    let rid_bytes = (kind.rid_tag() | u64::from(record.number())).to_le_bytes();
    Ok(StoredScript {
        script,
        system_properties: record.properties_within(&owner, kind.word(), &rid_bytes)?,
    })
}

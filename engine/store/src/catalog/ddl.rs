//! DDL: creates and drops databases, containers and their records.
//!
//! Each change holds the catalog's DDL lock from its checks until it is visible, so a condition
//! such as `if_match`, which is an etag or `*`, still holds when the change is made.

use std::collections::BTreeMap;
use std::sync::Arc;

use lumbung_lsm::KeyspaceId;

use super::compiled::StoredDefinition;
use super::definition::ContainerDefinition;
use super::records::{Record, Records};
use super::registry::Catalog;
use super::state::{ContainerState, DatabaseRecord, DatabaseState};
use super::validation::check_name;
use crate::error::{Error, ErrorKind, Result};
use crate::ttl::TtlHistory;
use crate::units::{Offer, Throughput};

const SHARING_CONTAINERS_MAX: usize = 25;
const DATABASE_RECORDS_MAX: usize = 20_000;
const DATABASE_RECORD_BYTES_MAX: usize = 16 << 10;

pub(crate) fn create_database(
    catalog: &Catalog,
    name: &str,
    throughput: Option<Throughput>,
) -> Result<Arc<DatabaseState>> {
    check_name("database", name)?;
    catalog.services.check_owns_catalog()?;
    let _ddl = catalog.ddl_lock.lock();
    if catalog.database(name).is_ok() {
        let message = format!("database {name:?} already exists");
        return Err(Error::new(ErrorKind::Conflict, message));
    }
    let offer = throughput.map(Offer::first).transpose()?;
    let record = catalog.engine().alter(|transaction| {
        let record = DatabaseRecord {
            name: name.into(),
            number: transaction.next_id(),
            written: transaction.stamp().into(),
            offer,
        };
        transaction.set_record(DatabaseRecord::key(record.number), &record.encode());
        Ok::<_, Error>(record)
    })?;
    let database = Arc::new(DatabaseState::new(record));
    let mut names = catalog.names.write();
    names.containers.insert(database.number, BTreeMap::new());
    names.databases.insert(name.into(), database.clone());
    Ok(database)
}

/// A database's etag stays when its throughput changes, so the condition is the `expected` offer.
pub(crate) fn set_shared_throughput(
    catalog: &Catalog,
    database: &DatabaseState,
    throughput: Throughput,
    expected: Option<Offer>,
) -> Result<()> {
    catalog.services.check_owns_catalog()?;
    let _ddl = catalog.ddl_lock.lock();
    catalog.check_not_dropped(database)?;
    let name = &database.name;
    let Some(old) = database.offer() else {
        return Err(Error::invalid(format!(
            "database {name:?} was made without throughput, and cannot gain one; make a new database"
        )));
    };
    if expected.is_some_and(|expected| expected != old) {
        let message = format!("the throughput of database {name:?} has changed; read it again");
        return Err(Error::new(ErrorKind::PreconditionFailed, message));
    }
    let sharers = sharers(catalog, database);
    let stored_bytes = sharers.iter().map(|sharer| data_bytes(sharer));
    let record = DatabaseRecord {
        offer: Some(Offer::new(
            throughput,
            Some(old),
            stored_bytes.sum::<Result<_>>()?,
        )?),
        ..DatabaseRecord::clone(&database.record.load())
    };
    for sharer in &sharers {
        split_for(sharer, throughput)?;
    }
    catalog.engine().alter(|transaction| {
        transaction.set_record(DatabaseRecord::key(record.number), &record.encode());
        Ok::<_, Error>(())
    })?;
    database.record.store(Arc::new(record));
    Ok(())
}

pub(crate) fn drop_database(catalog: &Catalog, name: &str, if_match: &str) -> Result<()> {
    let _ddl = catalog.ddl_lock.lock();
    let database = catalog.database(name)?;
    database
        .system_properties()
        .check_etag(if_match, format_args!("database {name:?}"))?;
    drop_all(catalog, &catalog.containers_of(&database), Some(&database))?;
    let mut names = catalog.names.write();
    names.databases.remove(name);
    names.containers.remove(&database.number);
    Ok(())
}

pub(crate) fn create_container(
    catalog: &Catalog,
    database: &Arc<DatabaseState>,
    definition: ContainerDefinition,
) -> Result<Arc<ContainerState>> {
    let _ddl = catalog.ddl_lock.lock();
    check_name_is_free(catalog, database, &definition.name)?;
    add_container(catalog, database, definition)
}

pub(super) fn check_name_is_free(
    catalog: &Catalog,
    database: &DatabaseState,
    name: &str,
) -> Result<()> {
    match catalog.container(database, name) {
        Ok(_) => {
            let message = format!(
                "container {name:?} already exists in database {:?}",
                database.name
            );
            Err(Error::new(ErrorKind::Conflict, message))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

/// The database's throughput, if it has one. Fails if no more containers can share it.
pub(super) fn throughput_to_share(
    catalog: &Catalog,
    database: &DatabaseState,
) -> Result<Option<Throughput>> {
    match database.offer() {
        Some(_) if sharers(catalog, database).len() >= SHARING_CONTAINERS_MAX => {
            Err(Error::invalid(format!(
                "{SHARING_CONTAINERS_MAX} containers already share the throughput of database {:?}; give this one its own",
                database.name
            )))
        }
        offer => Ok(offer.map(|offer| offer.throughput())),
    }
}

pub(super) fn add_container(
    catalog: &Catalog,
    database: &Arc<DatabaseState>,
    definition: ContainerDefinition,
) -> Result<Arc<ContainerState>> {
    definition.validate()?;
    catalog.services.check_owns_catalog()?;
    let for_throughput = match definition.throughput {
        Some(own) => own.first_partitions(),
        None => throughput_to_share(catalog, database)?.map_or(1, Throughput::partitions_needed),
    };
    let partitions = for_throughput.max(definition.physical_partitions);
    let cuts = lumbung_index::even_cuts(definition.hash_version, partitions as usize);
    let shards = super::shards::deal(catalog, partitions);
    let id = catalog.engine().alter(|transaction| {
        let stored = StoredDefinition {
            database: database.name.clone(),
            database_number: database.number,
            number: transaction.next_id(),
            written: transaction.stamp().into(),
            past_ttls: TtlHistory::default(),
            feed_since_micros: 0,
            has_provisional_entries: false,
            shards,
            offer: definition.throughput.map(Offer::first).transpose()?,
            definition,
        };
        transaction.create(KeyspaceId(stored.number), &stored.encode(), cuts)?;
        Ok::<_, Error>(KeyspaceId(stored.number))
    })?;
    let keyspace = catalog.engine().keyspace(id);
    let keyspace = keyspace.ok_or_else(|| Error::internal("a new container has no keyspace"))?;
    let container = Arc::new(ContainerState::new(
        catalog.services.clone(),
        database.clone(),
        keyspace,
    ));
    let mut names = catalog.names.write();
    let siblings = names.containers.entry(database.number).or_default();
    siblings.insert(container.name.clone(), container.clone());
    Ok(container)
}

pub(crate) fn drop_container(
    catalog: &Catalog,
    database: &DatabaseState,
    name: &str,
    if_match: &str,
) -> Result<()> {
    let _ddl = catalog.ddl_lock.lock();
    let container = catalog.container(database, name)?;
    let properties = container.keyspace.definition().system_properties();
    properties.check_etag(if_match, format_args!("container {name:?}"))?;
    drop_all(catalog, &[container], None)?;
    let mut names = catalog.names.write();
    names
        .containers
        .entry(database.number)
        .or_default()
        .remove(name);
    Ok(())
}

fn drop_all(
    catalog: &Catalog,
    containers: &[Arc<ContainerState>],
    database: Option<&DatabaseState>,
) -> Result<()> {
    catalog.services.check_owns_catalog()?;
    let owned = (containers.iter().map(|container| &*container.records))
        .chain(database.map(|database| &database.records));
    catalog.engine().alter(|transaction| {
        let own_key = database.map(|database| DatabaseRecord::key(database.number));
        for key in owned.clone().flat_map(Records::keys).chain(own_key) {
            transaction.drop_record(key);
        }
        containers
            .iter()
            .try_for_each(|container| transaction.drop_keyspace(container.keyspace.id()))
    })?;
    owned.for_each(Records::clear);
    Ok(())
}

/// Replaces the database's record `number`, or adds one.
pub(crate) fn put_record(
    catalog: &Catalog,
    database: &DatabaseState,
    if_version: Option<u64>,
    number: Option<u32>,
    value: serde_json::Value,
) -> Result<Arc<Record>> {
    let _ddl = catalog.ddl_lock.lock();
    check_may_change_records(catalog, database, if_version)?;
    let (records, name) = (&database.records, &database.name);
    if let Some(number) = number.filter(|number| records.get(*number).is_none()) {
        let message = format!("database {name:?} has no record {number}");
        return Err(Error::new(ErrorKind::NotFound, message));
    }
    if value.to_string().len() > DATABASE_RECORD_BYTES_MAX {
        let message = format!("a record may have {DATABASE_RECORD_BYTES_MAX} bytes");
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    if number.is_none() && records.count() >= DATABASE_RECORDS_MAX {
        return Err(Error::invalid(format!(
            "database {name:?} already has {DATABASE_RECORDS_MAX} records, such as users and permissions; delete some"
        )));
    }
    records.put(catalog.engine(), number, value)
}

pub(crate) fn drop_records(
    catalog: &Catalog,
    database: &DatabaseState,
    if_version: u64,
    numbers: &[u32],
) -> Result<()> {
    let _ddl = catalog.ddl_lock.lock();
    check_may_change_records(catalog, database, Some(if_version))?;
    database.records.remove(catalog.engine(), numbers)
}

fn check_may_change_records(
    catalog: &Catalog,
    database: &DatabaseState,
    if_version: Option<u64>,
) -> Result<()> {
    catalog.services.check_owns_catalog()?;
    catalog.check_not_dropped(database)?;
    if if_version.is_none_or(|version| version == database.records.version()) {
        return Ok(());
    }
    let message = format!(
        "the records of database {:?} have changed; read them again",
        database.name
    );
    Err(Error::new(ErrorKind::Retry, message))
}

/// The containers that have no throughput of their own.
fn sharers(catalog: &Catalog, database: &DatabaseState) -> Vec<Arc<ContainerState>> {
    let mut containers = catalog.containers_of(database);
    containers.retain(|container| container.keyspace.definition().stored.offer.is_none());
    containers
}

pub(super) fn data_bytes(container: &ContainerState) -> Result<u64> {
    Ok(container
        .snapshot()?
        .trees()
        .iter()
        .map(|tree| tree.data_bytes())
        .sum())
}

/// Splits until no physical partition has more than its share of `throughput` allows.
pub(super) fn split_for(container: &ContainerState, throughput: Throughput) -> Result<()> {
    loop {
        let snapshot = container.snapshot()?;
        // Of equally deep partitions the fullest goes first, so that all stay about as wide.
        let next = snapshot.trees().iter().min_by_key(|tree| {
            (
                tree.meta().ancestors.len(),
                std::cmp::Reverse(tree.data_bytes()),
            )
        });
        match next {
            Some(tree) if snapshot.trees().len() < throughput.partitions_needed() as usize => {
                container.split(tree.meta())?
            }
            _ => return Ok(()),
        }
    }
}

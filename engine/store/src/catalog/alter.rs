//! Changes a container that exists: its settings, its unique keys and its name.
//!
//! Like those of `ddl`, each change holds the catalog's DDL lock from its checks until it is visible.

use std::sync::Arc;

use lumbung_index::UniqueKey;
use lumbung_lsm::CatalogTransaction;

use super::compiled::{CompiledDefinition, StoredDefinition};
use super::ddl::{add_container, check_name_is_free, data_bytes, split_for, throughput_to_share};
use super::definition::ContainerDefinition;
use super::registry::Catalog;
use super::state::{ContainerState, DatabaseState};
use super::validation::check_name;
use crate::error::{Error, ErrorKind, Result};
use crate::partition::InTransaction;
use crate::units::Offer;

/// Creates the container, or applies to it the settings that `definition` states. If it lacks some
/// of the unique keys, this changes nothing, and returns them for the caller to add first.
pub(crate) fn ensure_container(
    catalog: &Catalog,
    database: &Arc<DatabaseState>,
    definition: &ContainerDefinition,
) -> Result<(Arc<ContainerState>, Vec<UniqueKey>)> {
    let _ddl = catalog.ddl_lock.lock();
    let container = match catalog.container(database, &definition.name) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Ok((
                add_container(catalog, database, definition.clone())?,
                Vec::new(),
            ));
        }
        found => found?,
    };
    let compiled = container.keyspace.definition();
    let (old, own_keys) = (compiled.definition(), compiled.schema.unique_keys());
    let mut new = definition.completed_by(&old);
    let mut lacking = new.key_schema()?.unique_keys().to_vec();
    if own_keys.iter().all(|key| lacking.contains(key)) {
        lacking.retain(|key| !own_keys.contains(key));
        new.unique_keys.clone_from(&old.unique_keys);
        new.sparse_unique_keys.clone_from(&old.sparse_unique_keys);
    }
    check_fixed(&container, &new, ErrorKind::Conflict)?;
    new.physical_partitions = old.physical_partitions;
    if !lacking.is_empty() {
        new.validate_settings(Some(&old))?;
    } else if new != old {
        redefine(catalog, &container, new)?;
    }
    Ok((container, lacking))
}

/// Applies what `change` does to the definition. It is the caller's code, and so runs before the
/// lock is taken; what others change meanwhile is merged in.
pub(crate) fn update_container(
    catalog: &Catalog,
    container: &ContainerState,
    if_match: &str,
    change: impl FnOnce(&mut ContainerDefinition),
) -> Result<()> {
    let base = container.snapshot()?.definition().definition();
    let mut edited = base.clone();
    change(&mut edited);

    let _ddl = catalog.ddl_lock.lock();
    let old = container.snapshot()?.definition().clone();
    old.system_properties()
        .check_etag(if_match, format_args!("container {:?}", container.name))?;
    let new = edited.merge(&base, &old.definition())?;
    check_fixed(container, &new, ErrorKind::InvalidInput)?;
    redefine(catalog, container, new)
}

/// Fails with `kind` if `new` differs in what is no mere setting.
fn check_fixed(
    container: &ContainerState,
    new: &ContainerDefinition,
    kind: ErrorKind,
) -> Result<()> {
    let (snapshot, keys) = (container.snapshot()?, new.key_schema()?);
    let CompiledDefinition { stored, schema, .. } = &**snapshot.definition();
    let (old, partitions) = (&stored.definition, snapshot.trees().len());
    let reason = if new.name != old.name {
        "cannot be renamed by an update; use `Database::rename_container` or `lumbung alter`".into()
    } else if keys.partition_paths() != schema.partition_paths()
        || new.hash_version != old.hash_version
    {
        format!(
            "has the partition key {:?} with hash {:?}, and that cannot be changed; copy it into a new container",
            old.partition_key, old.hash_version
        )
    } else if keys.unique_keys() != schema.unique_keys() {
        let is_left_out = |key: &&UniqueKey| !keys.unique_keys().contains(key);
        match schema.unique_keys().iter().find(is_left_out) {
            Some(key) => format!(
                "has the {}unique key {:?}, which the definition lacks; state it there, since \
                 unique keys are removed only by copying into a new container",
                if key.is_sparse { "sparse " } else { "" },
                Vec::from_iter(key.paths.iter().map(ToString::to_string))
            ),
            None => "cannot have its unique keys changed by an update; add one with \
                     `Container::add_unique_key` or `lumbung alter`"
                .into(),
        }
    } else if new.physical_partitions as usize > partitions {
        format!(
            "has {partitions} physical partitions, and their number is set only at creation; split one to get more"
        )
    } else {
        return Ok(());
    };
    Err(Error::new(
        kind,
        format!("container {:?} {reason}", old.name),
    ))
}

fn redefine(
    catalog: &Catalog,
    container: &ContainerState,
    definition: ContainerDefinition,
) -> Result<()> {
    let old = container.keyspace.definition();
    let old = &old.stored;
    definition.validate_settings(Some(&old.definition))?;
    let (offer, new_budget) = match definition.throughput {
        same if same == old.offer.map(|offer| offer.throughput()) => (old.offer, None),
        Some(own) => (
            Some(Offer::new(own, old.offer, data_bytes(container)?)?),
            Some(own),
        ),
        None => (None, throughput_to_share(catalog, &container.database)?),
    };
    // Split first, so that a crash cannot leave too few partitions for the new budget.
    new_budget.map_or(Ok(()), |budget| split_for(container, budget))?;
    container.engine().alter(|transaction| {
        let stamp = transaction.stamp();
        edit(transaction, container, |stored| {
            (stored.past_ttls).close(stored.definition.default_ttl, stamp.time_micros);
            stored.feed_since_micros = stored.feed_whole_since_micros(stamp.time_micros);
            (stored.definition, stored.offer, stored.written) = (definition, offer, stamp.into());
        })
    })
}

/// Reads the definition inside the transaction, since a step of the clock changes it without the DDL lock.
fn edit(
    transaction: &mut CatalogTransaction<'_, CompiledDefinition>,
    container: &ContainerState,
    change: impl FnOnce(&mut StoredDefinition),
) -> Result<()> {
    container.services.check_owns_catalog()?;
    let mut stored = container.keyspace.definition().stored.clone();
    change(&mut stored);
    Ok(transaction.redefine(container.keyspace.id(), |_| stored.encode())?)
}

/// Records whether there may be entries of a unique key that is not in force. Callers see no change.
pub(crate) fn mark_provisional_entries(
    catalog: &Catalog,
    container: &ContainerState,
    may_have: bool,
) -> Result<()> {
    if !container.keyspace.definition().stored.shards.is_empty() {
        return Err(Error::invalid(
            "a unique key cannot be added across shards; copy the container into a new one that has it",
        ));
    }
    let _ddl = catalog.ddl_lock.lock();
    container.engine().alter(|transaction| {
        edit(transaction, container, |stored| {
            stored.has_provisional_entries = may_have
        })
    })
}

/// Puts in force a unique key whose entries are complete.
pub(crate) fn enforce_unique_key(
    catalog: &Catalog,
    container: &ContainerState,
    key: &UniqueKey,
) -> Result<()> {
    let _ddl = catalog.ddl_lock.lock();
    container.engine().alter(|transaction| {
        let stamp = transaction.stamp();
        edit(transaction, container, |stored| {
            stored.definition = stored.definition.clone().with_key(key);
            (stored.has_provisional_entries, stored.written) = (false, stamp.into());
        })
    })
}

/// Fails inside a transaction's closure, for a change that waits for running transactions.
pub(crate) fn check_can_wait_for_writers() -> Result<()> {
    if InTransaction::is_current_thread() {
        return Err(Error::invalid(
            "a container's keys and name cannot be changed inside a transaction's closure; do it afterwards",
        ));
    }
    Ok(())
}

pub(crate) fn rename_container(
    catalog: &Catalog,
    database: &DatabaseState,
    name: &str,
    new_name: &str,
) -> Result<Arc<ContainerState>> {
    check_name("container", new_name)?;
    let [renamed] = rename_all(catalog, database, || {
        let container = catalog.container(database, name)?;
        check_name_is_free(catalog, database, new_name)?;
        Ok([(container, new_name)])
    })?;
    Ok(renamed)
}

pub(crate) fn swap_containers(
    catalog: &Catalog,
    database: &DatabaseState,
    one: &str,
    other: &str,
) -> Result<()> {
    if one == other {
        return Err(Error::invalid("a container cannot be swapped with itself"));
    }
    let find = |name| catalog.container(database, name);
    rename_all(catalog, database, || {
        Ok([(find(one)?, other), (find(other)?, one)])
    })
    .map(drop)
}

/// `choose` gives the containers and their new names, under the DDL lock.
fn rename_all<'n, const N: usize>(
    catalog: &Catalog,
    database: &DatabaseState,
    choose: impl FnOnce() -> Result<[(Arc<ContainerState>, &'n str); N]>,
) -> Result<[Arc<ContainerState>; N]> {
    check_can_wait_for_writers()?;
    let ddl = catalog.ddl_lock.lock();
    let renames = choose()?;
    catalog.engine().alter(|transaction| {
        let stamp = transaction.stamp();
        renames.iter().try_for_each(|(container, name)| {
            edit(transaction, container, |stored| {
                (stored.definition.name, stored.written) = ((*name).into(), stamp.into());
            })
        })
    })?;
    let mut names = catalog.names.write();
    let siblings = names.containers.entry(database.number).or_default();
    let renamed = renames.map(|(container, _)| {
        siblings.remove(&container.name);
        container.renamed()
    });
    siblings.extend(
        renamed
            .clone()
            .map(|container| (container.name.clone(), container)),
    );
    // A transaction's closure may be waiting for either lock.
    drop((names, ddl));
    for container in &renamed {
        container.wait_for_writers();
        catalog.engine().wait(container.keyspace.last_lsn())?;
        // An empty commit wakes the feeds that wait under the old name. The rename stands without it.
        let empty = lumbung_lsm::Transaction::with_capacity(0);
        _ = catalog.engine().commit(&container.keyspace, empty);
    }
    Ok(renamed)
}

//! A table is a container of the database `TablesDB` that is partitioned by `/$pk`.

use lumbung::{Container, ContainerDefinition, Direction, ErrorKind, IndexingPolicy, Store};

use super::item::{ID_MEMBER, PARTITION_KEY_MEMBER, ROW_KEY_MEMBER};
use crate::error::{Code, Result, TableError, excerpt};

const DATABASE: &str = "TablesDB";

pub(crate) fn create(store: &Store, name: &str) -> Result<()> {
    let [partition_key, id] = [PARTITION_KEY_MEMBER, ID_MEMBER].map(|name| format!("/{name}"));
    // The composite index gives entities in the order of their keys, across partitions.
    let policy = IndexingPolicy::default()
        .exclude(format!("/{ROW_KEY_MEMBER}/?"))
        .composite([&partition_key, &id].map(|path| (path, Direction::Ascending)));
    let definition = ContainerDefinition::new(name, [partition_key]).indexing_policy(policy);
    let created = store
        .ensure_database(DATABASE)?
        .create_container(definition);
    created.map(drop).map_err(|error| match error.kind() {
        ErrorKind::Conflict => {
            Code::TableAlreadyExists.because(format_args!("the table {name:?} already exists"))
        }
        _ => error.into(),
    })
}

pub(crate) fn find(store: &Store, name: &str) -> Result<Container> {
    match store.container(DATABASE, name) {
        Ok(container) if is_table(&container) => Ok(container),
        Ok(_) => Err(Code::ResourceNotFound.because(format_args!(
            "the container {name:?} is no table, since its partition key is not /{PARTITION_KEY_MEMBER}"
        ))),
        Err(error) => Err(match TableError::from(error) {
            missing if missing.code == Code::ResourceNotFound => Code::ResourceNotFound
                .because(format_args!("the table {:?} does not exist", excerpt(name))),
            other => other,
        }),
    }
}

pub(crate) fn delete(store: &Store, name: &str) -> Result<()> {
    let table = find(store, name)?;
    Ok(table.database().drop_container(name)?)
}

/// The names of the tables that `is_wanted` picks, in order.
pub(crate) fn names(store: &Store, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<String>> {
    let containers = match store.database(DATABASE) {
        Ok(database) => database.containers(),
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        Err(error) => return Err(error.into()),
    };
    let tables = (containers.iter()).filter(|found| is_wanted(found.name()) && is_table(found));
    let mut names = Vec::from_iter(tables.map(|table| table.name().to_owned()));
    names.sort_unstable();
    Ok(names)
}

fn is_table(container: &Container) -> bool {
    let paths = container.definition().partition_key_names();
    paths.is_ok_and(|paths| paths == [[PARTITION_KEY_MEMBER]])
}

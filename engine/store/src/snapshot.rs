//! The whole store as of one moment.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use lumbung_index::PartitionKey;
use lumbung_lsm::{KeyspaceId, Lsn};
use serde::de::DeserializeOwned;

use crate::catalog::{self, StoreRef};
use crate::charge::Response;
use crate::consumer::{ConsumerStats, count_lags};
use crate::container::Container;
use crate::error::{Error, ErrorKind, Result};
use crate::item::Item;
use crate::query::{QueryBuilder, Target, ToQuery};
use crate::read::{self, Items, Scope};
use crate::store::Store;
use crate::typed::parse_optional;

/// All containers of a store as of one transaction and one time. Cheap to clone.
///
/// No write waits for it. It keeps the files and the memory of its moment from being reclaimed, so
/// drop it once the reads are done. An item that expires meanwhile stays in it.
///
/// ```
/// # use lumbung::*;
/// # let dir = tempfile::tempdir()?;
/// # let store = Store::open(dir.path())?;
/// # let sacks = store.create_database("mill")?.create_container(ContainerDefinition::new("sacks", ["/barn"]))?;
/// sacks.create(Json(r#"{"id": "rice", "barn": "east", "kg": 40}"#))?;
/// let before = store.snapshot()?;
/// sacks.delete("east", "rice")?;
///
/// assert!(before.read(&sacks, "east", "rice")?.is_some());
/// assert_eq!(before.query(&sacks, "SELECT VALUE SUM(c.kg) FROM c").first()?, Some(40));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Snapshot {
    lsn: Lsn,
    containers: Arc<BTreeMap<KeyspaceId, catalog::Snapshot>>,
    store: StoreRef,
}

impl Store {
    /// A view for several reads, scans and queries that must agree with each other. It has every
    /// write that has been acknowledged, and each transaction whole or not at all.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let (lsn, containers) = self.engine().snapshot_all()?;
        Ok(Snapshot {
            lsn,
            containers: Arc::new(containers),
            store: self.0.clone(),
        })
    }
}

impl Snapshot {
    /// The sequence number of the last transaction that it has. A feed that starts
    /// [after it](crate::FeedStart::AfterLsn) gives the changes since.
    pub fn lsn(&self) -> u64 {
        self.lsn.0
    }

    /// Like [`Container::read`].
    pub fn read(
        &self,
        container: &Container,
        key: impl Into<PartitionKey>,
        id: &str,
    ) -> Result<Response<Option<Item>>> {
        read::point_in(&container.state, self.of(container)?, &key.into(), id)
    }

    /// Like [`Container::read_as`].
    pub fn read_as<T: DeserializeOwned>(
        &self,
        container: &Container,
        key: impl Into<PartitionKey>,
        id: &str,
    ) -> Result<Option<T>> {
        parse_optional(self.read(container, key, id)?.value.as_ref())
    }

    /// Like [`Container::scan`].
    pub fn scan(&self, container: &Container, scope: Scope) -> Result<Items> {
        read::scan(&container.state, self.of(container)?.clone(), scope)
    }

    /// Like [`Container::scan_as`].
    pub fn scan_as<T: DeserializeOwned>(
        &self,
        container: &Container,
        scope: Scope,
    ) -> Result<impl Iterator<Item = Result<T>> + use<T>> {
        Ok(self.scan(container, scope)?.map(|item| item?.parse()))
    }

    /// Like [`Container::query`]. Its pages all come from this snapshot.
    pub fn query(&self, container: &Container, query: impl ToQuery) -> QueryBuilder<'static> {
        let target = Target::Snapshot(container.state.clone(), self.of(container).cloned());
        QueryBuilder::new(target, query)
    }

    /// Like [`Container::consumers`]. One without lag has handled every change that this snapshot has.
    pub fn consumers(&self, container: &Container) -> Result<Vec<ConsumerStats>> {
        count_lags(&container.state, self.of(container)?)
    }

    fn of(&self, container: &Container) -> Result<&catalog::Snapshot> {
        self.store.services.check_own(&container.state)?;
        self.store.engine().check_open()?;
        let (name, found) = (
            container.name(),
            self.containers.get(&container.state.keyspace.id()),
        );
        let named = found.filter(|found| found.definition().stored.definition.name == name);
        named.ok_or_else(|| {
            let message = format!(
                "container {name:?} did not exist, or had another name, when the snapshot was taken"
            );
            Error::new(ErrorKind::OwnerNotFound, message)
        })
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("Snapshot")
            .field(&self.lsn.0)
            .finish()
    }
}

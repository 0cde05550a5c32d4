//! Finds databases and containers by name.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use lumbung_lsm::Lsn;
use parking_lot::{Mutex, RwLock};

use super::activity::Activity;
use super::compiled::Engine;
use super::state::{ContainerState, DatabaseRecord, DatabaseState, Services};
use crate::error::{Error, ErrorKind, Result};

/// The name of a cluster's settings among the manifest's records.
pub(crate) const SETTINGS_KEY: &str = "cluster";
/// And of the LSN up to which a shard has mirrored the catalog.
pub(super) const MIRRORED_KEY: &str = "mirrored";

/// The open store's databases and containers.
pub(crate) struct Catalog {
    pub(crate) services: Arc<Services>,
    pub(super) names: RwLock<Names>,
    /// The DDL lock: held from a change's checks until `names` shows it. It is taken before the
    /// engine's locks, and no caller's code runs under it.
    pub(crate) ddl_lock: Mutex<()>,
    pub(crate) activity: Activity,
    /// A cluster's settings, where reading them never waits for the bucket.
    pub(crate) settings: Mutex<Arc<[u8]>>,
    pub(crate) mirrored_lsn: AtomicU64,
    /// In a replica, the last change of the catalog that `names` shows. Taken before the DDL lock.
    followed_lsn: Mutex<Option<Lsn>>,
}

#[derive(Default)]
pub(super) struct Names {
    pub(super) databases: BTreeMap<String, Arc<DatabaseState>>,
    /// By the number of their database.
    pub(super) containers: HashMap<u32, BTreeMap<String, Arc<ContainerState>>>,
}

impl Catalog {
    pub(crate) fn new(services: Services) -> Self {
        Self {
            activity: Activity::new(&services.engine),
            services: Arc::new(services),
            names: RwLock::default(),
            ddl_lock: Mutex::default(),
            settings: Mutex::default(),
            mirrored_lsn: 0.into(),
            followed_lsn: Mutex::default(),
        }
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.services.engine
    }

    pub(crate) fn close(&self) -> Result<()> {
        self.services.backlog.drain();
        let last_activity = || self.activity.changes(self.engine(), &self.containers());
        Ok(self.engine().close_with(last_activity)?)
    }

    /// Has a replica read the engine's catalog again, if that has changed.
    pub(crate) fn follow(&self) -> Result<()> {
        let mut followed_lsn = self.followed_lsn.lock();
        let lsn = Some(self.engine().catalog_lsn());
        if *followed_lsn != lsn {
            self.load()?;
            *followed_lsn = lsn;
        }
        Ok(())
    }

    /// Reads the engine's catalog. A database or container that is known already keeps its state,
    /// so that its handles stay valid.
    pub(crate) fn load(&self) -> Result<()> {
        let _ddl = self.ddl_lock.lock();
        let stored = self.services.engine.catalog();
        let mut names = Names::default();
        for (key, value) in stored
            .records
            .iter()
            .filter(|(key, _)| key.starts_with(DatabaseRecord::KEY_PREFIX))
        {
            let record: DatabaseRecord = serde_json::from_slice(value).map_err(|cause| {
                Error::corrupt(format!("the record {key:?}")).with_source(cause)
            })?;
            let known = self
                .database(&record.name)
                .ok()
                .filter(|known| known.number == record.number);
            let database = known.unwrap_or_else(|| Arc::new(DatabaseState::new(record.clone())));
            database.record.store(Arc::new(record));
            database.records.load(&stored.records)?;
            names.containers.insert(database.number, BTreeMap::new());
            names.databases.insert(database.name.clone(), database);
        }
        let records = &stored.records;
        let known = self.containers().into_iter();
        let known: HashMap<_, _> = known.map(|known| (known.keyspace.id(), known)).collect();
        for keyspace in stored.keyspaces {
            let compiled = keyspace.definition();
            let (name, stored) = (&compiled.stored.definition.name, &compiled.stored);
            let (database, containers) = (names
                .databases
                .get(&stored.database)
                .zip(names.containers.get_mut(&stored.database_number)))
            .ok_or_else(|| Error::corrupt(format!("the database of container {name:?}")))?;
            let known = (known.get(&keyspace.id()))
                .filter(|known| Arc::ptr_eq(&known.keyspace, &keyspace))
                .map(|known| {
                    if known.name == *name {
                        known.clone()
                    } else {
                        known.renamed()
                    }
                });
            let new = || {
                Arc::new(ContainerState::new(
                    self.services.clone(),
                    database.clone(),
                    keyspace.clone(),
                ))
            };
            let container = known.unwrap_or_else(new);
            container.records.load(records)?;
            containers.insert(name.clone(), container);
        }
        *self.names.write() = names;
        *self.settings.lock() = records.get(SETTINGS_KEY).cloned().unwrap_or_default();
        let mirrored = records
            .get(MIRRORED_KEY)
            .and_then(|lsn| lsn.first_chunk().copied());
        self.mirrored_lsn
            .store(mirrored.map_or(0, u64::from_le_bytes), SeqCst);
        Ok(())
    }

    pub(crate) fn database(&self, name: &str) -> Result<Arc<DatabaseState>> {
        let found = self.names.read().databases.get(name).cloned();
        found.ok_or_else(|| {
            Error::new(
                ErrorKind::NotFound,
                format!("there is no database {name:?}"),
            )
        })
    }

    pub(super) fn check_not_dropped(&self, database: &DatabaseState) -> Result<()> {
        if self.names.read().containers.contains_key(&database.number) {
            return Ok(());
        }
        let message = format!("database {:?} has been dropped", database.name);
        Err(Error::new(ErrorKind::NotFound, message))
    }

    pub(crate) fn databases(&self) -> Vec<Arc<DatabaseState>> {
        self.names.read().databases.values().cloned().collect()
    }

    pub(crate) fn container(
        &self,
        database: &DatabaseState,
        name: &str,
    ) -> Result<Arc<ContainerState>> {
        let names = self.names.read();
        let dropped = || {
            Error::new(
                ErrorKind::OwnerNotFound,
                format!("database {:?} has been dropped", database.name),
            )
        };
        let found = names
            .containers
            .get(&database.number)
            .ok_or_else(dropped)?
            .get(name)
            .cloned();
        found.ok_or_else(|| {
            Error::new(
                ErrorKind::NotFound,
                format!(
                    "there is no container {name:?} in database {:?}",
                    database.name
                ),
            )
        })
    }

    pub(crate) fn containers_of(&self, database: &DatabaseState) -> Vec<Arc<ContainerState>> {
        self.names
            .read()
            .containers
            .get(&database.number)
            .into_iter()
            .flat_map(BTreeMap::values)
            .cloned()
            .collect()
    }

    pub(crate) fn containers(&self) -> Vec<Arc<ContainerState>> {
        self.databases()
            .iter()
            .flat_map(|database| self.containers_of(database))
            .collect()
    }
}

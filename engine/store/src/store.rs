//! The handle on a whole store.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use lumbung_index::PartitionKey;
use lumbung_lsm::{Access, Counters, Durability, MemoryDisk};

use crate::catalog::{Catalog, Engine, Services, StoreRef, ddl};
use crate::charge::Response;
use crate::container::Container;
use crate::database::Database;
use crate::error::{Error, ErrorKind, Result};
use crate::options::Options;
use crate::time::from_micros;
use crate::txn::{self, Pending, StoreTransaction, Transaction};
use crate::units::Throughput;

/// Time enough to finish a restore before its objects are collected.
const RETENTION_MIN: Duration = Duration::from_hours(1);

/// An open store.
///
/// It closes cleanly when the last handle on it, or on anything that came from it, is
/// dropped. Call [`Store::close`] to close it sooner, or to learn whether closing worked.
#[derive(Clone)]
pub struct Store(pub(crate) StoreRef);

impl Options {
    /// Opens the store in the directory `path`.
    pub fn open(self, path: impl AsRef<Path>) -> Result<Store> {
        if path.as_ref() == Path::new(MemoryDisk::ROOT) {
            return Err(Error::invalid(
                "\":memory:\" is no store in memory; call `Store::in_memory()` or run `lumbung serve --in-memory`, or write \"./:memory:\" for a folder of that name",
            ));
        }
        self.open_on_its_disk(path.as_ref())
    }

    /// Makes a new store [in memory](Store::in_memory). Access and durability do not apply to it.
    pub fn in_memory(mut self) -> Result<Store> {
        self.engine.disk = Arc::new(MemoryDisk::default());
        let options = self.access(Access::Create).durability(Durability::Relaxed);
        options.open_on_its_disk(MemoryDisk::ROOT.as_ref())
    }

    pub(crate) fn open_on_its_disk(self, path: &Path) -> Result<Store> {
        check_retention(self.engine.archive.as_ref().and_then(|kept| kept.retention))?;
        let engine = Engine::open(path, self.engine.clone())?;
        Store::on(engine, self)
    }
}

pub(crate) fn check_retention(retention: Option<Duration>) -> Result<()> {
    match retention.is_some_and(|retention| retention < RETENTION_MIN) {
        true => Err(Error::invalid(
            "a continuous backup's retention must be an hour or more",
        )),
        false => Ok(()),
    }
}

impl Store {
    pub(crate) fn on(engine: Arc<Engine>, options: Options) -> Result<Self> {
        let store = Self(StoreRef::new(Catalog::new(Services::new(engine, options))));
        store.catalog().load()?;
        store.start_jobs().map(|()| store)
    }

    /// Only a writer runs them.
    pub(crate) fn start_jobs(&self) -> Result<()> {
        let catalog = self.0.downgrade();
        self.catalog().activity.begin(self.engine());
        Ok(self.engine().add_periodic_task(move || {
            catalog.upgrade().is_some_and(|catalog| {
                (catalog.activity).save_if_due(catalog.engine(), &catalog.containers());
                crate::jobs::reap_step(&catalog) | crate::jobs::sweep_step(&catalog)
            })
        })?)
    }
}

impl Store {
    /// Opens the store in the directory `path` with the default [`Options`], making it if need be.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Options::new().open(path)
    }

    /// Makes a new, empty store that touches no file and is gone with its last handle, as tests
    /// want one. It does all that a store on disk does, and a [backup](Store::back_up) of it is on disk.
    ///
    /// Its items take memory beyond the [budget](Options::memory_bytes).
    pub fn in_memory() -> Result<Self> {
        Options::new().in_memory()
    }

    /// The store's directory, or `:memory:`.
    pub fn path(&self) -> PathBuf {
        self.engine().path()
    }

    /// Makes a database. Fails if the name is taken.
    pub fn create_database(&self, name: &str) -> Result<Database> {
        Ok(Database::new(
            self.0.clone(),
            ddl::create_database(&self.0, name, None)?,
        ))
    }

    /// Makes a database whose containers share `throughput`, unless they bring their own.
    pub fn create_shared_database(&self, name: &str, throughput: Throughput) -> Result<Database> {
        Ok(Database::new(
            self.0.clone(),
            ddl::create_database(&self.0, name, Some(throughput))?,
        ))
    }

    /// The database of this name, made if there is none.
    pub fn ensure_database(&self, name: &str) -> Result<Database> {
        self.database(name)
            .or_else(|_| self.create_database(name))
            .or_else(|error| match error.kind() {
                ErrorKind::Conflict => self.database(name),
                _ => Err(error),
            })
    }

    /// The database of this name.
    pub fn database(&self, name: &str) -> Result<Database> {
        Ok(Database::new(
            self.0.clone(),
            self.catalog().database(name)?,
        ))
    }

    /// Every database, by name.
    pub fn databases(&self) -> Vec<Database> {
        self.catalog()
            .databases()
            .into_iter()
            .map(|state| Database::new(self.0.clone(), state))
            .collect()
    }

    /// Deletes a database with all that it holds.
    pub fn drop_database(&self, name: &str) -> Result<()> {
        self.drop_database_if(name, "*")
    }

    /// The same, if the database has the etag `if_match`. The check and the change are atomic.
    pub fn drop_database_if(&self, name: &str, if_match: &str) -> Result<()> {
        ddl::drop_database(&self.0, name, if_match)
    }

    /// The container of this name in the database of that name.
    pub fn container(&self, database: &str, container: &str) -> Result<Container> {
        self.database(database)
            .map_err(|error| error.with_kind(ErrorKind::OwnerNotFound))?
            .container(container)
    }

    /// The sequence number of the last transaction that reads see.
    pub fn lsn(&self) -> u64 {
        self.engine().visible_lsn().0
    }

    /// The time that the store goes by, which gives `_ts` and expires items. It is the wall clock's,
    /// or a [`TestClock`](crate::TestClock)'s, so use it for leases and delays that tests should move.
    pub fn now(&self) -> SystemTime {
        from_micros(self.engine().now_micros())
    }

    /// A random key for signing or encrypting what a server hands to its clients. All openings of
    /// the store have the same. A backup, and a store restored from one, has another.
    pub fn secret(&self) -> [u8; 32] {
        self.engine().identity().secret
    }

    /// Fails once the store is closed, or its writes have stopped: after a write or sync of unknown
    /// outcome, or because its directory has been removed.
    pub fn health(&self) -> Result<()> {
        Ok(self.engine().health()?)
    }

    /// Makes every write so far durable. Only [relaxed](crate::Durability::Relaxed) writes need it.
    pub fn sync(&self) -> Result<()> {
        self.catalog().services.backlog.drain();
        Ok(self.engine().sync()?)
    }

    /// Flushes the write buffers, and waits until no compaction, split or index build is left.
    pub fn settle(&self) -> Result<()> {
        Ok(self.engine().settle()?)
    }

    /// [Compacts](Container::compact) every container.
    pub fn compact(&self) -> Result<()> {
        for container in self.catalog().containers() {
            crate::jobs::sweep_now(self.catalog(), &container)?;
        }
        Ok(self.engine().compact(&self.engine().keyspaces())?)
    }

    /// In a store opened [to read](crate::Access::Read), catches up with the writer. Until then it
    /// shows the store as it was, and keeps the writer from deleting the files of that time.
    pub fn refresh(&self) -> Result<()> {
        if self.engine().refresh()? {
            self.catalog().load()
        } else {
            Ok(())
        }
    }

    /// What the store holds in memory, and what it has done since it was opened.
    pub fn counters(&self) -> Counters {
        self.engine().counters()
    }

    /// Flushes everything and lets go of the directory. Every handle fails from then on.
    ///
    /// What cannot be flushed, as on a full disk, stays in the WAL for the next opening. So after an
    /// error, too, nothing acknowledged is lost.
    pub fn close(&self) -> Result<()> {
        self.0.close()
    }

    /// Takes one step of background work, and returns whether there was one to take.
    #[cfg(feature = "simulation")]
    pub fn step(&self) -> Result<bool> {
        Ok(self.engine().step()?)
    }

    /// Does what the background does each second to keep the store's time.
    #[cfg(feature = "simulation")]
    pub fn keep_time(&self) -> Result<()> {
        Ok(self.engine().keep_time()?)
    }

    /// Writes every memtable to a table.
    #[cfg(feature = "simulation")]
    pub fn flush(&self) -> Result<()> {
        Ok(self.engine().flush()?)
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        &self.0
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.catalog().services.engine
    }
}

/// Transactions.
impl Store {
    /// Runs `work` as one serializable transaction on any logical partitions of any containers.
    /// It commits if `work` returns `Ok`.
    ///
    /// `work` may run several times, and only its last run counts: if waiting for a partition could
    /// deadlock, it starts again with the partitions that it has asked for already locked. So it
    /// should change nothing but the store, and that only through the [`StoreTransaction`].
    ///
    /// ```
    /// # use lumbung::*;
    /// # let dir = tempfile::tempdir()?;
    /// # let store = Store::open(dir.path())?;
    /// # let app = store.create_database("app")?;
    /// # let users = app.create_container(ContainerDefinition::new("users", ["/tenant"]))?;
    /// # let emails = app.create_container(ContainerDefinition::new("emails", ["/id"]))?;
    /// let sign_up = |tenant: &str, email: &str| {
    ///     store.transaction(|transaction| {
    ///         let user = serde_json::json!({"id": "1", "tenant": tenant, "email": email});
    ///         transaction.on(&users, tenant)?.create(&user)?;
    ///         transaction.on(&emails, email)?.create(&serde_json::json!({"id": email}))
    ///     })
    /// };
    /// sign_up("mill", "sales@mill.example")?;
    /// assert_eq!(sign_up("farm", "sales@mill.example").unwrap_err().kind(), ErrorKind::Conflict);
    /// assert!(users.read("farm", "1")?.is_none());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn transaction<T, E: From<Error>>(
        &self,
        mut work: impl FnMut(&mut StoreTransaction<'_>) -> std::result::Result<T, E>,
    ) -> std::result::Result<Response<T>, E> {
        txn::transact_across(&self.0.services, &mut work).wait_in(self.engine())
    }

    /// Like [`Store::transaction`], but returns at once: `work` runs on one of the store's threads,
    /// and holds none while it waits for a partition. Two such transactions may commit in either order.
    /// A closure that holds a handle keeps the store open, so await it or call [`Store::close`] before
    /// the process ends.
    ///
    /// ```
    /// # use lumbung::*;
    /// async fn pay(store: &Store, accounts: Container, from: String, to: String) -> Result<()> {
    ///     let paid = store.submit_transaction(move |transaction| {
    ///         transaction.on(&accounts, &*from)?.patch(&from, [PatchOperation::incr("/cents", -500)])?;
    ///         transaction.on(&accounts, &*to)?.patch(&to, [PatchOperation::incr("/cents", 500)])
    ///     });
    ///     paid.await.map(drop)
    /// }
    /// ```
    pub fn submit_transaction<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        work: impl FnMut(&mut StoreTransaction<'_>) -> std::result::Result<T, E> + Send + 'static,
    ) -> Pending<T, E> {
        txn::submit_across(&self.0, work)
    }
}

impl<'a> StoreTransaction<'a> {
    /// The logical partition `key` of `container`, as this transaction has left it so far. It stays
    /// locked until the transaction ends. Pass any error on: one of the kind
    /// [`Retry`](ErrorKind::Retry) means that the closure is about to run again.
    pub fn on(
        &mut self,
        container: &Container,
        key: impl Into<PartitionKey>,
    ) -> Result<&mut Transaction<'a>> {
        self.partition(&container.state, key.into())
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Store").field(&self.path()).finish()
    }
}

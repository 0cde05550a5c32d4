//! What every part of an open store shares, in a writer and in a follower alike.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use parking_lot::{Mutex, RwLock};

use crate::definition::Definition;
use crate::disk::Dir;
use crate::error::{Error, Result};
use crate::ids::{KeyspaceId, Lsn};
use crate::log_writer::LogWriter;
use crate::manifest::{Identity, ManifestState, TableMeta};
use crate::memory_budget::MemoryLedger;
use crate::options::Options;
use crate::read::Snapshot;
use crate::store_clock::StoreClock;
use crate::table::TableCache;
use crate::unshipped::Unshipped;
use crate::version::{Keyspace, Keyspaces, Resources};

/// What an engine holds now, and has done since it was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Counters {
    /// The memory in memtables.
    pub buffered_bytes: u64,
    /// The memory in memtables that have been flushed, and that snapshots still hold.
    pub pinned_bytes: u64,
    /// The bytes of rows unpacked from tables, by reads and by compactions.
    pub read_bytes: u64,
    /// The bytes of records written to the WAL.
    pub logged_bytes: u64,
    /// How often memtables were flushed.
    pub flushes: u64,
    /// The bytes of tables that flushes wrote.
    pub flushed_bytes: u64,
    /// How many compactions finished.
    pub compactions: u64,
    /// The bytes of tables that compactions wrote.
    pub compacted_bytes: u64,
    /// How many physical partitions were split.
    pub splits: u64,
    /// How many write stalls there were: writes that had to wait for a flush.
    pub stalls: u64,
    /// How long writes were slowed in all, to let flushes and compactions keep up.
    pub slowed_micros: u64,
    /// How often background work failed, and was left to be tried again. The log has each cause.
    pub background_errors: u64,
}

/// Each lock guards its one value.
pub(crate) struct Context<D: Definition> {
    pub(crate) dir: Dir,
    pub(crate) options: Options,
    pub(crate) resources: Resources,
    pub(crate) keyspaces: RwLock<Keyspaces<D>>,
    pub(crate) identity: ArcSwap<Identity>,
    pub(crate) counters: Mutex<Counters>,
    /// Only with a continuous backup.
    pub(crate) unshipped: Option<Arc<Unshipped>>,
    /// Only in a cluster's writer.
    pub(crate) log_writer: OnceLock<Arc<LogWriter>>,
}

impl<D: Definition> Context<D> {
    pub(crate) fn new(dir: Dir, options: Options) -> Self {
        Self {
            resources: Resources {
                tables: TableCache::new(dir.clone()),
                memory: MemoryLedger::new(&options),
                clock: Arc::new(StoreClock::new(options.clock.clone())),
                wake: Arc::default(),
            },
            unshipped: (options.archive.as_ref())
                .map(|archive| Arc::new(Unshipped::new(archive.unshipped_bytes_max))),
            log_writer: OnceLock::new(),
            dir,
            options,
            keyspaces: RwLock::default(),
            identity: ArcSwap::default(),
            counters: Mutex::default(),
        }
    }

    pub(crate) fn clock(&self) -> &StoreClock {
        &self.resources.clock
    }

    pub(crate) fn keyspace(&self, id: KeyspaceId) -> Option<Arc<Keyspace<D>>> {
        self.keyspaces.read().get(&id).cloned()
    }

    pub(crate) fn keyspaces(&self) -> Vec<Arc<Keyspace<D>>> {
        self.keyspaces.read().values().cloned().collect()
    }

    /// Makes new tables durable, as they must be before a manifest edit names them.
    pub(crate) fn persist<'a>(
        &self,
        mut tables: impl Iterator<Item = &'a TableMeta>,
    ) -> Result<()> {
        // Or a crash can leave the manifest naming a file that is gone.
        self.dir.sync()?;
        match self.log_writer.get() {
            Some(log) => tables.try_for_each(|table| log.upload(table, &self.dir)),
            None => Ok(()),
        }
    }

    /// Publishes what `state` says of the store as a whole.
    pub(crate) fn adopt(&self, state: &ManifestState) {
        self.identity.store(Arc::new(state.identity.clone()));
        self.clock()
            .steps
            .store(Arc::new(state.clock_steps.clone()));
    }

    /// A snapshot at the LSN that `visible_lsn` gives. It takes no lock that a writer holds over I/O.
    #[inline]
    pub(crate) fn snapshot(
        &self,
        keyspace: &Keyspace<D>,
        visible_lsn: impl Fn() -> Lsn,
    ) -> Result<Snapshot<D>> {
        loop {
            let version = keyspace.version.load_full();
            let (time_micros, lsn) = (self.clock().now_micros(), visible_lsn());
            let expiry_micros = self.clock().expiry_micros(time_micros, lsn);
            // Retry unless the version and the visible LSN are both unchanged. Otherwise a concurrent
            // flush or commit could leave the version, the LSN and the expiry time inconsistent.
            if lsn == visible_lsn() && Arc::ptr_eq(&version, &keyspace.version.load()) {
                if version.trees.is_empty() {
                    return Err(Error::Dropped);
                }
                let lsn = lsn.max(version.visible_floor);
                return Ok(Snapshot {
                    version,
                    lsn,
                    time_micros,
                    expiry_micros,
                });
            }
        }
    }

    /// Like [`Context::snapshot`], for all keyspaces at once.
    pub(crate) fn snapshot_all(
        &self,
        visible_lsn: impl Fn() -> Lsn,
    ) -> (Lsn, BTreeMap<KeyspaceId, Snapshot<D>>) {
        // A follower publishes its keyspaces and its LSN under this lock.
        let keyspaces = self.keyspaces.read();
        loop {
            let versions = Vec::from_iter(
                keyspaces
                    .values()
                    .map(|keyspace| keyspace.version.load_full()),
            );
            let (time_micros, lsn) = (self.clock().now_micros(), visible_lsn());
            let expiry_micros = self.clock().expiry_micros(time_micros, lsn);
            if lsn == visible_lsn()
                && (keyspaces.values().zip(&versions))
                    .all(|(keyspace, version)| Arc::ptr_eq(version, &keyspace.version.load()))
            {
                let snapshots = versions.into_iter().map(|version| Snapshot {
                    version,
                    lsn,
                    time_micros,
                    expiry_micros,
                });
                let by_id = keyspaces.keys().copied().zip(snapshots);
                return (
                    lsn,
                    by_id.filter(|(_, view)| !view.trees().is_empty()).collect(),
                );
            }
        }
    }

    pub(crate) fn counters(&self) -> Counters {
        let Resources { tables, memory, .. } = &self.resources;
        Counters {
            buffered_bytes: memory.buffered_bytes() as u64,
            pinned_bytes: memory.pinned_bytes() as u64,
            read_bytes: tables.resources.read_bytes.load(Relaxed),
            ..*self.counters.lock()
        }
    }
}

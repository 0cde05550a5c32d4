//! The engine's shared state, and what every opener can do with it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use event_listener::Listener;
use parking_lot::RwLock;

use crate::clock::ForwardClock;
use crate::commit::Writer;
use crate::disk::Dir;
use crate::follow::Follower;
use crate::manifest::Layout;
use crate::pressure::WriteBuffer;
use crate::table::Tables;
use crate::{Error, Keyspace, KeyspaceId, Lsn, Options, Result, Rules, Snapshot};

pub(crate) type Keyspaces<R> = BTreeMap<KeyspaceId, Arc<Keyspace<R>>>;

/// An open store. Any thread may call any method. Its owner must [close](Engine::close) it.
pub struct Engine<R: Rules> {
    pub(crate) dir: Dir,
    pub(crate) options: Options,
    pub(crate) store_id: AtomicU64,
    pub(crate) clock: ForwardClock,
    pub(crate) tables: Tables,
    pub(crate) buffer: WriteBuffer,
    pub(crate) keyspaces: RwLock<Keyspaces<R>>,
    pub(crate) role: Role<R>,
    pub(crate) closed: AtomicBool,
    pub(crate) tally: Tally,
}

pub(crate) enum Role<R: Rules> {
    Writer(Box<Writer<R>>),
    Follower(Box<Follower<R>>),
}

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) flushes: AtomicU64,
    pub(crate) flushed_bytes: AtomicU64,
    pub(crate) compactions: AtomicU64,
    pub(crate) compacted_bytes: AtomicU64,
    pub(crate) splits: AtomicU64,
    pub(crate) stalls: AtomicU64,
    pub(crate) slowed_micros: AtomicU64,
}

/// What an engine holds now, and has done since it was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Counters {
    /// The memory in memtables.
    pub buffered_bytes: u64,
    /// The memory in the block cache.
    pub cached_bytes: u64,
    /// The bytes of blocks unpacked from tables, by reads that missed the cache and by compactions.
    pub read_bytes: u64,
    /// The bytes of records written to the log.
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
    /// How often a write had to wait for a flush.
    pub stalls: u64,
    /// How long writes were slowed in all, to let flushes and compactions keep up.
    pub slowed_micros: u64,
}

impl<R: Rules> Engine<R> {
    /// The store's directory.
    pub fn path(&self) -> PathBuf {
        self.dir.root()
    }

    /// The options that it was opened with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Tells this store from any other, a backup of it too.
    pub fn store_id(&self) -> u64 {
        self.store_id.load(SeqCst)
    }

    /// The store's time, which never runs backward.
    pub fn now_micros(&self) -> u64 {
        self.clock.now_micros()
    }

    /// The last transaction that readers see.
    pub fn visible_lsn(&self) -> Lsn {
        match &self.role {
            Role::Writer(writer) => Lsn(writer.log.written()),
            Role::Follower(follower) => follower.visible_lsn(),
        }
    }

    /// A keyspace, unless it has been dropped.
    pub fn keyspace(&self, id: KeyspaceId) -> Option<Arc<Keyspace<R>>> {
        self.keyspaces.read().get(&id).cloned()
    }

    /// Every keyspace, oldest first.
    pub fn keyspaces(&self) -> Vec<Arc<Keyspace<R>>> {
        self.keyspaces.read().values().cloned().collect()
    }

    /// A view of everything that has been acknowledged.
    pub fn snapshot(&self, keyspace: &Keyspace<R>) -> Result<Snapshot<R>> {
        loop {
            if self.closed.load(SeqCst) {
                return Err(Error::Closed);
            }
            let version = keyspace.version.load_full();
            let (lsn, time_micros) = (
                self.visible_lsn().max(version.visible_floor),
                self.now_micros(),
            );
            if keyspace.redefining.load(SeqCst) {
                self.with_layout(|_| ());
            } else if Arc::ptr_eq(&version, &keyspace.version.load()) {
                // The version was current all along, so it has each row up to `lsn`, and its tables no later one.
                return if version.trees.is_empty() {
                    Err(Error::Dropped)
                } else {
                    Ok(Snapshot {
                        version,
                        lsn,
                        time_micros,
                    })
                };
            }
        }
    }

    /// A view that also has the transactions that are not yet acknowledged.
    ///
    /// It is fixed only for keys whose writers the caller holds off. An answer that rests on one of
    /// its rows must [wait](Engine::wait) for that row's transaction.
    pub fn pending_snapshot(&self, keyspace: &Keyspace<R>) -> Result<Snapshot<R>> {
        self.writer()?;
        Ok(Snapshot {
            lsn: Lsn(u64::MAX),
            ..self.snapshot(keyspace)?
        })
    }

    /// A view of which no power cut can take anything back.
    pub fn durable_snapshot(&self, keyspace: &Keyspace<R>) -> Result<Snapshot<R>> {
        let mut snapshot = self.snapshot(keyspace)?;
        if let Role::Writer(writer) = &self.role
            && writer.sync_through(snapshot.lsn).is_err()
        {
            // Writes have stopped, but reads go on. No table holds a row that is not durable.
            snapshot.lsn = Lsn(writer.log.synced());
        }
        Ok(snapshot)
    }

    /// Ends once `keyspace` may have a visible change after `after`, or is dropped or closed.
    pub async fn changed(&self, keyspace: &Keyspace<R>, after: Lsn) -> Result<()> {
        loop {
            let listener = keyspace.changed.listen();
            match self.newer_than(keyspace, after)? {
                Some(lsn) => {
                    return std::future::poll_fn(|context| self.poll_wait(lsn, context.waker()))
                        .await;
                }
                None => listener.await,
            }
        }
    }

    /// Like [`Engine::changed`], but blocks, and returns false once `timeout` has passed.
    pub fn wait_changed(
        &self,
        keyspace: &Keyspace<R>,
        after: Lsn,
        timeout: Duration,
    ) -> Result<bool> {
        loop {
            let listener = keyspace.changed.listen();
            if let Some(lsn) = self.newer_than(keyspace, after)? {
                return self.wait(lsn).map(|()| true);
            }
            // A longer timeout could overflow the system's instant.
            if listener
                .wait_timeout(timeout.min(Duration::from_secs(u32::MAX.into())))
                .is_none()
            {
                return Ok(false);
            }
        }
    }

    fn newer_than(&self, keyspace: &Keyspace<R>, after: Lsn) -> Result<Option<Lsn>> {
        self.snapshot(keyspace)?;
        Ok(Some(keyspace.last_lsn()).filter(|last| *last > after))
    }

    /// What the engine holds and has done.
    pub fn counters(&self) -> Counters {
        let tally = &self.tally;
        Counters {
            buffered_bytes: self.buffer.bytes() as u64,
            cached_bytes: self.tables.cached_bytes(),
            read_bytes: self.tables.read_bytes(),
            logged_bytes: self.writer().map_or(0, Writer::logged_bytes),
            flushes: tally.flushes.load(SeqCst),
            flushed_bytes: tally.flushed_bytes.load(SeqCst),
            compactions: tally.compactions.load(SeqCst),
            compacted_bytes: tally.compacted_bytes.load(SeqCst),
            splits: tally.splits.load(SeqCst),
            stalls: tally.stalls.load(SeqCst),
            slowed_micros: tally.slowed_micros.load(SeqCst),
        }
    }

    /// Fails once the store is closed, or a fault has stopped its writes.
    pub fn health(&self) -> Result<()> {
        if self.closed.load(SeqCst) {
            return Err(Error::Closed);
        }
        self.writer().map_or(Ok(()), Writer::check)
    }

    pub(crate) fn writer(&self) -> Result<&Writer<R>> {
        match &self.role {
            Role::Writer(writer) => Ok(writer),
            Role::Follower(_) => Err(Error::ReadOnly),
        }
    }

    /// Lends the layout. Until `borrower` returns, no keyspace's rules or tables change.
    pub(crate) fn with_layout<T>(&self, borrower: impl FnOnce(&Layout) -> T) -> T {
        match &self.role {
            Role::Writer(writer) => borrower(writer.manifest.lock().layout()),
            Role::Follower(follower) => borrower(&follower.place.lock().layout),
        }
    }
}

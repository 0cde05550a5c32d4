//! The engine: one open store, as a writer, a follower or a replica.

mod cluster;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};
use std::time::Duration;

use event_listener::Listener;

use crate::archive::{ArchiveStatus, Archiver, check_bucket};
use crate::backup::{Backup, Transfer};
use crate::bucket::Prefix;
use crate::catalog::{Catalog, CatalogTransaction, RecordChanges, record_changes};
use crate::context::{Context, Counters};
use crate::definition::Definition;
use crate::disk::{Dir, FileName};
use crate::entry::Stamp;
use crate::error::{Error, Result};
use crate::follower::Follower;
use crate::ids::{KeyspaceId, Lsn, TreeId};
use crate::manifest::{Identity, ManifestState};
use crate::memory_budget::MemoryLedger;
use crate::options::{Access, Background, Options};
use crate::read::Snapshot;
use crate::replication::Replica;
use crate::version::Keyspace;
use crate::wal::Transaction;
use crate::writer::Writer;

/// An open store. Any thread may call any method. Its owner must [close](Engine::close) it.
pub struct Engine<D: Definition> {
    context: Arc<Context<D>>,
    opened_as: Role<D>,
    /// What a replica becomes when it takes over.
    promoted: OnceLock<Role<D>>,
    is_closed: AtomicBool,
}

enum Role<D: Definition> {
    Writer(Arc<Writer<D>>),
    Follower(Box<Follower<D>>),
    Replica(Arc<Replica<D>>),
}

/// Opening and closing.
impl<D: Definition> Engine<D> {
    /// Opens the store in the directory `path`.
    ///
    /// No stored file is changed until all of the manifest and the WAL has been read.
    pub fn open(path: &Path, options: Options) -> Result<Arc<Self>> {
        let dir = Dir::new(options.disk.clone(), path)?;
        let names = dir.list()?;
        let has_store = names.contains(&FileName::Manifest);
        if !has_store {
            if (names.iter())
                .any(|name| !matches!(name, FileName::WriterLock | FileName::NewManifest))
            {
                return Err(dir.missing(FileName::Manifest));
            }
            if options.access != Access::Create {
                return Err(Error::NoStore(dir.root()));
            }
        }
        if let Some(archive) = (options.archive.as_ref()).filter(|_| options.access != Access::Read)
        {
            let prefix = Prefix::new(archive.bucket.clone(), &options);
            check_bucket(&prefix, &dir, has_store)?;
        }
        if !has_store {
            dir.create_root()?;
        }
        let context = Arc::new(Context::new(dir, options));
        let role = match context.options.access {
            Access::Read => Role::Follower(Box::new(Follower::open(context.clone())?)),
            Access::Create | Access::Write => Role::Writer(Writer::open(context.clone())?),
        };
        Ok(Self::new(context, role))
    }

    fn new(context: Arc<Context<D>>, opened_as: Role<D>) -> Arc<Self> {
        Arc::new(Self {
            context,
            opened_as,
            promoted: OnceLock::new(),
            is_closed: AtomicBool::new(false),
        })
    }

    #[inline]
    fn role(&self) -> &Role<D> {
        self.promoted.get().unwrap_or(&self.opened_as)
    }

    /// Flushes everything and lets go of the store, so that the next opening has no WAL to read.
    ///
    /// After an error, the WAL still holds what was acknowledged. Closing again does nothing.
    pub fn close(&self) -> Result<()> {
        self.close_with(Vec::new)
    }

    /// Like [`Engine::close`], and [sets](Engine::set_records) `records` once all else is done.
    pub fn close_with(&self, records: impl FnOnce() -> RecordChanges) -> Result<()> {
        if let Role::Replica(replica) = &self.opened_as {
            // This waits for a takeover that is under way, so the role changes no more.
            replica.close();
        }
        let result = match self.role() {
            Role::Writer(writer) => writer.close(|| record_changes(records())),
            Role::Follower(_) | Role::Replica(_) => Ok(()),
        };
        self.is_closed.store(true, SeqCst);
        if let Role::Follower(follower) = self.role() {
            follower.close();
        }
        // Handles may live on, but need not hold memory, maps or a reader's pin.
        self.keyspaces()
            .iter()
            .for_each(|keyspace| _ = keyspace.retire());
        self.context.resources.tables.take_unused();
        result
    }

    /// In a follower, catches up with the writer and lets the old files go. A writer is never behind.
    ///
    /// Returns whether the [catalog](Engine::catalog) may have changed.
    pub fn refresh(&self) -> Result<bool> {
        match self.role() {
            Role::Follower(follower) => self.check_open().and_then(|()| follower.refresh()),
            Role::Replica(replica) => replica.catch_up(None).map(|()| true),
            Role::Writer(_) => Ok(false),
        }
    }

    /// Fails once the store is closed, or its writes have stopped.
    pub fn health(&self) -> Result<()> {
        self.check_open()?;
        match self.role() {
            Role::Writer(writer) => writer.pipeline.check(),
            Role::Follower(_) => Ok(()),
            Role::Replica(replica) => replica.check(),
        }
    }

    /// Fails once the store is closed.
    pub fn check_open(&self) -> Result<()> {
        if self.is_closed.load(SeqCst) {
            Err(Error::Closed)
        } else {
            Ok(())
        }
    }

    /// Whether it was opened to write, or has taken over.
    pub fn is_writer(&self) -> bool {
        self.writer().is_ok()
    }

    fn writer(&self) -> Result<&Arc<Writer<D>>> {
        match self.role() {
            Role::Writer(writer) => Ok(writer),
            Role::Follower(_) | Role::Replica(_) => Err(Error::ReadOnly),
        }
    }
}

/// Reading.
impl<D: Definition> Engine<D> {
    /// The store's directory.
    pub fn path(&self) -> PathBuf {
        self.context.dir.root()
    }

    /// The options that it was opened with.
    pub fn options(&self) -> &Options {
        &self.context.options
    }

    /// What tells this store from any other, a backup of it too.
    pub fn identity(&self) -> Arc<Identity> {
        self.context.identity.load_full()
    }

    /// The store's time. It follows the wall clock, but for jumps that do not last.
    pub fn now_micros(&self) -> u64 {
        self.context.clock().now_micros()
    }

    /// The latest time in the store's files. For a backup, that is when it was made.
    pub fn written_micros(&self) -> u64 {
        match self.role() {
            Role::Writer(_) | Role::Replica(_) => self.now_micros(),
            Role::Follower(follower) => follower.written_micros(),
        }
    }

    /// The last transaction that snapshots see.
    pub fn visible_lsn(&self) -> Lsn {
        match self.role() {
            Role::Writer(writer) => writer.pipeline.visible_lsn(),
            Role::Follower(follower) => follower.visible_lsn(),
            Role::Replica(replica) => replica.visible_lsn(),
        }
    }

    /// A keyspace, unless it has been dropped.
    pub fn keyspace(&self, id: KeyspaceId) -> Option<Arc<Keyspace<D>>> {
        self.context.keyspace(id)
    }

    /// Every keyspace, oldest first.
    pub fn keyspaces(&self) -> Vec<Arc<Keyspace<D>>> {
        self.context.keyspaces()
    }

    /// The keyspaces and records.
    pub fn catalog(&self) -> Catalog<D> {
        self.with_state(|state| Catalog {
            keyspaces: self.keyspaces(),
            definitions: self
                .keyspaces()
                .iter()
                .map(|keyspace| keyspace.definition())
                .collect(),
            lsn: self.visible_lsn(),
            records: state.records.clone(),
        })
    }

    /// Lends the manifest's state. Until `borrower` returns, no keyspace's definition or tables change.
    fn with_state<T>(&self, borrower: impl FnOnce(&ManifestState) -> T) -> T {
        match self.role() {
            Role::Writer(writer) => writer.versions.with_state(borrower),
            Role::Follower(follower) => follower.with_state(borrower),
            Role::Replica(replica) => replica.with_state(borrower),
        }
    }

    /// A view of everything that has been acknowledged. Taking it never writes, or waits for a sync.
    pub fn snapshot(&self, keyspace: &Keyspace<D>) -> Result<Snapshot<D>> {
        let snapshot = self.context.snapshot(keyspace, || self.visible_lsn());
        self.check_open().and(snapshot)
    }

    /// Views of all keyspaces, as of one transaction and one time, and that transaction's LSN.
    pub fn snapshot_all(&self) -> Result<(Lsn, BTreeMap<KeyspaceId, Snapshot<D>>)> {
        let snapshots = self.context.snapshot_all(|| self.visible_lsn());
        self.check_open().map(|()| snapshots)
    }

    /// A view that also has the transactions that are not yet acknowledged.
    ///
    /// It is fixed only for keys whose writers the caller holds off. An answer that depends on one
    /// of its rows must [wait](Engine::wait) for that row's transaction.
    pub fn pending_snapshot(&self, keyspace: &Keyspace<D>) -> Result<Snapshot<D>> {
        self.writer()?;
        Ok(Snapshot {
            lsn: Lsn(u64::MAX),
            ..self.snapshot(keyspace)?
        })
    }

    /// A view of which no power cut can take anything back.
    pub fn durable_snapshot(&self, keyspace: &Keyspace<D>) -> Result<Snapshot<D>> {
        let mut snapshot = self.snapshot(keyspace)?;
        if let Role::Writer(writer) = self.role()
            && writer.pipeline.sync_through(snapshot.lsn).is_err()
        {
            // Writes have stopped, but reads go on. No table holds a row that is not durable.
            snapshot.lsn = writer.pipeline.synced().0;
        }
        Ok(snapshot)
    }

    /// Ends once `keyspace` may have a visible change after `after`, or is dropped or closed.
    pub async fn changed(&self, keyspace: &Keyspace<D>, after: Lsn) -> Result<()> {
        loop {
            let listener = keyspace.changed.listen();
            match self.newer_than(keyspace, after)? {
                Some(lsn) => {
                    return std::future::poll_fn(|task| self.poll_wait(lsn, task.waker())).await;
                }
                None => listener.await,
            }
        }
    }

    /// Like [`Engine::changed`], but blocks, and returns false once `timeout` has passed.
    pub fn wait_changed(
        &self,
        keyspace: &Keyspace<D>,
        after: Lsn,
        timeout: Duration,
    ) -> Result<bool> {
        // A longer timeout could overflow the system's instant.
        let timeout = timeout.min(Duration::from_secs(u32::MAX.into()));
        loop {
            let listener = keyspace.changed.listen();
            if let Some(lsn) = self.newer_than(keyspace, after)? {
                return self.wait(lsn).map(|()| true);
            } else if listener.wait_timeout(timeout).is_none() {
                return Ok(false);
            }
        }
    }

    fn newer_than(&self, keyspace: &Keyspace<D>, after: Lsn) -> Result<Option<Lsn>> {
        self.snapshot(keyspace)?;
        let newer = Some(keyspace.last_lsn()).filter(|last| *last > after);
        // Once writes have stopped, a change that is not durable never will be.
        if let Role::Writer(writer) = self.role()
            && newer.is_some()
            && after >= writer.pipeline.synced().0
        {
            writer.pipeline.check()?;
        }
        Ok(newer)
    }

    /// Where the caller's queries enter the memory that they hold.
    pub fn memory(&self) -> &MemoryLedger {
        &self.context.resources.memory
    }

    /// What the engine holds and has done.
    pub fn counters(&self) -> Counters {
        let logged = |writer: &Arc<Writer<D>>| {
            writer.pipeline.controller.wal_end_bytes() - writer.recovered_bytes
        };
        Counters {
            logged_bytes: self.writer().map_or(0, logged),
            ..self.context.counters()
        }
    }

    /// Makes a store in the new or empty directory `path` that holds every visible transaction.
    /// `redefine` may give a keyspace another definition there.
    pub fn back_up(
        &self,
        path: &Path,
        transfer: Transfer,
        redefine: impl Fn(&D) -> Option<Vec<u8>>,
    ) -> Result<()> {
        let written_micros = self.written_micros();
        let backup = self.with_state(|state| {
            // Read before the snapshots, so that each of them has all that is up to it.
            let lsn = self.visible_lsn();
            let keyspaces = self.keyspaces().into_iter();
            let snapshots =
                keyspaces.map(|keyspace| Ok((keyspace.id(), self.snapshot(&keyspace)?)));
            Ok::<_, Error>(Backup {
                state: state.clone(),
                lsn,
                written_micros,
                snapshots: snapshots.collect::<Result<_>>()?,
            })
        })?;
        self.check_open()?;
        backup.write(&self.context, path, transfer, redefine)
    }
}

/// The continuous backup. Without one, these do nothing.
impl<D: Definition> Engine<D> {
    fn archiver(&self) -> Option<&Arc<Archiver<D>>> {
        self.writer().ok()?.archiver.get()
    }

    /// How it is doing.
    pub fn archive_status(&self) -> Option<ArchiveStatus> {
        self.archiver().map(|archiver| archiver.status())
    }

    /// Returns once every write so far can be restored from the bucket, or at the first failure.
    pub fn sync_archive(&self) -> Result<()> {
        self.check_open()?;
        self.archiver().map_or(Ok(()), |archiver| archiver.sync())
    }

    /// Takes one of its steps.
    pub fn step_archive(&self) -> Result<()> {
        self.archiver().map_or(Ok(()), |archiver| archiver.step())
    }
}

/// Writing. A follower refuses all of it.
impl<D: Definition> Engine<D> {
    /// Commits a transaction. It is acknowledged, and visible, only once [`Engine::wait`] returns.
    ///
    /// This blocks in a write stall.
    pub fn commit(&self, keyspace: &Keyspace<D>, transaction: Transaction) -> Result<Stamp> {
        self.commit_across(&[keyspace], [transaction])
    }

    /// Like [`Engine::commit`], for a transaction that has one of `parts` for each of `keyspaces`.
    pub fn commit_across(
        &self,
        keyspaces: &[&Keyspace<D>],
        parts: impl AsRef<[Transaction]> + IntoIterator<Item = Transaction>,
    ) -> Result<Stamp> {
        assert_eq!(keyspaces.len(), parts.as_ref().len());
        self.writer()?.commit(keyspaces, parts)
    }

    /// Whether a commit to `keyspace` would be neither slowed nor stalled now.
    pub fn has_room(&self, keyspace: &Keyspace<D>) -> bool {
        (self.writer().ok()).is_none_or(|writer| writer.stall.has_room(keyspace))
    }

    /// Ends once neither the write buffer nor the WAL is full enough to slow a commit.
    pub async fn wait_for_room(&self) -> Result<()> {
        self.writer()?.stall.wait_for_room().await
    }

    /// The writer, if the committed transaction `lsn` is still pending in it.
    fn pending(&self, lsn: Lsn) -> Option<&Arc<Writer<D>>> {
        self.writer().ok().filter(|_| self.visible_lsn() < lsn)
    }

    /// Returns once a committed transaction is visible.
    pub fn wait(&self, lsn: Lsn) -> Result<()> {
        self.pending(lsn)
            .map_or(Ok(()), |writer| writer.pipeline.sync_through(lsn))
    }

    /// Has a background thread start the sync that [`Engine::poll_wait`] would wait for.
    pub fn start_sync(&self, lsn: Lsn) {
        if let Some(writer) = self.pending(lsn) {
            writer.pipeline.wake_sync.wake();
        }
    }

    /// Like [`Engine::wait`], but leaves the sync to a background thread, which wakes `waker`.
    pub fn poll_wait(&self, lsn: Lsn, waker: &Waker) -> Poll<Result<()>> {
        match (self.pending(lsn), self.options().background) {
            (Some(writer), Background::Threads) => writer.pipeline.poll_synced(lsn, waker),
            _ => Poll::Ready(self.wait(lsn)),
        }
    }

    /// Makes every committed transaction durable.
    pub fn sync(&self) -> Result<()> {
        self.writer()?.pipeline.sync()
    }

    /// A number that this store has never given out, even before a crash.
    pub fn next_serial(&self) -> Result<u64> {
        self.writer()?.versions.next_serial()
    }

    /// Commits the changes of the catalog that `plan` gathers, unless it fails. They are durable in
    /// either mode. `plan` must be quick, and must not call the engine.
    pub fn alter<T, E: From<Error>>(
        &self,
        plan: impl FnOnce(&mut CatalogTransaction<'_, D>) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        self.writer()?.alter(plan)
    }

    /// Changes records, such as statistics, that have no place among the transactions. It takes no LSN.
    pub fn set_records(&self, records: RecordChanges) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        self.writer()?
            .versions
            .edit(|_| Ok(record_changes(records)))
    }

    /// Splits a tree into halves by size, and returns whether it did.
    ///
    /// A tree whose rows offer no place to cut is cut at `fallback`, if that lies inside it.
    pub fn split(
        &self,
        keyspace: &Arc<Keyspace<D>>,
        tree: TreeId,
        fallback: Option<Vec<u8>>,
    ) -> Result<bool> {
        self.writer()?.splitter.split(keyspace, tree, fallback)
    }

    /// The trees that have [passed their limit](Options::proposes_splits), and where to cut each.
    pub fn proposed_splits(&self) -> BTreeMap<(KeyspaceId, TreeId), Vec<u8>> {
        (self.writer().map(|writer| writer.splitter.proposals())).unwrap_or_default()
    }

    /// Splits a tree as another store has, or proposes: at `cut`, into halves with these numbers or
    /// the next. It does nothing if the tree is gone.
    pub fn split_as(
        &self,
        keyspace: &Arc<Keyspace<D>>,
        tree: TreeId,
        cut: Vec<u8>,
        halves: Option<[TreeId; 2]>,
    ) -> Result<()> {
        match keyspace.version.load().tree(tree) {
            Some(_) => (self.writer()?.splitter)
                .split_at(keyspace, tree, |_| Ok(Some(cut)), halves)
                .map(drop),
            None => Ok(()),
        }
    }

    /// Writes every memtable to a table.
    pub fn flush(&self) -> Result<()> {
        self.writer()?.flusher.flush_all()
    }

    /// Flushes everything, and returns once no background work is left to do.
    pub fn settle(&self) -> Result<()> {
        self.writer()?.settle()
    }

    /// Rewrites all tables of `keyspaces`, the WAL and the manifest. Afterwards only a file that a
    /// snapshot or a reader still holds has a row of theirs that is neither live nor history.
    pub fn compact(&self, keyspaces: &[Arc<Keyspace<D>>]) -> Result<()> {
        self.writer()?.compact_fully(keyspaces)
    }

    /// Takes one step of background work. Returns whether there was one to take.
    pub fn step(&self) -> Result<bool> {
        if let Role::Replica(replica) = self.role() {
            return replica.apply_edits();
        }
        let writer = self.writer()?;
        writer.pipeline.check()?;
        writer.scheduler.step()
    }

    /// Takes the step that the background takes each second to keep the store's time.
    pub fn keep_time(&self) -> Result<()> {
        self.writer()?.keep_time().map(drop)
    }

    /// Has the scheduler run `step` each second, and again at once while it returns true. No flush
    /// or compaction delays it. In a follower it never runs.
    pub fn add_periodic_task(&self, step: impl Fn() -> bool + Send + Sync + 'static) -> Result<()> {
        self.writer()
            .map_or(Ok(()), |writer| writer.add_periodic_task(step))
    }
}

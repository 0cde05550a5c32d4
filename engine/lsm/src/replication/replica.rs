//! A replica: starts from the newest checkpoint, and fetches the log's slots by name.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use parking_lot::Mutex;

use super::cache::{remove_strays, remove_unused};
use super::state::ReplicaState;
use crate::archive::retention_micros;
use crate::bucket::{
    Checkpoint, CheckpointHead, LogEntry, LogReader, Name, Prefix, Slot, SlotHeader, SlotId,
};
use crate::bucket_seam::Bucket;
use crate::context::Context;
use crate::definition::Definition;
use crate::disk::Lock;
use crate::error::{Error, Result};
use crate::ids::Lsn;
use crate::manifest::ManifestState;
use crate::scheduler::{Scheduler, Task, Wakeup};
use crate::writer::IDLE_CHECK;

/// A slot that is missing may have been collected. That takes an hour after a later checkpoint.
const LISTING_TRUSTED_MICROS: u64 = 60_000_000;
/// After this many slots in a row, one listing is cheaper than asking for each in turn.
const SINGLE_FETCHES_MAX: u32 = 4;

/// The cluster that a replica belongs to.
#[derive(Clone)]
pub struct ReplicaOptions {
    /// The cluster's place in an object store.
    pub bucket: Arc<dyn Bucket>,
    /// The store's [secret](crate::Identity::secret), which all nodes must share.
    pub secret: [u8; 32],
    /// For when it writes: how far back any moment can be restored. Without one it stays as it was.
    pub retention: Option<Duration>,
    /// Its serial numbers are above this, so that no other shard's are the same.
    pub serial_floor: u64,
}

/// Any thread may call any method. Its locks are taken in the order of the fields.
pub(crate) struct Replica<D: Definition> {
    pub(super) context: Arc<Context<D>>,
    pub(super) prefix: Prefix,
    retention: Option<Duration>,
    pub(super) serial_floor: u64,
    pub(super) scheduler: Scheduler,
    wake_fetcher: Wakeup,
    /// Held while slots are fetched. `None` once it has closed or taken over.
    pub(super) tail: Mutex<Option<Tail>>,
    /// Held while tables are fetched.
    applying: Mutex<()>,
    pub(super) state: Mutex<ReplicaState<D>>,
    /// The last slot that was applied, and its checksum.
    pub(super) last: Mutex<(SlotHeader, u64)>,
    /// Why it cannot go on, and must be opened again.
    failure: Mutex<Option<Error>>,
    visible_lsn: AtomicU64,
}

pub(super) struct Tail {
    /// On the directory.
    pub(super) lock: Lock,
    /// The checkpoint that it began from.
    head: CheckpointHead,
    reader: LogReader,
    /// When the checkpoints were last listed, by the monotonic clock, and the newest one.
    pub(super) listed: Option<u64>,
    newest_checkpoint: SlotId,
}

impl<D: Definition> Replica<D> {
    /// Returns once it has caught up.
    pub(crate) fn open(context: Arc<Context<D>>, options: ReplicaOptions) -> Result<Arc<Self>> {
        let prefix = Prefix::new(options.bucket, &context.options);
        let newest = prefix.newest_checkpoint()?;
        let Checkpoint { head, mut state } = newest.ok_or(Error::NoCluster(prefix.url()))?;
        state.identity.secret = options.secret;
        context.dir.create_root()?;
        let tail = Tail {
            lock: context.dir.lock_for_writing()?,
            head,
            reader: LogReader::new(&prefix),
            listed: None,
            newest_checkpoint: head.slot,
        };
        context.clock().freeze_expiry(true);
        let before_replay = SlotHeader {
            id: SlotId(head.replay_from.0.saturating_sub(1)),
            ..SlotHeader::default()
        };
        let replica = Arc::new(Self {
            visible_lsn: state.watermarks.synced_lsn.0.into(),
            scheduler: Scheduler::new(prefix.has_threads),
            context,
            prefix,
            retention: options.retention,
            serial_floor: options.serial_floor,
            wake_fetcher: Wakeup::default(),
            tail: Mutex::new(Some(tail)),
            applying: Mutex::default(),
            state: Mutex::new(ReplicaState::new()),
            last: Mutex::new((before_replay, 0)),
            failure: Mutex::default(),
        });
        replica.prefix.fetch_tables(&replica.context.dir, &state)?;
        replica.state.lock().rebase(&replica.context, state)?;
        replica.catch_up(Some(head.slot))?;
        replica.catch_up(None)?;
        replica.apply_edits()?;
        remove_strays(&replica.context.resources.tables)?;
        replica.start_fetcher().map(|()| replica)
    }

    fn start_fetcher(self: &Arc<Self>) -> Result<()> {
        let replica = self.clone();
        let task = Task {
            name: "fetch",
            threads: 1,
            interval: IDLE_CHECK,
            wakeup: self.wake_fetcher.clone(),
            step: Box::new(move || replica.apply_edits()),
        };
        (self.scheduler.add(task, &self.context.dir.root())).inspect_err(|_| self.scheduler.stop())
    }

    pub(crate) fn visible_lsn(&self) -> Lsn {
        Lsn(self.visible_lsn.load(SeqCst))
    }

    pub(crate) fn last_header(&self) -> SlotHeader {
        self.last.lock().0
    }

    /// Lends the state. Until `borrower` returns, no keyspace's definition or tables change.
    pub(crate) fn with_state<T>(&self, borrower: impl FnOnce(&ManifestState) -> T) -> T {
        borrower(&self.state.lock().replay.state)
    }

    /// Fails once it cannot follow the log any more.
    pub(crate) fn check(&self) -> Result<()> {
        self.failure.lock().clone().map_or(Ok(()), Err)
    }

    /// A call to the bucket or the disk that failed can be tried again. Any other failure lasts.
    pub(super) fn or_fail<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.check()?;
        work().inspect_err(|error| {
            if !matches!(error, Error::Io { .. }) {
                self.fail(error);
            }
        })
    }

    pub(super) fn fail(&self, error: &Error) {
        self.failure.lock().get_or_insert(error.clone());
    }

    /// Applies the slots `through` one that is known to exist, or else until a fetch finds none.
    pub(crate) fn catch_up(&self, through: Option<SlotId>) -> Result<()> {
        let mut tail = self.tail.lock();
        self.check()?;
        self.read_log(tail.as_mut().ok_or(Error::Closed)?, through)
    }

    pub(super) fn read_log(&self, tail: &mut Tail, through: Option<SlotId>) -> Result<()> {
        self.context.clock().follow_wall_clock();
        self.apply_urgent_edits()?;
        self.or_fail(|| match through {
            Some(last) => self.apply_through(tail, last),
            None => self.read_to_end(tail),
        })
    }

    fn read_to_end(&self, tail: &mut Tail) -> Result<()> {
        for fetches in 1.. {
            self.list_checkpoints(tail)?;
            let last = self.last_header().id;
            if fetches == SINGLE_FETCHES_MAX {
                // A listing need not be of one moment, but a slot in it has all before it.
                let listed = self.prefix.slots_after(last)?.pop();
                (listed.iter()).try_for_each(|slot| self.apply_through(tail, slot.id))?;
                continue;
            }
            let next = SlotId(last.0 + 1);
            match self.prefix.find_slot(next)? {
                Some(slot) => self.apply(tail, &slot)?,
                None if tail.newest_checkpoint > last => {
                    return Err(self.prefix.missing(Name::Slot(next)));
                }
                // Unless the process was paused since the listing.
                None if self.trusts_listing(tail) => break,
                None => {}
            }
        }
        Ok(())
    }

    fn trusts_listing(&self, tail: &Tail) -> bool {
        let now_micros = self.context.options.clock.monotonic_micros();
        (tail.listed).is_some_and(|listed| listed.abs_diff(now_micros) < LISTING_TRUSTED_MICROS)
    }

    /// Returns the newest checkpoint.
    pub(super) fn list_checkpoints(&self, tail: &mut Tail) -> Result<SlotId> {
        if !self.trusts_listing(tail) {
            let now_micros = self.context.options.clock.monotonic_micros();
            let mut newer = (self.prefix).checkpoints_after(Some(tail.newest_checkpoint))?;
            tail.newest_checkpoint = newer.pop().map_or(tail.newest_checkpoint, |(slot, _)| slot);
            tail.listed = Some(now_micros);
        }
        Ok(tail.newest_checkpoint)
    }

    /// The retention that it would collect by, as the writer.
    pub(super) fn retention_micros(&self, newest: SlotId) -> Result<u64> {
        let head = self.prefix.checkpoint(newest)?.head;
        Ok(retention_micros(self.retention, Some(&head)))
    }

    fn apply_through(&self, tail: &mut Tail, last: SlotId) -> Result<()> {
        let first = SlotId(self.last_header().id.0 + 1);
        (self.prefix.slots(first, last)).try_for_each(|slot| self.apply(tail, &slot?))
    }

    fn apply(&self, tail: &mut Tail, slot: &Slot) -> Result<()> {
        let (context, header) = (&*self.context, slot.header);
        let source = self.prefix.path(Name::Slot(header.id));
        // Also before, so that memory stays bounded while tables cannot be fetched.
        self.apply_urgent_edits()?;
        let mut state = self.state.lock();
        for entry in tail.reader.entries(slot, &tail.head)? {
            match entry {
                LogEntry::Record(record) => {
                    (state.apply(context, (&source, record), &self.visible_lsn))
                        .inspect_err(|error| self.fail(error))?;
                }
                LogEntry::Edit(_) if header.id <= tail.head.slot => {}
                LogEntry::Edit(edit) => {
                    state.edits.push(edit);
                    self.wake_fetcher.wake();
                }
            }
        }
        context.clock().follow_log(header.through_micros);
        *self.last.lock() = (header, slot.checksum);
        drop(state);
        self.apply_urgent_edits()
    }

    fn apply_urgent_edits(&self) -> Result<()> {
        let is_urgent = self.state.lock().must_apply_edits(&self.context);
        is_urgent.then(|| self.apply_edits()).transpose().map(drop)
    }

    /// Fetches the tables that the waiting edits come to, and applies those edits. Records go on
    /// meanwhile. Returns whether there were any.
    pub(crate) fn apply_edits(&self) -> Result<bool> {
        let (_applying, context) = (self.applying.lock(), &*self.context);
        remove_unused(&context.resources.tables);
        let state = self.state.lock();
        if state.edits.is_empty() {
            return Ok(false);
        }
        let (mut manifest, edits) = (state.manifest.clone(), state.edits.clone());
        drop(state);
        self.or_fail(|| {
            let corrupt = |reason| (self.prefix).corrupt(Name::Slot(self.last_header().id), reason);
            (edits.iter().try_for_each(|edit| manifest.apply(edit))).map_err(corrupt)?;
            self.prefix.fetch_tables(&context.dir, &manifest)?;
            let mut state = self.state.lock();
            (state.rebase(context, manifest)).inspect_err(|error| self.fail(error))?;
            state.edits.drain(..edits.len());
            Ok(true)
        })
    }

    /// Lets go of the directory, and of the memtables and tables that it has read.
    pub(crate) fn close(&self) {
        self.scheduler.stop();
        let mut tail = self.tail.lock();
        if tail.take().is_some() {
            self.state.lock().replay.keyspaces.clear();
        }
    }
}

//! The calls of an engine that is a node of a cluster.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::{Engine, Role};
use crate::bucket::SlotId;
use crate::context::Context;
use crate::definition::Definition;
use crate::disk::Dir;
use crate::error::{Error, Result};
use crate::ids::Lsn;
use crate::log_writer::LogWriter;
use crate::options::{Durability, Options};
use crate::replication::{LogMark, LogStatus, Replica, ReplicaOptions};

/// Outside a cluster, none of these has anything to do.
impl<D: Definition> Engine<D> {
    /// Opens a replica that caches tables in the directory `path`, and returns once it has caught
    /// up. No other cluster's node may ever have used that directory.
    pub fn open_replica(
        path: &Path,
        options: Options,
        replica: ReplicaOptions,
    ) -> Result<Arc<Self>> {
        let options = Options {
            durability: Durability::Durable,
            archive: None,
            ..options
        };
        let context = Arc::new(Context::new(Dir::new(options.disk.clone(), path)?, options));
        let replica = Replica::open(context.clone(), replica)?;
        Ok(Self::new(context, Role::Replica(replica)))
    }

    /// Makes a replica the writer, and deposes any other.
    pub fn take_over(&self) -> Result<()> {
        match self.role() {
            Role::Replica(replica) => {
                replica.take_over(|writer| _ = self.promoted.set(Role::Writer(writer)))
            }
            Role::Writer(_) => Ok(()),
            Role::Follower(_) => Err(Error::ReadOnly),
        }
    }

    /// Fails if a replica could not take over, for its clock or its rights in the bucket.
    pub fn check_may_write(&self) -> Result<()> {
        match self.role() {
            Role::Replica(replica) => replica.check_may_write(),
            _ => self.writer().map(drop),
        }
    }

    /// Deletes the tables of a node that has closed.
    pub fn remove_cache(&self) -> Result<()> {
        let (Role::Replica(_), dir) = (&self.opened_as, &self.context.dir) else {
            return Ok(());
        };
        let _lock = dir.lock_for_writing()?;
        let mut tables = dir
            .list()?
            .into_iter()
            .filter(|name| name.table().is_some());
        tables.try_for_each(|name| dir.remove(name))
    }

    fn log_writer(&self) -> Option<&Arc<LogWriter>> {
        self.writer().ok().and(self.context.log_writer.get())
    }

    /// Has a replica apply the log through `slot`, which the writer has stored.
    pub fn follow(&self, slot: u64) -> Result<()> {
        match self.role() {
            Role::Replica(replica) => replica.catch_up(Some(SlotId(slot))),
            _ => Ok(()),
        }
    }

    /// Returns once every transaction that any node had seen before this call is visible here. A
    /// writer that has been deposed fails, and stops.
    pub fn confirm(&self) -> Result<()> {
        self.check_open()?;
        match (self.role(), self.log_writer()) {
            (Role::Replica(replica), _) => match replica.catch_up(None) {
                Err(_) if self.is_writer() => self.confirm(),
                caught_up => caught_up,
            },
            (Role::Writer(writer), Some(log)) => match log.confirm() {
                Ok(()) => (writer.pipeline).sync_through(log.progress().header.last_lsn),
                Err(error) => Err(writer.stop_if_deposed(error)),
            },
            _ => Ok(()),
        }
    }

    /// Has the writer log its time, so that the rows which have expired by now have for every node.
    pub fn log_time(&self) -> Result<()> {
        self.writer()?.pipeline.heartbeat()
    }

    /// The last change of the catalog that a replica has applied.
    pub fn catalog_lsn(&self) -> Lsn {
        self.with_state(|state| state.watermarks.catalog_lsn)
    }

    /// Where it stands, or `None` outside a cluster.
    pub fn log_status(&self) -> Option<LogStatus> {
        let (header, since_micros) = match self.role() {
            Role::Replica(replica) => (replica.last_header(), None),
            _ => self
                .log_writer()
                .map(|log| log.progress())
                .map(|p| (p.header, p.putting_since_micros))?,
        };
        let age = |since| {
            self.options()
                .clock
                .monotonic_micros()
                .saturating_sub(since)
        };
        Some(LogStatus {
            is_writer: self.is_writer(),
            term: header.term.0,
            slot: header.id.0,
            time: Duration::from_micros(header.through_micros),
            stalled: Duration::from_micros(since_micros.map_or(0, age)),
        })
    }

    /// Ends once the writer has stored a slot after `slot`, and gives the last. It may never end
    /// once the writer has closed.
    pub async fn stored_after(&self, slot: u64) -> Result<u64> {
        let log = self.log_writer().ok_or(Error::ReadOnly)?;
        loop {
            let (listener, progress) = (log.stored.listen(), log.progress());
            if progress.header.id.0 > slot {
                return Ok(progress.header.id.0);
            }
            progress.failure.map_or(Ok(()), Err)?;
            listener.await;
        }
    }

    /// Has the writer pause between slots, so that a replica can take over, or stop doing so.
    pub fn set_yielding(&self, is_yielding: bool) {
        (self.log_writer()).inspect(|log| log.is_yielding.store(is_yielding, SeqCst));
    }

    /// A mark for a request that is about to run.
    pub fn log_mark(&self) -> LogMark {
        let last_begun = self.log_writer().map(|log| log.progress().last_begun());
        LogMark {
            last_begun: last_begun.unwrap_or_default(),
            unlogged_expiries: self.context.clock().unlogged_expiries(),
        }
    }

    /// Whether the writer has stored a slot that it began after `mark`. If so it was still the
    /// writer then. If not, and it has been deposed, no write since has happened.
    pub fn has_stored_since(&self, mark: LogMark) -> bool {
        (self.log_writer()).is_some_and(|log| log.progress().header.id > mark.last_begun)
    }

    /// Whether anyone has met a row since `mark` that has expired by the clock, but not by the log.
    pub fn has_unlogged_expiry_since(&self, mark: LogMark) -> bool {
        self.context.clock().unlogged_expiries() != mark.unlogged_expiries
    }
}

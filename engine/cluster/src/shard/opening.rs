//! An open replica, with its blocking calls made async and shared.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::SystemTime;

use lumbung::replication::Replica;
use lumbung::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use tokio::sync::{RwLock, watch};
use tokio::time::{Instant, sleep};

/// Runs `work` where it may block.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let ended = |cause| {
        Error::new(
            ErrorKind::Internal,
            format!("a node's task has failed: {cause}"),
        )
    };
    tokio::task::spawn_blocking(work).await.map_err(ended)?
}

pub(crate) struct Opening {
    pub(crate) replica: Replica,
    /// Set once a takeover has ended, catalog and all.
    pub(super) takes_writes: AtomicBool,
    /// Shared by each request that runs, so that closing can wait for them.
    pub(super) in_use: RwLock<()>,
    /// Marked as changed whenever more of the log is visible.
    pub(super) applied: watch::Sender<()>,
    confirmation: SharedCall,
    time_logging: SharedCall,
    mirroring: SharedCall,
}

impl Opening {
    pub(crate) fn new(replica: Replica) -> Arc<Self> {
        Arc::new(Self {
            replica,
            takes_writes: false.into(),
            in_use: RwLock::default(),
            applied: watch::Sender::new(()),
            confirmation: SharedCall::default(),
            time_logging: SharedCall::default(),
            mirroring: SharedCall::default(),
        })
    }

    pub(crate) fn takes_writes(&self) -> bool {
        self.takes_writes.load(SeqCst)
    }

    /// Returns once all that any node had seen at `since` is visible here.
    pub(crate) async fn confirm(&self, since: Instant) -> Result<()> {
        let (replica, applied) = (self.replica.clone(), self.applied.clone());
        let confirm = move || replica.confirm().map(|()| applied.send_replace(()));
        self.confirmation.run(since, confirm).await
    }

    /// Returns once the log's time is after `since`.
    pub(crate) async fn log_time(&self, since: Instant) -> Result<()> {
        let replica = self.replica.clone();
        self.time_logging
            .run(since, move || replica.log_time())
            .await
    }

    pub(super) async fn mirror(&self, catalog: Replica) -> Result<()> {
        // If this clock is behind, a restore could otherwise find a container dropped here, and not yet there.
        let changed = SystemTime::UNIX_EPOCH + catalog.status().time;
        if let Ok(behind) = changed.duration_since(self.replica.store().now()) {
            sleep(behind).await;
        }
        let replica = self.replica.clone();
        (self
            .mirroring
            .run(Instant::now(), move || replica.mirror(&catalog)))
        .await
    }

    pub(super) async fn follow(&self, slot: u64) -> Result<()> {
        let (replica, applied) = (self.replica.clone(), self.applied.clone());
        if replica.status().slot >= slot {
            return Ok(());
        }
        blocking(move || replica.follow(slot).map(|()| applied.send_replace(()))).await
    }
}

/// When a call began, and how it ended.
type Outcome = (Instant, Result<()>);

/// A call that serves all who were waiting when it began.
#[derive(Default)]
struct SharedCall {
    /// Held through a call, also once its caller has given up, so that calls do not pile up.
    last: Arc<tokio::sync::Mutex<Option<Outcome>>>,
    /// When the last one that succeeded began.
    succeeded: Arc<Mutex<Option<Instant>>>,
}

impl SharedCall {
    async fn run(
        &self,
        since: Instant,
        call: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let asked = Instant::now();
        let is_served = || *self.succeeded.lock() > Some(since);
        if is_served() {
            return Ok(());
        }
        let mut last = self.last.clone().lock_owned().await;
        match &*last {
            _ if is_served() => return Ok(()),
            Some((began, outcome)) if *began > asked => return outcome.clone(),
            _ => {}
        }
        let succeeded = self.succeeded.clone();
        blocking(move || {
            let began = Instant::now();
            let outcome = call().inspect(|()| *succeeded.lock() = Some(began));
            *last = Some((began, outcome.clone()));
            outcome
        })
        .await
    }
}

//! Runs a request on this node, if that gives the answer that its level promises.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use lumbung::{ErrorKind, Store};
use tokio::time::{Instant, sleep, timeout};

use super::{Opening, Shard};
use crate::peer::Message;
use crate::request::Refusal;
use crate::settings::Consistency;

/// How long a request waits for a writer, and a write for the bucket. It outlasts a failover.
pub(crate) const WAIT_MAX: Duration = Duration::from_secs(10);
/// How long a replica may take to reach a session, before the writer is asked.
const SESSION_WAIT: Duration = Duration::from_millis(100);
/// The same, for asking the bucket.
const CONFIRM_WAIT: Duration = Duration::from_secs(2);

impl Shard {
    /// The opening, unless it is a writer's that has been replaced, and would fall ever further behind.
    fn usable(&self) -> Result<Arc<Opening>, Refusal> {
        let opening = self
            .opening()
            .filter(|opening| opening.replica.store().health().is_ok());
        (opening.filter(|opening| !opening.takes_writes() || self.other_owner().is_none()))
            .ok_or_else(|| {
                Refusal::unavailable(format!("this node does not have shard {}", self.id))
            })
    }

    pub(crate) fn writer(&self) -> Result<Arc<Opening>, Refusal> {
        (self.usable().ok().filter(|opening| opening.takes_writes())).ok_or_else(|| {
            Refusal::unavailable(format!("this node is not the writer of shard {}", self.id))
        })
    }

    /// `is_fault` tells the answers that a failure of the store may have caused.
    pub(crate) async fn write<T, F: Future<Output = T>>(
        &self,
        work: impl FnOnce(Store) -> F,
        is_fault: impl Fn(&T) -> bool,
    ) -> Result<T, Refusal> {
        let (opening, began) = (self.writer()?, Instant::now());
        if opening.replica.status().stalled >= CONFIRM_WAIT {
            // It waits outside, where it surely has not happened.
            return Err(Refusal::unavailable("the bucket takes no writes"));
        }
        self.require_catalog(&opening).await?;
        let _in_use = opening.in_use.try_read().map_err(|_| closing())?;
        let (replica, mark) = (&opening.replica, opening.replica.mark());
        // It may have been closed before the lock was taken.
        replica.store().health().map_err(Refusal::unavailable)?;
        self.requests.fetch_add(1, Relaxed);
        let is_stalled = async {
            while replica.status().stalled < WAIT_MAX {
                sleep(WAIT_MAX.saturating_sub(replica.status().stalled)).await;
            }
        };
        let answer = tokio::select! {
            biased;
            answer = work(replica.store().clone()) => answer,
            () = is_stalled => return Err(Refusal::unknown("the bucket has not taken the write in time")),
        };
        let refuse = |why: &dyn ToString, is_settled: bool| match is_settled
            && !replica.has_stored_since(mark)
        {
            true => Refusal::unavailable(why.to_string()),
            false => Refusal::unknown(why.to_string()),
        };
        if is_fault(&answer)
            && let Err(error) = replica.store().health()
        {
            return Err(refuse(&error, error.kind() == ErrorKind::Fenced));
        }
        // An answer that no slot vouches for, such as a conflict, is a strong read.
        let vouched = async {
            match (
                replica.has_unlogged_expiry_since(mark),
                replica.has_stored_since(mark),
            ) {
                (true, _) => opening.log_time(Instant::now()).await,
                (false, false) => opening.confirm(began).await,
                (false, true) => Ok(()),
            }
        };
        match in_time(WAIT_MAX, vouched).await {
            Ok(()) => Ok(answer),
            Err(why) => {
                let stop = replica.store().health().err();
                Err(refuse(
                    &why,
                    stop.is_none_or(|stop| stop.kind() == ErrorKind::Fenced),
                ))
            }
        }
    }

    pub(crate) async fn read<T, F: Future<Output = T>>(
        &self,
        (level, session_lsn): (Option<Consistency>, u64),
        work: impl Fn(Store) -> F,
        is_fault: impl Fn(&T) -> bool,
    ) -> Result<T, Refusal> {
        let (opening, began) = (self.usable()?, Instant::now());
        let (replica, settings) = (&opening.replica, self.host.settings());
        let staleness = Duration::from_secs(settings.staleness_seconds.into());
        let since = match level.unwrap_or(settings.consistency) {
            Consistency::Strong => Some(began),
            Consistency::BoundedStaleness => Some(began.checked_sub(staleness).unwrap_or(began)),
            Consistency::Session => Self::reach(&opening, session_lsn).await.map(|()| None)?,
            Consistency::ConsistentPrefix | Consistency::Eventual => None,
        };
        if let Some(since) = since {
            (in_time(CONFIRM_WAIT, opening.confirm(since)).await).map_err(Refusal::Unavailable)?;
        }
        self.require_catalog(&opening).await?;
        self.requests.fetch_add(1, Relaxed);
        let mut has_logged = false;
        let answer = loop {
            let (mark, was_writer) = (replica.mark(), opening.takes_writes());
            let answer = work(replica.store().clone()).await;
            // What a replica meets in its second run has expired since the request came.
            if !replica.has_unlogged_expiry_since(mark)
                || (has_logged && !replica.status().is_writer)
            {
                break answer;
            }
            (self.log_time(&opening).await).map_err(Refusal::Unavailable)?;
            if was_writer || std::mem::replace(&mut has_logged, true) {
                break answer;
            }
        };
        match replica.store().health() {
            Err(error) if is_fault(&answer) => Err(Refusal::unavailable(error)),
            _ => Ok(answer),
        }
    }

    async fn require_catalog(&self, opening: &Opening) -> Result<(), Refusal> {
        match (self.lacks_catalog(opening), opening.takes_writes()) {
            (false, _) => Ok(()),
            (true, true) => {
                (in_time(CONFIRM_WAIT, self.mirror(opening)).await).map_err(Refusal::Unavailable)
            }
            (true, false) => Err(Refusal::unavailable("this replica is behind the catalog")),
        }
    }

    async fn reach(opening: &Opening, session_lsn: u64) -> Result<(), Refusal> {
        let has_reached = || opening.replica.store().lsn() >= session_lsn;
        if has_reached() {
            return Ok(());
        } else if opening.takes_writes() {
            let confirmed = in_time(CONFIRM_WAIT, opening.confirm(Instant::now())).await;
            confirmed.map_err(Refusal::Unavailable)?;
            return has_reached().then_some(()).ok_or(Refusal::AheadOfWriter);
        }
        let mut applied = opening.applied.subscribe();
        let reached = timeout(SESSION_WAIT, applied.wait_for(|()| has_reached())).await;
        (reached.map(drop)).map_err(|_| Refusal::unavailable("this replica is behind the session"))
    }

    /// Has the writer log its time, and follows it that far.
    async fn log_time(&self, opening: &Opening) -> Result<(), String> {
        if opening.takes_writes() {
            return in_time(CONFIRM_WAIT, opening.log_time(Instant::now())).await;
        }
        let owner = self
            .other_owner()
            .ok_or("there is no writer to confirm that an item has expired")?;
        let slot = self
            .host
            .peers
            .ask(&owner, Message::LogTime(self.id), CONFIRM_WAIT)
            .await;
        in_time(
            CONFIRM_WAIT,
            opening.follow(slot.map_err(|failure| failure.to_string())?),
        )
        .await
    }
}

fn closing() -> Refusal {
    Refusal::unavailable("this node is handing the shard over")
}

async fn in_time(
    time_max: Duration,
    call: impl Future<Output = lumbung::Result<()>>,
) -> Result<(), String> {
    let outcome = timeout(time_max, call)
        .await
        .map_err(|_| "the bucket does not answer in time")?;
    outcome.map_err(|error| error.to_string())
}

//! Opens a shard, takes it over, hands it on and closes it, as etcd's view and its own health demand.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use super::{Opening, Shard, blocking};
use crate::membership::LEASE_TIME;
use crate::peer::Message;
use crate::placement::Placement;
use crate::request::ShardId;
use crate::settings::Settings;

const TICK: Duration = Duration::from_millis(100);
/// How long each claimant leaves to the better ones.
const CLAIM_STAGGER: Duration = Duration::from_millis(500);
const FAILURE_PAUSE: Duration = Duration::from_secs(1);
/// A writer whose put takes this long lets a node have the shard that still reaches the bucket.
const STALL_MAX: Duration = Duration::from_millis(2500);

/// How long a takeover may take before the claim is let go. It doubles each time that it was too short.
const PATIENCE_MAX: Duration = Duration::from_secs(120);

/// What one step keeps for the next.
struct Steering {
    /// Since when a replica has found no owner, or a writer another one.
    at_odds_since: Option<Instant>,
    patience: Duration,
    /// A takeover has failed, and the node is not ready until it has shown that it may write.
    is_suspect: bool,
}

impl Shard {
    /// Ends once `is_stopping` and the shard is closed.
    pub(crate) async fn steer(&self, is_stopping: impl Fn() -> bool) {
        let mut views = self.host.membership.views();
        let steering = &mut Steering {
            at_odds_since: None,
            patience: LEASE_TIME,
            is_suspect: false,
        };
        while !is_stopping() {
            views.mark_unchanged();
            self.sample_load();
            match self.opening() {
                Some(opening) => self.tend(opening, steering).await,
                None => self.open_if_wanted().await,
            }
            _ = timeout(TICK, views.changed()).await;
        }
        self.close().await;
    }

    fn place<T>(&self, judge: impl FnOnce(&Placement<'_>, &str) -> T) -> T {
        let (view, settings) = (self.host.membership.view(), self.host.settings());
        judge(
            &Placement::new(&view, &settings),
            &self.host.membership.name,
        )
    }

    fn set_ready(&self, is_ready: bool) {
        self.host.membership.update(|member| match is_ready {
            true => _ = member.ready.insert(self.id),
            false => _ = member.ready.remove(&self.id),
        });
    }

    async fn open_if_wanted(&self) {
        self.release().await;
        let is_wanted = self.place(|placement, node| placement.should_hold(node, self.id, false));
        self.state.lock().is_starting = is_wanted;
        if !is_wanted {
            return;
        }
        let (archive, host) = (self.archive.clone(), self.host.clone());
        match self.note(blocking(move || archive.open_replica(&host.cache, host.secret)).await) {
            Some(replica) => _ = self.opening.send_replace(Some(Opening::new(replica))),
            None => sleep(FAILURE_PAUSE).await,
        }
    }

    async fn tend(&self, opening: Arc<Opening>, steering: &mut Steering) {
        if let Err(error) = opening.replica.store().health() {
            tracing::warn!(shard = self.id.0, %error, "opening the shard again, as a replica");
            return self.close().await;
        }
        let is_stalled = opening.replica.status().stalled > STALL_MAX;
        let is_ready = !is_stalled && !steering.is_suspect && !self.state.lock().is_cut_off;
        self.set_ready(is_ready);
        self.read_settings(&opening);
        if opening.takes_writes() {
            return self.tend_writer(opening, is_stalled, steering).await;
        } else if !self.place(|placement, node| placement.should_hold(node, self.id, true)) {
            self.close().await;
            let replica = opening.replica.clone();
            self.note(blocking(move || replica.remove_cache()).await);
            return;
        } else if steering.is_suspect {
            return self.clear_suspicion(&opening, steering).await;
        }
        if self.other_owner().is_some() || !is_ready || !self.host.membership.has_lease() {
            steering.at_odds_since = None;
            return self.release().await;
        }
        let waited = steering
            .at_odds_since
            .get_or_insert_with(Instant::now)
            .elapsed();
        let place = self
            .place(|placement, node| placement.claimants(self.id).iter().position(|n| *n == node));
        if place.is_some_and(|place| waited >= CLAIM_STAGGER * place as u32) {
            steering.at_odds_since = None;
            self.claim(opening, steering).await;
        }
    }

    async fn clear_suspicion(&self, opening: &Opening, steering: &mut Steering) {
        self.release().await;
        sleep(FAILURE_PAUSE).await;
        let replica = opening.replica.clone();
        let refusal = blocking(move || replica.check_may_write()).await.err();
        steering.is_suspect = refusal.is_some();
        self.state.lock().write_refusal = refusal.map(|error| error.to_string());
    }

    fn read_settings(&self, opening: &Opening) {
        match (self.id == ShardId::CATALOG).then(|| Settings::decode(&opening.replica.settings())) {
            Some(Ok(settings)) => _ = self.host.settings.send_replace(settings.into()),
            Some(Err(error)) => self.state.lock().error = Some(error.to_string()),
            None => {}
        }
    }

    async fn tend_writer(&self, opening: Arc<Opening>, is_stalled: bool, steering: &mut Steering) {
        let membership = &self.host.membership;
        let is_owner = membership.view().owner(self.id) == Some(&membership.name);
        opening
            .replica
            .set_yielding(!is_owner || !membership.has_lease());
        let has_successor =
            self.place(|placement, node| placement.claimants(self.id).iter().any(|n| *n != node));
        let since = steering.at_odds_since.take().unwrap_or_else(Instant::now);
        if self.other_owner().is_some() {
            // Requests go to the owner by now. This one waits a little, in case that takeover fails.
            steering.at_odds_since = Some(since);
            if since.elapsed() > CLAIM_STAGGER {
                self.close().await;
            }
        } else if is_stalled && has_successor {
            self.release().await;
        } else if !membership.has_lease() || is_stalled {
        } else if !is_owner {
            _ = membership.claim(self.id).await;
        } else if self.place(|placement, node| placement.should_hand_over(node, self.id)) {
            tracing::info!(shard = self.id.0, "handing the shard over");
            self.close().await;
        } else {
            // It completes a change of the catalog whose caller has gone.
            _ = timeout(TICK, self.mirror(&opening)).await;
        }
    }

    async fn claim(&self, opening: Arc<Opening>, steering: &mut Steering) {
        let patience = steering.patience;
        steering.patience = (2 * patience).min(PATIENCE_MAX);
        // First, so that a node that cannot reach the bucket keeps no other from the shard.
        let Ok(confirmed) = timeout(patience, opening.confirm(Instant::now())).await else {
            return;
        };
        steering.patience = patience;
        if self.note(confirmed).is_none()
            || !matches!(self.host.membership.claim(self.id).await, Ok(true))
        {
            return;
        }
        let replica = opening.replica.clone();
        let mut takeover = pin!(async {
            blocking(move || replica.take_over()).await?;
            self.mirror_through(&opening, u64::MAX).await
        });
        let taken = match timeout(patience, &mut takeover).await {
            Ok(taken) => taken,
            Err(_) => {
                steering.patience = (2 * patience).min(PATIENCE_MAX);
                self.release().await;
                takeover.await
            }
        };
        if self.note(taken).is_some() {
            opening.takes_writes.store(true, SeqCst);
            self.opening.send_modify(|_| {});
        } else if opening.replica.status().is_writer {
            self.close().await;
        } else {
            steering.is_suspect = true;
        }
    }

    /// Gives up the claim, if the node has it, and tells the others so.
    async fn release(&self) {
        let (membership, view) = (&self.host.membership, self.host.membership.view());
        if view.owner(self.id) == Some(&membership.name) {
            membership.release(self.id).await;
            let others = view.members.keys().filter(|node| **node != membership.name);
            join_all(others.map(|node| self.host.peers.ask::<()>(node, Message::Hurry, TICK)))
                .await;
        }
    }

    /// Requests that have begun get their answers first, unless the bucket holds them up.
    async fn close(&self) {
        self.set_ready(false);
        let Some(opening) = self.opening.send_replace(None) else {
            return;
        };
        let _unused = timeout(STALL_MAX, opening.in_use.write()).await;
        self.release().await;
        let store = opening.replica.store().clone();
        // The log has all that was acknowledged, so a failure here loses nothing.
        _ = blocking(move || store.close()).await;
    }
}

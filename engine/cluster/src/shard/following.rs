//! Keeps a replica up with the log. The writer tells it of each slot, so an idle shard asks the
//! bucket nothing.

use std::time::Duration;

use lumbung::Result;
use tokio::time::{Instant, sleep, timeout};

use super::{Opening, Shard};
use crate::peer::Message;

/// How long the writer lets a replica wait for the next slot, before it answers all the same.
const PROMPT_WAIT: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// How often a replica that hears from no writer asks the bucket.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

impl Shard {
    pub(crate) async fn keep_following(&self) {
        let (mut openings, mut views) = (self.openings(), self.host.membership.views());
        loop {
            let opening = openings.borrow_and_update().clone();
            let Some(opening) = opening.filter(|opening| !opening.takes_writes()) else {
                self.state.lock().behind_since = None;
                _ = openings.changed().await;
                continue;
            };
            let owner = views.borrow_and_update().owner(self.id).map(String::from);
            let has_moved = views.wait_for(|view| view.owner(self.id) != owner.as_deref());
            tokio::select! {
                () = self.follow_once(&opening) => {}
                _ = async { has_moved.await.is_ok() } => {}
                _ = openings.changed() => {}
            }
        }
    }

    async fn follow_once(&self, opening: &Opening) {
        let slot = opening.replica.status().slot;
        let prompt = match self.other_owner() {
            Some(owner) => {
                let message = Message::AwaitSlot(self.id, slot);
                (self.host.peers.ask(&owner, message, 2 * PROMPT_WAIT).await).ok()
            }
            None => None,
        };
        let now = Instant::now();
        self.state.lock().behind_since.get_or_insert(now);
        let followed = match prompt {
            Some(last) if last > slot || !self.state.lock().is_cut_off => {
                opening.follow(last).await
            }
            _ => {
                opening
                    .confirm(now.checked_sub(POLL_INTERVAL).unwrap_or(now))
                    .await
            }
        };
        let has_followed = self.note(followed).is_some();
        if has_followed {
            self.state.lock().behind_since = None;
        }
        if !has_followed || prompt.is_none() {
            sleep(RETRY_PAUSE).await;
        }
    }

    /// The writer's side: its last slot, once that is after `slot` or some time has passed.
    pub(crate) async fn await_slot(opening: &Opening, slot: u64) -> Result<u64> {
        let stored = timeout(PROMPT_WAIT, opening.replica.stored_after(slot)).await;
        stored.unwrap_or(Ok(slot))
    }
}

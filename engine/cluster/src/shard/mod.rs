//! One shard on one node: its opening, the two tasks that tend it, and the requests that run on it.

mod following;
mod mirroring;
mod opening;
mod requests;
mod steering;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use lumbung::archive::Archive;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

pub(crate) use opening::{Opening, blocking};
pub(crate) use requests::WAIT_MAX;

use crate::membership::Membership;
use crate::peer::Peers;
use crate::request::ShardId;
use crate::settings::Settings;
use crate::status::{Role, ShardStatus};

/// What the shards of a node share.
pub(crate) struct Host {
    pub(crate) membership: Membership,
    pub(crate) peers: Arc<Peers>,
    /// As the catalog's shard last had them.
    pub(crate) settings: watch::Sender<Arc<Settings>>,
    /// The opening of the catalog's shard.
    pub(crate) catalog: watch::Sender<Option<Arc<Opening>>>,
    pub(crate) cache: PathBuf,
    pub(crate) secret: [u8; 32],
}

impl Host {
    pub(crate) fn settings(&self) -> Arc<Settings> {
        self.settings.borrow().clone()
    }
}

pub(crate) struct Shard {
    pub(crate) id: ShardId,
    host: Arc<Host>,
    archive: Archive,
    /// `None` while the node does not have it.
    opening: watch::Sender<Option<Arc<Opening>>>,
    state: Mutex<State>,
    requests: AtomicU64,
}

#[derive(Default)]
struct State {
    is_starting: bool,
    /// Since when a replica has known itself behind, or been out of touch.
    behind_since: Option<Instant>,
    /// The last call to the bucket failed, so the node is no use as a writer.
    is_cut_off: bool,
    error: Option<String>,
    /// Why it may not take over.
    write_refusal: Option<String>,
    /// The count of requests a moment ago, and the rate until then.
    sample: Option<(Instant, u64)>,
    requests_per_second: u64,
}

impl Shard {
    pub(crate) fn new(id: ShardId, host: Arc<Host>, archive: Archive) -> Self {
        let opening = match id {
            ShardId::CATALOG => host.catalog.clone(),
            _ => watch::Sender::new(None),
        };
        Self {
            id,
            host,
            archive,
            opening,
            state: Mutex::default(),
            requests: 0.into(),
        }
    }

    pub(crate) fn opening(&self) -> Option<Arc<Opening>> {
        self.opening.borrow().clone()
    }

    pub(crate) fn openings(&self) -> watch::Receiver<Option<Arc<Opening>>> {
        self.opening.subscribe()
    }

    /// The owner that etcd names, unless that is this node.
    pub(crate) fn other_owner(&self) -> Option<String> {
        let (membership, view) = (&self.host.membership, self.host.membership.view());
        (view
            .owner(self.id)
            .filter(|owner| *owner != membership.name))
        .map(String::from)
    }

    /// Keeps the outcome of a call to the bucket, and logs only a change.
    fn note<T>(&self, outcome: lumbung::Result<T>) -> Option<T> {
        let error = outcome.as_ref().err().map(ToString::to_string);
        let mut state = self.state.lock();
        state.is_cut_off = error.is_some();
        if let (None, Some(error)) = (std::mem::replace(&mut state.error, error.clone()), error) {
            tracing::warn!(shard = self.id.0, "{error}");
        }
        outcome.ok()
    }

    /// `None` if the node neither has it nor is fetching it.
    pub(crate) fn status(&self) -> Option<ShardStatus> {
        let (opening, state) = (self.opening(), self.state.lock());
        let log = opening.as_ref().map(|opening| opening.replica.status());
        let (role, lag) = match log {
            Some(log) if log.is_writer => (Role::Writer, Some(log.stalled)),
            Some(_) => (
                Role::Replica,
                Some(
                    state
                        .behind_since
                        .map(|since| since.elapsed())
                        .unwrap_or_default(),
                ),
            ),
            None if state.is_starting => (Role::Starting, None),
            None => return None,
        };
        Some(ShardStatus {
            shard: self.id,
            role,
            term: log.map_or(0, |log| log.term),
            lsn: opening.map_or(0, |opening| opening.replica.store().lsn()),
            lag_millis: lag.map(|lag| lag.as_millis().try_into().unwrap_or(u64::MAX)),
            requests: self.requests.load(Relaxed),
            requests_per_second: state.requests_per_second,
            error: state.error.clone().or(state.write_refusal.clone()),
        })
    }

    fn sample_load(&self) {
        let (state, now) = (
            &mut *self.state.lock(),
            (Instant::now(), self.requests.load(Relaxed)),
        );
        let (then, requests) = *state.sample.get_or_insert(now);
        let seconds = (now.0 - then).as_secs_f64();
        if seconds >= 1.0 {
            state.requests_per_second = ((now.1 - requests) as f64 / seconds).round() as u64;
            state.sample = Some(now);
        }
    }
}

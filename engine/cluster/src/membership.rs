//! A node's one lease in etcd, its entry under that lease, and its claims on shards.
//!
//! None of it is needed for safety. If etcd loses its data, the nodes fill it again.

use std::sync::Arc;
use std::time::Duration;

use lumbung::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout};

use crate::etcd::{Entry, Etcd, Lease};
use crate::request::ShardId;
use crate::view::{Member, View};

pub(crate) const LEASE_TIME: Duration = Duration::from_secs(3);
const RENEWAL_INTERVAL: Duration = Duration::from_millis(750);
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const NODES: &str = "nodes/";
const OWNERS: &str = "owner/";

pub(crate) struct Membership {
    etcd: Etcd,
    /// Of this cluster's keys.
    folder: String,
    pub(crate) name: String,
    /// What this node is to say of itself.
    member: Mutex<Member>,
    /// With when it was last granted or renewed.
    lease: Mutex<Option<(Lease, Instant)>>,
    /// Why etcd does not answer.
    error: Mutex<Option<String>>,
    view: watch::Sender<Arc<View>>,
    is_due: Notify,
}

impl Membership {
    /// Fails if etcd does not answer, or if its nodes have another key.
    pub(crate) async fn join(
        etcd: Etcd,
        cluster_id: u64,
        name: String,
        member: Member,
    ) -> Result<Self> {
        let folder = format!("lumbung/{cluster_id:016x}");
        let mut listed = etcd.list(&folder).await;
        for _ in 1..etcd.endpoint_count() {
            if listed.is_err() {
                listed = etcd.list(&folder).await;
            }
        }
        let (entries, revision) = listed?;
        let view = view_of(&entries, revision);
        let differs = |(other, known): &(&String, &Member)| {
            **other != name && known.key_fingerprint != member.key_fingerprint
        };
        if let Some((other, _)) = view.members.iter().find(differs) {
            let message = format!("node {other} has another key; give all nodes the same one");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        // This node's last process has left it, and no one need wait for it to run out.
        let own_key = format!("{NODES}{name}");
        if let Some(left) = entries.iter().find(|entry| entry.key == own_key) {
            _ = etcd.revoke(&left.lease).await;
        }
        let membership = Self {
            etcd,
            folder,
            name,
            member: Mutex::new(member),
            lease: Mutex::default(),
            error: Mutex::default(),
            view: watch::Sender::new(view.into()),
            is_due: Notify::new(),
        };
        membership.refresh().await.map(|()| membership)
    }

    pub(crate) fn view(&self) -> Arc<View> {
        self.view.borrow().clone()
    }

    pub(crate) fn views(&self) -> watch::Receiver<Arc<View>> {
        self.view.subscribe()
    }

    pub(crate) fn member(&self) -> Member {
        self.member.lock().clone()
    }

    pub(crate) fn error(&self) -> Option<String> {
        self.error.lock().clone()
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut Member)) {
        let mut member = self.member.lock();
        let before = member.clone();
        change(&mut member);
        if *member != before {
            self.hurry();
        }
    }

    /// Has etcd asked again now.
    pub(crate) fn hurry(&self) {
        self.is_due.notify_one();
    }

    /// Whether etcd can be trusted to name this node as the owner of what it has claimed.
    pub(crate) fn has_lease(&self) -> bool {
        (self.lease.lock().as_ref()).is_some_and(|(_, renewed)| renewed.elapsed() < LEASE_TIME)
    }

    /// Keeps the lease, the entry and the view up, for ever.
    pub(crate) async fn keep_up(&self) {
        loop {
            _ = timeout(POLL_INTERVAL, self.is_due.notified()).await;
            let error = self.refresh().await.err().map(|error| error.to_string());
            match (
                std::mem::replace(&mut *self.error.lock(), error.clone()),
                error,
            ) {
                (None, Some(error)) => tracing::warn!("{error}"),
                (Some(_), None) => tracing::info!("etcd answers again"),
                _ => {}
            }
        }
    }

    async fn refresh(&self) -> Result<()> {
        let (lease, member) = (self.keep_lease().await?, self.member());
        let mut view = self.read_view().await?;
        if view.members.get(&self.name) != Some(&member) {
            let value = serde_json::json!(member).to_string();
            (self
                .etcd
                .put(&self.key(NODES, &self.name), value.as_bytes(), &lease))
            .await?;
            view = self.read_view().await?;
        }
        self.publish(view);
        Ok(())
    }

    async fn keep_lease(&self) -> Result<Lease> {
        let (held, now) = (self.lease.lock().clone(), Instant::now());
        let lease = match held {
            Some((lease, renewed)) if now < renewed + RENEWAL_INTERVAL => return Ok(lease),
            Some((lease, _)) if self.etcd.renew(&lease).await? => lease,
            _ => self.etcd.grant(LEASE_TIME).await?,
        };
        *self.lease.lock() = Some((lease.clone(), now));
        Ok(lease)
    }

    async fn read_view(&self) -> Result<View> {
        let (entries, revision) = self.etcd.list(&self.folder).await?;
        Ok(view_of(&entries, revision))
    }

    /// Takes a view from etcd or, while that does not answer, from another node.
    pub(crate) fn publish(&self, view: View) {
        self.view.send_if_modified(|known| {
            let is_changed = (&known.members, &known.owners) != (&view.members, &view.owners);
            *known = view.into();
            is_changed
        });
    }

    /// Returns whether this node is now the shard's owner.
    pub(crate) async fn claim(&self, shard: ShardId) -> Result<bool> {
        let lease = self.lease.lock().clone();
        let Some((lease, _)) = lease else {
            return Ok(false);
        };
        let key = self.key(OWNERS, shard);
        self.etcd.create(&key, self.name.as_bytes(), &lease).await?;
        self.publish(self.read_view().await?);
        // Not by the answer, since an earlier try may have won unbeknown.
        Ok(self.view().owner(shard) == Some(&self.name))
    }

    /// If that fails, the claim lasts until the next try, or as long as the lease.
    pub(crate) async fn release(&self, shard: ShardId) {
        if self.view().owner(shard) == Some(&self.name) {
            _ = (self
                .etcd
                .delete_if(&self.key(OWNERS, shard), self.name.as_bytes()))
            .await;
            self.hurry();
        }
    }

    /// Gives up the lease, and with it the entry and every claim.
    pub(crate) async fn leave(&self) {
        let lease = self.lease.lock().take();
        if let Some((lease, _)) = lease {
            _ = self.etcd.revoke(&lease).await;
        }
    }

    fn key(&self, kind: &str, name: impl std::fmt::Display) -> String {
        format!("{}/{kind}{name}", self.folder)
    }
}

/// Entries of another form are not a node's, and are passed over.
fn view_of(entries: &[Entry], revision: i64) -> View {
    let member = |entry: &Entry| {
        let name = entry.key.strip_prefix(NODES)?.into();
        Some((name, serde_json::from_slice(&entry.value).ok()?))
    };
    let owner = |entry: &Entry| {
        let shard = ShardId(entry.key.strip_prefix(OWNERS)?.parse().ok()?);
        Some((shard, String::from_utf8(entry.value.clone()).ok()?))
    };
    View {
        revision,
        members: entries.iter().filter_map(member).collect(),
        owners: entries.iter().filter_map(owner).collect(),
    }
}

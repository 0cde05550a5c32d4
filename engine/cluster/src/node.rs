//! The public handle on a running node.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::stream::{FuturesUnordered, StreamExt};
use lumbung::{Error, ErrorKind, Result, Store};
use parking_lot::{Mutex, RwLock};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::cluster::Cluster;
use crate::etcd::Etcd;
use crate::key::ClusterKey;
use crate::membership::{LEASE_TIME, Membership};
use crate::peer::{self, Forwarder, Message, Peers};
use crate::placement::Placement;
use crate::request::{Need, Refusal, ShardId};
use crate::routing::Service;
use crate::settings::Settings;
use crate::shard::{Host, Opening, Shard, WAIT_MAX, blocking};
use crate::status::NodeStatus;
use crate::view::{Member, View};

const HEARSAY_INTERVAL: Duration = Duration::from_millis(250);

/// How a node joins its cluster.
#[non_exhaustive]
pub struct NodeOptions {
    /// The directory in which it caches tables. It may be empty, or be lost.
    pub cache: PathBuf,
    /// etcd's endpoints, such as `http://10.0.0.1:2379`. Credentials come from the variables that
    /// `etcdctl` reads.
    pub etcd: Vec<String>,
    /// The `HOST:PORT` at which other nodes reach its listener. That is its name, too.
    pub advertise: String,
    /// The secret that all nodes share, and by which they know each other: 16 random bytes or more.
    pub key: Vec<u8>,
    /// The default is `Local`.
    pub region: String,
    /// Where clients reach this very node, if they can. See [`Node::writer_address`].
    pub client_address: Option<String>,
}

impl NodeOptions {
    /// Options with the default region.
    pub fn new(
        cache: impl Into<PathBuf>,
        etcd: Vec<String>,
        advertise: String,
        key: Vec<u8>,
    ) -> Self {
        Self {
            cache: cache.into(),
            etcd,
            advertise,
            key,
            region: "Local".into(),
            client_address: None,
        }
    }
}

/// One node of a cluster. Clones share it. It runs on the caller's Tokio runtime until it is
/// [stopped](Node::stop).
///
/// Reach the store through [`Node::answer`], which forwards an HTTP request that cannot run here,
/// or through [`Node::run`], which refuses it. `examples/counter.rs` is a whole server.
#[derive(Clone)]
pub struct Node(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) host: Arc<Host>,
    region: String,
    /// By number.
    pub(crate) shards: Vec<Shard>,
    pub(crate) forwarder: Arc<Forwarder>,
    pub(crate) services: RwLock<HashMap<&'static [u8], Service>>,
    /// The last store that the catalog's shard had.
    catalog: Mutex<Store>,
    is_stopping: AtomicBool,
    /// Those that end when their shards have closed, and those that go on until they are dropped.
    tasks: Mutex<[JoinSet<()>; 2]>,
}

impl Node {
    /// Joins `cluster`, and returns once it has caught up with the catalog's shard. Other nodes
    /// connect to `listener`.
    pub async fn start(
        cluster: &Cluster,
        options: NodeOptions,
        listener: TcpListener,
    ) -> Result<Self> {
        let (key, etcd) = (ClusterKey::new(&options.key)?, Etcd::new(&options.etcd)?);
        let archive = cluster.archive(ShardId::CATALOG);
        let id = blocking({
            let archive = archive.clone();
            move || archive.shard_identity()
        });
        let member = Member {
            region: options.region.clone(),
            client_address: options.client_address,
            key_fingerprint: key.fingerprint(),
            ..Member::default()
        };
        let id = id.await?.log_id;
        let secret = key.store_secret(id);
        let membership = Membership::join(etcd, id, options.advertise, member).await?;
        let cache = options.cache.clone();
        let replica = tokio::select! {
            opened = blocking(move || archive.open_replica(cache, secret)) => opened,
            () = membership.keep_up() => unreachable!("it goes on for ever"),
        };
        let opened =
            replica.and_then(|replica| Ok((Settings::decode(&replica.settings())?, replica)));
        if opened.is_err() {
            membership.leave().await;
        }
        let (settings, replica) = opened?;
        let ids = ShardId::all(settings.shards);
        let host = Arc::new(Host {
            membership,
            peers: Peers::new(key.identity()?, Some(id)).into(),
            settings: watch::Sender::new(settings.into()),
            cache: options.cache,
            secret,
            catalog: watch::Sender::new(Some(Opening::new(replica.clone()))),
        });
        let shard = |id| Shard::new(id, host.clone(), cluster.archive(id));
        let node = Self(Arc::new(Inner {
            shards: ids.map(shard).collect(),
            forwarder: Forwarder::new(host.peers.clone()),
            host,
            region: options.region,
            services: RwLock::default(),
            catalog: Mutex::new(replica.store().clone()),
            is_stopping: false.into(),
            tasks: Mutex::default(),
        }));
        node.listen(listener);
        let why_unreachable = node.why_unreachable().await;
        // Steering then only closes the catalog, and takes no shard.
        node.0.is_stopping.store(why_unreachable.is_some(), SeqCst);
        node.steer();
        if let Some(why) = why_unreachable {
            node.stop().await;
            let advice = "advertise an address at which the other nodes reach this one";
            return Err(Error::new(
                ErrorKind::InvalidInput,
                format!("{why}; {advice}"),
            ));
        }
        Ok(node)
    }

    /// What the others say, if none that answers can call this node. As the writer it would take
    /// none of their requests.
    async fn why_unreachable(&self) -> Option<String> {
        let Host {
            membership, peers, ..
        } = &*self.0.host;
        let (view, mut why) = (membership.view(), None);
        let others = view.members.keys().filter(|node| *node != self.name());
        let mut answers = FuturesUnordered::from_iter(others.map(|node| {
            peers.ask::<Option<String>>(node, Message::CallBack(self.name().into()), WAIT_MAX / 2)
        }));
        while let Some(answer) = answers.next().await {
            if let Ok(failure) = answer {
                why = Some(failure?);
            }
        }
        why
    }

    fn steer(&self) {
        let [steering, _] = &mut *self.0.tasks.lock();
        for place in 0..self.0.shards.len() {
            let node = self.0.clone();
            steering.spawn(async move {
                if let Some(shard) = node.shards.get(place) {
                    tokio::select! {
                        () = shard.steer(|| node.is_stopping.load(SeqCst)) => {}
                        () = shard.keep_following() => {}
                    }
                }
            });
        }
    }

    fn listen(&self, listener: TcpListener) {
        let [_, others] = &mut *self.0.tasks.lock();
        let node = self.clone();
        others.spawn(async move {
            _ = tokio::join!(
                node.0.host.membership.keep_up(),
                node.ask_around(),
                node.propose_splits()
            )
        });
        let (node, tls) = (self.clone(), self.0.host.peers.identity.server.clone());
        others.spawn(peer::listen(listener, tls, move |request| {
            node.clone().answer_peer(request)
        }));
    }

    /// While etcd does not answer, learns from the other nodes who writes.
    async fn ask_around(&self) {
        let Host {
            membership, peers, ..
        } = &*self.0.host;
        loop {
            sleep(HEARSAY_INTERVAL).await;
            let known = membership.view();
            let others = (known.members.keys())
                .filter(|node| **node != membership.name && membership.error().is_some());
            let views = join_all(
                others.map(|node| peers.ask::<View>(node, Message::View, HEARSAY_INTERVAL)),
            )
            .await;
            let newest = views.into_iter().flatten().max_by_key(|view| view.revision);
            (newest.filter(|_| membership.error().is_some()).into_iter())
                .for_each(|view| membership.publish(view));
        }
    }

    /// The address that it advertises.
    pub fn name(&self) -> &str {
        &self.0.host.membership.name
    }

    /// Its region.
    pub fn region(&self) -> &str {
        &self.0.region
    }

    /// The cluster's settings, as this node last saw them.
    pub fn settings(&self) -> Arc<Settings> {
        self.0.host.settings()
    }

    /// A store with the catalog, which may be behind, and even closed. It is for what needs no
    /// promise, such as a first look at a request's rights.
    pub fn catalog(&self) -> Store {
        let mut last = self.0.catalog.lock();
        if let Some(opening) = self.0.shards.first().and_then(Shard::opening) {
            *last = opening.replica.store().clone();
        }
        last.clone()
    }

    /// The stores of the shards that it has now.
    pub fn stores(&self) -> Vec<Store> {
        let openings = self.0.shards.iter().filter_map(Shard::opening);
        openings
            .map(|opening| opening.replica.store().clone())
            .collect()
    }

    pub(crate) fn shard(&self, id: ShardId) -> std::result::Result<&Shard, Refusal> {
        (self.0.shards.get(usize::from(id.0)))
            .ok_or_else(|| Refusal::unavailable(format!("there is no shard {id}")))
    }

    /// Runs `work` on the shard's store, if this node can give what it `need`s. A read may run twice.
    pub async fn run<T, F: Future<Output = Result<T>>>(
        &self,
        shard: ShardId,
        need: Need,
        work: impl Fn(Store) -> F,
    ) -> std::result::Result<Result<T>, Refusal> {
        let is_fault =
            |answer: &Result<T>| answer.as_ref().is_err_and(|error| error.status() >= 500);
        self.run_here(shard, need, work, is_fault).await
    }

    pub(crate) async fn run_here<T, F: Future<Output = T>>(
        &self,
        shard: ShardId,
        need: Need,
        work: impl Fn(Store) -> F,
        is_fault: impl Fn(&T) -> bool,
    ) -> std::result::Result<T, Refusal> {
        let shard = self.shard(shard)?;
        match need {
            Need::Write if shard.id == ShardId::CATALOG && self.0.shards.len() > 1 => {
                let answer = shard.write(work, is_fault).await?;
                self.spread_catalog().await.map(|()| answer)
            }
            Need::Write => shard.write(work, is_fault).await,
            Need::Read { level, session_lsn } => {
                shard.read((level, session_lsn), work, is_fault).await
            }
        }
    }

    /// Returns once every shard has the catalog as it is here. If one cannot be reached, it gets
    /// that by itself later.
    pub(crate) async fn spread_catalog(&self) -> std::result::Result<(), Refusal> {
        let lsn = self.catalog().lsn();
        let spread = join_all(
            self.0
                .shards
                .iter()
                .skip(1)
                .map(|shard| shard.await_catalog(lsn)),
        );
        let late = |_| Refusal::unknown("a shard has yet to learn of the change");
        timeout(WAIT_MAX, spread).await.map(drop).map_err(late)
    }

    /// Brings [`Node::catalog`] up to date, for a request that names what it lacks or has found it
    /// closed. A node that hands the catalog's shard over closes it, and opens it again as a replica.
    pub async fn refresh_catalog(&self) -> std::result::Result<(), Refusal> {
        let mut openings = self.0.host.catalog.subscribe();
        let is_open = |opening: &Option<Arc<Opening>>| {
            (opening.as_ref()).is_some_and(|opening| opening.replica.store().health().is_ok())
        };
        _ = timeout(WAIT_MAX, async { openings.wait_for(is_open).await.is_ok() }).await;
        (self.run_here(ShardId::CATALOG, Need::STRONG, |_| async {}, |()| false)).await
    }

    /// Its own shards, lag and load.
    pub fn status(&self) -> NodeStatus {
        let (membership, member) = (&self.0.host.membership, self.0.host.membership.member());
        NodeStatus {
            name: self.name().into(),
            region: member.region,
            is_draining: member.is_draining,
            error: membership.error(),
            shards: self.0.shards.iter().filter_map(Shard::status).collect(),
        }
    }

    /// Has it give up its shards, as other nodes become ready for them. It still takes requests.
    pub fn drain(&self) {
        (self.0.host.membership).update(|member| member.is_draining = true);
    }

    /// Hands its shards to the nodes that are ready, closes them, and leaves the cluster.
    pub async fn stop(&self) {
        self.drain();
        let (host, mut views) = (&self.0.host, self.0.host.membership.views());
        let is_done = views.wait_for(|view| {
            let settings = host.settings();
            let placement = Placement::new(view, &settings);
            let mut owned = view
                .owners
                .iter()
                .filter(|(_, owner)| *owner == self.name());
            view.members
                .get(self.name())
                .is_some_and(|own| own.is_draining)
                && !owned.any(|(shard, _)| placement.should_hand_over(self.name(), *shard))
        });
        _ = timeout(LEASE_TIME, async { is_done.await.is_ok() }).await;
        self.0.is_stopping.store(true, SeqCst);
        let [steering, mut others] = std::mem::take(&mut *self.0.tasks.lock());
        steering.join_all().await;
        others.shutdown().await;
        self.0.services.write().clear();
        host.membership.leave().await;
    }
}

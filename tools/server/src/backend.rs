//! What a server serves: one store, or a cluster through one of its nodes.

use bytes::Bytes;
use hyper::{Request, Response};
use lumbung::Store;
use lumbung_cluster::{Forwarded, Need, Node, ShardId};

use crate::error::RequestError;
use crate::server::Server;

/// What a [`Server`] serves.
#[derive(Clone)]
pub enum Backend {
    /// One store, on which every request runs at once.
    Store(Store),
    /// A cluster. Requests go through [`Server::route`].
    Node(Node),
}

impl From<Store> for Backend {
    fn from(store: Store) -> Self {
        Self::Store(store)
    }
}

impl From<Node> for Backend {
    fn from(node: Node) -> Self {
        Self::Node(node)
    }
}

impl Backend {
    /// Why no client should be sent here, if there is a reason.
    pub(crate) fn unreadiness(&self) -> Option<&'static str> {
        match self {
            Self::Store(store) => store
                .health()
                .err()
                .map(|_| "the store takes no writes; see the log\n"),
            Self::Node(node) if node.status().is_draining => Some("the node is draining\n"),
            Self::Node(_) => None,
        }
    }
}

impl Server {
    /// The store or, in a cluster, one with the [catalog](Node::catalog) that may be behind.
    pub fn store(&self) -> Store {
        match &self.backend {
            Backend::Store(store) => store.clone(),
            Backend::Node(node) => node.catalog(),
        }
    }

    /// In a cluster, this node.
    pub fn node(&self) -> Option<&Node> {
        match &self.backend {
            Backend::Store(_) => None,
            Backend::Node(node) => Some(node),
        }
    }

    /// [Answers](Node::answer) a request on a store that gives what it needs, here or on another node.
    pub async fn route<F: Future<Output = Response<Bytes>>>(
        &self,
        (protocol, shard): (&'static str, ShardId),
        request: &Request<Bytes>,
        need: Need,
        work: impl Fn(Store) -> F,
    ) -> Result<Response<Bytes>, RequestError> {
        let Some(node) = self.node() else {
            return Ok(work(self.store()).await);
        };
        let is_from_client = request.extensions().get::<Forwarded>().is_none();
        if need == Need::Write && is_from_client && !node.settings().takes_writes(node.region()) {
            return Err(RequestError::ReadOnlyRegion(node.region().into()));
        }
        let response = node.answer((protocol, shard), request, need, work).await?;
        if response.extensions().get::<Forwarded>().is_none() {
            return Ok(response);
        } else if need != Need::Write {
            self.admission.responses.check(response.body().len())?;
        }
        Ok(response.map(|body| self.admission.responses.count(body.into())))
    }
}

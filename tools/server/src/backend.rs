//! What a server serves: one store, or a cluster through one of its nodes.

use lumbung::Store;
use lumbung_cluster::Node;

/// What a [`Server`](crate::Server) serves.
#[derive(Clone)]
pub enum Backend {
    /// One store, on which every request runs at once.
    Store(Store),
    /// A cluster. Requests go through [`Server::route`](crate::Server::route).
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

//! What the listeners of one store share.

use std::sync::Arc;
use std::time::SystemTime;

use lumbung::Store;
use lumbung_cluster::Node;
use tokio::sync::Semaphore;

use crate::admission::Admission;
use crate::backend::Backend;
use crate::history::History;
use crate::limits::Limits;
use crate::metrics::Metrics;
use crate::request_log::RequestRecord;

/// File descriptors that connections leave to the store and the rest of the process.
const RESERVED_DESCRIPTORS: u64 = 256;

/// A store, or a node of a cluster, with the limits, pools and metrics under which it is served.
pub struct Server {
    pub(crate) backend: Backend,
    /// The limits.
    pub limits: Limits,
    /// The pools and memory budgets.
    pub admission: Admission,
    /// The last requests, and the load over time.
    pub history: History,
    pub(crate) metrics: Metrics,
    /// One permit for each connection that may be open.
    pub(crate) connections: Arc<Semaphore>,
}

impl Server {
    /// This may raise the process's limit on open files; see [`Limits::connections_max`].
    pub fn new(backend: impl Into<Backend>, limits: Limits) -> Arc<Self> {
        let connections_max = connections_that_fit(limits.connections_max);
        Arc::new(Self {
            backend: backend.into(),
            admission: Admission::new(&limits),
            history: History::new(),
            metrics: Metrics::new(),
            connections: Arc::new(Semaphore::new(connections_max.min(Semaphore::MAX_PERMITS))),
            limits,
        })
    }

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

    /// Counts an answered request in the metrics and the history, and logs it: a fault at the
    /// level `ERROR`, a refusal at `WARN`, and any other at `DEBUG`.
    pub fn record(&self, request: &RequestRecord<'_>) {
        self.record_as(request, true);
    }

    /// The same for a request that only watches the server, which would crowd the others out of
    /// the history's list.
    pub fn record_poll(&self, request: &RequestRecord<'_>) {
        self.record_as(request, false);
    }

    fn record_as(&self, request: &RequestRecord<'_>, is_listed: bool) {
        request.log();
        self.metrics.record(request);
        self.history.record(request, is_listed, SystemTime::now());
    }
}

/// Raises the process's soft limit on file descriptors to hold `wanted` connections beside the
/// reserve, and returns how many fit. Under a low hard limit the two get half each.
fn connections_that_fit(wanted: usize) -> usize {
    let needed = (wanted as u64).saturating_add(RESERVED_DESCRIPTORS);
    let descriptors = rlimit::increase_nofile_limit(needed).unwrap_or_else(|cause| {
        tracing::warn!(%cause, "cannot raise the limit on open files");
        // The lowest default limit of the usual systems.
        RESERVED_DESCRIPTORS
    });
    if descriptors >= needed {
        return wanted;
    }
    let fitting = wanted.min((descriptors - RESERVED_DESCRIPTORS.min(descriptors / 2)) as usize);
    tracing::warn!(
        "the limit of {descriptors} open files leaves room for {fitting} connections; raise it to {needed}"
    );
    fitting
}

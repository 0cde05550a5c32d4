//! What all requests share.

use std::sync::Arc;

use lumbung::Store;
use tokio::sync::Semaphore;

use crate::lane::Lane;
use crate::metrics::{Load, Metrics};
use crate::turns::Turns;
use crate::unsent::Unsent;
use crate::{AccountKey, Limits};

/// A write holds a thread only while it is checked and ordered, unless its partition key is in a
/// long transaction. There are enough that other keys still get one while every script runs long.
const RUNNING_WRITES_MAX: usize = 256;
const RUNNING_WRITES_PER_KEY_MAX: usize = 8;
const RUNNING_LOOKUPS_MAX: usize = 16;
const WAITING_LOOKUPS_MAX: usize = 16 << 10;
const WAITING_WRITES_MAX: usize = 16 << 10;
const WAITING_SCRIPTS_MAX: usize = 1024;
const WAITING_CATALOG_CHANGES_MAX: usize = 1024;

/// A store as a Cosmos DB account.
pub(crate) struct Account {
    pub(crate) store: Store,
    pub(crate) key: AccountKey,
    pub(crate) read_only_key: Option<AccountKey>,
    pub(crate) has_tls: bool,
    pub(crate) limits: Limits,
    /// One permit for each byte of the bodies in flight.
    pub(crate) body_bytes: Arc<Semaphore>,
    pub(crate) unsent: Unsent,
    /// Queries, scans and feed pages.
    pub(crate) queries: Lane,
    /// Short work that takes no lock, and must not wait for a query: finding an item by its `_rid`,
    /// and listing ranges.
    pub(crate) lookups: Lane,
    pub(crate) writes: Lane,
    pub(crate) write_turns: Turns,
    /// Stored procedures, and writes with triggers.
    pub(crate) scripts: Lane,
    pub(crate) script_turns: Turns,
    /// Runs one change at a time, so that an etag still holds when its change is made.
    pub(crate) catalog: Lane,
    pub(crate) metrics: Metrics,
}

impl Account {
    pub(crate) fn new(
        store: Store,
        key: AccountKey,
        read_only_key: Option<AccountKey>,
        has_tls: bool,
        mut limits: Limits,
    ) -> Self {
        limits.bodies_bytes_max = limits.bodies_bytes_max.min(Semaphore::MAX_PERMITS);
        Self {
            store,
            key,
            read_only_key,
            has_tls,
            body_bytes: Arc::new(Semaphore::new(limits.bodies_bytes_max)),
            queries: Lane::new(
                "queries",
                limits.running_queries_max,
                limits.waiting_queries_max,
            ),
            writes: Lane::new("writes", RUNNING_WRITES_MAX, WAITING_WRITES_MAX),
            scripts: Lane::new("scripts", limits.running_scripts_max, WAITING_SCRIPTS_MAX),
            script_turns: Turns::new(1),
            write_turns: Turns::new(RUNNING_WRITES_PER_KEY_MAX),
            lookups: Lane::new("lookups", RUNNING_LOOKUPS_MAX, WAITING_LOOKUPS_MAX),
            unsent: Unsent::new(limits.answers_bytes_max),
            catalog: Lane::new(
                "changes to databases and containers",
                1,
                WAITING_CATALOG_CHANGES_MAX,
            ),
            limits,
            metrics: Metrics::default(),
        }
    }

    pub(crate) fn load(&self) -> Load {
        Load {
            queries: self.queries.load(),
            writes: self.writes.load(),
            scripts: self.scripts.load(),
            answer_bytes: self.unsent.bytes(),
            body_bytes: self.limits.bodies_bytes_max - self.body_bytes.available_permits(),
        }
    }
}

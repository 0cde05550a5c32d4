//! Readers of a change feed whose places the store keeps.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::catalog::{ContainerRef, Snapshot, check_name};
use crate::container::Container;
use crate::error::{Error, ErrorKind, Result};
use crate::feed::{Change, Checkpoint, Feed, FeedMode, FeedStart};
use crate::read::Scope;
use crate::txn::{self, StoreTransaction};
use crate::typed::TypedChange;

/// A named reader of a container's change feed, whose checkpoint is stored with the container.
///
/// [`StoreTransaction::consume`] moves the checkpoint in the transaction that handles the changes,
/// so each takes effect exactly once, across crashes and restores. The handle is only a name: any
/// number of threads may consume by it, one page after another.
///
/// ```
/// # use lumbung::*;
/// # let dir = tempfile::tempdir()?;
/// # let store = Store::open(dir.path())?;
/// # let shop = store.create_database("shop")?;
/// # let orders = shop.create_container(ContainerDefinition::new("orders", ["/id"]))?;
/// # let receipts = shop.create_container(ContainerDefinition::new("receipts", ["/id"]))?;
/// let billing = orders.consumer("billing", FeedMode::LatestVersion, FeedStart::Beginning)?;
/// orders.create(Json(r#"{"id": "1"}"#))?;
///
/// while billing.wait(std::time::Duration::ZERO)? {
///     store.transaction(|transaction| {
///         for order in transaction.consume(&billing, 100)? {
///             transaction.on(&receipts, order.id())?.upsert(&serde_json::json!({"id": order.id()}))?;
///         }
///         Ok::<_, Error>(())
///     })?;
/// }
/// assert!(receipts.read("1", "1")?.is_some());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Consumer {
    container: ContainerRef,
    name: Arc<str>,
}

/// How far a [`Consumer`] has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ConsumerStats {
    /// Its name.
    pub name: String,
    /// Which changes it gets.
    pub mode: FeedMode,
    /// It has consumed every change up to the transaction with this sequence number.
    pub lsn: u64,
    /// How many changes wait for it.
    pub lag_changes: u64,
    /// The age of the oldest of them, or 0.
    pub lag_seconds: u64,
    /// Whether the feed no longer keeps all of them, so that consuming fails.
    pub is_expired: bool,
}

/// Consumers of the change feed.
impl Container {
    /// The consumer of this name. If there is none, it is made, and begins at `start`. One that
    /// exists goes on from its checkpoint, and must have the same `mode`.
    pub fn consumer(&self, name: &str, mode: FeedMode, start: FeedStart) -> Result<Consumer> {
        check_name("consumer", name)?;
        let consumer = self.consumer_named(name);
        let checkpoint = match Checkpoint::read(&self.state.snapshot()?, name)? {
            Some(known) => known,
            None => consumer.create(self.changes(mode, Scope::All, start)?.checkpoint())?,
        };
        if checkpoint.mode == mode {
            return Ok(consumer);
        }
        let message = format!(
            "consumer {name:?} of container {:?} has the mode {:?}; drop it first, or choose another name",
            self.name(),
            checkpoint.mode
        );
        Err(Error::new(ErrorKind::Conflict, message))
    }

    /// Deletes a consumer, which must exist. One that is made under its name begins anew.
    pub fn drop_consumer(&self, name: &str) -> Result<()> {
        let consumer = self.consumer_named(name);
        consumer.transact(|transaction| {
            consumer.existing(transaction.checkpoint(&self.state, name)?)?;
            transaction.set_checkpoint(&self.state, name, None)
        })
    }

    /// Every consumer with its lag, by name. This reads the changes that wait for each.
    pub fn consumers(&self) -> Result<Vec<ConsumerStats>> {
        count_lags(&self.state, &self.state.snapshot()?)
    }

    fn consumer_named(&self, name: &str) -> Consumer {
        Consumer {
            container: self.state.clone(),
            name: name.into(),
        }
    }
}

impl StoreTransaction<'_> {
    /// The next changes for `consumer`, as [`Feed::next_page`] gives them. An empty page means that it
    /// has caught up. Its checkpoint moves past them if, and only if, this transaction commits.
    pub fn consume(&mut self, consumer: &Consumer, changes_max: usize) -> Result<Vec<Change>> {
        self.consume_with(consumer, changes_max, Ok)
    }

    /// Like [`consume`](Self::consume), with each item as a `T`. If one does not fit, the checkpoint
    /// stays where it was, and `consume` gives the same page untyped.
    pub fn consume_as<T: DeserializeOwned>(
        &mut self,
        consumer: &Consumer,
        changes_max: usize,
    ) -> Result<Vec<TypedChange<T>>> {
        self.consume_with(consumer, changes_max, Change::into_typed)
    }

    fn consume_with<T>(
        &mut self,
        consumer: &Consumer,
        changes_max: usize,
        convert: fn(Change) -> Result<T>,
    ) -> Result<Vec<T>> {
        let Consumer { container, name } = consumer;
        let mut feed = consumer.feed(self.checkpoint(container, name)?)?;
        let page = feed.read_page(changes_max)?;
        let changes = Result::<Vec<T>>::from_iter(page.changes.iter().cloned().map(convert));
        self.feed_pages.push(page);
        let changes = changes?;
        if !changes.is_empty() {
            self.set_checkpoint(container, name, Some(feed.checkpoint()))?;
        }
        Ok(changes)
    }
}

impl Consumer {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Blocks until there is a change to consume, and returns false if `timeout` passes first.
    pub fn wait(&self, timeout: Duration) -> Result<bool> {
        self.committed_feed()?.wait(timeout)
    }

    /// Ends when there is a change to consume. It works on any async runtime, and can be cancelled.
    pub async fn changed(&self) -> Result<()> {
        self.committed_feed()?.changed().await
    }

    /// Returns the checkpoint in force, which is another if a rival has been quicker.
    fn create(&self, first: Checkpoint) -> Result<Checkpoint> {
        let Self { container, name } = self;
        self.transact(
            |transaction| match transaction.checkpoint(container, name)? {
                Some(known) => Ok(known),
                None => (transaction.set_checkpoint(container, name, Some(first))).map(|()| first),
            },
        )
    }

    fn transact<T>(
        &self,
        mut work: impl FnMut(&mut StoreTransaction<'_>) -> Result<T>,
    ) -> Result<T> {
        let committed = txn::transact_across(&self.container.services, &mut work);
        Ok(committed.wait(&self.container)?.value)
    }

    fn committed_feed(&self) -> Result<Feed> {
        self.feed(Checkpoint::read(&self.container.snapshot()?, &self.name)?)
    }

    fn feed(&self, checkpoint: Option<Checkpoint>) -> Result<Feed> {
        Feed::resume(&self.container, self.existing(checkpoint)?)
    }

    fn existing(&self, checkpoint: Option<Checkpoint>) -> Result<Checkpoint> {
        checkpoint.ok_or_else(|| {
            let (container, name) = (&self.container.name, &self.name);
            let message = format!("container {container:?} has no consumer {name:?}");
            Error::new(ErrorKind::NotFound, message)
        })
    }
}

impl fmt::Debug for Consumer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter
            .debug_tuple("Consumer")
            .field(&self.container.name)
            .field(&self.name))
        .finish()
    }
}

pub(crate) fn count_lags(
    container: &ContainerRef,
    snapshot: &Snapshot,
) -> Result<Vec<ConsumerStats>> {
    let mut checkpoints = Checkpoint::read_all(snapshot)?;
    // A row key's last byte takes part in its order.
    checkpoints.sort_by(|(a, _), (b, _)| a.cmp(b));
    let count = |(name, checkpoint): (String, Checkpoint)| {
        let feed = Feed::resume(container, checkpoint)?;
        let (lag_changes, first_micros) = feed.backlog(snapshot, u64::MAX)?;
        let age_micros =
            first_micros.map_or(0, |first| snapshot.time_micros().saturating_sub(first));
        Ok(ConsumerStats {
            name,
            mode: checkpoint.mode,
            lsn: checkpoint.lsn(),
            lag_changes,
            lag_seconds: age_micros / 1_000_000,
            is_expired: feed.check(snapshot).is_err(),
        })
    };
    checkpoints.into_iter().map(count).collect()
}

//! One try at a transaction: the locks that it takes, and why it may have to start again.

use std::borrow::Cow;

use lumbung_index::{LogicalKey, PartitionKey};

use super::staging::Staging;
use super::transaction::Transaction;
use crate::catalog::{ContainerState, Handle, Services};
use crate::error::{Error, ErrorKind, Result};
use crate::partition::{LockName, LockSet};
use crate::read::resolve;

/// A logical partition, by its exact key.
pub(super) struct Place<'a> {
    key: Cow<'a, PartitionKey>,
    pub(super) logical: LogicalKey,
}

impl<'a> Place<'a> {
    pub(super) fn find(container: &ContainerState, mut key: Cow<'a, PartitionKey>) -> Result<Self> {
        if !key.is_exact() {
            key = Cow::Owned(resolve(container, &container.snapshot()?, &key)?.to_exact());
        }
        let logical = container.keyspace.definition().schema.logical(&key)?;
        Ok(Self { key, logical })
    }
}

/// Why an attempt is aborted and retried. The next one begins with all locks that this one asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Setback {
    Locked,
    NoRoom,
    /// It may take long, so on an async caller's thread it only asks for its lock.
    #[cfg(feature = "scripts")]
    Slow,
    /// An item that it replaces expired before the commit.
    Expired,
}

pub(super) struct Attempt {
    pub(super) locks: LockSet,
    /// An async caller's thread waits for neither, and a pool's only for room.
    waits_for_locks: bool,
    pub(super) waits_for_room: bool,
    pub(super) setback: Option<Setback>,
}

impl Attempt {
    pub(super) fn new(services: &Services, may_wait: bool) -> Self {
        Self {
            locks: LockSet::new(services.locks.clone()),
            waits_for_locks: may_wait,
            waits_for_room: may_wait,
            setback: None,
        }
    }

    pub(super) fn in_pool(locks: LockSet) -> Self {
        Self {
            locks,
            waits_for_locks: false,
            waits_for_room: true,
            setback: None,
        }
    }

    /// Locks the rows that begin with `key`, and gives a staging area over their pending writes.
    pub(super) fn lock<'a>(&mut self, container: Handle<'a>, key: &[u8]) -> Result<Staging<'a>> {
        let (engine, keyspace) = (container.engine(), &container.keyspace);
        let name = LockName::new(keyspace.id().0, key);
        // An aborted attempt only records the lock, so that its retry takes it at the start.
        if !(self.locks).add(name, self.waits_for_locks && self.setback.is_none()) {
            self.setback = Some(Setback::Locked);
        }
        if !self.waits_for_room && (container.lane.is_stalled() || !engine.has_room(keyspace)) {
            self.setback = Some(Setback::NoRoom);
        }
        if self.setback.is_some() {
            return Err(must_restart());
        }
        container.check_not_renamed()?;
        let snapshot = engine.pending_snapshot(keyspace)?;
        Ok(Staging::new(container, snapshot))
    }

    /// Locks a logical partition, unless it is over its throughput.
    pub(super) fn begin<'a>(
        &mut self,
        container: Handle<'a>,
        place: Place<'a>,
    ) -> Result<Transaction<'a>> {
        let Place { key, logical } = place;
        let staging = self.lock(container, logical.as_bytes())?;
        let snapshot = &staging.snapshot;
        (staging.container).admit(snapshot, snapshot.tree_of(logical.as_bytes()))?;
        (staging.container.services).check_shard_of(&staging.snapshot, logical.as_bytes())?;
        Ok(Transaction::new(staging, key, logical))
    }
}

pub(super) fn must_restart() -> Error {
    let message = "another transaction holds a partition; pass this error on, and the closure runs again once that is free";
    Error::new(ErrorKind::Retry, message)
}

/// Makes attempts on the caller's thread, until one counts.
pub(super) fn blocking<A>(services: &Services, mut run: impl FnMut(&mut Attempt) -> A) -> A {
    let mut attempt = Attempt::new(services, true);
    loop {
        let answer = run(&mut attempt);
        if attempt.setback.take().is_none() {
            return answer;
        }
        attempt.locks.complete();
    }
}

//! The ways to run a transaction on one logical partition: each takes its lock, stages its rows
//! and commits.

use std::borrow::Cow;

use lumbung_index::{ITEM_BYTES_MAX, LogicalKey, PartitionKey};
use lumbung_lsm::Lsn;

use super::attempt::{Attempt, Place, blocking};
use super::checked::{Checked, exact_key};
use super::commit::{Committed, end};
use super::operation::{Operation, Outcome, Verb};
use super::staging::Staging;
use super::transaction::{Transaction, not_found};
use crate::catalog::{ContainerState, Handle};
use crate::charge::Response;
use crate::error::{Error, ErrorKind, Result};
use crate::partition::{InTransaction, LockName, LockSet};
use crate::read::{self, PAGE_BYTES_MAX};

const BATCH_OPERATIONS_MAX: usize = 100;

/// Runs a caller's closure once, and commits what it staged unless it fails.
pub(crate) fn transact<T, E: From<Error>>(
    container: &ContainerState,
    key: &PartitionKey,
    work: impl FnOnce(&mut Transaction<'_>) -> std::result::Result<T, E>,
) -> Committed<T, E> {
    // The first lock is always waited for, so one attempt is enough.
    let attempt = &mut Attempt::new(&container.services, true);
    transact_once(attempt, container, key, |transaction| {
        transaction.staging.fix_system_properties();
        work(transaction)
    })
}

/// Runs `work` as a transaction, and again if an item that it replaces expires before the commit.
pub(crate) fn transact_with_retry<T>(
    container: &ContainerState,
    key: &PartitionKey,
    mut work: impl FnMut(&mut Transaction<'_>) -> Result<T>,
) -> Committed<T> {
    blocking(&container.services, |attempt| {
        try_transact(attempt, container, key, &mut work)
    })
}

pub(super) fn try_transact<T>(
    attempt: &mut Attempt,
    container: &ContainerState,
    key: &PartitionKey,
    work: impl FnOnce(&mut Transaction<'_>) -> Result<T>,
) -> Committed<T> {
    transact_once(attempt, container, key, |transaction| {
        work(transaction).map_err(|error| error.charged(transaction.charge))
    })
}

fn transact_once<T, E: From<Error>>(
    attempt: &mut Attempt,
    container: &ContainerState,
    key: &PartitionKey,
    work: impl FnOnce(&mut Transaction<'_>) -> std::result::Result<T, E>,
) -> Committed<T, E> {
    let run = || {
        let _inside = enter()?;
        let place = Place::find(container, Cow::Borrowed(key))?;
        let mut transaction = attempt.begin(Handle::Borrowed(container), place)?;
        let value = work(&mut transaction);
        Ok(end(
            attempt,
            std::slice::from_mut(&mut transaction),
            &mut [],
            value,
        ))
    };
    run().unwrap_or_else(Committed::refused)
}

/// A thread may be in one transaction only: a second could wait for the first.
pub(super) fn enter() -> Result<InTransaction> {
    InTransaction::enter().ok_or_else(|| {
        Error::invalid("a write was started inside a transaction's closure; write through the transaction, or after it")
    })
}

/// Commits the deletes of those of `row_keys` that have expired. Returns false, and does nothing,
/// if the partition is locked.
pub(crate) fn try_reap<'k>(
    container: &ContainerState,
    logical: &LogicalKey,
    row_keys: impl Iterator<Item = &'k [u8]>,
) -> Result<bool> {
    let mut locks = LockSet::new(container.services.locks.clone());
    if !locks.add(
        LockName::new(container.keyspace.id().0, logical.as_bytes()),
        false,
    ) {
        return Ok(false);
    }
    let mut staging = Staging::new(
        Handle::Borrowed(container),
        container.engine().pending_snapshot(&container.keyspace)?,
    );
    for key in row_keys {
        staging.live_row(key)?;
    }
    staging.commit_expired(true)?;
    Ok(true)
}

pub(crate) fn execute(container: &ContainerState, operation: &Operation<'_>) -> Committed<Outcome> {
    blocking(&container.services, |attempt| {
        try_execute(attempt, container, operation)
    })
}

pub(super) fn try_execute(
    attempt: &mut Attempt,
    container: &ContainerState,
    operation: &Operation<'_>,
) -> Committed<Outcome> {
    let mut run = || {
        // Parse before taking the lock, so that writers of one partition parse side by side.
        let checked = Checked::new(operation, &container.keyspace.definition(), None)?;
        let key = checked.key()?;
        Ok(match operation.verb {
            Verb::Read => Committed {
                lsn: Lsn(0),
                answer: read_alone(container, key, &checked),
            },
            _ => try_transact(attempt, container, key, |transaction| {
                Ok(transaction.run(&checked)?.value)
            }),
        })
    };
    run().unwrap_or_else(Committed::refused)
}

/// A read that runs alone takes no lock, and so sees only what is acknowledged.
fn read_alone(
    container: &ContainerState,
    key: &PartitionKey,
    checked: &Checked<'_>,
) -> Result<Response<Outcome>> {
    if container.services.options.shard.is_some() {
        let snapshot = container.snapshot()?;
        let logical = snapshot.definition().schema.logical(key)?;
        (container.services).check_shard_of(&snapshot, logical.as_bytes())?;
    }
    let Response { value, charge } = read::point(container, key, checked.id())?;
    let item = value.ok_or_else(|| not_found(key, checked.id()));
    item.and_then(|item| checked.answer_read(item, &container.snapshot()?))
        .map_err(|error| error.charged(charge))
}

pub(crate) fn batch<'a>(
    container: &ContainerState,
    key: &PartitionKey,
    operations: impl IntoIterator<Item = Operation<'a>>,
) -> Committed<Vec<Response<Outcome>>> {
    let operations = gather(operations);
    blocking(&container.services, |attempt| {
        try_batch(attempt, container, key, &operations)
    })
}

/// Takes enough of a batch's operations to tell that they are too many.
pub(super) fn gather<'a>(
    operations: impl IntoIterator<Item = Operation<'a>>,
) -> Vec<Operation<'a>> {
    Vec::from_iter(operations.into_iter().take(BATCH_OPERATIONS_MAX + 1))
}

pub(super) fn try_batch(
    attempt: &mut Attempt,
    container: &ContainerState,
    key: &PartitionKey,
    operations: &[Operation<'_>],
) -> Committed<Vec<Response<Outcome>>> {
    if !(1..=BATCH_OPERATIONS_MAX).contains(&operations.len()) {
        return Committed::refused(Error::invalid(format!(
            "a batch must have 1 to {BATCH_OPERATIONS_MAX} operations"
        )));
    }
    if operations.iter().map(Operation::len_bytes).sum::<usize>() > ITEM_BYTES_MAX {
        let message = format!(
            "the items of a batch may have {ITEM_BYTES_MAX} bytes together; divide it, or use a transaction"
        );
        return Committed::refused(Error::new(ErrorKind::TooLarge, message));
    }
    let key = exact_key(operations, &container.keyspace.definition(), key);
    try_transact(attempt, container, &key, |transaction| {
        let mut given_bytes = 0;
        let run = |(index, operation)| {
            transaction
                .execute_borrowed(operation)
                .and_then(|response| {
                    given_bytes += response.item().map_or(0, |item| item.body().len());
                    check_given_bytes(given_bytes).map(|()| response)
                })
                .map_err(|error| error.in_batch(index, operations.len()))
        };
        operations.iter().enumerate().map(run).collect()
    })
}

fn check_given_bytes(bytes: usize) -> Result<()> {
    if bytes <= PAGE_BYTES_MAX {
        return Ok(());
    }
    let message = format!(
        "the items that a batch gives back may have {PAGE_BYTES_MAX} bytes together; divide it, or use a transaction"
    );
    Err(Error::new(ErrorKind::TooLarge, message))
}

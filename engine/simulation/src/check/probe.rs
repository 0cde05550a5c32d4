//! Writes and queries that bring out what no scan shows.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use lumbung::{Container, Error, ErrorKind};

use super::Ledger;
use crate::model::{ContainerModel, Doc, Partition, Staged, Verb, Write};

/// Above the number of every transaction and version that a run gets to.
const LAST: u64 = u64::MAX - 1;

/// An item whose id no other has.
fn stranger(partition: Partition, email: u8) -> Write {
    Write::new(
        Verb::Upsert,
        Doc {
            partition,
            id: u8::MAX,
            email,
            version: LAST,
            patches: 0,
            ttl: Some(-1),
            padding_bytes: 0,
        },
    )
}

/// Fails unless the values in `emails` that are taken are those that a live item has. Changes nothing.
pub(crate) fn probe_unique_keys(
    container: &Container,
    expected: &ContainerModel,
    partition: Partition,
    emails: u8,
    now_seconds: u64,
) -> Result<()> {
    let mut holders = Vec::new();
    let undone = container.transaction(partition, |transaction| {
        for email in 0..emails {
            match transaction.execute(stranger(partition, email).operation(|_| String::new())) {
                Ok(_) => {}
                Err(error) => holders.push((
                    email,
                    error
                        .unique_conflict()
                        .ok_or(error.clone())?
                        .holder_id
                        .clone(),
                )),
            }
        }
        Err::<(), _>(Error::new(ErrorKind::Interrupted, "only a probe"))
    });
    undone.map(drop).or_else(|error| {
        if error.kind() == ErrorKind::Interrupted {
            Ok(())
        } else {
            Err(error)
        }
    })?;
    let docs = expected
        .live(now_seconds)
        .map(|record| record.doc)
        .filter(|doc| doc.partition == partition && expected.has_unique_key());
    let mut wanted: Vec<_> = docs.map(|doc| (doc.email, doc.id.to_string())).collect();
    wanted.sort();
    ensure!(
        holders == wanted,
        "in {partition:?} the unique values are held by {holders:?}, but the items have {wanted:?}"
    );
    Ok(())
}

/// Fails unless a query finds the live items with this `email`, and no others.
pub(crate) fn probe_index(
    container: &Container,
    expected: &ContainerModel,
    email: u8,
    now_seconds: u64,
) -> Result<()> {
    let query = container.query("SELECT VALUE c.version FROM c WHERE c.email = @email");
    let mut found = query.parameter("@email", email).run()?.parse_all::<u64>()?;
    let docs = expected.live(now_seconds).map(|record| record.doc);
    let mut wanted = Vec::from_iter(docs.filter(|doc| doc.email == email).map(|doc| doc.version));
    found.sort_unstable();
    wanted.sort_unstable();
    ensure!(
        found == wanted,
        "a query for the email {email} gives the versions {found:?}, not {wanted:?}"
    );
    probe_columns(container, expected, now_seconds)?;
    match expected
        .definition
        .indexing_policy
        .vector_indexes
        .is_empty()
    {
        true => Ok(()),
        false => probe_search(container, expected, now_seconds),
    }
}

/// Fails unless the vector and full-text indexes find the best of the live items.
fn probe_search(container: &Container, expected: &ContainerModel, now_seconds: u64) -> Result<()> {
    let docs = || expected.live(now_seconds).map(|record| record.doc);
    let query = "SELECT TOP 3 VALUE c.vector FROM c ORDER BY VectorDistance(c.vector, [16, 1])";
    let found = container.query(query).all::<[u8; 2]>()?;
    let mut wanted = Vec::from_iter(docs().map(|doc| doc.vector()));
    wanted.sort_unstable_by(|a, b| b.cmp(a));
    wanted.truncate(3);
    ensure!(
        found == wanted,
        "the nearest vectors are {found:?}, not {wanted:?}"
    );

    let query = "SELECT TOP 99 VALUE c.text FROM c WHERE FullTextContains(c.text, 'rice') \
                 ORDER BY RANK FullTextScore(c.text, 'rice')";
    let found = container.query(query).all::<String>()?;
    let mut wanted = Vec::from_iter(
        docs()
            .map(|doc| doc.text())
            .filter(|text| text.contains("rice")),
    );
    wanted.sort_unstable_by_key(|text| text.len());
    ensure!(
        found == wanted,
        "the texts of rice are {found:?}, not {wanted:?}"
    );
    Ok(())
}

/// Fails unless a grouping, which the index's columns answer, counts each live item once.
fn probe_columns(container: &Container, expected: &ContainerModel, now_seconds: u64) -> Result<()> {
    let query =
        container.query("SELECT VALUE [c.email, COUNT(1), MAX(c.version)] FROM c GROUP BY c.email");
    let found = query.run()?.parse_all::<(u8, u64, u64)>()?;
    let mut wanted = BTreeMap::new();
    for doc in expected.live(now_seconds).map(|record| record.doc) {
        let (_, count, version) = wanted.entry(doc.email).or_insert((doc.email, 0, 0));
        (*count, *version) = (*count + 1, doc.version.max(*version));
    }
    ensure!(
        found.iter().eq(wanted.values()),
        "the items by email are {found:?}, not {wanted:?}"
    );
    Ok(())
}

/// Fails unless a new item gets an LSN, an etag and a `_rid` that no one has seen.
pub(crate) fn probe_new_numbers(
    container: &Container,
    expected: &ContainerModel,
    ledger: &mut Ledger,
    now_seconds: u64,
) -> Result<()> {
    let write = stranger(Partition { tenant: 0, user: 0 }, u8::MAX);
    let mut staged = Staged::begin(expected, write.doc.partition, LAST, now_seconds);
    staged.apply(&write);
    let outcome = container.execute(write.operation(|_| String::new()))?.value;
    let mut created = staged
        .records()
        .filter(|record| record.transaction == LAST)
        .zip(outcome.item());
    created.try_for_each(|(record, item)| ledger.witness(record, item))
}

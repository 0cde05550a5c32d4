//! The part of a container that a request's headers name, and the headers that say where an
//! answer came from.

use axum::http::StatusCode;
use lumbung::{
    Container, FeedRange, PartitionKey, PhysicalPartition, Scope, effective_partition_key,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Call;
use crate::refusal::{Refusal, Result, sub_status};
use crate::reply::Reply;
use crate::request::Action;

const RANGE_ID: &str = "x-ms-documentdb-partitionkeyrangeid";
/// Above every hash, and above every continuation of a hash's first levels.
pub(super) const END: &str = "FF";
pub(super) const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// What a query, a scan or a feed covers.
pub(super) struct Target {
    pub(super) scope: Scope,
    /// The first physical partition that it touches, as the client knows them.
    pub(super) range_id: u32,
}

impl Target {
    /// A request can name a key, a range by its id, and bounds of hashes. All must hold.
    pub(super) fn of(call: &Call, container: &Container) -> Result<Self> {
        let partitions = container.physical_partitions()?;
        let (parent_id, named) = match split_range(call, &partitions)? {
            Some((id, range)) => (Some(id), Some(range)),
            None => (
                None,
                named_range(call, &partitions)?.map(|partition| partition.range.clone()),
            ),
        };
        let bounds = [named, hash_bounds(call)?]
            .into_iter()
            .flatten()
            .reduce(|a, b| intersection(&a, &b));
        let (scope, lowest) = match (call.headers().partition_key()?, bounds) {
            (None, None) => (Scope::All, String::new()),
            (None, Some(bounds)) => range_scope(bounds),
            (Some(key), bounds) => key_scope(container, key, bounds)?,
        };
        let first = partitions
            .iter()
            .rfind(|partition| partition.range.min_inclusive <= lowest);
        Ok(Self {
            range_id: parent_id.unwrap_or(first.map_or(0, |partition| partition.id)),
            scope,
        })
    }
}

/// The physical partition that the request names by id. One that has been split is gone, which
/// makes the client read the ranges again.
pub(super) fn named_range<'a>(
    call: &Call,
    partitions: &'a [PhysicalPartition],
) -> Result<Option<&'a PhysicalPartition>> {
    let Some(id) = named_range_id(call)? else {
        return Ok(None);
    };
    let found = partitions
        .iter()
        .find(|partition| id.parse() == Ok(partition.id));
    found.map(Some).ok_or_else(|| {
        let message =
            format!("there is no partition key range {id:?}, or no longer; read the ranges again");
        Refusal::new(StatusCode::GONE, message).sub_status(sub_status::RANGE_GONE)
    })
}

/// The id and hashes of a named range that has been split, where a query is to be answered for it
/// all the same. Told that the range is gone, the Python SDK begins a half-read query anew and
/// repeats its rows, and the JavaScript SDK asks the same range again for ever.
fn split_range(call: &Call, partitions: &[PhysicalPartition]) -> Result<Option<(u32, FeedRange)>> {
    let headers = call.headers();
    let is_javascript = matches!(headers.text("x-ms-useragent"), Ok(Some(agent)) if agent.contains("azure-cosmos-js"));
    if call.request.action != Action::Query || !(is_javascript || headers.continuation()?.is_some())
    {
        return Ok(None);
    }
    let Some(Ok(id)) = named_range_id(call)?.map(str::parse) else {
        return Ok(None);
    };
    let descendants = (partitions.iter()).filter(|partition| partition.parents.contains(&id));
    let range = descendants
        .map(|partition| partition.range.clone())
        .reduce(|low, high| FeedRange {
            max_exclusive: high.max_exclusive,
            ..low
        });
    Ok(range.map(|range| (id, range)))
}

fn named_range_id(call: &Call) -> Result<Option<&str>> {
    // .NET puts the container's `_rid` and a comma before the id.
    Ok((call.headers().text(RANGE_ID)?).and_then(|text| text.rsplit(',').next()))
}

fn hash_bounds(call: &Call) -> Result<Option<FeedRange>> {
    let bound = |name| match call.headers().text(name)? {
        Some(hex) if !hex.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
            Err(Refusal::invalid(format!("the header {name} is not hex")))
        }
        hex => Ok(hex.map(str::to_ascii_uppercase)),
    };
    Ok(match (bound("x-ms-start-epk")?, bound("x-ms-end-epk")?) {
        (None, None) => None,
        // Both ends of a single hash are inclusive.
        (Some(start), Some(end)) if start == end => Some(starting_with(start)),
        (Some(start), Some(end)) if start > end => {
            return Err(Refusal::invalid("x-ms-end-epk is below x-ms-start-epk"));
        }
        (start, end) => Some(FeedRange {
            min_inclusive: start.unwrap_or_default(),
            max_exclusive: end.unwrap_or_else(|| END.into()),
        }),
    })
}

/// With the scope's lowest hash.
fn range_scope(range: FeedRange) -> (Scope, String) {
    let lowest = range.min_inclusive.clone();
    (Scope::Range(range), lowest)
}

/// A client may send a key to each of several ranges, so each must answer only for its own part.
fn key_scope(
    container: &Container,
    key: PartitionKey,
    bounds: Option<FeedRange>,
) -> Result<(Scope, String)> {
    let definition = container.definition();
    let own = starting_with(effective_partition_key(&key, definition.hash_version)?);
    let is_whole_key = key.values().len() >= definition.partition_key.len();
    Ok(match bounds.map(|bounds| intersection(&own, &bounds)) {
        Some(part) if part != own && !(is_whole_key && holds(&part, &own.min_inclusive)) => {
            range_scope(part)
        }
        _ => (Scope::Key(key), own.min_inclusive),
    })
}

fn holds(range: &FeedRange, hash: &str) -> bool {
    (&*range.min_inclusive..&*range.max_exclusive).contains(&hash)
}

fn starting_with(hash: String) -> FeedRange {
    FeedRange {
        max_exclusive: format!("{hash}{END}"),
        min_inclusive: hash,
    }
}

fn intersection(a: &FeedRange, b: &FeedRange) -> FeedRange {
    let start = (&a.min_inclusive).max(&b.min_inclusive);
    FeedRange {
        min_inclusive: start.clone(),
        max_exclusive: (&a.max_exclusive).min(&b.max_exclusive).max(start).clone(),
    }
}

impl Reply {
    /// Adds the session token, and the headers by which clients file it. Every read sees every
    /// acknowledged write, so the tokens that they send back need no look.
    pub(super) fn session(self, call: &Call, container: &Container, range_id: u32) -> Self {
        let (database, lsn) = (container.database(), call.account.store.lsn());
        let escaped = |name| utf8_percent_encode(name, ESCAPED_IN_PATHS);
        self.header("x-ms-session-token", format_args!("{range_id}:-1#{lsn}"))
            .header("lsn", lsn)
            .header(RANGE_ID, range_id)
            .header("x-ms-content-path", container.system_properties().rid)
            .header(
                "x-ms-alt-content-path",
                format_args!(
                    "dbs/{}/colls/{}",
                    escaped(database.name()),
                    escaped(container.name())
                ),
            )
    }
}

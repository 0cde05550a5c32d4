//! The part of a container that a request's headers name.

use hyper::StatusCode;
use lumbung::{
    Container, FeedRange, PartitionKey, PhysicalPartition, Scope, effective_partition_key,
};

use super::call::{Call, RANGE_ID};
use crate::api_error::{ApiError, Result, sub_status};
use crate::quirks::Quirk;
use crate::request::Action;

/// Above every hash. Appended to the hash of a key's prefix, it is above all keys with that prefix.
pub(crate) const END: &str = "FF";

/// What a query, a scan or a feed covers.
pub(crate) struct Target {
    pub(crate) scope: Scope,
    /// The first physical partition that it touches, as the client knows them.
    pub(super) range_id: u32,
}

impl Target {
    /// A request can name a key, a range by its id, and bounds of hashes. All must hold.
    pub(crate) fn of(call: &Call, container: &Container) -> Result<Self> {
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
        let mut from_lowest = partitions
            .iter()
            .filter(|partition| partition.range.max_exclusive > lowest);
        // The session token pairs its id with this shard's LSN.
        let first = (from_lowest.find(|partition| partition.shard == call.shard.0))
            .or(partitions
                .iter()
                .rfind(|partition| partition.shard == call.shard.0))
            .or(partitions.first())
            .ok_or_else(|| ApiError::internal("a container has no range"))?;
        Ok(Self {
            range_id: parent_id.unwrap_or(first.id),
            scope,
        })
    }
}

/// The physical partition that the request names by id. One that has been split is gone, which
/// makes the client read the ranges again.
pub(crate) fn named_range<'a>(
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
        ApiError::new(StatusCode::GONE, message).sub_status(sub_status::RANGE_GONE)
    })
}

/// The id and hashes of a named range that has been split, if the request is a query from a client
/// that would mishandle a 410. It is answered from the range's descendants.
fn split_range(call: &Call, partitions: &[PhysicalPartition]) -> Result<Option<(u32, FeedRange)>> {
    let headers = call.headers();
    let mishandles_gone =
        headers.show(Quirk::LoopsOnGoneRange) || headers.show(Quirk::RestartsOnGoneRange);
    if call.request.action != Action::Query || !mishandles_gone {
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
            Err(ApiError::invalid(format!("the header {name} is not hex")))
        }
        hex => Ok(hex.map(str::to_ascii_uppercase)),
    };
    Ok(match (bound("x-ms-start-epk")?, bound("x-ms-end-epk")?) {
        (None, None) => None,
        // Both ends of a single hash are inclusive.
        (Some(start), Some(end)) if start == end => Some(starting_with(start)),
        (Some(start), Some(end)) if start > end => {
            return Err(ApiError::invalid("x-ms-end-epk is below x-ms-start-epk"));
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

//! What the gateway does only for the sake of particular SDKs, and the service's phrases that
//! programs look for in an error.
//!
//! [`DETECTED`] lists the quirks that change an answer, with the header that gives each away. These
//! other forms are harmless, and so are accepted from every client:
//!
//! | SDK | Sends | Read by |
//! |---|---|---|
//! | Rust | items in binary JSON | `request::binary_json` |
//! | JavaScript | a patch's operations as a bare array | `resources::items::patch` |
//! | JavaScript | an offer with the members of retired autoscale tiers | `resources::offers` |
//! | JavaScript | an id with `?`, unescaped | `Resource::parse` |
//! | .NET | batches in HybridRow | `resources::batch::hybrid_row` |
//! | .NET | a range's id after the container's `_rid` and a comma | `resources::scope::named_range_id` |
//! | Python | one key's feed as the hash range that begins at its hash | `auth::permission::confine_to` |
//! | Python | the deletion of a partition key, signed as a request to its container | `Resource::signed_names` |

use hyper::HeaderMap;
use lumbung::{ErrorDetail, ErrorKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quirk {
    /// It refuses to ask for a stronger consistency level than the account's.
    ChecksConsistencyLevel,
    /// It follows a query plan, so it gets 400/1004 wherever the service gives that.
    FollowsPlans,
    /// Told that a range is gone, it queries the same range again for ever.
    LoopsOnGoneRange,
    /// Told that a range is gone, it begins a query anew and repeats its rows. The Python SDK does
    /// so even on the first page, and any client's query that is under way is spared.
    RestartsOnGoneRange,
    /// It rounds a partition key's number to a double, and writes that without an exponent. From
    /// 2^53 on, this reads as another integer than the item's.
    SpellsDoublesAsIntegers,
}

/// A request has the quirk if it has the header, and that contains the text.
#[rustfmt::skip]
const DETECTED: &[(Quirk, &str, &str)] = &[
    (Quirk::ChecksConsistencyLevel, "user-agent", "cosmos-netstandard-sdk"),
    (Quirk::ChecksConsistencyLevel, "user-agent", "azsdk-java-cosmos"),
    (Quirk::FollowsPlans, "x-ms-cosmos-sdk-supportedcapabilities", ""),
    (Quirk::LoopsOnGoneRange, "x-ms-useragent", "azure-cosmos-js"),
    (Quirk::RestartsOnGoneRange, "x-ms-continuation", ""),
    (Quirk::RestartsOnGoneRange, "user-agent", "azsdk-python-cosmos"),
    (Quirk::SpellsDoublesAsIntegers, "user-agent", "azsdk-rust-cosmos"),
    (Quirk::SpellsDoublesAsIntegers, "user-agent", "azsdk-go-azcosmos"),
];

impl Quirk {
    pub(crate) fn is_shown_by(self, headers: &HeaderMap) -> bool {
        let mut rows = DETECTED.iter().filter(|(quirk, ..)| *quirk == self);
        rows.any(|(_, header, text)| {
            let value = headers.get(*header).filter(|value| !value.is_empty());
            value.is_some_and(|value| String::from_utf8_lossy(value.as_bytes()).contains(text))
        })
    }
}

/// Each begins a message, and Lumbung's own words follow it. They must not be reworded.
#[rustfmt::skip]
pub(crate) mod phrase {
    pub(crate) const BATCH_EMPTY: &str = "Batch request has no operations.";
    pub(crate) const BATCH_TOO_LONG: &str = "Batch request has more operations than what is supported.";
    pub(crate) const CROSS_PARTITION_DISABLED: &str = "Cross partition query is required but disabled.";
    pub(crate) const FEATURES_UNSUPPORTED: &str = "Query contains the following features, which the calling client does not support:";
    pub(crate) const FORBIDDEN: &str = "Insufficient permissions provided in the authorization header.";
    pub(crate) const INVALID_TOKEN: &str = "Invalid Continuation Token.";
    pub(crate) const KEY_MISSING: &str = "PartitionKey value must be supplied for this operation.";
    pub(crate) const NEEDS_PLAN: &str = "The provided cross partition query can not be directly served by the gateway.";
    pub(crate) const TOKEN_OUT_OF_DATE: &str = "The authorization token is not valid at the current time.";
    pub(crate) const TOO_LARGE: &str = "Request size is too large.";

    pub(crate) fn too_many_key_paths(paths: usize) -> String {
        format!("Too many partition key paths ({paths}) specified.")
    }

    pub(crate) fn invalid_key_path(path: &str, position: usize) -> String {
        format!("The partition key component definition path '{path}' could not be accepted, failed near position '{position}'. Partition key paths must contain only valid characters and not contain a trailing slash or wildcard character.")
    }

    pub(crate) fn throughput_too_low(units: i64, least: u32) -> String {
        format!("Requested throughput {units} is less than required minimum throughput {least}")
    }
}

/// The phrase for an error of the store's, if the service has one.
#[rustfmt::skip]
pub(crate) fn phrase_for(error: &lumbung::Error) -> Option<&'static str> {
    Some(match (error.kind(), error.detail()) {
        (_, Some(ErrorDetail::InvalidId)) => "Ensure to provide a unique non-empty string less than '1024' characters.",
        (_, Some(ErrorDetail::InvalidName)) => "Ensure to provide a unique non-empty string less than '255' characters.",
        (_, Some(ErrorDetail::InvalidQuery)) => "One of the input values is invalid.",
        (_, Some(ErrorDetail::InvalidToken)) => phrase::INVALID_TOKEN,
        (_, Some(ErrorDetail::OrderByPathExcluded)) => "The index path corresponding to the specified order-by item is excluded.",
        (_, Some(ErrorDetail::OrderByNeedsCompositeIndex)) => "The order by query does not have a corresponding composite index that it can be served from.",
        (ErrorKind::WrongPartitionKey, _) => "Partition key provided either doesn't correspond to definition in the collection or doesn't match partition key field values specified in the document.",
        (ErrorKind::InvalidInput, _) => "One of the specified inputs is invalid.",
        _ => return None,
    })
}

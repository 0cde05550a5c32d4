//! Reading items by key: one at a time, or all of a scope.

mod exact_key;
mod id_order;
mod point;
mod scan;
mod scope;

pub(crate) use exact_key::resolve;
pub(crate) use point::{live_item, point, point_in, points};
pub use scan::{Items, Page};
pub(crate) use scan::{LiveItems, PAGE_BYTES_MAX, scan, scan_ids};
pub(crate) use scope::Bounds;
pub use scope::{FeedRange, Scope, effective_partition_key};

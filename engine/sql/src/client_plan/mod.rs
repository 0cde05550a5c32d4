//! Only for Cosmos DB's SDKs: the plan that they ask a gateway for, and by which they merge the
//! answers of several feed ranges themselves. Nothing else in this crate depends on it.

mod build;
mod distinct_count;
#[cfg(feature = "search")]
mod hybrid;
mod rewrite;
mod steps;

pub use steps::{ClientPlan, DistinctType, Feature, HybridPlan, ORDER_BY_FILTER_PLACEHOLDER};

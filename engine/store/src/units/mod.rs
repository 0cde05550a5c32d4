//! Request units: what each call costs, and the budgets that limit them.

pub(crate) mod cost;
mod meter;
mod throughput;

pub use meter::Usage;
pub(crate) use meter::{Meter, TokenBucket};
pub use throughput::{Offer, Throughput};

//! Tells a storage engine's planner what a query asks of the items, once its parameters are known.

mod conditions;
mod filter;
mod leaves;
mod summary;
#[cfg(feature = "search")]
mod text_totals;

pub use filter::Filter;
pub(crate) use summary::follows_from;
pub use summary::{Analysis, Combination};
#[cfg(feature = "search")]
pub use text_totals::TextTotals;

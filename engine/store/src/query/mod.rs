//! Queries: which partitions and indexes answer one, and how its results are handed out.
//!
//! A [`QueryBuilder`] makes an `Execution`, which pins a snapshot in a `Plan`. The plan's `Indexes`
//! hold the part of the filter that is indexed. The items that meet it are found in key order
//! (`Candidates`), in an index's order (`Ordered`), or only counted. They go through the language's
//! stages in a `Pipeline`, or are `Gathered` into groups, and leave as [`Rows`] or as a [`QueryPage`].
//!
//! Exactly those items are charged. A table without an index, or a lookup that is not worth making,
//! only means that more are read and checked.

mod builder;
mod candidates;
mod condition;
mod count;
mod execution;
mod gather;
mod hits;
mod indexes;
mod metrics;
mod ordered;
mod pipeline;
mod plan;
mod position;
mod prepared;
mod results;
mod route;
mod row;
mod source;
mod terms;
mod udfs;

pub use builder::{Cancel, QueryBuilder};
pub(crate) use execution::{Staged, Target};
pub use metrics::QueryMetrics;
pub use position::ResumeFilter;
pub(crate) use prepared::context_at;
pub use prepared::{Query, ToQuery};
pub use results::{QueryPage, Rows};
pub use row::Row;

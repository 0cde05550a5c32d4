//! Queries: which partitions and indexes answer one, and how its results are handed out.
//!
//! A [`QueryBuilder`] makes an `Execution`, which pins a snapshot in a `Plan`. Items that meet the
//! plan's condition go through the language's stages in a `Pipeline`, and leave as [`Rows`] or as
//! a [`QueryPage`].

mod builder;
mod candidates;
mod execution;
mod metrics;
mod pipeline;
mod plan;
mod position;
mod prepared;
mod results;
mod route;
mod row;
mod udfs;

pub use builder::{Cancel, QueryBuilder};
pub(crate) use execution::{Staged, Target};
pub use metrics::QueryMetrics;
pub use position::ResumeFilter;
pub use prepared::{Query, ToQuery};
pub use results::{QueryPage, Rows};
pub use row::Row;

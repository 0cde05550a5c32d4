//! The operators that run a logical plan over batches of items.
//!
//! ```text
//!         ┌ project ───┐
//! scan ───┼ sort ──────┼── distinct ── window ── rows
//!         └ aggregate ─┘
//! ```
//!
//! A search is a sort whose scan is asked for the best items by a score, and not for all.
//!
//! A sort, a grouping or a DISTINCT that outgrows its share of memory spills to temporary files. What
//! a page has computed beyond its end can be handed to the next as a [`Leftover`].
//!
//! The scan is the caller's. No operator borrows the evaluator, so a pipeline can be put aside and
//! go on with another evaluator of the same query.

mod aggregate;
mod distinct;
mod executor;
mod group_results;
mod grouping;
mod in_memory;
mod join_mark;
mod leftover;
mod position;
mod project;
mod rank;
mod rank_order;
mod result_order;
mod row_format;
mod scan;
#[cfg(feature = "search")]
mod search;
mod sort;
mod sorter;
mod window;

pub use executor::Pipeline;
pub(crate) use in_memory::execute;
pub use join_mark::JoinMark;
pub use leftover::Leftover;
pub use position::{Continuation, Output, PageEnd, PageLimits, Position, Progress, Row, SortKey};
pub use scan::{Batch, Record, Scan, ScanRequest, ScanStart};
#[cfg(feature = "search")]
pub use scan::{Known, Offer};
#[cfg(feature = "search")]
pub(crate) use search::{candidates_for, weights};
pub use window::Window;

//! Evaluates a plan's expressions, joins and subqueries on one item at a time.

mod computed;
mod evaluator;
mod expression;
mod groups;
mod rows;
#[cfg(feature = "search")]
mod search;
mod select;

pub use evaluator::{Binding, Context, Evaluator, Udfs};
pub(crate) use groups::GroupTable;
pub(crate) use rows::{JoinedRow, JoinedRows};
#[cfg(feature = "search")]
pub use search::{Score, TextQuery, VectorOptions, VectorQuery};

//! The logical plan: what a query computes, with its names resolved. It comes from SQL text or from
//! a [`Select`], and says nothing of indexes or partitions.

mod builder;
mod computed;
mod logical;
mod order;
mod ranking;
mod resolve;

pub use builder::{Expr, Select};
pub use computed::ComputedProperty;
pub(crate) use logical::{Duplicates, LogicalPlan, Shape};
pub(crate) use order::{RESULT_MEMBER, term_member};

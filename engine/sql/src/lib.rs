//! Cosmos DB's query language: syntax, logical plan, operators and built-in functions.
//!
//! This crate knows no storage, index, partition or clock. `docs/sql.md` describes the language.
//!
//! ```
//! use lumbung_sql::{Context, JsonItem, Query};
//!
//! let items = [r#"{"name": "rice", "kg": 40}"#, r#"{"name": "maize", "kg": 5}"#].map(JsonItem);
//! let query = Query::prepare("SELECT VALUE c.name FROM c WHERE c.kg > @least")?;
//! let heavy = query.execute([("@least", 10.into())], Context::new(0, 0), items)?;
//! assert_eq!(heavy, ["rice".into()]);
//! # Ok::<(), lumbung_sql::Error>(())
//! ```
//!
//! # The way of a query
//!
//! | Step | Module | Gives |
//! |---|---|---|
//! | parse the text, or build a [`Select`] | `syntax` | a tree |
//! | resolve its names | `plan` | a logical plan, held by a [`Query`] |
//! | [bind](Query::bind) the parameters | `eval` | an [`Evaluator`] |
//! | derive a [`Filter`] and the sort paths | `analysis` | an [`Analysis`], by which the caller chooses an access path |
//! | pull [`Batch`]es from the caller's [`Scan`] through operators | `pipeline` | the [`Row`]s of a [`Pipeline`] |
//!
//! A caller whose storage has columns can run a [`ColumnPlan`] on them (`columnar`), and feed the
//! pipeline with [`PartialAggregate`]s, or with only the items that matter.
//!
//! [`Query::execute`] takes the same way over items in memory. A [`ComputedProperty`] and a patch's
//! [`Predicate`] are compiled alone and evaluated on one item. [`ClientPlan`] serves only Cosmos
//! DB's SDKs.

mod aggregate;
mod analysis;
mod budget;
mod client_plan;
mod columnar;
mod digest;
mod error;
mod eval;
mod functions;
mod item;
mod like;
mod lru;
mod operators;
mod partial;
mod pipeline;
mod plan;
mod query;
mod search_policy;
mod spill;
mod sum;
mod syntax;

pub use aggregate::Aggregate;
#[cfg(feature = "search")]
pub use analysis::TextTotals;
pub use analysis::{Analysis, Combination, Filter};
pub use budget::{MemoryBudget, MemoryPool, Reservation};
pub use client_plan::{ClientPlan, DistinctType, Feature, HybridPlan, ORDER_BY_FILTER_PLACEHOLDER};
pub use columnar::{
    ColumnBatch, ColumnPlan, ColumnSink, ColumnSource, ColumnValue, Needles, OutputColumns,
};
pub use digest::digest;
pub use error::{Error, ErrorKind, Result, TextPosition};
pub use eval::{Binding, Context, Evaluator, Udfs};
#[cfg(feature = "search")]
pub use eval::{Score, TextQuery, VectorOptions, VectorQuery};
pub use functions::GeospatialType;
pub use item::{Item, JsonItem, SystemProperty};
pub use lumbung_json::{Array, Direction, Number, Object, Path, Step, Value};
pub use operators::Comparison;
pub use partial::{ItemAggregator, PartialAggregate};
pub use pipeline::{
    Batch, Continuation, JoinMark, Leftover, Output, PageEnd, PageLimits, Pipeline, Position,
    Progress, Record, Row, Scan, ScanRequest, ScanStart, SortKey, Window,
};
#[cfg(feature = "search")]
pub use pipeline::{Known, Offer};
pub use plan::{ComputedProperty, Expr, Select};
pub use query::{Predicate, Query};
pub use search_policy::{SearchPolicy, VectorSpace};
pub use spill::{SpillDisk, SpillFile};

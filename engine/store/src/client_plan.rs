//! For a server whose clients query each feed range and merge the results, as Cosmos DB's SDKs do.
//!
//! [`Query::client_plan`](crate::Query::client_plan) says what such a client must do, and a
//! [`ResumeFilter`] lets it go on within an order. A query in the same process needs neither.

pub use lumbung_sql::{
    Aggregate, ClientPlan, Direction, DistinctType, Feature, HybridPlan,
    ORDER_BY_FILTER_PLACEHOLDER,
};

pub use crate::query::ResumeFilter;

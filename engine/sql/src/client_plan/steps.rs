//! The steps that a client takes to merge.

use lumbung_json::Direction;

use crate::aggregate::Aggregate;

/// Where a client puts its own condition to resume an ORDER BY, or else `true`.
pub const ORDER_BY_FILTER_PLACEHOLDER: &str = "{documentdb-formattableorderbyquery-filter}";

/// The protocol's `queryInfo`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClientPlan {
    /// `distinctType`.
    pub distinct_type: DistinctType,
    /// `top`.
    pub top: Option<u64>,
    /// `offset`.
    pub offset: Option<u64>,
    /// `limit`.
    pub limit: Option<u64>,
    /// `orderBy`.
    pub order_by: Vec<Direction>,
    /// `orderByExpressions`.
    pub order_by_expressions: Vec<String>,
    /// `groupByExpressions`.
    pub group_by_expressions: Vec<String>,
    /// `groupByAliases`, in order, with their `groupByAliasToAggregateType`.
    pub group_by_aliases: Vec<(String, Option<Aggregate>)>,
    /// `aggregates`: the aggregate of a `SELECT VALUE`.
    pub aggregates: Vec<Aggregate>,
    /// `dCountAlias`: the client counts the distinct results, under this name or, if it is empty, bare.
    pub count_alias: Option<String>,
    /// `hasSelectValue`.
    pub has_select_value: bool,
    /// What the client must support to follow the plan.
    pub features: Vec<Feature>,
    /// `rewrittenQuery`: what to send to each range, or empty for the original text.
    pub rewritten_query: String,
    /// `hasNonStreamingOrderBy`: the client reads all rows of each range before it merges them.
    pub is_non_streaming: bool,
    /// For `ORDER BY RANK`, in place of all the other steps.
    pub hybrid: Option<HybridPlan>,
}

/// The protocol's `hybridSearchQueryInfo`.
#[derive(Clone, Debug, PartialEq)]
pub struct HybridPlan {
    /// `globalStatisticsQuery`, whose answers the client sums and puts into the components.
    pub statistics_query: String,
    /// `requiresGlobalStatistics`.
    pub needs_statistics: bool,
    /// `componentQueryInfos`: a query for each score.
    pub components: Vec<ClientPlan>,
    /// `componentWeights`.
    pub weights: Vec<f64>,
    /// `skip`.
    pub skip: u64,
    /// `take`.
    pub take: Option<u64>,
}

/// How a client removes duplicates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DistinctType {
    /// It does not.
    #[default]
    None,
    /// By comparing each result with the one before.
    Ordered,
    /// By remembering every result.
    Unordered,
}

/// An entry of `x-ms-cosmos-supported-query-features`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// An aggregate.
    Aggregate,
    /// `COUNTIF`.
    CountIf,
    /// A count of a subquery's distinct results.
    DCount,
    /// `DISTINCT`.
    Distinct,
    /// `GROUP BY`.
    GroupBy,
    /// `ORDER BY RANK`.
    HybridSearch,
    /// `MAKELIST` or `MAKESET`.
    ListAndSetAggregate,
    /// More than one aggregate.
    MultipleAggregates,
    /// `ORDER BY` with more than one term.
    MultipleOrderBy,
    /// A search.
    NonStreamingOrderBy,
    /// An aggregate in a select list.
    NonValueAggregate,
    /// `OFFSET LIMIT`.
    OffsetAndLimit,
    /// `ORDER BY` with one term.
    OrderBy,
    /// `TOP`.
    Top,
    /// `RRF` with weights.
    WeightedRankFusion,
}

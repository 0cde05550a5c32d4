//! Tells a client what to send to which ranges, and how to merge the answers.

use lumbung::client_plan::{Aggregate, ClientPlan, Direction, DistinctType, Feature, HybridPlan};
use lumbung::{Container, PartitionKey, QueryBuilder, effective_partition_key};
use serde_json::{Map, Value, json};

use super::statement::Statement;
use crate::api_error::{ApiError, Result};
use crate::quirks::phrase;
use crate::request::headers::Headers;
use crate::resources::call::Call;
use crate::resources::scope::END;

pub(super) struct Plan {
    pub(super) steps: ClientPlan,
    /// The one hash whose range answers, or else all ranges do.
    pub(super) only_hash: Option<String>,
}

impl Plan {
    pub(super) fn of(
        call: &Call,
        container: &Container,
        statement: &Statement<'_>,
    ) -> Result<Self> {
        let keyed = match call.headers().partition_key()? {
            Some(key) => whole_hash(container, &key)?,
            None => None,
        };
        let is_keyed = keyed.is_some();
        let only_hash = keyed.or(only_hash(container, &statement.on(call, container)?)?);
        // No split divides a hash, so its range can answer any query as it stands.
        let steps = match statement.plan() {
            Ok(steps) => match check_features(&steps, call.headers()) {
                Err(_) if is_keyed => ClientPlan::default(),
                checked => checked.map(|()| steps)?,
            },
            Err(_) if only_hash.is_some() => ClientPlan::default(),
            Err(error) => return Err(error),
        };
        Ok(Self { steps, only_hash })
    }

    pub(super) fn to_json(&self) -> Value {
        let (min, max) = (self.only_hash.as_deref()).map_or(("", END), |hash| (hash, hash));
        let (name, info) = match &self.steps.hybrid {
            Some(hybrid) => ("hybridSearchQueryInfo", hybrid_info(hybrid)),
            None => ("queryInfo", query_info(&self.steps)),
        };
        json!({
            "partitionedQueryExecutionInfoVersion": 2,
            name: info,
            "queryRanges": [
                {"min": min, "max": max, "isMinInclusive": true, "isMaxInclusive": min == max}
            ],
        })
    }
}

fn query_info(steps: &ClientPlan) -> Value {
    let (aliases, aggregates): (Vec<_>, Map<_, _>) = (steps.group_by_aliases.iter())
        .map(|(alias, aggregate)| {
            (
                alias,
                (alias.clone(), aggregate.as_ref().map(aggregate_name).into()),
            )
        })
        .unzip();
    let distinct_type = match steps.distinct_type {
        DistinctType::None => "None",
        DistinctType::Ordered => "Ordered",
        DistinctType::Unordered => "Unordered",
    };
    let directions = steps.order_by.iter().map(|direction| match direction {
        Direction::Ascending => "Ascending",
        Direction::Descending => "Descending",
    });
    json!({
        "distinctType": distinct_type,
        "top": steps.top,
        "offset": steps.offset,
        "limit": steps.limit,
        "orderBy": directions.collect::<Value>(),
        "orderByExpressions": steps.order_by_expressions,
        "groupByExpressions": steps.group_by_expressions,
        "groupByAliases": aliases,
        "groupByAliasToAggregateType": aggregates,
        "aggregates": steps.aggregates.iter().map(aggregate_name).collect::<Value>(),
        "rewrittenQuery": steps.rewritten_query,
        "hasSelectValue": steps.has_select_value,
        "hasNonStreamingOrderBy": steps.is_non_streaming,
        "dCountInfo": steps.count_alias.as_ref().map(|alias| json!({"dCountAlias": alias})),
    })
}

fn hybrid_info(hybrid: &HybridPlan) -> Value {
    json!({
        "globalStatisticsQuery": hybrid.statistics_query,
        "componentQueryInfos": hybrid.components.iter().map(query_info).collect::<Value>(),
        "componentWeights": hybrid.weights,
        "skip": hybrid.skip,
        "take": hybrid.take,
        "requiresGlobalStatistics": hybrid.needs_statistics,
    })
}

fn aggregate_name(aggregate: &Aggregate) -> &'static str {
    match aggregate {
        Aggregate::Average => "Average",
        Aggregate::Count => "Count",
        Aggregate::CountIf => "CountIf",
        Aggregate::MakeList => "MakeList",
        Aggregate::MakeSet => "MakeSet",
        Aggregate::Max => "Max",
        Aggregate::Min => "Min",
        Aggregate::Sum => "Sum",
    }
}

fn feature_name(feature: &Feature) -> &'static str {
    match feature {
        Feature::Aggregate => "Aggregate",
        Feature::CountIf => "CountIf",
        Feature::DCount => "DCount",
        Feature::Distinct => "Distinct",
        Feature::GroupBy => "GroupBy",
        Feature::HybridSearch => "HybridSearch",
        Feature::ListAndSetAggregate => "ListAndSetAggregate",
        Feature::MultipleAggregates => "MultipleAggregates",
        Feature::MultipleOrderBy => "MultipleOrderBy",
        Feature::NonStreamingOrderBy => "NonStreamingOrderBy",
        Feature::NonValueAggregate => "NonValueAggregate",
        Feature::OffsetAndLimit => "OffsetAndLimit",
        Feature::OrderBy => "OrderBy",
        Feature::WeightedRankFusion => "WeightedRankFusion",
        Feature::Top => "Top",
    }
}

/// The hash of the one logical partition that the query's WHERE leaves. A query that needs no item
/// gets the lowest hash, so that just one range answers it.
pub(super) fn only_hash(container: &Container, query: &QueryBuilder<'_>) -> Result<Option<String>> {
    match query.partition_keys()?.as_deref() {
        Some([key]) => whole_hash(container, key),
        Some([]) => Ok(Some(String::new())),
        _ => Ok(None),
    }
}

/// The hash of `key`, unless it is a prefix.
fn whole_hash(container: &Container, key: &PartitionKey) -> Result<Option<String>> {
    let definition = container.definition();
    let is_whole = key.values().len() == definition.partition_key.len();
    Ok((is_whole.then(|| effective_partition_key(key, definition.hash_version))).transpose()?)
}

/// A client would ignore a step that it does not know, and give a wrong result.
fn check_features(steps: &ClientPlan, headers: &Headers) -> Result<()> {
    let Some(known) = headers.text("x-ms-cosmos-supported-query-features")? else {
        return Ok(());
    };
    let is_known = |feature: &str| known.split(',').any(|known| known.trim() == feature);
    let needed = steps.features.iter().map(feature_name);
    let unknown: Vec<_> = needed.filter(|feature| !is_known(feature)).collect();
    if unknown.is_empty() {
        return Ok(());
    }
    Err(ApiError::invalid(format!(
        "{} {}. Give a partition key",
        phrase::FEATURES_UNSUPPORTED,
        unknown.join(" ")
    )))
}

/// Whether one result can depend on several items.
pub(crate) fn combines_items(steps: &ClientPlan) -> bool {
    steps.distinct_type != DistinctType::None
        || !steps.aggregates.is_empty()
        || !steps.group_by_aliases.is_empty()
        || !steps.group_by_expressions.is_empty()
}

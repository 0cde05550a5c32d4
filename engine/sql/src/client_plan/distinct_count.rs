//! The plan for `SELECT COUNT(1) FROM (SELECT DISTINCT ...)`, which clients know as DCount.

use super::rewrite::Rewriter;
use super::steps::{ClientPlan, DistinctType, Feature};
use crate::aggregate::Aggregate;
use crate::error::{Error, Result};
use crate::pipeline::Window;
use crate::syntax::tree::{Form, Kind, Select};

/// `outer` is the rest of a query whose FROM is the rewriter's SELECT.
pub(super) fn plan(rewriter: &Rewriter<'_>, outer: &Select) -> Result<ClientPlan> {
    let (statement, inner) = (&rewriter.logical.statement, rewriter.select);
    let fits = inner.distinct && inner.aggregates.is_empty() && !statement.has_window();
    let alias = count_alias(outer).filter(|_| fits).ok_or_else(|| {
        Error::unsupported(
            "a client cannot merge a query whose FROM has DISTINCT, GROUP BY or aggregates, \
             unless it only counts distinct results; give a partition key",
        )
    })?;
    let all_rows = Window {
        skip: 0,
        take: None,
    };
    Ok(ClientPlan {
        distinct_type: DistinctType::Unordered,
        count_alias: Some(alias.to_owned()),
        has_select_value: inner.form == Form::Value,
        features: vec![Feature::DCount, Feature::Distinct],
        rewritten_query: rewriter.unordered(all_rows)?,
        ..ClientPlan::default()
    })
}

/// If `outer` only counts the rows of its FROM: the count's name, which is empty under `VALUE`.
fn count_alias(outer: &Select) -> Option<&str> {
    let ([source], [(Aggregate::Count, counted)]) = (&outer.sources[..], &outer.aggregates[..])
    else {
        return None;
    };
    let counts_each_row = match &counted.kind {
        Kind::Literal(value) => value.is_defined(),
        kind => *kind == Kind::Variable(source.slot),
    };
    let (alias, column) = match (outer.form, &outer.output.kind) {
        (Form::List, Kind::Object(columns)) => match &columns[..] {
            [(alias, column)] if !alias.is_empty() => (&**alias, column),
            _ => return None,
        },
        _ => ("", &outer.output),
    };
    let is_plain = source.expr.kind == Kind::Collected
        && outer.filter.is_none()
        && outer.group_by.is_empty()
        && matches!(column.kind, Kind::Grouped { .. });
    (counts_each_row && is_plain).then_some(alias)
}

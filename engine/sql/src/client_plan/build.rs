//! Derives the client's steps from the logical plan.

use std::collections::BTreeMap;

use lumbung_json::Value;

use super::rewrite::Rewriter;
use super::steps::{ClientPlan, DistinctType, Feature};
use crate::aggregate::Aggregate;
use crate::error::{Error, Result};
use crate::eval::Context;
use crate::pipeline::Window;
use crate::plan::{Duplicates, Shape};
use crate::query::Query;
use crate::syntax::tree::{Form, Select};

impl Query {
    /// Whether the answers of several ranges need more than to be put one after another.
    pub fn needs_merging(&self) -> bool {
        let statement = &self.0.statement;
        statement.has_window()
            || statement.select.is_grouped()
            || self.0.shape() == Shape::Sort
            || self.0.is_distinct()
    }

    /// The plan for a client that merges ranges itself. Of the parameters, only those of TOP,
    /// OFFSET and LIMIT are needed, and a rank's weights and arrays of terms.
    ///
    /// Fails with [`ErrorKind::Unsupported`](crate::ErrorKind::Unsupported) where no client could
    /// merge: an aggregate inside a larger expression, or a FROM that groups the container for
    /// more than a count of distinct results.
    pub fn client_plan<'p>(
        &self,
        parameters: impl IntoIterator<Item = (&'p str, Value)>,
    ) -> Result<ClientPlan> {
        let logical = &*self.0;
        let (statement, select) = (&logical.statement, &logical.statement.select);
        logical.check_service_rules()?;
        if logical.text.is_empty() {
            return Err(Error::unsupported(
                "a client plan needs the query's SQL text",
            ));
        }
        let rewriter = Rewriter { logical, select };
        if let Some(outer) = &logical.outer {
            return super::distinct_count::plan(&rewriter, outer);
        }
        let given: BTreeMap<_, _> = parameters.into_iter().collect();
        let parameters = self
            .parameter_names()
            .map(|name| (name, given.get(name).cloned().unwrap_or_default()));
        let mut evaluator = self.bind(parameters, Context::new(0, 0))?;
        let window = Window::of(&mut evaluator)?;
        let has_offset = statement.offset_limit.is_some();
        #[cfg(feature = "search")]
        if let Some(ranking) = statement.ranking.as_ref().filter(|_| statement.has_rank) {
            return super::hybrid::plan(&rewriter, ranking, &mut evaluator);
        }
        let mut plan = ClientPlan {
            distinct_type: match select.distinct {
                false => DistinctType::None,
                true if matches!(logical.duplicates(), Duplicates::Adjacent { .. }) => {
                    DistinctType::Ordered
                }
                true => DistinctType::Unordered,
            },
            top: window.take.filter(|_| !has_offset),
            offset: has_offset.then_some(window.skip),
            limit: window.take.filter(|_| has_offset),
            order_by: logical.directions().collect(),
            order_by_expressions: match &statement.ranking {
                Some(ranking) => (ranking.scores.iter().map(|call| rewriter.score(call)))
                    .collect::<Result<_>>()?,
                None => rewriter.texts(statement.order_by.iter().map(|term| &term.0))?,
            },
            is_non_streaming: statement.ranking.is_some(),
            group_by_expressions: rewriter.texts(&select.group_by)?,
            has_select_value: select.form == Form::Value,
            ..ClientPlan::default()
        };
        plan.rewritten_query = if select.is_grouped() {
            rewriter.grouped(&mut plan)?
        } else if logical.shape() == Shape::Sort {
            rewriter.ordered(&plan, window)?
        } else if has_offset {
            rewriter.unordered(window)?
        } else {
            String::new()
        };
        plan.features = features(select, &plan);
        Ok(plan)
    }
}

fn features(select: &Select, plan: &ClientPlan) -> Vec<Feature> {
    let uses = |wanted| {
        select
            .aggregates
            .iter()
            .any(|(aggregate, _)| *aggregate == wanted)
    };
    let aggregates = select.aggregates.len();
    let needs = [
        (Feature::Aggregate, aggregates > 0),
        (Feature::CountIf, uses(Aggregate::CountIf)),
        (Feature::Distinct, select.distinct),
        (Feature::GroupBy, !select.group_by.is_empty()),
        (
            Feature::ListAndSetAggregate,
            uses(Aggregate::MakeList) || uses(Aggregate::MakeSet),
        ),
        (Feature::MultipleAggregates, aggregates > 1),
        (Feature::MultipleOrderBy, plan.order_by.len() > 1),
        (
            Feature::NonValueAggregate,
            aggregates > 0 && !plan.has_select_value,
        ),
        (Feature::NonStreamingOrderBy, plan.is_non_streaming),
        (Feature::OffsetAndLimit, plan.offset.is_some()),
        (Feature::OrderBy, plan.order_by.len() == 1),
        (Feature::Top, plan.top.is_some()),
    ];
    needs
        .into_iter()
        .filter_map(|(feature, needed)| needed.then_some(feature))
        .collect()
}

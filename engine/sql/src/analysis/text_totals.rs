//! Aggregates that are BM25's statistics, which a client asks each range for before it ranks.

use std::sync::Arc;

use lumbung_search::text::Statistics;

use crate::aggregate::{Accumulator, Aggregate};
use crate::error::{Error, Result};
use crate::eval::{Evaluator, TextQuery};
use crate::functions::Search;
use crate::partial::PartialAggregate;
use crate::plan::Shape;
use crate::syntax::tree::{Expr, Kind};

/// The aggregates of a query without WHERE, JOIN or GROUP BY, if a full-text index holds them all.
#[derive(Clone, Debug, PartialEq)]
pub struct TextTotals {
    /// One for each path, with the terms of all its totals.
    queries: Vec<TextQuery>,
    totals: Vec<Total>,
}

/// Each has the numbers of its query and of its term there.
#[derive(Clone, Debug, PartialEq)]
enum Total {
    /// `COUNT(1)`.
    Items,
    /// `SUM(_FullTextWordCount(path))`.
    Words { query: usize },
    /// `COUNTIF(FullTextContains(path, term))`.
    Hits { query: usize, term: usize },
}

impl TextTotals {
    pub(super) fn of(evaluator: &mut Evaluator<'_>) -> Option<Self> {
        let (plan, select) = (evaluator.plan, &evaluator.plan.statement.select);
        let takes_all =
            select.filter.is_none() && select.sources.is_empty() && select.group_by.is_empty();
        if plan.shape() != Shape::Aggregate || !takes_all {
            return None;
        }
        let mut queries = Vec::new();
        let totals = (select.aggregates.iter())
            .map(|(aggregate, input)| Total::of(*aggregate, input, &mut queries, evaluator));
        let totals = totals.collect::<Option<_>>()?;
        (!queries.is_empty()).then_some(Self { queries, totals })
    }

    /// Those whose statistics are needed.
    pub fn queries(&self) -> impl Iterator<Item = &TextQuery> {
        self.queries.iter()
    }

    /// The aggregates, given the statistics of each of the [queries](Self::queries).
    pub fn aggregate(&self, statistics: &[Statistics]) -> Result<PartialAggregate> {
        let accumulators = self.totals.iter().map(|total| match *total {
            Total::Items => Some(Accumulator::Count(statistics.first()?.documents)),
            Total::Hits { query, term } => Some(Accumulator::CountIf(
                *statistics.get(query)?.hits.get(term)?,
            )),
            Total::Words { query } => {
                let mut sum = Accumulator::new(Aggregate::Sum);
                sum.add(statistics.get(query)?.words.into());
                Some(sum)
            }
        });
        let accumulators = accumulators.collect::<Option<Vec<_>>>();
        let mut partial = PartialAggregate::default();
        partial.push(
            [],
            accumulators.ok_or_else(|| Error::internal("a total lacks its statistics"))?,
        );
        Ok(partial)
    }
}

impl Total {
    fn of(
        aggregate: Aggregate,
        input: &Expr,
        queries: &mut Vec<TextQuery>,
        evaluator: &mut Evaluator<'_>,
    ) -> Option<Self> {
        match (aggregate, &input.kind, input.search()) {
            (Aggregate::Count, Kind::Literal(value), _) if value.is_defined() => Some(Self::Items),
            (Aggregate::Sum, _, Some((Search::WordCount, [text]))) => {
                let (query, _) = merge(evaluator.text_query(text, &[]).ok()?, queries);
                Some(Self::Words { query })
            }
            (Aggregate::CountIf, _, Some((Search::ContainsAll, [text, term])))
                if !term.varies() =>
            {
                let own = evaluator.text_query(text, std::slice::from_ref(term)).ok();
                let (query, term) = merge(own.filter(|own| own.terms.len() == 1)?, queries);
                Some(Self::Hits { query, term })
            }
            _ => None,
        }
    }
}

/// Adds `new` to the query of its path. Returns that query's number, and where the new terms begin.
fn merge(new: TextQuery, queries: &mut Vec<TextQuery>) -> (usize, usize) {
    let mut known = queries.iter_mut().enumerate();
    let Some((number, query)) = known.find(|(_, query)| query.path == new.path) else {
        queries.push(new);
        return (queries.len() - 1, 0);
    };
    let first = query.terms.len();
    Arc::make_mut(&mut query.terms).extend_from_slice(&new.terms);
    (number, first)
}

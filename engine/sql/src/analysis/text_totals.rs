//! Aggregates that are BM25's statistics, which a client asks each range for before it ranks.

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
pub struct TextTotals(Vec<Total>);

#[derive(Clone, Debug, PartialEq)]
enum Total {
    /// `COUNT(1)`.
    Items,
    /// `SUM(_FullTextWordCount(path))`.
    Words(TextQuery),
    /// `COUNTIF(FullTextContains(path, term))`.
    Hits(TextQuery),
}

impl TextTotals {
    pub(super) fn of(evaluator: &mut Evaluator<'_>) -> Option<Self> {
        let (plan, select) = (evaluator.plan, &evaluator.plan.statement.select);
        let takes_all =
            select.filter.is_none() && select.sources.is_empty() && select.group_by.is_empty();
        if plan.shape() != Shape::Aggregate || !takes_all {
            return None;
        }
        let totals = (select.aggregates.iter())
            .map(|(aggregate, input)| Total::of(*aggregate, input, evaluator));
        let totals = Self(totals.collect::<Option<_>>()?);
        let has_text = totals.queries().next().is_some();
        has_text.then_some(totals)
    }

    /// Those whose statistics are needed.
    pub fn queries(&self) -> impl Iterator<Item = &TextQuery> {
        self.0.iter().filter_map(|total| match total {
            Total::Items => None,
            Total::Words(query) | Total::Hits(query) => Some(query),
        })
    }

    /// The aggregates, given the statistics of each of the [queries](Self::queries).
    pub fn aggregate(&self, statistics: &[Statistics]) -> Result<PartialAggregate> {
        let mut rest = statistics.iter();
        let accumulators = self.0.iter().map(|total| match total {
            Total::Items => Some(Accumulator::Count(statistics.first()?.documents)),
            Total::Hits(_) => Some(Accumulator::CountIf(*rest.next()?.hits.first()?)),
            Total::Words(_) => {
                let mut sum = Accumulator::new(Aggregate::Sum);
                sum.add(rest.next()?.words.into());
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
    fn of(aggregate: Aggregate, input: &Expr, evaluator: &mut Evaluator<'_>) -> Option<Self> {
        match (aggregate, &input.kind, input.search()) {
            (Aggregate::Count, Kind::Literal(value), _) if value.is_defined() => Some(Self::Items),
            (Aggregate::Sum, _, Some((Search::WordCount, [text]))) => {
                evaluator.text_query(text, &[]).ok().map(Self::Words)
            }
            (Aggregate::CountIf, _, Some((Search::ContainsAll, [text, term])))
                if !term.varies() =>
            {
                let query = evaluator
                    .text_query(text, std::slice::from_ref(term))
                    .ok()?;
                (query.terms.len() == 1).then_some(Self::Hits(query))
            }
            _ => None,
        }
    }
}

//! What the analysis of a query gives.

use lumbung_json::{Direction, Path};

use super::conditions::Analyzer;
use super::filter::{Bound, Filter};
#[cfg(feature = "search")]
use super::text_totals::TextTotals;
use crate::error::{Error, Result};
use crate::eval::Evaluator;
use crate::item::NO_ITEM;
use crate::pipeline::Window;
use crate::plan::Shape;
use crate::syntax::tree::Expr;

/// What a planner needs to choose partitions and indexes.
///
/// ```
/// use lumbung_sql::{Analysis, Comparison, Context, Filter, Query, Step};
///
/// let query = Query::prepare("SELECT VALUE COUNT(1) FROM c WHERE c.age >= @least")?;
/// let analysis = Analysis::of(&mut query.bind([("@least", 18.into())], Context::new(0, 0))?)?;
/// let (path, comparison) = (vec![Step::Member("age".into())], Comparison::GreaterOrEqual);
/// assert_eq!(analysis.filter, Filter::Compare { path, comparison, value: 18.into() });
/// assert!(analysis.filter_is_exact && analysis.counts_items);
/// # Ok::<(), lumbung_sql::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Analysis {
    /// What every item that contributes to the result satisfies.
    pub filter: Filter,
    /// Whether every item that satisfies the filter also passes FROM and WHERE. It may still
    /// give no row, if its `SELECT VALUE` is undefined, or several, through a JOIN.
    pub filter_is_exact: bool,
    /// The ORDER BY terms, if each is a path of the item. All rows of an item have the same values for them.
    pub order_by: Vec<(Path, Direction)>,
    /// Whether the result depends only on how many items pass WHERE, as with `COUNT(1)`. A scan
    /// may then give [counts](crate::PartialAggregate::of_count) in place of items.
    pub counts_items: bool,
    /// How the result combines items, if it needs all of them and threads can share the work.
    pub combination: Option<Combination>,
    /// TOP, or OFFSET and LIMIT.
    pub window: Window,
    /// Whether it is a search, which asks its scan for the best items and not for batches.
    pub is_search: bool,
    /// Its aggregates, if the statistics of texts are all that they need.
    #[cfg(feature = "search")]
    pub text_totals: Option<TextTotals>,
}

/// A way to combine items that lets a scan do most of the work, and in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combination {
    /// Aggregates or GROUP BY. A scan may give [partial aggregates](crate::PartialAggregate).
    Groups,
    /// DISTINCT, without ORDER BY or a window. A scan may leave out an item that only repeats the
    /// results of earlier ones.
    Distinct,
}

impl Analysis {
    /// Whether the scan may be asked for the statistics of its scope, which no filter narrows.
    pub fn needs_whole_scope(&self) -> bool {
        #[cfg(feature = "search")]
        if self.text_totals.is_some() {
            return true;
        }
        self.is_search
    }

    /// Analyses a query with the evaluator's parameters and time.
    pub fn of(evaluator: &mut Evaluator<'_>) -> Result<Self> {
        let plan = evaluator.plan;
        evaluator.start_item(NO_ITEM)?;
        let window = Window::of(evaluator)?;
        let mut analyzer = Analyzer::new(evaluator);
        let terms = plan
            .statement
            .order_by
            .iter()
            .filter(|_| plan.sorts_by_paths());
        let order_by = terms.map(|(expr, direction)| {
            let message = "a key in an ORDER BY path must be a string or an array position";
            let path = analyzer
                .path(expr)
                .ok_or_else(|| plan.blame(expr, Error::invalid(message)))?;
            Ok((path, *direction))
        });
        let order_by = order_by.collect::<Result<_>>()?;
        let mut bound = analyzer.has_rows(&plan.statement.select);
        // A scan that skips for an OFFSET must not count the items that give no result.
        if let Some(path) = plan.path_needed_for_result().filter(|_| window.skip > 0) {
            bound = Bound::all([bound, Bound::exact(Filter::Defined(path))]);
        }
        analyzer.finish()?;
        let mut calls = plan.statement.select.aggregates.iter();
        let combination = match plan.shape() {
            Shape::Aggregate if !calls.any(|call| call.0.depends_on_order()) => {
                Some(Combination::Groups)
            }
            Shape::Project if plan.is_distinct() && window.take.is_none() => {
                Some(Combination::Distinct)
            }
            _ => None,
        };
        Ok(Self {
            combination: combination.filter(|_| plan.is_repeatable()),
            filter: bound.filter,
            filter_is_exact: bound.exact,
            order_by,
            counts_items: plan.counts_items(),
            window,
            is_search: plan.statement.ranking.is_some(),
            #[cfg(feature = "search")]
            text_totals: TextTotals::of(evaluator),
        })
    }
}

/// Whether `condition` is true for every item that meets all of `filters`, as far as that is plain.
pub(crate) fn follows_from(
    condition: &Expr,
    filters: &[Filter],
    evaluator: &mut Evaluator<'_>,
) -> Result<bool> {
    evaluator.poll()?;
    let mut analyzer = Analyzer::new(evaluator);
    let bound = analyzer.condition(condition, true);
    analyzer.finish()?;
    Ok(bound.exact
        && match &bound.filter {
            Filter::All => true,
            Filter::And(parts) => parts.iter().all(|part| filters.contains(part)),
            part => filters.contains(part),
        })
}

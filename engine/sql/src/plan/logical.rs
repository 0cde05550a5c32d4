//! The plan itself, and what follows from its structure.

use std::mem;
use std::sync::Arc;

use lumbung_json::{Direction, Path};

use super::order::{attach_terms, is_item_path};
use super::ranking::take_ranking;
use super::resolve::resolve;
use crate::aggregate::Aggregate;
use crate::digest::digest;
use crate::error::{Error, ErrorKind, Result};
use crate::functions::Search;
use crate::item::{ItemPath, MemberNumbers};
use crate::syntax::tree::{Expr, Kind, Select, Statement};
use crate::syntax::{Entry, parse};

/// A resolved query. Its parameters are not yet bound.
#[derive(Debug)]
pub(crate) struct LogicalPlan {
    /// Empty if the plan was built without SQL.
    pub(crate) text: Box<str>,
    /// Tells this query from others.
    pub(crate) digest: u128,
    /// Its `select` is the one that items are fed to.
    pub(crate) statement: Statement,
    /// The rest of a query whose FROM is a subquery that groups the whole container.
    pub(crate) outer: Option<Select>,
    pub(crate) paths: Vec<ItemPath>,
    pub(crate) members: MemberNumbers,
    /// What the outermost SELECT calls the item or, failing that, its first source.
    pub(crate) alias: Option<Arc<str>>,
}

/// How items become results, before DISTINCT and the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// The query reads no items.
    Constant,
    /// Each item gives its own results, in the order of the scan.
    Project,
    /// The same, in the order of an ORDER BY.
    Sort,
    /// The query has aggregates or GROUP BY, or selects from a subquery that has those or DISTINCT.
    Aggregate,
}

/// Where, in the order of its ORDER BY, the equal results of a DISTINCT can lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Duplicates {
    /// Results are equal exactly if they tie in this many leading terms.
    Adjacent { terms: usize },
    /// The result identifies its item, so only a JOIN can repeat it.
    WithinItem,
    /// Equal results tie in all terms, but so may others.
    WithinTies,
    /// Anywhere: the query is sorted by something that it does not select.
    Scattered,
}

impl LogicalPlan {
    pub(crate) fn parse(text: &str, entry: Entry) -> Result<Self> {
        Self::new(parse(text, entry)?, text, digest(text))
    }

    pub(super) fn new(mut statement: Statement, text: &str, digest: u128) -> Result<Self> {
        let mut sources = statement.select.sources.iter();
        let alias = sources.find_map(|source| source.alias.clone());
        let (paths, members) = resolve(text, &mut statement)?;
        take_ranking(text, &mut statement)?;
        if statement.select.is_grouped() && statement.select.group_by.is_empty() {
            // Without GROUP BY there is one row, which needs no sorting.
            statement.order_by.clear();
        }
        let inner = take_grouping_source(&mut statement.select);
        let outer = inner.map(|inner| mem::replace(&mut statement.select, inner));
        if outer.is_some() && statement.ranking.is_some() {
            return Err(Error::invalid(
                "a search sorts items, so its FROM cannot group them",
            ));
        }
        let mut plan = Self {
            text: text.into(),
            digest,
            statement,
            outer,
            paths,
            members,
            alias,
        };
        if plan.sorts_results() {
            let outermost = plan.outer.as_mut().unwrap_or(&mut plan.statement.select);
            let terms = Vec::from_iter(plan.statement.order_by.iter().map(|term| &term.0));
            attach_terms(text, outermost, &terms)?;
        }
        Ok(plan)
    }

    /// Fails if Cosmos DB would refuse the query.
    pub(crate) fn check_service_rules(&self) -> Result<()> {
        let refusal =
            (self.statement.order_refusal.as_ref()).or(self.statement.indexer_refusal.as_ref());
        refusal.cloned().map_or(Ok(()), Err)
    }

    /// Whether it has an ORDER BY of results that no single item gives. Each then holds the values
    /// of its terms.
    pub(crate) fn sorts_results(&self) -> bool {
        !self.statement.order_by.is_empty() && self.shape() != Shape::Sort
    }

    #[cfg(feature = "search")]
    /// Whether its one score is a call with these arguments.
    pub(crate) fn is_ranked_by(&self, arguments: &[Expr]) -> bool {
        let ranking = self.statement.ranking.as_ref();
        matches!(ranking.map(|ranking| ranking.scores.as_slice()), Some([score])
            if score.search().is_some_and(|(function, own)| function != Search::Bm25 && own == arguments))
    }

    /// Whether it ranks by a score that writes to other items change, as they do BM25 and a fusion.
    pub(crate) fn has_relative_score(&self) -> bool {
        self.statement
            .ranking
            .as_ref()
            .is_some_and(|ranking| match ranking.scores.as_slice() {
                [score] => matches!(score.search(), Some((Search::Bm25, _))),
                _ => true,
            })
    }

    /// Whether it sorts items by their paths alone, as an index can.
    pub(crate) fn sorts_by_paths(&self) -> bool {
        let mut terms = self.statement.order_by.iter();
        self.shape() == Shape::Sort && terms.all(|(term, _)| is_item_path(term))
    }

    /// Whether `RAND` or the current time can go into the values that it sorts by.
    pub(crate) fn has_volatile_order(&self) -> bool {
        let selects = [&self.statement.select].into_iter().chain(&self.outer);
        let mut inputs = selects.flat_map(|select| {
            let sources = select.sources.iter().map(|source| &source.expr);
            let inputs = select.aggregates.iter().map(|(_, input)| input);
            let output = self.sorts_results().then_some(&select.output);
            sources.chain(inputs).chain(output)
        });
        let mut terms = self.statement.order_by.iter().map(|term| &term.0);
        terms.any(is_volatile)
            || (!self.statement.order_by.is_empty()
                && !self.sorts_by_paths()
                && inputs.any(is_volatile))
    }

    pub(crate) fn shape(&self) -> Shape {
        let select = &self.statement.select;
        if !select.reads_items {
            Shape::Constant
        } else if select.is_grouped() {
            Shape::Aggregate
        } else if self.statement.order_by.is_empty() {
            Shape::Project
        } else {
            Shape::Sort
        }
    }

    /// The SELECT whose results are the query's.
    pub(crate) fn outermost(&self) -> &Select {
        self.outer.as_ref().unwrap_or(&self.statement.select)
    }

    pub(crate) fn is_distinct(&self) -> bool {
        self.outermost().distinct
    }

    pub(crate) fn directions(&self) -> impl Iterator<Item = Direction> {
        self.statement.order_by.iter().map(|term| term.1)
    }

    /// Whether each item that passes WHERE is one result, as it is.
    pub(crate) fn returns_items(&self) -> bool {
        let select = &self.statement.select;
        select.output.kind == Kind::Item && select.sources.is_empty() && !select.distinct
    }

    /// Whether the query is sorted, and each item that meets the [filter](crate::Analysis::filter)
    /// of an OFFSET gives exactly one result if it passes WHERE.
    pub(crate) fn can_skip_items(&self) -> bool {
        let select = &self.statement.select;
        self.sorts_by_paths()
            && select.sources.is_empty()
            && !select.distinct
            && matches!(
                select.output.kind,
                Kind::Item | Kind::Object(_) | Kind::Array(_) | Kind::Path(_)
            )
    }

    /// For such a query: the path of its `SELECT VALUE`, unless every item has a value there.
    pub(crate) fn path_needed_for_result(&self) -> Option<Path> {
        let path = self.path_of(&self.statement.select.output)?;
        (self.can_skip_items() && path != ["id".into()]).then_some(path)
    }

    /// Whether the results depend only on how many items pass WHERE, as with `COUNT(1)`.
    pub(crate) fn counts_items(&self) -> bool {
        let select = &self.statement.select;
        self.shape() == Shape::Aggregate
            && select.sources.is_empty()
            && select.group_by.is_empty()
            && select.aggregates.iter().all(|(aggregate, input)| {
                *aggregate == Aggregate::Count && input.kind.is_defined_literal()
            })
    }

    /// Whether each result belongs to one group, so that its GROUP BY values identify it.
    pub(crate) fn has_result_per_group(&self) -> bool {
        self.shape() == Shape::Aggregate && self.outer.is_none() && !self.is_distinct()
    }

    /// A path at which all items that share a result have equal values: the first GROUP BY term,
    /// or the first path that an unordered DISTINCT selects.
    pub(crate) fn grouping_path(&self) -> Option<Path> {
        if self.has_result_per_group() {
            return self.path_of(self.statement.select.group_by.first()?);
        }
        let path = self
            .columns()
            .into_iter()
            .find_map(|expr| self.path_of(expr));
        path.filter(|_| self.shape() == Shape::Project && self.is_distinct())
    }

    /// For a DISTINCT with an ORDER BY.
    pub(crate) fn duplicates(&self) -> Duplicates {
        let columns = self.columns();
        let sorted = Vec::from_iter(self.statement.order_by.iter().map(|term| &term.0));
        let leading = sorted.get(..columns.len()).unwrap_or(&sorted);
        let is_selected = |term: &&Expr| {
            let encloses = |column| Some(self.path_of(term)?.starts_with(&self.path_of(column)?));
            (columns.iter()).any(|column| column == term || encloses(column) == Some(true))
        };
        let identifies_item = |column: &&Expr| match column.kind {
            Kind::Item | Kind::DocumentId(_) => true,
            Kind::Path(number) => (self.paths.get(number))
                .is_some_and(|path| &*path.member == "_rid" && path.rest.is_empty()),
            _ => false,
        };
        if !leading.is_empty()
            && leading.iter().all(|term| columns.contains(term))
            && columns.iter().all(|column| leading.contains(column))
        {
            Duplicates::Adjacent {
                terms: leading.len(),
            }
        } else if columns.iter().any(identifies_item) && self.sorts_by_paths() {
            Duplicates::WithinItem
        } else if sorted.iter().all(is_selected) {
            Duplicates::WithinTies
        } else {
            Duplicates::Scattered
        }
    }

    /// Whether a JOIN goes through array elements that are the same whenever the item is.
    pub(crate) fn has_stable_join(&self) -> bool {
        let mut sources = self.statement.select.sources.iter();
        sources.clone().any(|source| source.each)
            && !sources.any(|source| is_volatile(&source.expr))
    }

    /// Whether `RAND` or the current time goes into what identifies a group or a distinct result.
    pub(crate) fn has_volatile_identity(&self) -> bool {
        let mut selects = [&self.statement.select].into_iter().chain(&self.outer);
        selects.any(|select| {
            let sources = select.sources.iter().map(|source| &source.expr);
            let inputs = select.aggregates.iter().map(|(_, input)| input);
            let results = (inputs.chain([&select.output])).filter(|_| !self.has_result_per_group());
            (sources.chain(&select.group_by).chain(results)).any(is_volatile)
        })
    }

    /// Whether the SELECT that reads items calls neither `RAND` nor a user-defined function.
    pub(crate) fn is_repeatable(&self) -> bool {
        let mut exprs = self.statement.select.exprs();
        self.statement.udfs.is_empty() && !exprs.any(|expr| expr.find(&Kind::is_random).is_some())
    }

    /// Whether the same items always give the same results.
    pub(crate) fn is_deterministic(&self) -> bool {
        let selects = [&self.statement.select].into_iter().chain(&self.outer);
        let expressions = selects.flat_map(Select::exprs);
        let terms = self.statement.order_by.iter().map(|term| &term.0);
        self.statement.udfs.is_empty() && !expressions.chain(terms).any(is_volatile)
    }

    /// The columns of a result, or its one value.
    pub(crate) fn columns(&self) -> Vec<&Expr> {
        self.statement.select.columns()
    }

    /// The item's path that an expression is, if it is one.
    pub(crate) fn path_of(&self, expr: &Expr) -> Option<Path> {
        match expr.kind {
            Kind::Path(number) => self.paths.get(number).map(ItemPath::steps),
            _ => None,
        }
    }

    /// Points an error at an expression in the text.
    pub(crate) fn blame(&self, expr: &Expr, error: Error) -> Error {
        error.at(&self.text, expr.span.start)
    }

    /// The same, unless the call was only interrupted.
    pub(crate) fn blame_call(&self, call: &Expr, error: Error) -> Error {
        match error.kind() {
            ErrorKind::Interrupted => error,
            _ => self.blame(call, error),
        }
    }
}

fn is_volatile(expr: &Expr) -> bool {
    let is_call = |kind: &Kind| matches!(kind, Kind::Call(call, _) if call.is_volatile());
    expr.find(&is_call).is_some()
}

/// Cuts out the innermost subquery in FROM that combines the rows of different items.
fn take_grouping_source(select: &mut Select) -> Option<Select> {
    let source = &mut select.sources.first_mut()?.expr;
    let Kind::Subquery(_, inner) = &mut source.kind else {
        return None;
    };
    if !inner.reads_items {
        return None;
    }
    if let Some(deeper) = take_grouping_source(inner) {
        return Some(deeper);
    }
    if !inner.combines_rows() {
        return None;
    }
    let mut inner = mem::take(&mut **inner);
    source.kind = Kind::Collected;
    if !inner.is_grouped() {
        // DISTINCT is grouping by the whole row.
        let key = Expr {
            kind: Kind::Grouped {
                level: inner.level,
                index: 0,
            },
            span: inner.output.span,
        };
        inner.group_by.push(mem::replace(&mut inner.output, key));
    }
    Some(inner)
}

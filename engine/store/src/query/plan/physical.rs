//! Puts the key ranges, the indexes and the access path together.

use lumbung_index::inverted::Policy;
use lumbung_lsm::KeyRange;
use lumbung_sql::{Analysis, Combination, Direction, Evaluator, ScanRequest, ScanStart, Step};

use super::indexes::{IndexOrder, Indexes, ScopeFilter};
use super::lookups::path_of;
use super::route;
use crate::error::{Error, ErrorDetail, Result};
use crate::item::Item;
use crate::query::view::View;
use crate::read::Bounds;

/// What one execution reads. It does not change while the query runs.
pub(in crate::query) struct Plan<'a> {
    pub(in crate::query) view: View<'a>,
    /// In order and disjoint.
    pub(in crate::query) ranges: Vec<KeyRange>,
    pub(in crate::query) indexes: Indexes,
}

/// How the items that meet the indexed part of the filter are found.
pub(in crate::query) enum AccessPath {
    /// In key order: by an index scan or, where no part of the filter is indexed, a full scan.
    KeyOrder,
    /// By an ordered index scan, in the order that the query sorts or groups by.
    IndexOrder(Box<IndexOrder>),
    /// The same, but leaving out those that only repeat a result of the DISTINCT.
    Distinct,
    /// They are ranked by a score, and only the best are read.
    Search,
    /// They are not read, since the statistics of their texts are all that the query sums.
    #[cfg(feature = "search")]
    TextTotals(lumbung_sql::TextTotals),
    /// They are aggregated source by source, from columns where possible.
    Aggregate {
        /// Whether the index alone tells how many there are, and the query needs no more.
        only_counts: bool,
    },
}

impl<'a> Plan<'a> {
    pub(in crate::query) fn choose(
        mut view: View<'a>,
        analysis: &Analysis,
        request: &ScanRequest,
    ) -> (Self, AccessPath) {
        let scope_filter = scope_filter(&mut view, analysis);
        let definition = view.snapshot.definition();
        let preferred = (request.preferred_order.clone()).map(|path| (path, Direction::Ascending));
        let order_by = match &preferred {
            // A transaction's own writes are in no index, so an ordered index scan would miss them.
            _ if !view.staged.is_empty() => &[],
            Some(term) => std::slice::from_ref(term),
            None => analysis.order_by.as_slice(),
        };
        let (indexes, order) = Indexes::choose(analysis, order_by, &scope_filter, definition);
        let only_counts =
            analysis.counts_items && indexes.is_exact && !definition.policy.indexes_nothing();
        let access_path = match (order, analysis.combination) {
            _ if analysis.is_search => AccessPath::Search,
            #[cfg(feature = "search")]
            _ if let Some(totals) = &analysis.text_totals => AccessPath::TextTotals(totals.clone()),
            (Some(order), _) => AccessPath::IndexOrder(Box::new(order)),
            (None, Some(Combination::Distinct)) if view.staged.is_empty() => AccessPath::Distinct,
            (None, way) if only_counts || way == Some(Combination::Groups) => {
                AccessPath::Aggregate { only_counts }
            }
            (None, _) => AccessPath::KeyOrder,
        };
        let mut scope = view.scope.range.clone();
        if let Some(ScanStart::Key(key)) = &request.start {
            scope.start = scope.start.max(key.to_vec());
        }
        let ranges = route::ranges(&analysis.filter, &scope, definition);
        (
            Self {
                view,
                ranges,
                indexes,
            },
            access_path,
        )
    }

    /// Whether the item meets the indexed part of the filter, where the index leaves that open.
    pub(in crate::query) fn recheck(
        &self,
        item: &Item,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<bool> {
        for part in &self.indexes.filter {
            if !part.matches(evaluator, &item.borrowed())? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Lets a scope use indexes as the same key in WHERE would.
///
/// Only a row's key tells whether it has a prefix's values. So where the index can spare reading
/// items, it takes that test over from the view.
fn scope_filter(view: &mut View<'_>, analysis: &Analysis) -> ScopeFilter {
    let definition = view.snapshot.definition();
    let may_spare_items = (analysis.combination.is_some() || analysis.window.skip > 0)
        && !analysis.needs_whole_scope();
    let is_wanted = may_spare_items || !definition.policy.composites().is_empty();
    let Some(key) = view.scope.key.as_ref().filter(|_| is_wanted) else {
        return ScopeFilter::default();
    };
    let equalities = route::equalities(key, definition);
    let is_covered = |part| path_of(part).is_some_and(|path| definition.policy.covers(path));
    let is_left_to_index = may_spare_items
        && key.values().len() < definition.schema.partition_paths().len()
        && equalities.len() == key.values().len()
        && equalities.iter().all(is_covered);
    if is_left_to_index {
        view.scope = Bounds::of_range(view.scope.range.clone());
    }
    ScopeFilter {
        equalities,
        is_enforced: !is_left_to_index,
    }
}

/// Refuses, as Cosmos DB does, an ORDER BY that has no index of its own.
pub(in crate::query) fn check_order_is_indexed(
    order_by: &[(Vec<Step>, Direction)],
    policy: &Policy,
) -> Result<()> {
    match order_by {
        order if order.is_empty() || policy.serves_order_by(order) => Ok(()),
        [(path, _)] => Err(Error::invalid(format!(
            "the index path {} of the ORDER BY item is excluded; include it in the indexing policy",
            lumbung_json::display_path(path)
        ))
        .with_detail(ErrorDetail::OrderByPathExcluded)),
        _ => Err(Error::invalid(
            "the ORDER BY has no composite index to be served from; add one with the same paths, \
             and with directions that are all the same or all reversed",
        )
        .with_detail(ErrorDetail::OrderByNeedsCompositeIndex)),
    }
}

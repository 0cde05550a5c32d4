//! The scan that the pipeline sees, whatever the access path.

use lumbung_lsm::Definition;
#[cfg(feature = "search")]
use lumbung_search::text::Statistics;
use lumbung_sql::{Batch, Evaluator, Scan, ScanRequest};
#[cfg(feature = "search")]
use lumbung_sql::{Offer, Score, TextQuery, TextTotals};

use super::columns::AggregateScan;
use super::key_order::KeyOrderScan;
use super::ordered::OrderedIndexScan;
#[cfg(feature = "search")]
use super::search::{TextLookups, offer_best};
use crate::charge::Charge;
use crate::error::{Error, Result};
use crate::item::Item;
use crate::query::metrics::ScanStats;
use crate::query::plan::{AccessPath, Plan};
use crate::units::cost;

/// Gives the items that meet the indexed part of a plan's filter. It reads nothing until it is
/// asked for a batch.
pub(in crate::query) struct ContainerScan<'a> {
    pub(in crate::query) plan: Plan<'a>,
    pub(in crate::query) stats: ScanStats,
    /// Until this time, none of the items that it has given expires.
    pub(in crate::query) expiry_micros: u64,
    cursor: Cursor,
    #[cfg(feature = "search")]
    text_lookups: TextLookups,
}

enum Cursor {
    KeyOrder(Box<KeyOrderScan>),
    IndexOrder(Box<OrderedIndexScan>),
    Aggregate(AggregateScan),
    /// Until they are given.
    #[cfg(feature = "search")]
    TextTotals(Option<TextTotals>),
    /// A search takes no batches.
    Search,
}

impl<'a> ContainerScan<'a> {
    pub(in crate::query) fn new(
        plan: Plan<'a>,
        access_path: AccessPath,
        request: ScanRequest,
    ) -> Self {
        let cursor = match access_path {
            AccessPath::KeyOrder | AccessPath::Distinct => {
                let is_distinct = matches!(access_path, AccessPath::Distinct);
                Cursor::KeyOrder(Box::new(KeyOrderScan::new(&plan, is_distinct, &request)))
            }
            AccessPath::IndexOrder(order) => {
                Cursor::IndexOrder(Box::new(OrderedIndexScan::new(*order, request)))
            }
            AccessPath::Search => Cursor::Search,
            #[cfg(feature = "search")]
            AccessPath::TextTotals(totals) => Cursor::TextTotals(Some(totals)),
            AccessPath::Aggregate { only_counts } => {
                Cursor::Aggregate(AggregateScan::new(only_counts))
            }
        };
        Self {
            plan,
            stats: ScanStats::default(),
            expiry_micros: u64::MAX,
            cursor,
            #[cfg(feature = "search")]
            text_lookups: TextLookups::default(),
        }
    }
}

impl Scan for ContainerScan<'_> {
    type Record = Item;
    type Error = Error;

    fn next_batch(
        &mut self,
        evaluator: &mut Evaluator<'_>,
        items_max: usize,
    ) -> Result<Option<Batch<Item>>> {
        let (plan, stats) = (&self.plan, &mut self.stats);
        let batch = match &mut self.cursor {
            Cursor::KeyOrder(scan) => scan.next_batch(items_max, plan, stats, evaluator),
            Cursor::IndexOrder(scan) => scan.next_batch(items_max, plan, stats, evaluator),
            Cursor::Aggregate(scan) => scan.next_batch(plan, stats, evaluator),
            #[cfg(feature = "search")]
            Cursor::TextTotals(totals) => totals.take().map_or(Ok(None), |totals| {
                let statistics = totals
                    .queries()
                    .map(|query| TextLookups::default().statistics(query, plan, stats, evaluator));
                let statistics = statistics.collect::<Result<Vec<_>>>()?;
                Ok(Some(Batch::Partial(totals.aggregate(&statistics)?)))
            }),
            Cursor::Search => Err(Error::internal("a search was asked for a batch")),
        }?;
        let definition = plan.view.snapshot.definition();
        if definition.can_expire() {
            let expiry_of = |item: &Item| definition.expiry_of(item.header.ttl, item.stamp());
            let first_expiry = match &batch {
                Some(Batch::Records { records, .. }) => records.iter().filter_map(expiry_of).min(),
                // Its items are not known.
                Some(_) => Some(0),
                None => None,
            };
            self.expiry_micros =
                first_expiry.map_or(self.expiry_micros, |at| at.min(self.expiry_micros));
        }
        Ok(batch)
    }

    fn skip(&mut self, evaluator: &mut Evaluator<'_>, items_max: u64) -> Result<u64> {
        let (Cursor::IndexOrder(scan), true) = (&mut self.cursor, self.plan.indexes.is_exact)
        else {
            return Ok(0);
        };
        let skipped = scan.skip(items_max, &self.plan, &mut self.stats, evaluator)?;
        self.stats.items_counted += skipped;
        Ok(skipped)
    }

    #[cfg(feature = "search")]
    fn text_statistics(
        &mut self,
        evaluator: &mut Evaluator<'_>,
        query: &TextQuery,
    ) -> Result<Statistics> {
        self.text_lookups
            .statistics(query, &self.plan, &mut self.stats, evaluator)
    }

    #[cfg(feature = "search")]
    fn search(
        &mut self,
        evaluator: &mut Evaluator<'_>,
        score: &Score,
        count: Option<u64>,
        offer: &mut Offer<'_, Item>,
    ) -> Result<()> {
        if self.plan.view.snapshot.definition().can_expire() {
            // Items that it does not give go into the scores too.
            self.expiry_micros = 0;
        }
        offer_best(
            score,
            count,
            &self.text_lookups,
            &self.plan,
            &mut self.stats,
            evaluator,
            offer,
        )
    }

    fn is_exact(&self) -> bool {
        self.plan.indexes.is_exact
            || matches!(&self.cursor, Cursor::KeyOrder(scan) if scan.is_exact())
    }

    fn waive_charges(&mut self) {
        (self.stats.item_charge, self.stats.items_counted) = (Charge::ZERO, 0);
    }

    fn charge(&mut self, item: &Item) {
        self.stats.item_charge += match &mut self.cursor {
            Cursor::KeyOrder(scan) => scan.charge(item),
            _ => cost::item_in_page(item.body().len()),
        };
    }
}

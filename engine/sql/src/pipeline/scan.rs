//! The seam between storage and the operators: what a scan is asked for, and what it gives.

use bytes::Bytes;
use lumbung_json::{Path, Value};
#[cfg(feature = "search")]
use lumbung_search::text::Statistics;

use crate::error::{Error, Result};
use crate::eval::Evaluator;
#[cfg(feature = "search")]
use crate::eval::{Score, TextQuery};
use crate::item::Item;
use crate::partial::PartialAggregate;

/// The most records that an operator asks for at once.
const BATCH_RECORDS_MAX: usize = 256;

/// An item that a scan has read. It is cheap to clone, since operators keep some as results.
pub trait Record: Clone {
    /// Its properties.
    fn item(&self) -> impl Item;

    /// What the scan orders it by, unless it is asked for another order.
    fn key(&self) -> Bytes;

    /// A number that no other item has, and that breaks the ties of an ORDER BY.
    fn serial(&self) -> u64;

    /// About how much memory it keeps alive.
    fn memory_bytes(&self) -> usize;

    /// Appends it to `out`, or returns false if it must stay in memory.
    fn encode(&self, _out: &mut Vec<u8>) -> bool {
        false
    }

    /// Takes what [`encode`](Self::encode) wrote off the front of `input`.
    fn decode(_input: &mut &[u8]) -> Option<Self> {
        None
    }
}

/// Feeds a [`Pipeline`](crate::Pipeline) with every item that meets the query's
/// [filter](crate::Analysis::filter). It may give others too, since operators apply WHERE.
pub trait Scan {
    /// An item.
    type Record: Record;
    /// What can go wrong in the scan or in the query.
    type Error: From<Error>;

    /// The next batch, of at most `records_max` records, or `None` at the end.
    fn next_batch(
        &mut self,
        evaluator: &mut Evaluator<'_>,
        records_max: usize,
    ) -> std::result::Result<Option<Batch<Self::Record>>, Self::Error>;

    /// Before the first batch: passes over up to `records_max` of the first records that pass FROM
    /// and WHERE, in the order of the ORDER BY, and returns how many.
    fn skip(
        &mut self,
        _evaluator: &mut Evaluator<'_>,
        _records_max: u64,
    ) -> std::result::Result<u64, Self::Error> {
        Ok(0)
    }

    /// For a search: BM25's statistics of all items in scope, whatever WHERE says.
    #[cfg(feature = "search")]
    fn text_statistics(
        &mut self,
        _evaluator: &mut Evaluator<'_>,
        _query: &TextQuery,
    ) -> std::result::Result<Statistics, Self::Error> {
        Err(Error::unsupported("this scan cannot rank text").into())
    }

    /// For a search, in place of batches: offers items until the `count` best of those that are
    /// accepted are among them, or else all. Of equal scores, the higher serial is better.
    #[cfg(feature = "search")]
    fn search(
        &mut self,
        _evaluator: &mut Evaluator<'_>,
        _score: &Score,
        _count: Option<u64>,
        _offer: &mut Offer<'_, Self::Record>,
    ) -> std::result::Result<(), Self::Error> {
        Err(Error::unsupported("this scan cannot search").into())
    }

    /// Whether every record passes FROM and WHERE, so that whole items need not be parsed.
    fn is_exact(&self) -> bool;

    /// Called as an operator takes up a record. The rest of a batch may never be needed.
    fn charge(&mut self, record: &Self::Record);

    /// Called when it turns out that an earlier page has paid for all that was taken up so far.
    fn waive_charges(&mut self) {}
}

/// Takes an item of a search, with what is known of it. Says whether the item is accepted,
/// which needs a score and a row that passes WHERE.
#[cfg(feature = "search")]
pub type Offer<'o, R> = dyn FnMut(&mut Evaluator<'_>, R, Known) -> Result<bool> + 'o;

/// What an index has told of an item.
#[cfg(feature = "search")]
#[derive(Clone, Copy, Debug, Default)]
pub struct Known {
    /// Its score.
    pub score: Option<f64>,
    /// Whether it is sure to pass FROM and WHERE.
    pub passes: bool,
}

/// What a scan gives at one time.
pub enum Batch<R> {
    /// Some items, perhaps none.
    Records {
        /// In key order, unless the scan follows an index's order.
        records: Vec<R>,
        /// For a scan in an index's order: whether all later records sort after all so far. An
        /// operator can then give its results without waiting for the end of the scan.
        is_boundary: bool,
    },
    /// For a query with aggregates: what the scan has aggregated itself, in place of some items.
    Partial(PartialAggregate),
    /// Where that is [allowed](ScanRequest::takes_results): the results of the next items, in their
    /// place. They may be undefined, and the scan has paid for them.
    Results(Vec<Value>),
}

/// What a pipeline asks of its scan, beyond the [`Analysis`](crate::Analysis).
#[derive(Clone, Debug, Default)]
pub struct ScanRequest {
    /// The scan may leave out what lies before this.
    pub start: Option<ScanStart>,
    /// For a query without ORDER BY: a path whose ascending order would let it stop early.
    pub preferred_order: Option<Path>,
    /// Whether there may be no [boundary](Batch::Records) between records with equal sort values.
    pub keeps_ties_together: bool,
    /// Whether the scan may evaluate the select list itself: the query streams to its end, and has
    /// no JOIN, no DISTINCT and no order.
    pub takes_results: bool,
}

/// Where a scan resumes.
#[derive(Clone, Debug)]
pub enum ScanStart {
    /// At this key.
    Key(Bytes),
    /// In the requested order.
    Sorted {
        /// The values of the leading terms.
        values: Vec<Value>,
        /// The serial to begin at among the records with those values, or else all of them.
        serial: Option<u64>,
    },
}

impl<R> Batch<R> {
    /// The records and whether they end at a boundary, for an operator that takes nothing else.
    pub(super) fn into_records(self) -> Result<(Vec<R>, bool)> {
        match self {
            Self::Records {
                records,
                is_boundary,
            } => Ok((records, is_boundary)),
            Self::Results(_) => Err(Error::internal(
                "an operator that needs items was given results",
            )),
            Self::Partial(_) => Err(Error::internal("a query without aggregates was given some")),
        }
    }
}

/// How many records to ask for, so that none is read that `rows_needed` results do not take.
pub(super) fn batch_records(evaluator: &Evaluator<'_>, rows_needed: Option<u64>) -> usize {
    let has_join = !evaluator.plan.statement.select.sources.is_empty();
    match rows_needed {
        // One item can give any number of rows.
        Some(_) if has_join => 1,
        Some(rows) => rows.clamp(1, BATCH_RECORDS_MAX as u64) as usize,
        None => BATCH_RECORDS_MAX,
    }
}

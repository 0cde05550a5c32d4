//! Results as a stream, and as pages.

use std::collections::VecDeque;

use lumbung_sql::PageLimits;
use serde::de::DeserializeOwned;

use super::execution::Execution;
use super::metrics::QueryMetrics;
use super::row::Row;
use crate::charge::{Charge, Response};
use crate::error::Result;
use crate::read::PAGE_BYTES_MAX;

/// A stream works ahead by this many results at first, and by twice as many each time after.
const STRIDE_ROWS_MIN: usize = 128;
const STRIDE_ROWS_MAX: usize = 1024;

/// The results of a query, from the container as it was when the query began.
///
/// A [throttled](crate::ErrorKind::Throttled) step can be tried again. Any other error repeats, so
/// that no result is silently passed over.
pub struct Rows<'a> {
    execution: Execution<'a>,
    ready: VecDeque<Row>,
    stride_rows: usize,
    rows_returned: u64,
    /// Whether each stride must be within the throughput, and not only the first.
    admits_strides: bool,
    /// How the results end, once that is known.
    end: Option<Result<()>>,
}

impl<'a> Rows<'a> {
    pub(super) fn new(execution: Execution<'a>) -> Self {
        Self {
            execution,
            ready: VecDeque::new(),
            stride_rows: STRIDE_ROWS_MIN,
            rows_returned: 0,
            admits_strides: true,
            end: None,
        }
    }

    /// All results that are left, as values of any type.
    pub fn parse_all<T: DeserializeOwned>(&mut self) -> Result<Vec<T>> {
        self.map(|row| row?.parse()).collect()
    }

    /// What the query has cost so far.
    pub fn charge(&self) -> Charge {
        self.execution.charge()
    }

    /// What the query has done so far.
    pub fn metrics(&self) -> QueryMetrics {
        self.execution.metrics(self.rows_returned)
    }

    /// Does not work ahead of the first result, for a caller who wants no other.
    pub(crate) fn one_at_first(self) -> Self {
        Self {
            stride_rows: 1,
            ..self
        }
    }

    /// Is never throttled midway, as a page is not.
    pub(super) fn admitted_once(self) -> Self {
        Self {
            admits_strides: false,
            ..self
        }
    }

    /// Whether the next result is still to be computed.
    pub(super) fn must_work(&self) -> bool {
        self.ready.is_empty() && self.end.is_none()
    }

    fn work_ahead(&mut self) {
        let ended = self.execution.advance(|pipeline, scan, evaluator| {
            let mut bytes = 0;
            while self.ready.len() < self.stride_rows && bytes < PAGE_BYTES_MAX {
                let rows_wanted = self.stride_rows - self.ready.len();
                let Some(row) = pipeline.next(scan, evaluator, rows_wanted)? else {
                    return Ok(Some(()));
                };
                bytes += row.output.memory_bytes();
                self.ready.push_back(Row(row.output));
            }
            Ok(None)
        });
        self.end = ended.transpose();
        self.stride_rows = STRIDE_ROWS_MAX.min(2 * self.stride_rows);
    }
}

impl Iterator for Rows<'_> {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Result<Row>> {
        if self.must_work() {
            // The first stride was admitted when the query began.
            if self.stride_rows > STRIDE_ROWS_MIN
                && self.admits_strides
                && let Err(throttled) = self.execution.admit()
            {
                return Some(Err(throttled));
            }
            self.work_ahead();
        }
        let Some(row) = self.ready.pop_front() else {
            return self.end.clone()?.err().map(Err);
        };
        self.rows_returned += 1;
        Some(Ok(row))
    }
}

/// Some results of a query, and how to get the next.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QueryPage {
    /// The results.
    pub results: Vec<Row>,
    /// Pass this, with the same query and parameters, to get the next page. `None` on the last. It survives
    /// restarts and splits, and reveals no key or value.
    pub token: Option<String>,
    /// What it took to make this page.
    pub metrics: QueryMetrics,
}

impl QueryPage {
    pub(super) fn read(mut execution: Execution<'_>, limits: PageLimits) -> Result<Response<Self>> {
        let (mut results, mut leftover) = (Vec::new(), None);
        let leftover_bytes_max = execution.leftover_bytes_max();
        let end = execution.advance(|pipeline, scan, evaluator| {
            // One result more than the page takes tells whether it is the last page.
            let mut rows_wanted = limits.rows_max.saturating_add(1);
            let Some(mut last) = pipeline.next(scan, evaluator, rows_wanted)? else {
                return Ok(None);
            };
            let mut bytes = last.output.memory_bytes();
            let end = loop {
                rows_wanted -= 1;
                let item_charge = scan.stats.item_charge;
                let Some(next) = pipeline.next(scan, evaluator, rows_wanted)? else {
                    break None;
                };
                bytes += next.output.memory_bytes();
                if rows_wanted == 1 || bytes > limits.bytes_max {
                    // The next page finds this result again, and pays for that.
                    scan.stats.item_charge = item_charge;
                    let end = pipeline.end_page(evaluator, &last, &next)?;
                    // The page is whole without it, so a failure here is left to the next page.
                    leftover = leftover_bytes_max.and_then(|bytes_max| {
                        (pipeline.take_leftover(evaluator, [&last, &next], bytes_max)).ok()?
                    });
                    break Some(end);
                }
                results.push(Row(std::mem::replace(&mut last, next).output));
            };
            results.push(Row(last.output));
            Ok(end)
        })?;
        let page = Self {
            token: end
                .map(|end| execution.end_page(&end, leftover))
                .transpose()?,
            metrics: execution.metrics(results.len() as u64),
            results,
        };
        Ok(Response {
            value: page,
            charge: execution.charge(),
        })
    }
}

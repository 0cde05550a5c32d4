//! Results as a stream, and as pages.

use std::collections::VecDeque;

use serde::de::DeserializeOwned;

use super::execution::Execution;
use super::position::Position;
use super::{QueryMetrics, Row};
use crate::read::PAGE_BYTES_MAX;
use crate::{Charge, Response, Result};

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
    /// How the results end, once that is known.
    end: Option<Result<()>>,
}

impl<'a> Rows<'a> {
    pub(super) fn new(execution: Execution<'a>) -> Self {
        Self {
            execution,
            ready: VecDeque::new(),
            stride_rows: STRIDE_ROWS_MIN,
            end: None,
        }
    }

    /// All results that are left, as values of any type.
    pub fn parse_all<T: DeserializeOwned>(&mut self) -> Result<Vec<T>> {
        self.map(|row| row?.parse()).collect()
    }

    /// What the query has cost so far.
    pub fn charge(&self) -> Charge {
        self.execution.tally.charge()
    }

    /// What the query has done so far.
    pub fn metrics(&self) -> QueryMetrics {
        self.execution.metrics()
    }

    fn work_ahead(&mut self) {
        let ended = self.execution.work(|pipeline, query, work| {
            let mut bytes = 0;
            while self.ready.len() < self.stride_rows && bytes < PAGE_BYTES_MAX {
                let Some(found) = pipeline.next(query, work)? else {
                    return Ok(Some(()));
                };
                bytes += found.row.memory_bytes();
                self.ready.push_back(found.row);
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
        if self.ready.is_empty() && self.end.is_none() {
            // The first stretch was let in when the query began.
            if self.stride_rows > STRIDE_ROWS_MIN
                && let Err(throttled) = self.execution.admit()
            {
                return Some(Err(throttled));
            }
            self.work_ahead();
        }
        let Some(row) = self.ready.pop_front() else {
            return self.end.clone()?.err().map(Err);
        };
        self.execution.tally.rows_returned += 1;
        Some(Ok(row))
    }
}

/// Some results of a query, and how to get the next.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QueryPage {
    /// The results.
    pub results: Vec<Row>,
    /// Pass this, with the same query, to get the next page. `None` on the last. It survives
    /// restarts and splits.
    pub token: Option<String>,
    /// What it took to make this page.
    pub metrics: QueryMetrics,
}

impl QueryPage {
    pub(super) fn read(mut execution: Execution<'_>, rows_max: usize) -> Result<Response<Self>> {
        let (mut results, mut bytes) = (Vec::new(), 0);
        let rest = execution.work(|pipeline, query, work| {
            let mut last = None;
            loop {
                let (window, item_charge) = (pipeline.window, work.tally.item_charge);
                let Some(found) = pipeline.next(query, work)? else {
                    return Ok(None);
                };
                bytes += found.row.memory_bytes();
                if !results.is_empty() && (results.len() == rows_max || bytes > PAGE_BYTES_MAX) {
                    // The next page finds this result again, and pays for that.
                    work.tally.item_charge = item_charge;
                    let item = results.last().and_then(Row::item);
                    let last = last.or_else(|| Some(Position::Key(item?.key.clone(), 0)));
                    return Ok(last.zip(Some(window)));
                }
                results.push(found.row);
                last = found.position;
            }
        })?;
        execution.tally.rows_returned = results.len() as u64;
        let page = Self {
            results,
            token: rest.map(|(last, window)| last.to_token(window, execution.container())),
            metrics: execution.metrics(),
        };
        Ok(Response {
            value: page,
            charge: execution.tally.charge(),
        })
    }
}

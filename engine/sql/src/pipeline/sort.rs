//! The operator for ORDER BY.
//!
//! It sorts the rows between two boundaries of its scan, keeping only as many as can be needed. A
//! scan in key order has no boundary, so all is sorted at its end. A scan in the order of an index
//! has one after nearly every item, so that little is held and the query can stop early.

use super::distinct::Distinct;
use super::join_mark::{JoinPaging, relocate};
use super::position::{Output, Position, Row, SortKey};
use super::scan::{Record, Scan, batch_records};
#[cfg(feature = "search")]
use super::search::search;
use super::sorter::Sorter;
use crate::digest::digest;
use crate::error::Result;
use crate::eval::{Evaluator, JoinedRow};

/// How a page of a DISTINCT drops duplicates before it sorts, so that each result has one position.
pub(super) enum Deduplicate {
    /// Among the rows of each item.
    WithinItem(Distinct),
    /// Among rows that tie. Ties then go by the digest of the result, since the item that first
    /// gives a result can change between pages.
    WithinTies(Distinct),
}

pub(super) struct Sort<R> {
    /// The rows of the current segment: those between two boundaries of the scan.
    sorter: Sorter<R>,
    /// How many of them have been given.
    rows_given: u64,
    after: Option<SortKey>,
    deduplicate: Option<Deduplicate>,
    join_paging: JoinPaging,
    is_exhausted: bool,
}

/// What came of one record.
#[derive(Default)]
struct Added {
    /// Whether any of its rows lies after the earlier pages.
    has_new_rows: bool,
    /// Whether an earlier page has given some of them.
    was_begun: bool,
}

impl<R: Record> Sort<R> {
    /// Gives the first `rows_needed` rows after `after`.
    pub(super) fn new(
        evaluator: &Evaluator<'_>,
        after: Option<SortKey>,
        rows_needed: Option<u64>,
        deduplicate: Option<Deduplicate>,
        join_paging: JoinPaging,
    ) -> Self {
        let remedy = "index the ORDER BY paths (several need a composite index), \
                      add TOP or LIMIT, read smaller pages";
        let memory = evaluator.memory().reserve("ORDER BY", remedy);
        Self {
            sorter: Sorter::new(evaluator.plan.directions().collect(), rows_needed, memory),
            rows_given: 0,
            after,
            deduplicate,
            join_paging,
            is_exhausted: false,
        }
    }

    /// A first page keeps less, since it is often the only one that is read.
    pub(super) fn keep(&mut self, bytes: usize) {
        self.sorter.keep_bytes = self.after.as_ref().map_or(bytes / 4, |_| bytes);
    }

    /// Whether the last two rows came from one segment, which has then been paid for.
    pub(super) fn is_within_segment(&self) -> bool {
        self.rows_given > 1
    }

    /// Whether no row follows those of the current segment.
    pub(super) fn holds_all(&self) -> bool {
        self.is_exhausted && !self.sorter.is_cut()
    }

    /// The next row of the current segment.
    pub(super) fn next_ready(&mut self) -> Result<Option<Row<R>>> {
        Ok(self.sorter.pop()?.inspect(|_| self.rows_given += 1))
    }

    pub(super) fn next<S: Scan<Record = R>>(
        &mut self,
        scan: &mut S,
        evaluator: &mut Evaluator<'_>,
    ) -> std::result::Result<Option<Row<R>>, S::Error> {
        loop {
            let row = self.next_ready()?;
            if row.is_some() || self.is_exhausted || self.sorter.is_cut() {
                return Ok(row);
            }
            self.sort_segment(scan, evaluator)?;
        }
    }

    fn sort_segment<S: Scan<Record = R>>(
        &mut self,
        scan: &mut S,
        evaluator: &mut Evaluator<'_>,
    ) -> std::result::Result<(), S::Error> {
        let (mut is_boundary, mut was_begun) = (false, false);
        #[cfg(feature = "search")]
        if let Some(ranking) = &evaluator.plan.statement.ranking {
            search(
                ranking,
                scan,
                evaluator,
                |evaluator, record, score, passes| {
                    evaluator.score = Some(score + 0.0);
                    let added = self.add(record, passes, evaluator);
                    evaluator.score = None;
                    Ok(added?.has_new_rows)
                },
            )?;
            (self.is_exhausted, is_boundary) = (true, true);
        }
        while !is_boundary {
            let Some(batch) = scan.next_batch(evaluator, batch_records(evaluator, None))? else {
                self.is_exhausted = true;
                break;
            };
            let records;
            (records, is_boundary) = batch.into_records()?;
            for record in &records {
                // An item that the last page ended with was paid for then.
                let resumed =
                    (self.after.as_mut()).filter(|after| after.tiebreak == record.serial());
                match (
                    resumed,
                    self.join_paging.mark.zip(self.sorter.directions().first()),
                ) {
                    (None, _) => scan.charge(record),
                    (Some(after), Some((mark, &direction))) => {
                        after.place = relocate(mark, direction, evaluator, &record.item())?;
                    }
                    (Some(_), None) => {}
                }
                was_begun |= self.add(record, false, evaluator)?.was_begun;
            }
        }
        if was_begun {
            scan.waive_charges();
        }
        if let Some(Deduplicate::WithinTies(seen)) = &mut self.deduplicate {
            seen.reset();
        }
        self.rows_given = 0;
        Ok(self.sorter.sort(evaluator)?)
    }

    fn add(&mut self, record: &R, passes: bool, evaluator: &mut Evaluator<'_>) -> Result<Added> {
        if let Some(Deduplicate::WithinItem(seen)) = &mut self.deduplicate {
            seen.reset();
        }
        let (item, mut added) = (record.item(), Added::default());
        let mut rows = evaluator.rows(&item, 0)?.trusting(passes);
        while let Some(JoinedRow {
            place,
            sort_values,
            value,
        }) = rows.next()?
        {
            let mut key = SortKey {
                values: sort_values,
                tiebreak: record.serial(),
                place,
            };
            let is_kept = match (&mut self.deduplicate, &value) {
                (Some(Deduplicate::WithinItem(seen)), Some(value)) => seen.admit(value)?,
                (Some(Deduplicate::WithinTies(seen)), Some(value)) => {
                    let digest = digest(value);
                    (key.tiebreak, key.place) = ((digest >> 64) as u64, digest as u64);
                    seen.admit(value)?
                }
                _ => true,
            };
            let was_given = |after| key.compare(after, self.sorter.directions()).is_le();
            if self.after.as_ref().is_some_and(was_given) {
                added.was_begun = true;
                continue;
            }
            added.has_new_rows = true;
            let position = Some(Position::Sort(key));
            if is_kept && self.sorter.wants(&position) {
                self.sorter.push(Row {
                    output: Output::of(value, record),
                    position,
                    serial: Some(record.serial()),
                    elements: self.join_paging.elements(&rows),
                })?;
            }
        }
        Ok(added)
    }
}

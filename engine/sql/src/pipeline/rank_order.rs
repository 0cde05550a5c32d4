//! Puts groups and distinct results in the order of their [ranks](super::rank), for a page.

use lumbung_json::Value;

use super::position::{PageLimits, Position, Row};
use super::rank;
use super::scan::Record;
use super::sorter::Sorter;
use super::window::Window;
use crate::digest::digest;
use crate::error::{Error, ErrorKind, Result};
use crate::eval::Evaluator;

/// A rank, and its result.
type Ranked = (Vec<Value>, Value);

/// What a page knows of the earlier ones.
pub(super) struct RankPaging {
    pub(super) limits: PageLimits,
    /// The most results that the page can need, skipped ones included.
    pub(super) rows_needed: Option<u64>,
    pub(super) after: Option<(Vec<Value>, u64)>,
    /// The query's window, where the rank order applies it.
    ///
    /// Ranks that are digests put results in another order than a stream's, and the window must
    /// choose the same results in both. So each page chooses anew, in the stream's order, and fails
    /// if writes have changed the choice.
    pub(super) choice: Window,
    pub(super) choice_digest: Option<u64>,
}

/// Takes the results between two boundaries of a scan, and gives those that follow the last page.
pub(super) struct RankOrder<R> {
    pub(super) paging: RankPaging,
    /// What is left of [`RankPaging::choice`].
    pub(super) choice: Window,
    /// The sum of the digests of the chosen results' ranks.
    chosen_digest: u64,
    /// While they fit the first page, which is then the only one and keeps the stream's order: the
    /// chosen results with their ranks, and their size.
    only_page: Option<(Vec<Ranked>, usize)>,
    pub(super) sorter: Sorter<R>,
    /// The rank and the place of the result that was taken last.
    last: Option<(Vec<Value>, u64)>,
}

impl<R: Record> RankOrder<R> {
    pub(super) fn new(paging: RankPaging, evaluator: &Evaluator<'_>) -> Self {
        let memory = (evaluator.memory())
            .reserve("a page of groups or distinct results", "read smaller pages");
        // Earlier pages' results of the last rank are sorted too, to count the places.
        let places = paging.after.as_ref().map_or(0, |(_, place)| *place);
        let rows_needed = paging.rows_needed.map(|rows| rows.saturating_add(places));
        let may_be_only_page = paging.after.is_none() && !evaluator.plan.has_result_per_group();
        Self {
            choice: paging.choice,
            chosen_digest: 0,
            only_page: may_be_only_page.then(Default::default),
            sorter: Sorter::new(Vec::new(), rows_needed, memory),
            last: None,
            paging,
        }
    }

    /// Adds the result of the group with these GROUP BY values.
    pub(super) fn add_group(&mut self, key: Vec<Value>, result: Value) -> Result<()> {
        self.add_ranked(rank::of_group(key), result)
    }

    /// Adds any other result that the choice has admitted, given its item's value at the grouping path.
    pub(super) fn add_chosen(&mut self, leading: Option<&Value>, result: Value) -> Result<()> {
        let rank = rank::of_result(leading, &result);
        if self.paging.choice != Window::default() {
            self.chosen_digest = self.chosen_digest.wrapping_add(digest(&rank) as u64);
        }
        let Some((results, bytes)) = &mut self.only_page else {
            return self.add_ranked(rank, result);
        };
        *bytes += result.memory_bytes();
        results.push((rank, result));
        if results.len() > self.paging.limits.rows_max || *bytes > self.paging.limits.bytes_max {
            for (rank, result) in self.only_page.take().into_iter().flat_map(|page| page.0) {
                self.add_ranked(rank, result)?;
            }
        }
        Ok(())
    }

    fn add_ranked(&mut self, rank: Vec<Value>, result: Value) -> Result<()> {
        let is_to_come = (self.paging.after.as_ref()).is_none_or(|(last, _)| rank >= *last);
        let position = Some(Position::Rank(rank, 0));
        if is_to_come && self.sorter.wants(&position) {
            self.sorter.push(Row::of_value(result, position))?;
        }
        Ok(())
    }

    /// Makes the results that were added ready to be popped.
    pub(super) fn sort(&mut self, evaluator: &mut Evaluator<'_>) -> Result<()> {
        if let Some((results, _)) = &mut self.only_page {
            results.reverse();
            return Ok(());
        }
        let (paging, chosen) = (&mut self.paging, self.chosen_digest);
        let leaves_some_out = paging.choice.skip > 0 || self.choice.is_closed();
        if (leaves_some_out || paging.choice_digest.is_some())
            && *paging.choice_digest.get_or_insert(chosen) != chosen
        {
            let message = "writes have changed which results TOP or OFFSET LIMIT chooses, so \
                           the pages would not add up; start again, order the results by what \
                           they select, or read them in one page or one run";
            return Err(Error::new(ErrorKind::Stale, message));
        }
        self.sorter.sort(evaluator)
    }

    pub(super) fn pop(&mut self) -> Result<Option<Row<R>>> {
        if let Some((results, _)) = &mut self.only_page {
            return Ok(results.pop().map(|(_, result)| Row::of_value(result, None)));
        }
        while let Some(mut row) = self.sorter.pop()? {
            let Some(Position::Rank(rank, place)) = &mut row.position else {
                return Err(Error::internal("a ranked result has no rank"));
            };
            let tied = self.last.take().filter(|(last, _)| last == rank);
            *place = tied.map_or(1, |(_, place)| place + 1);
            self.last = Some((rank.clone(), *place));
            if self.last > self.paging.after {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }
}

//! The operator for results that stand for many items: those of aggregates and GROUP BY, and in
//! pages also those of an unordered DISTINCT. A query that reads no items is its simplest case.

use std::mem;

use lumbung_json::Path;

use super::distinct::Distinct;
use super::group_results::GroupResults;
use super::grouping::Grouping;
use super::position::Row;
use super::rank_order::{RankOrder, RankPaging};
use super::result_order::ResultOrder;
use super::scan::{Batch, Record, Scan, batch_records};
use super::sorter::Sorter;
use crate::error::{Error, Result};
use crate::eval::Evaluator;
use crate::item::{Item, NO_ITEM};
use crate::plan::Shape;

pub(super) struct Aggregate<R> {
    input: Input,
    /// In a stream: those of what was taken in up to the last boundary.
    results: Option<GroupResults>,
    /// `None` in a stream or with an ORDER BY, which need no ranks.
    rank_order: Option<RankOrder<R>>,
    order: Option<ResultOrder<R>>,
    is_exhausted: bool,
}

/// What is made of the items.
enum Input {
    Constant,
    Groups(Grouping),
    Distinct {
        seen: Distinct,
        grouping_path: Option<Path>,
    },
}

impl<R: Record> Aggregate<R> {
    pub(super) fn new(evaluator: &Evaluator<'_>, paging: Option<RankPaging>) -> Self {
        let input = match (evaluator.plan.shape(), &paging) {
            (Shape::Constant, _) => Input::Constant,
            (Shape::Project, Some(_)) => Input::Distinct {
                seen: Distinct::new(evaluator.memory()),
                grouping_path: evaluator.plan.grouping_path(),
            },
            _ => Input::Groups(Grouping::new(evaluator)),
        };
        Self {
            input,
            results: None,
            rank_order: paging.map(|paging| RankOrder::new(paging, evaluator)),
            order: None,
            is_exhausted: false,
        }
    }

    /// For a query with an ORDER BY. Its scan must have no boundaries.
    pub(super) fn sorted(evaluator: &Evaluator<'_>, order: ResultOrder<R>) -> Self {
        Self {
            order: Some(order),
            ..Self::new(evaluator, None)
        }
    }

    pub(super) fn choice_digest(&self) -> Option<u64> {
        self.rank_order.as_ref()?.paging.choice_digest
    }

    pub(super) fn keep(&mut self, bytes: usize) {
        let ranked = self
            .rank_order
            .iter_mut()
            .map(|rank_order| &mut rank_order.sorter);
        for sorter in ranked.chain(self.order.iter_mut().map(|order| &mut order.sorter)) {
            sorter.keep_bytes = bytes;
        }
    }

    fn is_cut(&self) -> bool {
        let ranked = self.rank_order.iter().map(|rank_order| &rank_order.sorter);
        (ranked.chain(self.order.iter().map(|order| &order.sorter))).any(Sorter::is_cut)
    }

    /// Whether no result follows those that are ready.
    pub(super) fn holds_all(&self) -> bool {
        self.is_exhausted && !self.is_cut()
    }

    /// The next result of what has been taken in.
    pub(super) fn next_ready(&mut self, evaluator: &mut Evaluator<'_>) -> Result<Option<Row<R>>> {
        match (&mut self.rank_order, &mut self.results) {
            (Some(rank_order), _) => rank_order.pop(),
            (None, Some(results)) => {
                Ok((results.next(evaluator)?).map(|(_, value)| Row::of_value(value, None)))
            }
            (None, None) => self.order.as_mut().map_or(Ok(None), ResultOrder::pop),
        }
    }

    pub(super) fn next<S: Scan<Record = R>>(
        &mut self,
        scan: &mut S,
        evaluator: &mut Evaluator<'_>,
    ) -> std::result::Result<Option<Row<R>>, S::Error> {
        loop {
            let row = self.next_ready(evaluator)?;
            if row.is_some() || self.is_exhausted || self.is_cut() {
                return Ok(row);
            }
            self.is_exhausted = !self.consume(scan, evaluator)?;
            // The first page has read every item, and paid for it.
            if (self.rank_order.as_ref())
                .is_some_and(|rank_order| rank_order.paging.after.is_some())
                || self.order.as_ref().is_some_and(ResultOrder::is_later_page)
            {
                scan.waive_charges();
            }
            self.finish(evaluator)?;
        }
    }

    /// Takes in batches up to the scan's next boundary. Returns whether more may follow.
    fn consume<S: Scan<Record = R>>(
        &mut self,
        scan: &mut S,
        evaluator: &mut Evaluator<'_>,
    ) -> std::result::Result<bool, S::Error> {
        loop {
            let rows_needed = match (&self.input, &self.rank_order) {
                (Input::Constant, _) => return Ok(false),
                (Input::Distinct { .. }, Some(rank_order)) if rank_order.choice.is_closed() => {
                    return Ok(false);
                }
                (Input::Distinct { .. }, Some(rank_order)) => rank_order.choice.results_needed(),
                _ => None,
            };
            let batch = scan.next_batch(evaluator, batch_records(evaluator, rows_needed))?;
            let (records, is_boundary) = match (batch, &mut self.input) {
                (None, _) => return Ok(false),
                (Some(Batch::Partial(partial)), Input::Groups(grouping)) => {
                    grouping.add_partial(partial, evaluator)?;
                    continue;
                }
                (Some(batch), _) => batch.into_records()?,
            };
            for record in &records {
                scan.charge(record);
                self.add(&record.item(), evaluator)?;
            }
            if is_boundary {
                return Ok(true);
            }
        }
    }

    fn add(&mut self, item: &dyn Item, evaluator: &mut Evaluator<'_>) -> Result<()> {
        match (&mut self.input, &mut self.rank_order) {
            (Input::Groups(grouping), _) => {
                evaluator.start_item(item)?;
                grouping.add_rows(&evaluator.plan.statement.select, evaluator, item)
            }
            (
                Input::Distinct {
                    seen,
                    grouping_path,
                },
                Some(rank_order),
            ) => {
                let (mut rows, mut chosen) = (evaluator.rows(item, 0)?, Vec::new());
                while !rank_order.choice.is_closed()
                    && let Some(row) = rows.next()?
                {
                    let value = (row.value)
                        .ok_or_else(|| Error::internal("DISTINCT was given no value"))?;
                    if seen.admit(&value)? && rank_order.choice.admit() {
                        chosen.push(value);
                    }
                }
                let path = grouping_path.as_ref().filter(|_| !chosen.is_empty());
                let leading = path
                    .map(|path| evaluator.value_at(item, path))
                    .transpose()?;
                (chosen.into_iter())
                    .try_for_each(|value| rank_order.add_chosen(leading.as_ref(), value))
            }
            _ => Err(Error::internal(
                "an operator that takes no items was given one",
            )),
        }
    }

    /// Makes ready the results of what was taken in since the last boundary.
    fn finish(&mut self, evaluator: &mut Evaluator<'_>) -> Result<()> {
        let plan = evaluator.plan;
        self.results = match &mut self.input {
            Input::Distinct { seen, .. } => {
                seen.reset();
                None
            }
            Input::Constant => {
                let values = evaluator.results(&plan.statement.select, usize::MAX, NO_ITEM)?;
                Some(GroupResults::List(values.into_iter()))
            }
            Input::Groups(grouping) => {
                let grouping = mem::replace(grouping, Grouping::new(evaluator));
                Some(GroupResults::of(grouping, evaluator)?)
            }
        };
        if let Some(order) = &mut self.order
            && let Some(mut results) = self.results.take()
        {
            while let Some((key, value)) = results.next(evaluator)? {
                order.add(plan, &key, &value)?;
            }
            return order.sorter.sort(evaluator);
        }
        let Some(rank_order) = &mut self.rank_order else {
            return Ok(());
        };
        if let Some(mut results) = self.results.take() {
            while let Some((key, value)) = results.next(evaluator)? {
                if plan.has_result_per_group() {
                    rank_order.add_group(key, value)?;
                } else if rank_order.choice.admit() {
                    rank_order.add_chosen(None, value)?;
                }
            }
        }
        rank_order.sort(evaluator)
    }
}

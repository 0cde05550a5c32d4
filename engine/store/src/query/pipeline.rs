//! Takes items through the language's stages, one result at a time.

use std::collections::VecDeque;

use lumbung_sql::{Distinct, Groups, Query, SortKey, Sorter, Window};

use super::Row;
use super::candidates::Candidates;
use super::plan::Work;
use super::position::Position;
use crate::read::PAGE_BYTES_MAX;
use crate::units::cost;
use crate::{Item, Result};

/// A result before DISTINCT and the window.
pub(super) struct Found {
    pub(super) row: Row,
    pub(super) position: Position,
}

pub(super) struct Pipeline {
    stage: Stage,
    found: VecDeque<Found>,
    distinct: Option<Distinct>,
    /// Results up to here were on earlier pages.
    after: Option<Position>,
    pub(super) window: Window,
    /// The most results that can be needed before the window, if that is known.
    rows_needed: Option<u64>,
}

enum Stage {
    Unstarted,
    /// With the item whose JOIN is half done, and the place to go on from.
    Unordered(Box<Candidates>, Option<(Item, u64)>),
    Finished,
}

impl Pipeline {
    pub(super) fn new(
        distinct: Option<Distinct>,
        after: Option<Position>,
        window: Window,
        page_rows_max: Option<usize>,
    ) -> Self {
        // One more than a page, to tell whether it is the last.
        let page = page_rows_max.map(|rows| (rows as u64).saturating_add(1));
        let returned = page.into_iter().chain(window.take).min();
        Self {
            stage: Stage::Unstarted,
            found: VecDeque::new(),
            rows_needed: returned
                .filter(|_| distinct.is_none())
                .map(|rows| rows.saturating_add(window.skip)),
            distinct,
            after,
            window,
        }
    }

    pub(super) fn next(&mut self, query: &Query, work: &mut Work<'_, '_>) -> Result<Option<Found>> {
        while !self.window.is_closed() {
            let Some(found) = self.found.pop_front() else {
                if self.refill(query, work)? {
                    continue;
                }
                break;
            };
            work.run.poll()?;
            let is_new = match (&mut self.distinct, found.row.value()) {
                (Some(distinct), Some(value)) => distinct.admit(value)?,
                _ => true,
            };
            let is_due = |after| found.position.is_after(after, &work.plan.directions);
            if is_new && self.after.as_ref().is_none_or(is_due) && self.window.admit() {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Where to start. DISTINCT starts over, to learn again what the earlier pages held.
    fn seek(&self) -> Option<&Position> {
        self.after.as_ref().filter(|_| self.distinct.is_none())
    }

    /// Does some work towards more results, or returns false if there are none.
    fn refill(&mut self, query: &Query, work: &mut Work<'_, '_>) -> Result<bool> {
        match &mut self.stage {
            Stage::Finished => return Ok(false),
            Stage::Unstarted => self.stage = self.start(query, work)?,
            Stage::Unordered(candidates, unfinished) => {
                let (item, first_place) = match unfinished.take() {
                    Some(unfinished) => unfinished,
                    None => {
                        let Some(item) = candidates.next(work)? else {
                            return Ok(false);
                        };
                        charge_for(&item, work);
                        let first_place = match &self.after {
                            Some(Position::Key(key, place))
                                if *key == item.key && self.distinct.is_none() =>
                            {
                                place.saturating_add(1)
                            }
                            _ => 0,
                        };
                        (item, first_place)
                    }
                };
                let (body, mut bytes) = (item.borrowed(), 0);
                for row in work.run.rows(&body, first_place) {
                    let lumbung_sql::Row { place, output, .. } = row?;
                    let row = Row::of_output(output, &item);
                    bytes += size_of::<Found>() + row.memory_bytes();
                    let position = Position::Key(item.key.clone(), place);
                    self.found.push_back(Found { row, position });
                    if bytes > PAGE_BYTES_MAX || Some(self.found.len() as u64) == self.rows_needed {
                        *unfinished = Some((item.clone(), place + 1));
                        break;
                    }
                }
            }
        }
        Ok(true)
    }

    fn start(&mut self, query: &Query, work: &mut Work<'_, '_>) -> Result<Stage> {
        if !query.reads_items() || query.is_grouped() {
            let values = if query.reads_items() {
                group(work)?
            } else {
                work.run.results_without_items()?
            };
            let found = (1..).zip(values).map(|(count, value)| Found {
                row: Row::of_value(value),
                position: Position::Count(count),
            });
            self.found = found.collect();
            return Ok(Stage::Finished);
        }
        if query.is_ordered() {
            self.found = self.sort(work)?;
            return Ok(Stage::Finished);
        }
        let start = match self.seek() {
            Some(Position::Key(key, _)) => key.as_ref(),
            _ => &[],
        };
        let candidates = Candidates::new(work.plan, start);
        Ok(Stage::Unordered(Box::new(candidates), None))
    }

    fn sort(&self, work: &mut Work<'_, '_>) -> Result<VecDeque<Found>> {
        let after = match self.seek() {
            Some(Position::Sort(key)) => Some(key.clone()),
            _ => None,
        };
        let mut sorter = Sorter::new(work.run, self.rows_needed, after);
        let mut candidates = Candidates::new(work.plan, &[]);
        while let Some(item) = candidates.next(work)? {
            charge_for(&item, work);
            for row in work.run.rows(&item.borrowed(), 0) {
                let row = row?;
                let key = SortKey {
                    values: row.sort_values,
                    tiebreak: item.header.serial,
                    place: row.place + 1,
                };
                let row = Row::of_output(row.output, &item);
                let bytes = row.memory_bytes();
                sorter.push(key, row, bytes)?;
            }
        }
        let sorted = sorter.finish(work.run)?.into_iter();
        let found = sorted.map(|(key, row)| Found {
            row,
            position: Position::Sort(key),
        });
        Ok(found.collect())
    }
}

fn charge_for(item: &Item, work: &mut Work<'_, '_>) {
    work.tally.item_charge += cost::item_in_page(item.body().len());
}

fn group(work: &mut Work<'_, '_>) -> Result<Vec<lumbung_sql::Value>> {
    let mut groups = Groups::new(work.run);
    let mut candidates = Candidates::new(work.plan, &[]);
    while let Some(item) = candidates.next(work)? {
        charge_for(&item, work);
        groups.add(work.run, &item.borrowed())?;
    }
    Ok(groups.finish(work.run)?)
}

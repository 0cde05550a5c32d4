//! Takes items through the language's stages, one result at a time.

use std::collections::VecDeque;

use lumbung_sql::{Direction, Distinct, Query, SortKey, Sorter, Window};

use super::Row;
use super::candidates::Candidates;
use super::gather::{self, Gathered};
use super::ordered::Ordered;
use super::plan::Work;
use super::position::Position;
use crate::read::PAGE_BYTES_MAX;
use crate::{Item, Result};

/// A result before DISTINCT and the window.
pub(super) struct Found {
    pub(super) row: Row,
    /// `None` for an item that is its own one result, whose key says it all, and for a gathered
    /// result that no page can end at.
    pub(super) position: Option<Position>,
}

pub(super) struct Pipeline {
    stage: Stage,
    found: VecDeque<Found>,
    distinct: Option<Distinct>,
    /// Results up to here were on earlier pages.
    after: Option<Position>,
    /// Whether to start over, so that DISTINCT learns again what the earlier pages held.
    replays: bool,
    pub(super) window: Window,
    /// The most results that can be needed before the window, if that is known.
    rows_needed: Option<u64>,
    page_rows_max: Option<usize>,
}

enum Stage {
    Unstarted,
    /// With the item whose JOIN is half done, and the place to go on from.
    Unordered(Box<Candidates>, Option<(Item, u64)>),
    /// The index has settled WHERE, and each item is a result as it is.
    Items(Box<Candidates>),
    Ordered(Box<Ordered>),
    /// A later page of gathered results, from the index of the gathering path.
    Gathering(Box<Ordered>),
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
            replays: distinct.is_some(),
            distinct,
            after,
            window,
            page_rows_max,
        }
    }

    /// For a DISTINCT whose sort values are its result. All that tie with the last result of a
    /// page repeat it, and nothing after them can, so there is no need to start over.
    pub(super) fn skip_ties(&mut self, direction: Direction) {
        if let Some(Position::Sort(key)) = &mut self.after {
            (key.tiebreak, key.place) = match direction {
                Direction::Ascending => (u64::MAX, u64::MAX),
                Direction::Descending => (0, 0),
            };
            self.replays = false;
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
            let is_due = (found.position.as_ref().zip(self.after.as_ref()))
                .is_none_or(|(position, after)| position.is_after(after, &work.plan.directions));
            if is_new && is_due && self.window.admit() {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Does some work towards more results, or returns false if there are none.
    fn refill(&mut self, query: &Query, work: &mut Work<'_, '_>) -> Result<bool> {
        let seek = self.after.as_ref().filter(|_| !self.replays);
        let resumed_place = |item: &Item| match seek {
            Some(Position::Key(key, place)) if *key == item.key => Some(place.saturating_add(1)),
            _ => None,
        };
        match &mut self.stage {
            Stage::Finished => return Ok(false),
            Stage::Unstarted if gather::is_gathered(query, self.page_rows_max.is_some()) => {
                self.start_gathering(query, work)?;
            }
            Stage::Gathering(ordered) => {
                let Some(order) = &work.plan.indexes.order else {
                    return Ok(false);
                };
                let Some(gathered) = Gathered::next((ordered, order), query, work)? else {
                    return Ok(false);
                };
                self.found = gathered.ranked();
            }
            Stage::Unstarted => {
                (self.stage, self.found) = start(query, seek, self.rows_needed, work)?
            }
            Stage::Items(candidates) => {
                let Some(item) = candidates.next(work)? else {
                    return Ok(false);
                };
                if resumed_place(&item).is_none() {
                    work.charge_for(&item);
                    self.found.push_back(Found {
                        row: Row::of_item(item),
                        position: None,
                    });
                }
            }
            Stage::Ordered(ordered) => {
                let mut sort = Sort::new(seek, self.rows_needed, work);
                let Some(order) = &work.plan.indexes.order else {
                    return Ok(false);
                };
                if !ordered.advance(order, work, |item, work| sort.add(item, work))? {
                    return Ok(false);
                }
                self.found = sort.finish(work)?;
            }
            Stage::Unordered(candidates, unfinished) => {
                let (item, first_place) = match unfinished.take() {
                    Some(unfinished) => unfinished,
                    None => {
                        let Some(item) = candidates.next(work)? else {
                            return Ok(false);
                        };
                        let place = resumed_place(&item);
                        if place.is_none() {
                            work.charge_for(&item);
                        }
                        (item, place.unwrap_or(0))
                    }
                };
                let (body, mut bytes) = (item.borrowed(), 0);
                for row in work.run.rows(&body, first_place) {
                    let lumbung_sql::Row { place, output, .. } = row?;
                    let row = Row::of_output(output, &item);
                    bytes += size_of::<Found>() + row.memory_bytes();
                    let position = Some(Position::Key(item.key.clone(), place));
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

    fn start_gathering(&mut self, query: &Query, work: &mut Work<'_, '_>) -> Result<()> {
        if let Some(order) = &work.plan.indexes.order
            && let Some(Position::Rank(rank, _)) = &self.after
        {
            let first = SortKey {
                values: vec![rank.first().cloned().unwrap_or_default()],
                tiebreak: 0,
                place: 0,
            };
            self.stage = Stage::Gathering(Box::new(Ordered::new(order, Some(&first), work)?));
            return Ok(());
        }
        let gathered = Gathered::all(query, work)?;
        let is_whole = (self.page_rows_max)
            .is_none_or(|rows| self.after.is_none() && gathered.fits(rows, PAGE_BYTES_MAX));
        self.found = match is_whole {
            true => gathered.unranked(),
            false => gathered.ranked(),
        };
        self.stage = Stage::Finished;
        Ok(())
    }
}

/// The stage that gives the query's results, or all of them at once.
fn start(
    query: &Query,
    seek: Option<&Position>,
    rows_needed: Option<u64>,
    work: &mut Work<'_, '_>,
) -> Result<(Stage, VecDeque<Found>)> {
    let plan = work.plan;
    if let Some(order) = &plan.indexes.order {
        let ordered = Ordered::new(order, sort_key(seek), work)?;
        return Ok((Stage::Ordered(Box::new(ordered)), VecDeque::new()));
    }
    if query.is_ordered() {
        let mut sort = Sort::new(seek, rows_needed, work);
        let mut candidates = Candidates::new(plan, &[]);
        while let Some(item) = candidates.next(work)? {
            sort.add(&item, work)?;
        }
        return Ok((Stage::Finished, sort.finish(work)?));
    }
    let first_key = match seek {
        Some(Position::Key(key, _)) => key.as_ref(),
        _ => &[],
    };
    let candidates = Box::new(Candidates::new(plan, first_key));
    let stage = if query.returns_items() && plan.indexes.is_exact {
        Stage::Items(candidates)
    } else {
        Stage::Unordered(candidates, None)
    };
    Ok((stage, VecDeque::new()))
}

fn sort_key(position: Option<&Position>) -> Option<&SortKey> {
    match position {
        Some(Position::Sort(key)) => Some(key),
        _ => None,
    }
}

/// Puts the results of some items in order.
struct Sort {
    sorter: Sorter<Row>,
    /// The item with which the last page ended, and for which it paid.
    resumed_serial: Option<u64>,
}

impl Sort {
    fn new(seek: Option<&Position>, rows_needed: Option<u64>, work: &Work<'_, '_>) -> Self {
        let after = sort_key(seek);
        Self {
            sorter: Sorter::new(work.run, rows_needed, after.cloned()),
            resumed_serial: after.map(|after| after.tiebreak),
        }
    }

    fn add(&mut self, item: &Item, work: &mut Work<'_, '_>) -> Result<()> {
        if self.resumed_serial != Some(item.header.serial) {
            work.charge_for(item);
        }
        for row in work.run.rows(&item.borrowed(), 0) {
            let row = row?;
            let key = SortKey {
                values: row.sort_values,
                tiebreak: item.header.serial,
                place: row.place + 1,
            };
            if self.sorter.wants(&key) {
                let row = Row::of_output(row.output, item);
                let bytes = row.memory_bytes();
                self.sorter.push(key, row, bytes)?;
            }
        }
        Ok(())
    }

    fn finish(self, work: &mut Work<'_, '_>) -> Result<VecDeque<Found>> {
        let sorted = self.sorter.finish(work.run)?.into_iter();
        let found = sorted.map(|(key, row)| Found {
            row,
            position: Some(Position::Sort(key)),
        });
        Ok(found.collect())
    }
}

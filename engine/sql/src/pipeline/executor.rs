//! Chooses the operators of a plan, and pulls results through them.

use lumbung_json::{Direction, Value};

use super::aggregate::Aggregate;
use super::distinct::Distinct;
use super::join_mark::{self, JoinPaging};
use super::leftover::Leftover;
use super::position::{
    Continuation, Output, PageEnd, PageLimits, Position, Progress, Row, SortKey,
};
use super::project::Project;
use super::rank_order::RankPaging;
use super::result_order::ResultOrder;
use super::scan::{Record, Scan, ScanRequest, ScanStart};
use super::sort::{Deduplicate, Sort};
use super::window::Window;
use crate::error::{Error, Result};
use crate::eval::Evaluator;
use crate::plan::{Duplicates, LogicalPlan, Shape};

/// The operators of one execution of a query: a whole stream, or one page.
pub struct Pipeline<R> {
    operator: Operator<R>,
    /// Unless the operator drops duplicates itself.
    distinct: Option<Distinct>,
    window: Window,
    /// Whether the scan is still to be asked to skip for the window.
    may_skip_in_scan: bool,
}

enum Operator<R> {
    Project(Project<R>),
    Sort(Box<Sort<R>>),
    Aggregate(Box<Aggregate<R>>),
    /// With the digest of the choice that the results come from.
    Leftover(Leftover<R>, Option<u64>),
}

impl<R: Record> Pipeline<R> {
    /// The operators for the evaluator's query, and what they ask of their scan. With `page` they
    /// give one page, in an order that can be resumed, and otherwise all results.
    pub fn new(
        evaluator: &mut Evaluator<'_>,
        page: Option<PageLimits>,
        continuation: Option<Continuation>,
    ) -> Result<(Self, ScanRequest)> {
        let plan = evaluator.plan;
        let (mut after, progress) = match continuation {
            Some(Continuation { after, progress }) => {
                check_resumable(plan)?;
                (Some(after), progress)
            }
            None => (
                None,
                Progress {
                    window: Window::of(evaluator)?,
                    ..Progress::default()
                },
            ),
        };
        let Progress {
            mut window,
            choice_digest,
            join_mark,
        } = progress;
        if plan.has_relative_score() && after.take().is_some() {
            // Any write changes all such scores, so a later page begins at a rank.
            let results = Window::of(evaluator)?.results_needed().zip(window.take);
            let given = results.and_then(|(all, left)| all.checked_sub(left));
            window.skip = given.ok_or_else(foreign_position)?;
        }
        let join_paging = JoinPaging {
            keeps_elements: page.is_some() && plan.has_stable_join(),
            mark: join_mark,
        };
        // One more than a page, to tell whether it is the last.
        let limited = page.map_or(window, |page| {
            window.at_most(page.rows_max.saturating_add(1))
        });
        let rows_needed = limited.results_needed();
        let is_paged = page.is_some() || after.is_some();
        let may_skip_in_scan = window.skip > 0 && after.is_none() && plan.can_skip_items();
        let mut request = ScanRequest::default();
        let mut distinct = (plan.is_distinct()).then(|| Distinct::new(evaluator.memory()));
        let operator = match plan.shape() {
            Shape::Project if !(is_paged && plan.is_distinct()) => {
                let after = match after {
                    Some(Position::Key(key, place)) => Some((key, place)),
                    Some(_) => return Err(foreign_position()),
                    None => None,
                };
                request.takes_results = !(is_paged || plan.is_distinct() || plan.returns_items())
                    && window.take.is_none()
                    && plan.statement.select.sources.is_empty();
                request.start = after.as_ref().map(|(key, _)| ScanStart::Key(key.clone()));
                let rows_needed = rows_needed.filter(|_| distinct.is_none());
                Operator::Project(Project::new(evaluator, after, rows_needed, join_paging))
            }
            Shape::Sort => {
                let duplicates = (is_paged && plan.is_distinct()).then(|| plan.duplicates());
                let after = sort_key(plan, duplicates, after)?;
                request.keeps_ties_together = duplicates == Some(Duplicates::WithinTies);
                request.start = after.as_ref().map(|after| ScanStart::Sorted {
                    values: after.values.clone(),
                    serial: (!request.keeps_ties_together).then_some(after.tiebreak),
                });
                let deduplicate = match duplicates {
                    Some(Duplicates::WithinItem) => distinct.take().map(Deduplicate::WithinItem),
                    Some(Duplicates::WithinTies) => distinct.take().map(Deduplicate::WithinTies),
                    _ => None,
                };
                if distinct.is_some() && matches!(plan.duplicates(), Duplicates::Adjacent { .. }) {
                    distinct = Some(Distinct::of_sorted(evaluator.memory()));
                }
                let rows_needed = rows_needed.filter(|_| distinct.is_none());
                Operator::Sort(Box::new(Sort::new(
                    evaluator,
                    after,
                    rows_needed,
                    deduplicate,
                    join_paging,
                )))
            }
            _ if plan.sorts_results() => {
                distinct = None;
                let order = ResultOrder::new(evaluator, sort_key(plan, None, after)?, rows_needed);
                Operator::Aggregate(Box::new(Aggregate::sorted(evaluator, order)))
            }
            _ => {
                let after = match (after, page) {
                    (Some(Position::Rank(rank, place)), Some(_)) => Some((rank, place)),
                    (Some(_), _) => return Err(foreign_position()),
                    (None, _) => None,
                };
                // Where the window left nothing out on the first page, it only counts down.
                let is_chooser = page.is_some()
                    && !plan.has_result_per_group()
                    && (after.is_none() || choice_digest.is_some());
                let mut choice = Window::default();
                if is_chooser {
                    choice = Window::of(evaluator)?;
                    window.skip = 0;
                } else if let Some((rank, _)) = &after {
                    // A first page scans in key order, which is quicker where it is also the last.
                    request = ScanRequest {
                        start: Some(ScanStart::Sorted {
                            values: rank.iter().take(1).cloned().collect(),
                            serial: None,
                        }),
                        preferred_order: plan.grouping_path(),
                        keeps_ties_together: true,
                        takes_results: false,
                    };
                }
                distinct = None;
                let paging = page.map(|limits| RankPaging {
                    limits,
                    rows_needed,
                    after,
                    choice,
                    choice_digest,
                });
                Operator::Aggregate(Box::new(Aggregate::new(evaluator, paging)))
            }
        };
        Ok((
            Self {
                operator,
                distinct,
                window,
                may_skip_in_scan,
            },
            request,
        ))
    }

    /// The next result. The caller means to ask for `rows_wanted` more, this one included, which
    /// tells how far the scan may read ahead. After an error it must not ask again.
    pub fn next<S: Scan<Record = R>>(
        &mut self,
        scan: &mut S,
        evaluator: &mut Evaluator<'_>,
        rows_wanted: usize,
    ) -> std::result::Result<Option<Row<R>>, S::Error> {
        while !self.window.is_closed() {
            if std::mem::take(&mut self.may_skip_in_scan) {
                self.window.skip -= scan.skip(evaluator, self.window.skip)?;
            }
            let row = match &mut self.operator {
                Operator::Project(project) => {
                    let rows_wanted = self.window.at_most(rows_wanted).results_needed();
                    project.next(scan, evaluator, rows_wanted)?
                }
                Operator::Sort(sort) => sort.next(scan, evaluator)?,
                Operator::Aggregate(aggregate) => aggregate.next(scan, evaluator)?,
                Operator::Leftover(leftover, _) => leftover.pop()?,
            };
            let Some(row) = row else { break };
            evaluator.poll()?;
            if self.is_new(&row)? && self.window.admit() {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    fn is_new(&mut self, row: &Row<R>) -> Result<bool> {
        match (&mut self.distinct, &row.output) {
            (Some(distinct), Output::Value(value)) => distinct.admit(value),
            _ => Ok(true),
        }
    }

    /// Whether the window leaves more results than `page` takes.
    pub fn may_outlast(&self, page: PageLimits) -> bool {
        self.window
            .take
            .is_none_or(|take| take > page.rows_max as u64)
    }

    /// Before the first result of a page: lets the operators hold this much memory beyond what the
    /// page needs, for a [leftover](Self::take_leftover).
    pub fn keep_for_later(&mut self, bytes: usize) {
        match &mut self.operator {
            Operator::Project(project) => project.keep(bytes),
            Operator::Sort(sort) => sort.keep(bytes),
            Operator::Aggregate(aggregate) => aggregate.keep(bytes),
            Operator::Leftover(..) => {}
        }
    }

    /// Before the first result of a page: takes its results from the last page's leftover, which
    /// must [fill](Leftover::fills) it. The scan is then asked for nothing.
    pub fn resume_from(&mut self, leftover: Leftover<R>) {
        self.operator = Operator::Leftover(leftover, self.choice_digest());
        (self.distinct, self.window.skip) = (None, 0);
    }

    /// After [`end_page`](Self::end_page): `next` and the results after it, up to about `bytes_max`,
    /// as far as a later page would read their items again without paying for them.
    pub fn take_leftover(
        &mut self,
        evaluator: &mut Evaluator<'_>,
        [last, next]: [&Row<R>; 2],
        bytes_max: usize,
    ) -> Result<Option<Leftover<R>>> {
        let holds_all = match &mut self.operator {
            Operator::Leftover(leftover, _) => {
                leftover.unpop();
                return Ok(Some(std::mem::replace(leftover, Leftover::new())));
            }
            Operator::Project(_) if last.serial == next.serial => false,
            Operator::Sort(sort) if sort.is_within_segment() => sort.holds_all(),
            Operator::Aggregate(aggregate) => aggregate.holds_all(),
            _ => return Ok(None),
        };
        let mut leftover = Leftover::new();
        leftover.push(next);
        while leftover.memory_bytes() < bytes_max {
            let row = match &mut self.operator {
                Operator::Project(project) => project.next_ready(),
                Operator::Sort(sort) => sort.next_ready()?,
                Operator::Aggregate(aggregate) => aggregate.next_ready(evaluator)?,
                Operator::Leftover(..) => None,
            };
            let Some(row) = row else {
                leftover.is_complete = holds_all;
                break;
            };
            if self.is_new(&row)? {
                leftover.push(&row);
            }
        }
        leftover.shrink_to_fit();
        Ok(Some(leftover))
    }

    fn choice_digest(&self) -> Option<u64> {
        match &self.operator {
            Operator::Aggregate(aggregate) => aggregate.choice_digest(),
            Operator::Leftover(_, choice_digest) => *choice_digest,
            _ => None,
        }
    }

    /// Ends a page between the two results that were given last. Fails if the query cannot be
    /// resumed rightly.
    pub fn end_page(
        &self,
        evaluator: &Evaluator<'_>,
        last: &Row<R>,
        next: &Row<R>,
    ) -> Result<PageEnd> {
        let plan = evaluator.plan;
        check_resumable(plan)?;
        let (Some(mut low), Some(mut high)) = (last.position(), next.position()) else {
            return Err(Error::internal(
                "a page ended at a result without a position",
            ));
        };
        let is_tie = match (&low, &high) {
            (Position::Sort(low), Position::Sort(high)) => {
                check_storable(&low.values).and(check_storable(&high.values))?;
                low.values == high.values
            }
            _ => true,
        };
        let directions = Vec::from_iter(plan.directions());
        let direction = directions.first().copied().unwrap_or(Direction::Ascending);
        let duplicates =
            (plan.shape() == Shape::Sort && plan.is_distinct()).then(|| plan.duplicates());
        let has_no_item = matches!(high, Position::Rank(..)) || plan.sorts_results();
        let mut join_mark = None;
        match (&mut low, &mut high, duplicates) {
            (Position::Sort(low), Position::Sort(high), Some(Duplicates::Adjacent { terms })) => {
                // All that tie with a result repeat it, whichever items they come from.
                for (edge, is_after) in [(low, true), (high, false)] {
                    *edge = SortKey::beside_ties(
                        edge.values.drain(..terms).collect(),
                        is_after,
                        direction,
                    );
                }
            }
            _ if has_no_item || duplicates == Some(Duplicates::WithinTies) => {
                *high.place_mut() = join_mark::before(*high.place_mut(), direction);
            }
            _ => {
                let (low, high) = (low.place_mut(), high.place_mut());
                if last.serial != next.serial || !is_tie {
                    // The last item is finished at these sort values, even if its arrays grow.
                    *low = if direction == Direction::Ascending {
                        u64::MAX
                    } else {
                        0
                    };
                } else if plan.has_stable_join() {
                    join_mark = Some([
                        join_mark::side(*low, &last.elements),
                        join_mark::side(*high, &next.elements),
                    ]);
                }
                *high = join_mark::before(*high, direction);
            }
        }
        let progress = Progress {
            window: Window {
                // The next result has been counted, but belongs to the next page.
                take: self.window.take.map(|take| take + 1),
                ..self.window
            },
            choice_digest: self.choice_digest(),
            join_mark,
        };
        Ok(PageEnd {
            edges: [(low, last.serial), (high, next.serial)],
            progress,
            directions,
        })
    }
}

/// Refuses a query whose pages could repeat or hide a result that no write has touched.
fn check_resumable(plan: &LogicalPlan) -> Result<()> {
    let combines_rows =
        plan.is_distinct() || matches!(plan.shape(), Shape::Constant | Shape::Aggregate);
    let reason = if plan.shape() == Shape::Sort
        && plan.is_distinct()
        && plan.duplicates() == Duplicates::Scattered
    {
        "its DISTINCT is ordered by a path that it does not select; select that path too, drop the ORDER BY"
    } else if combines_rows && plan.has_volatile_identity() {
        "its groups or distinct results depend on RAND or the current time; pass those as parameters"
    } else if plan.has_relative_score() && !plan.statement.has_window() {
        "any write changes its scores; add TOP or LIMIT"
    } else if plan.has_volatile_order() {
        "its order depends on RAND or the current time; pass those as parameters"
    } else {
        return Ok(());
    };
    Err(not_resumable(reason))
}

/// A token holds arrays and objects as JSON.
fn check_storable(values: &[Value]) -> Result<()> {
    match values
        .iter()
        .all(|value| matches!(value, Value::Number(_)) || value.is_finite())
    {
        true => Ok(()),
        false => Err(not_resumable(
            "it is ordered by an array or object that holds NaN or an infinity; guard the calculation",
        )),
    }
}

fn not_resumable(reason: &str) -> Error {
    Error::invalid(format!(
        "the query cannot be read in several pages: {reason}, or read all results in one page or one run"
    ))
}

/// The position as a key in the plan's ORDER BY, if it is one.
fn sort_key(
    plan: &LogicalPlan,
    duplicates: Option<Duplicates>,
    position: Option<Position>,
) -> Result<Option<SortKey>> {
    let terms = match duplicates {
        Some(Duplicates::Adjacent { terms }) => terms,
        _ => plan.directions().count(),
    };
    match position {
        Some(Position::Sort(key)) if key.values.len() == terms => Ok(Some(key)),
        Some(_) => Err(foreign_position()),
        None => Ok(None),
    }
}

fn foreign_position() -> Error {
    Error::invalid("the continuation token comes from another query")
}

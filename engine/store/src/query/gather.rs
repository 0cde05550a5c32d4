//! Results that stand for many items: those of aggregates, `GROUP BY` and unordered `DISTINCT`.
//!
//! No one item marks such a result's place, since items come and go between pages. So pages give
//! them in the order of a rank that depends on the result alone: its `GROUP BY` values, or a digest.
//! Ranks begin with the value at the query's gathering path, where it has one. A later page then
//! walks that path's index from its token on, and does not start over.

use std::collections::VecDeque;
use std::hash::{BuildHasher, BuildHasherDefault};

use lumbung_sql::{Distinct, Groups, Output, Query, Value, Window};
use xxhash_rust::xxh3::Xxh3;

use super::Row;
use super::candidates::Candidates;
use super::count::count;
use super::indexes::Order;
use super::ordered::Ordered;
use super::pipeline::Found;
use super::plan::Work;
use super::position::Position;
use crate::units::cost;
use crate::{Item, Result};

/// Results in the order in which a stream gives them, each after its rank. `TOP` or `OFFSET LIMIT` is
/// applied to that order, so that pages give the same results as a stream.
pub(super) struct Gathered(Vec<(Vec<Value>, Value)>);

/// Whether a query's results come from here. A stream of `DISTINCT` needs no ranks.
pub(super) fn is_gathered(query: &Query, is_paged: bool) -> bool {
    !query.reads_items()
        || query.is_grouped()
        || (is_paged && query.is_distinct() && !query.is_ordered())
}

impl Gathered {
    pub(super) fn all(query: &Query, work: &mut Work<'_, '_>) -> Result<Self> {
        let plan = work.plan;
        if !query.reads_items() {
            let values = work.run.results_without_items()?;
            return Ok(Self::by_digest(values, plan.analysis.window));
        }
        let mut gatherer = Gatherer::new(query, work);
        if let Gatherer::Groups(groups) = &mut gatherer
            && plan.analysis.counts_items
            && plan.indexes.is_exact
            && !plan.snapshot.rules().policy.indexes_nothing()
        {
            let items = count(work)?;
            work.tally.item_charge += cost::counted(items);
            groups.add_count(work.run, items)?;
        } else {
            let mut candidates = Candidates::new(plan, &[]);
            while !gatherer.is_full()
                && let Some(item) = candidates.next(work)?
            {
                gatherer.add(&item, work)?;
            }
        }
        gatherer.finish(query, work)
    }

    /// The results of the next items that an index cannot tell apart, or `None` at its end.
    pub(super) fn next(
        (ordered, order): (&mut Ordered, &Order),
        query: &Query,
        work: &mut Work<'_, '_>,
    ) -> Result<Option<Self>> {
        let mut gatherer = Gatherer::new(query, work);
        while ordered.advance(order, work, |item, work| gatherer.add(item, work))? {
            if !ordered.is_among_ties() {
                return gatherer.finish(query, work).map(Some);
            }
        }
        Ok(None)
    }

    fn by_digest(values: Vec<Value>, mut window: Window) -> Self {
        let values = values.into_iter().filter(|_| window.admit());
        Self(values.map(|value| (vec![digest(&value)], value)).collect())
    }

    pub(super) fn fits(&self, rows_max: usize, bytes_max: usize) -> bool {
        let bytes = self.0.iter().map(|(_, value)| value.memory_bytes());
        self.0.len() <= rows_max && bytes.sum::<usize>() <= bytes_max
    }

    /// For results that no token will lie among.
    pub(super) fn unranked(self) -> VecDeque<Found> {
        let found = self.0.into_iter().map(|(_, value)| Found {
            row: Row::of_value(value),
            position: None,
        });
        found.collect()
    }

    pub(super) fn ranked(mut self) -> VecDeque<Found> {
        // A token holds JSON, which has no NaN.
        let values = self.0.iter_mut().flat_map(|(rank, _)| rank);
        values
            .filter(|value| !value.is_finite())
            .for_each(|value| *value = Value::Undefined);
        self.0.sort_by(|a, b| a.0.cmp(&b.0));
        let ties = self.0.chunk_by(|a, b| a.0 == b.0);
        let found = ties.flat_map(|tied| (0..).zip(tied));
        let found = found.map(|(place, (rank, value))| Found {
            row: Row::of_value(value.clone()),
            position: Some(Position::Rank(rank.clone(), place)),
        });
        found.collect()
    }
}

/// Equal for equal values, in any process.
fn digest(value: &Value) -> Value {
    BuildHasherDefault::<Xxh3>::new().hash_one(value).into()
}

enum Gatherer {
    Groups(Groups),
    Distinct {
        seen: Distinct,
        window: Window,
        results: Vec<(Vec<Value>, Value)>,
    },
}

impl Gatherer {
    fn new(query: &Query, work: &Work<'_, '_>) -> Self {
        if query.is_grouped() {
            return Self::Groups(Groups::new(work.run));
        }
        Self::Distinct {
            seen: Distinct::new(work.run),
            window: work.plan.analysis.window,
            results: Vec::new(),
        }
    }

    fn is_full(&self) -> bool {
        matches!(self, Self::Distinct { window, .. } if window.is_closed())
    }

    fn add(&mut self, item: &Item, work: &mut Work<'_, '_>) -> Result<()> {
        work.charge_for(item);
        let body = item.borrowed();
        let (seen, window, results) = match self {
            Self::Groups(groups) => return Ok(groups.add(work.run, &body)?),
            Self::Distinct {
                seen,
                window,
                results,
            } => (seen, window, results),
        };
        let mut fresh = Vec::new();
        let mut rows = work.run.rows(&body, 0);
        while !window.is_closed()
            && let Some(row) = rows.next()
        {
            if let Output::Value(value) = row?.output
                && seen.admit(&value)?
                && window.admit()
            {
                fresh.push(value);
            }
        }
        for value in fresh {
            let path = work.plan.gathering_path.as_ref();
            let leading = path.map(|path| work.run.value_at(&body, path));
            let rank = leading.transpose()?.into_iter().chain([digest(&value)]);
            results.push((rank.collect(), value));
        }
        Ok(())
    }

    fn finish(self, query: &Query, work: &mut Work<'_, '_>) -> Result<Gathered> {
        Ok(match self {
            Self::Distinct { results, .. } => Gathered(results),
            Self::Groups(groups) if query.has_results_by_group() => {
                let (mut results, mut window) =
                    (groups.finish_by_group(work.run)?, work.plan.analysis.window);
                results.retain(|_| window.admit());
                Gathered(results)
            }
            Self::Groups(groups) => {
                Gathered::by_digest(groups.finish(work.run)?, work.plan.analysis.window)
            }
        })
    }
}

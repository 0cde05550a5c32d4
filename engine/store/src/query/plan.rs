//! What one execution reads: a snapshot, the key ranges in it, and the indexes to use.

use lumbung_index::property::{self, Path};
use lumbung_lsm::{Entry, KeyRange};
use lumbung_sql::{Analysis, Direction, Run, Step};

use super::builder::QueryOptions;
use super::metrics::Tally;
use super::{Staged, route};
use crate::catalog::{ContainerState, Snapshot};
use crate::read::Bounds;
use crate::{Error, Item, Result};

pub(super) struct Plan {
    pub(super) snapshot: Snapshot,
    pub(super) scope: Bounds,
    /// In order and apart.
    pub(super) ranges: Vec<KeyRange>,
    /// What a transaction has written over the snapshot.
    pub(super) staged: Staged,
    pub(super) analysis: Analysis,
    pub(super) directions: Vec<Direction>,
}

impl Plan {
    pub(super) fn new(
        snapshot: Snapshot,
        scope: Bounds,
        staged: Staged,
        analysis: Analysis,
        options: &QueryOptions,
    ) -> Result<Self> {
        let settings = snapshot.rules();
        if options.strict {
            check_order_is_indexed(&analysis, &settings.policy)?;
        }
        Ok(Self {
            ranges: route::ranges(&analysis.filter, &scope.range, settings),
            directions: analysis.order_by.iter().map(|term| term.1).collect(),
            snapshot,
            scope,
            staged,
            analysis,
        })
    }
}

/// The index's name for a path. One element of an array is found among all of them.
pub(super) fn index_path(path: &[Step]) -> Path {
    let steps = path.iter().map(|step| match step {
        Step::Member(name) => property::Step::Member(name),
        Step::Element(_) | Step::AnyElement => property::Step::Element,
    });
    steps.collect()
}

pub(super) fn index_direction(direction: Direction) -> property::Direction {
    match direction {
        Direction::Ascending => property::Direction::Ascending,
        Direction::Descending => property::Direction::Descending,
    }
}

fn check_order_is_indexed(analysis: &Analysis, policy: &property::Policy) -> Result<()> {
    let terms = analysis.order_by.iter();
    let order: Vec<_> = terms
        .map(|(path, direction)| (index_path(path), index_direction(*direction)))
        .collect();
    match order.as_slice() {
        order if order.is_empty() || policy.serves_order_by(order) => Ok(()),
        [(path, _)] => Err(Error::invalid(format!(
            "the index path {path} of the ORDER BY item is excluded; include it in the indexing policy"
        ))),
        _ => Err(Error::invalid(
            "the ORDER BY has no composite index to be served from; add one with the same paths, \
             and with directions that are all the same or all reversed",
        )),
    }
}

/// What every stage works with.
pub(super) struct Work<'w, 'r> {
    pub(super) container: &'w ContainerState,
    pub(super) plan: &'w Plan,
    pub(super) run: &'w mut Run<'r>,
    pub(super) tally: &'w mut Tally,
}

impl Work<'_, '_> {
    /// The item of a key's newest row, if it is in the scope, unexpired and not written over.
    pub(super) fn open(&mut self, entry: Entry) -> Result<Option<Item>> {
        let Plan {
            snapshot,
            scope,
            staged,
            ..
        } = self.plan;
        self.run.poll()?;
        if !scope.admits(&entry.key)
            || staged.contains_key(&entry.key)
            || self.container.is_expired(snapshot, &entry)
        {
            return Ok(None);
        }
        let item = Item::new(snapshot.rules().rid, entry)?;
        self.tally.note_read(&item);
        Ok(Some(item))
    }
}

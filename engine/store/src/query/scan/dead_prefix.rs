//! Remembers where an ordered index scan found its first live row.
//!
//! A queue deletes from the front of an index, so each query would pass over one more dead row than
//! the last. With this it passes only those that have died since.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use lumbung_index::inverted::{GroupKey, OrderedScan};
use lumbung_lsm::Source;
use parking_lot::MutexGuard;

use crate::query::plan::Plan;
use crate::query_memory::DeadPrefix;

const PREFIXES_MAX: usize = 256;
/// Fewer postings are quicker to pass than to remember.
pub(super) const POSTINGS_MIN: u64 = 32;

/// Whether the plan's matches are all live rows. A transaction's snapshot has pending writes too, and
/// so the highest LSN: only later transactions take up what it has found.
fn applies_to(plan: &Plan<'_>) -> bool {
    plan.indexes.condition.is_always_met()
}

fn lock_prefixes<'p>(plan: &'p Plan<'_>) -> MutexGuard<'p, VecDeque<DeadPrefix>> {
    let memory = &plan.view.container.services.query_memory;
    memory.dead_prefixes.lock()
}

fn definition_of(plan: &Plan<'_>) -> Weak<dyn Any + Send + Sync> {
    Arc::downgrade(plan.view.snapshot.definition()) as Weak<_>
}

/// Whether `prefix` is one of `walk` in `source` that holds for the plan's snapshot.
fn holds(prefix: &DeadPrefix, source: &Source, walk: &OrderedScan, plan: &Plan<'_>) -> bool {
    prefix.source.ptr_eq(&source.identity())
        && prefix.lsn <= plan.view.snapshot.lsn()
        && prefix.range == *source.range()
        // The far bound of a queue's query, `c.readyAt <= @now`, moves each time.
        && prefix.walk.begins_like(walk)
        && prefix.definition.ptr_eq(&definition_of(plan))
}

/// The `rows_end` and the `end` of the newest such prefix.
pub(super) fn find(
    source: &Source,
    walk: &OrderedScan,
    plan: &Plan<'_>,
) -> Option<(u32, GroupKey)> {
    if !applies_to(plan) {
        return None;
    }
    let prefixes = lock_prefixes(plan);
    let prefix = prefixes
        .iter()
        .rfind(|prefix| holds(prefix, source, walk, plan))?;
    Some((prefix.rows_end, prefix.end.clone()))
}

/// Notes that `walk` comes to no live row of `source` before the group `end`.
pub(super) fn remember(source: &Source, walk: &OrderedScan, end: &GroupKey, plan: &Plan<'_>) {
    if !applies_to(plan) {
        return;
    }
    let prefix = DeadPrefix {
        source: source.identity(),
        definition: definition_of(plan),
        range: source.range().clone(),
        walk: walk.clone(),
        lsn: plan.view.snapshot.lsn(),
        rows_end: source.rows().end,
        end: end.clone(),
    };
    let mut prefixes = lock_prefixes(plan);
    prefixes.retain(|old| old.source.strong_count() > 0 && !holds(old, source, walk, plan));
    if prefixes.len() >= PREFIXES_MAX {
        prefixes.pop_front();
    }
    prefixes.push_back(prefix);
}

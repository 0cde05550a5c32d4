//! Lets a page take over what the page before had to compute beyond its end.
//!
//! A token is only a position. Where many items must be read to find what follows it, as with a
//! large group or a sort without an index, a page saves its leftover in memory. The next page uses
//! that if its own snapshot would give the same results, and otherwise starts from the token.

use std::any::Any;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use lumbung_lsm::KeyRange;
use lumbung_sql::{Leftover, PageEnd, PageLimits, Pipeline, Position, digest};

use super::plan::Plan;
use super::scan::ContainerScan;
use super::view::View;
use crate::catalog::{Handle, Snapshot};
use crate::error::Result;
use crate::item::Item;
use crate::query_memory::SavedPage;

/// One page's part in that.
pub(super) struct PageSaver {
    query_digest: u64,
    limits: PageLimits,
    /// Whether writes have outdated what the last page saved. They would probably do so again, so
    /// this page computes no more than it needs.
    is_outrun: bool,
}

impl PageSaver {
    /// Prepares the pipeline and the scan of the page after `token`. Gives `None` in a transaction,
    /// whose own writes no snapshot shows.
    pub(super) fn start(
        query_digest: u64,
        limits: PageLimits,
        token: Option<&str>,
        pipeline: &mut Pipeline<Item>,
        scan: &mut ContainerScan<'_>,
    ) -> Result<Option<Self>> {
        let view = &scan.plan.view;
        let Handle::Owned(container) = &view.container else {
            return Ok(None);
        };
        let memory = &container.services.query_memory;
        let mut saver = Self {
            query_digest,
            limits,
            is_outrun: false,
        };
        if let Some(saved) = token.and_then(|token| memory.take(saver.digest(token, view))) {
            saver.is_outrun = !is_current(&saved, &scan.plan)?;
            let is_usable = |leftover: &Leftover<Item>| !saver.is_outrun && leftover.fills(limits);
            if let Some(leftover) = saved.leftover.filter(is_usable) {
                pipeline.resume_from(leftover);
                (scan.stats.partitions, scan.expiry_micros) =
                    (saved.partitions, saved.expiry_micros);
            }
        }
        if !saver.is_outrun && pipeline.may_outlast(limits) {
            pipeline.keep_for_later(memory.saved_bytes_max());
        }
        Ok(Some(saver))
    }

    /// How large this page's leftover may be, if it is to take one.
    pub(super) fn leftover_bytes_max(&self, view: &View<'_>) -> Option<usize> {
        (!self.is_outrun).then(|| view.container.services.query_memory.saved_bytes_max() / 2)
    }

    /// Saves `leftover` for the page after `token`, if it is of any use.
    pub(super) fn save(
        &self,
        token: &str,
        end: &PageEnd,
        leftover: Option<Leftover<Item>>,
        scan: &ContainerScan<'_>,
    ) {
        let leftover = leftover.filter(|leftover| leftover.fills(self.limits));
        if leftover.is_none() && !self.is_outrun {
            return;
        }
        let view @ View { snapshot, .. } = &scan.plan.view;
        let key = match &end.edges {
            [(Position::Key(key, _), _), _] => Some(Bytes::copy_from_slice(key)),
            _ => None,
        };
        let partitions = match key.as_ref().and_then(|key| snapshot.tree_of(key)) {
            // In key order, the next page begins at its item's partition.
            Some(tree) => vec![tree.meta().id],
            None => scan.stats.partitions.clone(),
        };
        view.container.services.query_memory.save(SavedPage {
            digest: self.digest(token, view),
            leftover,
            key,
            lsn: snapshot.lsn(),
            time_micros: snapshot.time_micros(),
            definition: definition_of(snapshot),
            expiry_micros: scan.expiry_micros,
            partition_count: snapshot.trees().len(),
            partitions,
        });
    }

    fn digest(&self, token: &str, view: &View<'_>) -> u128 {
        let range = &view.scope.range;
        digest(&(token, self.query_digest, &range.start, &range.end))
    }
}

fn definition_of(snapshot: &Snapshot) -> Weak<dyn Any + Send + Sync> {
    Arc::downgrade(snapshot.definition()) as Weak<_>
}

/// Whether nothing that the plan reads has been written, or has expired, since the page was saved.
fn is_current(saved: &SavedPage, plan: &Plan<'_>) -> Result<bool> {
    let snapshot = &plan.view.snapshot;
    if !saved.definition.ptr_eq(&definition_of(snapshot))
        || saved.partition_count != snapshot.trees().len()
        // An older snapshot has items that had expired for the page.
        || snapshot.time_micros() < saved.time_micros
        || snapshot.latest_micros() >= saved.expiry_micros
        // A compaction may have dropped the traces of a change.
        || !(snapshot.history_gc_lsn()..=snapshot.lsn()).contains(&saved.lsn)
    {
        return Ok(false);
    }
    let item = saved.key.as_ref().map(|key| KeyRange {
        start: key.to_vec(),
        end: Some([key, [0].as_slice()].concat()),
    });
    let ranges = item
        .as_ref()
        .map_or(plan.ranges.as_slice(), std::slice::from_ref);
    for range in ranges.iter().filter(|_| saved.lsn < snapshot.lsn()) {
        if snapshot.changes(range, saved.lsn)?.peek_lsn().is_some() {
            return Ok(false);
        }
    }
    Ok(true)
}

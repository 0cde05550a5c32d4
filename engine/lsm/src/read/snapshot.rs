//! A keyspace as of one transaction and one time.

use std::sync::Arc;

use super::changes::Changes;
use super::scan::Scan;
use super::source::{Source, TreeView};
use crate::definition::{Definition, Lifespan};
use crate::entry::{Entry, KeyRange, Stamp};
use crate::error::Result;
use crate::ids::Lsn;
use crate::version::{Tree, Version};

/// An MVCC snapshot: a fixed view of one keyspace. It pins its memtables, its files, its definition
/// and its time, so no flush, compaction or split changes what it reads. Cheap to clone.
pub struct Snapshot<D: Definition> {
    pub(crate) version: Arc<Version<D>>,
    pub(crate) lsn: Lsn,
    pub(crate) time_micros: u64,
    /// The time by which it judges expiry. It lags while a commit that renews a row is pending.
    pub(crate) expiry_micros: u64,
}

impl<D: Definition> Clone for Snapshot<D> {
    fn clone(&self) -> Self {
        Self {
            version: self.version.clone(),
            ..*self
        }
    }
}

impl<D: Definition> Snapshot<D> {
    /// The last transaction that it sees.
    pub fn lsn(&self) -> Lsn {
        self.lsn
    }

    /// When it was taken.
    pub fn time_micros(&self) -> u64 {
        self.time_micros
    }

    /// No row that expires later is expired, or due to be. In a replica the log may be ahead of the clock.
    pub fn latest_micros(&self) -> u64 {
        self.time_micros.max(self.expiry_micros)
    }

    /// The keyspace's definition at that time.
    pub fn definition(&self) -> &Arc<D> {
        &self.version.definition
    }

    /// Whether a row that is no tombstone has expired. If so, it has for all later snapshots too,
    /// whatever the clock does.
    #[inline]
    pub fn is_expired(&self, entry: &Entry) -> bool {
        let definition = &self.version.definition;
        definition.can_expire() && self.has_ended(entry.stamp.lsn, definition.lifespan(entry.row()))
    }

    /// The same, for a row of the transaction `lsn` that is not at hand.
    #[inline]
    pub fn has_ended(&self, lsn: Lsn, lifespan: Lifespan) -> bool {
        let Version {
            definition, clock, ..
        } = &*self.version;
        let Some(expiry_micros) = definition.expiry_micros(lsn, lifespan) else {
            return false;
        };
        if expiry_micros <= self.expiry_micros {
            clock.note_expired(expiry_micros);
        } else if expiry_micros <= self.time_micros {
            clock.note_unlogged_expiry();
        }
        expiry_micros <= self.expiry_micros
    }

    /// The highest LSN whose history was dropped. Every later change is still stored, with the row
    /// that it replaced.
    pub fn history_gc_lsn(&self) -> Lsn {
        self.version.history_gc_lsn
    }

    /// The trees, in key order.
    pub fn trees(&self) -> &[Arc<Tree>] {
        &self.version.trees
    }

    /// The trees that can hold keys of `range`.
    pub fn trees_in<'a>(&'a self, range: &'a KeyRange) -> impl Iterator<Item = &'a Arc<Tree>> {
        let first = self
            .trees()
            .partition_point(|tree| !tree.meta.range.ends_after(&range.start));
        self.trees()
            .iter()
            .skip(first)
            .take_while(|tree| tree.meta.range.overlaps(range))
    }

    /// The tree that can hold `key`.
    pub fn tree_of(&self, key: &[u8]) -> Option<&Arc<Tree>> {
        self.version.tree_of(key)
    }

    /// The newest row of `key`, which may be a tombstone.
    pub fn get(&self, key: &[u8]) -> Result<Option<Entry>> {
        self.get_as_of(key, self.lsn)
    }

    /// The same as of an earlier transaction. This is exact back to the [start of its history](Self::history_gc_lsn).
    pub fn get_as_of(&self, key: &[u8], lsn: Lsn) -> Result<Option<Entry>> {
        self.tree_of(key)
            .map_or(Ok(None), |tree| tree.get(key, lsn.min(self.lsn)))
    }

    /// The live rows of `range`, in key order.
    pub fn scan(&self, range: KeyRange) -> Scan {
        let view = |tree: &Arc<Tree>| {
            TreeView::new(tree.clone(), &range, self.lsn, self.version.wake.clone())
        };
        Scan::new(
            self.trees_in(&range).map(view).collect(),
            self.version.pin.clone(),
        )
    }

    /// The stored rows of `range` that were written after `after`, in the order of their commits.
    pub fn changes(&self, range: &KeyRange, after: Lsn) -> Result<Changes> {
        Changes::new(self.sources_after(range, after)?, after)
    }

    /// The memtables and tables that hold rows of `range`: tree by tree, and newest first.
    pub fn sources(&self, range: &KeyRange) -> Result<Vec<Source>> {
        self.sources_after(range, Lsn(0))
    }

    fn sources_after(&self, range: &KeyRange, after: Lsn) -> Result<Vec<Source>> {
        let mut sources = Vec::new();
        for tree in self.trees_in(range) {
            let view = TreeView::new(tree.clone(), range, self.lsn, self.version.wake.clone());
            Source::add_all(&mut sources, view, after)?;
        }
        Ok(sources)
    }

    /// The LSN before the first stored row from `time_micros` or later.
    pub fn lsn_before(&self, time_micros: u64) -> Result<Lsn> {
        let (sources, steps) = (
            self.sources(&KeyRange::default())?,
            self.version.clock.steps.load(),
        );
        let mut start = Lsn(0);
        // Commit times ascend only between two backward steps of the clock.
        for step in steps.iter().map(Some).chain([None]) {
            let end = step.map_or(Lsn(u64::MAX), |step| step.lsn);
            let is_early = |stamp: Stamp| {
                stamp.lsn < start || (stamp.lsn < end && stamp.time_micros < time_micros)
            };
            let firsts = sources
                .iter()
                .filter_map(|source| source.first_stamp_after(is_early).transpose());
            let firsts = firsts.collect::<Result<Vec<_>>>()?.into_iter();
            let first = firsts
                .filter(|stamp| stamp.lsn < end)
                .min_by_key(|stamp| stamp.lsn);
            // Either clock of a step may have been the wrong one, and repeating a change is safer than
            // skipping it. So rows are passed over only if their stamps are still in the future, and
            // the time that is asked for is nearer to the present than to them.
            let is_misdated = |stamp: &Stamp| {
                step.is_some_and(|step| step.time_micros < time_micros)
                    && stamp.time_micros > self.time_micros
                    && time_micros.saturating_sub(self.time_micros)
                        < stamp.time_micros - time_micros
            };
            if let Some(first) = first.filter(|first| !is_misdated(first)) {
                return Ok(self.lsn.min(Lsn(first.lsn.0.saturating_sub(1))));
            }
            start = end;
        }
        Ok(self.lsn)
    }

    /// A quick and generous guess at the bytes stored in `range`, superseded rows included.
    pub fn estimate_bytes(&self, range: &KeyRange) -> Result<u64> {
        let mut bytes = 0.0;
        for tree in self.trees_in(range) {
            let range = range.intersection(&tree.meta.range);
            bytes += tree.buffered_bytes() as f64;
            for table in tree.runs.iter().flat_map(|run| run.tables_in(&range)) {
                bytes += f64::from(table.file.with(|file| file.share_in(&range))?)
                    * table.meta.data_bytes as f64;
            }
        }
        Ok(bytes as u64)
    }
}

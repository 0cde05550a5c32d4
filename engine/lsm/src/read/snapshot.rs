//! A keyspace as of one transaction and one time.

use std::sync::Arc;

use crate::keyspace::Version;
use crate::{Changes, Entry, KeyRange, Lsn, Result, Rules, Scan, Source, Tree};

/// A fixed view of one keyspace. It pins its memtables, its files, its rules and its time, so no
/// flush, compaction or split changes what it reads. Cheap to clone.
pub struct Snapshot<R: Rules> {
    pub(crate) version: Arc<Version<R>>,
    pub(crate) lsn: Lsn,
    pub(crate) time_micros: u64,
}

impl<R: Rules> Clone for Snapshot<R> {
    fn clone(&self) -> Self {
        Self {
            version: self.version.clone(),
            ..*self
        }
    }
}

impl<R: Rules> Snapshot<R> {
    /// The last transaction that it sees.
    pub fn lsn(&self) -> Lsn {
        self.lsn
    }

    /// When it was taken.
    pub fn time_micros(&self) -> u64 {
        self.time_micros
    }

    /// The keyspace's rules at that time.
    pub fn rules(&self) -> &Arc<R> {
        &self.version.rules
    }

    /// Every change after this transaction is still stored, with the row that it replaced.
    pub fn horizon(&self) -> Lsn {
        self.version.horizon
    }

    /// The trees, in key order.
    pub fn trees(&self) -> &[Arc<Tree<R>>] {
        &self.version.trees
    }

    /// The trees that can hold keys of `range`.
    pub fn trees_in<'a>(&'a self, range: &'a KeyRange) -> impl Iterator<Item = &'a Arc<Tree<R>>> {
        let first = self
            .trees()
            .partition_point(|tree| !tree.meta.range.ends_after(&range.start));
        self.trees()
            .iter()
            .skip(first)
            .take_while(|tree| tree.meta.range.overlaps(range))
    }

    /// The tree that can hold `key`.
    pub fn tree_of(&self, key: &[u8]) -> Option<&Arc<Tree<R>>> {
        self.version.tree_of(key)
    }

    /// The newest row of `key`, which may be a tombstone.
    pub fn get(&self, key: &[u8]) -> Result<Option<Entry>> {
        self.get_as_of(key, self.lsn)
    }

    /// The same as of an earlier transaction. This is exact back to the [horizon](Self::horizon).
    pub fn get_as_of(&self, key: &[u8], lsn: Lsn) -> Result<Option<Entry>> {
        self.tree_of(key)
            .map_or(Ok(None), |tree| tree.get(key, lsn.min(self.lsn)))
    }

    /// The live rows of `range`, in key order.
    pub fn scan(&self, range: KeyRange) -> Scan<R> {
        Scan::new(self.clone(), range)
    }

    /// The stored rows of `range` that were written after `after`, in the order of their commits.
    pub fn changes(&self, range: &KeyRange, after: Lsn) -> Result<Changes<R>> {
        Changes::new(Source::all(self, range, after)?, after)
    }

    /// The memtables and tables that hold rows of `range`: tree by tree, and newest first.
    pub fn sources(&self, range: &KeyRange) -> Result<Vec<Source<R>>> {
        Source::all(self, range, Lsn(0))
    }

    /// The point in the order of commits after which all stored rows are from `time_micros` or later.
    pub fn lsn_before(&self, time_micros: u64) -> Result<Lsn> {
        let sources = self.sources(&KeyRange::default())?;
        sources.iter().try_fold(self.lsn, |lsn, source| {
            Ok(source
                .first_lsn_from(time_micros)?
                .map_or(lsn, |first| lsn.min(Lsn(first.0.saturating_sub(1)))))
        })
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

//! A keyspace, and its versions. A flush, a compaction, a split or a new memtable publishes a new
//! version, and leaves the old one to the snapshots that hold it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use arc_swap::ArcSwap;
use event_listener::Event;

use super::tree::Tree;
use crate::definition::Definition;
use crate::disk::{FileName, Lock};
use crate::error::{Error, Result};
use crate::ids::{KeyspaceId, Lsn, TreeId};
use crate::manifest::{KeyspaceMeta, TreeMeta};
use crate::memory_budget::MemoryLedger;
use crate::memtable::Memtable;
use crate::scheduler::Wakeup;
use crate::store_clock::StoreClock;
use crate::table::TableCache;
use crate::wal::{Part, WalMark};

pub(crate) type Keyspaces<D> = BTreeMap<KeyspaceId, Arc<Keyspace<D>>>;

/// What all keyspaces of a store draw on.
pub(crate) struct Resources {
    pub(crate) tables: TableCache,
    pub(crate) memory: MemoryLedger,
    pub(crate) clock: Arc<StoreClock>,
    pub(crate) wake: Arc<Wakeups>,
}

/// Wakes the writer's tasks that rewrite rows. In a follower no one listens.
#[derive(Default)]
pub(crate) struct Wakeups {
    pub(crate) flush: Wakeup,
    pub(crate) compaction: Wakeup,
}

/// An ordered map of its own. An empty one costs no file, thread or buffer.
pub struct Keyspace<D: Definition> {
    id: KeyspaceId,
    /// In a writer, replaced only under the commit lock.
    pub(crate) version: ArcSwap<Version<D>>,
    last_lsn: AtomicU64,
    /// Notified at each commit, and when the keyspace is dropped or closed.
    pub(crate) changed: Event,
}

impl<D: Definition> Keyspace<D> {
    pub(crate) fn new(id: KeyspaceId, version: Version<D>) -> Arc<Self> {
        Arc::new(Self {
            id,
            last_lsn: AtomicU64::new(version.flushed_lsn().0),
            version: ArcSwap::from_pointee(version),
            changed: Event::new(),
        })
    }

    /// The keyspace's number.
    pub fn id(&self) -> KeyspaceId {
        self.id
    }

    /// No transaction above this one, visible or not, has changed the keyspace.
    pub fn last_lsn(&self) -> Lsn {
        Lsn(self.last_lsn.load(SeqCst))
    }

    pub(crate) fn raise_last_lsn(&self, lsn: Lsn) {
        self.last_lsn.fetch_max(lsn.0, SeqCst);
    }

    /// Its definition as of now, or its last one if it has been dropped.
    pub fn definition(&self) -> Arc<D> {
        self.version.load().definition.clone()
    }

    /// Puts a record's rows into memtables, except those that are in tables already. A commit, a
    /// recovery and a follower all do this, one record at a time and in LSN order.
    pub(crate) fn apply(&self, part: Part<'_>, memory: &MemoryLedger, mark: WalMark) -> Result<()> {
        let mut version = self.version.load();
        for (row, hint) in part.hinted_rows() {
            let no_tree = || Error::Internal("a key lies in no tree".into());
            let tree = version.tree_of(row.key).ok_or_else(no_tree)?;
            if part.stamp.lsn <= tree.meta.flushed_lsn {
                continue;
            }
            if let Some(memtable) = tree.active_memtable() {
                memtable.insert(row, hint);
                continue;
            }
            let memtable = Arc::new(Memtable::new(version.definition.indexes(), memory, mark));
            memtable.insert(row, hint);
            self.version
                .store(Arc::new(version.with_memtable(tree, memtable)));
            version = self.version.load();
        }
        Ok(())
    }

    /// Publishes `version`, which takes over the rows of the memtables that are not in its tables.
    /// No record may be applied meanwhile. Returns the old version, which can be slow to drop.
    pub(crate) fn install(
        &self,
        mut version: Version<D>,
        memory: &MemoryLedger,
    ) -> Arc<Version<D>> {
        let old = self.version.load_full();
        for tree in &mut version.trees {
            if let Some(previous) = old.tree_of(&tree.meta.range.start) {
                let indexes = version.definition.indexes();
                let memtables = previous.memtables.iter().filter_map(|memtable| {
                    // The halves of a split share it, or its indexes are out of date.
                    if previous.meta.id != tree.meta.id || !memtable.has_indexes(indexes) {
                        memtable.seal();
                    }
                    unflushed_part(memtable, &tree.meta, &*version.definition, memory)
                });
                *tree = tree.with_memtables(memtables.collect());
            }
        }
        let kept: HashSet<_> = version.memtables().map(Arc::as_ptr).collect();
        self.raise_last_lsn(version.flushed_lsn());
        self.version.store(Arc::new(version));
        let gone = (old.memtables()).filter(|memtable| !kept.contains(&Arc::as_ptr(memtable)));
        gone.for_each(|memtable| memtable.account.close());
        old
    }

    /// Lets go of the trees, and wakes those who wait for changes.
    pub(crate) fn retire(&self) -> Arc<Version<D>> {
        let empty = Version {
            pin: None,
            ..self.version.load().with_trees(Vec::new())
        };
        let old = self.version.swap(Arc::new(empty));
        old.memtables()
            .for_each(|memtable| memtable.account.close());
        self.changed.notify(usize::MAX);
        old
    }
}

/// The rows of `memtable` that are not in the tables of `tree`. A writer flushes whole memtables,
/// but a follower's may reach across the flush, and is then copied from there on.
fn unflushed_part(
    memtable: &Arc<Memtable>,
    tree: &TreeMeta,
    definition: &impl Definition,
    memory: &MemoryLedger,
) -> Option<Arc<Memtable>> {
    if memtable.last_lsn() <= tree.flushed_lsn {
        return None;
    } else if memtable.first_lsn() > Some(tree.flushed_lsn) {
        return Some(memtable.clone());
    }
    let copy = Memtable::new(definition.indexes(), memory, memtable.wal_mark);
    let first = memtable.rows_while(|entry| entry.stamp.lsn <= tree.flushed_lsn);
    let entries = (first..).map_while(|number| memtable.entry(number));
    (entries.filter(|entry| tree.range.contains(&entry.key)))
        .for_each(|entry| copy.insert(entry.row(), &[]));
    (copy.row_count() > 0).then(|| Arc::new(copy))
}

/// A keyspace at one moment. Only its active memtables go on changing, and only by growing.
pub(crate) struct Version<D: Definition> {
    pub(crate) definition: Arc<D>,
    pub(crate) definition_bytes: Arc<[u8]>,
    pub(crate) history_gc_lsn: Lsn,
    /// In key order. A dropped keyspace has none.
    pub(crate) trees: Vec<Arc<Tree>>,
    /// The most runs that one of the trees has.
    pub(crate) runs_max: usize,
    /// In a follower, the LSN that it had reached when it published this version.
    pub(crate) visible_floor: Lsn,
    /// In a follower, keeps the writer from deleting the tables.
    pub(crate) pin: Option<Arc<Lock>>,
    pub(crate) clock: Arc<StoreClock>,
    pub(crate) wake: Arc<Wakeups>,
}

impl<D: Definition> Version<D> {
    /// The version that `meta` describes, to be [installed](Keyspace::install) in the place of `previous`.
    pub(crate) fn new(
        meta: &KeyspaceMeta,
        previous: Option<&Self>,
        resources: &Resources,
    ) -> Result<Self> {
        let definition = match previous {
            Some(previous) if previous.definition_bytes == meta.definition => {
                previous.definition.clone()
            }
            _ => Arc::new(D::decode(&meta.definition).map_err(|reason| {
                let path = resources.tables.dir().path(FileName::Manifest);
                Error::corrupt(path, 0, format!("a definition cannot be decoded: {reason}"))
            })?),
        };
        let tree =
            |meta: &Arc<TreeMeta>| match previous.and_then(|old| old.tree_of(&meta.range.start)) {
                Some(tree) if Arc::ptr_eq(&tree.meta, meta) => tree.clone(),
                _ => Arc::new(Tree::new(meta.clone(), &resources.tables)),
            };
        Ok(Self {
            definition,
            definition_bytes: meta.definition.clone(),
            history_gc_lsn: meta.history_gc_lsn,
            trees: meta.trees_in_key_order().into_iter().map(tree).collect(),
            runs_max: (meta.trees.values().map(|tree| tree.runs.len())).fold(0, usize::max),
            visible_floor: Lsn(0),
            pin: None,
            clock: resources.clock.clone(),
            wake: resources.wake.clone(),
        })
    }

    pub(crate) fn with_trees(&self, trees: Vec<Arc<Tree>>) -> Self {
        Self {
            definition: self.definition.clone(),
            definition_bytes: self.definition_bytes.clone(),
            trees,
            pin: self.pin.clone(),
            clock: self.clock.clone(),
            wake: self.wake.clone(),
            ..*self
        }
    }

    fn with_memtable(&self, tree: &Tree, memtable: Arc<Memtable>) -> Self {
        let grown = tree.with_memtables([&[memtable][..], &tree.memtables].concat());
        let replaced = |old: &Arc<Tree>| {
            if old.meta.id == tree.meta.id {
                &grown
            } else {
                old
            }
            .clone()
        };
        self.with_trees(self.trees.iter().map(replaced).collect())
    }

    /// The newest transaction with a row in a table.
    fn flushed_lsn(&self) -> Lsn {
        (self.trees.iter().map(|tree| tree.meta.flushed_lsn)).fold(Lsn(0), Lsn::max)
    }

    pub(crate) fn tree_of(&self, key: &[u8]) -> Option<&Arc<Tree>> {
        (self.trees).get(
            self.trees
                .partition_point(|tree| !tree.meta.range.ends_after(key)),
        )
    }

    pub(crate) fn tree(&self, id: TreeId) -> Option<&Arc<Tree>> {
        self.trees.iter().find(|tree| tree.meta.id == id)
    }

    pub(crate) fn memtables(&self) -> impl Iterator<Item = &Arc<Memtable>> {
        self.trees.iter().flat_map(|tree| &tree.memtables)
    }
}

//! A keyspace, and the immutable versions of its trees that readers pin.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use arc_swap::ArcSwap;
use event_listener::Event;
use lumbung_sstable::KeyHash;

use crate::disk::FileName;
use crate::log::{LogMark, Record};
use crate::manifest::KeyspaceMeta;
use crate::memtable::Memtable;
use crate::pressure::WriteBuffer;
use crate::table::{Run, Table, Tables};
use crate::{Entry, Error, KeyspaceId, Lock, Lsn, Result, Rules, TableMeta, TreeId, TreeMeta};

/// An ordered map of its own. An empty one costs no file, thread or buffer.
pub struct Keyspace<R: Rules> {
    id: KeyspaceId,
    /// Replaced under the commit lock.
    pub(crate) version: ArcSwap<Version<R>>,
    /// While set, no snapshot is taken: it could judge a later time by the earlier rules.
    pub(crate) redefining: AtomicBool,
    /// No transaction above this one has changed the keyspace.
    pub(crate) last_lsn: AtomicU64,
    pub(crate) changed: Event,
}

impl<R: Rules> Keyspace<R> {
    pub(crate) fn new(id: KeyspaceId, version: Arc<Version<R>>) -> Self {
        let last_lsn = version
            .trees
            .iter()
            .map(|tree| tree.meta.flushed_lsn.0)
            .max()
            .unwrap_or(0);
        Self {
            id,
            version: ArcSwap::new(version),
            redefining: AtomicBool::new(false),
            last_lsn: AtomicU64::new(last_lsn),
            changed: Event::new(),
        }
    }

    /// The keyspace's number.
    pub fn id(&self) -> KeyspaceId {
        self.id
    }

    /// No transaction above this one, visible or not, has changed the keyspace.
    pub fn last_lsn(&self) -> Lsn {
        Lsn(self.last_lsn.load(SeqCst))
    }

    /// Its rules as of now, or its last ones if it has been dropped.
    pub fn rules(&self) -> Arc<R> {
        self.version.load().rules.clone()
    }

    /// Lets go of the trees, and wakes those who wait for changes.
    pub(crate) fn retire(&self) {
        let old = self.version.load_full();
        old.memtables()
            .for_each(|memtable| memtable.account.close());
        self.version.store(Arc::new(Version {
            pin: None,
            ..old.with_trees(Vec::new())
        }));
        self.changed.notify(usize::MAX);
    }

    /// Puts a record's rows into memtables, except those that are in tables already.
    pub(crate) fn apply(&self, record: &Record, buffer: &WriteBuffer, mark: LogMark) {
        let mut version = self.version.load();
        for row in record.rows() {
            let Some(tree) = version.tree_of(row.key) else {
                return;
            };
            if record.stamp.lsn <= tree.meta.flushed_lsn {
                continue;
            }
            if let Some(memtable) = tree.active_memtable() {
                memtable.insert(row);
                continue;
            }
            let memtable = Arc::new(Memtable::new(&*version.rules, buffer.open_account(), mark));
            memtable.insert(row);
            self.version
                .store(Arc::new(version.with_memtable(tree, memtable)));
            version = self.version.load();
        }
    }
}

/// A keyspace at one moment. Only its active memtables go on changing, and only by growing.
pub(crate) struct Version<R: Rules> {
    pub(crate) rules: Arc<R>,
    pub(crate) definition: Arc<[u8]>,
    pub(crate) horizon: Lsn,
    /// In key order. A dropped keyspace has none.
    pub(crate) trees: Vec<Arc<Tree<R>>>,
    /// The most runs that one of the trees has.
    pub(crate) runs_max: usize,
    /// A snapshot of this version sees at least this transaction.
    pub(crate) visible_floor: Lsn,
    /// In a reader, keeps the writer from deleting the tables.
    pub(crate) pin: Option<Arc<Lock>>,
}

impl<R: Rules> Version<R> {
    /// The version that `meta` describes. It takes over the unflushed memtables of `previous`.
    pub(crate) fn build(
        meta: &KeyspaceMeta,
        previous: Option<&Self>,
        tables: &Tables,
    ) -> Result<Self> {
        let rules = match previous {
            Some(previous) if Arc::ptr_eq(&previous.definition, &meta.definition) => {
                previous.rules.clone()
            }
            _ => Arc::new(R::decode(&meta.definition).map_err(|reason| {
                Error::corrupt(
                    tables.dir().path(FileName::Manifest),
                    0,
                    format!("a definition is malformed: {reason}"),
                )
            })?),
        };
        let build_tree = |meta: &Arc<TreeMeta>| match previous
            .and_then(|previous| previous.tree_of(&meta.range.start))
        {
            Some(tree) if Arc::ptr_eq(&tree.meta, meta) => tree.clone(),
            tree => Arc::new(Tree::build(meta.clone(), tree.map(|tree| &**tree), tables)),
        };
        let trees = meta
            .trees_in_key_order()
            .into_iter()
            .map(build_tree)
            .collect();
        let runs_max = meta
            .trees
            .values()
            .map(|tree| tree.runs.len())
            .max()
            .unwrap_or(0);
        let definition = meta.definition.clone();
        Ok(Self {
            rules,
            definition,
            horizon: meta.horizon,
            trees,
            runs_max,
            visible_floor: Lsn(0),
            pin: None,
        })
    }

    pub(crate) fn with_trees(&self, trees: Vec<Arc<Tree<R>>>) -> Self {
        Self {
            rules: self.rules.clone(),
            definition: self.definition.clone(),
            trees,
            pin: self.pin.clone(),
            ..*self
        }
    }

    fn with_memtable(&self, tree: &Tree<R>, memtable: Arc<Memtable<R>>) -> Self {
        let memtables = [memtable]
            .into_iter()
            .chain(tree.memtables.iter().cloned())
            .collect();
        let grown = Arc::new(Tree {
            meta: tree.meta.clone(),
            runs: tree.runs.clone(),
            memtables,
            data_bytes: tree.data_bytes,
        });
        self.with_trees(
            self.trees
                .iter()
                .map(|old| {
                    if old.meta.id == tree.meta.id {
                        &grown
                    } else {
                        old
                    }
                })
                .cloned()
                .collect(),
        )
    }

    pub(crate) fn tree_of(&self, key: &[u8]) -> Option<&Arc<Tree<R>>> {
        self.trees.get(
            self.trees
                .partition_point(|tree| !tree.meta.range.ends_after(key)),
        )
    }

    pub(crate) fn tree(&self, id: TreeId) -> Option<&Arc<Tree<R>>> {
        self.trees.iter().find(|tree| tree.meta.id == id)
    }

    pub(crate) fn memtables(&self) -> impl Iterator<Item = &Arc<Memtable<R>>> {
        self.trees.iter().flat_map(|tree| &tree.memtables)
    }
}

/// The LSM tree of one key range, at one moment.
pub struct Tree<R: Rules> {
    pub(crate) meta: Arc<TreeMeta>,
    /// Newest first. After a split, sealed ones are shared with the sibling.
    pub(crate) memtables: Vec<Arc<Memtable<R>>>,
    /// Newest first.
    pub(crate) runs: Vec<Run>,
    data_bytes: u64,
}

impl<R: Rules> Tree<R> {
    fn build(meta: Arc<TreeMeta>, previous: Option<&Self>, tables: &Tables) -> Self {
        let inherited = previous.iter().flat_map(|tree| &tree.memtables);
        let memtables: Vec<_> = inherited
            .filter(|memtable| memtable.last_lsn() > meta.flushed_lsn)
            .cloned()
            .collect();
        if previous.is_some_and(|parent| parent.meta.id != meta.id) {
            memtables.iter().for_each(|memtable| memtable.seal());
        }
        let open = |meta: &TableMeta| Table {
            meta: meta.clone(),
            file: tables.get(meta.file),
        };
        Self {
            runs: meta
                .runs
                .iter()
                .map(|run| Run(run.iter().map(open).collect()))
                .collect(),
            memtables,
            data_bytes: meta.data_bytes(),
            meta,
        }
    }

    /// The tree's bounds and tables.
    pub fn meta(&self) -> &TreeMeta {
        &self.meta
    }

    /// About how many bytes of keys and values its tables hold for it.
    pub fn data_bytes(&self) -> u64 {
        self.data_bytes
    }

    /// The memory that its memtables take.
    pub fn buffered_bytes(&self) -> usize {
        self.memtables
            .iter()
            .map(|memtable| memtable.account.bytes())
            .sum()
    }

    pub(crate) fn active_memtable(&self) -> Option<&Arc<Memtable<R>>> {
        self.memtables
            .first()
            .filter(|memtable| !memtable.is_sealed())
    }

    /// The newest row of `key` as of `lsn`.
    pub(crate) fn get(&self, key: &[u8], lsn: Lsn) -> Result<Option<Entry>> {
        let hash = KeyHash::of(key);
        if let Some(entry) = self
            .memtables
            .iter()
            .find_map(|memtable| memtable.get(key, hash, lsn))
        {
            return Ok(Some(entry));
        }
        for table in Run::tables_to_ask(&self.runs, key, hash) {
            let found = table.file.with(|table| {
                if table.may_hold(hash)? {
                    table.get(key, lsn)
                } else {
                    Ok(None)
                }
            })?;
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }
}

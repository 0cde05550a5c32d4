//! One LSM tree: memtables above sorted runs.

use std::sync::Arc;

use lumbung_sstable::KeyHash;

use crate::entry::Entry;
use crate::error::Result;
use crate::ids::Lsn;
use crate::manifest::{TableMeta, TreeMeta};
use crate::memtable::Memtable;
use crate::table::{Run, Table, TableCache};

/// The LSM tree of one key range, at one moment.
pub struct Tree {
    pub(crate) meta: Arc<TreeMeta>,
    /// Newest first. After a split, sealed ones are shared with the sibling.
    pub(crate) memtables: Vec<Arc<Memtable>>,
    /// Newest first.
    pub(crate) runs: Arc<[Run]>,
    /// Whether the deletion vectors have every row that a newer table hides.
    pub(crate) is_marked: bool,
    data_bytes: u64,
}

impl Tree {
    /// The tree that `meta` describes, without memtables.
    pub(super) fn new(meta: Arc<TreeMeta>, tables: &TableCache) -> Self {
        let open = |meta: &Arc<TableMeta>| Table {
            meta: meta.clone(),
            file: tables.get(meta.file),
        };
        let runs = meta.runs.iter();
        Self {
            runs: runs
                .map(|run| Run(run.iter().map(open).collect()))
                .collect(),
            memtables: Vec::new(),
            is_marked: (meta.runs.iter().rev().skip(1).flatten())
                .all(|table| table.has_marked_older),
            data_bytes: meta.data_bytes(),
            meta,
        }
    }

    pub(super) fn with_memtables(&self, memtables: Vec<Arc<Memtable>>) -> Arc<Self> {
        Arc::new(Self {
            meta: self.meta.clone(),
            runs: self.runs.clone(),
            memtables,
            ..*self
        })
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

    pub(crate) fn active_memtable(&self) -> Option<&Arc<Memtable>> {
        self.memtables
            .first()
            .filter(|memtable| !memtable.is_sealed())
    }

    /// The newest row of `key` as of `lsn`.
    pub(crate) fn get(&self, key: &[u8], lsn: Lsn) -> Result<Option<Entry>> {
        let hash = KeyHash::of(key);
        // First, so that all the rest is fetched while the newest memtable is asked.
        (self.memtables.iter().skip(1)).for_each(|memtable| memtable.prefetch(hash));
        let tables = Run::tables_to_ask(&self.runs, key, hash);
        if let Some(entry) = self
            .memtables
            .iter()
            .find_map(|memtable| memtable.get(key, hash, lsn))
        {
            return Ok(Some(entry));
        }
        for table in tables {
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

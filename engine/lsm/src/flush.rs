//! Flushes: write memtables to tables, to free memory, to shorten the WAL, or to shed dead and expired rows.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::{Mutex, MutexGuard};

use crate::commit::CommitPipeline;
use crate::compaction::{CompactionFilter, CompactionIterator, write_memtable};
use crate::context::Context;
use crate::definition::Definition;
use crate::entry::{Entry, Flags};
use crate::error::{Error, Result};
use crate::garbage::GarbageCollector;
use crate::ids::{FileId, KeyspaceId, Lsn, TreeId};
use crate::manifest::{Change, DeadRows, TableMeta};
use crate::marking::mark_run;
use crate::memtable::Memtable;
use crate::read::Merge;
use crate::table::{Run, Table, TableCache};
use crate::version::{Keyspace, Tree};
use crate::version_set::VersionSet;

/// A memtable this old is flushed if that lets a good part of its tree's space come back.
const WASTE_AGE_MICROS: u64 = 20_000_000;
const WASTE_DIVISOR: u64 = 4;
const WASTE_BYTES_MIN: u64 = 16 << 10;

/// The tables that a tree's memtables were written to. They are garbage unless the manifest comes to list them.
pub(crate) struct FlushedTree {
    keyspace: KeyspaceId,
    tree: TreeId,
    last_lsn: Lsn,
    history_gc_lsn: Lsn,
    /// Oldest first, each with the memtable that it came from.
    tables: Vec<(Arc<Memtable>, Table)>,
}

impl FlushedTree {
    /// Writes the rows up to `last_lsn`.
    pub(crate) fn write(
        filter: &CompactionFilter,
        tables: &TableCache,
        tree: &Tree,
        last_lsn: Lsn,
    ) -> Result<Self> {
        let mut flushed = Self {
            keyspace: filter.keyspace,
            tree: tree.meta.id,
            last_lsn,
            history_gc_lsn: Lsn(0),
            tables: Vec::new(),
        };
        let (mut older, never_cancelled) = (tree.runs.to_vec(), AtomicBool::new(false));
        for memtable in tree.memtables.iter().rev() {
            let rows = Merge::new(std::slice::from_ref(memtable), &[], tree.meta.range.clone())?;
            let mut rows =
                CompactionIterator::new(filter, rows, (&[], &older), last_lsn, &never_cancelled)?;
            let table = write_memtable(&mut rows, memtable, tables)?;
            flushed.history_gc_lsn = flushed.history_gc_lsn.max(rows.history_gc_lsn);
            older.extend(table.clone().map(|table| Run([table].into())));
            flushed
                .tables
                .extend(table.map(|table| (memtable.clone(), table)));
        }
        Ok(flushed)
    }

    /// The rows that the new tables hide, in `tree` and in each other.
    fn dead_rows(&self, tree: &Tree) -> Result<BTreeMap<FileId, DeadRows>> {
        let (mut dead, mut older) = (BTreeMap::new(), tree.runs.to_vec());
        for (memtable, table) in &self.tables {
            let row_count = memtable.rows_through(self.last_lsn);
            for run in &older {
                mark_run(memtable, row_count, &tree.meta.range, run, &mut dead)?;
            }
            // History is dropped up to this LSN. A later auxiliary row, such as the checkpoint of a
            // reader that has seen every change, must not put that reader behind it.
            let mut rows = (0..row_count).rev().filter_map(|row| memtable.entry(row));
            let last_change = rows.find(|row| !row.flags.auxiliary);
            let last_lsn = last_change.map_or(Lsn(0), |row| row.stamp.lsn);
            for dead in dead.values_mut() {
                dead.last_lsn = dead.last_lsn.max(last_lsn);
                dead.last_time_micros = dead.last_time_micros.max(table.meta.last_time_micros);
            }
            older.push(Run([table.clone()].into()));
        }
        Ok(dead)
    }

    /// The changes that add the tables to `tree`, which must not change before they are applied.
    pub(crate) fn changes(&self, tree: &Tree) -> Vec<Change> {
        // A flush that cannot end would stall every writer, so a corrupt table must not fail it.
        let log = |error: &Error| tracing::warn!(%error, "dead rows cannot be marked; queries will look for them");
        let dead = self.dead_rows(tree).inspect_err(log).ok();
        let listed = |(_, table): &(_, Table)| {
            Arc::new(TableMeta {
                has_marked_older: dead.is_some(),
                ..TableMeta::clone(&table.meta)
            })
        };
        let (keyspace, tree) = (self.keyspace, self.tree);
        let mut changes = vec![
            Change::AddRuns {
                keyspace,
                tree,
                tables: self.tables.iter().rev().map(listed).collect(),
                flushed_lsn: self.last_lsn,
            },
            Change::RaiseHistoryGcLsn(keyspace, self.history_gc_lsn),
        ];
        changes.extend(
            dead.filter(|dead| !dead.is_empty())
                .map(|dead| Change::MarkDead(keyspace, tree, dead)),
        );
        changes
    }
}

pub(crate) struct Flusher<D: Definition> {
    context: Arc<Context<D>>,
    pipeline: Arc<CommitPipeline<D>>,
    versions: Arc<VersionSet<D>>,
    garbage: Arc<GarbageCollector<D>>,
    /// The flush lock: one flush or split runs at a time.
    running: Mutex<()>,
    /// How many flushes have been tried, and why the last failed if it did.
    attempts: Mutex<(u64, Option<Error>)>,
}

/// A tree that has memtables.
struct Candidate<D: Definition> {
    keyspace: Arc<Keyspace<D>>,
    tree: TreeId,
    buffered_bytes: usize,
    wal_start_bytes: u64,
    /// Its oldest memtable is sealed, or flushing it would shed much.
    is_stale: bool,
}

impl<D: Definition> Flusher<D> {
    pub(crate) fn new(
        context: Arc<Context<D>>,
        pipeline: Arc<CommitPipeline<D>>,
        versions: Arc<VersionSet<D>>,
        garbage: Arc<GarbageCollector<D>>,
    ) -> Self {
        let (running, attempts) = Default::default();
        Self {
            context,
            pipeline,
            versions,
            garbage,
            running,
            attempts,
        }
    }

    /// Why the last flush failed, if it did.
    pub(crate) fn failure(&self) -> Option<Error> {
        self.attempts.lock().1.clone()
    }

    /// Runs `work` under the flush lock.
    pub(crate) fn exclusively<T>(&self, work: impl FnOnce() -> T) -> T {
        let running = self.running.lock();
        let result = work();
        // Fairly, or the background would begin its next flush before a stalled writer has looked.
        MutexGuard::unlock_fair(running);
        result
    }

    /// Writes every memtable to a table.
    pub(crate) fn flush_all(&self) -> Result<()> {
        self.exclusively(|| self.flush_candidates(self.candidates()))
    }

    /// Flushes what is due, and returns whether anything was.
    pub(crate) fn step(&self) -> Result<bool> {
        self.exclusively(|| self.flush_due())
    }

    /// Waits for the flush under way, and makes another if writers are still stalled. All who
    /// waited for a flush that failed get its error.
    pub(crate) fn relieve_stall(&self) -> Result<()> {
        let attempts_before = self.attempts.lock().0;
        self.exclusively(|| {
            let attempts = self.attempts.lock().clone();
            match attempts {
                _ if !self.pipeline.controller.is_stalled() => Ok(()),
                (attempts, Some(error)) if attempts > attempts_before => Err(error),
                _ => self.flush_due().map(drop),
            }
        })
    }

    fn flush_due(&self) -> Result<bool> {
        let controller = &self.pipeline.controller;
        let (wanted_bytes, wal_bytes) =
            (controller.bytes_to_flush(), controller.wal_bytes_to_trim());
        let is_due = wanted_bytes.is_some() || wal_bytes.is_some();
        let mut candidates = self.candidates();
        // The largest go first, since they make the best tables. Trees that hold back the older
        // half of a full WAL go with them, however small.
        candidates.sort_by_key(|found| Reverse(found.buffered_bytes));
        let mut freed_bytes = 0;
        candidates.retain(|found| {
            let is_wanted = Some(freed_bytes) < wanted_bytes;
            freed_bytes += found.buffered_bytes;
            is_wanted || Some(found.wal_start_bytes) < wal_bytes || found.is_stale
        });
        if candidates.is_empty() && !is_due {
            self.attempts.lock().1 = None;
            // A snapshot that has let go of a memtable makes room too, and tells no one.
            controller.room.notify(usize::MAX);
            return Ok(false);
        }
        self.flush_candidates(candidates)?;
        if !is_due && self.context.resources.memory.buffered_bytes() == 0 {
            // The store is idle, so the space of the retired segments is worth more than their reuse.
            self.garbage.stop_recycling();
        }
        Ok(true)
    }

    fn candidates(&self) -> Vec<Candidate<D>> {
        let mut candidates = Vec::new();
        for keyspace in self.context.keyspaces() {
            let Some(snapshot) = self.pipeline.snapshot(&keyspace) else {
                continue;
            };
            let filter = CompactionFilter::new(keyspace.id(), &snapshot);
            candidates.extend(snapshot.trees().iter().filter_map(|tree| {
                let oldest = tree.memtables.last()?;
                Some(Candidate {
                    keyspace: keyspace.clone(),
                    tree: tree.meta.id,
                    buffered_bytes: tree.buffered_bytes(),
                    wal_start_bytes: oldest.wal_mark.total_bytes,
                    is_stale: oldest.is_sealed()
                        || oldest.slows_readers()
                        || seems_expired(oldest, &filter)
                        || wastes_space(oldest, tree, snapshot.time_micros()),
                })
            }));
        }
        candidates
    }

    fn flush_candidates(&self, candidates: Vec<Candidate<D>>) -> Result<()> {
        let trees = candidates
            .into_iter()
            .map(|found| (found.keyspace, found.tree));
        self.flush_trees(trees.collect())
    }

    /// Flushes `trees` under one manifest edit. The caller holds the flush lock. After a failure
    /// the memtables stay, and the files that were begun are removed.
    pub(crate) fn flush_trees(&self, trees: Vec<(Arc<Keyspace<D>>, TreeId)>) -> Result<()> {
        let flushed = self.write_and_install(trees);
        let mut attempts = self.attempts.lock();
        *attempts = (attempts.0 + 1, flushed.clone().err());
        drop(attempts);
        if flushed.is_err() {
            self.pipeline.controller.room.notify(usize::MAX);
            // The flush's own error says more, and the garbage is tried again later.
            _ = self.garbage.collect();
        }
        flushed
    }

    fn write_and_install(&self, trees: Vec<(Arc<Keyspace<D>>, TreeId)>) -> Result<()> {
        self.pipeline.check()?;
        let (mut flushed, mut result) = (Vec::new(), Ok(()));
        for (keyspace, id) in trees {
            match self.write_tree(&keyspace, id) {
                Ok(Some(tree)) => flushed.push((keyspace, tree)),
                Ok(None) => {}
                // The trees so far are still installed, which frees their memory.
                Err(error) if !flushed.is_empty() => {
                    result = Err(error);
                    break;
                }
                Err(error) => return Err(error),
            }
        }
        let tables = || flushed.iter().flat_map(|(_, tree)| &tree.tables);
        if tables().next().is_some() {
            self.pipeline.check()?;
            (self.context).persist(tables().map(|(_, table)| &*table.meta))?;
        }
        let trees = flushed.len();
        let retired = self.versions.edit_and_trim_wal(|_| {
            let changes = |(keyspace, flushed): &(Arc<Keyspace<D>>, FlushedTree)| {
                Some(flushed.changes(keyspace.version.load().tree(flushed.tree)?))
            };
            flushed.iter().filter_map(changes).flatten().collect()
        })?;
        self.garbage.retire(retired);
        if trees > 0 {
            let table_bytes: u64 = tables().map(|(_, table)| table.meta.file_bytes).sum();
            tracing::info!(trees, table_bytes, "flushed");
            let mut counters = self.context.counters.lock();
            counters.flushes += 1;
            counters.flushed_bytes += table_bytes;
        }
        result
    }

    /// `None` if the tree is gone, or has no memtable.
    fn write_tree(&self, keyspace: &Keyspace<D>, id: TreeId) -> Result<Option<FlushedTree>> {
        let frees_space = (keyspace.version.load_full().tree(id)).is_some_and(|tree| {
            let waste = Waste::of(tree);
            waste.dead_bytes >= waste.kept_bytes
        });
        if !frees_space {
            // Before the sealing, so that a flush that cannot begin leaves the memtable as it is.
            self.pipeline.restore_reserve()?;
        }
        let sealed = self.pipeline.between_commits(|_, _| {
            let tree = keyspace.version.load().tree(id)?.clone();
            tree.memtables.iter().for_each(|memtable| memtable.seal());
            Some(tree)
        });
        let Some((tree, newest)) = sealed
            .as_ref()
            .and_then(|tree| Some((tree, tree.memtables.first()?)))
        else {
            return Ok(None);
        };
        // Otherwise a power cut could keep these rows and lose earlier ones of other trees.
        self.pipeline.sync_through(newest.last_lsn())?;
        let Some(snapshot) = self.pipeline.snapshot(keyspace) else {
            return Ok(None);
        };
        let filter = CompactionFilter::new(keyspace.id(), &snapshot);
        let tables = &self.context.resources.tables;
        let write = || FlushedTree::write(&filter, tables, tree, newest.last_lsn());
        let flushed = self.pipeline.write_tables(frees_space, write)?;
        // The memtables remember what this finds, which leaves little to do under the manifest's lock.
        if let Some(tree) = keyspace.version.load_full().tree(id) {
            _ = flushed.dead_rows(tree);
        }
        Ok(Some(flushed))
    }
}

/// What a flush of a tree would write, and what it would show to be dead.
struct Waste {
    kept_bytes: u64,
    dead_bytes: u64,
}

impl Waste {
    fn of(tree: &Tree) -> Self {
        let (mut kept_bytes, mut dead_bytes, mut dead) = (0, 0, BTreeMap::new());
        for memtable in &tree.memtables {
            for run in tree.runs.iter() {
                // A table that cannot be read has no space to give back.
                _ = mark_run(
                    memtable,
                    memtable.row_count(),
                    &tree.meta.range,
                    run,
                    &mut dead,
                );
            }
            let (all_bytes, replaced_bytes) = memtable.data_bytes();
            kept_bytes += all_bytes - replaced_bytes;
            dead_bytes += replaced_bytes;
        }
        dead_bytes += dead.values().map(|dead| dead.bytes).sum::<u64>();
        Self {
            kept_bytes,
            dead_bytes,
        }
    }
}

/// Whether a tree's `oldest` memtable has waited long, and a good part of the tree's bytes is dead.
fn wastes_space(oldest: &Memtable, tree: &Tree, now_micros: u64) -> bool {
    let is_old = |first: Entry| first.stamp.time_micros.abs_diff(now_micros) >= WASTE_AGE_MICROS;
    oldest.entry(0).is_some_and(is_old) && {
        let Waste {
            kept_bytes,
            dead_bytes,
        } = Waste::of(tree);
        dead_bytes >= WASTE_BYTES_MIN
            && dead_bytes * WASTE_DIVISOR >= tree.data_bytes() + kept_bytes
    }
}

/// Whether a sample of the memtable's rows has expired, so that flushing it costs next to nothing.
fn seems_expired(memtable: &Memtable, filter: &CompactionFilter) -> bool {
    let samples = (1..8).filter_map(|eighth| memtable.entry(memtable.row_count() / 8 * eighth));
    let mut rows = samples.filter(|entry| !entry.flags.tombstone).peekable();
    rows.peek().is_some()
        && rows.all(|entry| {
            let lifespan = filter.definition.lifespan(entry.row());
            filter
                .drops(Flags::default(), entry.stamp.lsn, lifespan)
                .is_some()
        })
}

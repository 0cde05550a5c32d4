//! Runs compactions. A job writes one table a step, and the smallest job always goes first, so a
//! long compaction never holds up a short one.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

use super::iterator::{CompactionFilter, CompactionIterator};
use super::output::{OutputError, write_next_table};
use super::picker::{Limits, Pick, Picker};
use crate::commit::CommitPipeline;
use crate::context::Context;
use crate::definition::Definition;
use crate::disk::FileName;
use crate::entry::KeyRange;
use crate::error::{Error, Result};
use crate::ids::{FileId, KeyspaceId, Lsn, TreeId};
use crate::manifest::Change;
use crate::read::{Merge, Snapshot};
use crate::table::{Run, Table};
use crate::version::{Keyspace, Tree};
use crate::version_set::VersionSet;

const SUBCOMPACTIONS_MAX: u64 = 16;
/// A subcompaction writes at least this part of a full table.
const SUBCOMPACTIONS_PER_FULL_TABLE: u64 = 4;
/// A table whose compaction failed is left alone for a time that doubles within these bounds.
const RETRY_MICROS: std::ops::RangeInclusive<u64> = 1_000_000..=60_000_000;

pub(crate) struct Compactor<D: Definition> {
    context: Arc<Context<D>>,
    pipeline: Arc<CommitPipeline<D>>,
    versions: Arc<VersionSet<D>>,
    /// Not held while a table is written.
    queue: Mutex<Queue<D>>,
    /// While set, running steps give up.
    pub(crate) is_cancelled: AtomicBool,
}

struct Queue<D: Definition> {
    jobs: Vec<Arc<Job<D>>>,
    /// The version set's generation when jobs were last picked, unless one has ended since.
    picked_at: Option<u64>,
    /// Other tables are compacted around these.
    failed: BTreeMap<FileId, Failure>,
    /// The trees that a caller wants merged whole, each with the number of the latest request.
    requested: BTreeMap<(KeyspaceId, TreeId), u64>,
    last_request: u64,
    limits: Limits,
}

struct Failure {
    error: Error,
    wait_micros: u64,
    retry_at_micros: u64,
}

struct Job<D: Definition> {
    keyspace: Arc<Keyspace<D>>,
    tree: TreeId,
    filter: CompactionFilter,
    pick: Pick,
    request: Option<u64>,
    /// What is left of the key ranges that are merged side by side. Each is locked by whoever takes its step.
    subcompactions: Vec<Mutex<Option<KeyRange>>>,
    /// Taken last, and not held over I/O.
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    finished_subcompactions: usize,
    outputs: Vec<Table>,
    history_gc_lsn: Lsn,
}

fn files_of(runs: &[Run]) -> impl Iterator<Item = FileId> {
    (runs.iter().flat_map(|run| run.0.iter())).map(|table| table.meta.file)
}

impl<D: Definition> Compactor<D> {
    pub(crate) fn new(
        context: Arc<Context<D>>,
        pipeline: Arc<CommitPipeline<D>>,
        versions: Arc<VersionSet<D>>,
    ) -> Self {
        let queue = Queue {
            jobs: Vec::new(),
            picked_at: None,
            failed: BTreeMap::new(),
            requested: BTreeMap::new(),
            last_request: 0,
            limits: Limits::NONE,
        };
        Self {
            context,
            pipeline,
            versions,
            queue: Mutex::new(queue),
            is_cancelled: AtomicBool::new(false),
        }
    }

    /// Takes a step of the smallest job that no one is working on.
    pub(crate) fn step(&self) -> Result<bool> {
        let mut queue = self.queue.lock();
        // A split or a drop cancels a job by taking its tree away.
        (queue.jobs).retain(|job| job.keyspace.version.load().tree(job.tree).is_some());
        let generation = Some(self.versions.generation());
        if std::mem::replace(&mut queue.picked_at, generation) != generation
            || queue.jobs.is_empty()
        {
            self.pick_jobs(&mut queue)?;
        }
        let is_free = |rest: &Mutex<Option<_>>| rest.try_lock().is_some_and(|rest| rest.is_some());
        let free = (queue.jobs.iter()).filter(|job| job.subcompactions.iter().any(is_free));
        let Some(job) = free.min_by_key(|job| job.pick.kept_bytes).cloned() else {
            return Ok(false);
        };
        let rest =
            (job.subcompactions.iter().filter_map(Mutex::try_lock)).find(|rest| rest.is_some());
        drop(queue);

        let has_ended = rest.map_or(Ok(false), |mut rest| self.advance(&job, &mut rest));
        if !matches!(has_ended, Ok(false)) {
            let mut queue = self.queue.lock();
            queue.jobs.retain(|other| !Arc::ptr_eq(other, &job));
            queue.picked_at = None;
            match &has_ended {
                Err(error) => self.note_failure(&mut queue, &job.pick.inputs, error),
                Ok(_) => {
                    files_of(&job.pick.inputs).for_each(|file| _ = queue.failed.remove(&file));
                    let tree = (job.keyspace.id(), job.tree);
                    (queue.requested)
                        .retain(|other, request| (*other, Some(*request)) != (tree, job.request));
                }
            }
        }
        has_ended.map(|_| true)
    }

    /// Whether no job is waiting or running. Fails if one has failed, and is still to be tried again.
    pub(crate) fn is_idle(&self) -> Result<bool> {
        let (queue, now_micros) = (
            self.queue.lock(),
            self.context.options.clock.monotonic_micros(),
        );
        match (queue.failed.values()).find(|failure| failure.retry_at_micros > now_micros) {
            Some(failure) => Err(failure.error.clone()),
            None => Ok(queue.jobs.is_empty()),
        }
    }

    /// Lets the jobs that have failed be tried again at once.
    pub(crate) fn retry_now(&self) {
        self.queue.lock().failed.clear();
    }

    /// Gives up all jobs, which makes their outputs garbage, and picks later ones within `limits`.
    pub(crate) fn start_over(&self, limits: Limits) {
        let mut queue = self.queue.lock();
        queue.jobs.clear();
        queue.requested.clear();
        queue.limits = limits;
    }

    /// Asks for all runs that `tree` has now to be merged.
    pub(crate) fn request(&self, keyspace: KeyspaceId, tree: TreeId) {
        let mut queue = self.queue.lock();
        queue.last_request += 1;
        let request = queue.last_request;
        queue.requested.insert((keyspace, tree), request);
        queue.picked_at = None;
    }

    /// Whether a [request](Self::request) for `tree` is open. Fails if a job on its tables has.
    pub(crate) fn is_requested(&self, keyspace: KeyspaceId, tree: &Tree) -> Result<bool> {
        let mut queue = self.queue.lock();
        let failure =
            files_of(&tree.runs).find_map(|file| Some(queue.failed.get(&file)?.error.clone()));
        if failure.is_some() || tree.runs.is_empty() {
            queue.requested.remove(&(keyspace, tree.meta.id));
        }
        failure.map_or(
            Ok(queue.requested.contains_key(&(keyspace, tree.meta.id))),
            Err,
        )
    }

    /// Blames the corrupt one of `runs`, or else all of them.
    fn note_failure(&self, queue: &mut Queue<D>, runs: &[Run], error: &Error) {
        let is_corrupt = |file: &FileId| matches!(error, Error::Corrupt { path, .. } if *path == self.context.dir.path(FileName::Table(*file)));
        let corrupt = files_of(runs).find(is_corrupt);
        for file in files_of(runs).filter(|file| corrupt.is_none_or(|corrupt| corrupt == *file)) {
            let doubled = queue
                .failed
                .get(&file)
                .map_or(0, |last| 2 * last.wait_micros);
            let wait_micros = doubled.clamp(*RETRY_MICROS.start(), *RETRY_MICROS.end());
            let retry_at_micros = self.context.options.clock.monotonic_micros() + wait_micros;
            if !matches!(error, Error::Closed) {
                let error = error.clone();
                queue.failed.insert(
                    file,
                    Failure {
                        error,
                        wait_micros,
                        retry_at_micros,
                    },
                );
            }
        }
    }

    /// A tree that fails is passed over from the next call on.
    fn pick_jobs(&self, queue: &mut Queue<D>) -> Result<()> {
        let inputs = |job: &Arc<Job<D>>| {
            Vec::from_iter(files_of(&job.pick.inputs).map(|file| (job.tree, file)))
        };
        let busy: HashSet<_> = queue.jobs.iter().flat_map(inputs).collect();
        let now_micros = self.context.options.clock.monotonic_micros();
        for keyspace in self.context.keyspaces() {
            let Some(snapshot) = self.pipeline.snapshot(&keyspace) else {
                continue;
            };
            for tree in snapshot.trees().iter().filter(|tree| !tree.runs.is_empty()) {
                let is_busy = |run: &Run| {
                    files_of(std::slice::from_ref(run)).any(|file| {
                        busy.contains(&(tree.meta.id, file))
                            || (queue.failed.get(&file))
                                .is_some_and(|failure| failure.retry_at_micros > now_micros)
                    })
                };
                let request = queue.requested.get(&(keyspace.id(), tree.meta.id)).copied();
                match self.pick_job(&keyspace, &snapshot, tree, &is_busy, request, queue.limits) {
                    Ok(job) => queue.jobs.extend(job.map(Arc::new)),
                    Err(error) => {
                        self.note_failure(queue, &tree.runs, &error);
                        queue.picked_at = None;
                        return Err(error);
                    }
                }
            }
        }
        Ok(())
    }

    fn pick_job(
        &self,
        keyspace: &Arc<Keyspace<D>>,
        snapshot: &Snapshot<D>,
        tree: &Tree,
        is_busy: &dyn Fn(&Run) -> bool,
        request: Option<u64>,
        limits: Limits,
    ) -> Result<Option<Job<D>>> {
        let share_in_use = |file| {
            let tables = snapshot.trees().iter().flat_map(|tree| tree.meta.tables());
            (tables.filter(|table| table.file == file))
                .map(|table| table.share)
                .sum()
        };
        let filter = CompactionFilter::new(keyspace.id(), snapshot);
        let picker = Picker {
            filter: &filter,
            is_busy,
            share_in_use: &share_in_use,
            limits,
        };
        let pick = match request {
            Some(_) => picker.merge_all(&tree.runs, "a request"),
            None => picker.pick(tree),
        };
        let Some(pick) = pick else {
            return Ok(None);
        };
        let ranges = pick.divide(&tree.meta.range, self.subcompactions_for(pick.kept_bytes))?;
        Ok(Some(Job {
            keyspace: keyspace.clone(),
            tree: tree.meta.id,
            filter,
            pick,
            request,
            subcompactions: ranges.into_iter().map(Some).map(Mutex::new).collect(),
            progress: Mutex::default(),
        }))
    }

    /// As few as give each thread an equal share, counting a caller who waits and helps: the index
    /// merge of each output table walks the terms of all its inputs.
    fn subcompactions_for(&self, kept_bytes: u64) -> usize {
        let options = &self.context.options;
        let (table_bytes, threads) = (options.table_bytes_max(), options.compaction_threads() + 1);
        let even = (kept_bytes.div_ceil(table_bytes)).next_multiple_of(threads as u64);
        let most = kept_bytes / (table_bytes / SUBCOMPACTIONS_PER_FULL_TABLE);
        even.min(most).clamp(1, SUBCOMPACTIONS_MAX) as usize
    }

    /// Writes one table from the `rest` of a subcompaction. Returns whether that has ended the job.
    fn advance(&self, job: &Job<D>, rest: &mut Option<KeyRange>) -> Result<bool> {
        // Taken out, so that after a step that fails the job can never be completed.
        let Some(range) = rest.take() else {
            return Ok(false);
        };
        let Pick {
            inputs,
            older,
            kept_bytes,
            ..
        } = &job.pick;
        let write = |merges_indexes| {
            let rows = Merge::of_heads(&[], inputs, range.clone())?;
            let mut rows = CompactionIterator::new(
                &job.filter,
                rows,
                (inputs, older),
                Lsn(u64::MAX),
                &self.is_cancelled,
            )?;
            let Context {
                resources, options, ..
            } = &*self.context;
            let table = write_next_table(
                &mut rows,
                inputs,
                merges_indexes,
                &resources.tables,
                options,
            )?;
            Ok((table, rows))
        };
        let merge_or_build = || {
            write(true)
                .or_else(|error| match error {
                    OutputError::Merge(reason) => {
                        tracing::warn!(
                            reason,
                            "an index cannot be merged, and is built anew from the rows"
                        );
                        write(false)
                    }
                    other => Err(other),
                })
                .map_err(|error| match error {
                    OutputError::Merge(reason) => Error::Internal(reason),
                    OutputError::Other(error) => error,
                })
        };
        // A job of several steps would keep the reserve from deletes until its last.
        let frees_space =
            job.subcompactions.len() == 1 && *kept_bytes < inputs.iter().map(Run::data_bytes).sum();
        let (table, rows) = self.pipeline.write_tables(frees_space, merge_or_build)?;
        *rest = rows.head().map(|(row, _)| KeyRange {
            start: row.key.to_vec(),
            end: range.end.clone(),
        });

        let mut progress = job.progress.lock();
        progress.outputs.extend(table);
        progress.history_gc_lsn = progress.history_gc_lsn.max(rows.history_gc_lsn);
        progress.finished_subcompactions += usize::from(rest.is_none());
        if progress.finished_subcompactions < job.subcompactions.len() {
            return Ok(false);
        }
        let finished = std::mem::take(&mut *progress);
        drop(progress);
        self.install(job, finished).map(|()| true)
    }

    fn install(
        &self,
        job: &Job<D>,
        Progress {
            mut outputs,
            history_gc_lsn,
            ..
        }: Progress,
    ) -> Result<()> {
        if !outputs.is_empty() {
            (self.context).persist(outputs.iter().map(|table| &*table.meta))?;
        }
        let (
            keyspace,
            tree,
            Pick {
                inputs,
                older,
                reason,
                ..
            },
        ) = (job.keyspace.id(), job.tree, &job.pick);
        let mut carried = Vec::from_iter(inputs.iter().flat_map(|run| run.0.iter()).cloned());
        let has_marked_older =
            older.is_empty() || carried.iter().all(|table| table.meta.has_marked_older);
        outputs.sort_by(|a, b| a.meta.first_key.cmp(&b.meta.first_key));
        for output in &mut outputs {
            Arc::make_mut(&mut output.meta).has_marked_older = has_marked_older;
        }
        let mut carry = |outputs: &mut [Table]| match job.keyspace.version.load().tree(tree) {
            Some(tree) => carry_marks(tree, &mut carried, outputs).map(|()| true),
            None => Ok(false),
        };
        // Most are carried before the manifest is locked, and the last while no flush can add more.
        carry(&mut outputs)?;
        self.versions.edit(|_| {
            if !carry(&mut outputs)? {
                return Ok(Vec::new());
            }
            let (inputs, outputs) = (
                files_of(inputs).collect(),
                outputs.iter().map(|table| table.meta.clone()).collect(),
            );
            Ok(vec![
                Change::ReplaceTables {
                    keyspace,
                    tree,
                    inputs,
                    outputs,
                },
                Change::RaiseHistoryGcLsn(keyspace, history_gc_lsn),
            ])
        })?;
        let table_bytes: u64 = outputs.iter().map(|table| table.meta.file_bytes).sum();
        let mut counters = self.context.counters.lock();
        counters.compactions += 1;
        counters.compacted_bytes += table_bytes;
        drop(counters);
        let (runs, input_bytes) = (
            inputs.len(),
            inputs.iter().map(Run::data_bytes).sum::<u64>(),
        );
        tracing::info!(%keyspace, %tree, reason, runs, input_bytes, table_bytes, "compacted");
        Ok(())
    }
}

/// Marks in `outputs`, which are in key order, the rows that flushes have marked in `inputs` since
/// those were taken from `tree`. Brings `inputs` up to date.
fn carry_marks(tree: &Tree, inputs: &mut [Table], outputs: &mut [Table]) -> Result<()> {
    let current = BTreeMap::from_iter(
        tree.runs
            .iter()
            .flat_map(|run| run.0.iter())
            .map(|table| (table.meta.file, table)),
    );
    for input in inputs {
        let gone = || Error::Internal("a table has gone while it was compacted".into());
        let now = *current.get(&input.meta.file).ok_or_else(gone)?;
        for row in &now.meta.dead.rows - &input.meta.dead.rows {
            let key = input.file.with(|file| file.entry(row))?.key;
            let place = outputs.partition_point(|table| *table.meta.last_key < *key);
            if let Some(output) = outputs.get_mut(place)
                && let Some((row, bytes)) = output.file.with(|file| file.find(&key))?
            {
                let dead = Arc::make_mut(&mut Arc::make_mut(&mut output.meta).dead);
                dead.add(&now.meta.dead.emptied());
                dead.mark(row, bytes.into());
            }
        }
        *input = now.clone();
    }
    Ok(())
}

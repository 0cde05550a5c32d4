//! Runs compactions. A job writes one table a step, and the smallest job always goes first, so a
//! long compaction never holds up a short one.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;

use super::plan::{Plan, plan};
use super::rewrite::{Judge, Limits, Rewrite};
use crate::commit::Writer;
use crate::manifest::Change;
use crate::read::Merge;
use crate::table::{Run, Table};
use crate::{Engine, Error, FileId, KeyRange, Keyspace, Lsn, Result, Rules, TreeId, TreeMeta};

/// Closing finishes jobs up to this size, or a store that is only ever open briefly would never compact.
const CLOSING_JOB_BYTES_MAX: u64 = 8 << 20;
const CLOSING_STEPS_MAX: usize = 32;
/// Threads share a large job by its parts. With small ones, they finish at about the same time.
const PARTS_MAX: u64 = 16;
const PARTS_PER_FULL_TABLE: u64 = 4;

pub(crate) struct Job<R: Rules> {
    keyspace: Arc<Keyspace<R>>,
    tree: TreeId,
    judge: Judge<R>,
    plan: Plan,
    input_bytes: u64,
    /// Key ranges that are merged side by side. Each is locked by whoever takes its step.
    parts: Vec<Mutex<Option<KeyRange>>>,
    progress: Mutex<Progress>,
}

struct Progress {
    unfinished_parts: usize,
    outputs: Vec<Table>,
    horizon: Lsn,
}

impl<R: Rules> Job<R> {
    fn input_files(&self) -> impl Iterator<Item = FileId> {
        self.plan
            .inputs
            .iter()
            .flat_map(|run| run.0.iter())
            .map(|table| table.meta.file)
    }

    /// A split or a drop cancels a job by taking its tree away.
    fn is_cancelled(&self) -> bool {
        self.keyspace.version.load().tree(self.tree).is_none()
    }

    /// `tree`, with the outputs in the place of the inputs.
    fn applied_to(&self, tree: &TreeMeta, outputs: &[Table]) -> TreeMeta {
        let inputs: BTreeSet<_> = self.input_files().collect();
        let mut tree = tree.clone();
        let place = tree
            .runs
            .iter()
            .position(|run| run.iter().any(|table| inputs.contains(&table.file)));
        tree.runs
            .iter_mut()
            .for_each(|run| run.retain(|table| !inputs.contains(&table.file)));
        if let Some(run) = place.and_then(|place| tree.runs.get_mut(place)) {
            run.extend(outputs.iter().map(|table| table.meta.clone()));
            run.sort_by(|a, b| a.first_key.cmp(&b.first_key));
        }
        tree.runs.retain(|run| !run.is_empty());
        tree
    }
}

impl<R: Rules> Engine<R> {
    /// Takes a step of the smallest job that no one is working on, if it is within `input_bytes_max`.
    pub(super) fn compact_step(&self, writer: &Writer<R>, input_bytes_max: u64) -> Result<bool> {
        let mut jobs = writer.upkeep.jobs.lock();
        jobs.retain(|job| !job.is_cancelled());
        if writer.upkeep.is_plan_stale.swap(false, SeqCst) || jobs.is_empty() {
            self.plan_jobs(&mut jobs)?;
        }
        let is_free = |part: &Mutex<Option<_>>| part.try_lock().is_some_and(|rest| rest.is_some());
        let free = jobs
            .iter()
            .filter(|job| job.input_bytes <= input_bytes_max && job.parts.iter().any(is_free));
        let Some(job) = free.min_by_key(|job| job.input_bytes).cloned() else {
            return Ok(false);
        };
        let rest = job
            .parts
            .iter()
            .filter_map(Mutex::try_lock)
            .find(|rest| rest.is_some());
        drop(jobs);

        let has_ended = rest.map_or(Ok(false), |mut rest| {
            self.advance_job(writer, &job, &mut rest)
        });
        if !matches!(has_ended, Ok(false)) {
            writer
                .upkeep
                .jobs
                .lock()
                .retain(|other| !Arc::ptr_eq(other, &job));
            writer.upkeep.reconsider();
        }
        drop(job);
        has_ended?;
        self.collect_garbage(writer).map(|()| true)
    }

    pub(crate) fn finish_small_compactions(&self, writer: &Writer<R>) -> Result<()> {
        let mut budget = CLOSING_STEPS_MAX;
        while budget > 0
            && !writer.upkeep.is_stopping.load(SeqCst)
            && self.compact_step(writer, CLOSING_JOB_BYTES_MAX)?
        {
            budget -= 1;
        }
        writer.upkeep.jobs.lock().clear();
        Ok(())
    }

    fn plan_jobs(&self, jobs: &mut Vec<Arc<Job<R>>>) -> Result<()> {
        let busy: HashSet<_> = jobs
            .iter()
            .flat_map(|job| job.input_files().map(|file| (job.tree, file)))
            .collect();
        for keyspace in self.keyspaces() {
            let Some(snapshot) = Error::unless_dropped(self.snapshot(&keyspace))? else {
                continue;
            };
            let share_in_use = |file| {
                let tables = snapshot.trees().iter().flat_map(|tree| tree.meta.tables());
                tables
                    .filter(|table| table.file == file)
                    .map(|table| table.share)
                    .sum()
            };
            for tree in snapshot.trees().iter().filter(|tree| !tree.runs.is_empty()) {
                let is_busy = |run: &Run| {
                    run.0
                        .iter()
                        .any(|table| busy.contains(&(tree.meta.id, table.meta.file)))
                };
                let judge = Judge::of(keyspace.id(), &snapshot);
                let Some(plan) = plan(&tree.runs, &judge, is_busy, share_in_use)? else {
                    continue;
                };
                let input_bytes = plan
                    .inputs
                    .iter()
                    .map(Run::data_bytes)
                    .fold(0, u64::saturating_add);
                let part_bytes = self.options.table_bytes_max() / PARTS_PER_FULL_TABLE;
                let parts = (input_bytes / part_bytes).clamp(1, PARTS_MAX);
                let parts = plan.divide(&tree.meta.range, parts as usize)?;
                jobs.push(Arc::new(Job {
                    keyspace: keyspace.clone(),
                    tree: tree.meta.id,
                    judge,
                    input_bytes,
                    plan,
                    progress: Mutex::new(Progress {
                        unfinished_parts: parts.len(),
                        outputs: Vec::new(),
                        horizon: Lsn(0),
                    }),
                    parts: parts
                        .into_iter()
                        .map(|part| Mutex::new(Some(part)))
                        .collect(),
                }));
            }
        }
        Ok(())
    }

    /// Writes one table from the `rest` of a part. Returns whether that has ended the job.
    fn advance_job(
        &self,
        writer: &Writer<R>,
        job: &Job<R>,
        rest: &mut Option<KeyRange>,
    ) -> Result<bool> {
        // Taken out, so that after a step that fails the job can never be completed.
        let Some(range) = rest.take() else {
            return Ok(false);
        };
        let mut rows = Merge::new(&[], &job.plan.inputs, range.clone())?;
        let mut rewrite = Rewrite {
            judge: &job.judge,
            tables: &self.tables,
            older: &job.plan.older,
            last_lsn: Lsn(u64::MAX),
            limits: Some(Limits {
                data_bytes: self.options.table_bytes_max(),
                heap_bytes: self.options.table_heap_bytes_max(),
                is_stopping: &writer.upkeep.is_stopping,
            }),
            horizon: Lsn(0),
        };
        let table = rewrite.write_table(&mut rows, None)?;
        *rest = rows.row().map(|row| KeyRange {
            start: row.key.to_vec(),
            end: range.end,
        });
        let mut progress = job.progress.lock();
        progress.outputs.extend(table);
        progress.horizon = progress.horizon.max(rewrite.horizon);
        progress.unfinished_parts -= usize::from(rest.is_none());
        if progress.unfinished_parts > 0 {
            return Ok(false);
        }

        if !progress.outputs.is_empty() {
            // Sync the directory first, or a crash can leave the manifest naming a file that is gone.
            self.dir.sync()?;
        }
        let keyspace = job.keyspace.id();
        self.edit(writer, |layout| match layout.tree(keyspace, job.tree) {
            Some(tree) => vec![
                Change::SetTree(keyspace, Arc::new(job.applied_to(tree, &progress.outputs))),
                Change::RaiseHorizon(keyspace, progress.horizon),
            ],
            None => Vec::new(),
        })?;
        let table_bytes = progress
            .outputs
            .iter()
            .map(|table| table.meta.file_bytes)
            .sum();
        self.tally.compactions.fetch_add(1, SeqCst);
        self.tally.compacted_bytes.fetch_add(table_bytes, SeqCst);
        let (reason, runs) = (job.plan.reason, job.plan.inputs.len());
        tracing::info!(%keyspace, tree = %job.tree, reason, runs, input_bytes = job.input_bytes, table_bytes, "compacted");
        Ok(true)
    }
}

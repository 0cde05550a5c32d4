//! Splits a tree in two without copying data: both halves use the parent's files.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use bytes::Bytes;

use crate::commit::Writer;
use crate::manifest::Change;
use crate::{Engine, KeyRange, Keyspace, Result, Rules, TableMeta, Tree, TreeId, TreeMeta};

/// How many keys of each table are weighed to find the middle.
const SAMPLES_PER_TABLE: usize = 64;

impl<R: Rules> Engine<R> {
    /// Splits a tree into halves by size, and returns whether it did.
    ///
    /// A tree whose rows offer no place to cut is cut at `fallback`, if that lies inside it.
    pub fn split(
        &self,
        keyspace: &Arc<Keyspace<R>>,
        tree: TreeId,
        fallback: Option<Vec<u8>>,
    ) -> Result<bool> {
        let writer = self.writer()?;
        let _flushing = writer.upkeep.flushing.lock();
        self.split_tree(writer, keyspace, tree, fallback)
    }

    pub(super) fn split_step(&self, writer: &Writer<R>) -> Result<bool> {
        let mut unsplittable = writer.upkeep.flushing.lock();
        for keyspace in self.keyspaces() {
            let trees = keyspace
                .version
                .load()
                .trees
                .iter()
                .map(|tree| (tree.meta.id, tree.meta.data_bytes()))
                .collect::<Vec<_>>();
            for (tree, bytes) in trees
                .into_iter()
                .filter(|(_, bytes)| *bytes >= self.options.tree_bytes_max)
            {
                // One that could not be cut is tried again once it has grown by an eighth.
                if unsplittable
                    .get(&(keyspace.id(), tree))
                    .is_some_and(|tried| bytes <= tried.saturating_add(tried / 8))
                {
                    continue;
                }
                if !self.split_tree(writer, &keyspace, tree, None)? {
                    unsplittable.insert((keyspace.id(), tree), bytes);
                }
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Writes go on throughout. Those since the flush are in a memtable that the halves then share.
    fn split_tree(
        &self,
        writer: &Writer<R>,
        keyspace: &Arc<Keyspace<R>>,
        id: TreeId,
        fallback: Option<Vec<u8>>,
    ) -> Result<bool> {
        self.flush_trees(writer, vec![(keyspace.clone(), id)])
            .map_err(|cause| writer.stop(cause))?;
        let Some(tree) = keyspace.version.load().tree(id).cloned() else {
            return Ok(false);
        };
        let range = &tree.meta.range;
        let Some(cut) = middle(&tree)?
            .or(fallback)
            .filter(|cut| *cut > range.start && range.ends_after(cut))
        else {
            return Ok(false);
        };

        let mut manifest = writer.manifest.lock();
        // A compaction may have changed the tables meanwhile. None can while the manifest is locked.
        let version = keyspace.version.load_full();
        let Some(parent) = version.tree(id) else {
            return Ok(false);
        };
        let last_id = version
            .trees
            .iter()
            .map(|tree| tree.meta.id.0)
            .max()
            .unwrap_or(0);
        let low = half(
            parent,
            last_id.saturating_add(1),
            KeyRange {
                start: range.start.clone(),
                end: Some(cut.clone()),
            },
        )?;
        let high = half(
            parent,
            last_id.saturating_add(2),
            KeyRange {
                start: cut,
                end: range.end.clone(),
            },
        )?;
        let changes = vec![
            Change::DropTree(keyspace.id(), id),
            Change::SetTree(keyspace.id(), low),
            Change::SetTree(keyspace.id(), high),
        ];
        let counters = self.next_counters(writer, manifest.layout());
        self.commit_edit(
            writer,
            &mut manifest,
            crate::manifest::Edit { counters, changes },
        )?;
        self.tally.splits.fetch_add(1, SeqCst);
        tracing::info!(keyspace = %keyspace.id(), tree = %id, "split");
        Ok(true)
    }
}

fn half<R: Rules>(parent: &Tree<R>, id: u32, range: KeyRange) -> Result<Arc<TreeMeta>> {
    let mut runs = Vec::new();
    for run in &parent.runs {
        let clipped = run.tables_in(&range).map(|table| {
            let is_inside =
                range.contains(&table.meta.first_key) && range.ends_after(&table.meta.last_key);
            let share = if is_inside {
                1.0
            } else {
                table.file.with(|file| file.share_in(&range))?
            };
            Ok(TableMeta {
                share,
                ..table.meta.clone()
            })
        });
        runs.push(clipped.collect::<Result<Vec<_>>>()?);
    }
    runs.retain(|run| !run.is_empty());
    let ancestors = parent
        .meta
        .ancestors
        .iter()
        .copied()
        .chain([parent.meta.id])
        .collect();
    Ok(Arc::new(TreeMeta {
        id: TreeId(id),
        ancestors,
        range,
        flushed_lsn: parent.meta.flushed_lsn,
        runs,
    }))
}

/// The stored prefix that divides the tree's bytes most evenly, with some on either side.
fn middle<R: Rules>(tree: &Tree<R>) -> Result<Option<Vec<u8>>> {
    let range = &tree.meta.range;
    let mut samples: Vec<(Bytes, f64)> = Vec::new();
    for table in tree.runs.iter().flat_map(|run| run.tables_in(range)) {
        let file = table.file.open()?;
        let blocks = file.blocks_in(range)?;
        let weight = table.meta.own(table.meta.data_bytes) as f64;
        // Blocks are alike in size and rows are not, so the steps are even in blocks.
        for step in (0..SAMPLES_PER_TABLE)
            .map(|sample| sample * blocks.len())
            .filter(|_| !blocks.is_empty())
        {
            let rows = file
                .locate(file.table.handle(blocks.start + step / SAMPLES_PER_TABLE))?
                .rows;
            let row =
                rows.start + (rows.len() * (step % SAMPLES_PER_TABLE) / SAMPLES_PER_TABLE) as u32;
            samples.extend(
                Some(file.entry(row)?.key)
                    .filter(|key| range.contains(key))
                    .map(|key| (key, weight)),
            );
        }
    }
    samples.sort_by(|a, b| a.0.cmp(&b.0));
    let total: f64 = samples.iter().map(|(_, weight)| weight).sum();
    let mut below = 0.0;
    let cuts =
        samples
            .iter()
            .zip(samples.iter().skip(1))
            .filter_map(|((key, weight), (next, _))| {
                below += weight;
                let cut = R::unsplittable_prefix(next);
                (**key < *cut).then_some(((total / 2.0 - below).abs(), cut))
            });
    Ok(cuts
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, cut)| cut.to_vec()))
}

//! Splits a tree in two without copying data: both halves use the parent's files.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use crate::context::Context;
use crate::definition::Definition;
use crate::entry::KeyRange;
use crate::error::{Error, Result};
use crate::flush::Flusher;
use crate::ids::{KeyspaceId, TreeId};
use crate::manifest::{Change, TableMeta, TreeMeta};
use crate::version::{Keyspace, Tree};
use crate::version_set::VersionSet;

/// How many keys of each table are weighed to find the middle.
const SAMPLES_PER_TABLE: usize = 64;

pub(crate) struct Splitter<D: Definition> {
    context: Arc<Context<D>>,
    versions: Arc<VersionSet<D>>,
    flusher: Arc<Flusher<D>>,
    /// The sizes at which trees could not be split. Each is tried again once it has grown by an eighth.
    unsplittable: Mutex<HashMap<(KeyspaceId, TreeId), u64>>,
    /// Where trees should be cut, if the store may not split them by itself.
    proposals: Mutex<BTreeMap<(KeyspaceId, TreeId), Vec<u8>>>,
}

impl<D: Definition> Splitter<D> {
    pub(crate) fn new(
        context: Arc<Context<D>>,
        versions: Arc<VersionSet<D>>,
        flusher: Arc<Flusher<D>>,
    ) -> Self {
        Self {
            context,
            versions,
            flusher,
            unsplittable: Mutex::default(),
            proposals: Mutex::default(),
        }
    }

    /// Splits one tree that has passed its limit, and returns whether there was one to try.
    pub(crate) fn step(&self) -> Result<bool> {
        for keyspace in self.context.keyspaces() {
            let trees = keyspace.version.load().trees.clone();
            let is_due = |tree: &&Arc<Tree>| {
                let tried = || {
                    self.unsplittable
                        .lock()
                        .get(&(keyspace.id(), tree.meta.id))
                        .copied()
                };
                tree.data_bytes() >= self.context.options.tree_bytes_max
                    && tried()
                        .is_none_or(|bytes| tree.data_bytes() > bytes.saturating_add(bytes / 8))
            };
            let Some((id, bytes)) = trees
                .iter()
                .find(is_due)
                .map(|tree| (tree.meta.id, tree.data_bytes()))
            else {
                continue;
            };
            drop(trees);
            let split = match self.context.options.proposes_splits {
                true => self.propose(&keyspace, id),
                false => self.split(&keyspace, id, None),
            };
            if matches!(split, Ok(false) | Err(Error::Corrupt { .. })) {
                self.unsplittable.lock().insert((keyspace.id(), id), bytes);
            }
            return split.map(|_| true);
        }
        Ok(false)
    }

    /// Notes the cut in place of making it.
    fn propose(&self, keyspace: &Arc<Keyspace<D>>, id: TreeId) -> Result<bool> {
        let note_cut = |tree: &Tree| {
            let proposal = middle::<D>(tree)?.map(|cut| ((keyspace.id(), id), cut));
            self.proposals.lock().extend(proposal);
            Ok(None)
        };
        self.split_at(keyspace, id, note_cut, None)
    }

    /// Those whose trees are still there.
    pub(crate) fn proposals(&self) -> BTreeMap<(KeyspaceId, TreeId), Vec<u8>> {
        let mut proposals = self.proposals.lock();
        proposals.retain(|(keyspace, tree), _| {
            let keyspace = self.context.keyspaces.read().get(keyspace).cloned();
            keyspace.is_some_and(|keyspace| keyspace.version.load().tree(*tree).is_some())
        });
        proposals.clone()
    }

    pub(crate) fn split(
        &self,
        keyspace: &Arc<Keyspace<D>>,
        id: TreeId,
        fallback: Option<Vec<u8>>,
    ) -> Result<bool> {
        self.split_at(
            keyspace,
            id,
            |tree| Ok(middle::<D>(tree)?.or(fallback)),
            None,
        )
    }

    /// Writes go on throughout. Those since the flush are in a memtable that the halves then share.
    /// Without `halves`, they take the next numbers.
    pub(crate) fn split_at(
        &self,
        keyspace: &Arc<Keyspace<D>>,
        id: TreeId,
        cut: impl FnOnce(&Tree) -> Result<Option<Vec<u8>>>,
        halves: Option<[TreeId; 2]>,
    ) -> Result<bool> {
        self.flusher.exclusively(|| {
            self.flusher.flush_trees(vec![(keyspace.clone(), id)])?;
            let Some(tree) = keyspace.version.load().tree(id).cloned() else {
                return Ok(false);
            };
            let range = &tree.meta.range;
            let cut = cut(&tree)?;
            let Some(cut) = cut.filter(|cut| *cut > range.start && range.ends_after(cut)) else {
                return Ok(false);
            };
            let mut is_split = false;
            // A compaction may have changed the tables meanwhile. None can during an edit.
            self.versions.edit(|_| {
                let changes = halve(keyspace, id, cut, halves)?;
                is_split = !changes.is_empty();
                Ok(changes)
            })?;
            if is_split {
                self.context.counters.lock().splits += 1;
                tracing::info!(keyspace = %keyspace.id(), tree = %id, "split");
            }
            Ok(is_split)
        })
    }
}

/// The changes that cut a tree at `cut`, or none if it is gone.
fn halve<D: Definition>(
    keyspace: &Keyspace<D>,
    id: TreeId,
    cut: Vec<u8>,
    halves: Option<[TreeId; 2]>,
) -> Result<Vec<Change>> {
    let version = keyspace.version.load_full();
    let Some(parent) = version.tree(id) else {
        return Ok(Vec::new());
    };
    let last_id = (version.trees.iter().map(|tree| tree.meta.id.0)).fold(0, u32::max);
    let [low_id, high_id] =
        halves.unwrap_or([1, 2].map(|step| TreeId(last_id.saturating_add(step))));
    let KeyRange { start, end } = parent.meta.range.clone();
    let low = KeyRange {
        start,
        end: Some(cut.clone()),
    };
    let high = KeyRange { start: cut, end };
    Ok(vec![
        Change::DropTree(keyspace.id(), id),
        Change::SetTree(keyspace.id(), half(parent, low_id, low)?),
        Change::SetTree(keyspace.id(), half(parent, high_id, high)?),
    ])
}

fn half(parent: &Tree, id: TreeId, range: KeyRange) -> Result<Arc<TreeMeta>> {
    let mut runs = Vec::new();
    for run in parent.runs.iter() {
        let clipped = run.tables_in(&range).map(|table| {
            if table.meta.lies_in(&range) {
                return Ok(table.meta.clone());
            }
            let file = table.file.open()?;
            Ok(Arc::new(TableMeta {
                share: file.share_in(&range)?,
                dead: Arc::new(table.meta.dead.clipped(file.rows_in(&range)?)),
                ..TableMeta::clone(&table.meta)
            }))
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
        id,
        ancestors,
        range,
        flushed_lsn: parent.meta.flushed_lsn,
        runs,
    }))
}

/// The stored prefix that divides the tree's bytes most evenly, with some on either side.
fn middle<D: Definition>(tree: &Tree) -> Result<Option<Vec<u8>>> {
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
                let cut = D::unsplittable_prefix(next);
                (**key < *cut).then_some(((total / 2.0 - below).abs(), cut))
            });
    Ok(cuts
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, cut)| cut.to_vec()))
}

//! Writes rows that arrive in key order as the trees of a new keyspace, one run each.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::compaction::{CompactionFilter, IndexedTableBuilder};
use crate::disk::Pages;
use crate::entry::Entry;
use crate::error::{Error, Result};
use crate::ids::{Lsn, TreeId};
use crate::manifest::TreeMeta;
use crate::options::Options;
use crate::table::TableCache;

pub(super) struct Loader<'a> {
    tables: &'a TableCache,
    options: &'a Options,
    filter: &'a CompactionFilter,
    /// In key order.
    trees: Vec<TreeMeta>,
    /// The table being written, with the place of its tree.
    open: Option<(IndexedTableBuilder, usize)>,
}

impl<'a> Loader<'a> {
    pub(super) fn new(
        tables: &'a TableCache,
        options: &'a Options,
        filter: &'a CompactionFilter,
        trees: &[Arc<TreeMeta>],
    ) -> Self {
        let emptied = |tree: &Arc<TreeMeta>| TreeMeta {
            runs: Vec::new(),
            flushed_lsn: Lsn(0),
            ..TreeMeta::clone(tree)
        };
        Self {
            tables,
            options,
            filter,
            trees: trees.iter().map(emptied).collect(),
            open: None,
        }
    }

    pub(super) fn add(&mut self, entry: &Entry) -> Result<()> {
        let place = (self.trees).partition_point(|tree| !tree.range.ends_after(&entry.key));
        if (self.open.as_ref()).is_some_and(|(open, at)| *at != place || open.is_full(self.options))
        {
            self.close_table()?;
        }
        let definition = &self.filter.definition;
        let (builder, _) = match &mut self.open {
            Some(open) => open,
            None => (self.open).insert((
                IndexedTableBuilder::create(self.tables, Pages::Huge, definition.indexes())?,
                place,
            )),
        };
        let lifespan = entry
            .flags
            .is_data()
            .then(|| definition.lifespan(entry.row()));
        builder
            .add(entry.row(), lifespan, Error::Internal)
            .map(drop)
    }

    fn close_table(&mut self) -> Result<()> {
        let Some((builder, place)) = self.open.take() else {
            return Ok(());
        };
        let table = builder.finish(self.filter, Vec::new())?;
        let no_tree = || Error::Internal("a key lies in no tree".into());
        let tree = self.trees.get_mut(place).ok_or_else(no_tree)?;
        tree.flushed_lsn = tree.flushed_lsn.max(table.meta.last_lsn);
        match tree.runs.first_mut() {
            Some(run) => run.push(table.meta),
            None => tree.runs.push(vec![table.meta]),
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<BTreeMap<TreeId, Arc<TreeMeta>>> {
        self.close_table()?;
        let trees = self.trees.into_iter();
        Ok(trees.map(|tree| (tree.id, Arc::new(tree))).collect())
    }
}

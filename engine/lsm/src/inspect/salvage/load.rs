//! Writes rows that arrive in key order as the trees of a new keyspace, one run each.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::remains::Keyspace;
use crate::table::{TableBuilder, Tables};
use crate::{Entry, Error, Index, KeyspaceId, Lsn, Options, Result, Rules, TreeId, TreeMeta};

pub(super) struct Loader<'a, R: Rules> {
    tables: &'a Tables,
    options: &'a Options,
    id: KeyspaceId,
    keyspace: &'a Keyspace<R>,
    /// In key order.
    trees: Vec<TreeMeta>,
    /// The table being written, with its index and the place of its tree.
    open: Option<(TableBuilder, R::Index, usize)>,
}

impl<'a, R: Rules> Loader<'a, R> {
    pub(super) fn new(
        tables: &'a Tables,
        options: &'a Options,
        id: KeyspaceId,
        keyspace: &'a Keyspace<R>,
    ) -> Self {
        let emptied = |tree: &Arc<TreeMeta>| TreeMeta {
            runs: Vec::new(),
            flushed_lsn: Lsn(0),
            ..TreeMeta::clone(tree)
        };
        Self {
            tables,
            options,
            id,
            keyspace,
            trees: keyspace.trees.iter().map(emptied).collect(),
            open: None,
        }
    }

    pub(super) fn add(&mut self, entry: &Entry) -> Result<()> {
        let place = (self.trees).partition_point(|tree| !tree.range.ends_after(&entry.key));
        if let Some((builder, index, open_place)) = &self.open
            && (*open_place != place
                || builder.meta.data_bytes >= self.options.table_bytes_max()
                || builder.heap_bytes() + index.heap_bytes() >= self.options.table_heap_bytes_max())
        {
            self.close_table()?;
        }
        let (builder, index, _) = match &mut self.open {
            Some(open) => open,
            None => {
                let index = self.keyspace.rules.new_index();
                (self.open).insert((TableBuilder::create(self.tables)?, index, place))
            }
        };
        let row = entry.row();
        if entry.flags.auxiliary {
            return builder.add(row, None).map(drop);
        }
        let number = builder.add(row, Some(R::lifetime(row)))?;
        index.add(number, row).map_err(Error::Internal)
    }

    fn close_table(&mut self) -> Result<()> {
        let Some((mut builder, index, place)) = self.open.take() else {
            return Ok(());
        };
        builder.meta.index_id = self.keyspace.rules.index_id();
        let table = builder.finish(self.id, &self.keyspace.definition, index.sections(&Some))?;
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

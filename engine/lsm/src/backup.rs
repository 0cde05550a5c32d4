//! A consistent copy of a store, made while writes go on.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use lumbung_wal::File;

use crate::disk::{Dir, FileName};
use crate::manifest::{Counters, Layout, Manifest};
use crate::open::new_store_id;
use crate::table::Tables;
use crate::work::{Judge, flush_tree};
use crate::{Engine, Error, FileId, Result, Rules};

/// How a backup gets the store's tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// It has bytes of its own.
    Copy,
    /// It shares them by hard links, where the file system allows that.
    Link,
}

impl<R: Rules> Engine<R> {
    /// Makes a store in the new or empty directory `path` that holds every visible transaction.
    pub fn back_up(&self, path: &Path, transfer: Transfer) -> Result<()> {
        let copy = Dir::new(self.options.disk.clone(), path)?;
        if !copy.list_all()?.is_empty() {
            return Err(Error::NotEmpty(copy.root()));
        }
        let (mut layout, lsn, snapshots) = self.with_layout(|layout| {
            let lsn = self.visible_lsn();
            let snapshots = self
                .keyspaces()
                .into_iter()
                .map(|keyspace| Ok((keyspace.id(), self.snapshot(&keyspace)?)));
            Ok::<_, Error>((layout.clone(), lsn, snapshots.collect::<Result<Vec<_>>>()?))
        })?;
        if self.closed.load(std::sync::atomic::Ordering::SeqCst) {
            return Err(Error::Closed);
        }
        copy.create_root()?;
        // Fails if another copy has begun here since the look above.
        copy.create(FileName::WriterLock)?;
        for file in layout
            .tables()
            .map(|table| table.file)
            .collect::<BTreeSet<_>>()
        {
            self.transfer_table(file, &copy, transfer)?;
        }

        let tables = Tables::new(copy.clone(), 0);
        tables.observe(self.tables.last_file());
        for (id, snapshot) in &snapshots {
            let Some(keyspace) = layout.keyspaces.get_mut(id) else {
                continue;
            };
            for tree in snapshot.trees() {
                let flushed = flush_tree(
                    &Judge::of(*id, snapshot),
                    &tables,
                    tree,
                    &tree.memtables,
                    lsn,
                )?;
                keyspace.horizon = keyspace.horizon.max(flushed.horizon);
                keyspace
                    .trees
                    .insert(tree.meta.id, Arc::new(flushed.on_top_of(&tree.meta)));
            }
        }
        // The manifest comes last, so that a copy that was cut short does not open.
        copy.sync()?;
        let time_micros = self.now_micros();
        let counters = Counters {
            store_id: new_store_id(&copy, time_micros, self.store_id()),
            synced_lsn: lsn,
            reserved_lsn: lsn.max(layout.counters.reserved_lsn),
            time_micros,
            last_file: tables.last_file(),
            ..layout.counters
        };
        Manifest::create(
            &copy,
            Layout {
                counters,
                segments: Vec::new(),
                ..layout
            },
            0,
        )
        .map(drop)
    }

    fn transfer_table(&self, id: FileId, copy: &Dir, transfer: Transfer) -> Result<()> {
        let name = FileName::Table(id);
        if transfer == Transfer::Link && self.dir.hard_link(name, copy).is_ok() {
            return Ok(());
        }
        let file = copy.create(name)?;
        file.write_at(0, &self.dir.map(name)?)?;
        file.sync()
    }
}

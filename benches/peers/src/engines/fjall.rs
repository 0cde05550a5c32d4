//! fjall: a keyspace for each table, with lz4 on every level.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use fjall::config::{CompressionPolicy, FilterPolicy};
use fjall::{
    CompressionType, Database, Keyspace, KeyspaceCreateOptions, OwnedWriteBatch, PersistMode,
};

use super::key_value::{Batch, KeyValue, Table, VisitEntry};
use super::{CACHE_BYTES, Mode, Visit};

const SETTLE_POLL: Duration = Duration::from_millis(10);

pub struct Fjall {
    keyspaces: Vec<Keyspace>,
    db: Database,
    persist: PersistMode,
}

impl Fjall {
    pub fn open(dir: &Path, mode: Mode) -> Result<Self> {
        let db = Database::builder(dir)
            .cache_size(CACHE_BYTES as u64)
            .open()?;
        let keyspaces = Table::ALL
            .into_iter()
            .map(|table| db.keyspace(table.name(), || keyspace_options(table)))
            .collect::<Result<_, _>>()?;
        let persist = if mode.durable {
            PersistMode::SyncData
        } else {
            PersistMode::Buffer
        };
        Ok(Self {
            keyspaces,
            db,
            persist,
        })
    }
}

fn keyspace_options(table: Table) -> KeyspaceCreateOptions {
    let options = KeyspaceCreateOptions::default()
        .data_block_compression_policy(CompressionPolicy::all(CompressionType::Lz4));
    if table.has_point_reads() {
        options
    } else {
        options.filter_policy(FilterPolicy::disabled())
    }
}

impl KeyValue for Fjall {
    type Batch<'a> = FjallBatch<'a>;

    fn batch(&self) -> Result<FjallBatch<'_>> {
        let writes = self.db.batch().durability(Some(self.persist));
        Ok(FjallBatch {
            keyspaces: &self.keyspaces,
            writes,
        })
    }

    fn get(&self, table: Table, key: &[u8], visit: Visit) -> Result<()> {
        if let Some(value) = table.of(&self.keyspaces)?.get(key)? {
            visit(&value);
        }
        Ok(())
    }

    fn scan_prefix(&self, table: Table, prefix: &[u8], visit: VisitEntry) -> Result<()> {
        for entry in table.of(&self.keyspaces)?.prefix(prefix) {
            let (key, value) = entry.into_inner()?;
            visit(&key, &value);
        }
        Ok(())
    }

    fn settle(&self) -> Result<()> {
        for keyspace in &self.keyspaces {
            keyspace.rotate_memtable_and_wait()?;
        }
        // fjall has no call that waits for compaction: wait until none runs or ends between polls.
        loop {
            let completed = self.db.compactions_completed();
            std::thread::sleep(SETTLE_POLL);
            if self.db.active_compactions() == 0 && self.db.compactions_completed() == completed {
                return Ok(());
            }
        }
    }

    /// Counts live tables, since fjall deletes the replaced ones only some time later.
    fn disk_bytes(&self, _dir: &Path) -> Result<u64> {
        Ok(self.keyspaces.iter().map(Keyspace::disk_space).sum())
    }
}

pub struct FjallBatch<'a> {
    keyspaces: &'a [Keyspace],
    writes: OwnedWriteBatch,
}

impl Batch for FjallBatch<'_> {
    fn put(&mut self, table: Table, key: &[u8], value: &[u8]) -> Result<()> {
        self.writes.insert(table.of(self.keyspaces)?, key, value);
        Ok(())
    }

    fn delete(&mut self, table: Table, key: &[u8]) -> Result<()> {
        self.writes.remove(table.of(self.keyspaces)?, key);
        Ok(())
    }

    fn commit(self) -> Result<()> {
        Ok(self.writes.commit()?)
    }
}

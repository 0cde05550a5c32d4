//! LMDB: a named database for each table. Its only cache is the page cache, and it has no log.

use std::path::Path;

use anyhow::Result;
use heed::types::Bytes;
use heed::{Database, Env, EnvFlags, EnvOpenOptions, RwTxn};

use super::key_value::{Batch, KeyValue, Table, VisitEntry};
use super::{Mode, Visit};

/// Address space only: the file takes room as it fills.
const MAP_BYTES: usize = 256 << 30;

pub struct Lmdb {
    env: Env,
    databases: Vec<Database<Bytes, Bytes>>,
}

impl Lmdb {
    pub fn open(dir: &Path, mode: Mode) -> Result<Self> {
        let mut options = EnvOpenOptions::new();
        options
            .map_size(MAP_BYTES)
            .max_dbs(Table::ALL.len().try_into()?);
        if !mode.durable {
            // SAFETY: these flags risk the file at a power loss, and the file is thrown away.
            // Nothing but LMDB writes through the map.
            unsafe { options.flags(EnvFlags::NO_SYNC | EnvFlags::WRITE_MAP) };
        }
        // SAFETY: the directory is this measurement's own, so nothing else changes the mapped file.
        let env = unsafe { options.open(dir) }?;
        let mut transaction = env.write_txn()?;
        let databases = Table::ALL
            .into_iter()
            .map(|table| env.create_database(&mut transaction, Some(table.name())))
            .collect::<Result<_, _>>()?;
        transaction.commit()?;
        Ok(Self { env, databases })
    }

    fn get_all(&self, table: Table, keys: &[impl AsRef<[u8]>], visit: Visit) -> Result<()> {
        let transaction = self.env.read_txn()?;
        for key in keys {
            if let Some(value) = table.of(&self.databases)?.get(&transaction, key.as_ref())? {
                visit(value);
            }
        }
        Ok(())
    }
}

impl KeyValue for Lmdb {
    type Batch<'a> = LmdbBatch<'a>;

    fn batch(&self) -> Result<LmdbBatch<'_>> {
        Ok(LmdbBatch {
            databases: &self.databases,
            transaction: self.env.write_txn()?,
        })
    }

    fn get(&self, table: Table, key: &[u8], visit: Visit) -> Result<()> {
        self.get_all(table, &[key], visit)
    }

    fn get_many(&self, table: Table, keys: &[Vec<u8>], visit: Visit) -> Result<()> {
        self.get_all(table, keys, visit)
    }

    fn scan_prefix(&self, table: Table, prefix: &[u8], visit: VisitEntry) -> Result<()> {
        let transaction = self.env.read_txn()?;
        for entry in table
            .of(&self.databases)?
            .prefix_iter(&transaction, prefix)?
        {
            let (key, value) = entry?;
            visit(key, value);
        }
        Ok(())
    }

    fn settle(&self) -> Result<()> {
        Ok(self.env.force_sync()?)
    }

    /// Counts pages up to the last one used, since a writable map makes the file as long as itself.
    fn disk_bytes(&self, _dir: &Path) -> Result<u64> {
        Ok((self.env.info().last_page_number as u64 + 1) * u64::from(self.env.stat().page_size))
    }
}

pub struct LmdbBatch<'a> {
    databases: &'a [Database<Bytes, Bytes>],
    transaction: RwTxn<'a>,
}

impl Batch for LmdbBatch<'_> {
    fn put(&mut self, table: Table, key: &[u8], value: &[u8]) -> Result<()> {
        Ok(table
            .of(self.databases)?
            .put(&mut self.transaction, key, value)?)
    }

    fn delete(&mut self, table: Table, key: &[u8]) -> Result<()> {
        table
            .of(self.databases)?
            .delete(&mut self.transaction, key)?;
        Ok(())
    }

    fn commit(self) -> Result<()> {
        Ok(self.transaction.commit()?)
    }
}

//! RocksDB: a column family for each table, lz4, Bloom filters and recycled logs.

use std::path::Path;

use anyhow::{Context, Result};
use rocksdb::{
    BlockBasedOptions, Cache, ColumnFamily, ColumnFamilyDescriptor, DB, DBCompressionType,
    DataBlockIndexType, Options, PrefixRange, ReadOptions, WaitForCompactOptions, WriteBatch,
    WriteOptions,
};

use super::key_value::{Batch, KeyValue, Table, VisitEntry};
use super::{CACHE_BYTES, Mode, Visit};

const MEMTABLE_BYTES: usize = 64 << 20;
const RECYCLED_LOGS: usize = 4;

pub struct Rocksdb {
    db: DB,
    read_options: ReadOptions,
    write_options: WriteOptions,
}

impl Rocksdb {
    pub fn open(dir: &Path, mode: Mode) -> Result<Self> {
        let mut options = Options::default();
        options.create_if_missing(true);
        options.create_missing_column_families(true);
        options.set_max_background_jobs(
            std::thread::available_parallelism()?
                .get()
                .max(2)
                .try_into()?,
        );
        options.set_recycle_log_file_num(RECYCLED_LOGS);
        let cache = Cache::new_hyper_clock_cache(CACHE_BYTES, 0);
        let families = Table::ALL
            .map(|table| ColumnFamilyDescriptor::new(table.name(), family_options(table, &cache)));
        let db = DB::open_cf_descriptors(&options, dir, families)?;
        if mode.durable {
            prime_logs(&db)?;
        }
        let mut write_options = WriteOptions::default();
        write_options.set_sync(mode.durable);
        Ok(Self {
            db,
            read_options: ReadOptions::default(),
            write_options,
        })
    }

    fn family(&self, table: Table) -> Result<&ColumnFamily> {
        self.db
            .cf_handle(table.name())
            .context("a column family is not open")
    }
}

fn family_options(table: Table, cache: &Cache) -> Options {
    let mut options = Options::default();
    options.set_compression_type(DBCompressionType::Lz4);
    options.set_write_buffer_size(MEMTABLE_BYTES);
    let mut blocks = BlockBasedOptions::default();
    blocks.set_block_cache(cache);
    if table.has_point_reads() {
        blocks.set_bloom_filter(10.0, false);
        blocks.set_data_block_index_type(DataBlockIndexType::BinaryAndHash);
        // A create's two checks are misses, which this answers without a skiplist search.
        options.set_memtable_whole_key_filtering(true);
        options.set_memtable_prefix_bloom_ratio(0.02);
    }
    options.set_block_based_table_factory(&blocks);
    options
}

/// Fills and retires some logs. Syncs are cheaper in a recycled log, which a server has after a
/// while, but a short measurement would end before the first one came round.
fn prime_logs(db: &DB) -> Result<()> {
    let filler = vec![0; MEMTABLE_BYTES];
    for _ in 0..2 {
        let mut batch = WriteBatch::default();
        batch.put_log_data(&filler);
        // A flush retires the log only if there is something to flush.
        batch.put(b"primed", b"");
        db.write(batch)?;
        db.flush_wal(true)?;
        db.flush()?;
        db.wait_for_compact(&WaitForCompactOptions::default())?;
    }
    Ok(())
}

impl KeyValue for Rocksdb {
    type Batch<'a> = RocksdbBatch<'a>;

    fn batch(&self) -> Result<RocksdbBatch<'_>> {
        Ok(RocksdbBatch {
            engine: self,
            writes: WriteBatch::with_capacity_bytes(4_096),
        })
    }

    fn get(&self, table: Table, key: &[u8], visit: Visit) -> Result<()> {
        if let Some(value) =
            self.db
                .get_pinned_cf_opt(self.family(table)?, key, &self.read_options)?
        {
            visit(&value);
        }
        Ok(())
    }

    fn get_many(&self, table: Table, keys: &[Vec<u8>], visit: Visit) -> Result<()> {
        let family = self.family(table)?;
        for value in self
            .db
            .batched_multi_get_cf_opt(family, keys, false, &self.read_options)
        {
            if let Some(value) = value? {
                visit(&value);
            }
        }
        Ok(())
    }

    fn scan_prefix(&self, table: Table, prefix: &[u8], visit: VisitEntry) -> Result<()> {
        let mut options = ReadOptions::default();
        options.set_iterate_range(PrefixRange(prefix));
        let mut cursor = self.db.raw_iterator_cf_opt(self.family(table)?, options);
        cursor.seek(prefix);
        while let Some((key, value)) = cursor.item() {
            visit(key, value);
            cursor.next();
        }
        Ok(cursor.status()?)
    }

    fn settle(&self) -> Result<()> {
        let mut options = WaitForCompactOptions::default();
        options.set_flush(true);
        Ok(self.db.wait_for_compact(&options)?)
    }

    fn disk_bytes(&self, dir: &Path) -> Result<u64> {
        crate::usage::disk_bytes(dir, ".log")
    }
}

pub struct RocksdbBatch<'a> {
    engine: &'a Rocksdb,
    writes: WriteBatch,
}

impl Batch for RocksdbBatch<'_> {
    fn put(&mut self, table: Table, key: &[u8], value: &[u8]) -> Result<()> {
        self.writes.put_cf(self.engine.family(table)?, key, value);
        Ok(())
    }

    fn delete(&mut self, table: Table, key: &[u8]) -> Result<()> {
        self.writes.delete_cf(self.engine.family(table)?, key);
        Ok(())
    }

    fn commit(self) -> Result<()> {
        Ok(self
            .engine
            .db
            .write_opt(self.writes, &self.engine.write_options)?)
    }
}

//! One table file, and reads of it whose errors name it.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use arc_swap::ArcSwapOption;
use lumbung_sstable::{DictionaryPool, Error as TableError, KeyHash, SectionName, Table};
use parking_lot::Mutex;
use roaring::RoaringBitmap;

use crate::disk::{Dir, FileName};
use crate::entry::KeyRange;
use crate::error::{Error, Result};
use crate::ids::FileId;

/// The section with the file's number, its keyspace and that keyspace's definition. With these a
/// table can be understood without the manifest, and cannot pass for another.
pub(crate) const IDENTITY: SectionName = *b"identity";
/// The section that lists the indexed rows: data rows that were live when the table was written.
/// A table that has no others goes without it.
pub(crate) const DATA_ROWS: SectionName = *b"datarows";
/// So many files stay mapped for their whole lives, and as many more take turns. With two maps for
/// each, they take half of what Linux allows a process by default.
const RESIDENT_FILES_MAX: usize = 8192;
/// The operating system reads so small a table in one go, so it needs no second map.
const READ_WHOLE_BYTES_MAX: usize = 128 << 10;

/// What all tables of a store share: the bounded set of mapped files, and their dictionaries.
pub(crate) struct ReadResources {
    pub(super) dir: Dir,
    pub(crate) read_bytes: AtomicU64,
    dictionaries: Arc<DictionaryPool>,
    resident_files: AtomicUsize,
    resident_files_max: usize,
    /// In the order they were mapped.
    evictable: Mutex<VecDeque<Weak<TableFile>>>,
}

impl ReadResources {
    pub(super) fn new(dir: Dir) -> Self {
        Self {
            dir,
            read_bytes: AtomicU64::new(0),
            dictionaries: Arc::default(),
            resident_files: AtomicUsize::new(0),
            resident_files_max: RESIDENT_FILES_MAX,
            evictable: Mutex::default(),
        }
    }

    fn keep_mapped(&self, file: &Arc<TableFile>, table: Arc<MappedTable>) {
        let mut evictable = self.evictable.lock();
        if self.resident_files.load(Relaxed) < self.resident_files_max {
            let is_first = file.resident.set(table).is_ok();
            self.resident_files.fetch_add(is_first.into(), Relaxed);
            return;
        }
        file.evictable.store(Some(table));
        evictable.push_back(Arc::downgrade(file));
        if evictable.len() > self.resident_files_max
            && let Some(oldest) = evictable.pop_front().and_then(|oldest| oldest.upgrade())
        {
            oldest.evictable.store(None);
        }
    }
}

pub(crate) struct TableFile {
    pub(crate) id: FileId,
    resources: Arc<ReadResources>,
    /// A read of this one takes no atomic step, and a lookup reads one for every run.
    resident: OnceLock<Arc<MappedTable>>,
    evictable: ArcSwapOption<MappedTable>,
    /// How many of its dead rows readers have walked over.
    pub(crate) skipped_rows: AtomicU64,
}

impl TableFile {
    pub(super) fn new(id: FileId, resources: Arc<ReadResources>) -> Self {
        Self {
            id,
            resources,
            resident: OnceLock::new(),
            evictable: ArcSwapOption::empty(),
            skipped_rows: AtomicU64::new(0),
        }
    }

    /// Lends the table, mapping it if need be.
    #[inline]
    pub(crate) fn with<T>(
        self: &Arc<Self>,
        borrower: impl FnOnce(&Arc<MappedTable>) -> Result<T>,
    ) -> Result<T> {
        let evictable;
        borrower(match self.resident.get() {
            Some(table) => table,
            None => {
                evictable = self.evictable.load_full().map_or_else(|| self.map(), Ok)?;
                &evictable
            }
        })
    }

    /// Only a hint, so it passes over a file that is not resident, and leaves any error to the read that follows.
    pub(crate) fn prefetch(&self, hash: KeyHash) {
        if let Some(mapped) = self.resident.get() {
            mapped.table.prefetch(hash);
        }
    }

    pub(crate) fn open(self: &Arc<Self>) -> Result<Arc<MappedTable>> {
        self.with(|table| Ok(table.clone()))
    }

    #[cold]
    fn map(self: &Arc<Self>) -> Result<Arc<MappedTable>> {
        let (dir, name) = (&self.resources.dir, FileName::Table(self.id));
        let file = dir.map(name)?;
        let scattered = if file.len() > READ_WHOLE_BYTES_MAX {
            dir.map_scattered(name)?
        } else {
            file.clone()
        };
        let table = Table::open_with(file, scattered)
            .map_err(|error| Error::in_table(dir.path(name), error))?
            .sharing(self.resources.dictionaries.clone());
        let mapped = Arc::new(MappedTable {
            id: self.id,
            table,
            data_rows: OnceLock::new(),
            resources: self.resources.clone(),
        });
        mapped.check_identity()?;
        self.resources.keep_mapped(self, mapped.clone());
        Ok(mapped)
    }
}

impl Drop for TableFile {
    fn drop(&mut self) {
        let was_resident = self.resident.get().is_some();
        (self.resources.resident_files).fetch_sub(was_resident.into(), Relaxed);
    }
}

/// An open table. It stays mapped for as long as this is held.
pub(crate) struct MappedTable {
    pub(crate) id: FileId,
    pub(crate) table: Table,
    pub(super) data_rows: OnceLock<Arc<RoaringBitmap>>,
    resources: Arc<ReadResources>,
}

impl AsRef<Table> for MappedTable {
    #[inline]
    fn as_ref(&self) -> &Table {
        &self.table
    }
}

impl MappedTable {
    /// Names the file in the error of a read.
    #[inline]
    pub(crate) fn locate<T>(&self, result: std::result::Result<T, TableError>) -> Result<T> {
        result.map_err(|error| self.located(error))
    }

    #[cold]
    pub(super) fn located(&self, error: TableError) -> Error {
        Error::in_table(self.path(), error)
    }

    pub(crate) fn corrupt(&self, offset: u64, reason: impl ToString) -> Error {
        Error::corrupt(self.path(), offset, reason)
    }

    /// An error about what a row holds.
    pub(crate) fn corrupt_row(&self, row: u32, reason: impl ToString) -> Error {
        let handle = self
            .table
            .block_of_row(row)
            .and_then(|block| self.table.handle(block));
        self.corrupt(handle.map_or(0, |handle| handle.bytes.start as u64), reason)
    }

    fn check_identity(&self) -> Result<()> {
        let section = self.table.section(IDENTITY);
        let section = section.ok_or_else(|| self.corrupt(0, "the table has no identity"))?;
        if self.locate(section.read(0..8))? != self.id.0.to_le_bytes() {
            return Err(self.corrupt(section.offset(), "the file holds another table"));
        }
        Ok(())
    }

    fn path(&self) -> std::path::PathBuf {
        self.resources.dir.path(FileName::Table(self.id))
    }

    pub(crate) fn may_hold(&self, hash: KeyHash) -> Result<bool> {
        self.locate(self.table.may_hold(hash))
    }

    /// The [data rows](Self::data_rows), unless that takes a walk over the table, as it may in format 1.
    pub(crate) fn listed_data_rows(&self, count: u64) -> Result<Option<&Arc<RoaringBitmap>>> {
        if let Some(rows) = self.data_rows.get() {
            return Ok(Some(rows));
        }
        let mut rows = RoaringBitmap::new();
        if let Some(section) = self.table.section(DATA_ROWS) {
            let bytes = self.locate(section.read(0..section.len_bytes()))?;
            let corrupt = |_| self.corrupt(section.offset(), "the list of data rows is invalid");
            rows = RoaringBitmap::deserialize_from(bytes).map_err(corrupt)?;
        } else if count == u64::from(self.table.rows()) {
            rows.insert_range(0..self.table.rows());
        } else if count > 0 {
            return Ok(None);
        }
        // Every query takes the dead rows off these, which from runs would cost one by one.
        rows.remove_run_compression();
        Ok(Some(self.data_rows.get_or_init(|| Arc::new(rows))))
    }

    /// The blocks that may hold keys of `range`.
    pub(crate) fn blocks_in(&self, range: &KeyRange) -> Result<Range<usize>> {
        let find = || {
            let blocks = self.table.blocks()?;
            let last = range
                .end
                .as_deref()
                .map_or(Ok(blocks), |end| self.table.block_of_key(end))?;
            Ok(self.table.block_of_key(&range.start)?..blocks.min(last + 1))
        };
        self.locate(find())
    }

    /// About what part of the table's rows is in `range`, from the block index alone.
    pub(crate) fn share_in(&self, range: &KeyRange) -> Result<f32> {
        Ok(self.blocks_in(range)?.len() as f32 / self.locate(self.table.blocks())?.max(1) as f32)
    }

    pub(super) fn count_read(&self, bytes: u64) {
        self.resources.read_bytes.fetch_add(bytes, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use lumbung_sstable::TableWriter;

    use super::*;
    use crate::disk::MemoryDisk;

    #[test]
    fn files_beyond_the_resident_ones_take_turns_and_inherit_a_free_place() {
        let dir = Dir::new(Arc::new(MemoryDisk::default()), MemoryDisk::ROOT.as_ref()).unwrap();
        let resources = Arc::new(ReadResources {
            resident_files_max: 2,
            ..ReadResources::new(dir.clone())
        });
        let write = |id: FileId| {
            let identity = [(IDENTITY, id.0.to_le_bytes().into())];
            let (bytes, _) = TableWriter::new(Vec::new()).finish(&identity).unwrap();
            (dir.create(FileName::Table(id)).unwrap().write_at(0, &bytes)).unwrap();
            Arc::new(TableFile::new(id, resources.clone()))
        };
        let mut files = Vec::from_iter((1..=6).map(FileId).map(write));
        let mapped_after_reading = |files: &[Arc<TableFile>]| {
            let tables = Vec::from_iter(files.iter().map(|file| {
                let table = file.open().unwrap();
                assert_eq!(table.id, file.id);
                Arc::downgrade(&table)
            }));
            Vec::from_iter(
                tables
                    .iter()
                    .filter_map(|table| Some(table.upgrade()?.id.0)),
            )
        };
        assert_eq!(mapped_after_reading(&files), [1, 2, 5, 6]);
        files.remove(0);
        assert_eq!(mapped_after_reading(&files), [2, 3, 5, 6]);
    }
}

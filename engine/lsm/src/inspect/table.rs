//! What can be read of one table file.

use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};

use bytes::{Buf, Bytes};
use lumbung_sstable::{Block, KeyHash, Section, Table, rescue};

use super::corruption::Corruption;
use crate::disk::Disk;
use crate::disk::FileName;
use crate::entry::Entry;
use crate::error::Error;
use crate::ids::{FileId, KeyspaceId, Lsn};
use crate::table::{IDENTITY, change_order};

/// A table file. Without its footer or block index, its blocks are found by their checksums.
#[derive(Debug)]
pub struct TableReader {
    path: PathBuf,
    pub(super) file: Bytes,
    /// Only one whose block index can be read.
    table: Result<Table, Corruption>,
}

/// A row, and where it lies.
#[derive(Clone, Debug)]
pub struct Found {
    /// A table, or a segment of the WAL.
    pub file: PathBuf,
    /// Where its block or frame begins.
    pub offset: u64,
    /// The row.
    pub entry: Entry,
}

/// What a table says of itself.
#[derive(Clone, Debug)]
pub struct TableIdentity {
    /// The number in the name that it was written under.
    pub file: FileId,
    /// The keyspace whose rows it holds.
    pub keyspace: KeyspaceId,
    /// That keyspace's definition at the time.
    pub definition: Vec<u8>,
    /// Where in the file this stands.
    pub offset: u64,
}

/// One block of a table.
#[derive(Clone, Debug)]
pub struct StoredBlock {
    /// Its place in the file.
    pub bytes: Range<usize>,
    /// The length of its keys and values once unpacked.
    pub plain_bytes: usize,
    /// Its rows.
    pub rows: Vec<Entry>,
}

impl TableReader {
    /// Maps the file at `path`, whatever it holds.
    pub fn open(disk: &dyn Disk, path: &Path) -> Result<Self, Corruption> {
        let file = disk
            .map(path)
            .map_err(|cause| Corruption::of(path, Error::needed_file("map", path, cause)))?;
        Ok(Self::of_bytes(path, file))
    }

    pub(crate) fn of_bytes(path: &Path, file: Bytes) -> Self {
        let table = Table::open(file.clone()).and_then(|table| table.blocks().map(|_| table));
        Self {
            table: table.map_err(|corruption| locate(path, corruption)),
            path: path.to_owned(),
            file,
        }
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file's length.
    pub fn len_bytes(&self) -> u64 {
        self.file.len() as u64
    }

    /// The sections, or why the footer or the block index cannot be read.
    pub fn sections(&self) -> Result<impl Iterator<Item = &Section>, Corruption> {
        Ok(self.table()?.sections())
    }

    /// All of a section's bytes, checked.
    pub fn read<'a>(&self, section: &'a Section) -> Result<&'a [u8], Corruption> {
        self.locate(section.read_all())
    }

    /// If `section` is the change order and can be read: its number of rows, and their LSNs.
    pub fn change_order(&self, section: &Section) -> Option<(usize, RangeInclusive<Lsn>)> {
        (section.name() == change_order::SECTION)
            .then(|| change_order::span(section.read_all().ok()?))?
    }

    /// What the table says of itself.
    pub fn identity(&self) -> Result<TableIdentity, Corruption> {
        let rescued;
        let section = match self.table() {
            Ok(table) => table.section(IDENTITY),
            Err(corruption) => {
                let name = self.path.file_name().and_then(|name| name.to_str());
                let id = name.and_then(FileName::parse).and_then(|name| name.table());
                let find =
                    |id: FileId| rescue::find_section(&self.file, IDENTITY, &id.0.to_le_bytes());
                rescued = id.and_then(find).ok_or(corruption)?;
                Some(&rescued)
            }
        };
        let lacking = || self.corruption(0, "the table has no identity");
        let section = section.ok_or_else(lacking)?;
        let mut rest = self.read(section)?;
        Ok(TableIdentity {
            file: FileId(rest.try_get_u64_le().map_err(|_| lacking())?),
            keyspace: KeyspaceId(rest.try_get_u32_le().map_err(|_| lacking())?),
            definition: rest.to_vec(),
            offset: section.offset(),
        })
    }

    /// Each block in turn, or the corruption in its place.
    ///
    /// Without the block index nothing tells whether rows are lost behind the last block that is
    /// found, so the walk then ends with a corruption.
    pub fn blocks(&self) -> Box<dyn Iterator<Item = Result<StoredBlock, Corruption>> + '_> {
        match &self.table {
            Ok(table) => {
                let numbers = 0..table.blocks().unwrap_or(0);
                Box::new(numbers.map(|number| self.block(table, number)))
            }
            Err(corruption) => {
                let rescued = rescue::blocks(&self.file).map(|block| self.stored(block));
                Box::new(rescued.chain([Err(corruption.clone())]))
            }
        }
    }

    fn block(&self, table: &Table, number: usize) -> Result<StoredBlock, Corruption> {
        self.stored(table.block(number))
    }

    fn stored(
        &self,
        read: Result<Block, lumbung_sstable::Error>,
    ) -> Result<StoredBlock, Corruption> {
        let Block { bytes, rows } = self.locate(read)?;
        Ok(StoredBlock {
            bytes,
            plain_bytes: rows.len_bytes(),
            rows: rows.iter().map(Entry::copy_of).collect(),
        })
    }

    /// The rows of `key`, newest first, and the corruptions where more could lie.
    pub(super) fn versions(&self, key: &[u8]) -> Vec<Result<Found, Corruption>> {
        let blocks = match &self.table {
            Ok(_) if !self.may_hold(key) => return Vec::new(),
            Ok(table) => {
                let first = table.block_of_key(key).unwrap_or(0);
                let is_reached = move |number: &usize| {
                    let before = (*number > first).then(|| table.handle(number - 1));
                    before.is_none_or(|before| before.is_ok_and(|block| block.separator <= key))
                };
                let numbers = (first..table.blocks().unwrap_or(0)).take_while(is_reached);
                Box::new(numbers.map(|number| self.block(table, number)))
            }
            Err(_) => self.blocks(),
        };
        let mut versions = Vec::new();
        for block in blocks {
            match block {
                Ok(block) => {
                    versions.extend(self.found(block).filter(|f| f.entry.key == key).map(Ok))
                }
                Err(corruption) => versions.push(Err(corruption)),
            }
        }
        versions
    }

    /// A block's rows, each with its place.
    pub(super) fn found(&self, block: StoredBlock) -> impl Iterator<Item = Found> {
        let offset = block.bytes.start as u64;
        block.rows.into_iter().map(move |entry| Found {
            file: self.path.clone(),
            offset,
            entry,
        })
    }

    /// False only if an intact filter says that the table never held `key`.
    pub(super) fn may_hold(&self, key: &[u8]) -> bool {
        let asked = self
            .table
            .iter()
            .map(|table| table.may_hold(KeyHash::of(key)));
        asked.flatten().all(|may_hold| may_hold)
    }

    pub(super) fn table(&self) -> Result<&Table, Corruption> {
        self.table.as_ref().map_err(Corruption::clone)
    }

    pub(super) fn corruption(&self, offset: usize, reason: impl ToString) -> Corruption {
        Corruption::new(&self.path, offset as u64, reason)
    }

    pub(super) fn locate<T>(
        &self,
        read: Result<T, lumbung_sstable::Error>,
    ) -> Result<T, Corruption> {
        read.map_err(|corruption| locate(&self.path, corruption))
    }
}

fn locate(path: &Path, corruption: lumbung_sstable::Error) -> Corruption {
    Corruption::of(path, Error::in_table(path.to_owned(), corruption))
}

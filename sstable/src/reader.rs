//! Reads a table in place. Opening checks the footer; every other part is checked when first used.

use std::sync::{Arc, OnceLock};

use bytes::{Buf, Bytes};

use crate::block_index::{BlockHandle, BlockIndex, ROW_MAP_STEP};
use crate::block_reader::{Block, BlockReader, prefetch_heads, prefetch_row};
use crate::bloom::KeyHash;
use crate::dictionary::{self, Dictionaries, DictionaryPool};
use crate::error::{Error, Result};
use crate::footer::Format;
use crate::frame::{Frame, Kind};
use crate::section::{Section, SectionName};
use crate::{bloom, footer};

/// An open table. Any thread may read it.
#[derive(Debug)]
pub struct Table {
    file: Bytes,
    /// The same bytes, for reads that want no neighbours.
    scattered: Bytes,
    pub(crate) format: Format,
    dictionaries: OnceLock<Dictionaries>,
    dictionary_pool: Option<Arc<DictionaryPool>>,
    block_index: Section,
    bloom: Section,
    key_hashes: Section,
    row_map: Option<Section>,
    dictionary_section: Option<Section>,
    attached: Vec<Section>,
}

impl AsRef<Self> for Table {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl Table {
    /// Opens the table that `file` holds.
    pub fn open(file: Bytes) -> Result<Self> {
        Self::open_with(file.clone(), file)
    }

    /// The same, with a second view of the file, through which rows are read unless a cursor walks
    /// far. That is meant for a map that reads a page from disk without its neighbours.
    pub fn open_with(file: Bytes, scattered: Bytes) -> Result<Self> {
        let (format, sections) = footer::decode(&file)?;
        let mut sections = sections.into_iter().peekable();
        let lacking = || Error::corrupt(file.len(), "the footer lacks a section");
        let mut own = |name| sections.next_if(|section| section.name() == name);
        Ok(Self {
            block_index: own(footer::BLOCK_INDEX).ok_or_else(lacking)?,
            bloom: own(footer::BLOOM).ok_or_else(lacking)?,
            key_hashes: own(footer::KEY_HASHES).ok_or_else(lacking)?,
            row_map: own(footer::ROW_MAP),
            dictionary_section: own(footer::DICTIONARIES),
            attached: sections.collect(),
            dictionaries: OnceLock::new(),
            dictionary_pool: None,
            file,
            scattered,
            format,
        })
    }

    /// Lets it share its dictionaries with the other tables of `pool`.
    pub fn sharing(mut self, pool: Arc<DictionaryPool>) -> Self {
        self.dictionary_pool = Some(pool);
        self
    }

    /// The version of the file's format.
    pub fn format_version(&self) -> u32 {
        self.format as u32
    }

    /// The length of the file.
    pub fn len_bytes(&self) -> u64 {
        self.file.len() as u64
    }

    /// The number of rows.
    pub fn rows(&self) -> u32 {
        (self.key_hashes.len_bytes() / 4) as u32
    }

    /// Every section, in the order of the file.
    pub fn sections(&self) -> impl Iterator<Item = &Section> {
        [&self.block_index, &self.bloom, &self.key_hashes]
            .into_iter()
            .chain(&self.row_map)
            .chain(&self.dictionary_section)
            .chain(&self.attached)
    }

    /// The sections that the table's writer was given.
    pub fn attached(&self) -> &[Section] {
        &self.attached
    }

    /// The attached section called `name`.
    pub fn section(&self, name: SectionName) -> Option<&Section> {
        self.attached.iter().find(|section| section.name() == name)
    }

    /// False if no row has a key with this hash. True is wrong less than one time in a hundred.
    pub fn may_hold(&self, hash: KeyHash) -> Result<bool> {
        Ok(bloom::may_hold(self.bloom.read_all()?, hash))
    }

    /// Starts to fetch what [`may_hold`](Self::may_hold) will read, without waiting for it.
    pub fn prefetch(&self, hash: KeyHash) {
        bloom::prefetch(self.bloom.unchecked(), hash);
    }

    /// Starts to fetch some `rows`, each of its table, without waiting for them. Only a hint, so any
    /// error is left to the read that follows.
    pub fn prefetch_rows(rows: &[(&Self, u32)]) {
        // A step at a time for all rows, so that their cache misses overlap.
        let place = |row: u32| ((row / ROW_MAP_STEP) as usize).wrapping_sub(1);
        for &(table, row) in rows {
            prefetch_index::prefetch_index(table.unchecked_row_map(), place(row));
        }
        for &(table, row) in rows {
            if let (Ok(index), Some(block)) =
                (table.index(), table.unchecked_row_map().get(place(row)))
            {
                index.prefetch(u32::from_le_bytes(*block) as usize);
            }
        }
        for &(table, row) in rows {
            if let Ok(handle) = table
                .block_of_row(row)
                .and_then(|block| table.handle(block))
            {
                prefetch_row(&table.scattered, &handle, row);
            }
        }
    }

    /// The same for the block in which a search for `key` begins.
    pub fn prefetch_key(&self, key: &[u8]) {
        if let Ok(handle) = self.block_of_key(key).and_then(|block| self.handle(block)) {
            prefetch_heads(&self.scattered, handle.bytes.start);
        }
    }

    fn unchecked_row_map(&self) -> &[[u8; 4]] {
        (self.row_map.as_ref()).map_or(&[], |map| map.unchecked().as_chunks().0)
    }

    /// The hash of a row's key, without reading the row.
    pub fn key_hash(&self, row: u32) -> Result<KeyHash> {
        let at = row as usize * 4;
        Ok(KeyHash(self.key_hashes.read(at..at + 4)?.get_u32_le()))
    }

    /// The first dictionary, which a later table may [inherit](crate::TableWriter::inherit).
    pub fn dictionary(&self) -> Option<Bytes> {
        self.dictionaries().first().cloned()
    }

    /// The number of blocks.
    pub fn blocks(&self) -> Result<usize> {
        Ok(self.index()?.len())
    }

    /// The block in which a search for `key` begins, or the number of blocks if all keys are lower.
    pub fn block_of_key(&self, key: &[u8]) -> Result<usize> {
        self.index()?
            .block_of_key(key)
            .ok_or_else(|| self.corrupt_index())
    }

    /// The block that holds `row`, or the number of blocks if none does.
    pub fn block_of_row(&self, row: u32) -> Result<usize> {
        if row >= self.rows() {
            return self.blocks();
        }
        let mapped = match (&self.row_map, (row / ROW_MAP_STEP) as usize * 4) {
            (_, 0) => Some(0),
            (Some(map), end) => Some(map.read(end - 4..end)?.get_u32_le() as usize),
            (None, _) => None,
        };
        self.index()?
            .block_of_row(row, mapped)
            .ok_or_else(|| self.corrupt_index())
    }

    /// Where a block lies.
    pub fn handle(&self, block: usize) -> Result<BlockHandle<'_>> {
        self.index()?
            .handle(block)
            .ok_or_else(|| self.corrupt_index())
    }

    /// Unpacks a whole block, and checks every byte of it: also its padding, and the copy of a
    /// dictionary before it, which no cursor looks at.
    pub fn block(&self, block: usize) -> Result<Block> {
        let BlockHandle { bytes, rows, .. } = self.handle(block)?;
        let mut reader = BlockReader::new(self.format);
        let first_row = reader.open(&self.file, bytes.clone())?;
        let block = reader.unpack_rest(&self.file, self.dictionaries())?;
        if block.rows.iter().len() != rows.len() || first_row.is_some_and(|row| row != rows.start) {
            return Err(reader.corrupt("the block index miscounts a block's rows"));
        }
        let padding = self.file.get(block.bytes.end..bytes.end);
        if padding.is_none_or(|padding| padding.iter().any(|byte| *byte != 0)) {
            return Err(reader.corrupt("a block's padding is not blank"));
        }
        if let Some(frame) = Frame::at(&self.file, bytes.start, Kind::Dictionary)
            && dictionary::take(&mut frame.payload(&self.file)?).is_none_or(|(number, copy)| {
                self.dictionaries()
                    .get(number)
                    .is_none_or(|own| own != copy)
            })
        {
            return Err(reader.corrupt("the two copies of a dictionary differ"));
        }
        Ok(Block { bytes, ..block })
    }

    #[inline]
    pub(crate) fn view(&self, is_long_walk: bool) -> &[u8] {
        match is_long_walk {
            true => &self.file,
            false => &self.scattered,
        }
    }

    /// From their section, or from their other copies if that is corrupt.
    #[inline]
    pub(crate) fn dictionaries(&self) -> &Dictionaries {
        self.dictionaries
            .get_or_init(|| match &self.dictionary_section {
                None => Dictionaries::default(),
                Some(section) => (section.read_all().ok())
                    .and_then(|section| Dictionaries::decode(&self.file, section))
                    .unwrap_or_else(|| Dictionaries::rescue(&self.file))
                    .shared_in(self.dictionary_pool.as_deref()),
            })
    }

    fn index(&self) -> Result<BlockIndex<'_>> {
        BlockIndex::decode(self.block_index.read_all()?).ok_or_else(|| self.corrupt_index())
    }

    fn corrupt_index(&self) -> Error {
        self.block_index.corrupt("the block index is corrupt")
    }
}

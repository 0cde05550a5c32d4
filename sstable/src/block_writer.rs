//! Lays rows out in blocks, so that few of them lie across two pages of the file.

use std::io::{self, Write};

use crate::block::BlockBuilder;
use crate::block_index::BlockIndexBuilder;
use crate::dictionary;
use crate::frame::{self, Kind};
use crate::row::Head;
use crate::section::PAGE_BYTES;

/// A row is found by walking its block's heads, so there are not many.
const BLOCK_ROWS_MAX: usize = 32;
/// So much of a page is left blank, to save the next row a second read from disk.
const PADDING_BYTES_MAX: usize = 512;
/// About what the numbers in a block's first head take.
const NUMBERS_BYTES: usize = 32;

pub(crate) struct BlockWriter<W> {
    pub(crate) out: W,
    pub(crate) offset: u64,
    pub(crate) index: BlockIndexBuilder,
    /// The section of dictionaries.
    pub(crate) dictionaries: Vec<u8>,
    dictionary_count: u64,
    /// The number of the dictionary in use.
    dictionary: u64,
    /// The payload of its frame, until that has been written.
    new_dictionary: Option<Vec<u8>>,
    block: BlockBuilder,
    /// Whether the block may take no further row.
    is_sealed: bool,
    rows: u32,
}

impl<W: Write> BlockWriter<W> {
    pub(crate) fn new(out: W) -> Self {
        Self {
            out,
            offset: 0,
            index: BlockIndexBuilder::default(),
            dictionaries: Vec::new(),
            dictionary_count: 0,
            dictionary: dictionary::NONE,
            new_dictionary: None,
            block: BlockBuilder::default(),
            is_sealed: true,
            rows: 0,
        }
    }

    /// The values from here on are compressed against `dictionary`.
    pub(crate) fn switch_to(&mut self, dictionary: &[u8]) {
        (self.is_sealed, self.dictionary) = (true, dictionary::NONE);
        if !dictionary.is_empty() {
            self.dictionary_count += 1;
            self.dictionary = self.dictionary_count;
            let encoded = dictionary::encode(self.dictionary, dictionary);
            self.dictionaries.extend_from_slice(&encoded);
            self.new_dictionary = Some(encoded);
        }
    }

    /// Adds a row whose value is `stored` so.
    pub(crate) fn add(&mut self, row: Head<'_>, stored: &[u8]) -> io::Result<()> {
        // A block ends with its page, or else with the one row that leaves the page.
        let bytes_max = PAGE_BYTES - (self.offset % PAGE_BYTES as u64) as usize;
        let is_open = !self.is_sealed && self.block.rows < BLOCK_ROWS_MAX;
        if !(is_open && self.block.add(row, stored, bytes_max)) {
            let end = self.offset + self.block.len_bytes() as u64;
            let room = (end.next_multiple_of(PAGE_BYTES as u64) - end) as usize;
            let row_bytes = frame::OVERHEAD_BYTES + NUMBERS_BYTES + row.key.len() + stored.len();
            let is_padded = room <= PADDING_BYTES_MAX && (room..PAGE_BYTES).contains(&row_bytes);
            self.close_block(Some(row.key), if is_padded { room } else { 0 })?;
            if let Some(payload) = self.new_dictionary.take() {
                self.write(&frame::encode(Kind::Dictionary, self.offset, &payload))?;
            }
            self.block.begin(self.rows, self.dictionary);
            self.block.add(row, stored, usize::MAX);
            self.is_sealed = false;
        }
        self.rows += 1;
        Ok(())
    }

    pub(crate) fn close_block(
        &mut self,
        next_key: Option<&[u8]>,
        padding_bytes: usize,
    ) -> io::Result<()> {
        if self.block.rows == 0 {
            return Ok(());
        }
        let (heads, values) = self.block.encode(self.offset);
        for bytes in [
            &heads,
            values,
            [0; PADDING_BYTES_MAX].split_at(padding_bytes).0,
        ] {
            self.out.write_all(bytes)?;
            self.offset += bytes.len() as u64;
        }
        (self.index).add(&self.block.last_key, next_key, self.offset, self.rows);
        Ok(())
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.offset += bytes.len() as u64;
        self.out.write_all(bytes)
    }
}

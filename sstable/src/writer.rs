//! Writes a table from rows that arrive in order.

use std::io::{self, Write};

use bytes::Bytes;

use crate::block_writer::BlockWriter;
use crate::bloom::KeyHash;
use crate::compressor::{Compressor, TRAINING_BYTES};
use crate::row::{Head, Row, Rows, Stored};
use crate::section::SectionName;
use crate::{bloom, footer, section};

/// Sections start on a cache line, which the Bloom filter relies on for its speed.
pub(crate) const SECTION_ALIGNMENT: u64 = 64;

/// Writes one table. It makes small writes, so give it a buffered `out`.
pub struct TableWriter<W> {
    blocks: BlockWriter<W>,
    /// While there is none, rows wait until there are enough to make a dictionary of.
    compressor: Option<Compressor>,
    waiting: Rows,
    inherited: Bytes,
    last_key: Vec<u8>,
    last_lsn: u64,
    hashes: Vec<KeyHash>,
}

impl<W: Write> TableWriter<W> {
    /// Begins a table.
    pub fn new(out: W) -> Self {
        Self {
            blocks: BlockWriter::new(out),
            compressor: None,
            waiting: Rows::default(),
            inherited: Bytes::new(),
            last_key: Vec::new(),
            last_lsn: 0,
            hashes: Vec::new(),
        }
    }

    /// Offers an older table's dictionary, which is taken if it suits the rows. It has pieces of that
    /// table's values, which then outlive their rows.
    pub fn inherit(&mut self, dictionary: Bytes) {
        self.inherited = dictionary;
    }

    /// Adds a row, and returns its number. A row that is out of order is refused.
    pub fn add(&mut self, row: Row<'_>) -> io::Result<u32> {
        let number = self.number(row.head())?;
        match &mut self.compressor {
            Some(compressor) if !compressor.is_stale => {
                self.blocks.add(row.head(), compressor.compress(row))?;
            }
            _ => {
                self.compressor = None;
                self.waiting.push(row);
                if self.waiting.heap_bytes() >= TRAINING_BYTES {
                    self.write_waiting()?;
                }
            }
        }
        Ok(number)
    }

    /// The same for a row that another table has `stored` so, if this one is using that table's
    /// dictionary. Otherwise that is [offered](Self::inherit), and the row is left to be added.
    pub fn copy(&mut self, row: Head<'_>, stored: Stored<'_>) -> io::Result<Option<u32>> {
        let Some(compressor) = (self.compressor.as_mut()).filter(|it| !it.is_stale) else {
            if !stored.dictionary.is_empty() {
                self.inherit(stored.dictionary.clone());
            }
            return Ok(None);
        };
        if !compressor.takes_over(row, stored) {
            return Ok(None);
        }
        let number = self.number(row)?;
        self.blocks.add(row, stored.value).map(|()| Some(number))
    }

    /// Gives `row` the next number, unless it is out of order.
    fn number(&mut self, row: Head<'_>) -> io::Result<u32> {
        let number = u32::try_from(self.hashes.len() + 1).map_err(io::Error::other)? - 1;
        if number > 0 && (row.key, self.last_lsn) <= (self.last_key.as_slice(), row.lsn) {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "rows are out of order",
            ));
        }
        row.key.clone_into(&mut self.last_key);
        self.last_lsn = row.lsn;
        self.hashes.push(KeyHash::of(row.key));
        Ok(number)
    }

    /// The key of the last row so far.
    pub fn last_key(&self) -> &[u8] {
        &self.last_key
    }

    /// Writes the table's own sections and the `attached` ones. Returns `out` and the file's length.
    pub fn finish(mut self, attached: &[(SectionName, Vec<u8>)]) -> io::Result<(W, u64)> {
        if self.waiting.iter().len() > 0 {
            self.write_waiting()?;
        }
        let mut blocks = self.blocks;
        blocks.close_block(None, 0)?;
        let (index, row_map) = std::mem::take(&mut blocks.index).finish();
        let hashes = self.hashes.iter().flat_map(|hash| hash.0.to_le_bytes());
        let own = [
            (footer::BLOCK_INDEX, index),
            (footer::BLOOM, bloom::build(&self.hashes)),
            (footer::KEY_HASHES, hashes.collect()),
        ];
        let if_any = [
            (footer::ROW_MAP, row_map),
            (
                footer::DICTIONARIES,
                std::mem::take(&mut blocks.dictionaries),
            ),
        ];
        let if_any = if_any.iter().filter(|(_, bytes)| !bytes.is_empty());
        let mut places = Vec::new();
        for (name, bytes) in own.iter().chain(if_any).chain(attached) {
            let padding_bytes = blocks.offset.next_multiple_of(SECTION_ALIGNMENT) - blocks.offset;
            blocks.write(&vec![0; padding_bytes as usize])?;
            places.push((*name, blocks.offset, bytes.len() as u64));
            blocks.write(bytes)?;
            blocks.write(&section::checksums(bytes))?;
        }
        blocks.write(&footer::encode(&places))?;
        blocks.out.flush()?;
        Ok((blocks.out, blocks.offset))
    }

    fn write_waiting(&mut self) -> io::Result<()> {
        let rows = std::mem::take(&mut self.waiting);
        let compressor = self
            .compressor
            .insert(Compressor::for_rows(&rows, &self.inherited));
        self.blocks.switch_to(&compressor.dictionary);
        (rows.iter()).try_for_each(|row| self.blocks.add(row.head(), compressor.compress(row)))
    }
}

//! Reads a table's rows by key, by number, or one after another.

use std::ops::{Deref, Range};

use crate::block_reader::{BlockReader, prefetch_onward};
use crate::error::Result;
use crate::reader::Table;
use crate::row::{Head, Row, Stored};

/// A cursor that has read this many blocks, each within as many of the last, is likely to go on.
const SHORT_WALK_BLOCKS: usize = 8;

/// A place in the table that `T` lends. It reuses its buffers, and unpacks only the values that are
/// asked for. At first, past the last row, and after an error, it stands on no row.
#[derive(Debug)]
pub struct Cursor<T> {
    table: T,
    reader: BlockReader,
    block: usize,
    /// The numbers of the current row and of those behind it in its block.
    rows: Range<u32>,
    walked_blocks: usize,
}

impl<T: Deref<Target: AsRef<Table>>> Cursor<T> {
    /// A cursor on no row yet.
    #[inline]
    pub fn new(table: T) -> Self {
        Self {
            reader: BlockReader::new((*table).as_ref().format),
            table,
            block: 0,
            rows: 0..0,
            walked_blocks: 0,
        }
    }

    /// What it was made with.
    #[inline]
    pub fn table(&self) -> &T {
        &self.table
    }

    /// The current row's number, from 0. Past the last row, the number of rows.
    #[inline]
    pub fn number(&self) -> u32 {
        self.rows.start
    }

    /// The length of all heads and values that it has read.
    pub fn read_bytes(&self) -> u64 {
        self.reader.read_bytes
    }

    /// The current row without its value.
    #[inline]
    pub fn head(&self) -> Option<Head<'_>> {
        self.reader.head()
    }

    /// The current row, once it has been [unpacked](Self::unpack).
    #[inline]
    pub fn row(&self) -> Option<Row<'_>> {
        self.reader.row()
    }

    /// Starts to fetch the current row, for a caller who has other work before it unpacks that.
    #[inline]
    pub fn prefetch(&self) {
        self.reader.prefetch_value(self.view());
    }

    #[inline]
    fn view(&self) -> &[u8] {
        (*self.table)
            .as_ref()
            .view(self.walked_blocks > SHORT_WALK_BLOCKS)
    }

    /// Checks and unpacks the current row, of which there must be one.
    #[inline]
    pub fn unpack(&mut self) -> Result<Row<'_>> {
        let table = (*self.table).as_ref();
        let view = table.view(self.walked_blocks > SHORT_WALK_BLOCKS);
        self.reader.unpack(view, table.dictionaries())
    }

    /// The current row's value as it is stored, checked but not unpacked. If there is none,
    /// [unpacking](Self::unpack) gives the value or says what is wrong with it.
    #[inline]
    pub fn stored(&self) -> Option<Stored<'_>> {
        (self.reader).stored(self.view(), (*self.table).as_ref().dictionaries())
    }

    /// Gives up the buffer with the key and then the value of the row that was just unpacked.
    pub fn take_row(&mut self) -> Vec<u8> {
        self.reader.take_row()
    }

    /// Moves to the first row whose key is at least `key`.
    pub fn seek(&mut self, key: &[u8]) -> Result<()> {
        self.reader.is_on_row = false;
        self.open((*self.table).as_ref().block_of_key(key)?)?;
        while self.head().is_some_and(|head| head.key < key) {
            self.advance()?;
        }
        Ok(())
    }

    /// Moves to the row with this `number`, or past the last. A step forward within a block is cheapest.
    #[inline]
    pub fn go_to(&mut self, number: u32) -> Result<()> {
        if !(self.reader.is_on_row && self.rows.contains(&number)) {
            self.reader.is_on_row = false;
            self.open((*self.table).as_ref().block_of_row(number)?)?;
        }
        while self.reader.is_on_row && self.rows.start < number {
            self.advance()?;
        }
        Ok(())
    }

    /// Moves from the current row to the next.
    #[inline]
    pub fn advance(&mut self) -> Result<()> {
        if !self.reader.is_on_row {
            return Ok(());
        }
        self.reader.advance()?;
        self.rows.next();
        match (self.reader.is_on_row, self.rows.is_empty()) {
            (true, false) => Ok(()),
            (false, true) => self.open(self.block + 1),
            _ => self.miscounted(),
        }
    }

    fn open(&mut self, block: usize) -> Result<()> {
        let table = (*self.table).as_ref();
        if block >= table.blocks()? {
            self.rows = table.rows()..table.rows();
            return Ok(());
        }
        let is_near = block.wrapping_sub(self.block) <= SHORT_WALK_BLOCKS;
        self.walked_blocks = if is_near { self.walked_blocks + 1 } else { 1 };
        let view = table.view(self.walked_blocks > SHORT_WALK_BLOCKS);
        let handle = table.handle(block)?;
        if self.walked_blocks > 1 && block == self.block + 1 {
            prefetch_onward(view, &handle.bytes);
        }
        (self.block, self.rows) = (block, handle.rows);
        let first_row = self.reader.open(view, handle.bytes)?;
        if self.rows.is_empty() || first_row.is_some_and(|first| first != self.rows.start) {
            return self.miscounted();
        }
        Ok(())
    }

    #[cold]
    fn miscounted(&mut self) -> Result<()> {
        self.reader.is_on_row = false;
        Err((self.reader).corrupt("the block index miscounts a block's rows"))
    }
}

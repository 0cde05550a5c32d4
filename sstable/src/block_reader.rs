//! Walks the rows of one block, of either format.

use std::ops::Range;

use crate::block_index::BlockHandle;
use crate::dictionary::{self, Dictionaries};
use crate::error::{Error, Result};
use crate::footer::Format;
use crate::frame::{Frame, Kind};
use crate::prefetch::{prefetch, prefetch_range};
use crate::row::{Fields, Head, Row, Rows, Stored};
use crate::{block, lz4, v1, varint};

/// Room for most keys.
const KEY_BYTES: usize = 128;
const HEADS_BYTES: usize = 896;
/// About what one row's head takes, with a key that ends in a UUID.
const HEAD_BYTES: usize = 56;
const OUTSIDE: &str = "a value lies outside its block";

/// Starts to fetch what is likely to be the heads of the block at `offset`.
#[inline]
pub(crate) fn prefetch_heads(file: &[u8], offset: usize) {
    prefetch_range(file, offset..offset.saturating_add(HEADS_BYTES));
}

/// Starts to fetch the heads of a block, and where the value of its `row` lies if all are of one size.
#[inline]
pub(crate) fn prefetch_row(
    file: &[u8],
    BlockHandle { bytes, rows, .. }: &BlockHandle<'_>,
    row: u32,
) {
    let heads_bytes = bytes.len().min(HEAD_BYTES.saturating_mul(rows.len()));
    let values_start = bytes.start + heads_bytes;
    prefetch_range(file, bytes.start..values_start);
    if rows.contains(&row) {
        let value_bytes = (bytes.len() - heads_bytes) / rows.len();
        let start = values_start + value_bytes * (row - rows.start) as usize;
        prefetch_range(file, start..start + value_bytes);
    }
}

/// Starts to fetch the values of the block at `bytes`, and the heads of the next.
#[inline]
pub(crate) fn prefetch_onward(file: &[u8], bytes: &Range<usize>) {
    prefetch_range(
        file,
        bytes.start.saturating_add(HEADS_BYTES)..bytes.end.saturating_add(HEADS_BYTES),
    );
}

/// All rows of one block, checked and unpacked.
#[derive(Debug)]
pub struct Block {
    /// Its place in the file.
    pub bytes: Range<usize>,
    /// Its rows.
    pub rows: Rows,
}

/// Its buffers serve one block after another. After an error it stands on no row.
#[derive(Debug)]
pub(crate) struct BlockReader {
    format: Format,
    /// The block's place in the file.
    pub(crate) bytes: Range<usize>,
    /// The heads; in format 1, the whole rows.
    heads: Vec<u8>,
    next_at: usize,
    dictionary: u64,
    /// The current row's key, and then its value once that is unpacked.
    row: Vec<u8>,
    key_bytes: usize,
    fields: Fields,
    pub(crate) is_on_row: bool,
    /// The length of all that it has checked or unpacked.
    pub(crate) read_bytes: u64,
}

impl BlockReader {
    pub(crate) fn new(format: Format) -> Self {
        Self {
            format,
            bytes: 0..0,
            heads: Vec::new(),
            next_at: 0,
            dictionary: dictionary::NONE,
            row: Vec::with_capacity(KEY_BYTES),
            key_bytes: 0,
            fields: Fields::default(),
            is_on_row: false,
            read_bytes: 0,
        }
    }

    /// Stands on the first row of the block at `bytes`. Returns that row's number, if the block says.
    pub(crate) fn open(&mut self, file: &[u8], bytes: Range<usize>) -> Result<Option<u32>> {
        (self.next_at, self.key_bytes, self.is_on_row) = (0, 0, false);
        (self.bytes, self.fields) = (bytes.clone(), Fields::default());
        let first_row = match self.format {
            Format::V1 => v1::unpack(file, bytes, &mut self.heads).map(|()| None)?,
            Format::V2 => Some(self.open_heads(file)?),
        };
        self.read_bytes += self.heads.len() as u64;
        self.advance()?;
        match self.is_on_row {
            true => Ok(first_row),
            false => Err(self.corrupt("a block is empty")),
        }
    }

    fn open_heads(&mut self, file: &[u8]) -> Result<u32> {
        prefetch_heads(file, self.bytes.start);
        let dictionary = Frame::at(file, self.bytes.start, Kind::Dictionary);
        let start = dictionary.map_or(self.bytes.start, |frame| frame.0.end);
        let frame = Frame::at(file, start, Kind::Heads)
            .filter(|frame| frame.0.end <= self.bytes.end)
            .ok_or_else(|| self.corrupt("no block begins here"))?;
        let mut heads = frame.payload(file)?;
        let (first_row, dictionary) =
            block::take_start(&mut heads).ok_or_else(|| self.corrupt("a row is corrupt"))?;
        heads.clone_into(&mut self.heads);
        (self.dictionary, self.fields.stored.end) = (dictionary, frame.0.end);
        Ok(first_row)
    }

    /// Moves to the next row, or past the block's end.
    #[inline]
    pub(crate) fn advance(&mut self) -> Result<()> {
        self.is_on_row = false;
        if self.next_at < self.heads.len() {
            (self.take_head()).ok_or_else(|| self.corrupt("a row is corrupt"))?;
            self.is_on_row = true;
        }
        Ok(())
    }

    #[inline]
    fn take_head(&mut self) -> Option<()> {
        let mut rest = self.heads.get(self.next_at..)?;
        let shared = varint::take(&mut rest).filter(|shared| *shared <= self.key_bytes as u64)?;
        self.row.truncate(shared as usize);
        self.row.extend_from_slice(varint::take_bytes(&mut rest)?);
        self.key_bytes = self.row.len();
        match self.format {
            Format::V1 => v1::take_fields(&mut rest, self.heads.len(), &mut self.fields)?,
            Format::V2 => block::take_fields(&mut rest, &mut self.fields)?,
        }
        self.next_at = self.heads.len() - rest.len();
        Some(())
    }

    #[inline]
    pub(crate) fn head(&self) -> Option<Head<'_>> {
        let key = self.row.get(..self.key_bytes).filter(|_| self.is_on_row)?;
        Some(Head {
            value_bytes: self.fields.value_bytes,
            ..self.fields.row(key, &[]).head()
        })
    }

    /// The current row, if its value has been unpacked.
    #[inline]
    pub(crate) fn row(&self) -> Option<Row<'_>> {
        let (key, value) = self.row.split_at_checked(self.key_bytes)?;
        (self.is_on_row && value.len() == self.fields.value_bytes)
            .then(|| self.fields.row(key, value))
    }

    /// Starts to fetch the current row's value and, if it is the last, the next block's heads.
    #[inline]
    pub(crate) fn prefetch_value(&self, file: &[u8]) {
        prefetch_range(file, self.fields.stored.clone());
        if self.next_at == self.heads.len() {
            prefetch_heads(file, self.bytes.end);
        }
    }

    /// Checks and unpacks the current row's value.
    #[inline]
    pub(crate) fn unpack(&mut self, file: &[u8], dictionaries: &Dictionaries) -> Result<Row<'_>> {
        if self.is_on_row
            && self.row().is_none()
            && let Err(reason) = self.append_value(file, dictionaries)
        {
            self.is_on_row = false;
            return Err(self.corrupt(reason));
        }
        self.row()
            .ok_or_else(|| self.corrupt("a block lacks a row that it should hold"))
    }

    /// The current row's value as it is stored, unless that is corrupt or of another format.
    #[inline]
    pub(crate) fn stored<'a>(
        &self,
        file: &'a [u8],
        dictionaries: &'a Dictionaries,
    ) -> Option<Stored<'a>> {
        self.head().filter(|_| self.format == Format::V2)?;
        Some(Stored {
            dictionary: dictionaries.get(self.dictionary)?,
            value: self.checked_value(file).ok()?,
        })
    }

    #[inline]
    fn checked_value<'a>(&self, file: &'a [u8]) -> std::result::Result<&'a [u8], &'static str> {
        let stored = (file.get(self.fields.stored.clone()))
            .filter(|_| self.fields.stored.end <= self.bytes.end)
            .ok_or(OUTSIDE)?;
        prefetch(stored);
        match crc32fast::hash(stored) == self.fields.checksum {
            true => Ok(stored),
            false => Err("a value's checksum does not match"),
        }
    }

    fn append_value(
        &mut self,
        file: &[u8],
        dictionaries: &Dictionaries,
    ) -> std::result::Result<(), &'static str> {
        let fields = &self.fields;
        if self.format == Format::V1 {
            let value = self.heads.get(fields.stored.clone()).ok_or(OUTSIDE)?;
            self.row.extend_from_slice(value);
            return Ok(());
        }
        let stored = self.checked_value(file)?;
        if stored.len() == fields.value_bytes {
            self.row.extend_from_slice(stored);
        } else {
            let dictionary =
                (dictionaries.get(self.dictionary)).ok_or("a block's dictionary is lost")?;
            lz4::decompress(stored, dictionary, fields.value_bytes, &mut self.row)
                .ok_or("a value does not decompress")?;
        }
        self.read_bytes += fields.value_bytes as u64;
        Ok(())
    }

    /// Gives up the current row's key and unpacked value, one after the other.
    pub(crate) fn take_row(&mut self) -> Vec<u8> {
        (self.is_on_row, self.key_bytes) = (false, 0);
        std::mem::take(&mut self.row)
    }

    /// Unpacks the current row and all behind it. The block that it returns ends with the last value.
    pub(crate) fn unpack_rest(
        &mut self,
        file: &[u8],
        dictionaries: &Dictionaries,
    ) -> Result<Block> {
        let mut rows = Rows::default();
        while self.is_on_row {
            rows.push(self.unpack(file, dictionaries)?);
            self.advance()?;
        }
        let end = match self.format {
            Format::V1 => self.bytes.end,
            Format::V2 => self.fields.stored.end,
        };
        let bytes = self.bytes.start..end;
        Ok(Block { bytes, rows })
    }

    #[cold]
    pub(crate) fn corrupt(&self, reason: &'static str) -> Error {
        Error::corrupt(self.bytes.start, reason)
    }
}

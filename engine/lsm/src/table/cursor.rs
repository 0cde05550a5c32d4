//! Reads of one table file's rows, through a cursor whose errors name the file.

use std::ops::{Deref, Range};
use std::sync::Arc;

use bytes::Bytes;
use lumbung_sstable::{Cursor, Head, KeyHash, Row, Stored};
use roaring::RoaringBitmap;

use super::file::MappedTable;
use crate::entry::{Entry, Flags, KeyRange, Stamp};
use crate::error::{Error, Result};
use crate::ids::Lsn;

impl MappedTable {
    /// The newest row of `key` as of `lsn`.
    pub(crate) fn get(&self, key: &[u8], lsn: Lsn) -> Result<Option<Entry>> {
        let mut cursor = TableCursor::new(self);
        cursor.seek(key)?;
        while let Some(head) = cursor.head().filter(|head| head.key == key) {
            if head.lsn <= lsn.0 {
                return cursor.into_entry().map(Some);
            }
            cursor.advance()?;
        }
        Ok(None)
    }

    /// See [`TableCursor::find`]. This asks the filter first.
    pub(crate) fn find(&self, key: &[u8]) -> Result<Option<(u32, u32)>> {
        match self.may_hold(KeyHash::of(key))? {
            true => TableCursor::new(self).find(key),
            false => Ok(None),
        }
    }

    /// The rows that were live data rows when the table was written. There are `count` of them.
    pub(crate) fn data_rows(&self, count: u64) -> Result<&Arc<RoaringBitmap>> {
        if let Some(rows) = self.listed_data_rows(count)? {
            return Ok(rows);
        }
        let (mut rows, mut last_key) = (RoaringBitmap::new(), Vec::new());
        let mut cursor = TableCursor::new(self);
        for row in 0..self.table.rows() {
            let head = cursor.go_to(row)?;
            if (row == 0 || head.key != last_key) && Flags::from_bits(head.flags).is_data() {
                rows.insert(row);
            }
            head.key.clone_into(&mut last_key);
        }
        Ok(self.data_rows.get_or_init(|| Arc::new(rows)))
    }

    pub(crate) fn entry(&self, row: u32) -> Result<Entry> {
        let mut cursor = TableCursor::new(self);
        cursor.go_to(row)?;
        cursor.into_entry()
    }

    /// The numbers of the rows whose keys are in `range`.
    pub(crate) fn rows_in(&self, range: &KeyRange) -> Result<Range<u32>> {
        let end =
            (range.end.as_deref()).map_or(Ok(self.table.rows()), |end| self.first_row_from(end));
        Ok(self.first_row_from(&range.start)?..end?)
    }

    fn first_row_from(&self, key: &[u8]) -> Result<u32> {
        if key.is_empty() {
            return Ok(0);
        }
        let mut cursor = TableCursor::new(self);
        cursor.seek(key).map(|()| cursor.number())
    }
}

/// See [`Cursor`] for the methods. What it has read is counted when it is dropped, so that threads
/// share no counter while they read.
pub(crate) struct TableCursor<T: Deref<Target = MappedTable>>(Cursor<T>);

impl<T: Deref<Target = MappedTable>> TableCursor<T> {
    #[inline]
    pub(crate) fn new(table: T) -> Self {
        Self(Cursor::new(table))
    }

    #[inline]
    pub(crate) fn table(&self) -> &MappedTable {
        self.0.table()
    }

    #[inline]
    pub(crate) fn number(&self) -> u32 {
        self.0.number()
    }

    #[inline]
    pub(crate) fn head(&self) -> Option<Head<'_>> {
        self.0.head()
    }

    #[inline]
    pub(crate) fn row(&self) -> Option<Row<'_>> {
        self.0.row()
    }

    #[inline]
    pub(crate) fn stored(&self) -> Option<Stored<'_>> {
        self.0.stored()
    }

    #[inline]
    pub(crate) fn prefetch(&self) {
        self.0.prefetch();
    }

    #[inline]
    pub(crate) fn seek(&mut self, key: &[u8]) -> Result<()> {
        self.0.seek(key).map_err(|e| self.table().located(e))
    }

    /// The number of the newest row of `key`, and the length of its key and value.
    pub(crate) fn find(&mut self, key: &[u8]) -> Result<Option<(u32, u32)>> {
        self.seek(key)?;
        let head = self.head().filter(|head| head.key == key);
        Ok(head.map(|head| (self.number(), (key.len() + head.value_bytes) as u32)))
    }

    #[inline]
    pub(crate) fn advance(&mut self) -> Result<()> {
        self.0.advance().map_err(|e| self.table().located(e))
    }

    /// Moves to a row that the table must have.
    #[inline]
    pub(crate) fn go_to(&mut self, row: u32) -> Result<Head<'_>> {
        self.0.go_to(row).map_err(|e| self.table().located(e))?;
        self.head().ok_or_else(|| self.lacks_row())
    }

    #[inline]
    pub(crate) fn unpack(&mut self) -> Result<Row<'_>> {
        if let Err(error) = self.0.unpack() {
            return Err(self.table().located(error));
        }
        self.row().ok_or_else(|| self.lacks_row())
    }

    /// The current row, in the memory that it is unpacked to.
    #[inline]
    pub(crate) fn into_entry(mut self) -> Result<Entry> {
        let row = self.unpack()?;
        let (stamp, flags, key_bytes) = (Stamp::of(row), Flags::of(row), row.key.len());
        let mut value = Bytes::from(self.0.take_row());
        Ok(Entry {
            key: value.split_to(key_bytes),
            stamp,
            flags,
            value,
        })
    }

    #[cold]
    fn lacks_row(&self) -> Error {
        (self.table()).corrupt(0, "the table lacks a row that it should hold")
    }
}

impl<T: Deref<Target = MappedTable>> Drop for TableCursor<T> {
    fn drop(&mut self) {
        self.table().count_read(self.0.read_bytes());
    }
}

//! The merging iterator. It merges memtables and runs into one walk: keys ascending, and a key's rows newest first.

use std::cmp::Reverse;
use std::sync::Arc;

use lumbung_sstable::prefetch::prefetch;
use lumbung_sstable::{Head, Row, Stored};

use super::row_buffer::RowBuffer;
use crate::entry::{Entry, Flags, KeyRange};
use crate::error::{Error, Result};
use crate::memtable::{Memtable, detached};
use crate::table::{MappedTable, Run, TableCursor};

/// A memtable is read in portions, so that its lock is never held for long. They grow to this.
const PORTION_KEYS: std::ops::RangeInclusive<usize> = 16..=512;
const PREFETCH_ROWS: usize = 3;

/// At most the row in front is unpacked. After an error the walk must not be used again.
pub(crate) struct Merge {
    range: KeyRange,
    /// Whether the caller wants no auxiliary row but tombstones, so that a table's need not be unpacked.
    skips_auxiliary: bool,
    unpacks_each: bool,
    /// Those that have a row, with the next row's last.
    #[expect(clippy::vec_box, reason = "cursors are large, and move on every step")]
    cursors: Vec<Box<Cursor>>,
}

impl Merge {
    pub(crate) fn new(memtables: &[Arc<Memtable>], runs: &[Run], range: KeyRange) -> Result<Self> {
        let mut merge = Self::of_heads(memtables, runs, range)?;
        merge.unpacks_each = true;
        merge.unpack_front().map(|()| merge)
    }

    /// One that has a [`row`](Self::row) only where it is told to [`unpack`](Self::unpack).
    pub(crate) fn of_heads(
        memtables: &[Arc<Memtable>],
        runs: &[Run],
        range: KeyRange,
    ) -> Result<Self> {
        let mut merge = Self {
            range,
            skips_auxiliary: false,
            unpacks_each: false,
            cursors: Vec::new(),
        };
        for memtable in memtables {
            merge.insert(Box::new(Cursor::Memtable(MemtableCursor::new(
                memtable.clone(),
                &merge.range,
            ))));
        }
        for run in runs {
            merge.insert(Box::new(Cursor::Run(RunCursor::new(
                run.clone(),
                &merge.range,
            )?)));
        }
        Ok(merge)
    }

    /// Lets the walk leave out auxiliary rows that are not tombstones. It may still give some.
    pub(crate) fn skip_auxiliary(&mut self) {
        self.skips_auxiliary = true;
    }

    #[inline]
    pub(crate) fn row(&self) -> Option<Row<'_>> {
        self.cursors.last()?.row()
    }

    #[inline]
    pub(crate) fn head(&self) -> Option<Head<'_>> {
        self.cursors.last()?.head()
    }

    /// The current row, of which there must be one.
    pub(crate) fn unpack(&mut self) -> Result<Row<'_>> {
        self.unpack_front()?;
        (self.row()).ok_or_else(|| Error::Internal("a walk is read past its end".into()))
    }

    pub(crate) fn entry(&self, buffer: &mut RowBuffer) -> Option<Entry> {
        match &**self.cursors.last()? {
            Cursor::Memtable(cursor) => cursor.current().map(|(_, entry)| detached(entry)),
            Cursor::Run(cursor) => Some(buffer.copy(cursor.open.as_ref()?.row()?)),
        }
    }

    /// The row's number in its memtable, if it is in one.
    pub(crate) fn number_in_memtable(&self) -> Option<u32> {
        match &**self.cursors.last()? {
            Cursor::Memtable(cursor) => cursor.current().map(|(number, _)| *number),
            Cursor::Run(_) => None,
        }
    }

    /// The table that holds the row, if one does, and the row's number there.
    pub(crate) fn place_in_table(&self) -> Option<(&MappedTable, u32)> {
        self.in_table().map(|open| (open.table(), open.number()))
    }

    /// The row's value as its table stores it, if it is in one.
    pub(crate) fn stored(&self) -> Option<Stored<'_>> {
        self.in_table()?.stored()
    }

    fn in_table(&self) -> Option<&TableCursor<Arc<MappedTable>>> {
        match &**self.cursors.last()? {
            Cursor::Memtable(_) => None,
            Cursor::Run(cursor) => cursor.open.as_ref(),
        }
    }

    pub(crate) fn advance(&mut self) -> Result<()> {
        let Some(mut cursor) = self.cursors.pop() else {
            return Ok(());
        };
        match &mut *cursor {
            Cursor::Memtable(cursor) => cursor.advance(),
            Cursor::Run(cursor) => {
                let is_skipped = |head: Head<'_>| {
                    let flags = Flags::from_bits(head.flags);
                    flags.auxiliary && !flags.tombstone && self.range.ends_after(head.key)
                };
                cursor.advance(&self.range)?;
                while self.skips_auxiliary && cursor.head().is_some_and(is_skipped) {
                    cursor.advance(&self.range)?;
                }
            }
        }
        self.insert(cursor);
        match self.unpacks_each {
            true => self.unpack_front(),
            false => Ok(()),
        }
    }

    fn unpack_front(&mut self) -> Result<()> {
        if let Some(Cursor::Run(front)) = self.cursors.last_mut().map(|front| &mut **front)
            && let Some(open) = &mut front.open
        {
            open.unpack()?;
        }
        Ok(())
    }

    fn insert(&mut self, cursor: Box<Cursor>) {
        let Some(row) = cursor.head().filter(|row| self.range.ends_after(row.key)) else {
            return;
        };
        let is_later = |other: &Cursor| {
            other
                .head()
                .is_some_and(|other| (other.key, Reverse(other.lsn)) > (row.key, Reverse(row.lsn)))
        };
        // Neighbouring keys were mostly written together, so the same cursor often stays in front.
        let place = match self.cursors.last() {
            Some(front) if !is_later(front) => {
                self.cursors.partition_point(|other| is_later(other))
            }
            _ => self.cursors.len(),
        };
        if let Cursor::Run(RunCursor {
            open: Some(open), ..
        }) = &*cursor
        {
            // Where rows of other runs come first, reading them hides this one's cache misses.
            open.prefetch();
        }
        self.cursors.insert(place, cursor);
    }
}

enum Cursor {
    Memtable(MemtableCursor),
    Run(RunCursor),
}

impl Cursor {
    #[inline]
    fn row(&self) -> Option<Row<'_>> {
        match self {
            Self::Memtable(cursor) => cursor.current().map(|(_, entry)| entry.row()),
            Self::Run(cursor) => cursor.open.as_ref()?.row(),
        }
    }

    #[inline]
    fn head(&self) -> Option<Head<'_>> {
        match self {
            Self::Memtable(_) => self.row().map(Row::head),
            Self::Run(cursor) => cursor.head(),
        }
    }
}

struct MemtableCursor {
    memtable: Arc<Memtable>,
    portion: std::vec::IntoIter<(u32, Entry)>,
    portion_keys: usize,
    rest: Option<KeyRange>,
}

impl MemtableCursor {
    fn new(memtable: Arc<Memtable>, range: &KeyRange) -> Self {
        let portion = Vec::new().into_iter();
        let mut cursor = Self {
            memtable,
            portion,
            portion_keys: *PORTION_KEYS.start(),
            rest: Some(range.clone()),
        };
        cursor.advance();
        cursor
    }

    fn current(&self) -> Option<&(u32, Entry)> {
        self.portion.as_slice().first()
    }

    fn advance(&mut self) {
        self.portion.next();
        // In key order, the rows lie all over the memtable.
        if let Some((_, entry)) = self.portion.as_slice().get(PREFETCH_ROWS) {
            prefetch(&entry.key);
            prefetch(&entry.value);
        }
        if self.portion.len() == 0
            && let Some(range) = self.rest.take()
        {
            let (portion, next_key) = self.memtable.walk(&range, self.portion_keys);
            self.portion = portion.into_iter();
            self.portion_keys = (self.portion_keys * 4).min(*PORTION_KEYS.end());
            self.rest = next_key.map(|key| KeyRange {
                start: key.to_vec(),
                end: range.end,
            });
        }
    }
}

struct RunCursor {
    run: Run,
    next_table: usize,
    open: Option<TableCursor<Arc<MappedTable>>>,
}

impl RunCursor {
    fn new(run: Run, range: &KeyRange) -> Result<Self> {
        let mut cursor = Self {
            next_table: run.place_of(&range.start),
            run,
            open: None,
        };
        cursor.advance(range)?;
        Ok(cursor)
    }

    #[inline]
    fn head(&self) -> Option<Head<'_>> {
        self.open.as_ref()?.head()
    }

    /// Moves on over tables until there is a row, or the run ends.
    fn advance(&mut self, range: &KeyRange) -> Result<()> {
        if let Some(open) = &mut self.open {
            open.advance()?;
        }
        while self.head().is_none()
            && let Some(next) = self.run.0.get(self.next_table)
            && next.meta.overlaps(range)
        {
            self.next_table += 1;
            let open = self.open.insert(TableCursor::new(next.file.open()?));
            open.seek(&range.start)?;
        }
        Ok(())
    }
}

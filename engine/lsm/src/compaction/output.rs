//! Writes the rows of a compaction iterator to tables, with their indexes.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use lumbung_sstable::Row;

use super::iterator::{CompactionFilter, CompactionIterator, Kept};
use crate::definition::Lifespan;
use crate::disk::Pages;
use crate::entry::Flags;
use crate::error::{Error, Result};
use crate::index::{Index, IndexBuilder, IndexId, MergeInput, Sections};
use crate::manifest::DeadRows;
use crate::memtable::Memtable;
use crate::options::Options;
use crate::table::{MappedTable, Run, Table, TableBuilder, TableCache};

/// A table being written, with indexes that are built from its rows.
pub(crate) struct IndexedTableBuilder {
    table: TableBuilder,
    indexes: Vec<(IndexId, Box<dyn IndexBuilder>)>,
}

impl IndexedTableBuilder {
    pub(crate) fn create(
        tables: &TableCache,
        pages: Pages,
        indexes: &[Arc<dyn Index>],
    ) -> Result<Self> {
        Ok(Self {
            table: TableBuilder::create(tables, pages)?,
            indexes: indexes
                .iter()
                .map(|index| (index.id(), index.builder()))
                .collect(),
        })
    }

    /// Adds a row. A data row that is its key's newest has a `lifespan`, and is indexed; if it
    /// cannot be, `unindexable` makes the error.
    pub(crate) fn add(
        &mut self,
        row: Row<'_>,
        lifespan: Option<Lifespan>,
        unindexable: impl Fn(String) -> Error,
    ) -> Result<u32> {
        let number = self.table.add(row, lifespan)?;
        if lifespan.is_some() {
            self.index(number, row).map_err(unindexable)?;
        }
        Ok(number)
    }

    pub(crate) fn is_full(&self, options: &Options) -> bool {
        self.table.meta.data_bytes >= options.table_bytes_max()
            || self.heap_bytes() >= options.table_heap_bytes_max()
    }

    fn heap_bytes(&self) -> usize {
        let indexes = self.indexes.iter().map(|(_, index)| index.heap_bytes());
        self.table.heap_bytes() + indexes.sum::<usize>()
    }

    /// Completes the table with its own indexes, and with `others`.
    pub(crate) fn finish(
        self,
        filter: &CompactionFilter,
        mut others: Vec<(IndexId, Sections)>,
    ) -> Result<Table> {
        for (id, index) in self.indexes {
            let unwritable =
                |reason| Error::Internal(format!("an index cannot be written: {reason}"));
            others.push((id, index.sections(&Some).map_err(unwritable)?));
        }
        self.table
            .finish(filter.keyspace, &filter.definition_bytes, others)
    }

    /// Adds the current row of `rows`. Returns its number, if it is one to index.
    fn add_current(&mut self, rows: &mut CompactionIterator<'_>) -> Result<Option<u32>> {
        let Some((head, kept)) = rows.head() else {
            return Ok(None);
        };
        let bytes = (head.key.len() + head.value_bytes) as u64;
        let is_indexed = kept == Kept::Live && Flags::from_bits(head.flags).is_data();
        let needs_value = kept == Kept::Tombstone || (is_indexed && !self.indexes.is_empty());
        let stored = (!needs_value).then(|| rows.rows.stored()).flatten();
        let copied = stored.map(|stored| self.table.copy(head, stored, is_indexed));
        let number = match copied.transpose()?.flatten() {
            Some(number) => number,
            None => self.add_unpacked(rows, is_indexed)?,
        };
        let meta = &mut self.table.meta;
        meta.history_rows += u64::from(matches!(kept, Kept::History | Kept::Dead));
        match kept {
            Kept::Live => {}
            Kept::History => meta.history_bytes += bytes,
            Kept::Dead => Arc::make_mut(&mut meta.dead).mark(number, bytes),
            Kept::Tombstone => meta.tombstone_bytes += bytes,
        }
        Ok(is_indexed.then_some(number))
    }

    fn add_unpacked(&mut self, rows: &mut CompactionIterator<'_>, is_indexed: bool) -> Result<u32> {
        let (definition, row) = (&rows.filter.definition, rows.unpack()?);
        let lifespan = is_indexed.then(|| definition.lifespan(row));
        let number = self.table.add(row, lifespan)?;
        let indexed = is_indexed.then(|| self.index(number, row));
        (indexed.transpose()).map_err(|reason| match rows.rows.place_in_table() {
            Some((table, row)) => table.corrupt_row(row, reason),
            None => Error::Internal(reason),
        })?;
        Ok(number)
    }

    fn index(&mut self, number: u32, row: Row<'_>) -> std::result::Result<(), String> {
        (self.indexes.iter_mut()).try_for_each(|(_, index)| index.add(number, row))
    }
}

/// What became of the rows of one table that is compacted.
struct RowMap {
    table: Arc<MappedTable>,
    first_row: u32,
    new_rows: Vec<Option<u32>>,
    /// The memory that merging its indexes takes for each byte of its rows.
    heap_per_byte: f64,
}

impl RowMap {
    fn new(input: &Table, first_row: u32, merged: &[Arc<dyn Index>]) -> Result<Self> {
        let mut map = Self {
            table: input.file.open()?,
            first_row,
            new_rows: Vec::new(),
            heap_per_byte: 0.0,
        };
        let heap_bytes = (merged.iter()).map(|index| index.merge_heap_bytes(&map.input()));
        map.heap_per_byte = heap_bytes.sum::<u64>() as f64 / input.meta.data_bytes.max(1) as f64;
        Ok(map)
    }

    fn input(&self) -> MergeInput<'_> {
        MergeInput {
            table: &self.table.table,
            first_row: self.first_row,
            new_rows: &self.new_rows,
        }
    }
}

/// Why a table of a compaction was not written.
pub(super) enum OutputError {
    /// An index of an input cannot be merged. The rows themselves may still be whole.
    Merge(String),
    Other(Error),
}

impl From<Error> for OutputError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// Writes the next table of a compaction of `inputs`, unless no row is left. If `merges_indexes`,
/// an index that all inputs have is merged from theirs; the others are built from the rows.
pub(super) fn write_next_table(
    rows: &mut CompactionIterator<'_>,
    inputs: &[Run],
    merges_indexes: bool,
    tables: &TableCache,
    options: &Options,
) -> std::result::Result<Option<Table>, OutputError> {
    if rows.head().is_none() {
        return Ok(None);
    }
    let inputs = || inputs.iter().flat_map(|run| run.0.iter());
    // The indexes of format 1 lack what today's hold, so its tables get theirs anew.
    let merges_indexes = merges_indexes && inputs().all(|table| table.meta.has_marked_older);
    let (merged, built): (Vec<_>, Vec<_>) = (rows.filter.definition.indexes().iter().cloned())
        .partition(|index| {
            merges_indexes && inputs().all(|table| table.meta.indexes.contains(&index.id()))
        });
    let mut builder = IndexedTableBuilder::create(tables, Pages::Huge, &built)?;
    let mut dead = DeadRows::default();
    inputs().for_each(|table| dead.add(&table.meta.dead.emptied()));
    builder.table.meta.dead = Arc::new(dead);

    let (mut maps, mut merge_heap_bytes) = (BTreeMap::new(), 0.0);
    // A table ends only between keys, so that a key's rows always move together.
    while let Some((head, _)) = rows.head() {
        let row_bytes = head.key.len() + head.value_bytes;
        if let Some(number) = builder.add_current(rows)? {
            let unlisted = || Error::Internal("a compacted row is not of an input".into());
            let (table, old) = rows.rows.place_in_table().ok_or_else(unlisted)?;
            let map = match maps.entry(table.id) {
                Entry::Occupied(map) => map.into_mut(),
                Entry::Vacant(place) => {
                    let input = inputs().find(|input| input.meta.file == table.id);
                    place.insert(RowMap::new(input.ok_or_else(unlisted)?, old, &merged)?)
                }
            };
            map.new_rows.resize((old - map.first_row) as usize, None);
            map.new_rows.push(Some(number));
            merge_heap_bytes += map.heap_per_byte * row_bytes as f64;
        }
        rows.advance()?;
        let is_index_full =
            merge_heap_bytes as usize + 2 * builder.heap_bytes() >= options.merge_heap_bytes_max();
        if rows.is_newest && (is_index_full || builder.is_full(options)) {
            break;
        }
    }
    let maps = Vec::from_iter(maps.values().map(RowMap::input));
    let sections = merged.iter().map(|index| {
        let sections = match maps.is_empty() {
            true => index.builder().sections(&Some),
            false => index.merge(&maps),
        };
        Ok((index.id(), sections.map_err(OutputError::Merge)?))
    });
    let sections = sections.collect::<std::result::Result<_, OutputError>>()?;
    Ok(Some(builder.finish(rows.filter, sections)?))
}

/// Writes the walk over one `memtable` to a table, unless no row is kept.
///
/// The table takes over the memtable's indexes. It goes without one that the memtable lacks or
/// that fails, since a flush that cannot end would stall every writer. A compaction then builds it.
pub(crate) fn write_memtable(
    rows: &mut CompactionIterator<'_>,
    memtable: &Memtable,
    tables: &TableCache,
) -> Result<Option<Table>> {
    if rows.head().is_none() {
        return Ok(None);
    }
    let mut builder = IndexedTableBuilder::create(tables, Pages::Small, &[])?;
    builder.table.inherit_from(rows.older);
    let mut new_numbers = vec![None; memtable.row_count() as usize];
    while rows.head().is_some() {
        let number = builder.add_current(rows)?;
        let slot =
            (rows.rows.number_in_memtable()).and_then(|old| new_numbers.get_mut(old as usize));
        *slot.ok_or_else(|| Error::Internal("a flushed row is not its memtable's".into()))? =
            number;
        rows.advance()?;
    }
    let renumber = |row: u32| new_numbers.get(row as usize).copied().flatten();
    let indexes = rows.filter.definition.indexes().iter().filter_map(|index| {
        let sections = memtable.with_index(index.id(), new_numbers.len() as u32, |builder| {
            builder.map(|builder| builder.sections(&renumber))
        })?;
        let log = |reason: &String| {
            tracing::error!(
                reason,
                "an index cannot be written; queries will scan its table"
            )
        };
        Some((index.id(), sections.inspect_err(log).ok()?))
    });
    builder.finish(rows.filter, indexes.collect()).map(Some)
}

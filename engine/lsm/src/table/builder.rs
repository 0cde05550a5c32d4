//! Writes one table file, and gathers what the manifest keeps of it.

use std::sync::Arc;

use lumbung_sstable::{Head, Row, Stored, TableWriter};
use roaring::RoaringBitmap;

use super::cache::TableCache;
use super::change_order;
use super::file::{DATA_ROWS, IDENTITY, TableFile};
use super::run::{Run, Table};
use crate::definition::Lifespan;
use crate::disk::{Appender, FileName, OpenFile, Pages};
use crate::entry::Flags;
use crate::error::Result;
use crate::ids::{KeyspaceId, Lsn};
use crate::index::{IndexId, Sections};
use crate::manifest::TableMeta;

const SAMPLES_MAX: usize = 32;
/// What the builder keeps for each row until the table is finished.
const ROW_HEAP_BYTES: usize = 32;

pub(crate) struct TableBuilder {
    writer: TableWriter<Appender>,
    may_inherit: bool,
    out: Arc<OpenFile>,
    file: Arc<TableFile>,
    pub(crate) meta: TableMeta,
    rows: usize,
    data_rows: RoaringBitmap,
    order: Vec<(Lsn, u32)>,
    sampler: Sampler,
}

impl TableBuilder {
    pub(crate) fn create(tables: &TableCache, pages: Pages) -> Result<Self> {
        let file = tables.allocate();
        let out = Arc::new(tables.dir().create(FileName::Table(file.id))?);
        Ok(Self {
            writer: TableWriter::new(Appender::new(out.clone(), pages)),
            may_inherit: !tables.erasing.is_locked(),
            out,
            meta: TableMeta {
                file: file.id,
                share: 1.0,
                has_marked_older: true,
                ..TableMeta::default()
            },
            file,
            rows: 0,
            data_rows: RoaringBitmap::new(),
            order: Vec::new(),
            sampler: Sampler::default(),
        })
    }

    /// Offers the dictionary of the newest of `runs` that has one. A table that cannot be read has none.
    pub(crate) fn inherit_from(&mut self, runs: &[Run]) {
        let dictionary = |run: &Run| run.0.first()?.file.open().ok()?.table.dictionary();
        if let Some(found) = runs
            .iter()
            .filter(|_| self.may_inherit)
            .find_map(dictionary)
        {
            self.writer.inherit(found);
        }
    }

    /// Adds a row and returns its number. A data row that is live has a `lifespan`.
    pub(crate) fn add(&mut self, row: Row<'_>, lifespan: Option<Lifespan>) -> Result<u32> {
        let number = (self.writer.add(row)).map_err(|cause| self.out.failed("write", cause))?;
        self.note(number, row.head(), lifespan.is_some());
        lifespan
            .into_iter()
            .for_each(|lifespan| self.sampler.offer(lifespan));
        Ok(number)
    }

    /// The same for a row that another table has `stored` so, unless its value must be unpacked.
    pub(crate) fn copy(
        &mut self,
        row: Head<'_>,
        stored: Stored<'_>,
        is_live_data: bool,
    ) -> Result<Option<u32>> {
        if !self.may_inherit || (is_live_data && self.sampler.is_due_after(data_bytes(row))) {
            return Ok(None);
        }
        let number =
            (self.writer.copy(row, stored)).map_err(|cause| self.out.failed("write", cause))?;
        Ok(number.inspect(|number| self.note(*number, row, is_live_data)))
    }

    fn note(&mut self, number: u32, row: Head<'_>, is_live_data: bool) {
        let (meta, bytes) = (&mut self.meta, data_bytes(row));
        if number == 0 {
            meta.first_key = row.key.into();
        }
        meta.data_bytes += bytes;
        meta.last_lsn = meta.last_lsn.max(Lsn(row.lsn));
        meta.last_time_micros = meta.last_time_micros.max(row.time_micros);
        if is_live_data {
            meta.data_rows += 1;
            self.data_rows.insert(number);
            self.sampler.seen_bytes += bytes;
        }
        if !Flags::from_bits(row.flags).auxiliary {
            self.order.push((Lsn(row.lsn), number));
        }
        self.rows += 1;
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.rows * ROW_HEAP_BYTES
    }

    /// Completes and syncs the file. Its name is durable only after a sync of the directory.
    /// Dropping the table before the manifest lists it makes the file garbage.
    pub(crate) fn finish(
        mut self,
        keyspace: KeyspaceId,
        definition: &[u8],
        indexes: Vec<(IndexId, Sections)>,
    ) -> Result<Table> {
        let identity = [
            &self.file.id.0.to_le_bytes()[..],
            &keyspace.0.to_le_bytes(),
            definition,
        ]
        .concat();
        let mut sections = vec![
            (IDENTITY, identity),
            (change_order::SECTION, change_order::encode(self.order)),
        ];
        if self.meta.data_rows < self.rows as u64 {
            let mut bytes = Vec::new();
            self.data_rows.optimize();
            (self.data_rows.serialize_into(&mut bytes))
                .map_err(|cause| self.out.failed("write", cause))?;
            sections.push((DATA_ROWS, bytes));
        }
        let (ids, index_sections): (_, Vec<_>) = indexes.into_iter().unzip();
        sections.extend(index_sections.into_iter().flatten());
        let last_key = self.writer.last_key().into();
        let (_, file_bytes) = self
            .writer
            .finish(&sections)
            .map_err(|cause| self.out.failed("write", cause))?;
        self.out.sync()?;
        let meta = Arc::new(TableMeta {
            file_bytes,
            last_key,
            indexes: ids,
            samples: self.sampler.samples,
            ..self.meta
        });
        let file = self.file;
        Ok(Table { meta, file })
    }
}

fn data_bytes(row: Head<'_>) -> u64 {
    (row.key.len() + row.value_bytes) as u64
}

/// Keeps the row at every so many bytes, and doubles that step whenever it has too many.
#[derive(Default)]
struct Sampler {
    samples: Vec<Lifespan>,
    seen_bytes: u64,
    doublings: u32,
}

impl Sampler {
    fn is_due_after(&self, bytes: u64) -> bool {
        (self.samples.len() as u64) << (8 + self.doublings) < self.seen_bytes + bytes
    }

    /// Takes the row that was last seen, if it is due.
    fn offer(&mut self, sample: Lifespan) {
        while self.is_due_after(0) {
            self.samples.push(sample);
            if self.samples.len() == SAMPLES_MAX {
                self.samples = self.samples.iter().step_by(2).copied().collect();
                self.doublings += 1;
            }
        }
    }
}

//! Writes one table file, and gathers what the manifest keeps of it.

use std::io::BufWriter;
use std::sync::Arc;

use lumbung_sstable::{Row, SectionName, TableWriter};
use lumbung_wal::File;

use super::{MappedTable, Table, TableFile, Tables, order};
use crate::disk::{Appender, FileName};
use crate::manifest::Sample;
use crate::{Flags, KeyspaceId, Lifetime, Lsn, Result, TableMeta};

/// The file's number, its keyspace and that keyspace's definition. With these a table can be
/// understood without the manifest, and cannot pass for another.
pub(crate) const IDENTITY: SectionName = *b"identity";
const WRITE_BYTES: usize = 256 << 10;
const SAMPLES_MAX: usize = 32;
/// What the builder keeps for each row until the table is finished.
const ROW_HEAP_BYTES: usize = 32;

pub(crate) struct TableBuilder {
    writer: TableWriter<BufWriter<Appender>>,
    appender: Appender,
    file: Arc<TableFile>,
    pub(crate) meta: TableMeta,
    rows: usize,
    order: Vec<(Lsn, u32)>,
    sampler: Sampler,
}

impl TableBuilder {
    pub(crate) fn create(tables: &Tables) -> Result<Self> {
        let file = tables.allocate();
        let appender = tables
            .dir()
            .create(FileName::Table(file.id))?
            .into_appender();
        Ok(Self {
            writer: TableWriter::new(BufWriter::with_capacity(WRITE_BYTES, appender.clone())),
            appender,
            meta: TableMeta {
                file: file.id,
                share: 1.0,
                ..TableMeta::default()
            },
            file,
            rows: 0,
            order: Vec::new(),
            sampler: Sampler::default(),
        })
    }

    /// Adds a row and returns its number. A data row that is its key's newest has a `lifetime`.
    pub(crate) fn add(&mut self, row: Row<'_>, lifetime: Option<Lifetime>) -> Result<u32> {
        let number = self
            .writer
            .add(row)
            .map_err(|cause| self.appender.failed(cause))?;
        let (meta, bytes) = (&mut self.meta, (row.key.len() + row.value.len()) as u64);
        if number == 0 {
            meta.first_key = row.key.into();
        }
        meta.data_bytes += bytes;
        meta.last_lsn = meta.last_lsn.max(Lsn(row.lsn));
        meta.last_time_micros = meta.last_time_micros.max(row.time_micros);
        if let Some(lifetime) = lifetime {
            meta.data_rows += 1;
            self.sampler.offer(
                Sample {
                    written_micros: row.time_micros,
                    lifetime,
                },
                bytes,
            );
        }
        if !Flags::of(row).auxiliary {
            self.order.push((Lsn(row.lsn), number));
        }
        self.rows += 1;
        Ok(number)
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.rows * ROW_HEAP_BYTES
    }

    /// Completes and syncs the file. Its name is durable only after a sync of the directory.
    /// Dropping the table before the manifest lists it makes the file garbage.
    pub(crate) fn finish(
        self,
        keyspace: KeyspaceId,
        definition: &[u8],
        index_sections: Vec<(SectionName, Vec<u8>)>,
    ) -> Result<Table> {
        let identity = [
            &self.file.id.0.to_le_bytes()[..],
            &keyspace.0.to_le_bytes(),
            definition,
        ]
        .concat();
        let mut sections = vec![
            (IDENTITY, identity),
            (order::SECTION, order::encode(self.order)),
        ];
        sections.extend(index_sections);
        let last_key = self.writer.last_key().into();
        let (_, file_bytes) = self
            .writer
            .finish(&sections)
            .map_err(|cause| self.appender.failed(cause))?;
        self.appender.file().sync()?;
        let meta = TableMeta {
            file_bytes,
            last_key,
            samples: self.sampler.samples,
            ..self.meta
        };
        Ok(Table {
            meta,
            file: self.file,
        })
    }
}

pub(super) fn check_identity(table: &MappedTable) -> Result<()> {
    let section = table
        .table
        .section(IDENTITY)
        .ok_or_else(|| table.corrupt(0, "the table has no identity"))?;
    if table.locate(section.read(0..8))? != table.id.0.to_le_bytes() {
        return Err(table.corrupt(section.offset(), "the file holds another table"));
    }
    Ok(())
}

/// Keeps the row at every so many bytes, and doubles that step whenever it has too many.
#[derive(Default)]
struct Sampler {
    samples: Vec<Sample>,
    seen_bytes: u64,
    doublings: u32,
}

impl Sampler {
    fn offer(&mut self, sample: Sample, bytes: u64) {
        self.seen_bytes += bytes;
        while (self.samples.len() as u64) << (8 + self.doublings) < self.seen_bytes {
            self.samples.push(sample);
            if self.samples.len() == SAMPLES_MAX {
                self.samples = self.samples.iter().step_by(2).copied().collect();
                self.doublings += 1;
            }
        }
    }
}

//! Keeps a restore's records in a temporary file, until the last edit has said which are in tables.

use std::io;

use lumbung_sstable::varint;

use crate::disk::{Dir, TemporaryFile};
use crate::error::{Error, Result};
use crate::wal::Record;

pub(super) struct Spool {
    dir: Dir,
    chunk_bytes_min: usize,
    /// Made only for a log that outgrows one chunk.
    file: Option<Box<dyn TemporaryFile>>,
    /// Where each chunk in the file ends.
    ends: Vec<u64>,
    last_chunk: Vec<u8>,
}

impl Spool {
    pub(super) fn new(dir: &Dir, chunk_bytes_min: usize) -> Self {
        Self {
            dir: dir.clone(),
            chunk_bytes_min,
            file: None,
            ends: Vec::new(),
            last_chunk: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, record: &Record<'_>) -> Result<()> {
        varint::put_bytes(&mut self.last_chunk, &record.bytes);
        match self.last_chunk.len() >= self.chunk_bytes_min {
            true => self.write_chunk().map_err(|cause| self.failed(cause)),
            false => Ok(()),
        }
    }

    fn write_chunk(&mut self) -> io::Result<()> {
        let file = match self.file.take() {
            Some(file) => file,
            None => self.dir.disk().create_temporary(&self.dir.root())?,
        };
        let start = self.ends.last().copied().unwrap_or(0);
        self.file.insert(file).write_at(start, &self.last_chunk)?;
        self.ends.push(start + self.last_chunk.len() as u64);
        self.last_chunk.clear();
        Ok(())
    }

    /// Gives the records to `visit` in order, until that fails.
    pub(super) fn for_each(&self, mut visit: impl FnMut(Record<'_>) -> Result<()>) -> Result<()> {
        let mut visit_all = |mut chunk: &[u8]| {
            while !chunk.is_empty() {
                let record = varint::take_bytes(&mut chunk).and_then(Record::decode);
                visit(record.ok_or_else(|| self.failed(io::ErrorKind::InvalidData.into()))?)?;
            }
            Ok(())
        };
        let (mut start, mut chunk) = (0, Vec::new());
        for (&end, file) in self.ends.iter().zip(self.file.iter().cycle()) {
            chunk.resize((end - start) as usize, 0);
            (file.read_at(start, &mut chunk)).map_err(|cause| self.failed(cause))?;
            visit_all(&chunk)?;
            start = end;
        }
        visit_all(&self.last_chunk)
    }

    fn failed(&self, cause: io::Error) -> Error {
        Error::io("use a temporary file in", &self.dir.root(), cause)
    }
}

//! Writes a table's file from its start, in aligned pieces of one size.

use std::io;
use std::sync::Arc;

use super::dir::OpenFile;

/// After each so many bytes the disk is set to work, while the rest is still being made.
const WRITEBACK_BYTES: u64 = Pages::Huge as u64;

/// The size of the writes, which is that of the pages in which Linux caches the file.
#[derive(Clone, Copy)]
pub(crate) enum Pages {
    /// For a table that a compaction will soon replace. A virtual machine gives its free huge pages
    /// back to its host, and then one costs ten times as much to fill as these do.
    Small = 256 << 10,
    /// Each can be mapped as one, which spares a read most of its TLB misses.
    Huge = 2 << 20,
}

pub(crate) struct Appender {
    file: Arc<OpenFile>,
    write_bytes: usize,
    offset: u64,
    buffer: Vec<u8>,
}

impl Appender {
    pub(crate) fn new(file: Arc<OpenFile>, pages: Pages) -> Self {
        Self {
            file,
            write_bytes: pages as usize,
            offset: 0,
            buffer: Vec::new(),
        }
    }
}

impl io::Write for Appender {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == self.write_bytes {
            self.flush()?;
            if self.offset.is_multiple_of(WRITEBACK_BYTES) {
                self.file.start_writeback();
            }
        }
        let (taken, _) = bytes.split_at(bytes.len().min(self.write_bytes - self.buffer.len()));
        self.buffer.extend_from_slice(taken);
        Ok(taken.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.file.write_at(self.offset, &self.buffer)?;
        self.offset += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}

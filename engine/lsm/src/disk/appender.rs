//! Writes a table's file from its start, in whole huge pages.

use std::io;
use std::sync::Arc;

use super::dir::OpenFile;

/// Linux caches an aligned write of this size as one huge page, and can then map it as one. That
/// spares a read of the table most of its TLB misses.
const WRITE_BYTES: usize = 2 << 20;

pub(crate) struct Appender {
    file: Arc<OpenFile>,
    offset: u64,
    buffer: Vec<u8>,
}

impl Appender {
    pub(crate) fn new(file: Arc<OpenFile>) -> Self {
        Self {
            file,
            offset: 0,
            buffer: Vec::new(),
        }
    }
}

impl io::Write for Appender {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == WRITE_BYTES {
            self.flush()?;
            // The disk is set to work while the rest is still being made.
            self.file.file.start_writeback();
        }
        let (taken, _) = bytes.split_at(bytes.len().min(WRITE_BYTES - self.buffer.len()));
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

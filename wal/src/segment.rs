//! A segment's file, and the buffer in front of it.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use crate::format::{HEADER_BYTES, Position, SegmentHeader, begin_frame, finish_frames};

/// A buffer that one large group has grown past this is not kept.
const BUFFER_BYTES_KEPT: usize = 1 << 20;

/// What the WAL needs of a segment's file.
pub trait File: Send + Sync {
    /// A failure. One failure is reported to every waiting and later writer.
    type Error: Clone + Send;

    /// Grows the file by `bytes`, which lie at its end, so that no write there can run out of space.
    fn allocate(&self, bytes: Range<u64>) -> Result<(), Self::Error>;

    /// Writes all of `bytes` at `offset`.
    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<(), Self::Error>;

    /// Returns once every finished write is on disk.
    fn sync(&self) -> Result<(), Self::Error>;
}

/// An empty segment whose header is on disk, and whose stated size is allocated.
pub struct Segment<F> {
    /// What the file's header says.
    pub header: SegmentHeader,
    /// The open file.
    pub file: Arc<F>,
}

/// The frames at a segment's end that have yet to be written.
pub(crate) struct Unwritten<F> {
    pub(crate) header: SegmentHeader,
    pub(crate) file: Arc<F>,
    offset: u32,
    pub(crate) frames: Vec<u8>,
}

impl<F: File> Unwritten<F> {
    pub(crate) fn new(Segment { header, file }: Segment<F>) -> Self {
        Self {
            header,
            file,
            offset: HEADER_BYTES,
            frames: Vec::new(),
        }
    }

    pub(crate) fn end(&self) -> Position {
        Position {
            segment: self.header.id,
            offset: self.offset + self.frames.len() as u32,
        }
    }

    pub(crate) fn push(&mut self, record: &[u8]) {
        begin_frame(self.end(), record, &mut self.frames);
    }

    /// Hands over the frames so far, and goes on behind them in `buffer`.
    pub(crate) fn take(&mut self, buffer: Vec<u8>) -> Self {
        let rest = Self {
            header: self.header,
            file: self.file.clone(),
            offset: self.end().offset,
            frames: buffer,
        };
        mem::replace(self, rest)
    }

    pub(crate) fn write(&mut self, synced: Position) -> Result<(), F::Error> {
        if self.frames.is_empty() {
            return Ok(());
        }
        finish_frames(&mut self.frames, self.header.salt, synced);
        self.file.write_at(self.offset.into(), &self.frames)?;
        self.offset = self.end().offset;
        self.frames.clear();
        self.frames.shrink_to(BUFFER_BYTES_KEPT);
        Ok(())
    }
}

//! Makes, recycles and removes the log's files.

use std::collections::BTreeSet;
use std::sync::Arc;

use lumbung_wal::{File, Segment, SegmentHeader, SegmentId};

use crate::disk::{Dir, FileName, OpenFile};
use crate::{Durability, LockMode, Options, Result};

/// The first segment is this part of a full one, so that a short-lived writer opens quickly.
const FIRST_SIZE_DIVISOR: u32 = 64;
const GROWTH_FACTOR: u32 = 4;
/// Larger writes make the page cache keep larger pages, and each sync then writes a whole one.
const ZEROS: [u8; 4096] = [0; 4096];

pub(crate) struct Segments {
    dir: Dir,
    salt: u64,
    /// Writing over blocks that exist spares each sync a journal commit. Only a durable log needs it.
    prewrite: bool,
    full_bytes: u32,
    next_bytes: u32,
    next_id: SegmentId,
    /// Full-size segments of this opening: those worth recycling.
    full: BTreeSet<SegmentId>,
    /// Files that the manifest no longer lists.
    retired: Vec<SegmentId>,
}

impl Segments {
    pub(crate) fn new(dir: Dir, options: &Options, salt: u64, next_id: SegmentId) -> Self {
        let full_bytes = options.segment_bytes();
        Self {
            dir,
            salt,
            prewrite: options.durability == Durability::Durable,
            full_bytes,
            next_bytes: (full_bytes / FIRST_SIZE_DIVISOR).max(1 << 10),
            next_id,
            full: BTreeSet::new(),
            retired: Vec::new(),
        }
    }

    /// A new segment, durable but not yet in the manifest.
    pub(crate) fn prepare(&mut self) -> Result<Segment<OpenFile>> {
        let header = SegmentHeader {
            id: self.next_id,
            size_bytes: self.next_bytes,
            salt: self.salt,
        };
        self.next_id = self.next_id.saturating_add(1);
        self.next_bytes = (self.next_bytes * GROWTH_FACTOR).min(self.full_bytes);
        let name = FileName::Segment(header.id);
        let file = match self.recycle(name)? {
            Some(file) => file,
            None => self.create(name, header.size_bytes.into())?,
        };
        file.write_at(0, &header.encode())?;
        file.sync()?;
        self.dir.sync()?;
        if header.size_bytes == self.full_bytes {
            self.full.insert(header.id);
        }
        Ok(Segment {
            header,
            file: Arc::new(file),
        })
    }

    fn recycle(&mut self, name: FileName) -> Result<Option<OpenFile>> {
        let Some(at) = self.retired.iter().position(|id| self.full.contains(id)) else {
            return Ok(None);
        };
        if !self.is_unread()? {
            return Ok(None);
        }
        let old = self.retired.swap_remove(at);
        self.full.remove(&old);
        self.dir.rename(FileName::Segment(old), name)?;
        self.dir.open(name).map(Some)
    }

    fn create(&self, name: FileName, size_bytes: u64) -> Result<OpenFile> {
        let file = self.dir.create(name)?;
        let first = if self.prewrite { 0 } else { size_bytes - 1 };
        for offset in (first..size_bytes).step_by(ZEROS.len()) {
            file.write_at(
                offset,
                ZEROS
                    .get(..(size_bytes - offset) as usize)
                    .unwrap_or(&ZEROS),
            )?;
        }
        Ok(file)
    }

    pub(crate) fn retire(&mut self, ids: impl IntoIterator<Item = SegmentId>) {
        self.retired.extend(ids);
    }

    /// Lets every file that exists now be removed once it is retired.
    pub(crate) fn stop_recycling(&mut self) {
        self.full.clear();
    }

    /// Removes the retired files that will not be recycled.
    pub(crate) fn collect(&mut self) -> Result<()> {
        if self.retired.iter().all(|id| self.full.contains(id)) || !self.is_unread()? {
            return Ok(());
        }
        let mut unwanted = self.retired.extract_if(.., |id| !self.full.contains(id));
        unwanted.try_for_each(|id| self.dir.remove(FileName::Segment(id)))
    }

    /// Whether no reader is in the log. One that comes later reads a manifest without the retired.
    fn is_unread(&self) -> Result<bool> {
        Ok(self
            .dir
            .try_lock(FileName::LogLock, LockMode::Exclusive)?
            .is_some())
    }
}

//! Makes, recycles and removes the WAL's files.

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Weak};

use lumbung_wal::{Segment, SegmentHeader, SegmentId};
use parking_lot::RwLock;

use crate::disk::{Dir, FileName, LockMode, OpenFile};
use crate::error::{Error, Result};
use crate::options::{Durability, Options};

/// The first segment is this part of a full one, so that a short-lived writer opens quickly.
const FIRST_SIZE_DIVISOR: u32 = 64;
const GROWTH_FACTOR: u32 = 4;
const SIZE_BYTES_MIN: u32 = 1 << 10;
/// A segment grows while no spare can be made, but its offsets have 32 bits.
const GROWN_BYTES_MAX: u64 = 3 << 30;

/// The segments of a WAL that is due for a flush. Any more were made while readers held some back.
const RECYCLABLE_MAX: usize = 16;

/// A point in the WAL, as a memtable remembers where its rows begin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WalMark {
    /// The bytes of all records before it, counted from the oldest that this opening has seen.
    pub(crate) total_bytes: u64,
    /// No later record lies in an earlier segment.
    pub(crate) segment: SegmentId,
}

/// Stores every record so far in a cluster's log.
pub(crate) type Ship = Arc<dyn Fn() -> Result<()> + Send + Sync>;

pub(crate) enum SegmentFile {
    /// `None` once it is closed, which cannot wait for the last handle of the store to be dropped.
    Local(RwLock<Option<OpenFile>>),
    /// A cluster's WAL is in its bucket. There is no file, and a group commit's sync is a put.
    Shipped(Ship),
}

impl SegmentFile {
    fn with(&self, call: impl FnOnce(&OpenFile) -> Result<()>) -> Result<()> {
        match self {
            Self::Local(file) => call(file.read().as_ref().ok_or(Error::Closed)?),
            Self::Shipped(_) => Ok(()),
        }
    }
}

impl lumbung_wal::File for SegmentFile {
    type Error = Error;

    fn allocate(&self, bytes: Range<u64>) -> Result<()> {
        self.with(|file| match bytes.end > GROWN_BYTES_MAX {
            true => Err(file.failed("grow", io::ErrorKind::FileTooLarge.into())),
            false => file.allocate(bytes),
        })
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.with(|file| file.write_at(offset, bytes))
    }

    fn sync(&self) -> Result<()> {
        if let Self::Shipped(ship) = self {
            return ship();
        }
        self.with(|file| {
            // Once the disk is at work, the check takes no time of its own.
            file.start_writeback();
            file.check_in_place()?;
            file.sync()
        })
    }
}

pub(crate) struct Segments {
    dir: Dir,
    salt: u64,
    /// Writing over blocks that exist spares each sync a journal commit. Only a durable WAL needs it.
    prewrite: bool,
    full_bytes: u32,
    next_bytes: u32,
    next_id: SegmentId,
    /// Full-size segments of this opening: those worth recycling.
    recyclable: BTreeSet<SegmentId>,
    /// Files that the manifest does not list.
    retired: BTreeSet<SegmentId>,
    /// The files that the WAL may still have open.
    open: Vec<Weak<SegmentFile>>,
    ship: Option<Ship>,
}

impl Segments {
    pub(crate) fn new(dir: Dir, options: &Options, salt: u64, next_id: SegmentId) -> Self {
        let full_bytes = options.segment_bytes();
        Self {
            dir,
            salt,
            prewrite: options.durability == Durability::Durable,
            full_bytes,
            next_bytes: (full_bytes / FIRST_SIZE_DIVISOR).max(SIZE_BYTES_MIN),
            next_id,
            recyclable: BTreeSet::new(),
            retired: BTreeSet::new(),
            open: Vec::new(),
            ship: None,
        }
    }

    /// Segments without files.
    pub(crate) fn shipped(dir: Dir, options: &Options, ship: Ship) -> Self {
        let local = Self::new(dir, options, 0, 1);
        Self {
            ship: Some(ship),
            next_bytes: local.full_bytes,
            ..local
        }
    }

    /// Makes the next segment as small as can be, for a disk that is full.
    pub(crate) fn shrink(&mut self) {
        self.next_bytes = SIZE_BYTES_MIN;
    }

    /// A new segment, durable but not yet in the manifest.
    pub(crate) fn prepare(&mut self) -> Result<Segment<SegmentFile>> {
        let header = SegmentHeader {
            id: self.next_id,
            size_bytes: self.next_bytes,
            salt: self.salt,
        };
        self.next_id = self.next_id.saturating_add(1);
        if let Some(ship) = self.ship.clone() {
            let file = Arc::new(SegmentFile::Shipped(ship));
            return Ok(Segment { header, file });
        }
        let file = self.make(header).inspect_err(|_| {
            if self.dir.remove(FileName::Segment(header.id)).is_err() {
                self.retired.insert(header.id);
            }
        })?;
        self.next_bytes = (self.next_bytes * GROWTH_FACTOR).min(self.full_bytes);
        if header.size_bytes == self.full_bytes {
            self.recyclable.insert(header.id);
        }
        let file = Arc::new(SegmentFile::Local(RwLock::new(Some(file))));
        self.open.retain(|file| file.strong_count() > 0);
        self.open.push(Arc::downgrade(&file));
        Ok(Segment { header, file })
    }

    fn make(&mut self, header: SegmentHeader) -> Result<OpenFile> {
        let name = FileName::Segment(header.id);
        let file = if self.recycle_as(name)? {
            self.dir.open(name)?
        } else {
            let (file, bytes) = (self.dir.create(name)?, 0..header.size_bytes.into());
            match self.prewrite {
                true => file.write_zeros(bytes)?,
                false => file.allocate(bytes)?,
            }
            file
        };
        file.write_at(0, &header.encode())?;
        file.sync()?;
        self.dir.sync().map(|()| file)
    }

    /// Gives a retired file this name, if there is one that can have it now.
    fn recycle_as(&mut self, name: FileName) -> Result<bool> {
        let old = (self.unread(&self.retired & &self.recyclable)?).next();
        let Some(old) = old.transpose()? else {
            return Ok(false);
        };
        self.recyclable.remove(&old);
        match self.dir.rename(FileName::Segment(old), name) {
            Err(error) if error.is_busy() => Ok(false),
            renamed => renamed.map(|()| self.retired.remove(&old)),
        }
    }

    /// Closes the WAL's files. Nothing more can be written to them.
    pub(crate) fn close_files(&mut self) {
        for file in self.open.drain(..).filter_map(|file| file.upgrade()) {
            if let SegmentFile::Local(file) = &*file {
                *file.write() = None;
            }
        }
    }

    pub(crate) fn retire(&mut self, ids: impl IntoIterator<Item = SegmentId>) {
        if self.ship.is_none() {
            self.retired.extend(ids);
        }
    }

    /// Lets every file that exists now be removed once it is retired.
    pub(crate) fn stop_recycling(&mut self) {
        self.recyclable.clear();
    }

    /// Removes the retired files that will not be recycled.
    pub(crate) fn collect(&mut self) -> Result<()> {
        let surplus = self.recyclable.len().saturating_sub(RECYCLABLE_MAX);
        for id in (&self.retired & &self.recyclable).into_iter().take(surplus) {
            self.recyclable.remove(&id);
        }
        for unread in self.unread(&self.retired - &self.recyclable)? {
            let id = unread?;
            if self.dir.remove_unless_busy(FileName::Segment(id))? {
                self.retired.remove(&id);
            }
        }
        Ok(())
    }

    /// Those of `retired` that no reader holds. A reader that comes later reads a manifest without them.
    fn unread(
        &self,
        mut retired: BTreeSet<SegmentId>,
    ) -> Result<impl Iterator<Item = Result<SegmentId>> + use<>> {
        let dir = self.dir.clone();
        let lock = move |name| dir.try_lock(name, LockMode::Exclusive);
        if !retired.is_empty() && lock(FileName::WalLock)?.is_none() {
            retired.clear();
        }
        Ok(retired
            .into_iter()
            .filter_map(move |id| match lock(FileName::Segment(id)) {
                Ok(lock) => lock.map(|_| Ok(id)),
                Err(Error::Io { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => {
                    Some(Ok(id))
                }
                Err(error) => Some(Err(error)),
            }))
    }
}

//! A store's directory: the names of its files, and disk calls whose errors say where.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use bytes::Bytes;
use lumbung_wal::SegmentId;

use super::seam::{Disk, DiskFile, Lock, LockMode, write_zeros};
use crate::error::{Error, Result};
use crate::ids::FileId;

/// The writer holds a reader's lock only for the instant in which it tests it.
const LOCK_RETRY: Duration = Duration::from_millis(1);

/// Every file that a store can hold. No name comes from a user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FileName {
    Manifest,
    /// The next manifest, until it is renamed into place.
    NewManifest,
    /// Locked by the one writer.
    WriterLock,
    /// Shared by readers until they have locked the segments that they read.
    WalLock,
    /// Shared by readers while they use the tables of one generation.
    Pin(u64),
    /// Space that is set aside for deleting on a full disk.
    Reserve,
    Segment(SegmentId),
    /// A segment as a recovery found it, with a torn write that it dropped. Only an operator removes it.
    Torn(SegmentId),
    Table(FileId),
    /// A table that a replica is fetching, until it is renamed into place.
    Download(FileId),
}

impl FileName {
    pub(crate) fn parse(name: &str) -> Option<Self> {
        let parsed = match name.split_once('.') {
            None if name == "RESERVE" => Self::Reserve,
            None => Self::Manifest,
            Some((_, "new")) => Self::NewManifest,
            Some(("writer", _)) => Self::WriterLock,
            Some(("log", _)) => Self::WalLock,
            Some((number, "pin")) => Self::Pin(number.parse().ok()?),
            Some((number, "log")) => Self::Segment(number.parse().ok()?),
            Some((number, "torn")) => Self::Torn(number.parse().ok()?),
            Some((number, "part")) => Self::Download(FileId(number.parse().ok()?)),
            Some((number, _)) => Self::Table(FileId(number.parse().ok()?)),
        };
        (parsed.to_string() == name).then_some(parsed)
    }

    pub(crate) fn table(&self) -> Option<FileId> {
        if let Self::Table(id) = self {
            Some(*id)
        } else {
            None
        }
    }

    pub(crate) fn pin(&self) -> Option<u64> {
        if let Self::Pin(generation) = self {
            Some(*generation)
        } else {
            None
        }
    }

    pub(crate) fn segment(&self) -> Option<SegmentId> {
        if let Self::Segment(id) = self {
            Some(*id)
        } else {
            None
        }
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Manifest => write!(formatter, "MANIFEST"),
            Self::NewManifest => write!(formatter, "MANIFEST.new"),
            Self::WriterLock => write!(formatter, "writer.lock"),
            Self::WalLock => write!(formatter, "log.lock"),
            Self::Pin(generation) => write!(formatter, "{generation:08}.pin"),
            Self::Segment(id) => write!(formatter, "{id:08}.log"),
            Self::Torn(id) => write!(formatter, "{id:08}.torn"),
            Self::Reserve => write!(formatter, "RESERVE"),
            Self::Table(id) => write!(formatter, "{:08}.table", id.0),
            Self::Download(id) => write!(formatter, "{:08}.part", id.0),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Dir {
    disk: Arc<dyn Disk>,
    root: Arc<Path>,
}

fn failed(operation: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::io(operation, path, cause)
}

impl Dir {
    pub(crate) fn new(disk: Arc<dyn Disk>, root: &Path) -> Result<Self> {
        let root = disk.resolve(root).map_err(failed("resolve", root))?;
        Ok(Self {
            disk,
            root: root.into(),
        })
    }

    pub(crate) fn disk(&self) -> &dyn Disk {
        &*self.disk
    }

    pub(crate) fn root(&self) -> PathBuf {
        self.root.to_path_buf()
    }

    pub(crate) fn path(&self, name: FileName) -> PathBuf {
        self.root.join(name.to_string())
    }

    /// Durably makes the directory, and any parent that is missing.
    pub(crate) fn create_root(&self) -> Result<()> {
        self.create_dir(&self.root)?;
        // One that exists may come from a process that died before these syncs.
        let mut parents = self.root.ancestors().skip(1);
        parents.try_for_each(|parent| self.sync_if_possible(parent))
    }

    /// Makes the directory of a new copy of a store, which must be missing or empty.
    pub(crate) fn claim_empty(&self) -> Result<()> {
        if !self.list_all()?.is_empty() {
            return Err(Error::NotEmpty(self.root()));
        }
        self.create_root()?;
        // Fails if another copy has begun here since the listing.
        self.create(FileName::WriterLock).map(drop)
    }

    fn create_dir(&self, path: &Path) -> Result<()> {
        let Some(parent) = path.parent() else {
            return Ok(());
        };
        let mut created = self.disk.create_dir(path);
        if created
            .as_ref()
            .is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
        {
            self.create_dir(parent)?;
            created = self.disk.create_dir(path);
        }
        match created {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            created => created.map_err(failed("create", path)),
        }
    }

    /// Syncs a directory that may be another user's, or on a file system that cannot be written.
    #[track_caller]
    fn sync_if_possible(&self, path: &Path) -> Result<()> {
        use io::ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem};
        match self.disk.sync_dir(path) {
            Err(error)
                if [PermissionDenied, ReadOnlyFilesystem, InvalidInput].contains(&error.kind()) =>
            {
                Ok(())
            }
            synced => synced.map_err(failed("sync", path)),
        }
    }

    /// Every name in the directory, the store's or not. A missing directory has none.
    fn list_all(&self) -> Result<Vec<String>> {
        match self.disk.list(&self.root) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            listed => listed.map_err(failed("list", &self.root)),
        }
    }

    /// The store's files, in order.
    pub(crate) fn list(&self) -> Result<Vec<FileName>> {
        let mut names: Vec<_> = self
            .list_all()?
            .iter()
            .filter_map(|name| FileName::parse(name))
            .collect();
        names.sort();
        Ok(names)
    }

    #[track_caller]
    pub(crate) fn sync(&self) -> Result<()> {
        self.disk
            .sync_dir(&self.root)
            .map_err(failed("sync", &self.root))
    }

    pub(crate) fn create(&self, name: FileName) -> Result<OpenFile> {
        let path = self.path(name);
        let file = self.disk.create(&path).map_err(failed("create", &path))?;
        Ok(OpenFile { file, path })
    }

    /// Makes an empty file, unless it is there.
    pub(crate) fn touch(&self, name: FileName) -> Result<()> {
        match self.create(name) {
            Err(Error::Io { cause, .. }) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            created => created.map(drop),
        }
    }

    pub(crate) fn open(&self, name: FileName) -> Result<OpenFile> {
        let path = self.path(name);
        let file = self.disk.open(&path).map_err(failed("open", &path))?;
        Ok(OpenFile { file, path })
    }

    pub(crate) fn read(&self, name: FileName) -> Result<Vec<u8>> {
        self.needed("read", name, |path| self.disk.read(path))
    }

    pub(crate) fn map(&self, name: FileName) -> Result<Bytes> {
        self.needed("map", name, |path| self.disk.map(path))
    }

    pub(crate) fn map_scattered(&self, name: FileName) -> Result<Bytes> {
        self.needed("map", name, |path| self.disk.map_scattered(path))
    }

    #[track_caller]
    pub(crate) fn sync_file(&self, name: FileName) -> Result<()> {
        let synced = self.disk.sync_file(&self.path(name));
        self.needed("sync", name, |_| synced)
    }

    /// Makes a call on a file that the store cannot do without.
    fn needed<T>(
        &self,
        operation: &'static str,
        name: FileName,
        call: impl FnOnce(&Path) -> io::Result<T>,
    ) -> Result<T> {
        let path = self.path(name);
        call(&path).map_err(|cause| Error::needed_file(operation, &path, cause))
    }

    pub(crate) fn missing(&self, name: FileName) -> Error {
        Error::needed_file("find", &self.path(name), io::ErrorKind::NotFound.into())
    }

    pub(crate) fn rename(&self, from: FileName, to: FileName) -> Result<()> {
        let from = self.path(from);
        self.disk
            .rename(&from, &self.path(to))
            .map_err(failed("rename", &from))
    }

    /// Gives a file that no longer changes a second name, if the file system allows that.
    pub(crate) fn try_link(&self, name: FileName, to: &Path) -> bool {
        self.disk.hard_link(&self.path(name), to).is_ok()
    }

    /// Makes a file with these bytes. Its name is durable only after a sync of the directory.
    #[track_caller]
    pub(crate) fn write_synced(&self, name: FileName, bytes: &[u8]) -> Result<()> {
        let file = self.create(name)?;
        file.write_at(0, bytes)?;
        file.sync()
    }

    /// Removes a file, if it is there.
    pub(crate) fn remove(&self, name: FileName) -> Result<()> {
        let path = self.path(name);
        match self.disk.remove(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(failed("remove", &path)),
        }
    }

    /// Like [`Dir::remove`], but returns false if the file cannot go while someone uses it.
    pub(crate) fn remove_unless_busy(&self, name: FileName) -> Result<bool> {
        match self.remove(name) {
            Err(error) if error.is_busy() => Ok(false),
            removed => removed.map(|()| true),
        }
    }

    /// Keeps out any other process that would change files here.
    pub(crate) fn lock_for_writing(&self) -> Result<Lock> {
        self.touch(FileName::WriterLock)?;
        let lock = self.try_lock(FileName::WriterLock, LockMode::Exclusive)?;
        lock.ok_or_else(|| Error::Locked(self.root()))
    }

    pub(crate) fn try_lock(&self, name: FileName, mode: LockMode) -> Result<Option<Lock>> {
        let path = self.path(name);
        self.disk
            .try_lock(&path, mode)
            .map_err(failed("lock", &path))
    }

    /// Takes a reader's locks, and under them calls `read_manifest`. No file that it lists can go.
    pub(crate) fn lock_for_reading<T>(
        &self,
        mut read_manifest: impl FnMut() -> T,
    ) -> Result<(ReaderLocks, T)> {
        let is_pin = |name: &FileName| name.pin().is_some();
        loop {
            let wal = self.share_newest(|name| *name == FileName::WalLock)?;
            let (name, pin) = self.share_newest(is_pin)?.unzip();
            let manifest = read_manifest();
            // A pin keeps no table that was made after the next pin.
            if self.list()?.into_iter().rfind(is_pin) == name {
                let wal = Vec::from_iter(wal.map(|(_, lock)| lock));
                return Ok((ReaderLocks { wal, pin }, manifest));
            }
        }
    }

    /// Shares the lock on the newest file of a kind. There is none only if no writer has opened the store.
    fn share_newest(
        &self,
        is_kind: impl Fn(&FileName) -> bool,
    ) -> Result<Option<(FileName, Lock)>> {
        loop {
            let Some(name) = self.list()?.into_iter().rfind(&is_kind) else {
                return Ok(None);
            };
            let attempt = self.try_lock(name, LockMode::Shared);
            // Once a newer one is there the writer may remove this, and a lock on it holds nothing back.
            if self.list()?.into_iter().rfind(&is_kind) == Some(name)
                && let Some(lock) = attempt?
            {
                return Ok(Some((name, lock)));
            }
            std::thread::sleep(LOCK_RETRY);
        }
    }
}

/// What keeps a writer from taking files away under a reader.
pub(crate) struct ReaderLocks {
    /// The lock on the whole WAL, or on single segments. These are neither recycled nor removed.
    pub(crate) wal: Vec<Lock>,
    /// No table of the manifest that was read is removed.
    pub(crate) pin: Option<Lock>,
}

impl ReaderLocks {
    /// Trades the lock on the whole WAL for locks on `segments`, so that the writer can recycle
    /// the others however long the reader takes. If one cannot be locked, the whole WAL stays so.
    pub(crate) fn keep_only(&mut self, dir: &Dir, segments: impl Iterator<Item = SegmentId>) {
        let share = |id| dir.try_lock(FileName::Segment(id), LockMode::Shared).ok()?;
        if let Some(locks) = segments.map(share).collect() {
            self.wal = locks;
        }
    }
}

/// A file that is open for writing, and knows its path.
pub(crate) struct OpenFile {
    pub(super) file: Box<dyn DiskFile>,
    path: PathBuf,
}

impl OpenFile {
    pub(crate) fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        (self.file.write_at(offset, bytes)).map_err(failed("write", &self.path))
    }

    pub(crate) fn write_zeros(&self, bytes: Range<u64>) -> Result<()> {
        write_zeros(&*self.file, bytes).map_err(failed("write", &self.path))
    }

    pub(crate) fn allocate(&self, bytes: Range<u64>) -> Result<()> {
        (self.file.allocate(bytes)).map_err(failed("make room in", &self.path))
    }

    pub(crate) fn truncate(&self, bytes: u64) -> Result<()> {
        (self.file.truncate(bytes)).map_err(failed("cut", &self.path))
    }

    pub(crate) fn start_writeback(&self) {
        self.file.start_writeback();
    }

    #[track_caller]
    pub(crate) fn sync(&self) -> Result<()> {
        self.file.sync().map_err(failed("sync", &self.path))
    }

    /// Fails if the file has been removed: writes to it would still succeed, and all be lost. If
    /// the system cannot tell, it is taken to be there.
    pub(crate) fn check_in_place(&self) -> Result<()> {
        match self.file.is_at(&self.path) {
            Ok(false) => Err(Error::Removed(self.path.clone())),
            Ok(true) | Err(_) => Ok(()),
        }
    }

    pub(crate) fn failed(&self, operation: &'static str, cause: io::Error) -> Error {
        Error::io(operation, &self.path, cause)
    }
}

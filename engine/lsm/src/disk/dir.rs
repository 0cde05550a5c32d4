//! A store's directory: the names of its files, and disk calls whose errors say where.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use bytes::Bytes;
use lumbung_wal::SegmentId;

use super::{Disk, DiskFile, Lock, LockMode};
use crate::{Error, FileId, Result};

/// Every file that a store can hold. No name comes from a user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FileName {
    Manifest,
    /// The next manifest, until it is renamed into place.
    NewManifest,
    /// Locked by the one writer.
    WriterLock,
    /// Shared by readers while they read the log.
    LogLock,
    /// Shared by readers while they use the tables of one generation.
    Pin(u64),
    Segment(SegmentId),
    Table(FileId),
}

impl FileName {
    pub(crate) fn parse(name: &str) -> Option<Self> {
        let parsed = match name.split_once('.') {
            None => Self::Manifest,
            Some((_, "new")) => Self::NewManifest,
            Some(("writer", _)) => Self::WriterLock,
            Some(("log", _)) => Self::LogLock,
            Some((number, "pin")) => Self::Pin(number.parse().ok()?),
            Some((number, "log")) => Self::Segment(number.parse().ok()?),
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
            Self::LogLock => write!(formatter, "log.lock"),
            Self::Pin(generation) => write!(formatter, "{generation:08}.pin"),
            Self::Segment(id) => write!(formatter, "{id:08}.log"),
            Self::Table(id) => write!(formatter, "{:08}.table", id.0),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Dir {
    disk: Arc<dyn Disk>,
    root: Arc<Path>,
}

fn failed(operation: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Io {
        operation,
        path: path.to_owned(),
        cause: Arc::new(cause),
    }
}

impl Dir {
    pub(crate) fn new(disk: Arc<dyn Disk>, root: &Path) -> Result<Self> {
        // Absolute, so that a later change of the working directory does not move the store.
        let root = std::path::absolute(root).map_err(failed("resolve", root))?;
        Ok(Self {
            disk,
            root: root.into(),
        })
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
    pub(crate) fn sync_if_possible(&self, path: &Path) -> Result<()> {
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
    pub(crate) fn list_all(&self) -> Result<Vec<String>> {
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

    /// Makes an empty file to lock, unless it is there.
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
        call(&path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => self.missing(name),
            _ => failed(operation, &path)(error),
        })
    }

    pub(crate) fn missing(&self, name: FileName) -> Error {
        Error::corrupt(self.path(name), 0, "the file is missing")
    }

    pub(crate) fn rename(&self, from: FileName, to: FileName) -> Result<()> {
        let from = self.path(from);
        self.disk
            .rename(&from, &self.path(to))
            .map_err(failed("rename", &from))
    }

    pub(crate) fn hard_link(&self, name: FileName, into: &Self) -> Result<()> {
        let to = into.path(name);
        self.disk
            .hard_link(&self.path(name), &to)
            .map_err(failed("link", &to))
    }

    /// Removes a file, if it is there.
    pub(crate) fn remove(&self, name: FileName) -> Result<()> {
        let path = self.path(name);
        match self.disk.remove(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(failed("remove", &path)),
        }
    }

    pub(crate) fn try_lock(&self, name: FileName, mode: LockMode) -> Result<Option<Lock>> {
        let path = self.path(name);
        self.disk
            .try_lock(&path, mode)
            .map_err(failed("lock", &path))
    }
}

/// A file that is open for writing, and knows its path.
pub(crate) struct OpenFile {
    file: Box<dyn DiskFile>,
    path: PathBuf,
}

impl lumbung_wal::File for OpenFile {
    type Error = Error;

    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file
            .write_at(offset, bytes)
            .map_err(failed("write", &self.path))
    }

    #[track_caller]
    fn sync(&self) -> Result<()> {
        self.file.sync().map_err(failed("sync", &self.path))
    }
}

impl OpenFile {
    pub(crate) fn into_appender(self) -> Appender {
        Appender {
            file: Arc::new(self),
            offset: 0,
        }
    }
}

/// The disk is set to work after each so many bytes, while the rest is still being made.
const WRITEBACK_BYTES: u64 = 2 << 20;

/// Writes a file from its start.
#[derive(Clone)]
pub(crate) struct Appender {
    file: Arc<OpenFile>,
    offset: u64,
}

impl Appender {
    pub(crate) fn file(&self) -> &OpenFile {
        &self.file
    }

    /// Names the file in an error from a write.
    pub(crate) fn failed(&self, cause: io::Error) -> Error {
        failed("write", &self.file.path)(cause)
    }
}

impl io::Write for Appender {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.file.write_at(self.offset, bytes)?;
        let start = self.offset;
        self.offset += bytes.len() as u64;
        if self.offset / WRITEBACK_BYTES > start / WRITEBACK_BYTES {
            self.file.file.start_writeback();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

//! The disk seam: everything that the engine asks of a file system.

use std::fmt::Debug;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::Bytes;

/// A file system.
///
/// A file's bytes are durable once the file is synced, and its name once its directory is.
/// A file that is open or locked may be impossible to remove, rename or replace, and a mapped one to
/// remove. Such a call fails with `ResourceBusy`.
///
/// Each sync knows the line that asked for it, so that a test can leave out one at a time.
pub trait Disk: Debug + Send + Sync {
    /// A name for a directory that no later change of the working directory can move.
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        std::path::absolute(path)
    }

    /// Makes one directory that only its owner may enter. Fails if it exists or its parent does not.
    fn create_dir(&self, path: &Path) -> io::Result<()>;

    /// The names in a directory.
    fn list(&self, path: &Path) -> io::Result<Vec<String>>;

    /// Makes a directory's names durable.
    #[track_caller]
    fn sync_dir(&self, path: &Path) -> io::Result<()>;

    /// Makes a file that only its owner may read. Fails if it exists.
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>>;

    /// Makes a file that is gone once it is dropped or the process ends. It lies on the file system
    /// of `dir`, or among the system's temporary files if that may not be written.
    fn create_temporary(&self, dir: &Path) -> io::Result<Box<dyn TemporaryFile>>;

    /// Opens a file to write over its bytes.
    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>>;

    /// Copies a file's bytes. Another process may be writing them.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// Maps a file that will never change again. The map holds no file descriptor.
    fn map(&self, path: &Path) -> io::Result<Bytes>;

    /// Like [`map`](Self::map), but a page that is not cached is read without its neighbours.
    fn map_scattered(&self, path: &Path) -> io::Result<Bytes> {
        self.map(path)
    }

    /// Makes durable the bytes that someone else wrote to a file.
    #[track_caller]
    fn sync_file(&self, path: &Path) -> io::Result<()>;

    /// Renames a file, atomically replacing any at `to`.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Gives a file a second name. Fails if `to` exists.
    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file's name.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Locks an existing file, or returns `None` at once if a lock is in the way. It hinders no read or write.
    fn try_lock(&self, path: &Path, mode: LockMode) -> io::Result<Option<Lock>>;
}

/// A file that is open for writing.
pub trait DiskFile: Send + Sync {
    /// Writes all of `bytes` at `offset`, growing the file if need be.
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;

    /// Gives `bytes` their space on disk, growing the file if need be, so that no write there can
    /// find the disk full. They must hold nothing that is still needed.
    fn allocate(&self, bytes: Range<u64>) -> io::Result<()> {
        write_zeros(self, bytes)
    }

    /// Cuts the file to `bytes`, which frees the space of the rest.
    fn truncate(&self, bytes: u64) -> io::Result<()>;

    /// False if the file has been removed from `path`, or another has taken its place.
    fn is_at(&self, path: &Path) -> io::Result<bool>;

    /// Hints that a [`sync`](Self::sync) will follow, which then has less to wait for. It promises nothing.
    fn start_writeback(&self) {}

    /// Makes the file's bytes and length durable.
    #[track_caller]
    fn sync(&self) -> io::Result<()>;
}

/// A file that is never synced, and that no one else can open.
pub trait TemporaryFile: Send + Sync {
    /// Writes all of `bytes` at `offset`, growing the file if need be.
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;

    /// Fills `bytes` from `offset` on.
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()>;
}

/// Fills `bytes` of a file with zeros.
pub(super) fn write_zeros(file: &(impl DiskFile + ?Sized), bytes: Range<u64>) -> io::Result<()> {
    // Larger writes make the page cache keep larger pages, and each sync then writes a whole one.
    const ZEROS: [u8; 4096] = [0; 4096];
    bytes.clone().step_by(ZEROS.len()).try_for_each(|offset| {
        let length = (bytes.end - offset).min(ZEROS.len() as u64);
        file.write_at(offset, ZEROS.split_at(length as usize).0)
    })
}

/// Who else may hold a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockMode {
    /// Other sharers.
    Shared,
    /// No one.
    Exclusive,
}

/// A lock on a file, held until this is dropped or the process ends.
pub type Lock = Box<dyn Send + Sync>;

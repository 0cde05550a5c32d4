//! The real file system. Only this and the platform's module touch `std::fs`.

#![expect(clippy::disallowed_methods, reason = "this is the seam")]

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use bytes::Bytes;
use memmap2::Mmap;

use super::seam::{Disk, DiskFile, Lock, LockMode, TemporaryFile};
#[cfg(unix)]
use super::unix as platform;
#[cfg(windows)]
use super::windows as platform;

/// The operating system's file system.
#[derive(Debug)]
pub struct SystemDisk;

impl Disk for SystemDisk {
    fn create_dir(&self, path: &Path) -> io::Result<()> {
        platform::create_dir(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        fs::read_dir(path)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        platform::sync_dir(path)
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(platform::create(path)?))
    }

    fn create_temporary(&self, dir: &Path) -> io::Result<Box<dyn TemporaryFile>> {
        use io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
        let file = match tempfile::tempfile_in(dir) {
            Err(error) if matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem) => {
                tempfile::tempfile()
            }
            file => file,
        };
        Ok(Box::new(file?))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(platform::open_to_write(path)?))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        platform::open_to_read(path)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn map(&self, path: &Path) -> io::Result<Bytes> {
        map_table(path).map(Bytes::from_owner)
    }

    #[cfg(unix)]
    fn map_scattered(&self, path: &Path) -> io::Result<Bytes> {
        let map = map_table(path)?;
        map.advise(memmap2::Advice::Random)?;
        Ok(Bytes::from_owner(map))
    }

    fn sync_file(&self, path: &Path) -> io::Result<()> {
        match platform::sync_file(path) {
            // A file system that cannot be written has nothing to sync.
            Err(error) if error.kind() == io::ErrorKind::ReadOnlyFilesystem => Ok(()),
            result => result,
        }
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        platform::rename(from, to)
    }

    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::hard_link(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        platform::remove(path)
    }

    fn try_lock(&self, path: &Path, mode: LockMode) -> io::Result<Option<Lock>> {
        platform::try_lock(path, mode)
    }
}

fn map_table(path: &Path) -> io::Result<Mmap> {
    // SAFETY: only tables are mapped. A table is complete before anything reads it, and is
    // never written or cut afterwards; removing its name leaves the map valid.
    unsafe { Mmap::map(&platform::open_to_read(path)?) }
}

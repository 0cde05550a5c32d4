//! The calls of the real file system that are particular to Unix.

#![expect(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "this is the seam"
)]

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use super::seam::{DiskFile, Lock, LockMode, TemporaryFile};

pub(super) fn create_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)
}

pub(super) fn sync_dir(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

pub(super) fn create(path: &Path) -> io::Result<File> {
    File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)
}

pub(super) fn open_to_write(path: &Path) -> io::Result<File> {
    File::options().write(true).open(path)
}

pub(super) fn open_to_read(path: &Path) -> io::Result<File> {
    File::open(path)
}

pub(super) fn sync_file(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_data()
}

pub(super) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}

pub(super) fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
}

pub(super) fn try_lock(path: &Path, mode: LockMode) -> io::Result<Option<Lock>> {
    let file = File::open(path)?;
    let attempt = match mode {
        LockMode::Shared => file.try_lock_shared(),
        LockMode::Exclusive => file.try_lock(),
    };
    match attempt {
        Ok(()) => Ok(Some(Box::new(Locked(file)))),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Compares inodes without asking for their times. Once someone has seen a file's times, Linux
/// gives its next write a fresh one, and the next sync may then have to write the inode as well.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn is_surely_at(file: &File, path: &Path) -> bool {
    use std::ffi::{CStr, CString};
    use std::os::fd::AsRawFd;
    use std::os::unix::ffi::OsStrExt;
    let inode = |descriptor, path: &CStr, flags| {
        // SAFETY: `statx` is all numbers, so zeros are valid. The call reads a C string, and writes
        // only to `found`; both outlive it.
        let (status, found) = unsafe {
            let mut found: libc::statx = std::mem::zeroed();
            let status = libc::statx(
                descriptor,
                path.as_ptr(),
                flags,
                libc::STATX_INO,
                &raw mut found,
            );
            (status, found)
        };
        (status == 0 && found.stx_mask & libc::STATX_INO != 0).then_some((
            found.stx_dev_major,
            found.stx_dev_minor,
            found.stx_ino,
        ))
    };
    let named = CString::new(path.as_os_str().as_bytes()).ok();
    let named = named.and_then(|path| inode(libc::AT_FDCWD, &path, 0));
    named.is_some() && named == inode(file.as_raw_fd(), c"", libc::AT_EMPTY_PATH)
}

impl DiskFile for File {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    #[cfg(target_os = "linux")]
    fn allocate(&self, bytes: std::ops::Range<u64>) -> io::Result<()> {
        use std::os::fd::AsRawFd;
        let (offset, length) = (bytes.start as _, (bytes.end - bytes.start) as _);
        loop {
            // SAFETY: the call takes only numbers, and the descriptor is open while `self` lives.
            if unsafe { libc::fallocate(self.as_raw_fd(), 0, offset, length) } == 0 {
                return Ok(());
            }
            let error = io::Error::last_os_error();
            match error.kind() {
                io::ErrorKind::Interrupted => {}
                io::ErrorKind::Unsupported => return super::seam::write_zeros(self, bytes),
                _ => return Err(error),
            }
        }
    }

    fn truncate(&self, bytes: u64) -> io::Result<()> {
        self.set_len(bytes)
    }

    fn is_at(&self, path: &Path) -> io::Result<bool> {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        if is_surely_at(self, path) {
            return Ok(true);
        }
        let inode = |file: fs::Metadata| (file.dev(), file.ino());
        match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            named => Ok(inode(named?) == inode(self.metadata()?)),
        }
    }

    #[cfg(target_os = "linux")]
    fn start_writeback(&self) {
        use std::os::fd::AsRawFd;
        // Without the flags that wait, a failed write stays on record for the sync to report.
        // SAFETY: the call takes only numbers, and the descriptor is open while `self` lives.
        unsafe { libc::sync_file_range(self.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}

impl TemporaryFile for File {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.read_exact_at(bytes, offset)
    }
}

struct Locked(File);

impl Drop for Locked {
    fn drop(&mut self) {
        // Closing is not enough: a child process between fork and exec shares the lock.
        _ = self.0.unlock();
    }
}

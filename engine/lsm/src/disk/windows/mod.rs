//! The calls of the real file system that are particular to Windows.
//!
//! A file that is open for writing, or locked, can be neither removed nor renamed, and nor can its
//! directory. So the engine closes a file first, and no one can take one away under it.

#![expect(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "this is the seam"
)]

mod lock;
mod private;
mod retry;
#[cfg(test)]
mod tests;

use std::fs::{self, File, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use windows_sys::Win32::Foundation::ERROR_INVALID_FUNCTION;
use windows_sys::Win32::Storage::FileSystem::{
    DELETE, FILE_FLAG_BACKUP_SEMANTICS, FILE_SHARE_DELETE, FILE_SHARE_MODE, FILE_SHARE_READ,
    FILE_SHARE_WRITE,
};

use super::seam::{DiskFile, Lock, LockMode, TemporaryFile};
pub(super) use private::create_dir;
use retry::{BRIEFLY, PATIENTLY, has_code, is_denied, is_in_use, may_pass, retry};

/// Others may read and write the file, but not remove or rename it.
const KEPT_IN_PLACE: FILE_SHARE_MODE = FILE_SHARE_READ | FILE_SHARE_WRITE;

fn open(path: &Path, options: &OpenOptions) -> io::Result<File> {
    retry(PATIENTLY, is_in_use, || options.open(path))
}

pub(super) fn sync_dir(path: &Path) -> io::Result<()> {
    let mut options = File::options();
    // Only this flag opens a directory, and only a handle that may write can be synced.
    options.custom_flags(FILE_FLAG_BACKUP_SEMANTICS).write(true);
    match open(path, &options)?.sync_all() {
        // The file system cannot sync a directory, for which Unix has this kind.
        Err(error) if has_code(&error, ERROR_INVALID_FUNCTION) => {
            Err(io::Error::new(io::ErrorKind::InvalidInput, error))
        }
        synced => synced,
    }
}

pub(super) fn create(path: &Path) -> io::Result<File> {
    // A removed file keeps its name from others until its last handle is closed.
    retry(PATIENTLY, may_pass, || private::create(path, KEPT_IN_PLACE))
}

pub(super) fn open_to_write(path: &Path) -> io::Result<File> {
    open(path, File::options().write(true).share_mode(KEPT_IN_PLACE))
}

pub(super) fn open_to_read(path: &Path) -> io::Result<File> {
    open(path, File::options().read(true))
}

/// Whoever may not write a file cannot sync it, and so may read it only while no one writes it.
pub(super) fn sync_file(path: &Path) -> io::Result<()> {
    match open(path, File::options().write(true)) {
        Err(error) if is_denied(&error) => {
            let mut options = File::options();
            options
                .read(true)
                .share_mode(FILE_SHARE_READ | FILE_SHARE_DELETE);
            match retry(BRIEFLY, is_in_use, || options.open(path)) {
                Err(error) if is_in_use(&error) => Err(io::Error::new(
                    io::ErrorKind::PermissionDenied,
                    "on Windows, reading beside a writer needs permission to write",
                )),
                opened => opened.map(drop),
            }
        }
        file => file?.sync_data(),
    }
}

pub(super) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    retry(PATIENTLY, may_pass, || fs::rename(from, to)).map_err(|error| busy_or(error, from))
}

pub(super) fn remove(path: &Path) -> io::Result<()> {
    retry(BRIEFLY, may_pass, || fs::remove_file(path)).map_err(|error| busy_or(error, path))
}

/// Tells a change of `path`'s name that must wait from one that is forbidden. Both may be denied.
fn busy_or(error: io::Error, path: &Path) -> io::Error {
    let is_allowed = || File::options().access_mode(DELETE).open(path).is_ok();
    match is_in_use(&error) || (is_denied(&error) && is_allowed()) {
        true => io::Error::new(io::ErrorKind::ResourceBusy, error),
        false => error,
    }
}

pub(super) fn try_lock(path: &Path, mode: LockMode) -> io::Result<Option<Lock>> {
    let file = open(path, File::options().read(true).share_mode(KEPT_IN_PLACE))?;
    lock::try_lock(file, mode)
}

/// Calls `part` with how many of `length` bytes are done, until all are. A part of none is `short`.
fn in_parts(
    length: usize,
    short: io::ErrorKind,
    mut part: impl FnMut(usize) -> io::Result<usize>,
) -> io::Result<()> {
    let mut done = 0;
    while done < length {
        match part(done)? {
            0 => return Err(short.into()),
            more => done += more,
        }
    }
    Ok(())
}

impl DiskFile for File {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        in_parts(bytes.len(), io::ErrorKind::WriteZero, |done| {
            self.seek_write(bytes.split_at(done).1, offset + done as u64)
        })
    }

    fn allocate(&self, bytes: Range<u64>) -> io::Result<()> {
        // Unless a file is marked as sparse, all of its length has space on disk.
        if self.metadata()?.len() < bytes.end {
            self.set_len(bytes.end)?;
        }
        Ok(())
    }

    fn truncate(&self, bytes: u64) -> io::Result<()> {
        self.set_len(bytes)
    }

    fn is_at(&self, _path: &Path) -> io::Result<bool> {
        // It was opened as `KEPT_IN_PLACE`.
        Ok(true)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}

impl TemporaryFile for File {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        DiskFile::write_at(self, offset, bytes)
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        in_parts(bytes.len(), io::ErrorKind::UnexpectedEof, |done| {
            self.seek_read(bytes.split_at_mut(done).1, offset + done as u64)
        })
    }
}

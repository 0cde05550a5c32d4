//! Locks that keep out only other locks.

use std::fs::File;
use std::io;
use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFile,
};
use windows_sys::Win32::System::IO::OVERLAPPED;

use super::retry::has_code;
use crate::disk::seam::{Lock, LockMode};

/// The upper half of the offset of the one byte that is locked. Windows lets no one write a locked
/// byte, and readers lock the segment that is being written, so it lies beyond any file's end.
const OFFSET_HIGH: u32 = 1 << 30;

pub(super) fn try_lock(file: File, mode: LockMode) -> io::Result<Option<Lock>> {
    let flags = match mode {
        LockMode::Shared => LOCKFILE_FAIL_IMMEDIATELY,
        LockMode::Exclusive => LOCKFILE_FAIL_IMMEDIATELY | LOCKFILE_EXCLUSIVE_LOCK,
    };
    let mut place = OVERLAPPED::default();
    place.Anonymous.Anonymous.OffsetHigh = OFFSET_HIGH;
    // SAFETY: the handle is open and synchronous, so the call is done with `place` when it returns.
    if unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &raw mut place) } != 0 {
        return Ok(Some(Box::new(Locked(file))));
    }
    match io::Error::last_os_error() {
        error if has_code(&error, ERROR_LOCK_VIOLATION) => Ok(None),
        error => Err(error),
    }
}

struct Locked(File);

impl Drop for Locked {
    fn drop(&mut self) {
        // Closing is not enough: Windows may take its time to free a closed file's locks.
        // SAFETY: the call takes only numbers, and the handle is open while `self` lives.
        unsafe { UnlockFile(self.0.as_raw_handle(), 0, OFFSET_HIGH, 1, 0) };
    }
}

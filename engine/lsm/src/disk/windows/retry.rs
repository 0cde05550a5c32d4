//! Waits out the virus scanners, indexers and readers that hold a file for a moment.

use std::io;
use std::time::Duration;

use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION, WIN32_ERROR};

/// The longest pause for a call that can be put off.
pub(super) const BRIEFLY: Duration = Duration::from_millis(8);
/// The longest pause for a call whose failure reaches a caller.
pub(super) const PATIENTLY: Duration = Duration::from_millis(1024);

/// Repeats `call` while it fails with an error that `is_passing`. The pauses double up to `pause_max`.
pub(super) fn retry<T>(
    pause_max: Duration,
    is_passing: fn(&io::Error) -> bool,
    mut call: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    let mut pause = Duration::from_millis(1);
    loop {
        match call() {
            Err(error) if is_passing(&error) && pause <= pause_max => std::thread::sleep(pause),
            result => return result,
        }
        pause *= 2;
    }
}

pub(super) fn has_code(error: &io::Error, code: WIN32_ERROR) -> bool {
    error.raw_os_error() == Some(code.cast_signed())
}

pub(super) fn is_in_use(error: &io::Error) -> bool {
    has_code(error, ERROR_SHARING_VIOLATION)
}

pub(super) fn is_denied(error: &io::Error) -> bool {
    has_code(error, ERROR_ACCESS_DENIED)
}

/// A change of names is also denied while one of them is in use.
pub(super) fn may_pass(error: &io::Error) -> bool {
    is_in_use(error) || is_denied(error)
}

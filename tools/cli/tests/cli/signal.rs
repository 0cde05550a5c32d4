//! Asks a child process to stop, as each platform does.

use std::process::Child;

/// SIGTERM and SIGINT.
#[cfg(unix)]
pub(crate) const STOP_SIGNALS: [u32; 2] = [15, 2];

#[cfg(unix)]
pub(crate) fn send(child: &Child, signal: u32) {
    let mut kill = std::process::Command::new("sh");
    kill.args(["-c", &format!("kill -{signal} {}", child.id())]);
    assert!(kill.status().unwrap().success());
}

/// Ctrl-Break, Ctrl-C, the closing of the console, and shutdown.
#[cfg(windows)]
pub(crate) const STOP_SIGNALS: [u32; 4] = [1, 0, 2, 6];

/// Starts the thread by which a console delivers an event. No call sends all four to one process.
#[cfg(windows)]
pub(crate) fn send(child: &Child, event: u32) {
    use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
    use std::ptr::{null, null_mut, without_provenance};
    use windows_sys::Win32::Foundation::FARPROC;
    use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};
    use windows_sys::Win32::System::Threading::{CreateRemoteThread, LPTHREAD_START_ROUTINE};
    // SAFETY: `CtrlRoutine` is a thread's start routine that takes the event's number, and its library
    // has one address in every process. The thread's handle is new, so it may be owned.
    unsafe {
        let library = GetModuleHandleA(c"kernelbase".as_ptr().cast());
        let routine = GetProcAddress(library, c"CtrlRoutine".as_ptr().cast());
        assert!(routine.is_some());
        let routine = std::mem::transmute::<FARPROC, LPTHREAD_START_ROUTINE>(routine);
        let (process, event) = (child.as_raw_handle(), without_provenance(event as usize));
        let thread = CreateRemoteThread(process, null(), 0, routine, event, 0, null_mut());
        assert!(!thread.is_null(), "{}", std::io::Error::last_os_error());
        drop(OwnedHandle::from_raw_handle(thread));
    }
}

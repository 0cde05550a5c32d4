//! Makes files and directories that are private from their first moment. Besides this process's
//! user, only the system and administrators have access, as root has on Unix.

use std::ffi::{OsStr, c_void};
use std::fs::File;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::FromRawHandle;
use std::path::{Component, Path, Prefix};
use std::{io, ptr, slice};

use windows_sys::Win32::Foundation::{GENERIC_WRITE, HANDLE, INVALID_HANDLE_VALUE, LocalFree};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, SECURITY_ATTRIBUTES, SECURITY_MAX_SID_SIZE, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::{
    CREATE_NEW, CreateDirectoryW, CreateFileW, FILE_ATTRIBUTE_NORMAL, FILE_SHARE_MODE,
};

/// Stands for this process's access token, and needs no closing.
const PROCESS_TOKEN: HANDLE = ptr::without_provenance_mut(-4_isize as usize);

pub(in crate::disk) fn create_dir(path: &Path) -> io::Result<()> {
    // What others make in the directory inherits its permissions.
    let (path, descriptor) = (verbatim(path)?, descriptor("OICI")?);
    // SAFETY: the path ends in a zero, and it and the descriptor outlive the call.
    check(unsafe { CreateDirectoryW(path.as_ptr(), &attributes(&descriptor)) })
}

pub(super) fn create(path: &Path, share_mode: FILE_SHARE_MODE) -> io::Result<File> {
    let (path, descriptor) = (verbatim(path)?, descriptor("")?);
    // SAFETY: the path ends in a zero, and it and the descriptor outlive the call. A handle that it
    // returns is new, so the file is its only owner.
    unsafe {
        match CreateFileW(
            path.as_ptr(),
            GENERIC_WRITE,
            share_mode,
            &attributes(&descriptor),
            CREATE_NEW,
            FILE_ATTRIBUTE_NORMAL,
            ptr::null_mut(),
        ) {
            INVALID_HANDLE_VALUE => Err(io::Error::last_os_error()),
            handle => Ok(File::from_raw_handle(handle)),
        }
    }
}

fn attributes(descriptor: &Local) -> SECURITY_ATTRIBUTES {
    SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: descriptor.0,
        bInheritHandle: 0,
    }
}

/// A security descriptor that takes no permissions from the parent directory.
fn descriptor(inheritance: &str) -> io::Result<Local> {
    let grants = [&user()?, "SY", "BA"].map(|who| format!("(A;{inheritance};FA;;;{who})"));
    let text = wide(format!("D:P{}", grants.concat()).as_ref())?;
    let mut descriptor = Local(ptr::null_mut());
    // SAFETY: the text ends in a zero, and the call writes only the one pointer.
    check(unsafe {
        ConvertStringSecurityDescriptorToSecurityDescriptorW(
            text.as_ptr(),
            SDDL_REVISION_1,
            &raw mut descriptor.0,
            ptr::null_mut(),
        )
    })?;
    Ok(descriptor)
}

/// The user's security identifier. A file's owner would not do: in an elevated process that is the
/// administrators' group, and the same user could not open the file later without elevation.
pub(super) fn user() -> io::Result<String> {
    #[repr(C)]
    struct Answer(TOKEN_USER, [u8; SECURITY_MAX_SID_SIZE as usize]);
    let mut answer = Answer(TOKEN_USER::default(), [0; _]);
    let (mut bytes, mut text) = (size_of::<Answer>() as u32, Local(ptr::null_mut()));
    // SAFETY: the first call writes at most `bytes` to `answer`, whose head then points into its tail.
    // The second reads that, and makes a text that ends in a zero and lives until `text` is dropped.
    unsafe {
        let place = (&raw mut answer).cast();
        check(GetTokenInformation(
            PROCESS_TOKEN,
            TokenUser,
            place,
            bytes,
            &raw mut bytes,
        ))?;
        check(ConvertSidToStringSidW(
            answer.0.User.Sid,
            (&raw mut text.0).cast(),
        ))?;
        let start = text.0.cast::<u16>();
        let length = (0..).take_while(|at| *start.add(*at) != 0).count();
        Ok(String::from_utf16_lossy(slice::from_raw_parts(
            start, length,
        )))
    }
}

/// The form of a path that may be longer than 260 characters.
fn verbatim(path: &Path) -> io::Result<Vec<u16>> {
    let path = std::path::absolute(path)?;
    let (prefix, replaced) = match path.components().next() {
        Some(Component::Prefix(prefix)) => match prefix.kind() {
            Prefix::Disk(_) => (r"\\?\", 0),
            Prefix::UNC(..) => (r"\\?\UNC\", r"\\".len()),
            _ => ("", 0),
        },
        _ => ("", 0),
    };
    let rest = wide(path.as_os_str())?.into_iter().skip(replaced);
    Ok(prefix.encode_utf16().chain(rest).collect())
}

fn wide(text: &OsStr) -> io::Result<Vec<u16>> {
    if text.encode_wide().any(|unit| unit == 0) {
        return Err(io::ErrorKind::InvalidFilename.into());
    }
    Ok(text.encode_wide().chain([0]).collect())
}

fn check(status: i32) -> io::Result<()> {
    match status {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Memory that Windows has allocated for its caller, or null.
struct Local(*mut c_void);

impl Drop for Local {
    fn drop(&mut self) {
        // SAFETY: the pointer is null, or came from a call that asks to have it freed this way.
        unsafe { LocalFree(self.0) };
    }
}

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{ptr, thread};

use tempfile::TempDir;
use windows_sys::Win32::Security::Authorization::{
    ConvertSecurityDescriptorToStringSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{DACL_SECURITY_INFORMATION, GetFileSecurityW};

use super::private::user;
use crate::disk::{Disk, SystemDisk};

fn with_file() -> (TempDir, PathBuf) {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("file");
    SystemDisk.create(&path).unwrap();
    (dir, path)
}

/// Opens a file as some virus scanners do, so that no one else can.
fn scan(path: &Path) -> File {
    File::options().read(true).share_mode(0).open(path).unwrap()
}

/// Those whom the file's permissions name.
fn trustees(path: &Path) -> Vec<String> {
    let path = Vec::from_iter(path.as_os_str().encode_wide().chain([0]));
    let (mut buffer, mut length, mut text) = ([0_u64; 128], 0, ptr::null_mut());
    let (bytes, descriptor) = (size_of_val(&buffer) as u32, buffer.as_mut_ptr().cast());
    let part = DACL_SECURITY_INFORMATION;
    // SAFETY: the path ends in a zero and the buffer has `bytes`. The text has `length`, and is leaked.
    let text = unsafe {
        assert_ne!(
            GetFileSecurityW(path.as_ptr(), part, descriptor, bytes, &raw mut length),
            0
        );
        let status = ConvertSecurityDescriptorToStringSecurityDescriptorW(
            descriptor,
            SDDL_REVISION_1,
            part,
            &raw mut text,
            &raw mut length,
        );
        assert_ne!(status, 0);
        String::from_utf16_lossy(std::slice::from_raw_parts(text, length as usize))
    };
    let trustee = |entry: &str| Some(entry.rsplit_once(';')?.1.to_owned());
    text.split(')').filter_map(trustee).collect()
}

#[test]
fn what_is_made_is_private() {
    let (dir, file) = with_file();
    let inner = dir.path().join("inner");
    SystemDisk.create_dir(&inner).unwrap();
    // Windows abbreviates the built-in administrator's identifier as LA.
    let allowed = [&user().unwrap(), "LA", "SY", "BA"];
    for trustees in [trustees(&file), trustees(&inner)] {
        assert!(!trustees.is_empty());
        assert!(
            trustees.iter().all(|who| allowed.contains(&&**who)),
            "{trustees:?}"
        );
    }
}

#[test]
fn a_file_that_is_being_written_cannot_be_taken_away() {
    let (dir, path) = with_file();
    let other = dir.path().join("other");
    let _files = (
        SystemDisk.open(&path).unwrap(),
        SystemDisk.create(&other).unwrap(),
    );
    for path in [path, other] {
        fs::rename(&path, dir.path().join("moved")).unwrap_err();
        assert_eq!(
            SystemDisk.remove(&path).unwrap_err().kind(),
            ErrorKind::ResourceBusy
        );
    }
}

#[test]
fn a_scanner_only_delays_a_call() {
    let calls: [fn(&Path); 4] = [
        |path| _ = SystemDisk.read(path).unwrap(),
        |path| _ = SystemDisk.open(path).unwrap(),
        |path| {
            SystemDisk
                .rename(path, &path.with_extension("new"))
                .unwrap()
        },
        |path| {
            let new = path.with_extension("new");
            SystemDisk.create(&new).unwrap();
            SystemDisk.rename(&new, path).unwrap();
        },
    ];
    for call in calls {
        let (_dir, path) = with_file();
        let scanner = scan(&path);
        thread::spawn(move || {
            thread::sleep(Duration::from_millis(50));
            drop(scanner);
        });
        call(&path);
    }
}

#[test]
fn a_reader_who_may_not_write_is_refused_only_beside_a_writer() {
    let (_dir, path) = with_file();
    let writer = SystemDisk.open(&path).unwrap();
    let writable = fs::metadata(&path).unwrap().permissions();
    let mut read_only = writable.clone();
    read_only.set_readonly(true);
    fs::set_permissions(&path, read_only).unwrap();
    // Wine lets root write to any file, and then the sync simply works.
    let may_write = SystemDisk.open(&path).is_ok();
    let refusal = SystemDisk.sync_file(&path).err().map(|error| error.kind());
    assert_eq!(refusal, (!may_write).then_some(ErrorKind::PermissionDenied));
    drop(writer);
    SystemDisk.sync_file(&path).unwrap();
    fs::set_permissions(&path, writable).unwrap();
}

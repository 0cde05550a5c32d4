//! What the engine relies on in the real file system, on every platform.

use std::io::ErrorKind;

use tempfile::TempDir;

use super::{Disk, LockMode, SystemDisk};

#[test]
fn a_lock_keeps_out_other_locks_but_no_reader_or_writer() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("file");
    let file = SystemDisk.create(&path).unwrap();
    let lock = |mode| SystemDisk.try_lock(&path, mode).unwrap();
    for mode in [LockMode::Shared, LockMode::Exclusive, LockMode::Shared] {
        let _held = lock(mode).unwrap();
        assert!(lock(LockMode::Exclusive).is_none());
        assert_eq!(lock(LockMode::Shared).is_some(), mode == LockMode::Shared);
        file.write_at(0, b"rice").unwrap();
        SystemDisk.sync_file(&path).unwrap();
        assert_eq!(SystemDisk.read(&path).unwrap(), b"rice");
    }
}

#[test]
fn allocating_keeps_the_bytes_before() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("file");
    let file = SystemDisk.create(&path).unwrap();
    file.write_at(0, b"rice").unwrap();
    file.allocate(4..8).unwrap();
    file.allocate(4..6).unwrap();
    assert_eq!(SystemDisk.read(&path).unwrap(), b"rice\0\0\0\0");
}

#[test]
fn a_temporary_file_is_read_where_it_was_written_and_leaves_nothing() {
    let dir = TempDir::new().unwrap();
    let file = SystemDisk.create_temporary(dir.path()).unwrap();
    file.write_at(4, b"corn").unwrap();
    file.write_at(0, b"rice").unwrap();
    let mut bytes = [0; 4];
    file.read_at(2, &mut bytes).unwrap();
    assert_eq!(&bytes, b"ceco");
    let beyond = file.read_at(6, &mut bytes).unwrap_err();
    assert_eq!(beyond.kind(), ErrorKind::UnexpectedEof);
    drop(file);
    assert_eq!(SystemDisk.list(dir.path()).unwrap(), [""; 0]);
}

#[test]
fn a_path_may_be_long_and_in_any_script() {
    let dir = TempDir::new().unwrap();
    let mut path = dir.path().to_owned();
    for _ in 0..6 {
        path.push("lumbung ꦭꦸꦩ꧀ꦧꦸꦁ".repeat(4));
        SystemDisk.create_dir(&path).unwrap();
    }
    SystemDisk.create(&path.join("file")).unwrap();
    let again = SystemDisk.create(&path.join("file")).err().unwrap();
    assert_eq!(again.kind(), ErrorKind::AlreadyExists);
    SystemDisk.sync_dir(&path).unwrap();
    assert_eq!(SystemDisk.list(&path).unwrap(), ["file"]);
}

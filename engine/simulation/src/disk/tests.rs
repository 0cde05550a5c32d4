use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;

use lumbung_lsm::{Disk, DiskFile, LockMode};

use super::{Fault, SimDisk};

fn path(name: &str) -> &Path {
    name.as_ref()
}

fn with_file(bytes: &[u8]) -> (SimDisk, Box<dyn DiskFile>) {
    let disk = SimDisk::default();
    let file = disk.create(path("/a")).unwrap();
    file.write_at(0, bytes).unwrap();
    file.sync().unwrap();
    disk.sync_dir(path("/")).unwrap();
    (disk, file)
}

fn outcomes<T: Ord>(disk: &SimDisk, look: impl Fn(SimDisk) -> T) -> Vec<T> {
    Vec::from_iter(
        (0..300)
            .map(|seed| look(disk.after_power_cut(seed)))
            .collect::<BTreeSet<_>>(),
    )
}

fn contents(disk: SimDisk) -> Vec<u8> {
    disk.read(path("/a")).unwrap()
}

#[test]
fn a_power_cut_keeps_any_subset_of_unsynced_sectors_and_tears_none() {
    let (disk, file) = with_file(&[0; 1024]);
    file.write_at(0, &[1; 1024]).unwrap();
    let expected = [[0, 0], [0, 1], [1, 0], [1, 1]].map(|[a, b]| [[a; 512], [b; 512]].concat());
    assert_eq!(outcomes(&disk, contents), expected);
    file.sync().unwrap();
    assert_eq!(outcomes(&disk, contents), [[1; 1024]]);
}

#[test]
fn a_file_can_grow_without_its_data() {
    let (disk, file) = with_file(b"a");
    file.write_at(1, b"b").unwrap();
    assert_eq!(outcomes(&disk, contents), [&b"a"[..], b"a\0", b"ab"]);
}

#[test]
fn unsynced_names_are_lost_in_any_order_but_a_rename_is_atomic() {
    let (disk, _) = with_file(b"");
    disk.rename(path("/a"), path("/b")).unwrap();
    disk.create_dir(path("/c")).unwrap();
    let names = outcomes(&disk, |disk| disk.list(path("/")).unwrap().concat());
    assert_eq!(names, ["a", "ac", "b", "bc"]);
}

#[test]
fn a_failed_sync_may_persist_or_leave_bytes_that_no_sync_will_write() {
    for (fault, durable) in [(Fault::Refused, b"old"), (Fault::Completed, b"new")] {
        let (disk, file) = with_file(b"old");
        file.write_at(0, b"new").unwrap();
        disk.plan_fault(disk.calls(), fault);
        file.sync().unwrap_err();
        file.sync().unwrap();
        assert_eq!(contents(disk.clone()), b"new");
        assert_eq!(outcomes(&disk, contents), [durable]);
    }
}

#[test]
fn a_kill_frees_locks_and_keeps_the_page_cache() {
    let (disk, file) = with_file(b"old");
    let other = disk.new_process();
    let _lock = disk
        .try_lock(path("/a"), LockMode::Shared)
        .unwrap()
        .unwrap();
    assert!(
        other
            .try_lock(path("/a"), LockMode::Shared)
            .unwrap()
            .is_some()
    );
    assert!(
        other
            .try_lock(path("/a"), LockMode::Exclusive)
            .unwrap()
            .is_none()
    );
    file.write_at(0, b"new").unwrap();
    disk.kill();
    file.sync().unwrap_err();
    assert!(
        other
            .try_lock(path("/a"), LockMode::Exclusive)
            .unwrap()
            .is_some()
    );
    assert_eq!(outcomes(&other, contents), [b"new", b"old"]);
    assert_eq!(contents(other), b"new");
}

#[test]
fn a_write_past_the_quota_is_short() {
    let (disk, file) = with_file(b"ab");
    disk.set_quota_bytes(Some(3));
    assert_eq!(
        file.write_at(1, b"xyz").unwrap_err().kind(),
        ErrorKind::StorageFull
    );
    assert_eq!(contents(disk), b"axy");
}

#[test]
fn closing_a_file_frees_its_descriptor() {
    let (disk, file) = with_file(b"");
    disk.set_descriptors_max(Some(1));
    disk.map(path("/a")).unwrap_err();
    drop(file);
    disk.map(path("/a")).unwrap();
}

#[test]
fn a_guarded_file_keeps_its_name_while_it_is_open_locked_or_mapped() {
    type InUse = Box<dyn Send>;
    let uses: [fn(&SimDisk) -> InUse; 3] = [
        |disk| Box::new(disk.open(path("/a")).unwrap()),
        |disk| Box::new(disk.try_lock(path("/a"), LockMode::Shared).unwrap()),
        |disk| Box::new(disk.map(path("/a")).unwrap()),
    ];
    for use_file in uses {
        let disk = with_file(b"")
            .0
            .guarding_open_files(true)
            .after_power_cut(0);
        disk.create(path("/b")).unwrap();
        let in_use = use_file(&disk.new_process());
        for refused in [
            disk.remove(path("/a")),
            disk.rename(path("/a"), path("/c")),
            disk.rename(path("/b"), path("/a")),
        ] {
            assert_eq!(refused.unwrap_err().kind(), ErrorKind::ResourceBusy);
        }
        drop(in_use);
        disk.remove(path("/a")).unwrap();
    }
}
